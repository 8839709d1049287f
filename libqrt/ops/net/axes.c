// SPDX-License-Identifier: MIT
/* From the axes of tensors to the rows, columns and batch of a command. */
#include "core/axes.h"

#include <stdlib.h>

#include "ops/net/parts.h"
#include "ops/sums.h"

void qrt_net_axes_set(struct qrt_net_axes *axes, int operand, const struct qrt_tensor *tensor,
		      size_t rank)
{
	size_t lead = axes->rank - (tensor ? rank : 0);

	for (size_t axis = 0; axis < axes->rank; axis++) {
		bool moves = tensor && axis >= lead && tensor->shape[axis - lead] > 1;

		axes->strides[operand][axis] = moves ? tensor->strides[axis - lead] : 0;
	}
}

static void swap_with_next(int64_t *values)
{
	int64_t first = values[0];

	values[0] = values[1];
	values[1] = first;
}

static void swap_axes(struct qrt_net_axes *axes, size_t first)
{
	swap_with_next(&axes->shape[first]);
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		swap_with_next(&axes->strides[i][first]);
}

void qrt_net_axes_simplify(struct qrt_net_axes *axes)
{
	int64_t *strides[QNPU_ALL_OPERANDS];

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		strides[i] = axes->strides[i];
	for (size_t next = 1; next < axes->rank; next++)
		for (size_t at = next;
		     at && labs(strides[QNPU_OUT][at - 1]) < labs(strides[QNPU_OUT][at]); at--)
			swap_axes(axes, at - 1);
	axes->rank = qrt_merge_axes(axes->rank, axes->shape, strides, QNPU_ALL_OPERANDS);
}

size_t qrt_net_axes_take(struct qrt_net_axes *axes, size_t axis, struct qrt_work *work, int which)
{
	if (axis >= axes->rank)
		return 1;
	for (; axis + 1 < axes->rank; axis++)
		swap_axes(axes, axis);
	axes->rank--;
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		work->operand[i].plane.stride[which] = axes->strides[i][axis];
	return axes->shape[axis];
}

void qrt_net_axes_record(struct qrt_recording *rec, const struct qrt_net_axes *axes,
			 struct qrt_work work)
{
	struct qrt_batch_axis batch[QRT_MAX_RANK];

	/* A command holds only the last axis, so that is the longest. */
	for (size_t axis = 0; axis < axes->rank; axis++) {
		size_t at = axis;

		for (; at && batch[at - 1].count > (size_t)axes->shape[axis]; at--)
			batch[at] = batch[at - 1];
		batch[at].count = axes->shape[axis];
		for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
			batch[at].stride[i] = axes->strides[i][axis];
	}
	work.batch = batch;
	work.batch_rank = axes->rank;
	qrt_record_sums(rec, &work);
}

void qrt_net_lay_out(struct qrt_tensor *tensor, const size_t *order)
{
	int64_t stride = 1;

	for (size_t i = tensor->rank; i--;) {
		tensor->strides[order[i]] = stride;
		stride *= tensor->shape[order[i]];
	}
}

struct qrt_tensor qrt_net_temporary(struct qrt_recording *rec, enum qrt_dtype dtype,
				    const struct qrt_tensor *like, bool images)
{
	struct qrt_tensor tensor = qrt_record_temporary(rec, dtype, like->rank, like->shape);

	if (images)
		qrt_net_lay_out(&tensor, (const size_t[]){ 0, 2, 3, 1 });
	return tensor;
}
