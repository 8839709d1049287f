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

	if (step != 1)
		return strided_peak(values, step, count);
	for (size_t i = 0; i < count; i += 2 * VLEN) {
		vu16 some = (vu16)vload_some(values + i, 2 * (count - i));

		top = vmax_i16(top, (vi16)((some & BF16_MAGNITUDE) + offset));
	}
	return vlargest_i32(vmax_i32((vi32)top & 0xffff, (vi32)top >> 16)) - offset;
}

/* normalize() and quantize(). It subtracts one from a lane of @clipped for each value it clips. */
static ALWAYS_INLINE void convert_line(float *out, vu32 bits, vf32 scales, float levels,
				       vi32 *clipped)
{
	vf32 x = (vf32)bits / scales, magnitude = vabs(x);
	vi32 beyond = magnitude > 1;

	*clipped += beyond;
	magnitude = vselect(beyond, vsplat(1), magnitude);
	if (levels != 0)
		magnitude = ((magnitude * levels + 0x1p23f) - 0x1p23f) / levels;
	vstore(out, (vu32)magnitude | ((vu32)x & 0x80000000));
}

/* A vector of lanes, and twice as many lines. Those past @lanes and @lines become zeros. */
static ALWAYS_INLINE void convert_square(float *slab, struct qrt_plane rows, size_t lanes,
					 size_t lines, vf32 scales, float levels, vi32 *clipped)
{
	vu32 pairs[VLEN];

	UNROLL
	for (size_t i = 0; i < VLEN; i++)
		pairs[i] = i < lanes ? vload_some(qrt_plane_at(rows, i, 0, 2).data, 2 * lines) :
				       (vu32){ 0 };
	vtranspose(pairs);
	UNROLL
	for (size_t k = 0; k < VLEN; k++, slab += 2 * QRT_ANALOG_STRIDE) {
		convert_line(slab, pairs[k] << 16, scales, levels, clipped);
		convert_line(slab + QRT_ANALOG_STRIDE, pairs[k] & 0xffff0000, scales, levels,
			     clipped);
	}
}

static uint32_t convert_slab(float *slab, struct qrt_plane rows, size_t lanes, size_t lines,
			     const float *scales, float levels)
{
	vi32 clipped = { 0 };
	uint32_t total = 0;

	for (size_t i = 0; i < lanes; i += VLEN) {
		vf32 divisors = (vf32)vload_some(scales + i, (lanes - i) * sizeof(float));

		divisors = vselect(divisors != 0, divisors, vsplat(1));
		for (size_t k = 0; k < lines; k += 2 * VLEN)
			convert_square(slab + k * QRT_ANALOG_STRIDE + i,
				       qrt_plane_at(rows, i, k, 2), lanes - i, lines - k, divisors,
				       levels, &clipped);
	}
	for (size_t i = 0; i < VLEN; i++)
		total -= clipped[i];
	return total;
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
