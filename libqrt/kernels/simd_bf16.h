/* SPDX-License-Identifier: MIT */
/* A vector holds 2 * VLEN bfloat16 values, and splits into the even and odd ones for free. */
#ifndef QRT_KERNELS_SIMD_BF16_H
#define QRT_KERNELS_SIMD_BF16_H

#include "kernels/bf16.h"
#include "kernels/simd.h"

#define VLEN_BF16 (2 * VLEN)

static ALWAYS_INLINE vf32 vbf16_even(vu32 pairs)
{
	return (vf32)(pairs << 16);
}

static ALWAYS_INLINE vf32 vbf16_odd(vu32 pairs)
{
	return (vf32)(pairs & 0xffff0000);
}

/*
 * The nearest bfloat16, ties to even, in the high half of each lane. A NaN's low half must be
 * zero, as it is after any arithmetic on bfloat16 values.
 */
static ALWAYS_INLINE vu32 vbf16_nearest(vf32 v)
{
	return (vu32)v + 0x7fff + ((vu32)v >> 16 & 1);
}

static ALWAYS_INLINE vf32 vbf16_round(vf32 v)
{
	return vbf16_odd(vbf16_nearest(v));
}

static ALWAYS_INLINE vu32 vbf16_join(vf32 even, vf32 odd)
{
	return vbf16_nearest(even) >> 16 | (vu32)vbf16_round(odd);
}

/* Folds @pairs into @top, the largest magnitudes so far. */
static ALWAYS_INLINE vu16 vbf16_track(vu16 top, vu32 pairs)
{
	return vmax_u16(top, (vu16)pairs & BF16_MAGNITUDE);
}

static ALWAYS_INLINE bool vbf16_any_nonfinite(vu16 top)
{
	return vany((vi32)(top >= BF16_INFINITY));
}

#endif /* QRT_KERNELS_SIMD_BF16_H */
