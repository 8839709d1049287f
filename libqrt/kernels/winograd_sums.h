/* SPDX-License-Identifier: MIT */
/* The transforms of winograd.h, on squares of the `real` that the including file defines. */
#ifndef QRT_KERNELS_WINOGRAD_SUMS_H
#define QRT_KERNELS_WINOGRAD_SUMS_H

#include "kernels/winograd.h"

static ALWAYS_INLINE void pixel_line(real *v, size_t step)
{
	real d0 = v[0], d1 = v[step], d2 = v[2 * step], d3 = v[3 * step];

	v[0] = d0 - d2;
	v[step] = d1 + d2;
	v[2 * step] = d2 - d1;
	v[3 * step] = d1 - d3;
}

static ALWAYS_INLINE void filter_line(real *v, size_t step)
{
	real ends = v[0] + v[2 * step], middle = v[step];

	v[3 * step] = v[2 * step];
	v[step] = (ends + middle) * 0.5f;
	v[2 * step] = (ends - middle) * 0.5f;
}

static ALWAYS_INLINE void result_line(real *v, size_t step)
{
	v[0] = v[0] + v[step] + v[2 * step];
	v[step] = v[step] - v[2 * step] - v[3 * step];
}

/*
 * These work in place on four rows of four, first down the columns and then along the rows. A filter
 * and the results lie in the top left corner.
 */
static ALWAYS_INLINE void transform_pixels(real v[QRT_WINOGRAD_TERMS])
{
#pragma GCC unroll 8
	for (size_t n = 0; n < 8; n++)
		pixel_line(n < 4 ? v + n : v + 4 * (n - 4), n < 4 ? 4 : 1);
}

static ALWAYS_INLINE void transform_filter(real v[QRT_WINOGRAD_TERMS])
{
#pragma GCC unroll 7
	for (size_t n = 0; n < 7; n++)
		filter_line(n < 3 ? v + n : v + 4 * (n - 3), n < 3 ? 4 : 1);
}

static ALWAYS_INLINE void transform_results(real v[QRT_WINOGRAD_TERMS])
{
#pragma GCC unroll 6
	for (size_t n = 0; n < 6; n++)
		result_line(n < 4 ? v + n : v + 4 * (n - 4), n < 4 ? 4 : 1);
}

#endif /* QRT_KERNELS_WINOGRAD_SUMS_H */
