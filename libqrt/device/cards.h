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

/* Whether @name is a PCI address or a serial, which unlike npuN do not change if a card is lost. */
bool qrt_card_is_lasting_name(const char *name);
/* Finds the one card of such a name, and its number. */
enum qrt_status qrt_card_find_by_name(const char *name, size_t *index, struct qrt_card *card);

/* Gives the path of the card's device node, or says why it has none. */
enum qrt_status qrt_card_get_node(const struct qrt_card *card, char node[QRT_NAME_SIZE]);

/* Why a job that has just timed out never ended, if the driver knows that it was no hang; or NULL. */
const char *qrt_card_explain_timeout(const char *address);

#endif /* QRT_DEVICE_CARDS_H */
