// SPDX-License-Identifier: MIT
/* Batches of tiny matrices, down to elementwise products, with the vector lanes along the batch. */
#include "core/threads.h"
#include "kernels/blend.h"
#include "ops/linalg/step.h"

/* The most elements in one product's three matrices, and the fewest products. */
#define MAX_ELEMENTS 128
#define MIN_BATCH 8

/* The elements of all the products that are worked on at once. */
#define RUN_ELEMENTS 8192

struct workspace {
	char spare[QRT_ENDING_SPARE];
	char runs[RUN_ELEMENTS * 2 * sizeof(double)];
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");
_Static_assert(RUN_ELEMENTS / 3 <= QRT_ENDING_COLS, "a run must not be too long to end");

static size_t elements(const struct qrt_step *step)
{
	return (step->rows + step->cols) * step->depth + step->rows * step->cols;
}

bool qrt_lanes_suit(const struct qrt_step *step)
{
	return step->batch >= MIN_BATCH && step->depth && elements(step) <= MAX_ELEMENTS &&
	       !step->factor[0].form.structure && !step->factor[1].form.structure &&
	       !step->end.addend.form.structure;
}

/* Row @row of every matrix, as a matrix with a column for each member of the batch. */
static struct qrt_view across_batch(struct qrt_view view, size_t row)
{
	view = qrt_view_at(view, view.rows, row);
	view.rows = view.cols;
	view.cols = view.batch;
	return view;
}

static void fetch_row(const struct qrt_step *step, int factor, size_t row, struct qrt_rect lanes,
		      char *dst)
{
	struct qrt_view view = across_batch(step->factor[factor], row);

	lanes.rows = step->depth;
	qrt_view_fetch(&view, lanes, qrt_plane_dense(dst, lanes.cols),
		       qrt_host_type(step->end.out.dtype));
}

static void run_lanes(const void *arg, size_t batch, struct qrt_rect lanes, void *scratch)
{
	const struct qrt_step *step = arg;
	enum qrt_dtype dtype = qrt_host_type(step->end.out.dtype);
	const struct qrt_blend *blend = qrt_blend_for(dtype);
	size_t run = lanes.cols * qrt_dtype_get_size(dtype), depth = step->depth;
	struct workspace *ws = scratch;
	char *a = ws->runs, *b = a + depth * run, *sums = b + step->cols * depth * run;
	struct qrt_ending end = step->end;

	(void)batch;
	for (size_t col = 0; col < step->cols; col++)
		fetch_row(step, 1, col, lanes, b + col * depth * run);
	lanes.rows = step->cols;
	for (size_t row = 0; row < step->rows; row++) {
		fetch_row(step, 0, row, lanes, a);
		for (size_t col = 0; col < step->cols; col++)
			for (size_t k = 0; k < depth; k++)
				blend->multiply(sums + col * run, a + k * run,
						b + (col * depth + k) * run,
						lanes.cols * qrt_parts(dtype), k);
		end.out = across_batch(step->end.out, row);
		end.addend = across_batch(step->end.addend, row);
		qrt_ending_apply(&end, lanes, qrt_plane_dense(sums, lanes.cols), ws->spare);
	}
}

enum qrt_status qrt_lanes_run(const struct qrt_step *step)
{
	return qrt_tiling_run(&(struct qrt_tiling){
		.batch = 1,
		.rows = 1,
		.cols = step->batch,
		.tile_rows = 1,
		.tile_cols = RUN_ELEMENTS / elements(step) / 16 * 16,
		.per_task = 16,
		.fn = run_lanes,
		.arg = step,
	});
}
