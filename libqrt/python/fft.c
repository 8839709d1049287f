// SPDX-License-Identifier: MIT
/* For qrt.fft. */
#include "python/qpy.h"

/* Takes the values, n or None, the axis, the norm, the compute type, the device's id, and out. */
static PyObject *transform(PyObject *const *args, typeof(qrt_fft_forward) *function)
{
	int64_t axis, norm, compute_type;
	struct qrt_fft_options options = { .size = sizeof(options), .axis = &axis };
	QPY_TENSOR *values = NULL;
	QPY_TENSOR *out = NULL;
	QPY_CONTEXT *context = NULL;

	if (qpy_tensor(args[0], "a", QPY_ANY_DTYPE, &values) ||
	    (args[1] != Py_None && qpy_int(args[1], "n", 1, QRT_FFT_MAX_LENGTH, &options.length)) ||
	    qpy_int(args[2], "axis", INT64_MIN, INT64_MAX, &axis) ||
	    qpy_int(args[3], "norm", 0, UINT32_MAX, &norm) ||
	    qpy_int(args[4], "compute_type", 0, UINT32_MAX, &compute_type) ||
	    qpy_context(args[5], &context) || qpy_output(args[6], "out", QPY_ANY_DTYPE, &out))
		return NULL;
	options.norm = norm;
	options.compute_type = compute_type;
	if (QPY_RUN(function(context, values, &options, &out)))
		return NULL;
	return args[6] == Py_None ? qpy_array(out) : qpy_interop("mark_written", args[6], NULL);
}

#define TRANSFORM(name)                             \
	QPY_FUNCTION(name, 7)                       \
	{                                           \
		return transform(args, qrt_##name); \
	}

TRANSFORM(fft_forward)
TRANSFORM(fft_inverse)
TRANSFORM(fft_real_forward)
TRANSFORM(fft_real_inverse)
