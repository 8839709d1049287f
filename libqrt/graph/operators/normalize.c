// SPDX-License-Identifier: MIT
/* Softmax and the norms. */
#include <math.h>

#include "graph/operators/table.h"

/* What turns a batch norm into one product and one sum for each channel. */
struct statistics {
	const float *data[4]; /* scale, bias, mean and variance */
	ptrdiff_t step[4];
	float *factor, *shift;
	int64_t channels;
	float epsilon;
};

static float epsilon_of(const struct qrt_site *site)
{
	return qrt_node_float(site->node, "epsilon", 1e-5f);
}

static enum qrt_status expect_floats(const struct qrt_site *site)
{
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; !status && i < site->node->input_count; i++)
		status = qrt_site_expect(site, i, QRT_DEVICE_FLOATS);
	return status;
}

/* @tensor broadcast to the shape of @x, with the axes from @axis on made into one. */
static struct qrt_tensor as_rows(struct qrt_site *site, const struct qrt_tensor *tensor,
				 const struct qrt_tensor *x, size_t axis)
{
	struct qrt_tensor full = qrt_expanded(tensor, x->rank, x->shape), rows = full;

	for (size_t i = axis + 1; i < x->rank; i++)
		rows.shape[axis] *= x->shape[i];
	return qrt_site_reshaped(site, &full, axis + 1, rows.shape);
}

/* Applies @fn over the axes from @axis on, into the dense @out. */
static void record_rows(struct qrt_site *site, enum qrt_row_fn fn, float epsilon, size_t axis,
			const struct qrt_tensor *out, const struct qrt_tensor *x,
			const struct qrt_tensor *scale, const struct qrt_tensor *bias)
{
	const struct qrt_tensor *tensors[] = { out, x, scale, bias };
	struct qrt_tensor rows[ARRAY_SIZE(tensors)];

	for (size_t i = 0; i < ARRAY_SIZE(tensors); i++) {
		if (!tensors[i])
			continue;
		rows[i] = as_rows(site, tensors[i], x, axis);
		tensors[i] = &rows[i];
	}
	qrt_net_rows(site->rec, fn, epsilon, tensors[0], tensors[1], tensors[2], tensors[3]);
}

/* Before opset 13, a softmax covered all the axes from its own on. */
static bool covers_later_axes(const struct qrt_site *site)
{
	return site->node->opset < 13;
}

static enum qrt_status begin_softmax(struct qrt_site *site, uint32_t types, enum qrt_dtype dtype,
				     size_t *axis, const struct qrt_tensor **out)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	bool old = covers_later_axes(site);
	enum qrt_status status = qrt_site_expect(site, 0, types);

	if (!status)
		status = qrt_site_axis(site, old ? 1 : -1, x->rank, axis);
	if (!status)
		status = qrt_site_output(site, 0, dtype, x->rank, x->shape, old ? NULL : x, out);
	return status;
}

enum qrt_status qrt_lower_softmax(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct qrt_tensor to, from;
	size_t axis;
	enum qrt_status status =
		begin_softmax(site, QRT_DEVICE_FLOATS, qrt_site_float_type(site, 0), &axis, &out);

	if (status)
		return status;
	if (covers_later_axes(site)) {
		record_rows(site, QRT_ROW_SOFTMAX, 0, axis, out, x, NULL, NULL);
		return QRT_OK;
	}
	to = qrt_swapped(out, axis, x->rank - 1);
	from = qrt_swapped(x, axis, x->rank - 1);
	qrt_net_rows(site->rec, QRT_ROW_SOFTMAX, 0, &to, &from, NULL, NULL);
	return QRT_OK;
}

enum qrt_status qrt_lower_log_softmax(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct qrt_tensor total;
	struct qrt_shape shape;
	uint32_t mask;
	size_t axis;
	enum qrt_status status = begin_softmax(site, QRT_FLOATS, qrt_meant_type(x), &axis, &out);

	if (status)
		return status;
	mask = (covers_later_axes(site) ? UINT32_MAX : 1) << axis;
	shape = qrt_reduced_shape(x, mask, true);
	total = qrt_site_temporary(site, out->dtype, shape.rank, shape.extent);
	/* The maximum goes first, so that a result near 0 keeps its digits. */
	qrt_site_reduce(site, QRT_REDUCE_MAX, mask, &total, x);
	qrt_site_map(site, QRT_SUB, out, x, &total, NULL);
	qrt_site_reduce(site, QRT_REDUCE_LOG_SUM_EXP, mask, &total, out);
	qrt_site_map(site, QRT_SUB, out, out, &total, NULL);
	return QRT_OK;
}

/* The outputs that training keeps: the mean if @fn takes one, and then 1 / the deviation. */
static enum qrt_status record_moments(struct qrt_site *site, enum qrt_row_fn fn, size_t axis)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	size_t last = fn == QRT_ROW_LAYER_NORM ? 2 : 1;
	struct qrt_tensor mean, inverse, squares, epsilon;
	uint32_t mask = UINT32_MAX << axis;
	struct qrt_shape shape = qrt_reduced_shape(x, mask, true);
	enum qrt_status status;

	if (!qrt_site_wants(site, 1) && !qrt_site_wants(site, last))
		return QRT_OK;
	status = qrt_site_optional_output(site, last, QRT_FLOAT32, shape.rank, shape.extent,
					  &inverse);
	if (!status && fn == QRT_ROW_LAYER_NORM)
		status = qrt_site_optional_output(site, 1, QRT_FLOAT32, shape.rank, shape.extent,
						  &mean);
	if (status)
		return status;

	squares = qrt_site_temporary(site, QRT_FLOAT32, x->rank, x->shape);
	epsilon = qrt_site_scalar(site, epsilon_of(site));
	if (fn == QRT_ROW_LAYER_NORM) {
		qrt_site_reduce(site, QRT_REDUCE_MEAN, mask, &mean, x);
		qrt_site_map(site, QRT_SUB, &squares, x, &mean, NULL);
		x = &squares;
	}
	qrt_site_map(site, QRT_MUL, &squares, x, x, NULL);
	qrt_site_reduce(site, QRT_REDUCE_MEAN, mask, &inverse, &squares);
	qrt_site_map(site, QRT_ADD, &inverse, &inverse, &epsilon, NULL);
	qrt_site_map(site, QRT_SQRT, &inverse, &inverse, NULL, NULL);
	qrt_site_map(site, QRT_RECIPROCAL, &inverse, &inverse, NULL, NULL);
	return QRT_OK;
}

enum qrt_status qrt_lower_layer_norm(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	const struct qrt_tensor *scale = qrt_site_input(site, 1), *bias = qrt_site_input(site, 2);
	enum qrt_row_fn fn = site->node->op->variant;
	enum qrt_status status = expect_floats(site);
	size_t axis;

	if (!status)
		status = qrt_site_axis(site, -1, x->rank, &axis);
	if (!status && scale)
		status = qrt_expect_broadcast(scale, x);
	if (!status && bias)
		status = qrt_expect_broadcast(bias, x);
	if (!status)
		status = qrt_site_output(site, 0, qrt_site_float_type(site, 0), x->rank, x->shape,
					 NULL, &out);
	if (status)
		return status;
	record_rows(site, fn, epsilon_of(site), axis, out, x, scale, bias);
	return record_moments(site, fn, axis);
}

/* Its inputs are x, skip, scale and bias. The bias joins the sum, which is output 3. */
enum qrt_status qrt_lower_skip_norm(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *bias = qrt_site_input(site, 3), *out;
	enum qrt_status status = expect_floats(site);
	struct qrt_tensor sum;
	size_t axis;

	if (qrt_site_wants(site, 1) || qrt_site_wants(site, 2))
		return qrt_unsupported("the outputs for training are not supported");
	if (!status)
		status = qrt_axis(-1, x->rank, &axis);
	for (size_t i = 1; !status && i < (bias ? 4 : 3); i++)
		status = qrt_expect_broadcast(qrt_site_input(site, i), x);
	if (!status)
		status = qrt_site_output(site, 0, qrt_site_float_type(site, 0), x->rank, x->shape,
					 NULL, &out);
	if (!status)
		status = qrt_site_optional_output(site, 3, QRT_FLOAT32, x->rank, x->shape, &sum);
	if (status)
		return status;

	qrt_site_map(site, QRT_ADD, &sum, x, qrt_site_input(site, 1), NULL);
	if (bias)
		qrt_site_map(site, QRT_ADD, &sum, &sum, bias, NULL);
	record_rows(site, QRT_ROW_RMS_NORM, qrt_node_float(site->node, "epsilon", 1e-12f), axis,
		    out, &sum, qrt_site_input(site, 2), NULL);
	return QRT_OK;
}

/* For the norms whose other inputs each have one value for each channel. */
static enum qrt_status begin_channel_norm(struct qrt_site *site, const struct qrt_tensor **out)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	enum qrt_status status = expect_floats(site);

	for (size_t i = 1; !status && i < site->node->input_count; i++) {
		const struct qrt_tensor *t = qrt_site_input(site, i);

		if (x->rank < 2 || !qrt_tensor_has_shape(t, 1, x->shape + 1))
			return qrt_bad_shape(
				"input %zu has shape %s, not one value for each channel of %s", i,
				qrt_tensor_text(t), qrt_tensor_text(x));
	}
	return status ? status :
			qrt_site_output_like(site, 0, qrt_site_float_type(site, 0), x, out);
}

/* out = x * factor + shift, with one of each for each channel. */
static void scale_channels(struct qrt_site *site, const struct qrt_tensor *out,
			   const struct qrt_tensor *x, const struct qrt_tensor *factor,
			   const struct qrt_tensor *shift)
{
	struct qrt_tensor factors = qrt_along(factor, 1, x->rank);
	struct qrt_tensor shifts = qrt_along(shift, 1, x->rank);
	struct qrt_tensor product = qrt_tensor_borrow(out);

	if (out->dtype != QRT_FLOAT32) {
		product.dtype = QRT_FLOAT32;
		product.data = qrt_site_temporary(site, QRT_FLOAT32, x->rank, x->shape).data;
	}
	qrt_site_map(site, QRT_MUL, &product, x, &factors, NULL);
	qrt_site_map(site, QRT_ADD, out, &product, &shifts, NULL);
}

static enum qrt_status fold_statistics(void *arg)
{
	const struct statistics *s = arg;

	for (int64_t c = 0; c < s->channels; c++) {
		double scale = s->data[0][c * s->step[0]], bias = s->data[1][c * s->step[1]];
		double mean = s->data[2][c * s->step[2]], variance = s->data[3][c * s->step[3]];

		s->factor[c] = scale / sqrt(variance + s->epsilon);
		s->shift[c] = bias - mean * s->factor[c];
	}
	return QRT_OK;
}

enum qrt_status qrt_lower_batch_norm(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct statistics s = { .epsilon = epsilon_of(site) };
	enum qrt_status status = begin_channel_norm(site, &out);
	struct qrt_tensor factor, shift;
	bool known = true;

	if (qrt_node_int(site->node, "training_mode", 0))
		return qrt_unsupported("training mode is not supported");
	if (status)
		return status;
	for (size_t i = 0; i < ARRAY_SIZE(s.data); i++) {
		const struct qrt_tensor *given = qrt_site_input(site, i + 1);
		struct qrt_tensor wide = qrt_site_as(site, given, QRT_FLOAT32, false);

		s.data[i] = wide.data;
		s.step[i] = wide.strides[0];
		known &= qrt_site_knows(site, i + 1) && given->dtype == QRT_FLOAT32;
	}
	s.channels = x->shape[1];
	factor = qrt_site_lasting(site, 1, &s.channels);
	shift = qrt_site_lasting(site, 1, &s.channels);
	if (site->rec->status)
		return site->rec->status;
	s.factor = factor.data;
	s.shift = shift.data;
	if (known)
		fold_statistics(&s);
	else
		qrt_record_host(site->rec, fold_statistics, &s, sizeof(s));
	scale_channels(site, out, x, &factor, &shift);
	return QRT_OK;
}

/* An instance norm has a group for each channel. */
enum qrt_status qrt_lower_group_norm(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_status status = begin_channel_norm(site, &out);
	struct qrt_tensor rows, normal;
	int64_t groups, shape[3];

	if (status || !qrt_tensor_get_count(x))
		return status;
	groups = site->node->op->variant ? qrt_node_int(site->node, "num_groups", 0) : x->shape[1];
	if (groups <= 0 || x->shape[1] % groups)
		return qrt_bad_shape("%" PRId64 " channels do not make %" PRId64 " groups",
				     x->shape[1], groups);

	shape[0] = x->shape[0];
	shape[1] = groups;
	shape[2] = qrt_tensor_get_count(x) / shape[0] / groups;
	rows = qrt_site_reshaped(site, x, 3, shape);
	normal = qrt_site_temporary(site, QRT_FLOAT32, 3, shape);
	qrt_net_rows(site->rec, QRT_ROW_LAYER_NORM, epsilon_of(site), &normal, &rows, NULL, NULL);
	normal = qrt_tensor_dense_at(normal.data, QRT_FLOAT32, x->rank, x->shape);
	scale_channels(site, out, &normal, qrt_site_input(site, 1), qrt_site_input(site, 2));
	return QRT_OK;
}
