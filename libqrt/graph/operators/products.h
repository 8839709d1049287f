/* SPDX-License-Identifier: MIT */
/* The operators that multiply matrices, and what they share. */
#ifndef QRT_GRAPH_OPERATORS_PRODUCTS_H
#define QRT_GRAPH_OPERATORS_PRODUCTS_H

#include "graph/operators/support.h"

typedef enum qrt_status qrt_lower_fn(struct qrt_site *site);
typedef enum qrt_status qrt_prepare_fn(struct qrt_graph *graph, struct qrt_node *node,
				       struct qrt_context *context, struct qrt_slabs *slabs);

qrt_lower_fn qrt_lower_matmul, qrt_lower_gemm, qrt_lower_einsum, qrt_lower_conv,
	qrt_lower_conv_transpose, qrt_lower_matmul_integer, qrt_lower_matmul_nbits,
	qrt_lower_attention, qrt_lower_group_attention;
qrt_prepare_fn qrt_prepare_matmul, qrt_prepare_gemm, qrt_prepare_conv, qrt_prepare_matmul_integer,
	qrt_prepare_matmul_nbits;

/* Makes node->weights, which then stand for input 1. */
enum qrt_status qrt_node_take_weights(struct qrt_graph *graph, struct qrt_node *node,
				      struct qrt_context *context, struct qrt_slabs *slabs,
				      const struct qrt_weights_source *source);

/* Fails unless each of the first @count inputs is float32, or is left out. */
enum qrt_status qrt_product_expect_floats(const struct qrt_site *site, size_t count);

/* A product on its way to output 0, through what was fused into the node. */
struct qrt_fused {
	struct qrt_net_product net;
	struct qrt_tensor sums, bias, residual; /* for net to point to */
	bool direct; /* the device's product does it all; the caller sets it to allow that */
};

/*
 * Fills in @fused->net, but for its factors and its scale, for sums of the shape of @like, whose
 * outputs lie along @axis. @addend is the operator's own, if any. The caller then records the product.
 */
enum qrt_status qrt_fused_begin(struct qrt_site *site, struct qrt_fused *fused,
				const struct qrt_tensor *like, size_t axis,
				const struct qrt_tensor *addend);
enum qrt_status qrt_fused_end(struct qrt_site *site, const struct qrt_fused *fused);

/* @scale * @a @ @b + @addend, as in numpy: to the temporary @sums, or else to output 0. @b is NULL for weights. */
enum qrt_status qrt_site_matmul(struct qrt_site *site, const struct qrt_tensor *a,
				const struct qrt_tensor *b, float scale,
				const struct qrt_tensor *addend, struct qrt_tensor *sums);

/* Splits @axis in two, of which the second has @inner elements. With 1, that adds an axis after it. */
static inline void qrt_split_axis(struct qrt_tensor *t, size_t axis, int64_t outer, int64_t inner)
{
	for (size_t at = t->rank++; at > axis; at--) {
		t->shape[at] = t->shape[at - 1];
		t->strides[at] = t->strides[at - 1];
	}
	t->shape[axis] = outer;
	t->strides[axis] *= inner;
	t->shape[axis + 1] = inner;
}

/* @t with axes of size 1 before its own, up to @rank. */
static inline struct qrt_tensor qrt_raised(const struct qrt_tensor *t, size_t rank)
{
	struct qrt_tensor view = qrt_tensor_borrow(t);

	if (!view.rank && rank)
		view = qrt_tensor_dense_at(t->data, t->dtype, 1, (int64_t[]){ 1 });
	while (view.rank < rank)
		qrt_split_axis(&view, 0, 1, view.shape[0]);
	return view;
}

/* A float32 temporary that holds @a + @b, which must broadcast. */
struct qrt_tensor qrt_site_sum(struct qrt_site *site, const struct qrt_tensor *a,
			       const struct qrt_tensor *b);

#define QRT_FUNCTION(name) ((struct qrt_function){ .fn = QRT_FN_##name })

#endif /* QRT_GRAPH_OPERATORS_PRODUCTS_H */
