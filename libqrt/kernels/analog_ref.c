// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"

static void multiply(float *sums, const float *u, const float *v, size_t rows, size_t cols,
		     size_t lines)
{
	for (size_t i = 0; i < rows; i++, sums += QRT_ANALOG_STRIDE)
		for (size_t at = 0; at < lines * QRT_ANALOG_STRIDE; at += QRT_ANALOG_STRIDE)
			for (size_t j = 0; j < cols; j++)
				sums[j] = fmaf(u[at + i], v[at + j], sums[j]);
}

const struct qrt_analog_kernels qrt_analog_kernels_ref = { ANALOG_KERNELS };
