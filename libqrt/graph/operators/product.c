// SPDX-License-Identifier: MIT
/* MatMul and Gemm, and the ending that every fused product has. */
#include <string.h>

#include "graph/operators/products.h"
#include "graph/passes.h"

enum qrt_status qrt_node_take_weights(struct qrt_graph *graph, struct qrt_node *node,
				      struct qrt_context *context, struct qrt_slabs *slabs,
				      const struct qrt_weights_source *source)
{
	enum qrt_status status = qrt_weights_create(context, slabs, source, &node->weights);

	if (status)
		return status;
	node->weights_rank = source->values->rank;
	memcpy(node->weights_shape, source->values->shape, sizeof(node->weights_shape));
	qrt_graph_drop_use(graph, node->inputs[1]);
	node->inputs[1] = QRT_NO_VALUE;
	return QRT_OK;
}

static enum qrt_status expect_float(const struct qrt_tensor *t)
{
	if (!t || t->dtype == QRT_FLOAT32 || t->dtype == QRT_BFLOAT16)
		return QRT_OK;
	return qrt_unsupported("a product cannot take the type %s", qrt_dtype_get_name(t->dtype));
}

enum qrt_status qrt_product_expect_floats(const struct qrt_site *site, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (expect_float(qrt_site_input(site, i)))
			return QRT_ERR_UNSUPPORTED;
	return expect_float(site->bias) ? QRT_ERR_UNSUPPORTED : expect_float(site->residual);
}

struct qrt_tensor qrt_site_sum(struct qrt_site *site, const struct qrt_tensor *a,
			       const struct qrt_tensor *b)
{
	struct qrt_shape shape = { 0 };
	struct qrt_tensor sum;

	if (!site->rec->status && (qrt_broadcast(&shape, a) || qrt_broadcast(&shape, b)))
		site->rec->status = QRT_ERR_SHAPE;
	if (!site->rec->status)
		site->rec->status =
			qrt_tensor_describe(&sum, QRT_FLOAT32, shape.rank, shape.extent);
	sum = qrt_site_temporary(site, QRT_FLOAT32, site->rec->status ? 0 : shape.rank,
				 shape.extent);
	if (!site->rec->status)
		qrt_net_each(site->rec, QRT_FUNCTION(ADD), &sum, a, b);
	return sum;
}

/* Gives @addend to the device's product, as its bias or its residual, if either is free and fits. */
static bool attach(struct qrt_fused *fused, size_t axis, const struct qrt_tensor *addend)
{
	struct qrt_tensor view;

	if (!addend)
		return true;
	if (qrt_expect_broadcast(addend, &fused->sums))
		return false;
	view = qrt_raised(addend, fused->sums.rank);
	if (!fused->net.bias && view.dtype == QRT_FLOAT32 &&
	    view.shape[axis] == fused->sums.shape[axis] &&
	    (int64_t)qrt_tensor_get_count(&view) == view.shape[axis]) {
		fused->bias = qrt_tensor_dense_at(view.data, view.dtype, 1, &view.shape[axis]);
		fused->bias.strides[0] = view.strides[axis];
		fused->net.bias = &fused->bias;
		return true;
	}
	if (fused->net.residual)
		return false;
	fused->residual = view;
	fused->net.residual = &fused->residual;
	return true;
}

enum qrt_status qrt_fused_begin(struct qrt_site *site, struct qrt_fused *fused,
				const struct qrt_tensor *like, size_t axis,
				const struct qrt_tensor *addend)
{
	enum qrt_status status =
		qrt_tensor_describe(&fused->sums, QRT_FLOAT32, like->rank, like->shape);
	const struct qrt_tensor *out = NULL;
	struct qrt_net_product own;

	if (status)
		return status;
	fused->net = (struct qrt_net_product){ &fused->sums, .weights = site->node->weights,
					       .scale = 1 };
	if (addend && !attach(fused, axis, addend))
		return qrt_bad_shape("the addend has shape %s, but the product %s",
				     qrt_tensor_text(addend), qrt_tensor_text(like));
	own = fused->net;
	fused->direct &= attach(fused, axis, site->bias) && attach(fused, axis, site->residual);
	if (!fused->direct) {
		fused->net = own;
		fused->sums = qrt_site_temporary(site, QRT_FLOAT32, like->rank, like->shape);
		return site->rec->status;
	}
	fused->net.activation = site->node->activation;
	status = qrt_site_output(site, 0, qrt_site_float_type(site, 0), like->rank, like->shape,
				 like, &out);
	if (!status)
		fused->sums = qrt_tensor_borrow(out);
	return status;
}

enum qrt_status qrt_fused_end(struct qrt_site *site, const struct qrt_fused *fused)
{
	struct qrt_tensor sum = fused->sums;
	const struct qrt_tensor *out;
	enum qrt_status status;

	if (fused->direct)
		return QRT_OK;
	if (site->bias)
		sum = qrt_site_sum(site, &sum, site->bias);
	if (site->residual)
		sum = qrt_site_sum(site, &sum, site->residual);
	if (site->rec->status)
		return site->rec->status;
	status = qrt_site_output(site, 0, qrt_site_float_type(site, 0), sum.rank, sum.shape, NULL,
				 &out);
	if (!status)
		qrt_net_each(site->rec, site->node->activation, out, &sum, NULL);
	return status;
}

/* Removes an axis of size 1. */
static void drop_axis(struct qrt_tensor *t, size_t axis)
{
	for (; axis + 1 < t->rank; axis++)
		*t = qrt_swapped(t, axis, axis + 1);
	t->rank--;
}

/* Makes @a (..., M, K) and @b (..., N, K), and gives the shape of their product. */
static enum qrt_status as_matrices(struct qrt_tensor *a, struct qrt_tensor *b,
				   struct qrt_tensor *sums)
{
	struct qrt_tensor given[] = { *a, *b }, leading;
	struct qrt_shape shape = { 0 };
	bool fit = a->rank && b->rank;

	if (b->rank >= 2)
		*b = qrt_swapped(b, b->rank - 2, b->rank - 1);
	*a = qrt_raised(a, 2);
	*b = qrt_raised(b, 2);
	for (int i = 0; i < 2; i++) {
		leading = i ? *b : *a;
		leading.rank -= 2;
		fit &= !qrt_broadcast(&shape, &leading);
	}
	if (!fit || a->shape[a->rank - 1] != b->shape[b->rank - 1])
		return qrt_bad_shape("shapes %s and %s cannot be multiplied",
				     qrt_tensor_text(&given[0]), qrt_tensor_text(&given[1]));
	shape.extent[shape.rank++] = a->shape[a->rank - 2];
	shape.extent[shape.rank++] = b->shape[b->rank - 2];
	return qrt_tensor_describe(sums, QRT_FLOAT32, shape.rank, shape.extent);
}

enum qrt_status qrt_site_matmul(struct qrt_site *site, const struct qrt_tensor *a,
				const struct qrt_tensor *b, float scale,
				const struct qrt_tensor *addend, struct qrt_tensor *sums)
{
	const int64_t *w = site->node->weights_shape;
	struct qrt_tensor x = qrt_tensor_borrow(a), y, shape;
	struct qrt_fused fused;
	enum qrt_status status;
	bool exact;

	y = b ? qrt_tensor_borrow(b) :
		qrt_tensor_dense_at(NULL, QRT_BFLOAT16, 2, (int64_t[]){ w[1], w[0] });
	status = as_matrices(&x, &y, &shape);
	if (status)
		return status;
	/* A product of one term has no sum to save, so it may as well keep float32. */
	exact = b && x.shape[x.rank - 1] == 1 && scale == 1 && !addend;
	fused.direct = !sums && !exact && a->rank > 1 && (!b || b->rank > 1);
	status = qrt_fused_begin(site, &fused, &shape, shape.rank - 1, addend);
	if (status)
		return status;

	if (exact) {
		y = qrt_swapped(&y, y.rank - 2, y.rank - 1);
		qrt_net_each(site->rec, QRT_FUNCTION(MUL), &fused.sums, &x, &y);
	} else {
		x = qrt_site_as(site, &x, QRT_BFLOAT16, false);
		y = qrt_site_as(site, &y, QRT_BFLOAT16, false);
		fused.net.a = &x;
		fused.net.b = b ? &y : NULL;
		fused.net.scale = scale;
		qrt_net_multiply(site->rec, &fused.net);
	}
	site->multiply_adds = qrt_tensor_get_count(&shape) * x.shape[x.rank - 1];

	if (a->rank == 1)
		drop_axis(&fused.sums, fused.sums.rank - 2);
	if (b && b->rank == 1)
		drop_axis(&fused.sums, fused.sums.rank - 1);
	if (sums)
		*sums = fused.sums;
	return sums ? site->rec->status : qrt_fused_end(site, &fused);
}

static enum qrt_status prepare_matrix(struct qrt_graph *graph, struct qrt_node *node,
				      struct qrt_context *context, struct qrt_slabs *slabs,
				      bool by_outputs)
{
	const struct qrt_tensor *b = qrt_graph_constant(graph, node->inputs[1]);
	struct qrt_tensor values;

	if (!b || b->rank != 2 || b->dtype != QRT_FLOAT32 || b->shape[by_outputs] < 2 ||
	    !b->shape[!by_outputs])
		return QRT_OK;
	values = qrt_tensor_borrow(b);
	if (!by_outputs)
		values = qrt_swapped(&values, 0, 1);
	return qrt_node_take_weights(graph, node, context, slabs,
				     &(struct qrt_weights_source){ .values = &values });
}

enum qrt_status qrt_prepare_matmul(struct qrt_graph *graph, struct qrt_node *node,
				   struct qrt_context *context, struct qrt_slabs *slabs)
{
	return prepare_matrix(graph, node, context, slabs, false);
}

enum qrt_status qrt_lower_matmul(struct qrt_site *site)
{
	if (qrt_product_expect_floats(site, 2))
		return QRT_ERR_UNSUPPORTED;
	return qrt_site_matmul(site, qrt_site_input(site, 0), qrt_site_input(site, 1), 1, NULL,
			       NULL);
}

enum qrt_status qrt_prepare_gemm(struct qrt_graph *graph, struct qrt_node *node,
				 struct qrt_context *context, struct qrt_slabs *slabs)
{
	return prepare_matrix(graph, node, context, slabs, qrt_node_int(node, "transB", 0));
}

enum qrt_status qrt_lower_gemm(struct qrt_site *site)
{
	static const char *const transposes[] = { "transA", "transB" };
	const struct qrt_tensor *c = qrt_site_input(site, 2);
	float beta = qrt_node_float(site->node, "beta", 1);
	struct qrt_tensor factor[2], scaled, number;

	if (qrt_product_expect_floats(site, 3))
		return QRT_ERR_UNSUPPORTED;
	for (size_t i = 0; i < 2 && qrt_site_input(site, i); i++) {
		factor[i] = qrt_tensor_borrow(qrt_site_input(site, i));
		/* From opset 29 on, A may have any number of axes. */
		if (factor[i].rank != 2 && (i || site->node->opset < 29))
			return qrt_bad_shape("input %zu has shape %s, but must be a matrix", i,
					     qrt_tensor_text(&factor[i]));
		if (factor[i].rank > 1 && qrt_node_int(site->node, transposes[i], 0))
			factor[i] = qrt_swapped(&factor[i], factor[i].rank - 2, factor[i].rank - 1);
	}
	if (c && beta != 1 && beta) {
		scaled = qrt_site_temporary(site, QRT_FLOAT32, c->rank, c->shape);
		number = qrt_site_scalar(site, beta);

		qrt_net_each(site->rec, QRT_FUNCTION(MUL), &scaled, c, &number);
		c = &scaled;
	}
	return qrt_site_matmul(site, &factor[0], site->node->weights ? NULL : &factor[1],
			       qrt_node_float(site->node, "alpha", 1), beta ? c : NULL, NULL);
}
