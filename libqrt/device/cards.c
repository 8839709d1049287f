// SPDX-License-Identifier: MIT
#include "device/cards.h"

#include <ctype.h>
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

/* In @pattern, x stands for a hexadecimal digit. */
static bool has_form(const char *text, const char *pattern)
{
	for (; *pattern; pattern++, text++)
		if (*pattern == 'x' ? !isxdigit((unsigned char)*text) : *text != *pattern)
			return false;
	return !*text;
}

static bool is_serial(const char *name)
{
	return has_form(name, "xxxxxxxxxxxxxxxx");
}

/* As lspci shows it, an address may lack the domain 0000. A domain may have over four digits. */
static bool is_address(const char *name)
{
	size_t domain = strspn(name, "0123456789abcdefABCDEF");

	return has_form(name, "xx:xx.x") || (domain >= 4 && has_form(name + domain, ":xx:xx.x"));
}

bool qrt_card_is_lasting_name(const char *name)
{
	return is_serial(name) || is_address(name);
}

static bool answers_to(const struct qrt_card *card, const char *name)
{
	char path[PATH_MAX], line[QRT_NAME_SIZE];

	if (!is_serial(name))
		return !strcasecmp(name, card->address) || (!strncmp(card->address, "0000:", 5) &&
							    !strcasecmp(name, card->address + 5));
	snprintf(path, sizeof(path), PCI_DEVICES "/%s/serial", card->address);
	return find_line(path, "", line, sizeof(line)) && !strcasecmp(name, line);
}

enum qrt_status qrt_card_find_by_name(const char *name, size_t *index, struct qrt_card *card)
{
	size_t count = 1, matches = 0;

	for (size_t i = 0; i < count; i++) {
		struct qrt_card other;
		enum qrt_status status = qrt_card_find(i, &other, &count);

		if (status)
			return status;
		if (i >= count || !answers_to(&other, name))
			continue;
		matches++;
		*index = i;
		*card = other;
	}
	if (matches > 1)
		return qrt_fail(QRT_ERR_NO_DEVICE,
				"several cards have the serial %s; give an address", name);
	if (!matches && is_serial(name))
		return qrt_fail(QRT_ERR_NO_DEVICE,
				"no card has the serial %s, of those that the driver has started",
				name);
	return matches ? QRT_OK : qrt_fail(QRT_ERR_NO_DEVICE, "there is no card at %s", name);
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

const char *qrt_card_explain_timeout(const char *address)
{
	char path[PATH_MAX], reason[32];

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/last_reset", address);
	if (!find_line(path, "", reason, sizeof(reason)))
		return NULL;
	if (!strcmp(reason, "lost_completion"))
		return "it ran, but no completion came, and the card was reset";
	if (!strcmp(reason, "wrong_tag"))
		return "its completion came with the wrong tag, and the card was reset";
	return NULL;
}
