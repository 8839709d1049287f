// SPDX-License-Identifier: MIT
#include "core/axes.h"
#include "core/dtype.h"
#include "ops/net/parts.h"
#include "ops/nn/parts.h"
#include "ops/sums.h"

static enum qrt_status linear_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	const struct qrt_tensor *features = layer->in[QRT_FEATURES];
	const struct qrt_tensor *weights = layer->in[QRT_WEIGHTS];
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
	status = qrt_layer_expect_epilogue(layer, weights->shape[0]);
	return status ? status : qrt_layer_shape_like(layer, 1, weights->shape, shape);
}

/* @features as one matrix: a dense copy, unless its leading axes step evenly. */
static struct qrt_matrix read_rows(struct qrt_recording *rec, const struct qrt_tensor *features)
{
	size_t last = features->rank - 1;
	struct qrt_tensor dense;
	struct qrt_axes rows;

	qrt_axes_init(&rows);
	for (size_t axis = 0; axis < last; axis++)
		qrt_axes_append(&rows, features->shape[axis], features->strides[axis]);
	if (rows.rank <= 1)
		return qrt_matrix_at(qrt_record_read(rec, features), 0, qrt_axes_step(&rows),
				     features->strides[last]);
	dense = qrt_record_dense(rec, features);
	return qrt_matrix_at(qrt_record_read(rec, &dense), 0, features->shape[last], 1);
}

/* Whether LINEAR can read @weights as they are. It takes float4 only in pairs, along dense rows. */
static bool stay_narrow(const struct qrt_context *context, const struct qrt_tensor *weights,
			size_t depth)
{
	if (!qrt_net_narrow_dtype(weights->dtype) || weights->dtype == QRT_FLOAT4_E2M1FN ||
	    (qrt_dtype_is_packed(weights->dtype) && weights->strides[1] != 1))
		return false;
	return qrt_net_can_fuse(context, QNPU_CAP_NARROW, depth);
}

/* Turns a MATVEC into the same LINEAR, on narrow @weights. */
static void use_narrow(struct qrt_work *work, const struct qrt_tensor *weights)
{
	struct qrt_matrix *codes = &work->operand[QNPU_IN1];
	struct qnpu_matvec matvec = work->param.matvec;

	work->opcode = QNPU_OP_LINEAR;
	work->param = (union qnpu_param){ .bytes = { 0 } };
	work->param.layer.epilogue.scale = matvec.scale;
	qnpu_epilogue_set_function(&work->param.layer.epilogue,
				   qnpu_activation_function(matvec.activation));
	codes->dtype = qrt_net_narrow_dtype(weights->dtype);
	codes->plane.stride[0] *= (ptrdiff_t)qrt_dtype_get_size(weights->dtype);
}

static void linear_record(struct qrt_recording *rec, const struct qrt_layer *layer,
			  const struct qrt_tensor *out)
{
	const struct qrt_tensor *features = layer->in[QRT_FEATURES];
	const struct qrt_tensor *weights = layer->in[QRT_WEIGHTS];
	int64_t shape[] = { weights->shape[0], features->shape[features->rank - 1] };
	struct qrt_matrix rows = read_rows(rec, features);
	struct qrt_tensor wide;
	struct qrt_work work;

	if (weights->dtype != QRT_BFLOAT16 && !stay_narrow(rec->context, weights, shape[1])) {
		wide = qrt_record_temporary(rec, QRT_BFLOAT16, 2, shape);
		qrt_record_convert(rec, &wide, weights);
		weights = &wide;
	}
	work = qrt_epilogue_matvec(rec, layer);
	work.rows = qrt_tensor_get_count(out) / shape[0];
	work.cols = shape[0];
	work.depth = shape[1];
	work.operand[QNPU_OUT] = qrt_matrix_at(qrt_record_write(rec, out), 0, work.cols, 1);
	work.operand[QNPU_IN0] = rows;
	work.operand[QNPU_IN1] = qrt_record_read(rec, weights);
	if (weights->dtype != QRT_BFLOAT16)
		use_narrow(&work, weights);
	qrt_record_sums(rec, &work);
	qrt_epilogue_finish(rec, layer->in[QRT_BIAS], layer->activation, out, 0);
}

const struct qrt_layer_type qrt_layer_linear = { QRT_LAYER_CAPS, linear_shape, linear_record };

enum qrt_status qrt_nn_linear(struct qrt_context *context, const struct qrt_tensor *features,
			      const struct qrt_tensor *weights,
			      const struct qrt_linear_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, weights);
	struct qrt_linear_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");
	struct qrt_layer layer = { &qrt_layer_linear,
				   { features, weights, opt.bias },
				   .activation = opt.activation };

	return status ? status : qrt_layer_run(context, &layer, out);
}
