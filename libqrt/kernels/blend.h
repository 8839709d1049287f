/* SPDX-License-Identifier: MIT */
/* Elementwise sums of products, on dense runs of the four types that BLAS has. */
#ifndef QRT_KERNELS_BLEND_H
#define QRT_KERNELS_BLEND_H

#include <qrt/linalg.h>

#include "kernels/dispatch.h"

/* Counts are of real values, so of parts in a complex run. */
struct qrt_blend {
	/* dst = x * y, or with @add dst += x * y */
	void (*multiply)(void *dst, const void *x, const void *y, size_t count, bool add);
	/* *dst = the sum of x * y */
	void (*dot)(void *dst, const void *x, const void *y, size_t count);
	/* dst = alpha * dst + beta * y, or without @y dst *= alpha */
	void (*scale)(void *dst, struct qrt_scalar alpha, const void *y, struct qrt_scalar beta,
		      size_t count);
};

struct qrt_blend_kernels {
	struct qrt_blend of[QRT_COMPLEX128 - QRT_FLOAT32 + 1];
};

QRT_KERNEL_FAMILY(qrt_blend_kernels);

static inline const struct qrt_blend *qrt_blend_for(enum qrt_dtype dtype)
{
	return &qrt_blend_kernels()->of[dtype - QRT_FLOAT32];
}

#endif /* QRT_KERNELS_BLEND_H */
