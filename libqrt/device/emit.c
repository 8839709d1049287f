// SPDX-License-Identifier: MIT
/* Turns work into commands: one for each matrix of a batch, halved until it fits in a job. */
#include "core/error.h"
#include "device/recording.h"

/* Cuts fall on multiples of this where they can, which keeps the engine's tiles whole. */
#define CUT_ALIGNMENT 96

static uint32_t saturate(size_t count)
{
	return MIN(count, UINT32_MAX);
}

/* The slots are left for the recording to fill in. */
static struct qnpu_cmd to_command(const struct qrt_work *work)
{
	struct qnpu_cmd cmd = {
		.opcode = work->opcode,
		.flags = work->flags,
		.rows = saturate(work->rows),
		.cols = saturate(work->cols),
		.depth = saturate(work->depth),
		.param = work->param,
	};

	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		const struct qrt_matrix *m = &work->operand[i];

		if (m->plane.data)
			cmd.operand[i] = (struct qnpu_operand){
				.dtype = m->dtype,
				.offset = (char *)m->plane.data - m->region->span.start,
				.stride = { m->plane.stride[0], m->plane.stride[1] },
			};
	}
	return cmd;
}

static void append(struct qrt_recording *rec, const struct qrt_work *work,
		   const struct qnpu_cmd *cmd)
{
	struct qrt_region *regions[QNPU_MAX_OPERANDS];

	for (int i = 0; i < QNPU_MAX_OPERANDS; i++)
		regions[i] = work->operand[i].plane.data ? work->operand[i].region : NULL;
	qrt_recording_add_command(rec, cmd, regions);
}

/* Drops the first rows, columns and terms of @work, which @cmd describes. */
static void skip(struct qrt_work *work, const struct qnpu_cmd *cmd, size_t rows, size_t cols,
		 size_t depth)
{
	work->rows -= rows;
	work->cols -= cols;
	work->depth -= depth;
	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		struct qrt_plane *plane = &work->operand[i].plane;
		size_t size = qnpu_dtype_size(work->operand[i].dtype);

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
			work->param.window.first_tap += rows;
			work->param.window.first_position += cols;
			break;
		}
	}
}

static size_t half(size_t count)
{
	return count > 2 * CUT_ALIGNMENT ? roundup(count / 2, CUT_ALIGNMENT) : count / 2;
}

static bool sums(const struct qrt_work *work)
{
	return work->opcode == QNPU_OP_MATVEC || work->opcode == QNPU_OP_SF_MATVEC;
}

/* A matrix of zeros, as a factor of @work. */
static struct qrt_matrix zero(struct qrt_recording *rec, const struct qrt_work *work)
{
	if (!rec->zero.plane.data) {
		rec->zero = qrt_record_lasting(rec, QNPU_DTYPE_BF16, 1);
		if (rec->zero.plane.data)
			*(uint16_t *)rec->zero.plane.data = 0;
	}
	rec->zero.dtype = work->opcode == QNPU_OP_MATVEC ? QNPU_DTYPE_BF16 : QNPU_DTYPE_SF16;
	return qrt_matrix_at(rec->zero, 0, 0, 0);
}

/* One sum that is too long for a job goes on from a partial result of a wider type. */
static void cut_sum(struct qrt_recording *rec, const struct qnpu_cmd *cmd, struct qrt_work *first,
		    struct qrt_work *second)
{
	if (!sums(first) || first->depth < 2) {
		rec->status = qrt_fail(QRT_ERR_LIMIT, "one result of %s is too much work for %s",
				       qnpu_cmd_name(cmd), rec->context->name);
		return;
	}
	if (!rec->partial.plane.data)
		rec->partial = qrt_record_lasting(rec, QNPU_DTYPE_SF64, 1);
	rec->partial.dtype = first->opcode == QNPU_OP_MATVEC ? QNPU_DTYPE_F32 : QNPU_DTYPE_SF64;

	first->depth = half(first->depth);
	first->operand[QNPU_OUT] = rec->partial;
	first->param.matvec.activation = QNPU_ACTIVATION_NONE;
	skip(second, cmd, 0, 0, first->depth);
	second->operand[QNPU_IN2] = rec->partial;
}

static void emit_matrix(struct qrt_recording *rec, const struct qrt_work *work)
{
	struct qrt_work first, second;
	struct qnpu_cmd cmd;
	uint64_t cost;

	if (rec->status)
		return;
	cmd = to_command(work);
	cost = qnpu_cmd_work(&cmd);
	if (cost <= rec->context->info.max_work &&
	    MAX(work->rows, MAX(work->cols, work->depth)) <= UINT32_MAX) {
		append(rec, work, &cmd);
		return;
	}

	first = *work;
	second = *work;
	if (work->rows > work->cols) {
		first.rows = half(work->rows);
		skip(&second, &cmd, first.rows, 0, 0);
	} else if (work->cols > 1) {
		first.cols = half(work->cols);
		skip(&second, &cmd, 0, first.cols, 0);
	} else {
		cut_sum(rec, &cmd, &first, &second);
	}
	emit_matrix(rec, &first);
	emit_matrix(rec, &second);
}

/* The one loop over a batch. */
static void emit_batch(struct qrt_recording *rec, const struct qrt_work *work)
{
	struct qrt_work part = *work;

	if (!work->batch_rank) {
		if (sums(work) && !work->depth) {
			part.depth = 1;
			part.operand[QNPU_IN0] = zero(rec, work);
			part.operand[QNPU_IN1] = part.operand[QNPU_IN0];
		}
		emit_matrix(rec, &part);
		return;
	}
	part.batch++;
	part.batch_rank--;
	for (size_t n = 0; n < work->batch->count && !rec->status; n++) {
		for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
			const struct qrt_matrix *m = &work->operand[i];

			part.operand[i] = qrt_matrix_at(*m, (ptrdiff_t)n * work->batch->stride[i],
							m->plane.stride[0], m->plane.stride[1]);
		}
		emit_batch(rec, &part);
	}
}

void qrt_record_work(struct qrt_recording *rec, const struct qrt_work *work)
{
	if (work->rows && work->cols)
		emit_batch(rec, work);
}

void qrt_record_each(struct qrt_recording *rec, const struct qrt_work *work,
		     const struct qrt_tensor *const tensors[], size_t count)
{
	struct qrt_batch_axis batch[QRT_MAX_RANK];
	struct qrt_work all = *work;
	struct qrt_walk walk;

	qrt_walk_init(&walk, tensors[0]->rank, tensors[0]->shape, tensors, count);
	if (!qrt_walk_planes(&walk))
		return;
	all.batch = batch;
	all.batch_rank = walk.rank - 2;
	all.rows = walk.shape[walk.rank - 2];
	all.cols = walk.shape[walk.rank - 1];
	for (size_t axis = 0; axis < all.batch_rank; axis++)
		batch[axis] = qrt_batch_axis_of(&walk, axis);
	for (size_t i = 0; i < count; i++)
		all.operand[i].plane = qrt_walk_plane(&walk, i, 0);
	qrt_record_work(rec, &all);
}
