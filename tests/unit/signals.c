// SPDX-License-Identifier: MIT
/* Transforms and sf16's signals, against their definitions. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "fixed_support.h"

/* Frequency @k of row @row of a real matrix. */
static double complex spectrum(const struct qrt_tensor *x, size_t row, size_t k)
{
	size_t n = qrt_tensor_get_shape(x)[1];
	double complex sum = 0;

	for (size_t j = 0; j < n; j++)
		sum += tensor_get(x, row * n + j) *
		       cexp(-2 * M_PI * I * (double)(j * k % n) / (double)n);
	return sum;
}

START_TEST(transforms_follow_their_definition_and_come_back)
{
	static const int64_t lengths[] = { 1, 5, 48, 257 };
	struct qrt_context *context = backend_open(_i);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		size_t n = lengths[i], bins = n / 2 + 1;
		struct qrt_fft_options options = { .size = sizeof(options), .length = lengths[i] };
		struct qrt_tensor *x = tensor_random(QRT_FLOAT32, SHAPE(2, n), i % LAYOUT_COUNT);
		struct qrt_tensor *full = NULL, *half = NULL, *back = NULL, *real = NULL;

		ck_assert(!qrt_fft_forward(context, x, NULL, &full));
		ck_assert(!qrt_fft_real_forward(context, x, NULL, &half));
		ck_assert(!qrt_fft_inverse(context, full, NULL, &back));
		ck_assert(!qrt_fft_real_inverse(context, half, &options, &real));
		expect_shape(half, SHAPE(2, bins));
		for (size_t k = 0; k < bins; k += 1 + n / 16) {
			double complex want = spectrum(x, 1, k);

			ck_assert(cabs(*(float complex *)tensor_at(full, n + k) - want) < 1e-4);
			ck_assert(cabs(*(float complex *)tensor_at(half, bins + k) - want) < 1e-4);
		}
		for (size_t j = 0; j < 2 * n; j++) {
			ck_assert(cabs(*(float complex *)tensor_at(back, j) - tensor_get(x, j)) <
				  1e-5);
			ck_assert_double_eq_tol(tensor_get(real, j), tensor_get(x, j), 1e-5);
		}
		options.norm = 3;
		expect_error(qrt_fft_forward(context, x, &options, &full), QRT_ERR_ARGUMENT,
			     "norm");
		release_all(x, full, half, back, real);
	}
	qrt_context_close(context);
}
END_TEST

static void check_convolution(struct qrt_context *context, int64_t n, int64_t m, int high)
{
	struct qrt_fixed *a = fixed_random(context, SHAPE(n), LAYOUT_REVERSED, -ONE, high);
	struct qrt_fixed *b = fixed_random(context, SHAPE(m), LAYOUT_SPARSE, -ONE, high), *out;

	ck_assert(!qrt_fixed_convolve(context, a, b, QRT_CONVOLVE_FULL, &out, NULL));
	expect_shape(codes_of(out), SHAPE(n + m - 1));
	for (int64_t i = 0; i < n + m - 1; i++) {
		double sum = 0;

		for (int64_t j = MAX(0, i - m + 1); j <= MIN(i, n - 1); j++)
			sum += (double)code_at(a, j) * code_at(b, i - j);
		expect(code_at(out, i) == fmin(fmax(floor(sum / ONE + 0.5), -ONE), ONE - 1),
		       "result %d of %d by %d", (int)i, (int)n, (int)m);
	}
	expect_error(qrt_fixed_convolve(context, a, b, 3, &out, NULL), QRT_ERR_ARGUMENT, "mode");
	qrt_fixed_release(out);
	qrt_fixed_release(b);
	qrt_fixed_release(a);
}

START_TEST(convolutions_are_exact)
{
	static const int64_t sizes[][2] = {
		{ 1, 1 }, { 300, 2 }, { 3, 70 }, { 50, 31 }, { 210, 33 }
	};
	struct qrt_context *context = place_open(_i);

	set_policies(QRT_POLICY_RAISE, QRT_POLICY_IGNORE);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		check_convolution(context, sizes[i][0], sizes[i][1], ONE - 1);
	check_convolution(context, 40, 3, -ONE);
	qrt_context_close(context);
}
END_TEST

START_TEST(a_fixed_transform_finds_a_tone)
{
	struct qrt_fixed_status status = { .size = sizeof(status) };
	struct qrt_context *context = place_open(_i);
	struct qrt_fixed *x, *parts[2];
	int16_t codes[60];

	for (int j = 0; j < 60; j++)
		codes[j] = (int16_t)lround(20000 * sin(2 * M_PI * 7 * j / 60));
	x = fixed_of(context, SHAPE(60), codes);
	ck_assert(!qrt_fixed_fft(context, x, NULL, 0, parts, &status));
	ck_assert(status.exact && !status.saturated);
	for (int k = 0; k < 60; k++) {
		ck_assert_int_le(abs(code_at(parts[0], k)), 2);
		ck_assert_int_le(abs(code_at(parts[1], k) - 10000 * ((k == 53) - (k == 7))), 2);
	}
	expect_error(qrt_fixed_fft(context, x, x, 4, parts, NULL), QRT_ERR_ARGUMENT, "flags");
	expect_error(qrt_fixed_fft(context, x, x, 0, NULL, NULL), QRT_ERR_ARGUMENT, "result");
	qrt_fixed_release(parts[0]);
	qrt_fixed_release(parts[1]);
	qrt_fixed_release(x);
	qrt_context_close(context);
}
END_TEST

static void *read_elsewhere(void *monitor)
{
	struct qrt_fixed_status status = { .size = sizeof(status) };

	return qrt_fixed_monitor_read(monitor, &status) == QRT_ERR_ARGUMENT ? monitor : NULL;
}

START_TEST(a_monitor_keeps_what_a_later_call_hides)
{
	static const int want[] = { 16383, -3, -16384, 20000, -3, -20000 };
	struct qrt_fixed_status status = { .size = sizeof(status) };
	struct qrt_context *context = place_open(_i);
	struct qrt_fixed *x = fixed_of(context, CODES(20000, -3, -20000)), *made[4];
	struct qrt_fixed_monitor *outer, *inner;
	pthread_t thread;
	void *refused;

	ck_assert(!qrt_fixed_monitor_create(&outer));
	expect_error(qrt_fixed_shift(context, x, 1, &made[0], NULL), QRT_ERR_SATURATED, "shift");
	set_policies(QRT_POLICY_RAISE, QRT_POLICY_WARN);
	ck_assert(!qrt_fixed_shift(context, x, 1, &made[0], NULL));
	ck_assert(!qrt_fixed_monitor_create(&inner));
	ck_assert(!qrt_fixed_shift(context, made[0], -1, &made[1], NULL));
	ck_assert(!qrt_fixed_concatenate(context, (const struct qrt_fixed *[]){ made[1], x }, 2, 0,
					 &made[2]));
	for (size_t i = 0; i < ARRAY_SIZE(want); i++)
		ck_assert_int_eq(code_at(made[2], i), want[i]);

	ck_assert(!qrt_fixed_monitor_read(inner, &status));
	ck_assert(status.exact && !status.saturated && !status.warnings);
	ck_assert(!qrt_fixed_monitor_read(outer, &status));
	ck_assert(status.exact && status.saturated == 2 && !status.div0 && !status.invalid);
	ck_assert_uint_eq(status.warnings, 1u << QRT_EVENT_SATURATED);
	ck_assert(!pthread_create(&thread, NULL, read_elsewhere, outer));
	ck_assert(!pthread_join(thread, &refused) && refused);

	ck_assert(!qrt_fixed_sum(context, x, QRT_FIXED_ALL_AXES, &made[3], NULL));
	ck_assert(!qrt_fixed_monitor_read(outer, &status));
	ck_assert_uint_eq(status.saturated, counts_events(context) ? 2 : QRT_FIXED_UNKNOWN);
	ck_assert_uint_eq(status.exact, counts_events(context));

	for (size_t i = 0; i < ARRAY_SIZE(made); i++)
		qrt_fixed_release(made[i]);
	qrt_fixed_release(x);
	qrt_fixed_monitor_release(inner);
	qrt_fixed_monitor_release(outer);
	qrt_context_close(context);
}
END_TEST

SUITE(signals)
{
	add_backend_test(transforms_follow_their_definition_and_come_back);
	add_place_test(convolutions_are_exact);
	add_place_test(a_fixed_transform_finds_a_tone);
	add_place_test(a_monitor_keeps_what_a_later_call_hides);
}
