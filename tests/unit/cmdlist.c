// SPDX-License-Identifier: MIT
/* Command lists, jobs and sticky status. */
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define COLS 1000

/* out = in0 * in1, with in1 all twos. */
static struct rig doubling_rig(struct qrt_context *context)
{
	struct rig rig = {
		.context = context,
		.cmd = { .opcode = QNPU_OP_MUL, .rows = 1, .cols = COLS },
	};

	rig_add(&rig, QNPU_OUT, QNPU_DTYPE_BF16, 1, COLS, LAYOUT_DENSE);
	rig_add_random(&rig, QNPU_IN0, QNPU_DTYPE_BF16, 1, COLS, LAYOUT_DENSE);
	rig_add(&rig, QNPU_IN1, QNPU_DTYPE_BF16, 1, COLS, LAYOUT_SAME_COLS);
	rig_set(&rig, QNPU_IN1, 0, 0, 2);
	return rig;
}

static void expect_scaled(const struct rig *rig, double factor)
{
	for (int c = 0; c < COLS; c++)
		expect(rig_get(rig, QNPU_OUT, 0, c) == factor * rig_get(rig, QNPU_IN0, 0, c),
		       "element %d is wrong", c);
}

static void finish(struct rig *rig)
{
	rig_release(rig);
	qrt_context_close(rig->context);
}

static struct qrt_sticky_status read_status(struct qrt_context *context, uint32_t clear)
{
	struct qrt_sticky_status status = { .size = sizeof(status) };

	expect_ok(qrt_context_read_status(context, clear, clear, &status));
	return status;
}

START_TEST(each_bad_command_has_its_own_error)
{
	struct rig rig = doubling_rig(backend_open(_i));
	struct qrt_cmdlist *list = rig_list(&rig);
	struct qnpu_cmd bad[] = { rig.cmd, rig.cmd, rig.cmd, rig.cmd, rig.cmd };
	struct qrt_job *job = NULL;

	bad[0].operand[QNPU_IN1].slot = 3;
	bad[1].operand[QNPU_IN0].offset = 2;
	bad[2].opcode = 0x7777;
	bad[3].pad[1] = 1;
	bad[4].operand[QNPU_OUT].stride[1] = 0;
	expect_error(qrt_cmdlist_append(list, &bad[0]), QRT_ERR_COMMAND,
		     "no such buffer slot; in1");
	expect_error(qrt_cmdlist_append(list, &bad[1]), QRT_ERR_COMMAND, "out of bounds; in0");
	expect_error(qrt_cmdlist_append(list, &bad[1]), QRT_ERR_COMMAND, "holds 2000 bytes");
	expect_error(qrt_cmdlist_append(list, &bad[2]), QRT_ERR_COMMAND, "unknown opcode");
	expect_error(qrt_cmdlist_append(list, &bad[3]), QRT_ERR_COMMAND, "nonzero padding");
	expect_error(qrt_cmdlist_append(list, &bad[4]), QRT_ERR_COMMAND, "overlaps");
	expect_error(qrt_cmdlist_submit(list, &job), QRT_ERR_ARGUMENT, "no command");

	expect_ok(qrt_cmdlist_append(list, &rig.cmd));
	expect_ok(qrt_cmdlist_submit(list, &job));
	expect_ok(qrt_job_wait(job, QRT_WAIT_FOREVER, NULL));
	expect_scaled(&rig, 2);
	qrt_job_release(job);
	qrt_cmdlist_release(list);
	finish(&rig);
}
END_TEST

START_TEST(a_list_keeps_to_the_limits)
{
	struct rig rig = doubling_rig(backend_open(_i)), other = doubling_rig(backend_open(_i));
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_cmdlist *list = rig_list(&rig);
	struct qnpu_cmd heavy = rig.cmd;
	uint16_t slot;

	expect_ok(qrt_context_get_info(rig.context, &info));
	expect_error(qrt_cmdlist_bind(list, other.buffers[0], &slot), QRT_ERR_ARGUMENT,
		     "another context");
	expect_ok(qrt_cmdlist_bind(list, rig.buffers[QNPU_IN1], &slot));
	ck_assert_uint_eq(slot, QNPU_IN1);

	heavy.opcode = QNPU_OP_MATVEC;
	heavy.depth = info.max_work / COLS;
	heavy.operand[QNPU_IN0].stride[1] = 0;
	heavy.operand[QNPU_IN1].stride[0] = 0;
	expect_error(qrt_cmdlist_append(list, &heavy), QRT_ERR_LIMIT, "more work");
	for (uint32_t i = 0; i < info.max_commands; i++)
		expect_ok(qrt_cmdlist_append(list, &rig.cmd));
	expect_error(qrt_cmdlist_append(list, &rig.cmd), QRT_ERR_LIMIT, "commands");

	for (uint32_t i = 3; i <= info.max_slots; i++) {
		struct qrt_buffer *buffer = NULL;

		expect_ok(qrt_buffer_create(rig.context, 1, &buffer));
		ck_assert_int_eq(qrt_cmdlist_bind(list, buffer, &slot),
				 i < info.max_slots ? QRT_OK : QRT_ERR_LIMIT);
		qrt_buffer_release(buffer);
	}
	qrt_cmdlist_release(list);
	finish(&rig);
	finish(&other);
}
END_TEST

/* More jobs than a driver queues or remembers, each depending on the one before. */
START_TEST(jobs_run_in_order_and_keep_their_results)
{
	struct rig rig = doubling_rig(backend_open(_i));
	struct qrt_cmdlist *lists[] = { rig_list(&rig), rig_list(&rig) };
	struct qrt_job *jobs[602];

	rig_set(&rig, QNPU_IN1, 0, 0, -1);
	rig_set(&rig, QNPU_IN0, 0, 5, INFINITY);
	expect_ok(qrt_cmdlist_append(lists[0], &rig.cmd));
	rig.cmd.operand[QNPU_IN0].slot = QNPU_OUT;
	expect_ok(qrt_cmdlist_append(lists[1], &rig.cmd));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		expect_ok(qrt_cmdlist_submit(lists[i > 0], &jobs[i]));
	qrt_cmdlist_release(lists[0]);
	qrt_cmdlist_release(lists[1]);

	for (size_t i = ARRAY_SIZE(jobs); i--;) {
		struct qrt_job_result result = { .size = sizeof(result) };

		expect_ok(qrt_job_wait(jobs[i], QRT_WAIT_FOREVER, &result));
		expect(result.events[QRT_EVENT_OVERFLOW] == 1, "job %zu lost its count", i);
		qrt_job_release(jobs[i]);
	}
	expect_scaled(&rig, 1);
	ck_assert_uint_eq(counters_of(rig.context).jobs, ARRAY_SIZE(jobs));
	finish(&rig);
}
END_TEST

START_TEST(a_job_can_be_polled_and_outlives_its_context)
{
	struct rig rig = doubling_rig(backend_open(_i));
	struct qrt_cmdlist *list = rig_list(&rig);
	struct qrt_job *job = NULL;

	expect_ok(qrt_cmdlist_append(list, &rig.cmd));
	expect_ok(qrt_cmdlist_submit(list, &job));
	qrt_cmdlist_release(list);
	qrt_context_close(rig.context);

	/* Perhaps before the job has ended, and then surely after. */
	for (int round = 0; round < 2; round++) {
		struct pollfd ready = { .events = POLLIN };

		expect_ok(qrt_job_get_fd(job, &ready.fd));
		ck_assert_int_eq(poll(&ready, 1, round ? 0 : -1), 1);
		close(ready.fd);
		expect_ok(qrt_job_wait(job, 0, NULL));
	}
	expect_scaled(&rig, 2);
	qrt_job_release(job);
	rig_release(&rig);
}
END_TEST

START_TEST(status_sticks_to_its_own_context)
{
	struct rig rig = doubling_rig(backend_open(_i)), other = doubling_rig(backend_open(_i));
	const uint32_t invalid = 1u << QRT_EVENT_INVALID, overflow = 1u << QRT_EVENT_OVERFLOW;

	rig_set(&rig, QNPU_IN0, 0, 1, NAN);
	rig_set(&rig, QNPU_IN0, 0, 2, 0x1p127);
	rig_run(&rig);
	rig_run(&rig);
	rig_run(&other);
	rig_set(&rig, QNPU_IN0, 0, 1, 0);
	rig_set(&rig, QNPU_IN0, 0, 2, 0);
	rig_run(&rig);
	ck_assert_uint_eq(rig.result.events[QRT_EVENT_INVALID], 0);
	ck_assert_uint_eq(read_status(other.context, QRT_CLEAR_ALL).events, 0);

	expect_error(qrt_context_read_status(rig.context, QRT_CLEAR_ALL, 0, NULL), QRT_ERR_ARGUMENT,
		     "status is NULL");
	ck_assert_uint_eq(read_status(rig.context, 0).events, invalid | overflow);
	ck_assert_uint_eq(read_status(rig.context, invalid).counts[QRT_EVENT_INVALID], 2);
	ck_assert_uint_eq(read_status(rig.context, 0).events, overflow);
	ck_assert_uint_eq(read_status(rig.context, QRT_CLEAR_ALL).counts[QRT_EVENT_OVERFLOW], 2);
	ck_assert_uint_eq(read_status(rig.context, 0).events, 0);
	finish(&rig);
	finish(&other);
}
END_TEST

START_TEST(a_device_without_counters_counts_nothing)
{
	struct rig rig = doubling_rig(device_open("emu-noflags"));

	rig_set(&rig, QNPU_IN0, 0, 1, NAN);
	rig_run(&rig);
	ck_assert(isnan(rig_get(&rig, QNPU_OUT, 0, 1)));
	ck_assert_uint_eq(rig.result.events[QRT_EVENT_INVALID], 0);
	ck_assert_uint_eq(read_status(rig.context, 0).events, 0);
	finish(&rig);
}
END_TEST

static void *run_often(void *arg)
{
	for (int i = 0; i < 20; i++) {
		struct rig *rig = arg;

		rig_set(rig, QNPU_IN1, 0, 0, 1 << i);
		rig_run(rig);
		expect_scaled(rig, 1 << i);
	}
	return NULL;
}

static void run_at_once(struct qrt_context *first, struct qrt_context *second)
{
	struct rig rigs[6];
	pthread_t threads[ARRAY_SIZE(rigs)];

	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++)
		rigs[i] = doubling_rig(i % 2 ? second : first);
	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, run_often, &rigs[i]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++) {
		pthread_join(threads[i], NULL);
		rig_release(&rigs[i]);
	}
}

START_TEST(threads_share_a_context)
{
	struct qrt_context *context = backend_open(_i);

	run_at_once(context, context);
	qrt_context_close(context);
}
END_TEST

START_TEST(two_cards_work_at_once)
{
	struct qrt_context *first = device_open("npu0"), *second = device_open("npu1");

	run_at_once(first, second);
	ck_assert_uint_eq(counters_of(second).jobs, 60);
	qrt_context_close(first);
	qrt_context_close(second);
}
END_TEST

START_TEST(a_child_gets_a_named_error_and_opens_its_own)
{
	struct rig rig = doubling_rig(backend_open(_i));
	struct qrt_cmdlist *list = rig_list(&rig);
	struct qrt_job *job = NULL;
	int status;

	expect_ok(qrt_cmdlist_append(list, &rig.cmd));
	rig_run(&rig);
	if (!check_fork()) {
		expect_error(qrt_cmdlist_submit(list, &job), QRT_ERR_FORKED, "after fork");
		qrt_cmdlist_release(list);
		finish(&rig);
		rig = doubling_rig(backend_open(_i));
		run_often(&rig);
		_exit(0);
	}
	ck_assert_int_gt(wait(&status), 0);
	ck_assert_int_eq(status, 0);
	run_often(&rig);
	qrt_cmdlist_release(list);
	finish(&rig);
}
END_TEST

SUITE(cmdlist)
{
	add_backend_test(each_bad_command_has_its_own_error);
	add_backend_test(a_list_keeps_to_the_limits);
	add_backend_test(jobs_run_in_order_and_keep_their_results);
	add_backend_test(a_job_can_be_polled_and_outlives_its_context);
	add_backend_test(status_sticks_to_its_own_context);
	add_backend_test(threads_share_a_context);
	tcase_add_loop_test(runner_fork_case(), a_child_gets_a_named_error_and_opens_its_own, 0,
			    backend_count());
	add_card_test(two_cards_work_at_once);
	tcase_add_test(tc, a_device_without_counters_counts_nothing);
}
