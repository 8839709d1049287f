/* SPDX-License-Identifier: MIT */
/* What the sf16 suites share. */
#ifndef TESTS_FIXED_SUPPORT_H
#define TESTS_FIXED_SUPPORT_H

#include "sf16_oracle.h"
#include "support.h"

/* Products take matrices, and SUM sums a matrix's rows. Inputs are in the order a, b, c. */
enum fixed_op {
	ADD,
	SUB,
	MUL,
	DIV,
	FMA,
	SQRT,
	SUM,
	DOT,
	MATMUL,
	ADDMM,
	FIXED_OPS
};

struct trial {
	struct qrt_context *context;
	enum fixed_op op;
	struct qrt_fixed *in[3], *out;
	struct qrt_fixed_status status;
	struct tally truth; /* set by trial_expect() */
};

/* The backends, and where no card is being tested, also emu-noflags and host. */
int place_count(void);
struct qrt_context *place_open(int place);

#define add_place_test(test) tcase_add_loop_test(runner_device_case(), test, 0, place_count())

bool counts_events(struct qrt_context *context);
void set_policies(enum qrt_policy preflight, enum qrt_policy others);

/* Random codes from @low to @high, in the gaps too, of which some are those very ends. */
struct qrt_fixed *fixed_random(struct qrt_context *context, size_t rank, const int64_t *shape,
			       enum layout layout, int low, int high);
struct qrt_fixed *fixed_of(struct qrt_context *context, size_t rank, const int64_t *shape,
			   const int16_t *codes);

/* CODES(1, 2) stands for the last three arguments of fixed_of(). */
#define CODES(...) SHAPE(ARRAY_SIZE(((int16_t[]){ __VA_ARGS__ }))), ((int16_t[]){ __VA_ARGS__ })

const struct qrt_tensor *codes_of(const struct qrt_fixed *array);
int code_at(const struct qrt_fixed *array, size_t index);

/* Gives the op random inputs, for a result of @rows by @cols; SUM's has one column. */
void trial_fill(struct trial *t, int64_t rows, int64_t cols, int64_t depth, const int range[3][2]);

/* Replaces t->out and t->status. */
enum qrt_status trial_run(struct trial *t);

/* Works out t->truth, and compares t->out with the oracle if it is there. */
void trial_expect(struct trial *t);

/* Runs the op, checks its values and all that its status claims, and releases the arrays. */
void trial_check(struct trial *t);

void trial_release(struct trial *t);

#endif /* TESTS_FIXED_SUPPORT_H */
