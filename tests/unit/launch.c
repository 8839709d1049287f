// SPDX-License-Identifier: MIT
/* Work that is more than one job may hold, shown with a device whose limits are made small. */
#include <math.h>

#include "device/launch.h"
#include "support.h"

static struct qrt_context *open_small(int backend)
{
	struct qrt_context *context = backend_open(backend);

	context->info.max_work = 20000;
	context->info.max_commands = 3;
	return context;
}

START_TEST(products_are_cut_along_every_axis)
{
	static const int64_t shapes[][3] = { { 45, 31, 20 }, { 1, 700, 3 }, { 2, 3, 1500 } };
	struct qrt_context *context = open_small(_i);

	for (size_t n = 0; n < ARRAY_SIZE(shapes); n++) {
		int64_t rows = shapes[n][0], cols = shapes[n][1], depth = shapes[n][2];
		struct qrt_tensor *x =
			tensor_random(QRT_BFLOAT16, SHAPE(rows, depth), LAYOUT_SPARSE);
		struct qrt_tensor *w =
			tensor_random(QRT_BFLOAT16, SHAPE(cols, depth), LAYOUT_REVERSED);
		struct qrt_tensor *b = tensor_random(QRT_BFLOAT16, SHAPE(cols), LAYOUT_OFFSET);
		struct qrt_linear_options options = { sizeof(options), b, QRT_ACTIVATION_RELU };
		uint64_t jobs = counters_of(context).jobs;
		struct qrt_tensor *y = NULL;

		expect_ok(qrt_nn_linear(context, x, w, &options, &y));
		ck_assert_uint_gt(counters_of(context).jobs, jobs + 4);
		for (int64_t i = 0; i < rows * cols; i++) {
			double want = tensor_get(b, i % cols);

			for (int64_t k = 0; k < depth; k++)
				want += tensor_get(x, i / cols * depth + k) *
					tensor_get(w, i % cols * depth + k);
			want = fmax(want, 0);
			expect(fabs(tensor_get(y, i) - want) <= want * 0x1p-8 + 1e-4,
			       "shape %zu: element %d is %g, not %g", n, (int)i, tensor_get(y, i),
			       want);
		}
		release_all(x, w, b, y);
	}
	qrt_context_close(context);
}
END_TEST

static struct qrt_tensor *gather_patches(struct qrt_context *context,
					 const struct qrt_tensor *image)
{
	struct qrt_tensor *patches = tensor_new(QRT_BFLOAT16, SHAPE(27, 100), LAYOUT_DENSE);
	struct qrt_op op = {
		.opcode = QNPU_OP_COPY,
		.flags = QNPU_CMD_WINDOW,
		.rows = 27,
		.cols = 100,
		.param.window = { 100,
				  3,
				  { 10, 10 },
				  { 3, 3 },
				  { 1, 1 },
				  { 1, 1 },
				  { -1, -1 },
				  { 1, 1 },
				  10,
				  0,
				  0 },
	};
	struct qrt_launch launch;

	qrt_launch_begin(&launch, context);
	op.operand[QNPU_OUT] = qrt_launch_write(&launch, patches);
	op.operand[QNPU_IN0] = qrt_launch_read(&launch, image);
	qrt_launch_emit(&launch, &op);
	expect_ok(qrt_launch_end(&launch));
	return patches;
}

START_TEST(a_window_is_cut_without_a_seam)
{
	struct qrt_context *whole = backend_open(_i), *small = open_small(_i);
	struct qrt_tensor *image = tensor_random(QRT_BFLOAT16, SHAPE(3, 10, 10), LAYOUT_DENSE);
	struct qrt_tensor *want = gather_patches(whole, image), *got = gather_patches(small, image);

	ck_assert_uint_eq(counters_of(whole).commands, 1);
	ck_assert_uint_gt(counters_of(small).commands, 8);
	expect_same_bits(got, want);
	release_all(image, want, got);
	qrt_context_close(whole);
	qrt_context_close(small);
}
END_TEST

/* Copies of interleaved views hold only their own elements, and must not be mixed up. */
START_TEST(interleaved_operands_stay_apart)
{
	struct qrt_context *context = open_small(_i);
	struct qrt_tensor *both = tensor_random(QRT_BFLOAT16, SHAPE(2001), LAYOUT_OFFSET);
	struct qrt_tensor *even = NULL, *odd = NULL, *y = NULL;

	expect_ok(qrt_tensor_view(both, 0, SHAPE(1000), (int64_t[]){ 2 }, &even));
	expect_ok(qrt_tensor_view(both, 1, SHAPE(1000), (int64_t[]){ 2 }, &odd));
	expect_ok(qrt_nn_mul(context, even, odd, &y));
	for (size_t i = 0; i < 1000; i++)
		expect(tensor_get(y, i) == nearest_bf16(tensor_get(even, i) * tensor_get(odd, i)),
		       "element %zu is wrong", i);
	release_all(both, even, odd, y);
	qrt_context_close(context);
}
END_TEST

SUITE(launch)
{
	add_backend_test(products_are_cut_along_every_axis);
	add_backend_test(a_window_is_cut_without_a_seam);
	add_backend_test(interleaved_operands_stay_apart);
}
