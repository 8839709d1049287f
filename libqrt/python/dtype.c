// SPDX-License-Identifier: MIT
/* For qrt.dtype. */
#include "python/qpy.h"

static PyObject *describe(enum qrt_dtype dtype)
{
	struct qrt_dtype_info info = { .size = sizeof(info) };

	if (qpy_check(qrt_dtype_get_info(dtype, &info)))
		return NULL;
	/* clang-format off */
	return Py_BuildValue("{s:s,s:s,s:s,s:n,s:N,s:N,s:I,s:I,s:I,s:I,s:d,s:d,s:d,s:d,s:N,s:N}",
			     "name", qrt_dtype_get_name(dtype),
			     "alias", info.alias,
			     "unpacked", qrt_dtype_get_name(qrt_dtype_get_unpacked(dtype)),
			     "size", (Py_ssize_t)qrt_dtype_get_size(dtype),
			     "is_float", PyBool_FromLong(qrt_dtype_is_float(dtype)),
			     "is_int", PyBool_FromLong(qrt_dtype_is_int(dtype)),
			     "bits", info.bits,
			     "nexp", info.exponent_bits,
			     "nmant", info.fraction_bits,
			     "bias", info.bias,
			     "min", info.min,
			     "max", info.max,
			     "smallest_normal", info.smallest_normal,
			     "smallest_subnormal", info.smallest_positive,
			     "has_infinity", PyBool_FromLong(info.has_infinity),
			     "has_nan", PyBool_FromLong(info.has_nan));
	/* clang-format on */
}

QPY_FUNCTION(dtype_table, 0)
{
	QPY_OBJECT *table = PyList_New(0);

	for (enum qrt_dtype dtype = QRT_BOOL; table && qrt_dtype_get_name(dtype); dtype++) {
		QPY_OBJECT *row = describe(dtype);

		if (!row || PyList_Append(table, row))
			return NULL;
	}
	return Py_XNewRef(table);
}

QPY_FUNCTION(dtype_name, 1)
{
	enum qrt_dtype dtype;

	return qpy_dtype(args[0], &dtype) ? NULL : PyUnicode_FromString(qrt_dtype_get_name(dtype));
}

QPY_FUNCTION(static_cast, 3)
{
	struct qrt_cast_options options = { .size = sizeof(options) };
	QPY_TENSOR *src = NULL, *out = NULL;
	enum qrt_dtype to;
	bool saturate;

	if (qpy_tensor(args[0], "array", QPY_ANY_DTYPE, &src) || qpy_dtype(args[1], &to) ||
	    qpy_bool(args[2], &saturate))
		return NULL;
	options.flags = saturate ? QRT_CAST_SATURATE : 0;
	return QPY_RUN(qrt_tensor_cast(src, to, &options, NULL, &out)) ? NULL : qpy_array(out);
}

QPY_FUNCTION(quantize_mx, 2)
{
	QPY_TENSOR *src = NULL, *elements = NULL, *scales = NULL;
	QPY_OBJECT *first = NULL, *second = NULL;
	enum qrt_dtype to;

	if (qpy_tensor(args[0], "array", QPY_ANY_DTYPE, &src) || qpy_dtype(args[1], &to) ||
	    QPY_RUN(qrt_mx_quantize(src, to, &elements, &scales)))
		return NULL;
	first = qpy_array(elements);
	second = first ? qpy_array(scales) : NULL;
	return second ? PyTuple_Pack(2, first, second) : NULL;
}

QPY_FUNCTION(dequantize_mx, 2)
{
	QPY_TENSOR *elements = NULL, *scales = NULL, *out = NULL;

	if (qpy_tensor(args[0], "elements", QPY_ANY_DTYPE, &elements) ||
	    qpy_tensor(args[1], "scales", QRT_FLOAT8_E8M0FNU, &scales) ||
	    QPY_RUN(qrt_mx_dequantize(elements, scales, &out)))
		return NULL;
	return qpy_array(out);
}
