// SPDX-License-Identifier: MIT
#include "core/axes.h"

size_t qrt_merge_axes(size_t rank, int64_t *shape, int64_t *const strides[], size_t count)
{
	size_t kept = 0;

	for (size_t axis = 0; axis < rank; axis++) {
		int64_t size = shape[axis];
		bool merges = kept;

		if (size == 1)
			continue;
		for (size_t i = 0; merges && i < count; i++)
			merges = strides[i][kept - 1] == strides[i][axis] * size;
		if (merges)
			size *= shape[--kept];
		for (size_t i = 0; i < count; i++)
			strides[i][kept] = strides[i][axis];
		shape[kept++] = size;
	}
	return kept;
}

void qrt_axes_append(struct qrt_axes *axes, int64_t extent, int64_t stride)
{
	if (extent == 1)
		return;
	axes->count *= extent;
	axes->extent[axes->rank] = extent;
	axes->stride[axes->rank] = stride;
	axes->rank = qrt_merge_axes(axes->rank + 1, axes->extent, (int64_t *[]){ axes->stride }, 1);
}

ptrdiff_t qrt_axes_offset(const struct qrt_axes *axes, size_t index)
{
	ptrdiff_t offset = 0;

	if (!axes->rank)
		return 0;
	for (size_t axis = axes->rank - 1; axis; axis--) {
		offset += (ptrdiff_t)(index % axes->extent[axis]) * axes->stride[axis];
		index /= axes->extent[axis];
	}
	return offset + (ptrdiff_t)index * axes->stride[0];
}
