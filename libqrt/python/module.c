// SPDX-License-Identifier: MIT
/* The extension module, and the plumbing of a call: the GIL, exceptions, plain arguments. */
#include "python/qpy.h"

#include <pthread.h>

static struct qpy_export *exports;

/* The one thread on which Python runs signal handlers. */
static unsigned long main_thread;
static bool watching_signals;

void qpy_register(struct qpy_export *export)
{
	export->next = exports;
	exports = export;
}

PyObject *qpy_wrong_count(const char *name, Py_ssize_t expected, Py_ssize_t given)
{
	return PyErr_Format(PyExc_TypeError, "%s() takes %zd arguments, not %zd", name, expected,
			    given);
}

/* A handler's exception stays set, for qpy_check_as() to find. */
static int run_signal_handlers(void *arg)
{
	PyGILState_STATE state = PyGILState_Ensure();
	int stop = PyErr_Occurred() || PyErr_CheckSignals();

	(void)arg;
	PyGILState_Release(state);
	return stop;
}

PyThreadState *qpy_unlock(void)
{
	if (PyThread_get_thread_ident() == main_thread && !watching_signals) {
		struct qrt_config config = { .size = sizeof(config) };

		/* This fails only for a wrong environment variable, which the call will report. */
		if (!qrt_config_get(&config)) {
			config.interrupted = run_signal_handlers;
			watching_signals = !qrt_config_set(&config);
		}
	}
	return PyEval_SaveThread();
}

static void become_main_thread(void)
{
	main_thread = PyThread_get_thread_ident();
	watching_signals = false;
}

static int find_main_thread(void)
{
	QPY_OBJECT *threading = PyImport_ImportModule("threading");
	QPY_OBJECT *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
	QPY_OBJECT *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;

	if (!ident)
		return -1;
	main_thread = PyLong_AsUnsignedLongMask(ident);
	pthread_atfork(NULL, NULL, become_main_thread);
	return 0;
}

static PyObject *exception_for(enum qrt_status status)
{
	switch (status) {
	case QRT_ERR_ARGUMENT:
	case QRT_ERR_SHAPE:
	case QRT_ERR_LIMIT:
	case QRT_ERR_FORMAT:
		return PyExc_ValueError;
	case QRT_ERR_DTYPE:
		return PyExc_TypeError;
	case QRT_ERR_MEMORY:
		return PyExc_MemoryError;
	case QRT_ERR_IO:
		return PyExc_OSError;
	default:
		return PyExc_RuntimeError;
	}
}

int qpy_check_as(enum qrt_status status, PyObject *type)
{
	if (PyErr_Occurred())
		return -1;
	if (!status)
		return 0;
	PyErr_Format(type ? type : exception_for(status), "%s", qrt_error_message());
	if (status == QRT_ERR_NO_DEVICE)
		qpy_forget_lost_cards();
	return -1;
}

static int fail_type(PyObject *object, const char *name, const char *expected)
{
	QPY_OBJECT *given = NULL;

	PyErr_Clear();
	given = PyType_GetName(Py_TYPE(object));
	if (given)
		PyErr_Format(PyExc_TypeError, "%s must be %s, not %U", name, expected, given);
	return -1;
}

int qpy_int(PyObject *object, const char *name, int64_t min, int64_t max, int64_t *value)
{
	int overflow;
	long long given = PyLong_AsLongLongAndOverflow(object, &overflow);

	if (given == -1 && PyErr_Occurred())
		return PyErr_ExceptionMatches(PyExc_TypeError) ?
			       fail_type(object, name, "an integer") :
			       -1;
	if (overflow || given < min || given > max) {
		PyErr_Format(PyExc_ValueError, "%s is %S; it must be from %lld to %lld", name,
			     object, (long long)min, (long long)max);
		return -1;
	}
	*value = given;
	return 0;
}

int qpy_double(PyObject *object, const char *name, double *value)
{
	*value = PyFloat_AsDouble(object);
	if (*value == -1 && PyErr_Occurred())
		return PyErr_ExceptionMatches(PyExc_TypeError) ?
			       fail_type(object, name, "a real number") :
			       -1;
	return 0;
}

int qpy_bool(PyObject *object, bool *value)
{
	int truth = PyObject_IsTrue(object);

	*value = truth > 0;
	return truth < 0 ? -1 : 0;
}

int qpy_text(PyObject *object, const char *name, const char **text)
{
	Py_ssize_t size;

	if (!PyUnicode_Check(object))
		return fail_type(object, name, "a str");
	*text = PyUnicode_AsUTF8AndSize(object, &size);
	if (!*text)
		return -1;
	if (strlen(*text) != (size_t)size) {
		PyErr_Format(PyExc_ValueError, "%s holds a NUL character", name);
		return -1;
	}
	return 0;
}

PyObject *qpy_interop(const char *function, PyObject *first, PyObject *second)
{
	static PyObject *interop;
	QPY_OBJECT *callable = NULL;

	if (!interop)
		interop = PyImport_ImportModule("qrt._interop");
	callable = interop ? PyObject_GetAttrString(interop, function) : NULL;
	return callable ? PyObject_CallFunctionObjArgs(callable, first, second, NULL) : NULL;
}

static int add_export(PyObject *module, struct qpy_export *export)
{
	const char *name = export->function.ml_name;
	QPY_OBJECT *function = NULL;

	if (export->init)
		return export->init(module);
	if (PyObject_HasAttrString(module, name)) {
		PyErr_Format(PyExc_ImportError, "qrt._qrt.%s is defined twice", name);
		return -1;
	}
	function = PyCFunction_NewEx(&export->function, module, NULL);
	return PyModule_AddObjectRef(module, name, function);
}

PyMODINIT_FUNC PyInit__qrt(void);

PyMODINIT_FUNC PyInit__qrt(void)
{
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "qrt._qrt",
					  .m_size = -1 };
	QPY_OBJECT *module = PyModule_Create(&definition);

	if (!module || find_main_thread() ||
	    PyModule_AddStringConstant(module, "version", qrt_version_get()))
		return NULL;
	for (struct qpy_export *export = exports; export; export = export->next)
		if (add_export(module, export))
			return NULL;
	return Py_NewRef(module);
}
