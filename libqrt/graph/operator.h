/* SPDX-License-Identifier: MIT */
/*
 * An operator is one row of the table in operators/table.c, and one function. That function is
 * given a site: a node, with inputs whose shapes and addresses are settled. It checks them, asks for
 * its outputs, and records the work. Only the inputs that decide a shape can be read by then.
 *
 * The same function folds a node whose inputs are all known, since the recording then runs at once.
 * It may be called again for each token of a language model, so it should not allocate.
 *
 * Inside a graph, the file's float16 and bfloat16 values are float32. A bfloat16 tensor is a
 * float32 value that is merely stored narrow, and only operators with QRT_TAKES_NARROW see one.
 */
#ifndef QRT_GRAPH_OPERATOR_H
#define QRT_GRAPH_OPERATOR_H

#include "core/error.h"
#include "graph/graph.h"

struct qrt_site {
	const struct qrt_graph *graph;
	const struct qrt_node *node;
	struct qrt_recording *rec;
	const struct qrt_tensor *bias, *residual; /* those that were fused into the node */
	uint64_t multiply_adds; /* for the operator to set */
	struct qrt_planner *planner;
};

#define QRT_TAKES_NARROW (1u << 0)
#define QRT_TAKES_FOUR_BITS (1u << 1)
#define QRT_READS_NO_DATA (1u << 2) /* its outputs follow from its inputs' shapes */
#define QRT_PASSES_ON (1u << 3) /* it only picks and moves its inputs' elements */
#define QRT_FUSES (1u << 4) /* it applies a fused bias, residual and activation */

#define QRT_ANY_COUNT UINT8_MAX

struct qrt_operator {
	const char *type;
	enum qrt_status (*lower)(struct qrt_site *site);
	uint8_t first_opset, last_opset; /* in which it means what lower() does */
	uint8_t min_inputs, max_inputs; /* the first min_inputs are not optional */
	uint8_t max_outputs;
	uint8_t flags;
	uint16_t sizing; /* bit i: the contents of input i decide a shape */
	uint16_t factors; /* bit i: input i is rounded to bfloat16 as a product's factor */
	int variant; /* for a function that serves several rows */
	/* Optional, at load: refuses attributes that lower() cannot honour, or makes node->weights. */
	enum qrt_status (*prepare)(struct qrt_graph *graph, struct qrt_node *node,
				   struct qrt_context *context, struct qrt_slabs *slabs);
};

/* NULL if there is none for this opset. */
const struct qrt_operator *qrt_operator_find(const char *type, int opset);

/* Input number @index, or NULL if it is left out. */
const struct qrt_tensor *qrt_site_input(const struct qrt_site *site, size_t index);

/* Whether that input's contents can be read now, as those of a sizing input always can. */
bool qrt_site_knows(const struct qrt_site *site, size_t index);

/* Whether the graph uses output number @index. One that it does not may be skipped. */
bool qrt_site_wants(const struct qrt_site *site, size_t index);

/*
 * Gives output number @index memory of its own, apart from all the inputs. It is dense; or, if @like
 * has the same rank, has no gaps and its axes lie in memory in the order of @like's.
 */
enum qrt_status qrt_site_output(struct qrt_site *site, size_t index, enum qrt_dtype dtype,
				size_t rank, const int64_t *shape, const struct qrt_tensor *like,
				const struct qrt_tensor **out);

/* For an operator that can write either: bfloat16 if that output may be narrow, or else float32. */
enum qrt_dtype qrt_site_float_type(const struct qrt_site *site, size_t index);

/* Makes output number @index a view, which costs nothing. @view lies within input number @input. */
enum qrt_status qrt_site_view(struct qrt_site *site, size_t index, size_t input,
			      const struct qrt_tensor *view);

/* Dense memory for this node alone. It has no data if the recording has failed. */
static inline struct qrt_tensor qrt_site_temporary(struct qrt_site *site, enum qrt_dtype dtype,
						   size_t rank, const int64_t *shape)
{
	return qrt_record_temporary(site->rec, dtype, rank, shape);
}

/* Records a copy from @from, which broadcasts to @to and may have another type. */
void qrt_site_copy(struct qrt_site *site, const struct qrt_tensor *to,
		   const struct qrt_tensor *from);

/* Dense float32 memory that no other node uses, so that it can be filled now. No data on failure. */
struct qrt_tensor qrt_site_lasting(struct qrt_site *site, size_t rank, const int64_t *shape);

/* @tensor itself if it has @dtype, and is dense if asked; or else a temporary copy that is both. */
struct qrt_tensor qrt_site_as(struct qrt_site *site, const struct qrt_tensor *tensor,
			      enum qrt_dtype dtype, bool dense);

/*
 * Makes output number @index from @count @parts that follow each other along @axis. If the first is
 * a state's past and the output its present, only the others are copied.
 */
enum qrt_status qrt_site_join(struct qrt_site *site, size_t index, size_t axis, size_t count,
			      const struct qrt_tensor *const parts[],
			      const struct qrt_tensor **out);

#endif /* QRT_GRAPH_OPERATOR_H */
