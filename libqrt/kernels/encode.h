/* SPDX-License-Identifier: MIT */
/* Kernels that write state vectors. */
#ifndef QRT_KERNELS_ENCODE_H
#define QRT_KERNELS_ENCODE_H

#include "kernels/dispatch.h"

/* Not C's complex type, whose product is a library call. */
struct qrt_complex {
	double re, im;
};

static inline struct qrt_complex qrt_complex_mul(struct qrt_complex a, struct qrt_complex b)
{
	return (struct qrt_complex){ a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re };
}

/* A dense run of complex64 numbers, or if wide of complex128. */
struct qrt_amplitudes {
	char *data;
	bool wide;
	bool stream; /* may be written past the cache, until finish() */
};

static inline size_t qrt_amplitude_size(bool wide)
{
	return wide ? 2 * sizeof(double) : 2 * sizeof(float);
}

static inline struct qrt_amplitudes qrt_amplitudes_at(struct qrt_amplitudes run, size_t index)
{
	run.data += index * qrt_amplitude_size(run.wide);
	return run;
}

static inline void qrt_amplitude_set(struct qrt_amplitudes run, size_t i, struct qrt_complex value)
{
	if (run.wide) {
		((double *)run.data)[2 * i] = value.re;
		((double *)run.data)[2 * i + 1] = value.im;
	} else {
		((float *)run.data)[2 * i] = (float)value.re;
		((float *)run.data)[2 * i + 1] = (float)value.im;
	}
}

/* A dense run of float32 numbers, or if wide of float64. Each is first multiplied by prescale. */
struct qrt_reals {
	const char *data;
	bool wide;
	size_t count;
	double prescale;
	ptrdiff_t ahead; /* bytes from here to a run that will be needed soon, or 0 */
};

static inline double qrt_real_at(const struct qrt_reals *run, size_t i)
{
	return run->prescale *
	       (run->wide ? ((const double *)run->data)[i] : ((const float *)run->data)[i]);
}

#define QRT_HALF_BITS 8

/* The table of products high[h] * low[l], with l running fastest. */
struct qrt_halves {
	unsigned int low_bits, high_bits;
	struct qrt_complex low[1 << QRT_HALF_BITS], high[1 << QRT_HALF_BITS];
};

#define QRT_BUTTERFLY_BITS 3
#define QRT_SHORT_ROWS 64

struct qrt_encode_kernels {
	double (*sum_squares)(const struct qrt_reals *src);
	/* dst[i] = src[i] * factor */
	void (*scale)(struct qrt_amplitudes dst, const struct qrt_reals *src, double factor);
	/*
	 * Divides up to QRT_SHORT_ROWS runs like @first, @first->ahead bytes apart, by their norms, and
	 * pads each with zeros to @length, a multiple of 8. The caller checks the @sums of squares for
	 * overflow. NULL on an instruction set that has no such loop.
	 */
	void (*normalize)(struct qrt_amplitudes dst, size_t length, const struct qrt_reals *first,
			  size_t rows, double *sums);
	void (*zero)(struct qrt_amplitudes dst, size_t count);
	/* Writes the products; if there is a @src, of dst's type, each times its element. */
	void (*outer)(struct qrt_amplitudes dst, const struct qrt_halves *halves, const char *src);
	/* The unscaled Walsh-Hadamard transform of 2^@bits numbers, in place. */
	void (*hadamard)(struct qrt_amplitudes run, unsigned int bits);
	/*
	 * The same down each of @count columns of 2^@bits rows that are @stride numbers apart.
	 * @count is a multiple of 8, and @bits is from 1 to QRT_BUTTERFLY_BITS.
	 */
	void (*butterflies)(struct qrt_amplitudes run, unsigned int bits, size_t stride,
			    size_t count);
	void (*finish)(void);
};

QRT_KERNEL_FAMILY(qrt_encode_kernels);

#endif /* QRT_KERNELS_ENCODE_H */
