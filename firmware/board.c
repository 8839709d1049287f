// SPDX-License-Identifier: MIT
/* The part of the firmware that only the card's CPU can run. */
#include "board.h"

#include <stddef.h>

/* Placed by link.ld. */
extern volatile __u32 board_registers[];

__u32 board_read(__u32 offset)
{
	return board_registers[offset / 4];
}

void board_write(__u32 offset, __u32 value)
{
	board_registers[offset / 4] = value;
}

/* The linters compile this file for the host. */
static void fence(void)
{
#ifdef __riscv
	__asm__ volatile("fence" ::: "memory");
#endif
}

/* The engines use SRAM behind the CPU's back. Reading a result stalls until there is one. */
static __u32 start_and_wait(__u32 start, __u32 value, __u32 result)
{
	fence();
	board_write(start, value);
	value = board_read(result);
	fence();
	return value;
}

bool board_dma(enum board_direction direction, void *local, __u64 host, __u32 size)
{
	board_write64(BOARD_DMA_HOST_LO, host);
	board_write(BOARD_DMA_LOCAL, (size_t)local);
	board_write(BOARD_DMA_SIZE, size);
	return start_and_wait(BOARD_DMA_START, direction, BOARD_DMA_RESULT) == QNPU_FAULT_NONE;
}

enum qnpu_fault board_run(__u32 unit, const struct qnpu_cmd *cmd)
{
	board_write(BOARD_UNIT_COMMAND, (size_t)cmd);
	return start_and_wait(BOARD_UNIT_START, unit, BOARD_UNIT_RESULT);
}
