// SPDX-License-Identifier: MIT
/* Batches of tiny matrices, down to elementwise products, with the vector lanes along the batch. */
#include "core/threads.h"
#include "kernels/blend.h"
#include "ops/linalg/step.h"

/* The most elements in one product's three matrices, and the fewest products. */
#define MAX_ELEMENTS 96
#define MIN_BATCH 8
/* A product of two vectors this long has the lanes along its sum instead. */
#define MIN_DOT 16
#define MAX_DOT 1024

/* The elements of all the products that are worked on at once. */
#define RUN_ELEMENTS 8192
/* It pays to cut the batch where its memory stops being even, if the pieces are this long. */
#define LONG_RUN 64
#define TASK_ELEMENTS 131072

struct workspace {
	char spare[QRT_ENDING_SPARE];
	char factor[2][RUN_ELEMENTS * 2 * sizeof(double)];
	char sums[RUN_ELEMENTS * 2 * sizeof(double)];
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");
_Static_assert(RUN_ELEMENTS / 3 <= QRT_ENDING_COLS, "a run must not be too long to end");

struct lanes {
	const struct qrt_step *step;
	enum qrt_dtype dtype;
	size_t size; /* of an element of it */
	size_t run; /* the batch is tiled as rows of this length */
};

static size_t elements(const struct qrt_step *step)
{
	return (step->rows + step->cols) * step->depth + step->rows * step->cols;
}

static bool is_dots(const struct qrt_step *step)
{
	return step->rows == 1 && step->cols == 1 && step->depth >= MIN_DOT &&
	       step->depth <= MAX_DOT;
}

bool qrt_lanes_suit(const struct qrt_step *step)
{
	return step->batch >= MIN_BATCH && step->depth &&
	       (elements(step) <= MAX_ELEMENTS || is_dots(step)) &&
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

static bool is_even(const struct qrt_axes *axes, size_t first, size_t count)
{
	return first % qrt_axes_run(axes) + count <= qrt_axes_run(axes);
}

/* @r where it lies if it has dense rows of the right values there, or else @spare. */
static struct qrt_plane locate(const struct lanes *l, struct qrt_view view, struct qrt_rect r,
			       char *spare)
{
	if (view.dtype != l->dtype || view.form.conjugate || qrt_axes_step(view.cols) != 1 ||
	    !is_even(view.rows, r.row, r.rows) || !is_even(view.cols, r.col, r.cols))
		return qrt_plane_dense(spare, r.cols);
	view = qrt_view_at(qrt_view_at(view, view.rows, r.row), view.cols, r.col);
	return qrt_view_plane(&view, 0, 0);
}

static struct qrt_plane obtain(const struct lanes *l, struct qrt_view view, struct qrt_rect r,
			       char *spare)
{
	struct qrt_plane plane = locate(l, view, r, spare);

	if (plane.data == spare)
		qrt_view_fetch(&view, r, plane, l->dtype);
	return plane;
}

static void *row_of(const struct lanes *l, struct qrt_plane plane, size_t row)
{
	return qrt_plane_at(plane, row, 0, l->size).data;
}

/* @terms has a row for each term, and a column for each product. */
static void sum_dots(const struct lanes *l, struct qrt_rect terms, char *sums, struct workspace *ws)
{
	const struct qrt_blend *blend = qrt_blend_for(l->dtype);
	struct qrt_plane x[2];

	for (int i = 0; i < 2; i++)
		x[i] = obtain(l, qrt_view_transpose(across_batch(l->step->factor[i], 0)),
			      qrt_rect_transpose(terms), ws->factor[i]);
	for (size_t i = 0; i < terms.cols; i++)
		blend->dot(sums + i * l->size, row_of(l, x[0], i), row_of(l, x[1], i),
			   terms.rows * qrt_parts(l->dtype));
}

static void sum_lanes(const struct lanes *l, struct qrt_rect terms, struct qrt_plane a,
		      struct qrt_plane b, void *sums)
{
	const struct qrt_blend *blend = qrt_blend_for(l->dtype);

	for (size_t k = 0; k < terms.rows; k++)
		blend->multiply(sums, row_of(l, a, k), row_of(l, b, k),
				terms.cols * qrt_parts(l->dtype), k);
}

static void run_tile(const void *arg, size_t batch, struct qrt_rect tile, void *scratch)
{
	const struct lanes *l = arg;
	const struct qrt_step *step = l->step;
	struct qrt_rect terms = { 0, tile.row * l->run + tile.col, step->depth, tile.cols };
	struct qrt_rect results = { 0, terms.col, step->cols, terms.cols };
	struct qrt_plane a, b[MAX_ELEMENTS / 2], sums;
	struct qrt_ending end = step->end;
	struct workspace *ws = scratch;
	bool dots = is_dots(step);

	(void)batch;
	for (size_t col = 0; !dots && col < results.rows; col++)
		b[col] = obtain(l, across_batch(step->factor[1], col), terms,
				ws->factor[1] + col * terms.rows * terms.cols * l->size);
	for (size_t row = 0; row < step->rows; row++) {
		end.out = across_batch(step->end.out, row);
		end.addend = across_batch(step->end.addend, row);
		sums = locate(l, end.out, results, ws->sums);
		if (dots) {
			sum_dots(l, terms, sums.data, ws);
		} else {
			a = obtain(l, across_batch(step->factor[0], row), terms, ws->factor[0]);
			for (size_t col = 0; col < results.rows; col++)
				sum_lanes(l, terms, a, b[col], row_of(l, sums, col));
		}
		qrt_ending_apply(&end, results, sums, sums.data != ws->sums, ws->spare);
	}
}

enum qrt_status qrt_lanes_run(const struct qrt_step *step)
{
	enum qrt_dtype dtype = qrt_host_type(step->end.out.dtype);
	size_t run = MIN(qrt_axes_run(step->factor[0].batch), qrt_axes_run(step->factor[1].batch));
	struct lanes l = { step, dtype, qrt_size_of(dtype), run < LONG_RUN ? step->batch : run };
	size_t most = RUN_ELEMENTS / elements(step),
	       width = MIN(most < 16 ? most : most / 16 * 16, l.run);

	return qrt_tiling_run(&(struct qrt_tiling){
		.batch = 1,
		.rows = step->batch / l.run,
		.cols = l.run,
		.tile_rows = 1,
		.tile_cols = width,
		.per_task = TASK_ELEMENTS / elements(step) / width,
		.fn = run_tile,
		.arg = &l,
	});
}
