// SPDX-License-Identifier: MIT
#include "kernels/matvec.h"

#include "kernels/simd_finish.h"

/* A tile of MR rows by two vectors takes three quarters of the registers. */
#define MR (VREGISTERS * 3 / 8)
#define NR ((size_t)2 * VLEN)
/* Whether each vector of a tile has a panel of its own. */
#define SPANS_PANELS (VBYTES == 64)
/* Rounding each product leaves no need for a tall tile. */
#define STEPWISE_MR 4
#define DOT_ROWS 4

enum arithmetic {
	PRECISE,
	STEPWISE,
	NATIVE
};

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
static ALWAYS_INLINE vu16 arrange_square(uint32_t *arranged, size_t width, struct qrt_plane b,
					 size_t rows, size_t bytes, vu16 least)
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
		vstore(arranged + p * width, v[p]);
	return least;
}

static bool arrange_b_transposing(struct qrt_panels to, struct qrt_plane b, size_t rows,
				  size_t depth)
{
	vu16 least = NONE_SEEN;

	for (size_t j = 0; j < roundup(rows, to.width); j += VLEN) {
		size_t left = rows > j ? rows - j : 0, k = 0;
		struct qrt_plane some = qrt_plane_at(b, left ? j : 0, 0, 2);
		uint32_t *arranged = qrt_panels_at(to, j);

		for (; left >= VLEN && k + VLEN_BF16 <= depth; k += VLEN_BF16)
			least = arrange_square(arranged + k / 2 * to.width, to.width,
					       qrt_plane_at(some, 0, k, 2), VLEN, VBYTES, least);
		for (; k < depth; k += VLEN_BF16)
			least = arrange_square(arranged + k / 2 * to.width, to.width,
					       qrt_plane_at(some, 0, k, 2), left, 2 * (depth - k),
					       least);
	}
	return any_tiny(least);
}

static bool arrange_b_zipping(struct qrt_panels to, struct qrt_plane b, size_t rows, size_t depth)
{
	vu16 least = NONE_SEEN;

	for (size_t j = 0; j < roundup(rows, to.width); j += NR) {
		uint32_t *first = qrt_panels_at(to, j), *second = qrt_panels_at(to, j + VLEN);
		struct qrt_plane some = qrt_plane_at(b, j < rows ? j : 0, 0, 2);
		size_t bytes = j < rows ? 2 * (rows - j) : 0;

		for (size_t k = 0, at = 0; k < depth; k += 2, at += to.width) {
			vu32 even = vload_some(qrt_plane_at(some, 0, k, 2).data, bytes);
			vu32 odd = { 0 }, v[2];

			if (k + 1 < depth)
				odd = vload_some(qrt_plane_at(some, 0, k + 1, 2).data, bytes);
			least = track_least(track_least(least, even), odd);
			vzip_u16(v, even, odd);
			vstore(first + at, v[0]);
			vstore(second + at, v[1]);
		}
	}
	return any_tiny(least);
}

static bool arrange_b(struct qrt_panels to, struct qrt_plane b, size_t rows, size_t depth)
{
	return (b.stride[1] == 1 ? arrange_b_transposing : arrange_b_zipping)(to, b, rows, depth);
}

/* These are constants in each loop, so that its sums live in registers. */
struct shape {
	enum arithmetic kind;
	size_t rows, vectors;
};

/* Adds the products of one k, of the pair at @b, to a tile. Its second vector is @other words on. */
static ALWAYS_INLINE void add_products(struct shape shape, vf32 tile[][2], const float *a,
				       const uint32_t *b, size_t other, bool odd)
{
	vf32 y[2];

	/* Loading b afresh for each k leaves the registers to the tile. */
	__asm__ volatile("" : "+r"(b));
	UNROLL
	for (size_t h = 0; h < shape.vectors; h++)
		y[h] = odd ? vbf16_odd(vload(b + h * other)) : vbf16_even(vload(b + h * other));
	UNROLL
	for (size_t i = 0; i < shape.rows; i++) {
		vf32 x = vsplat(a[i * QRT_A_STRIDE + odd]);

		UNROLL
		for (size_t h = 0; h < shape.vectors; h++)
			tile[i][h] = shape.kind == STEPWISE ? tile[i][h] + vbf16_round(x * y[h]) :
							      vaccumulate(x, y[h], tile[i][h]);
	}
}

static ALWAYS_INLINE void add_pairs(struct shape shape, vf32 tile[][2], const uint16_t *a,
				    const uint32_t *b, size_t other)
{
#if HAS_NATIVE
	vu32 y[2] = { vload(b), vload(b + (shape.vectors - 1) * other) };

	UNROLL
	for (size_t i = 0; i < shape.rows; i++) {
		uint32_t pair;

		memcpy(&pair, a + i * QRT_A_STRIDE, sizeof(pair));
		UNROLL
		for (size_t h = 0; h < shape.vectors; h++)
			tile[i][h] = vdot_bf16((vu32){ 0 } + pair, y[h], tile[i][h]);
	}
#else
	(void)shape, (void)tile, (void)a, (void)b, (void)other;
#endif
}

static ALWAYS_INLINE void run_tile(struct shape shape, const struct qrt_strip *s, size_t col)
{
	size_t at = col / QRT_PANEL * s->apart + col % QRT_PANEL;
	size_t other = SPANS_PANELS ? s->apart : VLEN;
	uintptr_t ahead = s->ahead + at * sizeof(*s->b);
	const uint32_t *b = s->b + at;
	float *sums = s->sums + col;
	vf32 tile[MR][2];

	UNROLL
	for (size_t n = 0; n < 2 * shape.rows; n++)
		tile[n / 2][n % 2] = vsplat(0);
	if (!s->first) {
		UNROLL
		for (size_t n = 0; n < 2 * shape.rows; n += 3 - shape.vectors)
			tile[n / 2][n % 2] =
				(vf32)vload(sums + n / 2 * QRT_SUM_STRIDE + n % 2 * VLEN);
	}
	for (size_t p = 0; p < s->pairs; p++, b += QRT_PANEL, ahead += s->pace) {
		__builtin_prefetch((const void *)ahead, 0, 2);
		if (SPANS_PANELS && shape.vectors == 2)
			__builtin_prefetch((const void *)(ahead + other * sizeof(*b)), 0, 2);
		if (shape.kind == NATIVE) {
			add_pairs(shape, tile, (const uint16_t *)s->a + 2 * p, b, other);
			continue;
		}
		add_products(shape, tile, (const float *)s->a + 2 * p, b, other,
			     shape.kind != STEPWISE);
		add_products(shape, tile, (const float *)s->a + 2 * p, b, other,
			     shape.kind == STEPWISE);
	}
	if (shape.kind != STEPWISE && s->finish) {
		vfinish(s->finish, tile, shape.rows, s->row, s->col + col, s->cols - col);
		return;
	}
	UNROLL
	for (size_t n = 0; n < 2 * shape.rows; n += 3 - shape.vectors)
		vstore(sums + n / 2 * QRT_SUM_STRIDE + n % 2 * VLEN, (vu32)tile[n / 2][n % 2]);
}

/* The first @rows rows of the strip. */
static ALWAYS_INLINE void run_band(enum arithmetic kind, size_t rows, const struct qrt_strip *s)
{
	size_t col = 0;

	/* A tile within one panel may run into its padding, so it needs no narrower form. */
	for (; col + (SPANS_PANELS ? VLEN : 0) < s->cols; col += NR)
		run_tile((struct shape){ kind, rows, 2 }, s, col);
	if (SPANS_PANELS && col < s->cols)
		run_tile((struct shape){ kind, rows, 1 }, s, col);
}

#define BAND(rows)                                \
	case rows:                                \
		if ((rows) <= most)               \
			run_band(kind, rows, &s); \
		break

/* A tile of few rows stalls on its own sums, so the last two tiles share their rows evenly. */
static ALWAYS_INLINE void multiply(enum arithmetic kind, size_t most, struct qrt_strip *strip)
{
	struct qrt_strip s = *strip;

	for (size_t rows; s.rows; s.rows -= rows) {
		rows = s.rows > most && s.rows < 2 * most ? s.rows / 2 : MIN(s.rows, most);
		switch (rows) {
			BAND(1);
			BAND(2);
			BAND(3);
			BAND(4);
			BAND(5);
			BAND(6);
			BAND(7);
			BAND(8);
			BAND(9);
			BAND(10);
			BAND(11);
			BAND(12);
		}
		s.sums += rows * QRT_SUM_STRIDE;
		s.a = (const char *)s.a + rows * QRT_A_STRIDE * (kind == NATIVE ? 2 : 4);
		s.ahead += s.pairs * s.pace;
		s.row += rows;
	}
	strip->ahead = s.ahead;
}

static void multiply_precise(struct qrt_strip *strip)
{
	multiply(PRECISE, MR, strip);
}

static void multiply_stepwise(struct qrt_strip *strip)
{
	multiply(STEPWISE, STEPWISE_MR, strip);
}

#if HAS_NATIVE
static bool arrange_a_native(void *arranged, struct qrt_plane a, size_t rows, size_t depth)
{
	return arrange_rows(false, arranged, a, rows, depth);
}

static void multiply_native(struct qrt_strip *strip)
{
	multiply(NATIVE, MR, strip);
}
#endif

static ALWAYS_INLINE void dot_step(vf32 lanes[][2], const uint16_t *x, const uint16_t *const row[],
				   size_t k, size_t bytes)
{
	vu32 v = vload_some(x + k, bytes);

	UNROLL
	for (int j = 0; j < DOT_ROWS; j++) {
		vu32 w = vload_some(row[j] + k, bytes);

		vprefetch(row[j] + k, VBYTES);
		lanes[j][0] = vfma(vbf16_even(v), vbf16_even(w), lanes[j][0]);
		lanes[j][1] = vfma(vbf16_odd(v), vbf16_odd(w), lanes[j][1]);
	}
}

/* Memory is the limit here. It is fastest as a few long streams, so each takes a band of rows. */
static void dots(float *sums, const uint16_t *x, struct qrt_plane b, size_t rows, size_t depth)
{
	size_t band = howmany(rows, DOT_ROWS);

	for (size_t i = 0; i < band; i++) {
		vf32 lanes[DOT_ROWS][2] = { 0 };
		const uint16_t *row[DOT_ROWS];
		size_t k = 0;

		UNROLL
		for (size_t j = 0; j < DOT_ROWS; j++)
			row[j] = qrt_plane_at(b, MIN(j * band + i, rows - 1), 0, 2).data;
		for (; k + VLEN_BF16 <= depth; k += VLEN_BF16)
			dot_step(lanes, x, row, k, VBYTES);
		if (k < depth)
			dot_step(lanes, x, row, k, 2 * (depth - k));
		UNROLL
		for (size_t j = 0; j < DOT_ROWS; j++)
			if (j * band + i < rows)
				sums[j * band + i] += vsum(lanes[j][0] + lanes[j][1]);
	}
}

const struct qrt_matvec_kernels ISA_NAME(qrt_matvec_kernels) = {
	.mr = MR,
	.finish_cols = HAS_MASKS ? 1 : NR,
	.precise = { .a_size = sizeof(float),
		     .arrange_a = arrange_a,
		     .multiply = multiply_precise },
	.stepwise = { .a_size = sizeof(float),
		      .arrange_a = arrange_a,
		      .multiply = multiply_stepwise },
#if HAS_NATIVE
	.native = { .a_size = 2,
		    .flushes = true,
		    .arrange_a = arrange_a_native,
		    .multiply = multiply_native },
#endif
	.arrange_b = arrange_b,
	.dots = dots,
};
