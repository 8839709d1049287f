// SPDX-License-Identifier: MIT
#include "mock_board.h"

#include <firmware.h>
#include <string.h>

#include "../fuzz/oracle.h"

#define HOST_ADDRESS 0x7700000000
#define SEQUENCE offsetof(struct qnpu_completion, sequence)

struct mock mock;

__u32 board_read(__u32 offset)
{
	require(offset % 4 == 0 && offset < BOARD_REGISTERS_SIZE);
	return mock.regs[offset / 4];
}

static void clear_units(void)
{
	memset(&mock.regs[BOARD_UNIT_TIME / 4], 0, BOARD_REGISTERS_SIZE - BOARD_UNIT_TIME);
	mock.work = 0;
}

static void require_units_clear(void)
{
	const __u32 *words = &mock.regs[BOARD_UNIT_TIME / 4];

	require(!*words && !memcmp(words, words + 1, BOARD_REGISTERS_SIZE - BOARD_UNIT_TIME - 4));
}

void board_write(__u32 offset, __u32 value)
{
	require(offset % 4 == 0 && offset < BOARD_REGISTERS_SIZE && !mock.panic);
	mock.regs[offset / 4] = value;

	if (offset == BOARD_READY) {
		mock.ready = true;
	} else if (offset == BOARD_PANIC) {
		mock.panic = value;
	} else if (offset == BOARD_UNIT_CLEAR) {
		clear_units();
	} else if (offset == BOARD_INTERRUPT) {
		mock.interrupts++;
		require(mock_completion(mock.interrupts)->sequence == mock.interrupts);
		require_units_clear();
	}
}

static bool within(__u64 offset, __u32 size, __u64 start, __u64 length)
{
	return offset >= start && offset - start <= length && size <= length - (offset - start);
}

/* The log, or the running job's completion, whose sequence goes alone and last. */
static bool may_write(__u64 offset, __u32 size)
{
	struct qnpu_completion *done = mock_completion(mock.interrupts + 1);
	__u64 entry = (char *)done - (char *)&mock.host;

	return within(offset, size, SHARED(log), QNPU_LOG_SIZE) ||
	       within(offset, size, SHARED(log_head), sizeof(__u32)) ||
	       within(offset, size, entry + SEQUENCE, sizeof(__u32)) ||
	       (within(offset, size, entry, SEQUENCE) && done->sequence != mock.interrupts + 1);
}

bool board_dma(enum board_direction direction, void *local, __u64 host, __u32 size)
{
	__u64 offset = host - HOST_ADDRESS;

	require(!mock.panic);
	if (!size)
		return true;
	if ((mock.fail_dma && !--mock.fail_dma) || !within(offset, size, 0, sizeof(mock.host))) {
		mock.dma_failed = true;
		return false;
	}
	if (direction == BOARD_FROM_HOST) {
		memcpy(local, (char *)&mock.host + offset, size);
	} else {
		require(may_write(offset, size));
		memcpy((char *)&mock.host + offset, local, size);
	}
	return true;
}

static void add_to_counter(__u32 offset, __u64 amount)
{
	board_write64(offset, board_read64(offset) + amount);
}

/* A command must be valid for the slots as they are programmed. */
enum qnpu_fault board_run(__u32 unit, const struct qnpu_cmd *cmd)
{
	struct qnpu_slot_info info[BOARD_SLOTS];
	struct qnpu_validator v = { info, BOARD_SLOTS, unit, QNPU_REF_MAX_WORK - mock.work, 0 };

	for (int i = 0; i < BOARD_SLOTS; i++) {
		struct qnpu_slot slot;

		memcpy(&slot, &mock.regs[(BOARD_SLOT_TABLE + i * sizeof(slot)) / 4], sizeof(slot));
		require(slot.levels <= QNPU_PT_MAX_LEVELS && slot.root % QNPU_PAGE_SIZE == 0);
		require(slot.size <= QNPU_PT_REACH(slot.levels));
		info[i] = (struct qnpu_slot_info){ slot.size, slot.flags };
	}
	require(!oracle_validate(&v, cmd));
	mock.work = QNPU_REF_MAX_WORK - v.work_left;

	mock.runs++;
	if (mock.fail_run && !--mock.fail_run)
		return QNPU_FAULT_PAGE;
	add_to_counter(BOARD_EVENTS, 1);
	add_to_counter(BOARD_UNIT_TIME, MOCK_NS_PER_COMMAND);
	return QNPU_FAULT_NONE;
}

void mock_reset(void)
{
	memset(&mock, 0, sizeof(mock));
	board_write(QNPU_REG_CAPS, MOCK_CAPS);
	board_write64(QNPU_REG_SHARED_LO, HOST_ADDRESS);
}

void mock_boot(void)
{
	mock_reset();
	firmware_start();
}

struct qnpu_descriptor *mock_describe(__u32 number, __u32 slot_count, __u32 command_count)
{
	struct qnpu_descriptor *job = &mock.host.shared.jobs[number % QNPU_RING_ENTRIES];

	*job = (struct qnpu_descriptor){
		.tag = ~(__u64)number,
		.slots = HOST_ADDRESS + offsetof(struct mock, host.slots),
		.commands = HOST_ADDRESS + offsetof(struct mock, host.commands),
		.slot_count = slot_count,
		.command_count = command_count,
	};
	return job;
}

void mock_ring(__u32 doorbell)
{
	board_write(QNPU_REG_DOORBELL, doorbell);
	firmware_poll();
}

struct qnpu_completion *mock_completion(__u32 number)
{
	return &mock.host.shared.completions[number % QNPU_RING_ENTRIES];
}
