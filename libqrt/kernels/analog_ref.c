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

static void multiply(float *sums, const float *u, const float *v, size_t rows, size_t cols,
		     size_t lines)
{
	for (size_t i = 0; i < rows; i++, sums += QRT_ANALOG_STRIDE)
		for (size_t at = 0; at < lines * QRT_ANALOG_STRIDE; at += QRT_ANALOG_STRIDE)
			for (size_t j = 0; j < cols; j++)
				sums[j] = fmaf(u[at + i], v[at + j], sums[j]);
}

static uint32_t multiply_once(float *sums, const float *u, struct qrt_plane rows, size_t lanes,
			      size_t lines, const float *scales, float levels)
{
	float line[QRT_ANALOG_RUN];
	uint32_t clipped = 0;

	for (size_t k = 0; k < lines; k++) {
		clipped +=
			convert_slab(line, qrt_plane_at(rows, 0, k, 2), lanes, 1, scales, levels);
		multiply(sums, u + k * QRT_ANALOG_STRIDE, line, 1, lanes, 1);
	}
	return clipped;
}

const struct qrt_analog_kernels qrt_analog_kernels_ref = { strided_peak, ANALOG_KERNELS };
