// SPDX-License-Identifier: MIT
/* What the execution spaces share: tiles, endings and gathered copies. */
#include "ops/linalg/step.h"

#include "core/threads.h"
#include "kernels/blend.h"

#define TASK_ELEMENTS 65536
#define GATHER_ROWS 32

struct gathering {
	struct qrt_view src;
	struct qrt_plane dst;
	size_t matrix_elements;
	enum qrt_dtype dtype;
};

struct qrt_interval qrt_step_terms(const struct qrt_step *step, struct qrt_rect tile)
{
	struct qrt_interval a = qrt_view_nonzeros(&step->factor[0], tile.row, tile.rows);
	struct qrt_interval b = qrt_view_nonzeros(&step->factor[1], tile.col, tile.cols);
	size_t first = MAX(a.first, b.first), end = MIN(a.end, b.end);

	return first < end ? (struct qrt_interval){ first, end } : (struct qrt_interval){ 0, 0 };
}

struct qrt_ending qrt_ending_at(const struct qrt_ending *end, size_t batch)
{
	struct qrt_ending one = *end;

	one.out = qrt_view_at(end->out, end->out.batch, batch);
	one.addend = qrt_view_at(end->addend, end->addend.batch, batch);
	return one;
}

static void scale_rows(const struct qrt_ending *end, struct qrt_rect r, struct qrt_plane sums,
		       char *spare)
{
	enum qrt_dtype dtype = qrt_host_type(end->out.dtype);
	size_t size = qrt_size_of(dtype);
	size_t run = sums.stride[0] == (ptrdiff_t)r.cols ? r.rows : 1;

	if (end->addend.tensor)
		qrt_view_fetch(&end->addend, r, qrt_plane_dense(spare, r.cols), dtype);
	for (size_t i = 0; i < r.rows; i += run)
		qrt_blend_for(dtype)->scale(qrt_plane_at(sums, i, 0, size).data, end->alpha,
					    end->addend.tensor ? spare + i * r.cols * size : NULL,
					    end->beta, run * r.cols * qrt_parts(dtype));
}

void qrt_ending_apply(const struct qrt_ending *end, struct qrt_rect tile, struct qrt_plane sums,
		      bool in_place, void *spare)
{
	enum qrt_dtype dtype = qrt_host_type(end->out.dtype);
	size_t size = qrt_size_of(dtype), at_once = QRT_ENDING_SPARE / size / tile.cols;
	bool scales = end->addend.tensor || end->alpha.real != 1 || end->alpha.imag;

	for (size_t i = 0; scales && i < tile.rows; i += at_once) {
		struct qrt_rect part = { tile.row + i, tile.col, MIN(at_once, tile.rows - i),
					 tile.cols };

		scale_rows(end, part, qrt_plane_at(sums, i, 0, size), spare);
	}
	if (!in_place)
		qrt_view_store(&end->out, tile, sums, dtype);
}

static size_t tile_count(const struct qrt_tiling *t)
{
	return t->batch * howmany(t->rows, t->tile_rows) * howmany(t->cols, t->tile_cols);
}

static void tile_task(void *arg, size_t task, void *scratch)
{
	const struct qrt_tiling *t = arg;
	size_t down = howmany(t->rows, t->tile_rows), across = howmany(t->cols, t->tile_cols);
	size_t end = MIN((task + 1) * t->per_task, tile_count(t));

	for (size_t i = task * t->per_task; i < end; i++) {
		struct qrt_rect tile = { .row = i / across % down * t->tile_rows,
					 .col = i % across * t->tile_cols };

		tile.rows = MIN(t->tile_rows, t->rows - tile.row);
		tile.cols = MIN(t->tile_cols, t->cols - tile.col);
		t->fn(t->arg, i / across / down, tile, scratch);
	}
}

enum qrt_status qrt_tiling_run(const struct qrt_tiling *tiling)
{
	struct qrt_tiling t = *tiling;

	if (!t.per_task)
		t.per_task =
			howmany(TASK_ELEMENTS, MIN(t.rows, t.tile_rows) * MIN(t.cols, t.tile_cols));
	return qrt_parallel(howmany(tile_count(&t), t.per_task), tile_task, &t);
}

/* The axes along which the batch holds different matrices. */
static void distinct_batch(const struct qrt_axes *batch, struct qrt_axes *distinct)
{
	qrt_axes_init(distinct);
	for (size_t axis = 0; axis < batch->rank; axis++)
		if (batch->stride[axis])
			qrt_axes_append(distinct, batch->extent[axis], batch->stride[axis]);
}

/* A diagonal's rows are only a panel apart: where two overlap, at most one of them is in use. */
static size_t row_stride(const struct qrt_view *view)
{
	return view->form.structure == QRT_STRUCTURE_DIAGONAL ? qrt_view_panel(view) :
								view->cols->count;
}

static size_t matrix_elements(const struct qrt_view *view)
{
	return (view->rows->count - 1) * row_stride(view) + view->cols->count;
}

size_t qrt_gathered_size(const struct qrt_view *view, enum qrt_dtype dtype)
{
	struct qrt_axes distinct;

	distinct_batch(view->batch, &distinct);
	return distinct.count * matrix_elements(view) * qrt_size_of(dtype);
}

static void gather_tile(const void *arg, size_t batch, struct qrt_rect tile, void *scratch)
{
	const struct gathering *p = arg;
	struct qrt_view src = qrt_view_at(p->src, p->src.batch, batch);
	struct qrt_interval nonzeros = qrt_view_nonzeros(&src, tile.row, tile.rows);

	(void)scratch;
	if (src.form.structure) {
		tile.col = nonzeros.first;
		tile.cols = nonzeros.end - nonzeros.first;
	}
	qrt_view_fetch(&src, tile,
		       qrt_plane_at(p->dst, tile.row, batch * p->matrix_elements + tile.col,
				    qrt_size_of(p->dtype)),
		       p->dtype);
}

static enum qrt_status fill(const struct qrt_view *src, const struct qrt_tensor *dst)
{
	struct gathering p = { *src, qrt_plane_dense(dst->data, row_stride(src)),
			       matrix_elements(src), dst->dtype };
	struct qrt_tiling tiling = {
		.rows = src->rows->count,
		.cols = src->cols->count,
		.tile_rows = src->form.structure == QRT_STRUCTURE_TRIANGULAR ||
					     src->form.structure == QRT_STRUCTURE_DIAGONAL ?
				     qrt_view_panel(src) :
				     GATHER_ROWS,
		.tile_cols = src->form.structure ? src->cols->count : TASK_ELEMENTS,
		.fn = gather_tile,
		.arg = &p,
	};
	struct qrt_axes distinct;

	distinct_batch(src->batch, &distinct);
	p.src.batch = &distinct;
	tiling.batch = distinct.count;
	return qrt_tiling_run(&tiling);
}

static void lay_out(struct qrt_gathered *gathered, const struct qrt_view *src)
{
	int64_t stride = matrix_elements(src);

	gathered->batch = *src->batch;
	for (size_t axis = gathered->batch.rank; axis--;) {
		if (!gathered->batch.stride[axis])
			continue;
		gathered->batch.stride[axis] = stride;
		stride *= gathered->batch.extent[axis];
	}
	qrt_axes_init(&gathered->rows);
	qrt_axes_append(&gathered->rows, src->rows->count, row_stride(src));
	qrt_axes_init(&gathered->cols);
	qrt_axes_append(&gathered->cols, src->cols->count, 1);
}

enum qrt_status qrt_gather(struct qrt_view *view, enum qrt_dtype dtype, struct qrt_pool *pool,
			   struct qrt_gathered *gathered)
{
	bool down = qrt_view_runs_down(view);
	struct qrt_view src = down ? qrt_view_transpose(*view) : *view;
	int64_t count = qrt_gathered_size(view, dtype) / qrt_size_of(dtype);
	enum qrt_status status = qrt_tensor_alloc(pool, dtype, 1, &count, &gathered->tensor);

	if (!status)
		status = fill(&src, gathered->tensor);
	if (status)
		return status;
	lay_out(gathered, &src);
	view->tensor = gathered->tensor;
	view->data = gathered->tensor->data;
	view->dtype = dtype;
	view->form.conjugate = false;
	view->batch = &gathered->batch;
	view->rows = down ? &gathered->cols : &gathered->rows;
	view->cols = down ? &gathered->rows : &gathered->cols;
	return QRT_OK;
}
