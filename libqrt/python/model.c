// SPDX-License-Identifier: MIT
/* qrt.Model. Models and states are capsules, and tensors go by their ports' numbers. */
#include "python/qpy.h"

#include <qrt/model.h>

#define MODEL "qrt.model"
#define STATE "qrt.model_state"

static void release_model(PyObject *capsule)
{
	qrt_model_release(PyCapsule_GetPointer(capsule, MODEL));
}

static void release_state(PyObject *capsule)
{
	qrt_model_state_release(PyCapsule_GetPointer(capsule, STATE));
}

/* A file's names need not be UTF-8. */
static PyObject *decode(const char *text)
{
	return PyUnicode_DecodeUTF8(text, strlen(text), "backslashreplace");
}

static PyObject *hold_model(struct qrt_model *model)
{
	PyObject *capsule = PyCapsule_New(model, MODEL, release_model);

	if (!capsule)
		qrt_model_release(model);
	return capsule;
}

static void release_tensors(struct qrt_tensor **tensors, size_t count)
{
	for (size_t i = 0; i < count; i++)
		qrt_tensor_release(tensors[i]);
	free(tensors);
}

/* A path as bytes, or else a tensor of the file's bytes. */
QPY_FUNCTION(model_load, 1)
{
	QPY_CONTEXT *context = NULL;
	QPY_TENSOR *bytes = NULL;
	struct qrt_model *model;
	char *path;

	if (qpy_context(NULL, &context))
		return NULL;
	if (PyBytes_Check(args[0])) {
		if (PyBytes_AsStringAndSize(args[0], &path, NULL) ||
		    QPY_RUN(qrt_model_load(context, path, NULL, &model)))
			return NULL;
	} else if (qpy_tensor(args[0], "model", QRT_UINT8, &bytes) ||
		   QPY_RUN(qrt_model_load_bytes(context, bytes->data, qrt_tensor_get_count(bytes),
						NULL, &model))) {
		return NULL;
	}
	return hold_model(model);
}

/* A file as bytes, and a list of the weights that are its last inputs. */
QPY_FUNCTION(model_load_bound, 2)
{
	Py_ssize_t count = PyList_Size(args[1]), size;
	QPY_CONTEXT *context = NULL;
	struct qrt_tensor **weights;
	struct qrt_model *model;
	int failed = 0;
	char *file;

	if (count < 0 || PyBytes_AsStringAndSize(args[0], &file, &size) ||
	    qpy_context(NULL, &context))
		return NULL;
	weights = calloc(count + 1, sizeof(struct qrt_tensor *));
	if (!weights)
		return PyErr_NoMemory();
	for (Py_ssize_t i = 0; i < count && !failed; i++)
		failed = qpy_tensor(PyList_GetItem(args[1], i), "a weight", QPY_ANY_DTYPE,
				    &weights[i]);
	if (!failed)
		failed = QPY_RUN(qrt_model_load_bound(context, file, size,
						      (const struct qrt_tensor *const *)weights,
						      count, &model));
	release_tensors(weights, count);
	return failed ? NULL : hold_model(model);
}

static int read_spans(struct qrt_span *spans, size_t count, PyObject *addresses, PyObject *sizes)
{
	for (size_t i = 0; i < count; i++) {
		spans[i].start = PyLong_AsVoidPtr(PyList_GetItem(addresses, i));
		spans[i].size = PyLong_AsSize_t(PyList_GetItem(sizes, i));
		if (!spans[i].start && spans[i].size && !PyErr_Occurred())
			PyErr_SetString(PyExc_TypeError, "a weight has no memory behind it");
		if (PyErr_Occurred())
			return -1;
	}
	return 0;
}

/* A list of addresses, and a list of as many sizes. */
QPY_FUNCTION(sample_memory, 2)
{
	Py_ssize_t count = PyList_Size(args[0]);
	struct qrt_span *spans;
	uint64_t hash;
	int failed;

	if (count < 0)
		return NULL;
	spans = calloc(count + 1, sizeof(*spans));
	if (!spans)
		return PyErr_NoMemory();
	failed = read_spans(spans, count, args[0], args[1]) ||
		 QPY_RUN(qrt_hash_sample(spans, count, &hash));
	free(spans);
	return failed ? NULL : PyLong_FromUnsignedLongLong(hash);
}

static int append(PyObject *list, PyObject *taken)
{
	QPY_OBJECT *item = taken;

	return item ? PyList_Append(list, item) : -1;
}

static PyObject *describe_port(const struct qrt_model_port *port)
{
	QPY_OBJECT *axes = PyList_New(0);

	for (size_t i = 0; axes && i < port->rank; i++)
		if (append(axes, Py_BuildValue("LN", (long long)port->shape[i],
					       decode(port->axis_names[i]))))
			return NULL;
	return Py_BuildValue("NsON", decode(port->name), qrt_dtype_get_name(port->dtype),
			     port->flags & QRT_PORT_ANY_RANK ? Py_None : axes,
			     PyBool_FromLong(port->flags & QRT_PORT_STATE));
}

/* model, whether outputs. Gives each port's name, type, axes, and whether a state can hold it. */
QPY_FUNCTION(model_ports, 2)
{
	struct qrt_model *model = PyCapsule_GetPointer(args[0], MODEL);
	struct qrt_model_port port = { .size = sizeof(port) };
	QPY_OBJECT *ports = model ? PyList_New(0) : NULL;
	bool output = args[1] == Py_True;
	size_t count;

	if (!ports)
		return NULL;
	count = output ? qrt_model_get_output_count(model) : qrt_model_get_input_count(model);
	for (size_t i = 0; i < count; i++)
		if (qpy_check((output ? qrt_model_get_output : qrt_model_get_input)(model, i,
										    &port)) ||
		    append(ports, describe_port(&port)))
			return NULL;
	return Py_NewRef(ports);
}

QPY_FUNCTION(model_state, 1)
{
	struct qrt_model *model = PyCapsule_GetPointer(args[0], MODEL);
	struct qrt_model_state *state;
	PyObject *capsule;

	if (!model || QPY_RUN(qrt_model_state_create(model, &state)))
		return NULL;
	capsule = PyCapsule_New(state, STATE, release_state);
	if (!capsule)
		qrt_model_state_release(state);
	return capsule;
}

static PyObject *run(struct qrt_model *model, PyObject *given, struct qrt_model_state *state,
		     struct qrt_tensor **inputs, struct qrt_tensor **outputs)
{
	struct qrt_model_port port = { .size = sizeof(port) };
	QPY_OBJECT *results = PyList_New(0);
	char name[QRT_MESSAGE_SIZE];

	if (!results)
		return NULL;
	for (size_t i = 0; i < qrt_model_get_input_count(model); i++) {
		PyObject *item = PyList_GetItem(given, i);

		if (qpy_check(qrt_model_get_input(model, i, &port)))
			return NULL;
		snprintf(name, sizeof(name), "input '%s'", port.name);
		if (qpy_optional_tensor(item, name, QPY_ANY_DTYPE, &inputs[i]))
			return NULL;
	}
	if (QPY_RUN(qrt_model_run(model, (const struct qrt_tensor *const *)inputs, state, outputs)))
		return NULL;
	for (size_t i = 0; i < qrt_model_get_output_count(model); i++)
		if (append(results, outputs[i] ? qpy_array(outputs[i]) : Py_NewRef(Py_None)))
			return NULL;
	return Py_NewRef(results);
}

/* model, a list of inputs, state. In the lists, None stands for what the state holds. */
QPY_FUNCTION(model_run, 3)
{
	struct qrt_model_state *state = args[2] == Py_None ? NULL :
							     PyCapsule_GetPointer(args[2], STATE);
	struct qrt_model *model = PyCapsule_GetPointer(args[0], MODEL);
	struct qrt_tensor **tensors;
	size_t inputs, count;
	PyObject *results;

	if (PyErr_Occurred())
		return NULL;
	inputs = qrt_model_get_input_count(model);
	count = inputs + qrt_model_get_output_count(model);
	tensors = calloc(count, sizeof(struct qrt_tensor *));
	if (!tensors)
		return PyErr_NoMemory();
	results = run(model, args[1], state, tensors, tensors + inputs);
	release_tensors(tensors, count);
	return results;
}

/* Gives the fields of qrt._model.Report, in order. */
QPY_FUNCTION(model_report, 1)
{
	struct qrt_model *model = PyCapsule_GetPointer(args[0], MODEL);
	struct qrt_node_report node = { .size = sizeof(node) };
	struct qrt_model_report all = { .size = sizeof(all) };
	QPY_OBJECT *nodes = model ? PyList_New(0) : NULL;

	if (!nodes || qpy_check(qrt_model_get_report(model, &all)))
		return NULL;
	for (size_t i = 0; i < all.nodes; i++)
		if (qpy_check(qrt_model_get_node_report(model, i, &node)) ||
		    append(nodes, Py_BuildValue("NNsNKd", decode(node.name), decode(node.type),
						node.place, decode(node.reason),
						(unsigned long long)node.multiply_adds,
						node.time_ns / 1e9)))
			return NULL;
	return Py_BuildValue("OKKKdK", nodes, (unsigned long long)all.jobs,
			     (unsigned long long)all.multiply_adds,
			     (unsigned long long)all.device_multiply_adds, all.time_ns / 1e9,
			     (unsigned long long)all.plans);
}
