/* SPDX-License-Identifier: MIT */
/* The card as its own CPU sees it. docs/card.md describes each register. */
#ifndef FIRMWARE_BOARD_H
#define FIRMWARE_BOARD_H

#include <qnpu_hw.h>
#include <stdbool.h>

#define BOARD_SRAM_SIZE 0x40000 /* at address 0; link.ld repeats it */
#define BOARD_REGISTERS 0x40000000
#define BOARD_REGISTERS_SIZE 0x1000
#define BOARD_SLOTS 64

/* The host's registers appear at their own offsets, and these follow. */
enum board_register {
	BOARD_READY = 0x100,
	BOARD_PANIC = 0x104,
	BOARD_INTERRUPT = 0x108,

	BOARD_DMA_HOST_LO = 0x110,
	BOARD_DMA_HOST_HI = 0x114,
	BOARD_DMA_LOCAL = 0x118,
	BOARD_DMA_SIZE = 0x11c,
	BOARD_DMA_START = 0x120,
	BOARD_DMA_RESULT = 0x124,
	BOARD_SLOT_ZERO = 0x128,

	BOARD_UNIT_CLEAR = 0x130,
	BOARD_UNIT_COMMAND = 0x134,
	BOARD_UNIT_START = 0x138,
	BOARD_UNIT_RESULT = 0x13c,
	BOARD_UNIT_TIME = 0x140, /* 64 bits */
	BOARD_EVENTS = 0x180, /* QNPU_MAX_EVENTS of 64 bits */

	BOARD_SLOT_TABLE = 0x800, /* BOARD_SLOTS of struct qnpu_slot */
};

enum board_direction {
	BOARD_FROM_HOST = 1,
	BOARD_TO_HOST = 2,
};

/* All that the firmware does to the hardware. board.c has them for the card; tests have a mock. */
__u32 board_read(__u32 offset);
void board_write(__u32 offset, __u32 value);
bool board_dma(enum board_direction direction, void *local, __u64 host, __u32 size);
enum qnpu_fault board_run(__u32 unit, const struct qnpu_cmd *cmd);

static inline __u64 board_read64(__u32 offset)
{
	return board_read(offset) | (__u64)board_read(offset + 4) << 32;
}

static inline void board_write64(__u32 offset, __u64 value)
{
	board_write(offset, (__u32)value);
	board_write(offset + 4, value >> 32);
}

#endif /* FIRMWARE_BOARD_H */
