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

TEST_HARNESS_MAIN
