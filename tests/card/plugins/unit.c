// SPDX-License-Identifier: MIT
/*
 * A DMA unit whose COPY moves @cols bytes with one access each way, and counts its resets as
 * events. It declines FILL. Its argument may be "hang".
 */
#include <qnpu_sim.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct unit {
	struct qnpu_sim_host *host;
	bool hangs;
	uint64_t resets;
};

static void *unit_open(struct qnpu_sim_host *host, const char *argument)
{
	struct unit *unit = malloc(sizeof(*unit));

	if (unit)
		*unit = (struct unit){ host, !strcmp(argument, "hang"), 0 };
	return unit;
}

static void unit_reset(void *self)
{
	((struct unit *)self)->resets++;
}

/* It writes to in0's slot if that operand's first stride is 1, and past the end if that is 2. */
static int unit_run(void *self, const struct qnpu_cmd *cmd, uint64_t events[QNPU_MAX_EVENTS])
{
	const struct qnpu_operand *in = &cmd->operand[QNPU_IN0], *out = &cmd->operand[QNPU_OUT];
	struct unit *unit = self;
	enum qnpu_fault fault;
	uint8_t bytes[64];

	if (cmd->opcode != QNPU_OP_COPY || cmd->cols > sizeof(bytes))
		return QNPU_SIM_DECLINED;
	while (unit->hangs && !unit->host->halted(unit->host))
		usleep(100);
	events[QNPU_EVENT_CLIPPED] += unit->resets;
	fault = unit->host->read_slot(unit->host, in->slot, in->offset, bytes, cmd->cols);
	if (fault)
		return fault;
	return unit->host->write_slot(unit->host, in->stride[0] == 1 ? in->slot : out->slot,
				      in->stride[0] == 2 ? UINT64_MAX : out->offset, bytes,
				      cmd->cols);
}

const struct qnpu_sim_plugin qnpu_sim_plugin = {
	.version = QNPU_SIM_VERSION,
	.unit = QNPU_CAP_DMA,
	.open = unit_open,
	.close = free,
	.reset = unit_reset,
	.run = unit_run,
};
