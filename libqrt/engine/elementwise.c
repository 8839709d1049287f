// SPDX-License-Identifier: MIT
/* The commands that treat each element alone. */
#include "kernels/elementwise.h"

#include "engine/command.h"

struct elementwise {
	struct qrt_command *command;
	enum qrt_elementwise_fn fn;
};

enum qrt_status qrt_engine_copy(struct qrt_command *command)
{
	struct qrt_walk walk;

	/* The validator lets the two share an address only if they are the same matrix. */
	if (command->operand[QNPU_OUT].data == command->operand[QNPU_IN0].data)
		return QRT_OK;
	qrt_command_walk(command, 2, &walk);
	return qrt_walk_copy(&walk);
}

enum qrt_status qrt_engine_fill(struct qrt_command *command)
{
	command->operand[QNPU_IN0] = (struct qrt_plane){ (void *)&command->cmd->param.fill, { 0 } };
	command->size[QNPU_IN0] = command->size[QNPU_OUT];
	return qrt_engine_copy(command);
}

static void run(void *arg, void *const data[], size_t count)
{
	const struct elementwise *e = arg;

	if (qrt_elementwise_kernels()->apply(e->fn, data[0], data[1], data[2], count))
		qrt_command_settle(e->command, data[0], count);
}

enum qrt_status qrt_engine_elementwise(struct qrt_command *command)
{
	struct elementwise e = { command, QRT_EW_MUL };
	struct qrt_walk walk;

	if (command->cmd->opcode == QNPU_OP_PERIODIC)
		e.fn = command->cmd->flags & QNPU_CMD_STEPWISE ? QRT_EW_PERIODIC_STEPWISE :
								 QRT_EW_PERIODIC;
	qrt_command_walk(command, 3, &walk);
	return qrt_walk_map(&walk, run, &e);
}
