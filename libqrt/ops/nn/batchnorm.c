// SPDX-License-Identifier: MIT
#include "kernels/bf16.h"
#include "ops/nn/parts.h"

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
	struct qrt_plane vectors[ARGUMENTS]; /* each is one row; the features are not here */
	double eps;
	size_t channels;
	struct qrt_normal *normals;
	uint16_t *factors;
};

static float channel_value(const struct batchnorm *b, enum argument which, ptrdiff_t channel)
{
	return bf16_to_f32(*(const uint16_t *)qrt_plane_at(b->vectors[which], 0, channel, 2).data);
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

static enum qrt_status plan_channels(void *arg)
{
	const struct batchnorm *b = arg;

	for (size_t c = 0; c < b->channels; c++)
		b->factors[c] = bf16_from_f32(plan_channel(b, c, &b->normals[c]));
	return QRT_OK;
}

static void normalize_row(const struct qrt_row_function *self, size_t row, uint16_t *out,
			  const uint16_t *in)
{
	qrt_elementwise_kernels()->normalize(out, in, self->cols,
					     &self->normals[row % self->channels]);
}

static void batchnorm_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			     const struct qrt_tensor *out)
{
	const int64_t *size = out->shape + out->rank - 3;
	int64_t bytes = size[0] * sizeof(struct qrt_normal);
	struct qrt_tensor normalized =
		qrt_record_temporary(rec, QRT_BFLOAT16, out->rank, out->shape);
	struct qrt_tensor factors = qrt_record_temporary(rec, QRT_BFLOAT16, 1, size);
	struct batchnorm b = {
		.eps = layer->eps,
		.channels = size[0],
		.normals = qrt_record_temporary(rec, QRT_UINT8, 1, &bytes).data,
		.factors = factors.data,
	};
	struct qrt_row_function rows = { normalize_row, size[1] * size[2], b.normals, b.channels };

	for (int i = MEANS; i < ARGUMENTS; i++)
		b.vectors[i] =
			(struct qrt_plane){ layer->in[i]->data, { 0, layer->in[i]->strides[0] } };
	qrt_record_host(rec, plan_channels, &b, sizeof(b));
	qrt_record_rows(rec, rows, &normalized, layer->in[FEATURES]);
	factors = qrt_layer_spread(&factors, 2);
	qrt_record_binary(rec, QNPU_OP_MUL, out, &normalized, &factors);
	qrt_epilogue_finish(rec, layer->in[BIAS], QRT_ACTIVATION_NONE, out, 2);
}

static enum qrt_status batchnorm_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	static const char *const names[] = { "features", "means", "variances", "weights", "bias" };
	enum qrt_status status = qrt_layer_expect(layer->in, names, ARGUMENTS);
	struct qrt_tensor images;

	if (!status)
		status = qrt_layer_images(layer->in[FEATURES], &images);
	if (status)
		return status;
	for (int i = MEANS; i < ARGUMENTS; i++)
		if (!qrt_tensor_has_shape(layer->in[i], 1, &images.shape[1]))
			return qrt_fail(QRT_ERR_SHAPE,
					"%s has shape %s, but features has %" PRId64 " channels",
					names[i], qrt_tensor_text(layer->in[i]), images.shape[1]);
	if (!isfinite(layer->eps) || layer->eps < 0)
		return qrt_fail(QRT_ERR_ARGUMENT, "eps is %g, but must be finite and at least 0",
				layer->eps);
	return qrt_layer_shape_like(layer, 0, NULL, shape);
}

const struct qrt_layer_type qrt_layer_batchnorm = { QRT_LAYER_CAPS, batchnorm_shape,
						    batchnorm_record };

enum qrt_status qrt_nn_batchnorm(struct qrt_context *context, const struct qrt_tensor *features,
				 const struct qrt_tensor *means, const struct qrt_tensor *variances,
				 const struct qrt_tensor *weights, const struct qrt_tensor *bias,
				 double eps, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, means, variances, weights);
	struct qrt_layer *layer = QRT_LAYER(batchnorm, features, means, variances, weights, bias);

	layer->eps = eps;
	return qrt_layer_run(context, layer, out);
}
