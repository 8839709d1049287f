// SPDX-License-Identifier: MIT
#include "kernels/taps.h"

static float take(const struct qrt_taps *t, float result, float x, size_t tap, size_t channel)
{
	if (t->op == QRT_TAP_MAX)
		return x > result || isnan(x) ? x : result;
	if (t->op != QRT_TAP_SUM)
		x *= qrt_real_get(qrt_plane_at(t->weights, tap, channel, 2).data, 2);
	return result + (t->op == QRT_TAP_STEPWISE ? bf16_round(x) : x);
}

static void reduce(const struct qrt_taps *t)
{
	for (size_t i = 0; i < t->positions; i++) {
		const char *const *pixels = t->pixels + i * t->taps;
		float *results = qrt_plane_at(t->results, i, 0, sizeof(float)).data;

		for (size_t c = 0; c < t->channels; c++) {
			if (t->first)
				results[c] = t->op == QRT_TAP_MAX ? -INFINITY : 0;
			for (size_t k = 0; k < t->taps; k++)
				results[c] = take(t, results[c],
						  qrt_real_get(pixels[k] + c * t->size, t->size), k,
						  c);
		}
	}
}

static qrt_slide_fn *find_slide(size_t width, size_t step)
{
	(void)width;
	(void)step;
	return NULL;
}

const struct qrt_taps_kernels qrt_taps_kernels_ref = { reduce, find_slide };
