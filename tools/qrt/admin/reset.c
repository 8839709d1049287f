// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/clients.h"
#include "common/firmware.h"

#define NAMES_SIZE 1024

static int reload(const struct card *card)
{
	int error = 0;

	if (card_is_bound(card))
		error = sysfs_write(card->address, DRIVER_PATH "/unbind");
	return error ? error : sysfs_write(card->address, DRIVER_PATH "/bind");
}

/* Unbinding cannot be undone, so the file that the driver will read is checked before it. */
static int check_firmware(const struct card *card)
{
	struct qnpu_fw_header header;
	const char *problem = NULL;
	struct qrt_input file;
	char path[PATH_MAX];

	if (!firmware_find(path)) {
		strcpy(path, QNPU_FW_NAME);
		problem = "it is not under /lib/firmware";
	} else if (firmware_is_compressed(path)) {
		cli_fail(EXIT_SUCCESS, "%s is compressed, so only the driver can check it", path);
	} else if (qrt_file_load(&file, path)) {
		problem = strerror(errno);
	} else {
		enum qnpu_fw_error error = qnpu_fw_parse(file.data, file.size, &header);

		problem = error ? qnpu_fw_error_text(error) : NULL;
		qrt_input_close(&file);
	}
	return problem ? cli_fail(EXIT_FAILURE, "%s is left as it is: %s: %s", card->name, path,
				  problem) :
			 EXIT_SUCCESS;
}

/* The driver also counts the contexts of processes that /proc does not show. */
static void name_clients(const struct card *card, const struct clients *clients,
			 char names[NAMES_SIZE])
{
	size_t length = 0;
	int64_t open;

	*names = '\0';
	for (size_t i = 0; i < clients->count && length < NAMES_SIZE; i++)
		length += snprintf(names + length, NAMES_SIZE - length, "%s%s (pid %d, user %s)",
				   i ? ", " : "", clients->list[i].command, clients->list[i].pid,
				   clients->list[i].user);
	sysfs_number(&open, "%s/usage/contexts", card->path);
	if (open > (int64_t)clients->count && length < NAMES_SIZE)
		snprintf(names + length, NAMES_SIZE - length,
			 "%sprocesses hidden from here (contexts: %zu)", length ? ", and " : "",
			 (size_t)open - clients->count);
}

static int perform(const struct cli_args *args, struct card *card, const struct clients *clients)
{
	bool pci = cli_get(args, "pci"), rebind = cli_get(args, "reload");
	char failure[FAILURE_SIZE], names[NAMES_SIZE];
	int error;

	if (*card->driver && !card_is_bound(card))
		return cli_fail(EXIT_FAILURE, "%s is bound to the driver %s, not to qnpu",
				card->name, card->driver);
	if (!pci && access(DRIVER_PATH, F_OK))
		return cli_fail(EXIT_FAILURE, "the qnpu module is not loaded; --pci needs none");
	if (!pci && !rebind && !card_is_bound(card))
		return cli_fail(EXIT_FAILURE, "%s has no driver; use --reload or --pci",
				card->name);

	if (rebind && check_firmware(card))
		return EXIT_FAILURE;
	name_clients(card, clients, names);
	if (*names && cli_get(args, "if-idle"))
		return cli_fail(EXIT_FAILURE, "%s is left as it is: it is in use by %s", card->name,
				names);

	error = rebind ? reload(card) :
			 sysfs_write("1", "%s/%s", card->path, pci ? "reset" : "reset_card");
	if (error == EACCES || error == EPERM || error == EROFS)
		return cli_fail(EXIT_FAILURE, "cannot reset %s: %s", card->name,
				access_problem(error));

	if (rebind && *names)
		cli_fail(EXIT_SUCCESS, "cut off from %s: %s", card->name, names);
	card_refresh(card);
	card_failure(card, failure);
	/* With no driver, what the last probe met says nothing about a PCI reset. */
	if (*failure && (!pci || card_is_bound(card)))
		return cli_fail(EXIT_FAILURE, "%s did not come back: %s", card->name, failure);
	if (error)
		return cli_fail(EXIT_FAILURE, "cannot reset %s: %s", card->name, strerror(error));
	return EXIT_SUCCESS;
}

static int run(const struct cli_args *args)
{
	struct clients clients = { 0 };
	struct bus bus;
	int status;

	if (cli_get(args, "pci") && cli_get(args, "reload"))
		return cli_fail(EXIT_USAGE, "--pci and --reload exclude each other");
	status = bus_choose_one(&bus, args);
	if (!status) {
		clients = clients_scan(&bus);
		status = perform(args, bus.cards, &clients);
	}
	if (!status) {
		struct json_object *report = json_object_new_object(), *rows;

		card_identify(report, bus.cards);
		report_text(report, "state", card_state(bus.cards));
		rows = report_array(report, "cut_off");
		for (size_t i = 0; i < clients.count && cli_get(args, "reload"); i++)
			client_identify(report_row(rows), &clients.list[i]);
		report_print(args, report);
	}
	free(clients.list);
	bus_close(&bus);
	return status;
}

const struct cli_command reset_command = {
	.name = "reset",
	.summary = "Reset a card and boot its firmware again",
	.options = { OPTION_CARD,
		     { "pci", 0, NULL, "use a PCI reset, which needs no driver" },
		     { "reload", 0, NULL, "bind the driver afresh; it rereads the firmware file" },
		     { "if-idle", 0, NULL, "refuse if any program has the card open" },
		     OPTION_JSON },
	.details =
		"The running job fails. Queued jobs and open contexts carry on, except after\n"
		"--reload, which cuts them off and names them. It first checks the firmware\n"
		"file, and leaves the card alone if the driver would refuse that. It needs root.\n"
		"\n"
		"Examples:\n"
		"  qrt reset -d npu1\n"
		"  qrt reset --reload --if-idle\n",
	.run = run,
};
