// SPDX-License-Identifier: MIT
#include "core/threads.h"

#include <fenv.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/config.h"
#include "support.h"

#define TASKS 500

struct tally {
	atomic_int runs[TASKS];
	atomic_int present, most_present;
};

static void count_task(void *arg, size_t task, void *scratch)
{
	struct tally *tally = arg;
	int present = ++tally->present;

	if (present > tally->most_present)
		tally->most_present = present;
	*(volatile size_t *)scratch = task;
	sched_yield();
	tally->runs[*(volatile size_t *)scratch]++;
	tally->present--;
}

static void *run_and_count(void *arg)
{
	uint32_t threads = *(const uint32_t *)arg;

	set_threads(threads);
	for (size_t count = 0; count <= TASKS; count = 3 * count + 1) {
		struct tally tally = { 0 };

		expect_ok(qrt_parallel(count, count_task, &tally));
		for (size_t i = 0; i < TASKS; i++)
			expect(tally.runs[i] == (i < count), "task %zu ran %d times", i,
			       tally.runs[i]);
		ck_assert_int_le(tally.most_present, threads);
	}
	return NULL;
}

START_TEST(each_task_runs_once_within_the_thread_limit)
{
	uint32_t counts[] = { 5, 2, 1, 3 };
	pthread_t callers[ARRAY_SIZE(counts)];

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		run_and_count(&counts[i]);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		ck_assert_int_eq(pthread_create(&callers[i], NULL, run_and_count, &counts[i]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		pthread_join(callers[i], NULL);
}
END_TEST

/* Neither task ends until both have begun, so one of them is on a worker. */
static void meet_task(void *arrived, size_t task, void *scratch)
{
	(void)task;
	(void)scratch;
	expect(qrt_is_stepwise() && fegetround() == FE_TONEAREST, "a task has other settings");
	for (++*(atomic_int *)arrived; *(atomic_int *)arrived < 2;)
		sched_yield();
}

static void meet(void)
{
	atomic_int arrived = 0;

	expect_ok(qrt_parallel(2, meet_task, &arrived));
}

START_TEST(workers_share_the_settings_even_after_fork)
{
	int status;

	set_threads(2);
	set_rounding(QRT_ROUNDING_STEPWISE);
	meet();
	if (!check_fork()) {
		meet();
		_exit(0);
	}
	ck_assert_int_gt(wait(&status), 0);
	ck_assert_int_eq(status, 0);
	meet();
}
END_TEST

static void add_task(void *sum, size_t task, void *scratch)
{
	volatile float one = 1, little = 0x1p-30f;

	(void)scratch;
	((float *)sum)[task] = one + little;
}

START_TEST(the_callers_rounding_mode_is_set_aside)
{
	float sums[8];

	fesetround(FE_UPWARD);
	expect_ok(qrt_parallel(ARRAY_SIZE(sums), add_task, sums));
	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		ck_assert_float_eq(sums[i], 1);
	add_task(sums, 0, NULL);
	ck_assert_float_gt(sums[0], 1);
}
END_TEST

static int raise_flag(void *flag)
{
	*(atomic_bool *)flag = true;
	return 1;
}

static _Thread_local bool is_caller;

/* A worker's task lasts until the caller has been interrupted. */
static void linger_task(void *flag, size_t task, void *scratch)
{
	(void)task;
	(void)scratch;
	while (!is_caller && !*(atomic_bool *)flag)
		sched_yield();
}

START_TEST(a_callback_interrupts_the_work)
{
	atomic_bool flag = false;
	struct qrt_config config = { sizeof(config), _i, .interrupted = raise_flag,
				     .interrupted_arg = &flag };
	uint32_t threads = _i;

	is_caller = true;
	expect_ok(qrt_config_set(&config));
	expect_error(qrt_parallel(UINT32_MAX, linger_task, &flag), QRT_ERR_INTERRUPTED,
		     "interrupted");
	expect_ok(qrt_config_set(NULL));
	run_and_count(&threads);
}
END_TEST

START_TEST(bad_settings_change_nothing)
{
	struct qrt_config config = { .size = sizeof(config), .isa = "mmx" };

	set_threads(3);
	expect_error(qrt_config_set(&config), QRT_ERR_UNSUPPORTED, "runs only: ref");
	config = (struct qrt_config){ .size = sizeof(config), .threads = QRT_MAX_THREADS + 1 };
	expect_error(qrt_config_set(&config), QRT_ERR_ARGUMENT, "threads is 257");
	expect_ok(qrt_config_get(&config));
	ck_assert_uint_eq(config.threads, 3);
}
END_TEST

SUITE(threads)
{
	tcase_add_test(tc, each_task_runs_once_within_the_thread_limit);
	tcase_add_test(runner_fork_case(), workers_share_the_settings_even_after_fork);
	tcase_add_test(tc, the_callers_rounding_mode_is_set_aside);
	tcase_add_loop_test(tc, a_callback_interrupts_the_work, 1, 3);
	tcase_add_test(tc, bad_settings_change_nothing);
}
