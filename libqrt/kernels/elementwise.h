/* SPDX-License-Identifier: MIT */
/* Kernels over dense runs of bfloat16. An input may be the very same array as the output. */
#ifndef QRT_KERNELS_ELEMENTWISE_H
#define QRT_KERNELS_ELEMENTWISE_H

#include "kernels/dispatch.h"

enum qrt_elementwise_op {
	QRT_EW_MUL,
	QRT_EW_ADD,
	QRT_EW_PERIODIC, /* cos(a) * b */
	QRT_EW_PERIODIC_STEPWISE, /* the same, with the cosine rounded first */
	QRT_EW_RELU, /* of a; b is not read */
};

struct qrt_elementwise_kernels {
	/* Returns whether any result is infinite or NaN. A NaN may have any payload. */
	bool (*apply)(enum qrt_elementwise_op op, uint16_t *out, const uint16_t *a,
		      const uint16_t *b, size_t count);
	/* Of one row, with its maximum subtracted. */
	void (*softmax)(uint16_t *out, const uint16_t *in, size_t count);
};

QRT_KERNEL_FAMILY(qrt_elementwise_kernels);

#endif /* QRT_KERNELS_ELEMENTWISE_H */
