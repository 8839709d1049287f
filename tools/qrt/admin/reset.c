// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/bus.h"
#include "common/report.h"

static int reload(const struct card *card)
{
	int error = 0;

	if (card_is_bound(card))
		error = sysfs_write(card->address, DRIVER_PATH "/unbind");
	return error ? error : sysfs_write(card->address, DRIVER_PATH "/bind");
}

static int perform(const struct cli_args *args, struct card *card)
{
	bool pci = cli_get(args, "pci"), rebind = cli_get(args, "reload");
	char failure[FAILURE_SIZE];
	int error;

	if (*card->driver && !card_is_bound(card))
		return cli_fail(EXIT_FAILURE, "%s is bound to the driver %s, not to qnpu",
				card->name, card->driver);
	if (!pci && access(DRIVER_PATH, F_OK))
		return cli_fail(EXIT_FAILURE, "the qnpu module is not loaded; --pci needs none");
	if (!pci && !rebind && !card_is_bound(card))
		return cli_fail(EXIT_FAILURE, "%s has no driver; use --reload or --pci",
				card->name);

	error = rebind ? reload(card) :
			 sysfs_write("1", "%s/%s", card->path, pci ? "reset" : "reset_card");
	if (error == EACCES || error == EPERM || error == EROFS)
		return cli_fail(EXIT_FAILURE, "cannot reset %s: %s", card->name,
				access_problem(error));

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
	struct bus bus;
	int status;

	if (cli_get(args, "pci") && cli_get(args, "reload"))
		return cli_fail(EXIT_USAGE, "--pci and --reload exclude each other");
	status = bus_choose_one(&bus, args);
	if (!status)
		status = perform(args, bus.cards);
	if (!status) {
		struct json_object *report = json_object_new_object();

		card_identify(report, bus.cards);
		report_text(report, "state", card_state(bus.cards));
		report_print(args, report);
	}
	bus_close(&bus);
	return status;
}

const struct cli_command reset_command = {
	.name = "reset",
	.summary = "Reset a card and boot its firmware again",
	.options = { OPTION_CARD,
		     { "pci", 0, NULL, "use a PCI reset, which needs no driver" },
		     { "reload", 0, NULL, "bind the driver afresh; it rereads the firmware file" },
		     OPTION_JSON },
	.details = "The running job fails. Queued jobs and open contexts carry on, except after\n"
		   "--reload, which cuts them off. It needs root.\n"
		   "\n"
		   "Examples:\n"
		   "  qrt reset -d npu1\n"
		   "  qrt reset --reload\n",
	.run = run,
};
