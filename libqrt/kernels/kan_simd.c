// SPDX-License-Identifier: MIT
#include "kernels/kan.h"

#include "kernels/simd_bf16.h"
#include "kernels/simd_math.h"

/* Up to VLEN values, of which @left remain. */
static ALWAYS_INLINE vf32 load_bf16(const uint16_t *src, size_t left)
{
	return (vf32)((left >= VLEN ? vload_small(src, 2) :
				      vwiden_u16(vload_part(src, 2 * left), 0))
		      << 16);
}

static ALWAYS_INLINE void store_bf16(uint16_t *dst, vf32 v, size_t left)
{
	vu32 bits = vbf16_nearest(v) >> 16;

	bits = vnarrow_u16(bits, bits);
	if (left >= VLEN)
		memcpy(dst, &bits, VBYTES / 2);
	else
		vstore_part(dst, bits, 2 * left);
}

static __attribute__((cold)) vf32 reduce_far(vf32 x)
{
	for (int i = 0; i < VLEN; i++)
		x[i] = qrt_reduce_angle(x[i]);
	return x;
}

/* Subtracts whole turns, with 2 pi in two floats. */
static ALWAYS_INLINE vf32 reduce_near(vf32 x)
{
	vf32 turns = vfma(x, vsplat((float)(M_1_PI / 2)), vsplat(ROUNDER)) - ROUNDER;

	return vfma(turns, vsplat(0x1.777a5cp-23f), vfma(turns, vsplat(-0x1.921fb6p+2f), x));
}

static ALWAYS_INLINE vf32 reduce(vf32 x)
{
	return vany(vabs(x) >= VCOS_LIMIT) ? reduce_far(x) : reduce_near(x);
}

static void phasors(uint16_t *pairs, const float *angles, const uint16_t *ampls, size_t count)
{
	for (size_t at = 0; at < count; at += VLEN) {
		size_t left = count - at;
		vf32 angle = reduce((vf32)vload_some(angles + at, 4 * left));
		vf32 ampl = ampls ? load_bf16(ampls + at, left) : vsplat(1);
		vu32 v = vbf16_join(vcos_near(angle) * ampl,
				    vcos_near(angle - (float)M_PI_2) * ampl);

		vstore_some(pairs + 2 * at, v, 4 * left);
	}
}

static void angles(uint16_t *out, const float *products, const uint16_t *phis, size_t count,
		   bool stepwise)
{
	for (size_t at = 0; at < count; at += VLEN) {
		size_t left = count - at;
		vf32 product = (vf32)vload_some(products + at, 4 * left);
		vf32 phi = load_bf16(phis + at, left);

		store_bf16(out + at,
			   stepwise ? vbf16_round(product) + phi :
				      reduce_near(reduce(product) + reduce(phi)),
			   left);
	}
}

/* Row after row, so that the sums of different columns overlap in time. */
static void accumulate(float *sums, const uint16_t *terms, size_t rows, size_t cols, bool stepwise)
{
	for (size_t row = 0; row < rows; row++, terms += cols) {
		for (size_t at = 0; at < cols; at += VLEN) {
			size_t left = cols - at;
			vf32 sum =
				(vf32)vload_some(sums + at, 4 * left) + load_bf16(terms + at, left);

			vstore_some(sums + at, (vu32)(stepwise ? vbf16_round(sum) : sum), 4 * left);
		}
	}
}

const struct qrt_kan_kernels ISA_NAME(qrt_kan_kernels) = {
	.phasors = phasors,
	.angles = angles,
	.accumulate = accumulate,
};
