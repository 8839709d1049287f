/* SPDX-License-Identifier: MIT */
/* Kernels over dense runs of bfloat16. An input may be the very same array as the output. */
#ifndef QRT_KERNELS_ELEMENTWISE_H
#define QRT_KERNELS_ELEMENTWISE_H

#include "kernels/dispatch.h"

enum qrt_elementwise_fn {
	QRT_EW_MUL,
	QRT_EW_ADD,
	QRT_EW_PERIODIC, /* cos(a) * b */
	QRT_EW_PERIODIC_STEPWISE, /* the same, with the cosine rounded first */
	/* From here on, b is not read. */
	QRT_EW_RELU,
	QRT_EW_SIGMOID,
	QRT_EW_SIGMOID_STEPWISE,
};

static inline bool qrt_elementwise_is_unary(enum qrt_elementwise_fn fn)
{
	return fn >= QRT_EW_RELU;
}

/* Precise: (x - mean) * scale + shift. Stepwise: the rounded x - mean, divided by deviation. */
struct qrt_normal {
	float mean, scale, shift, deviation;
	bool stepwise;
};

struct qrt_elementwise_kernels {
	/* Returns whether any result is infinite or NaN. A NaN may have any payload. */
	bool (*apply)(enum qrt_elementwise_fn fn, uint16_t *out, const uint16_t *a,
		      const uint16_t *b, size_t count);
	/* Of one row. Only the precise one subtracts the row's maximum. */
	void (*softmax)(uint16_t *out, const uint16_t *in, size_t count);
	void (*softmax_stepwise)(uint16_t *out, const uint16_t *in, size_t count);
	void (*normalize)(uint16_t *out, const uint16_t *in, size_t count,
			  const struct qrt_normal *normal);
};

QRT_KERNEL_FAMILY(qrt_elementwise_kernels);

#endif /* QRT_KERNELS_ELEMENTWISE_H */
