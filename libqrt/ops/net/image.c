// SPDX-License-Identifier: MIT
/*
 * Convolution and pooling. A command reads an image with its channels innermost, and writes a row
 * for each position. Tensors that lie otherwise go through temporaries.
 */
#include <inttypes.h>

#include "core/error.h"
#include "ops/net/parts.h"
#include "ops/sums.h"

/* Without CONV, the patches are gathered in tiles of about this many elements. */
#define TILE_ELEMENTS ((size_t)1 << 21)

enum {
	N,
	C,
	H,
	W
};

static const struct qrt_function copy;

_Static_assert((int)QRT_NET_MEAN_PADDED == (int)QNPU_POOL_MEAN_PADDED, "in the card's order");

/* @tensor as one of @shape, which has four axes, with a stride of 0 wherever it does not move. */
static struct qrt_tensor spread(const struct qrt_tensor *tensor, const int64_t *shape)
{
	struct qrt_tensor view = qrt_tensor_dense_at(tensor->data, tensor->dtype, 4, shape);
	size_t lead = 4 - tensor->rank;

	for (size_t axis = 0; axis < 4; axis++) {
		bool moves = axis >= lead && tensor->shape[axis - lead] > 1;

		view.strides[axis] = moves ? tensor->strides[axis - lead] : 0;
	}
	return view;
}

static bool has_even_positions(const struct qrt_tensor *t)
{
	return t->shape[H] == 1 || t->shape[W] == 1 || t->strides[H] == t->shape[W] * t->strides[W];
}

/* @matrix, with a row for each position of @t. */
static struct qrt_matrix by_position(struct qrt_matrix matrix, const struct qrt_tensor *t)
{
	return qrt_matrix_at(matrix, 0, t->strides[t->shape[W] > 1 ? W : H], t->strides[C]);
}

/* @t itself if @usable, or else a copy with its channels innermost. */
static struct qrt_tensor copy_unless(struct qrt_recording *rec, bool usable,
				     const struct qrt_tensor *t)
{
	struct qrt_tensor other;

	if (usable)
		return spread(t, t->shape);
	other = qrt_net_temporary(rec, t->dtype, t, true);
	qrt_net_each(rec, copy, &other, t, NULL);
	return other;
}

/* An image with no pixels becomes one pixel that no window reaches. */
static struct qrt_tensor take_image(struct qrt_recording *rec, const struct qrt_tensor *in,
				    const struct qrt_tensor *out,
				    const struct qrt_net_window *window, struct qnpu_sweep *sweep)
{
	bool empty = !in->shape[H] || !in->shape[W];

	*sweep = (struct qnpu_sweep){ .positions_per_row = out->shape[W] };
	for (int i = 0; i < 2; i++) {
		int64_t most =
			MAX(MAX(window->kernel[i], window->stride[i]),
			    MAX(window->dilation[i], MAX(window->padding[i], -window->padding[i])));

		most = MAX(most, MAX(in->shape[H + i], out->shape[H] * out->shape[W]));
		if (most > QNPU_WINDOW_MAX && !rec->status)
			rec->status = qrt_fail(QRT_ERR_LIMIT,
					       "a window or an image spans %" PRId64
					       " pixels, but the limit is %d",
					       most, QNPU_WINDOW_MAX);
		sweep->size[i] = empty ? 1 : in->shape[H + i];
		sweep->kernel[i] = window->kernel[i];
		sweep->step[i] = window->stride[i];
		sweep->dilation[i] = window->dilation[i];
		sweep->origin[i] = empty ? 1 : (int32_t)-window->padding[i];
	}
	if (empty)
		return qrt_record_temporary(rec, in->dtype, 4,
					    (const int64_t[]){ in->shape[N], in->shape[C], 1, 1 });
	return copy_unless(rec, in->shape[C] == 1 || in->strides[C] == 1, in);
}

static struct qrt_matrix read_image(struct qrt_recording *rec, const struct qrt_tensor *image)
{
	return qrt_matrix_at(qrt_record_read(rec, image), 0, image->strides[H], image->strides[W]);
}

/* Without the taps that lie past the image even at the first position, which would count as work. */
static struct qrt_net_window clip(struct qrt_net_window w, const struct qrt_tensor *in)
{
	for (int i = 0; i < 2; i++)
		w.kernel[i] = MIN(w.kernel[i],
				  howmany(MAX(in->shape[H + i] + w.padding[i], 1), w.dilation[i]));
	return w;
}

void qrt_net_pool_at_once(struct qrt_recording *rec, enum qrt_net_pooling pooling,
			  const struct qrt_net_window *window, const struct qrt_tensor *out,
			  const struct qrt_tensor *in)
{
	struct qrt_work work = { .opcode = QNPU_OP_POOL, .param.pool.kind = pooling };
	struct qrt_batch_axis images = { .count = out->shape[N] };
	struct qrt_net_window w = pooling == QRT_NET_MEAN_PADDED ? *window : clip(*window, in);
	struct qrt_tensor image, results;

	image = take_image(rec, in, out, &w, &work.param.pool.sweep);
	results = has_even_positions(out) ? spread(out, out->shape) :
					    qrt_net_temporary(rec, out->dtype, out, true);
	if (rec->status)
		return;
	work.rows = out->shape[H] * out->shape[W];
	work.cols = out->shape[C];
	work.depth = w.kernel[0] * w.kernel[1];
	work.operand[QNPU_OUT] = by_position(qrt_record_write(rec, &results), &results);
	work.operand[QNPU_IN0] = read_image(rec, &image);
	images.stride[QNPU_OUT] = results.strides[N];
	images.stride[QNPU_IN0] = image.strides[N];
	work.batch = &images;
	work.batch_rank = 1;
	qrt_record_work(rec, &work);
	if (results.data != out->data)
		qrt_net_each(rec, copy, out, &results, NULL);
}

/* A convolution of one group of one image, and how its operands move to the others. */
struct convolution {
	struct qrt_work work;
	struct qrt_batch_axis images, groups;
	struct qnpu_sweep sweep;
	size_t channels; /* of a group */
};

static struct qrt_matrix read_filters(struct qrt_recording *rec, const struct qrt_net_product *p,
				      int64_t groups, bool apart)
{
	struct qrt_matrix matrix;
	struct qrt_tensor filters;
	ptrdiff_t step;

	if (p->weights) {
		matrix = qrt_record_slab(rec, &p->weights->values, QNPU_DTYPE_BF16);
		step = p->weights->strides[0];
	} else {
		filters = qrt_record_temporary(rec, QRT_BFLOAT16, 4, p->b->shape);
		qrt_net_lay_out(&filters, qrt_filter_order(filters.shape, groups));
		qrt_net_each(rec, copy, &filters, p->b, NULL);
		matrix = qrt_record_read(rec, &filters);
		step = filters.strides[0];
	}
	return qrt_matrix_at(matrix, 0, step, apart ? groups : 1);
}

/*
 * Gathers the patches of @rows positions, for @count channels that start at @image. Each command
 * takes one tap, so that the terms are in the order in which CONV would sum them.
 */
static void gather(struct qrt_recording *rec, const struct convolution *c,
		   struct qrt_matrix patches, struct qrt_matrix image, size_t count, size_t first,
		   size_t rows)
{
	const struct qnpu_sweep *s = &c->sweep;
	struct qrt_work work = {
		.opcode = QNPU_OP_COPY,
		.flags = QNPU_CMD_WINDOW,
		.rows = count,
		.cols = rows,
		.operand[QNPU_IN0] = image,
		.param.window = { 1,
				  count,
				  { s->size[0], s->size[1] },
				  { 1, 1 },
				  { s->step[0], s->step[1] },
				  { 1, 1 },
				  { 0 },
				  { 1, 1 },
				  s->positions_per_row,
				  0,
				  first },
	};

	for (int64_t tap = 0; tap < (int64_t)s->kernel[0] * s->kernel[1] && !rec->status; tap++) {
		int64_t at[] = { tap / s->kernel[1], tap % s->kernel[1] };

		for (int i = 0; i < 2; i++)
			work.param.window.origin[i] =
				(int32_t)MIN(s->origin[i] + at[i] * s->dilation[i], s->size[i]);
		work.operand[QNPU_OUT] = qrt_matrix_at(patches, tap * c->channels * rows, rows, 1);
		if (count != c->channels)
			work.operand[QNPU_OUT].plane.stride[0] *= c->work.depth;
		qrt_record_work(rec, &work);
	}
}

/* Each operand of @work, moved @count steps along @axis. */
static struct qrt_work move(struct qrt_work work, const struct qrt_batch_axis *axis, size_t count)
{
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		work.operand[i] = qrt_matrix_at(work.operand[i], (ptrdiff_t)count * axis->stride[i],
						work.operand[i].plane.stride[0],
						work.operand[i].plane.stride[1]);
	return work;
}

/* With WINDOW and MATVEC. Groups of one channel are all gathered at once. */
static void convolve_by_patches(struct qrt_recording *rec, const struct convolution *c)
{
	size_t together = c->channels == 1 ? c->groups.count : 1, depth = c->work.depth;
	size_t tile = MIN(c->work.rows, howmany(TILE_ELEMENTS, MAX(together * depth, 1)));
	struct qrt_matrix patches =
		qrt_record_scratch(rec, QNPU_DTYPE_BF16, together * depth, tile);
	struct qrt_batch_axis groups = c->groups, positions = { 0 };

	positions.stride[QNPU_OUT] = c->work.operand[QNPU_OUT].plane.stride[0];
	groups.count = together;
	for (size_t n = 0; n < c->images.count * c->groups.count && !rec->status; n += together) {
		struct qrt_work group = move(move(c->work, &c->images, n / c->groups.count),
					     &c->groups, n % c->groups.count);

		for (size_t first = 0; first < c->work.rows; first += tile) {
			struct qrt_work work = move(group, &positions, first);

			work.rows = MIN(tile, c->work.rows - first);
			if (depth)
				gather(rec, c, patches, group.operand[QNPU_IN0],
				       together * c->channels, first, work.rows);
			work.operand[QNPU_IN0] = qrt_matrix_at(patches, 0, 1, work.rows);
			groups.stride[QNPU_IN0] = depth * work.rows;
			work.batch = &groups;
			work.batch_rank = 1;
			qrt_record_sums(rec, &work);
		}
	}
}

/* The output and the residual have even positions, and MATVEC can take the epilogue if need be. */
static void convolve(struct qrt_recording *rec, const struct qrt_net_product *p,
		     const struct qrt_net_window *window, int64_t groups, bool direct)
{
	const struct qrt_tensor *out = p->out;
	struct convolution c = { .channels = p->a->shape[C] / groups };
	bool apart = c.channels == 1 && out->shape[C] == groups;
	uint16_t opcode = apart ? QNPU_OP_DEPTHWISE : QNPU_OP_CONV;
	struct qrt_tensor image = take_image(rec, p->a, out, window, &c.sweep);
	struct qrt_matrix filters = read_filters(rec, p, groups, apart), *operand = c.work.operand;
	struct qrt_batch_axis batch[2];

	if (rec->status)
		return;
	if (apart && direct)
		groups = 1;
	c.work = qrt_net_product_work(rec, direct ? opcode : QNPU_OP_MATVEC, p);
	c.work.rows = out->shape[H] * out->shape[W];
	c.work.cols = out->shape[C] / groups;
	c.work.depth = c.channels * window->kernel[0] * window->kernel[1];
	operand[QNPU_OUT] = by_position(operand[QNPU_OUT], out);
	operand[QNPU_IN0] = read_image(rec, &image);
	operand[QNPU_IN1] = filters;
	operand[QNPU_IN2].plane.stride[0] = 0;
	c.images = (struct qrt_batch_axis){ out->shape[N], { out->strides[N], image.strides[N] } };
	if (p->residual) {
		operand[QNPU_IN3] = by_position(operand[QNPU_IN3], p->residual);
		c.images.stride[QNPU_IN3] = p->residual->strides[N];
	}
	c.groups.count = groups;
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		c.groups.stride[i] =
			(ptrdiff_t)c.work.cols * operand[i].plane.stride[i != QNPU_IN1];
	c.groups.stride[QNPU_IN0] = c.channels;

	if (!direct) {
		convolve_by_patches(rec, &c);
		return;
	}
	/* A command holds only the last axis, so that is the longer. */
	batch[c.images.count > c.groups.count] = c.images;
	batch[c.images.count <= c.groups.count] = c.groups;
	c.work.param.layer.sweep = c.sweep;
	c.work.batch = batch;
	c.work.batch_rank = 2;
	qrt_record_sums(rec, &c.work);
}

static bool is_pointwise(const struct qrt_net_product *p, const struct qrt_net_window *window)
{
	for (int i = 0; i < 2; i++)
		if (window->kernel[i] != 1 || window->padding[i] ||
		    (p->out->shape[H + i] - 1) * window->stride[i] >= p->a->shape[H + i] ||
		    (window->stride[i] != 1 && p->out->shape[H + i] > 1))
			return false;
	return true;
}

/* A view (N, H, W, C) of as much of @images as @out has. */
static struct qrt_tensor as_pixels(const struct qrt_tensor *images, const struct qrt_tensor *out)
{
	const int64_t *strides = images->strides;

	return (struct qrt_tensor){
		.data = images->data,
		.dtype = images->dtype,
		.rank = 4,
		.shape = { out->shape[N], out->shape[H], out->shape[W], images->shape[C] },
		.strides = { strides[N], strides[H], strides[W], strides[C] },
	};
}

/* Filters of one pixel make a plain product. */
static void multiply_pixels(struct qrt_recording *rec, struct qrt_net_product p)
{
	struct qrt_tensor out = as_pixels(p.out, p.out), a = as_pixels(p.a, p.out), b, residual;

	if (!p.weights) {
		b = qrt_tensor_borrow(p.b);
		b.rank = 2;
		p.b = &b;
	}
	if (p.residual) {
		residual = as_pixels(p.residual, p.out);
		p.residual = &residual;
	}
	p.out = &out;
	p.a = &a;
	qrt_net_multiply(rec, &p);
}

void qrt_net_convolve(struct qrt_recording *rec, const struct qrt_net_product *product,
		      const struct qrt_net_window *window, int64_t groups)
{
	size_t depth = product->a->shape[C] / groups * window->kernel[0] * window->kernel[1];
	struct qrt_net_product p = *product;
	struct qrt_tensor out, residual;
	bool direct;

	if (rec->status || !qrt_tensor_get_count(p.out))
		return;
	out = spread(p.out, p.out->shape);
	p.out = &out;
	if (p.residual) {
		residual = spread(p.residual, out.shape);
		p.residual = &residual;
	}
	if (groups == 1 && is_pointwise(&p, window)) {
		multiply_pixels(rec, p);
		return;
	}

	direct = qrt_net_can_fuse(rec->context, QNPU_CAP_CONV, depth);
	if (!has_even_positions(&out) || (!direct && !qrt_net_suits_matvec(&p))) {
		p = qrt_net_split(rec, product, &out, true);
		convolve(rec, &p, window, groups, direct);
		qrt_net_finish(rec, product, &out);
		return;
	}
	if (p.residual)
		residual = copy_unless(rec, has_even_positions(p.residual), p.residual);
	convolve(rec, &p, window, groups, direct);
}
