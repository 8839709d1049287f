// SPDX-License-Identifier: MIT
#include "kernels/narrow.h"

/* A finite float of @bits bits, the last @fraction_bits of them its fraction. */
static float small_float(unsigned int code, int bits, int fraction_bits)
{
	int exponent_bits = bits - 1 - fraction_bits, bias = (1 << (exponent_bits - 1)) - 1;
	int exponent = (int)(code >> fraction_bits) & ((1 << exponent_bits) - 1);
	unsigned int one = 1u << fraction_bits;
	float value = ldexpf((float)(code % one + (exponent ? one : 0)),
			     MAX(exponent, 1) - bias - fraction_bits);

	return code >> (bits - 1) ? -value : value;
}

static float decode(enum qnpu_dtype dtype, const uint8_t *codes, size_t k)
{
	unsigned int code = qnpu_dtype_lanes(dtype) == 2 ? codes[k / 2] >> k % 2 * 4 & 15 :
							   codes[k];

	switch (dtype) {
	case QNPU_DTYPE_E4M3FN:
		return (code & 0x7f) == 0x7f ? NAN : small_float(code, 8, 3);
	case QNPU_DTYPE_E5M2:
		if ((code & 0x7f) > 0x7c)
			return NAN;
		return small_float(code, 8, 2) * ((code & 0x7f) == 0x7c ? INFINITY : 1);
	case QNPU_DTYPE_E2M1_X2:
		return small_float(code, 4, 1);
	case QNPU_DTYPE_INT8:
		return (float)(int8_t)code;
	default:
		return (float)((int)(code ^ 8) - 8);
	}
}

static float weight(const struct qrt_narrow *w, size_t row, size_t k)
{
	struct qrt_scale s = qrt_narrow_scale(w, w->scale_dtype, row, (w->first + k) / w->block);

	return (decode(w->dtype, qrt_plane_at(w->codes, row, 0, 1).data, k) - s.zero) * s.factor;
}

static void widen(struct qrt_plane out, const struct qrt_narrow *w, size_t rows, size_t depth)
{
	for (size_t j = 0; j < rows; j++)
		for (size_t k = 0; k < depth; k++)
			*(uint16_t *)qrt_plane_at(out, j, k, 2).data =
				bf16_from_f32(weight(w, j, k));
}

static void dots(float *sums, const uint16_t *x, const struct qrt_narrow *w, size_t rows,
		 size_t depth)
{
	for (size_t j = 0; j < rows; j++) {
		float sum = 0;

		for (size_t k = 0; k < depth; k++)
			sum += bf16_to_f32(x[k]) * weight(w, j, k);
		sums[j] += sum;
	}
}

const struct qrt_narrow_kernels qrt_narrow_kernels_ref = { widen, dots };
