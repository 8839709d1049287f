/* SPDX-License-Identifier: MIT */
/* The reference card, as seen from its edge connector. It knows nothing of QEMU. */
#ifndef QNPU_SIM_CARD_H
#define QNPU_SIM_CARD_H

#include <stdio.h>

#include "control.h"

struct card;
struct qrt_analog;

/* The machine that the card sits in. Both calls are made with the card locked. */
struct host {
	/* The 4 KiB page at an aligned bus address, or NULL if the card may not access it so. */
	void *(*page)(struct host *host, uint64_t address, bool write);
	void (*interrupt)(struct host *host, uint64_t address, uint32_t data);
	unsigned int number; /* of the card, below SIM_MAX_CARDS */
};

/* Gives every card an analog multiplier; call it before there is one. They number as one. */
void card_use_analog(struct qrt_analog *model);
/* Logs the accesses and the DMA of every card; call it before there is one. */
void card_use_log(FILE *log);
/*
 * Puts a plug-in (qnpu_sim.h) into each later card of that number. Both strings must last.
 * Returns NULL, or why it cannot.
 */
const char *card_use_plugin(unsigned int number, const char *file, const char *argument);

/* One thread makes all these calls for a card. The firmware runs on another. */
struct card *card_create(struct host *host, const uint64_t controls[SIM_CONTROL_COUNT]);
/* Leaves the last values of the controls in @controls. */
void card_destroy(struct card *card, uint64_t controls[SIM_CONTROL_COUNT]);

uint32_t card_config_read(struct card *card, uint32_t offset, unsigned int size);
void card_config_write(struct card *card, uint32_t offset, unsigned int size, uint32_t value);
uint32_t card_bar_read(struct card *card, uint32_t offset);
void card_bar_write(struct card *card, uint32_t offset, uint32_t value);
void card_bus_reset(struct card *card);

/* While locked, the card holds no pointer from host->page(). */
void card_lock(struct card *card);
void card_unlock(struct card *card);

#endif /* QNPU_SIM_CARD_H */
