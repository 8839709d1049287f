// SPDX-License-Identifier: MIT
#include "kernels/elementwise.h"

#include "kernels/bf16.h"

static float compute(enum qrt_elementwise_op op, float a, float b)
{
	switch (op) {
	case QRT_EW_MUL:
		return a * b;
	case QRT_EW_ADD:
		return a + b;
	case QRT_EW_PERIODIC:
		return (float)cos((double)a) * b;
	case QRT_EW_PERIODIC_STEPWISE:
		return bf16_round((float)cos((double)a)) * b;
	case QRT_EW_RELU:
		break;
	}
	return a < 0 ? 0 : a;
}

static bool apply(enum qrt_elementwise_op op, uint16_t *out, const uint16_t *a, const uint16_t *b,
		  size_t count)
{
	bool nonfinite = false;

	for (size_t i = 0; i < count; i++) {
		float second = op == QRT_EW_RELU ? 0 : bf16_to_f32(b[i]);

		out[i] = bf16_from_f32(compute(op, bf16_to_f32(a[i]), second));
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

const struct qrt_elementwise_kernels qrt_elementwise_kernels_ref = {
	.apply = apply,
	.softmax = softmax,
};
