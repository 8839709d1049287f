// SPDX-License-Identifier: MIT
#include "kernels/f32.h"
#include "kernels/simd_bf16.h"
#include "kernels/split.h"

struct extremes {
	vi32 least, greatest; /* the least is kept less one, which sends 0 to the top */
};

static ALWAYS_INLINE void track(struct extremes *e, vu32 bits)
{
	vi32 magnitude = (vi32)(bits & F32_MAGNITUDE);

	e->least = vmin_i32(e->least, (magnitude - 1) & F32_MAGNITUDE);
	e->greatest = vmax_i32(e->greatest, magnitude & (magnitude < F32_INFINITY));
}

static ALWAYS_INLINE vu32 nearest(vf32 v)
{
	vi32 is_nan = (vi32)vabs(v) > F32_INFINITY;

	return vbf16_nearest(vselect(is_nan, vsplat(NAN), v)) >> 16;
}

/* Takes up to VLEN_BF16 values. */
static ALWAYS_INLINE void split_some(uint16_t *dst, size_t stride, const struct qrt_terms *terms,
				     const float *src, size_t count, struct extremes *e)
{
	vf32 first = (vf32)vload_some(src, count * sizeof(float)), second = { 0 };
	vu32 parts[QRT_PARTS];

	if (count > VLEN)
		second = (vf32)vload_some(src + VLEN, (count - VLEN) * sizeof(float));
	track(e, (vu32)first);
	track(e, (vu32)second);

	parts[QRT_PART_NEAREST] = vnarrow_u16(nearest(first), nearest(second));
	UNROLL
	for (int p = QRT_PART_HIGH; p <= QRT_PART_LOW; p++) {
		parts[p] = vnarrow_u16((vu32)first >> 16, (vu32)second >> 16);
		first -= vbf16_odd((vu32)first);
		second -= vbf16_odd((vu32)second);
	}
	for (size_t t = 0; t < terms->count; t++)
		vstore_some(dst + t * stride, parts[terms->part[t]], count * sizeof(*dst));
}

static void split(uint16_t *dst, size_t stride, const struct qrt_terms *terms, const float *src,
		  size_t count, struct qrt_magnitudes *seen)
{
	struct extremes e = { (vi32){ 0 } + F32_MAGNITUDE, { 0 } };
	struct qrt_magnitudes all = *seen;
	size_t i = 0;

	for (; i + VLEN_BF16 <= count; i += VLEN_BF16)
		split_some(dst + i, stride, terms, src + i, VLEN_BF16, &e);
	if (i < count)
		split_some(dst + i, stride, terms, src + i, count - i, &e);

	for (int lane = 0; lane < VLEN; lane++) {
		all.least = MIN(all.least, (uint32_t)e.least[lane] + 1);
		all.greatest = MAX(all.greatest, (uint32_t)e.greatest[lane]);
	}
	*seen = all;
}

const struct qrt_split_kernels ISA_NAME(qrt_split_kernels) = { .split = split };
