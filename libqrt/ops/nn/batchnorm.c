// SPDX-License-Identifier: MIT
#include "core/trace.h"
#include "kernels/bf16.h"
#include "ops/nn/layer.h"

/* Dividing the bias by a weight outside this range might overflow or underflow. */
#define LEAST_FACTOR 0x1p-24f
#define GREATEST_FACTOR 0x1p24f

enum argument {
	FEATURES,
	MEANS,
	VARIANCES,
	WEIGHTS,
	BIAS,
	ARGUMENTS
};

struct batchnorm {
	const struct qrt_tensor *const *tensors;
	double eps;
	size_t channels;
	struct qrt_normal *normals;
};

static float channel_value(const struct batchnorm *b, enum argument which, ptrdiff_t channel)
{
	const struct qrt_tensor *vector = b->tensors[which];

	return bf16_to_f32(((const uint16_t *)vector->data)[channel * vector->strides[0]]);
}

/*
 * Returns what the device multiplies the channel by. A bias added after that product would cancel
 * digits that were already rounded away, so the precise rule adds bias / weight before it.
 */
static float plan_channel(const struct batchnorm *b, size_t channel, struct qrt_normal *n)
{
	float variance = channel_value(b, VARIANCES, channel);
	float weight = channel_value(b, WEIGHTS, channel), factor = weight;

	*n = (struct qrt_normal){
		.mean = channel_value(b, MEANS, channel),
		.stepwise = qrt_is_stepwise(),
	};
	if (n->stepwise) {
		n->deviation = bf16_round(sqrtf(bf16_round(variance + bf16_round((float)b->eps))));
		return weight;
	}
	if (!(fabsf(weight) >= LEAST_FACTOR && fabsf(weight) <= GREATEST_FACTOR))
		factor = 1;
	n->scale = (float)(weight / factor / sqrt(variance + b->eps));
	n->shift = channel_value(b, BIAS, channel) / factor;
	return factor;
}

static void normalize_row(const void *arg, size_t row, uint16_t *out, const uint16_t *in,
			  size_t count)
{
	const struct batchnorm *b = arg;

	qrt_elementwise_kernels()->normalize(out, in, count, &b->normals[row % b->channels]);
}

static enum qrt_status normalize(struct batchnorm *b, const struct qrt_tensor *normalized,
				 const struct qrt_tensor *factors)
{
	const int64_t *size = normalized->shape + normalized->rank - 2;
	struct qrt_block *block;
	enum qrt_status status;

	status = qrt_pool_get(qrt_host_pool(), b->channels * sizeof(*b->normals), &block);
	if (status)
		return status;
	b->normals = block->data;
	for (size_t c = 0; c < b->channels; c++)
		((uint16_t *)factors->data)[c] = bf16_from_f32(plan_channel(b, c, &b->normals[c]));
	status = qrt_layer_each_row(normalized, b->tensors[FEATURES], size[0] * size[1],
				    normalize_row, b);
	qrt_pool_put(block);
	return status;
}

static enum qrt_status run(struct qrt_context *context, struct batchnorm *b,
			   const struct qrt_tensor *out)
{
	struct qrt_epilogue_args epilogue = { .bias = b->tensors[BIAS] };
	struct qrt_tensor *normalized = NULL, *factors = NULL, spread;
	enum qrt_status status;

	if (!qrt_tensor_get_count(out))
		return QRT_OK;
	status = qrt_tensor_alloc(context->pool, QRT_BFLOAT16, out->rank, out->shape, &normalized);
	if (!status)
		status = qrt_tensor_alloc(context->pool, QRT_BFLOAT16, 1, epilogue.bias->shape,
					  &factors);
	if (!status)
		status = normalize(b, normalized, factors);
	if (!status) {
		spread = qrt_layer_spread(factors, 2);
		status = qrt_layer_launch(context, QNPU_OP_MUL, out, normalized, &spread);
	}
	qrt_tensor_release(normalized);
	qrt_tensor_release(factors);
	return status ? status : qrt_epilogue_finish(&epilogue, out, 2);
}

static enum qrt_status check(const struct batchnorm *b, struct qrt_tensor *images)
{
	static const char *const names[] = { "features", "means", "variances", "weights", "bias" };
	enum qrt_status status = qrt_layer_expect(b->tensors, names, ARGUMENTS);

	if (!status)
		status = qrt_layer_images(b->tensors[FEATURES], images);
	if (status)
		return status;
	for (int i = MEANS; i < ARGUMENTS; i++)
		if (!qrt_tensor_has_shape(b->tensors[i], 1, &images->shape[1]))
			return qrt_fail(QRT_ERR_SHAPE,
					"%s has shape %s, but features has %" PRId64 " channels",
					names[i], qrt_tensor_text(b->tensors[i]), images->shape[1]);
	if (!isfinite(b->eps) || b->eps < 0)
		return qrt_fail(QRT_ERR_ARGUMENT, "eps is %g, but must be finite and at least 0",
				b->eps);
	return QRT_OK;
}

enum qrt_status qrt_nn_batchnorm(struct qrt_context *context, const struct qrt_tensor *features,
				 const struct qrt_tensor *means, const struct qrt_tensor *variances,
				 const struct qrt_tensor *weights, const struct qrt_tensor *bias,
				 double eps, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, means, variances, weights);
	struct qrt_result result = {
		.out = out,
		.inputs = { features, means, variances, weights, bias },
	};
	struct batchnorm b = { .tensors = result.inputs, .eps = eps };
	enum qrt_status status = qrt_layer_require(context);
	struct qrt_tensor images;

	if (!status)
		status = check(&b, &images);
	if (status)
		return status;

	b.channels = images.shape[1];
	result.pool = context->pool;
	status = qrt_layer_begin_images(&result, images.shape);
	return status ? status : qrt_result_end(&result, run(context, &b, result.tensor));
}
