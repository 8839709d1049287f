/* SPDX-License-Identifier: MIT */
/* Plain commands for the tests of the card. */
#ifndef TESTS_COMMANDS_H
#define TESTS_COMMANDS_H

#include <qnpu_cmd.h>

/* Stores @bits in the first @count bfloat16 elements of slot 0. */
static inline struct qnpu_cmd fill_command(__u32 count, __u16 bits)
{
	return (struct qnpu_cmd){
		.opcode = QNPU_OP_FILL,
		.rows = 1,
		.cols = count,
		.operand[QNPU_OUT] = { .dtype = QNPU_DTYPE_BF16, .stride = { 0, 1 } },
		.param.fill.bits = bits,
	};
}

/* Squares them in place. */
static inline struct qnpu_cmd square_command(__u32 count)
{
	struct qnpu_cmd cmd = fill_command(count, 0);

	cmd.opcode = QNPU_OP_MUL;
	cmd.operand[QNPU_IN0] = cmd.operand[QNPU_OUT];
	cmd.operand[QNPU_IN1] = cmd.operand[QNPU_OUT];
	return cmd;
}

#endif /* TESTS_COMMANDS_H */
