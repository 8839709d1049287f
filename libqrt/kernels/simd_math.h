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

/* With x = n ln 2 + r, this is Taylor's series for e^r. */
static ALWAYS_INLINE vf32 vexp_reduced(vf32 x, vu32 *n)
{
	static const float terms[] = { 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1 };
	vf32 shifted = vfma(x, vsplat((float)M_LOG2E), vsplat(ROUNDER)), p = vsplat(1.0f / 5040);
	vf32 r = vfma(shifted - ROUNDER, vsplat(-0x1.62e43p-1f), x);

	r = vfma(shifted - ROUNDER, vsplat(0x1.05c61p-29f), r);
	UNROLL
	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		p = vfma(p, r, vsplat(terms[i]));
	*n = (vu32)shifted - (vu32)vsplat(ROUNDER);
	return p;
}

static ALWAYS_INLINE vf32 vexp(vf32 x)
{
	vu32 n, half;
	vf32 p = vexp_reduced(vmin(vsplat(89), vmax(vsplat(-105), x)), &n);

	/* Two steps, since 2^n alone may not be a normal float. */
	half = (vu32)((vi32)n >> 1);
	return p * (vf32)((half + 127) << 23) * (vf32)((n - half + 127) << 23);
}

/*
 * 2^y for y from -127 to 128, within 2e-7 of it relatively. The two ends give 0 and infinity. So masked
 * scores do not underflow, which is slow on x86. The terms are a minimax fit for |r| <= 1/2.
 */
static ALWAYS_INLINE vf32 vexp2_bounded(vf32 y)
{
	static const float terms[] = { 9.671517648e-3f, 5.550733581e-2f, 0.2402224243f,
				       0.6931470037f, 1 };
	vf32 shifted = y + (ROUNDER + 127), r = y - (shifted - (ROUNDER + 127));
	vf32 p = vsplat(1.326474245e-3f);

	UNROLL
	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		p = vfma(p, r, vsplat(terms[i]));
	return p * (vf32)((vu32)shifted << 23);
}

/* For x <= 0, and 0 below -87.7. It keeps its precision where x is large, unlike vexp2_bounded(). */
static ALWAYS_INLINE vf32 vexp_flushed(vf32 x)
{
	vu32 n;
	vf32 p = vexp_reduced(vmax(vsplat(-88), x), &n);

	return p * (vf32)((n + 127) << 23);
}

/* Through exp(-|x|), which cannot overflow. */
static ALWAYS_INLINE vf32 vsigmoid(vf32 x)
{
	vf32 e = vexp(-vabs(x));

	return vselect(x < 0, e, vsplat(1)) / (e + 1);
}

/* @x / (1 + e^-t) */
static ALWAYS_INLINE vf32 vtimes_sigmoid(vf32 x, vf32 t)
{
	return x / (1 + vexp2_bounded(vmin(vsplat(128), vmax(vsplat(-127), t * (float)-M_LOG2E))));
}

/* Near zero 1 - e^-2x would cancel, so Taylor's series takes over there. */
static ALWAYS_INLINE vf32 vtanh(vf32 x)
{
	vf32 a = vabs(x), e = vexp_flushed(a * -2), x2 = x * x;
	vf32 p = vfma(x2, vsplat(62.0f / 2835), vsplat(-17.0f / 315));

	p = vfma(vfma(p, x2, vsplat(2.0f / 15)), x2, vsplat(-1.0f / 3));
	a = vselect(a < 0.25f, vfma(p * x2, a, a), (1 - e) / (1 + e));
	return (vf32)((vu32)a | ((vu32)x & 0x80000000));
}

/* The normal distribution's integral up to x. The terms are a minimax fit to its tail's logarithm. */
static ALWAYS_INLINE vf32 vnormal_cdf(vf32 x)
{
	static const float terms[] = { -6.911405362e-04f, 7.791908458e-03f,  -5.293466151e-02f,
				       -4.591329992e-01f, -1.151090145e+00f, -1.000001907e+00f };
	/* Here the fit reaches -127. */
	vf32 t = vmin(vabs(x), vsplat(13.5824f)), p = vsplat(2.568659511e-05f);

	UNROLL
	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		p = vfma(p, t, vsplat(terms[i]));
	p = vexp2_bounded(p);
	return vselect(x < 0, p, 1 - p);
}

/* A NaN stays. */
static ALWAYS_INLINE vf32 vclamp(vf32 x, float low, float high)
{
	return vmin(vsplat(high), vmax(vsplat(low), x));
}

static ALWAYS_INLINE vf32 vrelu(vf32 x)
{
	return vmax(vsplat(0), x);
}

#endif /* QRT_KERNELS_SIMD_MATH_H */
