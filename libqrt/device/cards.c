// SPDX-License-Identifier: MIT
#include "device/cards.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <qnpu_accel.h>
#include <qnpu_hw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

#define DRIVER "/sys/bus/pci/drivers/" QNPU_DRIVER_NAME

/* Returns 0 or an errno. A device that has just been removed is no card. */
static int read_id(const char *address, const char *attribute, unsigned long *id)
{
	char path[PATH_MAX], text[16];
	FILE *file;

	*id = 0;
	snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", address, attribute);
	file = fopen(path, "re");
	if (!file)
		return errno == ENOENT || errno == ENODEV ? 0 : errno;
	if (fgets(text, sizeof(text), file))
		*id = strtoul(text, NULL, 16);
	fclose(file);
	return 0;
}

static int check_ids(const char *address, bool *is_card)
{
	unsigned long vendor, device = 0;
	int error = read_id(address, "vendor", &vendor);

	if (vendor == QNPU_PCI_VENDOR)
		error = read_id(address, "device", &device);
	*is_card = device == QNPU_PCI_DEVICE;
	return error;
}

/* Addresses are in fixed-width hexadecimal but for the domain, and must not sort by locale. */
static int by_address(const struct dirent **a, const struct dirent **b)
{
	int longer = (int)strlen((*a)->d_name) - (int)strlen((*b)->d_name);

	return longer ? longer : strcmp((*a)->d_name, (*b)->d_name);
}

/* Without sysfs a card cannot be found, but a node shows that there may be one. */
static bool lacks_pci(int error)
{
	return error == ENOENT && (!access("/sys/bus", F_OK) || access("/dev/accel", F_OK));
}

enum qrt_status qrt_card_find(size_t index, struct qrt_card *card, size_t *count)
{
	struct dirent **entries = NULL;
	int entry_count = scandir(PCI_DEVICES, &entries, NULL, by_address);
	int error = entry_count < 0 ? errno : 0;

	if (lacks_pci(error))
		error = 0;
	*count = 0;
	for (int i = 0; i < entry_count; i++) {
		bool is_card = false;

		if (!error)
			error = check_ids(entries[i]->d_name, &is_card);
		if (is_card && (*count)++ == index) {
			snprintf(card->name, sizeof(card->name), "npu%zu", index);
			snprintf(card->address, sizeof(card->address), "%.32s", entries[i]->d_name);
		}
		free(entries[i]);
	}
	free(entries);
	if (error)
		return qrt_fail(QRT_ERR_IO, "cannot look for cards in " PCI_DEVICES ": %s",
				strerror(error));
	return QRT_OK;
}

/* Gives the rest of the first line of @path that starts with @prefix, or NULL. */
static const char *find_line(const char *path, const char *prefix, char *line, int size)
{
	FILE *file = fopen(path, "re");
	const char *rest = NULL;

	while (file && !rest && fgets(line, size, file)) {
		line[strcspn(line, "\n")] = '\0';
		if (*line && !strncmp(line, prefix, strlen(prefix)))
			rest = line + strlen(prefix);
	}
	if (file)
		fclose(file);
	return rest;
}

static enum qrt_status check_state(const struct qrt_card *card)
{
	char path[PATH_MAX], line[256];

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/failure", card->address);
	if (find_line(path, "", line, sizeof(line)))
		return qrt_fail(QRT_ERR_DEVICE,
				"it has failed, and a reset did not cure it: %s; see 'qrt doctor'",
				line);
	return QRT_OK;
}

static enum qrt_status explain_unbound(const struct qrt_card *card)
{
	const char *failure;
	char line[256];

	if (access(DRIVER, F_OK))
		return qrt_fail(QRT_ERR_DEVICE, "the qnpu module is not loaded; see 'qrt doctor'");
	failure = find_line(DRIVER "/probe_failures", card->address, line, sizeof(line));
	if (failure)
		return qrt_fail(QRT_ERR_DEVICE,
				"the driver could not start it:%s; see 'qrt doctor'", failure);
	return qrt_fail(QRT_ERR_DEVICE, "the qnpu driver is not bound to it; see 'qrt doctor'");
}

static enum qrt_status check_driver(const struct qrt_card *card)
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/driver", card->address);
	if (readlink(path, target, sizeof(target) - 1) <= 0)
		return explain_unbound(card);
	if (strcmp(basename(target), QNPU_DRIVER_NAME))
		return qrt_fail(QRT_ERR_DEVICE, "it is bound to the driver %s, not to qnpu",
				basename(target));
	return check_state(card);
}

enum qrt_status qrt_card_get_node(const struct qrt_card *card, char node[QRT_NAME_SIZE])
{
	enum qrt_status status = check_driver(card);
	char pattern[PATH_MAX];
	glob_t found;

	if (status)
		return status;
	snprintf(pattern, sizeof(pattern), PCI_DEVICES "/%s/accel/accel*", card->address);
	if (glob(pattern, 0, NULL, &found))
		return qrt_fail(QRT_ERR_DEVICE, "the driver has made no device node for it");
	snprintf(node, QRT_NAME_SIZE, "/dev/accel/%.32s", basename(found.gl_pathv[0]));
	globfree(&found);
	return QRT_OK;
}
