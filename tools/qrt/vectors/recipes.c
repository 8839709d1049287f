// SPDX-License-Identifier: MIT
/* The vectors that there are, and their inputs. A new command needs rows here, and an oracle. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "vector.h"

/* Bytes around each operand, which must not change. Slots start at multiples of SLOT_ALIGNMENT. */
#define MARGIN 24
#define SLOT_ALIGNMENT 64

/* clang-format off */
#define BF16 QNPU_DTYPE_BF16
#define F32 QNPU_DTYPE_F32
#define SF16 QNPU_DTYPE_SF16
#define SF64 QNPU_DTYPE_SF64

/* Odd sizes. LARGE puts each operand on more than one page. */
#define LARGE(op) .opcode = QNPU_OP_##op, .rows = 35, .cols = 67
#define SMALL(op) .opcode = QNPU_OP_##op, .rows = 19, .cols = 37
#define STEPWISE .flags = QNPU_CMD_STEPWISE
#define ROW(stage_, variant, values_, command, ...) \
	{ stage_, stage_ variant, { UNWRAP command }, { __VA_ARGS__ }, values_ }
#define UNWRAP(...) __VA_ARGS__
#define IN(type) { type, DENSE }
#define NO IN(QNPU_DTYPE_NONE)
#define BATCH .flags = QNPU_CMD_BATCH, .batch = 3
#define QUARTER 0x3e800000
#define HALF 0x3f000000
#define EPILOGUE(kind, alpha, beta) \
	.param.layer.epilogue = { .scale = HALF, QNPU_FN_##kind, alpha, beta }
/* 3x2 taps on 6x7 pixels, which the windows leave on every side. */
#define SWEEP { { 6, 7 }, { 3, 2 }, { 2, 1 }, { 1, 2 }, { -1, -1 }, 7, 2 }
#define TINY(op) .opcode = QNPU_OP_##op, .rows = 7, .cols = 37
#define MAP(name, values, kind, alpha, beta, ...) \
	ROW("map", name, values, (TINY(MAP), .param.function = { QNPU_FN_##kind, alpha, beta, 0 }), \
	    __VA_ARGS__)
#define UNARY(name, kind, alpha, beta) MAP(name, ORDINARY, kind, alpha, beta, IN(F32), IN(F32))

const struct recipe recipes[] = {
	ROW("fill", "", ORDINARY, (LARGE(FILL), .param.fill.bits = 0xc020), IN(BF16)),
	ROW("fill", "-strided", ORDINARY, (SMALL(FILL), .param.fill.bits = 0x12345678),
	    { F32, MIRRORED }),

	ROW("copy", "", ORDINARY, (LARGE(COPY)), IN(BF16), { BF16, TRANSPOSED }),
	ROW("copy", "-edges", EDGES, (SMALL(COPY)), { F32, TRANSPOSED }, { F32, MIRRORED }),

	ROW("window", "", ORDINARY,
	    (.opcode = QNPU_OP_COPY, .flags = QNPU_CMD_WINDOW, .rows = 9, .cols = 131,
	     .param.window = { .channels = 1, .size = { 11, 12 }, .kernel = { 3, 3 },
			       .step = { 1, 1 }, .dilation = { 1, 1 }, .origin = { -1, -1 },
			       .spacing = { 1, 1 }, .positions_per_row = 12 }),
	    IN(BF16), IN(BF16)),
	ROW("window", "-spaced", ORDINARY,
	    (SMALL(COPY), .flags = QNPU_CMD_WINDOW,
	     .param.window = { .channel_stride = 41, .channels = 4, .size = { 5, 7 },
			       .kernel = { 3, 2 }, .step = { 1, 2 }, .dilation = { -1, 3 },
			       .origin = { 2, -2 }, .spacing = { 2, 1 }, .positions_per_row = 5,
			       .first_tap = 3, .first_position = 2 }),
	    IN(SF16), IN(SF16)),

	ROW("mul", "", ORDINARY, (LARGE(MUL)), IN(BF16), IN(BF16), IN(BF16)),
	ROW("mul", "-in-place", ORDINARY, (SMALL(MUL), STEPWISE),
	    { BF16, MIRRORED }, { BF16, IN_PLACE }, { BF16, BROADCAST }),
	ROW("mul", "-edges", EDGES, (SMALL(MUL)), IN(BF16), IN(BF16), IN(BF16)),

	ROW("periodic", "", ORDINARY, (LARGE(PERIODIC)), IN(BF16), IN(BF16), IN(BF16)),
	ROW("periodic", "-stepwise", ORDINARY, (SMALL(PERIODIC), STEPWISE),
	    IN(BF16), { BF16, BROADCAST }, { BF16, TRANSPOSED }),

	ROW("matvec", "", ORDINARY,
	    (LARGE(MATVEC), .depth = 97, .param.matvec.scale = QNPU_SCALE_ONE),
	    IN(BF16), IN(BF16), IN(BF16), IN(BF16)),
	ROW("matvec", "-stepwise-relu", ORDINARY,
	    (SMALL(MATVEC), STEPWISE, .depth = 21,
	     .param.matvec = { 0xbe99999a /* -0.3 */, QNPU_ACTIVATION_RELU }),
	    IN(F32), { BF16, MIRRORED }, { BF16, TRANSPOSED }, { F32, BROADCAST }),
	ROW("matvec", "-stepwise", ORDINARY,
	    (SMALL(MATVEC), STEPWISE, .depth = 21, .param.matvec.scale = QNPU_SCALE_ONE),
	    { BF16, TRANSPOSED }, { BF16, MIRRORED }, IN(BF16)),
	ROW("matvec", "-sigmoid", ORDINARY,
	    (SMALL(MATVEC), .depth = 5, .param.matvec = { QNPU_SCALE_ONE, QNPU_ACTIVATION_SIGMOID }),
	    { F32, TRANSPOSED }, IN(BF16), IN(BF16)),
	ROW("matvec", "-edges", EDGES,
	    (SMALL(MATVEC), STEPWISE, .depth = 2, .param.matvec.scale = QNPU_SCALE_ONE),
	    IN(BF16), IN(BF16), IN(BF16)),

	ROW("sf16-add", "", ORDINARY, (LARGE(SF_ADD)), IN(SF16), IN(SF16), IN(SF16)),
	ROW("sf16-add", "-edges", EDGES, (SMALL(SF_ADD)),
	    { SF16, MIRRORED }, { SF16, IN_PLACE }, IN(SF16)),

	ROW("sf16-sub", "", ORDINARY, (LARGE(SF_SUB)), IN(SF16), IN(SF16), IN(SF16)),
	ROW("sf16-sub", "-edges", EDGES, (SMALL(SF_SUB)), IN(SF16), IN(SF16), { SF16, BROADCAST }),

	ROW("sf16-mul", "", ORDINARY, (LARGE(SF_MUL)), IN(SF16), IN(SF16), IN(SF16), IN(SF16)),
	ROW("sf16-mul", "-edges", EDGES, (SMALL(SF_MUL)), IN(SF16), { SF16, TRANSPOSED }, IN(SF16)),

	ROW("sf16-div", "", ORDINARY, (LARGE(SF_DIV)), IN(SF16), IN(SF16), IN(SF16)),
	ROW("sf16-div", "-edges", EDGES, (SMALL(SF_DIV)), IN(SF16), IN(SF16), { SF16, MIRRORED }),

	ROW("sf16-sqrt", "", ORDINARY, (LARGE(SF_SQRT)), IN(SF16), IN(SF16)),
	ROW("sf16-sqrt", "-edges", EDGES, (SMALL(SF_SQRT)), { SF16, TRANSPOSED }, IN(SF16)),

	ROW("sf16-matvec", "", QUIET, (LARGE(SF_MATVEC), .depth = 97),
	    IN(SF16), IN(SF16), IN(SF16), IN(SF16)),
	ROW("sf16-matvec", "-edges", EDGES, (SMALL(SF_MATVEC), .depth = 3),
	    IN(SF16), { SF16, MIRRORED }, { SF16, TRANSPOSED }),
	ROW("sf16-matvec", "-wide-sum", ORDINARY, (SMALL(SF_MATVEC), .depth = 21),
	    IN(SF64), IN(SF16), IN(QNPU_DTYPE_NONE), { SF64, IN_PLACE }),
	ROW("sf16-matvec", "-wide-addend", QUIET, (SMALL(SF_MATVEC), .depth = 5),
	    IN(SF16), IN(SF16), IN(SF16), IN(SF64)),

	ROW("batch", "", ORDINARY, (TINY(COPY), BATCH), IN(BF16), { BF16, TRANSPOSED }),
	ROW("batch", "-matvec", ORDINARY,
	    (TINY(MATVEC), BATCH, .depth = 21, .param.matvec.scale = QNPU_SCALE_ONE),
	    { F32, MIRRORED }, IN(BF16), IN(BF16), { F32, IN_PLACE }),

	ROW("linear", "", ORDINARY, (SMALL(LINEAR), .depth = 97, EPILOGUE(GELU, 0, 0)),
	    IN(BF16), IN(BF16), IN(BF16), { F32, BROADCAST }, { BF16, IN_PLACE }),
	ROW("linear", "-e4m3fn", EDGES, (SMALL(LINEAR), STEPWISE, .depth = 2, EPILOGUE(IDENTITY, 0, 0)),
	    IN(F32), IN(BF16), IN(QNPU_DTYPE_E4M3FN)),
	ROW("linear", "-e5m2", EDGES, (SMALL(LINEAR), STEPWISE, .depth = 2, EPILOGUE(IDENTITY, 0, 0)),
	    IN(F32), IN(BF16), { QNPU_DTYPE_E5M2, TRANSPOSED }),
	ROW("linear", "-int8", ORDINARY,
	    (TINY(LINEAR), .depth = 45, EPILOGUE(IDENTITY, 0, 0), .param.layer.narrow.block = 45),
	    IN(F32), IN(BF16), { QNPU_DTYPE_INT8, MIRRORED }, NO, NO, IN(F32)),
	ROW("linear", "-int4", ORDINARY,
	    (TINY(LINEAR), STEPWISE, .depth = 71, EPILOGUE(IDENTITY, 0, 0),
	     .param.layer.narrow.block = 16),
	    IN(F32), IN(BF16), IN(QNPU_DTYPE_INT4_X2), IN(BF16), IN(F32), IN(QNPU_DTYPE_F32_X2)),
	ROW("linear", "-mxfp4", ORDINARY,
	    (.opcode = QNPU_OP_LINEAR, .rows = 1, .cols = 37, .depth = 97, EPILOGUE(IDENTITY, 0, 0),
	     .param.layer.narrow.block = 32),
	    IN(F32), IN(BF16), IN(QNPU_DTYPE_E2M1_X2), NO, NO, IN(QNPU_DTYPE_E8M0)),
	ROW("linear", "-mxfp8", ORDINARY,
	    (TINY(LINEAR), STEPWISE, .depth = 70, EPILOGUE(IDENTITY, 0, 0),
	     .param.layer.narrow.block = 32),
	    IN(F32), IN(BF16), IN(QNPU_DTYPE_E4M3FN), NO, NO, { QNPU_DTYPE_E8M0, TRANSPOSED }),

	ROW("conv", "", ORDINARY,
	    (SMALL(CONV), .depth = 6 * 5, EPILOGUE(SILU, 0, 0), .param.layer.sweep = SWEEP),
	    IN(BF16), IN(BF16), IN(BF16), { F32, BROADCAST }, IN(BF16)),
	ROW("conv", "-stepwise", ORDINARY,
	    (SMALL(CONV), STEPWISE, .depth = 6 * 3, EPILOGUE(CLAMP, 0, HALF), .param.layer.sweep = SWEEP),
	    { F32, TRANSPOSED }, { BF16, MIRRORED }, { BF16, TRANSPOSED }),
	ROW("conv", "-depthwise", ORDINARY,
	    (SMALL(DEPTHWISE), .depth = 6, EPILOGUE(IDENTITY, 0, 0), .param.layer.sweep = SWEEP),
	    IN(BF16), IN(BF16), { BF16, TRANSPOSED }, { F32, BROADCAST }),
	ROW("conv", "-depthwise-edges", EDGES,
	    (SMALL(DEPTHWISE), STEPWISE, .depth = 6, EPILOGUE(IDENTITY, 0, 0),
	     .param.layer.sweep = SWEEP),
	    IN(F32), { BF16, MIRRORED }, IN(BF16)),

	MAP("", EDGES, IDENTITY, 0, 0, IN(BF16), { F32, TRANSPOSED }),
	MAP("-clamp", EDGES, CLAMP, QUARTER, HALF, IN(F32), IN(BF16)),
	UNARY("-leaky-relu", LEAKY_RELU, QUARTER, 0),
	UNARY("-sigmoid", SIGMOID, 0, 0),
	UNARY("-hard-sigmoid", HARD_SIGMOID, QUARTER, HALF),
	UNARY("-hard-swish", HARD_SWISH, 0, 0),
	UNARY("-silu", SILU, 0, 0),
	UNARY("-tanh", TANH, 0, 0),
	UNARY("-gelu", GELU, 0, 0),
	UNARY("-gelu-tanh", GELU_TANH, 0, 0),
	MAP("-add", EDGES, ADD, 0, 0, { F32, MIRRORED }, { F32, IN_PLACE }, IN(BF16)),
	MAP("-sub", ORDINARY, SUB, 0, 0, IN(BF16), IN(F32), { F32, BROADCAST }),
	MAP("-mul", EDGES, MUL, 0, 0, IN(F32), IN(F32), IN(BF16)),
	MAP("-div", EDGES, DIV, 0, 0, IN(F32), IN(BF16), IN(F32)),

	ROW("rows", "-softmax", ORDINARY, (SMALL(SOFTMAX)), IN(F32), { F32, IN_PLACE }),
	ROW("rows", "-layer-norm", ORDINARY, (SMALL(LAYER_NORM), .param.norm.epsilon = QUARTER),
	    IN(BF16), { F32, MIRRORED }, { F32, BROADCAST }, { BF16, BROADCAST }),
	ROW("rows", "-rms-norm", ORDINARY, (SMALL(RMS_NORM), .param.norm.epsilon = QUARTER),
	    { F32, TRANSPOSED }, IN(BF16), IN(F32)),

	ROW("pool", "-max", EDGES, (SMALL(POOL), .depth = 6, .param.pool = { SWEEP, QNPU_POOL_MAX, 0 }),
	    IN(BF16), IN(BF16)),
	ROW("pool", "-mean", ORDINARY, (SMALL(POOL), .depth = 6, .param.pool = { SWEEP, QNPU_POOL_MEAN, 0 }),
	    IN(F32), { F32, MIRRORED }),
	ROW("pool", "-mean-padded", ORDINARY,
	    (SMALL(POOL), .depth = 6, .param.pool = { SWEEP, QNPU_POOL_MEAN_PADDED, 0 }),
	    { BF16, TRANSPOSED }, IN(F32)),
	{ 0 },
};

/* 1.5 times 0x3f81 or 0x3f83 lies halfway between two values, as 0x4000 times an odd sf16 does. */
static const uint16_t float_edges[16] = {
	0x0000, 0x8000, 0x0001, 0x807f, 0x0080, 0x3f00, 0x3f80, 0xbf80,
	0x3f81, 0xbf83, 0x3fc0, 0x7f7f, 0xff7f, 0x7f80, 0xff80, 0xffa5,
};
static const uint8_t float8_edges[16] = {
	0x00, 0x80, 0x01, 0x83, 0x04, 0x07, 0x08, 0x38, 0xbd, 0x78, 0x7b, 0x7c, 0xfc, 0x7e, 0x7f, 0xff,
};
static const int16_t fixed_edges[16] = {
	0, 1, -1, 2, -2, 3, -3, 181, 0x2000, 0x4000, -0x4000, 0x4001, 32766, 32767, -32767, -32768,
};

/* clang-format on */

uint32_t recipe_caps(const struct recipe *recipe)
{
	return qnpu_cmd_needs(&recipe->cmd) |
	       (recipe->cmd.opcode == QNPU_OP_PERIODIC ? QNPU_CAP_EXACT_COS : 0);
}

/* SplitMix64. */
static uint64_t draw(uint64_t *state)
{
	uint64_t x = *state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* An ordinary float is from 2^(top - 8) up to, but not including, 2^top in magnitude. */
static uint64_t draw_element(uint64_t *state, enum qnpu_dtype dtype, enum values values, int top)
{
	uint64_t x = draw(state);
	uint32_t high = values == EDGES ? float_edges[x % 16] : (x & 0x83ff) + ((119 + top) << 7);

	switch (dtype) {
	case QNPU_DTYPE_BF16:
		return high;
	case QNPU_DTYPE_F32:
		return high << 16 | x >> 48;
	case QNPU_DTYPE_SF16:
		return values == EDGES ? fixed_edges[x % 16] :
					 (int16_t)x / (values == QUIET ? 4 : 1);
	case QNPU_DTYPE_E4M3FN:
	case QNPU_DTYPE_E5M2:
		return values == EDGES ? float8_edges[x % 16] : x & 0xbf;
	case QNPU_DTYPE_E8M0:
		return 124 + x % 8;
	case QNPU_DTYPE_INT8:
	case QNPU_DTYPE_INT4_X2:
	case QNPU_DTYPE_E2M1_X2:
		return x;
	case QNPU_DTYPE_F32_X2:
		return draw_element(state, QNPU_DTYPE_F32, values, top) << 32 | high << 16;
	default:
		return (int64_t)x / (values == QUIET ? INT64_C(1) << 33 : 4);
	}
}

static struct qnpu_operand *operand_of(struct vector *v, int index)
{
	return (struct qnpu_operand *)qnpu_cmd_operand(&v->cmd, index);
}

/* Gives the operand its strides, and a slot at the end of the memory. */
static void place(struct vector *v, int index, enum layout layout)
{
	struct qnpu_operand *operand = operand_of(v, index);
	struct qnpu_box box = qnpu_operand_box(&v->cmd, index);
	int64_t rows = box.extent[1], cols = box.extent[2], size = qnpu_dtype_size(operand->dtype);
	const int64_t strides[][2] = {
		[DENSE] = { cols, 1 },
		[TRANSPOSED] = { 1, rows },
		[MIRRORED] = { -2 * cols - 3, -2 },
		[BROADCAST] = { 0, 1 },
	};
	struct vector_slot *slot = &v->slots[v->slot_count];
	enum qnpu_axes axes = qnpu_operand_axes(&v->cmd, index);

	*slot = (struct vector_slot){ v->size, 2 * MARGIN + size, index ? 0 : QNPU_SLOT_WRITE };
	operand->slot = v->slot_count++;
	operand->offset = MARGIN;
	memcpy(operand->stride, strides[layout], sizeof(operand->stride));
	/* Under a sweep, the layout is one of whole pixels. */
	for (int i = 0; i < 2 && (axes == QNPU_AXES_PATCHES || axes == QNPU_AXES_CHANNELS); i++)
		operand->stride[i] *= box.extent[0];
	/* Matrices lie apart, in the order of their rows. */
	if (v->cmd.batch)
		operand->pad = rows * operand->stride[0] + cols * operand->stride[1];
	box = qnpu_operand_box(&v->cmd, index);
	for (size_t axis = 0; axis < ARRAY_SIZE(box.extent); axis++) {
		int64_t reach = (box.extent[axis] - 1) * box.stride[axis] * size;

		slot->size += llabs(reach);
		operand->offset -= MIN(reach, 0);
	}
	v->size += roundup(slot->size, SLOT_ALIGNMENT);
}

static void fill_memory(struct vector *v, const struct recipe *recipe, uint64_t seed, int top)
{
	/* By its name, so that a new recipe changes no other vector. */
	for (const char *c = recipe->name; *c; c++)
		seed = draw(&seed) ^ (uint8_t)*c;

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		const struct qnpu_operand *operand = operand_of(v, i);
		const struct vector_slot *slot = &v->slots[operand->slot];
		size_t size = qnpu_dtype_size(operand->dtype);

		for (size_t at = 0; size && at < slot->size; at += size) {
			uint64_t bits = draw_element(&seed, operand->dtype, recipe->values, top);

			memcpy(v->before + slot->address + at, &bits, size);
		}
	}
}

bool vector_make(struct vector *v, const struct recipe *recipe, uint64_t seed,
		 const struct qrt_analog_params *analog)
{
	/* The bounds keep sums of products well within a float's range. */
	int top = analog && analog->full_scale ? MAX(MIN(ilogb(analog->full_scale), 40), -40) : 2;

	*v = (struct vector){ .cmd = recipe->cmd };
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		if (!recipe->operand[i].dtype)
			continue;
		operand_of(v, i)->dtype = recipe->operand[i].dtype;
		if (recipe->operand[i].layout == IN_PLACE)
			*operand_of(v, i) = v->cmd.operand[QNPU_OUT];
		else
			place(v, i, recipe->operand[i].layout);
	}
	v->before = calloc(v->size, 1);
	v->after = malloc(v->size);
	v->tolerances = calloc(vector_results(v), sizeof(*v->tolerances));
	if (!v->before || !v->after || !v->tolerances)
		return false;
	fill_memory(v, recipe, seed, top);
	vector_solve(v, analog);
	return true;
}

void vector_free(struct vector *v)
{
	free(v->before);
	free(v->after);
	free(v->tolerances);
}
