/* SPDX-License-Identifier: MIT */
#ifndef QRT_GRAPH_MODEL_H
#define QRT_GRAPH_MODEL_H

#include "graph/plan.h"

/* An input and the output that is its next value. */
struct qrt_state_pair {
	const struct qrt_port *past, *present;
	size_t axis; /* along which it grows */
};

struct qrt_model {
	struct qrt_context *context;
	struct qrt_graph *graph;
	struct qrt_slabs weights;
	struct qrt_state_pair *pairs;
	size_t pair_count;
	atomic_uint refs; /* the caller's, and one for each state */

	pthread_mutex_t lock; /* guards all below */
	TAILQ_HEAD(qrt_plan_queue, qrt_planner) idle; /* the one that ran last is first */
	struct qrt_model_report report; /* its size is 0 before the first run */
	struct qrt_node_report *node_reports;
};

/* Fails for NULL, and in the child of a fork. */
enum qrt_status qrt_model_check(const struct qrt_model *model);

/* state.c */
enum qrt_status qrt_model_find_pairs(struct qrt_model *model);
const struct qrt_model *qrt_state_model(const struct qrt_model_state *state);

/* report.c: takes the run that @plan has just made as the last, with the model's lock. */
void qrt_model_note_run(struct qrt_model *model, const struct qrt_planner *plan, int64_t time_ns);
void qrt_plan_trace(const struct qrt_planner *plan);

#endif /* QRT_GRAPH_MODEL_H */
