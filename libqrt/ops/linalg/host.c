// SPDX-License-Identifier: MIT
/*
 * The host's execution space. Our threads share out tiles of the output, and each calls BLAS for
 * its own. BLAS reads a block of a factor where it lies if it can, and otherwise from scratch memory.
 */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "core/config.h"
#include "core/threads.h"
#include "ops/linalg/blas.h"
#include "ops/linalg/step.h"

#define BLOCK_BYTES (640 << 10)
#define TILE_ALIGNMENT 16
/* BLAS is fastest on large tiles, but Ctrl-C is noticed only between them. */
#define MAX_TILE 2048
#define MAX_TILE_COST 0x1p32
#define MIN_TILE_LIMIT 64

/* Costs, in float32 multiply-adds: moving an element, calling BLAS, and a worthwhile task. */
#define MOVE_COST 8
#define CALL_COST 16384
#define TASK_COST (1 << 21)

struct workspace {
	char factor[2][BLOCK_BYTES];
	char sums[BLOCK_BYTES];
	char spare[QRT_ENDING_SPARE];
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");
_Static_assert(MAX_TILE <= QRT_ENDING_COLS, "a tile must not be too wide to end");

struct host {
	struct qrt_step step;
	enum qrt_dtype dtype;
	size_t size; /* of an element of it */
	struct qrt_scalar alpha; /* the part that BLAS applies */
	bool in_place; /* BLAS writes to the output */
	/* With a routine, it multiplies the blocks on the diagonal of the one structured factor. */
	bool has_routine;
	struct qrt_blas_square square;
	struct qrt_blas_matrix other;
};

/* The sums of one tile, as they grow. */
struct tile {
	const struct host *host;
	struct qrt_view factor[2];
	struct qrt_rect rect;
	struct qrt_blas_call call;
	bool begun;
	struct workspace *ws;
};

/* Whether BLAS can address the stored elements in @r. */
static bool as_stored(const struct qrt_view *view, struct qrt_rect r, enum qrt_dtype dtype,
		      struct qrt_blas_matrix *m)
{
	struct qrt_plane plane;
	ptrdiff_t stride;

	if (view->dtype != dtype || !qrt_view_is_plane(view))
		return false;
	plane = qrt_view_plane(view, r.row, r.col);
	m->data = plane.data;
	m->conjugate = view->form.conjugate;
	m->transposed = r.cols > 1 && plane.stride[1] != 1;
	if (m->transposed) {
		plane = qrt_plane_transpose(plane);
		r = qrt_rect_transpose(r);
	}
	stride = r.rows > 1 ? plane.stride[0] : (ptrdiff_t)r.cols;
	m->stride = MIN(stride, INT_MAX);
	return (r.cols == 1 || plane.stride[1] == 1) && stride >= (ptrdiff_t)r.cols &&
	       (r.rows == 1 || stride <= INT_MAX);
}

/* Whether it can take a block of factor @index as it lies. gemv stands in for gemm on one row. */
static bool as_factor(const struct host *h, struct qrt_view view, int index, struct qrt_rect r,
		      struct qrt_blas_matrix *m)
{
	bool vector = h->step.rows == 1;

	if (!qrt_view_generalize(&view, r) || !as_stored(&view, r, h->dtype, m))
		return false;
	m->transposed ^= index && !vector;
	return vector && !index ? !m->conjugate : qrt_blas_takes(m);
}

static struct qrt_blas_matrix gather_block(const struct tile *t, int index, struct qrt_rect r)
{
	bool down = qrt_view_runs_down(&t->factor[index]);
	struct qrt_view view = down ? qrt_view_transpose(t->factor[index]) : t->factor[index];

	if (down)
		r = qrt_rect_transpose(r);
	qrt_view_fetch(&view, r, qrt_plane_dense(t->ws->factor[index], r.cols), t->host->dtype);
	return (struct qrt_blas_matrix){
		.data = t->ws->factor[index],
		.stride = r.cols,
		.transposed = down != (index && t->host->step.rows > 1),
	};
}

static struct qrt_plane sums_of(const struct tile *t)
{
	return qrt_plane_dense(t->call.out.data, t->call.out.stride);
}

static void begin_at_zero(struct tile *t)
{
	for (size_t i = 0; !t->begun && i < t->rect.rows; i++)
		memset(qrt_plane_at(sums_of(t), i, 0, t->host->size).data, 0,
		       t->rect.cols * t->host->size);
	t->begun = true;
}

/* Adds some of the terms from @k on, up to @most of them. Returns how many. */
static size_t add_block(struct tile *t, size_t k, size_t most)
{
	struct qrt_rect r[2] = { { t->rect.row, k, t->rect.rows, 0 },
				 { t->rect.col, k, t->rect.cols, 0 } };
	size_t depth = MIN(most, INT_MAX);
	struct qrt_blas_matrix m[2];
	bool fits[2];

	/* Stop where a structure's diagonal begins or ends. */
	for (int i = 0; i < 2; i++)
		if (t->factor[i].form.structure && k < r[i].row + r[i].rows)
			depth = MIN(depth, r[i].row + (k < r[i].row ? 0 : r[i].rows) - k);
	for (int i = 0; i < 2; i++) {
		r[i].cols = depth;
		fits[i] = as_factor(t->host, t->factor[i], i, r[i], &m[i]);
		if (!fits[i])
			depth = MIN(depth, BLOCK_BYTES / t->host->size / r[i].rows);
	}
	for (int i = 0; i < 2; i++) {
		r[i].cols = depth;
		if (!fits[i])
			m[i] = gather_block(t, i, r[i]);
	}

	if (t->host->step.rows == 1) {
		begin_at_zero(t);
		qrt_blas_gemv(&t->call, &m[1], m[0].data, m[0].transposed ? m[0].stride : 1, depth);
	} else {
		qrt_blas_gemm(&t->call, &m[0], &m[1], depth, t->begun);
		t->begun = true;
	}
	return depth;
}

static void add_terms(struct tile *t, size_t first, size_t end)
{
	while (first < end)
		first += add_block(t, first, end - first);
}

/* Factor @index as it stands in the product a @ b. */
static struct qrt_view as_written(const struct qrt_view factor[2], int index)
{
	return index ? qrt_view_transpose(factor[1]) : factor[0];
}

/* Begins the sums with the block on the diagonal, and returns the terms which that covers. */
static struct qrt_interval begin_with_routine(struct tile *t)
{
	struct qrt_blas_square square = t->host->square;
	struct qrt_blas_matrix general = t->host->other;
	struct qrt_view structured = as_written(t->factor, !square.left);
	struct qrt_view other = as_written(t->factor, square.left);
	size_t first = square.left ? t->rect.row : t->rect.col;

	square.matrix.data = qrt_view_plane(&structured, first, first).data;
	if (structured.form.structure == QRT_STRUCTURE_TRIANGULAR) {
		qrt_view_fetch(&other, t->rect, sums_of(t), t->host->dtype);
		qrt_blas_trmm(&t->call, &square);
	} else {
		general.data = qrt_view_plane(&other, t->rect.row, t->rect.col).data;
		if (square.vector)
			begin_at_zero(t);
		qrt_blas_symm(&t->call, &square, &general);
	}
	t->begun = true;
	return (struct qrt_interval){ first, first + (square.left ? t->rect.rows : t->rect.cols) };
}

static void run_tile(const void *arg, size_t batch, struct qrt_rect rect, void *scratch)
{
	const struct host *h = arg;
	struct qrt_ending end = qrt_ending_at(&h->step.end, batch);
	struct qrt_interval terms = qrt_step_terms(&h->step, rect), done = { terms.end, terms.end };
	struct workspace *ws = scratch;
	struct tile t = {
		.host = h,
		.rect = rect,
		.call = { h->dtype,
			  rect.rows,
			  rect.cols,
			  h->alpha,
			  { .data = ws->sums, .stride = rect.cols } },
		.ws = ws,
	};

	for (int i = 0; i < 2; i++)
		t.factor[i] = qrt_view_at(h->step.factor[i], h->step.factor[i].batch, batch);
	if (h->in_place)
		as_stored(&end.out, rect, h->dtype, &t.call.out);
	if (h->has_routine)
		done = begin_with_routine(&t);
	add_terms(&t, terms.first, done.first);
	add_terms(&t, done.end, terms.end);
	begin_at_zero(&t);
	qrt_ending_apply(&end, rect, sums_of(&t), h->in_place, ws->spare);
}

static bool find_routine(struct host *h)
{
	bool left = h->step.factor[0].form.structure;
	struct qrt_view structured = as_written(h->step.factor, !left);
	struct qrt_view other = as_written(h->step.factor, left);
	struct qrt_blas_matrix *m = &h->square.matrix;
	struct qrt_form form = structured.form;

	h->square = (struct qrt_blas_square){
		.left = left,
		.upper = form.upper,
		.unit = form.unit,
		.hermitian = form.structure == QRT_STRUCTURE_HERMITIAN,
	};
	if (!form.structure || form.structure == QRT_STRUCTURE_DIAGONAL || other.form.structure ||
	    !as_stored(&structured, qrt_view_whole(&structured), h->dtype, m))
		return false;
	/* BLAS has no routine for a vector and a complex symmetric matrix. */
	h->square.vector = h->step.rows == 1 && !left &&
			   (form.structure != QRT_STRUCTURE_SYMMETRIC || qrt_parts(h->dtype) == 1);
	m->transposed ^= h->square.vector;
	h->square.upper ^= h->square.vector;
	if (form.structure == QRT_STRUCTURE_TRIANGULAR)
		return qrt_blas_takes(m);
	return m->conjugate == (h->square.hermitian && m->transposed) &&
	       as_stored(&other, qrt_view_whole(&other), h->dtype, &h->other) &&
	       !h->other.transposed && !h->other.conjugate;
}

/* The side of the largest square block that scratch memory holds. */
static size_t block_side(const struct host *h)
{
	size_t elements = BLOCK_BYTES / h->size;

	return (size_t)sqrt((double)elements) / TILE_ALIGNMENT * TILE_ALIGNMENT;
}

static bool fits_whole(const struct host *h, int index)
{
	const struct qrt_view *view = &h->step.factor[index];
	struct qrt_blas_matrix m;

	return as_factor(h, *view, index, qrt_view_whole(view), &m);
}

/* A factor that several tiles would each gather is better copied once. */
static bool wants_copy(const struct host *h, int index)
{
	const struct qrt_step *step = &h->step;
	const struct qrt_view *view = &step->factor[index];

	return step->depth && !view->form.structure && !view->is_ours && view->dtype == h->dtype &&
	       (index ? step->rows : step->cols) > block_side(h) && !h->has_routine &&
	       !fits_whole(h, index);
}

/* What a multiply-add costs, in those of float32. */
static size_t weight(const struct host *h)
{
	return h->size / sizeof(float) * qrt_parts(h->dtype);
}

/* The longest side that keeps a tile within MAX_TILE_COST. A thin tile may be longer. */
static size_t interruptible_side(const struct host *h, int index)
{
	double area = MAX_TILE_COST / MAX(h->step.depth, 1) / weight(h);
	double side = fmax(sqrt(area), area / (index ? h->step.rows : h->step.cols));

	return (size_t)fmin(fmax(side, MIN_TILE_LIMIT), MAX_TILE) / TILE_ALIGNMENT * TILE_ALIGNMENT;
}

static size_t tile_limit(const struct host *h, int index)
{
	const struct qrt_view *view = &h->step.factor[index];
	bool by_routine = h->has_routine && view->form.structure;
	size_t limit = interruptible_side(h, index);

	if (!h->in_place || (!by_routine && !fits_whole(h, index)))
		limit = MIN(limit, block_side(h));
	return by_routine ? limit : MIN(limit, roundup(qrt_view_panel(view), TILE_ALIGNMENT));
}

static double cost(const struct host *h, size_t rows, size_t cols)
{
	bool diagonal = h->step.factor[0].form.structure == QRT_STRUCTURE_DIAGONAL ||
			h->step.factor[1].form.structure == QRT_STRUCTURE_DIAGONAL;
	double depth = diagonal ? 0 : h->step.depth, area = (double)rows * cols;

	return (area * depth + (area + (rows + cols) * depth) * MOVE_COST) * weight(h) + CALL_COST;
}

/* Each cut makes BLAS rearrange a factor once more, so there are only as many as the threads need. */
static struct qrt_tiling plan_tiles(const struct host *h)
{
	const struct qrt_step *step = &h->step;
	size_t extent[2] = { step->rows, step->cols }, cuts[2], tile[2];
	size_t threads = qrt_settings()->config.threads;
	double worthwhile = cost(h, step->rows, step->cols) * step->batch / TASK_COST;

	for (int i = 0; i < 2; i++)
		cuts[i] = howmany(extent[i], tile_limit(h, i));
	for (;;) {
		size_t count = step->batch * cuts[0] * cuts[1];
		int i;

		for (i = 0; i < 2; i++)
			tile[i] = MIN(roundup(howmany(extent[i], cuts[i]), TILE_ALIGNMENT),
				      extent[i]);
		if (count % threads == 0 || count > 4 * threads || count + 1 > worthwhile)
			break;
		/* Cutting a triangle would give the tiles unequal work. */
		i = tile[1] > tile[0];
		if (h->has_routine && tile[h->square.left] > 4 * TILE_ALIGNMENT)
			i = h->square.left;
		if (tile[i] <= TILE_ALIGNMENT)
			break;
		cuts[i]++;
	}
	return (struct qrt_tiling){
		.batch = step->batch,
		.rows = step->rows,
		.cols = step->cols,
		.tile_rows = tile[0],
		.tile_cols = tile[1],
		.per_task = MAX(TASK_COST / cost(h, tile[0], tile[1]), 1),
		.fn = run_tile,
		.arg = h,
	};
}

static void describe(struct host *h, const struct qrt_step *step)
{
	const struct qrt_scalar one = { 1, 0 }, *alpha = &step->end.alpha;
	double magnitude = fabs(alpha->real) + fabs(alpha->imag);
	struct qrt_blas_matrix out;
	bool blas_scales;

	h->step = *step;
	h->dtype = qrt_host_type(step->end.out.dtype);
	h->size = qrt_size_of(h->dtype);
	h->in_place = as_stored(&step->end.out, qrt_view_whole(&step->end.out), h->dtype, &out) &&
		      !out.transposed;
	h->has_routine = find_routine(h);

	/* With an alpha of 0, BLAS would skip the factors and lose their NaNs. trmv takes none. */
	blas_scales = isnormal((float)magnitude) && !h->square.vector;
	h->alpha = blas_scales ? *alpha : one;
	h->step.end.alpha = blas_scales ? one : *alpha;
}

size_t qrt_host_workspace(const struct qrt_step *step)
{
	size_t size = 0;
	struct host h;

	describe(&h, step);
	for (int i = 0; i < 2; i++)
		if (wants_copy(&h, i))
			size += qrt_gathered_size(&step->factor[i], h.dtype);
	return size;
}

static enum qrt_status run_tiles(const struct host *h)
{
	unsigned int wanted, threads;
	struct qrt_tiling tiling;
	size_t tiles;
	enum qrt_status status = qrt_blas_load();

	if (status)
		return status;
	tiling = plan_tiles(h);
	tiles = tiling.batch * howmany(tiling.rows, tiling.tile_rows) *
		howmany(tiling.cols, tiling.tile_cols);
	wanted = MIN(qrt_settings()->config.threads, howmany(tiles, tiling.per_task));
	threads = wanted;
	status = qrt_blas_begin(&threads);
	if (status)
		return status;
	if (threads < wanted)
		tiling.per_task = howmany(tiles, threads);
	status = qrt_tiling_run(&tiling);
	qrt_blas_end(threads);
	return status;
}

enum qrt_status qrt_host_run(const struct qrt_step *step)
{
	enum qrt_status status = QRT_OK;
	struct qrt_gathered copies[2];
	struct host h;

	if (qrt_small_suits(step))
		return qrt_small_run(step);
	if (qrt_lanes_suit(step))
		return qrt_lanes_run(step);
	describe(&h, step);
	for (int i = 0; i < 2; i++) {
		copies[i].tensor = NULL;
		if (!status && wants_copy(&h, i))
			status =
				qrt_gather(&h.step.factor[i], h.dtype, qrt_host_pool(), &copies[i]);
	}
	if (!status)
		status = run_tiles(&h);
	qrt_tensor_release(copies[0].tensor);
	qrt_tensor_release(copies[1].tensor);
	return status;
}
