// SPDX-License-Identifier: MIT
#include "bus.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PCI_DEVICES "/sys/bus/pci/devices"

static uint64_t position(const struct card *card)
{
	const struct pci_dev *dev = card->dev;

	return (uint64_t)dev->domain << 16 | dev->bus << 8 | dev->dev << 3 | dev->func;
}

static int by_position(const void *a, const void *b)
{
	return (position(a) > position(b)) - (position(a) < position(b));
}

void bus_scan(struct bus *bus)
{
	*bus = (struct bus){ 0 };
	/* libpci would end the process, or as root probe I/O ports. */
	if (access(PCI_DEVICES, R_OK))
		return;
	bus->access = pci_alloc();
	bus->access->method = PCI_ACCESS_SYS_BUS_PCI;
	pci_init(bus->access);
	pci_scan_bus(bus->access);

	for (struct pci_dev *dev = bus->access->devices; dev; dev = dev->next) {
		pci_fill_info(dev, PCI_FILL_IDENT);
		if (dev->vendor_id == QNPU_PCI_VENDOR && dev->device_id == QNPU_PCI_DEVICE &&
		    bus->count < MAX_CARDS)
			bus->cards[bus->count++].dev = dev;
	}
	qsort(bus->cards, bus->count, sizeof(*bus->cards), by_position);

	for (size_t i = 0; i < bus->count; i++) {
		struct card *card = &bus->cards[i];

		snprintf(card->name, sizeof(card->name), "npu%zu", i);
		snprintf(card->address, sizeof(card->address), "%04x:%02x:%02x.%d",
			 card->dev->domain, card->dev->bus, card->dev->dev, card->dev->func);
		snprintf(card->path, sizeof(card->path), PCI_DEVICES "/%s", card->address);
		card_refresh(card);
	}
}

void bus_close(struct bus *bus)
{
	if (bus->access)
		pci_cleanup(bus->access);
}

static bool is_named(const struct card *card, const char *name)
{
	/* As lspci shows it, an address may lack the domain 0000. */
	return !strcmp(name, card->name) || !strcasecmp(name, card->address) ||
	       (!card->dev->domain && !strcasecmp(name, card->address + strlen("0000:"))) ||
	       (*name && !strcasecmp(name, card->serial));
}

size_t bus_count(const struct bus *bus, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < bus->count; i++)
		count += is_named(&bus->cards[i], name);
	return count;
}

bool bus_keep(struct bus *bus, const char *name)
{
	const struct card *card = bus->cards;

	if (bus_count(bus, name) != 1)
		return false;
	while (!is_named(card, name))
		card++;
	memmove(bus->cards, card, sizeof(*card));
	bus->count = 1;
	return true;
}

int bus_choose_any(struct bus *bus, const struct cli_args *args)
{
	const char *name = cli_get(args, "device");

	bus_scan(bus);
	if (!name || bus_keep(bus, name))
		return EXIT_SUCCESS;
	if (bus_count(bus, name))
		return cli_fail(EXIT_FAILURE, "several cards have the serial %s; give an address",
				name);
	return cli_fail(EXIT_FAILURE, "there is no card '%s': this machine has %zu card%s", name,
			bus->count, bus->count == 1 ? "" : "s");
}

int bus_choose(struct bus *bus, const struct cli_args *args)
{
	int status = bus_choose_any(bus, args);

	if (!status && !bus->count)
		return cli_fail(EXIT_FAILURE, "this machine has no card; see 'qrt doctor'");
	return status;
}

int bus_choose_one(struct bus *bus, const struct cli_args *args)
{
	int status = bus_choose(bus, args);

	if (!status && bus->count > 1)
		return cli_fail(EXIT_USAGE, "this machine has %zu cards; choose one with --device",
				bus->count);
	return status;
}

int bus_report(const struct cli_args *args,
	       int (*describe)(const struct cli_args *args, struct json_object *row,
			       const struct card *card))
{
	struct bus bus;
	int status = bus_choose(&bus, args);

	if (!status) {
		struct json_object *report = json_object_new_object();
		struct json_object *rows = report_blocks(report, "cards");

		for (size_t i = 0; i < bus.count; i++) {
			struct json_object *row = report_row(rows);

			card_identify(row, &bus.cards[i]);
			if (describe(args, row, &bus.cards[i]))
				status = EXIT_FAILURE;
		}
		report_print(args, report);
	}
	bus_close(&bus);
	return status;
}
