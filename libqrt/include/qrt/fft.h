/* SPDX-License-Identifier: MIT */
/*
 * Discrete Fourier transforms of any length, along one axis, through a device's matrix products.
 * They follow numpy.fft, in single precision. See docs/signals.md.
 *
 * @values may have any strides, and any real or complex type that is not packed. The other axes are
 * a batch. @options may be NULL. <qrt/tensor.h> describes `out`.
 */
#ifndef QRT_FFT_H
#define QRT_FFT_H

#include <qrt/linalg.h>

#define QRT_FFT_MAX_LENGTH (INT64_C(1) << 28)

/* Which direction divides by the length n. */
enum qrt_fft_norm {
	QRT_FFT_NORM_BACKWARD = 0,
	QRT_FFT_NORM_ORTHO = 1, /* both divide by the root of n */
	QRT_FFT_NORM_FORWARD = 2,
};

struct qrt_fft_options {
	size_t size;
	/* The signal's length n. The input is cut, or padded with zeros, to suit it. */
	int64_t length;
	const int64_t *axis; /* a negative one counts from the end; default -1 */
	uint32_t norm; /* enum qrt_fft_norm */
	uint32_t compute_type; /* enum qrt_compute_type; by default bf16x3, but bf16 for bfloat16 */
};

/* Computes the spectrum of a signal, as complex64. By default n is the length of the axis. */
QRT_API enum qrt_status qrt_fft_forward(struct qrt_context *context,
					const struct qrt_tensor *values,
					const struct qrt_fft_options *options,
					struct qrt_tensor **out);

/* Computes the signal that has a given spectrum, as complex64. It undoes qrt_fft_forward(). */
QRT_API enum qrt_status qrt_fft_inverse(struct qrt_context *context,
					const struct qrt_tensor *values,
					const struct qrt_fft_options *options,
					struct qrt_tensor **out);

/* Computes the first n / 2 + 1 values of a real signal's spectrum, as complex64. */
QRT_API enum qrt_status qrt_fft_real_forward(struct qrt_context *context,
					     const struct qrt_tensor *values,
					     const struct qrt_fft_options *options,
					     struct qrt_tensor **out);

/*
 * Computes a real signal from the first half of its spectrum, as float32. It undoes
 * qrt_fft_real_forward(). For m values, n is 2 * (m - 1) by default.
 */
QRT_API enum qrt_status qrt_fft_real_inverse(struct qrt_context *context,
					     const struct qrt_tensor *values,
					     const struct qrt_fft_options *options,
					     struct qrt_tensor **out);

#endif /* QRT_FFT_H */
