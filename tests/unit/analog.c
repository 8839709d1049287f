// SPDX-License-Identifier: MIT
/* The life of an analog model. tests/python/test_analog.py checks its arithmetic. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

static const float table[] = { 1, 0.1f, -1e-30f };
static const struct qrt_analog_params params = {
	sizeof(params), 5, 7, 0.1, 1.0 / 3, UINT64_MAX, table, ARRAY_SIZE(table),
};

/* Leaves the thread with the only reference. */
static void use_new_model(void)
{
	struct qrt_config config = { .size = sizeof(config) };

	expect_ok(qrt_analog_create(&params, &config.analog));
	expect_ok(qrt_config_set(&config));
	qrt_analog_release(config.analog);
}

static void prepare(struct rig *rig, const char *device)
{
	*rig = (struct rig){
		.context = device_open(device),
		.cmd = { .opcode = QNPU_OP_MUL, .rows = 200, .cols = 301 },
	};
	rig_add(rig, QNPU_OUT, QNPU_DTYPE_BF16, 200, 301, LAYOUT_SPARSE);
	rig_add_random(rig, QNPU_IN0, QNPU_DTYPE_BF16, 200, 301, LAYOUT_TRANSPOSED);
	rig_add_random(rig, QNPU_IN1, QNPU_DTYPE_BF16, 200, 301, LAYOUT_REVERSED);
}

static void *submit_and_leave(void *list)
{
	struct qrt_job *job;

	use_new_model();
	expect_ok(qrt_cmdlist_submit(list, &job));
	return job;
}

START_TEST(a_job_keeps_its_model_after_its_thread_has_gone)
{
	struct qrt_job_result result = { .size = sizeof(result) };
	struct qrt_cmdlist *list;
	pthread_t thread;
	struct rig rig;
	void *job;

	prepare(&rig, "emu");
	list = rig_list(&rig);
	expect_ok(qrt_cmdlist_append(list, &rig.cmd));
	ck_assert(!pthread_create(&thread, NULL, submit_and_leave, list));
	ck_assert(!pthread_join(thread, &job));
	expect_ok(qrt_job_wait(job, -1, &result));

	use_new_model();
	rig_run(&rig);
	ck_assert_uint_gt(result.events[QRT_EVENT_CLIPPED], 0);
	ck_assert_uint_eq(result.events[QRT_EVENT_CLIPPED], rig.result.events[QRT_EVENT_CLIPPED]);
	expect_ok(qrt_config_set(NULL));
	qrt_job_release(job);
	qrt_cmdlist_release(list);
	rig_release(&rig);
	qrt_context_close(rig.context);
}
END_TEST

START_TEST(a_card_refuses_a_model_and_then_works)
{
	struct qrt_tensor *x = tensor_of(QRT_BFLOAT16, SHAPE(1), (double[]){ 3 }), *y = NULL;
	struct qrt_context *context = backend_open(_i);

	use_new_model();
	expect_error(qrt_nn_mul(context, x, x, &y), QRT_ERR_UNSUPPORTED, "needs the emulator");
	ck_assert_uint_eq(counters_of(context).jobs, 0);
	expect_ok(qrt_config_set(NULL));
	expect_ok(qrt_nn_mul(context, x, x, &y));
	ck_assert_double_eq(tensor_get(y, 0), 9);
	release_all(x, y);
	qrt_context_close(context);
}
END_TEST

START_TEST(a_profile_keeps_every_bit)
{
	struct qrt_analog_params got = { .size = sizeof(got) };
	char path[] = "/tmp/qrt-profile-XXXXXX";
	struct qrt_analog *model, *loaded;

	ck_assert(!close(mkstemp(path)));
	expect_ok(qrt_analog_create(&params, &model));
	expect_ok(qrt_analog_save(model, path));
	expect_ok(qrt_analog_load(path, &loaded));
	expect_ok(qrt_analog_get_params(loaded, &got));
	ck_assert_mem_eq(&got, &params, offsetof(struct qrt_analog_params, tcos));
	ck_assert_uint_eq(got.tcos_count, ARRAY_SIZE(table));
	ck_assert_mem_eq(got.tcos, table, sizeof(table));
	expect_error(qrt_analog_save(model, "/nonexistent/profile"), QRT_ERR_IO, "/nonexistent");
	unlink(path);
	qrt_analog_release(model);
	qrt_analog_release(loaded);
}
END_TEST

SUITE(analog)
{
	tcase_add_test(tc, a_job_keeps_its_model_after_its_thread_has_gone);
	tcase_add_test(tc, a_profile_keeps_every_bit);
	add_card_test(a_card_refuses_a_model_and_then_works);
}
