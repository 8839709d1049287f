// SPDX-License-Identifier: MIT
#include "device/cards.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <qnpu_accel.h>
#include <qnpu_hw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

static unsigned long read_id(const char *address, const char *attribute)
{
	char path[PATH_MAX], text[16];
	unsigned long id = 0;
	FILE *file;

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", address, attribute);
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fgets(text, sizeof(text), file))
		id = strtoul(text, NULL, 16);
	fclose(file);
	return id;
}

static int is_card(const struct dirent *entry)
{
	return read_id(entry->d_name, "vendor") == QNPU_PCI_VENDOR &&
	       read_id(entry->d_name, "device") == QNPU_PCI_DEVICE;
}

/* Addresses are in fixed-width hexadecimal but for the domain, and must not sort by locale. */
static int by_address(const struct dirent **a, const struct dirent **b)
{
	int longer = (int)strlen((*a)->d_name) - (int)strlen((*b)->d_name);

	return longer ? longer : strcmp((*a)->d_name, (*b)->d_name);
}

size_t qrt_card_find(size_t index, struct qrt_card *card)
{
	struct dirent **entries;
	int count = scandir(PCI_DEVICES, &entries, is_card, by_address);

	if (count < 0)
		return 0;
	if (index < (size_t)count) {
		snprintf(card->name, sizeof(card->name), "npu%zu", index);
		snprintf(card->address, sizeof(card->address), "%.32s", entries[index]->d_name);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return count;
}

static enum qrt_status check_driver(const struct qrt_card *card)
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/driver", card->address);
	if (readlink(path, target, sizeof(target) - 1) > 0) {
		if (!strcmp(basename(target), QNPU_DRIVER_NAME))
			return QRT_OK;
		return qrt_fail(QRT_ERR_DEVICE, "it is bound to the driver %s, not to qnpu",
				basename(target));
	}
	if (access("/sys/bus/pci/drivers/" QNPU_DRIVER_NAME, F_OK))
		return qrt_fail(QRT_ERR_DEVICE, "the qnpu module is not loaded");
	return qrt_fail(
		QRT_ERR_DEVICE,
		"the qnpu driver has not taken it; if its firmware is missing or bad, the kernel log says so");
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
