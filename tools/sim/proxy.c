// SPDX-License-Identifier: MIT
/*
 * The protocol of QEMU's x-pci-proxy-dev. Its own way to interrupt needs KVM, so MSI-X messages go
 * through qtest. BAR accesses come from a guest CPU, which waits while QEMU's main loop runs on;
 * the other requests may come from the main loop itself.
 */
#include <err.h>
#include <qnpu_hw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "qemu.h"

enum command {
	MEMORY,
	REPLY,
	CONFIG_WRITE,
	CONFIG_READ,
	BAR_WRITE,
	BAR_READ,
	IRQ_FDS,
	RESET
};

struct header {
	int32_t command;
	uint32_t pad;
	uint64_t size;
};

union payload {
	struct {
		uint64_t address[MAX_FDS], size[MAX_FDS], offset[MAX_FDS];
	} memory;
	struct {
		uint32_t offset, value, size;
	} config;
	struct {
		uint64_t address, value;
		uint32_t size;
	} bar;
};

struct proxy {
	struct host host; /* first, so that the callbacks can find the rest */
	struct card *card;
	bool iommu;
	struct memory memory; /* changed only with the card locked */
	_Atomic uint64_t last_interrupt; /* a qtest ticket */
};

int receive(int socket, void *data, size_t size, int fds[MAX_FDS])
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_FDS * sizeof(int))];
	struct iovec vector = { data, size };
	struct msghdr message = {
		.msg_iov = &vector,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *rights;

	if (recvmsg(socket, &message, MSG_WAITALL) != (ssize_t)size)
		return -1;
	rights = CMSG_FIRSTHDR(&message);
	if (!rights)
		return 0;
	memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	return (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
}

static void *host_page(struct host *host, uint64_t address, bool write)
{
	return memory_page(&((struct proxy *)host)->memory, address, write);
}

static void host_interrupt(struct host *host, uint64_t address, uint32_t data)
{
	((struct proxy *)host)->last_interrupt = qtest_write32(address, data);
}

static void map_memory(struct proxy *proxy, const union payload *payload, const int *fds, int count)
{
	card_lock(proxy->card);
	memory_clear(&proxy->memory);
	for (int i = 0; i < count; i++)
		memory_add(&proxy->memory, payload->memory.address[i], payload->memory.size[i],
			   fds[i], payload->memory.offset[i]);
	card_unlock(proxy->card);
}

/* The guest sets up its IOMMU once, before any driver writes a register. */
static void find_iommu(struct proxy *proxy)
{
	uint64_t root_table;

	if (!proxy->iommu || proxy->memory.root_table)
		return;
	root_table = memory_find_root_table();
	card_lock(proxy->card);
	proxy->memory.root_table = root_table;
	card_unlock(proxy->card);
}

static uint64_t access_bar(struct proxy *proxy, const union payload *payload, bool write)
{
	uint32_t offset = payload->bar.address % QNPU_BAR_SIZE;
	uint32_t value;

	if (payload->bar.size != 4 || offset % 4)
		return UINT64_MAX;
	if (write) {
		find_iommu(proxy);
		card_bar_write(proxy->card, offset, payload->bar.value);
		return 0;
	}

	/* As on PCIe, a read's answer does not overtake an earlier interrupt. */
	value = card_bar_read(proxy->card, offset);
	qtest_wait(proxy->last_interrupt);
	return value;
}

static uint64_t answer(struct proxy *proxy, enum command command, const union payload *payload)
{
	switch (command) {
	case CONFIG_WRITE:
		card_config_write(proxy->card, payload->config.offset, payload->config.size,
				  payload->config.value);
		return 0;
	case CONFIG_READ:
		return card_config_read(proxy->card, payload->config.offset, payload->config.size);
	case BAR_WRITE:
	case BAR_READ:
		return access_bar(proxy, payload, command == BAR_WRITE);
	case RESET:
		card_bus_reset(proxy->card);
		return 0;
	default:
		errx(EXIT_FAILURE, "QEMU sent the unknown request %d", command);
	}
}

static bool serve_one(struct proxy *proxy, int socket)
{
	struct {
		struct header header;
		uint64_t value;
	} reply = { .header = { .command = REPLY, .size = sizeof(reply.value) } };
	union payload payload = { 0 };
	struct header header;
	int fds[MAX_FDS];
	int count = receive(socket, &header, sizeof(header), fds);

	if (count < 0 || header.size > sizeof(payload) ||
	    (header.size &&
	     recv(socket, &payload, header.size, MSG_WAITALL) != (ssize_t)header.size))
		return false;

	if (header.command == MEMORY)
		map_memory(proxy, &payload, fds, count);
	while (count--)
		close(fds[count]);
	if (header.command == MEMORY || header.command == IRQ_FDS)
		return true;

	reply.value = answer(proxy, header.command, &payload);
	return write(socket, &reply, sizeof(reply)) == sizeof(reply);
}

void proxy_serve(int socket, unsigned int bus, bool iommu, uint64_t controls[SIM_CONTROL_COUNT])
{
	struct proxy proxy = {
		.host = { .page = host_page,
			  .interrupt = host_interrupt,
			  .number = bus - SIM_BUS(0) },
		.iommu = iommu,
		.memory.bus = bus,
	};

	proxy.card = card_create(&proxy.host, controls);
	if (!proxy.card)
		err(EXIT_FAILURE, "cannot make a card");
	while (serve_one(&proxy, socket))
		;
	card_destroy(proxy.card, controls);
	memory_clear(&proxy.memory);
}
