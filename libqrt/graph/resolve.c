// SPDX-License-Identifier: MIT
/* Checks that a graph is whole, finds its operators, and orders its nodes. */
#include <stdlib.h>
#include <string.h>

#include "graph/passes.h"

/* In place of a producer. */
#define GIVEN (-2)
/* A message has no room for more names than this. */
#define MAX_NAMED 128

enum qrt_status qrt_node_blame(const struct qrt_node *node, enum qrt_status status)
{
	if (!status || status == QRT_ERR_INTERRUPTED)
		return status;
	return qrt_fail(status, "node '%.200s' (%.100s): %s", node->name, node->type,
			qrt_error_message());
}

static bool has_any_opset(const char *type)
{
	for (int opset = 1; opset <= UINT8_MAX; opset++)
		if (qrt_operator_find(type, opset))
			return true;
	return false;
}

static enum qrt_status find_operators(struct qrt_graph *graph)
{
	const char *named[MAX_NAMED];
	size_t missing = 0;

	for (struct qrt_node *node = graph->nodes; node < graph->nodes + graph->node_count;
	     node++) {
		size_t i = 0;

		node->op = qrt_operator_find(node->type, node->opset);
		while (!node->op && i < missing && strcmp(named[i], node->type))
			i++;
		if (node->op || i < missing || missing == MAX_NAMED)
			continue;
		qrt_error_set("%s %.100s",
			      missing ? qrt_error_message() : "libqrt lacks these operators:",
			      node->type);
		if (has_any_opset(node->type))
			qrt_error_set("%s(opset %d)", qrt_error_message(), node->opset);
		named[missing++] = node->type;
	}
	return missing ? QRT_ERR_UNSUPPORTED : QRT_OK;
}

static enum qrt_status check_counts(struct qrt_node *node)
{
	const struct qrt_operator *op = node->op;

	while (node->input_count && node->inputs[node->input_count - 1] == QRT_NO_VALUE)
		node->input_count--;
	while (node->output_count && node->outputs[node->output_count - 1] == QRT_NO_VALUE)
		node->output_count--;
	for (size_t i = 0; i < (op->max_inputs == QRT_ANY_COUNT ? node->input_count : 0); i++)
		if (node->inputs[i] == QRT_NO_VALUE)
			return qrt_fail(QRT_ERR_FORMAT, "input %zu is left out", i);
	for (size_t i = 0; i < op->min_inputs; i++)
		if (qrt_node_input(node, i) == QRT_NO_VALUE)
			return qrt_fail(QRT_ERR_FORMAT, "input %zu is left out", i);
	if (op->max_inputs != QRT_ANY_COUNT && node->input_count > op->max_inputs)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "it has %zu inputs, and libqrt takes %d",
				node->input_count, op->max_inputs);
	if (op->max_outputs != QRT_ANY_COUNT && node->output_count > op->max_outputs)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "it has %zu outputs, and libqrt gives %d",
				node->output_count, op->max_outputs);
	return QRT_OK;
}

static enum qrt_status define(struct qrt_graph *graph, int value, int producer)
{
	struct qrt_value *v = &graph->values[value];

	if (v->constant || v->producer != -1)
		return qrt_fail(QRT_ERR_FORMAT, "the value '%.200s' is made twice", v->name);
	v->producer = producer;
	return QRT_OK;
}

static enum qrt_status check_defined(const struct qrt_graph *graph, int value)
{
	if (value == QRT_NO_VALUE || graph->values[value].constant ||
	    graph->values[value].producer != -1)
		return QRT_OK;
	return qrt_fail(QRT_ERR_FORMAT, "nothing makes the value '%.200s'",
			graph->values[value].name);
}

static enum qrt_status define_all(struct qrt_graph *graph)
{
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; i < graph->input_count && !status; i++)
		status = define(graph, graph->inputs[i].value, GIVEN);
	for (size_t n = 0; n < graph->node_count && !status; n++) {
		struct qrt_node *node = &graph->nodes[n];

		status = check_counts(node);
		for (size_t i = 0; i < node->output_count && !status; i++)
			if (node->outputs[i] != QRT_NO_VALUE)
				status = define(graph, node->outputs[i], (int)n);
		qrt_node_blame(node, status);
	}
	for (size_t i = 0; i < graph->output_count && !status; i++)
		status = check_defined(graph, graph->outputs[i].value);
	return status;
}

struct visit {
	int caller; /* the node that waits for this one, or -1 */
	size_t next; /* input to look at */
	enum {
		UNSEEN,
		WAITING,
		PLACED
	} stage;
};

/* Places @first after all that it depends on. The stack is in @visits, so any depth will do. */
static enum qrt_status place(const struct qrt_graph *graph, int first, struct visit *visits,
			     struct qrt_node **end)
{
	visits[first] = (struct visit){ .caller = -1, .stage = WAITING };
	for (int at = first; at >= 0;) {
		const struct qrt_node *node = &graph->nodes[at];
		int value = qrt_node_input(node, visits[at].next), producer;

		if (visits[at].next++ == node->input_count) {
			*(*end)++ = *node;
			visits[at].stage = PLACED;
			at = visits[at].caller;
			continue;
		}
		if (check_defined(graph, value))
			return qrt_node_blame(node, QRT_ERR_FORMAT);
		producer = value == QRT_NO_VALUE ? -1 : graph->values[value].producer;
		if (producer < 0 || visits[producer].stage == PLACED)
			continue;
		if (visits[producer].stage == WAITING)
			return qrt_fail(QRT_ERR_FORMAT,
					"the graph has a cycle through the value '%.200s'",
					graph->values[value].name);
		visits[producer] = (struct visit){ .caller = at, .stage = WAITING };
		at = producer;
	}
	return QRT_OK;
}

static enum qrt_status sort(struct qrt_graph *graph)
{
	struct qrt_node *sorted = calloc(graph->node_count + 1, sizeof(*sorted)), *end = sorted;
	struct visit *visits = calloc(graph->node_count + 1, sizeof(*visits));
	enum qrt_status status = QRT_OK;

	if (!sorted || !visits)
		status = qrt_fail_memory(graph->node_count * sizeof(*sorted));
	for (size_t n = 0; n < graph->node_count && !status; n++)
		if (visits[n].stage == UNSEEN)
			status = place(graph, (int)n, visits, &end);
	if (!status && graph->node_count)
		memcpy(graph->nodes, sorted, graph->node_count * sizeof(*sorted));
	free(sorted);
	free(visits);
	return status;
}

enum qrt_status qrt_graph_resolve(struct qrt_graph *graph)
{
	enum qrt_status status = find_operators(graph);

	if (!status)
		status = define_all(graph);
	return status ? status : sort(graph);
}
