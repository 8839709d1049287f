// SPDX-License-Identifier: MIT
/* A card that hangs, crashes, lies or dies, and resets on request. */

#include "fixture.h"
#include "qnpu_dump.h"

#define DUMPS "/sys/class/devcoredump/devcd*/data"

CARD_FIXTURE(recovery);

static const uint32_t lies[] = { 0, 1u << 31, UINT32_MAX };

/* Jobs behind the running one, in its context and in another. Run twice, each would go wrong. */
struct bystanders {
	int fds[2];
	struct buffer buffers[2];
	uint64_t last[2];
};

static struct bystanders queue_bystanders(int fd)
{
	struct bystanders queue = { .fds = { fd, card_open(0) } };

	for (int i = 0; i < 2; i++) {
		queue.buffers[i] = buffer_create(queue.fds[i], PAGE);
		buffer_set(&queue.buffers[i], 0x4000);
		for (int j = 0; j < 3; j++)
			queue.last[i] =
				submit_square(queue.fds[i], &queue.buffers[i], &queue.buffers[i]);
	}
	return queue;
}

/* Two, squared three times, is 256. */
static bool unharmed(const struct bystanders *queue)
{
	for (int i = 0; i < 2; i++)
		if (result_of(queue->fds[i], queue->last[i]) ||
		    !buffer_is(&queue->buffers[i], 0x4380))
			return false;
	return !read_status(queue->fds[1], 0, 0).faults;
}

static void discard_dumps(void)
{
	const char *path;

	while ((path = first_match(DUMPS))) {
		write_text(path, "1");
		nap();
	}
}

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

TEST_F(recovery, a_hang_leaves_a_dump_of_the_job)
{
	static union {
		struct qnpu_dump_header header;
		char bytes[MIB / 8];
	} dump;
	struct buffer buffer = buffer_create(self->fd, PAGE);
	const struct qnpu_dump_header *header = &dump.header;
	const struct qnpu_shared *shared;
	const struct qnpu_cmd *cmd;
	ssize_t size;

	discard_dumps();
	EXPECT_EQ(QNPU_JOB_HANG, result_of(self->fd, hang_fill(0, self->fd, &buffer)));
	await(first_match(DUMPS));
	size = read_bytes(first_match(DUMPS), &dump, sizeof(dump));

	ASSERT_EQ(0, memcmp(header->magic, QNPU_DUMP_MAGIC, 8));
	EXPECT_EQ(QNPU_DUMP_VERSION, header->version);
	EXPECT_EQ(QNPU_RESET_HANG, header->reason);
	EXPECT_EQ(1, header->seqno);
	EXPECT_EQ(number_after(read_text(text("/proc/self/fdinfo/%d", self->fd)), "client-id:"),
		  header->client);
	ASSERT_EQ(size, header->commands.offset + header->commands.size);
	ASSERT_EQ(sizeof(*cmd), header->commands.size);
	ASSERT_EQ(sizeof(*shared), header->shared.size);

	cmd = (const void *)(dump.bytes + header->commands.offset);
	shared = (const void *)(dump.bytes + header->shared.offset);
	EXPECT_EQ(0xdead, cmd->param.fill.bits);
	EXPECT_NE(0, shared->log_head);
	EXPECT_EQ(QNPU_ID, *(uint32_t *)(dump.bytes + header->registers.offset));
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

TEST_F(recovery, a_lost_completion_is_a_hang)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);

	set_job_timeout(200);
	card_set(0, SIM_LOSE_COMPLETION, SIM_ALWAYS);
	EXPECT_EQ(QNPU_JOB_HANG, result_of(self->fd, submit_fill(self->fd, &buffer, 1)));
	restore_machine();
	EXPECT_TRUE(works(self->fd));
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
	ASSERT_TRUE(works(self->fd));
	card_set(0, SIM_FAIL_BOOT, 1);
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_EQ(0, card_get(0, SIM_FAIL_BOOT));
	EXPECT_TRUE(works(self->fd));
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
	EXPECT_EQ(0, strcmp("failed", read_text(card_file(0, "state"))));
	EXPECT_EQ(0, strncmp(variant->cause, read_text(card_file(0, "failure")),
			     strlen(variant->cause)));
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
