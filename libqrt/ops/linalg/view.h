/* SPDX-License-Identifier: MIT */
/* A tensor seen as a batch of matrices, each of whose indices may run over several of its axes. */
#ifndef QRT_OPS_LINALG_VIEW_H
#define QRT_OPS_LINALG_VIEW_H

#include <qrt/linalg.h>
#include <stdlib.h>

#include "core/axes.h"
#include "core/plane.h"
#include "core/tensor.h"

/* Real values in an element. */
static inline size_t qrt_parts(enum qrt_dtype dtype)
{
	return dtype == QRT_COMPLEX64 || dtype == QRT_COMPLEX128 ? 2 : 1;
}

/* qrt_dtype_get_size() for the operands' types, cheap enough for each matrix of a batch. */
static inline size_t qrt_size_of(enum qrt_dtype dtype)
{
	if (dtype == QRT_BFLOAT16)
		return 2;
	return (dtype == QRT_FLOAT32 || dtype == QRT_COMPLEX64 ? 4 : 8) * qrt_parts(dtype);
}

/* What a qualifier says. In a real type nothing is conjugated, and no matrix is Hermitian. */
struct qrt_form {
	enum qrt_structure structure;
	bool conjugate, upper, unit;
};

/* A matrix with a structure has at most one axis a side. A diagonal has the stride 0 on one. */
struct qrt_view {
	const struct qrt_tensor *tensor; /* that it lies in; NULL for an absent operand */
	char *data;
	enum qrt_dtype dtype;
	struct qrt_form form;
	bool is_ours; /* an earlier step made it */
	const struct qrt_axes *batch, *rows, *cols;
};

struct qrt_rect {
	size_t row, col, rows, cols;
};

struct qrt_interval {
	size_t first, end;
};

static inline struct qrt_view qrt_view_transpose(struct qrt_view view)
{
	const struct qrt_axes *rows = view.rows;

	view.rows = view.cols;
	view.cols = rows;
	view.form.upper = !view.form.upper;
	return view;
}

static inline struct qrt_rect qrt_rect_transpose(struct qrt_rect r)
{
	return (struct qrt_rect){ r.col, r.row, r.cols, r.rows };
}

static inline struct qrt_rect qrt_view_whole(const struct qrt_view *view)
{
	return (struct qrt_rect){ 0, 0, view->rows->count, view->cols->count };
}

/* Whether two strides describe each matrix. */
static inline bool qrt_view_is_plane(const struct qrt_view *view)
{
	return view->rows->rank <= 1 && view->cols->rank <= 1;
}

/* Whether memory is better read down the columns than along the rows. */
static inline bool qrt_view_runs_down(const struct qrt_view *view)
{
	ptrdiff_t down = labs(qrt_axes_step(view->rows));

	return view->rows->rank &&
	       (!view->cols->rank || (down && down < labs(qrt_axes_step(view->cols))));
}

/* Moves the view on by @index along @axes: to one matrix, if those are its batch. */
static inline struct qrt_view qrt_view_at(struct qrt_view view, const struct qrt_axes *axes,
					  size_t index)
{
	if (index && view.tensor)
		view.data += qrt_axes_offset(axes, index) * (ptrdiff_t)qrt_size_of(view.dtype);
	return view;
}

/* The stored elements from [@row][@col] on, of a view that is a plane. */
static inline struct qrt_plane qrt_view_plane(const struct qrt_view *view, size_t row, size_t col)
{
	struct qrt_plane plane = { view->data,
				   { qrt_axes_step(view->rows), qrt_axes_step(view->cols) } };

	return qrt_plane_at(plane, row, col, qrt_size_of(view->dtype));
}

/* The columns outside which some rows hold only structural zeros. */
struct qrt_interval qrt_view_nonzeros(const struct qrt_view *view, size_t row, size_t rows);

/* How many rows to take at a time, so that few of those zeros are multiplied. */
size_t qrt_view_panel(const struct qrt_view *view);

/* Makes @view a general one with the same values in @rect, if stored elements give them all. */
bool qrt_view_generalize(struct qrt_view *view, struct qrt_rect rect);

/*
 * Copy a rectangle to and from a matrix of @dtype whose rows are dense, within a task of qrt_parallel().
 * Fetching gives the values that the form means.
 */
void qrt_view_fetch(const struct qrt_view *view, struct qrt_rect r, struct qrt_plane dst,
		    enum qrt_dtype dtype);
void qrt_view_store(const struct qrt_view *view, struct qrt_rect rect, struct qrt_plane src,
		    enum qrt_dtype dtype);

/* A 1 of any of the operands' types. */
const struct qrt_tensor *qrt_one(enum qrt_dtype dtype);

#endif /* QRT_OPS_LINALG_VIEW_H */
