// SPDX-License-Identifier: MIT
#include "ops/nn/layer.h"

#include <string.h>

#include "core/dtype.h"
#include "ops/nn/parts.h"

_Static_assert((int)QRT_ACTIVATION_RELU == (int)QNPU_ACTIVATION_RELU &&
		       (int)QRT_ACTIVATION_SIGMOID == (int)QNPU_ACTIVATION_SIGMOID,
	       "passed on as they are");
/* NOLINTNEXTLINE(misc-redundant-expression): today the two are equal */
_Static_assert(QRT_NN_MAX_EXTENT <= QNPU_WINDOW_MAX, "every extent fits in a window");

enum qrt_status qrt_layer_shape(const struct qrt_context *context, const struct qrt_layer *layer,
				struct qrt_shape *shape)
{
	enum qrt_status status =
		qrt_context_require(context, layer->type->caps, "bfloat16 products");

	return status ? status : layer->type->shape(layer, shape);
}

void qrt_layer_record(struct qrt_recording *rec, const struct qrt_layer *layer,
		      const struct qrt_tensor *out)
{
	if (!rec->status && qrt_tensor_get_count(out))
		layer->type->record(rec, layer, out);
	qrt_record_free_scratch(rec);
}

enum qrt_status qrt_layer_run(struct qrt_context *context, const struct qrt_layer *layer,
			      struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out };
	struct qrt_recording rec;
	struct qrt_shape shape;
	enum qrt_status status = qrt_layer_shape(context, layer, &shape);

	if (status)
		return status;
	result.pool = context->pool;
	memcpy(result.inputs, layer->in, sizeof(result.inputs));
	status = qrt_result_begin(&result, layer->result_dtype ?: layer->in[0]->dtype, shape.rank,
				  shape.extent);
	if (status)
		return status;
	qrt_recording_begin(&rec, context);
	qrt_layer_record(&rec, layer, result.tensor);
	return qrt_result_end(&result, qrt_recording_end(&rec));
}

enum qrt_status qrt_layer_expect(const struct qrt_tensor *const tensors[],
				 const char *const names[], size_t count)
{
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; i < count && !status; i++)
		status = qrt_tensor_expect(tensors[i], names[i], QRT_BFLOAT16);
	return status;
}

enum qrt_status qrt_layer_expect_twins(const struct qrt_tensor *const tensors[2],
				       const char *const names[2], enum qrt_dtype dtype)
{
	const struct qrt_tensor *a = tensors[0], *b = tensors[1];
	enum qrt_status status = qrt_tensor_expect(a, names[0], dtype);

	if (!status)
		status = qrt_tensor_expect(b, names[1], dtype);
	if (!status && !qrt_tensor_has_shape(a, b->rank, b->shape))
		return qrt_fail(QRT_ERR_SHAPE, "%s has shape %s, but %s has shape %s", names[0],
				qrt_tensor_text(a), names[1], qrt_tensor_text(b));
	return status;
}

bool qrt_layer_widens(enum qrt_dtype dtype)
{
	return dtype == QRT_BFLOAT16 ||
	       (qrt_dtype_is_float(dtype) && qrt_type(qrt_dtype_get_unpacked(dtype))->bits <= 8);
}

enum qrt_status qrt_layer_expect_widenable(const struct qrt_tensor *tensor, const char *name)
{
	if (tensor && qrt_layer_widens(tensor->dtype))
		return QRT_OK;
	return qrt_tensor_expect(tensor, name, QRT_BFLOAT16);
}

enum qrt_status qrt_layer_expect_pair(const int64_t pair[2], const char *name, int64_t least)
{
	if (MIN(pair[0], pair[1]) < least)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s is %s, but must be at least %" PRId64, name,
				qrt_shape_text(2, pair), least);
	if (MAX(pair[0], pair[1]) > QRT_NN_MAX_EXTENT)
		return qrt_fail(QRT_ERR_LIMIT, "%s is %s, but must be at most %d", name,
				qrt_shape_text(2, pair), QRT_NN_MAX_EXTENT);
	return QRT_OK;
}

enum qrt_status qrt_layer_images(const struct qrt_tensor *features, struct qrt_tensor *images)
{
	enum qrt_status status = qrt_tensor_expect(features, "features", QRT_BFLOAT16);

	if (status)
		return status;
	if (features->rank != 3 && features->rank != 4)
		return qrt_fail(QRT_ERR_SHAPE,
				"features has shape %s, but must be (C, H, W) or (N, C, H, W)",
				qrt_tensor_text(features));

	*images = (struct qrt_tensor){
		.data = features->data,
		.dtype = QRT_BFLOAT16,
		.rank = 4,
		.shape = { 1 },
	};
	for (size_t i = 1; i <= features->rank; i++) {
		images->shape[4 - i] = features->shape[features->rank - i];
		images->strides[4 - i] = features->strides[features->rank - i];
	}
	return qrt_layer_expect_pair(images->shape + 2, "the size of the image", 0);
}

enum qrt_status qrt_layer_shape_like(const struct qrt_layer *layer, size_t count,
				     const int64_t *last, struct qrt_shape *shape)
{
	const struct qrt_tensor *first = layer->in[0];

	shape->rank = first->rank;
	for (size_t i = 0, kept = first->rank - count; i < first->rank; i++)
		shape->extent[i] = i < kept ? first->shape[i] : last[i - kept];
	return QRT_OK;
}

struct qrt_tensor qrt_layer_spread(const struct qrt_tensor *vector, size_t after)
{
	return (struct qrt_tensor){
		.data = vector->data,
		.dtype = vector->dtype,
		.rank = 1 + after,
		.shape = { vector->shape[0], 1, 1 },
		.strides = { vector->strides[0] },
	};
}

enum qrt_status qrt_layer_expect_epilogue(const struct qrt_layer *layer, int64_t channels)
{
	const struct qrt_tensor *bias = layer->in[QRT_BIAS];
	enum qrt_status status = bias ? qrt_tensor_expect(bias, "bias", QRT_BFLOAT16) : QRT_OK;

	if (status)
		return status;
	if (bias && !qrt_tensor_has_shape(bias, 1, &channels))
		return qrt_fail(QRT_ERR_SHAPE,
				"bias has shape %s, but the layer has %" PRId64 " outputs",
				qrt_tensor_text(bias), channels);
	if (layer->activation > QRT_ACTIVATION_SIGMOID)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"activation is %" PRIu64 ", which is no enum qrt_activation",
				layer->activation);
	return QRT_OK;
}
