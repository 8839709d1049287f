// SPDX-License-Identifier: MIT
/* qnpu-simctl: reads and sets a simulated card's controls from a shell in the guest. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/pci_regs.h>
#include <qnpu_hw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "setting.h"

static bool holds(int config, off_t offset, uint32_t expected)
{
	uint32_t word;

	return pread(config, &word, sizeof(word), offset) == sizeof(word) && word == expected;
}

/* Refuses any other device, whose config space these writes could harm. */
static int open_card(const char *text)
{
	unsigned int card = parse_number(text, SIM_MAX_CARDS - 1);
	char path[64];
	int config;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/0000:%02x:00.0/config", SIM_BUS(card));
	config = open(path, O_RDWR | O_CLOEXEC);
	if (config < 0)
		err(EXIT_FAILURE, "card %u: %s", card, path);
	if (!holds(config, PCI_VENDOR_ID, QNPU_PCI_DEVICE << 16 | QNPU_PCI_VENDOR) ||
	    !holds(config, SIM_CONFIG_CAP, SIM_CONFIG_CAP_HEADER))
		errx(EXIT_FAILURE, "card %u: no simulated card answers at %s", card, path);
	return config;
}

static bool apply(int config, char *word)
{
	enum sim_control control;
	uint64_t value;

	if (strchr(word, '=')) {
		control = parse_setting(word, &value);
		return sim_set(config, control, value);
	}
	return sim_get(config, parse_control(word), &value) && printf("%" PRIu64 "\n", value) > 0;
}

int main(int argc, char **argv)
{
	int config;

	if (argc == 2 && !strcmp(argv[1], "--help")) {
		printf("Usage: qnpu-simctl CARD NAME[=VALUE]...\n"
		       "Sets or prints controls of a simulated card, in order.\n");
		list_controls();
		return EXIT_SUCCESS;
	}
	if (argc < 3)
		errx(EXIT_USAGE, "usage: qnpu-simctl CARD NAME[=VALUE]...");

	config = open_card(argv[1]);
	for (int i = 2; i < argc; i++)
		if (!apply(config, argv[i]))
			err(EXIT_FAILURE, "%s", argv[i]);
	return EXIT_SUCCESS;
}
