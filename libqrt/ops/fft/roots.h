/* SPDX-License-Identifier: MIT */
/* What the transforms of floats and of sf16 share: roots of unity, and how a length is factored. */
#ifndef QRT_OPS_FFT_ROOTS_H
#define QRT_OPS_FFT_ROOTS_H

#include <qrt/error.h>

#include "core/util.h"

/* The longest transform that is computed as one matrix product. */
#define QRT_MAX_RADIX 256

/* C's own complex product calls a function, to tell infinities from NaN. */
struct qrt_complex {
	double re, im;
};

static inline struct qrt_complex qrt_complex_mul(struct qrt_complex a, struct qrt_complex b)
{
	return (struct qrt_complex){ a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re };
}

/* The powers of exp(-2 pi i / n), as products from two tables of about the root of n each. */
struct qrt_roots {
	struct qrt_complex *fine, *coarse;
	unsigned int bits; /* of the index into `fine` */
};

enum qrt_status qrt_roots_init(struct qrt_roots *roots, size_t n);
void qrt_roots_release(struct qrt_roots *roots);

/* @power is below n. */
static inline struct qrt_complex qrt_root(const struct qrt_roots *roots, size_t power)
{
	return qrt_complex_mul(roots->coarse[power >> roots->bits],
			       roots->fine[power & (((size_t)1 << roots->bits) - 1)]);
}

/* Whether no prime factor of @n is above QRT_MAX_RADIX. */
bool qrt_has_radices(size_t n);

/* The next factor to take from such an @n, for few and even stages of up to about @ideal. */
size_t qrt_choose_radix(size_t n, size_t ideal);

#endif /* QRT_OPS_FFT_ROOTS_H */
