/* SPDX-License-Identifier: MIT */
/* What load.c does to a graph, in this order. */
#ifndef QRT_GRAPH_PASSES_H
#define QRT_GRAPH_PASSES_H

#include "graph/operator.h"

/* resolve.c: finds each node's operator, and puts the nodes in an order in which they can run. */
enum qrt_status qrt_graph_resolve(struct qrt_graph *graph);

/* fold.c: replaces each node whose inputs are constants by its results. */
enum qrt_status qrt_graph_fold(struct qrt_graph *graph);

/* rewrite.c: fuses nodes. */
enum qrt_status qrt_graph_rewrite(struct qrt_graph *graph);

/* uses.c: sets last_user, sizing and narrow. */
void qrt_graph_mark_uses(struct qrt_graph *graph);

/* Drops the nodes that nothing uses, closes the gaps, and sets producer and users. */
void qrt_graph_compact(struct qrt_graph *graph);

/* Counts one user less. At none, the value's constant is freed. */
void qrt_graph_drop_use(struct qrt_graph *graph, int value);
void qrt_graph_remove_node(struct qrt_graph *graph, struct qrt_node *node);

/* A node uses its inputs, and then its bias and its residual. Any may be QRT_NO_VALUE. */
static inline size_t qrt_node_use_count(const struct qrt_node *node)
{
	return node->input_count + 2;
}

static inline int qrt_node_use(const struct qrt_node *node, size_t index)
{
	if (index < node->input_count)
		return node->inputs[index];
	return index == node->input_count ? node->bias : node->residual;
}

/* Whether bit @index of one of an operator's masks is set. */
static inline bool qrt_mask_has(uint16_t mask, size_t index)
{
	return index < 16 && mask >> index & 1;
}

/* Puts the node's name before the thread's message, unless @status is QRT_OK. */
enum qrt_status qrt_node_blame(const struct qrt_node *node, enum qrt_status status);

/* The type that a value of the file's @dtype has inside a graph. */
static inline enum qrt_dtype qrt_inner_dtype(enum qrt_dtype dtype)
{
	return dtype == QRT_FLOAT16 || dtype == QRT_BFLOAT16 ? QRT_FLOAT32 : dtype;
}

#endif /* QRT_GRAPH_PASSES_H */
