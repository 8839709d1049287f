// SPDX-License-Identifier: MIT
/* Sums and activations, which cost less on the host than a trip to the device would. */
#include "core/trace.h"
#include "ops/nn/layer.h"

/* Checks the arguments that all of these take, and begins a result shaped like @features. */
static enum qrt_status begin(struct qrt_context *context, const struct qrt_tensor *features,
			     struct qrt_result *result)
{
	enum qrt_status status = qrt_context_check(context);

	if (!status)
		status = qrt_tensor_expect(features, "features", QRT_BFLOAT16);
	if (status)
		return status;
	result->pool = context->pool;
	result->inputs[0] = features;
	return qrt_result_begin(result, QRT_BFLOAT16, features->rank, features->shape);
}

static enum qrt_status apply(struct qrt_context *context, enum qrt_elementwise_fn op,
			     const struct qrt_tensor *features, const struct qrt_tensor *second,
			     struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out, .inputs[1] = second };
	enum qrt_status status = begin(context, features, &result);

	if (status)
		return status;
	return qrt_result_end(&result, qrt_layer_apply(op, result.tensor, features, second));
}

enum qrt_status qrt_nn_add_bias(struct qrt_context *context, const struct qrt_tensor *features,
				const struct qrt_tensor *bias, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, bias);
	enum qrt_status status = qrt_layer_expect((const struct qrt_tensor *[]){ features, bias },
						  (const char *[]){ "features", "bias" }, 2);
	struct qrt_tensor spread;
	size_t after;

	if (status)
		return status;
	/* Images have two axes after the channel. */
	after = features->rank > 2 ? 2 : 0;
	if (features->rank < 1 || features->rank > 4 ||
	    !qrt_tensor_has_shape(bias, 1, &features->shape[features->rank - after - 1]))
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s and bias %s, but they must be (C,), (N, C), (C, H, W) or (N, C, H, W), and (C,)",
			qrt_tensor_text(features), qrt_tensor_text(bias));

	spread = qrt_layer_spread(bias, after);
	return apply(context, QRT_EW_ADD, features, &spread, out);
}

enum qrt_status qrt_nn_add(struct qrt_context *context, const struct qrt_tensor *features,
			   const struct qrt_tensor *others, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, others);
	static const char *const names[] = { "features", "others" };
	enum qrt_status status = qrt_layer_expect_twins(features, others, names, QRT_BFLOAT16);

	return status ? status : apply(context, QRT_EW_ADD, features, others, out);
}

enum qrt_status qrt_nn_relu(struct qrt_context *context, const struct qrt_tensor *features,
			    struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);

	return apply(context, QRT_EW_RELU, features, NULL, out);
}

enum qrt_status qrt_nn_sigmoid(struct qrt_context *context, const struct qrt_tensor *features,
			       struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);

	return apply(context, QRT_EW_SIGMOID, features, NULL, out);
}

static void softmax_row(const void *arg, size_t row, uint16_t *out, const uint16_t *in,
			size_t count)
{
	const struct qrt_elementwise_kernels *kernels = qrt_elementwise_kernels();

	(void)arg;
	(void)row;
	(qrt_is_stepwise() ? kernels->softmax_stepwise : kernels->softmax)(out, in, count);
}

enum qrt_status qrt_nn_softmax(struct qrt_context *context, const struct qrt_tensor *features,
			       struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);
	struct qrt_result result = { .out = out };
	enum qrt_status status = begin(context, features, &result);
	size_t cols;

	if (status)
		return status;
	cols = features->rank ? features->shape[features->rank - 1] : 1;
	return qrt_result_end(&result,
			      qrt_layer_each_row(result.tensor, features, cols, softmax_row, NULL));
}
