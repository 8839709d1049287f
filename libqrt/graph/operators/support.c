// SPDX-License-Identifier: MIT
/* Reading and checking a node's arguments, and views of its tensors. */
#include "graph/operators/support.h"

#include <stdlib.h>

#include "kernels/cast.h"

enum qrt_status qrt_site_expect(const struct qrt_site *site, size_t index, uint32_t types)
{
	const struct qrt_tensor *t = qrt_site_input(site, index);

	if (!t || types & QRT_TYPE(t->dtype))
		return QRT_OK;
	return qrt_unsupported("the type %s is not supported for input %zu",
			       qrt_dtype_get_name(qrt_meant_type(t)), index);
}

enum qrt_status qrt_site_expect_like(const struct qrt_site *site, size_t index, size_t other)
{
	const struct qrt_tensor *t = qrt_site_input(site, index), *u = qrt_site_input(site, other);

	if (!t || !u || qrt_meant_type(t) == qrt_meant_type(u))
		return QRT_OK;
	return qrt_fail(QRT_ERR_DTYPE, "input %zu is %s, but input %zu is %s", index,
			qrt_dtype_get_name(qrt_meant_type(t)), other,
			qrt_dtype_get_name(qrt_meant_type(u)));
}

enum qrt_status qrt_site_expect_scalar(const struct qrt_site *site, size_t index)
{
	const struct qrt_tensor *t = qrt_site_input(site, index);

	if (!t || qrt_tensor_get_count(t) == 1)
		return QRT_OK;
	return qrt_bad_shape("input %zu must be one value, but has shape %s", index,
			     qrt_tensor_text(t));
}

enum qrt_status qrt_node_choice(const struct qrt_node *node, const char *attribute,
				const char *const names[], int *choice)
{
	const char *text = qrt_node_text(node, attribute, names[0]);

	for (*choice = 0; names[*choice]; ++*choice)
		if (!strcmp(text, names[*choice]))
			return QRT_OK;
	return qrt_unsupported("%s '%s' is not supported", attribute, text);
}

enum qrt_status qrt_axis(int64_t number, size_t rank, size_t *axis)
{
	*axis = number < 0 ? number + rank : (size_t)number;
	if (*axis < rank)
		return QRT_OK;
	return qrt_bad_shape("there is no axis %" PRId64 " in a tensor of rank %zu", number, rank);
}

static void read_element(void *value, enum qrt_dtype dtype, const struct qrt_tensor *t,
			 size_t index)
{
	ptrdiff_t size = qrt_dtype_get_size(t->dtype);
	struct qrt_axes axes;

	qrt_axes_of(&axes, t, 0, t->rank);
	qrt_convert(value, dtype, (char *)t->data + qrt_axes_offset(&axes, index) * size, t->dtype,
		    1);
}

int64_t qrt_integer_at(const struct qrt_tensor *tensor, size_t index)
{
	int64_t value;

	read_element(&value, QRT_INT64, tensor, index);
	return value;
}

double qrt_real_at(const struct qrt_tensor *tensor, size_t index)
{
	double value;

	read_element(&value, QRT_FLOAT64, tensor, index);
	return value;
}

enum qrt_status qrt_site_list(const struct qrt_site *site, size_t index, const char *attribute,
			      struct qrt_list *list)
{
	const struct qrt_tensor *t = index == QRT_NO_INPUT ? NULL : qrt_site_input(site, index);
	const struct qrt_attribute *a =
		attribute ? qrt_node_attribute(site->node, attribute, QRT_ATTRIBUTE_INTS) : NULL;
	size_t count = t ? qrt_tensor_get_count(t) : a ? a->count : 0;

	list->given = t || a;
	list->count = 0;
	if (t && (t->rank > 1 || !qrt_dtype_is_int(t->dtype)))
		return qrt_bad_shape("input %zu must be a list of integers, but is %s of shape %s",
				     index, qrt_dtype_get_name(t->dtype), qrt_tensor_text(t));
	if (count > ARRAY_SIZE(list->at))
		return qrt_fail(QRT_ERR_LIMIT, "a list has %zu entries; the limit is %zu", count,
				ARRAY_SIZE(list->at));
	for (; list->count < count; list->count++)
		list->at[list->count] = t ? qrt_integer_at(t, list->count) : a->ints[list->count];
	return QRT_OK;
}

enum qrt_status qrt_site_axes(const struct qrt_site *site, size_t index, const char *attribute,
			      size_t rank, struct qrt_list *axes)
{
	enum qrt_status status = qrt_site_list(site, index, attribute, axes);
	uint32_t seen = 0;

	if (status)
		return status;
	for (; !axes->given && axes->count < rank; axes->count++)
		axes->at[axes->count] = axes->count;
	for (size_t i = 0, axis; i < axes->count; i++) {
		status = qrt_axis(axes->at[i], rank, &axis);
		if (status)
			return status;
		if (seen >> axis & 1)
			return qrt_bad_shape("axis %zu is listed twice", axis);
		seen |= 1u << axis;
		axes->at[i] = axis;
	}
	return QRT_OK;
}

uint32_t qrt_axes_mask(const struct qrt_list *axes)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < axes->count; i++)
		mask |= 1u << axes->at[i];
	return mask;
}

void qrt_axes_of(struct qrt_axes *axes, const struct qrt_tensor *tensor, size_t first, size_t end)
{
	qrt_axes_init(axes);
	for (size_t axis = first; axis < end; axis++)
		qrt_axes_append(axes, tensor->shape[axis], tensor->strides[axis]);
}

enum qrt_status qrt_broadcast(struct qrt_shape *shape, const struct qrt_tensor *tensor)
{
	struct qrt_shape both = { .rank = MAX(shape->rank, tensor->rank) };

	for (size_t back = 1; back <= both.rank; back++) {
		int64_t a = back <= shape->rank ? shape->extent[shape->rank - back] : 1;
		int64_t b = back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;

		if (a != b && a != 1 && b != 1)
			return qrt_bad_shape("the shapes %s and %s do not broadcast",
					     qrt_shape_text(shape->rank, shape->extent),
					     qrt_tensor_text(tensor));
		both.extent[both.rank - back] = a == 1 ? b : a;
	}
	*shape = both;
	return QRT_OK;
}

enum qrt_status qrt_expect_broadcast(const struct qrt_tensor *tensor,
				     const struct qrt_tensor *target)
{
	if (qrt_broadcasts_to(tensor, target->rank, target->shape))
		return QRT_OK;
	return qrt_bad_shape("the shape %s does not broadcast to %s", qrt_tensor_text(tensor),
			     qrt_tensor_text(target));
}

struct qrt_tensor qrt_expanded(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape)
{
	struct qrt_tensor view = qrt_tensor_borrow(tensor);

	view.rank = rank;
	for (size_t back = 1; back <= rank; back++) {
		bool moves = back <= tensor->rank &&
			     tensor->shape[tensor->rank - back] == shape[rank - back];

		view.shape[rank - back] = shape[rank - back];
		view.strides[rank - back] = moves ? tensor->strides[tensor->rank - back] : 0;
	}
	return view;
}

struct qrt_tensor qrt_permuted(const struct qrt_tensor *tensor, const int64_t *order)
{
	struct qrt_tensor view = qrt_tensor_borrow(tensor);

	for (size_t axis = 0; axis < view.rank; axis++) {
		view.shape[axis] = tensor->shape[order[axis]];
		view.strides[axis] = tensor->strides[order[axis]];
	}
	return view;
}

struct qrt_tensor qrt_swapped(const struct qrt_tensor *tensor, size_t axis, size_t other)
{
	int64_t order[QRT_MAX_RANK];

	for (size_t i = 0; i < QRT_MAX_RANK; i++)
		order[i] = i == axis ? other : i == other ? axis : i;
	return qrt_permuted(tensor, order);
}

struct qrt_tensor qrt_sliced(const struct qrt_tensor *tensor, size_t axis, int64_t start,
			     int64_t count, int64_t step)
{
	struct qrt_tensor view = qrt_tensor_borrow(tensor);
	ptrdiff_t size = qrt_dtype_get_size(view.dtype);

	view.shape[axis] = count;
	if (view.data && qrt_tensor_get_count(&view))
		view.data = (char *)view.data + start * view.strides[axis] * size;
	if (count > 1)
		view.strides[axis] *= step;
	return view;
}

struct qrt_tensor qrt_along(const struct qrt_tensor *vector, size_t axis, size_t rank)
{
	struct qrt_tensor view = qrt_tensor_borrow(vector);

	for (; view.rank < rank - axis; view.rank++) {
		view.shape[view.rank] = 1;
		view.strides[view.rank] = 1;
	}
	return view;
}

void qrt_memory_order(const struct qrt_tensor *tensor, int64_t *order)
{
	const int64_t *strides = tensor->strides;

	for (size_t axis = 0, at; axis < tensor->rank; axis++) {
		for (at = axis; at && llabs(strides[order[at - 1]]) < llabs(strides[axis]); at--)
			order[at] = order[at - 1];
		order[at] = axis;
	}
}

bool qrt_reshape_view(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape,
		      struct qrt_tensor *view)
{
	int64_t left = 1, stride = 1;
	struct qrt_axes runs;

	qrt_axes_of(&runs, tensor, 0, tensor->rank);
	*view = qrt_tensor_dense_at(tensor->data, tensor->dtype, rank, shape);
	view->place = tensor->place;
	view->read_only = tensor->read_only;
	if (!runs.count)
		return true;

	/* From the fastest on, each new axis must fit evenly into what is left of one run. */
	for (size_t axis = rank; axis--;) {
		if (left == 1 && runs.rank) {
			left = runs.extent[--runs.rank];
			stride = runs.stride[runs.rank];
		}
		if (left % shape[axis])
			return false;
		view->strides[axis] = stride;
		stride *= shape[axis];
		left /= shape[axis];
	}
	return true;
}

struct qrt_tensor qrt_site_reshaped(struct qrt_site *site, const struct qrt_tensor *tensor,
				    size_t rank, const int64_t *shape)
{
	struct qrt_tensor view;

	if (qrt_reshape_view(tensor, rank, shape, &view))
		return view;
	view = qrt_site_as(site, tensor, tensor->dtype, true);
	return qrt_tensor_dense_at(view.data, view.dtype, rank, shape);
}

struct qrt_tensor qrt_site_scalar(struct qrt_site *site, float value)
{
	struct qrt_tensor t = qrt_site_lasting(site, 0, NULL);

	if (t.data)
		*(float *)t.data = value;
	return t;
}

enum qrt_status qrt_site_optional_output(struct qrt_site *site, size_t index, enum qrt_dtype dtype,
					 size_t rank, const int64_t *shape, struct qrt_tensor *out)
{
	const struct qrt_tensor *wanted;
	enum qrt_status status;

	if (!qrt_site_wants(site, index)) {
		*out = qrt_site_temporary(site, dtype, rank, shape);
		return site->rec->status;
	}
	status = qrt_site_output(site, index, dtype, rank, shape, NULL, &wanted);
	if (!status)
		*out = qrt_tensor_borrow(wanted);
	return status;
}
