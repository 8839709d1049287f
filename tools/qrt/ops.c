// SPDX-License-Identifier: MIT
/* The table of `qrt op`. */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "op.h"

static int mul(struct op_call *c)
{
	return cli_check(qrt_nn_mul(c->context, c->in[0], c->in[1], &c->out));
}

static int periodic(struct op_call *c)
{
	return cli_check(qrt_nn_periodic(c->context, c->in[0], c->in[1], &c->out));
}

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

static int add_bias(struct op_call *c)
{
	return cli_check(qrt_nn_add_bias(c->context, c->in[0], c->in[1], &c->out));
}

static int relu(struct op_call *c)
{
	return cli_check(qrt_nn_relu(c->context, c->in[0], &c->out));
}

static int softmax(struct op_call *c)
{
	return cli_check(qrt_nn_softmax(c->context, c->in[0], &c->out));
}

/* clang-format off */
#define OP(word, function, files, fewest, most, text, ...) \
	(&(const struct op){ \
		{ .name = (word), .summary = (text), .operands = (files), \
		  .min_operands = (fewest), .max_operands = (most), \
		  .options = { OPTION_OUTPUT, OPTION_DEVICE, __VA_ARGS__ }, .run = op_run }, \
		function }.command)

#define OPTION_ACTIVATION { "activation", 0, "NAME", "none (the default), relu or sigmoid" }

static const struct cli_command *const ops[] = {
	OP("mul", mul, "US VS", 2, 2, "Multiply two arrays of one shape"),
	OP("periodic", periodic, "FEATURES WEIGHTS", 2, 2, "Compute tcos(features) * weights"),
	OP("linear", linear, "FEATURES WEIGHTS [BIAS]", 2, 3,
	   "Compute features @ weights.T + bias", OPTION_ACTIVATION),
	OP("add_bias", add_bias, "FEATURES BIAS", 2, 2, "Add a bias to each channel"),
	OP("relu", relu, "FEATURES", 1, 1, "Replace negative values with zero"),
	OP("softmax", softmax, "FEATURES", 1, 1, "Compute the softmax over the last axis"),
	&cast_command,
	NULL,
};

/* clang-format on */

const struct cli_command op_command = {
	.name = "op",
	.summary = "Run one operation on .npy files",
	.details = "A layer rounds its inputs to bfloat16, and writes its result as float32.\n"
		   "\n"
		   "Example:\n"
		   "  qrt op linear x.npy w.npy b.npy --activation relu -o y.npy\n",
	.subcommands = ops,
};
