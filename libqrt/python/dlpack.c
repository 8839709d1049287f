// SPDX-License-Identifier: MIT
/* DLPack capsules, and _qrt.Tensor: the owner of each result's memory, which exports it. */
#include "python/gpu.h"

/* A consumer renames the capsule when it takes the tensor. */
#define VERSIONED "dltensor_versioned"
#define UNVERSIONED "dltensor"
#define USED "used_"

struct holder {
	PyObject head;
	struct qrt_tensor *tensor;
};

static PyTypeObject *holder_type;

const struct qrt_tensor *qpy_held(PyObject *object)
{
	return Py_TYPE(object) == holder_type ? ((struct holder *)object)->tensor : NULL;
}

int qpy_consume_any(PyObject *capsule, const char *name, bool takes_cuda,
		    struct qrt_tensor **tensor)
{
	bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
	enum qrt_status status;
	void *managed;

	if (!versioned && !PyCapsule_IsValid(capsule, UNVERSIONED)) {
		PyErr_Format(PyExc_ValueError,
			     "%s gives %R, not a DLPack capsule that is still unused", name,
			     capsule);
		return -1;
	}
	managed = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : UNVERSIONED);
	if (takes_cuda)
		status = versioned ? qrt_gpu_from_dlpack(managed, tensor) :
				     qrt_gpu_from_dlpack_unversioned(managed, tensor);
	else
		status = versioned ? qrt_tensor_from_dlpack(managed, tensor) :
				     qrt_tensor_from_dlpack_unversioned(managed, tensor);
	if (status)
		return qpy_check(qrt_fail(status, "%s: %s", name, qrt_error_message()));
	return PyCapsule_SetName(capsule, versioned ? USED VERSIONED : USED UNVERSIONED);
}

int qpy_consume_capsule(PyObject *capsule, const char *name, struct qrt_tensor **tensor)
{
	return qpy_consume_any(capsule, name, false, tensor);
}

static void delete_if_unused(PyObject *capsule)
{
	if (PyCapsule_IsValid(capsule, VERSIONED)) {
		struct DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);

		managed->deleter(managed);
	} else if (PyCapsule_IsValid(capsule, UNVERSIONED)) {
		struct DLManagedTensor *managed = PyCapsule_GetPointer(capsule, UNVERSIONED);

		managed->deleter(managed);
	}
}

static PyObject *versioned_capsule(const struct qrt_tensor *tensor, bool copied)
{
	struct DLManagedTensorVersioned *managed;
	PyObject *capsule;

	if (qpy_check(qrt_tensor_to_dlpack(tensor, &managed)))
		return NULL;
	managed->flags |= copied ? DL_FLAG_COPIED : 0;
	capsule = PyCapsule_New(managed, VERSIONED, delete_if_unused);
	if (!capsule)
		managed->deleter(managed);
	return capsule;
}

static PyObject *unversioned_capsule(const struct qrt_tensor *tensor)
{
	struct DLManagedTensor *managed;
	PyObject *capsule;

	if (qpy_check_as(qrt_tensor_to_dlpack_unversioned(tensor, &managed), PyExc_BufferError))
		return NULL;
	capsule = PyCapsule_New(managed, UNVERSIONED, delete_if_unused);
	if (!capsule)
		managed->deleter(managed);
	return capsule;
}

/* Reads None, which leaves @pair as it is, or a tuple of two integers. */
static int read_pair(PyObject *object, const char *name, int pair[2])
{
	if (object == Py_None ||
	    (PyTuple_Check(object) && PyArg_ParseTuple(object, "ii", &pair[0], &pair[1])))
		return 0;
	PyErr_Clear();
	PyErr_Format(PyExc_TypeError, "%s must be None or a tuple of two integers, not %R", name,
		     object);
	return -1;
}

static PyObject *holder_dlpack(PyObject *self, PyObject *args, PyObject *keywords)
{
	static const char *const names[] = { "stream", "max_version", "dl_device", "copy", NULL };
	PyObject *stream = Py_None, *max_version = Py_None, *dl_device = Py_None;
	int version[2] = { 0, 0 }, device[2] = { DL_DEVICE_CPU, 0 }, copy = 0;
	const struct qrt_tensor *tensor = ((struct holder *)self)->tensor;
	QPY_TENSOR *copied = NULL;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOp:__dlpack__", (char **)names,
					 &stream, &max_version, &dl_device, &copy) ||
	    read_pair(max_version, "max_version", version) ||
	    read_pair(dl_device, "dl_device", device))
		return NULL;
	if (stream != Py_None || device[0] != DL_DEVICE_CPU)
		return PyErr_Format(
			PyExc_BufferError,
			"the tensor is on the CPU, so stream cannot be %R with dl_device %R",
			stream, dl_device);
	if (copy) {
		if (QPY_RUN((tensor->gpu ? qrt_gpu_copy : qrt_tensor_copy)(tensor, &copied)))
			return NULL;
		tensor = copied;
	}
	return version[0] >= DL_VERSION_MAJOR ? versioned_capsule(tensor, copy) :
						unversioned_capsule(tensor);
}

static PyObject *holder_dlpack_device(PyObject *self, PyObject *unused)
{
	const struct qrt_foreign_memory *memory = qpy_held(self)->foreign;

	(void)unused;
	return Py_BuildValue("ii", memory ? memory->device_type : DL_DEVICE_CPU,
			     memory ? memory->device_id : 0);
}

/* numpy asks an array's base for its bytes before it makes the array writable again. */
static int holder_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
	const struct qrt_tensor *tensor = ((struct holder *)self)->tensor;
	struct qrt_span span = qrt_tensor_span(tensor);

	if (qpy_check_as(qrt_tensor_expect_host(tensor, "the tensor"), PyExc_BufferError))
		return -1;
	return PyBuffer_FillInfo(view, self, span.start, (Py_ssize_t)span.size, tensor->read_only,
				 flags);
}

static void holder_dealloc(PyObject *self)
{
	qrt_tensor_release(((struct holder *)self)->tensor);
	PyObject_Free(self);
	Py_DECREF(holder_type);
}

PyObject *qpy_holder(const struct qrt_tensor *tensor)
{
	struct holder *holder = PyObject_New(struct holder, holder_type);

	if (holder)
		holder->tensor = qrt_tensor_retain(tensor);
	return (PyObject *)holder;
}

QPY_INIT(holder)
{
	static PyMethodDef methods[] = {
		{ "__dlpack__", (PyCFunction)(void (*)(void))holder_dlpack,
		  METH_VARARGS | METH_KEYWORDS, "A DLPack capsule, as the array API defines it." },
		{ "__dlpack_device__", holder_dlpack_device, METH_NOARGS, "Where the memory is." },
		{ 0 },
	};
	static PyType_Slot slots[] = {
		{ Py_tp_doc, "Memory that libqrt holds, offered through DLPack." },
		{ Py_tp_dealloc, holder_dealloc },
		{ Py_tp_methods, methods },
		{ Py_bf_getbuffer, holder_get_buffer },
		{ 0 },
	};
	static PyType_Spec spec = {
		.name = "qrt._qrt.Tensor",
		.basicsize = sizeof(struct holder),
		.flags = Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
		.slots = slots,
	};

	holder_type = (PyTypeObject *)PyType_FromSpec(&spec);
	return holder_type ? PyModule_AddType(module, holder_type) : -1;
}
