// SPDX-License-Identifier: MIT
/* System sleep, with open files, live buffers and queued jobs. */
#include "fixture.h"

CARD_FIXTURE(sleep);

FIXTURE_VARIANT(sleep)
{
	const char *mode;
};

FIXTURE_VARIANT_ADD(sleep, idle){ "s2idle" };
FIXTURE_VARIANT_ADD(sleep, deep){ "deep" };

/* The running job ends only by timing out, so suspend must wait for that, with a queue behind it. */
TEST_F(sleep, files_buffers_status_and_queued_jobs_survive)
{
	struct buffer buffer = buffer_create(self->fd, 3 * PAGE), scratch, pinned;
	long long suspends = read_number("/sys/power/suspend_stats/success");
	uint64_t seqno, sleeps;
	int second = card_open(1);

	ASSERT_EQ(0, buffer_pin(self->fd, before_guard(buffer.size), buffer.size, QNPU_PIN_WRITE,
				&pinned));
	scratch = buffer_create(self->fd, PAGE);
	scratch.data[0] = BF16_NAN;
	wait_job(self->fd, submit_square(self->fd, &scratch, &scratch));
	buffer_set(&buffer, 0x4000);

	set_job_timeout(3000);
	card_set(0, SIM_HANG, 1);
	submit_fill(self->fd, &scratch, 0);
	await(!card_get(0, SIM_HANG));
	set_job_timeout(0);
	for (int i = 0; i < 3; i++)
		submit_square(self->fd, &buffer, &buffer);
	seqno = submit_copy(self->fd, &pinned, &buffer);

	sleeps = card_get(0, SIM_SLEEPS);
	ASSERT_EQ(0, system(text("qnpu-vm suspend %s", variant->mode)));
	EXPECT_EQ(suspends + 1, read_number("/sys/power/suspend_stats/success"));
	EXPECT_LT(sleeps, card_get(0, SIM_SLEEPS));

	/* No fence was left for another driver to wait for, so no job has run since the wake-up. */
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, seqno));
	EXPECT_EQ(0, card_register(0, QNPU_REG_FW_JOB));
	EXPECT_TRUE(buffer_is(&pinned, 0x4380));
	EXPECT_EQ(QNPU_FAULT(QNPU_JOB_HANG), read_status(self->fd, 0, 0).faults);
	EXPECT_EQ(1, read_status(self->fd, 0, 0).counts[QNPU_EVENT_INVALID]);
	EXPECT_TRUE(works(self->fd) && works(second));
}

/* The card loses its memory in either kind of sleep. The large buffer takes two jobs to move. */
TEST_F(sleep, card_memory_survives_unless_it_was_lost_before)
{
	struct buffer large = buffer_on_card(self->fd, 16 * MIB + PAGE);
	struct buffer values = buffer_create(self->fd, large.size);
	struct buffer lost = buffer_on_card(self->fd, PAGE),
		      unused = buffer_on_card(self->fd, PAGE);
	struct buffer zeros = buffer_create(self->fd, PAGE);

	wait_job(self->fd, submit_fill(self->fd, &lost, 1));
	ASSERT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	for (size_t i = 0; i < values.size / 2; i += 509)
		values.data[i] = i | 1;
	wait_job(self->fd, submit_copy(self->fd, &large, &values));

	ASSERT_EQ(0, system(text("qnpu-vm suspend %s", variant->mode)));
	EXPECT_EQ(2, card_buffers(0));
	EXPECT_TRUE(card_holds(self->fd, &large, &values));
	EXPECT_TRUE(card_holds(self->fd, &unused, &zeros));
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, submit_copy(self->fd, &zeros, &lost)));
}

/* It is root who puts the system to sleep, but the jobs that move the buffers are not root's. */
TEST_F(sleep, card_memory_survives_while_root_is_banned)
{
	struct buffer scratch = buffer_create(self->fd, PAGE), buffer, values;
	int fd = card_open_as(0, 1000);

	set_parameter("hang_limit", 1);
	ASSERT_EQ(QNPU_JOB_HANG, result_of(self->fd, hang_fill(0, self->fd, &scratch)));
	buffer = buffer_on_card(fd, PAGE);
	values = buffer_create(fd, PAGE);
	buffer_scramble(&values, 1);
	wait_job(fd, submit_copy(fd, &buffer, &values));

	ASSERT_EQ(0, system(text("qnpu-vm suspend %s", variant->mode)));
	EXPECT_TRUE(card_holds(fd, &buffer, &values));
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
}

/* Sleep waits first for a client's job, and then for one of its own that saves a buffer. */
TEST_F(sleep, a_card_whose_own_reset_fails_meanwhile_gets_a_function_level_one)
{
	struct buffer scratch = buffer_create(self->fd, PAGE);
	struct buffer buffer = buffer_on_card(self->fd, PAGE);
	uint64_t flrs = card_get(0, SIM_FLRS);

	set_job_timeout(3000);
	card_set(0, SIM_HANG, 1);
	card_set(0, SIM_FAIL_RESET, 2);
	submit_fill(self->fd, &scratch, 0);
	await(!card_get(0, SIM_HANG));
	set_job_timeout(0);
	ASSERT_EQ(0, system(text("qnpu-vm suspend %s", variant->mode)));
	EXPECT_EQ(flrs + 1, card_get(0, SIM_FLRS));
	EXPECT_FALSE(card_says(0, "state", "failed"));

	wait_job(self->fd, submit_fill(self->fd, &buffer, 1));
	card_set(0, SIM_CRASH, 1);
	card_set(0, SIM_FAIL_RESET, 2);
	ASSERT_EQ(0, system(text("qnpu-vm suspend %s", variant->mode)));
	EXPECT_EQ(flrs + 2, card_get(0, SIM_FLRS));
	EXPECT_TRUE(works(self->fd));
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, submit_fill(self->fd, &buffer, 1)));
}

TEST_HARNESS_MAIN
