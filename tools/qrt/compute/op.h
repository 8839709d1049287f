/* SPDX-License-Identifier: MIT */
/* `qrt op`: one operation from .npy files to a .npy file. */
#ifndef QRT_TOOL_OP_H
#define QRT_TOOL_OP_H

#include "common/cli.h"

#define MAX_OP_INPUTS 6

struct op_call {
	const struct cli_args *args;
	struct qrt_context *context;
	struct qrt_tensor *in[MAX_OP_INPUTS]; /* NULL past the last */
	struct qrt_tensor *out;
};

/* A command whose run is op_run(). It has one of the three functions. */
struct op {
	struct cli_command command;
	int (*compute)(struct op_call *call); /* returns an exit status */
	__typeof__(qrt_nn_relu) *unary;
	__typeof__(qrt_nn_add) *binary;
	bool keeps_types; /* the operands and the result are not converted */
};

/* clang-format off */
#define OP_OPTIONS OPTION_OUTPUT, OPTION_DEVICE, \
	{ "rounding", 0, "NAME", "precise or stepwise (default: $QRT_ROUNDING, else precise)" }, \
	{ "analog", 0, "PROFILE", "have the emulator follow this analog model" }
/* clang-format on */

/* Applies --rounding and --analog. Returns an exit status. */
int op_configure(const struct cli_args *args);

/* Reads the operands as bfloat16, computes, and writes the result as float32. */
int op_run(const struct cli_args *args);

#endif /* QRT_TOOL_OP_H */
