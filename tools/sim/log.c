// SPDX-License-Identifier: MIT
/* The log of all that crosses the cards' edge connectors. docs/rtl.md gives its format. */
#include <inttypes.h>
#include <stdio.h>

#include "model.h"

#define NAME(name, offset, access, description) [(offset) / 4] = #name,
static const char *const register_names[QNPU_REGISTERS_END / 4] = { QNPU_REGISTERS(NAME) };

static FILE *file;
static int64_t start_ns;

void card_use_log(FILE *log)
{
	file = log;
	start_ns = qrt_now_ns();
	fputs("qnpu-bus-log 1\n", file);
}

void log_access(struct card *card, enum log_kind kind, uint64_t address, uint64_t value)
{
	static const char *const kinds[] = {
		[LOG_CONFIG_READ] = "config-read", [LOG_CONFIG_WRITE] = "config-write",
		[LOG_BAR_READ] = "bar-read",	   [LOG_BAR_WRITE] = "bar-write",
		[LOG_DMA_READ] = "dma-read",	   [LOG_DMA_WRITE] = "dma-write",
		[LOG_DMA_REFUSED] = "dma-refused", [LOG_TABLE_READ] = "table-read",
		[LOG_INTERRUPT] = "interrupt",
	};
	const char *name = NULL;

	if (kind == LOG_DMA_READ || kind == LOG_DMA_WRITE || kind == LOG_TABLE_READ)
		card->controls[SIM_BUS_BYTES] += kind == LOG_TABLE_READ ? sizeof(value) : value;
	if (!file)
		return;
	if ((kind == LOG_BAR_READ || kind == LOG_BAR_WRITE) && address < QNPU_REGISTERS_END)
		name = register_names[address / 4];
	fprintf(file, "%.6f %u %s 0x%" PRIx64 " 0x%" PRIx64 "%s%s\n",
		(double)(qrt_now_ns() - start_ns) / 1e9, card->host->number, kinds[kind], address,
		value, name ? " " : "", name ? name : "");
}
