// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <qrt/nn.h>
#include <string.h>

#include "core/error.h"
#include "core/result.h"
#include "device/launch.h"

_Static_assert((int)QRT_ACTIVATION_RELU == (int)QNPU_ACTIVATION_RELU &&
		       (int)QRT_ACTIVATION_SIGMOID == (int)QNPU_ACTIVATION_SIGMOID,
	       "passed on as they are");

static enum qrt_status check(const struct qrt_tensor *features, const struct qrt_tensor *weights,
			     const struct qrt_linear_options *opt)
{
	enum qrt_status status = qrt_tensor_expect(features, "features", QRT_BFLOAT16);

	if (!status)
		status = qrt_tensor_expect(weights, "weights", QRT_BFLOAT16);
	if (!status && opt->bias)
		status = qrt_tensor_expect(opt->bias, "bias", QRT_BFLOAT16);
	if (status)
		return status;

	if (!features->rank || weights->rank != 2 ||
	    features->shape[features->rank - 1] != weights->shape[1])
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s and weights %s, but they must be (..., n_in) and (n_out, n_in)",
			qrt_tensor_text(features), qrt_tensor_text(weights));
	if (opt->bias && !qrt_tensor_has_shape(opt->bias, 1, weights->shape))
		return qrt_fail(QRT_ERR_SHAPE,
				"bias has shape %s, but weights has %" PRId64 " rows",
				qrt_tensor_text(opt->bias), weights->shape[0]);
	if (opt->activation > QRT_ACTIVATION_SIGMOID)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"activation is %" PRIu64 ", which is no enum qrt_activation",
				opt->activation);
	return QRT_OK;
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
				     const struct qrt_linear_options *opt,
				     const struct qrt_tensor *result)
{
	struct qrt_op op = {
		.opcode = QNPU_OP_MATVEC,
		.flags = qrt_rounding_flag(),
		.rows = qrt_tensor_get_count(result) / MAX(weights->shape[0], 1),
		.cols = weights->shape[0],
		.depth = weights->shape[1],
		.param.matvec = { QNPU_SCALE_ONE, opt->activation },
	};
	struct qrt_launch launch;

	qrt_launch_begin(&launch, context);
	op.operand[QNPU_OUT] = qrt_matrix_at(qrt_launch_write(&launch, result), 0, op.cols, 1);
	op.operand[QNPU_IN0] = qrt_launch_read(&launch, features);
	op.operand[QNPU_IN0].plane.stride[0] = row_stride;
	op.operand[QNPU_IN1] = qrt_launch_read(&launch, weights);
	op.operand[QNPU_IN2] = qrt_launch_read(&launch, opt->bias);
	qrt_launch_emit(&launch, &op);
	return qrt_launch_end(&launch);
}

enum qrt_status qrt_nn_linear(struct qrt_context *context, const struct qrt_tensor *features,
			      const struct qrt_tensor *weights,
			      const struct qrt_linear_options *options, struct qrt_tensor **out)
{
	enum qrt_status status = qrt_context_require(context, QNPU_CAP_BF16, "bfloat16 products");
	int64_t shape[QRT_MAX_RANK], row_stride;
	struct qrt_tensor *dense = NULL;
	struct qrt_linear_options opt;
	struct qrt_result result;

	if (!status)
		status = qrt_struct_read(&opt, sizeof(opt), options, "options");
	if (!status)
		status = check(features, weights, &opt);
	if (status)
		return status;

	memcpy(shape, features->shape, features->rank * sizeof(*shape));
	shape[features->rank - 1] = weights->shape[0];
	result = (struct qrt_result){ out, context->pool, { features, weights, opt.bias }, NULL };
	status = qrt_result_begin(&result, QRT_BFLOAT16, features->rank, shape);
	if (status)
		return status;

	if (!find_row_stride(features, &row_stride)) {
		status = qrt_tensor_densify(context->pool, features, &dense);
		row_stride = weights->shape[1];
	}
	if (!status)
		status = launch_linear(context, dense ? dense : features, row_stride, weights, &opt,
				       result.tensor);
	qrt_tensor_release(dense);
	return qrt_result_end(&result, status);
}
