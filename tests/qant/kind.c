// SPDX-License-Identifier: MIT
/* qant0 on the faulty driver. Each test has a process of its own, and so loads a library afresh. */
#include <math.h>
#include <qnpu_cmd.h>
#include <sys/wait.h>

#include "built.h"
#include "faulty.h"

static const struct faulty_counts *use(const char *version, const char *fault)
{
	char name[64];

	snprintf(name, sizeof(name), "faulty/%s.so", version);
	setenv("QRT_QANT_LIBRARY", built(name), 1);
	setenv("FAULT", fault, 1);
	return built_symbol(name, "faulty_counts");
}

/* Runs a linear layer, whose result must be what the ABI describes. */
static enum qrt_status linear(struct qrt_context *card, const struct qrt_tensor *w)
{
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(3, 7), LAYOUT_SPARSE), *y = NULL;
	enum qrt_status status = qrt_nn_linear(card, x, w, NULL, &y);

	for (size_t i = 0; i < 15 && !status; i++) {
		float sum = 0;

		for (size_t k = 0; k < 7; k++)
			sum += (float)nearest_bf16(tensor_get(x, i / 5 * 7 + k) *
						   tensor_get(w, i % 5 * 7 + k));
		ck_assert_double_eq(tensor_get(y, i), nearest_bf16(sum));
	}
	release_all(x, y);
	return status;
}

static struct qrt_tensor *some_weights(void)
{
	return tensor_random(QRT_BFLOAT16, SHAPE(5, 7), LAYOUT_TRANSPOSED);
}

static const struct {
	const char *version, *fault;
	bool keeps;
} drivers[] = {
	{ "23", "", false },	      { "24", "", true },	   { "25", "", true },
	{ "25", "no memory", false }, { "25", "allocate", false }, { "25", "two blocks", false },
};

START_TEST(weights_stay_on_a_card_that_has_room)
{
	const struct faulty_counts *counts = use(drivers[_i].version, drivers[_i].fault);
	struct qrt_context *card = device_open("qant0");
	struct qrt_tensor *w = some_weights();

	for (int n = 0; n < 5; n++)
		expect_ok(linear(card, w));
	ck_assert_int_eq(counts->plain_products, drivers[_i].keeps ? 1 : 5);
	ck_assert_int_eq(counts->blocks, drivers[_i].keeps);
	ck_assert_int_le(counts->weight_uploads, 1);

	element_set(tensor_at(w, 34), QRT_BFLOAT16, 3);
	for (int n = 0; n < 2; n++)
		expect_ok(linear(card, w));
	ck_assert_int_eq(counts->blocks, drivers[_i].keeps);
	qrt_tensor_release(w);
	qrt_context_close(card);
	ck_assert_int_eq(counts->blocks, 0);
}
END_TEST

/* Multiplies @count factors, each at an address of its own. */
static void crowd(struct qrt_context *card, size_t count)
{
	static uint16_t values[8192], *next = values;

	while (count--) {
		struct qrt_tensor *m = NULL, *y = NULL;

		if (qrt_tensor_wrap(next++, QRT_BFLOAT16, SHAPE(1, 1), NULL, &m) ||
		    qrt_nn_linear(card, m, m, NULL, &y))
			ck_abort_msg("%s", qrt_error_message());
		release_all(m, y);
	}
}

/* The smallest factor counts as 1/4096 of the limit. */
START_TEST(the_weights_used_longest_ago_make_room)
{
	const struct faulty_counts *counts = use("25", "");
	struct qrt_context *card = device_open("qant0");
	struct qrt_tensor *w = some_weights();

	expect_ok(linear(card, w) || linear(card, w));
	crowd(card, 10);
	expect_ok(linear(card, w));
	crowd(card, 4095);
	ck_assert_int_eq(counts->blocks, 1);
	crowd(card, 1);
	ck_assert_int_eq(counts->blocks, 0);
	expect_ok(linear(card, w) || linear(card, w));
	ck_assert_int_eq(counts->weight_uploads, 2);
	qrt_tensor_release(w);
	qrt_context_close(card);
}
END_TEST

/* The inherited context's blocks and its claim are the parent's, so closing it tells no driver. */
START_TEST(a_child_takes_the_card_afresh)
{
	const struct faulty_counts *counts = use("25", "");
	struct qrt_context *inherited = device_open("qant0"), *own;
	struct qrt_tensor *w = some_weights();
	int status;

	expect_ok(linear(inherited, w) || linear(inherited, w));
	if (!check_fork()) {
		expect_error(linear(inherited, w), QRT_ERR_FORKED, "parent");
		own = device_open("qant0");
		qrt_context_close(inherited);
		ck_assert(counts->open == 2 && counts->blocks == 1);
		expect_ok(linear(own, w) || linear(own, w));
		qrt_context_close(own);
		ck_assert(counts->open == 1 && counts->blocks == 1);
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && !status);
	expect_ok(linear(inherited, w));
	qrt_tensor_release(w);
	qrt_context_close(inherited);
}
END_TEST

START_TEST(a_convolution_keeps_its_filters)
{
	const struct faulty_counts *counts = use("25", "");
	struct qrt_context *card = device_open("qant0"), *emu = device_open("emu");
	struct qrt_tensor *w = tensor_random(QRT_BFLOAT16, SHAPE(3, 2, 2, 2), LAYOUT_DENSE);

	set_rounding(QRT_ROUNDING_STEPWISE);
	for (int n = 0; n < 4; n++) {
		struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(2, 5, 6), LAYOUT_DENSE);
		struct qrt_tensor *y = NULL, *want = NULL;

		expect_ok(qrt_nn_conv(card, x, w, NULL, &y));
		expect_ok(qrt_nn_conv(emu, x, w, NULL, &want));
		expect_same_bits(y, want);
		release_all(x, y, want);
	}
	ck_assert_int_eq(counts->plain_products, 1);
	ck_assert_int_eq(counts->weight_uploads, 1);
	qrt_tensor_release(w);
	qrt_context_close(card);
	qrt_context_close(emu);
}
END_TEST

static const struct {
	const char *version, *fault, *message;
} failures[] = {
	{ "22", "", "lacks qant_driver_mul_npu, which Q.ANT's driver 2.3 must have" },
	{ "no-download", "", "lacks qant_driver_download, which Q.ANT's driver 2.5 must" },
	{ "25", "too many", "lists 21 cards in room for 20" },
	{ "25", "endless serial", "left the serial unterminated" },
	{ "25", "endless version", "left the firmware's version unterminated" },
	{ "25", "no mul", "cannot use qant0: the card cannot multiply" },
	{ "25", "no non_lin", "failed on qant0: the card has no periodic function" },
#define CALL(name)                                                                    \
	{                                                                             \
		"25", #name, "qant_driver_" #name " failed with code 42: as told?!!!" \
	}
	CALL(get_available_npus),
	CALL(init_npu),
	CALL(get_device_info),
	CALL(get_device_capabilities),
	CALL(get_perf_counter),
	CALL(mul_npu),
	CALL(scaled_periodic_nl_npu),
	CALL(mul_matrix_vec_batched),
	CALL(upload),
	CALL(mul_matrix_vec_batched_mem),
	CALL(download),
	CALL(free),
};

START_TEST(each_failure_is_named_and_leaves_nothing_behind)
{
	const struct faulty_counts *counts = use(failures[_i].version, failures[_i].fault);
	struct qrt_sensors sensors = { .size = sizeof(sensors) };
	struct qrt_tensor *w = some_weights(), *y = NULL;
	struct qrt_context *card = NULL;
	char name[QRT_NAME_SIZE] = "";

	for (size_t i = 0; strcmp(name, "qant0"); i++)
		expect_ok(qrt_device_get_name(i, name));
	ck_assert(qrt_context_open("qant0", NULL, &card) ||
		  qrt_context_read_sensors(card, &sensors) || qrt_nn_mul(card, w, w, &y) ||
		  qrt_nn_periodic(card, w, w, &y) || linear(card, w) || linear(card, w));
	expect(strstr(qrt_error_message(), failures[_i].message), "%s", qrt_error_message());
	release_all(w, y);
	qrt_context_close(card);
	ck_assert_int_eq(counts->open, 0);
	ck_assert_int_eq(counts->blocks, 0);
}
END_TEST

START_TEST(a_card_is_used_only_by_name)
{
	const struct faulty_counts *counts = use("25", "release_npu");
	struct qrt_context_options next = { sizeof(next), .device_id = 1 };
	struct qrt_context *first = device_open("auto"), *second = NULL;

	ck_assert_ptr_null(strstr(qrt_context_get_name(first), "qant"));
	ck_assert_int_eq(counts->open, 0);
	qrt_context_close(first);
	expect_error(qrt_context_open("qant2", NULL, &first), QRT_ERR_NO_DEVICE, "lists 2 cards");
	expect_error(qrt_context_open("qant01", NULL, &first), QRT_ERR_NO_DEVICE, "is no device");

	first = device_open("qant1");
	expect_ok(qrt_context_open("qant0", &next, &second));
	ck_assert_str_eq(qrt_context_get_name(second), "qant1");
	ck_assert_int_eq(counts->last_id, 3);
	qrt_context_close(first);
	ck_assert_int_eq(counts->open, 1);
	qrt_context_close(second);
	ck_assert_int_eq(counts->open, 0);
}
END_TEST

START_TEST(a_missing_library_is_named)
{
	struct qrt_context *card = NULL;

	setenv("QRT_QANT_LIBRARY", "/no/such.so", 1);
	expect_error(qrt_context_open("qant0", NULL, &card), QRT_ERR_DEVICE,
		     "QRT_QANT_LIBRARY cannot be loaded: /no/such.so");
}
END_TEST

START_TEST(the_card_describes_itself)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_sensors s = { .size = sizeof(s) };
	struct qrt_context *card;

	use("23", "");
	card = device_open("qant0");
	expect_ok(qrt_context_get_info(card, &info));
	ck_assert_uint_eq(info.caps, QRT_CAP_BF16_ROUNDED);
	ck_assert_str_eq(info.firmware_version, "1.??");
	ck_assert_uint_eq(strspn(info.serial, "a"), QRT_NAME_SIZE - 1);
	expect_ok(qrt_context_read_sensors(card, &s));
	ck_assert_uint_eq(s.present, QRT_SENSOR_TEMPERATURE | QRT_SENSOR_VOLTAGE);
	ck_assert(s.temperature_mc == 41500 && s.voltage_mv == 12250);
	ck_assert(s.busy_us == 1000000 && s.idle_us == 2000000);
	qrt_context_close(card);
}
END_TEST

START_TEST(a_float32_sum_is_refused)
{
	struct qnpu_cmd cmd = {
		QNPU_OP_MATVEC,
		.rows = 1,
		.cols = 1,
		.depth = 1,
		.operand = { { .dtype = QNPU_DTYPE_F32, .offset = 4 },
			     { .dtype = QNPU_DTYPE_BF16 },
			     { .dtype = QNPU_DTYPE_BF16 } },
		.param.matvec.scale = QNPU_SCALE_ONE,
	};
	struct qrt_cmdlist *list = NULL;
	struct qrt_buffer *buffer = NULL;
	struct qrt_context *card;
	uint16_t slot;

	use("25", "");
	card = device_open("qant0");
	expect_ok(qrt_buffer_create(card, 8, &buffer) || qrt_cmdlist_create(card, &list) ||
		  qrt_cmdlist_bind(list, buffer, &slot));
	expect_error(qrt_cmdlist_append(list, &cmd), QRT_ERR_UNSUPPORTED, "no float32 result");
	cmd.operand[QNPU_OUT].dtype = QNPU_DTYPE_BF16;
	expect_ok(qrt_cmdlist_append(list, &cmd));
	qrt_cmdlist_release(list);
	qrt_buffer_release(buffer);
	qrt_context_close(card);
}
END_TEST

SUITE(kind)
{
	tcase_add_loop_test(tc, weights_stay_on_a_card_that_has_room, 0, ARRAY_SIZE(drivers));
	tcase_add_test(tc, the_weights_used_longest_ago_make_room);
	tcase_add_test(tc, a_child_takes_the_card_afresh);
	tcase_add_test(tc, a_convolution_keeps_its_filters);
	tcase_add_loop_test(tc, each_failure_is_named_and_leaves_nothing_behind, 0,
			    ARRAY_SIZE(failures));
	tcase_add_test(tc, a_card_is_used_only_by_name);
	tcase_add_test(tc, a_missing_library_is_named);
	tcase_add_test(tc, the_card_describes_itself);
	tcase_add_test(tc, a_float32_sum_is_refused);
}
