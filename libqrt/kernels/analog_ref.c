// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"

static uint32_t convert_slab(float *slab, struct qrt_plane rows, size_t lanes, size_t lines,
			     const float *scales, float levels)
{
	uint32_t clipped = 0;

	for (size_t i = 0; i < lanes; i++) {
		const uint16_t *row = qrt_plane_at(rows, i, 0, 2).data;

		for (size_t k = 0; k < lines; k++) {
			float x = normalize(bf16_to_f32(row[k]), scales[i]);

			clipped += fabsf(x) > 1;
			slab[k * QRT_ANALOG_STRIDE + i] = quantize(x, levels);
		}
	}
	return clipped;
}

static float add_terms(float total, const float *u, const float *v, size_t step, size_t count)
{
	for (size_t first = 0; first < count; first += QRT_ANALOG_GROUP) {
		float sum = 0;

		for (size_t k = first; k < MIN(first + QRT_ANALOG_GROUP, count); k++)
			sum = fmaf(u[k * step], v[k * step], sum);
		total += sum;
	}
	return total;
}

static void multiply(float *sums, const float *u, const float *v, size_t rows, size_t cols,
		     size_t lines)
{
	for (size_t i = 0; i < rows; i++, sums += QRT_ANALOG_STRIDE)
		for (size_t j = 0; j < cols; j++)
			sums[j] = add_terms(sums[j], u + i, v + j, QRT_ANALOG_STRIDE, lines);
}

static uint32_t multiply_once(float *sums, const float *u, struct qrt_plane rows, size_t lanes,
			      size_t lines, const float *scales, float levels)
{
	float v[QRT_ANALOG_RUN];
	uint32_t clipped = 0;

	for (size_t j = 0; j < lanes; j++) {
		clipped +=
			convert_row(v, qrt_plane_at(rows, j, 0, 2).data, lines, scales[j], levels);
		sums[j] = add_terms(sums[j], u, v, 1, lines);
	}
	return clipped;
}

const struct qrt_analog_kernels qrt_analog_kernels_ref = { strided_peak, ANALOG_KERNELS };
