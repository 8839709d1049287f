// SPDX-License-Identifier: MIT
/*
 * Turns work into commands: as many matrices of a batch in each as the device takes, or one matrix
 * halved until it fits in a job. Where the device has no vector or DMA unit, the host runs its
 * commands.
 */
#include "core/error.h"
#include "device/recording.h"
#include "device/rounded.h"
#include "engine/arranged.h"
#include "engine/engine.h"

/* Cuts fall on multiples of this where they can, which keeps the engine's tiles whole. */
#define CUT_ALIGNMENT 96
/* The most sums that wait for the host to finish them. */
#define MAX_ROUNDED_SUMS ((size_t)4 << 20)
#define ROUNDED_SUMS "the device gives only rounded sums"

/* A command for the host, with a slot for each operand. */
struct host_command {
	struct qnpu_cmd cmd;
	void *slots[QNPU_ALL_OPERANDS];
	uint64_t *events;
};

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

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		const struct qrt_matrix *m = &work->operand[i];

		if (m->plane.data)
			*qrt_cmd_operand(&cmd, i) = (struct qnpu_operand){
				.dtype = m->dtype,
				.offset = (char *)m->plane.data - m->region->span.start,
				.stride = { m->plane.stride[0], m->plane.stride[1] },
			};
	}
	return cmd;
}

static bool takes_whole_rows(uint16_t opcode)
{
	return opcode >= QNPU_OP_SOFTMAX && opcode <= QNPU_OP_RMS_NORM;
}

static bool is_for_host(const struct qrt_recording *rec, const struct qnpu_cmd *cmd)
{
	const struct qrt_device_info *info = &rec->context->info;
	struct qnpu_cmd least = *cmd;

	if (rec->exact_sums && qrt_cmd_needs_wide_sum(info->caps, cmd))
		return true;
	if (qnpu_cmd_unit(cmd) == QNPU_CAP_DMA)
		return !(info->caps & QNPU_CAP_DMA);
	if (qnpu_cmd_unit(cmd) != QNPU_CAP_VECTOR)
		return false;
	least.flags = 0;
	least.rows = 1;
	if (!takes_whole_rows(cmd->opcode))
		least.cols = 1;
	return !(info->caps & QNPU_CAP_VECTOR) || qnpu_cmd_work(&least) > info->max_work;
}

static enum qrt_status run_on_host(void *arg)
{
	struct host_command *h = arg;

	return qrt_engine_run(&h->cmd, h->slots, h->events);
}

static void append_for_host(struct qrt_recording *rec, const struct qrt_work *work,
			    const struct qnpu_cmd *cmd)
{
	struct host_command h = { .cmd = *cmd, .events = rec->events };

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		if (!work->operand[i].plane.data)
			continue;
		qrt_cmd_operand(&h.cmd, i)->slot = i;
		h.slots[i] = work->operand[i].region->span.start;
	}
	if (qnpu_cmd_unit(cmd) == QNPU_CAP_DMA)
		rec->host_reason = "the device has no DMA unit";
	else if (cmd->opcode == QNPU_OP_MATVEC)
		rec->host_reason = ROUNDED_SUMS;
	else if (rec->context->info.caps & QNPU_CAP_VECTOR)
		rec->host_reason = "one result is more work than a job may hold";
	else
		rec->host_reason = "the device has no vector unit";
	qrt_record_host(rec, run_on_host, &h, sizeof(h));
}

static void append(struct qrt_recording *rec, const struct qrt_work *work,
		   const struct qnpu_cmd *cmd)
{
	struct qrt_region *regions[QNPU_ALL_OPERANDS];

	if (is_for_host(rec, cmd)) {
		append_for_host(rec, work, cmd);
		return;
	}
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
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
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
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
		case QNPU_AXES_COLS_BLOCKS:
			*plane = qrt_plane_at(*plane, cols, 0, size);
			break;
		case QNPU_AXES_CHANNELS:
			plane->data = (char *)plane->data + cols * size;
			/* fall through */
		case QNPU_AXES_PATCHES:
			/* POOL has its sweep in the same place. */
			work->param.layer.sweep.first_position += rows;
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
	if (count > 2 * CUT_ALIGNMENT)
		return roundup(count / 2, CUT_ALIGNMENT);
	/* Arranged weights can be cut only between their panels. */
	return count > QRT_PANEL ? roundup(count / 2, QRT_PANEL) : count / 2;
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
	bool whole_rows;
	uint64_t cost;
	bool in_two;

	if (rec->status)
		return;
	cmd = to_command(work);
	cost = qnpu_cmd_work(&cmd);
	in_two = !rec->exact_sums && qrt_cmd_needs_wide_sum(rec->context->info.caps, &cmd);
	if (in_two && (uint64_t)cmd.rows * cmd.cols > MAX_ROUNDED_SUMS)
		cost = UINT64_MAX;
	if ((cost <= rec->context->info.max_work || is_for_host(rec, &cmd)) &&
	    MAX(work->rows, MAX(work->cols, work->depth)) <= UINT32_MAX) {
		if (in_two) {
			rec->host_reason = ROUNDED_SUMS;
			qrt_record_rounded_matvec(rec, work);
		} else {
			append(rec, work, &cmd);
		}
		return;
	}

	first = *work;
	second = *work;
	whole_rows = takes_whole_rows(work->opcode) ||
		     (work->flags & QRT_CMD_ARRANGED && work->cols <= QRT_PANEL);
	if (work->rows > (whole_rows ? 1 : work->cols)) {
		first.rows = half(work->rows);
		skip(&second, &cmd, first.rows, 0, 0);
	} else if (work->cols > 1 && !whole_rows) {
		first.cols = half(work->cols);
		skip(&second, &cmd, 0, first.cols, 0);
	} else {
		cut_sum(rec, &cmd, &first, &second);
	}
	emit_matrix(rec, &first);
	emit_matrix(rec, &second);
}

/* @work has one batch axis, of which the command takes the first @count matrices. */
static struct qnpu_cmd to_batch_command(const struct qrt_work *work, size_t count)
{
	struct qnpu_cmd cmd = to_command(work);

	cmd.flags |= QNPU_CMD_BATCH;
	cmd.batch = count;
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		if (work->operand[i].plane.data)
			qrt_cmd_operand(&cmd, i)->pad = (uint32_t)work->batch->stride[i];
	return cmd;
}

/*
 * Whether no matrix of the batch depends on another. The validator knows, if it is shown all memory
 * as one slot.
 */
static bool are_independent(const struct qrt_work *work, size_t count)
{
	struct qnpu_slot_info memory = { UINT64_MAX - 1, QNPU_SLOT_WRITE };
	struct qnpu_validator v = { &memory, 1, QRT_ENGINE_CAPS, UINT64_MAX, 0 };
	struct qnpu_cmd cmd = to_batch_command(work, count);

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		if (!work->operand[i].plane.data)
			continue;
		if (work->batch->stride[i] != (int32_t)work->batch->stride[i])
			return false;
		qrt_cmd_operand(&cmd, i)->offset = (uintptr_t)work->operand[i].plane.data;
	}
	cmd.flags &= ~QRT_CMD_PRIVATE;
	return !qnpu_cmd_validate(&v, &cmd);
}

/* How many matrices of @work's first batch axis go into one command. */
static size_t matrices_per_command(const struct qrt_recording *rec, const struct qrt_work *work)
{
	const struct qrt_device_info *info = &rec->context->info;
	size_t count = saturate(work->batch->count);
	struct qnpu_cmd cmd;

	if (work->batch_rank > 1 || count < 2 ||
	    MAX(work->rows, MAX(work->cols, work->depth)) > UINT32_MAX)
		return 1;
	cmd = to_batch_command(work, 1);
	if (!is_for_host(rec, &cmd))
		count = info->caps & QNPU_CAP_BATCH ?
				MIN(count, info->max_work / qnpu_cmd_work(&cmd)) :
				1;
	return count > 1 && are_independent(work, count) ? count : 1;
}

/* The one loop over a batch. */
static void emit_batch(struct qrt_recording *rec, const struct qrt_work *work)
{
	struct qrt_work part = *work;
	size_t most;

	if (!work->batch_rank) {
		if (!rec->status && rec->context->info.caps & QRT_CAP_BF16_ROUNDED &&
		    !rec->exact_sums && work->opcode >= QNPU_OP_MUL &&
		    work->opcode <= QNPU_OP_MATVEC)
			part.flags |= QNPU_CMD_STEPWISE;
		if (sums(work) && !work->depth) {
			part.depth = 1;
			part.operand[QNPU_IN0] = zero(rec, work);
			part.operand[QNPU_IN1] = part.operand[QNPU_IN0];
		}
		emit_matrix(rec, &part);
		return;
	}
	most = rec->status ? 1 : matrices_per_command(rec, work);
	for (size_t n = 0; n < work->batch->count && !rec->status; n += most) {
		size_t count = MIN(most, work->batch->count - n);

		for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
			const struct qrt_matrix *m = &work->operand[i];

			part.operand[i] = qrt_matrix_at(*m, (ptrdiff_t)n * work->batch->stride[i],
							m->plane.stride[0], m->plane.stride[1]);
		}
		part.batch = work->batch + (count == 1);
		part.batch_rank = work->batch_rank - 1;
		if (count == 1) {
			emit_batch(rec, &part);
		} else {
			struct qnpu_cmd cmd = to_batch_command(&part, count);

			append(rec, &part, &cmd);
		}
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
