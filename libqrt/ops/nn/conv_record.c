// SPDX-License-Identifier: MIT
/*
 * A convolution as commands. For one tile of positions at a time, a windowed COPY gathers the
 * patches into scratch memory, and a MATVEC multiplies them by the filters of a group.
 *
 * With a stride, most of a transposed convolution's patch would be the zeros between the pixels.
 * So its result is made in phases: the positions that lie a whole number of strides apart all meet
 * pixels at the same few taps, and are an ordinary convolution with those.
 */
#include <stdlib.h>

#include "ops/nn/conv.h"
#include "ops/sums.h"

/* A tile's patches should still be in cache when they are multiplied... */
#define TILE_ELEMENTS ((size_t)1 << 19)
/* ...but each tile reads all the filters, so it has this many positions if memory allows. */
#define MIN_TILE_POSITIONS 512
#define MAX_TILE_ELEMENTS ((size_t)1 << 22)
/* Tiles are a multiple of this wide, as the engine's panels are. */
#define TILE_ALIGNMENT 32
/* Images with fewer positions share a tile. */
#define SMALL_IMAGE 128
/* Picking out a phase's weights pays only if they serve this many positions of the batch. */
#define MIN_PHASE_POSITIONS 64

/* The positions that share a window: all of them, unless the plan has a period. */
struct phase {
	struct qnpu_window window;
	int64_t first_position[2], first_tap[2];
	size_t positions; /* in one image */
	size_t depth;
};

struct plan {
	const struct qrt_conv *conv;
	struct qrt_recording *rec;
	struct qrt_work product; /* with the kernels and the bias of the first group */
	struct qrt_matrix images, out;
	struct qrt_matrix patches; /* absent if the image is its own patches */
	struct qrt_matrix results; /* of a tile, if they are not a matrix of the output */
	struct qrt_matrix picked; /* the phase's weights; absent if there is one phase */
	int64_t period[2], tap_period[2]; /* between a phase's positions, and between its taps */
	struct phase phase;
	size_t tile_images, tile_positions;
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
static void plan_tiles(struct plan *p, size_t positions, size_t depth)
{
	const struct qrt_conv *conv = p->conv;
	size_t most = MAX(TILE_ELEMENTS / MAX(depth, 1), MIN_TILE_POSITIONS), cols;
	bool phased = p->picked.plane.data;

	p->tile_images = 1;
	p->tile_positions = positions;
	if (!depth)
		return;

	most = MIN(most, MAX_TILE_ELEMENTS / depth);
	if (phased || positions < SMALL_IMAGE)
		most = MIN(most, MAX_TILE_ELEMENTS / conv->filters);
	most = MAX(most, 1);
	if (positions < SMALL_IMAGE)
		p->tile_images = MIN(MAX(most / positions, 1), (size_t)conv->shape[0]);
	if (p->tile_images == 1 && is_pointwise(conv))
		return;

	cols = howmany(positions, howmany(positions, most));
	if (cols > TILE_ALIGNMENT)
		cols = roundup(cols, TILE_ALIGNMENT);
	p->tile_positions = MIN(cols, positions);
	cols = p->tile_images * p->tile_positions;
	p->patches = qrt_record_scratch(p->rec, QNPU_DTYPE_BF16, depth, cols);
	if (phased || p->tile_images > 1)
		p->results = qrt_record_scratch(p->rec, p->out.dtype, conv->filters, cols);
}

/* Sets the periods, and sizes the scratch memory for the largest phase. */
static void plan_phases(struct plan *p)
{
	const struct qrt_conv *conv = p->conv;
	const struct qnpu_window *w = &conv->window;
	size_t positions = 1, fewest = conv->shape[0], depth = w->channels;

	for (int i = 0; i < 2; i++) {
		p->period[i] = w->spacing[i];
		p->tap_period[i] = p->period[i] / qrt_gcd(p->period[i], abs(w->dilation[i]));
		positions *= howmany(conv->shape[2 + i], p->period[i]);
		fewest *= conv->shape[2 + i] / p->period[i];
		depth *= howmany(w->kernel[i], p->tap_period[i]);
	}
	if (p->phase.depth && p->period[0] * p->period[1] > 1 && fewest >= MIN_PHASE_POSITIONS &&
	    depth * conv->shape[1] <= MAX_TILE_ELEMENTS) {
		p->picked = qrt_record_scratch(p->rec, QNPU_DTYPE_BF16, conv->shape[1], depth);
		plan_tiles(p, positions, depth);
		return;
	}
	p->period[0] = 1;
	p->period[1] = 1;
	plan_tiles(p, p->phase.positions, p->phase.depth);
}

/* The phase whose first position is pixel [@y][@x] of the result. It may have no taps. */
static struct phase find_phase(const struct plan *p, int64_t y, int64_t x)
{
	struct phase phase = { .window = p->conv->window, .first_position = { y, x } };
	struct qnpu_window *w = &phase.window;
	int64_t size[2];

	for (int i = 0; i < 2; i++) {
		int64_t at = w->origin[i] + phase.first_position[i], k = 0;

		for (; k < w->kernel[i] && at % p->period[i]; k++)
			at += w->dilation[i];
		phase.first_tap[i] = k;
		size[i] = howmany(p->conv->shape[2 + i] - phase.first_position[i], p->period[i]);
		w->kernel[i] = howmany(w->kernel[i] - k, p->tap_period[i]);
		w->dilation[i] = (int32_t)(w->dilation[i] * p->tap_period[i] / p->period[i]);
		w->origin[i] = (int32_t)(at / p->period[i]);
		w->spacing[i] = 1;
	}
	w->positions_per_row = size[1];
	phase.positions = size[0] * size[1];
	phase.depth = (size_t)w->channels * w->kernel[0] * w->kernel[1];
	return phase;
}

/* Each command takes one tap for every pair of an input and an output channel. */
static void pick_weights(struct plan *p)
{
	const struct phase *phase = &p->phase;
	const uint32_t *all = p->conv->window.kernel, *some = phase->window.kernel;
	size_t taps = (size_t)some[0] * some[1];
	struct qrt_work work = {
		.opcode = QNPU_OP_COPY,
		.rows = 1,
		.cols = p->conv->shape[1] * phase->window.channels,
	};

	for (size_t tap = 0; tap < taps; tap++) {
		size_t ky = phase->first_tap[0] + tap / some[1] * p->tap_period[0];
		size_t kx = phase->first_tap[1] + tap % some[1] * p->tap_period[1];

		work.operand[QNPU_OUT] = qrt_matrix_at(p->picked, tap, 0, taps);
		work.operand[QNPU_IN0] = qrt_matrix_at(p->product.operand[QNPU_IN0],
						       ky * all[1] + kx, 0,
						       (ptrdiff_t)all[0] * all[1]);
		qrt_record_work(p->rec, &work);
	}
}

static struct qrt_matrix filters_of(const struct plan *p, const struct tile *t)
{
	const struct qrt_conv *conv = p->conv;
	struct qrt_matrix weights = p->picked.plane.data ? p->picked : p->product.operand[QNPU_IN0];

	return qrt_matrix_at(weights, t->group * conv->group_step * p->phase.depth,
			     conv->filter_step * p->phase.depth, 1);
}

/* The tile's group of channels in its first image. */
static struct qrt_matrix input_of(const struct plan *p, const struct tile *t)
{
	const int64_t *strides = p->conv->images.strides;
	ptrdiff_t image = t->image, channel = t->group * p->conv->window.channels;

	return qrt_matrix_at(p->images, image * strides[0] + channel * strides[1], strides[2],
			     strides[3]);
}

/* Where the results of the tile's first image go, from one of the phase's positions on. */
static struct qrt_matrix output_of(const struct plan *p, const struct tile *t, size_t position)
{
	const int64_t *shape = p->conv->shape, *first = p->phase.first_position;
	size_t channel = (t->image * p->conv->groups + t->group) * p->conv->filters;
	size_t y = first[0] + position / p->phase.window.positions_per_row * p->period[0];
	size_t x = first[1] + position % p->phase.window.positions_per_row * p->period[1];

	return qrt_matrix_at(p->out, (channel * shape[2] + y) * shape[3] + x, shape[2] * shape[3],
			     p->period[1]);
}

/* Returns the patches, with a row for each position. */
static struct qrt_matrix gather(struct plan *p, const struct tile *t)
{
	const int64_t *strides = p->conv->images.strides;
	size_t cols = t->images * t->positions;
	struct qrt_work work = {
		.opcode = QNPU_OP_COPY,
		.flags = QNPU_CMD_WINDOW,
		.rows = p->phase.depth,
		.cols = t->positions,
		.param.window = p->phase.window,
		.batch_rank = 1,
		.batch = &(struct qrt_batch_axis){ t->images, { t->positions, strides[0] } },
	};

	if (!p->patches.plane.data)
		return qrt_matrix_at(input_of(p, t), 0, strides[3], strides[1]);

	work.param.window.first_position = t->position;
	work.operand[QNPU_OUT] = qrt_matrix_at(p->patches, 0, cols, 1);
	work.operand[QNPU_IN0] = input_of(p, t);
	qrt_record_work(p->rec, &work);
	return qrt_matrix_at(p->patches, 0, 1, cols);
}

static void scatter(struct plan *p, const struct tile *t)
{
	/* This many positions lie evenly in the output. */
	size_t run = p->picked.plane.data ? p->phase.window.positions_per_row : p->phase.positions;
	const int64_t *shape = p->conv->shape;
	struct qrt_batch_axis images = { t->images,
					 { shape[1] * shape[2] * shape[3], t->positions } };
	struct qrt_work work = { QNPU_OP_COPY, .rows = p->conv->filters, .batch_rank = 1,
				 .batch = &images };

	for (size_t at = 0; at < t->positions; at += work.cols) {
		work.cols = MIN(t->positions - at, run - (t->position + at) % run);
		work.operand[QNPU_OUT] = output_of(p, t, t->position + at);
		work.operand[QNPU_IN0] = qrt_matrix_at(p->results, at, t->images * t->positions, 1);
		qrt_record_work(p->rec, &work);
	}
}

/* Some cards take a product's second factor for its weights, as an analog model of version 2 does. */
static bool wants_filters_second(const struct qrt_context *context)
{
	const struct qrt_analog *model = qrt_settings()->config.analog;

	return context->info.caps & QNPU_CAP_WEIGHTS_IN1 || (model && model->version > 1);
}

static void swap_factors(struct qrt_work *work)
{
	struct qrt_work given = *work;

	work->rows = given.cols;
	work->cols = given.rows;
	work->operand[QNPU_IN0] = given.operand[QNPU_IN1];
	work->operand[QNPU_IN1] = given.operand[QNPU_IN0];
	work->operand[QNPU_OUT].plane = qrt_plane_transpose(given.operand[QNPU_OUT].plane);
	work->operand[QNPU_IN2].plane = qrt_plane_transpose(given.operand[QNPU_IN2].plane);
}

static void emit_tile(struct plan *p, const struct tile *t)
{
	const struct qrt_conv *conv = p->conv;
	struct qrt_work work = p->product;
	struct qrt_matrix *operand = work.operand;
	ptrdiff_t bias_stride = operand[QNPU_IN2].plane.stride[1];
	ptrdiff_t first_filter = t->group * conv->filters;

	work.rows = conv->filters;
	work.cols = t->images * t->positions;
	work.depth = p->phase.depth;
	operand[QNPU_OUT] = p->results.plane.data ? qrt_matrix_at(p->results, 0, work.cols, 1) :
						    output_of(p, t, t->position);
	operand[QNPU_IN0] = filters_of(p, t);
	operand[QNPU_IN1] = gather(p, t);
	operand[QNPU_IN2] =
		qrt_matrix_at(operand[QNPU_IN2], first_filter * bias_stride, bias_stride, 0);
	if (wants_filters_second(p->rec->context))
		swap_factors(&work);
	qrt_record_sums(p->rec, &work);
	if (p->results.plane.data)
		scatter(p, t);
}

static void emit_phase(struct plan *p)
{
	size_t batch = p->conv->shape[0], positions = p->phase.positions;
	struct tile t;

	for (t.image = 0; t.image < batch && !p->rec->status; t.image += t.images) {
		t.images = MIN(p->tile_images, batch - t.image);
		for (t.group = 0; t.group < p->conv->groups; t.group++) {
			for (t.position = 0; t.position < positions; t.position += t.positions) {
				t.positions = MIN(p->tile_positions, positions - t.position);
				emit_tile(p, &t);
			}
		}
	}
}

void qrt_conv_record(struct qrt_recording *rec, const struct qrt_conv *conv,
		     struct qrt_work product, const struct qrt_tensor *out)
{
	struct plan p = {
		.conv = conv,
		.rec = rec,
		.product = product,
		.phase = {
			.window = conv->window,
			.positions = conv->shape[2] * conv->shape[3],
			/* An image with no pixels is all padding. */
			.depth = qrt_tensor_get_count(&conv->images) ? conv->taps : 0,
		},
	};

	p.product.operand[QNPU_IN0] = qrt_record_read(rec, conv->kernels);
	p.images = qrt_record_read(rec, &conv->images);
	p.out = qrt_record_write(rec, out);
	plan_phases(&p);

	for (int64_t i = 0; i < p.period[0] * p.period[1] && !rec->status; i++) {
		if (p.picked.plane.data) {
			p.phase = find_phase(&p, i / p.period[1], i % p.period[1]);
			pick_weights(&p);
		}
		emit_phase(&p);
	}
}
