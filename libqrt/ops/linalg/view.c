// SPDX-License-Identifier: MIT
#include "ops/linalg/view.h"

#include <string.h>

#include "kernels/cast.h"

/* A copy goes in pieces that stay in cache while they are converted or conjugated. */
#define PIECE_ROWS 32
#define PIECE_COLS 1024
/* Along an axis shorter than this, a table of offsets is cheaper than a piece for each run. */
#define LONG_AXIS 32

/* A block on the diagonal is written out element by element once it is this small. */
#define SMALL_BLOCK 16

#define LARGEST_ELEMENT 16
#define PANEL_ALIGNMENT 32
/* A triangle in this many panels costs 9/16 of a square. */
#define TRIANGLE_PANELS 8

/* Some neighbouring values of an index: @stride apart from @first on, or as @offsets lists them. */
struct line {
	size_t count;
	ptrdiff_t first, stride;
	const ptrdiff_t *offsets;
};

/* A piece of a view, and its dense counterpart. */
struct piece {
	const struct qrt_view *view;
	struct line rows, cols;
	struct qrt_plane dense;
	enum qrt_dtype dense_dtype;
	bool store;
};

const struct qrt_tensor *qrt_one(enum qrt_dtype dtype)
{
	static uint16_t bfloat16 = 0x3f80;
	static float single[2] = { 1, 0 };
	static double wide[2] = { 1, 0 };
	static const struct qrt_tensor ones[] = {
		{ .data = &bfloat16, .dtype = QRT_BFLOAT16 },
		{ .data = single, .dtype = QRT_FLOAT32 },
		{ .data = single, .dtype = QRT_COMPLEX64 },
		{ .data = wide, .dtype = QRT_FLOAT64 },
		{ .data = wide, .dtype = QRT_COMPLEX128 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ones); i++)
		if (ones[i].dtype == dtype)
			return &ones[i];
	return NULL;
}

static void list_offsets(const struct qrt_axes *axes, size_t index, size_t count, ptrdiff_t *table)
{
	ptrdiff_t offset = qrt_axes_offset(axes, index);
	int64_t digit[QRT_MAX_RANK];

	for (size_t axis = axes->rank; axis--; index /= axes->extent[axis])
		digit[axis] = index % axes->extent[axis];
	for (size_t i = 0; i < count; i++) {
		table[i] = offset;
		for (size_t axis = axes->rank; axis--;) {
			offset += axes->stride[axis];
			if (++digit[axis] < axes->extent[axis])
				break;
			offset -= axes->stride[axis] * axes->extent[axis];
			digit[axis] = 0;
		}
	}
}

/* Takes at most @count values from @index on. */
static struct line next_line(const struct qrt_axes *axes, size_t index, size_t count,
			     ptrdiff_t *table)
{
	struct line line = { count, qrt_axes_offset(axes, index), qrt_axes_step(axes), NULL };
	size_t fastest = qrt_axes_run(axes);

	if (axes->rank <= 1)
		return line;
	if (fastest >= LONG_AXIS) {
		line.count = MIN(count, fastest - index % fastest);
		return line;
	}
	list_offsets(axes, index, count, table);
	line.offsets = table;
	return line;
}

static ALWAYS_INLINE ptrdiff_t line_offset(const struct line *line, size_t i)
{
	return line->offsets ? line->offsets[i] : line->first + (ptrdiff_t)i * line->stride;
}

static ALWAYS_INLINE void move_sized(char *row, struct line cols, char *dense, bool store,
				     ptrdiff_t size)
{
	if (store)
		for (size_t i = 0; i < cols.count; i++)
			memcpy(row + line_offset(&cols, i) * size, dense + i * size, size);
	else
		for (size_t i = 0; i < cols.count; i++)
			memcpy(dense + i * size, row + line_offset(&cols, i) * size, size);
}

static void move_row(char *row, const struct line *cols, char *dense, bool store, ptrdiff_t size)
{
	if (!cols->offsets && cols->stride == 1) {
		row += cols->first * size;
		memcpy(store ? row : dense, store ? dense : row, cols->count * size);
	} else if (size == 2) {
		move_sized(row, *cols, dense, store, 2);
	} else if (size == 4) {
		move_sized(row, *cols, dense, store, 4);
	} else if (size == 8) {
		move_sized(row, *cols, dense, store, 8);
	} else {
		move_sized(row, *cols, dense, store, 16);
	}
}

static enum qrt_dtype real_type(enum qrt_dtype dtype)
{
	return dtype == QRT_COMPLEX64 ? QRT_FLOAT32 : dtype == QRT_COMPLEX128 ? QRT_FLOAT64 : dtype;
}

static void convert_row(const struct piece *p, char *row, char *dense, ptrdiff_t size)
{
	enum qrt_dtype theirs = real_type(p->view->dtype), ours = real_type(p->dense_dtype);
	size_t count = p->cols.count * qrt_parts(p->dense_dtype);
	_Alignas(64) char run[PIECE_COLS * LARGEST_ELEMENT];

	if (p->store)
		qrt_convert(run, theirs, dense, ours, count);
	move_row(row, &p->cols, run, p->store, size);
	if (!p->store)
		qrt_convert(dense, ours, run, theirs, count);
}

static void conjugate(void *row, enum qrt_dtype dtype, size_t count)
{
	/* A whole complex64 is one word, and so is the imaginary part of a complex128. */
	uint64_t sign[2] = { 0, UINT64_C(1) << 63 }, words[2];
	size_t size = qrt_size_of(dtype), at = 0;

	if (dtype == QRT_COMPLEX64)
		sign[0] = sign[1];
	for (; at + sizeof(words) <= count * size; at += sizeof(words)) {
		memcpy(words, (char *)row + at, sizeof(words));
		words[0] ^= sign[0];
		words[1] ^= sign[1];
		memcpy((char *)row + at, words, sizeof(words));
	}
	if (at < count * size)
		((float *)row)[2 * count - 1] *= -1;
}

static void move_piece(const struct piece *p)
{
	const struct qrt_view *view = p->view;
	ptrdiff_t size = qrt_size_of(view->dtype);
	ptrdiff_t dense_size = qrt_size_of(p->dense_dtype);
	bool converts = view->dtype != p->dense_dtype;
	bool at_once = !converts && !p->rows.offsets && !p->cols.offsets;

	if (at_once) {
		struct qrt_plane there = { view->data + (p->rows.first + p->cols.first) * size,
					   { p->rows.stride, p->cols.stride } };

		qrt_plane_copy(p->store ? there : p->dense, p->store ? p->dense : there,
			       p->rows.count, p->cols.count, size);
		if (!view->form.conjugate)
			return;
	}
	for (size_t i = 0; i < p->rows.count; i++) {
		char *dense = qrt_plane_at(p->dense, i, 0, dense_size).data;
		char *row = view->data + line_offset(&p->rows, i) * size;

		if (converts)
			convert_row(p, row, dense, size);
		else if (!at_once)
			move_row(row, &p->cols, dense, p->store, size);
		if (view->form.conjugate)
			conjugate(dense, p->dense_dtype, p->cols.count);
	}
}

/* For a general view. */
static void move(const struct qrt_view *view, struct qrt_rect r, struct qrt_plane dense,
		 enum qrt_dtype dtype, bool store)
{
	struct piece p = { .view = view, .dense_dtype = dtype, .store = store };
	ptrdiff_t row_table[PIECE_ROWS], col_table[PIECE_COLS];

	for (size_t col = 0; col < r.cols; col += p.cols.count) {
		p.cols = next_line(view->cols, r.col + col, MIN(r.cols - col, PIECE_COLS),
				   col_table);
		for (size_t row = 0; row < r.rows; row += p.rows.count) {
			p.rows = next_line(view->rows, r.row + row, MIN(r.rows - row, PIECE_ROWS),
					   row_table);
			p.dense = qrt_plane_at(dense, row, col, qrt_size_of(dtype));
			move_piece(&p);
		}
	}
}

struct qrt_interval qrt_view_nonzeros(const struct qrt_view *view, size_t row, size_t rows)
{
	bool diagonal = view->form.structure == QRT_STRUCTURE_DIAGONAL;
	bool triangular = view->form.structure == QRT_STRUCTURE_TRIANGULAR;

	return (struct qrt_interval){
		diagonal || (triangular && view->form.upper) ? row : 0,
		diagonal || (triangular && !view->form.upper) ? row + rows : view->cols->count,
	};
}

size_t qrt_view_panel(const struct qrt_view *view)
{
	if (view->form.structure == QRT_STRUCTURE_DIAGONAL)
		return PANEL_ALIGNMENT;
	if (view->form.structure == QRT_STRUCTURE_TRIANGULAR)
		return roundup(howmany(view->rows->count, TRIANGLE_PANELS), PANEL_ALIGNMENT);
	return view->rows->count;
}

static bool meets_diagonal(struct qrt_rect r)
{
	return r.col < r.row + r.rows && r.row < r.col + r.cols;
}

bool qrt_view_generalize(struct qrt_view *view, struct qrt_rect rect)
{
	enum qrt_structure structure = view->form.structure;

	if (structure == QRT_STRUCTURE_GENERAL)
		return true;
	if (structure == QRT_STRUCTURE_DIAGONAL || meets_diagonal(rect))
		return false;
	if ((rect.col > rect.row) != view->form.upper) {
		if (structure == QRT_STRUCTURE_TRIANGULAR)
			return false;
		*view = qrt_view_transpose(*view);
		view->form.conjugate ^= structure == QRT_STRUCTURE_HERMITIAN;
	}
	view->form.structure = QRT_STRUCTURE_GENERAL;
	return true;
}

/* The structure's element [@row][@col], in the view's own type and before its conjugation. */
static ALWAYS_INLINE void expand_element(const struct qrt_view *view, struct qrt_plane stored,
					 size_t row, size_t col, char *dst, size_t size)
{
	enum qrt_structure structure = view->form.structure;
	bool mirrored = row != col &&
			(structure == QRT_STRUCTURE_DIAGONAL || (col > row) != view->form.upper);

	if (row == col && view->form.unit)
		memcpy(dst, qrt_one(view->dtype)->data, size);
	else if (!mirrored)
		memcpy(dst, qrt_plane_at(stored, row, col, size).data, size);
	else if (structure == QRT_STRUCTURE_DIAGONAL || structure == QRT_STRUCTURE_TRIANGULAR)
		memset(dst, 0, size);
	else
		memcpy(dst, qrt_plane_at(stored, col, row, size).data, size);

	if (structure == QRT_STRUCTURE_HERMITIAN && mirrored)
		conjugate(dst, view->dtype, 1);
	if (structure == QRT_STRUCTURE_HERMITIAN && row == col)
		memset(dst + size / 2, 0, size / 2);
}

static ALWAYS_INLINE void expand_sized(struct qrt_view view, struct qrt_rect r, char *dst,
				       size_t size)
{
	struct qrt_plane stored = qrt_view_plane(&view, 0, 0);

	for (size_t row = r.row; row < r.row + r.rows; row++)
		for (size_t col = r.col; col < r.col + r.cols; col++, dst += size)
			expand_element(&view, stored, row, col, dst, size);
}

static void fetch_small(const struct qrt_view *view, struct qrt_rect r, struct qrt_plane dst,
			enum qrt_dtype dtype)
{
	_Alignas(64) char block[SMALL_BLOCK * SMALL_BLOCK * LARGEST_ELEMENT];
	struct qrt_view expanded = { .data = block, .dtype = view->dtype, .form = view->form };
	size_t size = qrt_size_of(view->dtype);

	if (size == 2)
		expand_sized(*view, r, block, 2);
	else if (size == 4)
		expand_sized(*view, r, block, 4);
	else if (size == 8)
		expand_sized(*view, r, block, 8);
	else
		expand_sized(*view, r, block, 16);
	move_piece(&(struct piece){
		.view = &expanded,
		.rows = { .count = r.rows, .stride = r.cols },
		.cols = { .count = r.cols, .stride = 1 },
		.dense = dst,
		.dense_dtype = dtype,
	});
}

/* Halves @r until each part lies on one side of the diagonal, or is small. */
void qrt_view_fetch(const struct qrt_view *view, struct qrt_rect r, struct qrt_plane dst,
		    enum qrt_dtype dtype)
{
	size_t size = qrt_size_of(dtype);
	struct qrt_view general = *view;
	struct qrt_rect first = r;

	if (qrt_view_generalize(&general, r)) {
		move(&general, r, dst, dtype, false);
	} else if (!meets_diagonal(r)) {
		for (size_t i = 0; i < r.rows; i++)
			memset(qrt_plane_at(dst, i, 0, size).data, 0, r.cols * size);
	} else if (r.rows <= SMALL_BLOCK && r.cols <= SMALL_BLOCK) {
		fetch_small(view, r, dst, dtype);
	} else if (r.rows > r.cols) {
		first.rows /= 2;
		r.row += first.rows;
		r.rows -= first.rows;
		qrt_view_fetch(view, first, dst, dtype);
		qrt_view_fetch(view, r, qrt_plane_at(dst, first.rows, 0, size), dtype);
	} else {
		first.cols /= 2;
		r.col += first.cols;
		r.cols -= first.cols;
		qrt_view_fetch(view, first, dst, dtype);
		qrt_view_fetch(view, r, qrt_plane_at(dst, 0, first.cols, size), dtype);
	}
}

void qrt_view_store(const struct qrt_view *view, struct qrt_rect rect, struct qrt_plane src,
		    enum qrt_dtype dtype)
{
	move(view, rect, src, dtype, true);
}
