// SPDX-License-Identifier: MIT
/* A card that hangs, crashes, lies or dies, and resets on request. */

#include "fixture.h"

CARD_FIXTURE(recovery);

static const uint32_t lies[] = { 0, 1u << 31, UINT32_MAX };

TEST_F(recovery, a_hang_fails_only_the_running_job)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t resets = query_device(self->fd).reset_count;
	uint64_t boots = card_get(0, SIM_BOOTS), seqno = hang_fill(0, self->fd, &buffer);
	struct bystanders queue = queue_bystanders(self->fd);

	EXPECT_EQ(QNPU_JOB_HANG, result_of(self->fd, seqno));
	EXPECT_TRUE(unharmed(&queue));
	EXPECT_EQ(resets + 1, query_device(self->fd).reset_count);
	EXPECT_LT(boots, card_get(0, SIM_BOOTS));

	EXPECT_EQ(0, read_status(self->fd, ~0u, 0).events);
	EXPECT_EQ(QNPU_FAULT(QNPU_JOB_HANG), read_status(self->fd, 0, ~0u).faults);
	EXPECT_EQ(0, read_status(self->fd, 0, 0).faults);
	EXPECT_TRUE(works(self->fd));
}

TEST_F(recovery, a_hung_job_of_a_closed_file_keeps_its_buffers_until_the_reset)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t resets;

	ASSERT_TRUE(works(self->fd));
	resets = card_get(0, SIM_RESETS);
	hang_fill(0, self->fd, &buffer);
	close(self->fd);
	await(card_buffers(0) == 0);
	EXPECT_LT(resets, card_get(0, SIM_RESETS));
	EXPECT_TRUE(card_works(0));
}

TEST_F(recovery, a_crash_fails_only_the_running_job)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t seqno = hold_fill(0, self->fd, &buffer, 1);
	struct bystanders queue = queue_bystanders(self->fd);

	card_set(0, SIM_CRASH, 1);
	release(0);
	EXPECT_EQ(QNPU_JOB_RESET, result_of(self->fd, seqno));
	EXPECT_TRUE(unharmed(&queue));
	EXPECT_EQ(QNPU_FAULT(QNPU_JOB_RESET), read_status(self->fd, 0, 0).faults);
}

TEST_F(recovery, a_crash_between_jobs_harms_none_even_if_its_interrupt_is_lost)
{
	for (int lost = 0; lost < 2; lost++) {
		uint32_t resets = query_device(self->fd).reset_count;

		ASSERT_TRUE(works(self->fd));
		card_set(0, SIM_LOSE_IRQ, lost);
		card_set(0, SIM_CRASH_NOW, 1);
		EXPECT_TRUE(works(self->fd));
		EXPECT_EQ(resets + 1, query_device(self->fd).reset_count);
	}
}

TEST_F(recovery, firmware_that_keeps_crashing_while_idle_is_given_up)
{
	int crashes = 0;

	ASSERT_TRUE(works(self->fd));
	for (; crashes < 20 && !query_device(self->fd).flags; crashes++) {
		uint32_t resets = query_device(self->fd).reset_count;

		card_set(0, SIM_CRASH_NOW, 1);
		await(query_device(self->fd).reset_count > resets);
		/* This read waits for the reset to end. */
		read_text(card_file(0, "failure"));
	}
	EXPECT_EQ(8, crashes);
}

TEST_F(recovery, a_dma_error_fails_the_job_and_its_fence_without_a_reset)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t resets = query_device(self->fd).reset_count;
	struct job job;

	job_init(&job);
	job_fill(&job, &buffer, 1);
	card_set(0, SIM_BUS_ERROR, 1);
	EXPECT_EQ(-EFAULT, await_fence(submit_fenced(self->fd, &job)));
	EXPECT_EQ(QNPU_JOB_DMA_ERROR, result_of(self->fd, 1));
	EXPECT_EQ(QNPU_FAULT(QNPU_JOB_DMA_ERROR), read_status(self->fd, 0, 0).faults);
	EXPECT_TRUE(works(self->fd));
	EXPECT_EQ(resets, query_device(self->fd).reset_count);
}

TEST_F(recovery, lost_and_repeated_and_stray_interrupts_do_no_harm)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t resets = query_device(self->fd).reset_count;

	card_set(0, SIM_LOSE_IRQ, 1);
	EXPECT_TRUE(works(self->fd));
	card_set(0, SIM_REPEAT_IRQ, SIM_ALWAYS);
	EXPECT_TRUE(works(self->fd));

	hold_fill(0, self->fd, &buffer, 1);
	for (int i = 0; i < 20; i++)
		card_set(0, SIM_SEND_IRQ, 1);
	EXPECT_EQ(ETIMEDOUT, poll_job(self->fd, 3));
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, 3));
	EXPECT_EQ(resets, query_device(self->fd).reset_count);
}

TEST_F(recovery, a_repeated_or_invented_completion_does_not_end_the_next_job)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);

	for (int fault = SIM_REPEAT_COMPLETION; fault <= SIM_INVENT_COMPLETION; fault++) {
		struct qnpu_wait wait = {};

		card_set(0, fault, 1);
		ASSERT_TRUE(works(self->fd));
		wait.seqno = hold_fill(0, self->fd, &buffer, fault);
		card_set(0, SIM_SEND_IRQ, 1);
		wait.deadline_ns = now_ns() + 100000000;
		EXPECT_EQ(ETIMEDOUT, call(self->fd, DRM_IOCTL_QNPU_WAIT, &wait));
		release(0);
		EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, wait.seqno));
		EXPECT_TRUE(buffer_is(&buffer, fault));
	}
}

static uint32_t result_of_lie(size_t offset, uint32_t lie)
{
	if (offset < offsetof(struct qnpu_completion, fault) ||
	    offset == offsetof(struct qnpu_completion, sequence))
		return QNPU_JOB_HANG;
	return offset == offsetof(struct qnpu_completion, fault) && lie ? QNPU_JOB_RESET :
									  QNPU_JOB_OK;
}

TEST_F(recovery, no_field_of_a_completion_is_believed)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);

	for (size_t offset = 0; offset < sizeof(struct qnpu_completion); offset += 4) {
		for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
			uint32_t expected = result_of_lie(offset, lies[i]);
			int64_t start = now_ns();
			struct qnpu_wait wait;

			set_job_timeout(expected == QNPU_JOB_HANG ? 200 : 0);
			card_lie(0, SIM_FALSE_COMPLETION, offset, lies[i]);
			wait = wait_job(self->fd, submit_fill(self->fd, &buffer, 1));
			ASSERT_EQ(expected, wait.result)
			TH_LOG("%#x at offset %zu", lies[i], offset);
			ASSERT_LE(wait.engine_ns, (uint64_t)(now_ns() - start));
			for (int event = 0; event < QNPU_MAX_EVENTS; event++)
				ASSERT_LE(wait.events[event], PAGE / 2 * QNPU_WORK_PER_ELEMENT);
		}
	}
	restore_machine();
	EXPECT_TRUE(works(self->fd));
}

TEST_F(recovery, a_card_that_refuses_a_job_says_so)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);

	card_lie(0, SIM_FALSE_COMPLETION, offsetof(struct qnpu_completion, fault),
		 QNPU_FAULT_BAD_COMMAND);
	EXPECT_EQ(QNPU_JOB_REJECTED, result_of(self->fd, submit_fill(self->fd, &buffer, 1)));
	EXPECT_TRUE(works(self->fd));
}

TEST_F(recovery, a_false_log_is_shown_short_and_harmless)
{
	ASSERT_TRUE(works(self->fd));
	card_lie(0, SIM_POKE, offsetof(struct qnpu_shared, log), 0x1b9b001b);
	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		unsigned char log[2 * QNPU_LOG_SIZE];
		ssize_t size;

		card_lie(0, SIM_POKE, offsetof(struct qnpu_shared, log_head), lies[i]);
		size = read_bytes(card_debug_file(0, "firmware_log"), log, sizeof(log));
		ASSERT_EQ(lies[i] ? QNPU_LOG_SIZE : 0, size);
		while (size--)
			ASSERT_TRUE(log[size] == '\n' || (log[size] >= ' ' && log[size] <= '~'));
	}
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
}

TEST_F(recovery, one_failed_boot_is_tried_again)
{
	long long failures = read_number(card_file(0, "boot_failures"));

	ASSERT_TRUE(works(self->fd));
	card_set(0, SIM_FAIL_BOOT, 1);
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_EQ(0, card_get(0, SIM_FAIL_BOOT));
	EXPECT_TRUE(works(self->fd));
	EXPECT_EQ(failures + 1, read_number(card_file(0, "boot_failures")));
	EXPECT_TRUE(card_says(0, "last_boot_failure", "boot: the firmware crashed"));
}

TEST_F(recovery, a_function_level_reset_follows_when_the_cards_own_fails)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t flrs = card_get(0, SIM_FLRS), seqno = hold_fill(0, self->fd, &buffer, 1);
	struct bystanders queue = queue_bystanders(self->fd);

	card_set(0, SIM_FAIL_RESET, 2);
	card_set(0, SIM_CRASH, 1);
	release(0);
	EXPECT_EQ(QNPU_JOB_RESET, result_of(self->fd, seqno));
	EXPECT_EQ(flrs + 1, card_get(0, SIM_FLRS));
	ASSERT_TRUE(unharmed(&queue));
	EXPECT_TRUE(card_says(0, "last_reset", "crash"));

	card_set(0, SIM_FAIL_RESET, 2);
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_EQ(flrs + 2, card_get(0, SIM_FLRS));
}

/* Each element of these fills is a run of its own, and together they earn five times the limit. */
TEST_F(recovery, a_job_whose_elements_lie_scattered_gets_more_time)
{
	struct buffer buffer = buffer_create(self->fd, MIB);
	struct job job;

	job_init(&job);
	for (int i = 0; i < JOB_COMMANDS; i++) {
		struct qnpu_cmd *cmd = job_fill(&job, &buffer, 1);

		cmd->cols /= 2;
		cmd->operand[QNPU_OUT].stride[1] = 2;
	}
	set_job_timeout(100);
	card_set(0, SIM_HOLD, 1);
	EXPECT_LE(500000000, wait_job(self->fd, submit(self->fd, &job)).engine_ns);
	EXPECT_EQ(QNPU_JOB_HANG, result_of(self->fd, 1));
}

CARD_FIXTURE(incurable);

FIXTURE_VARIANT(incurable)
{
	enum sim_control fault;
	uint64_t value;
	const char *cause;
};

FIXTURE_VARIANT_ADD(incurable, boot_crashes){ SIM_FAIL_BOOT, SIM_ALWAYS, "boot: " };
FIXTURE_VARIANT_ADD(incurable, reset_never_ends){ SIM_FAIL_RESET, SIM_ALWAYS, "reset: " };
FIXTURE_VARIANT_ADD(incurable, reads_all_ones){ SIM_ONES_FROM, 1, "no-response: " };

TEST_F(incurable, gives_eio_until_a_reset_works)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct job job;

	job_init(&job);
	job_fill(&job, &buffer, 1);
	hold(0, self->fd, &job);
	submit(self->fd, &job);
	card_set(0, variant->fault, variant->value);
	card_set(0, SIM_CRASH_NOW, 1);

	EXPECT_EQ(QNPU_JOB_RESET, result_of(self->fd, 1));
	EXPECT_EQ(QNPU_JOB_NO_DEVICE, result_of(self->fd, 2));
	EXPECT_EQ(EIO, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_EQ(QNPU_DEVICE_FAILED, query_device(self->fd).flags);
	EXPECT_TRUE(card_says(0, "state", "failed") && card_says(0, "failure", variant->cause));
	EXPECT_TRUE(card_works(1));

	card_set(0, variant->fault, 0);
	release(0);
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_EQ(0, query_device(self->fd).flags);
	EXPECT_TRUE(works(self->fd));
}

CARD_FIXTURE(request);

FIXTURE_VARIANT(request)
{
	const char *file;
	uint64_t flrs;
};

FIXTURE_VARIANT_ADD(request, by_the_driver){ "reset_card", 0 };
FIXTURE_VARIANT_ADD(request, function_level){ "reset", 1 };

TEST_F(request, a_reset_frees_a_waiter_and_spares_the_queue)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t resets = query_device(self->fd).reset_count;
	uint64_t flrs = card_get(0, SIM_FLRS);
	struct bystanders queue;
	pid_t waiter;

	card_set(0, SIM_HANG, 1);
	submit_fill(self->fd, &buffer, 1);
	await(card_get(0, SIM_STALLED));
	queue = queue_bystanders(self->fd);
	waiter = spawn();
	if (!waiter)
		_exit(result_of(self->fd, 1) != QNPU_JOB_RESET);
	await(is_asleep(waiter));

	EXPECT_EQ(EINVAL, write_text(card_file(0, variant->file), "0"));
	EXPECT_EQ(0, write_text(card_file(0, variant->file), "1"));
	EXPECT_TRUE(succeeded(waiter));
	EXPECT_TRUE(unharmed(&queue));
	EXPECT_EQ(resets + 1, query_device(self->fd).reset_count);
	EXPECT_EQ(flrs + variant->flrs, card_get(0, SIM_FLRS));
}

TEST_F(request, a_reset_revives_a_failed_card)
{
	ASSERT_TRUE(works(self->fd));
	card_set(0, SIM_FAIL_BOOT, SIM_ALWAYS);
	EXPECT_EQ(EIO, write_text(card_file(0, "reset_card"), "1"));
	card_set(0, SIM_FAIL_BOOT, 0);
	EXPECT_EQ(0, write_text(card_file(0, variant->file), "1"));
	EXPECT_TRUE(works(self->fd));
}

TEST_HARNESS_MAIN
