// SPDX-License-Identifier: MIT
/* Products and convolutions through ops/net, against float64, on each kind of device. */
#include <stdlib.h>

#include "net_trial.h"

#define TRIALS (testing_card() ? 16 : 70)

static void draw_epilogue(struct trial *t, int64_t outputs, int layout)
{
	size_t skipped = random_bits() % 4 ? 0 : random_between(0, t->out->rank);

	t->scale = random_bits() % 2 ? 1 : 0.37f;
	t->activation = random_activation();
	if (random_bits() % 4)
		t->bias = net_tensor(t->context, QRT_FLOAT32, 1, &outputs, random_layout(), 1);
	if (random_bits() % 2)
		t->residual = net_tensor(t->context, random_real_dtype(), t->out->rank - skipped,
					 t->out->shape + skipped,
					 skipped ? random_layout() : layout, 1);
}

/* Codes of a byte each, with scales and zero points if they are integers. */
static void draw_narrow(struct trial *t, enum qrt_dtype dtype, const int64_t shape[2])
{
	int64_t block = random_of(2, 7, 16, 32, 32, 64, shape[1]);
	int64_t blocks[] = { shape[0], howmany(shape[1], block) };
	bool integer = qrt_dtype_is_int(dtype), four = integer && random_bits() % 2;
	int zeros = integer ? (int)(random_bits() % 3) : 0;

	t->b = net_tensor(t->context, dtype, 2, shape, random_layout(), 0);
	for (int64_t i = 0; i < shape[0] * shape[1]; i++)
		*(uint8_t *)tensor_at(t->b, i) = random_bits() &
						 (four || dtype == QRT_FLOAT4_E2M1FN ? 15 :
						  integer			     ? 255 :
										       0xbf);
	expect_ok(qrt_tensor_cast(t->b, QRT_FLOAT64, NULL, NULL, &t->factor));
	if (integer && random_bits() % 4)
		t->scales = net_tensor(t->context, QRT_FLOAT32, 2, blocks, random_layout(), 0.02);
	if (zeros)
		t->zeros = net_tensor(t->context, QRT_FLOAT32, 2, blocks, random_layout(), 0);
	for (int64_t i = 0; zeros && i < blocks[0] * blocks[1]; i++)
		*(float *)tensor_at(t->zeros, i) = (float)(zeros == 1 ? 8 : random_between(0, 15));
	for (int64_t i = 0; i < shape[0] * shape[1]; i++) {
		int64_t at = i / shape[1] * blocks[1] + i % shape[1] / block;
		double *weight = tensor_at(t->factor, i);

		*weight -= t->zeros ? tensor_get(t->zeros, at) : 0;
		*weight *= t->scales ? tensor_get(t->scales, at) : 1;
	}
	t->source =
		(struct qrt_weights_source){ t->b, t->scales, t->zeros, block, .four_bits = four };
}

static struct trial draw_product(int backend, int number)
{
	static const enum qrt_dtype narrow[] = { QRT_INT8,	    QRT_UINT8,
						 QRT_UINT8,	    QRT_FLOAT8_E5M2,
						 QRT_FLOAT8_E4M3FN, QRT_FLOAT4_E2M1FN };
	int64_t k = number % 9 ? random_of(1, 5, 32, 47, 96, 131) : random_of(515, 1100);
	int64_t m = k > 500 ? random_of(1, 3) : random_of(1, 1, 2, 7, 20),
		n = random_of(1, 5, 16, 37);
	int64_t lead[] = { random_of(1, 1, 2), random_of(1, 1, 3) };
	struct trial t = { .number = number, .context = backend_open(backend) };

	t.out = net_tensor(t.context, random_real_dtype(), SHAPE(lead[0], lead[1], m, n),
			   random_layout(), 0);
	t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(lead[0], number % 5 ? lead[1] : 1, m, k),
			 random_layout(), 1);
	if (number % 2)
		draw_narrow(&t, narrow[number / 2 % ARRAY_SIZE(narrow)], (int64_t[]){ n, k });
	else if (number % 6)
		draw_wide(&t, false, SHAPE(number % 4 ? lead[1] : 1, n, k));
	else
		draw_wide(&t, true, SHAPE(n, k));
	draw_epilogue(&t, n, random_layout());
	return t;
}

static struct trial draw_convolution(int backend, int number)
{
	bool depthwise = number % 3 == 0, pointwise = number % 7 == 1, deep = number % 10 == 2;
	int layout = number % 4 ? LAYOUT_CHANNELS_LAST : random_layout();
	struct trial t = { .number = number, .context = backend_open(backend) };
	int64_t images = random_of(1, 1, 2), side = deep ? 3 : 7, channels, filters;
	struct qrt_net_window *w = &t.window;

	t.groups = depthwise ? random_of(2, 16, 35) : random_of(1, 1, 1, 3);
	channels = depthwise ? 1 : deep ? 67 : random_of(1, 3, 8, 19);
	filters = depthwise ? 1 : random_of(1, 2, 18);
	for (int i = 0; i < 2; i++) {
		w->kernel[i] = pointwise ? 1 : deep ? 3 : number == 6 ? 9 : random_of(1, 2, 3);
		w->stride[i] = pointwise ? 1 : random_of(1, 1, 2);
		w->dilation[i] = random_of(1, 1, 1, 2);
		w->padding[i] = pointwise ? 0 : random_of(0, 1, 1, 3);
	}
	t.a = net_tensor(t.context, QRT_BFLOAT16,
			 SHAPE(images, t.groups * channels, side,
			       pointwise ? side : 7 - number % 8),
			 layout, 1);
	t.out = net_tensor(t.context, random_real_dtype(), 4,
			   (int64_t[]){ images, t.groups * filters, random_between(1, side),
					random_between(1, side) },
			   layout, 0);
	draw_wide(&t, number % 5, SHAPE(t.groups * filters, channels, w->kernel[0], w->kernel[1]));
	draw_epilogue(&t, t.groups * filters, layout);
	return t;
}

static void check_trial(struct trial t)
{
	bool stepwise = t.number / 2 % 5 == 4;
	struct qrt_tensor *results[VARIANT_COUNT];

	set_rounding(stepwise ? QRT_ROUNDING_STEPWISE : QRT_ROUNDING_PRECISE);
	for (int variant = 0; variant < VARIANT_COUNT; variant++)
		results[variant] = run_trial(&t, variant);
	check_values(&t, results, VARIANT_COUNT, stepwise);
	/* A card and the host may differ in an exponential. */
	if (stepwise && (!testing_card() || t.activation.fn <= QRT_FN_LEAKY_RELU))
		expect_same_bits(results[VARIANT_1_0], results[VARIANT_WHOLE]);
	release_tensors(results, VARIANT_COUNT);
	release_trial(&t);
}

START_TEST(products)
{
	for (int number = 0; number < 2 * TRIALS; number++)
		check_trial(draw_product(_i, number));
}
END_TEST

START_TEST(convolutions)
{
	for (int number = 0; number < TRIALS; number++)
		check_trial(draw_convolution(_i, number));
}
END_TEST

START_TEST(long_sums_go_in_parts)
{
	static const enum qrt_dtype narrow[] = { QRT_UINT8, QRT_FLOAT4_E2M1FN, QRT_INT8 };
	const int64_t depth = 16384 + 2 * 131;
	struct trial t;

	for (size_t n = 0; n < ARRAY_SIZE(narrow); n++) {
		t = (struct trial){ .context = backend_open(_i) };
		t.out = net_tensor(t.context, QRT_FLOAT32, SHAPE(1, 1, 2, 3), random_layout(), 0);
		t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(1, 1, 2, depth), random_layout(),
				 1);
		draw_narrow(&t, narrow[n], (int64_t[]){ 3, depth });
		draw_epilogue(&t, 3, random_layout());
		check_trial(t);
	}
	t = (struct trial){ .context = backend_open(_i),
			    .window = { { 2, 3 }, { 1, 1 }, { 1, 1 }, { 0, 1 } },
			    .groups = 2 };
	t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(2, 6000, 2, 2), LAYOUT_CHANNELS_LAST, 1);
	t.out = net_tensor(t.context, QRT_FLOAT32, SHAPE(2, 2, 1, 2), LAYOUT_CHANNELS_LAST, 0);
	draw_wide(&t, true, SHAPE(2, 3000, 2, 3));
	draw_epilogue(&t, 2, LAYOUT_CHANNELS_LAST);
	check_trial(t);
}
END_TEST

static struct trial large_convolution(int backend, int64_t channels, int64_t groups)
{
	struct trial t = { .context = backend_open(backend),
			   .window = { { 3, 3 }, { 1, 1 }, { 1, 1 }, { 1, 1 } },
			   .groups = groups };

	t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(2, channels, 15, 17), LAYOUT_CHANNELS_LAST,
			 1);
	t.out = net_tensor(t.context, QRT_FLOAT32, 4, t.a->shape, LAYOUT_CHANNELS_LAST, 0);
	draw_wide(&t, true, SHAPE(channels, channels / groups, 3, 3));
	draw_epilogue(&t, channels, LAYOUT_CHANNELS_LAST);
	return t;
}

/* Large enough for several blocks, and several tasks. */
START_TEST(threads_change_no_bit)
{
	struct trial trials[] = { large_convolution(_i, 20, 1), large_convolution(_i, 270, 270) };

	for (size_t n = 0; n < ARRAY_SIZE(trials); n++) {
		struct qrt_tensor *results[2];

		for (int i = 0; i < 2; i++) {
			set_threads(1 + 2 * i);
			results[i] = run_trial(&trials[n], VARIANT_WHOLE);
		}
		expect_same_bits(results[0], results[1]);
		check_values(&trials[n], results, 1, false);
		release_tensors(results, 2);
		release_trial(&trials[n]);
	}
}
END_TEST

/* With a row for each pixel, this is less work than a job holds; as a batch of them it is more. */
START_TEST(pixels_become_the_rows_of_one_command)
{
	struct trial t = large_convolution(_i, 20, 1);

	release_all(t.b, t.factor, t.residual);
	t.factor = NULL;
	t.residual = NULL;
	t.window = (struct qrt_net_window){ { 1, 1 }, { 1, 1 }, { 1, 1 }, { 0, 0 } };
	draw_wide(&t, true, SHAPE(20, 20, 1, 1));
	t.context->info.max_work = 1500000;
	qrt_tensor_release(run_trial(&t, VARIANT_WHOLE));
	ck_assert_uint_eq(counters_of(t.context).commands, 1);
	release_trial(&t);
}
END_TEST

/* The model sees the same products in the same order, so even its noise is the same. */
START_TEST(an_analog_model_treats_old_and_new_commands_alike)
{
	struct qrt_analog_params params = { sizeof(params), .dac_bits = 6, .noise = 0.01,
					    .seed = 5 };

	for (int number = 0; number < 24; number++) {
		struct trial t = (number % 2 ? draw_convolution : draw_product)(_i, number / 2);
		struct qrt_tensor *results[3];
		struct qrt_config config = { .size = sizeof(config) };

		/* A 1.0 card may take the images and the groups in another order. */
		if (t.groups > 1 && t.a->shape[0] > 1)
			params.noise = 0;
		/* A temporary for the sums could let more rows share a command, and so a scale. */
		t.activation = (struct qrt_function){ 0 };
		qrt_tensor_release(t.residual);
		t.residual = NULL;
		results[2] = run_trial(&t, VARIANT_WHOLE);
		expect_ok(qrt_config_get(&config));
		for (int variant = VARIANT_WHOLE; variant <= VARIANT_1_0; variant++) {
			expect_ok(qrt_analog_create(&params, &config.analog));
			expect_ok(qrt_config_set(&config));
			results[variant] = run_trial(&t, variant);
			qrt_analog_release(config.analog);
		}
		config.analog = NULL;
		expect_ok(qrt_config_set(&config));
		expect_same_bits(results[VARIANT_1_0], results[VARIANT_WHOLE]);
		if (params.noise != 0 && qrt_tensor_get_count(t.a) && t.out->dtype == QRT_FLOAT32)
			expect(memcmp(results[0]->data, results[2]->data,
				      qrt_tensor_span(results[0]).size),
			       "trial %d: the model changed nothing", number);
		params.noise = 0.01;
		release_tensors(results, 3);
		release_trial(&t);
	}
}
END_TEST

/* Every code of each type meets a 1 among zeros; the infinities and NaNs are left out. */
START_TEST(a_linear_layer_reads_narrow_weights_exactly)
{
	static const enum qrt_dtype dtypes[] = { QRT_FLOAT8_E4M3FN, QRT_FLOAT8_E5M2,
						 QRT_FLOAT8_E4M3FN_X4, QRT_FLOAT4_E2M1FN_X4 };
	struct qrt_context *context = backend_open(_i);

	for (size_t n = 0; n < 2 * ARRAY_SIZE(dtypes); n++) {
		enum qrt_dtype dtype = dtypes[n / 2];
		int64_t rows = n % 2 ? 1 : 44, width = qrt_dtype_is_packed(dtype) ? 11 : 44;
		struct qrt_tensor *w = tensor_new(dtype, SHAPE(12, width), LAYOUT_OFFSET);
		struct qrt_tensor *x = tensor_new(QRT_BFLOAT16, SHAPE(rows, 44), LAYOUT_DENSE);
		struct qrt_tensor *wide = NULL, *y = NULL;

		for (size_t i = 0; i < qrt_tensor_span(w).size; i++)
			((uint8_t *)w->data)[i] =
				i % 128 < (dtype == QRT_FLOAT8_E5M2 ? 0x7c : 0x7f) ? i : 0;
		for (int64_t i = 0; i < rows * 44; i++)
			element_set(tensor_at(x, i), QRT_BFLOAT16, i % 44 == 43 - i / 44);
		expect_ok(qrt_tensor_cast(w, QRT_FLOAT64, NULL, NULL, &wide));
		expect_ok(qrt_nn_linear(context, x, w, NULL, &y));
		for (int64_t i = 0; i < rows * 12; i++)
			expect(tensor_get(y, i) == tensor_get(wide, i % 12 * 44 + 43 - i / 12),
			       "case %zu: element %d is wrong", n, (int)i);
		release_all(w, x, wide, y);
	}
	qrt_context_close(context);
}
END_TEST

SUITE(net_products)
{
	add_backend_test(products);
	add_backend_test(convolutions);
	add_backend_test(a_linear_layer_reads_narrow_weights_exactly);
	tcase_add_loop_test(tc, long_sums_go_in_parts, 0, 1);
	tcase_add_loop_test(tc, pixels_become_the_rows_of_one_command, 0, 1);
	tcase_add_loop_test(tc, threads_change_no_bit, 0, backend_count());
	tcase_add_loop_test(tc, an_analog_model_treats_old_and_new_commands_alike, 0,
			    backend_count());
}
