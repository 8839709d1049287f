// SPDX-License-Identifier: MIT
#include "bus.h"

#include <qnpu_hw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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
	if (access("/sys/bus/pci/devices", R_OK))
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
	}
}

void bus_close(struct bus *bus)
{
	if (bus->access)
		pci_cleanup(bus->access);
}
