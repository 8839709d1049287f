// SPDX-License-Identifier: MIT
/* Arrays to tensors and back. The only file that uses numpy's C interface. */
#include "python/qpy.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

/* By enum qrt_dtype: the numpy dtype that holds each type. */
static PyArray_Descr **descrs;

/* numpy's or ml_dtypes' type of that name, or else a record whose one field bears the name. */
static PyObject *dtype_spec(enum qrt_dtype dtype)
{
	const char *name = qrt_dtype_get_name(dtype);

	if (dtype == QRT_TFLOAT32 || dtype == QRT_FLOAT32R)
		return PyUnicode_FromString("float32");
	if (dtype == QRT_SF16)
		return Py_BuildValue("[(ss)]", name, "i2");
	if (qrt_dtype_is_packed(dtype))
		return Py_BuildValue("[(sN)]", name,
				     PyUnicode_FromFormat("u%zu", qrt_dtype_get_size(dtype)));
	return PyUnicode_FromString(name);
}

QPY_INIT(arrays)
{
	/* Importing it teaches numpy the names of its types. */
	QPY_OBJECT *ml_dtypes = PyImport_ImportModule("ml_dtypes");
	size_t end = QRT_BOOL;

	if (!ml_dtypes || PyArray_ImportNumPyAPI())
		return -1;
	while (qrt_dtype_get_name(end))
		end++;
	descrs = PyMem_Calloc(end + 1, sizeof(PyArray_Descr *));
	if (!descrs) {
		PyErr_NoMemory();
		return -1;
	}
	for (size_t dtype = QRT_BOOL; dtype < end; dtype++) {
		QPY_OBJECT *spec = dtype_spec(dtype);

		if (!spec || !PyArray_DescrConverter(spec, &descrs[dtype]))
			return -1;
	}
	return 0;
}

/* In either byte order; 0 if libqrt has no such type. */
static enum qrt_dtype find_dtype(PyArray_Descr *descr)
{
	for (enum qrt_dtype dtype = QRT_BOOL; descrs[dtype]; dtype++)
		if (descr->type_num == descrs[dtype]->type_num &&
		    (descr->type_num != NPY_VOID || PyArray_EquivTypes(descr, descrs[dtype])))
			return dtype;
	/* C has two names for one of its integers. */
	for (enum qrt_dtype dtype = QRT_BOOL; PyDataType_ISINTEGER(descr) && descrs[dtype]; dtype++)
		if (PyArray_EquivTypenums(descr->type_num, descrs[dtype]->type_num))
			return dtype;
	return 0;
}

int qpy_dtype(PyObject *object, enum qrt_dtype *dtype)
{
	QPY_OBJECT *name = NULL;
	const char *text;

	*dtype = PyArray_DescrCheck(object) ? find_dtype((PyArray_Descr *)object) : 0;
	if (*dtype)
		return 0;
	name = PyUnicode_Check(object) ? Py_NewRef(object) :
					 qpy_interop("dtype_name", object, NULL);
	if (!name || qpy_text(name, "the dtype", &text))
		return -1;
	return qpy_check_as(qrt_dtype_parse(text, dtype),
			    name == object ? PyExc_ValueError : PyExc_TypeError);
}

/* @descr describes @found, or a type that libqrt lacks if that is 0. */
static int check_dtype(const char *name, enum qrt_dtype wanted, enum qrt_dtype found,
		       PyArray_Descr *descr)
{
	QPY_OBJECT *given = NULL;

	if (found && (!wanted || descrs[wanted] == descrs[found]))
		return 0;
	given = found ? PyUnicode_FromString(qrt_dtype_get_name(found)) :
			PyObject_Str((PyObject *)descr);
	if (!given)
		return -1;
	if (!wanted)
		PyErr_Format(PyExc_TypeError, "%s has dtype %U, which qrt does not take", name,
			     given);
	else if (descrs[wanted]->type_num == NPY_VOID)
		PyErr_Format(PyExc_TypeError, "%s must be of dtype %s but is %U", name,
			     qrt_dtype_get_name(wanted), given);
	else
		PyErr_Format(PyExc_TypeError, "%s must be of dtype %R but is %U", name,
			     descrs[wanted]->typeobj, given);
	return -1;
}

static bool is_addressable(PyArrayObject *array, enum qrt_dtype dtype)
{
	uintptr_t size = qrt_dtype_get_size(dtype), steps = 0;
	uintptr_t alignment = qrt_dtype_is_complex(dtype) ? size / 2 : size;

	for (int axis = 0; axis < PyArray_NDIM(array); axis++)
		if (PyArray_DIM(array, axis) > 1)
			steps |= PyArray_STRIDE(array, axis);
	return PyArray_ISNOTSWAPPED(array) && !(steps & (size - 1)) &&
	       !((uintptr_t)PyArray_DATA(array) & (alignment - 1));
}

static void release_object(void *object)
{
	PyGILState_STATE state;

	if (!Py_IsInitialized())
		return;
	state = PyGILState_Ensure();
	Py_DECREF(object);
	PyGILState_Release(state);
}

static int wrap(PyArrayObject *array, const char *name, enum qrt_dtype dtype,
		struct qrt_tensor **tensor)
{
	int64_t shape[NPY_MAXDIMS], strides[NPY_MAXDIMS];
	int size_log2 = __builtin_ctzl(qrt_dtype_get_size(dtype));
	struct qrt_wrap_options options = {
		.size = sizeof(options),
		.strides = strides,
		.flags = PyArray_ISWRITEABLE(array) ? 0 : QRT_TENSOR_READ_ONLY,
		.release = release_object,
		.owner = array,
	};
	enum qrt_status status;

	for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
		shape[axis] = PyArray_DIM(array, axis);
		strides[axis] = PyArray_STRIDE(array, axis) >> size_log2;
	}
	status = qrt_tensor_wrap(PyArray_DATA(array), dtype, PyArray_NDIM(array), shape, &options,
				 tensor);
	if (status)
		return qpy_check(qrt_fail(status, "%s: %s", name, qrt_error_message()));
	Py_INCREF((PyObject *)array);
	return 0;
}

/* Only a subclass can have a mask, so a plain array costs no call. */
static int check_unmasked(PyObject *array, const char *name)
{
	QPY_OBJECT *label = NULL, *none = NULL;

	if (PyArray_CheckExact(array))
		return 0;
	label = PyUnicode_FromString(name);
	none = label ? qpy_interop("refuse_masked", array, label) : NULL;
	return none ? 0 : -1;
}

static int from_array(PyArrayObject *array, const char *name, enum qrt_dtype wanted, bool may_copy,
		      struct qrt_tensor **tensor)
{
	enum qrt_dtype dtype = find_dtype(PyArray_DESCR(array));
	QPY_OBJECT *copy = NULL;

	if (check_dtype(name, wanted, dtype, PyArray_DESCR(array)) ||
	    check_unmasked((PyObject *)array, name))
		return -1;
	if (is_addressable(array, dtype))
		return wrap(array, name, dtype, tensor);
	if (!may_copy) {
		PyErr_Format(
			PyExc_ValueError,
			"%s must be aligned and in this machine's byte order, to be used without a copy",
			name);
		return -1;
	}
	copy = qpy_interop("plain_copy", (PyObject *)array, NULL);
	return copy ? wrap((PyArrayObject *)copy, name, dtype, tensor) : -1;
}

static int to_tensor(PyObject *object, const char *name, enum qrt_dtype wanted, bool may_copy,
		     struct qrt_tensor **tensor)
{
	QPY_OBJECT *label = NULL, *adapted = NULL;
	QPY_TENSOR *consumed = NULL;

	if (PyArray_Check(object))
		return from_array((PyArrayObject *)object, name, wanted, may_copy, tensor);

	label = PyUnicode_FromString(name);
	adapted = label ? qpy_interop(may_copy ? "adapt" : "share", object, label) : NULL;
	if (!adapted)
		return -1;
	if (PyArray_Check(adapted))
		return from_array((PyArrayObject *)adapted, name, wanted, may_copy, tensor);
	if (qpy_consume_capsule(adapted, name, &consumed) ||
	    check_dtype(name, wanted, qrt_tensor_get_dtype(consumed), NULL))
		return -1;
	*tensor = qrt_tensor_retain(consumed);
	return 0;
}

int qpy_tensor(PyObject *object, const char *name, enum qrt_dtype dtype, struct qrt_tensor **tensor)
{
	return to_tensor(object, name, dtype, true, tensor);
}

int qpy_optional_tensor(PyObject *object, const char *name, enum qrt_dtype dtype,
			struct qrt_tensor **tensor)
{
	return object == Py_None ? 0 : to_tensor(object, name, dtype, true, tensor);
}

int qpy_output(PyObject *object, const char *name, enum qrt_dtype dtype, struct qrt_tensor **tensor)
{
	return object == Py_None ? 0 : to_tensor(object, name, dtype, false, tensor);
}

PyObject *qpy_array(const struct qrt_tensor *tensor)
{
	enum qrt_dtype dtype = qrt_tensor_get_dtype(tensor);
	npy_intp shape[QRT_MAX_RANK], strides[QRT_MAX_RANK];
	int rank = (int)qrt_tensor_get_rank(tensor);
	QPY_OBJECT *holder = qpy_holder(tensor), *array = NULL;

	if (!holder)
		return NULL;
	for (int axis = 0; axis < rank; axis++) {
		shape[axis] = qrt_tensor_get_shape(tensor)[axis];
		strides[axis] =
			qrt_tensor_get_strides(tensor)[axis] * (npy_intp)qrt_dtype_get_size(dtype);
	}
	Py_INCREF((PyObject *)descrs[dtype]);
	/* An empty tensor may have no address, and numpy would take that as a request for memory. */
	array = PyArray_NewFromDescr(&PyArray_Type, descrs[dtype], rank, shape, strides,
				     qrt_tensor_get_data(tensor) ?: (void *)descrs,
				     qrt_tensor_is_read_only(tensor) ? 0 : NPY_ARRAY_WRITEABLE,
				     NULL);
	if (!array || PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(holder)))
		return NULL;
	return Py_NewRef(array);
}

QPY_FUNCTION(numpy_dtype, 1)
{
	enum qrt_dtype dtype;

	return qpy_dtype(args[0], &dtype) ? NULL : Py_NewRef((PyObject *)descrs[dtype]);
}

/* Takes the object and its name, and shares its memory. */
QPY_FUNCTION(share_as_array, 2)
{
	QPY_TENSOR *tensor = NULL;
	const char *name;

	if (qpy_text(args[1], "name", &name) ||
	    to_tensor(args[0], name, QPY_ANY_DTYPE, false, &tensor))
		return NULL;
	return qpy_array(tensor);
}

/* A numpy array over whatever a function takes as the argument of that name. */
QPY_FUNCTION(as_array, 2)
{
	QPY_TENSOR *tensor = NULL;
	const char *name;

	if (qpy_text(args[1], "name", &name) || qpy_tensor(args[0], name, QPY_ANY_DTYPE, &tensor))
		return NULL;
	return qpy_array(tensor);
}
