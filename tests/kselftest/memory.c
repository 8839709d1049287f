// SPDX-License-Identifier: MIT
/* Buffers in the card's own memory. */
#include "fixture.h"

CARD_FIXTURE(memory);

static long long used(void)
{
	return read_number(card_file(0, "usage/card_memory_bytes"));
}

/* A buffer on the card, and in *@values what it holds. */
static struct buffer upload(int fd, size_t size, struct buffer *values)
{
	struct buffer buffer = buffer_on_card(fd, size);

	*values = buffer_create(fd, size);
	buffer_scramble(values, buffer.handle);
	require(result_of(fd, submit_copy(fd, &buffer, values)) == QNPU_JOB_OK);
	return buffer;
}

/* Leaves data at the start of the empty memory, which is where the next buffer goes. */
static void leave_secrets(void)
{
	int fd = card_open(0);
	struct buffer secret = buffer_on_card(fd, 3 * PAGE);

	require(result_of(fd, submit_fill(fd, &secret, 0x5ec7)) == QNPU_JOB_OK);
	close(fd);
	await(!used());
}

static void sleep_idly(void)
{
	require(!write_text(card_file(0, "power/autosuspend_delay_ms"), "0"));
	await(card_says(0, "power/runtime_status", "suspended"));
	be_patient();
}

TEST_F(memory, jobs_use_it_without_crossing_the_bus)
{
	struct buffer values, other = buffer_on_card(self->fd, 64 * PAGE - 1);
	struct buffer first = upload(self->fd, 64 * PAGE, &values);
	uint64_t before = card_get(0, SIM_BUS_BYTES);

	EXPECT_EQ(64 * PAGE, other.size);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_copy(self->fd, &other, &first)));
	EXPECT_GT(1024, card_get(0, SIM_BUS_BYTES) - before);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_fill(self->fd, &first, 0)));
	EXPECT_TRUE(card_holds(self->fd, &other, &values));
	EXPECT_LT(values.size, card_get(0, SIM_BUS_BYTES) - before);
}

TEST_F(memory, it_cannot_be_mapped_or_exported)
{
	uint32_t handle = buffer_on_card(self->fd, PAGE).handle;
	struct qnpu_bo_mmap_offset offset = { .handle = handle };
	struct drm_prime_handle prime = { .handle = handle };

	EXPECT_EQ(EOPNOTSUPP, call(self->fd, DRM_IOCTL_QNPU_BO_MMAP_OFFSET, &offset));
	EXPECT_EQ(EOPNOTSUPP, call(self->fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime));
}

TEST_F(memory, the_next_client_sees_zeros_around_what_it_writes)
{
	struct buffer wanted = buffer_create(self->fd, 3 * PAGE), buffer, start;

	leave_secrets();
	buffer = start = buffer_on_card(self->fd, wanted.size);
	start.size = 2;
	wanted.data[0] = 7;
	submit_fill(self->fd, &start, 7);
	EXPECT_TRUE(card_holds(self->fd, &buffer, &wanted));
}

/* The card never sees the first job's slots, and the second job is already waiting. */
TEST_F(memory, zeros_do_not_depend_on_the_first_job)
{
	struct buffer out = buffer_create(self->fd, 3 * PAGE), buffer;
	uint64_t first, second;
	uint32_t bad_count = 1000;

	leave_secrets();
	buffer = buffer_on_card(self->fd, out.size);
	buffer_set(&out, 1);
	first = hold_fill(0, self->fd, &buffer, 1);
	second = submit_copy(self->fd, &out, &buffer);
	card_lie(0, SIM_POKE,
		 card_register(0, QNPU_REG_FW_JOB) % QNPU_RING_ENTRIES *
				 sizeof(struct qnpu_descriptor) +
			 offsetof(struct qnpu_descriptor, slot_count),
		 bad_count);
	release(0);
	EXPECT_EQ(QNPU_JOB_REJECTED, result_of(self->fd, first));
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, second));
	EXPECT_TRUE(buffer_is(&out, 0));
}

TEST_F(memory, it_is_shared_out_and_counted)
{
	long long size = read_number(card_file(0, "card_memory_size"));
	struct buffer most = buffer_on_card(self->fd, size - PAGE), rest;
	const char *info = read_text(text("/proc/self/fdinfo/%d", self->fd));
	int other;

	EXPECT_EQ((size - PAGE) / 1024, number_after(info, "drm-total-card:"));
	EXPECT_EQ(0, number_after(info, "drm-total-memory:"));
	EXPECT_EQ(size, query_limits(self->fd).max_card_memory);
	EXPECT_EQ(size - PAGE, used());

	other = card_open(0);
	EXPECT_EQ(ENOSPC, buffer_try_on_card(other, 2 * PAGE, &rest));
	EXPECT_EQ(0, buffer_try_on_card(other, PAGE, &rest));
	buffer_close(self->fd, &most);
	EXPECT_EQ(0, buffer_try_on_card(other, 2 * PAGE, &rest));
	EXPECT_EQ(3 * PAGE, used());
}

TEST_F(memory, the_limits_apply_to_it_apart_from_host_memory)
{
	struct buffer buffer;
	int fds[2];

	set_parameter("client_memory_mb", 2);
	set_parameter("user_memory_mb", 3);
	for (int card = 0; card < CARDS; card++)
		fds[card] = card_open(card);
	EXPECT_EQ(2 * MIB, query_limits(fds[0]).max_card_memory);
	buffer_on_card(fds[0], 2 * MIB);
	EXPECT_EQ(ENOSPC, buffer_try_on_card(fds[0], PAGE, &buffer));
	EXPECT_EQ(ENOSPC, buffer_try_on_card(fds[1], MIB + PAGE, &buffer));
	EXPECT_EQ(0, buffer_try_on_card(fds[1], MIB, &buffer));
	buffer_create(fds[0], 2 * MIB);
}

TEST_F(memory, it_survives_idle_sleep_unless_the_card_says_otherwise)
{
	struct buffer values, buffer = upload(self->fd, 2 * PAGE, &values);
	uint64_t sleeps = card_get(0, SIM_SLEEPS);

	sleep_idly();
	EXPECT_LT(sleeps, card_get(0, SIM_SLEEPS));
	EXPECT_TRUE(card_holds(self->fd, &buffer, &values));

	card_set(0, SIM_LOSE_MEMORY, 1);
	sleep_idly();
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, submit_fill(self->fd, &buffer, 1)));
}

/* The job that reads it is in the ring when another client's job crashes the card. */
TEST_F(memory, a_reset_loses_what_was_used_and_says_so)
{
	struct buffer values, buffer = upload(self->fd, PAGE, &values);
	struct buffer unused = buffer_on_card(self->fd, PAGE), out = buffer_create(self->fd, PAGE);
	long long lost = read_number(card_file(0, "jobs/memory_lost"));
	int other = card_open(0), fence;
	struct buffer theirs = buffer_create(other, PAGE);
	struct job job;

	hold_fill(0, other, &theirs, 1);
	buffer_set(&out, 5);
	job_init(&job);
	job_copy(&job, &out, &buffer);
	fence = submit_fenced(self->fd, &job);
	card_set(0, SIM_CRASH, 1);
	release(0);

	EXPECT_EQ(-ENODATA, await_fence(fence));
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, job.args.seqno));
	EXPECT_TRUE(buffer_is(&out, 5));
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, submit_fill(self->fd, &buffer, 1)));
	EXPECT_EQ(QNPU_FAULT(QNPU_JOB_MEMORY_LOST), read_status(self->fd, 0, 0).faults);
	EXPECT_EQ(lost + 2, read_number(card_file(0, "jobs/memory_lost")));

	buffer_set(&out, 0);
	EXPECT_TRUE(card_holds(self->fd, &unused, &out));
	buffer = upload(self->fd, PAGE, &values);
	EXPECT_TRUE(card_holds(self->fd, &buffer, &values));
}

TEST_F(memory, a_function_level_reset_loses_it_too)
{
	struct buffer values, buffer = upload(self->fd, PAGE, &values);

	sleep_idly();
	ASSERT_EQ(0, write_text(card_file(0, "reset"), "1"));
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, submit_fill(self->fd, &buffer, 1)));
}

TEST_F(memory, a_card_without_it_refuses_and_old_buffers_outlive_the_binding)
{
	struct buffer values, buffer = upload(self->fd, PAGE, &values);
	int fd, bound;

	card_unbind(0);
	card_set(0, SIM_NO_CAPS, QNPU_CAP_MEMORY);
	bound = card_bind(0);
	card_set(0, SIM_NO_CAPS, 0);
	ASSERT_EQ(0, bound);
	fd = card_open(0);
	EXPECT_EQ(0, query_device(fd).caps & QNPU_CAP_MEMORY);
	EXPECT_EQ(0, query_limits(fd).max_card_memory);
	EXPECT_EQ(EOPNOTSUPP, buffer_try_on_card(fd, PAGE, &buffer));
	card_unbind(0);
}

TEST_HARNESS_MAIN
