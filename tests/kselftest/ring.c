// SPDX-License-Identifier: MIT
/* Several jobs in the card's ring at once, and what each fault then does to them. */
#include "fixture.h"

#define IN_FLIGHT 4

/* The kernel's DMA debugging asks for syncs under an IOMMU, though they do nothing. */
#define NEED_COHERENCE()                                                                   \
	do {                                                                               \
		if (strstr(read_text("/proc/cmdline"), "swiotlb=") ||                      \
		    (exists(DEBUGFS "dma-api") && exists(card_file(0, "iommu_group"))))    \
			SKIP(return, "jobs whose memory needs syncing run one at a time"); \
	} while (0)

CARD_FIXTURE(ring);

/* Holds a job, and puts three behind it that square @buffer. Run once each, two becomes 256. */
static void fill_ring(int fd, const struct buffer *buffer)
{
	struct buffer first = buffer_create(fd, PAGE);
	uint32_t doorbell = card_register(0, QNPU_REG_DOORBELL);

	buffer_set(buffer, 0x4000);
	hold_fill(0, fd, &first, 1);
	for (int i = 1; i < IN_FLIGHT; i++)
		submit_square(fd, buffer, buffer);
	await(card_register(0, QNPU_REG_DOORBELL) == doorbell + IN_FLIGHT);
}

TEST_F(ring, the_card_goes_on_to_the_next_job_without_the_host)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t writes;

	NEED_COHERENCE();
	fill_ring(self->fd, &buffer);
	writes = card_get(0, SIM_WRITES);
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, IN_FLIGHT));
	EXPECT_EQ(writes, card_get(0, SIM_WRITES));
	EXPECT_TRUE(buffer_is(&buffer, 0x4380));
}

TEST_F(ring, a_lost_completion_spares_the_jobs_that_ran_after_it)
{
	struct buffer buffer = buffer_create(self->fd, PAGE), first = buffer_create(self->fd, PAGE);
	uint64_t commands = card_get(0, SIM_COMMANDS);

	NEED_COHERENCE();
	buffer_set(&buffer, 0x4000);
	set_job_timeout(1000);
	card_set(0, SIM_LOSE_COMPLETION, 1);
	submit_fill(self->fd, &first, 1);
	await(!card_get(0, SIM_LOSE_COMPLETION) || !poll_job(self->fd, 1));
	card_set(0, SIM_LOSE_COMPLETION, 0);
	set_job_timeout(0);
	for (int i = 1; i < IN_FLIGHT; i++)
		submit_square(self->fd, &buffer, &buffer);

	EXPECT_EQ(QNPU_JOB_HANG, result_of(self->fd, 1));
	wait_job(self->fd, IN_FLIGHT);
	EXPECT_GE(commands + IN_FLIGHT, card_get(0, SIM_COMMANDS));
	/* On a very busy machine the reset may have caught one as it ran. */
	EXPECT_TRUE(buffer_is(&buffer, 0x4380) ||
		    read_status(self->fd, 0, 0).faults & QNPU_FAULT(QNPU_JOB_RESET));
}

CARD_FIXTURE(blame);

FIXTURE_VARIANT(blame)
{
	enum sim_control fault;
	uint32_t result;
};

FIXTURE_VARIANT_ADD(blame, hang){ SIM_HANG, QNPU_JOB_HANG };
FIXTURE_VARIANT_ADD(blame, crash){ SIM_CRASH, QNPU_JOB_RESET };

/* The first job's interrupt is lost, so only the card knows that the second has started. */
TEST_F(blame, falls_on_the_job_that_ran_and_the_rest_run_once)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t doorbell = card_register(0, QNPU_REG_DOORBELL);

	NEED_COHERENCE();
	buffer_set(&buffer, 0x4000);
	card_set(0, SIM_SKIP, 1);
	card_set(0, SIM_LOSE_IRQ, 1);
	card_set(0, variant->fault, 1);
	for (uint32_t i = 1; i <= IN_FLIGHT; i++) {
		set_job_timeout(i == 2 && variant->fault == SIM_HANG ? 1000 : 0);
		submit_square(self->fd, &buffer, &buffer);
		await(card_register(0, QNPU_REG_DOORBELL) != doorbell + i - 1 || i > 2);
	}
	for (uint32_t i = 1; i <= IN_FLIGHT; i++)
		EXPECT_EQ(i == 2 ? variant->result : QNPU_JOB_OK, result_of(self->fd, i));
	EXPECT_TRUE(buffer_is(&buffer, 0x4380));
}

TEST_F(ring, jobs_that_the_card_may_have_started_are_failed_and_not_run_again)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);

	NEED_COHERENCE();
	fill_ring(self->fd, &buffer);
	card_lie(0, SIM_FALSE_REGISTER, QNPU_REG_FW_JOB, 1u << 31);
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	release(0);
	for (uint32_t i = 1; i <= IN_FLIGHT; i++)
		EXPECT_EQ(QNPU_JOB_RESET, result_of(self->fd, i));
	EXPECT_TRUE(works(self->fd) && buffer_is(&buffer, 0x4000));
}

/* With no good answer from the register, only each job's completion shows that it did not run. */
TEST_F(ring, withdrawn_jobs_run_once_whether_or_not_the_card_says_how_far_it_is)
{
	NEED_COHERENCE();
	for (int lie = 0; lie < 2; lie++) {
		int fd = card_open(0), urgent = card_open(0);
		struct buffer buffer = buffer_create(fd, PAGE), other = buffer_create(urgent, PAGE);
		uint64_t jobs = card_get(0, SIM_JOBS);

		fill_ring(fd, &buffer);
		ASSERT_EQ(0, set_priority(urgent, QNPU_PRIORITY_HIGH));
		card_lie(0, SIM_FALSE_REGISTER, QNPU_REG_FW_JOB,
			 lie ? 1u << 31 : card_register(0, QNPU_REG_FW_JOB));
		submit_fill(urgent, &other, 1);
		await(!card_get(0, SIM_FALSE_REGISTER));
		release(0);

		EXPECT_EQ(QNPU_JOB_OK, result_of(fd, IN_FLIGHT));
		EXPECT_EQ(0, poll_job(urgent, 1));
		EXPECT_TRUE(buffer_is(&buffer, 0x4380));
		EXPECT_EQ(jobs + 2 * IN_FLIGHT, card_get(0, SIM_JOBS));
	}
}

TEST_F(ring, the_first_released_firmware_gets_one_job_at_a_time_and_only_its_own_commands)
{
	static char image[sizeof(struct qnpu_fw_header) + QNPU_FW_MAX_PAYLOAD];
	ssize_t size = read_bytes("tests/kmod/firmware-3389bd0.bin", image, sizeof(image));
	struct buffer buffer;
	int fd;

	ASSERT_LT(0, size);
	card_unbind(0);
	card_lie(0, SIM_FALSE_REGISTER, QNPU_REG_CAPS, INT32_MAX);
	ASSERT_EQ(0, card_bind_with(0, image, size));
	be_patient();
	fd = card_open(0);
	EXPECT_EQ(0x1f, query_device(fd).caps);
	EXPECT_TRUE(works(fd));
	buffer = buffer_create(fd, PAGE);
	hold_fill(0, fd, &buffer, 1);
	submit_fill(fd, &buffer, 2);
	/* Closing waits until the driver has looked at its queues. */
	close(fd);
	EXPECT_EQ(2, card_register(0, QNPU_REG_DOORBELL));
	card_unbind(0);
}

TEST_HARNESS_MAIN
