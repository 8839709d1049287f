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

/* These work in place, on four rows of four. A filter and the results lie in the top left corner. */
#define TRANSFORM(name, line, columns, rows)                                                    \
	static ALWAYS_INLINE void name(real v[QRT_WINOGRAD_TERMS])                              \
	{                                                                                       \
		_Pragma("GCC unroll 4") for (size_t x = 0; x < (columns); x++) line(v + x, 4);  \
		_Pragma("GCC unroll 4") for (size_t y = 0; y < (rows); y++) line(v + 4 * y, 1); \
	}

TRANSFORM(transform_pixels, pixel_line, 4, 4)
TRANSFORM(transform_filter, filter_line, 3, 4)
TRANSFORM(transform_results, result_line, 4, 2)

#endif /* QRT_KERNELS_WINOGRAD_SUMS_H */
