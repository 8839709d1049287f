// SPDX-License-Identifier: MIT
#include "kernels/bf16.h"

typedef float real;
#include "kernels/winograd_sums.h"

static void filter(uint16_t *terms, const uint16_t *taps, size_t channels)
{
	for (size_t c = 0; c < roundup(channels, 2); c++) {
		float v[QRT_WINOGRAD_TERMS] = { 0 };

		for (size_t n = 0; n < QRT_WINOGRAD_TAPS && c < channels; n++)
			v[n + n / 3] = bf16_to_f32(taps[n * channels + c]);
		transform_filter(v);
		for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
			terms[n * roundup(channels, 2) + c] = bf16_from_f32(v[n]);
	}
}

/* The reference product takes only float32. */
static void pixels(char *terms, const size_t offsets[QRT_WINOGRAD_TERMS], size_t size,
		   const uint16_t *const pixel[QRT_WINOGRAD_TERMS], size_t channels)
{
	for (size_t c = 0; c < roundup(channels, QRT_MAX_NR); c++) {
		float v[QRT_WINOGRAD_TERMS];

		for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
			v[n] = c < channels ? bf16_to_f32(pixel[n][c]) : 0;
		transform_pixels(v);
		for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
			memcpy(terms + offsets[n] + c * size, &v[n], sizeof(*v));
	}
}

static bool results(float *upper, float *lower, const float *sums, size_t tiles, size_t cols)
{
	bool nonfinite = false;

	for (size_t i = 0; i < tiles; i++) {
		for (size_t j = 0; j < cols; j++) {
			float v[QRT_WINOGRAD_TERMS];

			for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
				v[n] = sums[i * QRT_SUM_STRIDE + n * QRT_WINOGRAD_COLS + j];
			transform_results(v);
			for (size_t x = 0; x < 2; x++) {
				upper[(2 * i + x) * QRT_WINOGRAD_COLS + j] = v[x];
				lower[(2 * i + x) * QRT_WINOGRAD_COLS + j] = v[4 + x];
				nonfinite |= !isfinite(v[x]) || !isfinite(v[4 + x]);
			}
		}
	}
	return nonfinite;
}

const struct qrt_winograd_kernels qrt_winograd_kernels_ref = { filter, pixels, results };
