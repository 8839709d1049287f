// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "checks.h"
#include "commands.h"
#include "report.h"

static bool run_checks(struct check_run *run, struct json_object *stages)
{
	for (const struct check *check = command_checks; check->name; check++) {
		struct json_object *row = report_row(stages);
		bool applies = !(check->caps & ~run->caps), passed = !applies || check->passes(run);

		report_text(row, "stage", check->name);
		report_text(row, "result", !applies ? "skipped" : passed ? "passed" : "failed");
		report_text(row, "detail", applies ? run->seen : "the device lacks the capability");
		if (!passed)
			return false;
	}
	return true;
}

static int run(const struct cli_args *args)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct check_run state = { 0 };
	int status = cli_open(args, &state.context);

	if (!status)
		status = cli_check(qrt_context_get_info(state.context, &info));
	if (!status && !info.caps)
		status = cli_fail(EXIT_FAILURE, "%s runs no commands, so there is nothing to test",
				  qrt_context_get_name(state.context));
	if (!status) {
		struct json_object *report = json_object_new_object();

		state.caps = info.caps;
		report_text(report, "device", qrt_context_get_name(state.context));
		if (!run_checks(&state, report_array(report, "stages")))
			status = EXIT_FAILURE;
		report_flag(report, "passed", !status);
		report_print(args, report);
	}
	qrt_context_close(state.context);
	return status;
}

const struct cli_command selftest_command = {
	.name = "selftest",
	.summary = "Check each command of a device against the host's arithmetic",
	.options = { OPTION_DEVICE, OPTION_JSON },
	.details = "It stops at the first stage that fails, and says what it saw.\n"
		   "\n"
		   "Example:\n"
		   "  qrt selftest -d npu0\n",
	.run = run,
};
