// SPDX-License-Identifier: MIT
/* The paths that a model's layers take: arranged weights, fused ends, sliding windows and Winograd. */
#include "net_trial.h"

static const struct qrt_function ends[] = {
	{ QRT_FN_COPY, 0, 0 },
	{ QRT_FN_CLAMP, 0, 6 },
	{ QRT_FN_SILU, 0, 0 },
	{ QRT_FN_CLAMP, 0, INFINITY },
};

/* A bias, an activation and at times a residual: ends that kernels apply themselves, and similar ones. */
static void draw_usual_end(struct trial *t, int64_t outputs, int layout)
{
	t->scale = 1;
	t->activation = ends[t->number % ARRAY_SIZE(ends)];
	t->bias = net_tensor(t->context, QRT_FLOAT32, 1, &outputs, LAYOUT_DENSE, 1);
	if (t->number % 3 == 1)
		t->residual = net_tensor(t->context, t->out->dtype, 4, t->out->shape, layout, 1);
}

static enum qrt_dtype usual_dtype(int number)
{
	return number % 5 == 4 ? QRT_FLOAT32 : QRT_BFLOAT16;
}

struct layer {
	int64_t channels, filters, height, width, kernel, step, padding, groups;
};

static struct trial draw_layer(int backend, int number, struct layer l)
{
	struct trial t = { .number = number,
			   .context = backend_open(backend),
			   .window = { { l.kernel, l.kernel },
				       { l.step, l.step },
				       { 1, 1 },
				       { l.padding, l.padding } },
			   .groups = l.groups };
	int64_t images = 1 + (number % 4 == 3), reach = 2 * l.padding - l.kernel;

	t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(images, l.channels, l.height, l.width),
			 LAYOUT_CHANNELS_LAST, 1);
	t.out = net_tensor(t.context, usual_dtype(number),
			   SHAPE(images, l.filters, (l.height + reach) / l.step + 1,
				 (l.width + reach) / l.step + 1),
			   LAYOUT_CHANNELS_LAST, 0);
	draw_wide(&t, true, SHAPE(l.filters, l.channels / l.groups, l.kernel, l.kernel));
	draw_usual_end(&t, l.filters, LAYOUT_CHANNELS_LAST);
	return t;
}

/*
 * The same results and events as with weights that are no constant, and so are never arranged.
 * With @cut, the run with arranged weights has jobs so small that its work is cut.
 */
static void expect_plain_bits(const struct trial *t, bool cut)
{
	uint64_t *limit = &t->context->info.max_work, whole = *limit;
	uint64_t events[2][QRT_MAX_EVENTS];
	struct qrt_tensor *results[2];
	struct trial copy = *t;

	for (int plain = 0; plain < 2; plain++) {
		copy.events = events[plain];
		copy.source.values = plain ? NULL : t->source.values;
		copy.in_place = t->in_place && !plain;
		set_threads(plain ? 1 : 3);
		if (cut && !plain)
			*limit = 8192 + 1600 * qrt_tensor_get_count(t->b) / t->b->shape[0];
		results[plain] = run_trial(&copy, VARIANT_WHOLE);
		*limit = whole;
	}
	expect_same_bits(results[0], results[1]);
	ck_assert_mem_eq(events[0], events[1], sizeof(*events));
	release_tensors(results, 2);
}

static void plant_nonfinite(const struct trial *t)
{
	size_t count = qrt_tensor_get_count(t->a);

	element_set(tensor_at(t->a, count / 2), QRT_BFLOAT16, INFINITY);
	element_set(tensor_at(t->a, count - 1), QRT_BFLOAT16, NAN);
}

static void check_layer(struct trial t)
{
	struct qrt_tensor *result = run_trial(&t, VARIANT_WHOLE);

	check_values(&t, &result, 1, false);
	qrt_tensor_release(result);
	expect_plain_bits(&t, t.number % 2);
	plant_nonfinite(&t);
	expect_plain_bits(&t, false);
	t.in_place = t.residual;
	if (t.in_place)
		expect_plain_bits(&t, false);
	release_trial(&t);
}

/* Every height of a tile, parts of a panel, and several slabs, strips and blocks. */
START_TEST(arranged_weights)
{
	static const int64_t sizes[][3] = {
		{ 1, 33, 64 },	{ 2, 1, 9 },	 { 3, 16, 1 },	  { 4, 24, 31 },   { 5, 48, 641 },
		{ 6, 15, 2 },	{ 7, 64, 16 },	 { 8, 17, 1283 }, { 9, 32, 33 },   { 10, 49, 5 },
		{ 11, 96, 7 },	{ 12, 31, 20 },	 { 13, 32, 40 },  { 23, 16, 3 },   { 25, 530, 6 },
		{ 110, 32, 4 }, { 1, 290, 520 }, { 270, 3, 650 }, { 1100, 16, 2 },
	};

	for (int n = 0; n < (int)ARRAY_SIZE(sizes) - (testing_card() ? 9 : 0); n++) {
		struct trial t = { .number = n, .context = backend_open(_i) };
		int64_t rows = sizes[n][0], cols = sizes[n][1], depth = sizes[n][2];

		t.out = net_tensor(t.context, usual_dtype(n), SHAPE(1, 1, rows, cols), LAYOUT_DENSE,
				   0);
		t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(1, 1, rows, depth), LAYOUT_DENSE,
				 1);
		draw_wide(&t, true, SHAPE(cols, depth));
		draw_usual_end(&t, cols, LAYOUT_DENSE);
		check_layer(t);
	}
	check_layer(draw_layer(_i, 1, (struct layer){ 3, 20, 9, 11, 7, 2, 3, 1 }));
	check_layer(draw_layer(_i, 3, (struct layer){ 6, 48, 4, 5, 3, 1, 1, 3 }));
}
END_TEST

START_TEST(sliding_windows)
{
	static const int64_t widths[] = { 1, 7, 9, 12, 17, 30 },
			     channels[] = { 32, 35, 70, 33, 260 };

	for (int n = 0; n < (testing_card() ? 6 : 30); n++) {
		int64_t kernel = 3 + n % 3 * 2, width = widths[n / 5], count = channels[n % 5];
		struct layer l = { count,  count,	  count > 100 ? 1 : 3,	     width,
				   kernel, 1 + n / 3 % 2, kernel / 2 + (n % 7 == 6), count };

		check_layer(draw_layer(_i, n, l));
	}
}
END_TEST

static struct trial draw_winograd(int backend, int number)
{
	static const struct layer layers[] = {
		{ 33, 33, 1, 1, 3, 1, 1, 1 },  { 64, 47, 7, 7, 3, 1, 1, 1 },
		{ 35, 34, 3, 53, 3, 1, 0, 1 }, { 34, 48, 4, 5, 3, 1, 2, 1 },
		{ 640, 33, 2, 3, 3, 1, 1, 1 }, { 66, 96, 5, 2, 3, 1, 1, 2 },
		{ 33, 34, 7, 6, 3, 1, -1, 1 }, { 33, 33, 1, 2, 3, 1, 4, 1 },
	};
	struct trial t = draw_layer(backend, number, layers[number]);

	t.source.winograd = true;
	return t;
}

#define WINOGRAD_TRIALS 8

/* With these small integers, no step of the transforms rounds. */
START_TEST(winograd_is_exact_where_it_can_be)
{
	for (int n = 0; n < WINOGRAD_TRIALS; n++) {
		struct trial t = draw_winograd(_i, n);
		struct qrt_tensor *result;

		for (size_t i = 0; i < qrt_tensor_get_count(t.a); i++)
			element_set(tensor_at(t.a, i), QRT_BFLOAT16, (double)random_between(-9, 9));
		for (size_t i = 0; i < qrt_tensor_get_count(t.b); i++) {
			*(double *)tensor_at(t.factor, i) = (double)random_between(-9, 9) / 256;
			element_set(tensor_at(t.b, i), QRT_BFLOAT16, tensor_get(t.factor, i));
		}
		result = run_trial(&t, VARIANT_WHOLE);
		check_values(&t, &result, 1, false);
		qrt_tensor_release(result);
		expect_plain_bits(&t, n % 2);
		release_trial(&t);
	}
}
END_TEST

START_TEST(winograd_keeps_its_bound)
{
	struct trial t = draw_winograd(_i, 4);
	struct qrt_tensor *results[3];
	double errors = 0, squares = 0;

	for (int i = 0; i < 3; i++) {
		t.source.winograd = i;
		set_threads(1 + i);
		results[i] = run_trial(&t, VARIANT_WHOLE);
	}
	expect_same_bits(results[1], results[2]);
	for (size_t i = 0; i < qrt_tensor_get_count(t.out); i++) {
		errors += pow(tensor_get(results[1], i) - tensor_get(results[0], i), 2);
		squares += pow(tensor_get(results[0], i), 2);
	}
	/* Any error shows that the transform was used, as only an emulator does. */
	ck_assert(errors > 0 || !t.context->kind->takes_arranged);
	ck_assert_double_lt(sqrt(errors / squares), 0x1p-7);
	release_tensors(results, 3);
	release_trial(&t);
}
END_TEST

START_TEST(winograd_gives_way_to_stepwise_rounding_and_to_infinities)
{
	struct trial t = draw_winograd(_i, 1);

	set_rounding(QRT_ROUNDING_STEPWISE);
	expect_plain_bits(&t, false);
	set_rounding(QRT_ROUNDING_PRECISE);
	/* The plain sums are finite, but the difference of these two pixels is not. */
	for (size_t i = 0; i < qrt_tensor_get_count(t.b); i++)
		element_set(tensor_at(t.b, i), QRT_BFLOAT16, tensor_get(t.b, i) / 1024);
	element_set(tensor_at(t.a, 7), QRT_BFLOAT16, 3e38);
	element_set(tensor_at(t.a, 8), QRT_BFLOAT16, -3e38);
	expect_plain_bits(&t, false);
	plant_nonfinite(&t);
	expect_plain_bits(&t, false);
	/* A first attempt must not spoil a residual that is also the output. */
	t.in_place = true;
	expect_plain_bits(&t, false);
	release_trial(&t);
}
END_TEST

static int interrupt(void *arg)
{
	(void)arg;
	return 1;
}

START_TEST(arranging_weights_can_be_interrupted)
{
	struct qrt_config config = { sizeof(config), 1, .interrupted = interrupt };
	struct qrt_context *context = device_open("emu");
	struct qrt_tensor *values = net_tensor(context, QRT_FLOAT32, SHAPE(40, 9), LAYOUT_DENSE, 1);
	struct qrt_weights_source source = { .values = values };
	struct qrt_slabs slabs = { context->pool, NULL };
	struct qrt_weights *weights;

	expect_ok(qrt_config_set(&config));
	expect_error(qrt_weights_create(context, &slabs, &source, &weights), QRT_ERR_INTERRUPTED,
		     "interrupted");
	expect_ok(qrt_config_set(NULL));
	qrt_slabs_release(&slabs);
	qrt_tensor_release(values);
	qrt_context_close(context);
}
END_TEST

/* One vector, and 4-bit weights with a scale for each 32. The last two vectors are subnormal. */
START_TEST(a_token_through_nibbles)
{
	static const int64_t sizes[][2] = { { 1, 33 },	 { 5, 64 },  { 18, 127 }, { 7, 576 },
					    { 3, 8300 }, { 6, 161 }, { 2, 128 } };

	for (int n = 0; n < (int)ARRAY_SIZE(sizes); n++) {
		struct trial t = { .number = n, .context = backend_open(_i), .scale = 1 };
		int64_t cols = sizes[n][0], depth = sizes[n][1], blocks = howmany(depth, 32);
		struct qrt_tensor *result;

		t.out = net_tensor(t.context, QRT_FLOAT32, SHAPE(1, 1, 1, cols), LAYOUT_DENSE, 0);
		t.a = net_tensor(t.context, QRT_BFLOAT16, SHAPE(1, 1, 1, depth), LAYOUT_DENSE,
				 n < 5 ? 1 : 0x1p-127);
		t.b = net_tensor(t.context, QRT_UINT8, SHAPE(cols, depth), LAYOUT_DENSE, 0);
		t.scales = net_tensor(t.context, QRT_FLOAT32, SHAPE(cols, blocks), LAYOUT_DENSE,
				      n < 5 ? 1 : 0x1p120);
		t.zeros = net_tensor(t.context, QRT_FLOAT32, SHAPE(1, 1), LAYOUT_DENSE, 0);
		*(float *)t.zeros->data = 8;
		t.factor = tensor_new(QRT_FLOAT64, SHAPE(cols, depth), LAYOUT_DENSE);
		for (int64_t i = 0; i < cols * depth; i++) {
			int code = (int)(random_bits() % 16);

			*(uint8_t *)tensor_at(t.b, i) = code;
			*(double *)tensor_at(t.factor, i) =
				(code - 8) *
				tensor_get(t.scales, i / depth * blocks + i % depth / 32);
		}
		t.source = (struct qrt_weights_source){ t.b, t.scales, t.zeros, 32,
							.four_bits = true };
		result = run_trial(&t, VARIANT_WHOLE);
		/* A device that reads narrow weights does not round them, so a plain sum's bound holds. */
		if (t.context->info.caps & QRT_CAP_NARROW) {
			qrt_tensor_release(t.scales);
			t.scales = NULL;
		}
		check_values(&t, &result, 1, false);
		qrt_tensor_release(result);
		release_trial(&t);
	}
}
END_TEST

SUITE(net_layers)
{
	add_backend_test(arranged_weights);
	add_backend_test(sliding_windows);
	add_backend_test(a_token_through_nibbles);
	tcase_add_test(tc, arranging_weights_can_be_interrupted);
	tcase_add_loop_test(tc, winograd_is_exact_where_it_can_be, 0, backend_count());
	tcase_add_loop_test(tc, winograd_keeps_its_bound, 0, backend_count());
	tcase_add_loop_test(tc, winograd_gives_way_to_stepwise_rounding_and_to_infinities, 0,
			    backend_count());
}
