// SPDX-License-Identifier: MIT
#include "kernels/bf16.h"
#include "kernels/f32.h"
#include "kernels/split.h"

static void split(uint16_t *dst, size_t stride, const struct qrt_terms *terms, const float *src,
		  size_t count, struct qrt_magnitudes *seen)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t magnitude = f32_to_bits(src[i]) & F32_MAGNITUDE;
		uint16_t parts[QRT_PARTS];
		float rest = src[i];

		for (int p = QRT_PART_HIGH; p <= QRT_PART_LOW; p++) {
			parts[p] = f32_to_bits(rest) >> 16;
			rest -= bf16_to_f32(parts[p]);
		}
		parts[QRT_PART_NEAREST] = bf16_from_f32(src[i]);
		for (size_t t = 0; t < terms->count; t++)
			dst[t * stride + i] = parts[terms->part[t]];

		if (magnitude)
			seen->least = MIN(seen->least, magnitude);
		if (magnitude < F32_INFINITY)
			seen->greatest = MAX(seen->greatest, magnitude);
	}
}

const struct qrt_split_kernels qrt_split_kernels_ref = { .split = split };
