// SPDX-License-Identifier: MIT
#include "op.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"

int op_configure(const struct cli_args *args)
{
	const char *rounding = cli_get(args, "rounding"), *profile = cli_get(args, "analog");
	struct qrt_config config = { .size = sizeof(config) };
	struct qrt_analog *model = NULL;
	int status;

	if (rounding && !strcmp(rounding, "precise"))
		config.rounding = QRT_ROUNDING_PRECISE;
	else if (rounding && !strcmp(rounding, "stepwise"))
		config.rounding = QRT_ROUNDING_STEPWISE;
	else if (rounding)
		return cli_fail(EXIT_USAGE, "--rounding is '%s'; it must be precise or stepwise",
				rounding);

	status = profile ? cli_check(qrt_analog_load(profile, &model)) : EXIT_SUCCESS;
	config.analog = model;
	if (!status)
		status = cli_check(qrt_config_set(&config));
	qrt_analog_release(model);
	return status;
}

static int load(const char *path, struct qrt_tensor **tensor)
{
	struct qrt_tensor *stored = NULL;
	int status = cli_check(qrt_npy_load(path, &stored));

	if (!status && qrt_tensor_cast(stored, QRT_BFLOAT16, NULL, NULL, tensor))
		status = cli_fail(EXIT_FAILURE, "%s: %s", path, qrt_error_message());
	qrt_tensor_release(stored);
	return status;
}

static int widen(struct qrt_tensor **tensor)
{
	struct qrt_tensor *narrow = *tensor;
	int status;

	*tensor = NULL;
	status = cli_check(qrt_tensor_cast(narrow, QRT_FLOAT32, NULL, NULL, tensor));
	qrt_tensor_release(narrow);
	return status;
}

/* A device counts only what it computes itself, so this looks at the result, which is dense. */
static void warn_of_nonfinite(const struct op_call *c)
{
	const float *values = qrt_tensor_get_data(c->out);
	size_t count = qrt_tensor_get_count(c->out), nans = 0, infinities = 0;

	if (qrt_tensor_get_dtype(c->out) != QRT_FLOAT32)
		return;
	for (size_t i = 0; i < count; i++) {
		nans += !!isnan(values[i]);
		infinities += !!isinf(values[i]);
	}
	if (nans || infinities)
		cli_fail(EXIT_SUCCESS, "warning: %s gave %zu NaN and %zu infinite results",
			 qrt_context_get_name(c->context), nans, infinities);
}

static void warn_of_clipping(struct qrt_context *context)
{
	struct qrt_sticky_status sticky = { .size = sizeof(sticky) };
	const uint64_t *counts = sticky.counts;

	if (qrt_context_read_status(context, 0, 0, &sticky))
		return;
	if (counts[QRT_EVENT_CLIPPED])
		cli_fail(EXIT_SUCCESS, "warning: %s clipped %" PRIu64 " values",
			 qrt_context_get_name(context), counts[QRT_EVENT_CLIPPED]);
}

static int compute(const struct op *op, struct op_call *c)
{
	if (op->compute)
		return op->compute(c);
	return cli_check(op->unary ? op->unary(c->context, c->in[0], &c->out) :
				     op->binary(c->context, c->in[0], c->in[1], &c->out));
}

int op_run(const struct cli_args *args)
{
	const struct op *op = (const struct op *)args->command;
	const char *output = cli_get(args, "output");
	struct op_call call = { .args = args };
	int status;

	if (!output)
		return cli_fail(EXIT_USAGE, "no output file is named; add -o FILE");
	status = op_configure(args);
	if (!status)
		status = cli_open(args, &call.context);
	for (int i = 0; i < args->operand_count && !status; i++)
		status = op->keeps_types ? cli_check(qrt_npy_load(args->operands[i], &call.in[i])) :
					   load(args->operands[i], &call.in[i]);
	if (!status)
		status = compute(op, &call);
	if (!status && !op->keeps_types)
		status = widen(&call.out);
	if (!status)
		status = file_save_npy(output, call.out);
	if (!status) {
		warn_of_nonfinite(&call);
		warn_of_clipping(call.context);
	}

	for (int i = 0; i < args->operand_count; i++)
		qrt_tensor_release(call.in[i]);
	qrt_tensor_release(call.out);
	qrt_context_close(call.context);
	return status;
}
