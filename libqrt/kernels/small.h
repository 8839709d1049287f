/* SPDX-License-Identifier: MIT */
/* Products of small real matrices, for which a call of BLAS would cost more than the arithmetic. */
#ifndef QRT_KERNELS_SMALL_H
#define QRT_KERNELS_SMALL_H

#include "core/plane.h"
#include "kernels/dispatch.h"

/* out[i][j] = the sum of a[i][k] * b[k][j]. The rows of out and b are dense. */
struct qrt_small {
	struct qrt_plane out, a, b; /* of the first product */
	ptrdiff_t out_step, a_step, b_step; /* elements from one to the next */
	size_t count, rows, cols, depth;
	size_t size; /* 4 for float32, or 8 for float64 */
};

struct qrt_small_kernels {
	/* NULL where there are no vectors, since BLAS is faster then. */
	void (*multiply)(const struct qrt_small *products);
};

QRT_KERNEL_FAMILY(qrt_small_kernels);

#endif /* QRT_KERNELS_SMALL_H */
