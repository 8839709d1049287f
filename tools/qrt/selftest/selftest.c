// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "commands.h"

#define MAX_STAGES 256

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

bool check_blame(struct check_run *run, const char *what)
{
	char seen[VERDICT_SIZE];

	memcpy(seen, run->seen, sizeof(seen));
	return check_fail(run, "%s: %s", what, seen);
}

bool check_open(struct check_run *run)
{
	return run->context ||
	       (check_call(run, qrt_context_open(run->card->address, NULL, &run->context)) &&
		check_call(run, qrt_context_get_info(run->context, &run->info)));
}

/* The stages, in the order in which they run. */
struct plan {
	size_t count;
	struct check checks[MAX_STAGES];
	bool chosen[MAX_STAGES];
};

static void add_checks(struct plan *plan, const struct check *check)
{
	while (check->name)
		plan->checks[plan->count++] = *check++;
}

static void list_stages(struct plan *plan)
{
	add_checks(plan, card_checks);
	add_checks(plan, dma_checks);
	for (const struct recipe *recipe = recipes; recipe->name; recipe++)
		if (recipe == recipes || strcmp(recipe->stage, recipe[-1].stage))
			plan->checks[plan->count++] = (struct check){ .name = recipe->stage,
								      .caps = recipe_caps(recipe),
								      .passes = check_vectors };
	add_checks(plan, last_checks);
}

/* Takes the first @length characters of @name. Returns an exit status. */
static int choose_stage(struct plan *plan, const char *name, int length, bool on_card)
{
	char known[VERDICT_SIZE] = "";

	for (size_t i = 0; i < plan->count; i++) {
		const struct check *check = &plan->checks[i];

		snprintf(known + strlen(known), sizeof(known) - strlen(known), " %s", check->name);
		if (strncmp(check->name, name, length) || check->name[length])
			continue;
		if (check->needs_card && !on_card)
			return cli_fail(EXIT_USAGE, "the stage %s needs a card", check->name);
		plan->chosen[i] = true;
		return EXIT_SUCCESS;
	}
	return cli_fail(EXIT_USAGE, "there is no stage '%.*s'; the stages are%s", length, name,
			known);
}

static int make_plan(struct plan *plan, const char *names, const struct check_run *run)
{
	list_stages(plan);
	for (size_t i = 0; i < plan->count; i++)
		plan->chosen[i] = names ? run->reset && !strcmp(plan->checks[i].name, "firmware") :
					  run->card || !plan->checks[i].needs_card;
	while (names) {
		int length = (int)strcspn(names, ",");

		if (choose_stage(plan, names, length, run->card))
			return EXIT_USAGE;
		names = names[length] ? names + length + 1 : NULL;
	}
	return EXIT_SUCCESS;
}

static bool run_stage(struct check_run *run, const struct check *check, struct json_object *row)
{
	bool passed;

	run->stage = check->name;
	run->skipped = false;
	*run->seen = '\0';
	passed = (check->early || check_open(run)) &&
		 (check_has(run, check->caps) ? check->passes(run) :
						check_skip(run, "the device lacks the capability"));
	report_text(row, "stage", check->name);
	report_text(row, "result", run->skipped ? "skipped" : passed ? "passed" : "failed");
	report_text(row, "detail", run->seen);
	return passed;
}

static int run_stages(const struct cli_args *args, struct check_run *run)
{
	struct json_object *report, *stages;
	struct plan plan = { 0 };
	bool passed = true;

	if (make_plan(&plan, cli_get(args, "stage"), run))
		return EXIT_USAGE;
	report = json_object_new_object();
	report_text(report, "device",
		    run->card ? run->card->name : qrt_context_get_name(run->context));
	stages = report_array(report, "stages");
	for (size_t i = 0; i < plan.count && (passed || cli_get(args, "keep-going")); i++)
		if (plan.chosen[i])
			passed &= run_stage(run, &plan.checks[i], report_row(stages));
	report_flag(report, "passed", passed);
	report_print(args, report);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The model only sets the tolerances: the device computes as it always does. */
static int run_with_profile(const struct cli_args *args, struct check_run *run)
{
	struct qrt_analog_params params = { .size = sizeof(params) };
	struct qrt_analog *model = NULL;
	int status = cli_check(qrt_analog_load(cli_get(args, "tolerance"), &model));

	if (!status)
		status = cli_check(qrt_analog_get_params(model, &params));
	if (!status && (params.input_range != 0 || params.sum_range != 0))
		status = cli_fail(
			EXIT_FAILURE,
			"input_range and sum_range would clip the test's vectors; leave them out of the profile");
	run->analog = &params;
	if (!status)
		status = run_stages(args, run);
	run->analog = NULL;
	qrt_analog_release(model);
	return status;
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
		state.boot_failures = count_boot_failures(state.card);
		reach_registers(&state, &bar);
	} else {
		status = cli_open_runner(args, &state.context, &state.info);
		if (!status && state.reset)
			status = cli_fail(EXIT_USAGE, "--reset needs a card");
	}
	if (!status)
		status = (cli_get(args, "tolerance") ? run_with_profile : run_stages)(args, &state);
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
		     { "stage", 's', "NAMES", "run only these stages, separated by commas" },
		     { "keep-going", 'k', NULL, "do not stop at a stage that fails" },
		     { "tolerance", 't', "PROFILE", "allow the errors of this analog model" },
		     OPTION_JSON },
	.details =
		"The stages are the registers, the firmware, the interrupt, the job ring, DMA\n"
		"patterns, each command against the host's arithmetic, and the status counters. It\n"
		"stops at the first that fails, says what it saw, and exits with 1. The stages that\n"
		"touch registers need root, and are skipped without it. An emulator starts at DMA.\n"
		"\n"
		"Examples:\n"
		"  qrt selftest -d npu0 --reset\n"
		"  qrt selftest --stage mul,matvec --keep-going --tolerance card.profile\n",
	.run = run,
};
