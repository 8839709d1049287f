// SPDX-License-Identifier: MIT
#include "kernels/kan.h"

#include "kernels/bf16.h"

static void phasors(uint16_t *pairs, const float *angles, const uint16_t *ampls, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		float ampl = ampls ? bf16_to_f32(ampls[i]) : 1;

		pairs[2 * i] = bf16_from_f32(cosf(angles[i]) * ampl);
		pairs[2 * i + 1] = bf16_from_f32(sinf(angles[i]) * ampl);
	}
}

static void angles(uint16_t *out, const float *products, const uint16_t *phis, size_t count,
		   bool stepwise)
{
	for (size_t i = 0; i < count; i++) {
		float phi = bf16_to_f32(phis[i]);

		if (stepwise)
			out[i] = bf16_from_f32(bf16_round(products[i]) + phi);
		else
			out[i] = bf16_from_f32(qrt_reduce_angle(qrt_reduce_angle(products[i]) +
								qrt_reduce_angle(phi)));
	}
}

static void accumulate(float *sums, const uint16_t *terms, size_t rows, size_t cols, bool stepwise)
{
	for (size_t row = 0; row < rows; row++) {
		for (size_t col = 0; col < cols; col++) {
			float sum = sums[col] + bf16_to_f32(*terms++);

			sums[col] = stepwise ? bf16_round(sum) : sum;
		}
	}
}

const struct qrt_kan_kernels qrt_kan_kernels_ref = {
	.phasors = phasors,
	.angles = angles,
	.accumulate = accumulate,
};
