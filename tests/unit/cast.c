// SPDX-License-Identifier: MIT
/* Casts between every pair of real types, against an oracle in long double. */
#include <float.h>
#include <math.h>
#include <qrt/qrt.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "runner.h"

_Static_assert(LDBL_MANT_DIG >= 64, "the oracle must hold every 64-bit integer");

enum ending {
	CLAMPS,
	TO_NAN,
	TO_INFINITY
};

/* Written from the formats' definitions, not from the library's table. */
static const struct format {
	enum qrt_dtype dtype;
	int exponent, fraction, bias;
	enum ending ending;
	long double max, min; /* min is given only where it is not -max */
} formats[] = {
	{ QRT_BOOL, .max = 1 },
	{ QRT_INT8, .max = INT8_MAX, .min = INT8_MIN },
	{ QRT_INT16, .max = INT16_MAX, .min = INT16_MIN },
	{ QRT_INT32, .max = INT32_MAX, .min = INT32_MIN },
	{ QRT_INT64, .max = INT64_MAX, .min = INT64_MIN },
	{ QRT_UINT8, .max = UINT8_MAX },
	{ QRT_UINT16, .max = UINT16_MAX },
	{ QRT_UINT32, .max = UINT32_MAX },
	{ QRT_UINT64, .max = UINT64_MAX },
	{ QRT_SF16, 0, 15, .max = 32767 / 32768.0L, .min = -1 },
	{ QRT_FLOAT16, 5, 10, 15, TO_INFINITY, .max = 65504 },
	{ QRT_FLOAT32, 8, 23, 127, TO_INFINITY, .max = FLT_MAX },
	{ QRT_FLOAT64, 11, 52, 1023, TO_INFINITY, .max = DBL_MAX },
	{ QRT_BFLOAT16, 8, 7, 127, TO_INFINITY, .max = 0x1.fep127 },
	{ QRT_TFLOAT32, 8, 10, 127, TO_INFINITY, .max = 0x1.ffcp127 },
	{ QRT_FLOAT32R, 8, 11, 127, TO_INFINITY, .max = 0x1.ffep127 },
	{ QRT_FLOAT8_E3M4, 3, 4, 3, TO_INFINITY, .max = 15.5 },
	{ QRT_FLOAT8_E4M3, 4, 3, 7, TO_INFINITY, .max = 240 },
	{ QRT_FLOAT8_E4M3FN, 4, 3, 7, TO_NAN, .max = 448 },
	{ QRT_FLOAT8_E5M2, 5, 2, 15, TO_INFINITY, .max = 57344 },
	{ QRT_FLOAT8_E8M0FNU, 8, 0, 127, TO_NAN, .max = 0x1p127 },
	{ QRT_FLOAT4_E2M1FN, 2, 1, 1, CLAMPS, .max = 6 },
};

static bool is_whole(const struct format *f)
{
	return !f->exponent && !f->fraction && f->dtype != QRT_BOOL;
}

static long double decode(const struct format *f, const void *data, size_t i)
{
	int size = (int)qrt_dtype_get_size(f->dtype), exponent;
	uint64_t code = 0, fraction;
	long double value;

	memcpy(&code, (const char *)data + i * size, size);
	if (f->dtype == QRT_BOOL)
		return code != 0;
	if (!f->exponent)
		return ldexpl(code - (f->min && code >> (8 * size - 1) ? ldexpl(1, 8 * size) : 0),
			      -f->fraction);
	if (f->dtype == QRT_FLOAT8_E8M0FNU)
		return code == 0xff ? NAN : ldexpl(1, (int)code - 127);
	if (size == 4)
		return ((const float *)data)[i];

	fraction = code % (UINT64_C(1) << f->fraction);
	exponent = (int)((code >> f->fraction) % (1 << f->exponent));
	value = ldexpl(ldexpl(fraction, -f->fraction) + !!exponent, MAX(exponent, 1) - f->bias);
	if (value > f->max)
		value = f->ending == TO_INFINITY && !fraction ? INFINITY : NAN;
	return code >> (f->exponent + f->fraction) & 1 ? -value : value;
}

static long double expect_fixed(const struct format *f, long double x, bool wraps,
				struct qrt_cast_report *counts)
{
	long double rounded = ldexpl(rintl(ldexpl(x, f->fraction)), -f->fraction) + 0;
	long double period = f->max - f->min + 1;

	if (rounded >= f->min && rounded <= f->max)
		return rounded;
	counts->overflow++;
	if (!wraps)
		return rounded < f->min ? f->min : f->max;
	rounded = fmodl(rounded, period) + 0;
	return rounded + (rounded < f->min ? period : rounded > f->max ? -period : 0);
}

static long double expect_float(const struct format *f, long double x, bool saturate,
				struct qrt_cast_report *counts)
{
	long double rounded = fabsl(x);

	if (isinf(x) && f->ending == TO_INFINITY && !saturate)
		return x;
	if (isfinite(x) && x) {
		long double unit = ldexpl(1, MAX(ilogbl(x), !!f->fraction - f->bias) - f->fraction);

		rounded = unit * (f->fraction ? rintl(rounded / unit) : MAX(roundl(x / unit), 1));
	}
	if (rounded > f->max) {
		counts->overflow++;
		rounded = saturate || f->ending == CLAMPS ? f->max :
			  f->ending == TO_NAN		  ? NAN :
							    INFINITY;
	}
	return copysignl(rounded, x);
}

static long double expect(const struct format *from, const struct format *to, long double x,
			  bool saturate, struct qrt_cast_report *counts)
{
	bool nan = isnan(x) || (to->dtype == QRT_FLOAT8_E8M0FNU && x <= 0);

	counts->nan += nan;
	if (to->dtype == QRT_BOOL)
		return x != 0;
	if (nan)
		return to->ending == CLAMPS ? 0 : NAN;
	if (to->exponent)
		return expect_float(to, x, saturate, counts);
	return expect_fixed(to, x, !saturate && is_whole(from) && is_whole(to), counts);
}

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return *state ^ *state >> 29;
}

/* Random bits that end in a run of zeros or ones, give or take one: ties, limits, neighbours. */
static uint64_t awkward_code(const struct format *f, uint64_t *state)
{
	int bits = 8 * (int)qrt_dtype_get_size(f->dtype);
	uint64_t code = next_random(state), choice = next_random(state);
	uint64_t low = (UINT64_C(1) << choice % bits) - 1;

	if (f->dtype == QRT_FLOAT64 && choice >> 8 & 7) {
		int reach = choice >> 11 & 1 ? 160 : 20;

		code &= ~(UINT64_C(0x7ff) << 52);
		code |= (1023 - reach + (choice >> 12) % (2 * reach)) << 52;
	} else if (!f->exponent) {
		code = (int64_t)code >> (64 - bits + (choice >> 8 & 1 ? 0 : (choice >> 12) % bits));
	}
	return (choice >> 40 & 1 ? code | low : code & ~low) + (choice >> 44) % 3 - 1;
}

static struct qrt_tensor *make_source(const struct format *f, int64_t count)
{
	static const double specials[] = { INFINITY, -INFINITY, NAN,	-0.0,	       0x1p31,
					   0x1p32,   0x1p63,	0x1p64, 0x1.ffffffp127 };
	size_t size = qrt_dtype_get_size(f->dtype);
	uint64_t state = f->dtype;
	struct qrt_tensor *t;
	char *data;

	ck_assert(!qrt_tensor_create(f->dtype, 1, &count, &t));
	data = qrt_tensor_get_data(t);
	for (int64_t i = 0; i < count; i++) {
		uint64_t code = size == 1 ? (uint64_t)i : awkward_code(f, &state);

		if (f->dtype == QRT_TFLOAT32 || f->dtype == QRT_FLOAT32R)
			code &= UINT64_MAX << (23 - f->fraction);
		memcpy(data + i * size, &code, size);
	}
	for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
		if (f->dtype == QRT_FLOAT64)
			((double *)data)[i] = specials[i];
		else if (f->dtype == QRT_FLOAT32)
			((float *)data)[i] = (float)specials[i];
	}
	return t;
}

static void check_pair(const struct format *from, const struct format *to,
		       const struct qrt_tensor *src, bool saturate)
{
	struct qrt_cast_options options = { sizeof(options), saturate ? QRT_CAST_SATURATE : 0 };
	struct qrt_cast_report report = { .size = sizeof(report) }, counts = report;
	size_t count = qrt_tensor_get_count(src);
	long double *want = calloc(count, sizeof(*want));

	for (size_t i = 0; i < count; i++)
		want[i] = expect(from, to, decode(from, qrt_tensor_get_data(src), i), saturate,
				 &counts);

	for (size_t isa = 0; qrt_config_get_isa(isa); isa++) {
		struct qrt_config config = { sizeof(config), .isa = qrt_config_get_isa(isa) };
		struct qrt_tensor *out = NULL;

		ck_assert(!qrt_config_set(&config));
		ck_assert(!qrt_tensor_cast(src, to->dtype, &options, &report, &out));
		for (size_t i = 0; i < count; i++) {
			long double got = decode(to, qrt_tensor_get_data(out), i);

			if (isnan(want[i]) ? !isnan(got) :
					     got != want[i] || !signbit(got) != !signbit(want[i]))
				ck_abort_msg("%s: %s %La to %s (saturate %d) gave %La, not %La",
					     config.isa, qrt_dtype_get_name(from->dtype),
					     decode(from, qrt_tensor_get_data(src), i),
					     qrt_dtype_get_name(to->dtype), saturate, got, want[i]);
		}
		ck_assert_msg(!memcmp(&report, &counts, sizeof(report)), "%s: counts of %s to %s",
			      config.isa, qrt_dtype_get_name(from->dtype),
			      qrt_dtype_get_name(to->dtype));
		qrt_tensor_release(out);
	}
	free(want);
}

START_TEST(every_pair_rounds_once_and_counts)
{
	const struct format *from = &formats[_i];
	struct qrt_tensor *src =
		make_source(from, qrt_dtype_get_size(from->dtype) > 2 ? 9001 : 1301);

	for (size_t to = 0; to < ARRAY_SIZE(formats); to++) {
		check_pair(from, &formats[to], src, false);
		check_pair(from, &formats[to], src, true);
	}
	qrt_tensor_release(src);
}
END_TEST

START_TEST(the_table_matches_the_definitions)
{
	const struct format *f = &formats[_i];
	struct qrt_dtype_info info = { .size = sizeof(info) };
	enum qrt_dtype parsed;

	ck_assert(!qrt_dtype_parse(qrt_dtype_get_name(f->dtype), &parsed));
	ck_assert_int_eq(parsed, f->dtype);
	ck_assert(!qrt_dtype_get_info(f->dtype, &info));
	ck_assert(info.max == (double)f->max);
	ck_assert(f->exponent || info.min == (double)f->min);
	ck_assert_int_eq(info.exponent_bits, f->exponent);
	ck_assert_int_eq(info.fraction_bits, f->fraction);
	ck_assert_int_eq(info.bias, f->bias);
	ck_assert_int_eq(info.has_infinity, f->ending == TO_INFINITY);
	ck_assert_int_eq(info.has_nan, f->ending != CLAMPS);
	ck_assert_int_eq(qrt_dtype_is_float(f->dtype), f->exponent != 0);
	ck_assert_int_eq(qrt_dtype_is_int(f->dtype), is_whole(f));
}
END_TEST

static struct qrt_tensor *cast(const struct qrt_tensor *src, enum qrt_dtype to)
{
	struct qrt_tensor *out = NULL;

	ck_assert_msg(!qrt_tensor_cast(src, to, NULL, NULL, &out), "%s", qrt_error_message());
	return out;
}

static void assert_same_and_release(struct qrt_tensor *a, struct qrt_tensor *b)
{
	ck_assert_uint_eq(qrt_tensor_get_count(a), qrt_tensor_get_count(b));
	ck_assert(!memcmp(qrt_tensor_get_data(a), qrt_tensor_get_data(b),
			  qrt_tensor_get_count(a) * qrt_dtype_get_size(qrt_tensor_get_dtype(a))));
	qrt_tensor_release(a);
	qrt_tensor_release(b);
}

/* Short and long rows, transposed, over several tasks. */
START_TEST(packing_a_view_and_unpacking_equals_the_lane_cast)
{
	static const int64_t shapes[][2] = { { 12001, 12 }, { 111, 1300 } };
	enum qrt_dtype packed = QRT_FLOAT8_E4M3FN_X4 + _i % 3;
	const int64_t *shape = shapes[_i / 3], strides[] = { 1, shape[0] };
	struct qrt_tensor *base = make_source(&formats[10], shape[0] * shape[1]);
	struct qrt_tensor *view, *words, *lanes;

	ck_assert(!qrt_tensor_view(base, 0, 2, shape, strides, &view));
	words = cast(view, packed);
	lanes = cast(view, qrt_dtype_get_unpacked(packed));
	ck_assert_int_eq(qrt_tensor_get_shape(words)[1], shape[1] / 4);
	assert_same_and_release(cast(words, QRT_FLOAT64), cast(lanes, QRT_FLOAT64));
	assert_same_and_release(cast(words, QRT_FLOAT4_E2M1FN_X4),
				cast(lanes, QRT_FLOAT4_E2M1FN_X4));
	qrt_tensor_release(lanes);
	qrt_tensor_release(words);
	qrt_tensor_release(view);
	qrt_tensor_release(base);
}
END_TEST

static void assert_refused(enum qrt_status status, enum qrt_status expected, const char *words)
{
	ck_assert_int_eq(status, expected);
	ck_assert_msg(strstr(qrt_error_message(), words), "%s", qrt_error_message());
}

START_TEST(bad_arguments_are_named)
{
	struct qrt_cast_options options = { sizeof(options), 2 };
	struct qrt_tensor *src = make_source(&formats[0], 6), *out = NULL;
	struct qrt_cast_report unsized = { 0 };
	enum qrt_dtype dtype;

	assert_refused(qrt_tensor_cast(NULL, QRT_INT8, NULL, NULL, &out), QRT_ERR_ARGUMENT, "src");
	assert_refused(qrt_tensor_cast(src, QRT_INT8, NULL, NULL, NULL), QRT_ERR_ARGUMENT, "out");
	assert_refused(qrt_tensor_cast(src, 99, NULL, NULL, &out), QRT_ERR_DTYPE, "99");
	assert_refused(qrt_tensor_cast(src, QRT_COMPLEX64, NULL, NULL, &out), QRT_ERR_DTYPE,
		       "real");
	assert_refused(qrt_tensor_cast(src, QRT_INT8, &options, NULL, &out), QRT_ERR_ARGUMENT,
		       "0x2");
	assert_refused(qrt_tensor_cast(src, QRT_INT8, NULL, &unsized, &out), QRT_ERR_ARGUMENT,
		       "report->size");
	assert_refused(qrt_tensor_cast(src, QRT_FLOAT8_E5M2_X4, NULL, NULL, &out), QRT_ERR_SHAPE,
		       "multiple of 4, but the source has shape (6,)");
	assert_refused(qrt_dtype_parse("fp8", &dtype), QRT_ERR_DTYPE, "float4_e2m1fn_x4");
	ck_assert_ptr_null(out);
	qrt_tensor_release(src);
}
END_TEST

SUITE(cast)
{
	tcase_add_loop_test(tc, every_pair_rounds_once_and_counts, 0, ARRAY_SIZE(formats));
	tcase_add_loop_test(tc, the_table_matches_the_definitions, 0, ARRAY_SIZE(formats));
	tcase_add_loop_test(tc, packing_a_view_and_unpacking_equals_the_lane_cast, 0, 6);
	tcase_add_test(tc, bad_arguments_are_named);
}
