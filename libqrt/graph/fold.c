// SPDX-License-Identifier: MIT
/* Folding at load: a node whose inputs are all constants is replaced by its results. */
#include <string.h>

#include "graph/plan.h"

/* A result may be this many times as large as the inputs, plus a little. Larger ones wait for a plan. */
#define MAX_GROWTH 16
#define SMALL_RESULT ((size_t)4 << 20)

static size_t bytes_of(const struct qrt_tensor *tensor)
{
	return qrt_tensor_get_count(tensor) * qrt_dtype_get_size(tensor->dtype);
}

static bool over_budget(struct qrt_planner *plan, const struct qrt_tensor *tensor)
{
	plan->over_budget |= bytes_of(tensor) > plan->fold_budget;
	return plan->over_budget;
}

enum qrt_status qrt_fold_output(struct qrt_planner *plan, int value,
				const struct qrt_tensor *described)
{
	enum qrt_status status = QRT_ERR_LIMIT;

	if (!over_budget(plan, described))
		status = qrt_graph_make_constant(plan->graph, value, described->dtype,
						 described->rank, described->shape);
	if (!status)
		memcpy(plan->graph->values[value].constant->strides, described->strides,
		       sizeof(described->strides));
	return status;
}

enum qrt_status qrt_fold_view(struct qrt_planner *plan, int value, int base,
			      const struct qrt_tensor *view)
{
	struct qrt_value *values = plan->graph->values;
	const struct qrt_tensor *whole = values[base].constant;

	if (over_budget(plan, view))
		return QRT_ERR_LIMIT;
	return qrt_tensor_view(whole,
			       ((char *)view->data - (char *)whole->data) /
				       (ptrdiff_t)qrt_dtype_get_size(whole->dtype),
			       view->rank, view->shape, view->strides, &values[value].constant);
}

static enum qrt_status take_constant(struct qrt_graph *graph, const struct qrt_node *node)
{
	const struct qrt_attribute *a = node->attribute_count == 1 ? node->attributes : NULL;
	struct qrt_value *out = &graph->values[node->outputs[0]];
	bool ints = a && a->kind == QRT_ATTRIBUTE_INTS;
	enum qrt_status status;

	if (a && a->kind == QRT_ATTRIBUTE_TENSOR) {
		out->constant = qrt_tensor_retain(graph->values[a->tensor].constant);
		out->four_bits = graph->values[a->tensor].four_bits;
		return QRT_OK;
	}
	if (!a || (!ints && a->kind != QRT_ATTRIBUTE_FLOATS) || !*a->name)
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"its value must be one dense tensor or list of numbers");
	/* value_ints and value_floats are lists; value_int and value_float are not. */
	status = qrt_graph_make_constant(graph, node->outputs[0], ints ? QRT_INT64 : QRT_FLOAT32,
					 a->count != 1 || a->name[strlen(a->name) - 1] == 's',
					 (int64_t[]){ a->count });
	if (!status && a->count)
		memcpy(out->constant->data, ints ? (const void *)a->ints : a->floats,
		       bytes_of(out->constant));
	return status;
}

/* @in_file is the size of all the file's constants. Without that bound, a chain would grow without end. */
static enum qrt_status fold(struct qrt_planner *plan, struct qrt_node *node, size_t in_file)
{
	struct qrt_graph *graph = plan->graph;
	bool constant = !node->op->factors;
	enum qrt_status status;
	size_t in_inputs = 0;

	plan->over_budget = false;
	for (size_t i = 0; i < node->input_count; i++) {
		const struct qrt_value *v;

		if (node->inputs[i] == QRT_NO_VALUE)
			continue;
		v = &graph->values[node->inputs[i]];
		if (v->four_bits && !(node->op->flags & QRT_TAKES_FOUR_BITS))
			return qrt_fail(QRT_ERR_UNSUPPORTED, "input %zu has a 4-bit type", i);
		constant &= !!v->constant;
		in_inputs += v->constant ? qrt_tensor_span(v->constant).size : 0;
	}
	if (!constant)
		return QRT_OK;

	plan->fold_budget = MAX_GROWTH * MIN(in_inputs, in_file) + SMALL_RESULT;
	status = node->op->lower ? qrt_planner_fold(plan, node) : take_constant(graph, node);
	for (size_t i = 0; i < node->output_count; i++) {
		struct qrt_value *v;

		if (node->outputs[i] == QRT_NO_VALUE)
			continue;
		v = &graph->values[node->outputs[i]];
		if (!status && v->users && !v->constant)
			status = qrt_fail(QRT_ERR_UNSUPPORTED,
					  "libqrt does not give its output %zu", i);
		if (plan->over_budget) {
			qrt_tensor_release(v->constant);
			v->constant = NULL;
		}
	}
	if (!status)
		qrt_graph_remove_node(graph, node);
	return plan->over_budget ? QRT_OK : status;
}

enum qrt_status qrt_graph_fold(struct qrt_graph *graph)
{
	struct qrt_planner plan = { .graph = graph };
	enum qrt_status status = QRT_OK;
	size_t in_file = 0;

	for (size_t i = 0; i < graph->value_count; i++)
		in_file += graph->values[i].constant ? bytes_of(graph->values[i].constant) : 0;
	for (size_t n = 0; n < graph->node_count && !status; n++) {
		status = qrt_node_blame(&graph->nodes[n], fold(&plan, &graph->nodes[n], in_file));
		status = qrt_store_end_round(graph->store, status);
	}
	return status;
}
