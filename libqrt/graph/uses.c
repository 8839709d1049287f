// SPDX-License-Identifier: MIT
/* Who uses each value, and what follows from that. */
#include <string.h>

#include "graph/passes.h"

static bool is_used(const struct qrt_graph *graph, const struct qrt_node *node)
{
	for (size_t i = 0; i < node->output_count; i++)
		if (node->outputs[i] != QRT_NO_VALUE && graph->values[node->outputs[i]].users)
			return true;
	return false;
}

void qrt_graph_remove_node(struct qrt_graph *graph, struct qrt_node *node)
{
	node->op = NULL;
	for (size_t i = 0; i < qrt_node_use_count(node); i++)
		qrt_graph_drop_use(graph, qrt_node_use(node, i));
}

void qrt_graph_drop_use(struct qrt_graph *graph, int value)
{
	struct qrt_value *v = value == QRT_NO_VALUE ? NULL : &graph->values[value];

	if (!v || --v->users)
		return;
	qrt_tensor_release(v->constant);
	v->constant = NULL;
}

void qrt_graph_compact(struct qrt_graph *graph)
{
	size_t kept = 0;

	for (size_t i = 0; i < graph->value_count; i++) {
		graph->values[i].users = 0;
		graph->values[i].producer = -1;
	}
	for (size_t i = 0; i < graph->output_count; i++)
		graph->values[graph->outputs[i].value].users++;
	for (size_t n = graph->node_count; n--;) {
		struct qrt_node *node = &graph->nodes[n];

		if (!is_used(graph, node))
			node->op = NULL;
		for (size_t i = 0; node->op && i < qrt_node_use_count(node); i++)
			if (qrt_node_use(node, i) != QRT_NO_VALUE)
				graph->values[qrt_node_use(node, i)].users++;
	}
	for (const struct qrt_node *node = graph->nodes; node < graph->nodes + graph->node_count;
	     node++) {
		if (!node->op) {
			qrt_weights_release(node->weights);
			continue;
		}
		for (size_t i = 0; i < node->output_count; i++)
			if (node->outputs[i] != QRT_NO_VALUE)
				graph->values[node->outputs[i]].producer = (int)kept;
		graph->nodes[kept++] = *node;
	}
	graph->node_count = kept;
}

/* What the users of a node's outputs ask of them, together. */
struct demand {
	bool sizing, narrow, exact, angle;
};

/*
 * A CNN keeps its images in bfloat16 even where a sum or a pool reads them, since they are most of
 * its memory traffic. The stream that a transformer adds to never comes from these.
 */
static bool makes_image(const struct qrt_node *node, const struct qrt_value *out)
{
	if (!strcmp(node->op->type, "Conv") && node->weights_rank == 4)
		return node->activation.fn || out->convolved;
	return !strcmp(node->op->type, "MaxPool") && out->convolved;
}

static struct demand settle_outputs(struct qrt_graph *graph, const struct qrt_node *node)
{
	struct demand all = { .narrow = true };

	for (size_t i = 0; i < node->output_count; i++) {
		struct qrt_value *out;

		if (node->outputs[i] == QRT_NO_VALUE)
			continue;
		out = &graph->values[node->outputs[i]];
		out->narrow = !out->sizing && (out->narrow || (!out->exact && !out->angle &&
							       makes_image(node, out)));
		all.sizing |= out->sizing;
		all.narrow &= out->narrow;
		all.exact |= out->exact;
		all.angle |= out->angle;
	}
	return all;
}

static void mark_use(struct qrt_value *v, const struct qrt_node *node, size_t index,
		     struct demand outputs)
{
	const struct qrt_operator *op = node->op;
	bool is_input = index < node->input_count, passes = op->flags & QRT_PASSES_ON;
	bool factor = is_input && qrt_mask_has(op->factors, index);

	if (op->flags & QRT_READS_NO_DATA)
		return;
	/* Rotary angles are a product of one term, which keeps float32 if its factors do. */
	v->angle |= !strcmp(op->type, "Sin") || !strcmp(op->type, "Cos") ||
		    (outputs.angle && !factor);
	factor &= !(outputs.exact || outputs.angle) || node->weights || strcmp(op->type, "MatMul");
	/* What a present is made from stays float32, since without a state it is an output. */
	if (v->producer >= 0 || v->constant)
		outputs.narrow &= !outputs.exact;
	v->sizing |= outputs.sizing || (is_input && qrt_mask_has(op->sizing, index));
	v->narrow &= factor || (passes && outputs.narrow);
	v->exact |= passes && outputs.exact;
	v->convolved |= factor && !strcmp(op->type, "Conv");
}

void qrt_graph_mark_uses(struct qrt_graph *graph)
{
	for (struct qrt_value *v = graph->values; v < graph->values + graph->value_count; v++) {
		v->last_user = v->producer;
		v->narrow = true;
	}
	/* A present is narrow only while a state holds it, which the planner sees to. */
	for (size_t i = 0; i < graph->output_count; i++) {
		struct qrt_value *v = &graph->values[graph->outputs[i].value];

		v->last_user = (int)graph->node_count;
		v->exact = true;
		v->narrow = v->state >= 0;
	}
	for (int n = (int)graph->node_count; n--;) {
		const struct qrt_node *node = &graph->nodes[n];
		struct demand outputs = settle_outputs(graph, node);

		for (size_t i = 0; i < qrt_node_use_count(node); i++) {
			int value = qrt_node_use(node, i);

			if (value == QRT_NO_VALUE)
				continue;
			graph->values[value].last_user = MAX(graph->values[value].last_user, n);
			mark_use(&graph->values[value], node, i, outputs);
		}
	}
}
