/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The one command validator, compiled into the driver, the firmware and the runtime. It needs no
 * C library and no 64-bit division. These declarations are not installed, and may change.
 */
#ifndef QNPU_VALIDATE_H
#define QNPU_VALIDATE_H

#include "qnpu_cmd.h"

/* Limits of the reference card, which the emulator shares so that both split work alike. */
#define QNPU_REF_MAX_COMMANDS 256
#define QNPU_REF_MAX_SLOTS 64
#define QNPU_REF_MAX_WORK (1ull << 31)

/* Those in the parameters included. */
#define QNPU_ALL_OPERANDS (QNPU_IN4 + 1)

struct qnpu_slot_info {
	__u64 size;
	__u32 flags; /* QNPU_SLOT_* */
};

/* The state of checking one job. */
struct qnpu_validator {
	const struct qnpu_slot_info *slots;
	__u32 slot_count;
	__u32 caps; /* QNPU_CAP_* */
	__u64 work_left; /* starts at the device's limit; each accepted command lowers it */
	int operand; /* after a refusal, the operand at fault, or -1 */
};

#define QNPU_BOX_AXES 4

/* The elements that a command may touch in one operand: channels, rows, columns and matrices. */
struct qnpu_box {
	__u32 extent[QNPU_BOX_AXES];
	__s64 stride[QNPU_BOX_AXES];
};

/* What an operand's rows and columns run over. */
enum qnpu_axes {
	QNPU_AXES_ABSENT,
	QNPU_AXES_ROWS_COLS,
	QNPU_AXES_ROWS_DEPTH,
	QNPU_AXES_COLS_DEPTH,
	QNPU_AXES_COLS_BLOCKS,
	QNPU_AXES_IMAGE, /* under a qnpu_window */
	QNPU_AXES_PATCHES, /* an image under a qnpu_sweep; each column sees all its channels */
	QNPU_AXES_CHANNELS, /* the same, with one channel for each column */
};

/* Checks the next command of a job. @cmd must be a copy that nobody else can change. */
enum qnpu_cmd_error qnpu_cmd_validate(struct qnpu_validator *v, const struct qnpu_cmd *cmd);

/* These take any values. An operand that the opcode has no room for is an absent one. */
const struct qnpu_operand *qnpu_cmd_operand(const struct qnpu_cmd *cmd, unsigned int index);
__u32 qnpu_function_params(__u32 kind); /* how many it uses of alpha and beta */
const char *qnpu_cmd_error_text(__u32 error);
const char *qnpu_cmd_name(const struct qnpu_cmd *cmd);
__u32 qnpu_dtype_size(__u32 dtype); /* 0 if unknown */
__u64 qnpu_cmd_work(const struct qnpu_cmd *cmd); /* saturates instead of wrapping */

/* These take a command whose opcode is known. qnpu_cmd_unit() gives the unit's QNPU_CAP_* bit. */
__u32 qnpu_cmd_unit(const struct qnpu_cmd *cmd);
__u32 qnpu_cmd_needs(const struct qnpu_cmd *cmd); /* all the QNPU_CAP_* bits that it takes */
enum qnpu_axes qnpu_operand_axes(const struct qnpu_cmd *cmd, unsigned int index);
struct qnpu_box qnpu_operand_box(const struct qnpu_cmd *cmd, unsigned int index);

/* The weights in one element. */
static inline __u32 qnpu_dtype_lanes(__u32 dtype)
{
	return dtype == QNPU_DTYPE_E2M1_X2 || dtype == QNPU_DTYPE_INT4_X2 ? 2 : 1;
}

/* MATVEC's activation as a function. */
static inline struct qnpu_function qnpu_activation_function(__u32 activation)
{
	const __u32 infinity = 0x7f800000;

	if (activation == QNPU_ACTIVATION_RELU)
		return (struct qnpu_function){ QNPU_FN_CLAMP, 0, infinity, 0 };
	return (struct qnpu_function){ .kind = activation ? QNPU_FN_SIGMOID : QNPU_FN_IDENTITY };
}

static inline struct qnpu_function qnpu_epilogue_function(const struct qnpu_epilogue *epilogue)
{
	return (struct qnpu_function){ epilogue->activation, epilogue->alpha, epilogue->beta, 0 };
}

static inline void qnpu_epilogue_set_function(struct qnpu_epilogue *epilogue,
					      struct qnpu_function f)
{
	epilogue->activation = f.kind;
	epilogue->alpha = f.alpha;
	epilogue->beta = f.beta;
}

/* For an opcode that has a sweep. */
static inline const struct qnpu_sweep *qnpu_cmd_sweep(const struct qnpu_cmd *cmd)
{
	return cmd->opcode == QNPU_OP_POOL ? &cmd->param.pool.sweep : &cmd->param.layer.sweep;
}

/*
 * A COPY from slot 1 to slot 0, of as many of the @size bytes at @offset as one job should take.
 * It moves `cols` words of 4 bytes, and both arguments are multiples of that.
 */
struct qnpu_cmd qnpu_cmd_transfer(__u64 offset, __u64 size, __u64 max_work);

#endif /* QNPU_VALIDATE_H */
