// SPDX-License-Identifier: MIT
/*
 * Reads an ONNX file into a graph. Nothing here is recursive: no operator takes a subgraph, so one
 * is never opened, and the depth of a file costs neither time nor stack.
 */
#include "graph/onnx.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/config.h"
#include "io/file.h"

enum {
	MODEL_IR_VERSION = 1,
	MODEL_GRAPH = 7,
	MODEL_IMPORT = 8,
	IMPORT_DOMAIN = 1,
	IMPORT_VERSION = 2,
	GRAPH_NODE = 1,
	GRAPH_INITIALIZER = 5,
	GRAPH_INPUT = 11,
	GRAPH_OUTPUT = 12,
	GRAPH_SPARSE_INITIALIZER = 15,
};

static enum qrt_status bad_field(const struct qrt_onnx *r, const uint8_t *at)
{
	return qrt_fail(QRT_ERR_FORMAT,
			"it is cut short, damaged or not ONNX: bad field at byte %td of %zu",
			at - r->file.start, r->input.size);
}

enum qrt_status qrt_onnx_open(struct qrt_onnx *r, struct qrt_pb_bytes bytes,
			      const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS],
			      struct qrt_pb_message *message)
{
	const uint8_t *bad = qrt_pb_scan(&r->file, bytes, schema, message);

	return bad ? bad_field(r, bad) : qrt_poll_interrupt();
}

enum qrt_status qrt_onnx_text(struct qrt_onnx *r, struct qrt_pb_bytes bytes, const char **text)
{
	size_t length = qrt_pb_length(bytes);

	qrt_mirror_fetch(&r->file, bytes.at, length);
	if (length && memchr(bytes.at, 0, length))
		return bad_field(r, bytes.at);
	*text = length ? qrt_graph_text(r->graph, (const char *)bytes.at, length) : "";
	return *text ? QRT_OK : QRT_ERR_MEMORY;
}

/* The slot that holds @name, or the empty one where it belongs. */
static int *find_slot(const struct qrt_onnx *r, const char *name, size_t length)
{
	uint64_t hash = r->seed;

	for (size_t i = 0; i < length; i++) {
		hash = (hash ^ (uint8_t)name[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	for (;; hash++) {
		int *slot = &r->slots[hash & (r->slot_count - 1)];
		const char *held = *slot ? r->graph->values[*slot - 1].name : NULL;

		if (!held || (strnlen(held, length + 1) == length && !memcmp(held, name, length)))
			return slot;
	}
}

static enum qrt_status grow_table(struct qrt_onnx *r)
{
	size_t old_count = r->slot_count, count = MAX(2 * old_count, 256);
	int *old = r->slots, *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return qrt_fail_memory(count * sizeof(*slots));
	r->slots = slots;
	r->slot_count = count;
	for (size_t i = 0; i < old_count; i++) {
		const char *name = old[i] ? r->graph->values[old[i] - 1].name : NULL;

		if (name)
			*find_slot(r, name, strlen(name)) = old[i];
	}
	free(old);
	return QRT_OK;
}

enum qrt_status qrt_onnx_value(struct qrt_onnx *r, struct qrt_pb_bytes name, int *value)
{
	enum qrt_status status = 2 * r->graph->value_count < r->slot_count ? QRT_OK : grow_table(r);
	const char *text;
	int *slot;

	*value = QRT_NO_VALUE;
	if (status || !qrt_pb_length(name))
		return status;
	qrt_mirror_fetch(&r->file, name.at, qrt_pb_length(name));
	slot = find_slot(r, (const char *)name.at, qrt_pb_length(name));
	if (*slot) {
		*value = *slot - 1;
		return QRT_OK;
	}
	status = qrt_onnx_text(r, name, &text) ?: qrt_graph_add_value(r->graph, text, value);
	if (!status)
		*slot = *value + 1;
	return status;
}

static enum qrt_status read_import(struct qrt_onnx *r, struct qrt_pb_bytes bytes)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[IMPORT_DOMAIN] = QRT_PB_ITEM,
		[IMPORT_VERSION] = QRT_PB_NUMBER,
	};
	struct qrt_pb_message m;
	enum qrt_status status;
	const char *name;

	if (r->domain_count == QRT_ONNX_MAX_DOMAINS)
		return qrt_fail(QRT_ERR_LIMIT, "it imports more than %d opsets",
				QRT_ONNX_MAX_DOMAINS);
	status = qrt_onnx_open(r, bytes, schema, &m) ?:
			 qrt_onnx_text(r, m.last[IMPORT_DOMAIN].payload, &name);
	if (status)
		return status;
	r->domains[r->domain_count].name = strcmp(name, "ai.onnx") ? name : "";
	r->domains[r->domain_count++].opset = MIN(m.last[IMPORT_VERSION].value, INT_MAX);
	return QRT_OK;
}

static enum qrt_status read_graph(struct qrt_onnx *r, struct qrt_pb_bytes bytes)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[GRAPH_NODE] = QRT_PB_ITEMS,
		[GRAPH_INITIALIZER] = QRT_PB_ITEMS,
		[GRAPH_INPUT] = QRT_PB_ITEMS,
		[GRAPH_OUTPUT] = QRT_PB_ITEMS,
		[GRAPH_SPARSE_INITIALIZER] = QRT_PB_ITEMS,
	};
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m);
	struct qrt_pb_field f;

	if (status)
		return status;
	if (m.count[GRAPH_SPARSE_INITIALIZER])
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"it has sparse initializers, which are not read");
	if (!m.count[GRAPH_OUTPUT])
		return qrt_fail(QRT_ERR_FORMAT, "its graph has no outputs");

	/* Initializers come first, because an input that has one is a constant. */
	while (!status && qrt_pb_find(&bytes, GRAPH_INITIALIZER, &f))
		status = qrt_onnx_read_tensor(r, f.payload, QRT_NO_VALUE);
	for (bytes = m.all; !status && qrt_pb_take_field(&bytes, &f);) {
		if (f.number == GRAPH_NODE)
			status = qrt_onnx_read_node(r, f.payload);
		else if (f.number == GRAPH_INPUT || f.number == GRAPH_OUTPUT)
			status = qrt_onnx_read_port(r, f.payload, f.number == GRAPH_OUTPUT);
	}
	return status;
}

/* Names the kinds of file that people take for a model. */
static enum qrt_status check_kind(const struct qrt_mirror *file)
{
	static const struct {
		size_t offset;
		const char *start, *kind;
	} kinds[] = {
		{ 0, "version https://git-lfs",
		  "a Git LFS pointer; `git lfs pull` fetches the model" },
		{ 0, "PK\3\4",
		  "a zip archive, such as a PyTorch checkpoint; export the model to ONNX" },
		{ 0, "\x80\2", "a pickle, such as a PyTorch checkpoint; export the model to ONNX" },
		{ 0, "\x80\4", "a pickle; export the model to ONNX" },
		{ 8, "{\"", "a safetensors file, which has no graph; export the model to ONNX" },
		{ 0, "GGUF", "a GGUF file" },
		{ 4, "TFL3", "a TensorFlow Lite file" },
		{ 4, "ORTM", "in ONNX Runtime's own format" },
		{ 0, "\x89HDF", "an HDF5 file" },
		{ 0, "\x93NUMPY", "a .npy file" },
		{ 0, "\x1f\x8b", "compressed with gzip" },
		{ 0, "<!", "a web page" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		size_t length = strlen(kinds[i].start);

		if (file->input->size >= kinds[i].offset + length &&
		    !memcmp(file->start + kinds[i].offset, kinds[i].start, length))
			return qrt_fail(QRT_ERR_FORMAT, "it is not ONNX, but %s", kinds[i].kind);
	}
	return QRT_OK;
}

static enum qrt_status read_model(struct qrt_onnx *r)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[MODEL_IR_VERSION] = QRT_PB_NUMBER,
		[MODEL_GRAPH] = QRT_PB_ITEM,
		[MODEL_IMPORT] = QRT_PB_ITEMS,
	};
	struct qrt_pb_bytes all = { r->file.start, r->file.end };
	struct qrt_pb_message m;
	enum qrt_status status;
	struct qrt_pb_field f;

	if (!r->input.size)
		return qrt_fail(QRT_ERR_FORMAT, "it is empty");
	status = qrt_onnx_open(r, all, schema, &m);
	if (!status && !(m.count[MODEL_GRAPH] && m.count[MODEL_IMPORT]))
		status = qrt_fail(QRT_ERR_FORMAT,
				  "it is cut short, damaged or not ONNX: it has no %s",
				  m.count[MODEL_GRAPH] ? "opset" : "graph");
	if (status == QRT_ERR_FORMAT)
		return check_kind(&r->file) ?: status;
	while (!status && qrt_pb_find(&all, MODEL_IMPORT, &f))
		status = read_import(r, f.payload);
	return status ?: read_graph(r, m.last[MODEL_GRAPH].payload);
}

static enum qrt_status bind_weights(struct qrt_graph *graph,
				    const struct qrt_tensor *const weights[], size_t count)
{
	enum qrt_status status = QRT_OK;

	if (count > graph->input_count)
		return qrt_fail(QRT_ERR_ARGUMENT, "it has fewer than %zu inputs", count);
	while (count && !status)
		status = qrt_graph_copy_constant(graph, graph->inputs[--graph->input_count].value,
						 weights[--count]);
	return status;
}

/* Loads the file at @path, or, if that is NULL, the bytes in @file. */
static enum qrt_status load(struct qrt_context *context, const char *path, struct qrt_input input,
			    const struct qrt_tensor *const weights[], size_t count,
			    const struct qrt_model_options *options, struct qrt_model **model)
{
	/* With a seed that changes, no file can hold names that all share a slot. */
	struct qrt_onnx r = { .input = input, .path = path, .seed = qrt_now_ns() };
	struct qrt_model_options known;
	enum qrt_status status;

	if (!context || !model)
		return qrt_fail_null(context ? "model" : "context");
	*model = NULL;
	status = qrt_struct_read(&known, sizeof(known), options, "options");
	if (!status && path)
		status = qrt_input_open(&r.input, path);
	if (status)
		return status;

	r.store.read = qrt_onnx_read_stored;
	status = qrt_mirror_open(&r.file, &r.input) ?: qrt_graph_create(&r.graph);
	if (!status) {
		r.graph->store = &r.store;
		status = qrt_mirror_check(&r.file, read_model(&r));
	}
	qrt_mirror_close(&r.file);
	if (!status)
		status = bind_weights(r.graph, weights, count);
	free(r.slots);
	if (status)
		qrt_graph_release(r.graph);
	else
		status = qrt_model_from_graph(context, r.graph, model);
	qrt_onnx_close_data(&r);
	if (path)
		qrt_input_close(&r.input);
	return status ? qrt_fail(status, "%s: %s", path ?: "the model", qrt_error_message()) :
			QRT_OK;
}

enum qrt_status qrt_model_load(struct qrt_context *context, const char *path,
			       const struct qrt_model_options *options, struct qrt_model **model)
{
	return path ? load(context, path, (struct qrt_input){ 0 }, NULL, 0, options, model) :
		      qrt_fail_null("path");
}

enum qrt_status qrt_model_load_bytes(struct qrt_context *context, const void *data, size_t size,
				     const struct qrt_model_options *options,
				     struct qrt_model **model)
{
	struct qrt_input file = { .data = (void *)data, .size = size };

	return data || !size ? load(context, NULL, file, NULL, 0, options, model) :
			       qrt_fail_null("data");
}

enum qrt_status qrt_model_load_bound(struct qrt_context *context, const void *data, size_t size,
				     const struct qrt_tensor *const weights[], size_t count,
				     struct qrt_model **model)
{
	struct qrt_input file = { .data = (void *)data, .size = size };

	return load(context, NULL, file, weights, count, NULL, model);
}
