// SPDX-License-Identifier: MIT
#include "clients.h"

#include <glob.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

static uint64_t field_number(const char *text, const char *key)
{
	const char *field = sysfs_field(text, key);
	uint64_t value;
	char *unit;

	if (!field)
		return 0;
	value = strtoull(field, &unit, 10);
	return value << (!strncmp(unit, " KiB", 4) ? 10 : !strncmp(unit, " MiB", 4) ? 20 : 0);
}

const struct client *clients_find(const struct clients *clients, uint64_t id)
{
	for (size_t i = 0; i < clients->count; i++)
		if (clients->list[i].id == id)
			return &clients->list[i];
	return NULL;
}

static void name_owner(struct client *client)
{
	const struct passwd *account;
	char status[4096];
	uid_t uid;

	sysfs_read(client->command, sizeof(client->command), "/proc/%d/comm", client->pid);
	if (sysfs_read(status, sizeof(status), "/proc/%d/status", client->pid))
		return;
	uid = field_number(status, "Uid:");
	account = getpwuid(uid);
	if (account)
		snprintf(client->user, sizeof(client->user), "%s", account->pw_name);
	else
		snprintf(client->user, sizeof(client->user), "%u", uid);
}

/* @link is /proc/PID/fd/FD. A file that several descriptors share counts once. */
static void add_client(struct clients *clients, const struct bus *bus, const char *link)
{
	struct client client = { .pid = (int)strtol(link + strlen("/proc/"), NULL, 10) }, *more;
	char name[NAME_MAX + 1], text[4096];
	const char *address;

	if (sysfs_link(name, "%s", link) || strncmp(name, "accel", 5) ||
	    sysfs_read(text, sizeof(text), "/proc/%d/fdinfo/%s", client.pid, basename(link)))
		return;
	address = sysfs_field(text, "drm-pdev:");
	for (size_t i = 0; address && i < bus->count; i++)
		if (!strncmp(address, bus->cards[i].address, strlen(bus->cards[i].address)))
			client.card = &bus->cards[i];
	client.id = field_number(text, "drm-client-id:");
	client.engine_ns = field_number(text, "drm-engine-npu:");
	client.memory = field_number(text, "drm-total-memory:");
	client.card_memory = field_number(text, "drm-total-card:");
	if (!client.card || clients_find(clients, client.id))
		return;

	name_owner(&client);
	more = reallocarray(clients->list, clients->count + 1, sizeof(*more));
	if (more) {
		clients->list = more;
		more[clients->count++] = client;
	}
}

struct clients clients_scan(const struct bus *bus)
{
	struct clients clients = { 0 };
	glob_t links;

	if (!glob("/proc/[0-9]*/fd/*", 0, NULL, &links)) {
		for (size_t i = 0; i < links.gl_pathc; i++)
			add_client(&clients, bus, links.gl_pathv[i]);
		globfree(&links);
	}
	return clients;
}

void client_identify(struct json_object *row, const struct client *client)
{
	report_number(row, "pid", client->pid);
	report_text(row, "command", client->command);
	report_text(row, "user", client->user);
}
