// SPDX-License-Identifier: MIT
#include <string.h>

#include "kernels/encode.h"

static double number_at(const char *data, bool wide, size_t i)
{
	return wide ? ((const double *)data)[i] : ((const float *)data)[i];
}

static struct qrt_complex complex_at(const char *data, bool wide, size_t i)
{
	return (struct qrt_complex){ number_at(data, wide, 2 * i),
				     number_at(data, wide, 2 * i + 1) };
}

static double sum_squares(const struct qrt_reals *src)
{
	double sums[4] = { 0 };

	for (size_t i = 0; i < src->count; i++)
		sums[i % 4] += qrt_real_at(src, i) * qrt_real_at(src, i);
	return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void scale(struct qrt_amplitudes dst, const struct qrt_reals *src, double factor)
{
	for (size_t i = 0; i < src->count; i++)
		qrt_amplitude_set(dst, i, (struct qrt_complex){ qrt_real_at(src, i) * factor, 0 });
}

static void zero(struct qrt_amplitudes dst, size_t count)
{
	memset(dst.data, 0, count * qrt_amplitude_size(dst.wide));
}

static void outer(struct qrt_amplitudes dst, const struct qrt_halves *halves, const char *src)
{
	size_t i = 0;

	for (size_t h = 0; h < 1u << halves->high_bits; h++) {
		for (size_t l = 0; l < 1u << halves->low_bits; l++, i++) {
			struct qrt_complex value = qrt_complex_mul(halves->high[h], halves->low[l]);

			if (src)
				value = qrt_complex_mul(value, complex_at(src, dst.wide, i));
			qrt_amplitude_set(dst, i, value);
		}
	}
}

static void sum_and_difference(struct qrt_amplitudes run, size_t first, size_t second, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct qrt_complex a = complex_at(run.data, run.wide, first + i);
		struct qrt_complex b = complex_at(run.data, run.wide, second + i);

		qrt_amplitude_set(run, first + i, (struct qrt_complex){ a.re + b.re, a.im + b.im });
		qrt_amplitude_set(run, second + i,
				  (struct qrt_complex){ a.re - b.re, a.im - b.im });
	}
}

static void butterflies(struct qrt_amplitudes run, unsigned int bits, size_t stride, size_t count)
{
	size_t rows = (size_t)1 << bits;

	for (size_t bit = 1; bit < rows; bit *= 2)
		for (size_t row = 0; row < rows; row++)
			if (!(row & bit))
				sum_and_difference(run, row * stride, (row + bit) * stride, count);
}

static void hadamard(struct qrt_amplitudes run, unsigned int bits)
{
	butterflies(run, bits, 1, 1);
}

static void finish(void)
{
}

const struct qrt_encode_kernels qrt_encode_kernels_ref = {
	sum_squares, scale, NULL, zero, outer, hadamard, butterflies, finish,
};
