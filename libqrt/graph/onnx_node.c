// SPDX-License-Identifier: MIT
/* The nodes of an ONNX graph, and its inputs and outputs. */
#include <stdio.h>
#include <string.h>

#include "graph/onnx.h"
#include "graph/operator.h"

enum {
	NODE_INPUT = 1,
	NODE_OUTPUT = 2,
	NODE_NAME = 3,
	NODE_TYPE = 4,
	NODE_ATTRIBUTE = 5,
	NODE_DOMAIN = 7,
	ATTRIBUTE_NAME = 1,
	ATTRIBUTE_FLOAT = 2,
	ATTRIBUTE_INT = 3,
	ATTRIBUTE_TEXT = 4,
	ATTRIBUTE_TENSOR = 5,
	ATTRIBUTE_GRAPH = 6,
	ATTRIBUTE_FLOATS = 7,
	ATTRIBUTE_INTS = 8,
	ATTRIBUTE_GRAPHS = 11,
	ATTRIBUTE_TYPE = 20, /* the number of the field that is used, less one */
	PORT_NAME = 1,
	PORT_TYPE = 2,
	TYPE_TENSOR = 1,
	TENSOR_ELEMENT = 1,
	TENSOR_SHAPE = 2,
	SHAPE_AXIS = 1,
	AXIS_SIZE = 1,
	AXIS_NAME = 2,
};

/* A writer may leave out a single number that is zero. */
static enum qrt_status read_numbers(struct qrt_onnx *r, const struct qrt_pb_message *m, int field,
				    struct qrt_attribute *a)
{
	bool single = field == ATTRIBUTE_INT || field == ATTRIBUTE_FLOAT;
	bool ints = field == ATTRIBUTE_INT || field == ATTRIBUTE_INTS;
	void *values;

	a->kind = ints ? QRT_ATTRIBUTE_INTS : QRT_ATTRIBUTE_FLOATS;
	a->count = single ? 1 : m->count[field];
	values =
		qrt_graph_alloc(r->graph, MAX(a->count, 1), ints ? sizeof(int64_t) : sizeof(float));
	if (!values)
		return QRT_ERR_MEMORY;
	if (ints) {
		qrt_pb_get_numbers(m, field, values, sizeof(int64_t), a->count);
		a->ints = values;
		return QRT_OK;
	}
	a->floats = values;
	return qrt_onnx_copy(r, m, field, values, a->count * sizeof(float), QRT_FLOAT32);
}

static enum qrt_status read_attribute(struct qrt_onnx *r, struct qrt_pb_bytes bytes,
				      const struct qrt_node *node, struct qrt_attribute *a)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[ATTRIBUTE_NAME] = QRT_PB_ITEM,	   [ATTRIBUTE_FLOAT] = QRT_PB_FLOATS,
		[ATTRIBUTE_INT] = QRT_PB_NUMBER,   [ATTRIBUTE_TEXT] = QRT_PB_ITEM,
		[ATTRIBUTE_TENSOR] = QRT_PB_ITEM,  [ATTRIBUTE_FLOATS] = QRT_PB_FLOATS,
		[ATTRIBUTE_INTS] = QRT_PB_NUMBERS, [ATTRIBUTE_TYPE] = QRT_PB_NUMBER,
	};
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m) ?:
					 qrt_onnx_text(r, m.last[ATTRIBUTE_NAME].payload, &a->name);
	uint64_t field = m.last[ATTRIBUTE_TYPE].value + 1;
	struct qrt_pb_bytes text = m.last[ATTRIBUTE_TEXT].payload;

	if (status)
		return status;
	a->tensor = QRT_NO_VALUE;
	a->kind = QRT_ATTRIBUTE_OTHER;
	switch (field) {
	case 1:
		return qrt_fail(QRT_ERR_FORMAT, "the attribute '%s' has no type", a->name);
	case ATTRIBUTE_FLOAT:
	case ATTRIBUTE_INT:
	case ATTRIBUTE_FLOATS:
	case ATTRIBUTE_INTS:
		return read_numbers(r, &m, field, a);
	case ATTRIBUTE_TEXT:
		/* Some operators from outside the standard keep binary data here. */
		qrt_mirror_fetch(&r->file, text.at, qrt_pb_length(text));
		if (text.at && memchr(text.at, 0, qrt_pb_length(text)))
			return QRT_OK;
		a->kind = QRT_ATTRIBUTE_TEXT;
		return qrt_onnx_text(r, text, &a->text);
	case ATTRIBUTE_TENSOR:
		a->kind = QRT_ATTRIBUTE_TENSOR;
		return qrt_graph_add_value(r->graph, a->name, &a->tensor) ?:
			       qrt_onnx_read_tensor(r, m.last[field].payload, a->tensor);
	case ATTRIBUTE_GRAPH:
	case ATTRIBUTE_GRAPHS:
		/* An operator that we lack is refused later, together with the others. */
		if (qrt_operator_find(node->type, node->opset))
			return qrt_fail(QRT_ERR_FORMAT,
					"it holds a nested graph, but %s takes none", node->type);
		return QRT_OK;
	default:
		return QRT_OK;
	}
}

static enum qrt_status read_attributes(struct qrt_onnx *r, const struct qrt_pb_message *m,
				       struct qrt_node *node)
{
	size_t count = m->count[NODE_ATTRIBUTE];
	struct qrt_attribute *list = qrt_graph_alloc(r->graph, MAX(count, 1), sizeof(*list));
	enum qrt_status status = list ? QRT_OK : QRT_ERR_MEMORY;
	struct qrt_pb_bytes rest = m->all;
	struct qrt_pb_field f;

	node->attributes = list;
	while (!status && node->attribute_count < count && qrt_pb_find(&rest, NODE_ATTRIBUTE, &f))
		status = read_attribute(r, f.payload, node, &list[node->attribute_count++]);
	return status;
}

static enum qrt_status read_values(struct qrt_onnx *r, const struct qrt_pb_message *m, int field,
				   int **values, size_t *count)
{
	struct qrt_pb_bytes rest = m->all;
	enum qrt_status status = QRT_OK;
	struct qrt_pb_field f;

	*values = qrt_graph_alloc(r->graph, MAX(m->count[field], 1), sizeof(**values));
	if (!*values)
		return QRT_ERR_MEMORY;
	while (!status && *count < m->count[field] && qrt_pb_find(&rest, field, &f))
		status = qrt_onnx_value(r, f.payload, &(*values)[(*count)++]);
	return status;
}

/* Gives the node its operator's full name, and the opset of that domain. */
static enum qrt_status read_type(struct qrt_onnx *r, const struct qrt_pb_message *m,
				 struct qrt_node *node)
{
	const char *domain;
	enum qrt_status status = qrt_onnx_text(r, m->last[NODE_TYPE].payload, &node->type) ?:
					 qrt_onnx_text(r, m->last[NODE_DOMAIN].payload, &domain);
	size_t size;
	char *full;

	if (status)
		return status;
	if (!*node->type)
		return qrt_fail(QRT_ERR_FORMAT, "it names no operator");
	if (!strcmp(domain, "ai.onnx"))
		domain = "";
	for (size_t i = 0; i < r->domain_count; i++)
		if (!strcmp(r->domains[i].name, domain))
			node->opset = r->domains[i].opset;
	if (!*domain)
		return node->opset ? QRT_OK :
				     qrt_fail(QRT_ERR_FORMAT, "the file imports no opset for it");

	size = strlen(domain) + strlen(node->type) + 2;
	full = qrt_graph_alloc(r->graph, size, 1);
	if (!full)
		return QRT_ERR_MEMORY;
	snprintf(full, size, "%s.%s", domain, node->type);
	node->type = full;
	return QRT_OK;
}

enum qrt_status qrt_onnx_read_node(struct qrt_onnx *r, struct qrt_pb_bytes bytes)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[NODE_INPUT] = QRT_PB_ITEMS,	 [NODE_OUTPUT] = QRT_PB_ITEMS,
		[NODE_NAME] = QRT_PB_ITEM,	 [NODE_TYPE] = QRT_PB_ITEM,
		[NODE_ATTRIBUTE] = QRT_PB_ITEMS, [NODE_DOMAIN] = QRT_PB_ITEM,
	};
	struct qrt_node node = { 0 };
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m) ?:
					 qrt_onnx_text(r, m.last[NODE_NAME].payload, &node.name);

	if (!status)
		status = read_values(r, &m, NODE_INPUT, &node.inputs, &node.input_count);
	if (!status)
		status = read_values(r, &m, NODE_OUTPUT, &node.outputs, &node.output_count);
	if (status)
		return status;
	/* Reports and messages need a name, and ONNX does not. */
	if (!*node.name && node.output_count && node.outputs[0] != QRT_NO_VALUE)
		node.name = r->graph->values[node.outputs[0]].name;
	status = read_type(r, &m, &node) ?: read_attributes(r, &m, &node);
	if (status)
		return qrt_fail(status, "node '%s': %s", node.name, qrt_error_message());
	return qrt_graph_add_node(r->graph, &node);
}

static enum qrt_status read_shape(struct qrt_onnx *r, struct qrt_pb_bytes bytes,
				  struct qrt_model_port *port)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = { [SHAPE_AXIS] = QRT_PB_ITEMS };
	static const enum qrt_pb_form axis_schema[QRT_PB_MAX_FIELDS] = {
		[AXIS_SIZE] = QRT_PB_NUMBER,
		[AXIS_NAME] = QRT_PB_ITEM,
	};
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m);
	size_t rank = m.count[SHAPE_AXIS];
	struct qrt_pb_field f;
	const char **names;
	int64_t *shape;

	if (status)
		return status;
	if (rank > QRT_MAX_RANK)
		return qrt_fail(QRT_ERR_LIMIT, "it has %zu axes; the limit is %d", rank,
				QRT_MAX_RANK);
	port->shape = shape = qrt_graph_alloc(r->graph, MAX(rank, 1), sizeof(*shape));
	port->axis_names = names = qrt_graph_alloc(r->graph, MAX(rank, 1), sizeof(*names));
	if (!shape || !names)
		return QRT_ERR_MEMORY;
	for (; !status && port->rank < rank && qrt_pb_find(&bytes, SHAPE_AXIS, &f); port->rank++) {
		status = qrt_onnx_open(r, f.payload, axis_schema, &m) ?:
				 qrt_onnx_text(r, m.last[AXIS_NAME].payload, &names[port->rank]);
		shape[port->rank] = m.count[AXIS_SIZE] ? MAX((int64_t)m.last[AXIS_SIZE].value, -1) :
							 -1;
	}
	return status;
}

static enum qrt_status read_port_type(struct qrt_onnx *r, struct qrt_pb_bytes bytes,
				      struct qrt_model_port *port)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = { [TYPE_TENSOR] = QRT_PB_ITEM };
	static const enum qrt_pb_form tensor_schema[QRT_PB_MAX_FIELDS] = {
		[TENSOR_ELEMENT] = QRT_PB_NUMBER,
		[TENSOR_SHAPE] = QRT_PB_ITEM,
	};
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m);

	if (status)
		return status;
	if (!m.count[TYPE_TENSOR])
		return qrt_fail(
			QRT_ERR_UNSUPPORTED,
			"its type is not a tensor; sequences, maps and optionals are not supported");
	status = qrt_onnx_open(r, m.last[TYPE_TENSOR].payload, tensor_schema, &m) ?:
			 qrt_onnx_check_type(m.last[TENSOR_ELEMENT].value);
	if (status)
		return status;
	port->dtype = qrt_onnx_dtype(m.last[TENSOR_ELEMENT].value);
	port->flags = m.count[TENSOR_SHAPE] ? 0 : QRT_PORT_ANY_RANK;
	return read_shape(r, m.last[TENSOR_SHAPE].payload, port);
}

enum qrt_status qrt_onnx_read_port(struct qrt_onnx *r, struct qrt_pb_bytes bytes, bool output)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[PORT_NAME] = QRT_PB_ITEM,
		[PORT_TYPE] = QRT_PB_ITEM,
	};
	struct qrt_port port = { .about.size = sizeof(port.about) };
	const char *kind = output ? "output" : "input";
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m) ?:
					 qrt_onnx_value(r, m.last[PORT_NAME].payload, &port.value);

	if (status)
		return status;
	if (port.value == QRT_NO_VALUE)
		return qrt_fail(QRT_ERR_FORMAT, "an %s has no name", kind);
	if (!output && r->graph->values[port.value].constant)
		return QRT_OK;
	port.about.name = r->graph->values[port.value].name;
	if (m.count[PORT_TYPE])
		status = read_port_type(r, m.last[PORT_TYPE].payload, &port.about);
	else
		status = qrt_fail(QRT_ERR_FORMAT, "it has no type");
	if (status)
		return qrt_fail(status, "%s '%s': %s", kind, port.about.name, qrt_error_message());
	return qrt_graph_add_port(r->graph, output, &port);
}
