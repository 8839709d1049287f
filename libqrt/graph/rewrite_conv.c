// SPDX-License-Identifier: MIT
/* The rewrites of convolutions. */
#include "graph/operators/support.h"
#include "graph/passes.h"
#include "graph/patterns.h"

static float element(const struct qrt_tensor *vector, int64_t index)
{
	return ((const float *)vector->data)[index * vector->strides[0]];
}

static enum qrt_status add_constant(struct qrt_graph *graph, int like, int *value, float **data)
{
	const struct qrt_tensor *old = graph->values[like].constant;
	enum qrt_status status = qrt_graph_add_value(graph, graph->values[like].name, value);

	if (!status)
		status = qrt_graph_make_constant(graph, *value, QRT_FLOAT32, old->rank, old->shape);
	if (status)
		return status;
	*data = graph->values[*value].constant->data;
	return qrt_copy_elements(graph->values[*value].constant, old);
}

/* A batchnorm after a convolution only scales its filters and shifts its bias. */
enum qrt_status qrt_fuse_batchnorm(struct qrt_graph *graph, struct qrt_node *node)
{
	enum {
		SCALE = 1,
		SHIFT,
		MEAN,
		VARIANCE,
		BIAS
	};
	struct qrt_node *conv =
		is(node, "BatchNormalization") ? qrt_open_product(graph, node->inputs[0]) : NULL;
	const struct qrt_tensor *filters =
		is(conv, "Conv") ? qrt_graph_constant(graph, conv->inputs[1]) : NULL;
	const struct qrt_tensor *vector[BIAS + 1] = { NULL };
	float *weights, *bias;
	enum qrt_status status;
	int *inputs;

	if (!filters || filters->dtype != QRT_FLOAT32 || !filters->rank ||
	    !qrt_tensor_get_count(filters) || node->output_count != 1 ||
	    qrt_node_int(node, "training_mode", 0))
		return QRT_OK;
	for (int i = SCALE; i < BIAS + (conv->input_count > 2); i++) {
		int value = i == BIAS ? conv->inputs[2] : node->inputs[i];

		vector[i] = qrt_graph_constant(graph, value);
		if (!is_vector(graph, value) || vector[i]->shape[0] != filters->shape[0])
			return QRT_OK;
	}
	inputs = qrt_graph_alloc(graph, 3, sizeof(*inputs));
	status = inputs ? add_constant(graph, conv->inputs[1], &inputs[1], &weights) :
			  QRT_ERR_MEMORY;
	if (!status)
		status = add_constant(graph, node->inputs[SHIFT], &inputs[2], &bias);
	if (status)
		return status;

	for (int64_t c = 0, taps = qrt_tensor_get_count(filters) / filters->shape[0];
	     c < filters->shape[0]; c++) {
		float factor =
			element(vector[SCALE], c) / sqrtf(element(vector[VARIANCE], c) +
							  qrt_node_float(node, "epsilon", 1e-5f));

		bias[c] +=
			((vector[BIAS] ? element(vector[BIAS], c) : 0) - element(vector[MEAN], c)) *
			factor;
		for (int64_t i = 0; i < taps; i++)
			weights[c * taps + i] *= factor;
	}
	qrt_graph_drop_use(graph, conv->inputs[1]);
	inputs[0] = conv->inputs[0];
	conv->inputs = inputs;
	conv->input_count = 3;
	return qrt_absorb(graph, conv, node);
}

/* The zeros that @pad puts around the rows and columns of an image, in the order of Conv's `pads`. */
static bool adds_only_margins(const struct qrt_graph *graph, const struct qrt_node *pad,
			      int64_t margins[4])
{
	const struct qrt_attribute *mode = qrt_node_attribute(pad, "mode", QRT_ATTRIBUTE_TEXT);
	const struct qrt_tensor *pads = qrt_graph_constant(graph, pad->inputs[1]);
	bool fits = pads && pads->dtype == QRT_INT64 &&
		    qrt_tensor_has_shape(pads, 1, &(int64_t){ 8 });

	for (int64_t i = 0; fits && i < 8; i++) {
		int64_t count = qrt_integer_at(pads, i);

		fits = i % 4 < 2 ? !count : count >= 0 && count <= INT16_MAX;
		if (i % 4 >= 2)
			margins[i / 4 * 2 + i % 2] = count;
	}
	return fits && (!mode || !strcmp(mode->text, "constant")) &&
	       qrt_node_input(pad, 3) == NONE &&
	       (qrt_node_input(pad, 2) == NONE || number_of(graph, pad->inputs[2]) == 0);
}

/* Models that come from TensorFlow pad in a node of their own. */
enum qrt_status qrt_fuse_pad(struct qrt_graph *graph, struct qrt_node *node)
{
	const struct qrt_node *pad = is(node, "Conv") ? made_by(graph, node->inputs[0], "Pad") :
							NULL;
	const struct qrt_attribute *automatic =
		qrt_node_attribute(node, "auto_pad", QRT_ATTRIBUTE_TEXT);
	const struct qrt_attribute *own = qrt_node_attribute(node, "pads", QRT_ATTRIBUTE_INTS);
	struct qrt_attribute *attributes;
	int64_t margins[4], *kept;

	if (!pad || !adds_only_margins(graph, pad, margins) || (own && own->count != 4) ||
	    (automatic && strcmp(automatic->text, "NOTSET")))
		return QRT_OK;
	for (size_t i = 0; own && i < 4; i++) {
		if (own->ints[i] < 0 || own->ints[i] > INT16_MAX)
			return QRT_OK;
		margins[i] += own->ints[i];
	}
	attributes = qrt_graph_alloc(graph, node->attribute_count + 1, sizeof(*attributes));
	kept = qrt_graph_alloc(graph, 1, sizeof(margins));
	if (!attributes || !kept)
		return QRT_ERR_MEMORY;
	/* The first attribute of a name is the one that is found. */
	attributes[0] = (struct qrt_attribute){ "pads", QRT_ATTRIBUTE_INTS, 4,
						.ints = memcpy(kept, margins, sizeof(margins)) };
	for (size_t i = 0; i < node->attribute_count; i++)
		attributes[1 + i] = node->attributes[i];
	node->attributes = attributes;
	node->attribute_count++;
	node->inputs[0] = pad->inputs[0];
	return QRT_OK;
}

static bool has_only_ones(const struct qrt_node *node, const char *name)
{
	const struct qrt_attribute *list = qrt_node_attribute(node, name, QRT_ATTRIBUTE_INTS);

	for (size_t i = 0; list && i < list->count; i++)
		if (list->ints[i] != 1)
			return false;
	return true;
}

enum qrt_status qrt_allow_winograd(struct qrt_graph *graph, struct qrt_node *node)
{
	(void)graph;
	node->winograd = is(node, "Conv") && has_only_ones(node, "strides") &&
			 has_only_ones(node, "dilations");
	return QRT_OK;
}
