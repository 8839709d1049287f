// SPDX-License-Identifier: MIT
#include "ops/sums.h"

#include "engine/arranged.h"

/* Moves @m on by @count elements of its rows. */
static void advance(struct qrt_matrix *m, size_t count)
{
	m->plane = qrt_plane_at(m->plane, 0, count, qnpu_dtype_size(m->dtype));
}

/* A part of scaled weights is whole blocks, or lies within one. */
static void cut_blocks(struct qrt_work *part, size_t first)
{
	size_t block = part->param.layer.narrow.block;
	size_t whole = QRT_LONGEST_SUM / block * block;

	part->depth = MIN(part->depth, whole ?: block - first % block);
	advance(&part->operand[QNPU_IN4], first / block);
}

/* A part of a window is whole rows of it, or whole taps of one row, or channels of one tap. */
static void cut_window(struct qrt_work *part, size_t first, size_t depth)
{
	struct qnpu_sweep *s = &part->param.layer.sweep;
	struct qrt_matrix *image = &part->operand[QNPU_IN0];
	size_t unit = depth; /* the terms in a row, and then in a tap */

	for (int i = 0; i < 2; i++) {
		size_t at;

		unit /= s->kernel[i];
		at = first / unit;
		first %= unit;
		s->origin[i] =
			(int32_t)MIN(s->origin[i] + (int64_t)at * s->dilation[i], s->size[i]);
		s->kernel[i] = MIN(s->kernel[i] - at, MAX(QRT_LONGEST_SUM / unit, 1));
	}
	*image = qrt_matrix_at(*image, (ptrdiff_t)first, image->plane.stride[0],
			       image->plane.stride[1]);
	part->depth = (size_t)s->kernel[0] * s->kernel[1] * (unit - first);
}

/* As many terms of @work from number @first on as one sum may have. */
static struct qrt_work some_terms(const struct qrt_work *work, size_t first)
{
	struct qrt_work part = *work;

	part.depth = work->depth - first;
	if (work->opcode == QNPU_OP_CONV || work->opcode == QNPU_OP_DEPTHWISE)
		cut_window(&part, first, work->depth);
	else
		advance(&part.operand[QNPU_IN0], first);
	if (work->operand[QNPU_IN4].plane.data)
		cut_blocks(&part, first);
	part.depth = MIN(part.depth, QRT_LONGEST_SUM);
	advance(&part.operand[QNPU_IN1], first / qnpu_dtype_lanes(part.operand[QNPU_IN1].dtype));
	return part;
}

static void drop_last_steps(struct qrt_work *part)
{
	part->operand[QNPU_IN3] = (struct qrt_matrix){ 0 };
	if (part->opcode == QNPU_OP_MATVEC)
		part->param.matvec.activation = QNPU_ACTIVATION_NONE;
	else
		qnpu_epilogue_set_function(&part->param.layer.epilogue,
					   qnpu_activation_function(QNPU_ACTIVATION_NONE));
}

/* Makes the dense matrices @sums an operand of @part, whose axes are @batch. */
static void use_sums(struct qrt_work *part, struct qrt_batch_axis *batch, int operand,
		     struct qrt_matrix sums)
{
	size_t stride = part->rows * part->cols;

	part->operand[operand] = sums;
	for (size_t axis = part->batch_rank; axis--; stride *= batch[axis].count)
		batch[axis].stride[operand] = (ptrdiff_t)stride;
}

void qrt_record_sums(struct qrt_recording *rec, const struct qrt_work *work)
{
	struct qrt_batch_axis batch[QRT_MAX_RANK];
	size_t rows = work->rows;
	struct qrt_matrix sums;

	/*
	 * The order of a stepwise sum is part of its rule, an analog one is scaled as a whole, and
	 * arranged weights cannot be cut.
	 */
	if (work->depth <= QRT_LONGEST_SUM || qrt_is_stepwise() || qrt_settings()->config.analog ||
	    work->flags & QRT_CMD_ARRANGED) {
		qrt_record_work(rec, work);
		return;
	}
	for (size_t axis = 0; axis < work->batch_rank; axis++)
		rows *= work->batch[axis].count;
	sums = qrt_record_scratch(rec, QNPU_DTYPE_F32, rows, work->cols);
	for (size_t done = 0; done < work->depth && !rec->status;) {
		struct qrt_work part = some_terms(work, done);

		for (size_t axis = 0; axis < work->batch_rank; axis++)
			batch[axis] = work->batch[axis];
		part.batch = batch;
		if (done)
			use_sums(&part, batch, QNPU_IN2, sums);
		done += part.depth;
		if (done < work->depth) {
			use_sums(&part, batch, QNPU_OUT, sums);
			drop_last_steps(&part);
		}
		qrt_record_work(rec, &part);
	}
}
