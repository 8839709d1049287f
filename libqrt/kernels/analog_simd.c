// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"
#include "kernels/simd_bf16.h"

/* The sums that stay in registers, of which AVX2 has half as many as the others. */
#define ROWS 6
#define VECTORS (VBYTES == 32 ? 2 : 4)
#define GROUP QRT_ANALOG_GROUP
/* The lines that give each lane of a vector one group. */
#define STRETCH (GROUP * VLEN)
/* In bytes: the same row's terms in the next slab. The CPU cannot follow so many rows by itself. */
#define AHEAD 256

static uint16_t peak(const uint16_t *values, ptrdiff_t step, size_t count)
{
	/* Adding this makes the infinities and NaNs negative. */
	const uint16_t offset = BF16_MAGNITUDE + 1 - BF16_INFINITY;
	vi16 top = (vi16)((vu16){ 0 } + offset);
	size_t i = 0;

	if (step != 1)
		return strided_peak(values, step, count);
	for (; i + 4 * VLEN <= count; i += 4 * VLEN) {
		vu16 first = (vu16)vload(values + i), second = (vu16)vload(values + i + 2 * VLEN);

		top = vmax_i16(top, vmax_i16((vi16)((first & BF16_MAGNITUDE) + offset),
					     (vi16)((second & BF16_MAGNITUDE) + offset)));
	}
	for (; i < count; i += 2 * VLEN) {
		vu16 some = (vu16)vload_some(values + i, 2 * (count - i));

		top = vmax_i16(top, (vi16)((some & BF16_MAGNITUDE) + offset));
	}
	return vlargest_i32(vmax_i32((vi32)top & 0xffff, (vi32)top >> 16)) - offset;
}

/* quantize(). It subtracts one from a lane of @clipped for each value it clips. */
static ALWAYS_INLINE vf32 quantize_line(vf32 x, float levels, vi32 *clipped)
{
	vf32 magnitude = vabs(x);
	vi32 beyond = magnitude > 1;

	*clipped += beyond;
	magnitude = vselect(beyond, vsplat(1), magnitude);
	if (levels != 0)
		magnitude = ((magnitude * levels + 0x1p23f) - 0x1p23f) / levels;
	return (vf32)((vu32)magnitude | ((vu32)x & 0x80000000));
}

/* Whether converting @count vectors is only a division. Magnitudes are in the order of their bits. */
static ALWAYS_INLINE bool is_plain(const vu32 *pairs, size_t count, vf32 divisors, float levels)
{
	vu16 top = { 0 };

	UNROLL
	for (size_t k = 0; k < count; k++)
		top = vbf16_track(top, pairs[k]);
	return levels == 0 &&
	       !vany(vmax_i32((vi32)top << 16, (vi32)top & ~0xffff) > (vi32)divisors);
}

/* Line @k, where each two lines share a vector. With no @clipped, it must be plain. */
static ALWAYS_INLINE vf32 convert_line(const vu32 *pairs, size_t k, vf32 divisors, float levels,
				       vi32 *clipped)
{
	vf32 x = (vf32)(k % 2 ? pairs[k / 2] & 0xffff0000 : pairs[k / 2] << 16) / divisors;

	return clipped ? quantize_line(x, levels, clipped) : x;
}

/* Left alone, the compiler divides before a branch on is_plain(), and spills all the quotients. */
#define DIVIDE_LATER(divisors) __asm__ volatile("" : "+m"(divisors) : : "memory")

static ALWAYS_INLINE void store_lines(float *slab, const vu32 pairs[VLEN], vf32 divisors,
				      float levels, vi32 *clipped)
{
	UNROLL
	for (size_t k = 0; k < 2 * VLEN; k++)
		vstore(slab + k * QRT_ANALOG_STRIDE,
		       (vu32)convert_line(pairs, k, divisors, levels, clipped));
}

/* A vector of lanes, and twice as many lines. Those past @lanes and @lines are zeros. */
static ALWAYS_INLINE void convert_square(float *slab, struct qrt_plane rows, size_t lanes,
					 size_t lines, const float *scales, float levels,
					 vi32 *clipped)
{
	vf32 divisors = (vf32)vload_some(scales, lanes * sizeof(float));
	vu32 pairs[VLEN];

	divisors = vselect(divisors != 0, divisors, vsplat(1));
	UNROLL
	for (size_t i = 0; i < VLEN; i++)
		pairs[i] = i < lanes ? vload_some(qrt_plane_at(rows, i, 0, 2).data, 2 * lines) :
				       (vu32){ 0 };
	vtranspose(pairs);
	if (is_plain(pairs, VLEN, divisors, levels)) {
		store_lines(slab, pairs, divisors, 0, NULL);
		return;
	}
	DIVIDE_LATER(divisors);
	store_lines(slab, pairs, divisors, levels, clipped);
}

static ALWAYS_INLINE uint32_t count_clipped(vi32 clipped)
{
	uint32_t total = 0;

	for (size_t i = 0; i < VLEN; i++)
		total -= clipped[i];
	return total;
}

static uint32_t convert_slab(float *slab, struct qrt_plane rows, size_t lanes, size_t lines,
			     const float *scales, float levels)
{
	vi32 clipped = { 0 };

	for (size_t i = 0; i < lanes; i += VLEN)
		for (size_t k = 0; k < lines; k += 2 * VLEN)
			convert_square(slab + k * QRT_ANALOG_STRIDE + i,
				       qrt_plane_at(rows, i, k, 2), lanes - i, lines - k,
				       scales + i, levels, &clipped);
	return count_clipped(clipped);
}

/* Deals 32-bit elements out to @count vectors, like cards. Those past @bytes are zeros. */
static ALWAYS_INLINE void load_dealt(vu32 *v, size_t count, const char *from, size_t bytes)
{
	vu32 next[GROUP];

	UNROLL
	for (size_t at = 0; at < count * VBYTES; at += VBYTES)
		v[at / VBYTES] = at < bytes ? vload_some(from + at, bytes - at) : (vu32){ 0 };
	UNROLL
	for (size_t hands = 1; hands < count; hands *= 2) {
		UNROLL
		for (size_t i = 0; i < count / 2; i++)
			vunzip(&next[i], &next[i + count / 2], v[2 * i], v[2 * i + 1]);
		UNROLL
		for (size_t i = 0; i < count; i++)
			v[i] = next[i];
	}
}

static ALWAYS_INLINE vf32 sum_lines(const vu32 u[GROUP], const vu32 *pairs, vf32 divisors,
				    float levels, vi32 *clipped)
{
	vf32 sum = vsplat(0);

	UNROLL
	for (size_t k = 0; k < GROUP; k++)
		sum = vfma((vf32)u[k], convert_line(pairs, k, divisors, levels, clipped), sum);
	return sum;
}

/* The sum of each group in a stretch of one output's terms. */
static ALWAYS_INLINE vf32 sum_groups(const vu32 u[GROUP], const char *row, size_t lines,
				     float scale, float levels, vi32 *clipped)
{
	vf32 divisors = vsplat(scale != 0 ? scale : 1);
	vu32 pairs[GROUP / 2];

	UNROLL
	for (size_t at = 0; at < sizeof(pairs); at += 64)
		__builtin_prefetch((const void *)((uintptr_t)row + at + AHEAD), 0, 2);
	load_dealt(pairs, GROUP / 2, row, 2 * lines);
	if (is_plain(pairs, GROUP / 2, divisors, levels))
		return sum_lines(u, pairs, divisors, 0, NULL);
	DIVIDE_LATER(divisors);
	return sum_lines(u, pairs, divisors, levels, clipped);
}

/* Takes one stretch of lines. */
static ALWAYS_INLINE void add_stretch(float *sums, const float *u, struct qrt_plane rows,
				      size_t lanes, size_t lines, const float *scales, float levels,
				      vi32 *clipped)
{
	vu32 dealt[GROUP];

	load_dealt(dealt, GROUP, (const char *)u, lines * sizeof(*u));
	for (size_t first = 0; first < lanes; first += VLEN) {
		vf32 sum = (vf32)vload(sums + first);
		vu32 groups[VLEN];

		for (size_t i = 0, lane = first; i < VLEN; i++, lane++)
			groups[i] = lane < lanes ?
					    (vu32)sum_groups(dealt,
							     qrt_plane_at(rows, lane, 0, 2).data,
							     lines, scales[lane], levels, clipped) :
					    (vu32){ 0 };
		vtranspose(groups);
		UNROLL
		for (size_t i = 0; i < VLEN; i++)
			sum += (vf32)groups[i];
		vstore(sums + first, (vu32)sum);
	}
}

static uint32_t multiply_once(float *sums, const float *u, struct qrt_plane rows, size_t lanes,
			      size_t lines, const float *scales, float levels)
{
	vi32 clipped = { 0 };
	size_t k = 0;

	for (; k + STRETCH <= lines; k += STRETCH)
		add_stretch(sums, u + k, qrt_plane_at(rows, 0, k, 2), lanes, STRETCH, scales,
			    levels, &clipped);
	if (k < lines)
		add_stretch(sums, u + k, qrt_plane_at(rows, 0, k, 2), lanes, lines - k, scales,
			    levels, &clipped);
	return count_clipped(clipped);
}

/* Takes one group of lines. */
static ALWAYS_INLINE void multiply_group(float *sums, const float *u, const float *v, size_t rows,
					 size_t lines)
{
	vf32 sum[ROWS * VECTORS];

	UNROLL
	for (size_t n = 0; n < rows * VECTORS; n++)
		sum[n] = vsplat(0);
	for (; lines; lines--, u += QRT_ANALOG_STRIDE, v += QRT_ANALOG_STRIDE) {
		UNROLL
		for (size_t n = 0; n < rows * VECTORS; n++)
			sum[n] = vfma(vsplat(u[n / VECTORS]), (vf32)vload(v + n % VECTORS * VLEN),
				      sum[n]);
	}
	UNROLL
	for (size_t n = 0; n < rows * VECTORS; n++) {
		float *to = sums + n / VECTORS * QRT_ANALOG_STRIDE + n % VECTORS * VLEN;

		vstore(to, (vu32)((vf32)vload(to) + sum[n]));
	}
}

static ALWAYS_INLINE void multiply_rows(float *sums, const float *u, const float *v, size_t rows,
					size_t lines)
{
	for (size_t k = 0; k < lines; k += GROUP) {
		multiply_group(sums, u + k * QRT_ANALOG_STRIDE, v + k * QRT_ANALOG_STRIDE, rows,
			       MIN(GROUP, lines - k));
		/* Left alone, the compiler keeps @sums in registers too, and runs out of them. */
		__asm__ volatile("" : : : "memory");
	}
}

static void multiply(float *sums, const float *u, const float *v, size_t rows, size_t cols,
		     size_t lines)
{
	for (size_t j = 0; j < cols; j += VECTORS * VLEN) {
		size_t i = 0;

		for (; i + ROWS <= rows; i += ROWS)
			multiply_rows(sums + i * QRT_ANALOG_STRIDE + j, u + i, v + j, ROWS, lines);
		for (; i + 2 <= rows; i += 2)
			multiply_rows(sums + i * QRT_ANALOG_STRIDE + j, u + i, v + j, 2, lines);
		if (i < rows)
			multiply_rows(sums + i * QRT_ANALOG_STRIDE + j, u + i, v + j, 1, lines);
	}
}

const struct qrt_analog_kernels ISA_NAME(qrt_analog_kernels) = { peak, ANALOG_KERNELS };
