// SPDX-License-Identifier: MIT
/* For qrt.compat: arithmetic in which another package differs from libqrt. */
#include "python/qpy.h"

/* The int16 that stands for 1.0. */
#define I16_ONE 1000.0f

static enum qrt_status from_i16(const struct qrt_tensor *codes, struct qrt_tensor **floats)
{
	enum qrt_status status = qrt_tensor_cast(codes, QRT_FLOAT32, NULL, NULL, floats);

	for (size_t i = 0, count = status ? 0 : qrt_tensor_get_count(*floats); i < count; i++)
		((float *)(*floats)->data)[i] /= I16_ONE;
	return status;
}

static enum qrt_status to_i16(struct qrt_tensor *floats, struct qrt_tensor **codes)
{
	float *values = floats->data;

	for (size_t i = 0, count = qrt_tensor_get_count(floats); i < count; i++)
		values[i] = truncf(bf16_round(values[i] * I16_ONE));
	return qrt_tensor_cast(floats, QRT_INT16, NULL, NULL, codes);
}

QPY_FUNCTION(toolkit_mul_i16, 3)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *us = NULL, *vs = NULL, *a = NULL, *b = NULL, *product = NULL, *out = NULL;

	if (qpy_tensor(args[0], "us", QRT_INT16, &us) ||
	    qpy_tensor(args[1], "vs", QRT_INT16, &vs) || qpy_context(args[2], &context) ||
	    QPY_RUN(from_i16(us, &a)) || QPY_RUN(from_i16(vs, &b)) ||
	    QPY_RUN(qrt_nn_mul_f32(context, a, b, &product)) || QPY_RUN(to_i16(product, &out)))
		return NULL;
	return qpy_array(out);
}
