// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"
#include "kernels/simd.h"

/* The sums that stay in registers, of which AVX2 has half as many as the others. */
#define ROWS 6
#define VECTORS (VBYTES == 32 ? 2 : 4)

static ALWAYS_INLINE void multiply_rows(float *sums, const float *u, const float *v, size_t rows,
					size_t lines)
{
	vf32 sum[ROWS * VECTORS];

	UNROLL
	for (size_t n = 0; n < rows * VECTORS; n++)
		sum[n] = (vf32)vload(sums + n / VECTORS * QRT_ANALOG_STRIDE + n % VECTORS * VLEN);
	for (; lines; lines--, u += QRT_ANALOG_STRIDE, v += QRT_ANALOG_STRIDE) {
		UNROLL
		for (size_t n = 0; n < rows * VECTORS; n++)
			sum[n] = vfma(vsplat(u[n / VECTORS]), (vf32)vload(v + n % VECTORS * VLEN),
				      sum[n]);
	}
	UNROLL
	for (size_t n = 0; n < rows * VECTORS; n++)
		vstore(sums + n / VECTORS * QRT_ANALOG_STRIDE + n % VECTORS * VLEN, (vu32)sum[n]);
}

static void multiply(float *sums, const float *u, const float *v, size_t rows, size_t cols,
		     size_t lines)
{
	for (size_t j = 0; j < cols; j += VECTORS * VLEN) {
		size_t i = 0;

		for (; i + ROWS <= rows; i += ROWS)
			multiply_rows(sums + i * QRT_ANALOG_STRIDE + j, u + i, v + j, ROWS, lines);
		for (; i + 2 <= rows; i += 2)
			multiply_rows(sums + i * QRT_ANALOG_STRIDE + j, u + i, v + j, 2, lines);
		if (i < rows)
			multiply_rows(sums + i * QRT_ANALOG_STRIDE + j, u + i, v + j, 1, lines);
	}
}

const struct qrt_analog_kernels ISA_NAME(qrt_analog_kernels) = { ANALOG_KERNELS };
