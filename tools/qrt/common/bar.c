// SPDX-License-Identifier: MIT
#include "bar.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROW(name, offset, access, description) { #name, offset, QNPU_ACCESS_##access, description },
const struct register_info register_table[] = { QNPU_REGISTERS(ROW){ NULL, 0, 0, NULL } };

const struct register_info *register_at(uint32_t offset)
{
	for (const struct register_info *info = register_table; info->name; info++)
		if (info->offset == offset)
			return info;
	return NULL;
}

static bool PRINTF_LIKE(2, 3) refuse(struct bar *bar, const char *format, ...)
{
	FORMAT_INTO(bar->problem, format);
	return false;
}

/* The kernel leaves a card decoding its BAR once it has been enabled, so the count is given back. */
static void wake(const struct card *card)
{
	char state[16];

	sysfs_read(state, sizeof(state), "%s/power_state", card->path);
	if (pci_read_word(card->dev, PCI_COMMAND) & PCI_COMMAND_MEMORY && strncmp(state, "D3", 2))
		return;
	if (!sysfs_write("1", "%s/enable", card->path))
		sysfs_write("0", "%s/enable", card->path);
}

static bool map(struct bar *bar, const struct card *card)
{
	char path[PATH_MAX];
	void *start;

	if (!card_bar(card).start)
		return refuse(bar, "its BAR has no address; see 'qrt doctor'");
	bar->size = MIN(card_bar(card).size, QNPU_BAR_SIZE);
	snprintf(path, sizeof(path), "%s/resource%d", card->path, QNPU_BAR);
	bar->fd = open(path, O_RDWR | O_CLOEXEC);
	if (bar->fd < 0)
		return refuse(bar, "%s", access_problem(errno));
	start = mmap(NULL, bar->size, PROT_READ | PROT_WRITE, MAP_SHARED, bar->fd, 0);
	if (start == MAP_FAILED && *card->driver)
		return refuse(bar, "the driver %s holds them; unbind it first", card->driver);
	if (start == MAP_FAILED)
		return refuse(bar, "%s", access_problem(errno));
	bar->map = start;
	wake(card);
	return true;
}

bool bar_open(struct bar *bar, const struct card *card)
{
	*bar = (struct bar){ .fd = -1 };
	if (!card_is_bound(card))
		return map(bar, card);
	/* Most kernels refuse to map what a driver has claimed; and the driver wakes the card. */
	bar->fd = card_open_debug(card, "registers", O_RDWR);
	return bar->fd >= 0 || refuse(bar, "%s", debug_problem(errno));
}

void bar_close(struct bar *bar)
{
	if (bar->map)
		munmap((void *)bar->map, bar->size);
	if (bar->fd >= 0)
		close(bar->fd);
}

uint32_t bar_read(struct bar *bar, uint32_t offset)
{
	uint32_t value = UINT32_MAX;

	if (bar->map)
		return offset < bar->size ? le32toh(bar->map[offset / 4]) : value;
	if (pread(bar->fd, &value, sizeof(value), offset) < 0 && !bar->error)
		bar->error = errno;
	return value;
}

void bar_write(struct bar *bar, uint32_t offset, uint32_t value)
{
	if (bar->map)
		bar->map[offset / 4] = htole32(value);
	else if (pwrite(bar->fd, &value, sizeof(value), offset) < 0 && !bar->error)
		bar->error = errno;
}
