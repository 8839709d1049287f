// SPDX-License-Identifier: MIT
/* For qrt.native. */
#include "python/qpy.h"

typedef enum qrt_status binary_fn(struct qrt_context *context, const struct qrt_tensor *a,
				  const struct qrt_tensor *b, struct qrt_tensor **out);

static PyObject *binary(binary_fn *fn, const char *a_name, const char *b_name,
			PyObject *const *args)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *a = NULL, *b = NULL, *out = NULL;

	if (qpy_tensor(args[0], a_name, QRT_BFLOAT16, &a) ||
	    qpy_tensor(args[1], b_name, QRT_BFLOAT16, &b) || qpy_context(args[2], &context) ||
	    QPY_RUN(fn(context, a, b, &out)))
		return NULL;
	return qpy_array(out);
}

QPY_FUNCTION(mul, 3)
{
	return binary(qrt_nn_mul, "us", "vs", args);
}

QPY_FUNCTION(periodic, 3)
{
	return binary(qrt_nn_periodic, "features", "weights", args);
}

static int read_activation(PyObject *object, uint64_t *activation)
{
	const char *name;

	if (object == Py_None)
		return 0;
	if (qpy_text(object, "activation", &name))
		return -1;
	if (strcmp(name, "relu") && strcmp(name, "sigmoid")) {
		PyErr_Format(PyExc_ValueError,
			     "activation is %R; it must be 'relu', 'sigmoid' or None", object);
		return -1;
	}
	*activation = strcmp(name, "relu") ? QRT_ACTIVATION_SIGMOID : QRT_ACTIVATION_RELU;
	return 0;
}

QPY_FUNCTION(linear, 5)
{
	struct qrt_linear_options options = { .size = sizeof(options) };
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *weights = NULL, *bias = NULL, *out = NULL;

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    qpy_tensor(args[1], "weights", QRT_BFLOAT16, &weights) ||
	    qpy_optional_tensor(args[3], "bias", QRT_BFLOAT16, &bias) ||
	    read_activation(args[4], &options.activation) || qpy_context(args[2], &context))
		return NULL;
	options.bias = bias;
	return QPY_RUN(qrt_nn_linear(context, features, weights, &options, &out)) ? NULL :
										    qpy_array(out);
}
