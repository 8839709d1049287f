/* SPDX-License-Identifier: MIT */
/*
 * What the files of the extension qrt._qrt share. Each file serves one module of the package, which
 * gives its functions their keywords, defaults and docstrings; native.c is the shortest example.
 *
 * A helper that returns an int gives 0, or -1 with an exception set. All of them need the GIL.
 */
#ifndef QRT_PYTHON_QPY_H
#define QRT_PYTHON_QPY_H

#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QRT_LINKED_STATICALLY
#include "private.h"

/* Some headers of Python 3.12 and 3.13 leave out the reference that 3.11 needs. */
#undef Py_RETURN_NONE
#define Py_RETURN_NONE return Py_NewRef(Py_None)

/* Defining functions and types */

struct qpy_export {
	PyMethodDef function;
	int (*init)(PyObject *module);
	struct qpy_export *next;
};

void qpy_register(struct qpy_export *export);
PyObject *qpy_wrong_count(const char *name, Py_ssize_t expected, Py_ssize_t given);

#define QPY_EXPORT(name, ...)                                          \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		static struct qpy_export export = { __VA_ARGS__ };     \
                                                                       \
		qpy_register(&export);                                 \
	}

/* QPY_FUNCTION(name, count) { ... } defines _qrt.name, which takes args[0] to args[count - 1]. */
#define QPY_FUNCTION(name, count)                                                                  \
	static PyObject *py_##name(PyObject *const *args);                                         \
	static PyObject *call_##name(PyObject *module __attribute__((unused)),                     \
				     PyObject *const *args, Py_ssize_t given)                      \
	{                                                                                          \
		return given == (count) ? py_##name(args) : qpy_wrong_count(#name, count, given);  \
	}                                                                                          \
	QPY_EXPORT(name,                                                                           \
		   .function = { #name, (PyCFunction)(void (*)(void))call_##name, METH_FASTCALL }) \
	static PyObject *py_##name(PyObject *const *args __attribute__((unused)))

/* QPY_INIT(name) { ... } runs at import, to add types or constants to `module`; gives 0 or -1. */
#define QPY_INIT(name)                            \
	static int init_##name(PyObject *module); \
	QPY_EXPORT(name, .init = init_##name)     \
	static int init_##name(PyObject *module __attribute__((unused)))

/* Variables that drop their reference when they leave scope. Initialise each, if only to NULL. */

static inline void qpy_drop_tensor(struct qrt_tensor **tensor)
{
	qrt_tensor_release(*tensor);
}

static inline void qpy_drop_object(PyObject **object)
{
	Py_XDECREF(*object);
}

void qpy_drop_context(struct qrt_context **context);

#define QPY_CONTEXT __attribute__((cleanup(qpy_drop_context))) struct qrt_context
#define QPY_TENSOR __attribute__((cleanup(qpy_drop_tensor))) struct qrt_tensor
#define QPY_OBJECT __attribute__((cleanup(qpy_drop_object))) PyObject

/* Calling libqrt */

PyThreadState *qpy_unlock(void);

/* Gives the status of @call, made without the GIL. Ctrl-C ends it early. */
#define QPY_UNLOCKED(call)                            \
	({                                            \
		PyThreadState *state_ = qpy_unlock(); \
		enum qrt_status status_ = (call);     \
                                                      \
		PyEval_RestoreThread(state_);         \
		status_;                              \
	})

/*
 * Raises libqrt's message if @status is a failure: as @type, or if that is NULL as the built-in
 * exception that suits the status. An exception from a signal handler comes first.
 */
int qpy_check_as(enum qrt_status status, PyObject *type);

#define qpy_check(status) qpy_check_as(status, NULL)
#define QPY_RUN(call) qpy_check(QPY_UNLOCKED(call))

/* Arguments. @name is for messages. */

#define QPY_ANY_DTYPE ((enum qrt_dtype)0)

/*
 * A tensor over a numpy array, a torch tensor, any DLPack tensor, or what numpy.asarray() takes.
 * It keeps @object's memory alive, so libqrt may retain it; releasing it takes the GIL. Only data
 * that libqrt cannot address (misaligned, byte-swapped, lazily conjugated) is copied.
 */
int qpy_tensor(PyObject *object, const char *name, enum qrt_dtype dtype,
	       struct qrt_tensor **tensor);

/* The same, but None leaves *@tensor as it is. */
int qpy_optional_tensor(PyObject *object, const char *name, enum qrt_dtype dtype,
			struct qrt_tensor **tensor);

/*
 * The same for an `out` argument: what would need a copy is refused. After writing to it, call
 * mark_written() of qrt._interop.
 */
int qpy_output(PyObject *object, const char *name, enum qrt_dtype dtype,
	       struct qrt_tensor **tensor);

/* A token of qrt.dtype, a name, or a numpy, ml_dtypes or torch type. */
int qpy_dtype(PyObject *object, enum qrt_dtype *dtype);

int qpy_int(PyObject *object, const char *name, int64_t min, int64_t max, int64_t *value);
int qpy_double(PyObject *object, const char *name, double *value);
int qpy_bool(PyObject *object, bool *value);
/* A str with no NUL in it. *@text lasts as long as @object. */
int qpy_text(PyObject *object, const char *name, const char **text);

/* Contexts. The process shares one for each device, and the child of a fork opens its own. */

/* That of the thread's default device, counting @device_id cards on from it; NULL counts none. */
int qpy_context(PyObject *device_id, struct qrt_context **context);

/* That of the device with the name @device; for None, that of the default. */
int qpy_named_context(PyObject *device, struct qrt_context **context);

/* Closes a shared context, so that the next call opens another. References to it stay valid. */
void qpy_forget_context(const struct qrt_context *context);

/* Does that for each card that is gone, so that it can be used again if it comes back. */
void qpy_forget_lost_cards(void);

/* Results */

/* A numpy array over @tensor, to which it takes its own reference. */
PyObject *qpy_array(const struct qrt_tensor *tensor);

/* A _qrt.Tensor, which holds a reference to @tensor and offers it through DLPack. */
PyObject *qpy_holder(const struct qrt_tensor *tensor);

/* Takes the tensor out of a DLPack capsule, of either kind. */
int qpy_consume_capsule(PyObject *capsule, const char *name, struct qrt_tensor **tensor);

/* Calls a function of qrt._interop with two arguments, or with one if @second is NULL. */
PyObject *qpy_interop(const char *function, PyObject *first, PyObject *second);

#endif /* QRT_PYTHON_QPY_H */
