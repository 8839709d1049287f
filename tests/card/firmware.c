// SPDX-License-Identifier: MIT
/* The firmware, built natively, on the mock board. */
#include <core/util.h>
#include <firmware.h>
#include <stdio.h>
#include <string.h>

#include "../unit/runner.h"
#include "commands.h"
#include "mock_board.h"

static struct qnpu_descriptor *good_job(__u32 number, __u32 command_count)
{
	mock.host.slots[0] = (struct qnpu_slot){ .size = QNPU_PAGE_SIZE, .flags = QNPU_SLOT_WRITE };
	for (__u32 i = 0; i < command_count; i++)
		mock.host.commands[i] = fill_command(8, i);
	return mock_describe(number, 1, command_count);
}

static const struct qnpu_completion *finish(__u32 number, enum qnpu_fault fault, __u32 command)
{
	const struct qnpu_completion *done = mock_completion(number);

	mock_ring(number);
	ck_assert_uint_eq(done->sequence, number);
	ck_assert_uint_eq(done->tag, ~(__u64)number);
	ck_assert_uint_eq(done->fault, fault);
	ck_assert_uint_eq(done->command, command);
	return done;
}

static void next_job_works(__u32 number)
{
	const struct qnpu_completion *done;

	good_job(number, 2);
	done = finish(number, QNPU_FAULT_NONE, QNPU_NO_COMMAND);
	ck_assert_uint_eq(done->events[0], 2);
	ck_assert_uint_eq(done->engine_ns, 2 * MOCK_NS_PER_COMMAND);
	ck_assert_uint_eq(done->error, 0);
	ck_assert_int_eq(done->operand, -1);
}

static void log_ends_with(const char *text)
{
	__u32 start = mock.host.shared.log_head - strlen(text);

	for (__u32 i = 0; text[i]; i++)
		ck_assert_int_eq(mock.host.shared.log[(start + i) % QNPU_LOG_SIZE], text[i]);
}

START_TEST(start_publishes_versions_and_limits)
{
	ck_assert(mock.ready);
	ck_assert_uint_eq(board_read(QNPU_REG_FW_INTERFACE) >> 16, QNPU_INTERFACE_MAJOR);
	ck_assert_uint_eq(board_read(QNPU_REG_FW_VERSION), FIRMWARE_VERSION);
	ck_assert_uint_eq(board_read(QNPU_REG_MAX_COMMANDS), QNPU_REF_MAX_COMMANDS);
	ck_assert_uint_eq(board_read(QNPU_REG_MAX_SLOTS), QNPU_REF_MAX_SLOTS);
	ck_assert_uint_eq(board_read64(QNPU_REG_MAX_WORK_LO), QNPU_REF_MAX_WORK);
	ck_assert_mem_eq(mock.host.shared.log, "qnpu firmware ", 14);
}
END_TEST

START_TEST(start_without_a_shared_area_crashes)
{
	mock_reset();
	board_write64(QNPU_REG_SHARED_LO, 0);
	firmware_start();
	ck_assert(!mock.ready);
	ck_assert_uint_eq(mock.panic, QNPU_CRASH_BUS);
}
END_TEST

START_TEST(full_rings_complete_in_order)
{
	for (__u32 last = QNPU_RING_ENTRIES; last < 100; last += QNPU_RING_ENTRIES) {
		for (__u32 i = 0; i < QNPU_RING_ENTRIES; i++)
			mock_describe(last - i, 1, i);
		good_job(last + 1, QNPU_RING_ENTRIES - 1)->tag += QNPU_RING_ENTRIES;
		finish(last, QNPU_FAULT_NONE, QNPU_NO_COMMAND);
		for (__u32 i = 0; i < QNPU_RING_ENTRIES; i++)
			ck_assert_uint_eq(mock_completion(last - i)->events[0], i);

		mock_ring(last);
		ck_assert_uint_eq(mock.interrupts, last);
	}
}
END_TEST

START_TEST(largest_job_runs)
{
	good_job(1, QNPU_REF_MAX_COMMANDS)->slot_count = QNPU_REF_MAX_SLOTS;
	mock.host.slots[QNPU_REF_MAX_SLOTS - 1] = mock.host.slots[0];
	mock.host.commands[7].operand[QNPU_OUT].slot = QNPU_REF_MAX_SLOTS - 1;
	finish(1, QNPU_FAULT_NONE, QNPU_NO_COMMAND);
	ck_assert_uint_eq(mock.runs, QNPU_REF_MAX_COMMANDS);

	/* The slot is still in SRAM, but is not the next job's. */
	good_job(2, 1);
	mock.host.commands[0].operand[QNPU_OUT].slot = QNPU_REF_MAX_SLOTS - 1;
	ck_assert_uint_eq(finish(2, QNPU_FAULT_BAD_COMMAND, 0)->error, QNPU_CMD_BAD_SLOT);
}
END_TEST

static const __u32 bad_doorbells[] = { 0, QNPU_RING_ENTRIES + 2, 1u << 31, ~0u };

START_TEST(bad_doorbell_crashes)
{
	next_job_works(1);
	mock_ring(bad_doorbells[_i]);
	ck_assert_uint_eq(mock.panic, QNPU_CRASH_DOORBELL);
	ck_assert_uint_eq(board_read(QNPU_REG_CRASH_DETAIL), bad_doorbells[_i]);
	ck_assert_uint_eq(mock.interrupts, 1);
	log_ends_with("is out of range after job 1\n");
}
END_TEST

static const struct {
	struct qnpu_descriptor extra; /* added to a good descriptor */
	struct qnpu_slot slot; /* a second slot, which no command uses */
} bad_descriptors[] = {
	{ .extra.slot_count = QNPU_REF_MAX_SLOTS - 1 },
	{ .extra.slot_count = 1u << 27 }, /* its size in bytes wraps */
	{ .extra.command_count = QNPU_REF_MAX_COMMANDS },
	{ .extra.command_count = 1u << 24 },
	{ .extra.slots = 4 },
	{ .extra.commands = 1 },
	{ .slot.root = 2048 },
	{ .slot.flags = 2 },
	{ .slot.levels = QNPU_PT_MAX_LEVELS + 1 },
	{ .slot.levels = ~0u },
	{ .slot.size = QNPU_PAGE_SIZE + 1 },
	{ .slot = { .levels = QNPU_PT_MAX_LEVELS, .size = ~0ull } },
};

START_TEST(bad_descriptor_runs_nothing)
{
	const struct qnpu_descriptor *extra = &bad_descriptors[_i].extra;
	struct qnpu_descriptor *job = good_job(1, 1);

	job->slot_count += 1 + extra->slot_count;
	job->command_count += extra->command_count;
	job->slots += extra->slots;
	job->commands += extra->commands;
	mock.host.slots[1] = bad_descriptors[_i].slot;
	finish(1, QNPU_FAULT_BAD_DESCRIPTOR, QNPU_NO_COMMAND);
	ck_assert_uint_eq(mock.runs, 0);
	log_ends_with("job 1: bad descriptor or slot\n");
	next_job_works(2);
}
END_TEST

/* The host may already have freed all that the descriptor leads to. */
START_TEST(withdrawn_job_reads_nothing_and_logs_nothing)
{
	struct qnpu_descriptor *job = good_job(1, 2);
	__u32 logged = mock.host.shared.log_head;

	job->flags = QNPU_DESCRIPTOR_WITHDRAWN;
	job->slots = 8;
	job->commands = 8;
	finish(1, QNPU_FAULT_WITHDRAWN, QNPU_NO_COMMAND);
	ck_assert(!mock.dma_failed);
	ck_assert_uint_eq(mock.runs, 0);
	ck_assert_uint_eq(mock.host.shared.log_head, logged);
	ck_assert_uint_eq(board_read(QNPU_REG_FW_COMMAND), QNPU_FW_JOB_ENDED);
	next_job_works(2);
}
END_TEST

START_TEST(bad_last_command_runs_nothing)
{
	const struct qnpu_completion *done;

	good_job(1, 3);
	mock.host.commands[2] = square_command(8);
	mock.host.commands[2].operand[QNPU_IN1].offset = QNPU_PAGE_SIZE - 14;
	done = finish(1, QNPU_FAULT_BAD_COMMAND, 2);
	ck_assert_uint_eq(done->error, QNPU_CMD_OUT_OF_BOUNDS);
	ck_assert_int_eq(done->operand, QNPU_IN1);
	ck_assert_uint_eq(mock.runs, 0);
	log_ends_with("job 1: command 2: operand out of bounds\n");
	next_job_works(2);
}
END_TEST

START_TEST(work_is_limited_across_commands)
{
	good_job(1, 3);
	mock.host.slots[0].levels = 2;
	mock.host.slots[0].size = QNPU_PT_REACH(2);
	mock.host.commands[0].cols = QNPU_REF_MAX_WORK / QNPU_WORK_PER_ELEMENT - 8;
	ck_assert_uint_eq(finish(1, QNPU_FAULT_BAD_COMMAND, 2)->error, QNPU_CMD_TOO_MUCH_WORK);
}
END_TEST

START_TEST(missing_unit_is_refused)
{
	board_write(QNPU_REG_CAPS, QNPU_CAP_BF16);
	good_job(1, 1);
	ck_assert_uint_eq(finish(1, QNPU_FAULT_BAD_COMMAND, 0)->error, QNPU_CMD_NO_UNIT);
}
END_TEST

START_TEST(failed_command_ends_its_job)
{
	good_job(1, 5);
	mock.fail_run = 3;
	ck_assert_uint_eq(finish(1, QNPU_FAULT_PAGE, 2)->events[0], 2);
	ck_assert_uint_eq(mock.runs, 3);
	log_ends_with("job 1: command 2: page fault\n");
	next_job_works(2);
}
END_TEST

/* A job's transfers: descriptor, slots, commands, completion, sequence. */
START_TEST(each_dma_may_fail)
{
	good_job(1, 1);
	mock.fail_dma = _i;
	if (_i == 2 || _i == 3) {
		finish(1, QNPU_FAULT_BUS, QNPU_NO_COMMAND);
		next_job_works(2);
		return;
	}
	mock_ring(1);
	ck_assert_uint_eq(mock.panic, QNPU_CRASH_BUS);
	ck_assert_uint_eq(mock_completion(1)->sequence, 0);
}
END_TEST

START_TEST(log_wraps_and_cuts_long_lines)
{
	char text[300] = { 0 };
	__u32 head;

	for (unsigned int i = 0; i < 500; i++) {
		ck_assert(log_line("%u is %s", 0 - i * 8599999, "a number"));
		snprintf(text, sizeof(text), "\n%u is a number\n", 0 - i * 8599999);
		log_ends_with(text);
	}
	head = mock.host.shared.log_head;
	ck_assert_uint_gt(head, 2 * QNPU_LOG_SIZE);

	memset(text, 'x', sizeof(text) - 1);
	ck_assert(log_line("%s", text));
	ck_assert_uint_eq(mock.host.shared.log_head - head, 120);
	log_ends_with("xx\n");
}
END_TEST

SUITE(firmware)
{
	tcase_add_checked_fixture(tc, mock_boot, NULL);
	tcase_add_test(tc, start_publishes_versions_and_limits);
	tcase_add_test(tc, start_without_a_shared_area_crashes);
	tcase_add_test(tc, full_rings_complete_in_order);
	tcase_add_test(tc, largest_job_runs);
	tcase_add_loop_test(tc, bad_doorbell_crashes, 0, ARRAY_SIZE(bad_doorbells));
	tcase_add_loop_test(tc, bad_descriptor_runs_nothing, 0, ARRAY_SIZE(bad_descriptors));
	tcase_add_test(tc, withdrawn_job_reads_nothing_and_logs_nothing);
	tcase_add_test(tc, bad_last_command_runs_nothing);
	tcase_add_test(tc, work_is_limited_across_commands);
	tcase_add_test(tc, missing_unit_is_refused);
	tcase_add_test(tc, failed_command_ends_its_job);
	tcase_add_loop_test(tc, each_dma_may_fail, 1, 6);
	tcase_add_test(tc, log_wraps_and_cuts_long_lines);
}
