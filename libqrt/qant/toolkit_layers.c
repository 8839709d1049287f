// SPDX-License-Identifier: MIT
/* The toolkit's layers, each of which is one call of <qrt/nn.h>. */
#include <stdlib.h>

#include "toolkit.h"

#define MAX_INPUTS 5

struct ConvWeightsHandle {
	struct qant_block block;
};

struct ConvTransposeWeightsHandle {
	struct qant_block block;
};

struct input {
	qant_input given;
	const char *name;
	int rank;
};

struct layer {
	struct qant_call call;
	struct qrt_tensor *in[MAX_INPUTS], *out;
};

static int begin(struct layer *l, int32_t id, const struct input inputs[MAX_INPUTS])
{
	uint32_t device;

	for (int i = 0; i < MAX_INPUTS && inputs[i].name; i++)
		if (toolkit_borrow(inputs[i].given, inputs[i].name, inputs[i].rank, &l->in[i]))
			return -1;
	return toolkit_choose(id, 0, &device) || qant_begin(&l->call, device);
}

static qant_result finish(const char *function, struct layer *l, bool failed)
{
	for (int i = 0; i < MAX_INPUTS; i++)
		qrt_tensor_release(l->in[i]);
	return toolkit_deliver(function, failed, l->out);
}

#define IN(name, rank)            \
	{                         \
		name, #name, rank \
	}
#define INPUTS(...) ((struct input[MAX_INPUTS]){ __VA_ARGS__ })

/* Unless @refused, calls @function with the arguments that follow, in which l.in has the inputs. */
#define RUN_UNLESS(refused, id, inputs, function, ...)                                          \
	({                                                                                      \
		struct layer l = { 0 };                                                         \
		bool failed = (refused) || begin(&l, id, inputs) ||                             \
			      qant_end(&l.call, function(l.call.context, __VA_ARGS__, &l.out)); \
                                                                                                \
		finish(__func__, &l, failed);                                                   \
	})
#define RUN(...) RUN_UNLESS(false, __VA_ARGS__)

/* libqrt would take 0 for its default. */
#define IS_ZERO(name) (!(name) && qant_fail("%s is 0", #name))
#define PAIR(value)                                \
	{                                          \
		(int64_t)(value), (int64_t)(value) \
	}
#define SIZE(height, width) ((int64_t[]){ (int64_t)(height), (int64_t)(width) })

qant_result mul_npu(int32_t id, qant_input u, qant_input v)
{
	return RUN(id, INPUTS(IN(u, 1), IN(v, 1)), qrt_nn_mul, l.in[0], l.in[1]);
}

qant_result calc_scaled_periodic_nl_fprop(int32_t id, qant_input u, qant_input v)
{
	return RUN(id, INPUTS(IN(u, 1), IN(v, 1)), qrt_nn_periodic, l.in[0], l.in[1]);
}

qant_result linear_fprop(int32_t id, qant_input x, qant_input w)
{
	return RUN(id, INPUTS(IN(x, 2), IN(w, 2)), qrt_nn_linear, l.in[0], l.in[1], NULL);
}

qant_result linear_fprop_preloaded_weights(qant_input x, const QantMemoryHandle *w)
{
	return RUN_UNLESS(qant_need(w) || (w->block.role != QANT_WEIGHTS &&
					   qant_fail("w needs the role Weights")),
			  (int32_t)w->block.id, INPUTS(IN(x, 2)), qrt_nn_linear, l.in[0],
			  w->block.tensor, NULL);
}

qant_result add_bias_fprop(int32_t id, qant_input x, qant_input bias)
{
	return RUN(id, INPUTS(IN(x, 2), IN(bias, 1)), qrt_nn_add_bias, l.in[0], l.in[1]);
}

qant_result add_bias_for_conv2d_fprop(int32_t id, qant_input x, qant_input bias)
{
	return RUN(id, INPUTS(IN(x, 4), IN(bias, 1)), qrt_nn_add_bias, l.in[0], l.in[1]);
}

qant_result relu_fprop(int32_t id, qant_input x)
{
	return RUN(id, INPUTS(IN(x, 1)), qrt_nn_relu, l.in[0]);
}

qant_result sigmoid_fprop(int32_t id, qant_input x)
{
	return RUN(id, INPUTS(IN(x, 1)), qrt_nn_sigmoid, l.in[0]);
}

qant_result softmax_fprop(int32_t id, qant_input x)
{
	return RUN(id, INPUTS(IN(x, 2)), qrt_nn_softmax, l.in[0]);
}

qant_result calc_kan_layer_fprop(int32_t id, qant_input x, qant_input phis, qant_input ampls,
				 qant_input ks)
{
	return RUN(id, INPUTS(IN(x, 2), IN(phis, 3), IN(ampls, 3), IN(ks, 1)), qrt_nn_kan, l.in[0],
		   l.in[1], l.in[2], l.in[3]);
}

qant_result batchnorm2d_fprop(int32_t id, qant_input x, qant_input mean, qant_input variance,
			      qant_input w, qant_input bias, float eps)
{
	return RUN(id, INPUTS(IN(x, 4), IN(mean, 1), IN(variance, 1), IN(w, 1), IN(bias, 1)),
		   qrt_nn_batchnorm, l.in[0], l.in[1], l.in[2], l.in[3], l.in[4], eps);
}

#define CONV_OPTIONS(extra)                                                                     \
	(&(struct qrt_conv_options){ sizeof(struct qrt_conv_options), .padding = PAIR(padding), \
				     .stride = PAIR(stride), .dilation = PAIR(dilation),        \
				     .output_padding = PAIR(extra) })

qant_result conv_fprop(int32_t id, qant_input x, qant_input w, size_t padding, size_t stride,
		       size_t dilation)
{
	return RUN_UNLESS(IS_ZERO(stride) || IS_ZERO(dilation), id, INPUTS(IN(x, 4), IN(w, 4)),
			  qrt_nn_conv, l.in[0], l.in[1], CONV_OPTIONS(0));
}

qant_result conv_fprop_preloaded_weights(qant_input x, const ConvWeightsHandle *w, size_t padding,
					 size_t stride, size_t dilation)
{
	return RUN_UNLESS(qant_need(w) || IS_ZERO(stride) || IS_ZERO(dilation),
			  (int32_t)w->block.id, INPUTS(IN(x, 4)), qrt_nn_conv, l.in[0],
			  w->block.tensor, CONV_OPTIONS(0));
}

qant_result conv_transpose_fprop(int32_t id, qant_input x, qant_input w, size_t padding,
				 size_t stride, size_t dilation, size_t output_padding)
{
	return RUN_UNLESS(IS_ZERO(stride) || IS_ZERO(dilation), id, INPUTS(IN(x, 4), IN(w, 4)),
			  qrt_nn_conv_transpose, l.in[0], l.in[1], CONV_OPTIONS(output_padding));
}

qant_result conv_transpose_fprop_preloaded_weights(qant_input x,
						   const ConvTransposeWeightsHandle *w,
						   size_t padding, size_t stride, size_t dilation,
						   size_t output_padding)
{
	return RUN_UNLESS(qant_need(w) || IS_ZERO(stride) || IS_ZERO(dilation),
			  (int32_t)w->block.id, INPUTS(IN(x, 4)), qrt_nn_conv_transpose, l.in[0],
			  w->block.tensor, CONV_OPTIONS(output_padding));
}

/* Each kind of handle is a struct that holds just a block. */
static void *upload(const char *function, int32_t id, qant_input w, enum qrt_layout layout)
{
	struct qant_block *block = malloc(sizeof(*block));
	struct layer l = { 0 };
	bool failed = (!block && qant_fail("out of memory")) || begin(&l, id, INPUTS(IN(w, 4))) ||
		      qant_end(&l.call, qrt_nn_upload(l.call.context, l.in[0], layout, &l.out));

	qrt_tensor_release(l.in[0]);
	toolkit_report(function, failed);
	if (failed) {
		free(block);
		return NULL;
	}
	*block = (struct qant_block){ l.out, l.call.id, QANT_WEIGHTS };
	return block;
}

ConvWeightsHandle *upload_conv_weights(int32_t id, qant_input w)
{
	return upload(__func__, id, w, QRT_LAYOUT_DENSE);
}

ConvTransposeWeightsHandle *upload_conv_transpose_weights(int32_t id, qant_input w)
{
	return upload(__func__, id, w, QRT_LAYOUT_CONV_TRANSPOSE);
}

static int free_weights(struct qant_block *w)
{
	if (qant_need(w))
		return -1;
	qrt_tensor_release(w->tensor);
	free(w);
	return 0;
}

int conv_weights_free(ConvWeightsHandle *w)
{
	return REPORT(free_weights((struct qant_block *)w));
}

int conv_transpose_weights_free(ConvTransposeWeightsHandle *w)
{
	return REPORT(free_weights((struct qant_block *)w));
}

#define POOL_OPTIONS                                                                    \
	(&(struct qrt_pool2d_options){ sizeof(struct qrt_pool2d_options), PAIR(stride), \
				       PAIR(padding) })

qant_result maxpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width, size_t padding,
			    size_t stride)
{
	return RUN_UNLESS(IS_ZERO(stride), id, INPUTS(IN(x, 4)), qrt_nn_pool2d, l.in[0],
			  QRT_POOLING_MAX, SIZE(height, width), POOL_OPTIONS);
}

qant_result avgpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width, size_t padding,
			    size_t stride, bool count_include_pad)
{
	return RUN_UNLESS(IS_ZERO(stride), id, INPUTS(IN(x, 4)), qrt_nn_pool2d, l.in[0],
			  count_include_pad ? QRT_POOLING_AVERAGE : QRT_POOLING_AVERAGE_UNPADDED,
			  SIZE(height, width), POOL_OPTIONS);
}

qant_result adaptive_maxpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width)
{
	return RUN(id, INPUTS(IN(x, 4)), qrt_nn_adaptive_pool2d, l.in[0], QRT_POOLING_MAX,
		   SIZE(height, width));
}

qant_result adaptive_avgpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width)
{
	return RUN(id, INPUTS(IN(x, 4)), qrt_nn_adaptive_pool2d, l.in[0], QRT_POOLING_AVERAGE,
		   SIZE(height, width));
}
