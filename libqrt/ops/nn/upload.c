// SPDX-License-Identifier: MIT
/* Weights that stay where the device reaches them, in the order in which it reads them. */
#include "ops/cast.h"
#include "ops/nn/conv.h"

static enum qrt_status upload_dense(struct qrt_context *context, const struct qrt_tensor *data,
				    struct qrt_tensor **uploaded)
{
	enum qrt_status status =
		qrt_cast_into_pool(context->pool, data, QRT_BFLOAT16, NULL, NULL, uploaded);

	if (!status)
		qrt_tensor_mark_constant(*uploaded);
	return status;
}

static enum qrt_status upload_transposed(struct qrt_context *context, const struct qrt_tensor *data,
					 struct qrt_tensor **uploaded)
{
	struct qrt_tensor swapped, *dense = NULL;
	enum qrt_status status;

	if (data->rank != 4)
		return qrt_fail(QRT_ERR_SHAPE,
				"data has shape %s, but must be (C_in, C_out / groups, kh, kw)",
				qrt_tensor_text(data));
	swapped = qrt_conv_swap_channels(data);
	status = upload_dense(context, &swapped, &dense);
	if (status)
		return status;
	swapped = qrt_conv_swap_channels(dense);
	status = qrt_tensor_view(dense, 0, 4, swapped.shape, swapped.strides, uploaded);
	qrt_tensor_release(dense);
	return status;
}

enum qrt_status qrt_nn_upload(struct qrt_context *context, const struct qrt_tensor *data,
			      enum qrt_layout layout, struct qrt_tensor **uploaded)
{
	QRT_TRACE_OP(data);
	enum qrt_status status = qrt_context_check(context);

	if (!status)
		status = qrt_layer_expect_widenable(data, "data");
	if (status)
		return status;
	if (!uploaded)
		return qrt_fail_null("uploaded");

	*uploaded = NULL;
	switch (layout) {
	case QRT_LAYOUT_DENSE:
		return upload_dense(context, data, uploaded);
	case QRT_LAYOUT_CONV_TRANSPOSE:
		return upload_transposed(context, data, uploaded);
	}
	return qrt_fail(QRT_ERR_ARGUMENT, "layout is %u, which is no enum qrt_layout", layout);
}
