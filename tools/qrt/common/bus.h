/* SPDX-License-Identifier: MIT */
/* The cards as libpci and sysfs show them, with or without a driver. */
#ifndef QRT_TOOL_BUS_H
#define QRT_TOOL_BUS_H

#include <pci/pci.h>
#include <qnpu_accel.h>
#include <qnpu_hw.h>

#include "report.h"
#include "sysfs.h"

#define MAX_CARDS 64
#define FAILURE_SIZE 256
#define DRIVER_PATH "/sys/bus/pci/drivers/" QNPU_DRIVER_NAME

/* clang-format off */
#define OPTION_CARD { "device", 'd', "NAME", "npuN, PCI address or serial (default: the only card)" }
#define OPTION_CARDS { "device", 'd', "NAME", "npuN, PCI address or serial (default: every card)" }
/* clang-format on */

struct card {
	struct pci_dev *dev;
	char name[QRT_NAME_SIZE]; /* as libqrt names it */
	char address[QRT_NAME_SIZE];
	char serial[QRT_NAME_SIZE]; /* "" unless the driver has the card */
	char path[2 * QRT_NAME_SIZE]; /* its directory in sysfs */
	char driver[NAME_MAX + 1]; /* whichever is bound, or "" */
};

struct bus {
	struct pci_access *access; /* NULL on a machine without PCI */
	size_t count;
	struct card cards[MAX_CARDS];
};

void bus_scan(struct bus *bus);
void bus_close(struct bus *bus);

/* How many cards have that name, address or serial. Boards that are not yet numbered share one. */
size_t bus_count(const struct bus *bus, const char *name);
/* Drops all cards but that one. Returns false unless there is exactly one. */
bool bus_keep(struct bus *bus, const char *name);

/*
 * These scan, and keep what OPTION_CARDS or OPTION_CARD names, which is at least one card. They
 * return an exit status; call bus_close() whatever it is.
 */
int bus_choose(struct bus *bus, const struct cli_args *args);
int bus_choose_one(struct bus *bus, const struct cli_args *args);
/* The same as the first, but it may keep none if no card was named. */
int bus_choose_any(struct bus *bus, const struct cli_args *args);

/* Prints a block for each card of OPTION_CARDS. Returns an exit status, as @describe does. */
int bus_report(const struct cli_args *args,
	       int (*describe)(const struct cli_args *args, struct json_object *row,
			       const struct card *card));

/* Adds its name and its address. */
void card_identify(struct json_object *row, const struct card *card);

/* Looks again at which driver is bound, and at the serial. */
void card_refresh(struct card *card);
bool card_is_bound(const struct card *card);

/* "running", "suspended", "failed" or "no_driver". */
const char *card_state(const struct card *card);

/* Why its probe failed or the driver gave it up, as "cause: explanation"; or "". */
void card_failure(const struct card *card, char text[FAILURE_SIZE]);

/* A file of its hwmon device, divided by 1000; or NaN. It wakes the card. */
double card_sensor(const struct card *card, const char *name);

struct range {
	uint64_t start, size; /* both 0 if the kernel found no room for it */
};

struct range card_bar(const struct card *card);

bool card_find_dump(const struct card *card, char path[PATH_MAX]);

/* Opens one of the driver's files in debugfs, as open() does. */
int card_open_debug(const struct card *card, const char *name, int flags);
/* Returns 0 or an errno. */
int card_read_shared(const struct card *card, struct qnpu_shared *shared);

/* What an errno means when it comes from a file for root, in sysfs and in debugfs. */
const char *access_problem(int error);
const char *debug_problem(int error);

#endif /* QRT_TOOL_BUS_H */
