/* SPDX-License-Identifier: MIT */
/* The card's copy of one operand, with the strides that it has in host memory. */
#ifndef QNPU_SIM_STAGE_H
#define QNPU_SIM_STAGE_H

#include <qnpu_validate.h>

#include "model.h"

struct stage {
	struct card *card;
	struct qnpu_slot slot;
	uint32_t element; /* size in bytes */
	/* The operand's box, with strides in bytes, positive and rising. */
	uint32_t extent[QNPU_BOX_AXES];
	uint64_t stride[QNPU_BOX_AXES];
	uint64_t low; /* offset of its lowest element in the buffer */

	uint64_t base; /* offset of data[0] in the buffer; a multiple of the page size */
	uint64_t pages;
	uint8_t *data; /* only the pages that are used take memory */
	uint8_t *loaded; /* a byte for each page */
};

/* Call these unlocked, on an operand that the validator accepted. */
bool stage_open(struct stage *stage, struct card *card, const struct qnpu_slot *slot,
		const struct qnpu_cmd *cmd, unsigned int index);
/* Reads the pages that the command touches. */
enum qnpu_fault stage_load(struct stage *stage, const struct qnpu_cmd *cmd, unsigned int index);
/* Writes the operand's elements, and nothing between them. */
enum qnpu_fault stage_store(struct stage *stage);
/* Takes a zeroed stage too. */
void stage_close(struct stage *stage);

#endif /* QNPU_SIM_STAGE_H */
