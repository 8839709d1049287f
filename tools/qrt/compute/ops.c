// SPDX-License-Identifier: MIT
/* The table of `qrt op`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "op.h"

#define DEFAULT_EPS "1e-5"

static int get_activation(const struct cli_args *args, uint64_t *activation)
{
	static const char *const names[] = {
		[QRT_ACTIVATION_NONE] = "none",
		[QRT_ACTIVATION_RELU] = "relu",
		[QRT_ACTIVATION_SIGMOID] = "sigmoid",
	};
	const char *name = cli_get(args, "activation");

	for (*activation = 0; *activation < ARRAY_SIZE(names); ++*activation)
		if (!name || !strcmp(name, names[*activation]))
			return EXIT_SUCCESS;
	return cli_fail(EXIT_USAGE, "--activation is '%s'; it must be none, relu or sigmoid", name);
}

static int linear(struct op_call *c)
{
	struct qrt_linear_options options = { .size = sizeof(options), .bias = c->in[2] };

	if (get_activation(c->args, &options.activation))
		return EXIT_USAGE;
	return cli_check(qrt_nn_linear(c->context, c->in[0], c->in[1], &options, &c->out));
}

/* Reads N or H,W if the option was given. libqrt would take 0 for its default, hence @least. */
static int get_pair(const struct cli_args *args, const char *name, int64_t least, int64_t pair[2])
{
	const char *text = cli_get(args, name), *last = text;
	char *end;

	if (!text)
		return EXIT_SUCCESS;
	pair[0] = strtoll(text, &end, 10);
	if (end != text && *end == ',')
		last = end + 1;
	pair[1] = strtoll(last, &end, 10);
	if (end == last || *end || pair[0] < least || pair[1] < least ||
	    pair[0] > QRT_NN_MAX_EXTENT || pair[1] > QRT_NN_MAX_EXTENT)
		return cli_fail(EXIT_USAGE,
				"--%s is '%s'; it must be N or H,W, each from %" PRId64 " to %d",
				name, text, least, QRT_NN_MAX_EXTENT);
	return EXIT_SUCCESS;
}

static int require_pair(const struct cli_args *args, const char *name, int64_t least,
			int64_t pair[2])
{
	if (!cli_get(args, name))
		return cli_fail(EXIT_USAGE, "no size is given; add --%s N or --%s H,W", name, name);
	return get_pair(args, name, least, pair);
}

static int convolve(struct op_call *c, __typeof__(qrt_nn_conv) *layer)
{
	struct qrt_conv_options options = { .size = sizeof(options), .bias = c->in[2] };

	if (get_activation(c->args, &options.activation) ||
	    get_pair(c->args, "padding", 0, options.padding) ||
	    get_pair(c->args, "stride", 1, options.stride) ||
	    get_pair(c->args, "dilation", 1, options.dilation) ||
	    get_pair(c->args, "output-padding", 0, options.output_padding) ||
	    cli_get_number(c->args, "groups", 1, QRT_NN_MAX_EXTENT, &options.groups))
		return EXIT_USAGE;
	return cli_check(layer(c->context, c->in[0], c->in[1], &options, &c->out));
}

static int conv(struct op_call *c)
{
	return convolve(c, qrt_nn_conv);
}

static int conv_transpose(struct op_call *c)
{
	return convolve(c, qrt_nn_conv_transpose);
}

static int batchnorm(struct op_call *c)
{
	const char *text = cli_get(c->args, "eps") ?: DEFAULT_EPS;
	char *end;
	double eps = strtod(text, &end);

	if (end == text || *end)
		return cli_fail(EXIT_USAGE, "--eps is '%s'; it must be a number", text);
	return cli_check(qrt_nn_batchnorm(c->context, c->in[0], c->in[1], c->in[2], c->in[3],
					  c->in[4], eps, &c->out));
}

static int kan(struct op_call *c)
{
	return cli_check(qrt_nn_kan(c->context, c->in[0], c->in[1], c->in[2], c->in[3], &c->out));
}

static int pool(struct op_call *c, enum qrt_pooling pooling)
{
	struct qrt_pool2d_options options = { .size = sizeof(options) };
	int64_t kernel[2];

	if (require_pair(c->args, "kernel-size", 1, kernel) ||
	    get_pair(c->args, "stride", 1, options.stride) ||
	    get_pair(c->args, "padding", 0, options.padding))
		return EXIT_USAGE;
	return cli_check(qrt_nn_pool2d(c->context, c->in[0], pooling, kernel, &options, &c->out));
}

static int maxpool(struct op_call *c)
{
	return pool(c, QRT_POOLING_MAX);
}

static int avgpool(struct op_call *c)
{
	return pool(c, cli_get(c->args, "skip-padding") ? QRT_POOLING_AVERAGE_UNPADDED :
							  QRT_POOLING_AVERAGE);
}

static int adaptive_pool(struct op_call *c, enum qrt_pooling pooling)
{
	int64_t size[2];

	if (require_pair(c->args, "size", 0, size))
		return EXIT_USAGE;
	return cli_check(qrt_nn_adaptive_pool2d(c->context, c->in[0], pooling, size, &c->out));
}

static int adaptive_maxpool(struct op_call *c)
{
	return adaptive_pool(c, QRT_POOLING_MAX);
}

static int adaptive_avgpool(struct op_call *c)
{
	return adaptive_pool(c, QRT_POOLING_AVERAGE);
}

/* clang-format off */
#define ANY_OP(typed, word, function, files, fewest, most, text, ...) \
	(&(const struct op){ \
		{ .name = (word), .summary = (text), .operands = (files), \
		  .min_operands = (fewest), .max_operands = (most), \
		  .options = { OP_OPTIONS, __VA_ARGS__ }, .run = op_run }, \
		function, .keeps_types = (typed) }.command)
#define OP(...) ANY_OP(false, __VA_ARGS__)
#define TYPED_OP(...) ANY_OP(true, __VA_ARGS__)

#define OPTION_ACTIVATION { "activation", 0, "NAME", "none (the default), relu or sigmoid" }
#define OPTION_PADDING { "padding", 0, "SIZE", "on each side (default: 0)" }
#define OPTION_SIZE { "size", 0, "SIZE", "of the result's images" }
#define CONV_OPTIONS OPTION_PADDING, \
	{ "stride", 0, "SIZE", "from one window to the next (default: 1)" }, \
	{ "dilation", 0, "SIZE", "from one tap to the next (default: 1)" }, \
	{ "groups", 0, "N", "of channels that are convolved apart (default: 1)" }, \
	OPTION_ACTIVATION
#define POOL_OPTIONS { "kernel-size", 0, "SIZE", "of a window" }, \
	{ "stride", 0, "SIZE", "from one window to the next (default: a window's size)" }, \
	OPTION_PADDING

static const struct cli_command *const ops[] = {
	OP("mul", .binary = qrt_nn_mul, "US VS", 2, 2, "Multiply two arrays of one shape"),
	TYPED_OP("mul_f32", .binary = qrt_nn_mul_f32, "US VS", 2, 2,
		 "Multiply two float32 arrays, through bfloat16"),
	TYPED_OP("mul_i16", .binary = qrt_nn_mul_i16, "US VS", 2, 2,
		 "Multiply two int16 arrays in which 1000 is 1.0"),
	OP("periodic", .binary = qrt_nn_periodic, "FEATURES WEIGHTS", 2, 2,
	   "Compute tcos(features) * weights"),
	OP("linear", linear, "FEATURES WEIGHTS [BIAS]", 2, 3,
	   "Compute features @ weights.T + bias", OPTION_ACTIVATION),
	OP("conv", conv, "FEATURES KERNELS [BIAS]", 2, 3, "Convolve images", CONV_OPTIONS),
	OP("conv_transpose", conv_transpose, "FEATURES KERNELS [BIAS]", 2, 3,
	   "Compute a transposed convolution", CONV_OPTIONS,
	   { "output-padding", 0, "SIZE", "more rows and columns at the end (default: 0)" }),
	OP("batchnorm2d", batchnorm, "FEATURES MEANS VARIANCES WEIGHTS BIAS", 5, 5,
	   "Normalise each channel",
	   { "eps", 0, "NUMBER", "added to each variance (default: " DEFAULT_EPS ")" }),
	OP("kan", kan, "FEATURES PHIS AMPLS KS", 4, 4, "Compute a Fourier KAN layer"),
	OP("add", .binary = qrt_nn_add, "FEATURES OTHERS", 2, 2, "Add two arrays of one shape"),
	OP("add_bias", .binary = qrt_nn_add_bias, "FEATURES BIAS", 2, 2,
	   "Add a bias to each channel"),
	OP("relu", .unary = qrt_nn_relu, "FEATURES", 1, 1, "Replace negative values with zero"),
	OP("sigmoid", .unary = qrt_nn_sigmoid, "FEATURES", 1, 1,
	   "Compute 1 / (1 + exp(-features))"),
	OP("softmax", .unary = qrt_nn_softmax, "FEATURES", 1, 1,
	   "Compute the softmax over the last axis"),
	OP("maxpool2d", maxpool, "FEATURES", 1, 1, "Take the largest value in each window",
	   POOL_OPTIONS),
	OP("avgpool2d", avgpool, "FEATURES", 1, 1, "Take the mean of each window", POOL_OPTIONS,
	   { "skip-padding", 0, NULL, "leave padding out of the mean" }),
	OP("adaptive_maxpool2d", adaptive_maxpool, "FEATURES", 1, 1,
	   "Shrink images to a size, by the largest values", OPTION_SIZE),
	OP("adaptive_avgpool2d", adaptive_avgpool, "FEATURES", 1, 1,
	   "Shrink images to a size, by the means", OPTION_SIZE),
	&cast_command,
	NULL,
};

/* clang-format on */

const struct cli_command op_command = {
	.name = "op",
	.summary = "Run one operation on .npy files",
	.details = "A layer rounds its inputs to bfloat16, and writes its result as float32.\n"
		   "Images are (C, H, W) or (N, C, H, W), and a SIZE is N or H,W.\n"
		   "\n"
		   "Examples:\n"
		   "  qrt op linear x.npy w.npy b.npy --activation relu -o y.npy\n"
		   "  qrt op conv images.npy kernels.npy --padding 1 --stride 2,1 -o y.npy\n",
	.subcommands = ops,
};
