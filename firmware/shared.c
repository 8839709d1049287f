// SPDX-License-Identifier: MIT
/* Reaching the shared area, without which the card cannot even report a fault. */
#include "firmware.h"

void firmware_panic(enum qnpu_crash_cause cause, __u32 detail)
{
	board_write(QNPU_REG_CRASH_DETAIL, detail);
	board_write(BOARD_PANIC, cause);
}

static bool transfer(enum board_direction direction, __u32 offset, void *data, __u32 size)
{
	if (board_dma(direction, data, board_read64(QNPU_REG_SHARED_LO) + offset, size))
		return true;
	firmware_panic(QNPU_CRASH_BUS, 0);
	return false;
}

bool shared_read(__u32 offset, void *data, __u32 size)
{
	return transfer(BOARD_FROM_HOST, offset, data, size);
}

bool shared_write(__u32 offset, void *data, __u32 size)
{
	return transfer(BOARD_TO_HOST, offset, data, size);
}
