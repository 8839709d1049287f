// SPDX-License-Identifier: MIT
#include "engine/engine.h"

#include "core/error.h"
#include "engine/analog.h"
#include "engine/arranged.h"
#include "kernels/bf16.h"

/* The validator ignores a stride that is never used, so it is replaced by a dense one. */
static struct qrt_plane resolve(const struct qnpu_cmd *cmd, unsigned int index, void *const slots[])
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
	struct qnpu_box box = qnpu_operand_box(cmd, index);

	return (struct qrt_plane){
		(char *)slots[operand->slot] + operand->offset,
		{ box.extent[1] > 1 ? box.stride[1] : 0, box.extent[2] > 1 ? box.stride[2] : 1 },
	};
}

/* Runs @unit on one matrix after another. */
static enum qrt_status one_by_one(qrt_unit_fn *unit, struct qrt_command *command)
{
	size_t matrices = command->matrices;
	enum qrt_status status;

	command->matrices = 1;
	while (!(status = unit(command)) && --matrices)
		for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
			command->operand[i] = qrt_command_plane(command, i, 1);
	return status;
}

static enum qrt_status run_analog(struct qrt_command *command)
{
	if (command->cmd->flags & QRT_CMD_ARRANGED)
		return qrt_run_with_plain_weights(qrt_engine_analog, command);
	return qrt_engine_analog(command);
}

static enum qrt_status dispatch(struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;

	if (qrt_settings()->config.analog && qnpu_cmd_unit(cmd) == QNPU_CAP_BF16)
		return one_by_one(run_analog, command);
	switch (cmd->opcode) {
	case QNPU_OP_COPY:
		return cmd->flags & QNPU_CMD_WINDOW ? one_by_one(qrt_engine_window, command) :
						      qrt_engine_copy(command);
	case QNPU_OP_FILL:
		return qrt_engine_fill(command);
	case QNPU_OP_MUL:
	case QNPU_OP_PERIODIC:
		return qrt_engine_elementwise(command);
	case QNPU_OP_MATVEC:
	case QNPU_OP_LINEAR:
	case QNPU_OP_CONV:
		return qrt_engine_product(command);
	case QNPU_OP_DEPTHWISE:
	case QNPU_OP_POOL:
		return qrt_engine_taps(command);
	case QNPU_OP_SF_ADD:
	case QNPU_OP_SF_SUB:
	case QNPU_OP_SF_MUL:
	case QNPU_OP_SF_DIV:
	case QNPU_OP_SF_SQRT:
		return qrt_engine_sf16_each(command);
	case QNPU_OP_SF_MATVEC:
		return one_by_one(qrt_engine_sf16_matvec, command);
	case QNPU_OP_MAP:
		return qrt_engine_map(command);
	case QNPU_OP_SOFTMAX:
	case QNPU_OP_LAYER_NORM:
	case QNPU_OP_RMS_NORM:
		return qrt_engine_rows(command);
	default:
		return qrt_fail(QRT_ERR_COMMAND, "the engine has no opcode %#x", cmd->opcode);
	}
}

enum qrt_status qrt_engine_run(const struct qnpu_cmd *cmd, void *const slots[],
			       uint64_t events[QNPU_MAX_EVENTS])
{
	struct qrt_command command = { .cmd = cmd, .matrices = MAX(cmd->batch, 1) };
	enum qrt_status status;

	for (unsigned int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, i);

		command.size[i] = qnpu_dtype_size(operand->dtype);
		command.batch_stride[i] = (int32_t)operand->pad;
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
	walk->rank = 3;
	walk->shape[0] = command->matrices;
	walk->shape[1] = command->cmd->rows;
	walk->shape[2] = command->cmd->cols;
	for (size_t i = 0; i < count; i++) {
		walk->operand[i].data = command->operand[i].data;
		walk->operand[i].size = command->size[i];
		walk->operand[i].strides[0] = command->batch_stride[i];
		walk->operand[i].strides[1] = command->operand[i].stride[0];
		walk->operand[i].strides[2] = command->operand[i].stride[1];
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
