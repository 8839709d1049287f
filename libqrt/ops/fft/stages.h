/* SPDX-License-Identifier: MIT */
/*
 * The forward transform of dense rows whose length has only small factors. Each factor is a stage:
 * the device multiplies by the Fourier matrix of that size, and the host turns the results by their
 * twiddle factors while it regroups them for the next.
 */
#ifndef QRT_OPS_FFT_STAGES_H
#define QRT_OPS_FFT_STAGES_H

#include "ops/bf16x3.h"
#include "ops/fft/roots.h"

/* The host's tasks take about this many values each. */
#define QRT_FFT_TASK 16384

struct qrt_complex64 {
	float re, im;
};

static inline struct qrt_complex qrt_complex_widen(struct qrt_complex64 z)
{
	return (struct qrt_complex){ z.re, z.im };
}

static inline struct qrt_complex64 qrt_complex_narrow(struct qrt_complex z)
{
	return (struct qrt_complex64){ (float)z.re, (float)z.im };
}

struct qrt_fft_stages {
	struct qrt_complex64 *in, *out; /* the rows before and after a run, which overwrites both */

	struct qrt_bf16x3 x3;
	struct qrt_matrix sums; /* `in`, as the device names it */
	struct qrt_complex64 *matrix;
	struct qrt_roots roots;
	size_t length;
};

/*
 * Makes room for @rows rows of @length, which qrt_has_radices(). Failures stick to @rec. In any case
 * qrt_fft_stages_end() must follow.
 */
void qrt_fft_stages_begin(struct qrt_fft_stages *s, struct qrt_recording *rec, size_t rows,
			  size_t length);

/* With @rounded, each product's factors are rounded to bfloat16 rather than split. */
void qrt_fft_stages_run(struct qrt_fft_stages *s, size_t rows, bool rounded);
void qrt_fft_stages_end(struct qrt_fft_stages *s);

#endif /* QRT_OPS_FFT_STAGES_H */
