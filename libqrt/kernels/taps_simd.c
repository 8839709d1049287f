// SPDX-License-Identifier: MIT
#include "kernels/taps.h"

#include "kernels/simd_finish.h"

#define STEP ((size_t)VLEN_BF16)
/* Positions that share each load of the weights, and whose sums hide each other's latency. */
#define TILE 4
#define SLIDE (VREGISTERS > 16 ? 7 : 4)
#define MAX_SLIDE_WIDTH 7

/* Two vectors of channels. From bfloat16 they are the even and the odd ones, which is cheapest. */
static ALWAYS_INLINE void load_channels(vf32 v[2], const void *src, size_t size, size_t count)
{
	if (size == 2) {
		vu32 pairs = vload_some(src, 2 * count);

		v[0] = vbf16_even(pairs);
		v[1] = vbf16_odd(pairs);
	} else {
		vload_reals(v, src, 4, count);
	}
}

static ALWAYS_INLINE vf32 take(enum qrt_tap_op op, vf32 result, vf32 x, vf32 weight)
{
	switch (op) {
	case QRT_TAP_PRODUCT:
		return vaccumulate(x, weight, result);
	case QRT_TAP_STEPWISE:
		return result + vbf16_round(x * weight);
	case QRT_TAP_SUM:
		return result + x;
	default:
		/* NOLINTNEXTLINE(misc-redundant-expression): a lane of all ones is a NaN */
		return (vf32)((vi32)vmax(x, result) | (x != x));
	}
}

/* Undoes the order in which a tile stored its results. */
static void resume(vf32 v[2], const float *results, size_t size)
{
	for (size_t i = 0; i < STEP; i++)
		v[size == 2 ? i % 2 : i / VLEN][size == 2 ? i / 2 : i % VLEN] = results[i];
}

static ALWAYS_INLINE void run_tile(enum qrt_tap_op op, size_t size, size_t height,
				   const struct qrt_taps *t, size_t position, size_t channel,
				   size_t count)
{
	const char *const *pixels = t->pixels + position * t->taps;
	float *results = qrt_plane_at(t->results, position, channel, sizeof(float)).data;
	vf32 tile[TILE][2], x[2], w[2] = { 0 };

	UNROLL
	for (size_t i = 0; i < height; i++) {
		vf32 start[2] = { vsplat(op == QRT_TAP_MAX ? -INFINITY : 0) };

		start[1] = start[0];
		if (__builtin_expect(!t->first, false))
			resume(start, results + i * t->results.stride[0], size);
		tile[i][0] = start[0];
		tile[i][1] = start[1];
	}
	for (size_t k = 0; k < t->taps; k++) {
		if (op == QRT_TAP_PRODUCT || op == QRT_TAP_STEPWISE)
			load_channels(w,
				      (uint16_t *)qrt_plane_at(t->weights, k, 0, 2).data + channel,
				      2, count);
		UNROLL
		for (size_t i = 0; i < height; i++) {
			load_channels(x, pixels[i * t->taps + k] + channel * size, size, count);
			tile[i][0] = take(op, tile[i][0], x[0], w[0]);
			tile[i][1] = take(op, tile[i][1], x[1], w[1]);
		}
	}
	UNROLL
	for (size_t i = 0; i < height; i++, results += t->results.stride[0]) {
		if (size == 2)
			vzip_f32(tile[i], tile[i][0], tile[i][1]);
		vstore(results, (vu32)tile[i][0]);
		vstore(results + VLEN, (vu32)tile[i][1]);
	}
}

/* @t is a copy, which the compiler knows that the stores leave alone. */
static ALWAYS_INLINE void run_tiles(enum qrt_tap_op op, size_t size, const struct qrt_taps t)
{
	/* Fresh results can be made twice, which is cheaper than a part of a tile. */
	size_t tiled = t.first && t.positions >= TILE ? t.positions : t.positions / TILE * TILE;
	size_t whole = t.first && t.channels >= STEP ? t.channels : t.channels / STEP * STEP;

	for (size_t i = 0; i < tiled; i += TILE)
		for (size_t c = 0; c < whole; c += STEP)
			run_tile(op, size, TILE, &t, MIN(i, tiled - TILE), MIN(c, whole - STEP),
				 STEP);
	for (size_t i = 0; i < t.positions; i++)
		for (size_t c = i < tiled ? whole : 0; c < t.channels; c += STEP)
			run_tile(op, size, 1, &t, i, c, MIN(STEP, t.channels - c));
}

static void reduce(const struct qrt_taps *t)
{
	if (t->op == QRT_TAP_PRODUCT)
		run_tiles(QRT_TAP_PRODUCT, 2, *t);
	else if (t->op == QRT_TAP_STEPWISE)
		run_tiles(QRT_TAP_STEPWISE, 2, *t);
	else if (t->op == QRT_TAP_SUM)
		run_tiles(QRT_TAP_SUM, t->size, *t);
	else
		run_tiles(QRT_TAP_MAX, t->size, *t);
}

/* These are constants in each loop, so that its sums and a row of weights live in registers. */
struct slide_shape {
	size_t width, step, positions;
};

/* Adds one row of taps to each sum. The row has @width pixels. */
static ALWAYS_INLINE void slide_row(struct slide_shape shape, vf32 sums[][2],
				    const struct qrt_slide *s, const uint16_t *weights,
				    const uint16_t *row, size_t x, size_t width)
{
	vf32 w[MAX_SLIDE_WIDTH][2];

	UNROLL
	for (size_t k = 0; k < shape.width; k++)
		load_channels(w[k], weights + (ptrdiff_t)k * s->weights.stride[0], 2, STEP);
	UNROLL
	for (size_t j = 0; j < (shape.positions - 1) * shape.step + shape.width; j++) {
		vf32 v[2] = { 0 };

		if (x + j < width)
			load_channels(v, row + (ptrdiff_t)(x + j) * s->image.stride[1], 2, STEP);
		UNROLL
		for (size_t k = 0; k < shape.width; k++) {
			size_t i = (j - k) / shape.step;

			if (j < k || (j - k) % shape.step || i >= shape.positions)
				continue;
			sums[i][0] = vaccumulate(v[0], w[k][0], sums[i][0]);
			sums[i][1] = vaccumulate(v[1], w[k][1], sums[i][1]);
		}
	}
}

static ALWAYS_INLINE void prefetch_pixels(struct slide_shape shape, const struct qrt_slide *s,
					  const uint16_t *row, size_t x)
{
	uintptr_t at =
		(uintptr_t)row + 2 * (shape.step * s->image.stride[0] + x * s->image.stride[1]);

	UNROLL
	for (size_t j = 0; j < shape.positions * shape.step; j++, at += 2 * s->image.stride[1])
		__builtin_prefetch((const void *)at, 0, 2);
}

static ALWAYS_INLINE void slide_tile(struct slide_shape shape, const struct qrt_slide *s,
				     size_t position, size_t channel)
{
	float *results = qrt_plane_at(s->results, position, channel, sizeof(float)).data;
	size_t x = s->x + position * shape.step;
	vf32 sums[SLIDE][2] = { 0 };

	for (size_t ky = 0; ky < s->kernel_rows; ky++) {
		bool exists = s->y + ky < s->height;
		const uint16_t *row = qrt_plane_at(s->image, exists ? s->y + ky : 0, 0, 2).data;
		const uint16_t *weights = qrt_plane_at(s->weights, ky * shape.width, 0, 2).data;

		/* The next row of windows needs these pixels first. */
		if (ky + shape.step >= s->kernel_rows)
			prefetch_pixels(shape, s, row + channel, x);
		slide_row(shape, sums, s, weights + channel, row + channel, x,
			  exists ? s->width : 0);
	}
	UNROLL
	for (size_t i = 0; i < shape.positions; i++)
		vzip_f32(sums[i], sums[i][0], sums[i][1]);
	if (s->finish) {
		vfinish(s->finish, sums, shape.positions, s->row + position, channel, STEP);
		return;
	}
	UNROLL
	for (size_t i = 0; i < shape.positions; i++, results += s->results.stride[0]) {
		vstore(results, (vu32)sums[i][0]);
		vstore(results + VLEN, (vu32)sums[i][1]);
	}
}

/* The last tile of a row, and of the channels, makes some results again. */
static ALWAYS_INLINE void slide(size_t width, size_t step, const struct qrt_slide s)
{
	size_t i = 0;

	for (; s.positions >= SLIDE && i + SLIDE / 2 <= s.positions; i += SLIDE)
		for (size_t c = 0; c < s.channels; c += STEP)
			slide_tile((struct slide_shape){ width, step, SLIDE }, &s,
				   MIN(i, s.positions - SLIDE), MIN(c, s.channels - STEP));
	for (; i < s.positions; i++)
		for (size_t c = 0; c < s.channels; c += STEP)
			slide_tile((struct slide_shape){ width, step, 1 }, &s, i,
				   MIN(c, s.channels - STEP));
}

#define DEFINE_SLIDE(width, step)                                     \
	static void slide_##width##_##step(const struct qrt_slide *s) \
	{                                                             \
		slide(width, step, *s);                               \
	}

DEFINE_SLIDE(3, 1)
DEFINE_SLIDE(3, 2)
DEFINE_SLIDE(5, 1)
DEFINE_SLIDE(5, 2)
DEFINE_SLIDE(7, 1)

static qrt_slide_fn *find_slide(size_t width, size_t step)
{
	static qrt_slide_fn *const slides[MAX_SLIDE_WIDTH + 1][2] = {
		[3] = { slide_3_1, slide_3_2 },
		[5] = { slide_5_1, slide_5_2 },
		[7] = { slide_7_1 },
	};

	return width <= MAX_SLIDE_WIDTH && step <= 2 ? slides[width][step - 1] : NULL;
}

const struct qrt_taps_kernels ISA_NAME(qrt_taps_kernels) = { reduce, find_slide };
