// SPDX-License-Identifier: MIT
/* Products whose weights are integers. The device reads those as they are. */
#include <stdlib.h>
#include <string.h>

#include "core/result.h"
#include "graph/operators/products.h"
#include "graph/passes.h"
#include "kernels/cast.h"

static bool is_byte(const struct qrt_tensor *t)
{
	return t->dtype == QRT_INT8 || t->dtype == QRT_UINT8;
}

/* The constants from input @first to input @last have gone into the weights. */
static void drop_inputs(struct qrt_graph *graph, struct qrt_node *node, size_t first, size_t last)
{
	for (size_t i = first; i <= last && i < node->input_count; i++) {
		qrt_graph_drop_use(graph, node->inputs[i]);
		node->inputs[i] = QRT_NO_VALUE;
	}
}

enum qrt_status qrt_prepare_matmul_integer(struct qrt_graph *graph, struct qrt_node *node,
					   struct qrt_context *context, struct qrt_slabs *slabs)
{
	const struct qrt_tensor *b = qrt_graph_constant(graph, node->inputs[1]);
	const struct qrt_tensor *zero = qrt_graph_constant(graph, qrt_node_input(node, 3));
	struct qrt_weights_source source = { 0 };
	struct qrt_tensor values, *zeros = NULL;
	enum qrt_status status;

	if (!b || b->rank != 2 || !is_byte(b) || !qrt_tensor_get_count(b) ||
	    (!zero && qrt_node_input(node, 3) != QRT_NO_VALUE) ||
	    (zero &&
	     (!is_byte(zero) || (zero->rank && !qrt_tensor_has_shape(zero, 1, &b->shape[1])))))
		return QRT_OK;
	status = qrt_tensor_create(QRT_FLOAT32, 2, (int64_t[]){ b->shape[1], 1 }, &zeros);
	if (status)
		return status;
	for (int64_t n = 0; n < b->shape[1]; n++) {
		((float *)zeros->data)[n] = zero ? (float)qrt_integer_at(zero, zero->rank ? n : 0) :
						   0;
		source.zeros = ((float *)zeros->data)[n] ? zeros : source.zeros;
	}
	values = qrt_tensor_borrow(b);
	values = qrt_swapped(&values, 0, 1);
	source.values = &values;
	source.block = values.shape[1];
	status = qrt_node_take_weights(graph, node, context, slabs, &source);
	qrt_tensor_release(zeros);
	drop_inputs(graph, node, 3, 3);
	return status;
}

/* Input @index less its zero point. bfloat16 holds every such difference exactly. */
static enum qrt_status centre(struct qrt_site *site, size_t index, struct qrt_tensor *centred)
{
	const struct qrt_tensor *codes = qrt_site_input(site, index),
				*given = qrt_site_input(site, index + 2);
	struct qrt_tensor zero;

	if (!is_byte(codes) || (given && !is_byte(given)))
		return qrt_unsupported("it takes int8 and uint8, not %s",
				       qrt_dtype_get_name(is_byte(codes) ? given->dtype :
									   codes->dtype));
	*centred = qrt_site_as(site, codes, QRT_BFLOAT16, true);
	if (!given)
		return site->rec->status;
	zero = qrt_site_as(site, given, QRT_BFLOAT16, true);
	if (!index && zero.rank == 1 && codes->rank > 1)
		qrt_split_axis(&zero, 0, zero.shape[0], 1);
	if (qrt_expect_broadcast(&zero, codes))
		return qrt_bad_shape("a zero point of shape %s does not suit a factor of shape %s",
				     qrt_tensor_text(given), qrt_tensor_text(codes));
	qrt_net_each(site->rec, QRT_FUNCTION(SUB), centred, centred, &zero);
	return site->rec->status;
}

enum qrt_status qrt_lower_matmul_integer(struct qrt_site *site)
{
	bool has_b = !site->node->weights;
	struct qrt_tensor a, b, sums;
	const struct qrt_tensor *out;
	enum qrt_status status = centre(site, 0, &a);

	if (!status && has_b)
		status = centre(site, 1, &b);
	site->rec->exact_sums = true;
	if (!status)
		status = qrt_site_matmul(site, &a, has_b ? &b : NULL, 1, NULL, &sums);
	site->rec->exact_sums = false;
	if (!status)
		status = qrt_site_output(site, 0, QRT_INT32, sums.rank, sums.shape, NULL, &out);
	if (!status)
		qrt_site_copy(site, out, &sums);
	return status;
}

/* MatMulNBits' constants: for each output, blocks of codes, with a scale and a zero point each. */
struct blocks {
	int64_t outputs, depth, bits, block, count;
	struct qrt_tensor *codes, *scales, *zero_points; /* all dense; the last is optional */
};

/* Codes of 4 bits lie two to a byte, the first in the low half. */
static uint8_t code_at(const struct blocks *b, const uint8_t *row, int64_t index)
{
	return b->bits == 8 ? row[index] : row[index / 2] >> (index % 2 * 4) & 0xf;
}

static enum qrt_status check_blocks(const struct blocks *b)
{
	const struct qrt_tensor *zeros = b->zero_points;
	int64_t per_output = zeros && zeros->dtype == QRT_UINT8 ? howmany(b->count * b->bits, 8) :
								  b->count;

	if (b->codes->dtype != QRT_UINT8 || b->scales->dtype != QRT_FLOAT32 ||
	    (zeros && zeros->dtype != QRT_UINT8 && zeros->dtype != QRT_FLOAT32))
		return qrt_fail(QRT_ERR_DTYPE,
				"the weights must be uint8, and their scales floats");
	if ((int64_t)qrt_tensor_get_count(b->codes) !=
		    b->outputs * b->count * (b->block * b->bits / 8) ||
	    (int64_t)qrt_tensor_get_count(b->scales) != b->outputs * b->count ||
	    (zeros && (int64_t)qrt_tensor_get_count(zeros) != b->outputs * per_output))
		return qrt_bad_shape("weights of %s with scales of %s do not suit N=%" PRId64
				     " and K=%" PRId64,
				     qrt_tensor_text(b->codes), qrt_tensor_text(b->scales),
				     b->outputs, b->depth);
	return QRT_OK;
}

static void unpack(const struct blocks *b, uint8_t *values, float *zeros)
{
	const struct qrt_tensor *given = b->zero_points;

	for (int64_t n = 0; n < b->outputs; n++) {
		const uint8_t *row =
			(const uint8_t *)b->codes->data + n * b->count * b->block * b->bits / 8;

		if (b->bits == 4)
			qrt_cast_kernels()->unpack_nibbles(values, row, b->depth / 2 * 2);
		else
			memcpy(values, row, b->depth);
		values += b->depth;
		values[-1] = code_at(b, row, b->depth - 1);
		for (int64_t i = 0; given && i < b->count; i++)
			*zeros++ = given->dtype == QRT_FLOAT32 ?
					   ((const float *)given->data)[n * b->count + i] :
					   code_at(b,
						   (const uint8_t *)given->data +
							   n * howmany(b->count * b->bits, 8),
						   i);
		for (int64_t i = 0; !given && i < b->count; i++)
			*zeros++ = (float)(1 << (b->bits - 1));
	}
}

static enum qrt_status upload_blocks(struct qrt_graph *graph, struct qrt_node *node,
				     struct qrt_context *context, struct qrt_slabs *slabs,
				     const struct blocks *b)
{
	const int64_t per_block[] = { b->outputs, b->count };
	struct qrt_tensor scales = qrt_tensor_dense_at(b->scales->data, QRT_FLOAT32, 2, per_block);
	struct qrt_tensor zeros = qrt_tensor_dense_at(malloc(qrt_tensor_span(&scales).size),
						      QRT_FLOAT32, 2, per_block);
	struct qrt_tensor values = qrt_tensor_dense_at(malloc(b->outputs * b->depth), QRT_UINT8, 2,
						       (int64_t[]){ b->outputs, b->depth });
	struct qrt_weights_source source = { &values, &scales, &zeros, b->block,
					     .four_bits = b->bits == 4 };
	enum qrt_status status;

	if (values.data && zeros.data) {
		unpack(b, values.data, zeros.data);
		status = qrt_node_take_weights(graph, node, context, slabs, &source);
	} else {
		status = qrt_fail_memory(b->outputs * b->depth);
	}
	free(values.data);
	free(zeros.data);
	return status;
}

enum qrt_status qrt_prepare_matmul_nbits(struct qrt_graph *graph, struct qrt_node *node,
					 struct qrt_context *context, struct qrt_slabs *slabs)
{
	struct blocks b = { qrt_node_int(node, "N", 0), qrt_node_int(node, "K", 0),
			    qrt_node_int(node, "bits", 4),
			    .block = qrt_node_int(node, "block_size", 0) };
	struct qrt_tensor **dense[] = { &b.codes, &b.scales, &b.zero_points };
	enum qrt_status status = QRT_OK;

	if ((b.bits != 4 && b.bits != 8) || qrt_node_input(node, 4) != QRT_NO_VALUE)
		return qrt_unsupported("libqrt takes 4 or 8 bits, and no g_idx");
	if (MIN(b.outputs, b.depth) < 1 || b.block < 2 || b.block % 2 ||
	    MAX(MAX(b.outputs, b.depth), b.block) > 1 << 28)
		return qrt_fail(QRT_ERR_FORMAT, "N, K or block_size is missing or out of range");
	b.count = howmany(b.depth, b.block);
	for (size_t i = 0; i < ARRAY_SIZE(dense) && !status; i++) {
		const struct qrt_tensor *given =
			qrt_graph_constant(graph, qrt_node_input(node, i + 1));

		if (given)
			status = qrt_tensor_densify(qrt_host_pool(), given, dense[i]);
		else if (i < 2 || qrt_node_input(node, i + 1) != QRT_NO_VALUE)
			status = qrt_unsupported("input %zu must be a constant", i + 1);
	}
	if (!status)
		status = check_blocks(&b);
	if (!status)
		status = upload_blocks(graph, node, context, slabs, &b);
	for (size_t i = 0; i < ARRAY_SIZE(dense); i++)
		qrt_tensor_release(*dense[i]);
	drop_inputs(graph, node, 2, 3);
	return status;
}

enum qrt_status qrt_lower_matmul_nbits(struct qrt_site *site)
{
	if (qrt_product_expect_floats(site, 6))
		return QRT_ERR_UNSUPPORTED;
	return qrt_site_matmul(site, qrt_site_input(site, 0), NULL, 1, qrt_site_input(site, 5),
			       NULL);
}
