// SPDX-License-Identifier: MIT
#include "core/dtype.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

#define INT QRT_KIND_INT
#define UINT QRT_KIND_UINT
#define FLOAT QRT_KIND_FLOAT
#define COMPLEX QRT_KIND_COMPLEX
#define FINITE .specials = QRT_SPECIALS_NONE
#define ONE_NAN .specials = QRT_SPECIALS_NAN
#define IEEE .specials = QRT_SPECIALS_IEEE

/* clang-format off */
static const struct qrt_type types[] = {
	/* name, kind, size, bits, DLPack's code, exponent and fraction bits, specials, alias */
	[QRT_BOOL]	     = { "bool",    QRT_KIND_BOOL,   1,  8,  6,  0,  0, FINITE },
	[QRT_INT8]	     = { "int8",           INT,      1,  8,  0,  0,  0, FINITE },
	[QRT_INT16]	     = { "int16",          INT,      2, 16,  0,  0,  0, FINITE },
	[QRT_INT32]	     = { "int32",          INT,      4, 32,  0,  0,  0, FINITE },
	[QRT_INT64]	     = { "int64",          INT,      8, 64,  0,  0,  0, FINITE },
	[QRT_UINT8]	     = { "uint8",          UINT,     1,  8,  1,  0,  0, FINITE },
	[QRT_UINT16]	     = { "uint16",         UINT,     2, 16,  1,  0,  0, FINITE },
	[QRT_UINT32]	     = { "uint32",         UINT,     4, 32,  1,  0,  0, FINITE },
	[QRT_UINT64]	     = { "uint64",         UINT,     8, 64,  1,  0,  0, FINITE },
	[QRT_FLOAT16]	     = { "float16",        FLOAT,    2, 16,  2,  5, 10, IEEE },
	[QRT_FLOAT32]	     = { "float32",        FLOAT,    4, 32,  2,  8, 23, IEEE },
	[QRT_FLOAT64]	     = { "float64",        FLOAT,    8, 64,  2, 11, 52, IEEE },
	[QRT_COMPLEX64]	     = { "complex64",      COMPLEX,  8, 32,  5,  8, 23, IEEE },
	[QRT_COMPLEX128]     = { "complex128",     COMPLEX, 16, 64,  5, 11, 52, IEEE },
	[QRT_BFLOAT16]	     = { "bfloat16",       FLOAT,    2, 16,  4,  8,  7, IEEE },
	[QRT_SF16]	     = { "sf16",    QRT_KIND_FIXED,  2, 16,  0,  0, 15, FINITE, "q15" },
	[QRT_TFLOAT32]	     = { "tfloat32",       FLOAT,    4, 32,  2,  8, 10, IEEE },
	[QRT_FLOAT32R]	     = { "float32r",       FLOAT,    4, 32,  2,  8, 11, IEEE },
	[QRT_FLOAT8_E3M4]    = { "float8_e3m4",    FLOAT,    1,  8,  7,  3,  4, IEEE, "float8e3" },
	[QRT_FLOAT8_E4M3]    = { "float8_e4m3",    FLOAT,    1,  8,  8,  4,  3, IEEE, "float8e4" },
	[QRT_FLOAT8_E4M3FN]  = { "float8_e4m3fn",  FLOAT,    1,  8, 10,  4,  3, ONE_NAN },
	[QRT_FLOAT8_E5M2]    = { "float8_e5m2",    FLOAT,    1,  8, 12,  5,  2, IEEE, "float8e5" },
	[QRT_FLOAT8_E8M0FNU] = { "float8_e8m0fnu", FLOAT,    1,  8, 14,  8,  0, ONE_NAN },
	[QRT_FLOAT4_E2M1FN]  = { "float4_e2m1fn",  FLOAT,    1,  4, 17,  2,  1, FINITE },

	[QRT_FLOAT8_E4M3FN_X4] = { "float8_e4m3fn_x4", FLOAT, 4, 8, 10,  4,  3, ONE_NAN,
				   .lane = QRT_FLOAT8_E4M3FN },
	[QRT_FLOAT8_E5M2_X4]   = { "float8_e5m2_x4",   FLOAT, 4, 8, 12,  5,  2, IEEE,
				   .lane = QRT_FLOAT8_E5M2 },
	[QRT_FLOAT4_E2M1FN_X4] = { "float4_e2m1fn_x4", FLOAT, 2, 4, 17,  2,  1, FINITE,
				   .lane = QRT_FLOAT4_E2M1FN },
};

/* clang-format on */

const struct qrt_type *qrt_type(enum qrt_dtype dtype)
{
	return dtype && (size_t)dtype < ARRAY_SIZE(types) ? &types[dtype] : NULL;
}

const char *qrt_dtype_get_name(enum qrt_dtype dtype)
{
	return qrt_type(dtype) ? types[dtype].name : NULL;
}

size_t qrt_dtype_get_size(enum qrt_dtype dtype)
{
	return qrt_type(dtype) ? types[dtype].size : 0;
}

enum qrt_status qrt_dtype_parse(const char *name, enum qrt_dtype *dtype)
{
	char known[QRT_MESSAGE_SIZE];
	size_t length = 0;

	if (!name || !dtype)
		return qrt_fail_null(name ? "dtype" : "name");
	for (size_t i = 1; i < ARRAY_SIZE(types); i++) {
		if (!strcmp(name, types[i].name) ||
		    (types[i].alias && !strcmp(name, types[i].alias))) {
			*dtype = (enum qrt_dtype)i;
			return QRT_OK;
		}
	}
	for (size_t i = 1; i < ARRAY_SIZE(types); i++)
		length += snprintf(known + length, sizeof(known) - length, "%s%s",
				   length ? ", " : "", types[i].name);
	return qrt_fail(QRT_ERR_DTYPE, "unknown data type '%.80s'; the types are %s", name, known);
}

static bool is_kind(enum qrt_dtype dtype, enum qrt_kind kind)
{
	return qrt_type(dtype) && types[dtype].kind == kind;
}

bool qrt_dtype_is_float(enum qrt_dtype dtype)
{
	return is_kind(dtype, FLOAT);
}

bool qrt_dtype_is_int(enum qrt_dtype dtype)
{
	return is_kind(dtype, INT) || is_kind(dtype, UINT);
}

bool qrt_dtype_is_complex(enum qrt_dtype dtype)
{
	return is_kind(dtype, COMPLEX);
}

bool qrt_dtype_is_packed(enum qrt_dtype dtype)
{
	return qrt_type(dtype) && types[dtype].lane;
}

enum qrt_dtype qrt_dtype_get_unpacked(enum qrt_dtype dtype)
{
	return qrt_dtype_is_packed(dtype) ? types[dtype].lane : dtype;
}

static enum qrt_status fail_unknown(enum qrt_dtype dtype, const char *name)
{
	return qrt_fail(QRT_ERR_DTYPE, "%s is %d, which is no enum qrt_dtype", name, dtype);
}

enum qrt_status qrt_dtype_expect_real(enum qrt_dtype dtype, const char *name)
{
	if (!qrt_type(dtype))
		return fail_unknown(dtype, name);
	if (qrt_dtype_is_complex(dtype))
		return qrt_fail(QRT_ERR_DTYPE, "%s must be of a real dtype but is %s", name,
				types[dtype].name);
	return QRT_OK;
}

static void find_float_range(const struct qrt_type *t, struct qrt_dtype_info *info)
{
	int fraction_bits = t->fraction_bits, bias = (int)qrt_type_bias(t);
	uint64_t code = qrt_type_max_code(t), one = UINT64_C(1) << fraction_bits;

	info->max = ldexp((double)(one + code % one), (int)(code / one) - bias - fraction_bits);
	info->smallest_normal = ldexp(1, qrt_type_is_signed(t) - bias);
	info->smallest_positive = ldexp(info->smallest_normal, -fraction_bits);
	info->min = qrt_type_is_signed(t) ? -info->max : info->smallest_positive;
}

static void find_fixed_range(const struct qrt_type *t, struct qrt_dtype_info *info)
{
	double step = ldexp(1, -t->fraction_bits);

	info->max = (double)qrt_type_max_code(t) * step;
	info->smallest_normal = step;
	info->smallest_positive = step;
	info->min = qrt_type_is_signed(t) ? -info->max - step : 0;
}

enum qrt_status qrt_dtype_get_info(enum qrt_dtype dtype, struct qrt_dtype_info *info)
{
	const struct qrt_type *t = qrt_type(dtype);
	struct qrt_dtype_info ours;

	if (!t)
		return fail_unknown(dtype, "dtype");
	ours = (struct qrt_dtype_info){
		.alias = t->alias,
		.bits = t->bits,
		.exponent_bits = t->exponent_bits,
		.fraction_bits = t->fraction_bits,
		.bias = qrt_type_bias(t),
		.has_infinity = t->specials == QRT_SPECIALS_IEEE,
		.has_nan = t->specials != QRT_SPECIALS_NONE,
	};
	(t->exponent_bits ? find_float_range : find_fixed_range)(t, &ours);
	return qrt_struct_write(info, &ours, sizeof(ours), "info");
}
