// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "commands.h"
#include "common/report.h"

const char *const capability_names[32] = {
	[__builtin_ctz(QRT_CAP_DMA)] = "dma",
	[__builtin_ctz(QRT_CAP_BF16)] = "bf16",
	[__builtin_ctz(QRT_CAP_SF16)] = "sf16",
	[__builtin_ctz(QRT_CAP_EVENTS)] = "events",
	[__builtin_ctz(QRT_CAP_EXACT_COS)] = "exact_cos",
	[__builtin_ctz(QRT_CAP_BATCH)] = "batch",
	[__builtin_ctz(QRT_CAP_CONV)] = "conv",
	[__builtin_ctz(QRT_CAP_VECTOR)] = "vector",
	[__builtin_ctz(QRT_CAP_NARROW)] = "narrow",
	[__builtin_ctz(QRT_CAP_MEMORY)] = "memory",
	[__builtin_ctz(QRT_CAP_WEIGHTS_IN1)] = "weights_in1",
	[__builtin_ctz(QRT_CAP_BF16_ROUNDED)] = "bf16_rounded",
};

static struct json_object *describe(const char *name, const struct qrt_device_info *info,
				    const struct qrt_config *config)
{
	struct json_object *report = json_object_new_object(), *part;

	report_text(report, "name", name);
	report_text(report, "pci_address", info->pci_address);
	report_text(report, "node", info->node);
	report_text(report, "serial", info->serial);
	report_text(report, "firmware_version", info->firmware_version);
	report_number(report, "reset_count", info->reset_count);
	report_bits(report, "capabilities", info->caps, capability_names);

	part = report_object(report, "job_limits");
	report_number(part, "commands", info->max_commands);
	report_number(part, "buffers", info->max_slots);
	report_number(part, "work", info->max_work);

	part = report_object(report, "runtime");
	report_text(part, "version", qrt_version_get());
	report_text(part, "isa", config->isa);
	report_number(part, "threads", config->threads);
	return report;
}

static int run(const struct cli_args *args)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_config config = { .size = sizeof(config) };
	struct qrt_context *context = NULL;
	int status = cli_open(args, &context);

	if (!status)
		status = cli_check(qrt_context_get_info(context, &info));
	if (!status)
		status = cli_check(qrt_config_get(&config));
	if (!status)
		report_print(args, describe(qrt_context_get_name(context), &info, &config));
	qrt_context_close(context);
	return status;
}

const struct cli_command info_command = {
	.name = "info",
	.summary = "Show a device's identity, capabilities and limits",
	.options = { OPTION_DEVICE, OPTION_JSON },
	.details = "Example:\n"
		   "  qrt info -d emu\n",
	.run = run,
};
