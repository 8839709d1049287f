/* SPDX-License-Identifier: MIT */
/* Elementary functions, good to a few float32 ulps. Inlined, they are faster than libmvec's. */
#ifndef QRT_KERNELS_SIMD_MATH_H
#define QRT_KERNELS_SIMD_MATH_H

#include <math.h>

#include "kernels/simd.h"

/* Adding this rounds a small value to an integer, which the low bits of the sum then hold. */
#define ROUNDER 0x1.8p23f

/* Three floats hold enough of pi to reduce arguments below this. */
#define VCOS_LIMIT 0x1p16f

/* For |x| < VCOS_LIMIT. With |x| = (n + 1/2) pi + r, the cosine is sin r, negated for even n. */
static ALWAYS_INLINE vf32 vcos_near(vf32 x)
{
	vf32 r = vabs(x), shifted = vfma(r, vsplat((float)M_1_PI), vsplat(-0.5f)) + ROUNDER;
	vf32 turns = (shifted - ROUNDER) + 0.5f, r2, p;

	r = vfma(turns, vsplat(-0x1.921fb6p+1f), r);
	r = vfma(turns, vsplat(0x1.777a5cp-24f), r);
	r = vfma(turns, vsplat(0x1.ee59dap-49f), r);

	/* A least-squares fit of sin r on [-1.6, 1.6], within 8e-9 of it relatively. */
	r2 = r * r;
	p = vfma(r2, vsplat(2.599664596e-6f), vsplat(-1.980688785e-4f));
	p = vfma(p, r2, vsplat(8.333029909e-3f));
	p = vfma(p, r2, vsplat(-1.666665816e-1f));
	return (vf32)((vu32)vfma(p * r2, r, r) ^ ~(vu32)shifted << 31);
}

static inline __attribute__((cold)) vf32 vcos_far(vf32 x)
{
	vf32 result = vcos_near(x);

	for (int i = 0; i < VLEN; i++)
		if (!(fabsf(x[i]) < VCOS_LIMIT))
			result[i] = isfinite(x[i]) ? (float)cos(x[i]) : NAN;
	return result;
}

static ALWAYS_INLINE vf32 vcos(vf32 x)
{
	return vany(~(vabs(x) < VCOS_LIMIT)) ? vcos_far(x) : vcos_near(x);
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
