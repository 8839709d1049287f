// SPDX-License-Identifier: MIT
/* The card as a bus master: every access to host memory passes through dma_page(). */
#include <err.h>
#include <inttypes.h>
#include <linux/pci_regs.h>
#include <string.h>

#include "model.h"

/* The page that holds @address. The pointer is good until the lock is dropped. */
void *dma_page(struct card *card, uint64_t address, bool write)
{
	void *page;

	if (card->halted || !card_link_up(card) || !pci_enabled(card, PCI_COMMAND_MASTER))
		return NULL;

	page = card->host->page(card->host, address & QNPU_PTE_ADDRESS, write);
	if (!page) {
		card->controls[SIM_STRAYS]++;
		log_access(card, LOG_DMA_REFUSED, address, write);
		warnx("stray DMA: %s at 0x%" PRIx64 " after job %" PRIu32 " began",
		      write ? "write" : "read", address, REG(card, QNPU_REG_FW_JOB));
	}
	return page;
}

bool dma_copy(struct card *card, void *local, uint64_t address, size_t size, bool write)
{
	/* The host sees transfers in the order in which they were made. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);

	for (size_t done = 0, part; done < size; done += part) {
		size_t at = (address + done) % QNPU_PAGE_SIZE;
		uint8_t *page = dma_page(card, address + done, write);

		if (!page)
			return false;
		part = MIN(size - done, QNPU_PAGE_SIZE - at);
		log_access(card, write ? LOG_DMA_WRITE : LOG_DMA_READ, address + done, part);
		if (write)
			memcpy(page + at, (uint8_t *)local + done, part);
		else
			memcpy((uint8_t *)local + done, page + at, part);
	}
	return true;
}

bool dma_write_shared(struct card *card, uint32_t offset, void *data, size_t size)
{
	uint64_t shared = REG64(card, QNPU_REG_SHARED_LO);

	return shared && dma_copy(card, data, shared + offset, size, true);
}

/* Walks a slot's page tables to the address of the page that holds byte @offset of the buffer. */
enum qnpu_fault dma_translate(struct card *card, const struct qnpu_slot *slot, uint64_t offset,
			      uint64_t *page)
{
	*page = slot->root & QNPU_PTE_ADDRESS;
	if (slot->levels > QNPU_PT_MAX_LEVELS || offset >= QNPU_PT_REACH(slot->levels))
		return QNPU_FAULT_PAGE;

	for (unsigned int level = slot->levels; level--;) {
		const uint64_t *table = dma_page(card, *page, false);
		uint64_t index = offset / QNPU_PT_REACH(level) % QNPU_PT_ENTRIES, entry;

		if (!table)
			return QNPU_FAULT_BUS;
		entry = table[index];
		log_access(card, LOG_TABLE_READ, *page + index * sizeof(entry), entry);
		if (!(entry & QNPU_PTE_VALID))
			return QNPU_FAULT_PAGE;
		*page = entry & QNPU_PTE_ADDRESS;
	}
	return QNPU_FAULT_NONE;
}

enum qnpu_fault slot_copy(struct card *card, const struct qnpu_slot *slot, uint64_t offset,
			  void *data, size_t size, bool write)
{
	enum qnpu_fault fault;
	uint64_t page;

	if (slot->flags & QNPU_SLOT_LOCAL) {
		uint8_t *local = dram_at(card, slot, offset, size);

		if (!local)
			return QNPU_FAULT_PAGE;
		memcpy(write ? local : data, write ? data : local, size);
		return QNPU_FAULT_NONE;
	}
	fault = dma_translate(card, slot, offset, &page);
	if (!fault && !dma_copy(card, data, page + offset % QNPU_PAGE_SIZE, size, write))
		fault = QNPU_FAULT_BUS;
	return fault;
}
