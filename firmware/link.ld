/* SPDX-License-Identifier: MIT */
/* The addresses are those of board.h. */
ENTRY(_start)

MEMORY {
	sram (rwx) : ORIGIN = 0, LENGTH = 256K
}

board_registers = 0x40000000;

SECTIONS {
	.text : { KEEP(*(.text.start)) *(.text*) } > sram
	.rodata : { *(.rodata* .srodata*) } > sram
	.data : { *(.data* .sdata*) } > sram
	.bss (NOLOAD) : ALIGN(4K) { *(.bss* .sbss*) } > sram
	.stack (NOLOAD) : ALIGN(16) { . += 8K; stack_top = .; } > sram
}
