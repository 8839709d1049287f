/* SPDX-License-Identifier: MIT */
/* Treating several axes of a strided array as one. */
#ifndef QRT_CORE_AXES_H
#define QRT_CORE_AXES_H

#include <qrt/tensor.h>

#include "core/util.h"

/*
 * Drops the axes of size 1, and merges neighbours that step evenly in each of @count arrays of one
 * shape. Changes @shape and each array's @strides in place, and returns the new rank.
 */
size_t qrt_merge_axes(size_t rank, int64_t *shape, int64_t *const strides[], size_t count);

/* Axes that count as one index, the last fastest. Neighbours that step evenly are merged. */
struct qrt_axes {
	size_t rank, count;
	int64_t extent[QRT_MAX_RANK], stride[QRT_MAX_RANK];
};

static inline void qrt_axes_init(struct qrt_axes *axes)
{
	axes->rank = 0;
	axes->count = 1;
}

void qrt_axes_append(struct qrt_axes *axes, int64_t extent, int64_t stride);
ptrdiff_t qrt_axes_offset(const struct qrt_axes *axes, size_t index);

/* The size of the fastest axis. Within it, the index steps at one stride. */
static inline size_t qrt_axes_run(const struct qrt_axes *axes)
{
	return axes->rank ? axes->extent[axes->rank - 1] : 1;
}

/* The stride of the fastest axis. */
static inline ptrdiff_t qrt_axes_step(const struct qrt_axes *axes)
{
	return axes->rank ? axes->stride[axes->rank - 1] : 0;
}

#endif /* QRT_CORE_AXES_H */
