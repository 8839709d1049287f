// SPDX-License-Identifier: MIT
/* What a caller of the layers can count on, besides their values: memory, threads and refusals. */
#include <pthread.h>

#include "support.h"

#define THREADS 100

static struct qrt_tensor *dense(size_t rank, const int64_t *shape)
{
	return tensor_random(QRT_BFLOAT16, rank, shape, LAYOUT_DENSE);
}

START_TEST(a_card_copies_only_unaligned_inputs)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *kernels = dense(SHAPE(4, 4, 3, 3)), *uploaded[2];

	expect_ok(qrt_nn_upload(context, kernels, QRT_LAYOUT_DENSE, &uploaded[0]));
	expect_ok(qrt_nn_upload(context, kernels, QRT_LAYOUT_CONV_TRANSPOSE, &uploaded[1]));
	for (int n = 0; n < 4; n++) {
		bool transposed = n & 1, unaligned = n & 2;
		__typeof__(qrt_nn_conv) *layer = transposed ? qrt_nn_conv_transpose : qrt_nn_conv;
		struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(4, 24, 24),
						     unaligned ? LAYOUT_OFFSET : LAYOUT_DENSE);
		struct qrt_counters before = counters_of(context);
		struct qrt_tensor *got = NULL, *want = NULL;

		expect_ok(layer(context, x, uploaded[transposed], NULL, &got));
		ck_assert_uint_eq(counters_of(context).copies - before.copies, unaligned);
		expect_ok(layer(context, x, kernels, NULL, &want));
		expect_same_bits(got, want);
		release_all(x, got, want);
	}
	release_all(kernels, uploaded[0], uploaded[1]);
	qrt_context_close(context);
}
END_TEST

START_TEST(a_result_may_replace_its_input)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *x = dense(SHAPE(3, 9, 9)), *w = dense(SHAPE(3, 3, 3, 3)), *want = NULL;
	struct qrt_conv_options options = { .size = sizeof(options), .padding = { 1, 1 } };

	expect_ok(qrt_nn_conv(context, x, w, &options, &want));
	expect_ok(qrt_nn_conv(context, x, w, &options, &x));
	expect_same_bits(x, want);
	release_all(x, w, want);
	qrt_context_close(context);
}
END_TEST

struct worker {
	pthread_t thread;
	pthread_barrier_t *start;
	struct qrt_context *context;
	struct qrt_tensor *x, *w, *y;
	enum qrt_status status;
};

static void *work(void *arg)
{
	struct worker *w = arg;

	pthread_barrier_wait(w->start);
	w->status = qrt_nn_conv(w->context, w->x, w->w, NULL, &w->y);
	return NULL;
}

START_TEST(a_hundred_threads_share_a_context)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *pair = tensor_of(QRT_BFLOAT16, SHAPE(1, 1, 1, 2), (double[]){ 1, 1 });
	struct worker workers[THREADS];
	pthread_barrier_t start;

	pthread_barrier_init(&start, NULL, THREADS);
	for (struct worker *w = workers; w < workers + THREADS; w++) {
		*w = (struct worker){ .start = &start, .context = context, .w = pair };
		w->x = dense(SHAPE(1, 1, 50));
		ck_assert_int_eq(pthread_create(&w->thread, NULL, work, w), 0);
	}
	for (struct worker *w = workers; w < workers + THREADS; w++) {
		pthread_join(w->thread, NULL);
		ck_assert_int_eq(w->status, QRT_OK);
		for (size_t i = 0; i < 49; i++)
			expect(tensor_get(w->y, i) ==
				       nearest_bf16(tensor_get(w->x, i) + tensor_get(w->x, i + 1)),
			       "thread %td got a wrong element", w - workers);
		release_all(w->x, w->y);
	}
	pthread_barrier_destroy(&start);
	qrt_tensor_release(pair);
	qrt_context_close(context);
}
END_TEST

#define CONV(...) (&(struct qrt_conv_options){ sizeof(struct qrt_conv_options), __VA_ARGS__ })

/* Chiefly the mistakes that Python's own checks keep from reaching libqrt. */
START_TEST(mistakes_are_refused_before_any_work)
{
	struct qrt_context *c = device_open("emu"), *host = device_open("host");
	struct qrt_tensor *x = dense(SHAPE(2, 4, 4)), *w = dense(SHAPE(2, 2, 3, 3)), *y = NULL;
	struct qrt_tensor *wide = tensor_random(QRT_FLOAT32, SHAPE(2, 4, 4), LAYOUT_DENSE);
	const int64_t two[] = { 2, 2 };

	expect_error(qrt_nn_conv(NULL, x, w, NULL, &y), QRT_ERR_ARGUMENT, "context");
	expect_error(qrt_nn_conv(host, x, w, NULL, &y), QRT_ERR_UNSUPPORTED, "host");
	expect_error(qrt_nn_conv(c, x, NULL, NULL, &y), QRT_ERR_ARGUMENT, "kernels");
	expect_error(qrt_nn_conv(c, x, w, NULL, NULL), QRT_ERR_ARGUMENT, "out");
	expect_error(qrt_nn_conv(c, x, w, NULL, &x), QRT_ERR_SHAPE, "(2, 2, 2)");
	expect_error(qrt_nn_conv(c, wide, w, NULL, &y), QRT_ERR_DTYPE, "float32");
	expect_error(qrt_nn_conv(c, x, w, CONV(.bias = wide), &y), QRT_ERR_DTYPE, "bias");
	expect_error(qrt_nn_conv(c, x, w, CONV(.stride = { 1, -1 }), &y), QRT_ERR_ARGUMENT,
		     "stride is (1, -1)");
	expect_error(qrt_nn_conv(c, x, w, CONV(.dilation = { INT64_MAX }), &y), QRT_ERR_LIMIT,
		     "dilation");
	expect_error(qrt_nn_conv(c, x, w, CONV(.groups = -1), &y), QRT_ERR_ARGUMENT,
		     "groups is -1");
	expect_error(qrt_nn_conv(c, x, w, CONV(.activation = 3), &y), QRT_ERR_ARGUMENT,
		     "activation is 3");
	expect_error(qrt_nn_conv(c, x, w, CONV(.output_padding = { 1 }), &y), QRT_ERR_ARGUMENT,
		     "only a transposed");
	expect_error(qrt_nn_linear(c, x, wide, NULL, &y), QRT_ERR_DTYPE, "weights");
	expect_error(qrt_nn_batchnorm(c, x, x, x, x, NULL, 0, &y), QRT_ERR_ARGUMENT, "bias");
	expect_error(qrt_nn_kan(c, x, x, x, NULL, &y), QRT_ERR_ARGUMENT, "ks");
	expect_error(qrt_nn_mul_i16(c, x, x, &y), QRT_ERR_DTYPE, "int16");
	expect_error(qrt_nn_softmax(c, wide, &y), QRT_ERR_DTYPE, "features");
	expect_error(qrt_nn_pool2d(c, x, 3, two, NULL, &y), QRT_ERR_ARGUMENT, "pooling is 3");
	expect_error(qrt_nn_pool2d(c, x, QRT_POOLING_MAX, NULL, NULL, &y), QRT_ERR_ARGUMENT,
		     "kernel_size");
	expect_error(qrt_nn_upload(c, x, QRT_LAYOUT_CONV_TRANSPOSE, &y), QRT_ERR_SHAPE,
		     "(2, 4, 4)");
	expect_error(qrt_nn_upload(c, w, 2, &y), QRT_ERR_ARGUMENT, "layout is 2");

	ck_assert_ptr_null(y);
	ck_assert_uint_eq(counters_of(c).jobs, 0);
	release_all(x, w, wide);
	qrt_context_close(c);
	qrt_context_close(host);
}
END_TEST

SUITE(layer_calls)
{
	add_card_test(a_card_copies_only_unaligned_inputs);
	add_backend_test(a_result_may_replace_its_input);
	add_backend_test(a_hundred_threads_share_a_context);
	tcase_add_test(tc, mistakes_are_refused_before_any_work);
}
