// SPDX-License-Identifier: MIT
/* For qrt.gpu. A tensor on a GPU crosses to Python as a _qrt.Tensor, which a GpuArray holds. */
#include "python/gpu.h"

int qpy_operand(PyObject *object, const char *name, bool is_output, struct qrt_tensor **tensor)
{
	const struct qrt_tensor *held = qpy_held(object);

	if (!held)
		return (is_output ? qpy_output : qpy_tensor)(object, name, QPY_ANY_DTYPE, tensor);
	*tensor = qrt_tensor_retain(held);
	return 0;
}

PyObject *qpy_result(const struct qrt_tensor *tensor)
{
	QPY_OBJECT *module = NULL, *shape = NULL;

	if (!tensor->gpu)
		return qpy_array(tensor);
	module = PyImport_ImportModule("qrt.gpu");
	shape = module ? PyTuple_New((Py_ssize_t)tensor->rank) : NULL;
	if (!shape)
		return NULL;
	for (size_t axis = 0; axis < tensor->rank; axis++) {
		PyObject *extent = PyLong_FromLongLong(tensor->shape[axis]);

		if (!extent || PyTuple_SetItem(shape, (Py_ssize_t)axis, extent))
			return NULL;
	}
	return PyObject_CallMethod(module, "GpuArray", "NOss", qpy_holder(tensor), shape,
				   qrt_dtype_get_name(tensor->dtype), qrt_tensor_get_gpu(tensor));
}

/* A DLPack capsule and its name. Gives a _qrt.Tensor. */
QPY_FUNCTION(gpu_import, 2)
{
	QPY_TENSOR *tensor = NULL;
	const char *name;

	if (qpy_text(args[1], "name", &name) || qpy_consume_any(args[0], name, true, &tensor))
		return NULL;
	return qpy_holder(tensor);
}

/* A device's name, and an array. What arrives on a GPU is dense. */
QPY_FUNCTION(gpu_move, 2)
{
	QPY_TENSOR *tensor = NULL, *moved = NULL, *dense = NULL;
	QPY_CONTEXT *context = NULL;

	if (qpy_named_context(args[0], &context) || qpy_operand(args[1], "array", false, &tensor) ||
	    QPY_RUN(qrt_tensor_move(context, tensor, &moved)) ||
	    (moved->gpu && QPY_RUN(qrt_gpu_densify(moved, &dense))))
		return NULL;
	return qpy_result(dense ?: moved);
}

/* Opens the GPU of that name, and gives its usual one. */
QPY_FUNCTION(gpu_open, 1)
{
	QPY_CONTEXT *context = NULL;

	if (qpy_named_context(args[0], &context))
		return NULL;
	if (!context->gpu)
		return PyErr_Format(PyExc_ValueError, "%R is no GPU, as cuda0 or opencl0 is",
				    args[0]);
	return PyUnicode_FromString(context->name);
}

/* The fields of a qrt.gpu.GpuInfo, or None past the last GPU. */
QPY_FUNCTION(gpu_info, 1)
{
	struct qrt_gpu_info info = { .size = sizeof(info) };
	int64_t index;

	if (qpy_int(args[0], "index", 0, INT32_MAX, &index))
		return NULL;
	if (QPY_UNLOCKED(qrt_gpu_get_info(index, &info)))
		Py_RETURN_NONE;
	return Py_BuildValue("sNKKK", info.name,
			     PyUnicode_DecodeUTF8(info.model, (Py_ssize_t)strlen(info.model),
						  "replace"),
			     info.vendor, info.memory, info.largest_tensor);
}
