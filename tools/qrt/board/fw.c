// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "commands.h"
#include "common/bus.h"
#include "common/firmware.h"
#include "common/report.h"

static int run_info(const struct cli_args *args)
{
	struct json_object *report;
	struct qnpu_fw_header header;
	enum qnpu_fw_error error;
	struct qrt_input file;
	char found[PATH_MAX];
	const char *path = args->operand_count ? args->operands[0] : found;

	if (!args->operand_count && !firmware_find(found))
		return cli_fail(EXIT_FAILURE, "%s is not installed under /lib/firmware",
				QNPU_FW_NAME);
	if (firmware_is_compressed(path))
		return cli_fail(EXIT_FAILURE, "%s is compressed; unpack a copy, and name that",
				path);
	if (file_load(&file, path))
		return EXIT_FAILURE;
	error = qnpu_fw_parse(file.data, file.size, &header);

	report = json_object_new_object();
	report_text(report, "file", path);
	report_number(report, "size", file.size);
	if (error != QNPU_FW_NO_HEADER && error != QNPU_FW_BAD_MAGIC &&
	    error != QNPU_FW_BAD_FORMAT) {
		report_number(report, "format", header.format);
		report_format(report, "version", FW_VERSION_FORMAT,
			      FW_VERSION_PARTS(header.version));
		report_format(report, "interface", "%u.%u", QNPU_VERSION_MAJOR(header.interface),
			      QNPU_VERSION_MINOR(header.interface));
		report_number(report, "hardware_major", header.hw_major);
		report_number(report, "payload_size", header.payload_size);
		report_hex(report, "checksum", header.checksum, 8);
	}
	report_flag(report, "usable", !error);
	report_text(report, "problem", error ? qnpu_fw_error_text(error) : NULL);
	report_print(args, report);
	qrt_input_close(&file);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int print_log(const struct cli_args *args, const struct card *card)
{
	struct json_object *report;
	struct qnpu_shared shared;
	int error;

	if (!card_is_bound(card))
		return cli_fail(
			EXIT_FAILURE,
			"%s has no log without the driver; after a failed boot, 'qrt dump' has it",
			card->name);
	error = card_read_shared(card, &shared);
	if (error)
		return cli_fail(EXIT_FAILURE, "cannot read the log of %s: %s", card->name,
				debug_problem(error));

	report = json_object_new_object();
	card_identify(report, card);
	firmware_report_log(report, &shared);
	report_print(args, report);
	return EXIT_SUCCESS;
}

static int run_log(const struct cli_args *args)
{
	struct bus bus;
	int status = bus_choose_one(&bus, args);

	if (!status)
		status = print_log(args, bus.cards);
	bus_close(&bus);
	return status;
}

static const struct cli_command info_subcommand = {
	.name = "info",
	.summary = "Check a firmware image, and show its header",
	.operands = "[FILE]",
	.max_operands = 1,
	.options = { OPTION_JSON },
	.details = "The default is the file that the kernel would load. The exit status is 1 if\n"
		   "the driver would refuse the image.\n"
		   "\n"
		   "Example:\n"
		   "  qrt fw info build/firmware/qnpu/qnpu.bin\n",
	.run = run_info,
};

static const struct cli_command log_subcommand = {
	.name = "log",
	.summary = "Show what a card's firmware has logged since it booted",
	.options = { OPTION_CARD, OPTION_JSON },
	.details = "It needs root. After a crash the old log is in the dump; see 'qrt dump'.\n"
		   "\n"
		   "Example:\n"
		   "  qrt fw log -d npu0\n",
	.run = run_log,
};

const struct cli_command fw_command = {
	.name = "fw",
	.summary = "Inspect a firmware image, or read a card's firmware log",
	.details = "Examples:\n"
		   "  qrt fw info\n"
		   "  qrt fw log\n",
	.subcommands =
		(const struct cli_command *const[]){ &info_subcommand, &log_subcommand, NULL },
};
