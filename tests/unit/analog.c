// SPDX-License-Identifier: MIT
/* The life of an analog model. tests/python/test_analog.py checks its arithmetic. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

static const float table[] = { 1, 0.1f, -1e-30f };
static const struct qrt_analog_params params = {
	sizeof(params), 5, 7, 0.1, 1.0 / 3, UINT64_MAX, table, .tcos_count = ARRAY_SIZE(table),
};

static const struct qrt_analog_params tiled = {
	sizeof(tiled),
	.dac_bits = 8,
	.scaling = QRT_SCALING_ROW,
	.sum_adc_bits = 9,
	.tile = 130,
	.sum_noise = 0.01,
	.weight_noise = 1.0 / 30,
	.drift = 0.005,
	.drift_spread = 0.002,
	.drift_time = 10.0 / 3,
};

/* Leaves the thread with the only reference. */
static void use(struct qrt_analog *model, uint32_t threads)
{
	struct qrt_config config = { sizeof(config), .threads = threads, .analog = model };

	expect_ok(qrt_config_set(&config));
	qrt_analog_release(model);
}

static struct qrt_analog *create(const struct qrt_analog_params *from)
{
	struct qrt_analog *model;

	expect_ok(qrt_analog_create(from, &model));
	return model;
}

static void use_new_model(void)
{
	use(create(&params), 0);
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
	struct qrt_analog_params want = _i ? tiled : params, got = { .size = sizeof(got) };
	char path[] = "/tmp/qrt-profile-XXXXXX", heading[20];
	struct qrt_analog *model, *loaded;
	int file;

	want.input_range = 0.7 * _i;
	want.sum_range = 11.1 * _i;
	model = create(&want);
	ck_assert(!close(mkstemp(path)));
	expect_ok(qrt_analog_save(model, path));
	expect_ok(qrt_analog_load(path, &loaded));
	expect_ok(qrt_analog_get_params(loaded, &got));
	for (size_t i = 0; i < want.tcos_count; i++)
		ck_assert_float_eq(got.tcos[i], table[i]);
	got.tcos = want.tcos;
	ck_assert_mem_eq(&got, &want, sizeof(want));

	file = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_ge(file, 0);
	ck_assert_int_eq(read(file, heading, sizeof(heading)), sizeof(heading));
	ck_assert_int_eq(heading[sizeof(heading) - 1], '1' + _i);
	expect_error(qrt_analog_save(model, "/nonexistent/profile"), QRT_ERR_IO, "/nonexistent");
	close(file);
	unlink(path);
	qrt_analog_release(model);
	qrt_analog_release(loaded);
}
END_TEST

static void prepare_product(struct rig *rig, uint32_t rows, uint32_t cols, uint32_t depth,
			    int layout)
{
	*rig = (struct rig){
		.context = device_open("emu"),
		.cmd = { QNPU_OP_MATVEC, .rows = rows, .cols = cols, .depth = depth,
			 .param.matvec.scale = QNPU_SCALE_ONE },
	};
	rig_add(rig, QNPU_OUT, QNPU_DTYPE_F32, rows, cols, LAYOUT_SPARSE);
	rig_add_random(rig, QNPU_IN0, QNPU_DTYPE_BF16, rows, depth, LAYOUT_TRANSPOSED);
	rig_add_random(rig, QNPU_IN1, QNPU_DTYPE_BF16, cols, depth, layout);
}

static void close_rig(struct rig *rig)
{
	expect_ok(qrt_config_set(NULL));
	rig_release(rig);
	qrt_context_close(rig->context);
}

/* The Python tests hold the reference kernels to the formula. */
START_TEST(each_instruction_set_gives_the_reference_bits)
{
	struct qrt_analog_params variant = tiled;
	static float want[13][83];
	struct rig rig;

	variant.noise = _i == 1 ? 0.01 : 0;
	variant.dac_bits = _i == 2 ? 0 : 6;
	variant.input_range = _i == 2 ? 0.9 : 0;
	prepare_product(&rig, 13, 83, 171, LAYOUT_DENSE);
	for (size_t isa = 0; qrt_config_get_isa(isa); isa++) {
		struct qrt_config config = { sizeof(config), .isa = qrt_config_get_isa(isa),
					     .analog = create(&variant) };

		expect_ok(qrt_config_set(&config));
		qrt_analog_release(config.analog);
		rig_run(&rig);
		for (int n = 0; n < 13 * 83; n++) {
			float got = (float)rig_get(&rig, QNPU_OUT, n / 83, n % 83);

			if (!isa)
				want[n / 83][n % 83] = got;
			expect(got == want[n / 83][n % 83], "%s differs at %d", config.isa, n);
		}
	}
	close_rig(&rig);
}
END_TEST

START_TEST(an_observer_keeps_its_model_and_calibrates_it)
{
	struct qrt_analog_params got = { .size = sizeof(got) };
	struct qrt_analog *model = create(&tiled), *observer, *calibrated;
	uint64_t clipped;
	struct rig rig;

	expect_error(qrt_analog_calibrate(model, &calibrated), QRT_ERR_ARGUMENT, "is not from");
	expect_ok(qrt_analog_observe(model, &observer));
	qrt_analog_release(model);
	use(observer, 3);
	prepare_product(&rig, 19, 301, 267, LAYOUT_REVERSED);
	rig_run(&rig);
	expect_ok(qrt_analog_calibrate(observer, &calibrated));
	expect_ok(qrt_analog_get_params(calibrated, &got));
	ck_assert_double_eq(got.input_range, 0);
	ck_assert_double_eq(got.drift, tiled.drift);

	/* The best range for this much noise clips a few of the 17,157 partial sums. */
	use(calibrated, 3);
	rig_run(&rig);
	clipped = rig.result.events[QRT_EVENT_CLIPPED];
	expect(clipped > 0 && clipped < 172, "%d sums leave %g", (int)clipped, got.sum_range);
	close_rig(&rig);
}
END_TEST

SUITE(analog)
{
	tcase_add_test(tc, a_job_keeps_its_model_after_its_thread_has_gone);
	tcase_add_loop_test(tc, a_profile_keeps_every_bit, 0, 2);
	tcase_add_loop_test(tc, each_instruction_set_gives_the_reference_bits, 0, 3);
	tcase_add_test(tc, an_observer_keeps_its_model_and_calibrates_it);
	add_card_test(a_card_refuses_a_model_and_then_works);
}
