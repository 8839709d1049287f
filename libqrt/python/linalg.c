// SPDX-License-Identifier: MIT
/* For qrt.linalg and qrt.tensor. An expression of None means a matrix product. */
#include "python/gpu.h"

#define PLAN_CAPSULE "qrt.plan"

struct call {
	struct qrt_tensor *tensors[QRT_PLAN_OPERANDS];
	struct qrt_scalar alpha, beta;
	struct qrt_operands operands;
	struct qrt_linalg_options options;
	const char *expr;
};

static void drop_call(struct call *call)
{
	for (size_t i = 0; i < QRT_PLAN_OPERANDS; i++)
		qrt_tensor_release(call->tensors[i]);
	qpy_drop_context(&call->options.context);
}

#define CALL __attribute__((cleanup(drop_call))) struct call

/* Takes a tuple of the inputs and then the addend, which may be None. */
static int read_operands(struct call *call, PyObject *tuple)
{
	Py_ssize_t inputs = PyTuple_Size(tuple) - 1;

	if (inputs < 2 || inputs > QRT_LINALG_INPUTS) {
		PyErr_SetString(PyExc_TypeError, "the operands must be a tuple of three or four");
		return -1;
	}
	for (Py_ssize_t i = 0; i <= inputs; i++) {
		PyObject *object = PyTuple_GetItem(tuple, i);

		if ((i < inputs || object != Py_None) &&
		    qpy_operand(object, qrt_operand_name(i), false, &call->tensors[i]))
			return -1;
		*(i < inputs ? &call->operands.inputs[i] : &call->operands.addend) =
			call->tensors[i];
	}
	call->operands.size = sizeof(call->operands);
	return 0;
}

static int read_scalar(PyObject *object, const char *name, struct qrt_scalar *value,
		       const struct qrt_scalar **given)
{
	QPY_OBJECT *number = NULL;

	if (object == Py_None)
		return 0;
	*given = value;
	if (PyFloat_CheckExact(object))
		return qpy_double(object, name, &value->real);
	/* complex() would parse a str. */
	if (!PyUnicode_Check(object))
		number = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, object, NULL);
	if (!number) {
		PyErr_Clear();
		PyErr_Format(PyExc_TypeError, "%s must be a number, not %R", name, object);
		return -1;
	}
	*value = (struct qrt_scalar){ PyComplex_RealAsDouble(number),
				      PyComplex_ImagAsDouble(number) };
	return 0;
}

/* Takes None, or a tuple with a pair (structure, flags) for each operand. */
static int read_qualifiers(struct call *call, PyObject *tuple)
{
	Py_ssize_t inputs = call->operands.inputs[2] ? 3 : 2;

	for (Py_ssize_t i = 0; tuple != Py_None && i <= inputs; i++) {
		struct qrt_qualifier *q = i < inputs ? &call->options.qualifiers[i] :
						       &call->options.addend_qualifier;
		PyObject *pair = PyTuple_GetItem(tuple, i);

		if (!pair || !PyArg_ParseTuple(pair, "II", &q->structure, &q->flags))
			return -1;
	}
	return 0;
}

static bool has_gpu_operand(const struct call *call)
{
	for (size_t i = 0; i < QRT_PLAN_OPERANDS; i++)
		if (call->tensors[i] && call->tensors[i]->gpu)
			return true;
	return false;
}

static bool runs_on_host(const struct call *call)
{
	const struct qrt_context *context = call->options.context;

	return context ? !context->info.caps && !context->gpu : !has_gpu_operand(call);
}

/* @device is an id, a name, or None to follow the operands' place and type. */
static int read_device(struct call *call, PyObject *device)
{
	struct qrt_context **context = &call->options.context;

	if (device == Py_None)
		return call->tensors[0]->dtype == QRT_BFLOAT16 && !has_gpu_operand(call) ?
			       qpy_context(NULL, context) :
			       0;
	return PyUnicode_Check(device) ? qpy_named_context(device, context) :
					 qpy_context(device, context);
}

/* expr, operands, qualifiers, device, compute type */
static int read_problem(struct call *call, PyObject *const *args)
{
	int64_t compute_type;

	if ((args[0] != Py_None && qpy_text(args[0], "expr", &call->expr)) ||
	    read_operands(call, args[1]) || read_qualifiers(call, args[2]) ||
	    read_device(call, args[3]) ||
	    qpy_int(args[4], "compute_type", 0, INT64_MAX, &compute_type))
		return -1;
	/* Loading borrows the environment, so it is done under the GIL. The call reports a failure. */
	if (runs_on_host(call))
		qrt_blas_load();
	call->options.size = sizeof(call->options);
	call->options.compute_type = compute_type;
	return 0;
}

/* @args are alpha, beta and out. With no @plan, the call holds the problem. */
static PyObject *run(struct call *call, const struct qrt_plan *plan, PyObject *const *args)
{
	const struct qrt_operands *operands = &call->operands;
	QPY_TENSOR *out = NULL;

	if (read_scalar(args[0], "alpha", &call->alpha, &call->operands.alpha) ||
	    read_scalar(args[1], "beta", &call->beta, &call->operands.beta) ||
	    qpy_operand(args[2], "out", true, &out) ||
	    QPY_RUN(plan       ? qrt_plan_execute(plan, operands, &out) :
		    call->expr ? qrt_linalg_contract(call->expr, operands, &call->options, &out) :
				 qrt_linalg_matmul(operands, &call->options, &out)))
		return NULL;
	return args[2] == Py_None ? qpy_result(out) : qpy_interop("mark_written", args[2], NULL);
}

QPY_FUNCTION(linalg_run, 8)
{
	CALL call = { 0 };

	return read_problem(&call, args) ? NULL : run(&call, NULL, args + 5);
}

static void release_plan(PyObject *capsule)
{
	qrt_plan_release(PyCapsule_GetPointer(capsule, PLAN_CAPSULE));
}

QPY_FUNCTION(plan_create, 5)
{
	struct qrt_plan *plan = NULL;
	PyObject *capsule;
	CALL call = { 0 };

	if (read_problem(&call, args) ||
	    qpy_check(call.expr ? qrt_plan_create_contraction(call.expr, &call.operands,
							      &call.options, &plan) :
				  qrt_plan_create_matmul(&call.operands, &call.options, &plan)))
		return NULL;
	capsule = PyCapsule_New(plan, PLAN_CAPSULE, release_plan);
	if (!capsule)
		qrt_plan_release(plan);
	return capsule;
}

/* The caller's reference to the capsule keeps the plan alive, whatever other threads free. */
QPY_FUNCTION(plan_execute, 5)
{
	const struct qrt_plan *plan = PyCapsule_GetPointer(args[0], PLAN_CAPSULE);
	CALL call = { 0 };

	return !plan || read_operands(&call, args[1]) ? NULL : run(&call, plan, args + 2);
}

QPY_FUNCTION(plan_check, 2)
{
	const struct qrt_plan *plan = PyCapsule_GetPointer(args[0], PLAN_CAPSULE);
	CALL call = { 0 };

	if (!plan || read_operands(&call, args[1]) ||
	    qpy_check(qrt_plan_check(plan, &call.operands)))
		return NULL;
	Py_RETURN_NONE;
}

QPY_FUNCTION(plan_info, 1)
{
	const struct qrt_plan *plan = PyCapsule_GetPointer(args[0], PLAN_CAPSULE);
	struct qrt_plan_info info = { .size = sizeof(info) };

	if (!plan || qpy_check(qrt_plan_get_info(plan, &info)))
		return NULL;
	return Py_BuildValue(info.input_count == 3 ? "KK(III)" : "KK(II)", info.flops,
			     info.workspace, info.order[0], info.order[1], info.order[2]);
}
