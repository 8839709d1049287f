// SPDX-License-Identifier: MIT
#include "oracle.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct range {
	__int128 start;
	__int128 end;
};

static __int128 absolute(__int128 value)
{
	return value < 0 ? -value : value;
}

static int element_size(const struct qnpu_operand *operand)
{
	if (operand->dtype == QNPU_DTYPE_SF64)
		return 8;
	return operand->dtype == QNPU_DTYPE_F32 ? 4 : 2;
}

static void extents(const struct qnpu_cmd *cmd, unsigned int index, __int128 extent[3])
{
	const struct qnpu_window *window = &cmd->param.window;
	enum qnpu_axes axes = qnpu_operand_axes(cmd, index);

	extent[0] = axes == QNPU_AXES_COLS_DEPTH ? cmd->cols : cmd->rows;
	extent[1] = axes == QNPU_AXES_ROWS_COLS ? cmd->cols : cmd->depth;
	extent[2] = 1;
	if (axes == QNPU_AXES_IMAGE) {
		extent[0] = window->size[0];
		extent[1] = window->size[1];
		extent[2] = window->channels;
	}
}

/* The extremes of a box lie at its corners. */
static struct range range_of(const struct qnpu_cmd *cmd, unsigned int index)
{
	const struct qnpu_operand *operand = &cmd->operand[index];
	int64_t stride[] = { operand->stride[0], operand->stride[1],
			     cmd->param.window.channel_stride };
	struct range range = { operand->offset, operand->offset };
	__int128 extent[3];

	extents(cmd, index, extent);
	for (int corner = 0; corner < 8; corner++) {
		__int128 at = operand->offset;

		for (int axis = 0; axis < 3; axis++)
			if (corner >> axis & 1)
				at += (extent[axis] - 1) * stride[axis] * element_size(operand);
		range.start = at < range.start ? at : range.start;
		range.end = at > range.end ? at : range.end;
	}
	range.end += element_size(operand);
	return range;
}

static bool interleaves(const struct qnpu_cmd *cmd)
{
	__int128 row = absolute(cmd->operand[QNPU_OUT].stride[0]);
	__int128 col = absolute(cmd->operand[QNPU_OUT].stride[1]);

	if (cmd->rows == 1)
		return cmd->cols > 1 && !col;
	if (cmd->cols == 1)
		return !row;
	if (row > col)
		return !col || row <= col * (cmd->cols - 1);
	return !row || col <= row * (cmd->rows - 1);
}

static bool collides(const struct qnpu_cmd *cmd, unsigned int index)
{
	struct range in = range_of(cmd, index), out = range_of(cmd, QNPU_OUT);

	if (cmd->operand[index].slot != cmd->operand[QNPU_OUT].slot || in.end <= out.start ||
	    out.end <= in.start)
		return false;
	return qnpu_operand_axes(cmd, index) != QNPU_AXES_ROWS_COLS ||
	       memcmp(&cmd->operand[index], &cmd->operand[QNPU_OUT], sizeof(*cmd->operand)) != 0;
}

static enum qnpu_cmd_error judge_operand(const struct qnpu_validator *v, const struct qnpu_cmd *cmd,
					 unsigned int index)
{
	const struct qnpu_operand *operand = &cmd->operand[index];
	struct range range;

	if (operand->dtype == QNPU_DTYPE_NONE)
		return QNPU_CMD_OK;
	if (operand->slot >= v->slot_count)
		return QNPU_CMD_BAD_SLOT;
	if (operand->offset % element_size(operand))
		return QNPU_CMD_MISALIGNED;
	range = range_of(cmd, index);
	if (range.start < 0 || range.end > v->slots[operand->slot].size)
		return QNPU_CMD_OUT_OF_BOUNDS;
	if (index != QNPU_OUT)
		return collides(cmd, index) ? QNPU_CMD_OVERLAP : QNPU_CMD_OK;
	if (!(v->slots[operand->slot].flags & QNPU_SLOT_WRITE))
		return QNPU_CMD_READ_ONLY;
	return interleaves(cmd) ? QNPU_CMD_OVERLAP : QNPU_CMD_OK;
}

static __int128 work_of(const struct qnpu_cmd *cmd)
{
	__int128 work = (__int128)cmd->rows * cmd->cols * cmd->depth;

	for (unsigned int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		__int128 extent[3];

		if (cmd->operand[i].dtype == QNPU_DTYPE_NONE)
			continue;
		extents(cmd, qnpu_operand_axes(cmd, i) == QNPU_AXES_IMAGE ? QNPU_OUT : i, extent);
		work += extent[0] * extent[1] * QNPU_WORK_PER_ELEMENT;
	}
	return work;
}

enum qnpu_cmd_error oracle_validate(struct qnpu_validator *v, const struct qnpu_cmd *cmd)
{
	uint64_t budget = v->work_left;
	enum qnpu_cmd_error error = qnpu_cmd_validate(v, cmd);
	bool operands_passed = !error || error == QNPU_CMD_TOO_MUCH_WORK;

	require(v->operand >= -1 && v->operand < QNPU_MAX_OPERANDS);
	for (int i = 0; i < (operands_passed ? QNPU_MAX_OPERANDS : v->operand); i++)
		require(judge_operand(v, cmd, i) == QNPU_CMD_OK);

	if (operands_passed) {
		require(cmd->rows && cmd->cols && cmd->operand[QNPU_OUT].dtype);
		require((work_of(cmd) > budget || work_of(cmd) >= UINT64_MAX) == (error != 0));
	} else if (error >= QNPU_CMD_BAD_SLOT && error <= QNPU_CMD_OVERLAP) {
		require(v->operand >= 0 && judge_operand(v, cmd, v->operand) == error);
	}
	require(v->work_left == (error ? budget : budget - work_of(cmd)));
	return error;
}
