/* SPDX-License-Identifier: MIT */
/* Who has the cards open, as /proc shows it. Only root sees other users' processes. */
#ifndef QRT_TOOL_CLIENTS_H
#define QRT_TOOL_CLIENTS_H

#include "bus.h"

/* One open file of a card. */
struct client {
	const struct card *card;
	uint64_t id, engine_ns, memory, card_memory;
	int pid;
	char command[64], user[64];
};

struct clients {
	size_t count;
	struct client *list; /* the caller frees it */
};

struct clients clients_scan(const struct bus *bus);
const struct client *clients_find(const struct clients *clients, uint64_t id);

/* Adds its process, command and user. */
void client_identify(struct json_object *row, const struct client *client);

#endif /* QRT_TOOL_CLIENTS_H */
