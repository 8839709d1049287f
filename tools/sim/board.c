// SPDX-License-Identifier: MIT
/* The registers on the firmware's side. An engine finishes within the write that starts it. */
#include <string.h>

#include "model.h"

static bool in_sram(uint32_t address, uint32_t size)
{
	return address <= BOARD_SRAM_SIZE && size <= BOARD_SRAM_SIZE - address;
}

static enum qnpu_fault run_dma(struct card *card, uint32_t direction)
{
	uint32_t local = REG(card, BOARD_DMA_LOCAL), size = REG(card, BOARD_DMA_SIZE);
	uint64_t host = REG64(card, BOARD_DMA_HOST_LO);
	bool done = false;

	if (!in_sram(local, size))
		return QNPU_FAULT_BUS;
	if (direction == BOARD_FROM_HOST)
		done = dma_copy(card, card->core.sram + local, host, size, false);
	else if (direction == BOARD_TO_HOST)
		done = faults_write_host(card, card->core.sram + local, host, size);
	return done ? QNPU_FAULT_NONE : QNPU_FAULT_BUS;
}

static enum qnpu_fault run_unit(struct card *card, uint32_t unit)
{
	uint32_t address = REG(card, BOARD_UNIT_COMMAND);
	enum qnpu_fault fault;
	struct qnpu_cmd cmd;
	uint64_t spent;

	if (!in_sram(address, sizeof(cmd)))
		return QNPU_FAULT_UNIT;
	if (card->core.faults.bus_error)
		return QNPU_FAULT_BUS;
	memcpy(&cmd, card->core.sram + address, sizeof(cmd));

	for (int event = 0; event <= QNPU_EVENT_CLIPPED; event++)
		REG64(card, BOARD_EVENTS + 8 * event) += card->core.faults.wrong_events;
	card->core.faults.wrong_events = false;

	card->controls[SIM_COMMANDS]++;
	card->busy_since_ns = qrt_now_ns();
	fault = datapath_run(card, unit, cmd);
	spent = qrt_now_ns() - card->busy_since_ns;
	card->busy_since_ns = 0;
	card->busy_ns += spent;
	REG64(card, BOARD_UNIT_TIME) += spent;
	return fault;
}

static void zero_slot(struct card *card, uint32_t index)
{
	struct qnpu_slot slot;
	uint8_t *data;

	memcpy(&slot, &REG(card, BOARD_SLOT_TABLE + index % BOARD_SLOTS * sizeof(slot)),
	       sizeof(slot));
	data = dram_at(card, &slot, 0, slot.size);
	if (data)
		memset(data, 0, slot.size);
}

static bool firmware_may_write(uint32_t offset)
{
	return offset == QNPU_REG_CRASH_DETAIL ||
	       (offset >= QNPU_REG_FW_INTERFACE && offset <= QNPU_REG_MAX_WORK_HI) ||
	       (offset >= BOARD_DMA_HOST_LO && offset <= BOARD_DMA_SIZE) ||
	       offset == BOARD_UNIT_COMMAND || offset >= BOARD_SLOT_TABLE;
}

uint32_t local_read(struct card *card, uint32_t offset)
{
	if (offset == QNPU_REG_DOORBELL)
		card->core.doorbell_rang = false;
	return REG(card, offset);
}

void local_write(struct card *card, uint32_t offset, uint32_t value, uint32_t pc)
{
	if (firmware_may_write(offset))
		REG(card, offset) = value;

	switch (offset) {
	case QNPU_REG_FW_JOB:
		faults_start_job(card, pc);
		break;
	case BOARD_READY:
		REG(card, QNPU_REG_STATE) = QNPU_STATE_RUNNING;
		pthread_cond_broadcast(&card->changed);
		break;
	case BOARD_PANIC:
		card_crash(card, value, pc, REG(card, QNPU_REG_CRASH_DETAIL));
		break;
	case BOARD_INTERRUPT:
		card_interrupt(card);
		break;
	case BOARD_DMA_START:
		REG(card, BOARD_DMA_RESULT) = run_dma(card, value);
		break;
	case BOARD_SLOT_ZERO:
		zero_slot(card, value);
		break;
	case BOARD_UNIT_START:
		REG(card, BOARD_UNIT_RESULT) = run_unit(card, value);
		break;
	case BOARD_UNIT_CLEAR:
		memset(&REG(card, BOARD_UNIT_TIME), 0, BOARD_REGISTERS_SIZE - BOARD_UNIT_TIME);
		plugins_reset(card);
		break;
	default:
		break;
	}
}
