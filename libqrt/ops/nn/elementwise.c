// SPDX-License-Identifier: MIT
/* The two elementwise primitives, which run on the device. */
#include <qrt/cast.h>

#include "core/trace.h"
#include "core/walk.h"
#include "kernels/bf16.h"
#include "ops/nn/layer.h"

/* The int16 that stands for 1.0. */
#define I16_ONE 1000.0f

static const char *const factor_names[] = { "us", "vs" };

/* Checks two factors of @dtype, and begins their product. */
static enum qrt_status begin(struct qrt_context *context, const char *const names[2],
			     enum qrt_dtype dtype, struct qrt_result *result)
{
	const struct qrt_tensor *a = result->inputs[0];
	enum qrt_status status = qrt_layer_require(context);

	if (!status)
		status = qrt_layer_expect_twins(a, result->inputs[1], names, dtype);
	if (status)
		return status;
	result->pool = context->pool;
	return qrt_result_begin(result, dtype, a->rank, a->shape);
}

static enum qrt_status run(struct qrt_context *context, enum qnpu_opcode opcode,
			   const char *const names[2], const struct qrt_tensor *a,
			   const struct qrt_tensor *b, struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out, .inputs = { a, b } };
	enum qrt_status status = begin(context, names, QRT_BFLOAT16, &result);

	if (status)
		return status;
	return qrt_result_end(&result, qrt_layer_launch(context, opcode, result.tensor, a, b));
}

enum qrt_status qrt_nn_mul(struct qrt_context *context, const struct qrt_tensor *us,
			   const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	QRT_TRACE_OP(us, vs);

	return run(context, QNPU_OP_MUL, factor_names, us, vs, out);
}

enum qrt_status qrt_nn_periodic(struct qrt_context *context, const struct qrt_tensor *features,
				const struct qrt_tensor *weights, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, weights);
	static const char *const names[] = { "features", "weights" };

	return run(context, QNPU_OP_PERIODIC, names, features, weights, out);
}

static void from_i16(void *arg, void *const data[], size_t count)
{
	const int16_t *in = data[1];
	uint16_t *out = data[0];

	(void)arg;
	for (size_t i = 0; i < count; i++)
		out[i] = bf16_from_f32((float)in[i] / I16_ONE);
}

static void to_i16(void *arg, void *const data[], size_t count)
{
	const uint16_t *in = data[1];
	int16_t *out = data[0];

	(void)arg;
	for (size_t i = 0; i < count; i++) {
		float value = bf16_to_f32(in[i]) * I16_ONE;

		out[i] = (int16_t)MIN(MAX(value, INT16_MIN), INT16_MAX);
	}
}

/* Between bfloat16 and either float32 or the scaled int16. */
static enum qrt_status convert(struct qrt_tensor *to, const struct qrt_tensor *from)
{
	struct qrt_walk walk;

	if (to->dtype != QRT_INT16 && from->dtype != QRT_INT16)
		return qrt_tensor_cast(from, to->dtype, NULL, NULL, &to);
	qrt_walk_init(&walk, to->rank, to->shape, (const struct qrt_tensor *[]){ to, from }, 2);
	return qrt_walk_map(&walk, to->dtype == QRT_INT16 ? to_i16 : from_i16, NULL);
}

static enum qrt_status mul_through(struct qrt_context *context, enum qrt_dtype dtype,
				   const struct qrt_tensor *us, const struct qrt_tensor *vs,
				   struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out, .inputs = { us, vs } };
	enum qrt_status status = begin(context, factor_names, dtype, &result);
	struct qrt_tensor *narrow[2] = { NULL }, *product = NULL;

	if (status)
		return status;
	for (int i = 0; i < 2 && !status; i++) {
		status = qrt_tensor_alloc(context->pool, QRT_BFLOAT16, us->rank, us->shape,
					  &narrow[i]);
		if (!status)
			status = convert(narrow[i], result.inputs[i]);
	}
	if (!status)
		status = qrt_nn_mul(context, narrow[0], narrow[1], &product);
	if (!status)
		status = convert(result.tensor, product);
	qrt_tensor_release(narrow[0]);
	qrt_tensor_release(narrow[1]);
	qrt_tensor_release(product);
	return qrt_result_end(&result, status);
}

enum qrt_status qrt_nn_mul_f32(struct qrt_context *context, const struct qrt_tensor *us,
			       const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	QRT_TRACE_OP(us, vs);

	return mul_through(context, QRT_FLOAT32, us, vs, out);
}

enum qrt_status qrt_nn_mul_i16(struct qrt_context *context, const struct qrt_tensor *us,
			       const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	QRT_TRACE_OP(us, vs);

	return mul_through(context, QRT_INT16, us, vs, out);
}
