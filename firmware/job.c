// SPDX-License-Identifier: MIT
/* One job: copy it to SRAM, check all of the copy, and only then run it. */
#include <qnpu_validate.h>

#include "firmware.h"

_Static_assert(QNPU_REF_MAX_SLOTS <= BOARD_SLOTS, "each slot needs its registers");

static struct qnpu_slot slots[QNPU_REF_MAX_SLOTS];
static struct qnpu_slot_info slot_info[QNPU_REF_MAX_SLOTS];
static struct qnpu_cmd commands[QNPU_REF_MAX_COMMANDS];

static bool descriptor_ok(const struct qnpu_descriptor *job)
{
	return job->slot_count <= QNPU_REF_MAX_SLOTS &&
	       job->command_count <= QNPU_REF_MAX_COMMANDS && !((job->slots | job->commands) & 7);
}

static bool local_slot_ok(const struct qnpu_slot *slot)
{
	__u64 memory = (__u64)board_read(QNPU_REG_MEMORY_PAGES) << QNPU_PAGE_SHIFT;

	return board_read(QNPU_REG_CAPS) & QNPU_CAP_MEMORY && !slot->levels &&
	       !(slot->flags & ~(QNPU_SLOT_WRITE | QNPU_SLOT_LOCAL | QNPU_SLOT_ZERO)) &&
	       slot->root <= memory && slot->size <= memory - slot->root;
}

static bool slot_ok(const struct qnpu_slot *slot)
{
	if (slot->root & ~QNPU_PTE_ADDRESS)
		return false;
	if (slot->flags & QNPU_SLOT_LOCAL)
		return local_slot_ok(slot);
	return !(slot->flags & ~QNPU_SLOT_WRITE) && slot->levels <= QNPU_PT_MAX_LEVELS &&
	       slot->size <= QNPU_PT_REACH(slot->levels);
}

static enum qnpu_fault fetch(const struct qnpu_descriptor *job)
{
	if (job->flags & QNPU_DESCRIPTOR_WITHDRAWN)
		return QNPU_FAULT_WITHDRAWN;
	if (!descriptor_ok(job))
		return QNPU_FAULT_BAD_DESCRIPTOR;
	if (!board_dma(BOARD_FROM_HOST, slots, job->slots, job->slot_count * sizeof(*slots)) ||
	    !board_dma(BOARD_FROM_HOST, commands, job->commands,
		       job->command_count * sizeof(*commands)))
		return QNPU_FAULT_BUS;

	for (__u32 i = 0; i < job->slot_count; i++) {
		if (!slot_ok(&slots[i]))
			return QNPU_FAULT_BAD_DESCRIPTOR;
		slot_info[i].size = slots[i].size;
		slot_info[i].flags = slots[i].flags;
	}
	return QNPU_FAULT_NONE;
}

static enum qnpu_fault check(const struct qnpu_descriptor *job, struct qnpu_completion *result)
{
	struct qnpu_validator validator = {
		.slots = slot_info,
		.slot_count = job->slot_count,
		.caps = board_read(QNPU_REG_CAPS),
		.work_left = QNPU_REF_MAX_WORK,
	};

	for (__u32 i = 0; i < job->command_count; i++) {
		result->error = qnpu_cmd_validate(&validator, &commands[i]);
		if (result->error) {
			result->command = i;
			result->operand = validator.operand;
			return QNPU_FAULT_BAD_COMMAND;
		}
	}
	return QNPU_FAULT_NONE;
}

static void program_slot(__u32 index)
{
	const struct qnpu_slot *slot = &slots[index];
	__u32 base = BOARD_SLOT_TABLE + index * sizeof(*slot);

	board_write64(base + offsetof(struct qnpu_slot, root), slot->root);
	board_write64(base + offsetof(struct qnpu_slot, size), slot->size);
	board_write(base + offsetof(struct qnpu_slot, levels), slot->levels);
	board_write(base + offsetof(struct qnpu_slot, flags), slot->flags & ~QNPU_SLOT_ZERO);
	if (slot->flags & QNPU_SLOT_ZERO)
		board_write(BOARD_SLOT_ZERO, index);
}

static enum qnpu_fault execute(const struct qnpu_descriptor *job, struct qnpu_completion *result)
{
	enum qnpu_fault fault = QNPU_FAULT_NONE;

	for (__u32 i = 0; i < job->slot_count; i++)
		program_slot(i);

	for (__u32 i = 0; i < job->command_count && !fault; i++) {
		board_write(QNPU_REG_FW_COMMAND, i);
		fault = board_run(qnpu_cmd_unit(&commands[i]), &commands[i]);
		if (fault)
			result->command = i;
	}

	result->engine_ns = board_read64(BOARD_UNIT_TIME);
	for (__u32 i = 0; i < QNPU_MAX_EVENTS; i++)
		result->events[i] = board_read64(BOARD_EVENTS + 8 * i);

	/* The next job may be another client's. */
	board_write(BOARD_UNIT_CLEAR, 1);
	return fault;
}

void job_run(const struct qnpu_descriptor *job, struct qnpu_completion *result)
{
	*result = (struct qnpu_completion){
		.tag = job->tag,
		.command = QNPU_NO_COMMAND,
		.operand = -1,
	};

	result->fault = fetch(job);
	if (!result->fault)
		result->fault = check(job, result);
	if (!result->fault)
		result->fault = execute(job, result);
}
