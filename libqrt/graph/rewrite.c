// SPDX-License-Identifier: MIT
/*
 * Fusions. Each looks at one node as the end of a pattern, and turns that node into the fused one.
 * What the pattern leaves unused is dropped after each pass over the graph.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/operators/support.h"
#include "graph/passes.h"
#include "graph/patterns.h"

/* Makes @node one of @type, on @count inputs. It has one @attribute, or none. */
static enum qrt_status become(struct qrt_graph *graph, struct qrt_node *node, const char *type,
			      const int *inputs, size_t count,
			      const struct qrt_attribute *attribute)
{
	struct qrt_attribute *copy = qrt_graph_alloc(graph, 1, sizeof(*copy));

	node->inputs = qrt_graph_alloc(graph, count, sizeof(*inputs));
	if (!copy || !node->inputs)
		return QRT_ERR_MEMORY;
	memcpy(node->inputs, inputs, count * sizeof(*inputs));
	node->input_count = count;
	node->type = type;
	node->opset = strchr(type, '.') ? 1 : FUSED_OPSET;
	node->op = qrt_operator_find(type, node->opset);
	node->attribute_count = !!attribute;
	node->attributes = attribute ? memcpy(copy, attribute, sizeof(*copy)) : NULL;
	return QRT_OK;
}

static enum qrt_status become_norm(struct qrt_graph *graph, struct qrt_node *node, const char *type,
				   int x, int scale, float eps)
{
	float *kept = qrt_graph_alloc(graph, 1, sizeof(*kept));

	if (!kept)
		return QRT_ERR_MEMORY;
	*kept = eps;
	return become(graph, node, type, (int[]){ x, scale }, 2,
		      &(struct qrt_attribute){ "epsilon", QRT_ATTRIBUTE_FLOATS, 1,
					       .floats = kept });
}

static enum qrt_status fuse_norm(struct qrt_graph *graph, struct qrt_node *node)
{
	for (int i = 0; i < 2 && is(node, "Mul"); i++) {
		float eps = 0;
		int x = is_vector(graph, node->inputs[i]) ?
				over_rms(graph, node->inputs[!i], &eps) :
				NONE;
		int uncentred = less_mean(graph, x);

		if (uncentred != NONE)
			return become_norm(graph, node, "LayerNormalization", uncentred,
					   node->inputs[i], eps);
		if (x != NONE)
			return become_norm(graph, node, "RMSNormalization", x, node->inputs[i],
					   eps);
	}
	return QRT_OK;
}

static enum qrt_status fuse_norm_bias(struct qrt_graph *graph, struct qrt_node *node)
{
	for (int i = 0; i < 2 && is(node, "Add"); i++) {
		const struct qrt_node *norm = made_by(graph, node->inputs[i], "LayerNormalization");
		const struct qrt_tensor *scale = norm ? qrt_graph_constant(graph, norm->inputs[1]) :
							NULL;

		if (scale && norm->input_count == 2 && norm->output_count == 1 &&
		    graph->values[node->inputs[i]].users == 1 &&
		    qrt_node_int(norm, "axis", -1) == -1 && is_vector(graph, node->inputs[!i]) &&
		    qrt_tensor_has_shape(scale, 1,
					 qrt_graph_constant(graph, node->inputs[!i])->shape))
			return become(graph, node, norm->type,
				      (int[]){ norm->inputs[0], norm->inputs[1], node->inputs[!i] },
				      3, qrt_node_attribute(norm, "epsilon", QRT_ATTRIBUTE_FLOATS));
	}
	return QRT_OK;
}

/* x * 0.5 * (1 + f(x)), with the three factors in any order. */
static enum qrt_status fuse_gelu(struct qrt_graph *graph, struct qrt_node *node)
{
	static const struct qrt_attribute by_tanh = { "approximate", QRT_ATTRIBUTE_TEXT,
						      .text = "tanh" };

	for (int i = 0; i < 2 && is(node, "Mul"); i++) {
		const struct qrt_node *inner = made_by(graph, node->inputs[i], "Mul");

		for (int order = 0; inner && order < 6; order++) {
			int factors[] = { inner->inputs[order % 2], inner->inputs[!(order % 2)],
					  node->inputs[!i] };
			int x = factors[order / 2], curve;

			if (!is_number(graph, factors[(order / 2 + 1) % 3], 0.5))
				continue;
			curve = beside(graph, factors[(order / 2 + 2) % 3], "Add", 1);
			if (is_erf_curve(graph, curve, x))
				return become(graph, node, "Gelu", &x, 1, NULL);
			if (is_tanh_curve(graph, curve, x))
				return become(graph, node, "Gelu", &x, 1, &by_tanh);
		}
	}
	return QRT_OK;
}

static enum qrt_status fuse_silu(struct qrt_graph *graph, struct qrt_node *node)
{
	for (int i = 0; i < 2 && is(node, "Mul"); i++)
		if (operand(graph, node->inputs[!i], "Sigmoid") == node->inputs[i])
			return become(graph, node, "qrt.Silu", (int[]){ node->inputs[i] }, 1, NULL);
	return QRT_OK;
}

struct qrt_node *qrt_open_product(struct qrt_graph *graph, int value)
{
	const struct qrt_value *v = &graph->values[value];
	struct qrt_node *node = v->producer < 0 ? NULL : &graph->nodes[v->producer];

	if (!node || !node->op || v->users != 1)
		return NULL;
	return node->op->flags & QRT_FUSES && !node->activation.fn ? node : NULL;
}

enum qrt_status qrt_absorb(struct qrt_graph *graph, struct qrt_node *product, struct qrt_node *node)
{
	const char *suffix = strrchr(node->type, '.') ? strrchr(node->type, '.') + 1 : node->type;
	char *type = qrt_graph_alloc(graph, strlen(product->type) + strlen(suffix) + 2, 1);

	if (!type)
		return QRT_ERR_MEMORY;
	sprintf(type, "%s+%s", product->type, suffix);
	product->type = type;
	product->outputs = node->outputs;
	*node = *product;
	product->op = NULL;
	return QRT_OK;
}

static enum qrt_status fuse_addend(struct qrt_graph *graph, struct qrt_node *node, bool constant)
{
	for (int i = 0; i < 2 && is(node, "Add"); i++) {
		struct qrt_node *product = qrt_open_product(graph, node->inputs[i]);
		int *addend = !product ? NULL : constant ? &product->bias : &product->residual;

		if (addend && *addend == NONE &&
		    (!constant || qrt_graph_constant(graph, node->inputs[!i]))) {
			*addend = node->inputs[!i];
			return qrt_absorb(graph, product, node);
		}
	}
	return QRT_OK;
}

static enum qrt_status fuse_bias(struct qrt_graph *graph, struct qrt_node *node)
{
	return fuse_addend(graph, node, true);
}

static enum qrt_status fuse_residual(struct qrt_graph *graph, struct qrt_node *node)
{
	return fuse_addend(graph, node, false);
}

static enum qrt_status fuse_activation(struct qrt_graph *graph, struct qrt_node *node)
{
	struct qrt_function f;
	struct qrt_node *product = qrt_node_activation(graph, node, &f) && f.fn ?
					   qrt_open_product(graph, node->inputs[0]) :
					   NULL;

	if (!product)
		return QRT_OK;
	product->activation = f;
	return qrt_absorb(graph, product, node);
}

static const struct {
	const char *name;
	qrt_rewrite_fn *apply;
} rewrites[] = {
	{ "norm", fuse_norm },
	{ "norm_bias", fuse_norm_bias },
	{ "gelu", fuse_gelu },
	{ "silu", fuse_silu },
	{ "batchnorm", qrt_fuse_batchnorm },
	{ "bias", fuse_bias },
	{ "residual", fuse_residual },
	{ "activation", fuse_activation },
	{ "pad", qrt_fuse_pad },
	{ "winograd", qrt_allow_winograd },
};

/* $QRT_NO_FUSION is "all", or names with commas between them. */
static enum qrt_status find_disabled(unsigned int *disabled)
{
	const char *list = secure_getenv("QRT_NO_FUSION");

	for (*disabled = 0; list && *list; list += strspn(list, ",")) {
		size_t length = strcspn(list, ","), i = 0;

		while (i < ARRAY_SIZE(rewrites) &&
		       (strncmp(list, rewrites[i].name, length) || rewrites[i].name[length]))
			i++;
		if (i == ARRAY_SIZE(rewrites) && strcmp(list, "all"))
			return qrt_fail(QRT_ERR_ARGUMENT,
					"QRT_NO_FUSION names '%.*s', which is no fusion",
					(int)length, list);
		*disabled |= i == ARRAY_SIZE(rewrites) ? ~0u : 1u << i;
		list += length;
	}
	return QRT_OK;
}

enum qrt_status qrt_graph_rewrite(struct qrt_graph *graph)
{
	unsigned int disabled;
	enum qrt_status status = find_disabled(&disabled);

	for (size_t i = 0; i < ARRAY_SIZE(rewrites) && !status; i++) {
		for (size_t n = 0; n < graph->node_count && !(disabled >> i & 1) && !status; n++)
			if (graph->nodes[n].op)
				status = rewrites[i].apply(graph, &graph->nodes[n]);
		if (!status)
			qrt_graph_compact(graph);
	}
	return status;
}
