// SPDX-License-Identifier: MIT
/* Operators that only rearrange elements. Most of them are views. */
#include "graph/operators/table.h"

#define MAX_PARTS 1024

enum qrt_status qrt_lower_identity(struct qrt_site *site)
{
	return qrt_site_view(site, 0, 0, qrt_site_input(site, 0));
}

/* For a shape with as many elements as the input. */
static enum qrt_status reshape(struct qrt_site *site, size_t rank, const int64_t *shape)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_status status;
	struct qrt_tensor view;

	if (qrt_reshape_view(x, rank, shape, &view))
		return qrt_site_view(site, 0, 0, &view);
	status = qrt_site_output(site, 0, qrt_site_result_type(site, x), rank, shape, NULL, &out);
	if (status)
		return status;
	view = qrt_tensor_dense_at(out->data, out->dtype, x->rank, x->shape);
	qrt_site_copy(site, &view, x);
	return QRT_OK;
}

enum qrt_status qrt_lower_reshape(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	bool zero_copies = !qrt_node_int(site->node, "allowzero", 0);
	size_t count = qrt_tensor_get_count(x), known;
	struct qrt_list asked, shape;
	enum qrt_status status = qrt_site_list(site, 1, NULL, &asked);
	struct qrt_tensor checked;
	int64_t *rest = NULL;

	if (status)
		return status;
	shape = asked;
	for (size_t axis = 0; axis < shape.count; axis++) {
		if (shape.at[axis] == -1 && !rest) {
			rest = &shape.at[axis];
			*rest = 1;
		} else if (!shape.at[axis] && zero_copies && axis < x->rank) {
			shape.at[axis] = x->shape[axis];
		}
	}
	status = qrt_tensor_describe(&checked, x->dtype, shape.count, shape.at);
	if (status)
		return status;
	known = qrt_tensor_get_count(&checked);
	if (rest ? !known || count % known : known != count)
		return qrt_bad_shape("cannot reshape %s to %s", qrt_tensor_text(x),
				     qrt_shape_text(asked.count, asked.at));
	if (rest)
		*rest = count / known;
	return reshape(site, shape.count, shape.at);
}

enum qrt_status qrt_lower_flatten(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	int64_t number = qrt_node_int(site->node, "axis", 1), shape[] = { 1, 1 };
	size_t axis = x->rank;
	enum qrt_status status = (size_t)number == axis ? QRT_OK : qrt_axis(number, x->rank, &axis);

	for (size_t i = 0; i < x->rank; i++)
		shape[i >= axis] *= x->shape[i];
	return status ? status : reshape(site, 2, shape);
}

enum qrt_status qrt_lower_squeeze(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	struct qrt_shape shape = { 0 };
	struct qrt_list axes;
	enum qrt_status status = qrt_site_axes(site, 1, "axes", x->rank, &axes);

	if (status)
		return status;
	for (size_t axis = 0; axis < x->rank; axis++) {
		bool listed = qrt_axes_mask(&axes) >> axis & 1;

		if (listed && axes.given && x->shape[axis] != 1)
			return qrt_bad_shape("cannot squeeze axis %zu of %s", axis,
					     qrt_tensor_text(x));
		if (!listed || x->shape[axis] != 1)
			shape.extent[shape.rank++] = x->shape[axis];
	}
	return reshape(site, shape.rank, shape.extent);
}

enum qrt_status qrt_lower_unsqueeze(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	int64_t shape[QRT_MAX_RANK];
	struct qrt_list axes;
	enum qrt_status status = qrt_site_list(site, 1, "axes", &axes);
	size_t rank = x->rank + axes.count;

	if (status)
		return status;
	if (!axes.given)
		return qrt_fail(QRT_ERR_FORMAT, "the axes are missing");
	if (rank > QRT_MAX_RANK)
		return qrt_fail(QRT_ERR_LIMIT, "the result has more than %d axes", QRT_MAX_RANK);
	status = qrt_site_axes(site, 1, "axes", rank, &axes);
	if (status)
		return status;
	for (size_t axis = 0, from = 0; axis < rank; axis++)
		shape[axis] = qrt_axes_mask(&axes) >> axis & 1 ? 1 : x->shape[from++];
	return reshape(site, rank, shape);
}

enum qrt_status qrt_lower_transpose(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	struct qrt_tensor view;
	struct qrt_list order;
	enum qrt_status status = qrt_site_axes(site, QRT_NO_INPUT, "perm", x->rank, &order);

	if (status)
		return status;
	if (order.count != x->rank)
		return qrt_bad_shape("perm has %zu axes, but the input has shape %s", order.count,
				     qrt_tensor_text(x));
	for (size_t axis = 0; !order.given && axis < x->rank; axis++)
		order.at[axis] = x->rank - 1 - axis;
	view = qrt_permuted(x, order.at);
	return qrt_site_view(site, 0, 0, &view);
}

enum qrt_status qrt_lower_expand(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	struct qrt_shape shape = { 0 };
	struct qrt_tensor view;
	struct qrt_list asked;
	enum qrt_status status = qrt_site_list(site, 1, NULL, &asked);

	if (!status)
		status = qrt_tensor_describe(&view, x->dtype, asked.count, asked.at);
	if (!status)
		status = qrt_broadcast(&shape, &view);
	if (!status)
		status = qrt_broadcast(&shape, x);
	if (status)
		return status;
	view = qrt_expanded(x, shape.rank, shape.extent);
	return qrt_site_view(site, 0, 0, &view);
}

static struct qrt_tensor slice(const struct qrt_tensor *x, size_t axis, int64_t start, int64_t end,
			       int64_t step)
{
	int64_t size = x->shape[axis], back = step < 0, count = 0;

	start += start < 0 ? size : 0;
	end += end < 0 ? size : 0;
	start = MIN(MAX(start, 0), size - back);
	end = MIN(MAX(end, -back), size - back);
	if (back ? start > end : start < end)
		count = (end - start + (back ? 1 : -1)) / step + 1;
	return qrt_sliced(x, axis, start, count, step);
}

enum qrt_status qrt_lower_slice(struct qrt_site *site)
{
	struct qrt_tensor view = qrt_tensor_borrow(qrt_site_input(site, 0));
	struct qrt_list starts, ends, axes, steps;
	enum qrt_status status = qrt_site_list(site, 1, NULL, &starts);

	if (!status)
		status = qrt_site_list(site, 2, NULL, &ends);
	if (!status)
		status = qrt_site_axes(site, 3, NULL, view.rank, &axes);
	if (!status)
		status = qrt_site_list(site, 4, NULL, &steps);
	if (status)
		return status;
	if (ends.count != starts.count || (steps.given && steps.count != starts.count) ||
	    (axes.given ? axes.count != starts.count : axes.count < starts.count))
		return qrt_bad_shape("starts, ends, axes and steps differ in length");

	for (size_t i = 0; i < starts.count; i++) {
		int64_t step = steps.given ? steps.at[i] : 1;

		if (!step)
			return qrt_bad_shape("a step is 0");
		view = slice(&view, axes.at[i], starts.at[i], ends.at[i], step);
	}
	return qrt_site_view(site, 0, 0, &view);
}

enum qrt_status qrt_lower_split(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	int64_t parts = site->node->output_count, left;
	struct qrt_list sizes;
	size_t axis;
	enum qrt_status status = qrt_site_axis(site, 0, x->rank, &axis);

	if (!status)
		status = qrt_site_list(site, 1, "split", &sizes);
	if (status)
		return status;
	if (qrt_node_int(site->node, "num_outputs", parts) != parts ||
	    (sizes.given && sizes.count != (size_t)parts))
		return qrt_bad_shape("the split does not have one part for each output");

	left = x->shape[axis];
	for (int64_t i = 0; !status && i < parts; i++) {
		int64_t size = sizes.given ? sizes.at[i] :
					     MIN(howmany(x->shape[axis], parts), left);
		struct qrt_tensor view;

		if (size < 0 || size > left || (i == parts - 1 && size != left))
			return qrt_bad_shape("the parts %s do not make up axis %zu of %s",
					     qrt_shape_text(sizes.count, sizes.at), axis,
					     qrt_tensor_text(x));
		view = qrt_sliced(x, axis, x->shape[axis] - left, size, 1);
		left -= size;
		if (qrt_site_wants(site, i))
			status = qrt_site_view(site, i, 0, &view);
	}
	return status;
}

enum qrt_status qrt_lower_concat(struct qrt_site *site)
{
	const struct qrt_tensor *first = qrt_site_input(site, 0), *parts[MAX_PARTS], *out;
	size_t count = site->node->input_count, axis;
	enum qrt_status status = qrt_site_axis(site, 0, first->rank, &axis);
	struct qrt_tensor other = qrt_tensor_borrow(first);

	if (!qrt_node_attribute(site->node, "axis", QRT_ATTRIBUTE_INTS))
		return qrt_fail(QRT_ERR_FORMAT, "the axis is missing");
	if (count > MAX_PARTS)
		return qrt_fail(QRT_ERR_LIMIT, "there are %zu inputs; the limit is %d", count,
				MAX_PARTS);
	for (size_t i = 0; !status && i < count; i++) {
		parts[i] = qrt_site_input(site, i);
		if (parts[i]->rank == first->rank)
			other.shape[axis] = parts[i]->shape[axis];
		if (!qrt_tensor_has_shape(parts[i], other.rank, other.shape))
			return qrt_bad_shape("cannot join %s and %s along axis %zu",
					     qrt_tensor_text(first), qrt_tensor_text(parts[i]),
					     axis);
		status = qrt_site_expect_like(site, i, 0);
	}
	return status ? status : qrt_site_join(site, 0, axis, count, parts, &out);
}

/* Adds an axis to two views of one shape, unless its size is 1. */
static void add_axis(struct qrt_tensor *to, struct qrt_tensor *from, int64_t size,
		     int64_t to_stride, int64_t from_stride)
{
	if (size == 1)
		return;
	to->shape[to->rank] = size;
	to->strides[to->rank++] = to_stride;
	from->shape[from->rank] = size;
	from->strides[from->rank++] = from_stride;
}

enum qrt_status qrt_lower_tile(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	int64_t shape[QRT_MAX_RANK];
	struct qrt_tensor to, from;
	struct qrt_list repeats;
	enum qrt_status status = qrt_site_list(site, 1, NULL, &repeats);
	bool fits = repeats.count == x->rank;
	size_t rank = 0;

	if (status)
		return status;
	for (size_t axis = 0; fits && axis < x->rank; axis++) {
		fits = repeats.at[axis] >= 0 &&
		       !__builtin_mul_overflow(repeats.at[axis], x->shape[axis], &shape[axis]);
		rank += (repeats.at[axis] != 1) + (x->shape[axis] != 1);
	}
	if (!fits || rank > QRT_MAX_RANK)
		return qrt_bad_shape("cannot tile %s by %s", qrt_tensor_text(x),
				     qrt_shape_text(repeats.count, repeats.at));
	status =
		qrt_site_output(site, 0, qrt_site_result_type(site, x), x->rank, shape, NULL, &out);
	if (status || !qrt_tensor_get_count(out))
		return status;

	to = qrt_expanded(out, 0, NULL);
	from = qrt_expanded(x, 0, NULL);
	for (size_t axis = 0; axis < x->rank; axis++) {
		add_axis(&to, &from, repeats.at[axis], out->strides[axis] * x->shape[axis], 0);
		add_axis(&to, &from, x->shape[axis], out->strides[axis], x->strides[axis]);
	}
	qrt_site_copy(site, &to, &from);
	return QRT_OK;
}
