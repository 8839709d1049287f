// SPDX-License-Identifier: MIT
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support.h"

#define ENCODINGS (QRT_ENCODING_IQP + 1)

typedef long double complex exact;

static int64_t width_of(enum qrt_encoding encoding, int qubits)
{
	if (encoding == QRT_ENCODING_AMPLITUDE)
		return random_bits() % 2 ? 1 << qubits : random_between(1, 1 << qubits);
	if (encoding == QRT_ENCODING_IQP)
		return qubits * (qubits + 1) / 2;
	return encoding == QRT_ENCODING_BASIS ? 1 : qubits;
}

/* The sum of the angles that bits of @y select; pairs too, for as long as @x lasts. */
static long double angle_of(const double *x, size_t width, int qubits, size_t y)
{
	long double sum = 0;
	size_t at = qubits;

	for (int k = 0; k < qubits; k++)
		sum += y >> k & 1 ? x[k] : 0;
	for (int i = 0; i < qubits && at < width; i++)
		for (int j = i + 1; j < qubits; j++, at++)
			sum += (y >> i) & (y >> j) & 1 ? x[at] : 0;
	return sum;
}

static void hadamard(exact *state, size_t length)
{
	if (length == 1)
		return;
	hadamard(state, length / 2);
	hadamard(state + length / 2, length / 2);
	for (size_t i = 0; i < length / 2; i++) {
		exact a = state[i], b = state[i + length / 2];

		state[i] = a + b;
		state[i + length / 2] = a - b;
	}
}

/* The formulas as they are written, one amplitude at a time, before the state is normalised. */
static exact amplitude_of(enum qrt_encoding encoding, const double *x, size_t width, int qubits,
			  size_t b)
{
	long double product = 1;

	switch (encoding) {
	case QRT_ENCODING_AMPLITUDE:
		return b < width ? x[b] : 0;
	case QRT_ENCODING_BASIS:
		return (double)b == x[0];
	case QRT_ENCODING_ANGLE:
		for (int k = 0; k < qubits; k++)
			product *= b >> k & 1 ? sin(x[k]) : cos(x[k]);
		return product;
	default:
		return cexpl(I * angle_of(x, width, qubits, b));
	}
}

static double distance(enum qrt_encoding encoding, int qubits, const struct qrt_tensor *features,
		       const struct qrt_tensor *states, size_t row)
{
	size_t width = qrt_tensor_get_shape(features)[1], length = (size_t)1 << qubits;
	bool wide = qrt_tensor_get_dtype(states) == QRT_COMPLEX128;
	exact *want = calloc(length, sizeof(*want));
	double *x = calloc(width, sizeof(*x));
	long double norm = 0, sum = 0;

	for (size_t i = 0; i < width; i++)
		x[i] = tensor_get(features, row * width + i);
	for (size_t b = 0; b < length; b++)
		want[b] = amplitude_of(encoding, x, width, qubits, b);
	if (encoding == QRT_ENCODING_IQP || encoding == QRT_ENCODING_IQP_Z)
		hadamard(want, length);
	for (size_t b = 0; b < length; b++)
		norm += creall(want[b] * conjl(want[b]));
	for (size_t b = 0; b < length; b++) {
		const void *got = tensor_at(states, row * length + b);
		exact error = (wide ? *(const double complex *)got : *(const float complex *)got) -
			      want[b] / sqrtl(norm);

		sum += creall(error * conjl(error));
	}
	free(want);
	free(x);
	return (double)sqrtl(sum);
}

static struct qrt_tensor *draw_features(enum qrt_encoding encoding, int qubits, int64_t rows)
{
	static const enum qrt_dtype types[] = { QRT_FLOAT64, QRT_FLOAT32, QRT_BFLOAT16 };
	bool basis = encoding == QRT_ENCODING_BASIS;
	enum qrt_dtype dtype = types[random_between(0, basis ? 1 : 2)];
	int64_t shape[] = { rows, width_of(encoding, qubits) };
	struct qrt_tensor *t = tensor_new(dtype, 2, shape, random_between(0, LAYOUT_COUNT - 1));

	for (size_t i = 0; i < qrt_tensor_get_count(t); i++)
		element_set(tensor_at(t, i), dtype,
			    basis ? (double)random_between(0, (1 << qubits) - 1) :
				    random_uniform(-7, 7));
	return t;
}

static enum qrt_status encode(struct qrt_context *context, const struct qrt_tensor *features,
			      int qubits, enum qrt_encoding encoding, enum qrt_dtype dtype,
			      struct qrt_tensor **out)
{
	struct qrt_encode_options options = { sizeof(options), encoding, dtype };

	return qrt_encode(context, features, qubits, &options, out);
}

static void expect_formula(struct qrt_context *context, const struct qrt_tensor *features,
			   int qubits, enum qrt_encoding encoding, enum qrt_dtype dtype)
{
	bool host = !strcmp(qrt_context_get_name(context), "host");
	double bound = dtype == QRT_COMPLEX128 ? 1e-13 : host ? 1e-6 : 1e-5;
	int64_t rows = qrt_tensor_get_shape(features)[0];
	struct qrt_tensor *states = NULL;

	expect_ok(encode(context, features, qubits, encoding, dtype, &states));
	expect_shape(states, SHAPE(rows, 1 << qubits));
	for (int64_t row = 0; row < rows; row++) {
		double error = distance(encoding, qubits, features, states, row);

		expect(error <= bound, "%s of %d qubits on %s: row %d is off by %g",
		       qrt_encoding_get_name(encoding), qubits, qrt_context_get_name(context),
		       (int)row, error);
	}
	qrt_tensor_release(states);
}

/* On the backend, and unless that is a card, on the host with the backend's instruction set. */
static void expect_everywhere(struct qrt_context *context, const struct qrt_tensor *features,
			      int qubits, enum qrt_encoding encoding)
{
	struct qrt_context *host = device_open("host");

	expect_formula(context, features, qubits, encoding, QRT_COMPLEX64);
	if (!testing_card()) {
		expect_formula(host, features, qubits, encoding, QRT_COMPLEX64);
		expect_formula(host, features, qubits, encoding, QRT_COMPLEX128);
	}
	qrt_context_close(host);
}

START_TEST(states_match_their_formulas)
{
	struct qrt_context *context = backend_open(_i);

	for (int qubits = 1; qubits <= 12; qubits += testing_card() ? 3 : 1) {
		for (int encoding = 0; encoding < ENCODINGS; encoding++) {
			struct qrt_tensor *features = draw_features(encoding, qubits, 3);
			uint64_t commands = counters_of(context).commands;

			expect_everywhere(context, features, qubits, encoding);
			ck_assert(counters_of(context).commands > commands);
			qrt_tensor_release(features);
		}
	}
	qrt_context_close(context);
}
END_TEST

/* Past 16 qubits a state is written in parts, and past 256 rows a batch is. */
START_TEST(large_states_and_long_batches)
{
	struct qrt_context *context = device_open("emu");
	struct qrt_tensor *large = draw_features(_i, 17, 1), *many = draw_features(_i, 3, 777);

	set_threads(3);
	expect_everywhere(context, large, 17, _i);
	expect_everywhere(context, many, 3, _i);
	release_all(large, many);
	qrt_context_close(context);
}
END_TEST

START_TEST(amplitudes_of_any_magnitude)
{
	static const double doubles[] = { DBL_MAX / 4, 1e160, 1e135, 1e-136, 1e-170, DBL_TRUE_MIN };
	static const double floats[] = { FLT_MAX / 4, 1e20, 1e-30, FLT_TRUE_MIN };
	struct qrt_context *context = backend_open(_i);

	for (size_t i = 0; i < ARRAY_SIZE(doubles) + ARRAY_SIZE(floats); i++) {
		bool wide = i < ARRAY_SIZE(doubles);
		double unit = wide ? doubles[i] : floats[i - ARRAY_SIZE(doubles)], row[50];
		struct qrt_tensor *features;

		for (size_t k = 0; k < ARRAY_SIZE(row); k++)
			row[k] = unit * (double)random_between(-4, 4);
		features = tensor_of(wide ? QRT_FLOAT64 : QRT_FLOAT32, SHAPE(1, 50), row);
		expect_everywhere(context, features, 6, QRT_ENCODING_AMPLITUDE);
		qrt_tensor_release(features);
	}
	qrt_context_close(context);
}
END_TEST

START_TEST(the_first_bad_row_is_named_and_out_is_untouched)
{
	static const struct {
		enum qrt_encoding encoding;
		double value;
		const char *message;
	} cases[] = {
		{ QRT_ENCODING_AMPLITUDE, 0, "row 300 has zero norm" },
		{ QRT_ENCODING_AMPLITUDE, NAN, "row 300 has NaN in column 0" },
		{ QRT_ENCODING_AMPLITUDE, -INFINITY, "row 300 has infinity" },
		{ QRT_ENCODING_ANGLE, NAN, "row 300 has NaN" },
		{ QRT_ENCODING_IQP, INFINITY, "row 300 has infinity" },
		{ QRT_ENCODING_BASIS, 0.5, "row 300 has basis index 0.5, which is not an integer" },
		{ QRT_ENCODING_BASIS, 2, "row 300 has basis index 2, which is out of range" },
		{ QRT_ENCODING_BASIS, -1, "out of range" },
	};
	struct qrt_context *context = device_open(_i ? "emu" : "host");
	struct qrt_tensor *features = tensor_new(QRT_FLOAT64, SHAPE(900, 1), LAYOUT_DENSE);
	struct qrt_tensor *out = tensor_new(QRT_COMPLEX64, SHAPE(900, 2), LAYOUT_DENSE);
	struct qrt_tensor *untouched = tensor_new(QRT_COMPLEX64, SHAPE(900, 2), LAYOUT_DENSE);

	set_threads(3);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct qrt_tensor *fresh = NULL;

		for (size_t row = 0; row < 900; row++)
			element_set(tensor_at(features, row), QRT_FLOAT64,
				    row == 300 || row > 600 ? cases[i].value : 1);
		expect_error(encode(context, features, 1, cases[i].encoding, 0, &fresh),
			     QRT_ERR_ARGUMENT, cases[i].message);
		ck_assert_ptr_null(fresh);
		expect_error(encode(context, features, 1, cases[i].encoding, 0, &out),
			     QRT_ERR_ARGUMENT, cases[i].message);
		expect_same_bits(out, untouched);
	}
	release_all(features, out, untouched);
	qrt_context_close(context);
}
END_TEST

START_TEST(out_may_have_any_layout)
{
	struct qrt_context *context = backend_open(_i);

	for (int encoding = 0; encoding < ENCODINGS; encoding++) {
		struct qrt_tensor *features = draw_features(encoding, 7, 2), *dense = NULL;
		struct qrt_tensor *out =
			tensor_new(QRT_COMPLEX64, SHAPE(2, 128), encoding % LAYOUT_COUNT);

		expect_ok(encode(context, features, 7, encoding, 0, &dense));
		expect_ok(encode(context, features, 7, encoding, 0, &out));
		expect_same_bits(out, dense);
		release_all(features, dense, out);
	}
	qrt_context_close(context);
}
END_TEST

/* A result of 48 MiB is written past the cache, which needs alignment that `out` may lack. */
START_TEST(streamed_results_are_the_same)
{
	struct qrt_context *host = device_open("host");
	struct qrt_tensor *features = draw_features(_i, 21, 3), *aligned = NULL;
	struct qrt_tensor *out = tensor_new(QRT_COMPLEX64, SHAPE(3, 1 << 21), LAYOUT_OFFSET);

	expect_ok(encode(host, features, 21, _i, 0, &aligned));
	set_threads(1);
	expect_ok(encode(host, features, 21, _i, 0, &out));
	ck_assert(!memcmp(qrt_tensor_get_data(out), qrt_tensor_get_data(aligned), 3 * 8 << 21));
	release_all(features, aligned, out);
	qrt_context_close(host);
}
END_TEST

START_TEST(wrong_arguments_are_refused)
{
	struct qrt_context *host = device_open("host"), *emu = device_open("emu");
	struct qrt_tensor *x = tensor_random(QRT_FLOAT32, SHAPE(2, 3), LAYOUT_DENSE), *out = NULL;
	struct qrt_tensor *cube = tensor_random(QRT_FLOAT32, SHAPE(1, 3, 2), LAYOUT_DENSE);
	struct qrt_tensor *z = tensor_new(QRT_COMPLEX64, SHAPE(2), LAYOUT_DENSE), *tall = NULL;
	enum qrt_encoding encoding;

	expect_error(qrt_encode(host, x, 0, NULL, &out), QRT_ERR_ARGUMENT, "from 1 to 30");
	expect_error(qrt_encode(host, x, 31, NULL, &out), QRT_ERR_ARGUMENT, "qubits is 31");
	expect_error(qrt_encode(host, x, 64, NULL, &out), QRT_ERR_ARGUMENT, "qubits is 64");
	expect_error(qrt_encode(host, x, 1, NULL, &out), QRT_ERR_SHAPE, "takes 1 to 2");
	expect_error(encode(host, x, 3, QRT_ENCODING_IQP, 0, &out), QRT_ERR_SHAPE, "takes 6");
	expect_error(encode(host, x, 3, ENCODINGS, 0, &out), QRT_ERR_ARGUMENT, "encoding is 6");
	expect_error(encode(host, x, 3, 0, QRT_FLOAT32, &out), QRT_ERR_DTYPE, "complex64");
	expect_error(encode(emu, x, 3, 0, QRT_COMPLEX128, &out), QRT_ERR_UNSUPPORTED, "the host");
	expect_error(qrt_encode(host, cube, 1, NULL, &out), QRT_ERR_SHAPE, "row 0 has 6 values");
	expect_error(qrt_encode(host, z, 1, NULL, &out), QRT_ERR_DTYPE, "complex64");
	expect_error(qrt_encode(host, NULL, 1, NULL, &out), QRT_ERR_ARGUMENT, "features");
	expect_error(qrt_encode(NULL, x, 2, NULL, &out), QRT_ERR_ARGUMENT, "context");
	expect_error(qrt_encoding_parse("zz", &encoding), QRT_ERR_ARGUMENT, "iqp-z");

	expect_ok(qrt_tensor_view(x, 0, SHAPE(1 << 20, 1), (int64_t[]){ 0, 0 }, &tall));
	expect_error(qrt_encode(host, tall, 30, NULL, &out), QRT_ERR_MEMORY, "bytes are needed");
	ck_assert_ptr_null(out);
	release_all(x, cube, z, tall);
	qrt_context_close(host);
	qrt_context_close(emu);
}
END_TEST

SUITE(encode)
{
	add_backend_test(states_match_their_formulas);
	add_backend_test(amplitudes_of_any_magnitude);
	add_backend_test(out_may_have_any_layout);
	tcase_add_loop_test(tc, large_states_and_long_batches, 0, ENCODINGS);
	tcase_add_loop_test(tc, streamed_results_are_the_same, 0, ENCODINGS);
	tcase_add_loop_test(tc, the_first_bad_row_is_named_and_out_is_untouched, 0, 2);
	tcase_add_test(tc, wrong_arguments_are_refused);
}
