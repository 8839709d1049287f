// SPDX-License-Identifier: MIT
/* The stages that compare each command with the host's arithmetic, and then the counters. */
#include "checks.h"

#include <math.h>
#include <qnpu_validate.h>
#include <string.h>

#include "common/job.h"

/* Odd sizes, with each operand over several pages. */
#define ROWS 67
#define COLS 131
#define DEPTH 97

/* Gives the right value of out[row][col], and how far off it may be. */
typedef double oracle_fn(const struct job *t, int row, int col, double *slack);

static uint16_t *element(const struct job *t, int index, int row, int col)
{
	const struct qnpu_operand *operand = &t->cmd.operand[index];

	return (uint16_t *)qrt_buffer_get_data(t->buffers[index]) + row * operand->stride[0] +
	       col * operand->stride[1];
}

static double value(const struct job *t, int index, int row, int col)
{
	uint32_t bits = (uint32_t)*element(t, index, row, col) << 16;
	float number;

	if (t->cmd.operand[index].dtype == QNPU_DTYPE_SF16)
		return (int16_t)*element(t, index, row, col) * 0x1p-15;
	memcpy(&number, &bits, sizeof(number));
	return number;
}

/* The operands start as bfloat16 values in (-4, 4). */
static bool trial_begin(struct job *t, struct check_run *run, enum qnpu_opcode opcode, int inputs)
{
	uint32_t seed = opcode;

	job_begin(t, run->context, opcode, ROWS, COLS);
	for (int i = 0; i <= inputs; i++) {
		uint16_t *data = job_add(t, i, QNPU_DTYPE_BF16, COLS, COLS);

		for (int n = 0; data && n < COLS * COLS; n++) {
			seed = seed * 1664525 + 1013904223;
			data[n] = (seed >> 16 & 0x83ff) + 0x3c80;
		}
	}
	return check_call(run, t->status);
}

static bool trial_compare(struct job *t, struct check_run *run, oracle_fn *oracle)
{
	if (!check_call(run, job_run(t)))
		return false;
	for (int row = 0; row < (int)t->cmd.rows; row++) {
		for (int col = 0; col < COLS; col++) {
			double slack = 0, want = oracle(t, row, col, &slack);
			double got = value(t, QNPU_OUT, row, col);

			if (!(fabs(got - want) <= slack))
				return check_fail(run, "element [%d][%d] is %.9g, not %.9g", row,
						  col, got, want);
		}
	}
	return true;
}

static bool trial_end(struct job *t, bool passed)
{
	job_end(t);
	return passed;
}

static double fill_oracle(const struct job *t, int row, int col, double *slack)
{
	(void)t, (void)row, (void)col, (void)slack;
	return -2.5;
}

static bool check_fill(struct check_run *run)
{
	struct job t;
	bool ready = trial_begin(&t, run, QNPU_OP_FILL, 0);

	t.cmd.param.fill.bits = 0xc020;
	return trial_end(&t, ready && trial_compare(&t, run, fill_oracle));
}

static double copy_oracle(const struct job *t, int row, int col, double *slack)
{
	(void)slack;
	return value(t, QNPU_IN0, row, col);
}

static bool check_copy(struct check_run *run)
{
	struct job t;
	bool ready = trial_begin(&t, run, QNPU_OP_COPY, 1);

	t.cmd.operand[QNPU_IN0].stride[0] = 1;
	t.cmd.operand[QNPU_IN0].stride[1] = ROWS;
	return trial_end(&t, ready && trial_compare(&t, run, copy_oracle));
}

/* A 3 by 3 window over an image of 11 rows and 12 columns, with a border of zeros. */
static double window_oracle(const struct job *t, int row, int col, double *slack)
{
	int y = col / 12 + row / 3 - 1, x = col % 12 + row % 3 - 1;

	(void)slack;
	return y >= 0 && y < 11 && x >= 0 && x < 12 ? value(t, QNPU_IN0, y, x) : 0;
}

static bool check_window(struct check_run *run)
{
	struct job t;
	bool ready = trial_begin(&t, run, QNPU_OP_COPY, 1);

	t.cmd.flags = QNPU_CMD_WINDOW;
	t.cmd.rows = 9;
	t.cmd.param.window = (struct qnpu_window){
		.channels = 1,
		.size = { 11, 12 },
		.kernel = { 3, 3 },
		.step = { 1, 1 },
		.dilation = { 1, 1 },
		.origin = { -1, -1 },
		.spacing = { 1, 1 },
		.positions_per_row = 12,
	};
	return trial_end(&t, ready && trial_compare(&t, run, window_oracle));
}

static double product_oracle(const struct job *t, int row, int col, double *slack)
{
	double u = value(t, QNPU_IN0, row, col), v = value(t, QNPU_IN1, row, col);
	double want = (t->cmd.opcode == QNPU_OP_PERIODIC ? cos(u) : u) * v;

	*slack = fabs(want) * (0x1p-8 + 0x1p-20);
	return want;
}

static bool check_product(struct check_run *run, enum qnpu_opcode opcode)
{
	struct job t;

	return trial_end(&t,
			 trial_begin(&t, run, opcode, 2) && trial_compare(&t, run, product_oracle));
}

static bool check_mul(struct check_run *run)
{
	return check_product(run, QNPU_OP_MUL);
}

static bool check_periodic(struct check_run *run)
{
	return check_product(run, QNPU_OP_PERIODIC);
}

static double matvec_oracle(const struct job *t, int row, int col, double *slack)
{
	double sum = value(t, QNPU_IN2, row, col), size = fabs(sum);

	for (int k = 0; k < DEPTH; k++) {
		double term = value(t, QNPU_IN0, row, k) * value(t, QNPU_IN1, col, k);

		sum += term;
		size += fabs(term);
	}
	*slack = fabs(sum) * 0x1p-8 + (DEPTH + 1) * 0x1p-24 * size;
	return sum;
}

static bool check_matvec(struct check_run *run)
{
	struct job t;
	bool ready = trial_begin(&t, run, QNPU_OP_MATVEC, 3);

	t.cmd.depth = DEPTH;
	return trial_end(&t, ready && trial_compare(&t, run, matvec_oracle));
}

static bool counts_are(struct check_run *run, const char *whose, const uint64_t *counts,
		       uint64_t invalid, uint64_t overflow)
{
	if (counts[QRT_EVENT_INVALID] == invalid && counts[QRT_EVENT_OVERFLOW] == overflow)
		return true;
	return check_fail(run, "%s shows %llu NaNs and %llu infinities, not %d and %d", whose,
			  (unsigned long long)counts[QRT_EVENT_INVALID],
			  (unsigned long long)counts[QRT_EVENT_OVERFLOW], (int)invalid,
			  (int)overflow);
}

static bool take_status(struct check_run *run, struct qrt_sticky_status *sticky)
{
	*sticky = (struct qrt_sticky_status){ .size = sizeof(*sticky) };
	return check_call(run, qrt_context_read_status(run->context, QRT_CLEAR_ALL, 0, sticky));
}

static bool check_events(struct check_run *run)
{
	struct qrt_sticky_status sticky;
	struct job t;

	if (!trial_begin(&t, run, QNPU_OP_MUL, 2) || !take_status(run, &sticky))
		return trial_end(&t, false);
	for (int i = 0; i < 5; i++)
		*element(&t, QNPU_IN0, 13 * i, 29 * i) = i < 2 ? 0x7fc0 : 0x7f80;

	return trial_end(&t, check_call(run, job_run(&t)) &&
				     counts_are(run, "the job", t.result.events, 2, 3) &&
				     take_status(run, &sticky) &&
				     counts_are(run, "the sticky status", sticky.counts, 2, 3) &&
				     take_status(run, &sticky) &&
				     counts_are(run, "the cleared status", sticky.counts, 0, 0));
}

/* Before clamping. Doubles hold all of this exactly, or for a root or a quotient closely enough. */
static double sf16_unclamped(const struct job *t, int row, int col)
{
	double a = value(t, QNPU_IN0, row, col), exact = 0;

	switch (t->cmd.opcode) {
	case QNPU_OP_SF_ADD:
		return a + value(t, QNPU_IN1, row, col);
	case QNPU_OP_SF_SUB:
		return a - value(t, QNPU_IN1, row, col);
	case QNPU_OP_SF_MUL:
		exact = a * value(t, QNPU_IN1, row, col) + value(t, QNPU_IN2, row, col);
		break;
	case QNPU_OP_SF_DIV:
		exact = a / value(t, QNPU_IN1, row, col);
		break;
	case QNPU_OP_SF_SQRT:
		exact = sqrt(fmax(a, 0));
		break;
	default:
		exact = value(t, QNPU_IN2, row, col);
		for (int k = 0; k < DEPTH; k++)
			exact += value(t, QNPU_IN0, row, k) * value(t, QNPU_IN1, col, k);
	}
	return floor(exact * 0x1p15 + 0.5) * 0x1p-15;
}

static double sf16_oracle(const struct job *t, int row, int col, double *slack)
{
	(void)slack;
	return fmin(fmax(sf16_unclamped(t, row, col), -1), 1 - 0x1p-15);
}

/* The inputs' bits are read as sf16, which gives values of both signs and no zero. */
static bool sf16_begin(struct job *t, struct check_run *run, enum qnpu_opcode opcode, int inputs)
{
	bool ready = trial_begin(t, run, opcode, inputs);

	for (int i = 0; i <= inputs; i++)
		t->cmd.operand[i].dtype = QNPU_DTYPE_SF16;
	t->cmd.depth = opcode == QNPU_OP_SF_MATVEC ? DEPTH : 0;
	return ready;
}

static bool check_sf16(struct check_run *run, enum qnpu_opcode opcode, int inputs)
{
	struct job t;

	return trial_end(&t, sf16_begin(&t, run, opcode, inputs) &&
				     trial_compare(&t, run, sf16_oracle));
}

static bool check_sf16_add(struct check_run *run)
{
	return check_sf16(run, QNPU_OP_SF_ADD, 2);
}

static bool check_sf16_sub(struct check_run *run)
{
	return check_sf16(run, QNPU_OP_SF_SUB, 2);
}

static bool check_sf16_mul(struct check_run *run)
{
	return check_sf16(run, QNPU_OP_SF_MUL, 3);
}

static bool check_sf16_div(struct check_run *run)
{
	return check_sf16(run, QNPU_OP_SF_DIV, 2);
}

static bool check_sf16_sqrt(struct check_run *run)
{
	return check_sf16(run, QNPU_OP_SF_SQRT, 1);
}

static bool check_sf16_matvec(struct check_run *run)
{
	return check_sf16(run, QNPU_OP_SF_MATVEC, 3);
}

static bool saturations_agree(struct check_run *run, const struct job *t)
{
	unsigned long long want = 0, got = t->result.events[QRT_EVENT_SATURATED];

	for (int n = 0; n < ROWS * COLS; n++) {
		double exact = sf16_unclamped(t, n / COLS, n % COLS);

		want += exact < -1 || exact >= 1;
	}
	return got == want || check_fail(run, "%s shows %llu saturated results, not %llu",
					 qnpu_cmd_name(&t->cmd), got, want);
}

static bool check_sf16_events(struct check_run *run)
{
	static const struct {
		enum qnpu_opcode opcode;
		int inputs;
	} commands[] = {
		{ QNPU_OP_SF_ADD, 2 }, { QNPU_OP_SF_SUB, 2 },  { QNPU_OP_SF_MUL, 3 },
		{ QNPU_OP_SF_DIV, 2 }, { QNPU_OP_SF_SQRT, 1 }, { QNPU_OP_SF_MATVEC, 3 },
	};
	bool passed = true;
	struct job t;

	for (size_t i = 0; i < ARRAY_SIZE(commands) && passed; i++)
		passed = trial_end(
			&t, sf16_begin(&t, run, commands[i].opcode, commands[i].inputs) &&
				    check_call(run, job_run(&t)) && saturations_agree(run, &t));
	return passed;
}

/* The driver recovers from a crash between two jobs, and only its count of resets tells. */
static bool check_faults(struct check_run *run)
{
	struct qrt_device_info now = { .size = sizeof(now) };
	struct qrt_sticky_status sticky;

	if (!take_status(run, &sticky) ||
	    !check_call(run, qrt_context_get_info(run->context, &now)))
		return false;
	if (now.reset_count != run->info.reset_count)
		return check_fail(run, "the card was reset during the test; see 'qrt dump'");
	return !sticky.faults ||
	       check_fail(run, "a job of an earlier stage failed (sticky faults %#x)",
			  sticky.faults);
}

const struct check command_checks[] = {
	{ "fill", QRT_CAP_DMA, check_fill },
	{ "copy", QRT_CAP_DMA, check_copy },
	{ "window", QRT_CAP_DMA, check_window },
	{ "mul", QRT_CAP_BF16, check_mul },
	{ "periodic", QRT_CAP_BF16 | QRT_CAP_EXACT_COS, check_periodic },
	{ "matvec", QRT_CAP_BF16, check_matvec },
	{ "sf16-add", QRT_CAP_SF16, check_sf16_add },
	{ "sf16-sub", QRT_CAP_SF16, check_sf16_sub },
	{ "sf16-mul", QRT_CAP_SF16, check_sf16_mul },
	{ "sf16-div", QRT_CAP_SF16, check_sf16_div },
	{ "sf16-sqrt", QRT_CAP_SF16, check_sf16_sqrt },
	{ "sf16-matvec", QRT_CAP_SF16, check_sf16_matvec },
	{ "events", QRT_CAP_BF16 | QRT_CAP_EVENTS, check_events },
	{ "sf16-events", QRT_CAP_SF16 | QRT_CAP_EVENTS, check_sf16_events },
	{ "faults", 0, check_faults },
	{ NULL, 0, NULL },
};
