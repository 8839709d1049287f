// SPDX-License-Identifier: MIT
/*
 * The device's execution space: one MATVEC, or one bf16x3 product, for each matrix and panel.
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

struct npu {
	struct qrt_step step;
	bool native; /* the device reads the factors as they are */
	bool rounded[2];
	enum qrt_dtype factor_type, sum_type;
	bool direct; /* the device writes the output */
	struct qrt_view sums; /* what the device writes */
	struct qrt_axes sum_axes[3];

	struct qrt_launch launch;
	struct qrt_matrix factor_memory[2], sum_memory;
	struct qrt_bf16x3 x3;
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
	n->direct = (end->out.dtype == n->sum_type || end->out.dtype == n->factor_type) &&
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

/* Only a bf16x3 product can @accumulate. */
static void emit_tile(struct npu *n, size_t batch, struct qrt_rect tile, struct qrt_interval terms,
		      bool accumulate)
{
	const struct qrt_step *step = &n->step;
	float scale = n->direct ? step->end.alpha.real : 1;
	bool is_complex = n->sum_type == QRT_COMPLEX64;
	struct qrt_matrix out = n->sum_memory;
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
		struct qrt_op op = {
			.opcode = QNPU_OP_MATVEC,
			.flags = qrt_rounding_flag(),
			.rows = tile.rows,
			.cols = tile.cols,
			.depth = terms.end - terms.first,
			.operand = { out, n->factor_memory[0], n->factor_memory[1] },
			.param.matvec.scale = f32_to_bits(scale),
		};

		op.operand[QNPU_IN0].plane = f[0].plane;
		op.operand[QNPU_IN1].plane = f[1].plane;
		qrt_launch_emit(&n->launch, &op);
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

static void emit_panels(struct npu *n, size_t batch)
{
	const struct qrt_step *step = &n->step;
	size_t rows = qrt_view_panel(&step->factor[0]), cols = qrt_view_panel(&step->factor[1]);

	for (size_t row = 0; row < step->rows; row += rows) {
		for (size_t col = 0; col < step->cols && !n->launch.status; col += cols) {
			struct qrt_rect tile = { row, col, MIN(rows, step->rows - row),
						 MIN(cols, step->cols - col) };

			emit_tile(n, batch, tile, qrt_step_terms(step, tile), false);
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

	for (size_t batch = 0; batch < n->step.batch && !n->launch.status; batch++) {
		if (by_slices)
			emit_slices(n, batch, index);
		else
			emit_panels(n, batch);
	}
}

/* One MUL for each run of the batch along which all three step evenly. */
static void emit_elementwise(struct npu *n)
{
	const struct qrt_view *views[] = { &n->sums, &n->step.factor[0], &n->step.factor[1] };
	struct qrt_op op = {
		.opcode = QNPU_OP_MUL,
		.rows = 1,
		.cols = n->step.batch,
		.operand = { n->sum_memory, n->factor_memory[0], n->factor_memory[1] },
	};

	for (int i = 0; i < 3; i++)
		op.cols = MIN(op.cols, qrt_axes_run(views[i]->batch));
	for (size_t batch = 0; batch < n->step.batch && !n->launch.status; batch += op.cols) {
		for (int i = 0; i < 3; i++) {
			op.operand[i].plane = plane_at(views[i], batch, 0, 0);
			op.operand[i].plane.stride[1] = qrt_axes_step(views[i]->batch);
		}
		qrt_launch_emit(&n->launch, &op);
	}
}

static enum qrt_status launch(struct npu *n)
{
	const struct qrt_step *step = &n->step;

	qrt_launch_begin(&n->launch, step->context);
	n->sum_memory = qrt_launch_write(&n->launch, n->sums.tensor);
	if (n->native)
		for (int i = 0; i < 2; i++)
			n->factor_memory[i] = qrt_launch_read(&n->launch, step->factor[i].tensor);
	else
		qrt_bf16x3_begin(&n->x3, &n->launch);

	if (step->batch > 1 && step->rows == 1 && step->cols == 1 && step->depth == 1 &&
	    qrt_npu_can_mul(step))
		emit_elementwise(n);
	else
		emit_products(n);
	return qrt_launch_end(&n->launch);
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
		status = launch(&n);
	if (!status && !n.direct)
		status = end_on_host(&n);
	qrt_tensor_release(sums);
	qrt_tensor_release(copies[0].tensor);
	qrt_tensor_release(copies[1].tensor);
	return status;
}
