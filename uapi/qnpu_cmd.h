/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The commands that a qnpu card executes.
 *
 * Rules for change: a command is 256 bytes for ever. Opcodes, flags, data types, events and
 * error codes are only added. Every byte that a command does not use must be zero, so that a
 * later version can give it a meaning in which zero is today's behaviour. All fields are
 * little-endian.
 *
 * A job is a table of buffer slots and a list of commands. The commands run in order, and each
 * sees all that the earlier ones wrote. No state passes from one to the next except in buffers.
 */
#ifndef QNPU_CMD_H
#define QNPU_CMD_H

#include <linux/types.h>

/* What a device can do. */
#define QNPU_CAP_DMA (1u << 0) /* COPY and FILL */
#define QNPU_CAP_BF16 (1u << 1) /* MUL, PERIODIC and MATVEC */
#define QNPU_CAP_SF16 (1u << 2) /* the saturating fixed-point unit */
#define QNPU_CAP_EVENTS (1u << 3) /* counts numeric events; if clear, all counts read 0 */
#define QNPU_CAP_EXACT_COS (1u << 4) /* tcos is the cosine, not just 2*pi-periodic */

/**
 * enum qnpu_opcode - what a command computes, for each row r and column c of its output
 *
 * @QNPU_OP_COPY: out[r][c] = in0[r][c], bit for bit. With QNPU_CMD_WINDOW, see qnpu_window.
 * @QNPU_OP_FILL: out[r][c] = fill.bits
 * @QNPU_OP_MUL: out[r][c] = in0[r][c] * in1[r][c]
 * @QNPU_OP_PERIODIC: out[r][c] = tcos(in0[r][c]) * in1[r][c]
 * @QNPU_OP_MATVEC: out[r][c] = activation(scale * sum(in0[r][k] * in1[c][k]) + in2[r][c]), with
 *	k below depth. in0 is a batch of vectors, in1 the matrix, and in2 an optional addend.
 *	in0 and in1 are bfloat16; out and in2 are bfloat16 or float32.
 * @QNPU_OP_SF_ADD: out[r][c] = in0[r][c] + in1[r][c]
 * @QNPU_OP_SF_SUB: out[r][c] = in0[r][c] - in1[r][c]
 * @QNPU_OP_SF_MUL: out[r][c] = in0[r][c] * in1[r][c] + in2[r][c]; in2 is optional
 * @QNPU_OP_SF_DIV: out[r][c] = in0[r][c] / in1[r][c]. x / 0 is the limit with the sign of x, and
 *	counts as QNPU_EVENT_DIV0 alone. 0 / 0 is 0, and QNPU_EVENT_INVALID.
 * @QNPU_OP_SF_SQRT: out[r][c] = sqrt(in0[r][c]). A negative gives 0, and QNPU_EVENT_INVALID.
 * @QNPU_OP_SF_MATVEC: out[r][c] = sum(in0[r][k] * in1[c][k]) + in2[r][c], with k below depth.
 *	in2 is optional, and so is in1, whose elements are then all exactly 1. out and in2 may be
 *	QNPU_DTYPE_SF64, which carries a sum from one command to the next with no rounding.
 *
 * The bfloat16 unit computes in float32, keeps subnormals, and rounds each result once, to
 * nearest with ties to even. A NaN result is stored as 0x7fc0 (0x7fc00000 in float32).
 *
 * Opcodes 0x20 to 0x3f belong to the sf16 unit. It takes the exact result, rounds it once, to
 * nearest with ties towards plus infinity, and clamps it to the range of sf16. Each result that
 * this clamping changes is one QNPU_EVENT_SATURATED. Sums are made in 64 bits, and wrap there.
 */
enum qnpu_opcode {
	QNPU_OP_COPY = 0x01,
	QNPU_OP_FILL = 0x02,
	QNPU_OP_MUL = 0x10,
	QNPU_OP_PERIODIC = 0x11,
	QNPU_OP_MATVEC = 0x12,
	QNPU_OP_SF_ADD = 0x20,
	QNPU_OP_SF_SUB = 0x21,
	QNPU_OP_SF_MUL = 0x22,
	QNPU_OP_SF_DIV = 0x23,
	QNPU_OP_SF_SQRT = 0x24,
	QNPU_OP_SF_MATVEC = 0x25,
};

/*
 * MUL, PERIODIC, MATVEC: round tcos and each product to bfloat16, and sum from zero in rising k.
 * The bits are then the same on every device with an exact cosine, a sigmoid's aside. Without this
 * flag the order of a sum is the device's choice.
 */
#define QNPU_CMD_STEPWISE (1u << 0)
/* COPY: gather convolution patches, as the window parameters describe. */
#define QNPU_CMD_WINDOW (1u << 1)

enum qnpu_dtype {
	QNPU_DTYPE_NONE = 0, /* the operand is absent, and all its bytes are zero */
	QNPU_DTYPE_BF16 = 1,
	QNPU_DTYPE_F32 = 2,
	QNPU_DTYPE_SF16 = 3, /* a signed 16-bit k that stands for k / 2^15 */
	QNPU_DTYPE_SF64 = 4, /* a signed 64-bit k that stands for k / 2^30; for SF_MATVEC only */
};

enum qnpu_activation {
	QNPU_ACTIVATION_NONE = 0,
	QNPU_ACTIVATION_RELU = 1, /* negative values become +0; NaN stays NaN */
	QNPU_ACTIVATION_SIGMOID = 2,
};

/* Numeric events, counted per job and per context. Event e has bit (1 << e) in a mask. */
enum qnpu_event {
	QNPU_EVENT_SATURATED = 0, /* an sf16 result was clamped */
	QNPU_EVENT_DIV0 = 1, /* a nonzero sf16 value was divided by zero */
	QNPU_EVENT_INVALID = 2, /* a NaN was stored, or an sf16 result is undefined */
	QNPU_EVENT_OVERFLOW = 3, /* an infinity was stored */
	QNPU_EVENT_CLIPPED = 4, /* a value left an analog converter's range */
};

/* Length of every array of event counts; entries that no event names are zero. */
#define QNPU_MAX_EVENTS 8

/* Commands may write to this slot. */
#define QNPU_SLOT_WRITE (1u << 0)

/**
 * struct qnpu_operand - a matrix within a buffer
 * @slot: index into the job's table of buffers
 * @dtype: enum qnpu_dtype
 * @pad: zero
 * @offset: bytes from the start of the buffer to element [0][0]; a multiple of the element size
 * @stride: elements from one row, and from one column, to the next. Either may be negative, and
 *	0 broadcasts an input.
 *
 * Output rows must not interleave: the longer stride has to step over the whole extent of the
 * shorter one. An input in the output's slot must lie wholly before or after the output, or be
 * the very same matrix and be read element for element (so not MATVEC's factors, nor a window's
 * image). If two slots share memory where a command writes, the values are unspecified, but no
 * access leaves the buffers.
 */
struct qnpu_operand {
	__u16 slot;
	__u16 dtype;
	__u32 pad;
	__u64 offset;
	__s64 stride[2];
};

/**
 * struct qnpu_fill - parameters of FILL
 * @bits: the element to store, in the low bits; the bits above it are zero
 */
struct qnpu_fill {
	__u64 bits;
};

/**
 * struct qnpu_matvec - parameters of MATVEC
 * @scale: the bits of a float32; QNPU_SCALE_ONE leaves the sum as it is
 * @activation: enum qnpu_activation
 */
struct qnpu_matvec {
	__u32 scale;
	__u32 activation;
};

#define QNPU_SCALE_ONE 0x3f800000u

/**
 * struct qnpu_window - parameters of COPY with QNPU_CMD_WINDOW
 * @channel_stride: elements from one channel of the image to the next
 * @channels: channels of the image
 * @size: height and width of the image, whose strides are those of in0
 * @kernel: height and width of the window
 * @step: how far the window moves from one position to the next
 * @dilation: distance between the window's taps; negative to mirror the window
 * @origin: where the first tap of position (0, 0) lies; minus the padding
 * @spacing: distance between the image's pixels, with zeros between them; 1 for a dense image
 * @positions_per_row: width of the grid of positions
 * @first_tap: the tap of output row 0
 * @first_position: the position of output column 0
 *
 * Taps count through (channel, ky, kx) and positions through (py, px), the last fastest. Output
 * row r is tap first_tap + r, and column c is position first_position + c. With
 *
 *	y = origin[0] + py * step[0] + ky * dilation[0]
 *
 * and x likewise, the element is image[channel][y / spacing[0]][x / spacing[1]] if both divisions
 * are exact and the pixel exists, and zero otherwise. Counts are from 1 to QNPU_WINDOW_MAX, which
 * also bounds the magnitude of @dilation.
 */
struct qnpu_window {
	__s64 channel_stride;
	__u32 channels;
	__u32 size[2];
	__u32 kernel[2];
	__u32 step[2];
	__s32 dilation[2];
	__s32 origin[2];
	__u32 spacing[2];
	__u32 positions_per_row;
	__u32 first_tap;
	__u32 first_position;
};

#define QNPU_WINDOW_MAX (1 << 30)

union qnpu_param {
	__u8 bytes[96];
	struct qnpu_fill fill;
	struct qnpu_matvec matvec;
	struct qnpu_window window;
};

/* Indices into qnpu_cmd.operand. */
enum qnpu_operand_index {
	QNPU_OUT = 0,
	QNPU_IN0 = 1,
	QNPU_IN1 = 2,
	QNPU_IN2 = 3,
};

#define QNPU_MAX_OPERANDS 4

/**
 * struct qnpu_cmd - one command
 * @opcode: enum qnpu_opcode
 * @flags: QNPU_CMD_*
 * @rows: rows of the output; at least 1
 * @cols: columns of the output; at least 1
 * @depth: terms in each sum, at least 1; zero for a command that sums nothing
 * @pad: zero
 * @operand: the output and the inputs
 * @param: the opcode's parameters, and zeros after them
 *
 * A command's work is QNPU_WORK_PER_ELEMENT for each element of each operand (a window's image
 * counts as the output does), plus rows * cols * depth. A device limits the total work of a job,
 * so that a valid job never looks like a hang.
 */
struct qnpu_cmd {
	__u16 opcode;
	__u16 flags;
	__u32 rows;
	__u32 cols;
	__u32 depth;
	__u64 pad[2];
	struct qnpu_operand operand[QNPU_MAX_OPERANDS];
	union qnpu_param param;
};

#define QNPU_WORK_PER_ELEMENT 32

/* Why a command was refused. */
enum qnpu_cmd_error {
	QNPU_CMD_OK = 0,
	QNPU_CMD_BAD_OPCODE = 1,
	QNPU_CMD_NO_UNIT = 2,
	QNPU_CMD_BAD_FLAGS = 3,
	QNPU_CMD_BAD_PAD = 4,
	QNPU_CMD_BAD_SHAPE = 5,
	QNPU_CMD_BAD_PARAM = 6,
	QNPU_CMD_BAD_DTYPE = 7,
	QNPU_CMD_BAD_SLOT = 8,
	QNPU_CMD_MISALIGNED = 9,
	QNPU_CMD_OUT_OF_BOUNDS = 10,
	QNPU_CMD_READ_ONLY = 11,
	QNPU_CMD_OVERLAP = 12,
	QNPU_CMD_TOO_MUCH_WORK = 13,
};

#endif /* QNPU_CMD_H */
