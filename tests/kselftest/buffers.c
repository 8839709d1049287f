// SPDX-License-Identifier: MIT
/* Buffers that are created and pinned, and who may have how many. */
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "fixture.h"

CARD_FIXTURE(buffers);

TEST_F(buffers, a_new_one_is_whole_pages_of_zeros)
{
	struct buffer buffer = buffer_create(self->fd, PAGE + 1);

	EXPECT_EQ(2 * PAGE, buffer.size);
	EXPECT_TRUE(buffer_is(&buffer, 0));
}

TEST_F(buffers, the_card_reaches_every_page_at_each_depth_of_tables)
{
	static const size_t pages[] = { 1, 2, 511, 512, 513, 1025 };

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		struct buffer in = buffer_create(self->fd, pages[i] * PAGE);
		struct buffer out = buffer_create(self->fd, pages[i] * PAGE);

		EXPECT_TRUE(copies_right(self->fd, &out, &in))
		TH_LOG("%zu pages", pages[i]);
	}
}

TEST_F(buffers, a_partial_write_keeps_the_rest)
{
	struct buffer buffer = buffer_create(self->fd, 2 * PAGE);
	struct job job;

	buffer_set(&buffer, 5);
	job_init(&job);
	job_fill(&job, &buffer, 9)->cols = 3;
	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit(self->fd, &job)));
	for (size_t i = 0; i < PAGE; i++)
		ASSERT_EQ(i < 3 ? 9 : 5, buffer.data[i]);
}

/* On a host with bounce buffers, a sync of the whole buffer would undo the CPU's writes. */
TEST_F(buffers, a_job_syncs_only_what_its_commands_touch)
{
	struct buffer buffer = buffer_create(self->fd, 4 * PAGE);
	const size_t first = PAGE / 2 + 5, count = PAGE / 2;
	struct qnpu_cmd *cmd;
	struct job job;

	job_init(&job);
	cmd = job_fill(&job, &buffer, 9);
	cmd->cols = count;
	cmd->operand[QNPU_OUT].offset = 2 * (first + count - 1);
	cmd->operand[QNPU_OUT].stride[1] = -1;
	hold(0, self->fd, &job);
	for (size_t i = 0; i < buffer.size / 2; i++)
		if (i - first >= count)
			buffer.data[i] = 5;
	release(0);
	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, 1));
	for (size_t i = 0; i < buffer.size / 2; i++)
		ASSERT_EQ(i - first < count ? 9 : 5, buffer.data[i]);
}

TEST_F(buffers, no_hole_can_be_punched_under_the_card)
{
	struct buffer buffer = buffer_create(self->fd, 2 * PAGE);

	EXPECT_EQ(EPERM, madvise(buffer.data, PAGE, MADV_REMOVE) ? errno : 0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_fill(self->fd, &buffer, 3)));
	EXPECT_TRUE(buffer_is(&buffer, 3));
}

TEST_F(buffers, page_tables_are_charged_to_the_memory_cgroup)
{
	const size_t pins = 256;
	char *data = before_guard(pins * 2 * PAGE);
	struct buffer pinned;

	mkdir("/cgroup", 0755);
	if (!exists("/cgroup/test") && mount("none", "/cgroup", "cgroup2", 0, NULL))
		SKIP(return, "this kernel has no memory cgroups");
	ASSERT_EQ(0, write_text("/cgroup/cgroup.subtree_control", "+memory"));
	rmdir("/cgroup/test");
	ASSERT_EQ(0, mkdir("/cgroup/test", 0755));
	ASSERT_EQ(0, write_text("/cgroup/test/cgroup.procs", "0"));

	/* Each needs a table of one page. The pinned pages were charged before the move. */
	for (size_t i = 0; i < pins; i++)
		ASSERT_EQ(0, buffer_pin(self->fd, data + i * 2 * PAGE, 2 * PAGE, 0, &pinned));
	EXPECT_LE(pins * PAGE, read_number("/cgroup/test/memory.current"));
}

TEST_F(buffers, a_short_mapping_leaves_its_neighbour_alone)
{
	struct buffer buffer = buffer_create(self->fd, 8 * PAGE);
	struct buffer range = { 0, 8 * PAGE, map_anonymous(8 * PAGE, MAP_PRIVATE) };
	uint64_t offset = mmap_offset(self->fd, buffer.handle);

	ASSERT_NE(MAP_FAILED,
		  mmap(range.data, 2 * PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, self->fd, offset));
	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_fill(self->fd, &buffer, 3)));
	for (size_t i = 0; i < range.size / 2; i++)
		ASSERT_EQ(i < PAGE ? 3 : 0, range.data[i]);
	EXPECT_EQ(MAP_FAILED, mremap(range.data, 2 * PAGE, 16 * PAGE, MREMAP_MAYMOVE));
}

TEST_F(buffers, a_long_or_private_or_foreign_mapping_is_refused)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t offset = mmap_offset(self->fd, buffer.handle);

	EXPECT_EQ(MAP_FAILED, mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, self->fd, offset));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, self->fd, offset));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, card_open(0), offset));
}

TEST_F(buffers, a_split_mapping_keeps_its_offsets)
{
	struct buffer in = buffer_create(self->fd, 4 * PAGE),
		      out = buffer_create(self->fd, in.size);

	ASSERT_EQ(0, munmap(out.data, PAGE));
	buffer_scramble(&in, 1);
	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_copy(self->fd, &out, &in)));
	EXPECT_EQ(0, memcmp(out.data + PAGE / 2, in.data + PAGE / 2, 3 * PAGE));
}

TEST_F(buffers, a_mapping_outlives_its_handle_and_its_file)
{
	struct buffer buffer = buffer_create(self->fd, 4 * PAGE);

	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_fill(self->fd, &buffer, 3)));
	buffer.data[0] = 4;
	buffer_close(self->fd, &buffer);
	close(self->fd);
	await(card_buffers(0) == 0);
	ASSERT_EQ(0, madvise(buffer.data, buffer.size, MADV_PAGEOUT));

	EXPECT_EQ(4, buffer.data[0]);
	buffer.data[0] = 3;
	EXPECT_TRUE(buffer_is(&buffer, 3));
}

TEST_F(buffers, a_job_keeps_the_buffers_that_are_closed_under_it)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t seqno = hold_fill(0, self->fd, &buffer, 6);

	buffer_close(self->fd, &buffer);
	EXPECT_EQ(1, card_buffers(0));
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, seqno));
	EXPECT_TRUE(buffer_is(&buffer, 6));
}

TEST_F(buffers, access_waits_for_the_jobs_that_matter)
{
	struct buffer in = buffer_create(self->fd, PAGE), out = buffer_create(self->fd, PAGE);
	int64_t deadline = now_ns() + 30000000;
	struct job job;

	buffer_set(&in, 8);
	EXPECT_EQ(0, buffer_access(self->fd, &in, QNPU_ACCESS_END, 0));
	job_init(&job);
	job_copy(&job, &out, &in);
	hold(0, self->fd, &job);

	EXPECT_EQ(0, buffer_access(self->fd, &in, QNPU_ACCESS_BEGIN_READ, 0));
	EXPECT_EQ(ETIMEDOUT, buffer_access(self->fd, &in, QNPU_ACCESS_BEGIN_WRITE, INT64_MIN));
	EXPECT_EQ(ETIMEDOUT, buffer_access(self->fd, &out, QNPU_ACCESS_BEGIN_READ, deadline));
	EXPECT_GE(now_ns(), deadline);
	release(0);
	EXPECT_EQ(0, buffer_access(self->fd, &out, QNPU_ACCESS_BEGIN_READ, QNPU_NO_DEADLINE));
	EXPECT_TRUE(buffer_is(&out, 8));
}

TEST_F(buffers, the_card_reads_and_writes_pinned_memory)
{
	const size_t size = 600 * PAGE;
	struct buffer in, out;

	ASSERT_EQ(0, buffer_pin(self->fd, map_anonymous(size, MAP_PRIVATE), size, 0, &in));
	ASSERT_EQ(0, buffer_pin(self->fd, map_anonymous(size, MAP_SHARED), size, QNPU_PIN_WRITE,
				&out));
	EXPECT_TRUE(copies_right(self->fd, &out, &in));
	EXPECT_TRUE(copies_right(self->fd, &out, &in));
}

TEST_F(buffers, read_only_memory_is_pinned_only_for_reading_and_never_exported)
{
	struct buffer out = buffer_create(self->fd, PAGE), in;
	uint16_t *data = before_guard(PAGE);
	struct drm_prime_handle export = {};

	ASSERT_EQ(0, mprotect(data, PAGE, PROT_READ));
	EXPECT_EQ(EFAULT, buffer_pin(self->fd, data, PAGE, QNPU_PIN_WRITE, &in));
	ASSERT_EQ(0, buffer_pin(self->fd, data, PAGE, 0, &in));
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_copy(self->fd, &out, &in)));
	EXPECT_TRUE(buffer_is(&out, 0xa5a5));

	export.handle = in.handle;
	EXPECT_EQ(EOPNOTSUPP, call(self->fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &export));
}

TEST_F(buffers, a_pin_keeps_its_pages_when_the_address_is_reused)
{
	struct buffer out = buffer_create(self->fd, PAGE), in;

	ASSERT_EQ(0, buffer_pin(self->fd, before_guard(PAGE), PAGE, 0, &in));
	ASSERT_NE(MAP_FAILED, mmap(in.data, PAGE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	buffer_set(&in, 1);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_copy(self->fd, &out, &in)));
	EXPECT_TRUE(buffer_is(&out, 0xa5a5));
}

TEST_F(buffers, pins_count_against_the_locked_memory_limit)
{
	const struct rlimit limit = { 16 * PAGE, 16 * PAGE };
	char *data = map_anonymous(17 * PAGE, MAP_PRIVATE);
	int other = card_open(1);
	struct buffer big, small;

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	ASSERT_EQ(0, buffer_pin(self->fd, data, 17 * PAGE, 0, &big));
	buffer_close(self->fd, &big);
	become_user(true);
	EXPECT_EQ(ENOMEM, buffer_pin(self->fd, data, 17 * PAGE, 0, &big));

	/* The charge must be back as soon as the job is reported finished and the handle closed. */
	for (int i = 1; i <= 20; i++) {
		ASSERT_EQ(0, buffer_pin(self->fd, data, 16 * PAGE, QNPU_PIN_WRITE, &big));
		ASSERT_EQ(ENOMEM, buffer_pin(other, data + 16 * PAGE, PAGE, 0, &small));
		ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_fill(self->fd, &big, i)));
		buffer_close(self->fd, &big);
		ASSERT_TRUE(buffer_is(&big, i));
	}
	close(self->fd);
	EXPECT_EQ(0, number_after(read_text("/proc/self/status"), "VmPin:"));
}

TEST_F(buffers, a_client_has_a_memory_limit_of_its_own)
{
	struct qnpu_bo_create page = { .size = PAGE };
	struct drm_prime_handle import = {};
	struct buffer all, pinned;
	uint16_t *data;
	int fd;

	ASSERT_EQ(0, write_text(PARAMETERS "client_memory_mb", "1"));
	fd = card_open(0);
	ASSERT_EQ(MIB, query_limits(fd).max_memory);
	all = buffer_create(fd, MIB);
	import.fd = make_udmabuf(PAGE, &data);

	EXPECT_EQ(ENOSPC, call(fd, DRM_IOCTL_QNPU_BO_CREATE, &page));
	EXPECT_EQ(ENOSPC, buffer_pin(fd, data, PAGE, 0, &pinned));
	EXPECT_EQ(ENOSPC, call(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &import));
	EXPECT_TRUE(card_works(0));

	hold_fill(0, fd, &all, 1);
	buffer_close(fd, &all);
	EXPECT_EQ(ENOSPC, call(fd, DRM_IOCTL_QNPU_BO_CREATE, &page));
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(fd, 1));
	EXPECT_EQ(0, call(fd, DRM_IOCTL_QNPU_BO_CREATE, &page));
}

TEST_F(buffers, one_buffer_may_fill_several_slots)
{
	struct buffer buffer = buffer_create(self->fd, 2 * PAGE);
	struct qnpu_cmd *cmd;
	struct job job;

	buffer_scramble(&buffer, 1);
	job_init(&job);
	cmd = job_copy(&job, &buffer, &buffer);
	cmd->cols = PAGE / 2;
	cmd->operand[QNPU_IN0].slot = 3;
	cmd->operand[QNPU_IN0].offset = PAGE;
	job.args.slots.count = JOB_SLOTS;
	for (int i = 1; i < JOB_SLOTS; i++)
		job.slots[i] = (struct qnpu_submit_slot){ buffer.handle, i == 2 };
	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit(self->fd, &job)));
	EXPECT_EQ(0, memcmp(buffer.data, buffer.data + PAGE / 2, PAGE));
}

TEST_F(buffers, a_killed_client_leaves_nothing_for_the_next)
{
	struct qnpu_status status;
	pid_t child = spawn();

	if (!child) {
		int fd = card_open(0);
		struct buffer secret = buffer_create(fd, MIB);

		/* This passes through all of the card's scratch memory. */
		submit_fill(fd, &secret, BF16_NAN);
		require(wait_job(fd, submit_square(fd, &secret, &secret))
				.events[QNPU_EVENT_INVALID]);
		card_set(0, SIM_HOLD, 1);
		submit_square(fd, &secret, &secret);
		for (;;)
			pause();
	}
	await(is_asleep(child) && card_get(0, SIM_STALLED));
	end_child(child);
	release(0);
	await(card_buffers(0) == 0);

	for (int i = 0; i < 3; i++) {
		struct buffer in = buffer_create(self->fd, MIB), out = buffer_create(self->fd, MIB);

		EXPECT_TRUE(buffer_is(&in, 0));
		EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, submit_square(self->fd, &out, &in)));
		EXPECT_TRUE(buffer_is(&out, 0));
	}
	status = read_status(self->fd, 0, 0);
	EXPECT_EQ(0, status.events | status.faults);
}

TEST_HARNESS_MAIN
