// SPDX-License-Identifier: MIT
/* Turns a launch's ops into commands, halving those that are too much for one job. */
#include "core/error.h"
#include "core/walk.h"
#include "device/launch.h"

/* Cuts fall on multiples of this where they can, which keeps the engine's tiles whole. */
#define CUT_ALIGNMENT 96

static uint32_t saturate(size_t count)
{
	return MIN(count, UINT32_MAX);
}

static struct qnpu_cmd to_command(const struct qrt_launch *launch, const struct qrt_op *op)
{
	struct qnpu_cmd cmd = {
		.opcode = op->opcode,
		.flags = op->flags,
		.rows = saturate(op->rows),
		.cols = saturate(op->cols),
		.depth = saturate(op->depth),
		.param = op->param,
	};

	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		const struct qrt_matrix *m = &op->operand[i];
		const struct qrt_region *region = &launch->regions[m->region];

		if (m->plane.data)
			cmd.operand[i] = (struct qnpu_operand){
				.slot = m->region,
				.dtype = m->dtype,
				.offset =
					(char *)m->plane.data - region->span.start + region->offset,
				.stride = { m->plane.stride[0], m->plane.stride[1] },
			};
	}
	return cmd;
}

/* Drops the first rows, columns and terms of @op, which @cmd describes. */
static void skip(struct qrt_op *op, const struct qnpu_cmd *cmd, size_t rows, size_t cols,
		 size_t depth)
{
	op->rows -= rows;
	op->cols -= cols;
	op->depth -= depth;
	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		struct qrt_plane *plane = &op->operand[i].plane;
		size_t size = qnpu_dtype_size(op->operand[i].dtype);

		switch (qnpu_operand_axes(cmd, i)) {
		case QNPU_AXES_ABSENT:
			break;
		case QNPU_AXES_ROWS_COLS:
			*plane = qrt_plane_at(*plane, rows, cols, size);
			break;
		case QNPU_AXES_ROWS_DEPTH:
			*plane = qrt_plane_at(*plane, rows, depth, size);
			break;
		case QNPU_AXES_COLS_DEPTH:
			*plane = qrt_plane_at(*plane, cols, depth, size);
			break;
		case QNPU_AXES_IMAGE:
			op->param.window.first_tap += rows;
			op->param.window.first_position += cols;
			break;
		}
	}
}

static size_t half(size_t count)
{
	return count > 2 * CUT_ALIGNMENT ? roundup(count / 2, CUT_ALIGNMENT) : count / 2;
}

static bool sums(const struct qrt_op *op)
{
	return op->opcode == QNPU_OP_MATVEC || op->opcode == QNPU_OP_SF_MATVEC;
}

/* A matrix of zeros, as a factor of @op. */
static struct qrt_matrix zero(struct qrt_launch *launch, const struct qrt_op *op)
{
	if (!launch->zero.plane.data) {
		launch->zero = qrt_launch_scratch(launch, QNPU_DTYPE_BF16, 1, 1);
		if (launch->zero.plane.data)
			*(uint16_t *)launch->zero.plane.data = 0;
	}
	launch->zero.dtype = op->opcode == QNPU_OP_MATVEC ? QNPU_DTYPE_BF16 : QNPU_DTYPE_SF16;
	return qrt_matrix_at(launch->zero, 0, 0, 0);
}

/* One sum that is too long for a job goes on from a partial result of a wider type. */
static void cut_sum(struct qrt_launch *launch, const struct qnpu_cmd *cmd, struct qrt_op *first,
		    struct qrt_op *second)
{
	if (!sums(first) || first->depth < 2) {
		launch->status = qrt_fail(QRT_ERR_LIMIT, "one result of %s is too much work for %s",
					  qnpu_cmd_name(cmd), launch->batch.context->name);
		return;
	}
	if (!launch->partial.plane.data)
		launch->partial = qrt_launch_scratch(launch, QNPU_DTYPE_SF64, 1, 1);
	launch->partial.dtype = first->opcode == QNPU_OP_MATVEC ? QNPU_DTYPE_F32 : QNPU_DTYPE_SF64;

	first->depth = half(first->depth);
	first->operand[QNPU_OUT] = launch->partial;
	first->param.matvec.activation = QNPU_ACTIVATION_NONE;
	skip(second, cmd, 0, 0, first->depth);
	second->operand[QNPU_IN2] = launch->partial;
}

static void emit(struct qrt_launch *launch, const struct qrt_op *op)
{
	struct qrt_op first, second;
	struct qnpu_cmd cmd;
	uint64_t work;

	if (launch->status)
		return;
	cmd = to_command(launch, op);
	work = qnpu_cmd_work(&cmd);
	if (work <= launch->batch.context->info.max_work &&
	    MAX(op->rows, MAX(op->cols, op->depth)) <= UINT32_MAX) {
		if (qrt_batch_has_room(&launch->batch, work) || !qrt_launch_flush(launch))
			launch->status = qrt_batch_append(&launch->batch, &cmd);
		return;
	}

	first = *op;
	second = *op;
	if (op->rows > op->cols) {
		first.rows = half(op->rows);
		skip(&second, &cmd, first.rows, 0, 0);
	} else if (op->cols > 1) {
		first.cols = half(op->cols);
		skip(&second, &cmd, 0, first.cols, 0);
	} else {
		cut_sum(launch, &cmd, &first, &second);
	}
	emit(launch, &first);
	emit(launch, &second);
}

void qrt_launch_emit(struct qrt_launch *launch, const struct qrt_op *op)
{
	struct qrt_op empty;

	if (!op->rows || !op->cols)
		return;
	if (sums(op) && !op->depth) {
		empty = *op;
		empty.depth = 1;
		empty.operand[QNPU_IN0] = zero(launch, op);
		empty.operand[QNPU_IN1] = empty.operand[QNPU_IN0];
		op = &empty;
	}
	emit(launch, op);
}

void qrt_launch_each(struct qrt_launch *launch, const struct qrt_op *op,
		     const struct qrt_tensor *const tensors[], size_t count)
{
	struct qrt_op part = *op;
	struct qrt_walk walk;
	size_t planes;

	qrt_walk_init(&walk, tensors[0]->rank, tensors[0]->shape, tensors, count);
	planes = qrt_walk_planes(&walk);
	part.rows = walk.shape[walk.rank - 2];
	part.cols = walk.shape[walk.rank - 1];
	for (size_t plane = 0; plane < planes && !launch->status; plane++) {
		for (size_t i = 0; i < count; i++)
			part.operand[i].plane = qrt_walk_plane(&walk, i, plane);
		emit(launch, &part);
	}
}
