// SPDX-License-Identifier: MIT
#include "kernels/f32.h"
#include "kernels/mx.h"
#include "kernels/simd.h"

#define BLOCK_VECTORS (QRT_MX_BLOCK / VLEN)

static ALWAYS_INLINE uint8_t divide_block(float *dst, const float *src, int emax)
{
	vi32 sizes = { 0 };
	int32_t largest;
	float factor;
	int code;

	UNROLL
	for (int i = 0; i < BLOCK_VECTORS; i++)
		sizes = vmax_i32(sizes, (vi32)vabs((vf32)vload(src + i * VLEN)));
	largest = vlargest_i32(sizes);
	if (largest >= F32_INFINITY) {
		memset(dst, 0, QRT_MX_BLOCK * sizeof(*dst));
		return MX_SCALE_NAN;
	}

	/* Zero and the subnormals read as 2^-127, which has the lowest scale just as they do. */
	code = qrt_mx_scale_code((largest >> F32_FRACTION_BITS) - F32_BIAS, emax);
	factor = f32_from_bits((MX_SCALE_BIAS - code + F32_BIAS) << F32_FRACTION_BITS);
	UNROLL
	for (int i = 0; i < BLOCK_VECTORS; i++)
		vstore(dst + i * VLEN, (vu32)((vf32)vload(src + i * VLEN) * factor));
	return code;
}

static void divide(float *dst, uint8_t *scales, const float *src, size_t count, int emax)
{
	size_t at;

	for (at = 0; at + QRT_MX_BLOCK <= count; at += QRT_MX_BLOCK)
		*scales++ = divide_block(dst + at, src + at, emax);
	qrt_mx_kernels_ref.divide(dst + at, scales, src + at, count - at, emax);
}

static void multiply(float *dst, const float *scales, const float *src, size_t count)
{
	size_t at;

	for (at = 0; at + VLEN <= count; at += VLEN)
		vstore(dst + at, (vu32)((vf32)vload(src + at) * scales[at / QRT_MX_BLOCK]));
	for (; at < count; at++)
		dst[at] = src[at] * scales[at / QRT_MX_BLOCK];
}

const struct qrt_mx_kernels ISA_NAME(qrt_mx_kernels) = { divide, multiply };
