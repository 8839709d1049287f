// SPDX-License-Identifier: MIT
/* Once every client has gone, the kernel must hold nothing more for them. */
#include "soak.h"

#define SETTLE_SECONDS 30

static long long buffers(void)
{
	return card_buffers(0) + card_buffers(1);
}

static long long card_memory(void)
{
	return read_number(card_file(0, "usage/card_memory_bytes")) +
	       read_number(card_file(1, "usage/card_memory_bytes"));
}

static long long module_users(void)
{
	return read_number("/sys/module/qnpu/refcnt");
}

static long long dma_bufs(void)
{
	return number_after(read_text("/sys/kernel/debug/dma_buf/bufinfo"), "\nTotal ");
}

static long long vm_count(const char *name)
{
	require(!write_text("/proc/sys/vm/stat_refresh", "1"));
	return number_after(read_text("/proc/vmstat"), text("\n%s ", name));
}

static long long pins(void)
{
	return vm_count("nr_foll_pin_acquired") - vm_count("nr_foll_pin_released");
}

static long long shared_pages(void)
{
	return vm_count("nr_shmem");
}

static long long slab_pages(void)
{
	require(!write_text("/proc/sys/vm/drop_caches", "2"));
	return vm_count("nr_slab_unreclaimable");
}

static struct gauge {
	const char *name;
	long long (*read)(void);
	long long slack, baseline;
} gauges[] = {
	{ .name = "buffers", .read = buffers },
	{ .name = "bytes of card memory", .read = card_memory },
	{ .name = "users of the module", .read = module_users },
	{ .name = "dma-bufs", .read = dma_bufs },
	{ .name = "pinned pages", .read = pins },
	{ .name = "shmem pages", .read = shared_pages },
	/* Caches keep partly used slabs. Over the full soak, this is 21 bytes a job. */
	{ .name = "slab pages", .read = slab_pages, .slack = 512 },
	{ 0 },
};

void leaks_take_baseline(void)
{
	/* The ledger is a page of shmem once it has been touched. */
	ledger->stop = false;
	for (struct gauge *gauge = gauges; gauge->name; gauge++)
		gauge->baseline = gauge->read();
}

void leaks_check(void)
{
	for (const struct gauge *gauge = gauges; gauge->name; gauge++) {
		long long value = gauge->read();

		/* Workers and RCU free things a little later. */
		for (int i = 0; i < SETTLE_SECONDS && value > gauge->baseline + gauge->slack; i++) {
			sleep(1);
			value = gauge->read();
		}
		printf("%s: %lld before, %lld after\n", gauge->name, gauge->baseline, value);
		if (value > gauge->baseline + gauge->slack)
			offend(LEAK, "%s have leaked", gauge->name);
	}
}
