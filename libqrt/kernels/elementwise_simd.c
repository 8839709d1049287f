// SPDX-License-Identifier: MIT
#include "kernels/elementwise.h"

#include "kernels/simd_bf16.h"
#include "kernels/simd_math.h"

/* A float32 sum of this many terms to a lane stays far more precise than bfloat16. */
#define SOFTMAX_CHUNK ((size_t)256 * VLEN_BF16)

/* For the periodic operations, @a is the cosine already. */
static ALWAYS_INLINE vf32 compute(enum qrt_elementwise_fn fn, vf32 a, vf32 b)
{
	switch (fn) {
	case QRT_EW_MUL:
	case QRT_EW_PERIODIC:
		return a * b;
	case QRT_EW_ADD:
		return a + b;
	case QRT_EW_PERIODIC_STEPWISE:
		return vbf16_round(a) * b;
	case QRT_EW_SIGMOID:
		return vsigmoid(a);
	case QRT_EW_SIGMOID_STEPWISE:
		return 1 / vbf16_round(1 + vbf16_round(vexp(-a)));
	case QRT_EW_RELU:
		break;
	}
	return vrelu(a);
}

static ALWAYS_INLINE void cosines(vu32 pairs, vf32 *even, vf32 *odd)
{
	vi16 magnitudes = (vi16)pairs & BF16_MAGNITUDE;
	int16_t greatest = (int16_t)((f32_to_bits(VCOS_LIMIT) >> 16) - 1);

	if (vany((vi32)(magnitudes > greatest))) {
		*even = vcos_far(vbf16_even(pairs));
		*odd = vcos_far(vbf16_odd(pairs));
	} else {
		*even = vcos_positive(vbf16_even((vu32)magnitudes));
		*odd = vcos_positive(vbf16_odd((vu32)magnitudes));
	}
}

/* The lanes past @bytes compute on zeros, which gives finite values. */
static ALWAYS_INLINE vu32 step(enum qrt_elementwise_fn fn, uint16_t *out, const uint16_t *a,
			       const uint16_t *b, size_t at, size_t bytes)
{
	vu32 x = vload_some(a + at, bytes), y, result;
	vf32 even = vbf16_even(x), odd = vbf16_odd(x);

	if (fn == QRT_EW_PERIODIC || fn == QRT_EW_PERIODIC_STEPWISE)
		cosines(x, &even, &odd);
	y = qrt_elementwise_is_unary(fn) ? x : vload_some(b + at, bytes);
	even = compute(fn, even, vbf16_even(y));
	odd = compute(fn, odd, vbf16_odd(y));
	/* A true product with a cosine is never a tie, so that case needs no care. */
	if (fn == QRT_EW_PERIODIC)
		result = ((vu32)even + 0x8000) >> 16 | (vu32)vbf16_odd((vu32)odd + 0x8000);
	else
		result = vbf16_join(even, odd);
	vstore_some(out + at, result, bytes);
	return result;
}

static ALWAYS_INLINE bool run(enum qrt_elementwise_fn fn, uint16_t *out, const uint16_t *a,
			      const uint16_t *b, size_t count)
{
	vu16 top = { 0 };
	size_t at = 0;

	for (; at + VLEN_BF16 <= count; at += VLEN_BF16)
		top = vbf16_track(top, step(fn, out, a, b, at, VBYTES));
	if (at < count)
		top = vbf16_track(top, step(fn, out, a, b, at, 2 * (count - at)));
	return vbf16_any_nonfinite(top);
}

static bool apply(enum qrt_elementwise_fn fn, uint16_t *out, const uint16_t *a, const uint16_t *b,
		  size_t count)
{
	switch (fn) {
	case QRT_EW_MUL:
		return run(QRT_EW_MUL, out, a, b, count);
	case QRT_EW_ADD:
		return run(QRT_EW_ADD, out, a, b, count);
	case QRT_EW_PERIODIC:
		return run(QRT_EW_PERIODIC, out, a, b, count);
	case QRT_EW_PERIODIC_STEPWISE:
		return run(QRT_EW_PERIODIC_STEPWISE, out, a, b, count);
	case QRT_EW_SIGMOID:
		return run(QRT_EW_SIGMOID, out, a, b, count);
	case QRT_EW_SIGMOID_STEPWISE:
		return run(QRT_EW_SIGMOID_STEPWISE, out, a, b, count);
	case QRT_EW_RELU:
		break;
	}
	return run(QRT_EW_RELU, out, a, b, count);
}

/* Lanes past the end of the row hold minus infinity, which adds nothing to a softmax. */
static ALWAYS_INLINE vu32 load_logits(const uint16_t *in, size_t left)
{
	vu32 v = (vu32)((vu16){ 0 } + (0x8000 | BF16_INFINITY));

	if (left >= VLEN_BF16)
		return vload(in);
	memcpy(&v, in, 2 * left);
	return v;
}

static float largest(const uint16_t *in, size_t count)
{
	vf32 tops = vsplat(-INFINITY);
	float top = -INFINITY;

	for (size_t at = 0; at < count; at += VLEN_BF16) {
		vu32 v = load_logits(in + at, count - at);

		tops = vmax(vbf16_even(v), vmax(vbf16_odd(v), tops));
	}
	for (int i = 0; i < VLEN; i++)
		top = MAX(top, tops[i]);
	return top;
}

static float sum_exp(const uint16_t *in, size_t count, float top)
{
	vf32 sums = { 0 };

	for (size_t at = 0; at < count; at += VLEN_BF16) {
		vu32 v = load_logits(in + at, count - at);

		sums += vexp(vbf16_even(v) - top) + vexp(vbf16_odd(v) - top);
	}
	return vsum(sums);
}

static void softmax(uint16_t *out, const uint16_t *in, size_t count)
{
	float top = largest(in, count), scale;
	double sum = 0;

	for (size_t at = 0; at < count; at += SOFTMAX_CHUNK)
		sum += sum_exp(in + at, MIN(SOFTMAX_CHUNK, count - at), top);
	scale = (float)(1 / sum);

	for (size_t at = 0; at < count; at += VLEN_BF16) {
		vu32 v = load_logits(in + at, count - at);

		v = vbf16_join(vexp(vbf16_even(v) - top) * scale, vexp(vbf16_odd(v) - top) * scale);
		vstore_some(out + at, v, 2 * (count - at));
	}
}

static void softmax_stepwise(uint16_t *out, const uint16_t *in, size_t count)
{
	float sum = 0;

	for (size_t at = 0; at < count; at += VLEN_BF16) {
		vu32 v = load_logits(in + at, count - at);

		v = vbf16_join(vexp(vbf16_even(v)), vexp(vbf16_odd(v)));
		vstore_some(out + at, v, 2 * (count - at));
	}
	/* The order of this sum is part of the rule. */
	for (size_t i = 0; i < count; i++)
		sum += bf16_to_f32(out[i]);
	sum = bf16_round(sum);

	for (size_t at = 0; at < count; at += VLEN_BF16) {
		vu32 v = vload_some(out + at, 2 * (count - at));

		v = vbf16_join(vbf16_even(v) / sum, vbf16_odd(v) / sum);
		vstore_some(out + at, v, 2 * (count - at));
	}
}

static ALWAYS_INLINE vf32 normalized(vf32 x, const struct qrt_normal *n)
{
	if (n->stepwise)
		return vbf16_round(x - n->mean) / n->deviation;
	return vfma(x - n->mean, vsplat(n->scale), vsplat(n->shift));
}

static void normalize(uint16_t *out, const uint16_t *in, size_t count,
		      const struct qrt_normal *normal)
{
	const struct qrt_normal n = *normal;

	for (size_t at = 0; at < count; at += VLEN_BF16) {
		vu32 v = vload_some(in + at, 2 * (count - at));

		v = vbf16_join(normalized(vbf16_even(v), &n), normalized(vbf16_odd(v), &n));
		vstore_some(out + at, v, 2 * (count - at));
	}
}

const struct qrt_elementwise_kernels ISA_NAME(qrt_elementwise_kernels) = {
	.apply = apply,
	.softmax = softmax,
	.softmax_stepwise = softmax_stepwise,
	.normalize = normalize,
};
