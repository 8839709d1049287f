/* SPDX-License-Identifier: MIT */
/* Recognises the chains of nodes that rewrite.c fuses. Each takes NONE, and gives it for no match. */
#ifndef QRT_GRAPH_PATTERNS_H
#define QRT_GRAPH_PATTERNS_H

#include <math.h>
#include <string.h>

#include "graph/operator.h"

#define NONE QRT_NO_VALUE
/* One that has all the standard operators that a fusion makes. */
#define FUSED_OPSET 23

/* The product that makes @value for one user alone, and has no activation yet. */
struct qrt_node *qrt_open_product(struct qrt_graph *graph, int value);
/* Moves @product to the place of @node, whose other inputs are ready by then, and takes its output. */
enum qrt_status qrt_absorb(struct qrt_graph *graph, struct qrt_node *product,
			   struct qrt_node *node);

typedef enum qrt_status qrt_rewrite_fn(struct qrt_graph *graph, struct qrt_node *node);

qrt_rewrite_fn qrt_fuse_batchnorm, qrt_fuse_pad, qrt_allow_winograd;

static inline bool is(const struct qrt_node *node, const char *type)
{
	return node && node->op && !strcmp(node->op->type, type);
}

static inline const struct qrt_node *made_by(const struct qrt_graph *graph, int value,
					     const char *type)
{
	int producer = value == NONE ? -1 : graph->values[value].producer;

	return producer >= 0 && is(&graph->nodes[producer], type) ? &graph->nodes[producer] : NULL;
}

/* x, if @value is type(x, ...). */
static inline int operand(const struct qrt_graph *graph, int value, const char *type)
{
	const struct qrt_node *node = made_by(graph, value, type);

	return node ? node->inputs[0] : NONE;
}

static inline bool is_vector(const struct qrt_graph *graph, int value)
{
	const struct qrt_tensor *t = qrt_graph_constant(graph, value);

	return t && t->dtype == QRT_FLOAT32 && t->rank == 1;
}

/* The value of a constant scalar, or else NaN. One with an axis could change a result's shape. */
static inline float number_of(const struct qrt_graph *graph, int value)
{
	const struct qrt_tensor *t = qrt_graph_constant(graph, value);

	if (!t || t->rank)
		return NAN;
	if (t->dtype == QRT_INT64)
		return (float)*(const int64_t *)t->data;
	return t->dtype == QRT_FLOAT32 ? *(const float *)t->data : NAN;
}

/* Files give irrational numbers to as few as five digits. */
static inline bool is_number(const struct qrt_graph *graph, int value, double number)
{
	return fabs(number_of(graph, value) - number) <= 1e-5 * fabs(number);
}

/* x, if @value is type(x, number); or, for Add and Mul, type(number, x). */
static inline int beside(const struct qrt_graph *graph, int value, const char *type, double number)
{
	const struct qrt_node *node = made_by(graph, value, type);

	if (node && is_number(graph, node->inputs[1], number))
		return node->inputs[0];
	if ((is(node, "Add") || is(node, "Mul")) && is_number(graph, node->inputs[0], number))
		return node->inputs[1];
	return NONE;
}

/* x, if @value is its mean along the last axis, which is kept. */
static inline int mean_of(const struct qrt_graph *graph, int value)
{
	const struct qrt_node *node = made_by(graph, value, "ReduceMean");
	const struct qrt_attribute *listed;
	const struct qrt_tensor *axes;

	if (!node || !qrt_node_int(node, "keepdims", 1))
		return NONE;
	listed = qrt_node_attribute(node, "axes", QRT_ATTRIBUTE_INTS);
	axes = qrt_graph_constant(graph, qrt_node_input(node, 1));
	if (listed ? listed->count == 1 && listed->ints[0] == -1 :
		     axes && axes->dtype == QRT_INT64 && qrt_tensor_get_count(axes) == 1 &&
			     *(const int64_t *)axes->data == -1)
		return node->inputs[0];
	return NONE;
}

/* x, if @value is x - mean(x). */
static inline int less_mean(const struct qrt_graph *graph, int value)
{
	const struct qrt_node *node = made_by(graph, value, "Sub");

	return node && mean_of(graph, node->inputs[1]) == node->inputs[0] ? node->inputs[0] : NONE;
}

/* x, if @value is sqrt(mean(x * x) + eps). */
static inline int rms_of(const struct qrt_graph *graph, int value, float *eps)
{
	const struct qrt_node *sum = made_by(graph, operand(graph, value, "Sqrt"), "Add"), *square;

	for (int i = 0; sum && i < 2; i++) {
		int squares = mean_of(graph, sum->inputs[i]);

		*eps = number_of(graph, sum->inputs[!i]);
		if (squares == NONE || !(*eps >= 0))
			continue;
		square = made_by(graph, squares, "Mul");
		return square && square->inputs[0] == square->inputs[1] ?
			       square->inputs[0] :
			       beside(graph, squares, "Pow", 2);
	}
	return NONE;
}

/* x, if @value is x / rms(x), or x times its reciprocal. */
static inline int over_rms(const struct qrt_graph *graph, int value, float *eps)
{
	const struct qrt_node *quotient = made_by(graph, value, "Div"),
			      *product = made_by(graph, value, "Mul");

	if (quotient && rms_of(graph, quotient->inputs[1], eps) == quotient->inputs[0])
		return quotient->inputs[0];
	for (int i = 0; product && i < 2; i++) {
		int root = operand(graph, product->inputs[!i], "Reciprocal");

		quotient = made_by(graph, product->inputs[!i], "Div");
		if (quotient && is_number(graph, quotient->inputs[0], 1))
			root = quotient->inputs[1];
		if (rms_of(graph, root, eps) == product->inputs[i])
			return product->inputs[i];
	}
	return NONE;
}

/* erf(x / sqrt(2)) */
static inline bool is_erf_curve(const struct qrt_graph *graph, int value, int x)
{
	int scaled = operand(graph, value, "Erf");

	return beside(graph, scaled, "Div", M_SQRT2) == x ||
	       beside(graph, scaled, "Mul", M_SQRT1_2) == x;
}

/* tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)) */
static inline bool is_tanh_curve(const struct qrt_graph *graph, int value, int x)
{
	int scaled = beside(graph, operand(graph, value, "Tanh"), "Mul", sqrt(M_2_PI));
	const struct qrt_node *sum = made_by(graph, scaled, "Add");

	for (int i = 0; sum && i < 2; i++)
		if (sum->inputs[i] == x &&
		    beside(graph, beside(graph, sum->inputs[!i], "Mul", 0.044715), "Pow", 3) == x)
			return true;
	return false;
}

#endif /* QRT_GRAPH_PATTERNS_H */
