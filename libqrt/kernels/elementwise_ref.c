// SPDX-License-Identifier: MIT
#include "kernels/elementwise.h"

#include "kernels/bf16.h"

static float exp_stepwise(float x)
{
	return bf16_round((float)exp((double)x));
}

static float compute(enum qrt_elementwise_fn fn, float a, float b)
{
	switch (fn) {
	case QRT_EW_MUL:
		return a * b;
	case QRT_EW_ADD:
		return a + b;
	case QRT_EW_PERIODIC:
		return (float)cos((double)a) * b;
	case QRT_EW_PERIODIC_STEPWISE:
		return bf16_round((float)cos((double)a)) * b;
	case QRT_EW_SIGMOID:
		return (float)(1 / (1 + exp(-(double)a)));
	case QRT_EW_SIGMOID_STEPWISE:
		return 1 / bf16_round(1 + exp_stepwise(-a));
	case QRT_EW_RELU:
		break;
	}
	return a < 0 ? 0 : a;
}

static bool apply(enum qrt_elementwise_fn fn, uint16_t *out, const uint16_t *a, const uint16_t *b,
		  size_t count)
{
	bool nonfinite = false;

	for (size_t i = 0; i < count; i++) {
		float second = qrt_elementwise_is_unary(fn) ? 0 : bf16_to_f32(b[i]);

		out[i] = bf16_from_f32(compute(fn, bf16_to_f32(a[i]), second));
		nonfinite |= (out[i] & BF16_MAGNITUDE) >= BF16_INFINITY;
	}
	return nonfinite;
}

static void softmax(uint16_t *out, const uint16_t *in, size_t count)
{
	float top = -INFINITY;
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		top = fmaxf(top, bf16_to_f32(in[i]));
	for (size_t i = 0; i < count; i++)
		sum += expf(bf16_to_f32(in[i]) - top);
	for (size_t i = 0; i < count; i++)
		out[i] = bf16_from_f32(expf(bf16_to_f32(in[i]) - top) / (float)sum);
}

static void softmax_stepwise(uint16_t *out, const uint16_t *in, size_t count)
{
	float sum = 0;

	for (size_t i = 0; i < count; i++) {
		out[i] = bf16_from_f32(exp_stepwise(bf16_to_f32(in[i])));
		sum += bf16_to_f32(out[i]);
	}
	for (size_t i = 0; i < count; i++)
		out[i] = bf16_from_f32(bf16_to_f32(out[i]) / bf16_round(sum));
}

static void normalize(uint16_t *out, const uint16_t *in, size_t count, const struct qrt_normal *n)
{
	for (size_t i = 0; i < count; i++) {
		float centred = bf16_to_f32(in[i]) - n->mean;

		out[i] = bf16_from_f32(n->stepwise ? bf16_round(centred) / n->deviation :
						     fmaf(centred, n->scale, n->shift));
	}
}

const struct qrt_elementwise_kernels qrt_elementwise_kernels_ref = {
	.apply = apply,
	.softmax = softmax,
	.softmax_stepwise = softmax_stepwise,
	.normalize = normalize,
};
