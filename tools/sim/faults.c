// SPDX-License-Identifier: MIT
/* Misbehaviour on demand; control.h lists it. The firmware has no part in it. */
#include <string.h>

#include "model.h"

#define RING offsetof(struct qnpu_shared, completions)
#define SEQUENCE offsetof(struct qnpu_completion, sequence)

bool fault_strikes(struct card *card, enum sim_control control)
{
	uint64_t *count = &card->controls[control];

	if (!*count)
		return false;
	if (*count != SIM_ALWAYS)
		(*count)--;
	return true;
}

void control_set(struct card *card, enum sim_control control, uint64_t value)
{
	uint32_t false_value = card->controls[SIM_FALSE_VALUE];
	uint64_t false_offset = card->controls[SIM_FALSE_OFFSET];

	switch (control) {
	case SIM_POKE:
		if (false_offset <= sizeof(struct qnpu_shared) - sizeof(false_value))
			dma_write_shared(card, false_offset, &false_value, sizeof(false_value));
		card_interrupt(card);
		break;
	case SIM_SEND_IRQ:
		card_interrupt(card);
		break;
	case SIM_CRASH_NOW:
		card_crash(card, QNPU_CRASH_EXCEPTION, 0, 0);
		break;
	case SIM_POWER_OFF:
		card->controls[control] = 1;
		card_halt(card);
		break;
	default:
		card->controls[control] = value;
		pthread_cond_broadcast(&card->changed);
	}
}

static void stall(struct card *card, bool for_ever)
{
	card->controls[SIM_STALLED] = 1;
	while (!card->halted && (for_ever || card->controls[SIM_HOLD]))
		card_wait(card);
	card->controls[SIM_STALLED] = 0;
}

/* The other faults are drawn after a hold, so that a test can arm them for the held job. */
void faults_start_job(struct card *card, uint32_t pc)
{
	struct job_faults *faults = &card->core.faults;

	card->controls[SIM_JOBS_STARTED]++;
	*faults = (struct job_faults){ 0 };
	if (fault_strikes(card, SIM_SKIP))
		return;

	stall(card, false);
	if (!card->halted && fault_strikes(card, SIM_HANG))
		stall(card, true);
	if (!card->halted && fault_strikes(card, SIM_CRASH))
		card_crash(card, QNPU_CRASH_EXCEPTION, pc, 0);
	if (card->halted)
		return;

	faults->bus_error = fault_strikes(card, SIM_BUS_ERROR);
	faults->wrong_result = fault_strikes(card, SIM_WRONG_RESULT);
	faults->wrong_events = fault_strikes(card, SIM_WRONG_EVENTS);
	faults->lose_completion = fault_strikes(card, SIM_LOSE_COMPLETION);
	faults->repeat_completion = fault_strikes(card, SIM_REPEAT_COMPLETION);
	faults->invent_completion = fault_strikes(card, SIM_INVENT_COMPLETION);
	faults->false_completion = fault_strikes(card, SIM_FALSE_COMPLETION);
}

/* Copies the completion at @entry of the shared area to the entry after it. */
static void forge_next_completion(struct card *card, uint32_t entry, bool invent)
{
	struct qnpu_completion copy;
	uint32_t next = RING + (entry - RING + sizeof(copy)) % (QNPU_RING_ENTRIES * sizeof(copy));

	if (!dma_copy(card, &copy, REG64(card, QNPU_REG_SHARED_LO) + entry, sizeof(copy), false))
		return;
	if (invent) {
		copy.sequence++;
		copy.tag = ~copy.tag;
	}
	dma_write_shared(card, next, &copy, SEQUENCE);
	dma_write_shared(card, next + SEQUENCE, &copy.sequence, sizeof(copy.sequence));
}

/* A DMA by the firmware to the host. One that falls inside a completion may be tampered with. */
bool faults_write_host(struct card *card, uint8_t *local, uint64_t address, uint32_t size)
{
	const struct job_faults *faults = &card->core.faults;
	uint64_t offset = address - REG64(card, QNPU_REG_SHARED_LO);
	uint64_t false_offset = card->controls[SIM_FALSE_OFFSET];
	uint8_t bytes[sizeof(struct qnpu_completion)];
	uint32_t at = (offset - RING) % sizeof(bytes);
	bool last = at + size == sizeof(bytes);

	if (offset - RING >= QNPU_RING_ENTRIES * sizeof(bytes) || at + size > sizeof(bytes))
		return dma_copy(card, local, address, size, true);

	card->controls[SIM_JOBS] += last;
	if (faults->lose_completion)
		return true;

	memcpy(bytes + at, local, size);
	if (faults->false_completion && false_offset <= SEQUENCE)
		memcpy(bytes + false_offset, &card->controls[SIM_FALSE_VALUE], sizeof(uint32_t));
	if (!dma_copy(card, bytes + at, address, size, true))
		return false;

	if (last && (faults->repeat_completion || faults->invent_completion))
		forge_next_completion(card, offset - at, faults->invent_completion);
	return true;
}
