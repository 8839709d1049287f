// SPDX-License-Identifier: MIT
#include <qrt/dtype.h>

#include "core/util.h"

static const struct {
	const char *name;
	size_t size;
} dtypes[] = {
	[QRT_BOOL] = { "bool", 1 },	      [QRT_INT8] = { "int8", 1 },
	[QRT_INT16] = { "int16", 2 },	      [QRT_INT32] = { "int32", 4 },
	[QRT_INT64] = { "int64", 8 },	      [QRT_UINT8] = { "uint8", 1 },
	[QRT_UINT16] = { "uint16", 2 },	      [QRT_UINT32] = { "uint32", 4 },
	[QRT_UINT64] = { "uint64", 8 },	      [QRT_FLOAT16] = { "float16", 2 },
	[QRT_FLOAT32] = { "float32", 4 },     [QRT_FLOAT64] = { "float64", 8 },
	[QRT_COMPLEX64] = { "complex64", 8 }, [QRT_COMPLEX128] = { "complex128", 16 },
	[QRT_BFLOAT16] = { "bfloat16", 2 },   [QRT_SF16] = { "sf16", 2 },
};

const char *qrt_dtype_get_name(enum qrt_dtype dtype)
{
	return (size_t)dtype < ARRAY_SIZE(dtypes) ? dtypes[dtype].name : NULL;
}

size_t qrt_dtype_get_size(enum qrt_dtype dtype)
{
	return (size_t)dtype < ARRAY_SIZE(dtypes) ? dtypes[dtype].size : 0;
}
