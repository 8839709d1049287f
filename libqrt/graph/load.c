// SPDX-License-Identifier: MIT
/* From a graph to a model. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "graph/model.h"

/* A table with this many elements, that only Gather reads, is kept in bfloat16 as weights are. */
#define LARGE_TABLE (1 << 22)
/* Weights of this many bytes are converted first, while little else is in memory. */
#define HUGE_WEIGHTS ((size_t)32 << 20)

static enum qrt_status widen_constants(struct qrt_graph *graph)
{
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; i < graph->value_count && !status; i++) {
		struct qrt_tensor *narrow = graph->values[i].constant;

		if (!narrow || qrt_inner_dtype(narrow->dtype) == narrow->dtype)
			continue;
		graph->values[i].constant = NULL;
		status = qrt_graph_make_constant(graph, (int)i, QRT_FLOAT32, narrow->rank,
						 narrow->shape);
		if (!status)
			status = qrt_convert_tensor(graph->values[i].constant, narrow, false);
		qrt_tensor_release(narrow);
	}
	return status;
}

static bool has_huge_weights(const struct qrt_graph *graph, const struct qrt_node *node)
{
	int value = qrt_node_input(node, 1);
	const struct qrt_tensor *w = value == QRT_NO_VALUE ? NULL : graph->values[value].constant;

	return w && qrt_tensor_span(w).size >= HUGE_WEIGHTS;
}

static enum qrt_status prepare_nodes(struct qrt_model *model, bool huge)
{
	struct qrt_graph *graph = model->graph;
	enum qrt_status status = QRT_OK;

	for (struct qrt_node *node = graph->nodes;
	     node < graph->nodes + graph->node_count && !status; node++) {
		if (!node->op->prepare || node->weights || has_huge_weights(graph, node) != huge)
			continue;
		status = node->op->prepare(graph, node, model->context, &model->weights);
		status = qrt_store_end_round(graph->store, qrt_node_blame(node, status));
	}
	return status;
}

static void narrow_tables(struct qrt_graph *graph)
{
	for (const struct qrt_node *node = graph->nodes; node < graph->nodes + graph->node_count;
	     node++) {
		struct qrt_value *table =
			strcmp(node->op->type, "Gather") ? NULL : &graph->values[node->inputs[0]];

		if (table && table->constant && table->users == 1 && !table->sizing &&
		    !table->exact && !table->angle &&
		    qrt_tensor_get_count(table->constant) >= LARGE_TABLE)
			table->narrow = true;
	}
}

/* A present is the next run's past, so the users of that have their say too. */
static void widen_presents(struct qrt_model *model)
{
	struct qrt_value *values = model->graph->values;

	for (size_t i = 0; i < model->pair_count; i++)
		values[model->pairs[i].present->value].narrow &=
			values[model->pairs[i].past->value].narrow;
}

/* Moves the constants that are still used to where the device reaches them. */
static enum qrt_status upload_constants(struct qrt_model *model)
{
	struct qrt_graph *graph = model->graph;
	enum qrt_status status = QRT_OK;

	for (struct qrt_value *v = graph->values; v < graph->values + graph->value_count && !status;
	     v++) {
		struct qrt_tensor *old = v->constant, moved;
		bool narrow;

		/* An operator may still read a tensor that is one of its attributes. */
		if (!old || (!v->users && qrt_tensor_get_count(old) == 1))
			continue;
		narrow = v->narrow && !v->sizing && old->dtype == QRT_FLOAT32;
		v->constant = NULL;
		if (v->users)
			status = qrt_slabs_tensor(&model->weights,
						  narrow ? QRT_BFLOAT16 : old->dtype, old->rank,
						  old->shape, &moved);
		if (v->users && !status)
			status = qrt_store_convert(graph->store, &moved, old);
		if (v->users && !status)
			status = qrt_tensor_wrap(moved.data, moved.dtype, moved.rank, moved.shape,
						 NULL, &v->constant);
		qrt_tensor_release(old);
	}
	return status;
}

static enum qrt_status load(struct qrt_model *model)
{
	static enum qrt_status (*const passes[])(struct qrt_graph * graph) = {
		qrt_graph_resolve,
		widen_constants,
		qrt_graph_fold,
		qrt_graph_rewrite,
	};
	struct qrt_graph *graph = model->graph;
	enum qrt_status status;

	for (size_t i = 0; i < ARRAY_SIZE(passes); i++) {
		status = qrt_store_end_round(graph->store, passes[i](graph));
		if (status)
			return status;
		qrt_graph_compact(graph);
	}
	status = prepare_nodes(model, true) ?: prepare_nodes(model, false);
	if (!status)
		status = qrt_model_find_pairs(model);
	if (status)
		return status;
	qrt_graph_mark_uses(graph);
	narrow_tables(graph);
	widen_presents(model);
	model->node_reports =
		qrt_graph_alloc(graph, graph->node_count, sizeof(*model->node_reports));
	return model->node_reports ? upload_constants(model) : QRT_ERR_MEMORY;
}

enum qrt_status qrt_model_from_graph(struct qrt_context *context, struct qrt_graph *graph,
				     struct qrt_model **loaded)
{
	enum qrt_status status =
		qrt_context_require(context, QNPU_CAP_BF16 | QNPU_CAP_DMA, "bfloat16 products");
	struct qrt_model *model = status ? NULL : calloc(1, sizeof(*model));

	if (!model) {
		qrt_graph_release(graph);
		return status ? status : qrt_fail_memory(sizeof(*model));
	}
	model->context = qrt_context_hold(context);
	model->graph = graph;
	model->weights.pool = context->pool;
	model->refs = 1;
	pthread_mutex_init(&model->lock, NULL);
	TAILQ_INIT(&model->idle);

	status = qrt_store_end_round(graph->store, load(model));
	graph->store = NULL;
	qrt_slabs_mark_constant(&model->weights);
	if (status)
		qrt_model_release(model);
	else
		*loaded = model;
#ifdef __GLIBC__
	/* The file's weights have been freed, but the heap would keep most of their pages. */
	malloc_trim(0);
#endif
	return status;
}

void qrt_model_release(struct qrt_model *model)
{
	if (!model || qrt_context_is_inherited(model->context) || --model->refs)
		return;
	for (struct qrt_planner *plan; (plan = TAILQ_FIRST(&model->idle));
	     qrt_planner_release(plan))
		TAILQ_REMOVE(&model->idle, plan, link);
	qrt_graph_release(model->graph);
	qrt_slabs_release(&model->weights);
	qrt_context_drop(model->context);
	free(model);
}

enum qrt_status qrt_model_check(const struct qrt_model *model)
{
	return model ? qrt_context_check(model->context) : qrt_fail_null("model");
}

size_t qrt_model_get_input_count(const struct qrt_model *model)
{
	return model->graph->input_count;
}

size_t qrt_model_get_output_count(const struct qrt_model *model)
{
	return model->graph->output_count;
}

static enum qrt_status describe(const struct qrt_port *ports, size_t count, size_t index,
				struct qrt_model_port *port)
{
	if (index >= count)
		return qrt_fail(QRT_ERR_ARGUMENT, "index is %zu, but the model has %zu such ports",
				index, count);
	return qrt_struct_write(port, &ports[index].about, sizeof(*port), "port");
}

enum qrt_status qrt_model_get_input(const struct qrt_model *model, size_t index,
				    struct qrt_model_port *port)
{
	if (!model)
		return qrt_fail_null("model");
	return describe(model->graph->inputs, model->graph->input_count, index, port);
}

enum qrt_status qrt_model_get_output(const struct qrt_model *model, size_t index,
				     struct qrt_model_port *port)
{
	if (!model)
		return qrt_fail_null("model");
	return describe(model->graph->outputs, model->graph->output_count, index, port);
}
