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
	{ 0 },
};

/* 1.5 times 0x3f81 or 0x3f83 lies halfway between two values, as 0x4000 times an odd sf16 does. */
static const uint16_t float_edges[16] = {
	0x0000, 0x8000, 0x0001, 0x807f, 0x0080, 0x3f00, 0x3f80, 0xbf80,
	0x3f81, 0xbf83, 0x3fc0, 0x7f7f, 0xff7f, 0x7f80, 0xff80, 0xffa5,
};
static const int16_t fixed_edges[16] = {
	0, 1, -1, 2, -2, 3, -3, 181, 0x2000, 0x4000, -0x4000, 0x4001, 32766, 32767, -32767, -32768,
};

/* clang-format on */

uint32_t recipe_caps(const struct recipe *recipe)
{
	return qnpu_cmd_unit(&recipe->cmd) |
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
	default:
		return (int64_t)x / (values == QUIET ? INT64_C(1) << 33 : 4);
	}
}

/* Gives the operand its strides, and a slot at the end of the memory. */
static void place(struct vector *v, int index, enum layout layout)
{
	struct qnpu_operand *operand = &v->cmd.operand[index];
	struct qnpu_box box = qnpu_operand_box(&v->cmd, index);
	int64_t rows = box.extent[1], cols = box.extent[2], size = qnpu_dtype_size(operand->dtype);
	const int64_t strides[][2] = {
		[DENSE] = { cols, 1 },
		[TRANSPOSED] = { 1, rows },
		[MIRRORED] = { -2 * cols - 3, -2 },
		[BROADCAST] = { 0, 1 },
	};
	struct vector_slot *slot = &v->slots[v->slot_count];

	*slot = (struct vector_slot){ v->size, 2 * MARGIN + size, index ? 0 : QNPU_SLOT_WRITE };
	operand->slot = v->slot_count++;
	operand->offset = MARGIN;
	memcpy(operand->stride, strides[layout], sizeof(operand->stride));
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

	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		const struct qnpu_operand *operand = &v->cmd.operand[i];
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
	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		v->cmd.operand[i].dtype = recipe->operand[i].dtype;
		if (recipe->operand[i].layout == IN_PLACE)
			v->cmd.operand[i] = v->cmd.operand[QNPU_OUT];
		else if (recipe->operand[i].dtype)
			place(v, i, recipe->operand[i].layout);
	}
	v->before = calloc(v->size, 1);
	v->after = malloc(v->size);
	v->tolerances = calloc((size_t)v->cmd.rows * v->cmd.cols, sizeof(*v->tolerances));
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
