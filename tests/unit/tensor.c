// SPDX-License-Identifier: MIT
/* Tensors, and the convention for results. */
#include "support.h"

START_TEST(copies_go_between_all_layouts)
{
	static const int64_t shapes[][4] = {
		{ 1, 1, 1, 1 }, { 2, 3, 5, 7 },	    { 1, 40, 1, 72 },
		{ 3, 0, 2, 2 }, { 2, 1, 270, 130 },
	};
	static const enum qrt_dtype dtypes[] = { QRT_UINT8, QRT_BFLOAT16, QRT_FLOAT32, QRT_INT64,
						 QRT_COMPLEX128 };

	for (size_t n = 0; n < ARRAY_SIZE(shapes) * LAYOUT_COUNT * LAYOUT_COUNT; n++) {
		const int64_t *shape = shapes[n / LAYOUT_COUNT / LAYOUT_COUNT];
		enum qrt_dtype dtype = dtypes[random_between(0, ARRAY_SIZE(dtypes) - 1)];
		struct qrt_tensor *src = tensor_new(dtype, 4, shape, n % LAYOUT_COUNT);
		struct qrt_tensor *dst =
			tensor_new(dtype, 4, shape, n / LAYOUT_COUNT % LAYOUT_COUNT);

		for (size_t i = 0; i < qrt_tensor_get_count(src); i++)
			memcpy(tensor_at(src, i), (uint64_t[]){ random_bits(), i },
			       qrt_dtype_get_size(dtype));
		expect_ok(qrt_tensor_copy(src, &dst));
		expect_same_bits(dst, src);
		release_all(src, dst);
	}
}
END_TEST

START_TEST(a_result_may_overlap_its_input)
{
	struct qrt_tensor *x = tensor_of(QRT_FLOAT32, SHAPE(2, 2), (double[]){ 1, 2, 3, 4 });
	struct qrt_tensor *transposed = NULL;

	expect_ok(qrt_tensor_view(x, 0, SHAPE(2, 2), (int64_t[]){ 1, 2 }, &transposed));
	expect_ok(qrt_tensor_copy(transposed, &x));
	for (size_t i = 0; i < 4; i++)
		ck_assert_double_eq(tensor_get(x, i), ((double[]){ 1, 3, 2, 4 })[i]);
	release_all(x, transposed);
}
END_TEST

START_TEST(a_wrong_result_tensor_is_refused)
{
	struct qrt_tensor *x = tensor_random(QRT_FLOAT32, SHAPE(2, 2), LAYOUT_DENSE);
	struct qrt_tensor *other_type = tensor_new(QRT_INT32, SHAPE(2, 2), LAYOUT_DENSE);
	struct qrt_tensor *other_shape = tensor_new(QRT_FLOAT32, SHAPE(4), LAYOUT_DENSE);
	struct qrt_wrap_options options = { .size = sizeof(options),
					    .flags = QRT_TENSOR_READ_ONLY };
	struct qrt_tensor *read_only = NULL, *folded = NULL;
	float memory[4];

	expect_ok(qrt_tensor_wrap(memory, QRT_FLOAT32, SHAPE(2, 2), &options, &read_only));
	expect_ok(qrt_tensor_view(other_shape, 0, SHAPE(2, 2), (int64_t[]){ 1, 1 }, &folded));
	expect_error(qrt_tensor_copy(x, &other_type), QRT_ERR_DTYPE, "float32 but is int32");
	expect_error(qrt_tensor_copy(x, &other_shape), QRT_ERR_SHAPE, "(4,), but the result has");
	expect_error(qrt_tensor_copy(x, &read_only), QRT_ERR_ARGUMENT, "read-only");
	expect_error(qrt_tensor_copy(x, &folded), QRT_ERR_ARGUMENT, "overlap");
	expect_error(qrt_tensor_copy(x, NULL), QRT_ERR_ARGUMENT, "out is NULL");
	release_all(x, other_type, other_shape, read_only, folded);
}
END_TEST

START_TEST(impossible_tensors_are_refused)
{
	struct qrt_wrap_options options = { sizeof(options), .strides = (int64_t[]){ INT64_MIN } };
	struct qrt_tensor *base = tensor_new(QRT_INT16, SHAPE(10), LAYOUT_DENSE), *t = NULL;
	const int64_t ones[QRT_MAX_RANK + 1] = { 0 }, huge = INT64_C(1) << 40;
	char *data = qrt_tensor_get_data(base);

	expect_error(qrt_tensor_create(0, SHAPE(1), &t), QRT_ERR_DTYPE, "dtype is 0");
	expect_error(qrt_tensor_create(QRT_INT8, ARRAY_SIZE(ones), ones, &t), QRT_ERR_LIMIT,
		     "rank");
	expect_error(qrt_tensor_create(QRT_INT8, SHAPE(2, -1), &t), QRT_ERR_SHAPE, "(2, -1)");
	expect_error(qrt_tensor_create(QRT_INT8, SHAPE(huge, huge), &t), QRT_ERR_LIMIT,
		     "too large");
	expect_error(qrt_tensor_create(QRT_INT8, SHAPE(huge, 1024), &t), QRT_ERR_MEMORY,
		     "this machine has");
	expect_error(qrt_tensor_wrap(data + 1, QRT_INT16, SHAPE(2), NULL, &t), QRT_ERR_ARGUMENT,
		     "2-byte alignment");
	expect_error(qrt_tensor_wrap(data, QRT_INT16, SHAPE(2), &options, &t), QRT_ERR_LIMIT,
		     "strides");
	expect_error(qrt_tensor_view(base, 1, SHAPE(10), NULL, &t), QRT_ERR_SHAPE,
		     "leaves its base");
	expect_error(qrt_tensor_view(base, 0, SHAPE(2), (int64_t[]){ -1 }, &t), QRT_ERR_SHAPE,
		     "leaves its base");
	ck_assert_ptr_null(t);
	qrt_tensor_release(base);
}
END_TEST

static void count_release(void *count)
{
	++*(int *)count;
}

START_TEST(a_view_keeps_its_memory_alive)
{
	int releases = 0, memory[4];
	struct qrt_wrap_options options = { sizeof(options), .release = count_release,
					    .owner = &releases };
	struct qrt_tensor *base = NULL, *view = NULL, *inner = NULL;

	expect_ok(qrt_tensor_wrap(memory, QRT_INT32, SHAPE(4), &options, &base));
	expect_ok(qrt_tensor_view(base, 1, SHAPE(3), NULL, &view));
	expect_ok(qrt_tensor_view(view, 2, 0, NULL, NULL, &inner));
	release_all(base, view);
	ck_assert_int_eq(releases, 0);
	ck_assert_ptr_eq(qrt_tensor_get_data(inner), &memory[3]);
	qrt_tensor_release(inner);
	ck_assert_int_eq(releases, 1);
}
END_TEST

SUITE(tensor)
{
	tcase_add_test(tc, copies_go_between_all_layouts);
	tcase_add_test(tc, a_result_may_overlap_its_input);
	tcase_add_test(tc, a_wrong_result_tensor_is_refused);
	tcase_add_test(tc, impossible_tensors_are_refused);
	tcase_add_test(tc, a_view_keeps_its_memory_alive);
}
