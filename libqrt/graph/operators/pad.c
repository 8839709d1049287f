// SPDX-License-Identifier: MIT
/* Pad and Trilu, which fill part of a tensor. */
#include "graph/operators/table.h"

enum mode {
	CONSTANT,
	EDGE,
	REFLECT,
	WRAP
};

struct padding {
	int64_t before[QRT_MAX_RANK], shape[QRT_MAX_RANK];
	struct qrt_tensor kept; /* what negative pads leave of the input */
};

struct triangle {
	char *data;
	size_t size;
	int64_t count, rows, cols, diagonal; /* count is of the rows of all the matrices */
	bool upper;
};

static enum qrt_status read_pads(const struct qrt_site *site, enum mode mode, struct padding *p)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	const int64_t limit = INT64_MAX / 4;
	struct qrt_list pads, axes;
	enum qrt_status status = qrt_site_list(site, 1, NULL, &pads);

	if (!status)
		status = qrt_site_axes(site, 3, NULL, x->rank, &axes);
	if (status)
		return status;
	if (pads.count != 2 * axes.count)
		return qrt_bad_shape("there are %zu pads for %zu axes", pads.count, axes.count);

	*p = (struct padding){ .kept = qrt_tensor_borrow(x) };
	memcpy(p->shape, x->shape, sizeof(p->shape));
	for (size_t i = 0; i < axes.count; i++) {
		int64_t before = MIN(MAX(pads.at[i], -limit), limit);
		int64_t after = MIN(MAX(pads.at[axes.count + i], -limit), limit);
		size_t axis = axes.at[i];
		int64_t kept = x->shape[axis] + MIN(before, 0) + MIN(after, 0);
		int64_t most = MAX(before, after);

		if (mode != CONSTANT && most > 0 &&
		    (kept <= 0 || (mode != EDGE && most > kept - (mode == REFLECT))))
			return qrt_unsupported(
				"axis %zu of %s is too short to be padded by %" PRId64
				" in this mode",
				axis, qrt_tensor_text(x), most);
		p->before[axis] = MAX(before, 0);
		p->shape[axis] += before + after;
		p->kept = qrt_sliced(&p->kept, axis, MAX(-before, 0), MAX(kept, 0), 1);
	}
	return QRT_OK;
}

static void pad_with_value(struct qrt_site *site, const struct qrt_tensor *out,
			   const struct padding *p)
{
	const struct qrt_tensor *value = qrt_site_input(site, 2);
	struct qrt_tensor view = value ? qrt_expanded(value, 0, NULL) : qrt_site_scalar(site, 0);

	qrt_site_copy(site, out, &view);
	if (!qrt_tensor_get_count(&p->kept))
		return;
	view = qrt_tensor_borrow(out);
	for (size_t axis = 0; axis < out->rank; axis++)
		view = qrt_sliced(&view, axis, p->before[axis], p->kept.shape[axis], 1);
	qrt_site_copy(site, &view, &p->kept);
}

static void pad_axis(struct qrt_site *site, enum mode mode, const struct qrt_tensor *out,
		     const struct qrt_tensor *in, size_t axis, int64_t before)
{
	int64_t size = in->shape[axis], after = out->shape[axis] - size - before, at = 0;
	int64_t step = mode == EDGE ? 0 : mode == REFLECT ? -1 : 1;
	const struct {
		int64_t start, count, step;
	} parts[] = {
		{ mode == WRAP ? size - before : -step * before, before, step },
		{ 0, size, 1 },
		{ mode == WRAP ? 0 : size - 1 + step, after, step },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); at += parts[i++].count) {
		struct qrt_tensor to = qrt_sliced(out, axis, at, parts[i].count, 1);
		struct qrt_tensor from =
			qrt_sliced(in, axis, parts[i].start, parts[i].count, parts[i].step);

		qrt_site_copy(site, &to, &from);
	}
}

/* One axis after another, so that the corners are padded too. */
static void pad_from_input(struct qrt_site *site, enum mode mode, const struct qrt_tensor *out,
			   const struct padding *p)
{
	struct qrt_tensor in = p->kept, next;

	for (size_t axis = 0; axis < out->rank; axis++) {
		if (in.shape[axis] == out->shape[axis])
			continue;
		next = in;
		next.shape[axis] = out->shape[axis];
		if (qrt_tensor_has_shape(out, next.rank, next.shape)) {
			pad_axis(site, mode, out, &in, axis, p->before[axis]);
			return;
		}
		next = qrt_site_temporary(site, in.dtype, next.rank, next.shape);
		pad_axis(site, mode, &next, &in, axis, p->before[axis]);
		in = next;
	}
	qrt_site_copy(site, out, &in);
}

enum qrt_status qrt_lower_pad(struct qrt_site *site)
{
	static const char *const modes[] = { "constant", "edge", "reflect", "wrap", NULL };
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct padding p;
	int mode;
	enum qrt_status status = qrt_node_choice(site->node, "mode", modes, &mode);

	if (!status)
		status = qrt_site_expect(site, 0, QRT_NUMBERS | QRT_TYPE(QRT_BOOL));
	if (!status)
		status = qrt_site_expect_like(site, 2, 0);
	if (!status)
		status = qrt_site_expect_scalar(site, 2);
	if (!status)
		status = read_pads(site, mode, &p);
	if (!status)
		status = qrt_site_output(site, 0, qrt_site_result_type(site, x), x->rank, p.shape,
					 x, &out);
	if (status || !qrt_tensor_get_count(out))
		return status;
	if (mode == CONSTANT)
		pad_with_value(site, out, &p);
	else
		pad_from_input(site, mode, out, &p);
	return QRT_OK;
}

static enum qrt_status clear_triangle(void *arg)
{
	const struct triangle *t = arg;

	for (int64_t row = 0; row < t->count; row++) {
		int64_t edge = MIN(MAX(row % t->rows + t->diagonal + !t->upper, 0), t->cols);

		memset(t->data + (row * t->cols + (t->upper ? 0 : edge)) * t->size, 0,
		       (t->upper ? edge : t->cols - edge) * t->size);
	}
	return QRT_OK;
}

enum qrt_status qrt_lower_trilu(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *k = qrt_site_input(site, 1), *out;
	enum qrt_status status = qrt_site_expect(site, 1, QRT_INDICES);
	struct triangle t = { .upper = qrt_node_int(site->node, "upper", 1) };

	if (x->rank < 2)
		return qrt_bad_shape("the input must hold matrices, but has shape %s",
				     qrt_tensor_text(x));
	if (!status)
		status = qrt_site_expect_scalar(site, 1);
	if (!status)
		status = qrt_site_output(site, 0, x->dtype, x->rank, x->shape, NULL, &out);
	if (status || !qrt_tensor_get_count(out))
		return status;

	t.data = out->data;
	t.size = qrt_dtype_get_size(out->dtype);
	t.rows = out->shape[out->rank - 2];
	t.cols = out->shape[out->rank - 1];
	t.count = qrt_tensor_get_count(out) / t.cols;
	t.diagonal = k ? qrt_integer_at(k, 0) : 0;
	t.diagonal = MIN(t.diagonal, t.cols);
	qrt_site_copy(site, out, x);
	qrt_record_host(site->rec, clear_triangle, &t, sizeof(t));
	return QRT_OK;
}
