// SPDX-License-Identifier: MIT
#include "kernels/pooling.h"

#include "kernels/bf16.h"

static float fold_lane(enum qrt_fold kind, float total, const uint16_t *lane, struct qrt_run run)
{
	float result = kind == QRT_FOLD_SUM ? 0 : total;

	for (size_t x = run.first; x < run.end; x++) {
		float value = bf16_to_f32(lane[x * QRT_POOL_LANES]);

		if (kind != QRT_FOLD_MAX)
			result += value;
		else if (value > result || isnan(value))
			result = value;
	}
	return kind == QRT_FOLD_SUM ? total + result : result;
}

static void fold(enum qrt_fold kind, struct qrt_totals *totals, const uint16_t *pixels,
		 const struct qrt_run *runs, size_t count, bool first)
{
	float nothing = kind == QRT_FOLD_MAX ? -INFINITY : 0;

	for (size_t i = 0; i < count; i++)
		for (size_t c = 0; c < QRT_POOL_LANES; c++)
			totals[i].lane[c] = fold_lane(kind, first ? nothing : totals[i].lane[c],
						      pixels + c, runs[i]);
}

static void finish(uint16_t *pixels, const struct qrt_totals *totals, const float *divisors,
		   size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t c = 0; c < QRT_POOL_LANES; c++)
			*pixels++ = bf16_from_f32(totals[i].lane[c] / (divisors ? divisors[i] : 1));
}

const struct qrt_pooling_kernels qrt_pooling_kernels_ref = {
	.fold = fold,
	.finish = finish,
};
