// SPDX-License-Identifier: MIT
/* The firmware, fed by a host that writes anything. The mock board holds it to its promises. */
#include <firmware.h>

#include "../card/mock_board.h"
#include "fuzz.h"

#define MAX_SLOTS 3
#define MAX_COMMANDS 4

static void draw_slots(struct source *source, struct qnpu_slot_info *info, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct qnpu_slot *slot = &mock.host.slots[i];

		*slot = (struct qnpu_slot){
			.root = draw_number(source, 9) * QNPU_PAGE_SIZE,
			.size = QNPU_PT_REACH(1) - draw_number(source, 1),
			.levels = 1 + draw_number(source, QNPU_PT_MAX_LEVELS - 1),
			.flags = !draw_number(source, 1),
		};
		draw_damage(source, slot, sizeof(*slot));
		info[i] = (struct qnpu_slot_info){ slot->size, slot->flags };
	}
}

static void draw_job(struct source *source, uint32_t number)
{
	struct qnpu_slot_info info[MAX_SLOTS];
	struct qnpu_validator v = { info, MAX_SLOTS, MOCK_CAPS, QNPU_REF_MAX_WORK, 0 };
	uint32_t count = draw_byte(source) % (MAX_COMMANDS + 1);
	struct qnpu_descriptor *job = mock_describe(number, MAX_SLOTS, count);

	draw_slots(source, info, MAX_SLOTS);
	for (uint32_t i = 0; i < count; i++)
		draw_command(source, &v, qnpu_cmd_validate, &mock.host.commands[i]);
	if (draw_byte(source) >= 224) {
		job->slot_count = draw_number(source, QNPU_REF_MAX_SLOTS + 1);
		job->command_count = draw_number(source, QNPU_REF_MAX_COMMANDS + 1);
		job->slots += draw_number(source, 64);
		job->commands += draw_number(source, 1024);
	}
	draw_damage(source, job, sizeof(*job));
}

static void check_completion(uint32_t number)
{
	const struct qnpu_completion *done = mock_completion(number);
	const struct qnpu_descriptor *job = &mock.host.shared.jobs[number % QNPU_RING_ENTRIES];

	require(done->sequence == number && done->tag == job->tag);
	require(job->flags & QNPU_DESCRIPTOR_WITHDRAWN ? done->fault == QNPU_FAULT_WITHDRAWN :
							 done->fault <= QNPU_FAULT_UNIT);
	require(!done->error == (done->fault != QNPU_FAULT_BAD_COMMAND));
	require(done->command == QNPU_NO_COMMAND ||
		(done->fault && done->command < job->command_count));
	/* The mock counts one event for each command, so none can come from another job. */
	require(done->fault || done->events[0] == job->command_count);
	require(done->events[0] <= job->command_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source source = { data, size, 0 };
	uint32_t done = 0;

	mock_boot();
	while (source.size) {
		uint32_t count = draw_number(&source, QNPU_RING_ENTRIES);
		bool fits = count <= QNPU_RING_ENTRIES;

		if (fits && count)
			draw_job(&source, done + count);
		if (draw_byte(&source) >= 240)
			mock.fail_dma = 1 + draw_byte(&source) % 32;
		if (draw_byte(&source) >= 240)
			mock.fail_run = 1 + draw_byte(&source) % 8;

		mock_ring(done + count);
		if (mock.panic) {
			require(mock.panic == QNPU_CRASH_BUS ?
					mock.dma_failed :
					!fits && mock.panic == QNPU_CRASH_DOORBELL);
			break;
		}
		require(fits && mock.interrupts == done + count);
		while (count--)
			check_completion(++done);
	}
	return 0;
}
