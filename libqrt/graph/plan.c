// SPDX-License-Identifier: MIT
/* Bringing a plan up to date, and replaying it. */
#include "graph/plan.h"

#include <stdlib.h>
#include <string.h>

enum qrt_status qrt_planner_create(struct qrt_context *context, struct qrt_graph *graph,
				   const struct qrt_slabs *weights, struct qrt_planner **created)
{
	struct qrt_planner *plan = calloc(1, sizeof(*plan));
	size_t inputs = 1;

	if (!plan)
		return qrt_fail_memory(sizeof(*plan));
	*created = plan;
	for (size_t n = 0; n < graph->node_count; n++)
		inputs = MAX(inputs, graph->nodes[n].input_count);
	plan->graph = graph;
	plan->fresh = true;
	plan->slabs.pool = context->pool;
	plan->ledger.pool = qrt_host_pool();
	plan->state_lease.transient = true;
	qrt_recording_begin(&plan->rec, context);
	plan->values = calloc(graph->value_count + 1, sizeof(*plan->values));
	plan->nodes = calloc(graph->node_count + 1, sizeof(*plan->nodes));
	plan->widened = calloc(inputs, sizeof(*plan->widened));
	plan->results = calloc(graph->output_count + 1, sizeof(*plan->results));
	if (!plan->values || !plan->nodes || !plan->widened || !plan->results)
		return qrt_fail_memory(graph->value_count * sizeof(*plan->values));

	for (size_t i = 0; i < graph->value_count; i++) {
		const struct qrt_value *v = &graph->values[i];

		if (v->users || v->producer >= 0)
			plan->values[i].base = QRT_NO_VALUE;
		if (v->constant) {
			plan->values[i].tensor = qrt_tensor_borrow(v->constant);
			plan->values[i].known = true;
		}
	}
	for (const struct qrt_slab *slab = weights->first; slab; slab = slab->next)
		qrt_planner_declare(plan, slab->block->data, slab->size, false);
	return plan->rec.status;
}

void qrt_planner_release(struct qrt_planner *plan)
{
	if (!plan)
		return;
	qrt_draft_clear(&plan->rec.draft);
	qrt_recording_end(&plan->rec);
	for (size_t n = 0; plan->nodes && n < plan->graph->node_count; n++)
		qrt_steps_release(&plan->nodes[n].steps);
	qrt_slabs_release(&plan->slabs);
	qrt_slabs_release(&plan->ledger);
	free(plan->values);
	free(plan->nodes);
	free(plan->widened);
	free(plan->results);
	free(plan);
}

/* Notes whether @value differs from what it was in the last run. */
static void sign(const struct qrt_planner *plan, struct qrt_planned_value *value)
{
	const struct qrt_tensor *t = &value->tensor;
	uint64_t hash = qrt_hash(t->dtype, &t->data, sizeof(t->data));

	hash = qrt_hash(hash + t->rank, t->shape, t->rank * sizeof(*t->shape));
	hash = qrt_hash(hash, t->strides, t->rank * sizeof(*t->strides));
	if (value->known && value->viewing)
		hash = qrt_hash(hash, &plan->values[value->base].signature, sizeof(hash));
	else if (value->known)
		hash = qrt_hash(hash, t->data, qrt_tensor_span(t).size);
	/* The regions of a state's memory last for one run, so no step that uses them can be replayed. */
	value->changed = hash != value->signature || value->lease == &plan->state_lease;
	value->signature = hash;
}

void qrt_planner_begin(struct qrt_planner *plan, struct qrt_model_state *state)
{
	plan->state = state;
	plan->at = -1;
	plan->rec.jobs = 0;
	for (struct qrt_lease *lease = plan->leases; lease; lease = lease->next)
		lease->busy_until = -2;
}

enum qrt_status qrt_planner_bind(struct qrt_planner *plan, const struct qrt_port *port,
				 const struct qrt_tensor *given)
{
	struct qrt_planned_value *v = &plan->values[port->value];
	enum qrt_status status = qrt_tensor_describe(&v->tensor, qrt_inner_dtype(port->about.dtype),
						     given->rank, given->shape);

	v->known = plan->graph->values[port->value].sizing;
	if (!status)
		status = qrt_planner_allocate(plan, port->value);
	if (!status)
		status = qrt_convert_tensor(&v->tensor, given, true);
	if (!status)
		sign(plan, v);
	return status;
}

static enum qrt_status call_operator(struct qrt_planner *plan, const struct qrt_node *node,
				     struct qrt_recording *rec)
{
	struct qrt_site site = { .graph = plan->graph, .node = node, .rec = rec, .planner = plan };
	bool widens = plan->values && !(node->op->flags & (QRT_TAKES_NARROW | QRT_READS_NO_DATA));
	enum qrt_status status;

	for (size_t i = 0; plan->values && i < node->input_count; i++) {
		const struct qrt_tensor *input;

		plan->widened[i].dtype = 0;
		input = qrt_site_input(&site, i);
		if (widens && input && input->dtype == QRT_BFLOAT16)
			plan->widened[i] = qrt_site_as(&site, input, QRT_FLOAT32, false);
		if (input && qrt_mask_has(node->op->sizing, i) && !qrt_site_knows(&site, i))
			return qrt_fail(
				QRT_ERR_UNSUPPORTED,
				"input %zu decides a shape, but depends on weights or on a state",
				i);
	}
	if (plan->values && node->bias != QRT_NO_VALUE)
		site.bias = &plan->values[node->bias].tensor;
	if (plan->values && node->residual != QRT_NO_VALUE)
		site.residual = &plan->values[node->residual].tensor;

	status = rec->status ? rec->status : node->op->lower(&site);
	if (plan->values)
		plan->nodes[plan->at].multiply_adds = site.multiply_adds;
	return status ? status : rec->status;
}

enum qrt_status qrt_planner_fold(struct qrt_planner *plan, const struct qrt_node *node)
{
	struct qrt_recording rec;
	enum qrt_status status;

	plan->folding = true;
	qrt_recording_begin(&rec, NULL);
	rec.status = call_operator(plan, node, &rec);
	status = qrt_recording_end(&rec);
	plan->folding = false;
	return status;
}

/* A product is left to the device, unless a shape depends on it. */
static bool can_fold(const struct qrt_planner *plan, const struct qrt_node *node)
{
	if (node->op->flags & QRT_READS_NO_DATA)
		return true;
	if (node->weights || (node->op->factors && (node->outputs[0] == QRT_NO_VALUE ||
						    !plan->graph->values[node->outputs[0]].sizing)))
		return false;
	for (size_t i = 0; i < qrt_node_use_count(node); i++)
		if (qrt_node_use(node, i) != QRT_NO_VALUE &&
		    !plan->values[qrt_node_use(node, i)].known)
			return false;
	return true;
}

static enum qrt_status lower(struct qrt_planner *plan, const struct qrt_node *node,
			     struct qrt_planned_node *planned)
{
	struct qrt_steps *steps = &planned->steps;
	enum qrt_status status;

	*steps = (struct qrt_steps){ steps->items, .capacity = steps->capacity };
	planned->transient = false;
	planned->lasting_used = 0;
	planned->folded = can_fold(plan, node);
	if (planned->folded)
		return qrt_planner_fold(plan, node);

	plan->rec.keep = steps;
	plan->rec.host_reason = NULL;
	status = call_operator(plan, node, &plan->rec);
	qrt_record_free_scratch(&plan->rec);
	planned->reason = plan->rec.host_reason;
	plan->rec.keep = NULL;
	return status;
}

static bool is_stale(const struct qrt_planner *plan, const struct qrt_node *node)
{
	for (size_t i = 0; i < qrt_node_use_count(node); i++)
		if (qrt_node_use(node, i) != QRT_NO_VALUE &&
		    plan->values[qrt_node_use(node, i)].changed)
			return true;
	return plan->fresh || plan->nodes[plan->at].transient;
}

static enum qrt_status update(struct qrt_planner *plan, const struct qrt_node *node)
{
	bool stale = is_stale(plan, node);
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; stale && i < node->output_count; i++) {
		if (node->outputs[i] == QRT_NO_VALUE)
			continue;
		plan->values[node->outputs[i]].made = false;
		plan->values[node->outputs[i]].viewing = false;
	}
	if (stale)
		status = lower(plan, node, &plan->nodes[plan->at]);

	for (size_t i = 0; !status && i < node->output_count; i++) {
		struct qrt_planned_value *v;

		if (node->outputs[i] == QRT_NO_VALUE ||
		    !plan->graph->values[node->outputs[i]].users)
			continue;
		v = &plan->values[node->outputs[i]];
		if (!v->made)
			return qrt_fail(QRT_ERR_UNSUPPORTED, "libqrt does not give its output %zu",
					i);
		v->changed = false;
		if (stale)
			sign(plan, v);
		if (v->viewing)
			v->lease = plan->values[v->base].lease;
		if (v->lease)
			v->lease->busy_until = MAX(v->lease->busy_until,
						   plan->graph->values[node->outputs[i]].last_user);
	}
	return status;
}

enum qrt_status qrt_planner_run(struct qrt_planner *plan)
{
	const struct qrt_placement placement = { qrt_planner_holds, plan };
	const struct qrt_graph *graph = plan->graph;
	bool placed;

	for (plan->at = 0; plan->at < (int)graph->node_count; plan->at++) {
		enum qrt_status status = update(plan, &graph->nodes[plan->at]);

		if (status)
			return qrt_node_blame(&graph->nodes[plan->at], status);
	}
	plan->fresh = false;
	placed = qrt_planner_place(plan);

	for (size_t n = 0; n < graph->node_count; n++) {
		plan->nodes[n].timing = (struct qrt_timing){ 0 };
		plan->rec.timing = &plan->nodes[n].timing;
		plan->at = (int)n;
		plan->rec.placement = placed && !plan->nodes[n].steps.host_steps ? &placement :
										   NULL;
		qrt_recording_replay(&plan->rec, &plan->nodes[n].steps);
		plan->rec.placement = NULL;
		if (plan->rec.status)
			return qrt_node_blame(&graph->nodes[n], plan->rec.status);
	}
	return qrt_recording_settle(&plan->rec);
}
