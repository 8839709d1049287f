// SPDX-License-Identifier: MIT
#include "kernels/mx.h"

static uint8_t divide_block(double *values, size_t count, int emax)
{
	double largest = 0, factor;
	bool finite = true;
	int code;

	for (size_t i = 0; i < count; i++) {
		finite &= !!isfinite(values[i]);
		largest = MAX(largest, fabs(values[i]));
	}
	if (!finite) {
		memset(values, 0, count * sizeof(*values));
		return MX_SCALE_NAN;
	}
	code = largest ? qrt_mx_scale_code(ilogb(largest), emax) : 0;
	factor = ldexp(1, MX_SCALE_BIAS - code);
	for (size_t i = 0; i < count; i++)
		values[i] *= factor;
	return code;
}

void qrt_mx_divide_doubles(double *values, uint8_t *scales, size_t count, int emax)
{
	for (size_t at = 0; at < count; at += QRT_MX_BLOCK)
		*scales++ = divide_block(values + at, MIN(QRT_MX_BLOCK, count - at), emax);
}

static void divide(float *dst, uint8_t *scales, const float *src, size_t count, int emax)
{
	for (size_t at = 0; at < count; at += QRT_MX_BLOCK) {
		size_t length = MIN(QRT_MX_BLOCK, count - at);
		double block[QRT_MX_BLOCK];

		for (size_t i = 0; i < length; i++)
			block[i] = src[at + i];
		*scales++ = divide_block(block, length, emax);
		for (size_t i = 0; i < length; i++)
			dst[at + i] = (float)block[i];
	}
}

static void multiply(float *dst, const float *scales, const float *src, size_t count)
{
	for (size_t i = 0; i < count; i++)
		dst[i] = src[i] * scales[i / QRT_MX_BLOCK];
}

const struct qrt_mx_kernels qrt_mx_kernels_ref = { divide, multiply };
