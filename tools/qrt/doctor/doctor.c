// SPDX-License-Identifier: MIT
#include "doctor.h"

#include <stdlib.h>
#include <string.h>

#include "commands.h"

static const struct {
	const char *name;
	void (*examine)(struct finding *f, const struct card *card);
} chain[] = {
	{ "bus", examine_bus },	      { "bar", examine_bar },
	{ "link", examine_link },     { "iommu", examine_iommu },
	{ "module", examine_module }, { "firmware", examine_firmware },
	{ "driver", examine_driver }, { "thermal", examine_thermal },
	{ "node", examine_node },     { "memlock", examine_memlock },
	{ "job", examine_job },
};

void finding_pass(struct finding *f, const char *format, ...)
{
	f->result = "passed";
	FORMAT_INTO(f->detail, format);
}

void finding_warn(struct finding *f, const char *cause, const char *format, ...)
{
	f->result = "warning";
	f->cause = cause;
	FORMAT_INTO(f->detail, format);
}

void finding_fail(struct finding *f, const char *cause, const char *format, ...)
{
	f->result = "failed";
	f->cause = cause;
	FORMAT_INTO(f->detail, format);
}

void finding_advise(struct finding *f, const char *format, ...)
{
	FORMAT_INTO(f->remedy, format);
}

struct visit {
	const struct cli_args *args;
	struct json_object *rows;
	bool failed, warned;
};

/* Text is printed as it comes, so that a check that stalls can be told. */
static void print_finding(const char *device, const char *check, const struct finding *f)
{
	printf("%-6s%-10s", device ? device : "-", check);
	printf("%*s", 9 - print_result(stdout, f->result), "");
	print_text(stdout, f->detail);
	if (f->cause) {
		printf(" [%s]\n%16s%-9s", f->cause, "", "remedy");
		print_text(stdout, f->remedy);
	}
	printf("\n");
	fflush(stdout);
}

/* Returns whether the chain holds. */
static bool record(struct visit *visit, const char *device, const char *check,
		   const struct finding *f)
{
	struct json_object *row = report_row(visit->rows);
	bool failed = !strcmp(f->result, "failed");

	report_text(row, "device", device);
	report_text(row, "check", check);
	report_text(row, "result", f->result);
	report_text(row, "cause", f->cause);
	report_text(row, "detail", f->detail);
	report_text(row, "remedy", f->remedy);
	if (!cli_get(visit->args, "json"))
		print_finding(device, check, f);
	visit->failed |= failed;
	visit->warned |= !strcmp(f->result, "warning");
	return !failed;
}

static void walk(struct visit *visit, const struct card *card)
{
	for (size_t i = 0; i < ARRAY_SIZE(chain); i++) {
		struct finding finding = { 0 };

		chain[i].examine(&finding, card);
		if (!record(visit, card ? card->name : NULL, chain[i].name, &finding))
			return;
	}
}

static void count_cards(struct visit *visit, int64_t expected)
{
	struct finding finding = { 0 };

	examine_count(&finding, expected);
	record(visit, NULL, "cards", &finding);
}

static int run(const struct cli_args *args)
{
	struct visit visit = { .args = args };
	struct json_object *report;
	int64_t expected = 0;
	struct bus bus;

	if (cli_get_number(args, "expect", 1, MAX_CARDS, &expected))
		return EXIT_USAGE;
	if (bus_choose_any(&bus, args)) {
		bus_close(&bus);
		return EXIT_FAILURE;
	}

	report = json_object_new_object();
	visit.rows = report_array(report, "checks");
	if (expected)
		count_cards(&visit, expected);
	if (!bus.count)
		walk(&visit, NULL);
	for (size_t i = 0; i < bus.count; i++)
		walk(&visit, &bus.cards[i]);
	bus_close(&bus);

	visit.failed |= visit.warned && cli_get(args, "strict");
	report_flag(report, "passed", !visit.failed);
	if (cli_get(args, "json"))
		report_print(args, report);
	else
		json_object_put(report);
	return visit.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct cli_command doctor_command = {
	.name = "doctor",
	.summary = "Find the first broken link between the slot and a program, and its remedy",
	.options = { OPTION_CARDS,
		     { "strict", 0, NULL, "exit with 1 after a warning too" },
		     { "expect", 0, "N", "fail unless the machine has exactly N cards" },
		     OPTION_JSON },
	.details =
		"For each card it checks the bus, the BAR, the link, the IOMMU, the module and its\n"
		"signature, the firmware, the driver, the temperature, the device node and the\n"
		"locked-memory limit, and then runs one job. It changes nothing. Run it as the user\n"
		"who has the trouble. The exit status is 1 if a link is broken.\n"
		"\n"
		"Examples:\n"
		"  qrt doctor\n"
		"  qrt doctor --expect 4 --strict --json\n",
	.run = run,
};
