// SPDX-License-Identifier: MIT
#include "kernels/matvec.h"

#include "kernels/simd_bf16.h"

/* A tile of MR rows by two vectors takes three quarters of the registers. */
#define MR (VREGISTERS * 3 / 8)
#define NR ((size_t)2 * VLEN)

/* Values of at least 2^-56 have products, and so sums, that are multiples of 2^-126. */
#define TINY ((127 - 56) << 7)

#ifdef __AVX512F__
#define HAS_NATIVE true
#else
#define HAS_NATIVE false
#endif

enum arithmetic {
	PRECISE,
	STEPWISE,
	NATIVE
};

/* The least magnitudes so far, less one, so that zero wraps to the top and is ignored. */
#define NONE_SEEN ((vu16){ 0 } - 1)

static ALWAYS_INLINE vu16 track_least(vu16 least, vu32 pairs)
{
	return HAS_NATIVE ? vmin_u16(least, ((vu16)pairs & BF16_MAGNITUDE) - 1) : least;
}

static ALWAYS_INLINE bool any_tiny(vu16 least)
{
	return vany((vi32)(least < TINY - 1));
}

static ALWAYS_INLINE vu16 arrange_vector(bool widen, void *arranged, size_t at, vu32 v, vu16 least)
{
	if (!widen) {
		vstore((uint16_t *)arranged + at, v);
		return track_least(least, v);
	}
	vstore((float *)arranged + at, vwiden_u16(v, 0) << 16);
	vstore((float *)arranged + at + VLEN, vwiden_u16(v, 1) << 16);
	return least;
}

static ALWAYS_INLINE bool arrange_rows(bool widen, void *arranged, struct qrt_plane a, size_t rows,
				       size_t depth)
{
	vu16 least = NONE_SEEN;

	for (size_t i = 0, at = 0; i < rows; i++, at += QRT_A_STRIDE) {
		const uint16_t *row = qrt_plane_at(a, i, 0, 2).data;
		size_t k = 0;

		for (; k + VLEN_BF16 <= depth; k += VLEN_BF16)
			least = arrange_vector(widen, arranged, at + k, vload(row + k), least);
		if (k == depth)
			continue;
		if (!k || HAS_MASKS) {
			least = arrange_vector(widen, arranged, at + k,
					       vload_part(row + k, 2 * (depth - k)), least);
			continue;
		}
		/* The last whole vector, after the zero that pads it. */
		k = depth - VLEN_BF16;
		arrange_vector(widen, arranged, at + depth, (vu32){ 0 }, least);
		least = arrange_vector(widen, arranged, at + k, vload(row + k), least);
	}
	return any_tiny(least);
}

static bool arrange_a(void *arranged, struct qrt_plane a, size_t rows, size_t depth)
{
	return arrange_rows(true, arranged, a, rows, depth);
}

/* Arranges a square of VLEN rows by VLEN pairs, of which @rows and @bytes exist. */
static ALWAYS_INLINE vu16 arrange_square(uint32_t *arranged, struct qrt_plane b, size_t rows,
					 size_t bytes, vu16 least)
{
	vu32 v[VLEN];

	UNROLL
	for (size_t j = 0; j < VLEN; j++) {
		v[j] = j < rows ? vload_some(qrt_plane_at(b, j, 0, 2).data, bytes) : (vu32){ 0 };
		least = track_least(least, v[j]);
	}
	vtranspose(v);
	UNROLL
	for (size_t p = 0; p < VLEN; p++)
		vstore(arranged + p * NR, v[p]);
	return least;
}

static bool arrange_b_transposing(uint32_t *arranged, struct qrt_plane b, size_t rows, size_t depth)
{
	vu16 least = NONE_SEEN;

	for (size_t j = 0; j < NR; j += VLEN) {
		size_t left = rows > j ? rows - j : 0, k = 0;
		struct qrt_plane half = qrt_plane_at(b, left ? j : 0, 0, 2);

		for (; left >= VLEN && k + VLEN_BF16 <= depth; k += VLEN_BF16)
			least = arrange_square(arranged + k / 2 * NR + j,
					       qrt_plane_at(half, 0, k, 2), VLEN, VBYTES, least);
		for (; k < depth; k += VLEN_BF16)
			least = arrange_square(arranged + k / 2 * NR + j,
					       qrt_plane_at(half, 0, k, 2), left, 2 * (depth - k),
					       least);
	}
	return any_tiny(least);
}

static bool arrange_b_zipping(uint32_t *arranged, struct qrt_plane b, size_t rows, size_t depth)
{
	vu16 least = NONE_SEEN;

	for (size_t k = 0; k < depth; k += 2, arranged += NR) {
		vu32 even = vload_some(qrt_plane_at(b, 0, k, 2).data, 2 * rows), odd = { 0 }, v[2];

		if (k + 1 < depth)
			odd = vload_some(qrt_plane_at(b, 0, k + 1, 2).data, 2 * rows);
		least = track_least(track_least(least, even), odd);
		vzip_u16(v, even, odd);
		vstore(arranged, v[0]);
		vstore(arranged + VLEN, v[1]);
	}
	return any_tiny(least);
}

static bool arrange_b(uint32_t *arranged, struct qrt_plane b, size_t rows, size_t depth)
{
	return (b.stride[1] == 1 ? arrange_b_transposing : arrange_b_zipping)(arranged, b, rows,
									      depth);
}

/* Adds the products of one k, of the pair at @b, to a tile. */
static ALWAYS_INLINE void add_products(bool stepwise, size_t rows, vf32 tile[][2], const float *a,
				       const uint32_t *b, bool odd)
{
	vf32 y[2];

	/* Loading b afresh for each k leaves the registers to the tile. */
	__asm__ volatile("" : "+r"(b));
	UNROLL
	for (int h = 0; h < 2; h++)
		y[h] = odd ? vbf16_odd(vload(b + h * VLEN)) : vbf16_even(vload(b + h * VLEN));
	UNROLL
	for (size_t i = 0; i < rows; i++) {
		vf32 x = vsplat(a[i * QRT_A_STRIDE + odd]);

		UNROLL
		for (int h = 0; h < 2; h++)
			tile[i][h] = stepwise ? tile[i][h] + vbf16_round(x * y[h]) :
						vaccumulate(x, y[h], tile[i][h]);
	}
}

static ALWAYS_INLINE void add_pairs(size_t rows, vf32 tile[][2], const uint16_t *a,
				    const uint32_t *b)
{
#if HAS_NATIVE
	vu32 y[2] = { vload(b), vload(b + VLEN) };

	UNROLL
	for (size_t i = 0; i < rows; i++) {
		uint32_t pair;

		memcpy(&pair, a + i * QRT_A_STRIDE, sizeof(pair));
		UNROLL
		for (int h = 0; h < 2; h++)
			tile[i][h] = vdot_bf16((vu32){ 0 } + pair, y[h], tile[i][h]);
	}
#else
	(void)rows, (void)tile, (void)a, (void)b;
#endif
}

/* @rows is a constant, so the tile lives in registers. */
static ALWAYS_INLINE void run_tile(enum arithmetic kind, size_t rows, float *sums, const void *a,
				   const uint32_t *b, size_t pairs, bool first)
{
	static const float zeros[VLEN];
	vf32 tile[MR][2];

	UNROLL
	for (size_t n = 0; n < 2 * rows; n++)
		tile[n / 2][n % 2] =
			(vf32)vload(first ? zeros : sums + n / 2 * QRT_SUM_STRIDE + n % 2 * VLEN);
	for (size_t p = 0; p < pairs; p++, b += NR) {
		bool stepwise = kind == STEPWISE;

		if (kind == NATIVE) {
			add_pairs(rows, tile, (const uint16_t *)a + 2 * p, b);
			continue;
		}
		add_products(stepwise, rows, tile, (const float *)a + 2 * p, b, !stepwise);
		add_products(stepwise, rows, tile, (const float *)a + 2 * p, b, stepwise);
	}
	UNROLL
	for (size_t n = 0; n < 2 * rows; n++)
		vstore(sums + n / 2 * QRT_SUM_STRIDE + n % 2 * VLEN, (vu32)tile[n / 2][n % 2]);
}

/* Covers any number of rows with tiles of a few heights, each used at most once. */
static ALWAYS_INLINE void run_tiles(enum arithmetic kind, float *sums, const char *a,
				    const uint32_t *b, size_t rows, size_t pairs, bool first)
{
	static const size_t heights[] = { MR, 8, 4, 2, 1 };

	UNROLL
	for (size_t n = 0; n < ARRAY_SIZE(heights); n++) {
		if (heights[n] > MR || rows < heights[n])
			continue;
		run_tile(kind, heights[n], sums, a, b, pairs, first);
		rows -= heights[n];
		sums += heights[n] * QRT_SUM_STRIDE;
		a += heights[n] * QRT_A_STRIDE * (kind == NATIVE ? 2 : 4);
	}
}

static void tile_precise(float *sums, const void *a, const uint32_t *b, size_t rows, size_t pairs,
			 bool first)
{
	run_tiles(PRECISE, sums, a, b, rows, pairs, first);
}

static void tile_stepwise(float *sums, const void *a, const uint32_t *b, size_t rows, size_t pairs,
			  bool first)
{
	run_tiles(STEPWISE, sums, a, b, rows, pairs, first);
}

#if HAS_NATIVE
static bool arrange_a_native(void *arranged, struct qrt_plane a, size_t rows, size_t depth)
{
	return arrange_rows(false, arranged, a, rows, depth);
}

static void tile_native(float *sums, const void *a, const uint32_t *b, size_t rows, size_t pairs,
			bool first)
{
	run_tiles(NATIVE, sums, a, b, rows, pairs, first);
}
#endif

static ALWAYS_INLINE void dot_step(vf32 lanes[][2], const uint16_t *x, const uint16_t *const row[],
				   size_t k, size_t bytes)
{
	vu32 v = vload_some(x + k, bytes);

	UNROLL
	for (int j = 0; j < QRT_DOT_ROWS; j++) {
		vu32 w = vload_some(row[j] + k, bytes);

		vprefetch(row[j] + k, VBYTES);
		lanes[j][0] = vfma(vbf16_even(v), vbf16_even(w), lanes[j][0]);
		lanes[j][1] = vfma(vbf16_odd(v), vbf16_odd(w), lanes[j][1]);
	}
}

/* Memory is the limit here. It is fastest as a few long streams, so each takes a band of rows. */
static void dots(float *sums, const uint16_t *x, struct qrt_plane b, size_t rows, size_t depth)
{
	size_t band = howmany(rows, QRT_DOT_ROWS);

	for (size_t i = 0; i < band; i++) {
		vf32 lanes[QRT_DOT_ROWS][2] = { 0 };
		const uint16_t *row[QRT_DOT_ROWS];
		size_t k = 0;

		UNROLL
		for (size_t j = 0; j < QRT_DOT_ROWS; j++)
			row[j] = qrt_plane_at(b, MIN(j * band + i, rows - 1), 0, 2).data;
		for (; k + VLEN_BF16 <= depth; k += VLEN_BF16)
			dot_step(lanes, x, row, k, VBYTES);
		if (k < depth)
			dot_step(lanes, x, row, k, 2 * (depth - k));
		UNROLL
		for (size_t j = 0; j < QRT_DOT_ROWS; j++)
			if (j * band + i < rows)
				sums[j * band + i] += vsum(lanes[j][0] + lanes[j][1]);
	}
}

const struct qrt_matvec_kernels ISA_NAME(qrt_matvec_kernels) = {
	.mr = MR,
	.nr = NR,
	.precise = { .a_size = sizeof(float), .arrange_a = arrange_a, .tile = tile_precise },
	.stepwise = { .a_size = sizeof(float), .arrange_a = arrange_a, .tile = tile_stepwise },
#if HAS_NATIVE
	.native = { .a_size = 2,
		    .flushes = true,
		    .arrange_a = arrange_a_native,
		    .tile = tile_native },
	.native_isa = QRT_ISA_AVX512_BF16,
#endif
	.arrange_b = arrange_b,
	.dots = dots,
};
