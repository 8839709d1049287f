/* SPDX-License-Identifier: MIT */
/* Puts a card into a QEMU guest. */
#ifndef QNPU_SIM_QEMU_H
#define QNPU_SIM_QEMU_H

#include <stddef.h>

#include "card.h"

/* proxy.c: runs one card on the socket of an x-pci-proxy-dev, until QEMU closes it. */
void proxy_serve(int socket, unsigned int bus, bool iommu, uint64_t controls[SIM_CONTROL_COUNT]);

/* Receives one message of @size bytes. Returns how many descriptors came with it, or -1. */
#define MAX_FDS 8
int receive(int socket, void *data, size_t size, int fds[MAX_FDS]);

/* qtest.c: accesses to the guest's physical address space. All cards share QEMU's one socket. */
void qtest_start(int socket);
/* Does not wait. Returns a ticket for qtest_wait(). */
uint64_t qtest_write32(uint64_t address, uint32_t value);
/* Gives up after a second: during a hot-plug, QEMU's main loop may be waiting for the caller. */
bool qtest_wait(uint64_t ticket);
/* Waits without limit. */
uint64_t qtest_read64(uint64_t address);

/* memory.c: from bus addresses to the guest's RAM. */
struct memory {
	struct {
		uint64_t address;
		uint64_t size;
		uint8_t *data;
	} regions[MAX_FDS];
	unsigned int count;
	unsigned int bus; /* the card is its device 0 */
	uint64_t root_table; /* of VT-d; 0 without translation */
};

void memory_add(struct memory *memory, uint64_t address, uint64_t size, int fd, uint64_t offset);
void memory_clear(struct memory *memory);
/* The VT-d root table, or 0 if the guest has not turned translation on. */
uint64_t memory_find_root_table(void);
void *memory_page(const struct memory *memory, uint64_t address, bool write);

#endif /* QNPU_SIM_QEMU_H */
