// SPDX-License-Identifier: MIT
/* One run of a model: its inputs, its plan and its outputs. */
#include <inttypes.h>
#include <string.h>

#include "core/result.h"
#include "core/trace.h"
#include "graph/model.h"

/* Bounds on the idle plans, besides those for the shapes that ran last. */
#define MAX_OTHER_PLANS 8
#define MAX_OTHER_BYTES ((size_t)32 << 20)

static bool is_held(const struct qrt_port *port, const struct qrt_model_state *state)
{
	return state && port->about.flags & QRT_PORT_STATE;
}

static enum qrt_status check_input(const struct qrt_model_port *port,
				   const struct qrt_tensor *given)
{
	bool fits = port->flags & QRT_PORT_ANY_RANK || given->rank == port->rank;
	bool whole = qrt_dtype_is_int(given->dtype) || given->dtype == QRT_BOOL;

	if (!whole && !(qrt_dtype_is_float(given->dtype) && qrt_dtype_is_float(port->dtype) &&
			!qrt_dtype_is_packed(given->dtype)))
		return qrt_fail(QRT_ERR_DTYPE, "it is %s, but the model takes %s",
				qrt_dtype_get_name(given->dtype), qrt_dtype_get_name(port->dtype));
	for (size_t i = 0; fits && !(port->flags & QRT_PORT_ANY_RANK) && i < port->rank; i++)
		fits = port->shape[i] < 0 || port->shape[i] == given->shape[i];
	if (!fits)
		return qrt_fail(QRT_ERR_SHAPE,
				"it has shape %s, but the model takes %s, where -1 is any size",
				qrt_tensor_text(given), qrt_shape_text(port->rank, port->shape));
	return qrt_tensor_expect_host(given, "it");
}

static enum qrt_status blame_input(const struct qrt_port *port, enum qrt_status status)
{
	if (!status || status == QRT_ERR_INTERRUPTED)
		return status;
	return qrt_fail(status, "input '%.200s': %s", port->about.name, qrt_error_message());
}

/*
 * With a state, the plan is chosen by the shape of the first input that is no mask. A mask grows
 * from token to token, and the plan follows it.
 */
static enum qrt_status check_inputs(const struct qrt_graph *graph,
				    const struct qrt_tensor *const inputs[],
				    const struct qrt_model_state *state, struct qrt_plan_key *key,
				    const struct qrt_tensor **first)
{
	for (size_t i = 0; i < graph->input_count; i++) {
		const struct qrt_port *port = &graph->inputs[i];
		const struct qrt_tensor *given = inputs[i];
		enum qrt_status status = QRT_OK;

		if (is_held(port, state) == !!given)
			status = qrt_fail(QRT_ERR_ARGUMENT,
					  given ? "it is given, but the state holds it" :
						  "it is missing");
		else if (given)
			status = check_input(&port->about, given);
		if (status)
			return blame_input(port, status);
		if (!given)
			continue;
		if (!state || (!key->shapes && !strstr(port->about.name, "mask")))
			key->shapes = qrt_hash(key->shapes + given->rank, given->shape,
					       given->rank * sizeof(*given->shape));
		*first = *first ? *first : given;
	}
	return QRT_OK;
}

/* The size that @given has on the axis that @port calls @name, or -1. */
static int64_t size_named(const struct qrt_model_port *port, const struct qrt_tensor *given,
			  const char *name)
{
	for (size_t axis = 0; given && *name && axis < port->rank; axis++)
		if (!strcmp(port->axis_names[axis], name))
			return given->shape[axis];
	return -1;
}

/* Files reuse an axis's name loosely, so inputs that differ on one are blamed only after a failure. */
static void blame_disagreement(const struct qrt_graph *graph,
			       const struct qrt_tensor *const inputs[])
{
	for (size_t i = 0; i < graph->input_count; i++) {
		const struct qrt_model_port *port = &graph->inputs[i].about;

		for (size_t j = 0; inputs[i] && j < i * port->rank; j++) {
			const struct qrt_model_port *other = &graph->inputs[j / port->rank].about;
			const char *name = port->axis_names[j % port->rank];
			int64_t ours = inputs[i]->shape[j % port->rank],
				theirs = size_named(other, inputs[j / port->rank], name);

			if (theirs < 0 || theirs == ours)
				continue;
			qrt_error_set("input '%.100s' has %" PRId64
				      " on the axis '%.100s', but input '%.100s' has %" PRId64
				      ": %s",
				      port->name, ours, name, other->name, theirs,
				      qrt_error_message());
			return;
		}
	}
}

static bool same_key(const struct qrt_plan_key *a, const struct qrt_plan_key *b)
{
	return a->shapes == b->shapes && a->stateful == b->stateful && a->stepwise == b->stepwise &&
	       a->analog == b->analog;
}

static enum qrt_status take_plan(struct qrt_model *model, const struct qrt_plan_key *key,
				 struct qrt_planner **taken)
{
	struct qrt_planner *plan;
	enum qrt_status status;

	pthread_mutex_lock(&model->lock);
	TAILQ_FOREACH(plan, &model->idle, link)
		if (same_key(&plan->key, key))
			break;
	if (plan)
		TAILQ_REMOVE(&model->idle, plan, link);
	else
		model->report.plans++;
	pthread_mutex_unlock(&model->lock);

	*taken = plan;
	if (plan)
		return QRT_OK;
	status = qrt_planner_create(model->context, model->graph, &model->weights, taken);
	if (!status)
		(*taken)->key = *key;
	return status;
}

static size_t bytes_of(const struct qrt_planner *plan)
{
	size_t bytes = plan->graph->value_count * sizeof(*plan->values);

	for (const struct qrt_slab *slab = plan->slabs.first; slab; slab = slab->next)
		bytes += slab->used;
	return bytes;
}

static void put_plan(struct qrt_model *model, struct qrt_planner *last, int64_t time_ns)
{
	size_t others = 0, bytes = 0;

	pthread_mutex_lock(&model->lock);
	qrt_model_note_run(model, last, time_ns);
	TAILQ_INSERT_HEAD(&model->idle, last, link);
	for (struct qrt_planner *plan = last, *next; plan; plan = next) {
		next = TAILQ_NEXT(plan, link);
		if (same_key(&plan->key, &last->key))
			continue;
		bytes += bytes_of(plan);
		if (++others > MAX_OTHER_PLANS || bytes > MAX_OTHER_BYTES) {
			TAILQ_REMOVE(&model->idle, plan, link);
			qrt_planner_release(plan);
		}
	}
	pthread_mutex_unlock(&model->lock);
}

/* Every output is checked and filled before any is handed over, so a failure leaves none behind. */
static enum qrt_status deliver(struct qrt_planner *plan, struct qrt_placer *placer,
			       struct qrt_tensor *outputs[])
{
	const struct qrt_graph *graph = plan->graph;
	enum qrt_status status = QRT_OK;
	size_t begun = 0;

	for (; begun < graph->output_count; begun++) {
		const struct qrt_port *port = &graph->outputs[begun];
		const struct qrt_tensor *value = &plan->values[port->value].tensor;
		struct qrt_result *result = &plan->results[begun];

		*result = (struct qrt_result){ &outputs[begun], .pool = qrt_host_pool() };
		if (is_held(port, plan->state) && outputs[begun])
			status = qrt_fail(QRT_ERR_ARGUMENT, "it is given, but the state holds it");
		else if (placer)
			status = placer->place(placer, begun, port->about.dtype, value->rank,
					       value->shape, &outputs[begun]);
		if (!status && !is_held(port, plan->state))
			status = qrt_result_begin(result, port->about.dtype, value->rank,
						  value->shape);
		if (!status && result->tensor)
			status = qrt_convert_tensor(result->tensor, value, false);
		if (status) {
			qrt_error_set("output '%.200s': %s", port->about.name, qrt_error_message());
			begun++;
			break;
		}
	}
	if (plan->state)
		status = qrt_state_end_run(plan, status);
	for (size_t i = 0; i < begun; i++)
		if (plan->results[i].tensor)
			status = qrt_result_end(&plan->results[i], status);
	return status;
}

static enum qrt_status run(struct qrt_planner *plan, const struct qrt_tensor *const inputs[],
			   const struct qrt_tensor *first, struct qrt_placer *placer,
			   struct qrt_tensor *outputs[])
{
	const struct qrt_graph *graph = plan->graph;
	enum qrt_status status = QRT_OK;

	if (plan->state)
		qrt_state_bind(plan, first && first->rank ? first->shape[0] : 1);
	for (size_t i = 0; inputs && i < graph->input_count && !status; i++)
		if (inputs[i])
			status = blame_input(&graph->inputs[i],
					     qrt_planner_bind(plan, &graph->inputs[i], inputs[i]));
	if (!status)
		status = qrt_planner_run(plan);
	if (status == QRT_ERR_SHAPE && inputs)
		blame_disagreement(graph, inputs);
	if (!status)
		return deliver(plan, placer, outputs);
	return plan->state ? qrt_state_end_run(plan, status) : status;
}

enum qrt_status qrt_model_run_placed(struct qrt_model *model,
				     const struct qrt_tensor *const inputs[],
				     struct qrt_model_state *state, struct qrt_placer *placer,
				     struct qrt_tensor *outputs[])
{
	QRT_TRACE_OP_AS("", NULL);
	struct qrt_plan_key key = { 0, state, qrt_is_stepwise(), qrt_settings()->config.analog };
	enum qrt_status status = qrt_model_check(model);
	const struct qrt_tensor *first = NULL;
	struct qrt_planner *plan = NULL;
	int64_t start = qrt_now_ns();

	traced.name = "qrt_model_run";
	if (status)
		return status;
	if ((!inputs && model->graph->input_count) || !outputs)
		return qrt_fail_null(outputs ? "inputs" : "outputs");
	if (state && qrt_state_model(state) != model)
		return qrt_fail(QRT_ERR_ARGUMENT, "the state belongs to another model");
	status = qrt_context_check_analog(model->context);
	if (!status)
		status = check_inputs(model->graph, inputs, state, &key, &first);
	if (status)
		return status;
	/* If a reset has lost the values on the card, the run starts again and keeps none there. */
	for (bool again = false;; again = true) {
		bool lost;

		status = take_plan(model, &key, &plan);
		if (!status) {
			plan->shuns_card = again;
			qrt_planner_begin(plan, state);
			status = run(plan, inputs, first, placer, outputs);
		}
		if (!status)
			break;
		lost = plan && plan->rec.memory_lost;
		/* A plan that failed may be half lowered. */
		qrt_planner_release(plan);
		if (!lost || again)
			return status;
	}
	if (traced.start)
		qrt_plan_trace(plan);
	put_plan(model, plan, qrt_now_ns() - start);
	return QRT_OK;
}

enum qrt_status qrt_model_run(struct qrt_model *model, const struct qrt_tensor *const inputs[],
			      struct qrt_model_state *state, struct qrt_tensor *outputs[])
{
	return qrt_model_run_placed(model, inputs, state, NULL, outputs);
}
