/* SPDX-License-Identifier: MIT */
/* Element types. */
#ifndef QRT_DTYPE_H
#define QRT_DTYPE_H

#include <qrt/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered from 1 without gaps. */
enum qrt_dtype {
	QRT_BOOL = 1,
	QRT_INT8 = 2,
	QRT_INT16 = 3,
	QRT_INT32 = 4,
	QRT_INT64 = 5,
	QRT_UINT8 = 6,
	QRT_UINT16 = 7,
	QRT_UINT32 = 8,
	QRT_UINT64 = 9,
	QRT_FLOAT16 = 10,
	QRT_FLOAT32 = 11,
	QRT_FLOAT64 = 12,
	QRT_COMPLEX64 = 13,
	QRT_COMPLEX128 = 14,
	QRT_BFLOAT16 = 15,
	QRT_SF16 = 16, /* Q1.15: an int16 k that stands for k / 32768 */
	QRT_TFLOAT32 = 17, /* a float32 whose low 13 bits are clear */
	QRT_FLOAT32R = 18, /* a float32 whose low 12 bits are clear */
	QRT_FLOAT8_E3M4 = 19,
	QRT_FLOAT8_E4M3 = 20,
	QRT_FLOAT8_E4M3FN = 21,
	QRT_FLOAT8_E5M2 = 22,
	QRT_FLOAT8_E8M0FNU = 23,
	QRT_FLOAT4_E2M1FN = 24, /* in the low half of a byte */
	/* One element holds four neighbours along the last axis, the first in the lowest bits. */
	QRT_FLOAT8_E4M3FN_X4 = 25,
	QRT_FLOAT8_E5M2_X4 = 26,
	QRT_FLOAT4_E2M1FN_X4 = 27,
};

/* Returns a type's name, or NULL for an unknown type. */
QRT_API const char *qrt_dtype_get_name(enum qrt_dtype dtype);

/* Returns the number of bytes in one element, or 0 for an unknown type. */
QRT_API size_t qrt_dtype_get_size(enum qrt_dtype dtype);

/*
 * Finds the type that has this name or alias. For any other text, the error message lists the
 * names.
 */
QRT_API enum qrt_status qrt_dtype_parse(const char *name, enum qrt_dtype *dtype);

/* Tells whether a type is a real floating-point type. The packed types are; sf16 is not. */
QRT_API bool qrt_dtype_is_float(enum qrt_dtype dtype);

/* Tells whether a type is a signed or unsigned integer type. bool and sf16 are not. */
QRT_API bool qrt_dtype_is_int(enum qrt_dtype dtype);

/* Tells whether a type is complex64 or complex128. */
QRT_API bool qrt_dtype_is_complex(enum qrt_dtype dtype);

/* Tells whether one element of a type holds four values. */
QRT_API bool qrt_dtype_is_packed(enum qrt_dtype dtype);

/* Returns the type of the values in a packed type. Any other type is returned as it is. */
QRT_API enum qrt_dtype qrt_dtype_get_unpacked(enum qrt_dtype dtype);

/* Describes one value: one of the four in a packed element, or one part of a complex number. */
struct qrt_dtype_info {
	size_t size;
	const char *alias; /* NULL if there is none */
	uint32_t bits;
	uint32_t exponent_bits; /* 0 for an integer or a fixed-point type */
	uint32_t fraction_bits;
	uint32_t bias;
	/* The finite range. For 64-bit integers, the nearest doubles. */
	double min, max;
	double smallest_normal;
	double smallest_positive;
	uint32_t has_infinity;
	uint32_t has_nan;
};

/* Fills in @info with a type's bit layout and range. */
QRT_API enum qrt_status qrt_dtype_get_info(enum qrt_dtype dtype, struct qrt_dtype_info *info);

#endif /* QRT_DTYPE_H */
