// SPDX-License-Identifier: MIT
#include "core/walk.h"

#include <stdlib.h>
#include <string.h>

#include "core/axes.h"
#include "core/threads.h"
#include "core/trace.h"

#define TASK_ELEMENTS QRT_WALK_RUN
/* Strided operands pass through scratch memory in runs that stay in cache. */
#define RUN_ELEMENTS 4096
#define RUN_BYTES ((size_t)RUN_ELEMENTS * 16)
/* Below this, gathering several rows into one run is cheaper than a call for each. */
#define LONG_ROW 256
/* A transposed operand is gathered from this many rows at once, to use whole cache lines. */
#define TILE_ROWS 32
#define TILE_COLS 512
#define TILE_BYTES ((size_t)TILE_ROWS * TILE_COLS * 16)
#define TASK_TILES ((size_t)TASK_ELEMENTS / TILE_ROWS / TILE_COLS)

_Static_assert(QRT_SCRATCH_SIZE / MAX(RUN_BYTES, TILE_BYTES) >= QRT_WALK_OPERANDS,
	       "runs must fit in scratch");

struct map {
	const struct qrt_walk *walk;
	qrt_map_fn *fn;
	void *arg;
	size_t rows, cols, total;
	size_t down, across, tiles; /* if the walk goes by tiles */
	bool dense[QRT_WALK_OPERANDS];
	bool all_dense;
};

struct copy {
	const struct qrt_walk *walk;
	size_t rows, cols; /* of a piece */
	size_t down, across; /* pieces in a plane */
	size_t pieces, per_task;
};

bool qrt_broadcasts_to(const struct qrt_tensor *t, size_t rank, const int64_t *shape)
{
	bool fits = t->rank <= rank;

	for (size_t i = 1; fits && i <= t->rank; i++)
		fits = t->shape[t->rank - i] == 1 || t->shape[t->rank - i] == shape[rank - i];
	return fits;
}

void qrt_walk_init(struct qrt_walk *walk, size_t rank, const int64_t *shape,
		   const struct qrt_tensor *const tensors[], size_t count)
{
	walk->count = count;
	walk->rank = rank;
	for (size_t axis = 0; axis < rank; axis++)
		walk->shape[axis] = shape[axis];

	for (size_t i = 0; i < count; i++) {
		const struct qrt_tensor *t = tensors[i];
		size_t lead = t ? rank - t->rank : rank;

		walk->operand[i].data = t ? t->data : NULL;
		walk->operand[i].size = t ? qrt_dtype_get_size(t->dtype) : 0;
		for (size_t axis = 0; axis < rank; axis++) {
			bool moves = t && axis >= lead && t->shape[axis - lead] > 1;

			walk->operand[i].strides[axis] = moves ? t->strides[axis - lead] : 0;
		}
	}
	qrt_walk_simplify(walk);
}

void qrt_walk_simplify(struct qrt_walk *walk)
{
	int64_t *strides[QRT_WALK_OPERANDS];

	for (size_t i = 0; i < walk->count; i++)
		strides[i] = walk->operand[i].strides;
	walk->rank = qrt_merge_axes(walk->rank, walk->shape, strides, walk->count);

	/* Axes of size 1 go in front, until there is a plane. */
	for (; walk->rank < 2; walk->rank++) {
		walk->shape[1] = walk->rank ? walk->shape[0] : 1;
		walk->shape[0] = 1;
		for (size_t i = 0; i < walk->count; i++) {
			strides[i][1] = walk->rank ? strides[i][0] : 1;
			strides[i][0] = !walk->rank;
		}
	}
}

size_t qrt_walk_planes(const struct qrt_walk *walk)
{
	size_t planes = walk->shape[walk->rank - 2] && walk->shape[walk->rank - 1];

	for (size_t axis = 0; axis + 2 < walk->rank; axis++)
		planes *= walk->shape[axis];
	return planes;
}

struct qrt_plane qrt_walk_plane(const struct qrt_walk *walk, size_t operand, size_t plane)
{
	const int64_t *strides = walk->operand[operand].strides;
	int64_t offset = 0;

	for (size_t axis = walk->rank - 2; axis--;) {
		offset += (int64_t)(plane % walk->shape[axis]) * strides[axis];
		plane /= walk->shape[axis];
	}
	return (struct qrt_plane){
		walk->operand[operand].data + offset * walk->operand[operand].size,
		{ strides[walk->rank - 2], strides[walk->rank - 1] },
	};
}

static bool is_dense(const struct qrt_walk *walk, size_t operand)
{
	int64_t stride = 1;

	for (size_t axis = walk->rank; axis--;) {
		if (walk->shape[axis] > 1 && walk->operand[operand].strides[axis] != stride)
			return false;
		stride *= walk->shape[axis];
	}
	return true;
}

/* The rest of the plane that holds element number @at. */
static struct qrt_plane locate(const struct map *m, size_t operand, size_t at)
{
	size_t row = at / m->cols;

	return qrt_plane_at(qrt_walk_plane(m->walk, operand, row / m->rows), row % m->rows,
			    at % m->cols, m->walk->operand[operand].size);
}

/* Moves @count elements from number @at on between an operand and @run: out if it is the output. */
static void transfer(const struct map *m, size_t operand, size_t at, size_t count, char *run)
{
	size_t size = m->walk->operand[operand].size;

	while (count) {
		size_t cols = MIN(count, m->cols - at % m->cols), rows = 1;
		struct qrt_plane there = locate(m, operand, at), here = qrt_plane_dense(run, cols);

		if (cols == m->cols)
			rows = MIN(count / cols, m->rows - at / cols % m->rows);
		qrt_plane_copy(operand ? here : there, operand ? there : here, rows, cols, size);
		at += rows * cols;
		count -= rows * cols;
		run += rows * cols * size;
	}
}

static void map_run(const struct map *m, size_t at, size_t count, char *scratch)
{
	const struct qrt_walk *walk = m->walk;
	void *data[QRT_WALK_OPERANDS] = { 0 };

	for (size_t i = 0; i < walk->count; i++) {
		if (!walk->operand[i].data)
			continue;
		if (m->dense[i]) {
			data[i] = walk->operand[i].data + at * walk->operand[i].size;
		} else if (m->cols >= LONG_ROW && walk->operand[i].strides[walk->rank - 1] == 1) {
			data[i] = locate(m, i, at).data;
		} else {
			data[i] = scratch + i * RUN_BYTES;
			if (i)
				transfer(m, i, at, count, data[i]);
		}
	}
	m->fn(m->arg, data, count);
	if (data[0] == scratch)
		transfer(m, 0, at, count, scratch);
}

static void map_task(void *arg, size_t task, void *scratch)
{
	const struct map *m = arg;
	size_t at = task * TASK_ELEMENTS, end = MIN(at + TASK_ELEMENTS, m->total);

	while (at < end) {
		size_t count = end - at;

		if (!m->all_dense)
			count = MIN(count, RUN_ELEMENTS);
		if (!m->all_dense && m->cols >= LONG_ROW)
			count = MIN(count, m->cols - at % m->cols);
		map_run(m, at, count, scratch);
		at += count;
	}
}

static void map_tile(const struct map *m, size_t tile, char *scratch)
{
	size_t row = tile / m->across % m->down * TILE_ROWS, col = tile % m->across * TILE_COLS;
	size_t rows = MIN(TILE_ROWS, m->rows - row), cols = MIN(TILE_COLS, m->cols - col);
	size_t at = (tile / m->across / m->down * m->rows + row) * m->cols + col;
	const struct qrt_walk *walk = m->walk;
	struct qrt_plane planes[QRT_WALK_OPERANDS] = { 0 };
	void *data[QRT_WALK_OPERANDS] = { 0 };

	for (size_t i = 0; i < walk->count; i++) {
		if (!walk->operand[i].data)
			continue;
		planes[i] = locate(m, i, at);
		if (planes[i].stride[1] == 1)
			continue;
		planes[i] = qrt_plane_dense(scratch + i * TILE_BYTES, cols);
		if (i)
			qrt_plane_copy(planes[i], locate(m, i, at), rows, cols,
				       walk->operand[i].size);
	}
	for (size_t r = 0; r < rows; r++) {
		for (size_t i = 0; i < walk->count; i++)
			if (planes[i].data)
				data[i] = qrt_plane_at(planes[i], r, 0, walk->operand[i].size).data;
		m->fn(m->arg, data, cols);
	}
	if (planes[0].data == scratch)
		qrt_plane_copy(locate(m, 0, at), planes[0], rows, cols, walk->operand[0].size);
}

static void tile_task(void *arg, size_t task, void *scratch)
{
	const struct map *m = arg;

	for (size_t tile = task * TASK_TILES; tile < MIN((task + 1) * TASK_TILES, m->tiles); tile++)
		map_tile(m, tile, scratch);
}

static bool is_transposed(const struct qrt_walk *walk, size_t operand)
{
	const int64_t *strides = walk->operand[operand].strides + walk->rank - 2;

	return walk->operand[operand].data && strides[0] && labs(strides[0]) < labs(strides[1]);
}

enum qrt_status qrt_walk_map(const struct qrt_walk *walk, qrt_map_fn *fn, void *arg)
{
	struct map m = {
		.walk = walk,
		.fn = fn,
		.arg = arg,
		.rows = walk->shape[walk->rank - 2],
		.cols = walk->shape[walk->rank - 1],
		.all_dense = true,
	};
	bool transposed = false;

	m.total = qrt_walk_planes(walk) * m.rows * m.cols;
	for (size_t i = 0; i < walk->count; i++) {
		m.dense[i] = !walk->operand[i].data || is_dense(walk, i);
		m.all_dense &= m.dense[i];
		transposed |= is_transposed(walk, i);
	}
	if (transposed && m.rows >= TILE_ROWS && m.cols >= LONG_ROW) {
		m.down = howmany(m.rows, TILE_ROWS);
		m.across = howmany(m.cols, TILE_COLS);
		m.tiles = qrt_walk_planes(walk) * m.down * m.across;
		return qrt_parallel(howmany(m.tiles, TASK_TILES), tile_task, &m);
	}
	return qrt_parallel(howmany(m.total, TASK_ELEMENTS), map_task, &m);
}

static void copy_task(void *arg, size_t task, void *scratch)
{
	const struct copy *c = arg;
	const struct qrt_walk *walk = c->walk;
	size_t end = MIN((task + 1) * c->per_task, c->pieces), size = walk->operand[0].size;

	(void)scratch;
	for (size_t piece = task * c->per_task; piece < end; piece++) {
		size_t plane = piece / c->across / c->down;
		size_t row = piece / c->across % c->down * c->rows;
		size_t col = piece % c->across * c->cols;

		qrt_plane_copy(qrt_plane_at(qrt_walk_plane(walk, 0, plane), row, col, size),
			       qrt_plane_at(qrt_walk_plane(walk, 1, plane), row, col, size),
			       MIN(c->rows, walk->shape[walk->rank - 2] - row),
			       MIN(c->cols, walk->shape[walk->rank - 1] - col), size);
	}
}

enum qrt_status qrt_walk_copy(const struct qrt_walk *walk)
{
	size_t rows = walk->shape[walk->rank - 2], cols = walk->shape[walk->rank - 1];
	struct copy c = { .walk = walk, .pieces = qrt_walk_planes(walk) };

	if (!c.pieces || !rows || !cols)
		return QRT_OK;
	/* Keep enough rows together for a transposing copy to use whole cache lines. */
	c.cols = MIN(cols, TASK_ELEMENTS / MIN(rows, 64));
	c.rows = MIN(rows, TASK_ELEMENTS / c.cols);
	c.down = howmany(rows, c.rows);
	c.across = howmany(cols, c.cols);
	c.pieces *= c.down * c.across;
	c.per_task = TASK_ELEMENTS / (c.rows * c.cols);
	return qrt_parallel(howmany(c.pieces, c.per_task), copy_task, &c);
}

enum qrt_status qrt_copy_elements(const struct qrt_tensor *dst, const struct qrt_tensor *src)
{
	const struct qrt_tensor *tensors[] = { dst, src };
	int64_t start = qrt_trace_begin();
	enum qrt_status status;
	struct qrt_walk walk;

	qrt_walk_init(&walk, dst->rank, dst->shape, tensors, 2);
	status = qrt_walk_copy(&walk);
	qrt_trace_end(start, "copy", "copy", "\"bytes\":%zu",
		      qrt_tensor_get_count(dst) * qrt_dtype_get_size(dst->dtype));
	return status;
}
