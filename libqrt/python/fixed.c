// SPDX-License-Identifier: MIT
/*
 * For qrt.fixed. An array is a capsule. Most functions give an outcome, from which the package
 * makes its own warnings, exceptions and status:
 *
 *	(result, error, counts, warnings)
 *
 * `error`, unless it is None, and each warning are (class name, message). `counts` is None, or
 * (saturated, div0, invalid, exact) with None for what is unknown.
 */
#include "python/qpy.h"

#define CAPSULE "qrt_fixed"
#define MAX_OPERANDS 3

struct call {
	struct qrt_context *context; /* NULL for the host */
	const struct qrt_fixed *in[MAX_OPERANDS];
	struct qrt_fixed *out;
	struct qrt_fixed_status report; /* unused while its size is 0 */
	bool on_device;
};

static void drop_call(struct call *call)
{
	qpy_drop_context(&call->context);
	qrt_fixed_release(call->out);
}

#define CALL __attribute__((cleanup(drop_call))) struct call

static const struct qrt_fixed *array_of(PyObject *capsule)
{
	return PyCapsule_GetPointer(capsule, CAPSULE);
}

static void delete_array(PyObject *capsule)
{
	qrt_fixed_release(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *take_result(struct call *call)
{
	PyObject *capsule;

	if (!call->out)
		Py_RETURN_NONE;
	capsule = PyCapsule_New(call->out, CAPSULE, delete_array);
	if (capsule)
		call->out = NULL;
	return capsule;
}

static PyObject *describe_error(enum qrt_status status)
{
	const char *name;

	switch (status) {
	case QRT_ERR_SATURATED:
		name = "SFOverflowError";
		break;
	case QRT_ERR_DIV0:
		name = "SFZeroDivisionError";
		break;
	case QRT_ERR_INVALID:
		name = "SFInvalidError";
		break;
	case QRT_ERR_DTYPE:
	case QRT_ERR_PLACEMENT:
		name = "SFTypeError";
		break;
	case QRT_ERR_DEVICE:
	case QRT_ERR_FORKED:
		name = "SFDeviceError";
		break;
	default:
		return qpy_check(status) ? NULL : Py_NewRef(Py_None);
	}
	if (PyErr_Occurred())
		return NULL;
	return Py_BuildValue("(sN)", name,
			     PyUnicode_FromFormat("%s%s", qrt_error_message(),
						  status == QRT_ERR_PLACEMENT ? " with .to(...)" :
										""));
}

static PyObject *count_or_none(uint64_t count)
{
	return count == QRT_FIXED_UNKNOWN ? Py_NewRef(Py_None) : PyLong_FromUnsignedLongLong(count);
}

static PyObject *describe_counts(const struct qrt_fixed_status *report)
{
	if (!report->size)
		Py_RETURN_NONE;
	return Py_BuildValue("(NNNN)", count_or_none(report->saturated),
			     count_or_none(report->div0), count_or_none(report->invalid),
			     PyBool_FromLong(report->exact));
}

static PyObject *describe_warnings(const struct call *call)
{
	uint32_t left = call->report.warnings;
	QPY_OBJECT *all = PyTuple_New(__builtin_popcount(left));

	/* The policies apply from the last event to the first. */
	for (Py_ssize_t i = 0; all && left; i++) {
		enum qrt_event event = 31 - __builtin_clz(left);
		PyObject *one = Py_BuildValue("(ss)",
					      event == QRT_EVENT_SATURATED && call->on_device ?
						      "SFDeviceOverflowWarning" :
						      "SFWarning",
					      qrt_fixed_warning_message(event));

		if (!one || PyTuple_SetItem(all, i, one))
			return NULL;
		left &= ~(1u << event);
	}
	return Py_XNewRef(all);
}

/* The outcome of a call. Its result is @tensor if that is given, or else call->out. */
static PyObject *finish(struct call *call, enum qrt_status status, const struct qrt_tensor *tensor)
{
	PyObject *error = describe_error(status);

	if (!error)
		return NULL;
	return Py_BuildValue("(NNNN)", tensor ? qpy_array(tensor) : take_result(call), error,
			     describe_counts(&call->report), describe_warnings(call));
}

#define FINISH(call, work) finish(call, QPY_UNLOCKED(work), NULL)

/* Takes the first @count of @args as the operands, and finds the context of the first. */
static int begin(struct call *call, PyObject *const *args, size_t count)
{
	QPY_OBJECT *device = NULL;

	for (size_t i = 0; i < count; i++) {
		call->in[i] = array_of(args[i]);
		if (!call->in[i])
			return -1;
	}
	if (!strcmp(call->in[0]->device, QRT_FIXED_HOST))
		return 0;
	device = PyUnicode_FromString(call->in[0]->device);
	return device ? qpy_named_context(device, &call->context) : -1;
}

/* The default device is opened only for work that moves to it. */
static int begin_heavy(struct call *call, PyObject *const *args, size_t count)
{
	call->report.size = sizeof(call->report);
	if (begin(call, args, count))
		return -1;
	call->on_device = call->context || qrt_fixed_wants_offload(call->in, count);
	return call->on_device && !call->context ? qpy_context(NULL, &call->context) : 0;
}

#define HEAVY(name, count, ...)                                                                 \
	QPY_FUNCTION(fixed_##name, count)                                                       \
	{                                                                                       \
		CALL c = { 0 };                                                                 \
                                                                                                \
		if (begin_heavy(&c, args, count))                                               \
			return NULL;                                                            \
		return FINISH(&c, qrt_fixed_##name(c.context, __VA_ARGS__, &c.out, &c.report)); \
	}

HEAVY(add, 2, c.in[0], c.in[1])
HEAVY(sub, 2, c.in[0], c.in[1])
HEAVY(mul, 2, c.in[0], c.in[1])
HEAVY(div, 2, c.in[0], c.in[1])
HEAVY(fma, 3, c.in[0], c.in[1], c.in[2])
HEAVY(sqrt, 1, c.in[0])
HEAVY(dot, 2, c.in[0], c.in[1])
HEAVY(matmul, 2, c.in[0], c.in[1])
HEAVY(addmm, 3, c.in[0], c.in[1], c.in[2])

/* Takes three arrays, three numbers and a name, as qrt_fixed_with_numbers() does. */
QPY_FUNCTION(fixed_with_numbers, 7)
{
	double numbers[MAX_OPERANDS];
	const char *name;
	CALL c = { 0 };

	for (size_t i = 0; i < MAX_OPERANDS; i++)
		if (qpy_double(args[MAX_OPERANDS + i], "a number", &numbers[i]))
			return NULL;
	if (qpy_text(args[6], "name", &name) || begin_heavy(&c, args, MAX_OPERANDS))
		return NULL;
	return FINISH(&c,
		      qrt_fixed_with_numbers(c.context, name, c.in, numbers, &c.out, &c.report));
}

/* Takes the array, and a bit for each axis. */
QPY_FUNCTION(fixed_sum, 2)
{
	CALL c = { 0 };
	int64_t axes;

	if (qpy_int(args[1], "axes", 0, INT64_MAX, &axes) || begin_heavy(&c, args, 1))
		return NULL;
	return FINISH(&c, qrt_fixed_sum(c.context, c.in[0], axes, &c.out, &c.report));
}

/* Takes the array, and the bits by which it goes left. */
QPY_FUNCTION(fixed_shift, 2)
{
	CALL c = { 0 };
	int64_t bits;

	if (qpy_int(args[1], "bits", INT64_MIN, INT64_MAX, &bits) || begin_heavy(&c, args, 1))
		return NULL;
	return FINISH(&c, qrt_fixed_shift(c.context, c.in[0], bits, &c.out, &c.report));
}

/* Takes the two arrays, and then the number of the mode. */
QPY_FUNCTION(fixed_convolve, 3)
{
	CALL c = { 0 };
	int64_t mode;

	if (qpy_int(args[2], "mode", 0, INT32_MAX, &mode) || begin_heavy(&c, args, 2))
		return NULL;
	return FINISH(&c, qrt_fixed_convolve(c.context, c.in[0], c.in[1], mode, &c.out, &c.report));
}

/* Takes the real part, the imaginary one or None, and the flags. Gives an outcome and an array. */
QPY_FUNCTION(fixed_fft, 3)
{
	struct qrt_fixed *parts[2] = { NULL };
	QPY_OBJECT *outcome = NULL;
	enum qrt_status status;
	CALL imag = { 0 };
	CALL c = { 0 };
	int64_t flags;

	if (qpy_int(args[2], "flags", 0, UINT32_MAX, &flags) ||
	    begin_heavy(&c, args, args[1] == Py_None ? 1 : 2))
		return NULL;
	status = QPY_UNLOCKED(qrt_fixed_fft(c.context, c.in[0], c.in[1], flags, parts, &c.report));
	c.out = parts[0];
	imag.out = parts[1];
	outcome = finish(&c, status, NULL);
	return outcome ? Py_BuildValue("(ON)", outcome, take_result(&imag)) : NULL;
}

/* Takes a tuple of arrays, which is not empty, and the axis. */
QPY_FUNCTION(fixed_concatenate, 2)
{
	PyObject *first = PyTuple_GetItem(args[0], 0), *outcome = NULL;
	const struct qrt_fixed **arrays;
	Py_ssize_t count;
	CALL c = { 0 };
	int64_t axis;

	if (!first || qpy_int(args[1], "axis", 0, QRT_MAX_RANK, &axis) || begin(&c, &first, 1))
		return NULL;
	count = PyTuple_Size(args[0]);
	arrays = calloc(count, sizeof(const struct qrt_fixed *));
	if (!arrays)
		return PyErr_NoMemory();
	for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
		arrays[i] = array_of(PyTuple_GetItem(args[0], i));
	if (!PyErr_Occurred())
		outcome = FINISH(&c, qrt_fixed_concatenate(c.context, arrays, count, axis, &c.out));
	free(arrays);
	return outcome;
}

static PyObject *extremum(PyObject *const *args, typeof(qrt_fixed_maximum) *pick)
{
	CALL c = { 0 };

	return begin(&c, args, 2) ? NULL : FINISH(&c, pick(c.context, c.in[0], c.in[1], &c.out));
}

QPY_FUNCTION(fixed_maximum, 2)
{
	return extremum(args, qrt_fixed_maximum);
}

QPY_FUNCTION(fixed_minimum, 2)
{
	return extremum(args, qrt_fixed_minimum);
}

/* Takes the two arrays, and then the condition. */
QPY_FUNCTION(fixed_where, 3)
{
	QPY_TENSOR *condition = NULL;
	CALL c = { 0 };

	if (begin(&c, args, 2) || qpy_tensor(args[2], "condition", QPY_ANY_DTYPE, &condition))
		return NULL;
	return FINISH(&c, qrt_fixed_where(c.context, condition, c.in[0], c.in[1], &c.out));
}

/* Takes the two arrays, and then the relations as text, such as "<=" or "<>". */
QPY_FUNCTION(fixed_compare, 3)
{
	QPY_TENSOR *mask = NULL;
	enum qrt_status status;
	CALL c = { 0 };
	uint32_t relations;
	const char *text;

	if (begin(&c, args, 2) || qpy_text(args[2], "relations", &text))
		return NULL;
	relations = (strchr(text, '<') ? QRT_FIXED_LESS : 0) |
		    (strchr(text, '=') ? QRT_FIXED_EQUAL : 0) |
		    (strchr(text, '>') ? QRT_FIXED_GREATER : 0);
	status = QPY_UNLOCKED(qrt_fixed_compare(c.in[0], c.in[1], relations, &mask));
	return finish(&c, status, mask);
}

/* Takes the values and the name of a device. */
QPY_FUNCTION(fixed_create, 2)
{
	CALL c = { .report.size = sizeof(c.report) };
	QPY_TENSOR *values = NULL;

	if (qpy_named_context(args[1], &c.context) ||
	    qpy_tensor(args[0], "values", QPY_ANY_DTYPE, &values))
		return NULL;
	return FINISH(&c, qrt_fixed_create(c.context, values, &c.out, &c.report));
}

/* Takes the array and the name of a device. */
QPY_FUNCTION(fixed_move, 2)
{
	CALL c = { .in = { array_of(args[0]) } };

	if (!c.in[0] || qpy_named_context(args[1], &c.context))
		return NULL;
	return FINISH(&c, qrt_fixed_move(c.context, c.in[0], &c.out));
}

/*
 * Takes an array, and what numpy made of its codes by indexing or reshaping. That becomes an array
 * on the same device, with no copy if numpy made none.
 */
QPY_FUNCTION(fixed_rearrange, 2)
{
	const struct qrt_tensor *base;
	QPY_TENSOR *t = NULL;
	CALL c = { 0 };

	if (begin(&c, args, 1) || qpy_tensor(args[1], "codes", QRT_SF16, &t))
		return NULL;
	base = c.in[0]->codes;
	if (!qrt_spans_overlap(qrt_tensor_span(base), qrt_tensor_span(t)))
		return FINISH(&c, qrt_fixed_create(c.context, t, &c.out, NULL));
	return FINISH(&c, qrt_fixed_view(c.in[0], (int16_t *)t->data - (int16_t *)base->data,
					 t->rank, t->shape, t->strides, &c.out));
}

QPY_FUNCTION(fixed_codes, 1)
{
	CALL c = { .in = { array_of(args[0]) } };
	const struct qrt_tensor *codes = NULL;
	enum qrt_status status;

	if (!c.in[0])
		return NULL;
	status = qrt_fixed_get_codes(c.in[0], &codes);
	return finish(&c, status, codes);
}

/* These two give no outcome, and work even on an array of the parent process. */

QPY_FUNCTION(fixed_device, 1)
{
	const struct qrt_fixed *array = array_of(args[0]);

	return array ? PyUnicode_FromString(array->device) : NULL;
}

QPY_FUNCTION(fixed_shape, 1)
{
	const struct qrt_fixed *array = array_of(args[0]);
	QPY_OBJECT *shape = array ? PyTuple_New((Py_ssize_t)array->codes->rank) : NULL;

	for (size_t axis = 0; shape && axis < array->codes->rank; axis++) {
		PyObject *size = PyLong_FromLongLong(array->codes->shape[axis]);

		if (!size || PyTuple_SetItem(shape, (Py_ssize_t)axis, size))
			return NULL;
	}
	return Py_XNewRef(shape);
}
