// SPDX-License-Identifier: MIT
/*
 * A language model's cache. Each past lies in memory with room after it along the axis that grows,
 * so that the present is the past, where it is, and the new tokens.
 */
#include <stdlib.h>
#include <string.h>

#include "graph/model.h"

/* Room is doubled when it runs out, so a token is moved once on average. */
#define MIN_ROOM 64

struct held {
	struct qrt_tensor past;
	struct qrt_block *block; /* NULL until the first run ends */
	int64_t room; /* along the axis that grows */
	bool extended; /* this run's present was made in place */
	/* The same for the present; it has a block only if this run has had to move it. */
	struct qrt_tensor next;
	struct qrt_block *next_block;
	int64_t next_room;
};

struct qrt_model_state {
	struct qrt_model *model;
	struct held held[];
};

/* "past_key_values.0.key" belongs with "present.0.key", and "past_key_0" with "present_key_0". */
static bool belong_together(const char *past, const char *present)
{
	static const char *const prefixes[] = { "past_key_values", "past" };

	if (strncmp(present, "present", strlen("present")))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(past, prefixes[i], strlen(prefixes[i])) &&
		    !strcmp(past + strlen(prefixes[i]), present + strlen("present")))
			return true;
	return false;
}

/* The last open axis whose name the present does not share; or else the one before the last. */
static size_t growing_axis(const struct qrt_model_port *past, const struct qrt_model_port *present)
{
	for (size_t axis = past->rank; present->rank == past->rank && axis--;)
		if (past->shape[axis] < 0 && *past->axis_names[axis] &&
		    *present->axis_names[axis] &&
		    strcmp(past->axis_names[axis], present->axis_names[axis]))
			return axis;
	return past->rank - 2;
}

enum qrt_status qrt_model_find_pairs(struct qrt_model *model)
{
	struct qrt_graph *graph = model->graph;

	model->pairs = qrt_graph_alloc(graph, graph->input_count, sizeof(*model->pairs));
	if (!model->pairs)
		return QRT_ERR_MEMORY;
	for (struct qrt_port *in = graph->inputs; in < graph->inputs + graph->input_count; in++) {
		struct qrt_port *out = graph->outputs, *end = out + graph->output_count;
		size_t axis;

		if (in->about.rank < 2 || strncmp(in->about.name, "past", strlen("past")))
			continue;
		while (out < end && !belong_together(in->about.name, out->about.name))
			out++;
		if (out == end || graph->values[out->value].state >= 0)
			continue;
		axis = growing_axis(&in->about, &out->about);
		if (in->about.shape[axis] > 0)
			continue;
		in->about.flags |= QRT_PORT_STATE;
		out->about.flags |= QRT_PORT_STATE;
		graph->values[out->value].state = (int)model->pair_count;
		model->pairs[model->pair_count++] = (struct qrt_state_pair){ in, out, axis };
	}
	return QRT_OK;
}

enum qrt_status qrt_model_state_create(struct qrt_model *model, struct qrt_model_state **state)
{
	enum qrt_status status = qrt_model_check(model);
	struct qrt_model_state *made;

	if (status || !state)
		return status ? status : qrt_fail_null("state");
	if (!model->pair_count)
		return qrt_fail(
			QRT_ERR_ARGUMENT,
			"the model has nothing for a state to hold: no input past_key_values.NAME of any length, with an output present.NAME");
	made = calloc(1, sizeof(*made) + model->pair_count * sizeof(*made->held));
	if (!made)
		return qrt_fail_memory(model->pair_count * sizeof(*made->held));
	model->refs++;
	made->model = model;
	*state = made;
	return QRT_OK;
}

void qrt_model_state_release(struct qrt_model_state *state)
{
	if (!state)
		return;
	for (size_t i = 0; i < state->model->pair_count; i++)
		qrt_pool_put(state->held[i].block);
	qrt_model_release(state->model);
	free(state);
}

const struct qrt_model *qrt_state_model(const struct qrt_model_state *state)
{
	return state->model;
}

static void place(struct qrt_planner *plan, int value, const struct qrt_tensor *tensor)
{
	struct qrt_planned_value *v = &plan->values[value];

	v->tensor = *tensor;
	v->lease = &plan->state_lease;
	v->known = false;
	v->changed = true;
	v->made = true;
}

static void declare(struct qrt_planner *plan, const struct qrt_block *block)
{
	qrt_planner_declare(plan, block->data, block->size, true);
}

void qrt_state_bind(struct qrt_planner *plan, int64_t batch)
{
	const struct qrt_model *model = plan->state->model;

	for (size_t i = 0; i < model->pair_count; i++) {
		const struct qrt_state_pair *pair = &model->pairs[i];
		const struct qrt_model_port *port = &pair->past->about;
		struct held *held = &plan->state->held[i];
		enum qrt_dtype dtype = qrt_inner_dtype(port->dtype);

		if (held->block) {
			declare(plan, held->block);
			place(plan, pair->past->value, &held->past);
			continue;
		}
		if (dtype == QRT_FLOAT32 && model->graph->values[pair->present->value].narrow)
			dtype = QRT_BFLOAT16;
		/* It has no elements, so any strides and any address will do. */
		held->past =
			(struct qrt_tensor){ .data = held, .dtype = dtype, .rank = port->rank };
		for (size_t axis = 0; axis < port->rank; axis++)
			if (axis != pair->axis)
				held->past.shape[axis] = port->shape[axis] >= 0 ?
								 port->shape[axis] :
							 axis ? 0 :
								batch;
		place(plan, pair->past->value, &held->past);
	}
}

/* Gives @tensor new memory with room to grow, and copies @contents to its start. */
static enum qrt_status move(struct qrt_planner *plan, struct held *held, size_t axis,
			    struct qrt_tensor *tensor, const struct qrt_tensor *contents)
{
	int64_t length = tensor->shape[axis];
	struct qrt_tensor start;
	enum qrt_status status;

	held->next_room = MAX(2 * MIN(length, INT64_MAX / 2), MIN_ROOM);
	tensor->shape[axis] = held->next_room;
	status = qrt_tensor_describe(&start, tensor->dtype, tensor->rank, tensor->shape);
	if (!status)
		status = qrt_pool_get(plan->rec.context->pool, qrt_tensor_span(&start).size,
				      &held->next_block);
	if (status)
		return status;
	start.data = held->next_block->data;
	start.shape[axis] = length;
	*tensor = start;
	start.shape[axis] = contents->shape[axis];
	return qrt_tensor_get_count(contents) ? qrt_convert_tensor(&start, contents, false) :
						QRT_OK;
}

enum qrt_status qrt_state_extend(struct qrt_planner *plan, int value, const struct qrt_tensor *past,
				 size_t axis, const struct qrt_tensor *whole)
{
	int index = plan->graph->values[value].state;
	struct qrt_tensor present;
	struct held *held;

	if (index < 0)
		return QRT_OK;
	held = &plan->state->held[index];
	if (axis != plan->state->model->pairs[index].axis || past->data != held->past.data ||
	    past->dtype != whole->dtype ||
	    !qrt_tensor_has_shape(past, held->past.rank, held->past.shape) ||
	    memcmp(past->strides, held->past.strides, past->rank * sizeof(*past->strides)))
		return QRT_OK;

	present = held->past;
	present.shape[axis] = whole->shape[axis];
	/* After a past with no tokens, the other axes may change too. */
	if (!held->block || whole->shape[axis] > held->room ||
	    !qrt_tensor_has_shape(&present, whole->rank, whole->shape)) {
		enum qrt_status status;

		present = *whole;
		status = move(plan, held, axis, &present, past);
		if (status)
			return status;
		declare(plan, held->next_block);
	}
	held->extended = true;
	place(plan, value, &present);
	return plan->rec.status;
}

static void forget(struct qrt_planner *plan, const struct qrt_block *block)
{
	if (block)
		qrt_recording_forget(&plan->rec, (struct qrt_span){ block->data, block->size });
}

enum qrt_status qrt_state_end_run(struct qrt_planner *plan, enum qrt_status status)
{
	const struct qrt_model *model = plan->state->model;

	/* A present that did not grow in place is copied. */
	for (size_t i = 0; i < model->pair_count && !status; i++) {
		const struct qrt_state_pair *pair = &model->pairs[i];
		const struct qrt_tensor *present = &plan->values[pair->present->value].tensor;
		struct held *held = &plan->state->held[i];

		held->next = *present;
		if (present->rank != held->past.rank)
			status = qrt_fail(QRT_ERR_SHAPE,
					  "output '%.200s' has shape %s, unlike its past",
					  pair->present->about.name, qrt_tensor_text(present));
		else if (!held->extended)
			status = move(plan, held, pair->axis, &held->next, present);
	}
	for (struct held *held = plan->state->held; held < plan->state->held + model->pair_count;
	     held++) {
		forget(plan, held->block);
		forget(plan, held->next_block);
		qrt_pool_put(!status && held->next_block ? held->block : held->next_block);
		if (!status && held->next_block) {
			held->block = held->next_block;
			held->room = held->next_room;
		}
		if (!status)
			held->past = held->next;
		held->next_block = NULL;
		held->extended = false;
	}
	return status;
}
