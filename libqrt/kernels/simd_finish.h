/* SPDX-License-Identifier: MIT */
#ifndef QRT_KERNELS_SIMD_FINISH_H
#define QRT_KERNELS_SIMD_FINISH_H

#include "kernels/finish.h"
#include "kernels/simd_bf16.h"

static ALWAYS_INLINE void prefetch_later_row(const uint16_t *at, ptrdiff_t stride)
{
	const ptrdiff_t rows = 24;

	__builtin_prefetch((const void *)((uintptr_t)at + 2 * rows * stride), 0, 2);
}

/*
 * Finishes @rows rows of two vectors, from [@row][@col] on. Only AVX-512 takes a @count of columns
 * that is less than that.
 */
static ALWAYS_INLINE void vfinish(struct qrt_finish *finish, vf32 sums[][2], size_t rows,
				  size_t row, size_t col, size_t count)
{
	struct qrt_finish f = *finish;
	/* Adding -0 changes no value. */
	vf32 bias[2] = { vsplat(-0.0f), vsplat(-0.0f) }, low = vsplat(f.low), high = vsplat(f.high);
	vu16 top = { 0 };
#ifdef __AVX512F__
	__mmask32 mask = count < VLEN_BF16 ? (1u << count) - 1 : ~0u;
#else
	count = VLEN_BF16;
#endif

	f.out += (ptrdiff_t)row * f.out_stride;
	if (f.residual)
		f.residual += (ptrdiff_t)row * f.residual_stride;
	if (f.bias)
		vload_reals(bias, f.bias + col * f.bias_size, f.bias_size, count);
	UNROLL
	for (size_t i = 0; i < rows; i++, f.out += f.out_stride) {
		vf32 v[2] = { sums[i][0] + bias[0], sums[i][1] + bias[1] };
		vu32 pairs;

		prefetch_later_row(f.out + col, f.out_stride);
		if (f.residual) {
			prefetch_later_row(f.residual + col, f.residual_stride);
#ifdef __AVX512F__
			pairs = (vu32)_mm512_maskz_loadu_epi16(mask, f.residual + col);
#else
			pairs = vload(f.residual + col);
#endif
			v[0] += (vf32)(vwiden_u16(pairs, 0) << 16);
			v[1] += (vf32)(vwiden_u16(pairs, 1) << 16);
			f.residual += f.residual_stride;
		}
		v[0] = vmin(high, vmax(low, v[0]));
		v[1] = vmin(high, vmax(low, v[1]));
		pairs = vbf16_narrow_or_flush(v, f.may_flush);
		top = vbf16_track(top, pairs);
#ifdef __AVX512F__
		_mm512_mask_storeu_epi16(f.out + col, mask, (__m512i)pairs);
#else
		vstore(f.out + col, pairs);
#endif
	}
	if (vbf16_any_nonfinite(top))
		finish->nonfinite = true;
}

#endif /* QRT_KERNELS_SIMD_FINISH_H */
