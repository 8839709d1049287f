/* SPDX-License-Identifier: MIT */
/* The cards as libpci sees them, with or without a driver. */
#ifndef QRT_TOOL_BUS_H
#define QRT_TOOL_BUS_H

#include <pci/pci.h>
#include <qrt/qrt.h>

#define MAX_CARDS 64

struct card {
	struct pci_dev *dev;
	char name[QRT_NAME_SIZE]; /* as libqrt names it */
	char address[QRT_NAME_SIZE];
};

struct bus {
	struct pci_access *access; /* NULL on a machine without PCI */
	size_t count;
	struct card cards[MAX_CARDS];
};

void bus_scan(struct bus *bus);
void bus_close(struct bus *bus);

#endif /* QRT_TOOL_BUS_H */
