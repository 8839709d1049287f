// SPDX-License-Identifier: MIT
/* A convolution's shapes and its public functions. */
#include "ops/nn/conv.h"

static enum qrt_status check_options(const struct qrt_layer *opt, bool transposed)
{
	enum qrt_status status = qrt_layer_expect_pair(opt->padding, "padding", 0);

	if (!status)
		status = qrt_layer_expect_pair(opt->stride, "stride", 1);
	if (!status)
		status = qrt_layer_expect_pair(opt->dilation, "dilation", 1);
	if (!status)
		status = qrt_layer_expect_pair(opt->output_padding, "output_padding", 0);
	if (status)
		return status;

	if (!transposed && (opt->output_padding[0] || opt->output_padding[1]))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"output_padding is %s, but only a transposed convolution has any",
				qrt_shape_text(2, opt->output_padding));
	for (int i = 0; i < 2; i++)
		if (opt->output_padding[i] >= MAX(opt->stride[i], opt->dilation[i]))
			return qrt_fail(
				QRT_ERR_ARGUMENT,
				"output_padding is %s, but must be less than stride %s or dilation %s",
				qrt_shape_text(2, opt->output_padding),
				qrt_shape_text(2, opt->stride), qrt_shape_text(2, opt->dilation));
	if (opt->groups < 0 || opt->groups > QRT_NN_MAX_EXTENT)
		return qrt_fail(QRT_ERR_ARGUMENT, "groups is %" PRId64 ", but must be from 1 to %d",
				opt->groups, QRT_NN_MAX_EXTENT);
	return QRT_OK;
}

static enum qrt_status plan_channels(struct qrt_conv *conv, const struct qrt_layer *layer,
				     bool transposed)
{
	const struct qrt_tensor *features = layer->in[QRT_FEATURES];
	const struct qrt_tensor *kernels = layer->in[QRT_WEIGHTS];
	int64_t channels = conv->images.shape[1], groups = layer->groups;
	const int64_t *k = kernels->shape;
	enum qrt_status status;

	if (kernels->rank != 4 || channels % groups || k[0] % groups ||
	    (transposed ? k[0] != channels : k[1] != channels / groups))
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s and kernels %s, but with groups=%" PRId64
			" they must be (..., C_in, H, W) and (%s / groups, kh, kw), where groups divides C_in and C_out",
			qrt_tensor_text(features), qrt_tensor_text(kernels), groups,
			transposed ? "C_in, C_out" : "C_out, C_in");
	status = qrt_layer_expect_pair(k + 2, "the size of the kernels", 1);
	if (status)
		return status;
	if (MAX(channels, MAX(k[0], k[1])) > QRT_NN_MAX_EXTENT ||
	    channels / groups > UINT32_MAX / (k[2] * k[3]))
		return qrt_fail(
			QRT_ERR_LIMIT,
			"kernels has shape %s, but a layer has at most 2^30 channels, and a filter fewer than 2^32 weights",
			qrt_tensor_text(kernels));

	conv->groups = groups;
	conv->filters = transposed ? k[1] : k[0] / groups;
	conv->taps = channels / groups * k[2] * k[3];
	conv->filter_step = transposed ? groups : 1;
	conv->group_step = transposed ? 1 : conv->filters;
	conv->shape[0] = conv->images.shape[0];
	conv->shape[1] = (int64_t)conv->filters * groups;
	conv->window.channels = channels / groups;
	conv->window.channel_stride = conv->images.strides[1];
	return qrt_layer_expect_epilogue(layer, conv->shape[1]);
}

/* A transposed convolution is a mirrored window that moves over an image with spaced-out pixels. */
static enum qrt_status plan_window(struct qrt_conv *conv, const int64_t kernel[2],
				   const struct qrt_layer *opt, bool transposed)
{
	const int64_t *size = conv->images.shape + 2;
	struct qnpu_window *w = &conv->window;
	int64_t reach[2], padded[2], *out = conv->shape + 2;

	for (int i = 0; i < 2; i++) {
		reach[i] = (kernel[i] - 1) * opt->dilation[i] + 1;
		padded[i] = size[i] + 2 * opt->padding[i];
		if (transposed)
			out[i] = (size[i] - 1) * opt->stride[i] + reach[i] - 2 * opt->padding[i] +
				 opt->output_padding[i];
		else
			out[i] = (padded[i] - reach[i] + opt->stride[i]) / opt->stride[i];

		w->size[i] = size[i];
		w->kernel[i] = kernel[i];
		w->step[i] = transposed ? 1 : opt->stride[i];
		w->spacing[i] = transposed ? opt->stride[i] : 1;
		w->dilation[i] = (int32_t)(transposed ? -opt->dilation[i] : opt->dilation[i]);
		w->origin[i] = (int32_t)(transposed ? opt->padding[i] : -opt->padding[i]);
	}
	w->positions_per_row = out[1];

	if (MIN(out[0], out[1]) < 1 && !transposed)
		return qrt_fail(QRT_ERR_SHAPE, "the kernels span %s, but the padded image only %s",
				qrt_shape_text(2, reach), qrt_shape_text(2, padded));
	if (MIN(out[0], out[1]) < 1)
		return qrt_fail(QRT_ERR_SHAPE,
				"an image of %s with padding %s gives a result of %s",
				qrt_shape_text(2, size), qrt_shape_text(2, opt->padding),
				qrt_shape_text(2, out));
	if (MAX(out[0], out[1]) > QRT_NN_MAX_EXTENT || out[0] * out[1] > UINT32_MAX)
		return qrt_fail(
			QRT_ERR_LIMIT,
			"the result's images would be %s, but have at most 2^30 pixels a side and fewer than 2^32 in all",
			qrt_shape_text(2, out));
	return QRT_OK;
}

static enum qrt_status plan(const struct qrt_layer *layer, struct qrt_conv *conv)
{
	bool transposed = layer->type == &qrt_layer_conv_transpose;
	enum qrt_status status =
		qrt_layer_expect(layer->in, (const char *[]){ "features", "kernels" }, 2);

	if (!status)
		status = qrt_layer_images(layer->in[QRT_FEATURES], &conv->images);
	if (!status)
		status = check_options(layer, transposed);
	if (!status)
		status = plan_channels(conv, layer, transposed);
	return status ? status :
			plan_window(conv, layer->in[QRT_WEIGHTS]->shape + 2, layer, transposed);
}

static enum qrt_status conv_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	struct qrt_conv conv = { 0 };
	enum qrt_status status = plan(layer, &conv);

	return status ? status : qrt_layer_shape_like(layer, 3, conv.shape + 1, shape);
}

static void conv_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			const struct qrt_tensor *out)
{
	struct qrt_tensor kernels = qrt_tensor_borrow(layer->in[QRT_WEIGHTS]);
	struct qrt_conv conv = { .kernels = &kernels };

	rec->status = plan(layer, &conv);
	if (rec->status)
		return;
	if (layer->type == &qrt_layer_conv_transpose)
		kernels = qrt_conv_swap_channels(&kernels);
	kernels = qrt_record_dense(rec, &kernels);
	qrt_conv_record(rec, &conv, qrt_epilogue_matvec(rec, layer), out);
	qrt_epilogue_finish(rec, layer->in[QRT_BIAS], layer->activation, out, 2);
}

const struct qrt_layer_type qrt_layer_conv = { QRT_LAYER_CAPS, conv_shape, conv_record };
const struct qrt_layer_type qrt_layer_conv_transpose = { QRT_LAYER_CAPS, conv_shape, conv_record };

static enum qrt_status convolve(struct qrt_context *context, struct qrt_layer *layer,
				const struct qrt_conv_options *options, struct qrt_tensor **out)
{
	struct qrt_conv_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");

	layer->in[QRT_BIAS] = opt.bias;
	layer->activation = opt.activation;
	layer->groups = opt.groups ? opt.groups : 1;
	for (int i = 0; i < 2; i++) {
		layer->stride[i] = opt.stride[i] ? opt.stride[i] : 1;
		layer->dilation[i] = opt.dilation[i] ? opt.dilation[i] : 1;
		layer->padding[i] = opt.padding[i];
		layer->output_padding[i] = opt.output_padding[i];
	}
	return status ? status : qrt_layer_run(context, layer, out);
}

enum qrt_status qrt_nn_conv(struct qrt_context *context, const struct qrt_tensor *features,
			    const struct qrt_tensor *kernels,
			    const struct qrt_conv_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, kernels);

	return convolve(context, QRT_LAYER(conv, features, kernels), options, out);
}

enum qrt_status qrt_nn_conv_transpose(struct qrt_context *context,
				      const struct qrt_tensor *features,
				      const struct qrt_tensor *kernels,
				      const struct qrt_conv_options *options,
				      struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, kernels);

	return convolve(context, QRT_LAYER(conv_transpose, features, kernels), options, out);
}
