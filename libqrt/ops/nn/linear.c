// SPDX-License-Identifier: MIT
#include <string.h>

#include "core/dtype.h"
#include "core/trace.h"
#include "ops/cast.h"
#include "ops/nn/layer.h"

static enum qrt_status check(const struct qrt_tensor *features, const struct qrt_tensor *weights,
			     const struct qrt_epilogue_args *epilogue)
{
	enum qrt_status status = qrt_tensor_expect(features, "features", QRT_BFLOAT16);
	int64_t lanes;

	if (!status)
		status = qrt_layer_expect_widenable(weights, "weights");
	if (status)
		return status;

	lanes = qrt_dtype_is_packed(weights->dtype) ? QRT_PACKED_LANES : 1;
	if (!features->rank || weights->rank != 2 || features->shape[features->rank - 1] % lanes ||
	    features->shape[features->rank - 1] / lanes != weights->shape[1])
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s and weights %s, but they must be (..., n_in) and (n_out, n_in%s)",
			qrt_tensor_text(features), qrt_tensor_text(weights),
			lanes > 1 ? " / 4" : "");
	return qrt_epilogue_check(epilogue, weights->shape[0]);
}

/* Whether the leading axes of @features step evenly, as the rows of one matrix; and by how much. */
static bool find_row_stride(const struct qrt_tensor *features, int64_t *stride)
{
	int64_t rows = 1;

	*stride = 0;
	for (size_t axis = features->rank - 1; axis--;) {
		if (rows == 1)
			*stride = features->strides[axis];
		else if (features->shape[axis] > 1 && features->strides[axis] != *stride * rows)
			return false;
		rows *= features->shape[axis];
	}
	return true;
}

static enum qrt_status launch_linear(struct qrt_context *context, const struct qrt_tensor *features,
				     int64_t row_stride, const struct qrt_tensor *weights,
				     const struct qrt_epilogue_args *epilogue,
				     const struct qrt_tensor *result)
{
	struct qrt_launch launch;
	struct qrt_op op;

	qrt_launch_begin(&launch, context);
	op = qrt_epilogue_matvec(&launch, epilogue);
	op.rows = qrt_tensor_get_count(result) / MAX(weights->shape[0], 1);
	op.cols = weights->shape[0];
	op.depth = weights->shape[1];
	op.operand[QNPU_OUT] = qrt_matrix_at(qrt_launch_write(&launch, result), 0, op.cols, 1);
	op.operand[QNPU_IN0] = qrt_launch_read(&launch, features);
	op.operand[QNPU_IN0].plane.stride[0] = row_stride;
	op.operand[QNPU_IN1] = qrt_launch_read(&launch, weights);
	qrt_launch_emit(&launch, &op);
	return qrt_launch_end(&launch);
}

static enum qrt_status linear(struct qrt_context *context, const struct qrt_tensor *features,
			      const struct qrt_tensor *weights,
			      const struct qrt_epilogue_args *epilogue,
			      const struct qrt_tensor *result)
{
	struct qrt_tensor *dense = NULL, *wide = NULL;
	enum qrt_status status = QRT_OK;
	int64_t row_stride;

	if (!find_row_stride(features, &row_stride)) {
		status = qrt_tensor_densify(context->pool, features, &dense);
		row_stride = features->shape[features->rank - 1];
	}
	if (!status && weights->dtype != QRT_BFLOAT16)
		status =
			qrt_cast_into_pool(context->pool, weights, QRT_BFLOAT16, NULL, NULL, &wide);
	if (!status)
		status = launch_linear(context, dense ? dense : features, row_stride,
				       wide ? wide : weights, epilogue, result);
	qrt_tensor_release(dense);
	qrt_tensor_release(wide);
	return status ? status : qrt_epilogue_finish(epilogue, result, 0);
}

enum qrt_status qrt_nn_linear(struct qrt_context *context, const struct qrt_tensor *features,
			      const struct qrt_tensor *weights,
			      const struct qrt_linear_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, weights);
	enum qrt_status status = qrt_layer_require(context);
	struct qrt_epilogue_args epilogue;
	struct qrt_linear_options opt;
	int64_t shape[QRT_MAX_RANK];
	struct qrt_result result;

	if (!status)
		status = qrt_struct_read(&opt, sizeof(opt), options, "options");
	if (status)
		return status;
	epilogue = (struct qrt_epilogue_args){ opt.bias, opt.activation };
	status = check(features, weights, &epilogue);
	if (status)
		return status;

	memcpy(shape, features->shape, features->rank * sizeof(*shape));
	shape[features->rank - 1] = weights->shape[0];
	result = (struct qrt_result){ out, context->pool, { features, weights, opt.bias }, NULL };
	status = qrt_result_begin(&result, QRT_BFLOAT16, features->rank, shape);
	if (status)
		return status;
	return qrt_result_end(&result,
			      linear(context, features, weights, &epilogue, result.tensor));
}
