// SPDX-License-Identifier: MIT
/* QEMU gives a proxied device the guest's RAM directly, so the card does the IOMMU's work itself. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "qemu.h"

/* Intel VT-d in legacy mode, at the address where q35 has it. */
#define VTD_COMMAND_AND_STATUS 0xfed90018
#define VTD_TRANSLATING (1ull << 63)
#define VTD_ROOT_TABLE 0xfed90020

#define PRESENT 1
#define READABLE 1
#define WRITABLE 2
#define LARGE_PAGE 0x80
#define CONTEXT_TYPE 0xc
#define PASS_THROUGH 0x8
#define ADDRESS 0x000ffffffffff000ull

void memory_add(struct memory *memory, uint64_t address, uint64_t size, int fd, uint64_t offset)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	if (data == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the guest's memory");
	memory->regions[memory->count].address = address;
	memory->regions[memory->count].size = size;
	memory->regions[memory->count++].data = data;
}

void memory_clear(struct memory *memory)
{
	for (unsigned int i = 0; i < memory->count; i++)
		munmap(memory->regions[i].data, memory->regions[i].size);
	memory->count = 0;
}

uint64_t memory_find_root_table(void)
{
	static _Atomic uint64_t root_table;

	if (!root_table && (qtest_read64(VTD_COMMAND_AND_STATUS) & VTD_TRANSLATING))
		root_table = qtest_read64(VTD_ROOT_TABLE) & ADDRESS;
	return root_table;
}

static void *physical(const struct memory *memory, uint64_t address)
{
	for (unsigned int i = 0; i < memory->count; i++)
		if (address - memory->regions[i].address < memory->regions[i].size)
			return memory->regions[i].data + (address - memory->regions[i].address);
	return NULL;
}

/* Word @index of the table that @entry points to; not present if that is outside RAM. */
static uint64_t follow(const struct memory *memory, uint64_t entry, unsigned int index)
{
	const uint64_t *table = physical(memory, entry & ADDRESS);

	return table ? __atomic_load_n(&table[index], __ATOMIC_RELAXED) : 0;
}

void *memory_page(const struct memory *memory, uint64_t address, bool write)
{
	uint64_t bus, entry;
	unsigned int shift;

	if (!memory->root_table)
		return physical(memory, address);

	bus = follow(memory, memory->root_table, 2 * memory->bus);
	entry = bus & PRESENT ? follow(memory, bus, 0) : 0;
	if (!(entry & PRESENT))
		return NULL;
	if ((entry & CONTEXT_TYPE) == PASS_THROUGH)
		return physical(memory, address);

	shift = 30 + 9 * (follow(memory, bus, 1) & 3);
	if (address >> shift)
		return NULL;
	do {
		shift -= 9;
		entry = follow(memory, entry, address >> shift & 511);
		if (!(entry & (write ? WRITABLE : READABLE)))
			return NULL;
	} while (shift > 12 && !(entry & LARGE_PAGE));
	return physical(memory, (entry & ADDRESS) + address % (1ull << shift));
}
