/* SPDX-License-Identifier: MIT */
/* Finds the cards in sysfs. The PCI bus is asked, not the driver, so a card without one shows. */
#ifndef QRT_DEVICE_CARDS_H
#define QRT_DEVICE_CARDS_H

#include <qrt/context.h>

#define PCI_DEVICES "/sys/bus/pci/devices"

struct qrt_card {
	char name[QRT_NAME_SIZE];
	char address[QRT_NAME_SIZE];
};

/* Counts the cards, and fills in @card if @index is below that. Fails if it cannot tell. */
enum qrt_status qrt_card_find(size_t index, struct qrt_card *card, size_t *count);

/* Gives the path of the card's device node, or says why it has none. */
enum qrt_status qrt_card_get_node(const struct qrt_card *card, char node[QRT_NAME_SIZE]);

#endif /* QRT_DEVICE_CARDS_H */
