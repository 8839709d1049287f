// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "qnpu_validate.h"

#ifdef __KERNEL__
#include <linux/kernel.h>
#else
#include <stdbool.h>
#include <stddef.h>
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#endif

#define SATURATED (~0ull)

#define NONE (1u << QNPU_DTYPE_NONE)
#define BF16 (1u << QNPU_DTYPE_BF16)
#define F32 (1u << QNPU_DTYPE_F32)
#define SF16 (1u << QNPU_DTYPE_SF16)
#define SF64 (1u << QNPU_DTYPE_SF64)
#define ANY (BF16 | F32 | SF16)
#define REAL (BF16 | F32)
#define NARROW                                                                     \
	(1u << QNPU_DTYPE_E4M3FN | 1u << QNPU_DTYPE_E5M2 | 1u << QNPU_DTYPE_INT8 | \
	 1u << QNPU_DTYPE_E2M1_X2 | 1u << QNPU_DTYPE_INT4_X2)
#define SCALE (F32 | 1u << QNPU_DTYPE_E8M0 | 1u << QNPU_DTYPE_F32_X2)

struct operand_rule {
	__u8 axes; /* enum qnpu_axes */
	__u16 dtypes; /* a mask; with NONE in it, the operand is optional */
};

struct rule {
	const char *name;
	__u16 opcode;
	__u16 variant; /* flags that select this row */
	__u16 flags; /* other flags that it allows, besides QNPU_CMD_BATCH */
	__u32 unit; /* the QNPU_CAP_* bit of the unit that runs it */
	__u32 needs; /* a capability that a device must have besides that unit */
	bool sums;
	bool same_dtype;
	struct operand_rule operand[QNPU_ALL_OPERANDS];
	__u8 param_size;
	bool (*param_ok)(const struct qnpu_cmd *cmd);
};

/* Bytes from @start up to, but not including, @end. */
struct span {
	__u64 start;
	__u64 end;
};

/* All size arithmetic saturates, and no buffer or work limit is as large as SATURATED. */
static __u64 add(__u64 a, __u64 b)
{
	return a + b < a ? SATURATED : a + b;
}

static __u64 mul(__u64 a, __u64 b)
{
	__u64 product;

	return __builtin_mul_overflow(a, b, &product) ? SATURATED : product;
}

static __u64 magnitude(__s64 value)
{
	return value < 0 ? -(__u64)value : (__u64)value;
}

static bool all_zero(const void *data, unsigned int size)
{
	const __u8 *bytes = data;

	for (unsigned int i = 0; i < size; i++)
		if (bytes[i])
			return false;
	return true;
}

static bool fill_ok(const struct qnpu_cmd *cmd)
{
	__u32 size = qnpu_dtype_size(cmd->operand[QNPU_OUT].dtype);

	return all_zero(cmd->param.bytes + size, sizeof(struct qnpu_fill) - size);
}

static bool matvec_ok(const struct qnpu_cmd *cmd)
{
	return cmd->param.matvec.activation <= QNPU_ACTIVATION_SIGMOID;
}

static bool window_count_ok(__u32 count)
{
	return count >= 1 && count <= QNPU_WINDOW_MAX;
}

static bool window_ok(const struct qnpu_cmd *cmd)
{
	const struct qnpu_window *w = &cmd->param.window;
	__u64 taps = mul(w->channels, mul(w->kernel[0], w->kernel[1]));

	for (int i = 0; i < 2; i++)
		if (!window_count_ok(w->size[i]) || !window_count_ok(w->kernel[i]) ||
		    !window_count_ok(w->step[i]) || !window_count_ok(w->spacing[i]) ||
		    magnitude(w->dilation[i]) > QNPU_WINDOW_MAX)
			return false;

	return window_count_ok(w->channels) && window_count_ok(w->positions_per_row) &&
	       add(w->first_tap, cmd->rows) <= taps &&
	       add(w->first_position, cmd->cols) <= 1ull << 32;
}

__u32 qnpu_function_params(__u32 kind)
{
	if (kind == QNPU_FN_CLAMP || kind == QNPU_FN_HARD_SIGMOID)
		return 2;
	return kind == QNPU_FN_LEAKY_RELU;
}

static bool function_ok(const struct qnpu_function *f, bool binary)
{
	__u32 params = qnpu_function_params(f->kind);

	if ((params < 1 && f->alpha) || (params < 2 && f->beta))
		return false;
	return binary ? f->kind >= QNPU_FN_ADD && f->kind <= QNPU_FN_DIV :
			f->kind <= QNPU_FN_GELU_TANH;
}

static bool epilogue_ok(const struct qnpu_cmd *cmd)
{
	struct qnpu_function f = qnpu_epilogue_function(&cmd->param.layer.epilogue);

	return function_ok(&f, false);
}

static bool map_ok(const struct qnpu_cmd *cmd)
{
	return function_ok(&cmd->param.function, cmd->operand[QNPU_IN1].dtype != QNPU_DTYPE_NONE);
}

static bool linear_ok(const struct qnpu_cmd *cmd)
{
	const struct qnpu_narrow *narrow = &cmd->param.layer.narrow;
	__u32 dtype = cmd->operand[QNPU_IN1].dtype;

	if (!epilogue_ok(cmd) || !all_zero(narrow->pad, sizeof(narrow->pad)))
		return false;
	if (narrow->in4.dtype == QNPU_DTYPE_NONE)
		return !narrow->block;
	return dtype != QNPU_DTYPE_BF16 && narrow->block &&
	       !(narrow->block % qnpu_dtype_lanes(dtype));
}

static bool sweep_ok(const struct qnpu_cmd *cmd)
{
	const struct qnpu_sweep *s = qnpu_cmd_sweep(cmd);
	__u64 taps = mul(s->kernel[0], s->kernel[1]);

	for (int i = 0; i < 2; i++)
		if (!window_count_ok(s->size[i]) || !window_count_ok(s->kernel[i]) ||
		    !window_count_ok(s->step[i]) || !window_count_ok(s->dilation[i]))
			return false;

	if (cmd->opcode == QNPU_OP_CONV ? taps > cmd->depth || cmd->depth % (__u32)taps :
					  taps != cmd->depth)
		return false;
	return window_count_ok(s->positions_per_row) &&
	       add(s->first_position, cmd->rows) <= 1ull << 32;
}

static bool conv_ok(const struct qnpu_cmd *cmd)
{
	return sweep_ok(cmd) && epilogue_ok(cmd);
}

static bool pool_ok(const struct qnpu_cmd *cmd)
{
	return sweep_ok(cmd) && cmd->param.pool.kind <= QNPU_POOL_MEAN_PADDED;
}

/* clang-format off */
#define EACH(dtypes) { QNPU_AXES_ROWS_COLS, dtypes }

/* The first row that matches applies, so a variant stands before its plain form. */
static const struct rule rules[] = {
	{
		.name = "COPY", .opcode = QNPU_OP_COPY, .variant = QNPU_CMD_WINDOW,
		.unit = QNPU_CAP_DMA, .same_dtype = true,
		.operand = { EACH(ANY), { QNPU_AXES_IMAGE, ANY } },
		.param_size = sizeof(struct qnpu_window), .param_ok = window_ok,
	}, {
		.name = "COPY", .opcode = QNPU_OP_COPY,
		.unit = QNPU_CAP_DMA, .same_dtype = true,
		.operand = { EACH(ANY), EACH(ANY) },
	}, {
		.name = "FILL", .opcode = QNPU_OP_FILL,
		.unit = QNPU_CAP_DMA,
		.operand = { EACH(ANY) },
		.param_size = sizeof(struct qnpu_fill), .param_ok = fill_ok,
	}, {
		.name = "MUL", .opcode = QNPU_OP_MUL, .flags = QNPU_CMD_STEPWISE,
		.unit = QNPU_CAP_BF16,
		.operand = { EACH(BF16), EACH(BF16), EACH(BF16) },
	}, {
		.name = "PERIODIC", .opcode = QNPU_OP_PERIODIC, .flags = QNPU_CMD_STEPWISE,
		.unit = QNPU_CAP_BF16,
		.operand = { EACH(BF16), EACH(BF16), EACH(BF16) },
	}, {
		.name = "MATVEC", .opcode = QNPU_OP_MATVEC, .flags = QNPU_CMD_STEPWISE,
		.unit = QNPU_CAP_BF16, .sums = true,
		.operand = { EACH(REAL), { QNPU_AXES_ROWS_DEPTH, BF16 },
			     { QNPU_AXES_COLS_DEPTH, BF16 }, EACH(NONE | REAL) },
		.param_size = sizeof(struct qnpu_matvec), .param_ok = matvec_ok,
	}, {
		.name = "LINEAR", .opcode = QNPU_OP_LINEAR, .flags = QNPU_CMD_STEPWISE,
		.unit = QNPU_CAP_BF16, .needs = QNPU_CAP_NARROW, .sums = true,
		.operand = { EACH(REAL), { QNPU_AXES_ROWS_DEPTH, BF16 },
			     { QNPU_AXES_COLS_DEPTH, BF16 | NARROW }, EACH(NONE | REAL),
			     EACH(NONE | REAL), { QNPU_AXES_COLS_BLOCKS, NONE | SCALE } },
		.param_size = sizeof(struct qnpu_layer), .param_ok = linear_ok,
	}, {
		.name = "CONV", .opcode = QNPU_OP_CONV, .flags = QNPU_CMD_STEPWISE,
		.unit = QNPU_CAP_BF16, .needs = QNPU_CAP_CONV, .sums = true,
		.operand = { EACH(REAL), { QNPU_AXES_PATCHES, BF16 },
			     { QNPU_AXES_COLS_DEPTH, BF16 }, EACH(NONE | REAL), EACH(NONE | REAL) },
		.param_size = sizeof(struct qnpu_layer), .param_ok = conv_ok,
	}, {
		.name = "DEPTHWISE", .opcode = QNPU_OP_DEPTHWISE, .flags = QNPU_CMD_STEPWISE,
		.unit = QNPU_CAP_BF16, .needs = QNPU_CAP_CONV, .sums = true,
		.operand = { EACH(REAL), { QNPU_AXES_CHANNELS, BF16 },
			     { QNPU_AXES_COLS_DEPTH, BF16 }, EACH(NONE | REAL), EACH(NONE | REAL) },
		.param_size = sizeof(struct qnpu_layer), .param_ok = conv_ok,
	}, {
		.name = "SF_ADD", .opcode = QNPU_OP_SF_ADD,
		.unit = QNPU_CAP_SF16,
		.operand = { EACH(SF16), EACH(SF16), EACH(SF16) },
	}, {
		.name = "SF_SUB", .opcode = QNPU_OP_SF_SUB,
		.unit = QNPU_CAP_SF16,
		.operand = { EACH(SF16), EACH(SF16), EACH(SF16) },
	}, {
		.name = "SF_MUL", .opcode = QNPU_OP_SF_MUL,
		.unit = QNPU_CAP_SF16,
		.operand = { EACH(SF16), EACH(SF16), EACH(SF16), EACH(NONE | SF16) },
	}, {
		.name = "SF_DIV", .opcode = QNPU_OP_SF_DIV,
		.unit = QNPU_CAP_SF16,
		.operand = { EACH(SF16), EACH(SF16), EACH(SF16) },
	}, {
		.name = "SF_SQRT", .opcode = QNPU_OP_SF_SQRT,
		.unit = QNPU_CAP_SF16,
		.operand = { EACH(SF16), EACH(SF16) },
	}, {
		.name = "SF_MATVEC", .opcode = QNPU_OP_SF_MATVEC,
		.unit = QNPU_CAP_SF16, .sums = true,
		.operand = { EACH(SF16 | SF64), { QNPU_AXES_ROWS_DEPTH, SF16 },
			     { QNPU_AXES_COLS_DEPTH, NONE | SF16 }, EACH(NONE | SF16 | SF64) },
	}, {
		.name = "MAP", .opcode = QNPU_OP_MAP, .unit = QNPU_CAP_VECTOR,
		.operand = { EACH(REAL), EACH(REAL), EACH(NONE | REAL) },
		.param_size = offsetof(struct qnpu_function, pad), .param_ok = map_ok,
	}, {
		.name = "SOFTMAX", .opcode = QNPU_OP_SOFTMAX, .unit = QNPU_CAP_VECTOR,
		.operand = { EACH(REAL), EACH(REAL), EACH(NONE | REAL), EACH(NONE | REAL) },
	}, {
		.name = "LAYER_NORM", .opcode = QNPU_OP_LAYER_NORM, .unit = QNPU_CAP_VECTOR,
		.operand = { EACH(REAL), EACH(REAL), EACH(NONE | REAL), EACH(NONE | REAL) },
		.param_size = offsetof(struct qnpu_norm, pad),
	}, {
		.name = "RMS_NORM", .opcode = QNPU_OP_RMS_NORM, .unit = QNPU_CAP_VECTOR,
		.operand = { EACH(REAL), EACH(REAL), EACH(NONE | REAL), EACH(NONE | REAL) },
		.param_size = offsetof(struct qnpu_norm, pad),
	}, {
		.name = "POOL", .opcode = QNPU_OP_POOL, .unit = QNPU_CAP_VECTOR, .sums = true,
		.operand = { EACH(REAL), { QNPU_AXES_CHANNELS, REAL } },
		.param_size = offsetof(struct qnpu_pool, pad), .param_ok = pool_ok,
	},
};

/* clang-format on */

static const struct rule *find_rule(const struct qnpu_cmd *cmd)
{
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		if (rule->opcode == cmd->opcode && (cmd->flags & rule->variant) == rule->variant)
			return rule;
	return NULL;
}

const char *qnpu_cmd_name(const struct qnpu_cmd *cmd)
{
	const struct rule *rule = find_rule(cmd);

	return rule ? rule->name : "unknown";
}

__u32 qnpu_cmd_unit(const struct qnpu_cmd *cmd)
{
	return find_rule(cmd)->unit;
}

static bool is_batch(const struct qnpu_cmd *cmd)
{
	return cmd->flags & QNPU_CMD_BATCH;
}

static __u32 matrices(const struct qnpu_cmd *cmd)
{
	return is_batch(cmd) ? cmd->batch : 1;
}

__u32 qnpu_cmd_needs(const struct qnpu_cmd *cmd)
{
	const struct rule *rule = find_rule(cmd);

	return rule->unit | rule->needs | (is_batch(cmd) ? QNPU_CAP_BATCH : 0);
}

__u32 qnpu_dtype_size(__u32 dtype)
{
	static const __u8 sizes[] = {
		[QNPU_DTYPE_BF16] = 2, [QNPU_DTYPE_F32] = 4,	 [QNPU_DTYPE_SF16] = 2,
		[QNPU_DTYPE_SF64] = 8, [QNPU_DTYPE_E4M3FN] = 1,	 [QNPU_DTYPE_E5M2] = 1,
		[QNPU_DTYPE_INT8] = 1, [QNPU_DTYPE_E2M1_X2] = 1, [QNPU_DTYPE_INT4_X2] = 1,
		[QNPU_DTYPE_E8M0] = 1, [QNPU_DTYPE_F32_X2] = 8,
	};

	return dtype < ARRAY_SIZE(sizes) ? sizes[dtype] : 0;
}

const struct qnpu_operand *qnpu_cmd_operand(const struct qnpu_cmd *cmd, unsigned int index)
{
	static const struct qnpu_operand absent;
	bool linear = cmd->opcode == QNPU_OP_LINEAR;

	if (index < QNPU_MAX_OPERANDS)
		return &cmd->operand[index];
	if (index == QNPU_IN3 &&
	    (linear || cmd->opcode == QNPU_OP_CONV || cmd->opcode == QNPU_OP_DEPTHWISE))
		return &cmd->param.layer.epilogue.in3;
	return index == QNPU_IN4 && linear ? &cmd->param.layer.narrow.in4 : &absent;
}

enum qnpu_axes qnpu_operand_axes(const struct qnpu_cmd *cmd, unsigned int index)
{
	if (qnpu_cmd_operand(cmd, index)->dtype == QNPU_DTYPE_NONE)
		return QNPU_AXES_ABSENT;
	return (enum qnpu_axes)find_rule(cmd)->operand[index].axes;
}

/* Rounds up. A @size of 0 can come from a command that has not been checked. */
static __u32 pieces(__u32 count, __u32 size)
{
	return size ? count / size + !!(count % size) : 0;
}

struct qnpu_box qnpu_operand_box(const struct qnpu_cmd *cmd, unsigned int index)
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
	const struct qnpu_sweep *sweep = qnpu_cmd_sweep(cmd);
	enum qnpu_axes axes = qnpu_operand_axes(cmd, index);
	struct qnpu_box box = {
		.extent = { 1, cmd->rows, cmd->cols, matrices(cmd) },
		.stride = { 0, operand->stride[0], operand->stride[1], (__s32)operand->pad },
	};

	switch (axes) {
	case QNPU_AXES_ABSENT:
		box.extent[0] = 0;
		break;
	case QNPU_AXES_ROWS_COLS:
		break;
	case QNPU_AXES_ROWS_DEPTH:
		box.extent[2] = cmd->depth;
		break;
	case QNPU_AXES_COLS_DEPTH:
		box.extent[1] = cmd->cols;
		box.extent[2] = pieces(cmd->depth, qnpu_dtype_lanes(operand->dtype));
		break;
	case QNPU_AXES_COLS_BLOCKS:
		box.extent[1] = cmd->cols;
		box.extent[2] = pieces(cmd->depth, cmd->param.layer.narrow.block);
		break;
	case QNPU_AXES_IMAGE:
		box.extent[0] = cmd->param.window.channels;
		box.extent[1] = cmd->param.window.size[0];
		box.extent[2] = cmd->param.window.size[1];
		box.stride[0] = cmd->param.window.channel_stride;
		break;
	case QNPU_AXES_PATCHES:
	case QNPU_AXES_CHANNELS:
		box.extent[0] = axes == QNPU_AXES_CHANNELS ?
					cmd->cols :
					pieces(cmd->depth, sweep->kernel[0] * sweep->kernel[1]);
		box.extent[1] = sweep->size[0];
		box.extent[2] = sweep->size[1];
		box.stride[0] = 1;
		break;
	}
	return box;
}

/* In one matrix. An image's count each time that a window covers them. */
static __u64 elements(const struct qnpu_cmd *cmd, unsigned int index)
{
	struct qnpu_box box = qnpu_operand_box(cmd, index);

	switch (qnpu_operand_axes(cmd, index)) {
	case QNPU_AXES_IMAGE:
		return mul(cmd->rows, cmd->cols);
	case QNPU_AXES_PATCHES:
		return mul(cmd->rows, cmd->depth);
	case QNPU_AXES_CHANNELS:
		return mul(mul(cmd->rows, cmd->cols), cmd->depth);
	default:
		return mul(box.extent[0], mul(box.extent[1], box.extent[2]));
	}
}

__u64 qnpu_cmd_work(const struct qnpu_cmd *cmd)
{
	__u64 work = mul(mul(cmd->rows, cmd->cols), cmd->depth);

	if (!find_rule(cmd))
		return SATURATED;

	for (unsigned int i = 0; i < QNPU_ALL_OPERANDS; i++)
		if (qnpu_cmd_operand(cmd, i)->dtype != QNPU_DTYPE_NONE)
			work = add(work, mul(elements(cmd, i), QNPU_WORK_PER_ELEMENT));
	return is_batch(cmd) ? mul(add(work, QNPU_WORK_PER_MATRIX), cmd->batch) : work;
}

struct qnpu_cmd qnpu_cmd_transfer(__u64 offset, __u64 size, __u64 max_work)
{
	const __u64 most = 16 << 20; /* so that other clients' jobs get their turns */
	struct qnpu_cmd cmd = { .opcode = QNPU_OP_COPY, .rows = 1 };

	cmd.cols = (size < most ? size : most) / 4;
	for (int i = QNPU_OUT; i <= QNPU_IN0; i++) {
		cmd.operand[i].slot = i;
		cmd.operand[i].dtype = QNPU_DTYPE_F32;
		cmd.operand[i].offset = offset;
		cmd.operand[i].stride[1] = 1;
	}
	while (cmd.cols > 1 && qnpu_cmd_work(&cmd) > max_work)
		cmd.cols /= 2;
	return cmd;
}

static enum qnpu_cmd_error check_header(const struct qnpu_validator *v, const struct rule *rule,
					const struct qnpu_cmd *cmd)
{
	if (!rule)
		return QNPU_CMD_BAD_OPCODE;
	if (qnpu_cmd_needs(cmd) & ~v->caps)
		return QNPU_CMD_NO_UNIT;
	if (cmd->flags & ~(rule->variant | rule->flags | QNPU_CMD_BATCH))
		return QNPU_CMD_BAD_FLAGS;
	if ((cmd->batch && !is_batch(cmd)) ||
	    !all_zero((const __u8 *)cmd->pad + sizeof(cmd->batch),
		      sizeof(cmd->pad) - sizeof(cmd->batch)) ||
	    !all_zero(cmd->param.bytes + rule->param_size, sizeof(cmd->param) - rule->param_size))
		return QNPU_CMD_BAD_PAD;
	if (!cmd->rows || !cmd->cols || !matrices(cmd) || rule->sums != (cmd->depth != 0))
		return QNPU_CMD_BAD_SHAPE;
	if (rule->param_ok && !rule->param_ok(cmd))
		return QNPU_CMD_BAD_PARAM;
	return QNPU_CMD_OK;
}

static bool find_span(const struct qnpu_cmd *cmd, unsigned int index, struct span *span)
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
	struct qnpu_box box = qnpu_operand_box(cmd, index);
	__u32 size = qnpu_dtype_size(operand->dtype);
	__u64 below = 0, above = size;

	for (int i = 0; i < QNPU_BOX_AXES; i++) {
		__u64 reach = mul(mul(box.extent[i] - 1, magnitude(box.stride[i])), size);

		if (box.stride[i] < 0)
			below = add(below, reach);
		else
			above = add(above, reach);
	}
	span->start = operand->offset - below;
	span->end = add(operand->offset, above);
	return below <= operand->offset && span->end != SATURATED;
}

/* Whether each element of the output has an address of its own, by the rule in qnpu_cmd.h. */
static bool output_is_distinct(const struct qnpu_cmd *cmd)
{
	struct qnpu_box box = qnpu_operand_box(cmd, QNPU_OUT);

	for (int i = 0; i < QNPU_BOX_AXES; i++) {
		__u64 stride = magnitude(box.stride[i]), inner = 0;

		for (int j = 0; j < QNPU_BOX_AXES; j++)
			if (j != i && magnitude(box.stride[j]) <= stride)
				inner = add(inner,
					    mul(box.extent[j] - 1, magnitude(box.stride[j])));
		if (box.extent[i] > 1 && stride <= inner)
			return false;
	}
	return true;
}

static bool is_in_place(const struct qnpu_cmd *cmd, unsigned int index)
{
	const struct qnpu_operand *in = qnpu_cmd_operand(cmd, index),
				  *out = &cmd->operand[QNPU_OUT];

	return qnpu_operand_axes(cmd, index) == QNPU_AXES_ROWS_COLS && in->dtype == out->dtype &&
	       in->offset == out->offset && in->stride[0] == out->stride[0] &&
	       in->stride[1] == out->stride[1] && in->pad == out->pad;
}

/* The output is checked first, and leaves its span in @written for the inputs. */
static enum qnpu_cmd_error check_operand(const struct qnpu_validator *v, const struct rule *rule,
					 const struct qnpu_cmd *cmd, unsigned int index,
					 struct span *written)
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
	const struct qnpu_operand *out = &cmd->operand[QNPU_OUT];
	__u32 dtypes = rule->operand[index].dtypes, size = qnpu_dtype_size(operand->dtype);
	struct span span;

	if (!dtypes || (operand->dtype == QNPU_DTYPE_NONE && (dtypes & NONE)))
		return all_zero(operand, sizeof(*operand)) ? QNPU_CMD_OK : QNPU_CMD_BAD_PAD;
	if (operand->pad && !is_batch(cmd))
		return QNPU_CMD_BAD_PAD;
	if (!size || !(dtypes & (1u << operand->dtype)) ||
	    (rule->same_dtype && operand->dtype != out->dtype))
		return QNPU_CMD_BAD_DTYPE;
	if (operand->slot >= v->slot_count)
		return QNPU_CMD_BAD_SLOT;
	if (operand->offset & (size - 1))
		return QNPU_CMD_MISALIGNED;
	if (!find_span(cmd, index, &span) || span.end > v->slots[operand->slot].size)
		return QNPU_CMD_OUT_OF_BOUNDS;

	if (index == QNPU_OUT) {
		*written = span;
		if (!(v->slots[operand->slot].flags & QNPU_SLOT_WRITE))
			return QNPU_CMD_READ_ONLY;
		return output_is_distinct(cmd) ? QNPU_CMD_OK : QNPU_CMD_OVERLAP;
	}
	if (operand->slot == out->slot && span.start < written->end && written->start < span.end &&
	    !is_in_place(cmd, index))
		return QNPU_CMD_OVERLAP;
	return QNPU_CMD_OK;
}

enum qnpu_cmd_error qnpu_cmd_validate(struct qnpu_validator *v, const struct qnpu_cmd *cmd)
{
	const struct rule *rule = find_rule(cmd);
	enum qnpu_cmd_error error = check_header(v, rule, cmd);
	struct span written = { 0, 0 };
	__u64 work;

	v->operand = -1;
	if (error)
		return error;

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		error = check_operand(v, rule, cmd, i, &written);
		if (error) {
			v->operand = i;
			return error;
		}
	}

	work = qnpu_cmd_work(cmd);
	if (work == SATURATED || work > v->work_left)
		return QNPU_CMD_TOO_MUCH_WORK;
	v->work_left -= work;
	return QNPU_CMD_OK;
}

const char *qnpu_cmd_error_text(__u32 error)
{
	static const char *const texts[] = {
		[QNPU_CMD_OK] = "no error",
		[QNPU_CMD_BAD_OPCODE] = "unknown opcode",
		[QNPU_CMD_NO_UNIT] = "the device lacks the unit for this opcode",
		[QNPU_CMD_BAD_FLAGS] = "flag not known for this opcode",
		[QNPU_CMD_BAD_PAD] = "nonzero padding or unused field",
		[QNPU_CMD_BAD_SHAPE] = "rows, cols or depth is wrong for this opcode",
		[QNPU_CMD_BAD_PARAM] = "parameter out of range",
		[QNPU_CMD_BAD_DTYPE] = "data type not allowed here",
		[QNPU_CMD_BAD_SLOT] = "no such buffer slot",
		[QNPU_CMD_MISALIGNED] = "offset is not a multiple of the element size",
		[QNPU_CMD_OUT_OF_BOUNDS] = "operand out of bounds",
		[QNPU_CMD_READ_ONLY] = "output in a read-only slot",
		[QNPU_CMD_OVERLAP] = "output overlaps itself or an input",
		[QNPU_CMD_TOO_MUCH_WORK] = "more work than one job may hold",
	};

	return error < ARRAY_SIZE(texts) ? texts[error] : "unknown error";
}
