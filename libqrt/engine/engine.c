// SPDX-License-Identifier: MIT
#include "engine/engine.h"

#include <qnpu_validate.h>

#include "core/error.h"
#include "engine/command.h"
#include "kernels/bf16.h"

/* The validator ignores a stride that is never used, so it is replaced by a dense one. */
static struct qrt_plane resolve(const struct qnpu_cmd *cmd, unsigned int index, void *const slots[])
{
	const struct qnpu_operand *operand = &cmd->operand[index];
	struct qnpu_box box = qnpu_operand_box(cmd, index);

	return (struct qrt_plane){
		(char *)slots[operand->slot] + operand->offset,
		{ box.extent[1] > 1 ? box.stride[1] : 0, box.extent[2] > 1 ? box.stride[2] : 1 },
	};
}

static enum qrt_status dispatch(struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;

	switch (cmd->opcode) {
	case QNPU_OP_COPY:
		return (cmd->flags & QNPU_CMD_WINDOW ? qrt_engine_window :
						       qrt_engine_copy)(command);
	case QNPU_OP_FILL:
		return qrt_engine_fill(command);
	case QNPU_OP_MUL:
	case QNPU_OP_PERIODIC:
		return qrt_engine_elementwise(command);
	case QNPU_OP_MATVEC:
		return qrt_engine_matvec(command);
	case QNPU_OP_SF_ADD:
	case QNPU_OP_SF_SUB:
	case QNPU_OP_SF_MUL:
	case QNPU_OP_SF_DIV:
	case QNPU_OP_SF_SQRT:
		return qrt_engine_sf16_each(command);
	case QNPU_OP_SF_MATVEC:
		return qrt_engine_sf16_matvec(command);
	default:
		return qrt_fail(QRT_ERR_COMMAND, "the engine has no opcode %#x", cmd->opcode);
	}
}

enum qrt_status qrt_engine_run(const struct qnpu_cmd *cmd, void *const slots[],
			       uint64_t events[QNPU_MAX_EVENTS])
{
	struct qrt_command command = { .cmd = cmd };
	enum qrt_status status;

	for (unsigned int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		command.size[i] = qnpu_dtype_size(cmd->operand[i].dtype);
		if (command.size[i])
			command.operand[i] = resolve(cmd, i, slots);
	}
	status = dispatch(&command);
	for (size_t i = 0; i < QNPU_MAX_EVENTS; i++)
		events[i] += command.events[i];
	return status;
}

void qrt_command_walk(const struct qrt_command *command, size_t count, struct qrt_walk *walk)
{
	walk->count = count;
	walk->rank = 2;
	walk->shape[0] = command->cmd->rows;
	walk->shape[1] = command->cmd->cols;
	for (size_t i = 0; i < count; i++) {
		walk->operand[i].data = command->operand[i].data;
		walk->operand[i].size = command->size[i];
		walk->operand[i].strides[0] = command->operand[i].stride[0];
		walk->operand[i].strides[1] = command->operand[i].stride[1];
	}
	qrt_walk_simplify(walk);
}

void qrt_command_settle(struct qrt_command *command, void *results, size_t count)
{
	bool wide = command->size[QNPU_OUT] == sizeof(float);
	uint64_t nans = 0, infinities = 0;
	uint16_t *narrow = results;
	float *floats = results;

	for (size_t i = 0; i < count; i++) {
		float value = wide ? floats[i] : bf16_to_f32(narrow[i]);

		infinities += !!isinf(value);
		if (!isnan(value))
			continue;
		nans++;
		if (wide)
			floats[i] = bf16_to_f32(BF16_NAN);
		else
			narrow[i] = BF16_NAN;
	}
	command->events[QNPU_EVENT_INVALID] += nans;
	command->events[QNPU_EVENT_OVERFLOW] += infinities;
}
