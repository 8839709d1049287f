// SPDX-License-Identifier: MIT
/* Conv and ConvTranspose. One of a single dimension is one of two, on images of one row. */
#include "graph/operators/products.h"
#include "ops/nn/layer.h"

struct conv {
	const struct qrt_tensor *x; /* as the graph has it */
	struct qrt_tensor images, filters; /* both with four axes */
	struct qrt_tensor bias; /* it broadcasts to the result; no type if there is none */
	int64_t groups;
};

static enum qrt_status check_rank(size_t rank)
{
	if (rank == 3 || rank == 4)
		return QRT_OK;
	return qrt_unsupported(
		"its filters have %zu axes, and libqrt takes 1-D and 2-D convolutions", rank);
}

static enum qrt_status describe(const struct qrt_site *site, bool transposed, struct conv *c)
{
	const struct qrt_tensor *w = qrt_site_input(site, 1), *bias = qrt_site_input(site, 2);
	size_t rank = w ? w->rank : site->node->weights_rank;
	const int64_t *shape = c->filters.shape;
	int64_t outputs;

	*c = (struct conv){ qrt_site_input(site, 0),
			    .groups = qrt_node_int(site->node, "group", 1) };
	if (qrt_product_expect_floats(site, 3) || check_rank(rank))
		return QRT_ERR_UNSUPPORTED;
	c->filters = w ? qrt_as_image(w) :
			 qrt_tensor_dense_at(NULL, QRT_BFLOAT16, 4, site->node->weights_shape);
	if (c->x->rank != rank || c->groups < 1 || c->groups > QRT_NN_MAX_EXTENT ||
	    shape[1] > QRT_NN_MAX_EXTENT || shape[0] % c->groups ||
	    c->x->shape[1] != (transposed ? shape[0] : shape[1] * c->groups))
		return qrt_bad_shape(
			"an input of shape %s does not suit filters of shape %s in %" PRId64
			" groups",
			qrt_tensor_text(c->x), qrt_tensor_text(&c->filters), c->groups);
	c->images = qrt_as_image(c->x);
	outputs = transposed ? shape[1] * c->groups : shape[0];
	if (bias && !qrt_tensor_has_shape(bias, 1, &outputs))
		return qrt_bad_shape("the bias has shape %s, but there are %" PRId64 " filters",
				     qrt_tensor_text(bias), outputs);
	if (bias)
		c->bias = qrt_along(bias, 1, rank);
	return QRT_OK;
}

/* Each element of @tensor meets this many weights. */
static void count_products(struct qrt_site *site, const struct conv *c,
			   const struct qrt_tensor *tensor)
{
	site->multiply_adds = qrt_tensor_get_count(tensor) * c->filters.shape[1] *
			      c->filters.shape[2] * c->filters.shape[3];
}

/* Describes (N, C, H, W), whose channels are neighbours in memory; with @rank 3, without the H. */
static enum qrt_status channels_last(struct qrt_tensor *t, enum qrt_dtype dtype, size_t rank,
				     const int64_t shape[4])
{
	enum qrt_status status = qrt_tensor_describe(
		t, dtype, 4, (int64_t[]){ shape[0], shape[2], shape[3], shape[1] });

	*t = qrt_permuted(t, rank == 4 ? (int64_t[]){ 0, 3, 1, 2 } : (int64_t[]){ 0, 3, 2, 1 });
	t->rank = rank;
	return status;
}

enum qrt_status qrt_prepare_conv(struct qrt_graph *graph, struct qrt_node *node,
				 struct qrt_context *context, struct qrt_slabs *slabs)
{
	const struct qrt_tensor *w = qrt_graph_constant(graph, node->inputs[1]);
	struct qrt_tensor filters;
	struct qrt_weights_source source = { &filters, .groups = qrt_node_int(node, "group", 1) };
	enum qrt_status status = w ? check_rank(w->rank) : QRT_OK;
	size_t rank = w ? w->rank : 0;

	if (status || !w || w->dtype != QRT_FLOAT32 || !qrt_tensor_get_count(w) ||
	    source.groups < 1 || w->shape[0] % source.groups)
		return status;
	filters = qrt_as_image(w);
	source.winograd = node->winograd;
	status = qrt_node_take_weights(graph, node, context, slabs, &source);
	node->weights_rank = rank;
	return status;
}

enum qrt_status qrt_lower_conv(struct qrt_site *site)
{
	struct qrt_tensor like, images, out;
	struct qrt_site_window window;
	struct qrt_fused fused;
	struct conv c;
	enum qrt_status status = describe(site, false, &c);

	fused.direct = true;
	if (!status)
		status = qrt_site_window(site, c.x, c.filters.shape + 6 - c.x->rank, &window);
	if (!status)
		status = channels_last(&like, QRT_FLOAT32, c.x->rank,
				       (int64_t[]){ c.x->shape[0], c.filters.shape[0],
						    window.count[0], window.count[1] });
	if (!status)
		status = qrt_fused_begin(site, &fused, &like, 1, c.bias.dtype ? &c.bias : NULL);
	if (status)
		return status;

	images = c.images;
	if (images.dtype != QRT_BFLOAT16 || (images.strides[1] != 1 && images.shape[1] > 1)) {
		channels_last(&images, QRT_BFLOAT16, 4, c.images.shape);
		images.data = qrt_site_temporary(site, QRT_BFLOAT16, 4, images.shape).data;
		qrt_site_copy(site, &images, &c.images);
	}
	c.filters = qrt_site_as(site, &c.filters, QRT_BFLOAT16, false);
	out = qrt_as_image(&fused.sums);
	if (fused.net.residual)
		fused.residual = qrt_as_image(&fused.residual);
	fused.net.out = &out;
	fused.net.a = &images;
	fused.net.b = site->node->weights ? NULL : &c.filters;
	if (!site->rec->status)
		qrt_net_convolve(site->rec, &fused.net, &window.net, c.groups);
	count_products(site, &c, &out);
	return qrt_fused_end(site, &fused);
}

/* Reads the attribute @name into @pair, from its number @first on. If it is absent, @pair stays. */
static enum qrt_status read_pair(const struct qrt_site *site, const struct conv *c,
				 const char *name, size_t first, int64_t pair[2])
{
	const struct qrt_attribute *a = qrt_node_attribute(site->node, name, QRT_ATTRIBUTE_INTS);
	size_t count = c->x->rank - 2;

	for (size_t i = 0; a && i < count; i++) {
		if (a->count < first + count || a->ints[first + i] < 0 ||
		    a->ints[first + i] > QRT_NN_MAX_EXTENT)
			return qrt_bad_shape("%s has too few numbers, or one that is out of range",
					     name);
		pair[2 - count + i] = a->ints[first + i];
	}
	return QRT_OK;
}

/* The layer makes the whole result. This finds the @size that the padding leaves, and its @start. */
static enum qrt_status find_crop(const struct qrt_site *site, const struct conv *c,
				 struct qrt_layer *layer, int64_t start[2], int64_t size[2])
{
	static const char *const modes[] = { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL };
	const struct qrt_attribute *wanted =
		qrt_node_attribute(site->node, "output_shape", QRT_ATTRIBUTE_INTS);
	size_t count = c->x->rank - 2;
	int64_t after[2] = { 0 };
	struct qrt_shape whole;
	int mode;

	if (qrt_node_choice(site->node, "auto_pad", modes, &mode) ||
	    read_pair(site, c, "strides", 0, layer->stride) ||
	    read_pair(site, c, "dilations", 0, layer->dilation) ||
	    read_pair(site, c, "output_padding", 0, layer->output_padding) ||
	    read_pair(site, c, "pads", 0, start) || read_pair(site, c, "pads", count, after) ||
	    qrt_layer_shape(site->rec->context, layer, &whole))
		return QRT_ERR_SHAPE;
	for (int i = 0; i < 2; i++)
		size[i] = mode >= 2 ? c->images.shape[2 + i] * layer->stride[i] :
				      whole.extent[2 + i] - start[i] - after[i];
	if (wanted && read_pair(site, c, "output_shape", wanted->count > count ? 2 : 0, size))
		return QRT_ERR_SHAPE;

	for (int i = 0; i < 2 && (wanted || mode >= 2); i++) {
		int64_t excess = MAX(whole.extent[2 + i] - size[i], 0);

		start[i] = mode == 2 ? excess / 2 : excess - excess / 2;
		layer->output_padding[i] += MAX(size[i] - whole.extent[2 + i], 0);
	}
	return QRT_OK;
}

enum qrt_status qrt_lower_conv_transpose(struct qrt_site *site)
{
	struct conv c;
	struct qrt_layer layer = { &qrt_layer_conv_transpose,
				   { &c.images, &c.filters },
				   .stride = { 1, 1 },
				   .dilation = { 1, 1 } };
	enum qrt_status status = describe(site, true, &c);
	int64_t start[2] = { 0 }, size[2];
	const struct qrt_tensor *out;
	struct qrt_tensor whole, result;
	struct qrt_shape shape;

	if (status)
		return status;
	layer.groups = c.groups;
	c.images = qrt_site_as(site, &c.images, QRT_BFLOAT16, false);
	c.filters = qrt_site_as(site, &c.filters, QRT_BFLOAT16, false);
	status = find_crop(site, &c, &layer, start, size);
	if (!status)
		status = qrt_layer_shape(site->rec->context, &layer, &shape);
	if (!status)
		status = qrt_tensor_describe(&whole, QRT_FLOAT32, 4, shape.extent);
	if (!status)
		status = qrt_site_output(site, 0, qrt_site_float_type(site, 0), c.x->rank,
					 (int64_t[]){ shape.extent[0], shape.extent[1],
						      size[4 - c.x->rank], size[1] },
					 NULL, &out);
	if (status)
		return status;
	whole = qrt_site_temporary(site, QRT_FLOAT32, 4, shape.extent);
	if (site->rec->status || !qrt_tensor_get_count(out))
		return site->rec->status;
	layer.type->record(site->rec, &layer, &whole);
	count_products(site, &c, &c.images);

	for (int i = 0; i < 2; i++)
		whole = qrt_sliced(&whole, 2 + i, start[i], size[i], 1);
	result = qrt_as_image(out);
	if (c.bias.dtype)
		c.bias = qrt_along(qrt_site_input(site, 2), 1, 4);
	qrt_net_each(site->rec, c.bias.dtype ? QRT_FUNCTION(ADD) : QRT_FUNCTION(COPY), &result,
		     &whole, c.bias.dtype ? &c.bias : NULL);
	return QRT_OK;
}
