// SPDX-License-Identifier: MIT
/* The card's own memory for buffers. Its pages cost the host nothing until they are used. */
#include <sys/mman.h>

#include "model.h"

#define DEFAULT_MB 1024
#define MAX_MB (1 << 20)

bool dram_create(struct card *card)
{
	uint64_t mb = card->controls[SIM_MEMORY_MB] ?: DEFAULT_MB;

	card->dram_size = MIN(mb, MAX_MB) << 20;
	card->dram = mmap(NULL, card->dram_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return card->dram != MAP_FAILED;
}

void dram_destroy(struct card *card)
{
	munmap(card->dram, card->dram_size);
}

void dram_lose(struct card *card)
{
	card->parked = false;
	madvise(card->dram, card->dram_size, MADV_DONTNEED);
}

uint8_t *dram_at(struct card *card, const struct qnpu_slot *slot, uint64_t offset, uint64_t size)
{
	uint64_t address = slot->root + offset;

	if (card->halted || !(slot->flags & QNPU_SLOT_LOCAL) || address < offset ||
	    address > card->dram_size || size > card->dram_size - address)
		return NULL;
	return card->dram + address;
}
