// SPDX-License-Identifier: MIT
/*
 * COPY with a window. Along each axis, the positions at which one tap meets a pixel are evenly
 * spaced, so a row of the output is a few pieces, each a strided rectangle of pixels among zeros.
 */
#include <string.h>

#include "core/threads.h"
#include "engine/command.h"

#define TASK_COLS 16384
#define TASK_ELEMENTS 65536
/* Wider gaps are cheaper to skip than to clear one element at a time. */
#define MAX_GAP 8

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

/* For one tap: whole rows of positions, or a part of one row. */
struct piece {
	size_t first, count; /* columns of the output */
	size_t lead; /* zeros before the rectangle */
	size_t rows, cols; /* of the rectangle */
	ptrdiff_t step[2]; /* between its rows and between its columns, in positions */
	struct qrt_plane from; /* in channel 0 */
};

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

/* Covers as many of the positions from @at to @end as one piece can. */
static struct piece find_piece(const struct window *w, int64_t tap, int64_t at, int64_t end)
{
	const struct qnpu_window *p = w->param;
	int64_t width = p->positions_per_row, py = at / width, px = at % width;
	int64_t cols = MIN(width - px, end - at), rows = cols == width ? (end - at) / width : 1;
	struct run y = find_run(w, 0, tap / p->kernel[1] % p->kernel[0], py, py + rows);
	struct run x = find_run(w, 1, tap % p->kernel[1], px, px + cols);
	struct piece piece = { .first = at - p->first_position, .count = rows * cols };

	if (!y.count || !x.count)
		return piece;

	piece.lead = y.position * width + x.position - at;
	piece.rows = y.count;
	piece.cols = x.count;
	piece.step[0] = y.count > 1 ? w->period[0] * width : 0;
	piece.step[1] = x.count > 1 ? w->period[1] : 1;
	piece.from = qrt_plane_at(w->image, y.pixel, x.pixel, w->size);
	piece.from.stride[0] *= y.count > 1 ? w->pixel_step[0] : 0;
	piece.from.stride[1] *= x.count > 1 ? w->pixel_step[1] : 1;
	return piece;
}

/*
 * Whether the rectangle lies in the output as it does in the image, as when a convolution keeps
 * the image's size. It can then be copied as one run, with few zeros to put back between its rows.
 */
static bool is_shifted_image(const struct window *w, const struct piece *p)
{
	return w->size == sizeof(uint16_t) && w->out.stride[1] == 1 && p->rows && p->step[1] == 1 &&
	       p->from.stride[1] == 1 && p->from.stride[0] == p->step[0] &&
	       p->step[0] - (ptrdiff_t)p->cols <= MAX_GAP;
}

static void copy_shifted(uint16_t *out, const uint16_t *from, const struct piece *p)
{
	size_t pitch = p->step[0], end = p->lead + (p->rows - 1) * pitch + p->cols;

	if (p->lead)
		memset(out, 0, p->lead * sizeof(*out));
	memcpy(out + p->lead, from, (end - p->lead) * sizeof(*out));
	if (end < p->count)
		memset(out + end, 0, (p->count - end) * sizeof(*out));
	for (size_t gap = p->cols; gap < pitch; gap++)
		for (size_t at = p->lead + gap; at < end; at += pitch)
			out[at] = 0;
}

static void copy_strided(const struct window *w, struct qrt_plane out, struct qrt_plane from,
			 const struct piece *p)
{
	static const uint64_t zero;
	ptrdiff_t step = out.stride[1];

	if (step != 1)
		qrt_plane_copy(out, (struct qrt_plane){ (void *)&zero, { 0 } }, 1, p->count,
			       w->size);
	else if (p->rows * p->cols < p->count)
		memset(out.data, 0, p->count * w->size);
	if (!p->rows)
		return;
	out = (struct qrt_plane){ qrt_plane_at(out, 0, p->lead, w->size).data,
				  { p->step[0] * step, p->step[1] * step } };
	qrt_plane_copy(out, from, p->rows, p->cols, w->size);
}

/* Writes a piece to output rows @row, @row + @taps and so on: one tap of each channel. */
static void copy_channels(const struct window *w, const struct piece *p, size_t row, size_t end,
			  size_t taps)
{
	ptrdiff_t channel = (w->param->first_tap + (uint64_t)row) / taps;
	bool shifted = is_shifted_image(w, p);

	for (; row < end; row += taps, channel++) {
		struct qrt_plane out = qrt_plane_at(w->out, row, p->first, w->size), from = p->from;

		if (p->rows)
			from.data = (char *)from.data + channel * w->channel_stride * w->size;
		if (shifted)
			copy_shifted(out.data, from.data, p);
		else
			copy_strided(w, out, from, p);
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
	struct piece piece;

	(void)scratch;
	for (size_t row = first_row; row < first_row + MIN(rows, taps); row++) {
		for (int64_t at = begin; at < end; at += piece.count) {
			piece = find_piece(w, w->param->first_tap + row, at, end);
			copy_channels(w, &piece, row, first_row + rows, taps);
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
		int64_t common = qrt_gcd(p->step[axis], p->spacing[axis]);

		w.period[axis] = p->spacing[axis] / common;
		w.pixel_step[axis] = p->step[axis] / common;
	}
	return qrt_parallel(howmany(w.rows, w.task_rows) * w.tasks_across, window_task, &w);
}
