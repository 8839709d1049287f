// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "common/bus.h"
#include "common/report.h"

static void add_text(struct json_object *row, const struct card *card, const char *name)
{
	char text[64];

	sysfs_read(text, sizeof(text), "%s/%s", card->path, name);
	report_text(row, name, text);
}

/* Whatever the driver has there, so that a newer one's totals show too. */
static void add_totals(struct json_object *row, const struct card *card, const char *group)
{
	struct json_object *totals = report_object(row, group);
	struct dirent **entries;
	char path[PATH_MAX];
	int count;

	snprintf(path, sizeof(path), "%s/%s", card->path, group);
	count = scandir(path, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		int64_t value;

		if (!sysfs_number(&value, "%s/%s", path, entries[i]->d_name))
			report_number(totals, entries[i]->d_name, value);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

static int describe(const struct cli_args *args, struct json_object *row, const struct card *card)
{
	char failure[FAILURE_SIZE], dump[PATH_MAX];
	const char *state = card_state(card);
	int64_t resets;

	(void)args;
	card_failure(card, failure);
	report_text(row, "state", state);
	report_text(row, "failure", failure);
	if (!card_is_bound(card))
		return EXIT_FAILURE;

	add_text(row, card, "serial");
	add_text(row, card, "firmware_version");
	sysfs_number(&resets, "%s/reset_count", card->path);
	report_number(row, "reset_count", resets);
	card_find_dump(card, dump);
	report_text(row, "dump", dump);
	add_totals(row, card, "jobs");
	add_totals(row, card, "events");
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
