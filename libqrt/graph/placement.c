// SPDX-License-Identifier: MIT
/*
 * Which values lie in the card's own memory: those that commands make, and only commands use. So
 * nothing is ever copied between the two memories. A state stays where a reset cannot lose it.
 */
#include "graph/plan.h"

/* The value whose memory @value lies in. */
static struct qrt_planned_value *owner(const struct qrt_planner *plan, int value)
{
	while (plan->values[value].viewing)
		value = plan->values[value].base;
	return &plan->values[value];
}

bool qrt_planner_place(struct qrt_planner *plan)
{
	const struct qrt_graph *graph = plan->graph;

	if (plan->shuns_card || !(plan->rec.context->info.caps & QNPU_CAP_MEMORY))
		return false;
	for (size_t i = 0; i < graph->value_count; i++) {
		const struct qrt_value *about = &graph->values[i];
		struct qrt_planned_value *v = &plan->values[i];

		v->on_card = about->producer >= 0 && about->users && !v->known && v->lease &&
			     v->lease != &plan->state_lease &&
			     !plan->nodes[about->producer].steps.host_steps;
	}
	for (size_t n = 0; n < graph->node_count; n++)
		for (size_t i = 0; i < qrt_node_use_count(&graph->nodes[n]); i++)
			if (plan->nodes[n].steps.host_steps &&
			    qrt_node_use(&graph->nodes[n], i) != QRT_NO_VALUE)
				owner(plan, qrt_node_use(&graph->nodes[n], i))->on_card = false;
	for (size_t i = 0; i < graph->output_count; i++)
		owner(plan, graph->outputs[i].value)->on_card = false;
	return true;
}

static bool lies_on_card(const struct qrt_planner *plan, int value, const char *address)
{
	const struct qrt_planned_value *v = value == QRT_NO_VALUE ? NULL : owner(plan, value);

	return v && v->on_card && (uintptr_t)address - (uintptr_t)v->lease->data < v->lease->size;
}

/* The values of one node are alive together, so no two share a lease. */
bool qrt_planner_holds(const void *arg, const char *address)
{
	const struct qrt_planner *plan = arg;
	const struct qrt_node *node = &plan->graph->nodes[plan->at];

	for (size_t i = 0; i < node->output_count; i++)
		if (lies_on_card(plan, node->outputs[i], address))
			return true;
	for (size_t i = 0; i < qrt_node_use_count(node); i++)
		if (lies_on_card(plan, qrt_node_use(node, i), address))
			return true;
	return false;
}
