// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

/* clang-format off */
static const struct cli_command *const commands[] = {
	&list_command,
	&info_command,
	&dtypes_command,
	&doctor_command,
	&selftest_command,
	&vectors_command,
	&status_command,
	&top_command,
	&metrics_command,
	&pci_command,
	&regs_command,
	&fw_command,
	&dump_command,
	&reset_command,
	&bench_command,
	&characterize_command,
	&op_command,
	&run_command,
	&encode_command,
	&cdi_command,
	&generate_command,
	NULL,
};

/* clang-format on */

const struct cli_command qrt_command = {
	.summary = "Inspect, test and use qnpu cards and their emulator",
	.options = { { "version", 0, NULL, "show the version" } },
	.details =
		"'qrt COMMAND --help' describes a command. The exit status is 0 for success, 1 for\n"
		"a failure, and 2 for a wrong command line.\n",
	.subcommands = commands,
};

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	if (argc == 2 && !strcmp(argv[1], "--version"))
		printf("qrt %s\n", qrt_version_get());
	else
		status = cli_dispatch(&qrt_command, "qrt", argc, argv);

	if (fflush(stdout) || ferror(stdout))
		return cli_fail(EXIT_FAILURE, "cannot write the output: %m");
	return status;
}
