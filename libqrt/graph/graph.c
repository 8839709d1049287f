// SPDX-License-Identifier: MIT
/* Building a graph, and reading its nodes' attributes. */
#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "graph/plan.h"

#define MAX_ENTRIES (1 << 22)

enum qrt_status qrt_graph_create(struct qrt_graph **graph)
{
	*graph = calloc(1, sizeof(**graph));
	if (!*graph)
		return qrt_fail_memory(sizeof(**graph));
	(*graph)->small.pool = qrt_host_pool();
	/* These may stay empty, and C allows no arithmetic on a null pointer. */
	(*graph)->nodes = malloc(sizeof(struct qrt_node));
	(*graph)->inputs = malloc(sizeof(struct qrt_port));
	if ((*graph)->nodes && (*graph)->inputs)
		return QRT_OK;
	qrt_graph_release(*graph);
	*graph = NULL;
	return qrt_fail_memory(sizeof(struct qrt_node));
}

void qrt_graph_release(struct qrt_graph *graph)
{
	if (!graph)
		return;
	for (size_t i = 0; i < graph->value_count; i++)
		qrt_tensor_release(graph->values[i].constant);
	for (size_t i = 0; i < graph->node_count; i++)
		qrt_weights_release(graph->nodes[i].weights);
	free(graph->values);
	free(graph->nodes);
	free(graph->inputs);
	free(graph->outputs);
	qrt_slabs_release(&graph->small);
	free(graph);
}

void *qrt_graph_alloc(struct qrt_graph *graph, size_t count, size_t size)
{
	void *data;

	if (__builtin_mul_overflow(count, size, &size) || size > SIZE_MAX / 2)
		size = SIZE_MAX / 2;
	return qrt_slabs_take(&graph->small, size, &data) ? NULL : memset(data, 0, size);
}

char *qrt_graph_text(struct qrt_graph *graph, const char *text, size_t length)
{
	char *copy = qrt_graph_alloc(graph, length + 1, 1);

	return copy && length ? memcpy(copy, text, length) : copy;
}

/* Appends @entry to the array that @pointer points to. Its room is the next power of two. */
static enum qrt_status append(void *pointer, size_t *count, const void *entry, size_t size)
{
	char *array;

	if (*count == MAX_ENTRIES)
		return qrt_fail(QRT_ERR_LIMIT,
				"a model may have at most %d nodes and as many values",
				MAX_ENTRIES);
	memcpy(&array, pointer, sizeof(array));
	if (!(*count & (*count - 1))) {
		array = realloc(array, MAX(2 * *count, 1) * size);
		if (!array)
			return qrt_fail_memory(2 * *count * size);
		memcpy(pointer, &array, sizeof(array));
	}
	memcpy(array + (*count)++ * size, entry, size);
	return QRT_OK;
}

enum qrt_status qrt_graph_add_value(struct qrt_graph *graph, const char *name, int *value)
{
	struct qrt_value added = { .name = name, .producer = -1, .state = -1 };

	*value = (int)graph->value_count;
	return append(&graph->values, &graph->value_count, &added, sizeof(added));
}

enum qrt_status qrt_graph_add_node(struct qrt_graph *graph, const struct qrt_node *node)
{
	struct qrt_node added = *node;

	added.bias = QRT_NO_VALUE;
	added.residual = QRT_NO_VALUE;
	return append(&graph->nodes, &graph->node_count, &added, sizeof(added));
}

enum qrt_status qrt_graph_add_port(struct qrt_graph *graph, bool output,
				   const struct qrt_port *port)
{
	return append(output ? &graph->outputs : &graph->inputs,
		      output ? &graph->output_count : &graph->input_count, port, sizeof(*port));
}

/* Not from a pool, which would keep the memory after the weights have been converted. */
enum qrt_status qrt_graph_make_constant(struct qrt_graph *graph, int value, enum qrt_dtype dtype,
					size_t rank, const int64_t *shape)
{
	struct qrt_wrap_options options = { sizeof(options), .release = free };
	struct qrt_tensor *made = NULL, described;
	enum qrt_status status = qrt_tensor_describe(&described, dtype, rank, shape);
	size_t size;

	if (status)
		return status;
	size = qrt_tensor_get_count(&described) * qrt_dtype_get_size(dtype);
	options.owner = malloc(MAX(size, 1));
	if (!options.owner)
		return qrt_fail_memory(size);
	status = qrt_tensor_wrap(options.owner, dtype, rank, shape, &options, &made);
	if (status) {
		free(options.owner);
		return status;
	}
	qrt_tensor_release(graph->values[value].constant);
	graph->values[value].constant = made;
	return QRT_OK;
}

enum qrt_status qrt_graph_copy_constant(struct qrt_graph *graph, int value,
					const struct qrt_tensor *tensor)
{
	return qrt_graph_make_constant(graph, value, tensor->dtype, tensor->rank, tensor->shape) ?:
		       qrt_convert_tensor(graph->values[value].constant, tensor, false);
}

const struct qrt_attribute *qrt_node_attribute(const struct qrt_node *node, const char *name,
					       int kind)
{
	for (size_t i = 0; i < node->attribute_count; i++)
		if ((int)node->attributes[i].kind == kind &&
		    !strcmp(node->attributes[i].name, name))
			return &node->attributes[i];
	return NULL;
}

int64_t qrt_node_int(const struct qrt_node *node, const char *name, int64_t fallback)
{
	const struct qrt_attribute *a = qrt_node_attribute(node, name, QRT_ATTRIBUTE_INTS);

	return a && a->count ? a->ints[0] : fallback;
}

float qrt_node_float(const struct qrt_node *node, const char *name, float fallback)
{
	const struct qrt_attribute *a = qrt_node_attribute(node, name, QRT_ATTRIBUTE_FLOATS);

	return a && a->count ? a->floats[0] : fallback;
}

const char *qrt_node_text(const struct qrt_node *node, const char *name, const char *fallback)
{
	const struct qrt_attribute *a = qrt_node_attribute(node, name, QRT_ATTRIBUTE_TEXT);

	return a ? a->text : fallback;
}
