/* SPDX-License-Identifier: MIT */
/* The usual end of a layer, which a kernel applies while its sums are still in registers. */
#ifndef QRT_KERNELS_FINISH_H
#define QRT_KERNELS_FINISH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* out = clamp(sum + bias + residual), in bfloat16 and with the bits of a qrt_map. Rows are dense. */
struct qrt_finish {
	uint16_t *out;
	const uint16_t *residual; /* optional, and apart from the output */
	ptrdiff_t out_stride, residual_stride;
	const char *bias; /* optional */
	size_t bias_size; /* 2 for bfloat16, or 4 */
	float low, high;
	bool may_flush; /* as in a qrt_map */
	bool nonfinite; /* the kernel sets it if any result may be infinite or NaN */
};

#endif /* QRT_KERNELS_FINISH_H */
