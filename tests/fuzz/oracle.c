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
	if (operand->dtype == QNPU_DTYPE_SF64 || operand->dtype == QNPU_DTYPE_F32_X2)
		return 8;
	if (operand->dtype > QNPU_DTYPE_SF64)
		return 1;
	return operand->dtype == QNPU_DTYPE_F32 ? 4 : 2;
}

static __int128 matrices(const struct qnpu_cmd *cmd)
{
	return cmd->flags & QNPU_CMD_BATCH ? cmd->batch : 1;
}

/* Rows, columns and channels. */
static void extents(const struct qnpu_cmd *cmd, unsigned int index, __int128 extent[3])
{
	const struct qnpu_window *window = &cmd->param.window;
	const struct qnpu_sweep *sweep = qnpu_cmd_sweep(cmd);
	enum qnpu_axes axes = qnpu_operand_axes(cmd, index);
	uint16_t dtype = qnpu_cmd_operand(cmd, index)->dtype;
	__int128 block = dtype == QNPU_DTYPE_E2M1_X2 || dtype == QNPU_DTYPE_INT4_X2 ? 2 : 1;

	if (axes == QNPU_AXES_COLS_BLOCKS)
		block = cmd->param.layer.narrow.block;
	extent[0] = axes == QNPU_AXES_COLS_DEPTH || axes == QNPU_AXES_COLS_BLOCKS ? cmd->cols :
										    cmd->rows;
	extent[1] = axes == QNPU_AXES_ROWS_COLS ? cmd->cols : (cmd->depth + block - 1) / block;
	extent[2] = 1;
	if (axes == QNPU_AXES_IMAGE) {
		extent[0] = window->size[0];
		extent[1] = window->size[1];
		extent[2] = window->channels;
	} else if (axes == QNPU_AXES_PATCHES || axes == QNPU_AXES_CHANNELS) {
		extent[0] = sweep->size[0];
		extent[1] = sweep->size[1];
		extent[2] = axes == QNPU_AXES_CHANNELS ?
				    cmd->cols :
				    cmd->depth / sweep->kernel[0] / sweep->kernel[1];
	}
}

/* The extremes of a box lie at its corners. */
static struct range range_of(const struct qnpu_cmd *cmd, unsigned int index)
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
	int64_t stride[] = { operand->stride[0], operand->stride[1],
			     cmd->opcode == QNPU_OP_COPY ? cmd->param.window.channel_stride : 1,
			     (int32_t)operand->pad };
	struct range range = { operand->offset, operand->offset };
	__int128 extent[4] = { [3] = matrices(cmd) };

	extents(cmd, index, extent);
	for (int corner = 0; corner < 16; corner++) {
		__int128 at = operand->offset;

		for (int axis = 0; axis < 4; axis++)
			if (corner >> axis & 1)
				at += (extent[axis] - 1) * stride[axis] * element_size(operand);
		range.start = at < range.start ? at : range.start;
		range.end = at > range.end ? at : range.end;
	}
	range.end += element_size(operand);
	return range;
}

/* Whether the axes nest in no order at all. */
static bool interleaves(const struct qnpu_cmd *cmd)
{
	const struct qnpu_operand *out = &cmd->operand[QNPU_OUT];
	int64_t stride[] = { out->stride[0], out->stride[1], (int32_t)out->pad };
	__int128 extent[] = { cmd->rows, cmd->cols, matrices(cmd) };

	for (int order = 0; order < 6; order++) {
		__int128 reach = 0;
		bool nests = true;

		for (int i = 0; i < 3; i++) {
			int axis = (order + (order < 3 ? i : 2 * i)) % 3;

			nests &= extent[axis] == 1 || absolute(stride[axis]) > reach;
			reach += (extent[axis] - 1) * absolute(stride[axis]);
		}
		if (nests)
			return false;
	}
	return true;
}

static bool collides(const struct qnpu_cmd *cmd, unsigned int index)
{
	struct range in = range_of(cmd, index), out = range_of(cmd, QNPU_OUT);

	if (qnpu_cmd_operand(cmd, index)->slot != cmd->operand[QNPU_OUT].slot ||
	    in.end <= out.start || out.end <= in.start)
		return false;
	return qnpu_operand_axes(cmd, index) != QNPU_AXES_ROWS_COLS ||
	       memcmp(qnpu_cmd_operand(cmd, index), &cmd->operand[QNPU_OUT],
		      sizeof(*cmd->operand)) != 0;
}

static enum qnpu_cmd_error judge_operand(const struct qnpu_validator *v, const struct qnpu_cmd *cmd,
					 unsigned int index)
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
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

/* Any work from 2^64 on is too much, so it is given as that. */
static __int128 work_of(const struct qnpu_cmd *cmd)
{
	__int128 results = (__int128)cmd->rows * cmd->cols, work = results * cmd->depth;

	for (unsigned int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		enum qnpu_axes axes = qnpu_operand_axes(cmd, i);
		__int128 extent[3], count;

		if (axes == QNPU_AXES_ABSENT)
			continue;
		extents(cmd, i, extent);
		count = axes == QNPU_AXES_IMAGE ? results : extent[0] * extent[1];
		if (axes == QNPU_AXES_PATCHES || axes == QNPU_AXES_CHANNELS)
			count = cmd->rows * extent[2] * qnpu_cmd_sweep(cmd)->kernel[0] *
				qnpu_cmd_sweep(cmd)->kernel[1];
		work += count * QNPU_WORK_PER_ELEMENT;
	}
	if (work >> 64)
		return (__int128)1 << 64;
	return cmd->flags & QNPU_CMD_BATCH ? (work + QNPU_WORK_PER_MATRIX) * cmd->batch : work;
}

enum qnpu_cmd_error oracle_validate(struct qnpu_validator *v, const struct qnpu_cmd *cmd)
{
	uint64_t budget = v->work_left;
	enum qnpu_cmd_error error = qnpu_cmd_validate(v, cmd);
	bool operands_passed = !error || error == QNPU_CMD_TOO_MUCH_WORK;

	require(v->operand >= -1 && v->operand < QNPU_ALL_OPERANDS);
	for (int i = 0; i < (operands_passed ? QNPU_ALL_OPERANDS : v->operand); i++)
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
