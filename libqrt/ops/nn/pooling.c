// SPDX-License-Identifier: MIT
/* Pools, on the host. A task makes some rows of the result for a group of channels. */
#include "kernels/pooling.h"

#include <string.h>

#include "ops/nn/parts.h"

/* Rows are taken in pieces of this many pixels, of the input and of the result. */
#define PIECE 1024
#define TASK_PIXELS 2048
/* A float32 total drifts as it grows, so it moves to a double after this many pieces. */
#define CARRY_PIECES 256

/* Where the windows lie along one axis. */
struct axis {
	int64_t size, count; /* of the input and of the result */
	int64_t kernel, stride, padding; /* all 0 if the pool is adaptive */
};

struct pool {
	enum qrt_pooling pooling;
	struct axis axis[2];
	struct qrt_tensor images;
	uint16_t *out;
	size_t channels, task_rows, tasks_down, tasks_deep;
};

struct workspace {
	struct qrt_totals totals[PIECE];
	uint16_t pixels[PIECE * QRT_POOL_LANES];
	struct qrt_run windows[PIECE], runs[PIECE];
	float divisors[PIECE];
	double carried[PIECE][QRT_POOL_LANES];
	size_t pieces; /* that have been summed for this strip */
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

/* Some neighbours in one row of the result, in a group of channels. */
struct strip {
	const uint16_t *in; /* the first channel of each */
	uint16_t *out;
	size_t channels, col, cols;
};

static struct qrt_run window_at(const struct axis *a, int64_t index)
{
	int64_t first = index * a->stride - a->padding;

	if (!a->kernel)
		return (struct qrt_run){ index * a->size / a->count,
					 howmany((index + 1) * a->size, a->count) };
	return (struct qrt_run){ MAX(first, 0), MIN(first + a->kernel, a->size) };
}

static enum qrt_fold fold_of(const struct pool *p)
{
	if (p->pooling == QRT_POOLING_MAX)
		return QRT_FOLD_MAX;
	return qrt_is_stepwise() ? QRT_FOLD_SUM_IN_ORDER : QRT_FOLD_SUM;
}

static void carry_totals(struct workspace *ws, size_t count)
{
	if (ws->pieces == CARRY_PIECES)
		memset(ws->carried, 0, count * sizeof(*ws->carried));
	for (size_t i = 0; i < count; i++)
		for (size_t c = 0; c < QRT_POOL_LANES; c++)
			ws->carried[i][c] += ws->totals[i].lane[c];
	memset(ws->totals, 0, count * sizeof(*ws->totals));
}

static void add_carried(struct workspace *ws, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t c = 0; c < QRT_POOL_LANES; c++)
			ws->totals[i].lane[c] = (float)(ws->carried[i][c] + ws->totals[i].lane[c]);
}

static void fold_row(const struct pool *p, const struct strip *s, ptrdiff_t y, bool first,
		     struct workspace *ws)
{
	const int64_t *strides = p->images.strides;
	struct qrt_plane row = { (void *)(s->in + y * strides[2]), { strides[3], strides[1] } };
	uint32_t end = ws->windows[s->cols - 1].end;

	for (uint32_t x = ws->windows[0].first; x < end; x += PIECE, first = false) {
		uint32_t stop = MIN(x + PIECE, end);

		for (size_t i = 0; i < s->cols; i++) {
			ws->runs[i].first = MAX(ws->windows[i].first, x) - x;
			ws->runs[i].end = MAX(MIN(ws->windows[i].end, stop), x) - x;
		}
		qrt_plane_copy(qrt_plane_dense(ws->pixels, QRT_POOL_LANES),
			       qrt_plane_at(row, x, 0, 2), stop - x, s->channels, 2);
		qrt_pooling_kernels()->fold(fold_of(p), ws->totals, ws->pixels, ws->runs, s->cols,
					    first);
		if (fold_of(p) == QRT_FOLD_SUM && ++ws->pieces % CARRY_PIECES == 0)
			carry_totals(ws, s->cols);
	}
}

static void pool_strip(const struct pool *p, const struct strip *s, size_t row,
		       struct workspace *ws)
{
	int64_t area = p->pooling == QRT_POOLING_AVERAGE ? p->axis[0].kernel * p->axis[1].kernel :
							   0;
	struct qrt_plane out = { s->out + row * p->axis[1].count + s->col,
				 { 1, p->axis[0].count * p->axis[1].count } };
	struct qrt_run rows = window_at(&p->axis[0], row);
	bool averages = p->pooling != QRT_POOLING_MAX;

	ws->pieces = 0;
	for (size_t y = rows.first; y < rows.end; y++)
		fold_row(p, s, y, y == rows.first, ws);
	if (ws->pieces >= CARRY_PIECES)
		add_carried(ws, s->cols);
	for (size_t i = 0; averages && i < s->cols; i++) {
		int64_t width = ws->windows[i].end - ws->windows[i].first;

		ws->divisors[i] = (float)(area ? area : width * (rows.end - rows.first));
	}
	qrt_pooling_kernels()->finish(ws->pixels, ws->totals, averages ? ws->divisors : NULL,
				      s->cols);
	qrt_plane_copy(out, qrt_plane_dense(ws->pixels, QRT_POOL_LANES), s->cols, s->channels, 2);
}

static void pool_task(void *arg, size_t task, void *scratch)
{
	const struct pool *p = arg;
	size_t height = p->axis[0].count, width = p->axis[1].count;
	size_t first_row = task % p->tasks_down * p->task_rows;
	ptrdiff_t channel = task / p->tasks_down % p->tasks_deep * QRT_POOL_LANES;
	ptrdiff_t image = task / p->tasks_down / p->tasks_deep;
	struct workspace *ws = scratch;
	struct strip s = {
		.in = (const uint16_t *)p->images.data + image * p->images.strides[0] +
		      channel * p->images.strides[1],
		.out = p->out + (image * p->channels + channel) * height * width,
		.channels = MIN(QRT_POOL_LANES, p->channels - channel),
	};

	for (; s.col < width; s.col += s.cols) {
		s.cols = MIN(PIECE, width - s.col);
		for (size_t i = 0; i < s.cols; i++)
			ws->windows[i] = window_at(&p->axis[1], s.col + i);
		for (size_t row = first_row; row < MIN(first_row + p->task_rows, height); row++)
			pool_strip(p, &s, row, ws);
	}
}

static enum qrt_status place_windows(struct pool *p, const struct qrt_layer *layer)
{
	const int64_t *size = p->images.shape + 2, *padding = layer->padding, *kernel = layer->size;
	int64_t padded[] = { size[0] + 2 * padding[0], size[1] + 2 * padding[1] };

	for (int i = 0; i < 2; i++) {
		if (padding[i] > kernel[i] / 2)
			return qrt_fail(QRT_ERR_ARGUMENT,
					"padding is %s, but must be at most half of kernel_size %s",
					qrt_shape_text(2, padding), qrt_shape_text(2, kernel));
		if (kernel[i] > padded[i])
			return qrt_fail(QRT_ERR_SHAPE,
					"kernel_size is %s, but the padded image only %s",
					qrt_shape_text(2, kernel), qrt_shape_text(2, padded));
		p->axis[i] = (struct axis){ size[i], (padded[i] - kernel[i]) / layer->stride[i] + 1,
					    kernel[i], layer->stride[i], padding[i] };
	}
	return QRT_OK;
}

static enum qrt_status plan(const struct qrt_layer *layer, struct pool *p)
{
	bool adaptive = layer->type == &qrt_layer_adaptive_pool;
	enum qrt_status status = qrt_layer_images(layer->in[0], &p->images);

	if (status)
		return status;
	p->pooling = layer->pooling;
	if (p->pooling > QRT_POOLING_AVERAGE_UNPADDED)
		return qrt_fail(QRT_ERR_ARGUMENT, "pooling is %u, which is no enum qrt_pooling",
				p->pooling);
	if (!p->images.shape[2] || !p->images.shape[3])
		return qrt_fail(QRT_ERR_SHAPE,
				"features has shape %s, but a pool needs images of at least (1, 1)",
				qrt_tensor_text(layer->in[0]));
	if (adaptive) {
		for (int i = 0; i < 2; i++)
			p->axis[i] =
				(struct axis){ p->images.shape[2 + i], .count = layer->size[i] };
		return qrt_layer_expect_pair(layer->size, "output_size", 0);
	}
	status = qrt_layer_expect_pair(layer->size, "kernel_size", 1);
	if (!status)
		status = qrt_layer_expect_pair(layer->stride, "stride", 1);
	if (!status)
		status = qrt_layer_expect_pair(layer->padding, "padding", 0);
	return status ? status : place_windows(p, layer);
}

static enum qrt_status pool_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	struct pool p;
	enum qrt_status status = plan(layer, &p);

	if (status)
		return status;
	return qrt_layer_shape_like(layer, 2, (int64_t[]){ p.axis[0].count, p.axis[1].count },
				    shape);
}

static void pool_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			const struct qrt_tensor *out)
{
	struct pool p = { .out = out->data };
	size_t batch, row_pixels;

	rec->status = plan(layer, &p);
	if (rec->status)
		return;
	batch = p.images.shape[0];
	p.channels = p.images.shape[1];
	/* Where the images' channels follow each other evenly, a group may span images. */
	if (p.images.strides[0] == p.images.shape[1] * p.images.strides[1]) {
		p.channels *= batch;
		batch = 1;
	}
	row_pixels = howmany(p.axis[0].size, p.axis[0].count) * p.axis[1].size;
	p.task_rows = howmany(TASK_PIXELS, row_pixels);
	p.tasks_down = howmany(p.axis[0].count, p.task_rows);
	p.tasks_deep = howmany(p.channels, QRT_POOL_LANES);
	qrt_record_tasks(rec, batch * p.tasks_deep * p.tasks_down, pool_task, &p, sizeof(p));
}

const struct qrt_layer_type qrt_layer_pool = { 0, pool_shape, pool_record };
const struct qrt_layer_type qrt_layer_adaptive_pool = { 0, pool_shape, pool_record };

enum qrt_status qrt_nn_pool2d(struct qrt_context *context, const struct qrt_tensor *features,
			      enum qrt_pooling pooling, const int64_t kernel_size[2],
			      const struct qrt_pool2d_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);
	struct qrt_layer layer = { &qrt_layer_pool, { features }, .pooling = pooling };
	struct qrt_pool2d_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");

	if (status || !kernel_size)
		return status ? status : qrt_fail_null("kernel_size");
	for (int i = 0; i < 2; i++) {
		layer.size[i] = kernel_size[i];
		layer.stride[i] = opt.stride[i] ? opt.stride[i] : kernel_size[i];
		layer.padding[i] = opt.padding[i];
	}
	return qrt_layer_run(context, &layer, out);
}

enum qrt_status qrt_nn_adaptive_pool2d(struct qrt_context *context,
				       const struct qrt_tensor *features, enum qrt_pooling pooling,
				       const int64_t output_size[2], struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);
	struct qrt_layer layer = { &qrt_layer_adaptive_pool, { features }, .pooling = pooling };

	if (!output_size)
		return qrt_fail_null("output_size");
	layer.size[0] = output_size[0];
	layer.size[1] = output_size[1];
	return qrt_layer_run(context, &layer, out);
}
