/* SPDX-License-Identifier: MIT */
/* The scaling of MX blocks. The last block of a run may be short. */
#ifndef QRT_KERNELS_MX_H
#define QRT_KERNELS_MX_H

#include <qrt/cast.h>

#include "kernels/bf16.h"
#include "kernels/dispatch.h"

#define MX_SCALE_BIAS 127
#define MX_SCALE_NAN 0xff

/*
 * The code of the scale that brings a finite magnitude in [2^@exponent, 2^(@exponent + 1)) to the
 * elements' highest exponent, @emax.
 */
static inline int qrt_mx_scale_code(int exponent, int emax)
{
	return MIN(MAX(exponent - emax + MX_SCALE_BIAS, 0), MX_SCALE_NAN - 1);
}

struct qrt_mx_kernels {
	/* Finds each block's scale and divides by it. Under a NaN scale the values become 0. */
	void (*divide)(float *dst, uint8_t *scales, const float *src, size_t count, int emax);
	void (*multiply)(float *dst, const float *scales, const float *src, size_t count);
};

QRT_KERNEL_FAMILY(qrt_mx_kernels);

/* divide(), in place, for values beyond float32's range or precision. */
void qrt_mx_divide_doubles(double *values, uint8_t *scales, size_t count, int emax);

#endif /* QRT_KERNELS_MX_H */
