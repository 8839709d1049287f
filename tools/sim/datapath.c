// SPDX-License-Identifier: MIT
/* The compute units: libqrt's engine, between a load and a store. It names no opcode. */
#include <core/analog.h>
#include <engine/engine.h>
#include <err.h>
#include <qrt/config.h>
#include <string.h>

#include "stage.h"

struct task {
	struct card *card;
	struct qnpu_slot slots[BOARD_SLOTS];
	bool wrong_result;
	uint64_t events[QNPU_MAX_EVENTS];
};

static struct qrt_config config = { .size = sizeof(config) };

void card_use_analog(struct qrt_analog *model)
{
	config.analog = model;
}

uint32_t datapath_caps(void)
{
	uint32_t caps = QRT_ENGINE_CAPS;

	if (config.analog && config.analog->params.tcos)
		caps &= ~QNPU_CAP_EXACT_COS;
	if (config.analog && config.analog->version > 1)
		caps |= QNPU_CAP_WEIGHTS_IN1;
	return caps;
}

/* Hardware would check each access against the slot registers. This does it for all at once. */
static enum qnpu_fault check(const struct task *task, uint32_t unit, const struct qnpu_cmd *cmd)
{
	struct qnpu_slot_info info[BOARD_SLOTS];
	struct qnpu_validator validator = {
		.slots = info,
		.slot_count = BOARD_SLOTS,
		.caps = REG(task->card, QNPU_REG_CAPS) & (unit | ~SIM_UNITS),
		.work_left = QNPU_REF_MAX_WORK,
	};

	for (int i = 0; i < BOARD_SLOTS; i++) {
		info[i].size = task->slots[i].size;
		info[i].flags = task->slots[i].flags;
		if (info[i].size > QNPU_PT_REACH(QNPU_PT_MAX_LEVELS))
			return QNPU_FAULT_PAGE;
	}

	switch (qnpu_cmd_validate(&validator, cmd)) {
	case QNPU_CMD_OK:
		return QNPU_FAULT_NONE;
	case QNPU_CMD_BAD_SLOT:
	case QNPU_CMD_OUT_OF_BOUNDS:
	case QNPU_CMD_READ_ONLY:
		return QNPU_FAULT_PAGE;
	default:
		return QNPU_FAULT_UNIT;
	}
}

/* Each operand gets a slot of its own: operand i of the result lies in stages[i]. */
static enum qnpu_fault load(struct task *task, struct qnpu_cmd *cmd, struct stage stages[])
{
	for (unsigned int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		struct qnpu_operand *operand = (struct qnpu_operand *)qnpu_cmd_operand(cmd, i);
		enum qnpu_fault fault = QNPU_FAULT_NONE;

		if (qnpu_operand_axes(cmd, i) == QNPU_AXES_ABSENT)
			continue;
		if (!stage_open(&stages[i], task->card, &task->slots[operand->slot], cmd, i))
			return QNPU_FAULT_UNIT;
		if (i != QNPU_OUT)
			fault = stage_load(&stages[i], cmd, i);
		if (fault)
			return fault;
		operand->slot = i;
		operand->offset -= stages[i].base;
	}
	return QNPU_FAULT_NONE;
}

static enum qnpu_fault compute(struct task *task, const struct qnpu_cmd *cmd, struct stage stages[])
{
	struct stage *out = &stages[QNPU_OUT];
	void *data[QNPU_ALL_OPERANDS];

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		data[i] = stages[i].data;
	if (qrt_config_set(&config) || qrt_engine_run(cmd, data, task->events)) {
		warnx("%s failed: %s", qnpu_cmd_name(cmd), qrt_error_message());
		return QNPU_FAULT_UNIT;
	}

	/* The bit below the sign: no tolerance hides it. */
	if (task->wrong_result)
		out->data[cmd->operand[QNPU_OUT].offset + out->element - 1] ^= 0x40;
	return stage_store(out);
}

static enum qnpu_fault run_reference(struct task *task, struct qnpu_cmd cmd)
{
	struct stage stages[QNPU_ALL_OPERANDS] = { 0 };
	enum qnpu_fault fault = load(task, &cmd, stages);

	if (!fault)
		fault = compute(task, &cmd, stages);
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		stage_close(&stages[i]);
	return fault;
}

enum qnpu_fault datapath_run(struct card *card, uint32_t unit, struct qnpu_cmd cmd)
{
	struct task task = { .card = card, .wrong_result = card->core.faults.wrong_result };
	struct plugin *plugin = plugin_find(card, unit);
	enum qnpu_fault fault;
	int outcome;

	memcpy(task.slots, &REG(card, BOARD_SLOT_TABLE), sizeof(task.slots));
	fault = check(&task, unit, &cmd);
	if (fault)
		return fault;

	card_unlock(card);
	outcome = plugin ? plugin->ops->run(plugin->self, &cmd, task.events) : QNPU_SIM_DECLINED;
	fault = outcome == QNPU_SIM_DECLINED ? run_reference(&task, cmd) : (enum qnpu_fault)outcome;
	card_lock(card);

	if (!fault && (REG(card, QNPU_REG_CAPS) & QNPU_CAP_EVENTS))
		for (int event = 0; event < QNPU_MAX_EVENTS; event++)
			REG64(card, BOARD_EVENTS + 8 * event) += task.events[event];
	return fault;
}
