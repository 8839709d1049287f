// SPDX-License-Identifier: MIT
/* Compares a device's results with a vector, and explains the first difference. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vector.h"

/* Of a sum's inputs. */
#define TERMS_SHOWN 8

static void PRINTF_LIKE(2, 3) append(char verdict[VERDICT_SIZE], const char *format, ...)
{
	size_t length = strlen(verdict);
	va_list rest;

	va_start(rest, format);
	vsnprintf(verdict + length, VERDICT_SIZE - length, format, rest);
	va_end(rest);
}

static void append_element(char *verdict, const char *before, uint64_t bits, uint32_t dtype)
{
	append(verdict, "%s%.9g (0x%0*" PRIx64 ")", before, element_value(bits, dtype),
	       2 * (int)qnpu_dtype_size(dtype), bits);
}

static void append_input(char *verdict, const struct vector *v, int index, int64_t matrix,
			 int64_t row, int64_t col)
{
	enum qnpu_axes axes = qnpu_operand_axes(&v->cmd, index);
	bool factor = axes == QNPU_AXES_ROWS_DEPTH || axes == QNPU_AXES_COLS_DEPTH;
	uint32_t dtype = qnpu_cmd_operand(&v->cmd, index)->dtype, count = factor ? v->cmd.depth : 1;

	/* A window's input is the value that was expected, and narrow weights need their scales. */
	if ((!factor && axes != QNPU_AXES_ROWS_COLS) || qnpu_dtype_size(dtype) == 1)
		return;
	append(verdict, "; in%d", index - QNPU_IN0);
	for (uint32_t k = 0; k < MIN(count, TERMS_SHOWN); k++) {
		uint64_t address = vector_address(v, index, matrix,
						  axes == QNPU_AXES_COLS_DEPTH ? col : row,
						  factor ? k : col);

		append_element(verdict, k ? ", " : " = ", element_bits(v->before, address, dtype),
			       dtype);
	}
	if (count > TERMS_SHOWN)
		append(verdict, " and %u more", count - TERMS_SHOWN);
}

static void explain_element(char *verdict, const struct vector *v, const uint8_t *got,
			    int64_t matrix, int64_t row, int64_t col)
{
	uint64_t address = vector_address(v, QNPU_OUT, matrix, row, col);
	uint32_t dtype = v->cmd.operand[QNPU_OUT].dtype;

	if (v->cmd.batch)
		append(verdict, "in matrix %" PRId64 ", ", matrix);
	append(verdict, "element [%" PRId64 "][%" PRId64 "]", row, col);
	append_element(verdict, " is ", element_bits(got, address, dtype), dtype);
	append_element(verdict, ", not ", element_bits(v->after, address, dtype), dtype);
	for (size_t i = 0; i < v->tolerance_count; i++)
		if (v->tolerances[i].address == address)
			append(verdict, " nor within %.9g to %.9g",
			       element_value(v->tolerances[i].low, dtype),
			       element_value(v->tolerances[i].high, dtype));
	for (int index = QNPU_IN0; index < QNPU_ALL_OPERANDS; index++)
		append_input(verdict, v, index, matrix, row, col);
}

/* A file may hold a command that only a later version knows. */
static bool command_is_known(const struct vector *v)
{
	struct qnpu_slot_info slots[ARRAY_SIZE(v->slots)];
	struct qnpu_validator validator = {
		.slots = slots,
		.slot_count = v->slot_count,
		.caps = UINT32_MAX,
		.work_left = QNPU_REF_MAX_WORK,
	};

	for (size_t i = 0; i < v->slot_count; i++)
		slots[i] = (struct qnpu_slot_info){ v->slots[i].size, v->slots[i].flags };
	return !qnpu_cmd_validate(&validator, &v->cmd);
}

static void explain(char *verdict, const struct vector *v, const uint8_t *got, const uint8_t *want)
{
	uint64_t count = command_is_known(v) ? vector_results(v) : 0, wrong = 0;
	size_t at = 0;

	for (uint64_t n = 0; n < count; n++) {
		int64_t matrix = (int64_t)(n / v->cmd.cols / v->cmd.rows);
		int64_t row = (int64_t)(n / v->cmd.cols % v->cmd.rows),
			col = (int64_t)(n % v->cmd.cols);
		uint64_t address = vector_address(v, QNPU_OUT, matrix, row, col);

		if (memcmp(got + address, want + address,
			   qnpu_dtype_size(v->cmd.operand[QNPU_OUT].dtype)) &&
		    !wrong++)
			explain_element(verdict, v, got, matrix, row, col);
	}
	if (wrong) {
		append(verdict, "; %" PRIu64 " of %" PRIu64 " wrong", wrong, count);
		return;
	}
	while (got[at] == want[at])
		at++;
	append(verdict, "the byte at 0x%zx%s is 0x%02x, not 0x%02x", at,
	       count ? ", outside the output," : "", got[at], want[at]);
}

bool memory_is_right(const struct vector *v, const uint8_t *got, char verdict[VERDICT_SIZE])
{
	uint8_t *want = malloc(v->size);

	*verdict = '\0';
	if (!want) {
		append(verdict, "out of memory");
		return false;
	}
	memcpy(want, v->after, v->size);
	for (size_t i = 0; i < v->tolerance_count; i++) {
		const struct tolerance *t = &v->tolerances[i];
		double value = element_value(element_bits(got, t->address, t->dtype), t->dtype);

		if (value >= element_value(t->low, t->dtype) &&
		    value <= element_value(t->high, t->dtype))
			memcpy(want + t->address, got + t->address, qnpu_dtype_size(t->dtype));
	}
	if (memcmp(got, want, v->size))
		explain(verdict, v, got, want);
	free(want);
	return !*verdict;
}

bool events_are_right(const uint64_t *want, const uint64_t *got, char verdict[VERDICT_SIZE])
{
	static const char *const names[QNPU_MAX_EVENTS] = {
		[QNPU_EVENT_SATURATED] = "saturated", [QNPU_EVENT_DIV0] = "div0",
		[QNPU_EVENT_INVALID] = "invalid",     [QNPU_EVENT_OVERFLOW] = "overflow",
		[QNPU_EVENT_CLIPPED] = "clipped",
	};

	*verdict = '\0';
	for (int event = 0; event < QNPU_MAX_EVENTS && !*verdict; event++)
		if (got[event] != want[event])
			append(verdict, "the count of event %d (%s) is %" PRIu64 ", not %" PRIu64,
			       event, names[event] ? names[event] : "unnamed", got[event],
			       want[event]);
	return !*verdict;
}
