/* SPDX-License-Identifier: MIT */
/* A card's registers, for root: mapped if no driver holds them, else through the driver. */
#ifndef QRT_TOOL_BAR_H
#define QRT_TOOL_BAR_H

#include <qnpu_hw.h>

#include "bus.h"

struct register_info {
	const char *name;
	uint32_t offset;
	uint32_t access; /* QNPU_ACCESS_* */
	const char *description;
};

/* In the order of their offsets, and then a NULL name. */
extern const struct register_info register_table[];

/* NULL for an offset that has no name. */
const struct register_info *register_at(uint32_t offset);

struct bar {
	int fd;
	volatile uint32_t *map;
	size_t size; /* of the map; less than QNPU_BAR_SIZE on a faulty board */
	int error; /* of the first access that the driver refused */
	char problem[256]; /* why it did not open */
};

/* Call bar_close() whether or not it succeeds. */
bool bar_open(struct bar *bar, const struct card *card);
void bar_close(struct bar *bar);

/* A refused read gives all ones, as a dead card does. */
uint32_t bar_read(struct bar *bar, uint32_t offset);
void bar_write(struct bar *bar, uint32_t offset, uint32_t value);

#endif /* QRT_TOOL_BAR_H */
