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

/* Two vectors of any floats, as bfloat16 values in the same order. A NaN must be a quiet one. */
static ALWAYS_INLINE vu32 vbf16_narrow(const vf32 v[2])
{
	vu32 rounded[2];

	UNROLL
	for (int h = 0; h < 2; h++) {
		vu32 bits = (vu32)v[h];

		/* NOLINTNEXTLINE(misc-redundant-expression): rounding a NaN could carry out of it */
		rounded[h] = (bits + ((0x7fff + (bits >> 16 & 1)) & (vu32)(v[h] == v[h]))) >> 16;
	}
	return vnarrow_u16(rounded[0], rounded[1]);
}

/* Loads @count values of @size bytes, bfloat16 or float32, into two vectors with zeros after them. */
static ALWAYS_INLINE void vload_reals(vf32 v[2], const void *src, size_t size, size_t count)
{
	if (size == 4) {
		v[0] = (vf32)vload_some(src, 4 * count);
		v[1] = count > VLEN ?
			       (vf32)vload_some((const float *)src + VLEN, 4 * (count - VLEN)) :
			       vsplat(0);
	} else if (count >= VLEN_BF16) {
		v[0] = (vf32)(vload_small(src, 2) << 16);
		v[1] = (vf32)(vload_small((const uint16_t *)src + VLEN, 2) << 16);
	} else {
		vu32 pairs = vload_part(src, 2 * count);

		v[0] = (vf32)(vwiden_u16(pairs, 0) << 16);
		v[1] = (vf32)(vwiden_u16(pairs, 1) << 16);
	}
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
