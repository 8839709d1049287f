// SPDX-License-Identifier: MIT
/* For qrt.native and qrt.ai. */
#include "python/qpy.h"

typedef enum qrt_status unary_fn(struct qrt_context *context, const struct qrt_tensor *features,
				 struct qrt_tensor **out);
typedef enum qrt_status binary_fn(struct qrt_context *context, const struct qrt_tensor *a,
				  const struct qrt_tensor *b, struct qrt_tensor **out);

/* The array that a layer's @call leaves in the variable `out`. */
#define RESULT_OF(call) (QPY_RUN(call) ? NULL : qpy_array(out))

/* What the host computes needs no card but the default, so those layers take no device_id. */
static PyObject *unary(unary_fn *fn, PyObject *object)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *out = NULL;

	if (qpy_tensor(object, "features", QRT_BFLOAT16, &features) || qpy_context(NULL, &context))
		return NULL;
	return RESULT_OF(fn(context, features, &out));
}

static PyObject *binary(binary_fn *fn, const char *a_name, const char *b_name, enum qrt_dtype dtype,
			PyObject *const *args, PyObject *device_id)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *a = NULL, *b = NULL, *out = NULL;

	if (qpy_tensor(args[0], a_name, dtype, &a) || qpy_tensor(args[1], b_name, dtype, &b) ||
	    qpy_context(device_id, &context))
		return NULL;
	return RESULT_OF(fn(context, a, b, &out));
}

QPY_FUNCTION(mul, 3)
{
	return binary(qrt_nn_mul, "us", "vs", QRT_BFLOAT16, args, args[2]);
}

QPY_FUNCTION(mul_f32, 3)
{
	return binary(qrt_nn_mul_f32, "us", "vs", QRT_FLOAT32, args, args[2]);
}

QPY_FUNCTION(mul_i16, 3)
{
	return binary(qrt_nn_mul_i16, "us", "vs", QRT_INT16, args, args[2]);
}

QPY_FUNCTION(periodic, 3)
{
	return binary(qrt_nn_periodic, "features", "weights", QRT_BFLOAT16, args, args[2]);
}

QPY_FUNCTION(add_bias, 2)
{
	return binary(qrt_nn_add_bias, "features", "bias", QRT_BFLOAT16, args, NULL);
}

QPY_FUNCTION(add_features, 2)
{
	return binary(qrt_nn_add, "features", "others", QRT_BFLOAT16, args, NULL);
}

QPY_FUNCTION(relu, 1)
{
	return unary(qrt_nn_relu, args[0]);
}

QPY_FUNCTION(sigmoid, 1)
{
	return unary(qrt_nn_sigmoid, args[0]);
}

QPY_FUNCTION(softmax, 1)
{
	return unary(qrt_nn_softmax, args[0]);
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

/* Takes what libqrt widens to bfloat16, and refuses the rest as any other argument would. */
static int read_weights(PyObject *object, const char *name, struct qrt_tensor **weights)
{
	QPY_TENSOR *refused = NULL;

	if (!qpy_tensor(object, name, QPY_ANY_DTYPE, weights) &&
	    qrt_layer_widens(qrt_tensor_get_dtype(*weights)))
		return 0;
	if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError))
		return -1;
	PyErr_Clear();
	return qpy_tensor(object, name, QRT_BFLOAT16, &refused);
}

QPY_FUNCTION(linear, 5)
{
	struct qrt_linear_options options = { .size = sizeof(options) };
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *weights = NULL, *bias = NULL, *out = NULL;

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    read_weights(args[1], "weights", &weights) ||
	    qpy_optional_tensor(args[3], "bias", QRT_BFLOAT16, &bias) ||
	    read_activation(args[4], &options.activation) || qpy_context(args[2], &context))
		return NULL;
	options.bias = bias;
	return RESULT_OF(qrt_nn_linear(context, features, weights, &options, &out));
}

QPY_FUNCTION(upload, 3)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *data = NULL, *out = NULL;
	bool transposed;

	if (read_weights(args[0], "data", &data) || qpy_bool(args[1], &transposed) ||
	    qpy_context(args[2], &context))
		return NULL;
	if (QPY_RUN(qrt_nn_upload(context, data,
				  transposed ? QRT_LAYOUT_CONV_TRANSPOSE : QRT_LAYOUT_DENSE, &out)))
		return NULL;
	/* A card keeps no copy of what a program could change. */
	out->read_only = true;
	return qpy_array(out);
}

/*
 * One integer, alone or in a sequence, stands for both. libqrt would take 0 for its default, so
 * @least is checked here. If @for_none is given, an item of None takes its value from there.
 */
static int read_sizes(PyObject *object, const char *name, int64_t least, const int64_t *for_none,
		      int64_t pair[2])
{
	Py_ssize_t length = PyLong_Check(object) ? -1 : PyObject_Length(object);

	PyErr_Clear();
	if (!length || length > 2) {
		PyErr_Format(PyUnicode_Check(object) ? PyExc_TypeError : PyExc_ValueError,
			     "%s is %R; it must be an integer or a pair of them", name, object);
		return -1;
	}
	for (int i = 0; i < 2; i++) {
		QPY_OBJECT *item = length < 0 ? Py_NewRef(object) :
						PySequence_GetItem(object, i % length);

		if (item == Py_None && for_none && length > 0)
			pair[i] = for_none[i];
		else if (!item || qpy_int(item, name, least, QRT_NN_MAX_EXTENT, &pair[i]))
			return -1;
	}
	return 0;
}

static int read_pair(PyObject *object, const char *name, int64_t least, int64_t pair[2])
{
	return read_sizes(object, name, least, NULL, pair);
}

/* Takes a stride or a dilation, and its name. */
QPY_FUNCTION(size_pair, 2)
{
	const char *name;
	int64_t pair[2];

	if (qpy_text(args[1], "name", &name) || read_pair(args[0], name, 1, pair))
		return NULL;
	return Py_BuildValue("LL", (long long)pair[0], (long long)pair[1]);
}

/* Takes an output_padding, args[9], if and only if it is @transposed. */
static PyObject *convolve(PyObject *const *args, bool transposed)
{
	struct qrt_conv_options opt = { .size = sizeof(opt) };
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *kernels = NULL, *bias = NULL, *out = NULL;

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    qpy_tensor(args[1], "kernels", QRT_BFLOAT16, &kernels) ||
	    qpy_optional_tensor(args[7], "bias", QRT_BFLOAT16, &bias) ||
	    read_pair(args[2], "padding", 0, opt.padding) ||
	    read_pair(args[3], "stride", 1, opt.stride) ||
	    read_pair(args[4], "dilation", 1, opt.dilation) ||
	    qpy_int(args[6], "groups", 1, QRT_NN_MAX_EXTENT, &opt.groups) ||
	    read_activation(args[8], &opt.activation) ||
	    (transposed && read_pair(args[9], "output_padding", 0, opt.output_padding)) ||
	    qpy_context(args[5], &context))
		return NULL;
	opt.bias = bias;
	return RESULT_OF((transposed ? qrt_nn_conv_transpose : qrt_nn_conv)(context, features,
									    kernels, &opt, &out));
}

QPY_FUNCTION(conv, 9)
{
	return convolve(args, false);
}

QPY_FUNCTION(conv_transpose, 10)
{
	return convolve(args, true);
}

QPY_FUNCTION(batchnorm, 7)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *means = NULL, *variances = NULL, *weights = NULL;
	QPY_TENSOR *bias = NULL, *out = NULL;
	double eps;

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    qpy_tensor(args[1], "means", QRT_BFLOAT16, &means) ||
	    qpy_tensor(args[2], "variances", QRT_BFLOAT16, &variances) ||
	    qpy_tensor(args[3], "weights", QRT_BFLOAT16, &weights) ||
	    qpy_tensor(args[4], "bias", QRT_BFLOAT16, &bias) || qpy_double(args[5], "eps", &eps) ||
	    qpy_context(args[6], &context))
		return NULL;
	return RESULT_OF(
		qrt_nn_batchnorm(context, features, means, variances, weights, bias, eps, &out));
}

QPY_FUNCTION(kan, 5)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *phis = NULL, *ampls = NULL, *ks = NULL, *out = NULL;

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    qpy_tensor(args[1], "phis", QRT_BFLOAT16, &phis) ||
	    qpy_tensor(args[2], "ampls", QRT_BFLOAT16, &ampls) ||
	    qpy_tensor(args[3], "ks", QRT_BFLOAT16, &ks) || qpy_context(args[4], &context))
		return NULL;
	return RESULT_OF(qrt_nn_kan(context, features, phis, ampls, ks, &out));
}

QPY_INIT(poolings)
{
	if (PyModule_AddIntMacro(module, QRT_POOLING_MAX) ||
	    PyModule_AddIntMacro(module, QRT_POOLING_AVERAGE))
		return -1;
	return PyModule_AddIntMacro(module, QRT_POOLING_AVERAGE_UNPADDED);
}

QPY_FUNCTION(pool2d, 5)
{
	struct qrt_pool2d_options opt = { .size = sizeof(opt) };
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *out = NULL;
	int64_t pooling, kernel_size[2];

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    qpy_int(args[1], "pooling", 0, INT32_MAX, &pooling) ||
	    read_pair(args[2], "kernel_size", 1, kernel_size) ||
	    (args[3] != Py_None && read_pair(args[3], "stride", 1, opt.stride)) ||
	    read_pair(args[4], "padding", 0, opt.padding) || qpy_context(NULL, &context))
		return NULL;
	return RESULT_OF(qrt_nn_pool2d(context, features, pooling, kernel_size, &opt, &out));
}

/* None keeps a side of the image. Features that are no image are left for libqrt to refuse. */
static int read_output_size(PyObject *object, const struct qrt_tensor *features, int64_t size[2])
{
	const int64_t none[2] = { 0 };

	return read_sizes(object, "output_size", 0,
			  features->rank < 2 ? none : features->shape + features->rank - 2, size);
}

QPY_FUNCTION(adaptive_pool2d, 3)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *features = NULL, *out = NULL;
	int64_t pooling, size[2];

	if (qpy_tensor(args[0], "features", QRT_BFLOAT16, &features) ||
	    qpy_int(args[1], "pooling", 0, INT32_MAX, &pooling) ||
	    read_output_size(args[2], features, size) || qpy_context(NULL, &context))
		return NULL;
	return RESULT_OF(qrt_nn_adaptive_pool2d(context, features, pooling, size, &out));
}
