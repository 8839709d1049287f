// SPDX-License-Identifier: MIT
#include "kernels/matvec.h"

#include "kernels/bf16.h"

#define MR 4
#define NR 8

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

static bool arrange_b(uint32_t *arranged, struct qrt_plane b, size_t rows, size_t depth)
{
	memset(arranged, 0, howmany(depth, 2) * NR * sizeof(*arranged));
	for (size_t j = 0; j < rows; j++)
		for (size_t k = 0; k < depth; k++)
			arranged[k / 2 * NR + j] |= (uint32_t)element(b, j, k) << (k % 2 * 16);
	return false;
}

static ALWAYS_INLINE void tile_row(bool stepwise, float *sums, const float *a, const uint32_t *b,
				   size_t pairs, bool first)
{
	float sum[NR] = { 0 };

	if (!first)
		memcpy(sum, sums, sizeof(sum));
	for (size_t p = 0; p < pairs; p++) {
		for (size_t j = 0; j < NR; j++) {
			float even = a[2 * p] * f32_from_bits(b[p * NR + j] << 16);
			float odd = a[2 * p + 1] * f32_from_bits(b[p * NR + j] & 0xffff0000);

			sum[j] += stepwise ? bf16_round(even) : odd;
			sum[j] += stepwise ? bf16_round(odd) : even;
		}
	}
	memcpy(sums, sum, sizeof(sum));
}

static void tile_precise(float *sums, const void *a, const uint32_t *b, size_t rows, size_t pairs,
			 bool first)
{
	for (size_t i = 0; i < rows; i++)
		tile_row(false, sums + i * QRT_SUM_STRIDE, (const float *)a + i * QRT_A_STRIDE, b,
			 pairs, first);
}

static void tile_stepwise(float *sums, const void *a, const uint32_t *b, size_t rows, size_t pairs,
			  bool first)
{
	for (size_t i = 0; i < rows; i++)
		tile_row(true, sums + i * QRT_SUM_STRIDE, (const float *)a + i * QRT_A_STRIDE, b,
			 pairs, first);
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
	.nr = NR,
	.precise = { .a_size = sizeof(float), .arrange_a = arrange_a, .tile = tile_precise },
	.stepwise = { .a_size = sizeof(float), .arrange_a = arrange_a, .tile = tile_stepwise },
	.arrange_b = arrange_b,
	.dots = dots,
};
