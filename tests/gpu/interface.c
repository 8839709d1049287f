// SPDX-License-Identifier: MIT
/* What only a C program can do with the GPU that $QRT_TEST_GPU names. */
#include <stdlib.h>

#include "../unit/support.h"

static struct qrt_context *gpu_open(void)
{
	const char *name = getenv("QRT_TEST_GPU");

	if (!name)
		runner_skip("QRT_TEST_GPU names no GPU");
	return device_open(name);
}

static struct qrt_tensor *moved(struct qrt_context *context, const struct qrt_tensor *tensor)
{
	struct qrt_tensor *result = NULL;

	expect_ok(qrt_tensor_move(context, tensor, &result));
	return result;
}

/* The same steps on the host and on the GPU. Small integers make every sum exact. */
static struct qrt_tensor *multiply_views(struct qrt_context *context, const struct qrt_tensor *all)
{
	struct qrt_operands operands = { .size = sizeof(operands) };
	struct qrt_tensor *copy = NULL, *base, *a, *b, *out, *result;

	expect_ok(qrt_tensor_copy(all, &copy));
	base = moved(context, copy);
	expect_ok(qrt_tensor_view(base, 3, SHAPE(6, 7), (int64_t[]){ 10, 1 }, &a));
	expect_ok(qrt_tensor_view(base, 399, SHAPE(7, 5), (int64_t[]){ -2, -30 }, &b));
	expect_ok(qrt_tensor_view(base, 1, SHAPE(6, 5), (int64_t[]){ 3, 40 }, &out));
	operands.inputs[0] = a;
	operands.inputs[1] = b;
	expect_ok(qrt_linalg_matmul(&operands, NULL, &out));
	result = moved(NULL, base);
	release_all(copy, base, a, b, out);
	return result;
}

START_TEST(views_with_gaps_are_read_and_written_in_place)
{
	struct qrt_tensor *all = tensor_new(QRT_FLOAT32, SHAPE(400), LAYOUT_DENSE), *got, *want;
	struct qrt_context *gpu = gpu_open();

	for (size_t i = 0; i < 400; i++)
		element_set(tensor_at(all, i), QRT_FLOAT32, (double)random_between(1, 9));
	got = multiply_views(gpu, all);
	want = multiply_views(NULL, all);
	expect_same_bits(got, want);
	release_all(all, got, want);
	qrt_context_close(gpu);
}
END_TEST

START_TEST(states_stay_on_the_gpu_unless_out_is_elsewhere)
{
	struct qrt_tensor *good = tensor_of(QRT_FLOAT32, SHAPE(2, 2), (double[]){ 3, 4, 0, 1 });
	struct qrt_tensor *bad = tensor_of(QRT_FLOAT32, SHAPE(2, 2), (double[]){ 1, 1, 0, 0 });
	struct qrt_tensor *out = tensor_new(QRT_COMPLEX64, SHAPE(2, 2), LAYOUT_SPARSE);
	struct qrt_tensor *states = NULL, *back;
	struct qrt_context *gpu = gpu_open();

	expect_ok(qrt_encode(gpu, good, 1, NULL, &states));
	expect_ok(qrt_encode(gpu, good, 1, NULL, &out));
	expect_error(qrt_encode(gpu, bad, 1, NULL, &states), QRT_ERR_ARGUMENT,
		     "row 1 has zero norm");
	ck_assert_str_eq(qrt_tensor_get_gpu(states), qrt_context_get_name(gpu));
	ck_assert_ptr_null(qrt_tensor_get_gpu(out));
	qrt_context_close(gpu);
	back = moved(NULL, states);
	expect_same_bits(back, out);
	ck_assert_float_eq(*(float *)tensor_at(back, 1), 0.8f);
	release_all(good, bad, out, states, back);
}
END_TEST

START_TEST(other_operations_refuse_a_gpu_and_its_tensors)
{
	static const enum qrt_dtype types[] = { QRT_FLOAT32, QRT_FLOAT64, QRT_INT32, QRT_SF16 };
	struct qrt_context *gpu = gpu_open(), *emu = device_open("emu"), *none = NULL;
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(2, 2), LAYOUT_DENSE);
	struct qrt_tensor *there = moved(gpu, x), *y = NULL;

	expect_error(qrt_nn_relu(gpu, x, &y), QRT_ERR_UNSUPPORTED, "runs only encodings");
	expect_error(qrt_context_create_tensor(gpu, QRT_FLOAT32, SHAPE(1), &y), QRT_ERR_UNSUPPORTED,
		     "runs only encodings");
	expect_error(qrt_nn_relu(emu, there, &y), QRT_ERR_UNSUPPORTED, "a GPU's memory");
	expect_error(qrt_nn_relu(emu, x, &there), QRT_ERR_UNSUPPORTED, "out is in a GPU's memory");
	expect_error(qrt_tensor_cast(there, QRT_FLOAT32, NULL, NULL, &y), QRT_ERR_UNSUPPORTED,
		     "a GPU's memory");
	expect_error(qrt_encode(emu, there, 1, NULL, &y), QRT_ERR_UNSUPPORTED, "a GPU's memory");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct qrt_tensor *values = tensor_new(types[i], SHAPE(3), LAYOUT_DENSE);
		struct qrt_tensor *far = moved(gpu, values);
		struct qrt_fixed *fixed = NULL;

		expect_error(qrt_fixed_create(emu, far, &fixed, NULL), QRT_ERR_UNSUPPORTED,
			     "a GPU's memory");
		release_all(values, far);
	}
	setenv("QRT_DEVICE", qrt_context_get_name(gpu), 1);
	expect_error(qrt_context_open(NULL, NULL, &none), QRT_ERR_ARGUMENT, "runs no commands");
	release_all(x, there);
	qrt_context_close(gpu);
	qrt_context_close(emu);
}
END_TEST

START_TEST(a_loader_may_be_closed_while_its_threads_work)
{
	struct qrt_context *gpu = gpu_open();

	for (int taken = 0; taken < 4; taken++) {
		struct qrt_loader *loader;

		expect_ok(qrt_loader_open_synthetic(gpu, 8, NULL, &loader));
		for (int i = 0; i < taken; i++) {
			struct qrt_tensor *batch;

			expect_ok(qrt_loader_next(loader, &batch));
			expect_shape(batch, SHAPE(64, 256));
			qrt_tensor_release(batch);
		}
		qrt_loader_close(loader);
	}
	qrt_context_close(gpu);
}
END_TEST

START_TEST(a_loader_takes_rows_that_are_on_the_gpu)
{
	static const double values[] = { 0, 3, 0, 4, 1, 0, 0, 0, 1, 1, 1, 1 };
	struct qrt_loader_options options = { .size = sizeof(options), .batch_size = 2 };
	struct qrt_tensor *rows = _i ? tensor_of(QRT_FLOAT32, SHAPE(3, 2, 2), values) :
				       tensor_of(QRT_FLOAT32, SHAPE(3, 4), values);
	struct qrt_context *gpu = gpu_open();
	struct qrt_tensor *there = moved(gpu, rows), *first, *last, *back;
	struct qrt_loader *loader;

	expect_ok(qrt_loader_open_tensor(gpu, there, 2, &options, &loader));
	expect_ok(qrt_loader_next(loader, &first));
	expect_ok(qrt_loader_next(loader, &last));
	back = moved(NULL, last);
	expect_shape(back, SHAPE(1, 4));
	ck_assert_float_eq(*(float *)tensor_at(back, 3), 0.5f);
	qrt_loader_close(loader);
	release_all(rows, there, first, last, back);
	qrt_context_close(gpu);
}
END_TEST

SUITE(interface)
{
	tcase_add_test(tc, views_with_gaps_are_read_and_written_in_place);
	tcase_add_test(tc, states_stay_on_the_gpu_unless_out_is_elsewhere);
	tcase_add_test(tc, other_operations_refuse_a_gpu_and_its_tensors);
	tcase_add_test(tc, a_loader_may_be_closed_while_its_threads_work);
	tcase_add_loop_test(tc, a_loader_takes_rows_that_are_on_the_gpu, 0, 2);
}
