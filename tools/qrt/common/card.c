// SPDX-License-Identifier: MIT
/* What the kernel and the driver say about one card. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bus.h"

/* From the kernel's ioport.h, which the flags in a resource file follow. */
#define IORESOURCE_UNSET 0x20000000

void card_identify(struct json_object *row, const struct card *card)
{
	report_text(row, "name", card->name);
	report_text(row, "pci_address", card->address);
}

void card_refresh(struct card *card)
{
	sysfs_link(card->driver, "%s/driver", card->path);
	*card->serial = '\0';
	if (card_is_bound(card))
		sysfs_read(card->serial, sizeof(card->serial), "%s/serial", card->path);
}

bool card_is_bound(const struct card *card)
{
	return !strcmp(card->driver, QNPU_DRIVER_NAME);
}

const char *card_state(const struct card *card)
{
	char state[16];

	if (!card_is_bound(card) || sysfs_read(state, sizeof(state), "%s/state", card->path))
		return "no_driver";
	if (!strcmp(state, "stopped"))
		return "suspended";
	return strcmp(state, "running") ? "failed" : "running";
}

void card_failure(const struct card *card, char text[FAILURE_SIZE])
{
	char failures[4096];
	const char *line;

	if (card_is_bound(card)) {
		sysfs_read(text, FAILURE_SIZE, "%s/failure", card->path);
		return;
	}
	sysfs_read(failures, sizeof(failures), DRIVER_PATH "/probe_failures");
	line = sysfs_field(failures, card->address);
	if (!line)
		line = "";
	snprintf(text, FAILURE_SIZE, "%.*s", (int)strcspn(line, "\n"), line);
}

double card_sensor(const struct card *card, const char *name)
{
	char path[PATH_MAX];
	int64_t value;

	if (sysfs_find(path, "%s/hwmon/hwmon*/%s", card->path, name) ||
	    sysfs_number(&value, "%s", path))
		return NAN;
	return (double)value / 1000;
}

struct range card_bar(const struct card *card)
{
	uint64_t start, end;
	char text[64], *at;

	_Static_assert(QNPU_BAR == 0, "it is on the first line");
	sysfs_read(text, sizeof(text), "%s/resource", card->path);
	start = strtoull(text, &at, 16);
	end = strtoull(at, &at, 16);
	if (!start || strtoull(at, NULL, 16) & IORESOURCE_UNSET)
		return (struct range){ 0, 0 };
	return (struct range){ start, end - start + 1 };
}

bool card_find_dump(const struct card *card, char path[PATH_MAX])
{
	return !sysfs_find(path, "%s/devcoredump/data", card->path);
}

int card_open_debug(const struct card *card, const char *name, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/kernel/debug/accel/%s/%s", card->address, name);
	return open(path, flags | O_CLOEXEC);
}

int card_read_shared(const struct card *card, struct qnpu_shared *shared)
{
	int fd = card_open_debug(card, "shared", O_RDONLY), error = 0;
	ssize_t count;

	if (fd < 0)
		return errno;
	count = read(fd, shared, sizeof(*shared));
	if (count != sizeof(*shared))
		error = count < 0 ? errno : EIO;
	close(fd);
	return error;
}

const char *access_problem(int error)
{
	if (error != EACCES && error != EPERM)
		return strerror(error);
	if (geteuid())
		return "it needs root";
	return "the kernel forbids it, as it does in lockdown under Secure Boot";
}

const char *debug_problem(int error)
{
	if (error != ENOENT)
		return access_problem(error);
	return geteuid() ? "it needs root" : "debugfs is not mounted at /sys/kernel/debug";
}
