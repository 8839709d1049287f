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
/* These four came with interface 1.1. */
#define QNPU_CAP_BATCH (1u << 5) /* QNPU_CMD_BATCH */
#define QNPU_CAP_CONV (1u << 6) /* the bfloat16 unit also has CONV and DEPTHWISE */
#define QNPU_CAP_VECTOR (1u << 7) /* the vector unit */
#define QNPU_CAP_NARROW (1u << 8) /* the bfloat16 unit also has LINEAR, for narrow weights */
/* These two came with interface 1.2. */
#define QNPU_CAP_MEMORY (1u << 9) /* buffers can lie in the card's own memory */
#define QNPU_CAP_WEIGHTS_IN1 (1u << 10) /* MATVEC treats its factors apart: weights belong in in1 */

/**
 * enum qnpu_opcode - what a command computes, for each row r and column c of its output
 * @QNPU_OP_COPY: out[r][c] = in0[r][c], bit for bit. With QNPU_CMD_WINDOW, see qnpu_window.
 * @QNPU_OP_FILL: out[r][c] = fill.bits
 * @QNPU_OP_MUL: out[r][c] = in0[r][c] * in1[r][c]
 * @QNPU_OP_PERIODIC: out[r][c] = tcos(in0[r][c]) * in1[r][c]
 * @QNPU_OP_MATVEC: out[r][c] = activation(scale * sum(in0[r][k] * in1[c][k]) + in2[r][c]), with
 *	k below depth. in0 is a batch of vectors, in1 the matrix, and in2 an optional addend.
 *	in0 and in1 are bfloat16; out and in2 are bfloat16 or float32.
 * @QNPU_OP_LINEAR: MATVEC's sums, finished as qnpu_epilogue says. in1 may be of a narrow type,
 *	and have scales; see qnpu_narrow.
 * @QNPU_OP_CONV: the same for bfloat16 weights, with row r of in0 replaced by the window at
 *	position r of an image; see qnpu_sweep. k counts through (ky, kx, channel), the last fastest.
 * @QNPU_OP_DEPTHWISE: the same, but column c sees only channel c, and k counts through (ky, kx)
 * @QNPU_OP_SF_ADD: out[r][c] = in0[r][c] + in1[r][c]
 * @QNPU_OP_SF_SUB: out[r][c] = in0[r][c] - in1[r][c]
 * @QNPU_OP_SF_MUL: out[r][c] = in0[r][c] * in1[r][c] + in2[r][c]; in2 is optional
 * @QNPU_OP_SF_DIV: out[r][c] = in0[r][c] / in1[r][c]. x / 0 is the limit with the sign of x, and
 *	counts as QNPU_EVENT_DIV0 alone. 0 / 0 is 0, and QNPU_EVENT_INVALID.
 * @QNPU_OP_SF_SQRT: out[r][c] = sqrt(in0[r][c]). A negative gives 0, and QNPU_EVENT_INVALID.
 * @QNPU_OP_SF_MATVEC: out[r][c] = sum(in0[r][k] * in1[c][k]) + in2[r][c], with k below depth.
 *	in2 is optional, and so is in1, whose elements are then all exactly 1. out and in2 may be
 *	QNPU_DTYPE_SF64, which carries a sum from one command to the next with no rounding.
 * @QNPU_OP_MAP: out[r][c] = function(in0[r][c]), or function(in0[r][c], in1[r][c])
 * @QNPU_OP_SOFTMAX: out[r][c] = y[c] * in1[r][c] + in2[r][c], where y is the softmax of row r of
 *	in0. in1 and in2 are optional.
 * @QNPU_OP_LAYER_NORM: the same with y = (x - mean) / sqrt(variance + epsilon), for the row x
 * @QNPU_OP_RMS_NORM: the same with y = x / sqrt(mean of squares + epsilon)
 * @QNPU_OP_POOL: out[r][c] = the largest value, or the mean, of channel c in the window at
 *	position r of the image in0. depth is the window's area.
 *
 * The bfloat16 unit computes in float32, keeps subnormals, and rounds each result once, to
 * nearest with ties to even. A NaN result is stored as 0x7fc0 (0x7fc00000 in float32). So does the
 * vector unit, which has the opcodes 0x40 to 0x5f. Each of its operands is bfloat16 or float32.
 * LINEAR, CONV and DEPTHWISE may take subnormals as zero, unless they are stepwise or narrow.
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
	QNPU_OP_LINEAR = 0x13,
	QNPU_OP_CONV = 0x14,
	QNPU_OP_DEPTHWISE = 0x15,
	QNPU_OP_SF_ADD = 0x20,
	QNPU_OP_SF_SUB = 0x21,
	QNPU_OP_SF_MUL = 0x22,
	QNPU_OP_SF_DIV = 0x23,
	QNPU_OP_SF_SQRT = 0x24,
	QNPU_OP_SF_MATVEC = 0x25,
	QNPU_OP_MAP = 0x40,
	QNPU_OP_SOFTMAX = 0x41,
	QNPU_OP_LAYER_NORM = 0x42,
	QNPU_OP_RMS_NORM = 0x43,
	QNPU_OP_POOL = 0x44,
};

/*
 * The bfloat16 unit: round tcos and each product to bfloat16, and sum from zero in rising k. The
 * bits are then the same on every device with an exact cosine, unless the activation needs an
 * exponential. Without this flag the order of a sum is the device's choice.
 */
#define QNPU_CMD_STEPWISE (1u << 0)
/* COPY: gather convolution patches, as the window parameters describe. */
#define QNPU_CMD_WINDOW (1u << 1)
/* Any opcode: compute `batch` matrices, each operand moving by its batch stride between them. */
#define QNPU_CMD_BATCH (1u << 2)

enum qnpu_dtype {
	QNPU_DTYPE_NONE = 0, /* the operand is absent, and all its bytes are zero */
	QNPU_DTYPE_BF16 = 1,
	QNPU_DTYPE_F32 = 2,
	QNPU_DTYPE_SF16 = 3, /* a signed 16-bit k that stands for k / 2^15 */
	QNPU_DTYPE_SF64 = 4, /* a signed 64-bit k that stands for k / 2^30; for SF_MATVEC only */
	/* LINEAR's weights. An element of an X2 type is a byte with two, the even k in its low half. */
	QNPU_DTYPE_E4M3FN = 5,
	QNPU_DTYPE_E5M2 = 6,
	QNPU_DTYPE_INT8 = 7,
	QNPU_DTYPE_E2M1_X2 = 8,
	QNPU_DTYPE_INT4_X2 = 9,
	/* LINEAR's scales, besides float32. */
	QNPU_DTYPE_E8M0 = 10, /* a byte e that stands for 2^(e - 127); 255 is NaN */
	QNPU_DTYPE_F32_X2 = 11, /* a scale, and then a zero point */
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
 * @pad: zero. With QNPU_CMD_BATCH it is instead the batch stride, a signed number of elements from
 *	one matrix to the next. It keeps its name and type for the programs that set it.
 * @offset: bytes from the start of the buffer to element [0][0]; a multiple of the element size
 * @stride: elements from one row, and from one column, to the next. Either may be negative, and
 *	0 broadcasts an input.
 *
 * Output rows must not interleave: the longer stride has to step over the whole extent of the
 * shorter one. In a batch, each of the three strides has to step over all that the shorter ones
 * span. An input in the output's slot must lie wholly before or after the output, or be the very
 * same matrices and be read element for element (so not a product's factors, nor an image). If two
 * slots share memory where a command writes, the values are unspecified, but no access leaves the
 * buffers.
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

/* Of x, or of x and y. Each gives NaN for a NaN. */
enum qnpu_function_kind {
	QNPU_FN_IDENTITY = 0,
	QNPU_FN_CLAMP = 1, /* x, raised to alpha and then lowered to beta */
	QNPU_FN_LEAKY_RELU = 2, /* alpha * x if x is negative, and else x */
	QNPU_FN_SIGMOID = 3,
	QNPU_FN_HARD_SIGMOID = 4, /* alpha * x + beta, clamped to [0, 1] */
	QNPU_FN_HARD_SWISH = 5, /* x times the hard sigmoid with alpha 1/6 and beta 1/2 */
	QNPU_FN_SILU = 6, /* x * sigmoid(x) */
	QNPU_FN_TANH = 7,
	QNPU_FN_GELU = 8, /* x * (1 + erf(x / sqrt(2))) / 2 */
	QNPU_FN_GELU_TANH = 9, /* x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2 */
	/* Kinds from 0x80 on take y, and are for MAP only. */
	QNPU_FN_ADD = 0x80,
	QNPU_FN_SUB = 0x81,
	QNPU_FN_MUL = 0x82,
	QNPU_FN_DIV = 0x83,
};

/**
 * struct qnpu_function - parameters of MAP
 * @kind: enum qnpu_function_kind
 * @alpha: the bits of a float32; zero unless the kind names it
 * @beta: the same
 * @pad: zero
 */
struct qnpu_function {
	__u32 kind;
	__u32 alpha;
	__u32 beta;
	__u32 pad;
};

/**
 * struct qnpu_epilogue - out[r][c] = activation(scale * sum + in2[r][c] + in3[r][c]), in this order
 * @in3: a second addend. Like in2, it is optional, and bfloat16 or float32.
 * @scale: the bits of a float32
 * @activation: enum qnpu_function_kind, for a function of one value
 * @alpha: as in qnpu_function
 * @beta: the same
 */
struct qnpu_epilogue {
	struct qnpu_operand in3;
	__u32 scale;
	__u32 activation;
	__u32 alpha;
	__u32 beta;
};

/**
 * struct qnpu_narrow - the scales of LINEAR's weights
 * @in4: optional, and only for narrow weights. The weight is then (in1[c][k] - zero) * scale, with
 *	both from in4[c][k / block]. QNPU_CMD_STEPWISE rounds it to bfloat16; otherwise a device may.
 * @block: weights that share a scale; even for an X2 type, and zero if there is no @in4
 * @pad: zero
 */
struct qnpu_narrow {
	struct qnpu_operand in4;
	__u32 block;
	__u32 pad[3];
};

/**
 * struct qnpu_sweep - how a window moves over the image in0, for CONV, DEPTHWISE and POOL
 * @size: height and width of the image, whose strides are those of in0
 * @kernel: height and width of the window
 * @step: how far the window moves from one position to the next
 * @dilation: distance between the window's taps
 * @origin: where the first tap of position (0, 0) lies; minus the padding
 * @positions_per_row: width of the grid of positions
 * @first_position: the position of output row 0
 *
 * A pixel's channels lie next to each other. CONV's image has depth / (kernel[0] * kernel[1]) of
 * them, and the others have one for each column. Tap (ky, kx) of position (py, px) lies at
 *
 *	y = origin[0] + py * step[0] + ky * dilation[0]
 *
 * and x likewise. A product takes a pixel outside the image as zeros. Counts are from 1 to
 * QNPU_WINDOW_MAX.
 */
struct qnpu_sweep {
	__u32 size[2];
	__u32 kernel[2];
	__u32 step[2];
	__u32 dilation[2];
	__s32 origin[2];
	__u32 positions_per_row;
	__u32 first_position;
};

/**
 * struct qnpu_layer - parameters of LINEAR, CONV and DEPTHWISE
 * @narrow: for LINEAR
 * @sweep: for the other two
 * @epilogue: what becomes of each sum
 */
struct qnpu_layer {
	__extension__ union {
		struct qnpu_narrow narrow;
		struct qnpu_sweep sweep;
	};
	struct qnpu_epilogue epilogue;
};

enum qnpu_pooling {
	QNPU_POOL_MAX = 0, /* minus infinity if no pixel exists, and NaN if any is */
	QNPU_POOL_MEAN = 1, /* of the pixels that exist */
	QNPU_POOL_MEAN_PADDED = 2, /* their sum, over the window's area */
};

/**
 * struct qnpu_pool - parameters of POOL
 * @sweep: the windows
 * @kind: enum qnpu_pooling
 * @pad: zero
 */
struct qnpu_pool {
	struct qnpu_sweep sweep;
	__u32 kind;
	__u32 pad;
};

/**
 * struct qnpu_norm - parameters of LAYER_NORM and RMS_NORM
 * @epsilon: the bits of a float32
 * @pad: zero
 */
struct qnpu_norm {
	__u32 epsilon;
	__u32 pad;
};

union qnpu_param {
	__u8 bytes[96];
	struct qnpu_fill fill;
	struct qnpu_matvec matvec;
	struct qnpu_window window;
	struct qnpu_layer layer;
	struct qnpu_function function;
	struct qnpu_norm norm;
	struct qnpu_pool pool;
};

/* The first four are indices into qnpu_cmd.operand. The others lie in struct qnpu_layer. */
enum qnpu_operand_index {
	QNPU_OUT = 0,
	QNPU_IN0 = 1,
	QNPU_IN1 = 2,
	QNPU_IN2 = 3,
	QNPU_IN3 = 4,
	QNPU_IN4 = 5,
};

#define QNPU_MAX_OPERANDS 4

/**
 * struct qnpu_cmd - one command
 * @opcode: enum qnpu_opcode
 * @flags: QNPU_CMD_*
 * @rows: rows of the output; at least 1
 * @cols: columns of the output; at least 1
 * @depth: terms in each sum, at least 1; zero for a command that sums nothing
 * @pad: zero, but for @batch
 * @batch: with QNPU_CMD_BATCH the number of matrices, at least 1; otherwise zero
 * @operand: the output and the inputs
 * @param: the opcode's parameters, and zeros after them
 *
 * A command's work is QNPU_WORK_PER_ELEMENT for each element of each operand, plus rows * cols *
 * depth. An image counts an element each time that a window covers it, padding included. In a batch
 * each matrix costs that, and QNPU_WORK_PER_MATRIX. A device limits the total work of a job, so
 * that a valid job never looks like a hang.
 */
struct qnpu_cmd {
	__u16 opcode;
	__u16 flags;
	__u32 rows;
	__u32 cols;
	__u32 depth;
	__extension__ union {
		__u64 pad[2];
		__u32 batch;
	};
	struct qnpu_operand operand[QNPU_MAX_OPERANDS];
	union qnpu_param param;
};

#define QNPU_WORK_PER_ELEMENT 32
#define QNPU_WORK_PER_MATRIX 4096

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
