// SPDX-License-Identifier: MIT
/* The command validator. Every verdict here is also held against the 128-bit oracle. */
#include <core/util.h>
#include <string.h>

#include "../fuzz/draw.h"
#include "../fuzz/oracle.h"
#include "../unit/runner.h"
#include "commands.h"

#define ALL_UNITS (QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_SF16)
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
		wrong += (verdict(&cmd) == QNPU_CMD_BAD_FLAGS) != (value > QNPU_CMD_STEPWISE);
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
	tcase_add_test(tc, in_place_needs_the_same_matrix);
	tcase_add_test(tc, work_cannot_wrap);
	tcase_add_test(tc, every_index_is_swept);
	tcase_add_test(tc, every_unused_byte_must_be_zero);
	tcase_add_test(tc, random_commands_meet_every_verdict);
}
