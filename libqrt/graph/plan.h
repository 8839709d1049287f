/* SPDX-License-Identifier: MIT */
/*
 * A plan holds, for each node of a model, the steps that compute it, and memory for the values.
 *
 * A run first brings the plan up to date, and then replays it. The first time, that lowers every
 * node. Later it lowers only those whose inputs have changed in shape, in address or, if they are
 * known in advance, in contents. With the same shapes that is none. For the next token of a language
 * model it is the few nodes that see the growing past.
 */
#ifndef QRT_GRAPH_PLAN_H
#define QRT_GRAPH_PLAN_H

#include "core/hash.h"
#include "core/result.h"
#include "graph/passes.h"

/* Memory that one value after another lives in. */
struct qrt_lease {
	struct qrt_lease *next;
	void *data;
	size_t size;
	int busy_until; /* the last node that needs what it holds */
	/* It is not among those that the first lowering shared out, so each run hands it out anew. */
	bool transient;
};

struct qrt_planned_value {
	struct qrt_tensor tensor;
	uint64_t signature; /* of the tensor, and of the contents if they are known */
	bool known; /* the contents are there before the replay */
	bool changed; /* since the last run */
	bool made; /* by the node that is being lowered */
	bool viewing; /* as a view of its base */
	bool on_card; /* in this run only commands touch it, so it lies in the card's own memory */
	struct qrt_lease *lease; /* that it lies in; NULL if it is known */
	struct qrt_lease
		*home; /* that the first lowering gave it, or that holds it if it is known */
	int base; /* the value that the first lowering made it a view of */
};

struct qrt_planned_node {
	struct qrt_steps steps;
	struct qrt_timing timing;
	struct qrt_lease *lasting; /* for qrt_site_lasting() */
	size_t lasting_used;
	bool folded;
	bool transient; /* it wrote to a transient lease */
	const char *reason;
	uint64_t multiply_adds;
};

struct qrt_plan_key {
	uint64_t shapes; /* a hash; any plan gives the right values for any shapes */
	bool stateful, stepwise, analog;
};

struct qrt_planner {
	struct qrt_graph *graph;
	struct qrt_plan_key key;
	TAILQ_ENTRY(qrt_planner) link; /* among a model's idle plans */

	struct qrt_planned_value *values; /* NULL while a graph's constants are folded */
	struct qrt_planned_node *nodes;
	struct qrt_tensor *widened; /* for the inputs of the node that is being lowered */
	struct qrt_tensor discarded[4]; /* for the outputs that it leaves out */
	size_t discarded_count;
	struct qrt_result *results; /* for the graph's outputs */
	struct qrt_slabs slabs, ledger; /* the memory of the leases, and their structs */
	struct qrt_lease *leases;
	struct qrt_recording rec;

	bool fresh; /* nothing has been lowered yet */
	bool shuns_card; /* this run keeps its values out of the card's own memory */
	bool folding; /* the node that is being lowered runs at once */
	int at; /* its number */
	struct qrt_model_state *state; /* of this run, or NULL */
	struct qrt_lease state_lease; /* stands for the state's memory */
	size_t fold_budget; /* at load: the most bytes that an output may have */
	bool over_budget;
};

/* plan.c. @weights holds all of the graph's constants. */
enum qrt_status qrt_planner_create(struct qrt_context *context, struct qrt_graph *graph,
				   const struct qrt_slabs *weights, struct qrt_planner **created);
void qrt_planner_release(struct qrt_planner *plan);

/* A run is these three, with the second for each input that no state holds. */
void qrt_planner_begin(struct qrt_planner *plan, struct qrt_model_state *state);
enum qrt_status qrt_planner_bind(struct qrt_planner *plan, const struct qrt_port *port,
				 const struct qrt_tensor *given);
enum qrt_status qrt_planner_run(struct qrt_planner *plan);

/* leases.c: gives the described tensor of @value its memory. */
enum qrt_status qrt_planner_allocate(struct qrt_planner *plan, int value);

/* A lease that no other value will share. */
enum qrt_status qrt_planner_add_lease(struct qrt_planner *plan, size_t size,
				      struct qrt_lease **lease);

/* Makes @size bytes one region of the plan's recording, so that all within them shares a slot. */
void qrt_planner_declare(struct qrt_planner *plan, void *data, size_t size, bool written);

/* placement.c. Once all nodes are lowered: chooses the values that lie on the card, if it can. */
bool qrt_planner_place(struct qrt_planner *plan);
/* A qrt_placement's function, for the node that the planner @arg is at. */
bool qrt_planner_holds(const void *arg, const char *address);

/* fold.c: qrt_site_output() and qrt_site_view() at load. They fail with QRT_ERR_LIMIT past the budget. */
enum qrt_status qrt_fold_output(struct qrt_planner *plan, int value,
				const struct qrt_tensor *described);
enum qrt_status qrt_fold_view(struct qrt_planner *plan, int value, int base,
			      const struct qrt_tensor *view);

/* Calls the node's operator on a recording that runs at once, on the host. */
enum qrt_status qrt_planner_fold(struct qrt_planner *plan, const struct qrt_node *node);

/* state.c: gives the plan each past. @batch is the size of an axis that the file leaves open. */
void qrt_state_bind(struct qrt_planner *plan, int64_t batch);

/* Leaves @value unmade unless it is a present whose @past can grow in place, to the shape of @whole. */
enum qrt_status qrt_state_extend(struct qrt_planner *plan, int value, const struct qrt_tensor *past,
				 size_t axis, const struct qrt_tensor *whole);

/* Takes each present as the next past, unless @status is a failure. */
enum qrt_status qrt_state_end_run(struct qrt_planner *plan, enum qrt_status status);

/* Gives the dense @to the values of @from. Fails if its type cannot hold one, when that is @checked. */
enum qrt_status qrt_convert_tensor(const struct qrt_tensor *to, const struct qrt_tensor *from,
				   bool checked);

#endif /* QRT_GRAPH_PLAN_H */
