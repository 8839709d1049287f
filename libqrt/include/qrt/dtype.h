/* SPDX-License-Identifier: MIT */
/* Element types. */
#ifndef QRT_DTYPE_H
#define QRT_DTYPE_H

#include <qrt/error.h>
#include <stddef.h>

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
	QRT_SF16 = 16,
};

/* NULL for an unknown type. */
QRT_API const char *qrt_dtype_get_name(enum qrt_dtype dtype);

/* Bytes in one element; 0 for an unknown type. */
QRT_API size_t qrt_dtype_get_size(enum qrt_dtype dtype);

#endif /* QRT_DTYPE_H */
