// SPDX-License-Identifier: MIT
/* The simulator's side of qnpu_sim.h. */
#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

/* What each card opens when it is plugged in. */
static struct plugin chosen[SIM_MAX_CARDS][MAX_PLUGINS];

static const char *find_fault(const struct qnpu_sim_plugin *ops)
{
	bool whole = ops->unit == QNPU_SIM_WHOLE_CARD;

	if (ops->version < 1 || ops->version > QNPU_SIM_VERSION)
		return "it was built for another version of qnpu_sim.h";
	if (ops->unit & ~SIM_UNITS || ops->unit & (ops->unit - 1))
		return "its unit is not the capability bit of one unit";
	if (!ops->open || !ops->close || !ops->reset ||
	    (whole ? !ops->read || !ops->write || !ops->step : !ops->run))
		return "it leaves out a function that it needs";
	return NULL;
}

const char *card_use_plugin(unsigned int number, const char *file, const char *argument)
{
	struct plugin *plugin = chosen[number];
	const struct qnpu_sim_plugin *ops;
	char path[PATH_MAX];
	void *library;

	/* With no slash, dlopen() would search the system's folders. */
	snprintf(path, sizeof(path), "%s%s", strchr(file, '/') ? "" : "./", file);
	library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return dlerror();
	ops = dlsym(library, "qnpu_sim_plugin");
	if (!ops)
		return "it does not define qnpu_sim_plugin";
	if (find_fault(ops))
		return find_fault(ops);

	for (; plugin->ops; plugin++)
		if (plugin->ops->unit == ops->unit || !plugin->ops->unit || !ops->unit)
			return "another plug-in already replaces that part of the card";
	*plugin = (struct plugin){ .ops = ops, .file = file, .argument = argument };
	return NULL;
}

static struct card *card_of(struct qnpu_sim_host *host)
{
	return container_of(host, struct card, services);
}

static enum qnpu_fault access_slot(struct card *card, uint32_t index, uint64_t offset,
				   uint8_t *data, size_t size, bool write)
{
	enum qnpu_fault fault = QNPU_FAULT_PAGE;
	struct qnpu_slot slot = { 0 };

	card_lock(card);
	if (index < BOARD_SLOTS)
		memcpy(&slot, &REG(card, BOARD_SLOT_TABLE + index * sizeof(slot)), sizeof(slot));
	if (offset <= slot.size && size <= slot.size - offset &&
	    (!write || slot.flags & QNPU_SLOT_WRITE))
		fault = QNPU_FAULT_NONE;

	for (size_t done = 0, part; done < size && !fault; done += part) {
		uint64_t at = offset + done;

		part = MIN(size - done, QNPU_PAGE_SIZE - at % QNPU_PAGE_SIZE);
		fault = slot_copy(card, &slot, at, data + done, part, write);
	}
	card_unlock(card);
	return fault;
}

static enum qnpu_fault read_slot(struct qnpu_sim_host *host, uint32_t slot, uint64_t offset,
				 void *data, size_t size)
{
	return access_slot(card_of(host), slot, offset, data, size, false);
}

static enum qnpu_fault write_slot(struct qnpu_sim_host *host, uint32_t slot, uint64_t offset,
				  const void *data, size_t size)
{
	return access_slot(card_of(host), slot, offset, (void *)data, size, true);
}

static bool halted(struct qnpu_sim_host *host)
{
	return card_of(host)->halted;
}

static bool read_bus(struct qnpu_sim_host *host, uint64_t address, void *data, size_t size)
{
	return dma_copy(card_of(host), data, address, size, false);
}

static bool write_bus(struct qnpu_sim_host *host, uint64_t address, const void *data, size_t size)
{
	return dma_copy(card_of(host), (void *)data, address, size, true);
}

static void interrupt(struct qnpu_sim_host *host)
{
	card_interrupt(card_of(host));
}

void plugins_open(struct card *card)
{
	card->services = (struct qnpu_sim_host){ read_slot, write_slot, halted,
						 read_bus,  write_bus,	interrupt };
	memcpy(card->plugins, chosen[card->host->number], sizeof(card->plugins));
	for (struct plugin *plugin = card->plugins; plugin->ops; plugin++) {
		plugin->self = plugin->ops->open(&card->services, plugin->argument);
		if (!plugin->self)
			errx(EXIT_FAILURE, "%s did not open, with the argument '%s'", plugin->file,
			     plugin->argument);
	}
}

void plugins_close(struct card *card)
{
	for (struct plugin *plugin = card->plugins; plugin->ops; plugin++)
		plugin->ops->close(plugin->self);
}

void plugins_reset(struct card *card)
{
	for (struct plugin *plugin = card->plugins; plugin->ops; plugin++)
		plugin->ops->reset(plugin->self);
}

struct plugin *plugin_find(struct card *card, uint32_t unit)
{
	for (struct plugin *plugin = card->plugins; plugin->ops; plugin++)
		if (plugin->ops->unit == unit)
			return plugin;
	return NULL;
}

void plugin_wake(struct card *card)
{
	card->core.stepping = true;
	pthread_cond_broadcast(&card->changed);
}

void *plugin_main(void *arg)
{
	struct card *card = arg;
	struct plugin *plugin = plugin_find(card, QNPU_SIM_WHOLE_CARD);

	card_lock(card);
	while (!card->halted) {
		if (!card->core.stepping) {
			card_wait(card);
			continue;
		}
		card->core.stepping = plugin->ops->step(plugin->self);

		/* A mutex is not fair, so a card that is always busy would starve the host. */
		card_unlock(card);
		while (card->lock_waiters)
			sched_yield();
		card_lock(card);
	}
	card_unlock(card);
	return NULL;
}
