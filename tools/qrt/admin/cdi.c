// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "common/bus.h"
#include "common/report.h"
#include "common/sysfs.h"

/* The newest that Debian 12's CDI library takes. */
#define CDI_VERSION "0.5.0"
#define CDI_KIND "qnpu/accel"

/* Through sysfs, so that it works on a card that this user may not open. */
static bool find_node(const struct card *card, char node[QRT_NAME_SIZE])
{
	char path[PATH_MAX];

	if (sysfs_find(path, "%s/accel/accel*", card->path))
		return false;
	snprintf(node, QRT_NAME_SIZE, "/dev/accel/%.32s", basename(path));
	return true;
}

/*
 * A container sees every card in sysfs, so "auto" would take npu0 whichever card it was given.
 * Hence each device names its own default. Returns the list of nodes.
 */
static struct json_object *add_device(struct json_object *devices, const char *name,
				      const char *chosen)
{
	struct json_object *device = report_row(devices), *edits;
	char setting[2 * QRT_NAME_SIZE];

	report_text(device, "name", name);
	edits = report_object(device, "containerEdits");
	snprintf(setting, sizeof(setting), "QRT_DEVICE=%s", chosen);
	json_object_array_add(report_array(edits, "env"), json_object_new_string(setting));
	return report_array(edits, "deviceNodes");
}

static void add_node(struct json_object *nodes, const char *path)
{
	struct json_object *node = report_row(nodes);

	report_text(node, "path", path);
	report_text(node, "permissions", "rw");
}

static int add_cards(struct json_object *devices, const struct bus *bus)
{
	struct json_object *all = NULL;

	for (size_t i = 0; i < bus->count; i++) {
		const struct card *card = &bus->cards[i];
		char node[QRT_NAME_SIZE];

		if (!find_node(card, node)) {
			cli_fail(EXIT_SUCCESS, "%s at %s has no device node, so it is left out",
				 card->name, card->address);
			continue;
		}
		if (!all)
			all = add_device(devices, "all", card->name);
		add_node(all, node);
		add_node(add_device(devices, card->name, card->name), node);
		add_node(add_device(devices, card->address, card->address), node);
		if (bus_count(bus, card->serial) == 1)
			add_node(add_device(devices, card->serial, card->serial), node);
	}
	if (!all)
		return cli_fail(EXIT_FAILURE,
				"there is no card to describe; 'qrt doctor' says why");
	return EXIT_SUCCESS;
}

static int run(const struct cli_args *args)
{
	struct json_object *spec = json_object_new_object();
	struct bus bus;
	int status;

	(void)args;
	report_text(spec, "cdiVersion", CDI_VERSION);
	report_text(spec, "kind", CDI_KIND);
	bus_scan(&bus);
	status = add_cards(report_array(spec, "devices"), &bus);
	bus_close(&bus);
	if (!status)
		puts(json_object_to_json_string_ext(spec, JSON_C_TO_STRING_PRETTY |
								  JSON_C_TO_STRING_SPACED |
								  JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(spec);
	return status;
}

const struct cli_command cdi_command = {
	.name = "cdi",
	.summary = "Print a Container Device Interface spec for the cards",
	.options = { { "json", 0, NULL, "print JSON, which is also the default" } },
	.details =
		"The devices are " CDI_KIND "=all, and each card as " CDI_KIND
		"=npuN, =ADDRESS and\n"
		"=SERIAL. Only the last two keep their meaning when another card is lost. Nodes can\n"
		"be renumbered, so make the spec again after each boot or hot-plug.\n"
		"\n"
		"Example:\n"
		"  qrt cdi >/var/run/cdi/qnpu.json\n"
		"  podman run --device " CDI_KIND "=npu0 IMAGE qrt info\n",
	.run = run,
};
