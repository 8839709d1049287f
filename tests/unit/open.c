// SPDX-License-Identifier: MIT
/* Choosing a device. */
#include <stdlib.h>

#include "support.h"

static void expect_opens(const char *device, uint32_t device_id, const char *name)
{
	struct qrt_context_options options = { .size = sizeof(options), .device_id = device_id };
	struct qrt_context *context = NULL;

	expect_ok(qrt_context_open(device, &options, &context));
	ck_assert_str_eq(qrt_context_get_name(context), name);
	qrt_context_close(context);
}

START_TEST(auto_is_the_first_device)
{
	char first[QRT_NAME_SIZE];

	expect_ok(qrt_device_get_name(0, first));
	ck_assert_str_eq(first, testing_card() ? "npu0" : "emu");
	unsetenv("QRT_DEVICE");
	expect_opens(NULL, 0, first);
	expect_opens("auto", 1, testing_card() ? "npu1" : "emu");

	setenv("QRT_DEVICE", "emu-noflags", 1);
	expect_opens(NULL, 7, "emu-noflags");
	expect_opens("auto", 0, first);
}
END_TEST

START_TEST(a_named_device_is_never_replaced)
{
	static const char *const nonsense[] = { "", "gpu", "npu", "npu-1", "npu0x", "EMU" };
	struct qrt_context *context = NULL;
	char name[QRT_NAME_SIZE];

	expect_error(qrt_context_open("npu77", NULL, &context), QRT_ERR_NO_DEVICE, "no npu77");
	for (size_t i = 0; i < ARRAY_SIZE(nonsense); i++)
		expect_error(qrt_context_open(nonsense[i], NULL, &context), QRT_ERR_NO_DEVICE,
			     "choose auto, emu");
	setenv("QRT_DEVICE", "host", 1);
	expect_error(qrt_context_open(NULL, NULL, &context), QRT_ERR_ARGUMENT, "QRT_DEVICE");
	ck_assert_ptr_null(context);
	expect_error(qrt_device_get_name(1000, name), QRT_ERR_NO_DEVICE, "1000");
}
END_TEST

START_TEST(the_host_runs_no_commands)
{
	struct qrt_context *host = device_open("host");
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(3), LAYOUT_DENSE), *y = NULL;

	expect_error(qrt_nn_mul(host, x, x, &y), QRT_ERR_UNSUPPORTED, "host has no unit");
	expect_ok(qrt_nn_relu(host, x, &y));
	release_all(x, y);
	qrt_context_close(host);
}
END_TEST

START_TEST(structs_may_be_shorter_or_longer)
{
	struct {
		struct qrt_context_options known;
		uint64_t future;
	} options = { .known.size = sizeof(options) };
	struct qrt_counters counters = { .size = offsetof(struct qrt_counters, pins), .pins = 7 };
	struct qrt_context *context = NULL, *refused = NULL;

	expect_ok(qrt_context_open("emu", &options.known, &context));
	expect_ok(qrt_context_get_counters(context, &counters));
	ck_assert_uint_eq(counters.pins, 7);
	qrt_context_close(context);

	options.future = 1;
	expect_error(qrt_context_open("emu", &options.known, &refused), QRT_ERR_UNSUPPORTED,
		     "unknown to libqrt");
	options.known.size = 0;
	expect_error(qrt_context_open("emu", &options.known, &refused), QRT_ERR_ARGUMENT,
		     "options->size");
}
END_TEST

SUITE(open)
{
	tcase_add_test(runner_device_case(), auto_is_the_first_device);
	tcase_add_test(runner_device_case(), a_named_device_is_never_replaced);
	tcase_add_test(tc, the_host_runs_no_commands);
	tcase_add_test(tc, structs_may_be_shorter_or_longer);
}
