// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "readings.h"

static int describe(const struct cli_args *args, struct json_object *row, const struct card *card)
{
	char failure[FAILURE_SIZE], dump[PATH_MAX];
	const char *state = card_state(card);

	(void)args;
	card_failure(card, failure);
	report_text(row, "state", state);
	report_text(row, "failure", failure);
	if (!card_is_bound(card))
		return EXIT_FAILURE;

	add_attribute_text(row, card, "serial");
	add_attribute_text(row, card, "firmware_version");
	add_attribute_number(row, card, "reset_count");
	add_attribute_text(row, card, "last_reset");
	add_attribute_number(row, card, "boot_failures");
	add_attribute_text(row, card, "last_boot_failure");
	card_find_dump(card, dump);
	report_text(row, "dump", dump);
	add_attribute_number(row, card, "card_memory_size");
	add_usage(row, card);
	add_attribute_group(row, card, "jobs");
	add_attribute_group(row, card, "events");
	return strcmp(state, "failed") ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct cli_args *args)
{
	return bus_report(args, describe);
}

const struct cli_command status_command = {
	.name = "status",
	.summary = "Show the cards' state, resets, faults and event totals",
	.options = { OPTION_CARDS, OPTION_JSON },
	.details = "Totals cover all clients since the driver took the card. It does not wake a\n"
		   "suspended card. The exit status is 1 if a card has failed or has no driver.\n"
		   "\n"
		   "Example:\n"
		   "  qrt status --json\n",
	.run = run,
};
