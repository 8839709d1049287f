/* SPDX-License-Identifier: MIT */
/*
 * A graph is a plain array of nodes, which pass values to each other by number. A front end builds
 * one with the functions here, and hands it to qrt_model_from_graph().
 */
#ifndef QRT_GRAPH_GRAPH_H
#define QRT_GRAPH_GRAPH_H

#include <qrt/model.h>

#include "graph/store.h"
#include "ops/net/net.h"

#define QRT_NO_VALUE (-1) /* an optional input or output that is left out */

struct qrt_value {
	const char *name;
	/* Owned; NULL unless the value is known at load. Read its elements by qrt_graph_constant(). */
	struct qrt_tensor *constant;
	bool four_bits; /* the file's type has 4 bits, which the constant holds in an int8 or uint8 */

	/* The front end leaves the rest alone. */
	int producer; /* a node's number, or -1 */
	int users; /* inputs of nodes, and outputs of the graph */
	int last_user; /* a node's number; past the last node for an output */
	bool sizing; /* its contents decide a shape, so they must be known when a plan is made */
	bool narrow; /* its users would lose nothing if it were bfloat16 */
	bool exact; /* as it is, it becomes an output of the graph */
	bool angle; /* it reaches a sine or a cosine, with no product's rounding on the way */
	bool convolved; /* a convolution reads it */
	int state; /* the state tensor that it is the present of, or -1 */
};

struct qrt_attribute {
	const char *name;
	enum {
		QRT_ATTRIBUTE_INTS, /* a single number is a list of one */
		QRT_ATTRIBUTE_FLOATS,
		QRT_ATTRIBUTE_TEXT,
		QRT_ATTRIBUTE_TENSOR,
		QRT_ATTRIBUTE_OTHER, /* a graph, say, which no operator here takes */
	} kind;
	size_t count;
	const int64_t *ints;
	const float *floats;
	const char *text;
	int tensor; /* the number of a constant value */
};

struct qrt_node {
	const char *name;
	const char *type; /* "Conv"; outside ONNX's own domain, "com.microsoft.MatMulNBits" */
	int opset; /* the version of its domain that the graph imports */
	size_t input_count, output_count, attribute_count;
	int *inputs, *outputs;
	const struct qrt_attribute *attributes;

	/* The front end leaves the rest alone. */
	const struct qrt_operator *op; /* NULL once the node has been removed */
	bool winograd; /* a convolution may use that transform */
	struct qrt_function activation; /* fused into a product */
	int bias, residual; /* values that were fused into a product, or QRT_NO_VALUE */
	struct qrt_weights *weights; /* owned; they stand for a constant input */
	int64_t weights_shape[4]; /* as qrt_weights_create() was given them */
	size_t weights_rank; /* of that input */
};

struct qrt_port {
	struct qrt_model_port about;
	int value;
};

/* It owns all that it points to. */
struct qrt_graph {
	struct qrt_value *values;
	struct qrt_node *nodes;
	struct qrt_port *inputs, *outputs;
	size_t value_count, node_count, input_count, output_count;
	struct qrt_slabs small; /* names, lists and attributes */
	struct qrt_store *store; /* the front end's, while it loads; may be NULL */
};

enum qrt_status qrt_graph_create(struct qrt_graph **graph);
void qrt_graph_release(struct qrt_graph *graph);

/* Zeroed memory, or a string, that lasts as long as the graph. NULL, with a message, if none is left. */
void *qrt_graph_alloc(struct qrt_graph *graph, size_t count, size_t size);
char *qrt_graph_text(struct qrt_graph *graph, const char *text, size_t length);

/*
 * Each of these may move the array that it adds to. What @node, @port and @name point to must last
 * as long as the graph. Nodes may come in any order.
 */
enum qrt_status qrt_graph_add_value(struct qrt_graph *graph, const char *name, int *value);
enum qrt_status qrt_graph_add_node(struct qrt_graph *graph, const struct qrt_node *node);
enum qrt_status qrt_graph_add_port(struct qrt_graph *graph, bool output,
				   const struct qrt_port *port);

/* Makes @value a constant, with dense memory that the caller fills through its `constant`. */
enum qrt_status qrt_graph_make_constant(struct qrt_graph *graph, int value, enum qrt_dtype dtype,
					size_t rank, const int64_t *shape);

/* Makes @value a constant with a copy of @tensor. */
enum qrt_status qrt_graph_copy_constant(struct qrt_graph *graph, int value,
					const struct qrt_tensor *tensor);

/*
 * Takes over @graph, even if it fails. It refuses unknown operators, a value that is made twice or
 * never, and a cycle.
 */
enum qrt_status qrt_model_from_graph(struct qrt_context *context, struct qrt_graph *graph,
				     struct qrt_model **loaded);

/*
 * qrt_model_load_bytes(), for a file that lists its weights as its last @count inputs. They become
 * constants, with copies of @weights.
 */
enum qrt_status qrt_model_load_bound(struct qrt_context *context, const void *data, size_t size,
				     const struct qrt_tensor *const weights[], size_t count,
				     struct qrt_model **model);

/* For a caller that has the memory for an output only once it knows the shape. */
struct qrt_placer {
	/* Sets the `out` argument of output number @index. */
	enum qrt_status (*place)(struct qrt_placer *placer, size_t index, enum qrt_dtype dtype,
				 size_t rank, const int64_t *shape, struct qrt_tensor **out);
};

/* qrt_model_run(), with an optional @placer. */
enum qrt_status qrt_model_run_placed(struct qrt_model *model,
				     const struct qrt_tensor *const inputs[],
				     struct qrt_model_state *state, struct qrt_placer *placer,
				     struct qrt_tensor *outputs[]);

/* A node's attributes. One that is absent, or of another kind, gives NULL or the fallback. */
const struct qrt_attribute *qrt_node_attribute(const struct qrt_node *node, const char *name,
					       int kind);
int64_t qrt_node_int(const struct qrt_node *node, const char *name, int64_t fallback);
float qrt_node_float(const struct qrt_node *node, const char *name, float fallback);
const char *qrt_node_text(const struct qrt_node *node, const char *name, const char *fallback);

/* The value of input number @index, or QRT_NO_VALUE. */
static inline int qrt_node_input(const struct qrt_node *node, size_t index)
{
	return index < node->input_count ? node->inputs[index] : QRT_NO_VALUE;
}

/* The contents of @value if they are known at load, or else NULL. They must not be changed. */
static inline const struct qrt_tensor *qrt_graph_constant(const struct qrt_graph *graph, int value)
{
	const struct qrt_tensor *constant = value == QRT_NO_VALUE ? NULL :
								    graph->values[value].constant;

	if (constant && graph->store)
		qrt_store_fetch(graph->store, constant);
	return constant;
}

/* ONNX's number for an element type as ours, or 0 if we have none. */
enum qrt_dtype qrt_onnx_dtype(int64_t number);

#endif /* QRT_GRAPH_GRAPH_H */
