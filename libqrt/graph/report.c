// SPDX-License-Identifier: MIT
/* Where each node of a run was computed, and how long it took. */
#include "core/trace.h"
#include "graph/model.h"

static const char *place_of(const struct qrt_planned_node *node)
{
	if (node->steps.commands)
		return node->steps.host_steps ? "both" : "device";
	if (node->steps.host_steps)
		return "host";
	return node->folded ? "folded" : "view";
}

void qrt_model_note_run(struct qrt_model *model, const struct qrt_planner *plan, int64_t time_ns)
{
	struct qrt_model_report *report = &model->report;

	*report = (struct qrt_model_report){
		.size = sizeof(*report),
		.nodes = model->graph->node_count,
		.jobs = plan->rec.jobs,
		.time_ns = time_ns,
		.plans = report->plans,
	};
	for (size_t n = 0; n < report->nodes; n++) {
		const struct qrt_planned_node *node = &plan->nodes[n];
		const char *reason = node->reason ? node->reason : "no command computes it";

		model->node_reports[n] = (struct qrt_node_report){
			.name = model->graph->nodes[n].name,
			.type = model->graph->nodes[n].type,
			.place = place_of(node),
			.reason = node->steps.host_steps ? reason : "",
			.multiply_adds = node->multiply_adds,
			.time_ns = node->timing.busy_ns,
		};
		report->multiply_adds += node->multiply_adds;
		report->device_multiply_adds += node->steps.commands ? node->multiply_adds : 0;
	}
}

void qrt_plan_trace(const struct qrt_planner *plan)
{
	for (size_t n = 0; n < plan->graph->node_count; n++) {
		const struct qrt_planned_node *node = &plan->nodes[n];

		if (node->timing.start_ns)
			qrt_trace_node(node->timing.start_ns, node->timing.end_ns,
				       plan->graph->nodes[n].type, plan->graph->nodes[n].name,
				       place_of(node));
	}
}

/* Copies the report on the whole run if @index is NULL, or else that on one node. */
static enum qrt_status get(struct qrt_model *model, const size_t *index, void *report)
{
	enum qrt_status status = qrt_model_check(model);

	if (status)
		return status;
	pthread_mutex_lock(&model->lock);
	if (!model->report.size)
		status = qrt_fail(QRT_ERR_ARGUMENT, "the model has not run yet");
	else if (!index)
		status = qrt_struct_write(report, &model->report, sizeof(model->report), "report");
	else if (*index >= model->report.nodes)
		status = qrt_fail(QRT_ERR_ARGUMENT, "index is %zu, but the model has %zu nodes",
				  *index, model->graph->node_count);
	else
		status = qrt_struct_write(report, &model->node_reports[*index],
					  sizeof(*model->node_reports), "report");
	pthread_mutex_unlock(&model->lock);
	return status;
}

enum qrt_status qrt_model_get_report(struct qrt_model *model, struct qrt_model_report *report)
{
	return get(model, NULL, report);
}

enum qrt_status qrt_model_get_node_report(struct qrt_model *model, size_t index,
					  struct qrt_node_report *report)
{
	return get(model, &index, report);
}
