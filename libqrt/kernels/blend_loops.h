/* SPDX-License-Identifier: MIT */
/* Plain loops, which the compiler vectorises for each instruction set. */
#ifndef QRT_KERNELS_BLEND_LOOPS_H
#define QRT_KERNELS_BLEND_LOOPS_H

#include <string.h>

#include "kernels/blend.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define BELOW(i, count) for (size_t i = 0; (i) < (count); (i)++)
#define EACH(i, count) PRAGMA(omp simd) BELOW(i, count)
#define SUM_EACH(i, count, ...) PRAGMA(omp simd reduction(+ : __VA_ARGS__)) BELOW(i, count)

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define DEFINE_BLEND(T)                                                                           \
	static void multiply_##T(void *dst, const void *xs, const void *ys, size_t count,         \
				 bool add)                                                        \
	{                                                                                         \
		const T *x = xs, *y = ys;                                                         \
		T *d = dst;                                                                       \
                                                                                                  \
		if (add) {                                                                        \
			EACH(i, count)                                                            \
				d[i] += x[i] * y[i];                                              \
			return;                                                                   \
		}                                                                                 \
		EACH(i, count)                                                                    \
			d[i] = x[i] * y[i];                                                       \
	}                                                                                         \
                                                                                                  \
	static void multiply_complex_##T(void *dst, const void *xs, const void *ys, size_t count, \
					 bool add)                                                \
	{                                                                                         \
		const T(*x)[2] = xs, (*y)[2] = ys;                                                \
		T(*d)[2] = dst;                                                                   \
                                                                                                  \
		if (!add)                                                                         \
			memset(d, 0, count * sizeof(T));                                          \
		EACH(i, count / 2) {                                                              \
			d[i][0] += x[i][0] * y[i][0] - x[i][1] * y[i][1];                         \
			d[i][1] += x[i][0] * y[i][1] + x[i][1] * y[i][0];                         \
		}                                                                                 \
	}                                                                                         \
                                                                                                  \
	static void dot_##T(void *dst, const void *xs, const void *ys, size_t count)              \
	{                                                                                         \
		const T *x = xs, *y = ys;                                                         \
		T sum = 0;                                                                        \
                                                                                                  \
		SUM_EACH(i, count, sum)                                                           \
			sum += x[i] * y[i];                                                       \
		*(T *)dst = sum;                                                                  \
	}                                                                                         \
                                                                                                  \
	static void dot_complex_##T(void *dst, const void *xs, const void *ys, size_t count)      \
	{                                                                                         \
		const T(*x)[2] = xs, (*y)[2] = ys;                                                \
		T real = 0, imag = 0;                                                             \
                                                                                                  \
		SUM_EACH(i, count / 2, real, imag) {                                              \
			real += x[i][0] * y[i][0] - x[i][1] * y[i][1];                            \
			imag += x[i][0] * y[i][1] + x[i][1] * y[i][0];                            \
		}                                                                                 \
		memcpy(dst, (T[]){ real, imag }, 2 * sizeof(T));                                  \
	}                                                                                         \
                                                                                                  \
	static void scale_##T(void *dst, struct qrt_scalar alpha, const void *ys,                 \
			      struct qrt_scalar beta, size_t count)                               \
	{                                                                                         \
		T *d = dst, a = alpha.real, b = beta.real;                                        \
		const T *y = ys;                                                                  \
                                                                                                  \
		if (y) {                                                                          \
			EACH(i, count)                                                            \
				d[i] = a * d[i] + b * y[i];                                       \
			return;                                                                   \
		}                                                                                 \
		EACH(i, count)                                                                    \
			d[i] *= a;                                                                \
	}                                                                                         \
                                                                                                  \
	static void scale_complex_##T(void *dst, struct qrt_scalar alpha, const void *ys,         \
				      struct qrt_scalar beta, size_t count)                       \
	{                                                                                         \
		T(*d)[2] = dst, ar = alpha.real, ai = alpha.imag, br = beta.real, bi = beta.imag; \
		const T(*y)[2] = ys;                                                              \
                                                                                                  \
		if (!alpha.imag && !beta.imag) {                                                  \
			scale_##T(dst, alpha, ys, beta, count);                                   \
			return;                                                                   \
		}                                                                                 \
		EACH(i, count / 2) {                                                              \
			T real = d[i][0], imag = d[i][1];                                         \
                                                                                                  \
			d[i][0] = ar * real - ai * imag;                                          \
			d[i][1] = ar * imag + ai * real;                                          \
		}                                                                                 \
		if (!y)                                                                           \
			return;                                                                   \
		EACH(i, count / 2) {                                                              \
			d[i][0] += br * y[i][0] - bi * y[i][1];                                   \
			d[i][1] += br * y[i][1] + bi * y[i][0];                                   \
		}                                                                                 \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_BLEND(float)
DEFINE_BLEND(double)

/* In the order of enum qrt_dtype. */
#define BLEND_KERNELS                                                                          \
	{                                                                                      \
		.of = { { multiply_float, dot_float, scale_float },                            \
			{ multiply_double, dot_double, scale_double },                         \
			{ multiply_complex_float, dot_complex_float, scale_complex_float },    \
			{ multiply_complex_double, dot_complex_double, scale_complex_double }, \
		}                                                                              \
	}

#endif /* QRT_KERNELS_BLEND_LOOPS_H */
