// SPDX-License-Identifier: MIT
/*
 * COPY with a window. Along each axis, the positions at which one tap meets a pixel are evenly
 * spaced, so a row of the output is zeros with a few strided rectangles copied into it.
 */
#include <string.h>

#include "core/threads.h"
#include "engine/command.h"

#define TASK_COLS 16384
#define TASK_ELEMENTS 65536

struct window {
	const struct qnpu_window *param;
	struct qrt_plane out, image;
	ptrdiff_t size, channel_stride;
	size_t rows, cols; /* of the output */
	size_t task_rows, tasks_across;
	/* On each axis, how many positions and pixels lie from one meeting to the next. */
	int64_t period[2], pixel_step[2];
};

/* The meetings on one axis. */
struct run {
	int64_t position, pixel; /* of the first */
	int64_t count;
};

/* Those in a range of whole or partial rows of positions, ready to copy. */
struct rectangle {
	struct qrt_plane to, from; /* for output row 0 and channel 0 */
	size_t rows, cols;
};

static int64_t gcd(int64_t a, int64_t b)
{
	while (b) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* For tap @k of an axis, and positions from @low up to but not including @high. */
static struct run find_run(const struct window *w, int axis, int64_t k, int64_t low, int64_t high)
{
	const struct qnpu_window *p = w->param;
	int64_t start = p->origin[axis] + k * p->dilation[axis], step = p->step[axis];
	int64_t spacing = p->spacing[axis], last = (p->size[axis] - 1) * spacing;

	if (start > last)
		return (struct run){ 0 };
	if (start < 0)
		low = MAX(low, howmany(-start, step));
	high = MIN(high, (last - start) / step + 1);
	while (low < high && (start + low * step) % spacing)
		low++;
	if (low >= high)
		return (struct run){ 0 };
	return (struct run){ low, (start + low * step) / spacing,
			     howmany(high - low, w->period[axis]) };
}

/* Covers as many of the positions from *@at to @end as one rectangle can, and moves *@at on. */
static struct rectangle next_rectangle(const struct window *w, int64_t tap, int64_t *at,
				       int64_t end)
{
	const struct qnpu_window *p = w->param;
	int64_t width = p->positions_per_row, py = *at / width, px = *at % width;
	int64_t cols = MIN(width - px, end - *at), rows = cols == width ? (end - *at) / width : 1;
	struct run y = find_run(w, 0, tap / p->kernel[1] % p->kernel[0], py, py + rows);
	struct run x = find_run(w, 1, tap % p->kernel[1], px, px + cols);
	struct rectangle r = { .rows = y.count, .cols = x.count };

	*at += rows * cols;
	if (!y.count || !x.count)
		return (struct rectangle){ 0 };

	r.to = qrt_plane_at(w->out, 0, y.position * width + x.position - p->first_position,
			    w->size);
	r.from = qrt_plane_at(w->image, y.pixel, x.pixel, w->size);
	r.to.stride[0] = y.count > 1 ? w->period[0] * width * w->out.stride[1] : 0;
	r.to.stride[1] *= x.count > 1 ? w->period[1] : 1;
	r.from.stride[0] *= y.count > 1 ? w->pixel_step[0] : 0;
	r.from.stride[1] *= x.count > 1 ? w->pixel_step[1] : 1;
	return r;
}

/* Copies a rectangle to output rows @row, @row + @taps and so on: one tap of each channel. */
static void copy_channels(const struct window *w, const struct rectangle *r, size_t row, size_t end,
			  size_t taps)
{
	for (; r->rows && row < end; row += taps) {
		ptrdiff_t channel = (w->param->first_tap + (uint64_t)row) / taps;
		struct qrt_plane to = r->to, from = r->from;

		to.data = (char *)to.data + (ptrdiff_t)row * w->out.stride[0] * w->size;
		from.data = (char *)from.data + channel * w->channel_stride * w->size;
		qrt_plane_copy(to, from, r->rows, r->cols, w->size);
	}
}

static void window_task(void *arg, size_t task, void *scratch)
{
	const struct window *w = arg;
	size_t first_row = task / w->tasks_across * w->task_rows;
	size_t col = task % w->tasks_across * TASK_COLS, cols = MIN(TASK_COLS, w->cols - col);
	size_t rows = MIN(w->task_rows, w->rows - first_row);
	uint64_t taps = (uint64_t)w->param->kernel[0] * w->param->kernel[1];
	int64_t begin = (int64_t)w->param->first_position + col, end = begin + cols;

	memset(scratch, 0, w->size);
	qrt_plane_copy(qrt_plane_at(w->out, first_row, col, w->size),
		       (struct qrt_plane){ scratch, { 0 } }, rows, cols, w->size);

	for (size_t row = first_row; row < first_row + MIN(rows, taps); row++) {
		for (int64_t at = begin; at < end;) {
			struct rectangle r = next_rectangle(w, w->param->first_tap + row, &at, end);

			copy_channels(w, &r, row, first_row + rows, taps);
		}
	}
}

enum qrt_status qrt_engine_window(struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;
	const struct qnpu_window *p = &cmd->param.window;
	struct window w = {
		.param = p,
		.out = command->operand[QNPU_OUT],
		.image = command->operand[QNPU_IN0],
		.size = command->size[QNPU_OUT],
		.channel_stride = p->channel_stride,
		.rows = cmd->rows,
		.cols = cmd->cols,
		.task_rows = TASK_ELEMENTS / MIN(cmd->cols, TASK_COLS),
		.tasks_across = howmany((size_t)cmd->cols, TASK_COLS),
	};

	for (int axis = 0; axis < 2; axis++) {
		int64_t common = gcd(p->step[axis], p->spacing[axis]);

		w.period[axis] = p->spacing[axis] / common;
		w.pixel_step[axis] = p->step[axis] / common;
	}
	return qrt_parallel(howmany(w.rows, w.task_rows) * w.tasks_across, window_task, &w);
}
