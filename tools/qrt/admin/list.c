// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "common/bus.h"
#include "common/report.h"

static void add_device(struct json_object *devices, const char *name, const char *pci_address)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct json_object *row = report_row(devices);
	struct qrt_context *context = NULL;
	enum qrt_status status = qrt_context_open(name, NULL, &context);

	if (!status)
		status = qrt_context_get_info(context, &info);
	report_text(row, "name", name);
	report_text(row, "pci_address", pci_address);
	report_text(row, "node", info.node);
	report_text(row, "serial", info.serial);
	report_text(row, "firmware_version", info.firmware_version);
	report_flag(row, "usable", !status);
	report_text(row, "problem", status ? qrt_error_message() : NULL);
	qrt_context_close(context);
}

static void add_gpus(struct json_object *report)
{
	struct qrt_gpu_info info = { .size = sizeof(info) };
	struct json_object *gpus = NULL, *row;

	for (size_t i = 0; !qrt_gpu_get_info(i, &info); i++) {
		gpus = gpus ?: report_array(report, "gpus");
		row = report_row(gpus);
		report_text(row, "name", info.name);
		report_text(row, "model", info.model);
		report_number(row, "memory_bytes", info.memory);
	}
}

static int run(const struct cli_args *args)
{
	struct json_object *report = json_object_new_object();
	struct json_object *devices = report_array(report, "devices");
	char name[QRT_NAME_SIZE];
	struct bus bus;

	bus_scan(&bus);
	for (size_t i = 0; i < bus.count; i++)
		add_device(devices, bus.cards[i].name, bus.cards[i].address);
	bus_close(&bus);
	for (size_t i = 0; !qrt_device_get_name(i, name); i++)
		if (!strncmp(name, "qant", 4))
			add_device(devices, name, NULL);
	add_device(devices, "emu", NULL);
	add_device(devices, "emu-noflags", NULL);
	add_gpus(report);
	report_print(args, report);
	return EXIT_SUCCESS;
}

const struct cli_command list_command = {
	.name = "list",
	.summary = "List the cards on the PCI bus, usable or not, the emulator, and any GPUs",
	.options = { OPTION_JSON },
	.details = "Example:\n"
		   "  qrt list --json\n",
	.run = run,
};
