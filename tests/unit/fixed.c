// SPDX-License-Identifier: MIT
/* sf16's values and counts, against the oracle. The Python tests cover broadcasting. */
#include <stdlib.h>

#include "device/context.h"
#include "fixed_support.h"

static const int full[3][2] = { { -ONE, ONE - 1 }, { -ONE, ONE - 1 }, { -ONE, ONE - 1 } };

static struct trial lenient_trial(int place, enum fixed_op op)
{
	set_policies(QRT_POLICY_RAISE, QRT_POLICY_IGNORE);
	return (struct trial){ .context = place_open(place), .op = op };
}

START_TEST(sqrt_of_every_code)
{
	struct trial t = lenient_trial(_i, SQRT);
	static int16_t codes[2 * ONE];

	for (int i = 0; i < 2 * ONE; i++)
		codes[i] = (int16_t)(i - ONE);
	t.in[0] = fixed_of(t.context, SHAPE(2 * ONE), codes);
	trial_check(&t);
	ck_assert_uint_eq(t.status.invalid, ONE);
	qrt_context_close(t.context);
}
END_TEST

START_TEST(every_triple_of_edges)
{
	static const int16_t edges[] = { -32768, -32767, -21845, -16385, -16384, -16383, -182,
					 -3,	 -2,	 -1,	 0,	 1,	 2,	 3,
					 181,	 256,	 16383,	 16384,	 16385,	 32766,	 32767 };
	enum {
		N = ARRAY_SIZE(edges),
		ALL = N * N * N
	};
	struct trial t = lenient_trial(_i, ADD);
	static int16_t codes[3][ALL];

	for (int i = 0; i < ALL; i++) {
		codes[0][i] = edges[i % N];
		codes[1][i] = edges[i / N % N];
		codes[2][i] = edges[i / N / N];
	}
	for (; t.op <= FMA; t.op++) {
		for (int i = 0; i < (t.op == FMA ? 3 : 2); i++)
			t.in[i] = fixed_of(t.context, SHAPE(ALL), codes[i]);
		trial_check(&t);
		ck_assert_uint_gt(t.truth.saturated, 0);
	}
	qrt_context_close(t.context);
}
END_TEST

START_TEST(random_elements_in_any_layout)
{
	static const int64_t shapes[][2] = { { 1, 1 }, { 1, 15 },  { 3, 11 },	{ 1, 64 },
					     { 0, 5 }, { 9, 257 }, { 301, 233 } };
	struct trial t = lenient_trial(_i, ADD);

	for (; t.op <= SQRT; t.op++) {
		for (size_t n = 0; n < ARRAY_SIZE(shapes); n++) {
			set_threads(1 + n % 2 * 2);
			trial_fill(&t, shapes[n][0], shapes[n][1], 0, full);
			trial_check(&t);
		}
	}
	qrt_context_close(t.context);
}
END_TEST

/* The kernels pick the width of their sums by the magnitudes of the factors. */
START_TEST(random_sums_of_any_magnitude)
{
	static const int64_t shapes[][3] = {
		{ 1, 1, 1 },	 { 1, 1, 5000 },  { 1, 37, 301 }, { 300, 1, 33 }, { 7, 5, 3 },
		{ 13, 35, 513 }, { 103, 261, 9 }, { 4, 3, 0 },	  { 0, 3, 4 },	  { 130, 2, 257 },
	};
	static const int tops[] = { 40, 900, 4000, 11000, ONE };
	struct trial t = lenient_trial(_i, SUM);

	for (; t.op <= ADDMM; t.op++) {
		for (size_t n = 0; n < ARRAY_SIZE(shapes) * ARRAY_SIZE(tops); n++) {
			const int64_t *shape = shapes[n / ARRAY_SIZE(tops)];
			int a = tops[n % ARRAY_SIZE(tops)], b = tops[random_between(0, 4)];
			const int range[3][2] = { { -a, a - 1 }, { -b, b - 1 }, { -ONE, ONE - 1 } };

			set_threads(1 + n % 2 * 2);
			trial_fill(&t, shape[0], shape[1], shape[2], range);
			trial_check(&t);
		}
	}
	qrt_context_close(t.context);
}
END_TEST

/*
 * The factors' first halves give the largest products of one sign, and their second halves take it
 * all back but for a few small terms. Any sum that wrapped or was clamped on the way would show.
 */
static void fill_there_and_back(struct trial *t, int64_t rows, int64_t depth, int a, int b)
{
	int16_t *codes = malloc(rows * depth * sizeof(*codes));

	ck_assert_ptr_nonnull(codes);
	for (int64_t i = 0; i < rows * depth; i++)
		codes[i] = i % depth < depth / 2 - 2  ? a :
			   i % depth >= depth / 2 + 2 ? -a :
							random_between(-999, 999);
	t->in[0] = fixed_of(t->context, SHAPE(rows, depth), codes);
	if (t->op != SUM)
		t->in[1] = fixed_random(t->context, SHAPE(depth, rows), LAYOUT_DENSE, b, b);
	if (t->op == ADDMM)
		t->in[2] = fixed_random(t->context, SHAPE(rows, rows), LAYOUT_DENSE, -999, 999);
	free(codes);
}

START_TEST(sums_go_far_beyond_32_bits_and_back)
{
	static const int factors[][2] = { { 32767, -32768 },
					  { 32767, 32767 },
					  { -32767, 255 },
					  { 11585, 11585 },
					  { 8192, 8192 } };
	struct trial t = lenient_trial(_i, SUM);

	for (; t.op <= ADDMM; t.op++) {
		for (size_t n = 0; n < 2 * ARRAY_SIZE(factors); n++) {
			fill_there_and_back(&t, n % 2 ? 7 : 1, n % 2 ? 2000 : 140000,
					    factors[n / 2][0], factors[n / 2][1]);
			trial_check(&t);
			ck_assert_uint_eq(t.truth.saturated, 0);
		}
	}
	qrt_context_close(t.context);
}
END_TEST

/* Two products of -1 and -1 make 2^31, which a sum of pairs in 32 bits takes for its negative. */
START_TEST(minus_one_squared_saturates)
{
	static const int range[3][2] = { { -ONE, -ONE }, { -ONE, -ONE }, { 0, 0 } };
	static const int64_t shapes[][3] = {
		{ 1, 1, 2 }, { 1, 1, 64 }, { 6, 32, 2 }, { 7, 9, 600 }
	};
	static const enum fixed_op ops[] = { MUL, DOT };
	struct trial t = lenient_trial(_i, MUL);

	for (size_t n = 0; n < ARRAY_SIZE(ops) * ARRAY_SIZE(shapes); n++) {
		const int64_t *shape = shapes[n / 2];

		t.op = ops[n % 2];
		trial_fill(&t, shape[0], shape[1], shape[2], range);
		expect_ok(trial_run(&t));
		ck_assert_int_eq(code_at(t.out, 0), 32767);
		trial_check(&t);
		ck_assert_uint_eq(t.truth.saturated, shape[0] * shape[1]);
	}
	qrt_context_close(t.context);
}
END_TEST

START_TEST(work_that_is_cut_into_jobs_stays_exact)
{
	struct trial t = lenient_trial(_i, ADD);

	t.context->info.max_work = 20000;
	for (; t.op < FIXED_OPS; t.op++) {
		uint64_t jobs = counters_of(t.context).jobs;

		if (t.op >= SUM) {
			fill_there_and_back(&t, 2, 3000, 32767, -32768);
			trial_check(&t);
			ck_assert_uint_eq(t.truth.saturated, 0);
		}
		trial_fill(&t, 3, t.op >= SUM ? 2 : 700, 1500, full);
		trial_check(&t);
		ck_assert_uint_gt(counters_of(t.context).jobs, jobs + 4);
	}
	qrt_context_close(t.context);
}
END_TEST

SUITE(fixed)
{
	add_place_test(sqrt_of_every_code);
	add_place_test(every_triple_of_edges);
	add_place_test(random_elements_in_any_layout);
	add_place_test(random_sums_of_any_magnitude);
	add_place_test(sums_go_far_beyond_32_bits_and_back);
	add_place_test(minus_one_squared_saturates);
	add_backend_test(work_that_is_cut_into_jobs_stays_exact);
}
