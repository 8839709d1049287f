// SPDX-License-Identifier: MIT
/* Splitting float32 in three, and the products made of that, against doubles. */
#include "ops/bf16x3.h"

#include <float.h>
#include <math.h>

#include "core/tensor.h"
#include "kernels/bf16.h"
#include "kernels/split.h"
#include "support.h"

#define LONGEST 70

START_TEST(parts_add_up_exactly)
{
	static const struct qrt_terms terms = {
		4, { QRT_PART_HIGH, QRT_PART_MIDDLE, QRT_PART_LOW, QRT_PART_NEAREST }
	};

	qrt_context_close(backend_open(_i));
	for (size_t count = 1; count <= LONGEST; count++) {
		struct qrt_magnitudes seen = QRT_NO_MAGNITUDES;
		float src[LONGEST], least = INFINITY, greatest = 0;
		uint16_t parts[4][LONGEST + 1] = { 0 };

		for (size_t i = 0; i < count; i++) {
			src[i] = i % 9 == 8 ?
					 0 :
					 ldexp(random_uniform(-1, 1), random_between(-80, 127));
			least = src[i] ? fminf(least, fabsf(src[i])) : least;
			greatest = fmaxf(greatest, fabsf(src[i]));
		}
		qrt_split_kernels()->split(parts[0], LONGEST + 1, &terms, src, count, &seen);
		for (size_t i = 0; i < count; i++) {
			double sum = 0;

			for (int p = 0; p < 3; p++)
				sum += bf16_to_f32(parts[p][i]);
			expect(sum == src[i], "the parts of %a add up to %a", src[i], sum);
			expect(bf16_to_f32(parts[3][i]) == nearest_bf16(src[i]), "%a is misrounded",
			       src[i]);
		}
		expect(!parts[0][count] && !parts[3][count], "a run of %zu is too long", count);
		expect(f32_from_bits(seen.least) == least &&
			       f32_from_bits(seen.greatest) == greatest,
		       "the magnitudes of a run of %zu are wrong", count);
	}
}

static struct qrt_factor factor_of(const struct qrt_tensor *t)
{
	return (struct qrt_factor){ .plane = { t->data, { t->strides[0], t->strides[1] } } };
}

static struct qrt_tensor *multiply(struct qrt_context *context, const struct qrt_tensor *a,
				   const struct qrt_tensor *b, bool round_b)
{
	struct qrt_tensor *out =
		tensor_new(QRT_FLOAT32, SHAPE(a->shape[0], b->shape[0]), LAYOUT_DENSE);
	struct qrt_bf16x3_product product = {
		a->shape[0], b->shape[0], a->shape[1], factor_of(a), factor_of(b), .scale = 1,
	};
	struct qrt_recording rec;
	struct qrt_bf16x3 x3;

	product.b.rounded = round_b;
	qrt_recording_begin(&rec, context);
	product.out = qrt_record_write(&rec, out);
	qrt_bf16x3_begin(&x3, &rec);
	qrt_bf16x3_multiply(&x3, &product);
	expect_ok(qrt_recording_end(&rec));
	return out;
}

struct trial {
	int64_t rows, cols, depth;
	int exponent[2];
	bool round_b;
};

static struct qrt_tensor *draw(int64_t rows, int64_t depth, int exponent)
{
	struct qrt_tensor *t =
		tensor_new(QRT_FLOAT32, SHAPE(rows, depth), random_between(0, LAYOUT_COUNT - 1));

	for (int64_t i = 0; i < rows * depth; i++)
		*(float *)tensor_at(t, i) = ldexp(random_uniform(-1, 1), exponent);
	return t;
}

static void check(struct qrt_context *context, struct trial t)
{
	struct qrt_tensor *a = draw(t.rows, t.depth, t.exponent[0]);
	struct qrt_tensor *b = draw(t.cols, t.depth, t.exponent[1]);
	struct qrt_tensor *out = multiply(context, a, b, t.round_b);

	for (int64_t i = 0; i < t.rows * t.cols; i++) {
		double sum = 0, magnitude = 0;

		for (int64_t k = 0; k < t.depth; k++) {
			double y = tensor_get(b, i % t.cols * t.depth + k);
			double term = tensor_get(a, i / t.cols * t.depth + k) *
				      (t.round_b ? nearest_bf16(y) : y);

			sum += term;
			magnitude += fabs(term);
		}
		expect(fabs(tensor_get(out, i) - sum) <= 1e-6 * magnitude + FLT_TRUE_MIN,
		       "at 2^%d by 2^%d and depth %d, %a should be %a", t.exponent[0],
		       t.exponent[1], (int)t.depth, tensor_get(out, i), sum);
	}
	release_all(a, b, out);
}

START_TEST(precision_holds_over_the_whole_range)
{
	static const int exponents[][2] = { { 0, 0 },	   { 128, -8 },	 { -120, 100 },
					    { 120, -140 }, { -60, -60 }, { -70, -70 },
					    { -135, 20 },  { 60, 60 } };
	struct qrt_context *context = backend_open(_i);

	for (size_t i = 0; i < ARRAY_SIZE(exponents); i++)
		check(context,
		      (struct trial){ 5, 18, 37, { exponents[i][0], exponents[i][1] }, false });
	check(context, (struct trial){ 3, 2, 2500, { 0 }, false });
	check(context, (struct trial){ 17, 3, 33, { 0 }, true });
	check(context, (struct trial){ 2, 3, 0, { 0 }, false });
	qrt_context_close(context);
}

START_TEST(what_is_not_finite_spoils_only_its_own_results)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *a =
		tensor_of(QRT_FLOAT32, SHAPE(4, 1), (double[]){ INFINITY, NAN, 0, FLT_MAX });
	struct qrt_tensor *b = tensor_of(QRT_FLOAT32, SHAPE(1, 1), (double[]){ 0.5 }), *out;

	/* This NaN's leading 16 bits are those of infinity. */
	*(float *)tensor_at(a, 2) = f32_from_bits(0x7f800001);
	out = multiply(context, a, b, false);
	ck_assert(!isfinite(tensor_get(out, 0)));
	ck_assert(isnan(tensor_get(out, 1)) && isnan(tensor_get(out, 2)));
	ck_assert(tensor_get(out, 3) == FLT_MAX / 2);
	release_all(a, b, out);
	qrt_context_close(context);
}

START_TEST(factors_larger_than_the_scratch_memory_take_several_jobs)
{
	struct qrt_context *context = device_open("emu");

	check(context, (struct trial){ 3001, 1, 300, { 0 }, false });
	check(context, (struct trial){ 1, 3001, 300, { 0 }, false });
	ck_assert_uint_ge(counters_of(context).jobs, 4);
	qrt_context_close(context);
}

SUITE(bf16x3)
{
	add_backend_test(parts_add_up_exactly);
	add_backend_test(precision_holds_over_the_whole_range);
	add_backend_test(what_is_not_finite_spoils_only_its_own_results);
	tcase_add_test(tc, factors_larger_than_the_scratch_memory_take_several_jobs);
}
