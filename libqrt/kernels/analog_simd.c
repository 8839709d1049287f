// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"
#include "kernels/simd.h"

/* The sums that stay in registers, of which AVX2 has half as many as the others. */
#define ROWS 6
#define VECTORS (VBYTES == 32 ? 2 : 4)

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

/* Whether no value is beyond its lane's scale. Magnitudes are in the order of their bits. */
static ALWAYS_INLINE bool is_in_range(const vu32 pairs[VLEN], vf32 scales)
{
	vi16 top = { 0 };

	UNROLL
	for (size_t k = 0; k < VLEN; k++)
		top = vmax_i16(top, (vi16)((vu16)pairs[k] & BF16_MAGNITUDE));
	return vlargest_i32(vmax_i32((vi32)top << 16, (vi32)top & ~0xffff) - (vi32)scales) <= 0;
}

/* Converts lines into the slab @out; or, given @u, adds their products with it to the sums there. */
static ALWAYS_INLINE void convert_pairs(float *out, const float *u, const vu32 pairs[VLEN],
					vf32 scales, float levels, vi32 *clipped)
{
	vf32 sum = u ? (vf32)vload(out) : vsplat(0);

	UNROLL
	for (size_t k = 0; k < 2 * VLEN; k++) {
		vf32 x = (vf32)(k % 2 ? pairs[k / 2] & 0xffff0000 : pairs[k / 2] << 16) / scales;

		if (clipped)
			x = quantize_line(x, levels, clipped);
		if (u)
			sum = vfma(vsplat(u[k * QRT_ANALOG_STRIDE]), x, sum);
		else
			vstore(out + k * QRT_ANALOG_STRIDE, (vu32)x);
	}
	if (u)
		vstore(out, (vu32)sum);
}

/* A vector of lanes, and twice as many lines. Those past @lanes and @lines are zeros. */
static ALWAYS_INLINE void convert_square(float *out, const float *u, struct qrt_plane rows,
					 size_t lanes, size_t lines, const float *scales,
					 float levels, vi32 *clipped)
{
	vf32 divisors = (vf32)vload_some(scales, lanes * sizeof(float));
	vu32 pairs[VLEN];

	divisors = vselect(divisors != 0, divisors, vsplat(1));
	UNROLL
	for (size_t i = 0; i < VLEN; i++)
		pairs[i] = i < lanes ? vload_some(qrt_plane_at(rows, i, 0, 2).data, 2 * lines) :
				       (vu32){ 0 };
	vtranspose(pairs);
	if (levels == 0 && is_in_range(pairs, divisors)) {
		convert_pairs(out, u, pairs, divisors, 0, NULL);
		return;
	}
	/* Left alone, the compiler divides before the branch, and spills all the quotients. */
	__asm__ volatile("" : "+m"(divisors) : : "memory");
	convert_pairs(out, u, pairs, divisors, levels, clipped);
}

static ALWAYS_INLINE uint32_t count_clipped(vi32 clipped)
{
	uint32_t total = 0;

	for (size_t i = 0; i < VLEN; i++)
		total -= clipped[i];
	return total;
}

/* A single row would leave all but one lane of a square idle. */
static uint32_t convert_row(float *slab, const uint16_t *row, size_t lines, float scale,
			    float levels)
{
	float values[QRT_ANALOG_RUN];
	uint32_t clipped;

#pragma omp simd
	for (size_t k = 0; k < lines; k++)
		values[k] = bf16_to_f32(row[k]);
	clipped = convert(values, lines, scale, levels);
	for (size_t k = 0; k < lines; k++)
		slab[k * QRT_ANALOG_STRIDE] = values[k];
	return clipped;
}

static uint32_t convert_slab(float *slab, struct qrt_plane rows, size_t lanes, size_t lines,
			     const float *scales, float levels)
{
	vi32 clipped = { 0 };

	if (lanes == 1)
		return convert_row(slab, (const uint16_t *)rows.data, lines, scales[0], levels);
	for (size_t i = 0; i < lanes; i += VLEN)
		for (size_t k = 0; k < lines; k += 2 * VLEN)
			convert_square(slab + k * QRT_ANALOG_STRIDE + i, NULL,
				       qrt_plane_at(rows, i, k, 2), lanes - i, lines - k,
				       scales + i, levels, &clipped);
	return count_clipped(clipped);
}

/* The lanes are the inner loop, so that the chain of one square's sum overlaps the next one's. */
__attribute__((nonnull)) static uint32_t multiply_once(float *sums, const float *u,
						       struct qrt_plane rows, size_t lanes,
						       size_t lines, const float *scales,
						       float levels)
{
	vi32 clipped = { 0 };

	for (size_t k = 0; k < lines; k += 2 * VLEN)
		for (size_t i = 0; i < lanes; i += VLEN)
			convert_square(sums + i, u + k * QRT_ANALOG_STRIDE,
				       qrt_plane_at(rows, i, k, 2), VLEN, 2 * VLEN, scales + i,
				       levels, &clipped);
	return count_clipped(clipped);
}

static ALWAYS_INLINE void multiply_rows(float *sums, const float *u, const float *v, size_t rows,
					size_t lines)
{
	vf32 sum[ROWS * VECTORS];

	UNROLL
	for (size_t n = 0; n < rows * VECTORS; n++)
		sum[n] = (vf32)vload(sums + n / VECTORS * QRT_ANALOG_STRIDE + n % VECTORS * VLEN);
	for (; lines; lines--, u += QRT_ANALOG_STRIDE, v += QRT_ANALOG_STRIDE) {
		UNROLL
		for (size_t n = 0; n < rows * VECTORS; n++)
			sum[n] = vfma(vsplat(u[n / VECTORS]), (vf32)vload(v + n % VECTORS * VLEN),
				      sum[n]);
	}
	UNROLL
	for (size_t n = 0; n < rows * VECTORS; n++)
		vstore(sums + n / VECTORS * QRT_ANALOG_STRIDE + n % VECTORS * VLEN, (vu32)sum[n]);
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
