// SPDX-License-Identifier: MIT
/* From ONNX Runtime's nodes to a graph of ours, which needs nothing of theirs afterwards. */
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "graph/onnx.h"
#include "ort/ort.h"

struct builder {
	struct qrt_graph *graph;
	void *names; /* a search tree of struct named */
};

struct named {
	const char *name;
	int value;
};

static enum qrt_status copy_text(struct qrt_graph *graph, const char **text)
{
	*text = qrt_graph_text(graph, *text, strlen(*text));
	return *text ? QRT_OK : QRT_ERR_MEMORY;
}

/* Gives the element type as ONNX numbers it, and describes the memory, with no type if we have none. */
static enum qrt_status describe(const OrtValue *value, ONNXTensorElementDataType *type,
				struct qrt_tensor *tensor)
{
	OrtTensorTypeAndShapeInfo *info = NULL;
	int64_t shape[QRT_MAX_RANK];
	const void *data = NULL;
	size_t rank = 0;
	enum qrt_status status = ORT(GetTensorTypeAndShape, value, &info)      ?:
					 ORT(GetTensorElementType, info, type) ?:
					 ORT(GetDimensionsCount, info, &rank);

	if (!status && rank > QRT_MAX_RANK)
		status = qrt_fail(QRT_ERR_LIMIT, "a tensor has %zu axes; the limit is %d", rank,
				  QRT_MAX_RANK);
	if (!status)
		status = ORT(GetDimensions, info, shape, rank) ?: ORT(GetTensorData, value, &data);
	qrt_ort->ReleaseTensorTypeAndShapeInfo(info);
	if (!status)
		*tensor = qrt_tensor_dense_at((void *)data, qrt_onnx_dtype(*type), rank, shape);
	return status;
}

enum qrt_status qrt_ort_tensor(const OrtValue *value, struct qrt_tensor *tensor)
{
	ONNXTensorElementDataType type;

	return describe(value, &type, tensor) ?: qrt_onnx_check_type(type);
}

/* Two values share a byte, the first in its low half. */
static enum qrt_status read_four_bits(struct qrt_graph *graph, int value,
				      const struct qrt_tensor *packed, bool is_signed)
{
	enum qrt_status status = qrt_graph_make_constant(
		graph, value, is_signed ? QRT_INT8 : QRT_UINT8, packed->rank, packed->shape);
	struct qrt_value *v = &graph->values[value];
	size_t count = status ? 0 : qrt_tensor_get_count(v->constant);
	int sign = is_signed ? 8 : 0;

	v->four_bits = true;
	for (size_t i = 0; i < count; i++) {
		int code = ((const uint8_t *)packed->data)[i / 2] >> (i % 2 * 4) & 0xf;

		((int8_t *)v->constant->data)[i] = (int8_t)((code ^ sign) - sign);
	}
	return status;
}

static enum qrt_status read_constant(struct qrt_graph *graph, int value, const OrtValue *contents)
{
	ONNXTensorElementDataType type;
	struct qrt_tensor tensor;
	enum qrt_status status = describe(contents, &type, &tensor);

	if (status)
		return status;
	if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 ||
	    type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4)
		return read_four_bits(graph, value, &tensor,
				      type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4);
	if (tensor.dtype == QRT_FLOAT4_E2M1FN)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "the provider takes no float4");
	return qrt_onnx_check_type(type) ?: qrt_graph_copy_constant(graph, value, &tensor);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

/* The value for @info, which is NULL if it is left out. A new one is added, with any contents. */
static enum qrt_status find_value(struct builder *b, const OrtValueInfo *info, int *value)
{
	const OrtValue *contents = NULL;
	struct named key, *added, **found;
	enum qrt_status status;
	bool constant;

	*value = QRT_NO_VALUE;
	if (!info)
		return QRT_OK;
	status = ORT(GetValueInfoName, info, &key.name);
	if (status)
		return status;
	found = tfind(&key, &b->names, compare_names);
	if (found) {
		*value = (*found)->value;
		return QRT_OK;
	}

	added = qrt_graph_alloc(b->graph, 1, sizeof(*added));
	if (!added || copy_text(b->graph, &key.name))
		return QRT_ERR_MEMORY;
	status = qrt_graph_add_value(b->graph, key.name, value);
	*added = (struct named){ key.name, *value };
	if (!status && !tsearch(added, &b->names, compare_names))
		status = qrt_fail_memory(sizeof(*added));
	if (!status)
		status = ORT(ValueInfo_IsConstantInitializer, info, &constant);
	if (!status && constant)
		status = ORT(ValueInfo_GetInitializerValue, info, &contents);
	return status || !contents ? status : read_constant(b->graph, *value, contents);
}

static enum qrt_status find_values(struct builder *b, const OrtValueInfo **infos, size_t count,
				   int **values)
{
	enum qrt_status status = QRT_OK;

	*values = qrt_graph_alloc(b->graph, count + 1, sizeof(**values));
	if (!*values)
		return QRT_ERR_MEMORY;
	for (size_t i = 0; i < count && !status; i++)
		status = find_value(b, infos[i], &(*values)[i]);
	return status;
}

/* The bytes of an attribute, with a zero after them. */
static enum qrt_status read_bytes(struct qrt_graph *graph, const OrtOpAttr *theirs,
				  OrtOpAttrType type, void **data, size_t *size)
{
	/* This fails for want of room, and says how much is needed. */
	*size = 0;
	ORT(ReadOpAttr, theirs, type, NULL, 0, size);
	*data = qrt_graph_alloc(graph, *size + 1, 1);
	if (!*data)
		return QRT_ERR_MEMORY;
	return *size ? ORT(ReadOpAttr, theirs, type, *data, *size, size) : QRT_OK;
}

static enum qrt_status read_tensor(struct qrt_graph *graph, const OrtOpAttr *theirs,
				   struct qrt_attribute *ours)
{
	OrtValue *contents = NULL;
	enum qrt_status status =
		qrt_graph_add_value(graph, ours->name, &ours->tensor)		    ?:
			ORT(OpAttr_GetTensorAttributeAsOrtValue, theirs, &contents) ?:
			read_constant(graph, ours->tensor, contents);

	ours->kind = QRT_ATTRIBUTE_TENSOR;
	qrt_ort->ReleaseValue(contents);
	return status;
}

static enum qrt_status read_attribute(struct qrt_graph *graph, const OrtOpAttr *theirs,
				      struct qrt_attribute *ours)
{
	OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
	void *data = NULL;
	size_t size = 0;
	enum qrt_status status = ORT(OpAttr_GetName, theirs, &ours->name) ?:
					 copy_text(graph, &ours->name)	  ?:
					 ORT(OpAttr_GetType, theirs, &type);

	if (status)
		return status;
	switch (type) {
	case ORT_OP_ATTR_INT:
	case ORT_OP_ATTR_INTS:
		status = read_bytes(graph, theirs, type, &data, &size);
		ours->kind = QRT_ATTRIBUTE_INTS;
		ours->ints = data;
		ours->count = size / sizeof(*ours->ints);
		return status;
	case ORT_OP_ATTR_FLOAT:
	case ORT_OP_ATTR_FLOATS:
		status = read_bytes(graph, theirs, type, &data, &size);
		ours->kind = QRT_ATTRIBUTE_FLOATS;
		ours->floats = data;
		ours->count = size / sizeof(*ours->floats);
		return status;
	case ORT_OP_ATTR_STRING:
		status = read_bytes(graph, theirs, type, &data, &size);
		ours->kind = QRT_ATTRIBUTE_TEXT;
		ours->text = data;
		return status;
	case ORT_OP_ATTR_TENSOR:
		return read_tensor(graph, theirs, ours);
	default:
		return qrt_fail(QRT_ERR_UNSUPPORTED, "libqrt cannot take its attribute '%.100s'",
				ours->name);
	}
}

static enum qrt_status read_attributes(struct qrt_graph *graph, const OrtNode *theirs,
				       struct qrt_node *node)
{
	const OrtOpAttr **list = NULL;
	enum qrt_status status =
		ORT_LIST(graph, Node, Attributes, theirs, list, node->attribute_count);
	struct qrt_attribute *ours =
		qrt_graph_alloc(graph, node->attribute_count + 1, sizeof(*ours));

	if (!ours)
		return QRT_ERR_MEMORY;
	node->attributes = ours;
	for (size_t i = 0; !status && i < node->attribute_count; i++)
		status = read_attribute(graph, list[i], &ours[i]);
	return status;
}

/* The opset in which an operator last changed gives it the same meaning as the graph's does. */
static enum qrt_status read_type(struct qrt_graph *graph, const OrtNode *theirs,
				 struct qrt_node *node)
{
	const char *domain, *type;
	char full[256];
	enum qrt_status status = ORT(Node_GetDomain, theirs, &domain)		  ?:
					 ORT(Node_GetOperatorType, theirs, &type) ?:
					 ORT(Node_GetSinceVersion, theirs, &node->opset);

	if (status)
		return status;
	snprintf(full, sizeof(full), "%s.%s", domain, type);
	node->type = *domain && strcmp(domain, "ai.onnx") ? full : type;
	return copy_text(graph, &node->type);
}

static enum qrt_status read_node(struct builder *b, const OrtNode *theirs)
{
	const OrtValueInfo **inputs = NULL, **outputs = NULL;
	struct qrt_graph *graph = b->graph;
	struct qrt_node node = { 0 };
	enum qrt_status status = ORT(Node_GetName, theirs, &node.name) ?:
					 copy_text(graph, &node.name)  ?:
					 read_type(graph, theirs, &node);

	if (!status)
		status = ORT_LIST(graph, Node, Inputs, theirs, inputs, node.input_count);
	if (!status)
		status = ORT_LIST(graph, Node, Outputs, theirs, outputs, node.output_count);
	if (!status)
		status = find_values(b, inputs, node.input_count, &node.inputs);
	if (!status)
		status = find_values(b, outputs, node.output_count, &node.outputs);
	if (status)
		return status;
	if (!*node.name && node.output_count && node.outputs[0] != QRT_NO_VALUE)
		node.name = graph->values[node.outputs[0]].name;
	return read_attributes(graph, theirs, &node) ?: qrt_graph_add_node(graph, &node);
}

/* A rank that is not known reads as 0, so the shape is only a hint, and the port takes any. */
static enum qrt_status read_port_type(struct qrt_graph *graph, const OrtValueInfo *info,
				      struct qrt_model_port *port)
{
	static const char *const unnamed[QRT_MAX_RANK] = { [0 ... QRT_MAX_RANK - 1] = "" };
	int64_t *shape = qrt_graph_alloc(graph, QRT_MAX_RANK, sizeof(*shape));
	const OrtTensorTypeAndShapeInfo *tensor = NULL;
	ONNXTensorElementDataType number;
	const OrtTypeInfo *type = NULL;
	enum qrt_status status = shape ? ORT(GetValueInfoTypeInfo, info, &type) : QRT_ERR_MEMORY;

	if (!status && type)
		status = ORT(CastTypeInfoToTensorInfo, type, &tensor);
	if (status || !tensor)
		return status ?: qrt_fail(QRT_ERR_UNSUPPORTED, "'%.100s' is no tensor", port->name);
	status = ORT(GetTensorElementType, tensor, &number) ?:
			 qrt_onnx_check_type(number)	    ?:
			 ORT(GetDimensionsCount, tensor, &port->rank);
	if (status)
		return status;
	port->dtype = qrt_onnx_dtype(number);
	if (port->rank > QRT_MAX_RANK || port->dtype == QRT_FLOAT4_E2M1FN)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "'%.100s' is float4, or has over %d axes",
				port->name, QRT_MAX_RANK);
	port->flags = QRT_PORT_ANY_RANK;
	port->shape = shape;
	port->axis_names = unnamed;
	return ORT(GetDimensions, tensor, shape, port->rank);
}

static bool has_port(const struct qrt_graph *graph, int value)
{
	for (size_t i = 0; i < graph->input_count; i++)
		if (graph->inputs[i].value == value)
			return true;
	return false;
}

/* A constant, and an input that a node reads twice or leaves out, get no port. */
static enum qrt_status read_ports(struct builder *b, const OrtValueInfo **infos, size_t count,
				  bool output)
{
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; i < count && !status; i++) {
		struct qrt_port port = { .about.size = sizeof(port.about) };

		status = find_value(b, infos[i], &port.value);
		if (status || port.value == QRT_NO_VALUE ||
		    qrt_graph_constant(b->graph, port.value) || has_port(b->graph, port.value))
			continue;
		port.about.name = b->graph->values[port.value].name;
		status = read_port_type(b->graph, infos[i], &port.about) ?:
				 qrt_graph_add_port(b->graph, output, &port);
	}
	return status;
}

enum qrt_status qrt_ort_build(struct qrt_graph *graph, const OrtNode *ports,
			      const OrtNode *const nodes[], size_t count)
{
	const OrtValueInfo **inputs = NULL, **outputs = NULL;
	size_t input_count = 0, output_count = 0;
	enum qrt_status status = ORT_LIST(graph, Node, Inputs, ports, inputs, input_count);
	struct builder b = { .graph = graph };

	if (!status)
		status = ORT_LIST(graph, Node, Outputs, ports, outputs, output_count);
	for (size_t i = 0; i < count && !status; i++)
		status = read_node(&b, nodes[i]);
	if (!status)
		status = read_ports(&b, inputs, input_count, false) ?:
				 read_ports(&b, outputs, output_count, true);
	tdestroy(b.names, qrt_ort_keep);
	return status;
}
