// SPDX-License-Identifier: MIT
/* sf16's gate, status and policies, and what its calls refuse. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>

#include "../../tools/sim/control.h"
#include "fixed_support.h"

#define POINT_SIX 19661
#define ROUNDS 40

static struct qrt_sticky_status take_sticky(struct qrt_context *context)
{
	struct qrt_sticky_status sticky = { .size = sizeof(sticky) };

	expect_ok(qrt_context_read_status(context, QRT_CLEAR_ALL, 0, &sticky));
	return sticky;
}

/* A vector of @count codes, added to itself, of which @saturating saturate. */
static struct trial doubling(struct qrt_context *context, int count, int saturating)
{
	struct trial t = { .context = context, .op = ADD };
	int16_t codes[64];

	for (int i = 0; i < count; i++)
		codes[i] = i < saturating ? POINT_SIX : 100;
	t.in[0] = fixed_of(context, SHAPE(count), codes);
	t.in[1] = fixed_of(context, SHAPE(count), codes);
	return t;
}

static void finish(struct trial *t)
{
	trial_release(t);
	qrt_context_close(t->context);
}

/* Ends near zero and near the limits are the likeliest to show an error of one. */
static void draw_range(int range[2])
{
	int centre = random_between(-4, 4) * (ONE / 4), reach = 1 << random_between(0, 15);
	int low = centre + random_between(-reach, reach),
	    high = low + (random_bits() % 3 ? random_between(0, reach) : 0);

	range[0] = MIN(MAX(low, -ONE), ONE - 1);
	range[1] = MIN(MAX(high, -ONE), ONE - 1);
}

/* Results become inputs, so that the ranges which they carry are put to the test too. */
static void reuse_result(struct trial *t)
{
	struct trial next = { t->context, random_between(ADD, DIV), .in = { t->out, t->out } };

	set_policies(QRT_POLICY_RAISE, QRT_POLICY_IGNORE);
	expect_ok(qrt_fixed_move(t->context, t->out, &next.in[1]));
	t->out = NULL;
	trial_check(&next);
}

START_TEST(the_range_bound_is_never_wrong)
{
	struct trial t = { .context = device_open("emu-noflags"), .op = _i };
	struct qrt_config strict = { sizeof(strict), .invalid = QRT_POLICY_IGNORE,
				     .divide = QRT_POLICY_IGNORE };
	int safe = 0, stopped = 0, undecided = 0;

	for (int round = 0; round < 4000; round++) {
		int64_t rows = random_between(1, 3), cols = t.op == SUM ? 1 : random_between(1, 3);
		enum qrt_status status;
		int range[3][2];

		for (int i = 0; i < 3; i++)
			draw_range(range[i]);
		trial_fill(&t, rows, cols, random_between(1, 4), (const int(*)[2])range);
		expect_ok(qrt_config_set(&strict));
		status = trial_run(&t);
		trial_expect(&t);
		if (status) {
			expect_error(status, QRT_ERR_SATURATED, "every element");
			expect(t.truth.saturated == (uint64_t)(rows * cols), "stopped wrongly");
			stopped++;
		} else if (t.status.exact) {
			expect(!t.status.saturated && !t.truth.saturated, "not safe after all");
			safe++;
		} else {
			expect((t.status.saturated == QRT_FIXED_UNKNOWN) == (t.op >= SUM) &&
				       t.status.saturated >= t.truth.saturated,
			       "the bound is too low");
			undecided++;
		}
		if (t.out)
			reuse_result(&t);
		trial_release(&t);
	}
	/* Each verdict came up, though no root saturates, and only one product does. */
	ck_assert_int_gt(safe, 100);
	expect(t.op == SQRT || MIN(stopped, undecided) > (t.op == MUL ? 0 : 50),
	       "op %d: %d stopped, %d undecided", t.op, stopped, undecided);
	finish(&t);
}
END_TEST

START_TEST(the_gate_stops_certain_events_before_any_job)
{
	struct trial t = doubling(backend_open(_i), 4, 4);

	expect_error(trial_run(&t), QRT_ERR_SATURATED,
		     "every element would saturate, 4 in all; nothing was launched");
	ck_assert_uint_eq(t.status.saturated, 4);
	trial_release(&t);

	t.op = DIV;
	t.in[0] = fixed_of(t.context, CODES(1, 2, 3));
	t.in[1] = fixed_of(t.context, CODES(9, 9, 0));
	expect_error(trial_run(&t), QRT_ERR_DIV0,
		     "1 element of 3 would divide by zero, the first at index (2,)");
	ck_assert_ptr_nonnull(strstr(qrt_error_message(), qrt_context_get_name(t.context)));
	trial_release(&t);

	t.op = SQRT;
	t.in[0] = fixed_of(t.context, CODES(1, -2, -3));
	expect_error(trial_run(&t), QRT_ERR_INVALID, "2 elements of 3");
	ck_assert_ptr_null(t.out);
	ck_assert_uint_eq(counters_of(t.context).jobs, 0);
	finish(&t);
}
END_TEST

/* The slice's kept range is that of the whole, so the gate has to look closer. */
START_TEST(a_loose_range_does_not_hide_a_verdict)
{
	struct trial whole = doubling(backend_open(_i), 8, 4), part = { whole.context, .op = ADD };

	for (int i = 0; i < 2; i++)
		expect_ok(qrt_fixed_view(whole.in[0], 0, SHAPE(4), NULL, &part.in[i]));
	expect_error(trial_run(&part), QRT_ERR_SATURATED, "every element");
	trial_release(&part);
	finish(&whole);
}
END_TEST

START_TEST(a_view_into_gaps_is_not_taken_for_safe)
{
	struct trial t = { .context = device_open("emu-noflags"), .op = ADD };
	struct qrt_fixed *whole = fixed_of(t.context, CODES(1, POINT_SIX, 1)), *ends = NULL;

	expect_ok(qrt_fixed_view(whole, 0, SHAPE(2), (int64_t[]){ 2 }, &ends));
	expect_ok(qrt_fixed_add(t.context, ends, ends, &t.out, NULL));
	for (int i = 0; i < 2; i++)
		expect_ok(qrt_fixed_view(ends, 0, SHAPE(3), NULL, &t.in[i]));
	trial_check(&t);
	ck_assert_uint_eq(t.status.saturated, 1);
	qrt_fixed_release(whole);
	qrt_fixed_release(ends);
	finish(&t);
}
END_TEST

START_TEST(counts_reach_the_call_and_the_sticky_status)
{
	struct trial t = doubling(backend_open(_i), 4, 2);
	bool counts = counts_events(t.context);

	if (counts) {
		expect_error(trial_run(&t), QRT_ERR_SATURATED, "2 elements of 4 saturated");
		ck_assert_ptr_null(t.out);
	} else {
		expect_ok(trial_run(&t));
		ck_assert_uint_eq(t.status.warnings, 1 << QRT_EVENT_SATURATED);
		ck_assert_ptr_nonnull(
			strstr(qrt_fixed_warning_message(QRT_EVENT_SATURATED), "up to 2"));
	}
	ck_assert_uint_eq(t.status.saturated, 2);
	ck_assert_uint_eq(t.status.exact, counts);

	/* The probe, which has run by now, left no trace. */
	ck_assert_uint_eq(take_sticky(t.context).counts[QRT_EVENT_SATURATED], counts ? 2 : 0);
	ck_assert_uint_eq(counters_of(t.context).jobs, 1);
	finish(&t);
}
END_TEST

START_TEST(a_warning_from_the_gate_is_not_raised_again)
{
	struct trial t = doubling(backend_open(_i), 4, 4);

	set_policies(QRT_POLICY_WARN, QRT_POLICY_RAISE);
	expect_ok(trial_run(&t));
	ck_assert_uint_eq(t.status.warnings, 1 << QRT_EVENT_SATURATED);
	ck_assert_ptr_nonnull(
		strstr(qrt_fixed_warning_message(QRT_EVENT_SATURATED), "every element"));

	set_policies(QRT_POLICY_WARN, QRT_POLICY_IGNORE);
	expect_ok(trial_run(&t));
	ck_assert_uint_eq(t.status.warnings, 0);
	ck_assert_str_eq(qrt_fixed_warning_message(QRT_EVENT_SATURATED), "");
	finish(&t);
}
END_TEST

/* The argument is the trial. Gives NULL if each round showed this trial's count alone. */
static void *repeat(void *arg)
{
	struct trial *t = arg;

	set_policies(QRT_POLICY_RAISE, QRT_POLICY_IGNORE);
	trial_expect(t);
	for (int round = 0; round < ROUNDS; round++)
		if (trial_run(t) || t->status.saturated != t->truth.saturated)
			return t;
	return NULL;
}

START_TEST(threads_see_only_their_own_counts)
{
	struct qrt_context *context = backend_open(_i);
	struct trial mine = doubling(context, 64, 3), theirs = doubling(context, 64, 50);
	pthread_t thread;
	void *failed;

	ck_assert_int_eq(pthread_create(&thread, NULL, repeat, &theirs), 0);
	ck_assert_ptr_null(repeat(&mine));
	pthread_join(thread, &failed);
	ck_assert_ptr_null(failed);
	ck_assert_uint_eq(take_sticky(context).counts[QRT_EVENT_SATURATED],
			  counts_events(context) ? ROUNDS * 53 : 0);
	trial_release(&theirs);
	finish(&mine);
}
END_TEST

static bool repeat_alone(int backend, int saturating)
{
	struct trial t = doubling(backend_open(backend), 64, saturating);
	uint64_t total = counts_events(t.context) ? ROUNDS * saturating : 0;
	bool passed = !repeat(&t) && take_sticky(t.context).counts[QRT_EVENT_SATURATED] == total;

	finish(&t);
	return passed;
}

START_TEST(processes_see_only_their_own_counts)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(!repeat_alone(_i, 50));
	ck_assert(repeat_alone(_i, 3));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}
END_TEST

static int open_attribute(struct qrt_context *context, const char *name, int flags)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	char path[128];
	int fd;

	expect_ok(qrt_context_get_info(context, &info));
	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/%s", info.pci_address, name);
	fd = open(path, flags);
	ck_assert_int_ge(fd, 0);
	return fd;
}

static uint64_t control(int config, enum sim_control which)
{
	uint64_t value = 0;

	ck_assert(sim_get(config, which, &value));
	return value;
}

START_TEST(the_probe_catches_a_card_that_computes_wrongly)
{
	static const int small[3][2] = { { 1, 9 }, { 99, 999 }, { 1, 9 } };
	struct trial t = { .context = backend_open(_i), .op = ADD };
	int config = open_attribute(t.context, "config", O_RDWR);

	ck_assert_int_eq(counts_events(t.context), !control(config, SIM_NO_EVENTS));
	/* DOT would share MATMUL's command, and so its probe. */
	for (; t.op < FIXED_OPS; t.op += t.op == SUM ? 2 : 1) {
		uint64_t jobs = counters_of(t.context).jobs;

		trial_fill(&t, 2, 2, 2, small);
		ck_assert(sim_set(config, SIM_WRONG_RESULT, 1));
		expect_error(trial_run(&t), QRT_ERR_DEVICE, "computes wrongly");
		if (counts_events(t.context)) {
			ck_assert(sim_set(config, SIM_WRONG_EVENTS, 1));
			expect_error(trial_run(&t), QRT_ERR_DEVICE, "counts wrongly");
		}
		ck_assert_uint_eq(counters_of(t.context).jobs, jobs);
		trial_check(&t);
	}
	close(config);
	finish(&t);
}
END_TEST

START_TEST(the_probe_runs_once_and_again_after_a_reset)
{
	struct trial t = doubling(backend_open(_i), 4, 0);
	int config = open_attribute(t.context, "config", O_RDWR);
	int reset = open_attribute(t.context, "reset_card", O_WRONLY);
	uint64_t jobs = control(config, SIM_JOBS_STARTED);

	for (int i = 0; i < 3; i++)
		expect_ok(trial_run(&t));
	ck_assert_uint_eq(control(config, SIM_JOBS_STARTED), jobs + 1 + 3);

	ck_assert_int_eq(write(reset, "1", 1), 1);
	ck_assert(sim_set(config, SIM_WRONG_RESULT, 1));
	expect_error(trial_run(&t), QRT_ERR_DEVICE, "golden-vector probe");
	trial_check(&t);
	close(config);
	close(reset);
	finish(&t);
}
END_TEST

START_TEST(conversion_follows_the_policies)
{
	struct qrt_tensor *values =
		tensor_of(QRT_FLOAT64, SHAPE(4), (double[]){ 1, NAN, -1, 2.5 / ONE });
	struct qrt_fixed_status status = { .size = sizeof(status) };
	struct qrt_fixed *array = NULL;

	expect_error(qrt_fixed_create(NULL, values, &array, &status), QRT_ERR_INVALID,
		     "1 element of 4");
	ck_assert_ptr_null(array);
	set_policies(QRT_POLICY_RAISE, QRT_POLICY_WARN);
	expect_ok(qrt_fixed_create(NULL, values, &array, &status));
	ck_assert(status.saturated == 1 && status.invalid == 1 && status.exact);
	ck_assert_uint_eq(status.warnings, 1 << QRT_EVENT_SATURATED | 1 << QRT_EVENT_INVALID);
	for (size_t i = 0; i < 4; i++)
		ck_assert_int_eq(code_at(array, i), ((int[]){ 32767, 0, -32768, 2 })[i]);
	ck_assert(qrt_tensor_is_read_only(codes_of(array)));
	qrt_fixed_release(array);
	qrt_tensor_release(values);
}
END_TEST

START_TEST(large_host_operands_are_offloaded)
{
	struct qrt_config config = { sizeof(config), .offload_elements = 5 };
	struct qrt_context *context = backend_open(_i);

	expect_ok(qrt_config_set(&config));
	for (int count = 4; count <= 5; count++) {
		struct trial t = doubling(NULL, count, 0);

		t.context = context;
		expect_ok(trial_run(&t));
		ck_assert_str_eq(qrt_fixed_get_device(t.out),
				 count == 5 ? qrt_context_get_name(context) : "host");
		ck_assert_uint_eq(counters_of(context).jobs, count == 5);
		trial_expect(&t);
		trial_release(&t);
	}
	qrt_context_close(context);
}
END_TEST

START_TEST(bad_calls_are_refused)
{
	struct qrt_context *emu = device_open("emu"), *other = device_open("emu-noflags");
	struct qrt_fixed *two = fixed_of(emu, CODES(1, 2)), *three = fixed_of(emu, CODES(1, 2, 3));
	struct qrt_fixed *host = fixed_of(NULL, CODES(1, 2)), *huge = NULL, *out = NULL;
	struct qrt_config config = { sizeof(config), .over = 3 };
	struct qrt_fixed_status unsized = { 0 };
	struct qrt_tensor *mask = NULL;

	expect_error(qrt_fixed_add(emu, two, host, &out, NULL), QRT_ERR_PLACEMENT,
		     "on emu and on host");
	expect_error(qrt_fixed_add(other, two, two, &out, NULL), QRT_ERR_PLACEMENT,
		     "not emu-noflags");
	expect_error(qrt_fixed_maximum(NULL, two, two, &out), QRT_ERR_PLACEMENT, "not NULL");
	expect_error(qrt_fixed_add(emu, two, NULL, &out, NULL), QRT_ERR_ARGUMENT, "NULL");
	expect_error(qrt_fixed_add(emu, two, two, NULL, NULL), QRT_ERR_ARGUMENT, "result");
	expect_error(qrt_fixed_add(emu, two, two, &out, &unsized), QRT_ERR_ARGUMENT, "status");
	expect_error(qrt_fixed_add(emu, two, three, &out, NULL), QRT_ERR_SHAPE, "(2,) and (3,)");
	expect_error(qrt_fixed_dot(emu, two, three, &out, NULL), QRT_ERR_SHAPE, "(2,) and (3,)");
	expect_error(qrt_fixed_addmm(emu, two, three, three, &out, NULL), QRT_ERR_SHAPE, "addend");
	expect_error(qrt_fixed_sum(emu, two, 1 << 1, &out, NULL), QRT_ERR_SHAPE, "no axis 1");
	expect_error(qrt_fixed_where(emu, codes_of(two), two, two, &out), QRT_ERR_DTYPE,
		     "condition");
	expect_error(qrt_fixed_compare(two, two, 8, &mask), QRT_ERR_ARGUMENT, "relations");
	expect_error(qrt_fixed_view(two, 1, SHAPE(2), NULL, &out), QRT_ERR_SHAPE,
		     "leaves its base");
	expect_error(qrt_fixed_create(emu, NULL, &out, NULL), QRT_ERR_ARGUMENT, "values");
	expect_error(qrt_config_set(&config), QRT_ERR_ARGUMENT, "over is 3");

	expect_ok(qrt_fixed_view(two, 0, SHAPE(QRT_FIXED_MAX_TERMS + 1), (int64_t[]){ 0 }, &huge));
	expect_error(qrt_fixed_sum(emu, huge, QRT_FIXED_ALL_AXES, &out, NULL), QRT_ERR_LIMIT,
		     "2^32");
	ck_assert(!out && code_at(two, 0) == 1 && code_at(two, 1) == 2);
	ck_assert_uint_eq(counters_of(emu).jobs, 0);

	qrt_fixed_release(two);
	qrt_fixed_release(three);
	qrt_fixed_release(host);
	qrt_fixed_release(huge);
	qrt_context_close(emu);
	qrt_context_close(other);
}
END_TEST

SUITE(fixed_gate)
{
	tcase_add_loop_test(tc, the_range_bound_is_never_wrong, 0, FIXED_OPS);
	tcase_add_test(tc, a_view_into_gaps_is_not_taken_for_safe);
	tcase_add_test(tc, conversion_follows_the_policies);
	tcase_add_test(tc, bad_calls_are_refused);
	add_backend_test(the_gate_stops_certain_events_before_any_job);
	add_backend_test(a_loose_range_does_not_hide_a_verdict);
	add_backend_test(counts_reach_the_call_and_the_sticky_status);
	add_backend_test(a_warning_from_the_gate_is_not_raised_again);
	add_backend_test(threads_see_only_their_own_counts);
	add_backend_test(processes_see_only_their_own_counts);
	add_backend_test(large_host_operands_are_offloaded);
	add_card_test(the_probe_catches_a_card_that_computes_wrongly);
	add_card_test(the_probe_runs_once_and_again_after_a_reset);
}
