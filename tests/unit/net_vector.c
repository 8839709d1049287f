// SPDX-License-Identifier: MIT
/* The vector unit's work through ops/net, against float64. */
#include <float.h>

#include "net_support.h"

/* What docs/card.md allows a function, in units of the larger of 1, its argument and its value. */
#define FUNCTION_ERROR 0x1p-20

#define TRIALS (testing_card() ? 24 : 90)

/* A shape that broadcasts to @out's. */
static struct qrt_tensor *random_input(struct qrt_context *context, const struct qrt_tensor *out)
{
	size_t rank = random_bits() % 2 ? out->rank : (size_t)random_between(0, out->rank);
	int64_t shape[QRT_MAX_RANK];

	for (size_t i = 0; i < rank; i++)
		shape[i] = random_bits() % 5 ? out->shape[out->rank - rank + i] : 1;
	return net_tensor(context, random_real_dtype(), rank, shape, random_layout(), 6);
}

static struct qrt_tensor *random_output(struct qrt_context *context)
{
	int64_t shape[] = { random_of(1, 2), random_of(1, 3), random_of(1, 2, 19),
			    random_of(1, 3, 15, 16, 17, 33, 70, 300) };
	size_t rank = random_between(1, 4);

	return net_tensor(context, random_real_dtype(), rank, shape + 4 - rank, random_layout(), 6);
}

static void check_each(struct qrt_context *context, struct qrt_function f, struct qrt_tensor *out,
		       const struct qrt_tensor *a, const struct qrt_tensor *b, int trial)
{
	struct qrt_tensor *old = NULL;
	struct qrt_recording rec;

	expect_ok(qrt_tensor_copy(a, &old));
	qrt_recording_begin(&rec, context);
	qrt_net_each(&rec, f, out, a, b);
	expect_ok(qrt_recording_end(&rec));
	if (f.fn != QRT_FN_COPY)
		ck_assert_int_eq(!rec.host_reason, !!(context->info.caps & QRT_CAP_VECTOR));
	for (size_t i = 0; i < qrt_tensor_get_count(out); i++) {
		double x = broadcast_get(old, out, i);
		double want = apply_function(f, x, broadcast_get(b, out, i));
		bool exact = f.fn <= QRT_FN_CLAMP || f.fn >= QRT_FN_ADD;
		double unit = fmax(1, isfinite(x) && f.fn != QRT_FN_SIGMOID ? fabs(x) : 0);

		expect_close(out, i, want, exact ? fabs(want) * 0x1p-24 : FUNCTION_ERROR * unit,
			     trial);
	}
	qrt_tensor_release(old);
}

START_TEST(functions_of_broadcast_inputs)
{
	for (int trial = 0; trial < 2 * TRIALS; trial++) {
		struct qrt_context *context = variant_open(_i, trial % VARIANT_COUNT);
		struct qrt_function f = { trial / VARIANT_COUNT % (QRT_FN_DIV + 1), 0.2f, 0.6f };
		struct qrt_tensor *out = random_output(context);
		struct qrt_tensor *a = trial % 5 ? random_input(context, out) :
						   qrt_tensor_retain(out);
		struct qrt_tensor *b = f.fn < QRT_FN_ADD ? NULL : random_input(context, out);

		check_each(context, f, out, a, b, trial);
		release_all(out, a, b);
		qrt_context_close(context);
	}
}
END_TEST

START_TEST(functions_of_extreme_values)
{
	static const double values[] = { 0,    -0.0, 1e-30, -1e-3, 0.24, -0.26,	   20,	     -20,
					 88.5, -100, 1e30,  -1e30, NAN,	 INFINITY, -INFINITY };
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *in = net_tensor(context, QRT_FLOAT32, SHAPE(47), LAYOUT_DENSE, 0);

	for (size_t i = 0; i < 47; i++)
		element_set(tensor_at(in, i), QRT_FLOAT32, values[i % ARRAY_SIZE(values)]);
	/* Rounding this NaN like a number would give -0. */
	*(uint32_t *)tensor_at(in, 46) = 0x7fffffff;
	for (int n = 0; n < 2 * QRT_FN_ADD; n++) {
		struct qrt_tensor *out = net_tensor(context, n % 2 ? QRT_FLOAT32 : QRT_BFLOAT16,
						    SHAPE(47), LAYOUT_DENSE, 0);

		check_each(context, (struct qrt_function){ n / 2, 0.2f, 0.6f }, out, in, NULL, n);
		qrt_tensor_release(out);
	}
	qrt_tensor_release(in);
	qrt_context_close(context);
}
END_TEST

/* What each value of the row from @first on has taken from it, and is then divided by. */
static void row_statistics(enum qrt_row_fn fn, const struct qrt_tensor *in, size_t first,
			   size_t count, double *centre, double *divisor)
{
	double sum = 0;

	*centre = fn == QRT_ROW_SOFTMAX ? -INFINITY : 0;
	for (size_t j = 0; j < count && fn != QRT_ROW_RMS_NORM; j++)
		*centre = fn == QRT_ROW_SOFTMAX ?
				  fmax(*centre, tensor_get(in, first + j)) :
				  *centre + tensor_get(in, first + j) / (double)count;
	for (size_t j = 0; j < count; j++) {
		double x = tensor_get(in, first + j) - *centre;

		sum += fn == QRT_ROW_SOFTMAX ? exp(x) : x * x;
	}
	*divisor = fn == QRT_ROW_SOFTMAX ? sum : sqrt(sum / (double)count + 0.01f);
}

static void check_rows(struct qrt_context *context, enum qrt_row_fn fn, struct qrt_tensor *out,
		       const struct qrt_tensor *in, const struct qrt_tensor *scale,
		       const struct qrt_tensor *bias, int trial)
{
	size_t count = out->shape[out->rank - 1];
	struct qrt_tensor *old = NULL;
	double centre = 0, divisor = 1;
	struct qrt_recording rec;

	expect_ok(qrt_tensor_copy(in, &old));
	qrt_recording_begin(&rec, context);
	qrt_net_rows(&rec, fn, 0.01f, out, in, scale, bias);
	expect_ok(qrt_recording_end(&rec));
	for (size_t i = 0; i < qrt_tensor_get_count(out); i++) {
		double factor = scale ? broadcast_get(scale, out, i) : 1, y, size;

		if (i % count == 0)
			row_statistics(fn, old, i, count, &centre, &divisor);
		y = tensor_get(old, i) - centre;
		y = (fn == QRT_ROW_SOFTMAX ? exp(y) : y) / divisor;
		/* A norm's mean is a float32 of the size of the inputs, which are below 6. */
		size = fabs(y) + (fn == QRT_ROW_LAYER_NORM ? 6 / divisor : 0);
		expect_close(out, i, y * factor + broadcast_get(bias, out, i),
			     0x1p-18 * size * fabs(factor), trial);
	}
	qrt_tensor_release(old);
}

START_TEST(softmax_and_norms)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		struct qrt_context *context = variant_open(_i, trial % VARIANT_COUNT);
		struct qrt_tensor *out = random_output(context), *in, *scale = NULL, *bias = NULL;

		in = trial % 5 ? net_tensor(context, random_real_dtype(), out->rank, out->shape,
					    random_layout(), 6) :
				 qrt_tensor_retain(out);
		if (random_bits() % 2)
			scale = random_input(context, out);
		if (random_bits() % 2)
			bias = random_input(context, out);
		check_rows(context, trial / VARIANT_COUNT % 3, out, in, scale, bias, trial);
		release_all(out, in, scale, bias);
		qrt_context_close(context);
	}
}
END_TEST

START_TEST(masked_scores_count_for_nothing)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *x = net_tensor(context, QRT_FLOAT32, SHAPE(4, 21), LAYOUT_DENSE, 6);

	for (size_t j = 0; j < 21; j++) {
		if (j % 3)
			element_set(tensor_at(x, j), QRT_FLOAT32, j % 2 ? -INFINITY : -FLT_MAX);
		element_set(tensor_at(x, 21 + j), QRT_FLOAT32, -INFINITY);
		element_set(tensor_at(x, 42 + j), QRT_FLOAT32, -FLT_MAX);
	}
	element_set(tensor_at(x, 70), QRT_FLOAT32, NAN);
	check_rows(context, QRT_ROW_SOFTMAX, x, x, NULL, NULL, 0);
	qrt_tensor_release(x);
	qrt_context_close(context);
}
END_TEST

/* Longer than a thread's scratch memory. With small jobs it is also more than the device takes. */
START_TEST(a_very_long_row)
{
	struct qrt_context *context = variant_open(_i, _i % 2 ? VARIANT_WHOLE : VARIANT_SMALL);
	struct qrt_tensor *x = net_tensor(context, QRT_FLOAT32, SHAPE(530001), LAYOUT_DENSE, 6);

	check_rows(context, QRT_ROW_SOFTMAX, x, x, NULL, NULL, 0);
	qrt_tensor_release(x);
	qrt_context_close(context);
}
END_TEST

static double pooled(enum qrt_net_pooling pooling, const struct qrt_net_window *w,
		     const struct qrt_tensor *in, const struct qrt_tensor *out, int64_t index)
{
	int64_t px = index % out->shape[3], py = index / out->shape[3] % out->shape[2];
	int64_t plane = index / out->shape[3] / out->shape[2], taps = w->kernel[0] * w->kernel[1];
	double top = -INFINITY, sum = 0, count = 0;

	for (int64_t k = 0; k < taps; k++) {
		int64_t y = py * w->stride[0] - w->padding[0] + k / w->kernel[1] * w->dilation[0];
		int64_t x = px * w->stride[1] - w->padding[1] + k % w->kernel[1] * w->dilation[1];
		double value;

		if (y < 0 || x < 0 || y >= in->shape[2] || x >= in->shape[3])
			continue;
		value = tensor_get(in, (plane * in->shape[2] + y) * in->shape[3] + x);
		top = value > top || isnan(value) ? value : top;
		sum += value;
		count++;
	}
	return pooling == QRT_NET_MAX ? top :
					sum / (pooling == QRT_NET_MEAN ? count : (double)taps);
}

START_TEST(pools)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		struct qrt_context *context = variant_open(_i, trial % VARIANT_COUNT);
		enum qrt_net_pooling pooling = trial / VARIANT_COUNT % 3;
		int64_t images = random_of(1, 2), channels = random_of(1, 3, 16, 37, 270);
		int64_t side = channels > 99 ? 3 : 9;
		int64_t from[] = { images, channels, random_between(0, side),
				   random_between(1, side) };
		int64_t to[] = { images, channels, random_between(1, side),
				 random_between(1, side) };
		struct qrt_net_window w;
		struct qrt_tensor *in, *out;
		struct qrt_recording rec;

		for (int i = 0; i < 2; i++) {
			w.kernel[i] = trial % 7 ? random_of(1, 2, 3) : 9;
			w.stride[i] = random_of(1, 1, 2);
			w.dilation[i] = random_of(1, 1, 2);
			w.padding[i] = random_of(0, 1, 2);
		}
		in = net_tensor(context, random_real_dtype(), 4, from,
				trial % 2 ? LAYOUT_CHANNELS_LAST : random_layout(), 6);
		out = net_tensor(context, random_real_dtype(), 4, to,
				 trial % 4 ? LAYOUT_CHANNELS_LAST : random_layout(), 0);
		if (from[2] && trial % 5 == 0)
			element_set(tensor_at(in, 0), in->dtype, NAN);
		qrt_recording_begin(&rec, context);
		qrt_net_pool(&rec, pooling, &w, out, in);
		expect_ok(qrt_recording_end(&rec));
		for (size_t i = 0; i < qrt_tensor_get_count(out); i++)
			expect_close(out, i, pooled(pooling, &w, in, out, (int64_t)i),
				     pooling == QRT_NET_MAX ? 0 : 6 * 0x1p-20, trial);
		release_all(in, out);
		qrt_context_close(context);
	}
}
END_TEST

SUITE(net_vector)
{
	add_backend_test(functions_of_broadcast_inputs);
	add_backend_test(functions_of_extreme_values);
	add_backend_test(softmax_and_norms);
	add_backend_test(masked_scores_count_for_nothing);
	tcase_add_loop_test(tc, a_very_long_row, 0, backend_count());
	add_backend_test(pools);
}
