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
#ifdef __AVX512F__
	const vu32 lane = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	__m512i rounded[2];

	/* The same as below, in half the instructions. */
	UNROLL
	for (int h = 0; h < 2; h++) {
		__m512i bits = (__m512i)v[h];
		__m512i half = _mm512_mask_blend_epi32(
			_mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000)),
			_mm512_set1_epi32(0x7fff), _mm512_set1_epi32(0x8000));

		rounded[h] = _mm512_mask_add_epi32(bits, _mm512_cmp_ps_mask(v[h], v[h], _CMP_ORD_Q),
						   bits, half);
	}
	return (vu32)_mm512_permutex2var_epi16(rounded[0], (__m512i)(lane * 0x40004 + 0x30001),
					       rounded[1]);
#else
	vu32 rounded[2];

	UNROLL
	for (int h = 0; h < 2; h++) {
		vu32 bits = (vu32)v[h];

		/* NOLINTNEXTLINE(misc-redundant-expression): rounding a NaN could carry out of it */
		rounded[h] = (bits + ((0x7fff + (bits >> 16 & 1)) & (vu32)(v[h] == v[h]))) >> 16;
	}
	return vnarrow_u16(rounded[0], rounded[1]);
#endif
}

/* The same, but faster if qrt_has_bf16_instructions() and subnormals @may_flush. */
static ALWAYS_INLINE vu32 vbf16_narrow_or_flush(const vf32 v[2], bool may_flush)
{
#ifdef __AVX512F__
	if (may_flush)
		return vround_bf16(v[0], v[1]);
#endif
	(void)may_flush;
	return vbf16_narrow(v);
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

/* Whether there may be bfloat16 instructions. They flush subnormals, so their users look out for those. */
#ifdef __AVX512F__
#define HAS_NATIVE true
#else
#define HAS_NATIVE false
#endif

/* Values of at least 2^-56 have products, and so sums, that are multiples of 2^-126. */
#define TINY ((127 - 56) << 7)

/* The least magnitudes so far, less one, so that zero wraps to the top and is ignored. */
#define NONE_SEEN ((vu16){ 0 } - 1)

static ALWAYS_INLINE vu16 track_least(vu16 least, vu32 pairs)
{
	return HAS_NATIVE ? vmin_u16(least, ((vu16)pairs & BF16_MAGNITUDE) - 1) : least;
}

static ALWAYS_INLINE bool any_tiny(vu16 least)
{
	return vany((vi32)(least < TINY - 1));
}

#endif /* QRT_KERNELS_SIMD_BF16_H */
