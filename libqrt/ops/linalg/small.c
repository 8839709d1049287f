// SPDX-License-Identifier: MIT
/* Batches of small real matrices that lie in plain rows, with the vector lanes along those. */
#include "kernels/small.h"

#include "core/threads.h"
#include "ops/linalg/step.h"

#define MAX_SIDE 24
#define MIN_COLS 4
#define MIN_BATCH 8
/* A task's matrices stay in the nearest cache while it goes through their columns. */
#define RUN_ELEMENTS 4096
#define TASK_RUNS 32

static bool is_plain(const struct qrt_view *view, enum qrt_dtype dtype)
{
	return view->dtype == dtype && !view->form.structure && qrt_view_is_plane(view) &&
	       view->batch->rank <= 1;
}

bool qrt_small_suits(const struct qrt_step *step)
{
	const struct qrt_view *out = &step->end.out;

	return qrt_small_kernels()->multiply && step->batch >= MIN_BATCH && step->depth &&
	       step->cols >= MIN_COLS &&
	       MAX(MAX(step->rows, step->cols), step->depth) <= MAX_SIDE &&
	       (out->dtype == QRT_FLOAT32 || out->dtype == QRT_FLOAT64) &&
	       is_plain(out, out->dtype) && qrt_axes_step(out->cols) == 1 &&
	       is_plain(&step->factor[0], out->dtype) && is_plain(&step->factor[1], out->dtype) &&
	       qrt_axes_step(step->factor[1].rows) == 1;
}

static struct qrt_plane matrix_at(struct qrt_view view, size_t index)
{
	view = qrt_view_at(view, view.batch, index);
	return qrt_view_plane(&view, 0, 0);
}

/* The tile's columns are members of the batch. */
static void run_tile(const void *arg, size_t batch, struct qrt_rect tile, void *scratch)
{
	const struct qrt_step *step = arg;
	const struct qrt_ending *end = &step->end;
	bool ends = end->addend.tensor || end->alpha.real != 1;

	(void)batch;
	qrt_small_kernels()->multiply(&(struct qrt_small){
		.out = matrix_at(end->out, tile.col),
		.a = matrix_at(step->factor[0], tile.col),
		.b = qrt_plane_transpose(matrix_at(step->factor[1], tile.col)),
		.out_step = qrt_axes_step(end->out.batch),
		.a_step = qrt_axes_step(step->factor[0].batch),
		.b_step = qrt_axes_step(step->factor[1].batch),
		.count = tile.cols,
		.rows = step->rows,
		.cols = step->cols,
		.depth = step->depth,
		.size = qrt_size_of(end->out.dtype),
	});
	for (size_t n = tile.col; ends && n < tile.col + tile.cols; n++) {
		struct qrt_ending one = qrt_ending_at(end, n);

		qrt_ending_apply(&one, qrt_view_whole(&one.out), qrt_view_plane(&one.out, 0, 0),
				 true, scratch);
	}
}

enum qrt_status qrt_small_run(const struct qrt_step *step)
{
	size_t elements = (step->rows + step->cols) * step->depth + step->rows * step->cols;

	return qrt_tiling_run(&(struct qrt_tiling){
		.batch = 1,
		.rows = 1,
		.cols = step->batch,
		.tile_rows = 1,
		.tile_cols = MIN(RUN_ELEMENTS / elements, step->batch),
		.per_task = TASK_RUNS,
		.fn = run_tile,
		.arg = step,
	});
}
