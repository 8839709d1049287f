// SPDX-License-Identifier: MIT
/* The command validator. Every verdict here is also held against the 128-bit oracle. */
#include <core/util.h>
#include <engine/engine.h>
#include <string.h>

#include "../fuzz/draw.h"
#include "../fuzz/oracle.h"
#include "../unit/runner.h"
#include "commands.h"

#define ALL_UNITS QRT_ENGINE_CAPS
#define HUGE_SLOT 3

static const struct qnpu_slot_info slots[] = {
	{ 4096, QNPU_SLOT_WRITE },
	{ 4096, 0 },
	{ 0, QNPU_SLOT_WRITE },
	[HUGE_SLOT] = { UINT64_MAX, QNPU_SLOT_WRITE },
};

static struct qnpu_validator v;

static enum qnpu_cmd_error verdict(const struct qnpu_cmd *cmd)
{
	v = (struct qnpu_validator){ slots, ARRAY_SIZE(slots), ALL_UNITS, QNPU_REF_MAX_WORK, 9 };
	return oracle_validate(&v, cmd);
}

/* 4x8 float32 = 4x16 times 8x16, plus a broadcast row. The matrix ends where its buffer does. */
static const struct qnpu_cmd matvec = {
	.opcode = QNPU_OP_MATVEC,
	.rows = 4,
	.cols = 8,
	.depth = 16,
	.operand = { { 0, QNPU_DTYPE_F32, 0, 128, { 8, 1 } },
		     { 0, QNPU_DTYPE_BF16, 0, 0, { 16, 1 } },
		     { 1, QNPU_DTYPE_BF16, 0, 3840, { 16, 1 } },
		     { 1, QNPU_DTYPE_F32, 0, 0, { 0, 1 } } },
	.param.matvec.scale = QNPU_SCALE_ONE,
};

/* Goes on with four wide sums in place. Their terms end where the buffer does. */
static const struct qnpu_cmd wide_sum = {
	.opcode = QNPU_OP_SF_MATVEC,
	.rows = 4,
	.cols = 1,
	.depth = 16,
	.operand = { { 0, QNPU_DTYPE_SF64, 0, 8, { 1, 1 } },
		     { 1, QNPU_DTYPE_SF16, 0, 3968, { 16, 1 } },
		     [QNPU_IN2] = { 0, QNPU_DTYPE_SF64, 0, 8, { 1, 1 } } },
};

/* The 3x3 patches of a 2x4x4 image. */
static const struct qnpu_cmd window = {
	.opcode = QNPU_OP_COPY,
	.flags = QNPU_CMD_WINDOW,
	.rows = 18,
	.cols = 4,
	.operand = { { 0, QNPU_DTYPE_BF16, 0, 0, { 4, 1 } },
		     { 1, QNPU_DTYPE_BF16, 0, 4032, { 4, 1 } } },
	.param.window = { 16,
			  2,
			  { 4, 4 },
			  { 3, 3 },
			  { 1, 1 },
			  { 1, 1 },
			  { 0, 0 },
			  { 1, 1 },
			  2,
			  0,
			  0 },
};

static const struct qnpu_cmd fill = {
	.opcode = QNPU_OP_FILL,
	.rows = 3,
	.cols = 5,
	.operand = { { HUGE_SLOT, QNPU_DTYPE_BF16, 0, 64, { 5, 1 } } },
};

/* Three such products, side by side in the rows of one matrix. Each input ends with its buffer. */
static const struct qnpu_cmd batch = {
	.opcode = QNPU_OP_MATVEC,
	.flags = QNPU_CMD_BATCH,
	.rows = 4,
	.cols = 8,
	.depth = 16,
	.batch = 3,
	.operand = { { 0, QNPU_DTYPE_F32, 8, 0, { 24, 1 } },
		     { 0, QNPU_DTYPE_BF16, 64, 3712, { 16, 1 } },
		     { 1, QNPU_DTYPE_BF16, -128, 3840, { 16, 1 } },
		     { 0, QNPU_DTYPE_F32, 8, 0, { 24, 1 } } },
};

/* 15 terms, so 8 bytes and 4 scales for each column. Both end where their buffers do. */
static const struct qnpu_cmd linear = {
	.opcode = QNPU_OP_LINEAR,
	.rows = 4,
	.cols = 8,
	.depth = 15,
	.operand = { { 0, QNPU_DTYPE_F32, 0, 128, { 8, 1 } },
		     { 0, QNPU_DTYPE_BF16, 0, 0, { 16, 1 } },
		     { 1, QNPU_DTYPE_INT4_X2, 0, 4032, { 8, 1 } } },
	.param.layer.narrow = { { 0, QNPU_DTYPE_F32, 0, 3968, { 4, 1 } }, 4, { 0 } },
	.param.layer.epilogue.in3 = { 0, QNPU_DTYPE_F32, 0, 128, { 8, 1 } },
};

/* Two 3x3 filters, on a 4x4 image of two channels that ends where its buffer does. */
static const struct qnpu_cmd conv = {
	.opcode = QNPU_OP_CONV,
	.rows = 4,
	.cols = 2,
	.depth = 18,
	.operand = { { 0, QNPU_DTYPE_BF16, 0, 0, { 8, 1 } },
		     { 1, QNPU_DTYPE_BF16, 0, 4032, { 8, 2 } },
		     { 1, QNPU_DTYPE_BF16, 0, 0, { 18, 1 } } },
	.param.layer.sweep = { { 4, 4 }, { 3, 3 }, { 1, 1 }, { 1, 1 }, { 0, 0 }, 2, 0 },
};

static const struct qnpu_cmd pool = {
	.opcode = QNPU_OP_POOL,
	.rows = 4,
	.cols = 2,
	.depth = 9,
	.operand = { { 0, QNPU_DTYPE_F32, 0, 0, { 8, 1 } },
		     { 1, QNPU_DTYPE_BF16, 0, 4032, { 8, 2 } } },
	.param.pool.sweep = { { 4, 4 }, { 3, 3 }, { 1, 1 }, { 1, 1 }, { 0, 0 }, 2, 0 },
};

static const struct qnpu_cmd map = {
	.opcode = QNPU_OP_MAP,
	.rows = 3,
	.cols = 5,
	.operand = { { 0, QNPU_DTYPE_F32, 0, 0, { 5, 1 } },
		     { 1, QNPU_DTYPE_BF16, 0, 0, { 0, 1 } } },
	.param.function = { QNPU_FN_LEAKY_RELU, QNPU_SCALE_ONE, 0, 0 },
};

#define AT(field) offsetof(struct qnpu_cmd, field), sizeof(fill.field)

static const struct edit {
	const struct qnpu_cmd *base;
	size_t offset, size;
	uint64_t value;
	enum qnpu_cmd_error error;
	int operand;
} edits[] = {
	{ &matvec, AT(flags), QNPU_CMD_STEPWISE, QNPU_CMD_OK, -1 },
	{ &matvec, AT(opcode), 0, QNPU_CMD_BAD_OPCODE, -1 },
	{ &matvec, AT(flags), QNPU_CMD_WINDOW, QNPU_CMD_BAD_FLAGS, -1 },
	{ &matvec, AT(operand[2].pad), 1, QNPU_CMD_BAD_PAD, 2 },
	{ &matvec, AT(operand[3].dtype), QNPU_DTYPE_NONE, QNPU_CMD_BAD_PAD, 3 },
	{ &matvec, AT(rows), 0, QNPU_CMD_BAD_SHAPE, -1 },
	{ &matvec, AT(cols), 0, QNPU_CMD_BAD_SHAPE, -1 },
	{ &matvec, AT(depth), 0, QNPU_CMD_BAD_SHAPE, -1 },
	{ &fill, AT(depth), 1, QNPU_CMD_BAD_SHAPE, -1 },
	{ &matvec, AT(param.matvec.activation), ~0u, QNPU_CMD_BAD_PARAM, -1 },
	{ &fill, AT(param.fill.bits), 0xffff, QNPU_CMD_OK, -1 },
	{ &fill, AT(param.fill.bits), 0x10000, QNPU_CMD_BAD_PARAM, -1 },
	{ &matvec, AT(operand[1].dtype), QNPU_DTYPE_F32, QNPU_CMD_BAD_DTYPE, 1 },
	{ &matvec, AT(operand[2].dtype), QNPU_DTYPE_NONE, QNPU_CMD_BAD_DTYPE, 2 },
	{ &window, AT(operand[1].dtype), QNPU_DTYPE_SF16, QNPU_CMD_BAD_DTYPE, 1 },
	{ &matvec, AT(operand[0].offset), 130, QNPU_CMD_MISALIGNED, 0 },
	{ &matvec, AT(operand[2].offset), 3842, QNPU_CMD_OUT_OF_BOUNDS, 2 },
	{ &matvec, AT(operand[3].stride[1]), -1, QNPU_CMD_OUT_OF_BOUNDS, 3 },
	{ &matvec, AT(operand[3].slot), 2, QNPU_CMD_OUT_OF_BOUNDS, 3 },
	{ &matvec, AT(operand[0].slot), 1, QNPU_CMD_READ_ONLY, 0 },
	{ &matvec, AT(operand[0].offset), 124, QNPU_CMD_OVERLAP, 1 },
	{ &matvec, AT(operand[0].stride[0]), 7, QNPU_CMD_OVERLAP, 0 },
	{ &matvec, AT(operand[0].stride[1]), 0, QNPU_CMD_OVERLAP, 0 },
	{ &fill, AT(rows), 13421772, QNPU_CMD_OK, -1 },
	{ &fill, AT(rows), 13421773, QNPU_CMD_TOO_MUCH_WORK, -1 },

	{ &wide_sum, AT(operand[2].dtype), QNPU_DTYPE_SF64, QNPU_CMD_BAD_DTYPE, 2 },
	{ &wide_sum, AT(operand[1].dtype), QNPU_DTYPE_BF16, QNPU_CMD_BAD_DTYPE, 1 },
	{ &wide_sum, AT(operand[3].dtype), QNPU_DTYPE_SF16, QNPU_CMD_OVERLAP, 3 },
	{ &wide_sum, AT(operand[0].offset), 4, QNPU_CMD_MISALIGNED, 0 },
	{ &wide_sum, AT(depth), 17, QNPU_CMD_OUT_OF_BOUNDS, 1 },
	{ &wide_sum, AT(flags), QNPU_CMD_STEPWISE, QNPU_CMD_BAD_FLAGS, -1 },
	{ &wide_sum, AT(param.matvec.scale), QNPU_SCALE_ONE, QNPU_CMD_BAD_PAD, -1 },
	{ &wide_sum, AT(opcode), QNPU_OP_SF_MUL, QNPU_CMD_BAD_SHAPE, -1 },
	{ &fill, AT(operand[0].dtype), QNPU_DTYPE_SF64, QNPU_CMD_BAD_DTYPE, 0 },

	/* Sizes that wrap to something small in 64 bits. */
	{ &fill, AT(operand[0].stride[0]), (1ull << 62) + 5, QNPU_CMD_OUT_OF_BOUNDS, 0 },
	{ &fill, AT(operand[0].stride[0]), 1ull << 63, QNPU_CMD_OUT_OF_BOUNDS, 0 },
	{ &fill, AT(operand[0].stride[1]), 1ull << 61, QNPU_CMD_OUT_OF_BOUNDS, 0 },
	{ &fill, AT(operand[0].offset), -30, QNPU_CMD_OUT_OF_BOUNDS, 0 },
	{ &fill, AT(operand[0].offset), -32, QNPU_CMD_OK, -1 },
	{ &window, AT(param.window.channel_stride), 1ull << 63, QNPU_CMD_OUT_OF_BOUNDS, 1 },

	{ &window, AT(param.window.channel_stride), 17, QNPU_CMD_OUT_OF_BOUNDS, 1 },
	{ &window, AT(param.window.first_tap), 1, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.first_tap), ~0u, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.first_position), -4, QNPU_CMD_OK, -1 },
	{ &window, AT(param.window.first_position), -3, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.channels), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.size[1]), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.kernel[0]), QNPU_WINDOW_MAX + 1, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.step[1]), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.spacing[0]), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.dilation[1]), 1u << 31, QNPU_CMD_BAD_PARAM, -1 },
	{ &window, AT(param.window.positions_per_row), 0, QNPU_CMD_BAD_PARAM, -1 },

	{ &matvec, AT(batch), 1, QNPU_CMD_BAD_PAD, -1 },
	{ &batch, AT(pad[0]), 3 + (1ull << 32), QNPU_CMD_BAD_PAD, -1 },
	{ &batch, AT(batch), 0, QNPU_CMD_BAD_SHAPE, -1 },
	{ &batch, AT(batch), 4, QNPU_CMD_OVERLAP, 0 },
	{ &batch, AT(operand[0].pad), 7, QNPU_CMD_OVERLAP, 0 },
	{ &batch, AT(operand[0].pad), 0, QNPU_CMD_OVERLAP, 0 },
	{ &batch, AT(operand[1].pad), 65, QNPU_CMD_OUT_OF_BOUNDS, 1 },
	{ &batch, AT(operand[2].pad), 1u << 31, QNPU_CMD_OUT_OF_BOUNDS, 2 },
	{ &batch, AT(operand[3].pad), 0, QNPU_CMD_OVERLAP, 3 },

	{ &linear, AT(depth), 16, QNPU_CMD_OK, -1 },
	{ &linear, AT(operand[2].offset), 4033, QNPU_CMD_OUT_OF_BOUNDS, 2 },
	{ &linear, AT(operand[2].dtype), QNPU_DTYPE_INT8, QNPU_CMD_OUT_OF_BOUNDS, 2 },
	{ &linear, AT(operand[2].dtype), QNPU_DTYPE_BF16, QNPU_CMD_BAD_PARAM, -1 },
	{ &linear, AT(operand[2].dtype), QNPU_DTYPE_E8M0, QNPU_CMD_BAD_DTYPE, 2 },
	{ &linear, AT(param.layer.narrow.block), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &linear, AT(param.layer.narrow.block), 5, QNPU_CMD_BAD_PARAM, -1 },
	{ &linear, AT(param.layer.narrow.block), 2, QNPU_CMD_OUT_OF_BOUNDS, QNPU_IN4 },
	{ &linear, AT(param.layer.narrow.pad[2]), 1, QNPU_CMD_BAD_PARAM, -1 },
	{ &linear, AT(param.layer.narrow.in4.dtype), QNPU_DTYPE_BF16, QNPU_CMD_BAD_DTYPE,
	  QNPU_IN4 },
	{ &linear, AT(param.layer.narrow.in4.slot), 9, QNPU_CMD_BAD_SLOT, QNPU_IN4 },
	{ &linear, AT(param.layer.epilogue.in3.offset), 132, QNPU_CMD_OVERLAP, QNPU_IN3 },
	{ &linear, AT(param.layer.epilogue.activation), QNPU_FN_ADD, QNPU_CMD_BAD_PARAM, -1 },

	{ &conv, AT(depth), 17, QNPU_CMD_BAD_PARAM, -1 },
	{ &conv, AT(depth), 27, QNPU_CMD_OUT_OF_BOUNDS, 1 },
	{ &conv, AT(opcode), QNPU_OP_DEPTHWISE, QNPU_CMD_BAD_PARAM, -1 },
	{ &conv, AT(operand[2].dtype), QNPU_DTYPE_INT8, QNPU_CMD_BAD_DTYPE, 2 },
	{ &conv, AT(param.layer.sweep.size[0]), 5, QNPU_CMD_OUT_OF_BOUNDS, 1 },
	{ &conv, AT(param.layer.sweep.kernel[1]), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &conv, AT(param.layer.sweep.step[0]), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &conv, AT(param.layer.sweep.dilation[1]), ~0u, QNPU_CMD_BAD_PARAM, -1 },
	{ &conv, AT(param.layer.sweep.positions_per_row), 0, QNPU_CMD_BAD_PARAM, -1 },
	{ &conv, AT(param.layer.sweep.first_position), -4, QNPU_CMD_OK, -1 },
	{ &conv, AT(param.layer.sweep.first_position), -3, QNPU_CMD_BAD_PARAM, -1 },
	{ &pool, AT(cols), 3, QNPU_CMD_OUT_OF_BOUNDS, 1 },
	{ &pool, AT(flags), QNPU_CMD_STEPWISE, QNPU_CMD_BAD_FLAGS, -1 },
	{ &pool, AT(param.pool.kind), 3, QNPU_CMD_BAD_PARAM, -1 },

	{ &map, AT(param.function.kind), QNPU_FN_TANH, QNPU_CMD_BAD_PARAM, -1 },
	{ &map, AT(param.function.beta), 1, QNPU_CMD_BAD_PARAM, -1 },
	{ &map, AT(operand[2].dtype), QNPU_DTYPE_F32, QNPU_CMD_BAD_PARAM, -1 },
	{ &map, AT(operand[1].dtype), QNPU_DTYPE_SF16, QNPU_CMD_BAD_DTYPE, 1 },
	{ &map, AT(opcode), QNPU_OP_SOFTMAX, QNPU_CMD_BAD_PAD, -1 },
};

START_TEST(one_changed_field_has_its_verdict)
{
	const struct edit *edit = &edits[_i];
	struct qnpu_cmd cmd = *edit->base;

	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_OK);
	memcpy((char *)&cmd + edit->offset, &edit->value, edit->size);
	ck_assert_int_eq(verdict(&cmd), edit->error);
	ck_assert_int_eq(v.operand, edit->operand);
}
END_TEST

START_TEST(unit_must_be_present)
{
	verdict(&matvec);
	v.caps = ALL_UNITS & ~QNPU_CAP_BF16;
	ck_assert_int_eq(oracle_validate(&v, &matvec), QNPU_CMD_NO_UNIT);
	ck_assert_int_eq(oracle_validate(&v, &fill), QNPU_CMD_OK);
}
END_TEST

START_TEST(each_addition_needs_its_capability)
{
	static const struct {
		const struct qnpu_cmd *cmd;
		uint32_t caps;
		uint64_t work;
	} rows[] = {
		{ &batch, QNPU_CAP_BF16 | QNPU_CAP_BATCH,
		  3 * (4096 + 32 * (32 + 64 + 128 + 32) + 4 * 8 * 16) },
		{ &linear, QNPU_CAP_BF16 | QNPU_CAP_NARROW,
		  32 * (32 + 60 + 64 + 32 + 32) + 4 * 8 * 15 },
		{ &conv, QNPU_CAP_BF16 | QNPU_CAP_CONV, 32 * (8 + 72 + 36) + 4 * 2 * 18 },
		{ &pool, QNPU_CAP_VECTOR, 32 * (8 + 72) + 4 * 2 * 9 },
		{ &map, QNPU_CAP_VECTOR, 32 * (15 + 15) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		verdict(rows[i].cmd);
		ck_assert_uint_eq(QNPU_REF_MAX_WORK - v.work_left, rows[i].work);
		for (uint32_t bit = 1; bit < ALL_UNITS; bit *= 2) {
			v.caps = ALL_UNITS & ~bit;
			ck_assert_int_eq(oracle_validate(&v, rows[i].cmd),
					 rows[i].caps & bit ? QNPU_CMD_NO_UNIT : QNPU_CMD_OK);
		}
	}
}
END_TEST

START_TEST(in_place_needs_the_same_matrix)
{
	struct qnpu_cmd cmd = square_command(8);

	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_OK);
	cmd.operand[QNPU_IN1].offset = 14;
	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_OVERLAP);
	cmd.operand[QNPU_IN1].offset = 16;
	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_OK);

	cmd = matvec;
	cmd.operand[QNPU_IN2] = cmd.operand[QNPU_OUT];
	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_OK);
	cmd.operand[QNPU_IN2] = matvec.operand[QNPU_IN2];
	cmd.operand[QNPU_OUT] = cmd.operand[QNPU_IN0];
	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_OVERLAP);
}
END_TEST

START_TEST(work_cannot_wrap)
{
	struct qnpu_cmd cmd = matvec;

	ck_assert_uint_eq(qnpu_cmd_work(&cmd), 32 * (32 + 64 + 128 + 32) + 4 * 8 * 16);
	cmd.rows = 1u << 31;
	cmd.cols = 1u << 31;
	cmd.depth = 4;
	cmd.operand[QNPU_OUT] =
		(struct qnpu_operand){ HUGE_SLOT, QNPU_DTYPE_BF16, 0, 0, { 1, 1ll << 31 } };
	for (int i = QNPU_IN0; i < QNPU_MAX_OPERANDS; i++)
		memset(cmd.operand[i].stride, 0, sizeof(cmd.operand[i].stride));
	ck_assert_int_eq(verdict(&cmd), QNPU_CMD_TOO_MUCH_WORK);
}
END_TEST

/* Counted, because each of Check's assertions costs a system call. */
START_TEST(every_index_is_swept)
{
	unsigned int wrong = 0;

	for (uint32_t value = 0; value <= UINT16_MAX; value++) {
		struct qnpu_cmd cmd = matvec;

		cmd.opcode = value;
		wrong += (verdict(&cmd) == QNPU_CMD_BAD_OPCODE) !=
			 !strcmp(qnpu_cmd_name(&cmd), "unknown");
		wrong += value > 0xff && verdict(&cmd) != QNPU_CMD_BAD_OPCODE;
		cmd = matvec;
		cmd.flags = value;
		wrong += (verdict(&cmd) == QNPU_CMD_BAD_FLAGS) !=
			 !!(value & ~(QNPU_CMD_STEPWISE | QNPU_CMD_BATCH));
		cmd = matvec;
		cmd.param.matvec.activation = value;
		wrong += (verdict(&cmd) == QNPU_CMD_OK) != (value <= QNPU_ACTIVATION_SIGMOID);

		for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
			cmd = matvec;
			cmd.operand[i].slot = value;
			wrong += (verdict(&cmd) == QNPU_CMD_BAD_SLOT) !=
				 (value >= ARRAY_SIZE(slots));
			cmd = matvec;
			cmd.operand[i].dtype = value;
			wrong += value > QNPU_DTYPE_F32 && verdict(&cmd) != QNPU_CMD_BAD_DTYPE;
		}
	}
	ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(every_unused_byte_must_be_zero)
{
	for (size_t at = offsetof(struct qnpu_cmd, pad); at < sizeof(fill); at++) {
		struct qnpu_cmd cmd = fill;

		if (at - offsetof(struct qnpu_cmd, operand) < sizeof(struct qnpu_operand) ||
		    at - offsetof(struct qnpu_cmd, param) < sizeof(struct qnpu_fill))
			continue;
		((uint8_t *)&cmd)[at] = 0x80;
		ck_assert_msg(verdict(&cmd) == QNPU_CMD_BAD_PAD, "byte %zu is ignored", at);
	}
}
END_TEST

static bool seen[QNPU_CMD_TOO_MUCH_WORK + 1];

static enum qnpu_cmd_error note_verdict(struct qnpu_validator *state, const struct qnpu_cmd *cmd)
{
	enum qnpu_cmd_error error = oracle_validate(state, cmd);

	if (error < ARRAY_SIZE(seen))
		seen[error] = true;
	return error;
}

START_TEST(random_commands_meet_every_verdict)
{
	struct qnpu_validator state = { slots, ARRAY_SIZE(slots), ALL_UNITS, 1 << 16, 0 };
	struct source source = { .seed = 1 };
	struct qnpu_cmd cmd;

	for (int i = 0; i < 20000; i++) {
		state.caps = i ? ALL_UNITS : 0;
		draw_command(&source, &state, note_verdict, &cmd);
	}
	for (uint32_t error = 0; error < ARRAY_SIZE(seen); error++) {
		ck_assert_msg(seen[error], "never met: %s", qnpu_cmd_error_text(error));
		for (uint32_t other = 0; other < error; other++)
			ck_assert_str_ne(qnpu_cmd_error_text(error), qnpu_cmd_error_text(other));
		ck_assert_str_ne(qnpu_cmd_error_text(error), qnpu_cmd_error_text(~0u));
	}
}
END_TEST

SUITE(validator)
{
	tcase_add_loop_test(tc, one_changed_field_has_its_verdict, 0, ARRAY_SIZE(edits));
	tcase_add_test(tc, unit_must_be_present);
	tcase_add_test(tc, each_addition_needs_its_capability);
	tcase_add_test(tc, in_place_needs_the_same_matrix);
	tcase_add_test(tc, work_cannot_wrap);
	tcase_add_test(tc, every_index_is_swept);
	tcase_add_test(tc, every_unused_byte_must_be_zero);
	tcase_add_test(tc, random_commands_meet_every_verdict);
}
