// SPDX-License-Identifier: MIT
#include "op.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int configure(const struct cli_args *args)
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

static int save(const char *path, const struct qrt_tensor *tensor)
{
	struct qrt_tensor *wide = NULL;
	int status = cli_check(qrt_tensor_cast(tensor, QRT_FLOAT32, NULL, NULL, &wide));

	if (!status)
		status = cli_check(qrt_npy_save(path, wide));
	qrt_tensor_release(wide);
	return status;
}

/* Such results are written, but should not go unnoticed. */
static void warn_of_events(struct qrt_context *context)
{
	struct qrt_sticky_status sticky = { .size = sizeof(sticky) };
	const uint64_t *counts = sticky.counts;

	if (qrt_context_read_status(context, 0, 0, &sticky))
		return;
	if (counts[QRT_EVENT_INVALID] || counts[QRT_EVENT_OVERFLOW])
		cli_fail(EXIT_SUCCESS,
			 "warning: %s gave %" PRIu64 " NaN and %" PRIu64 " infinite results",
			 qrt_context_get_name(context), counts[QRT_EVENT_INVALID],
			 counts[QRT_EVENT_OVERFLOW]);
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
	status = configure(args);
	if (!status)
		status = cli_open(args, &call.context);
	for (int i = 0; i < args->operand_count && !status; i++)
		status = op->keeps_types ? cli_check(qrt_npy_load(args->operands[i], &call.in[i])) :
					   load(args->operands[i], &call.in[i]);
	if (!status)
		status = compute(op, &call);
	if (!status)
		status = op->keeps_types ? cli_check(qrt_npy_save(output, call.out)) :
					   save(output, call.out);
	if (!status)
		warn_of_events(call.context);

	for (int i = 0; i < args->operand_count; i++)
		qrt_tensor_release(call.in[i]);
	qrt_tensor_release(call.out);
	qrt_context_close(call.context);
	return status;
}
