/* SPDX-License-Identifier: MIT */
/* Copies between two-dimensional strided arrays. */
#ifndef QRT_CORE_PLANE_H
#define QRT_CORE_PLANE_H

#include <stddef.h>

struct qrt_plane {
	void *data;
	ptrdiff_t stride[2]; /* of rows and columns, in elements */
};

/* The part of @plane that starts at [@row][@col], for elements of @size bytes. */
static inline struct qrt_plane qrt_plane_at(struct qrt_plane plane, ptrdiff_t row, ptrdiff_t col,
					    ptrdiff_t size)
{
	plane.data = (char *)plane.data + (row * plane.stride[0] + col * plane.stride[1]) * size;
	return plane;
}

static inline struct qrt_plane qrt_plane_transpose(struct qrt_plane plane)
{
	return (struct qrt_plane){ plane.data, { plane.stride[1], plane.stride[0] } };
}

static inline struct qrt_plane qrt_plane_dense(void *data, ptrdiff_t cols)
{
	return (struct qrt_plane){ data, { cols, 1 } };
}

/* On the calling thread. @size is 1, 2, 4, 8 or 16, and the planes do not overlap. */
void qrt_plane_copy(struct qrt_plane dst, struct qrt_plane src, size_t rows, size_t cols,
		    size_t size);

#endif /* QRT_CORE_PLANE_H */
