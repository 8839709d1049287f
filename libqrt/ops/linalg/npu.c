// SPDX-License-Identifier: MIT
/*
 * The device's execution space: a batch of MATVECs for each panel, or a bf16x3 product for each
 * matrix and panel.
 *
 * The host writes out a factor that two strides cannot describe. It also ends a step whose ending
 * MATVEC cannot express, from float32 sums, so that the result is still rounded only once.
 */
#include <math.h>

#include "device/context.h"
#include "kernels/bf16.h"
#include "ops/bf16x3.h"
#include "ops/linalg/step.h"

#define ENDING_ROWS 16
/* A float32 sum of more terms could drift past the precision of bfloat16, so it goes in parts. */
#define MAX_DEPTH 16384

struct npu {
	struct qrt_step step;
	bool native; /* the device reads the factors as they are */
	bool in_parts; /* native sums are cut at MAX_DEPTH */
	bool rounded[2];
	enum qrt_dtype factor_type, sum_type;
	bool direct; /* the device writes the output */
	struct qrt_view sums; /* what the device writes */
	struct qrt_axes sum_axes[3];

	struct qrt_recording rec;
	struct qrt_bf16x3 x3;
	struct qrt_work native_work; /* only its operands' regions and its batch axes are set */
	struct qrt_batch_axis batch[QRT_MAX_RANK];
};

bool qrt_npu_can_mul(const struct qrt_step *step)
{
	const struct qrt_ending *end = &step->end;

	return step->factor[0].dtype == QRT_BFLOAT16 && step->factor[1].dtype == QRT_BFLOAT16 &&
	       end->out.dtype == QRT_BFLOAT16 && !end->addend.tensor && end->alpha.real == 1 &&
	       !step->factor[0].form.structure && !step->factor[1].form.structure;
}

static void describe(struct npu *n, const struct qrt_step *step)
{
	const struct qrt_ending *end = &step->end;

	n->step = *step;
	n->native = step->factor[0].dtype == QRT_BFLOAT16 && step->factor[1].dtype == QRT_BFLOAT16;
	for (int i = 0; i < 2; i++)
		n->rounded[i] = step->compute_type == QRT_COMPUTE_BF16 ||
				step->factor[i].dtype == QRT_BFLOAT16;
	n->sum_type = qrt_parts(end->out.dtype) == 2 ? QRT_COMPLEX64 : QRT_FLOAT32;
	n->factor_type = n->native ? QRT_BFLOAT16 : n->sum_type;
	/* The order of a stepwise sum is part of its rule. */
	n->in_parts = n->native && step->depth > MAX_DEPTH && !qrt_rounding_flag() &&
		      step->factor[0].form.structure != QRT_STRUCTURE_DIAGONAL &&
		      step->factor[1].form.structure != QRT_STRUCTURE_DIAGONAL;
	n->direct = (end->out.dtype == n->sum_type ||
		     (end->out.dtype == n->factor_type && !n->in_parts)) &&
		    qrt_view_is_plane(&end->out) && !end->addend.tensor && !end->alpha.imag &&
		    isnormal((float)end->alpha.real);
}

static bool needs_copy(const struct npu *n, int index)
{
	const struct qrt_view *view = &n->step.factor[index];

	return n->step.depth &&
	       (view->dtype != n->factor_type || view->form.structure || !qrt_view_is_plane(view));
}

size_t qrt_npu_workspace(const struct qrt_step *step)
{
	struct npu n;
	size_t size;

	describe(&n, step);
	size = n.native ? 0 : QRT_BF16X3_SCRATCH;
	for (int i = 0; i < 2; i++)
		if (needs_copy(&n, i))
			size += qrt_gathered_size(&step->factor[i], n.factor_type);
	if (!n.direct)
		size += step->batch * step->rows * step->cols * qrt_size_of(n.sum_type);
	return size;
}

static enum qrt_status make_sums(struct npu *n, struct qrt_tensor **tensor)
{
	const struct qrt_step *step = &n->step;
	int64_t shape[] = { step->batch, step->rows, step->cols };
	enum qrt_status status =
		qrt_tensor_alloc(step->context->pool, n->sum_type, 3, shape, tensor);

	if (status)
		return status;
	for (int i = 0; i < 3; i++) {
		qrt_axes_init(&n->sum_axes[i]);
		qrt_axes_append(&n->sum_axes[i], shape[i], (*tensor)->strides[i]);
	}
	n->sums = (struct qrt_view){
		.tensor = *tensor,
		.data = (*tensor)->data,
		.dtype = n->sum_type,
		.batch = &n->sum_axes[0],
		.rows = &n->sum_axes[1],
		.cols = &n->sum_axes[2],
	};
	return QRT_OK;
}

static struct qrt_plane plane_at(const struct qrt_view *view, size_t batch, size_t row, size_t col)
{
	struct qrt_view matrix = qrt_view_at(*view, view->batch, batch);

	return qrt_view_plane(&matrix, row, col);
}

/*
 * Records one tile. Native work covers the whole batch at once. A bf16x3 product covers matrix
 * number @batch. With @accumulate, either adds to what the tile holds.
 */
static void emit_tile(struct npu *n, size_t batch, struct qrt_rect tile, struct qrt_interval terms,
		      bool accumulate)
{
	const struct qrt_step *step = &n->step;
	float scale = n->direct ? step->end.alpha.real : 1;
	bool is_complex = n->sum_type == QRT_COMPLEX64;
	struct qrt_matrix out = n->native_work.operand[QNPU_OUT];
	struct qrt_factor f[2];

	out.plane = plane_at(&n->sums, batch, tile.row, tile.col);
	for (int i = 0; i < 2; i++) {
		out.plane.stride[i] *= is_complex ? 2 : 1;
		f[i] = (struct qrt_factor){
			plane_at(&step->factor[i], batch, i ? tile.col : tile.row, terms.first),
			is_complex, step->factor[i].form.conjugate, n->rounded[i]
		};
	}

	if (n->native) {
		struct qrt_work work = n->native_work;

		work.opcode = QNPU_OP_MATVEC;
		work.flags = qrt_rounding_flag();
		work.rows = tile.rows;
		work.cols = tile.cols;
		work.depth = terms.end - terms.first;
		work.param.matvec.scale = f32_to_bits(scale);
		work.operand[QNPU_OUT] = out;
		work.operand[QNPU_IN0].plane = f[0].plane;
		work.operand[QNPU_IN1].plane = f[1].plane;
		if (accumulate)
			work.operand[QNPU_IN2] = out;
		qrt_record_work(&n->rec, &work);
	} else {
		struct qrt_bf16x3_product product = {
			.rows = tile.rows,
			.cols = tile.cols,
			.depth = terms.end - terms.first,
			.a = f[0],
			.b = f[1],
			.scale = scale,
			.out = out,
			.complex_out = is_complex,
			.accumulate = accumulate,
		};

		qrt_bf16x3_multiply(&n->x3, &product);
	}
}

static void emit_sums(struct npu *n, size_t batch, struct qrt_rect tile)
{
	struct qrt_interval all = qrt_step_terms(&n->step, tile), part = { .end = all.first };

	do {
		part.first = part.end;
		part.end = n->in_parts ? MIN(part.first + MAX_DEPTH, all.end) : all.end;
		emit_tile(n, batch, tile, part, part.first > all.first);
	} while (part.end < all.end && !n->rec.status);
}

static void emit_panels(struct npu *n, size_t batch)
{
	const struct qrt_step *step = &n->step;
	size_t rows = qrt_view_panel(&step->factor[0]), cols = qrt_view_panel(&step->factor[1]);

	for (size_t row = 0; row < step->rows; row += rows) {
		for (size_t col = 0; col < step->cols && !n->rec.status; col += cols) {
			struct qrt_rect tile = { row, col, MIN(rows, step->rows - row),
						 MIN(cols, step->cols - col) };

			emit_sums(n, batch, tile);
		}
	}
}

/*
 * Panels of the output would each split the other factor again, so this cuts the triangle, factor
 * @index, along the depth. The slice that reaches the whole output goes first.
 */
static void emit_slices(struct npu *n, size_t batch, int index)
{
	struct qrt_view by_depth = qrt_view_transpose(n->step.factor[index]);
	size_t slice = qrt_view_panel(&by_depth), count = howmany(n->step.depth, slice);

	for (size_t i = 0; i < count; i++) {
		size_t first = (by_depth.form.upper ? i : count - 1 - i) * slice;
		struct qrt_interval terms = { first, MIN(first + slice, n->step.depth) };
		struct qrt_interval reach = qrt_view_nonzeros(&by_depth, first, terms.end - first);
		struct qrt_rect tile = { reach.first, 0, reach.end - reach.first,
					 n->step.factor[!index].rows->count };

		emit_tile(n, batch, index ? qrt_rect_transpose(tile) : tile, terms, i);
	}
}

static void emit_products(struct npu *n)
{
	const struct qrt_view *factor = n->step.factor;
	int index = factor[1].form.structure == QRT_STRUCTURE_TRIANGULAR;
	bool by_slices = !n->native && factor[index].form.structure == QRT_STRUCTURE_TRIANGULAR &&
			 !factor[!index].form.structure;

	/* The host splits each matrix of a bf16x3 product, so that cannot be one batch of work. */
	for (size_t batch = 0; batch < (n->native ? 1 : n->step.batch) && !n->rec.status; batch++) {
		if (by_slices)
			emit_slices(n, batch, index);
		else
			emit_panels(n, batch);
	}
}

/* How many blocks of @inner matrices follow each other at one stride along @axes. */
static size_t even_run(const struct qrt_axes *axes, size_t inner)
{
	size_t reach = 1;

	for (size_t axis = axes->rank; reach <= inner;)
		reach *= axes->extent[--axis];
	return reach / inner;
}

/* The three views merge the batch's axes in different ways. This finds axes that suit them all. */
static void find_batch(struct npu *n)
{
	const struct qrt_axes *axes[] = { n->sums.batch, n->step.factor[0].batch,
					  n->step.factor[1].batch };
	struct qrt_batch_axis *end = n->batch + QRT_MAX_RANK, *axis = end;

	for (size_t inner = 1; inner < n->step.batch; inner *= axis->count) {
		*--axis = (struct qrt_batch_axis){ .count = SIZE_MAX };
		for (size_t i = 0; i < ARRAY_SIZE(axes); i++) {
			axis->count = MIN(axis->count, even_run(axes[i], inner));
			axis->stride[i] = qrt_axes_offset(axes[i], inner);
		}
		axis->stride[QNPU_IN2] = n->in_parts ? axis->stride[QNPU_OUT] : 0;
	}
	n->native_work.batch = axis;
	n->native_work.batch_rank = end - axis;
}

/* A MUL along the batch's fastest axis. */
static void emit_elementwise(struct npu *n)
{
	const struct qrt_view *views[] = { &n->sums, &n->step.factor[0], &n->step.factor[1] };
	struct qrt_work work = n->native_work;
	const struct qrt_batch_axis *last = &work.batch[--work.batch_rank];

	work.opcode = QNPU_OP_MUL;
	work.rows = 1;
	work.cols = last->count;
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		work.operand[i].plane =
			(struct qrt_plane){ views[i]->data, { 0, last->stride[i] } };
	qrt_record_work(&n->rec, &work);
}

static enum qrt_status run_on_device(struct npu *n)
{
	const struct qrt_step *step = &n->step;

	qrt_recording_begin(&n->rec, step->context);
	n->native_work =
		(struct qrt_work){ .operand = { qrt_record_write(&n->rec, n->sums.tensor) } };
	if (n->native) {
		for (int i = 0; i < 2; i++)
			n->native_work.operand[QNPU_IN0 + i] =
				qrt_record_read(&n->rec, step->factor[i].tensor);
		find_batch(n);
	} else {
		qrt_bf16x3_begin(&n->x3, &n->rec);
	}

	if (step->batch > 1 && step->rows == 1 && step->cols == 1 && step->depth == 1 &&
	    qrt_npu_can_mul(step))
		emit_elementwise(n);
	else
		emit_products(n);
	return qrt_recording_end(&n->rec);
}

static void end_tile(const void *arg, size_t batch, struct qrt_rect tile, void *scratch)
{
	const struct npu *n = arg;
	struct qrt_ending end = qrt_ending_at(&n->step.end, batch);
	struct qrt_view sums = qrt_view_at(n->sums, n->sums.batch, batch);
	struct qrt_plane wide = qrt_plane_dense((char *)scratch + QRT_ENDING_SPARE, tile.cols);

	qrt_view_fetch(&sums, tile, wide, qrt_host_type(end.out.dtype));
	qrt_ending_apply(&end, tile, wide, false, scratch);
}

static enum qrt_status end_on_host(const struct npu *n)
{
	return qrt_tiling_run(&(struct qrt_tiling){
		.batch = n->step.batch,
		.rows = n->step.rows,
		.cols = n->step.cols,
		.tile_rows = ENDING_ROWS,
		.tile_cols = QRT_ENDING_COLS,
		.fn = end_tile,
		.arg = n,
	});
}

enum qrt_status qrt_npu_run(const struct qrt_step *step)
{
	enum qrt_status status = QRT_OK;
	struct qrt_tensor *sums = NULL;
	struct qrt_gathered copies[2];
	struct npu n;

	describe(&n, step);
	n.sums = step->end.out;
	for (int i = 0; i < 2; i++) {
		copies[i].tensor = NULL;
		if (!status && needs_copy(&n, i))
			status = qrt_gather(&n.step.factor[i], n.factor_type, step->context->pool,
					    &copies[i]);
	}
	if (!status && !n.direct)
		status = make_sums(&n, &sums);
	if (!status)
		status = run_on_device(&n);
	if (!status && !n.direct)
		status = end_on_host(&n);
	qrt_tensor_release(sums);
	qrt_tensor_release(copies[0].tensor);
	qrt_tensor_release(copies[1].tensor);
	return status;
}
