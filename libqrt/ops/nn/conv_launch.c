// SPDX-License-Identifier: MIT
/*
 * A convolution as commands. For one tile of positions at a time, a windowed COPY gathers the
 * patches into scratch memory, and a MATVEC multiplies them by the filters of a group.
 */
#include "ops/nn/conv.h"

/* A tile's patches should still be in cache when they are multiplied... */
#define TILE_ELEMENTS ((size_t)1 << 19)
/* ...but each tile reads all the filters, so it has this many positions if memory allows. */
#define MIN_TILE_POSITIONS 512
#define MAX_TILE_ELEMENTS ((size_t)1 << 22)
/* Tiles are a multiple of this wide, as the engine's panels are. */
#define TILE_ALIGNMENT 32
/* Images with fewer positions share a tile. */
#define SMALL_IMAGE 128

struct plan {
	const struct qrt_conv *conv;
	struct qrt_launch launch;
	struct qrt_op product; /* with the kernels and the bias of the first group */
	struct qrt_matrix images, out;
	struct qrt_matrix patches; /* absent if the image is its own patches */
	struct qrt_matrix shared; /* the results of a tile that several images share */
	size_t positions; /* in one image */
	size_t tile_images, tile_positions;
	size_t depth;
};

/* Either a range of positions in one image, or several whole images. */
struct tile {
	size_t group, image, images, position, positions;
};

/* Whether each position's patch is one pixel, and a channel's pixels are evenly spaced. */
static bool is_pointwise(const struct qrt_conv *conv)
{
	const int64_t *shape = conv->images.shape, *strides = conv->images.strides;
	const struct qnpu_window *w = &conv->window;

	for (int i = 0; i < 2; i++)
		if (w->kernel[i] != 1 || w->step[i] != 1 || w->spacing[i] != 1 || w->origin[i] ||
		    conv->shape[2 + i] != shape[2 + i])
			return false;
	return shape[2] == 1 || strides[2] == shape[3] * strides[3];
}

/* The tiles do not depend on the threads or on the device, so neither do the bits. */
static void plan_tiles(struct plan *p)
{
	const struct qrt_conv *conv = p->conv;
	size_t most = MAX(TILE_ELEMENTS / MAX(p->depth, 1), MIN_TILE_POSITIONS), cols;

	p->tile_images = 1;
	p->tile_positions = p->positions;
	if (!p->depth)
		return;

	most = MAX(MIN(most, MAX_TILE_ELEMENTS / p->depth), 1);
	if (p->positions < SMALL_IMAGE) {
		cols = MIN(most, MAX_TILE_ELEMENTS / conv->filters);
		p->tile_images = MIN(MAX(cols / p->positions, 1), (size_t)conv->shape[0]);
	}
	if (p->tile_images == 1 && is_pointwise(conv))
		return;

	cols = howmany(p->positions, howmany(p->positions, most));
	if (cols > TILE_ALIGNMENT)
		cols = roundup(cols, TILE_ALIGNMENT);
	p->tile_positions = MIN(cols, p->positions);
	cols = p->tile_images * p->tile_positions;
	p->patches = qrt_launch_scratch(&p->launch, QNPU_DTYPE_BF16, p->depth, cols);
	if (p->tile_images > 1)
		p->shared = qrt_launch_scratch(&p->launch, QNPU_DTYPE_BF16, conv->filters, cols);
}

/* The tile's group of channels in its image number @n. */
static struct qrt_matrix input_of(const struct plan *p, const struct tile *t, size_t n)
{
	const int64_t *strides = p->conv->images.strides;
	ptrdiff_t image = t->image + n, channel = t->group * p->conv->window.channels;

	return qrt_matrix_at(p->images, image * strides[0] + channel * strides[1], strides[2],
			     strides[3]);
}

static struct qrt_matrix output_of(const struct plan *p, const struct tile *t, size_t n)
{
	size_t channel = ((t->image + n) * p->conv->groups + t->group) * p->conv->filters;

	return qrt_matrix_at(p->out, channel * p->positions + t->position, p->positions, 1);
}

/* Returns the patches, with a row for each position. */
static struct qrt_matrix gather(struct plan *p, const struct tile *t)
{
	const int64_t *strides = p->conv->images.strides;
	size_t cols = t->images * t->positions;
	struct qrt_op op = {
		.opcode = QNPU_OP_COPY,
		.flags = QNPU_CMD_WINDOW,
		.rows = p->depth,
		.cols = t->positions,
		.param.window = p->conv->window,
	};

	if (!p->patches.plane.data)
		return qrt_matrix_at(input_of(p, t, 0), 0, strides[3], strides[1]);

	op.param.window.first_position = t->position;
	for (size_t n = 0; n < t->images; n++) {
		op.operand[QNPU_OUT] = qrt_matrix_at(p->patches, n * t->positions, cols, 1);
		op.operand[QNPU_IN0] = input_of(p, t, n);
		qrt_launch_emit(&p->launch, &op);
	}
	return qrt_matrix_at(p->patches, 0, 1, cols);
}

static void scatter(struct plan *p, const struct tile *t)
{
	struct qrt_op op = { .opcode = QNPU_OP_COPY,
			     .rows = p->conv->filters,
			     .cols = t->positions };

	for (size_t n = 0; n < t->images; n++) {
		op.operand[QNPU_OUT] = output_of(p, t, n);
		op.operand[QNPU_IN0] =
			qrt_matrix_at(p->shared, n * t->positions, t->images * t->positions, 1);
		qrt_launch_emit(&p->launch, &op);
	}
}

static void emit_tile(struct plan *p, const struct tile *t)
{
	const struct qrt_conv *conv = p->conv;
	struct qrt_op op = p->product;
	struct qrt_matrix *operand = op.operand;
	ptrdiff_t bias_stride = operand[QNPU_IN2].plane.stride[1];
	ptrdiff_t first_filter = t->group * conv->filters;

	op.rows = conv->filters;
	op.cols = t->images * t->positions;
	op.depth = p->depth;
	operand[QNPU_OUT] = t->images > 1 ? qrt_matrix_at(p->shared, 0, op.cols, 1) :
					    output_of(p, t, 0);
	operand[QNPU_IN0] = qrt_matrix_at(operand[QNPU_IN0], t->group * conv->group_stride,
					  conv->filter_stride, 1);
	operand[QNPU_IN1] = gather(p, t);
	operand[QNPU_IN2] =
		qrt_matrix_at(operand[QNPU_IN2], first_filter * bias_stride, bias_stride, 0);
	qrt_launch_emit(&p->launch, &op);
	if (t->images > 1)
		scatter(p, t);
}

enum qrt_status qrt_conv_launch(struct qrt_context *context, const struct qrt_conv *conv,
				const struct qrt_tensor *out)
{
	struct plan p = {
		.conv = conv,
		.positions = conv->shape[2] * conv->shape[3],
		/* An image with no pixels is all padding. */
		.depth = qrt_tensor_get_count(&conv->images) ? conv->taps : 0,
	};
	size_t batch = conv->shape[0];
	struct tile t;

	qrt_launch_begin(&p.launch, context);
	p.product = qrt_epilogue_matvec(&p.launch, &conv->epilogue);
	p.product.operand[QNPU_IN0] = qrt_launch_read(&p.launch, conv->kernels);
	p.images = qrt_launch_read(&p.launch, &conv->images);
	p.out = qrt_launch_write(&p.launch, out);
	plan_tiles(&p);

	for (t.image = 0; t.image < batch && !p.launch.status; t.image += t.images) {
		t.images = MIN(p.tile_images, batch - t.image);
		for (t.group = 0; t.group < conv->groups; t.group++) {
			for (t.position = 0; t.position < p.positions; t.position += t.positions) {
				t.positions = MIN(p.tile_positions, p.positions - t.position);
				emit_tile(&p, &t);
			}
		}
	}
	return qrt_launch_end(&p.launch);
}
