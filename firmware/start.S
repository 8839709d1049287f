/* SPDX-License-Identifier: MIT */
/* The entry point, and the two routines that the compiler expects of any C library. */

	.section .text.start, "ax"
	.globl	_start
/* A reset leaves SRAM zero, so .bss needs no clearing. */
_start:
	la	sp, stack_top
	call	firmware_start
1:	call	firmware_poll
	wfi
	j	1b

	.text
	.globl	memset
memset:
	mv	t0, a0
	add	a2, a2, a0
	or	t1, a0, a2
	andi	t1, t1, 3
	or	t1, t1, a1
	bnez	t1, 2f
	/* Whole words of zero, which is what clearing a struct needs. */
1:	beq	t0, a2, 3f
	sw	zero, 0(t0)
	addi	t0, t0, 4
	j	1b
2:	beq	t0, a2, 3f
	sb	a1, 0(t0)
	addi	t0, t0, 1
	j	2b
3:	ret

	.globl	memcpy
memcpy:
	mv	t0, a0
	add	a2, a2, a0
1:	beq	t0, a2, 2f
	lbu	t1, 0(a1)
	sb	t1, 0(t0)
	addi	t0, t0, 1
	addi	a1, a1, 1
	j	1b
2:	ret
