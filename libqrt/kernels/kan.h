/* SPDX-License-Identifier: MIT */
/* The host's share of a KAN layer. */
#ifndef QRT_KERNELS_KAN_H
#define QRT_KERNELS_KAN_H

#include <math.h>

#include "kernels/dispatch.h"

struct qrt_kan_kernels {
	/* Writes the cosine and then the sine of each angle, times its amplitude if there are any. */
	void (*phasors)(uint16_t *pairs, const float *angles, const uint16_t *ampls, size_t count);
	/*
	 * Adds @phis to @products. The precise sum is brought between -pi and pi before it is
	 * rounded; the stepwise one rounds the product first.
	 */
	void (*angles)(uint16_t *out, const float *products, const uint16_t *phis, size_t count,
		       bool stepwise);
	/* Adds each row of the dense @terms to @sums in turn; stepwise, rounding every time. */
	void (*accumulate)(float *sums, const uint16_t *terms, size_t rows, size_t cols,
			   bool stepwise);
};

QRT_KERNEL_FAMILY(qrt_kan_kernels);

/* The same angle, between -pi and pi. libm's reduction is exact for any argument. */
static inline float qrt_reduce_angle(double angle)
{
	return fabs(angle) <= M_PI ? (float)angle : (float)atan2(sin(angle), cos(angle));
}

#endif /* QRT_KERNELS_KAN_H */
