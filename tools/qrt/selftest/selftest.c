// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "commands.h"

bool check_pass(struct check_run *run, const char *format, ...)
{
	FORMAT_INTO(run->seen, format);
	return true;
}

bool check_fail(struct check_run *run, const char *format, ...)
{
	FORMAT_INTO(run->seen, format);
	return false;
}

bool check_skip(struct check_run *run, const char *reason)
{
	run->skipped = true;
	return check_pass(run, "%s", reason);
}

bool check_call(struct check_run *run, enum qrt_status status)
{
	return !status || check_fail(run, "%s", qrt_error_message());
}

static bool run_checks(struct check_run *run, const struct check *check, struct json_object *stages)
{
	for (; check->name; check++) {
		struct json_object *row = report_row(stages);
		bool passed;

		run->skipped = false;
		*run->seen = '\0';
		passed = check->caps & ~run->info.caps ?
				 check_skip(run, "the device lacks the capability") :
				 check->passes(run);
		report_text(row, "stage", check->name);
		report_text(row, "result", run->skipped ? "skipped" : passed ? "passed" : "failed");
		report_text(row, "detail", run->seen);
		if (!passed)
			return false;
	}
	return true;
}

static int run_stages(const struct cli_args *args, struct check_run *run)
{
	struct json_object *report = json_object_new_object(), *stages;
	bool passed;

	report_text(report, "device",
		    run->card ? run->card->name : qrt_context_get_name(run->context));
	stages = report_array(report, "stages");
	passed = (!run->card || run_checks(run, card_checks, stages)) &&
		 run_checks(run, dma_checks, stages) && run_checks(run, command_checks, stages);
	report_flag(report, "passed", passed);
	report_print(args, report);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void reach_registers(struct check_run *run, struct bar *bar)
{
	if (*run->card->driver && !card_is_bound(run->card))
		run->no_bar = "another driver has the card";
	else if (bar_open(bar, run->card))
		run->bar = bar;
	else
		run->no_bar = bar->problem;
}

static int run(const struct cli_args *args)
{
	struct check_run state = { .reset = cli_get(args, "reset"),
				   .info.size = sizeof(state.info) };
	const char *name = cli_get(args, "device") ? cli_get(args, "device") : getenv("QRT_DEVICE");
	struct bar bar = { .fd = -1 };
	int status = EXIT_SUCCESS;
	struct bus bus;

	/* A card is not opened yet, since the first stage needs no driver. */
	bus_scan(&bus);
	if (bus_keep(&bus, name && *name && strcmp(name, "auto") ? name : "npu0")) {
		state.card = bus.cards;
		reach_registers(&state, &bar);
	} else {
		status = cli_open_engine(args, &state.context, &state.info);
		if (!status && state.reset)
			status = cli_fail(EXIT_USAGE, "--reset needs a card");
	}
	if (!status)
		status = run_stages(args, &state);
	bar_close(&bar);
	qrt_context_close(state.context);
	bus_close(&bus);
	return status;
}

const struct cli_command selftest_command = {
	.name = "selftest",
	.summary = "Test a device in stages, from its registers to each command's results",
	.options = { OPTION_DEVICE,
		     { "reset", 0, NULL,
		       "also test a card's reset and boot; its running job fails" },
		     OPTION_JSON },
	.details =
		"The stages are the registers, the firmware, the interrupt, the job ring, DMA\n"
		"patterns, each command against the host's arithmetic, and the status counters. It\n"
		"stops at the first that fails, says what it saw, and exits with 1. The stages that\n"
		"touch registers need root, and are skipped without it. An emulator starts at DMA.\n"
		"\n"
		"Example:\n"
		"  qrt selftest -d npu0 --reset\n",
	.run = run,
};
