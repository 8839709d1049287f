// SPDX-License-Identifier: MIT
#include "kernels/matvec.h"

#include "kernels/bf16.h"

#define MR 4

static uint16_t element(struct qrt_plane plane, size_t row, size_t col)
{
	return *(const uint16_t *)qrt_plane_at(plane, row, col, 2).data;
}

static bool arrange_a(void *arranged, struct qrt_plane a, size_t rows, size_t depth)
{
	float *out = arranged;

	for (size_t i = 0; i < rows; i++)
		for (size_t k = 0; k < roundup(depth, 2); k++)
			out[i * QRT_A_STRIDE + k] = k < depth ? bf16_to_f32(element(a, i, k)) : 0;
	return false;
}

static bool arrange_b(struct qrt_panels to, struct qrt_plane b, size_t rows, size_t depth)
{
	for (size_t j = 0; j < roundup(rows, to.width); j++) {
		uint32_t *word = qrt_panels_at(to, j);

		for (size_t k = 0; k < depth; k += 2, word += to.width) {
			*word = j < rows ? element(b, j, k) : 0;
			if (j < rows && k + 1 < depth)
				*word |= (uint32_t)element(b, j, k + 1) << 16;
		}
	}
	return false;
}

static ALWAYS_INLINE void multiply_row(bool stepwise, float *sums, const float *a,
				       const uint32_t *b, size_t pairs, bool first)
{
	float sum[QRT_PANEL] = { 0 };

	if (!first)
		memcpy(sum, sums, sizeof(sum));
	for (size_t p = 0; p < pairs; p++, b += QRT_PANEL) {
		for (size_t j = 0; j < QRT_PANEL; j++) {
			float even = a[2 * p] * f32_from_bits(b[j] << 16);
			float odd = a[2 * p + 1] * f32_from_bits(b[j] & 0xffff0000);

			sum[j] += stepwise ? bf16_round(even) : odd;
			sum[j] += stepwise ? bf16_round(odd) : even;
		}
	}
	memcpy(sums, sum, sizeof(sum));
}

static ALWAYS_INLINE void multiply(bool stepwise, const struct qrt_strip *s)
{
	for (size_t i = 0; i < s->rows; i++)
		for (size_t j = 0; j < s->cols; j += QRT_PANEL)
			multiply_row(stepwise, s->sums + i * QRT_SUM_STRIDE + j,
				     (const float *)s->a + i * QRT_A_STRIDE,
				     s->b + j / QRT_PANEL * s->apart, s->pairs, s->first);
}

static void multiply_precise(struct qrt_strip *strip)
{
	multiply(false, strip);
}

static void multiply_stepwise(struct qrt_strip *strip)
{
	multiply(true, strip);
}

static void dots(float *sums, const uint16_t *x, struct qrt_plane b, size_t rows, size_t depth)
{
	for (size_t j = 0; j < rows; j++) {
		float sum = 0;

		for (size_t k = 0; k < depth; k++)
			sum += bf16_to_f32(x[k]) * bf16_to_f32(element(b, j, k));
		sums[j] += sum;
	}
}

const struct qrt_matvec_kernels qrt_matvec_kernels_ref = {
	.mr = MR,
	.precise = { .a_size = sizeof(float),
		     .arrange_a = arrange_a,
		     .multiply = multiply_precise },
	.stepwise = { .a_size = sizeof(float),
		      .arrange_a = arrange_a,
		      .multiply = multiply_stepwise },
	.arrange_b = arrange_b,
	.dots = dots,
};
