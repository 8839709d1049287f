// SPDX-License-Identifier: MIT
/* Sums and activations, which cost less on the host than a trip to the device would. */
#include "ops/nn/parts.h"

static enum qrt_status unary_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	enum qrt_status status = qrt_tensor_expect(layer->in[0], "features", QRT_BFLOAT16);

	return status ? status : qrt_layer_shape_like(layer, 0, NULL, shape);
}

static enum qrt_status add_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	static const char *const names[] = { "features", "others" };
	enum qrt_status status = qrt_layer_expect_twins(layer->in, names, QRT_BFLOAT16);

	return status ? status : unary_shape(layer, shape);
}

/* Images have two axes after the channel. */
static size_t after_channel(const struct qrt_tensor *features)
{
	return features->rank > 2 ? 2 : 0;
}

static enum qrt_status bias_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	const struct qrt_tensor *features = layer->in[0], *bias = layer->in[1];
	enum qrt_status status =
		qrt_layer_expect(layer->in, (const char *[]){ "features", "bias" }, 2);

	if (status)
		return status;
	if (features->rank < 1 || features->rank > 4 ||
	    !qrt_tensor_has_shape(bias, 1,
				  &features->shape[features->rank - after_channel(features) - 1]))
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s and bias %s, but they must be (C,), (N, C), (C, H, W) or (N, C, H, W), and (C,)",
			qrt_tensor_text(features), qrt_tensor_text(bias));
	return unary_shape(layer, shape);
}

static void bias_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			const struct qrt_tensor *out)
{
	struct qrt_tensor spread = qrt_layer_spread(layer->in[1], after_channel(out));

	qrt_record_apply(rec, QRT_EW_ADD, out, layer->in[0], &spread);
}

static void each_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			const struct qrt_tensor *out)
{
	enum qrt_elementwise_fn fn = layer->type == &qrt_layer_add  ? QRT_EW_ADD :
				     layer->type == &qrt_layer_relu ? QRT_EW_RELU :
								      QRT_EW_SIGMOID;

	qrt_record_apply(rec, fn, out, layer->in[0], layer->in[1]);
}

static void softmax_row(const struct qrt_row_function *self, size_t row, uint16_t *out,
			const uint16_t *in)
{
	const struct qrt_elementwise_kernels *kernels = qrt_elementwise_kernels();

	(void)row;
	(qrt_is_stepwise() ? kernels->softmax_stepwise : kernels->softmax)(out, in, self->cols);
}

static void softmax_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			   const struct qrt_tensor *out)
{
	size_t cols = out->rank ? out->shape[out->rank - 1] : 1;

	qrt_record_rows(rec, (struct qrt_row_function){ softmax_row, .cols = cols }, out,
			layer->in[0]);
}

const struct qrt_layer_type qrt_layer_add_bias = { 0, bias_shape, bias_record };
const struct qrt_layer_type qrt_layer_add = { 0, add_shape, each_record };
const struct qrt_layer_type qrt_layer_relu = { 0, unary_shape, each_record };
const struct qrt_layer_type qrt_layer_sigmoid = { 0, unary_shape, each_record };
const struct qrt_layer_type qrt_layer_softmax = { 0, unary_shape, softmax_record };

enum qrt_status qrt_nn_add_bias(struct qrt_context *context, const struct qrt_tensor *features,
				const struct qrt_tensor *bias, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, bias);

	return qrt_layer_run(context, QRT_LAYER(add_bias, features, bias), out);
}

enum qrt_status qrt_nn_add(struct qrt_context *context, const struct qrt_tensor *features,
			   const struct qrt_tensor *others, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, others);

	return qrt_layer_run(context, QRT_LAYER(add, features, others), out);
}

enum qrt_status qrt_nn_relu(struct qrt_context *context, const struct qrt_tensor *features,
			    struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);

	return qrt_layer_run(context, QRT_LAYER(relu, features), out);
}

enum qrt_status qrt_nn_sigmoid(struct qrt_context *context, const struct qrt_tensor *features,
			       struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);

	return qrt_layer_run(context, QRT_LAYER(sigmoid, features), out);
}

enum qrt_status qrt_nn_softmax(struct qrt_context *context, const struct qrt_tensor *features,
			       struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);

	return qrt_layer_run(context, QRT_LAYER(softmax, features), out);
}
