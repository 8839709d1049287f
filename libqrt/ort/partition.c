// SPDX-License-Identifier: MIT
/*
 * Which nodes to claim, and in what groups.
 *
 * An operator refuses a type or an attribute only as it meets it, and by then the runtime could not
 * take the node back. So each node is first tried alone, as a model of its own.
 *
 * The nodes then fall into stages, which take turns: the even ones are the runtime's, and each odd
 * one is a group of ours. No path can leave a group and come back to it.
 */
#include <limits.h>
#include <search.h>

#include "graph/model.h"
#include "ort/ort.h"

/* In a trial, the size of an axis that the file leaves open. */
#define TRIAL_SIZE 8

struct placed {
	bool ours;
	bool multiplies;
	bool from_constants; /* all its inputs are, as when it dequantises weights */
	int stage;
	int first_use; /* the earliest stage among its users */
	size_t *sources, source_count; /* the numbers of the nodes that make its inputs */
};

struct producer {
	const OrtValueInfo *value;
	size_t node;
};

struct partition {
	struct qrt_provider *provider;
	struct qrt_graph *memory; /* holds the lists */
	const OrtNode **nodes; /* each comes after those that it depends on */
	struct placed *placed; /* for each of them */
	size_t count;
	/* A search tree of struct producer. Version 1.23's own search crashes at an omitted output. */
	void *producers;
	const OrtNode *parent; /* of which this graph is a branch or a body, if any */
};

/* Whether the inputs have known ranks. One that is unknown cannot be told from a scalar's. */
static bool can_try(const struct qrt_graph *graph)
{
	for (size_t i = 0; i < graph->input_count; i++)
		if (!graph->inputs[i].about.rank)
			return false;
	return true;
}

static enum qrt_status run_on_zeros(struct qrt_model *model)
{
	static const uint64_t zero;
	struct qrt_graph *graph = model->graph;
	size_t inputs = graph->input_count, count = inputs + graph->output_count;
	struct qrt_tensor **tensors = qrt_graph_alloc(graph, count + 1, sizeof(void *));
	struct qrt_tensor *views = qrt_graph_alloc(graph, inputs + 1, sizeof(*views));
	enum qrt_status status;

	if (!tensors || !views)
		return QRT_ERR_MEMORY;
	for (size_t i = 0; i < inputs; i++) {
		const struct qrt_model_port *port = &graph->inputs[i].about;

		tensors[i] = &views[i];
		views[i] = (struct qrt_tensor){ .data = (void *)&zero,
						.dtype = port->dtype,
						.rank = port->rank };
		for (size_t axis = 0; axis < port->rank; axis++)
			views[i].shape[axis] = port->shape[axis] < 0 ? TRIAL_SIZE :
								       port->shape[axis];
	}
	status = qrt_model_run(model, (const struct qrt_tensor *const *)tensors, NULL,
			       tensors + inputs);
	for (size_t i = inputs; i < count; i++)
		qrt_tensor_release(tensors[i]);
	return status;
}

static bool has_float64(const struct qrt_graph *graph)
{
	for (size_t i = 0; i < graph->input_count; i++)
		if (graph->inputs[i].about.dtype == QRT_FLOAT64)
			return true;
	return false;
}

static enum qrt_status try_model(struct qrt_model *model, bool *multiplies)
{
	const struct qrt_graph *graph = model->graph;
	enum qrt_status status = can_try(graph) ? run_on_zeros(model) : QRT_ERR_SHAPE;

	for (size_t i = 0; i < graph->node_count; i++)
		*multiplies |= graph->nodes[i].op->factors || graph->nodes[i].weights;
	*multiplies |= model->report.multiply_adds > 0;
	if (status != QRT_ERR_SHAPE && status != QRT_ERR_ARGUMENT && status != QRT_ERR_LIMIT)
		return status;
	/* The made-up inputs do not suit the node, which proves nothing. */
	if (has_float64(graph))
		return qrt_fail(QRT_ERR_UNSUPPORTED, "it takes float64, and could not be tried");
	return QRT_OK;
}

/* Fails only if the device or the host does. */
static enum qrt_status try_node(struct qrt_provider *provider, const OrtNode *node,
				struct placed *placed)
{
	const char *name = "", *type = "";
	struct qrt_model *model = NULL;
	struct qrt_graph *graph;
	enum qrt_status status = qrt_graph_create(&graph) ?: qrt_ort_build(graph, node, &node, 1);

	if (status)
		qrt_graph_release(graph);
	else
		status = qrt_model_from_graph(provider->context, graph, &model);
	if (!status) {
		placed->from_constants = !model->graph->input_count;
		status = try_model(model, &placed->multiplies);
	}
	qrt_model_release(model);

	placed->ours = !status;
	if (!status || status == QRT_ERR_MEMORY || status == QRT_ERR_DEVICE ||
	    status == QRT_ERR_NO_DEVICE)
		return status;
	status = ORT(Node_GetName, node, &name) ?: ORT(Node_GetOperatorType, node, &type);
	qrt_error_set("qrt leaves %.100s '%.200s': %s", type, name, qrt_error_message());
	qrt_ort_log(provider, ORT_LOGGING_LEVEL_INFO);
	return status;
}

static int compare_values(const void *a, const void *b)
{
	uintptr_t first = (uintptr_t)((const struct producer *)a)->value;
	uintptr_t second = (uintptr_t)((const struct producer *)b)->value;

	return (first > second) - (first < second);
}

static void add_sources(struct partition *p, struct placed *placed, const OrtValueInfo **inputs,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct producer key = { .value = inputs[i] };
		struct producer **found = tfind(&key, &p->producers, compare_values);

		if (found)
			placed->sources[placed->source_count++] = (*found)->node;
	}
}

/* A node that holds a graph, such as a Loop, also has the inputs which that graph reads. */
static enum qrt_status find_sources(struct partition *p, const OrtNode *node, struct placed *placed)
{
	const OrtValueInfo **inputs = NULL, **implicit = NULL;
	size_t count = 0, more = 0;
	enum qrt_status status = ORT_LIST(p->memory, Node, Inputs, node, inputs, count);

	if (!status)
		status = ORT_LIST(p->memory, Node, ImplicitInputs, node, implicit, more);
	if (status)
		return status;
	placed->sources = qrt_graph_alloc(p->memory, count + more + 1, sizeof(*placed->sources));
	if (!placed->sources)
		return QRT_ERR_MEMORY;
	add_sources(p, placed, inputs, count);
	add_sources(p, placed, implicit, more);
	return QRT_OK;
}

static enum qrt_status note_outputs(struct partition *p, size_t node)
{
	const OrtValueInfo **outputs = NULL;
	size_t count = 0;
	enum qrt_status status = ORT_LIST(p->memory, Node, Outputs, p->nodes[node], outputs, count);
	struct producer *entries = qrt_graph_alloc(p->memory, count + 1, sizeof(*entries));

	if (!entries)
		return QRT_ERR_MEMORY;
	for (size_t i = 0; i < count && !status; i++) {
		entries[i] = (struct producer){ outputs[i], node };
		if (outputs[i] && !tsearch(&entries[i], &p->producers, compare_values))
			status = qrt_fail_memory(sizeof(*entries));
	}
	return status;
}

static enum qrt_status list_nodes(struct partition *p, const OrtGraph *graph)
{
	enum qrt_status status = ORT_LIST(p->memory, Graph, Nodes, graph, p->nodes, p->count);

	p->placed = qrt_graph_alloc(p->memory, p->count + 1, sizeof(*p->placed));
	if (!p->placed)
		return QRT_ERR_MEMORY;
	for (size_t i = 0; i < p->count && !status; i++)
		status = find_sources(p, p->nodes[i], &p->placed[i]) ?: note_outputs(p, i);
	return status ?: ORT(Graph_GetParentNode, graph, &p->parent);
}

/* Gives the last stage. */
static int set_stages(struct partition *p)
{
	int last = 0;

	for (size_t i = 0; i < p->count; i++) {
		struct placed *node = &p->placed[i];

		for (size_t j = 0; j < node->source_count; j++)
			node->stage = MAX(node->stage, p->placed[node->sources[j]].stage);
		node->stage += node->stage % 2 != node->ours;
		node->first_use = INT_MAX;
		last = MAX(last, node->stage);
	}
	/* Weights should be constants in the group that uses them, and not the first group's outputs. */
	for (size_t i = p->count; i--;) {
		struct placed *node = &p->placed[i];

		if (node->ours && node->from_constants && node->first_use != INT_MAX)
			node->stage = node->first_use - !(node->first_use % 2);
		for (size_t j = 0; j < node->source_count; j++) {
			struct placed *source = &p->placed[node->sources[j]];

			source->first_use = MIN(source->first_use, node->stage);
		}
	}
	return last;
}

/* A part of a graph that has no product is not worth the copies at its edges. */
static enum qrt_status claim_stage(struct partition *p, int stage, const OrtNode **members,
				   OrtEpGraphSupportInfo *support)
{
	OrtNodeFusionOptions options = { QRT_ORT_API_VERSION, .drop_constant_initializers = true };
	bool multiplies = false;
	size_t count = 0;

	for (size_t i = 0; i < p->count; i++) {
		if (p->placed[i].stage != stage)
			continue;
		members[count++] = p->nodes[i];
		multiplies |= p->placed[i].multiplies;
	}
	/* Where one graph alone can have groups, a branch with no product must not be that one. */
	if (!multiplies && (count < p->count || p->parent || !qrt_ort_names_groups_apart))
		return QRT_OK;
	p->provider->has_claimed = true;
	qrt_error_set("qrt takes %zu of the %zu nodes as one group", count, p->count);
	qrt_ort_log(p->provider, ORT_LOGGING_LEVEL_INFO);
	return ORT(GetEpApi()->EpGraphSupportInfo_AddNodesToFuse, support, members, count,
		   &options);
}

static enum qrt_status claim(struct partition *p, OrtEpGraphSupportInfo *support)
{
	const OrtNode **members = qrt_graph_alloc(p->memory, p->count + 1, sizeof(void *));
	enum qrt_status status = members ? QRT_OK : QRT_ERR_MEMORY;

	for (size_t i = 0; i < p->count && !status; i++) {
		struct placed *placed = &p->placed[i];
		const char *owner = NULL;

		status = ORT(Node_GetEpName, p->nodes[i], &owner);
		/* A provider that comes before us may have taken it. */
		if (!status && !(owner && *owner))
			status = try_node(p->provider, p->nodes[i], placed);
	}
	for (int stage = 1, last = status ? 0 : set_stages(p); stage <= last && !status; stage += 2)
		status = claim_stage(p, stage, members, support);
	return status;
}

enum qrt_status qrt_ort_claim(struct qrt_provider *provider, const OrtGraph *graph,
			      OrtEpGraphSupportInfo *support)
{
	struct partition p = { .provider = provider };
	enum qrt_status status = qrt_graph_create(&p.memory) ?: list_nodes(&p, graph);

	if (!status && (!provider->has_claimed || qrt_ort_names_groups_apart))
		status = claim(&p, support);
	tdestroy(p.producers, qrt_ort_keep);
	qrt_graph_release(p.memory);
	return status;
}
