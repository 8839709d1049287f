/* SPDX-License-Identifier: MIT */
/* The analog model's converters and multiplier. Every instruction set gives the same bits. */
#ifndef QRT_KERNELS_ANALOG_H
#define QRT_KERNELS_ANALOG_H

#include "kernels/dispatch.h"

struct qrt_multiplier {
	float noise;
	float levels; /* of the output converter on each side of zero; 0 if it does not round */
	float scale[2]; /* of the two factors */
	bool stepwise;
};

/* Both return how many values were clipped. */
struct qrt_analog_kernels {
	/* Divides by @scale, clips and rounds, in place. */
	uint32_t (*convert)(float *values, size_t count, float scale, float levels);
	/* Adds the product of converted factors to each sum, with noise drawn from @key and i. */
	uint32_t (*accumulate)(float *sums, const float *u, const float *v, size_t count,
			       const struct qrt_multiplier *multiplier, uint64_t key);
};

QRT_KERNEL_FAMILY(qrt_analog_kernels);

#endif /* QRT_KERNELS_ANALOG_H */
