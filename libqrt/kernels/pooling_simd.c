// SPDX-License-Identifier: MIT
/* For each vector of a pixel, the totals hold the even channels and then the odd ones. */
#include "kernels/pooling.h"

#include "kernels/simd_bf16.h"

static ALWAYS_INLINE vf32 combine(enum qrt_fold kind, vf32 total, vf32 value)
{
	if (kind != QRT_FOLD_MAX)
		return total + value;
	return vselect(vabs(value) <= INFINITY, vmax(value, total), value);
}

static ALWAYS_INLINE void fold_vector(enum qrt_fold kind, float *totals, const uint16_t *pixels,
				      struct qrt_run run, bool first)
{
	bool resumes = !first && kind != QRT_FOLD_SUM;
	vf32 nothing = vsplat(kind == QRT_FOLD_MAX ? -INFINITY : 0);
	vf32 even = resumes ? (vf32)vload(totals) : nothing;
	vf32 odd = resumes ? (vf32)vload(totals + VLEN) : nothing;

	for (size_t x = run.first; x < run.end; x++) {
		vu32 pairs = vload(pixels + x * QRT_POOL_LANES);

		even = combine(kind, even, vbf16_even(pairs));
		odd = combine(kind, odd, vbf16_odd(pairs));
	}
	if (!first && !resumes) {
		even += (vf32)vload(totals);
		odd += (vf32)vload(totals + VLEN);
	}
	vstore(totals, (vu32)even);
	vstore(totals + VLEN, (vu32)odd);
}

static ALWAYS_INLINE void fold_all(enum qrt_fold kind, struct qrt_totals *totals,
				   const uint16_t *pixels, const struct qrt_run *runs, size_t count,
				   bool first)
{
	for (size_t i = 0; i < count; i++)
		for (size_t c = 0; c < QRT_POOL_LANES; c += VLEN_BF16)
			fold_vector(kind, totals[i].lane + c, pixels + c, runs[i], first);
}

static void fold(enum qrt_fold kind, struct qrt_totals *totals, const uint16_t *pixels,
		 const struct qrt_run *runs, size_t count, bool first)
{
	if (kind == QRT_FOLD_MAX)
		fold_all(QRT_FOLD_MAX, totals, pixels, runs, count, first);
	else if (kind == QRT_FOLD_SUM)
		fold_all(QRT_FOLD_SUM, totals, pixels, runs, count, first);
	else
		fold_all(QRT_FOLD_SUM_IN_ORDER, totals, pixels, runs, count, first);
}

static void finish(uint16_t *pixels, const struct qrt_totals *totals, const float *divisors,
		   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (size_t c = 0; c < QRT_POOL_LANES; c += VLEN_BF16) {
			vf32 even = (vf32)vload(totals[i].lane + c);
			vf32 odd = (vf32)vload(totals[i].lane + c + VLEN);

			if (divisors) {
				even /= divisors[i];
				odd /= divisors[i];
			}
			vstore(pixels + i * QRT_POOL_LANES + c, vbf16_join(even, odd));
		}
	}
}

const struct qrt_pooling_kernels ISA_NAME(qrt_pooling_kernels) = {
	.fold = fold,
	.finish = finish,
};
