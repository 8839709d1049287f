// SPDX-License-Identifier: MIT
/* qrt.qdp. A device is a name or a device_id; a loader is a capsule that Python closes. */
#include "python/gpu.h"

#define LOADER "qrt.loader"

static int get_context(PyObject *device, struct qrt_context **context)
{
	return PyUnicode_Check(device) ? qpy_named_context(device, context) :
					 qpy_context(device, context);
}

static int get_encoding(PyObject *name, uint32_t *encoding)
{
	enum qrt_encoding parsed;
	const char *text;

	if (qpy_text(name, "encoding_method", &text) ||
	    qpy_check(qrt_encoding_parse(text, &parsed)))
		return -1;
	*encoding = parsed;
	return 0;
}

/* The usual spelling of an encoding's name. */
QPY_FUNCTION(qdp_encoding, 1)
{
	uint32_t encoding;

	if (get_encoding(args[0], &encoding))
		return NULL;
	return PyUnicode_FromString(qrt_encoding_get_name(encoding));
}

/* device, data, qubits, encoding, dtype */
QPY_FUNCTION(qdp_encode, 5)
{
	struct qrt_encode_options options = { .size = sizeof(options) };
	QPY_TENSOR *features = NULL, *states = NULL;
	QPY_CONTEXT *context = NULL;
	enum qrt_dtype dtype;
	int64_t qubits;

	if (get_context(args[0], &context) || qpy_operand(args[1], "data", false, &features) ||
	    qpy_int(args[2], "num_qubits", 1, QRT_MAX_QUBITS, &qubits) ||
	    get_encoding(args[3], &options.encoding) || qpy_dtype(args[4], &dtype))
		return NULL;
	options.dtype = dtype;
	if (QPY_RUN(qrt_encode(context, features, qubits, &options, &states)))
		return NULL;
	return qpy_result(states);
}

/* a, b */
QPY_FUNCTION(qdp_fidelity_kernel, 2)
{
	QPY_TENSOR *a = NULL, *b = NULL, *kernel = NULL;

	if (qpy_operand(args[0], "a", false, &a) || qpy_operand(args[1], "b", false, &b) ||
	    QPY_RUN(qrt_fidelity_kernel(NULL, a, b, &kernel)))
		return NULL;
	return qpy_array(kernel);
}

/* Reads None, or a tuple of names. The caller frees *@columns. */
static int get_columns(PyObject *names, const char ***columns)
{
	Py_ssize_t count = names == Py_None ? 0 : PyTuple_Size(names);

	if (count <= 0)
		return (int)count;
	*columns = calloc(count + 1, sizeof(**columns));
	if (!*columns) {
		PyErr_NoMemory();
		return -1;
	}
	for (Py_ssize_t i = 0; i < count; i++)
		if (qpy_text(PyTuple_GetItem(names, i), "a column's name", &(*columns)[i]))
			return -1;
	return 0;
}

/* Reads the tuple that _reading.py makes. What @o points to lasts as long as @tuple. */
static int get_options(PyObject *tuple, struct qrt_loader_options *o, const char ***columns)
{
	PyObject *encoding, *dtype, *synthetic_dtype, *names;
	enum qrt_dtype types[2];
	int reject, features;

	if (!PyArg_ParseTuple(tuple, "OOppKKIIIOKOy", &encoding, &dtype, &reject, &features,
			      &o->batch_size, &o->total_batches, &o->shard_index, &o->shard_count,
			      &o->prefetch, &synthetic_dtype, &o->seed, &names, &o->name) ||
	    get_encoding(encoding, &o->encoding) || qpy_dtype(dtype, &types[0]) ||
	    qpy_dtype(synthetic_dtype, &types[1]) || get_columns(names, columns))
		return -1;
	o->dtype = types[0];
	o->synthetic_dtype = types[1];
	o->columns = *columns;
	o->flags = (reject ? QRT_LOADER_REJECT_NULLS : 0) | (features ? QRT_LOADER_FEATURES : 0) |
		   (o->prefetch ? 0 : QRT_LOADER_NO_THREAD);
	return 0;
}

/* @source is None for synthetic rows, a path as bytes, an Arrow stream's capsule, or a tensor. */
static int open_source(struct qrt_context *context, PyObject *source, uint32_t qubits,
		       const struct qrt_loader_options *options, struct qrt_loader **loader)
{
	QPY_TENSOR *features = NULL;

	if (source == Py_None)
		return QPY_RUN(qrt_loader_open_synthetic(context, qubits, options, loader));
	if (PyBytes_Check(source)) {
		char *path;

		if (PyBytes_AsStringAndSize(source, &path, NULL))
			return -1;
		return QPY_RUN(qrt_loader_open_file(context, path, qubits, options, loader));
	}
	if (PyCapsule_CheckExact(source)) {
		void *stream = PyCapsule_GetPointer(source, "arrow_array_stream");

		if (!stream)
			return -1;
		return QPY_RUN(qrt_loader_open_arrow(context, stream, qubits, options, loader));
	}
	if (qpy_tensor(source, options->name, QPY_ANY_DTYPE, &features))
		return -1;
	return QPY_RUN(qrt_loader_open_tensor(context, features, qubits, options, loader));
}

/* Without the GIL, which the loader's thread may be waiting for. */
static void close_loader(struct qrt_loader *loader)
{
	PyThreadState *state = PyEval_SaveThread();

	qrt_loader_close(loader);
	PyEval_RestoreThread(state);
}

/* device, source, qubits, options. Gives the loader and its number of rows. */
QPY_FUNCTION(qdp_open, 4)
{
	struct qrt_loader_options options = { .size = sizeof(options) };
	struct qrt_loader *loader = NULL;
	QPY_CONTEXT *context = NULL;
	const char **columns = NULL;
	PyObject *result = NULL;
	int64_t qubits;

	if (!get_context(args[0], &context) &&
	    !qpy_int(args[2], "num_qubits", 1, QRT_MAX_QUBITS, &qubits) &&
	    !get_options(args[3], &options, &columns) &&
	    !open_source(context, args[1], qubits, &options, &loader))
		result = Py_BuildValue("NL", PyCapsule_New(loader, LOADER, NULL),
				       (long long)qrt_loader_get_rows(loader));
	if (!result)
		close_loader(loader);
	free(columns);
	return result;
}

/* The next batch, or None. */
QPY_FUNCTION(qdp_next, 1)
{
	struct qrt_loader *loader = PyCapsule_GetPointer(args[0], LOADER);
	QPY_TENSOR *batch = NULL;

	if (!loader || QPY_RUN(qrt_loader_next(loader, &batch)))
		return NULL;
	return batch ? qpy_result(batch) : Py_NewRef(Py_None);
}

QPY_FUNCTION(qdp_close, 1)
{
	struct qrt_loader *loader = PyCapsule_GetPointer(args[0], LOADER);

	if (!loader || PyCapsule_SetName(args[0], "closed"))
		return NULL;
	close_loader(loader);
	Py_RETURN_NONE;
}

static int append_all(struct qrt_npy_writer *writer, PyObject *batches)
{
	for (;;) {
		QPY_OBJECT *batch = PyIter_Next(batches);
		QPY_TENSOR *rows = NULL;

		if (!batch)
			return PyErr_Occurred() ? -1 : 0;
		if (qpy_tensor(batch, "a batch", QPY_ANY_DTYPE, &rows) ||
		    QPY_RUN(qrt_npy_writer_append(writer, rows)))
			return -1;
	}
}

/* path as bytes, dtype, columns, batches */
QPY_FUNCTION(qdp_save, 4)
{
	QPY_OBJECT *batches = PyObject_GetIter(args[3]);
	struct qrt_npy_writer *writer = NULL;
	enum qrt_dtype dtype;
	int64_t columns;
	bool failed;
	char *path;

	failed = !batches || PyBytes_AsStringAndSize(args[0], &path, NULL) ||
		 qpy_dtype(args[1], &dtype) ||
		 qpy_int(args[2], "columns", 0, INT64_MAX, &columns) ||
		 QPY_RUN(qrt_npy_writer_open(path, dtype, columns, &writer)) ||
		 append_all(writer, batches) || QPY_RUN(qrt_npy_writer_finish(writer));
	qrt_npy_writer_close(writer);
	return failed ? NULL : Py_NewRef(Py_None);
}
