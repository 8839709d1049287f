/* SPDX-License-Identifier: MIT */
/* Elementary functions, far more precise than bfloat16. Inlined, they are faster than libmvec's. */
#ifndef QRT_KERNELS_SIMD_MATH_H
#define QRT_KERNELS_SIMD_MATH_H

#include <math.h>

#include "kernels/simd.h"

/* Two floats hold enough of pi to reduce arguments below this. */
#define VCOS_LIMIT 0x1p16f

/* For 0 <= x < VCOS_LIMIT. With x = (n + 1/2) pi - r, the cosine is sin r, negated for odd n. */
static ALWAYS_INLINE vf32 vcos_positive(vf32 x)
{
	/* From 2^23 on floats are whole, so this one holds n in its low bits. */
	const vf32 whole = vsplat(0x1p23f), less_half = whole - 0.5f;
	vf32 shifted = vmax(vfma(x, vsplat((float)M_1_PI), less_half), whole);
	vf32 turns = shifted - less_half, r, r2, p;

	r = vfma(turns, vsplat(0x1.921fb6p+1f), -x);
	r = vfma(turns, vsplat(-0x1.777a5cp-24f), r);

	/*
	 * A minimax fit of sin r for |r| <= 1.578, within 1.3e-6 of it relatively, under the
	 * constraint that the cosine of every bfloat16 rounds correctly, as the stepwise rule needs.
	 */
	r2 = r * r;
	p = vfma(r2, vsplat(-1.855397163e-4f), vsplat(8.314835770e-3f));
	p = vfma(p, r2, vsplat(-1.666591460e-1f));
	return (vf32)((vu32)vfma(p, r * r2, r) ^ (vu32)shifted << 31);
}

static ALWAYS_INLINE vf32 vcos_near(vf32 x)
{
	return vcos_positive(vabs(x));
}

/* Slow, but for any argument. A lane's result never depends on the other lanes. */
static inline __attribute__((cold)) vf32 vcos_far(vf32 x)
{
	vf32 result = vcos_near(x);

	for (int i = 0; i < VLEN; i++)
		if (!(fabsf(x[i]) < VCOS_LIMIT))
			result[i] = isfinite(x[i]) ? (float)cos(x[i]) : NAN;
	return result;
}

/* With x = n ln 2 + r, this is 2^n times Taylor's series for e^r. */
static ALWAYS_INLINE vf32 vexp(vf32 x)
{
	static const float terms[] = { 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1 };
	vf32 r = vmin(vsplat(89), vmax(vsplat(-105), x)), p = vsplat(1.0f / 5040);
	vf32 shifted = vfma(r, vsplat((float)M_LOG2E), vsplat(ROUNDER));
	vu32 n = (vu32)shifted - (vu32)vsplat(ROUNDER), half = (vu32)((vi32)n >> 1);

	r = vfma(shifted - ROUNDER, vsplat(-0x1.62e43p-1f), r);
	r = vfma(shifted - ROUNDER, vsplat(0x1.05c61p-29f), r);
	UNROLL
	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		p = vfma(p, r, vsplat(terms[i]));

	/* Two steps, since 2^n alone may not be a normal float. */
	return p * (vf32)((half + 127) << 23) * (vf32)((n - half + 127) << 23);
}

/* Through exp(-|x|), which cannot overflow. */
static ALWAYS_INLINE vf32 vsigmoid(vf32 x)
{
	vf32 e = vexp(-vabs(x));

	return vselect(x < 0, e, vsplat(1)) / (e + 1);
}

static ALWAYS_INLINE vf32 vrelu(vf32 x)
{
	return vmax(vsplat(0), x);
}

#endif /* QRT_KERNELS_SIMD_MATH_H */
