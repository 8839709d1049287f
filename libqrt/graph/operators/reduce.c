// SPDX-License-Identifier: MIT
/* Reductions and running sums. The host computes them in double or int64. */
#include <math.h>

#include "graph/operators/table.h"
#include "kernels/cast.h"

#define TASK_ELEMENTS 65536
#define PIECE 512

union number {
	double real;
	int64_t integer;
};

/* Each position of the kept axes has one line of elements. */
struct lines {
	struct qrt_axes kept, line;
	char *in, *out;
	enum qrt_dtype in_type, out_type;
	enum qrt_reduction reduction;
	size_t per_task;
};

struct total {
	union number value;
	double exponentials; /* of each other element less the greatest, whose own is 1 */
	int64_t position;
};

struct running_sum {
	struct lines lines;
	struct qrt_axes out_kept;
	ptrdiff_t out_step;
	bool exclusive;
};

static enum qrt_dtype wide_type(const struct lines *l)
{
	return qrt_dtype_is_int(l->in_type) ? QRT_INT64 : QRT_FLOAT64;
}

/* Reads elements of line @index from number @at on, and returns how many. */
static size_t read_piece(const struct lines *l, size_t index, size_t at, union number *values)
{
	ptrdiff_t size = qrt_dtype_get_size(l->in_type), step = qrt_axes_step(&l->line);
	ptrdiff_t offset = qrt_axes_offset(&l->kept, index) + qrt_axes_offset(&l->line, at);
	size_t run = qrt_axes_run(&l->line), count = MIN(run - at % run, PIECE);
	union number raw[PIECE];

	qrt_plane_copy(qrt_plane_dense(raw, count),
		       (struct qrt_plane){ l->in + offset * size, { 0, step } }, 1, count, size);
	qrt_convert(values, wide_type(l), raw, l->in_type, count);
	return count;
}

static void add_to(union number *sum, union number x, bool whole)
{
	if (whole)
		sum->integer = (uint64_t)sum->integer + x.integer;
	else
		sum->real += x.real;
}

/* NaN counts as the greatest of all. */
static bool is_less(union number a, union number b, enum qrt_dtype dtype, bool whole)
{
	if (dtype == QRT_UINT64)
		return (uint64_t)a.integer < (uint64_t)b.integer;
	return whole ? a.integer < b.integer : a.real < b.real || (isnan(b.real) && !isnan(a.real));
}

static void take_piece(const struct lines *l, struct total *t, const union number *x, size_t at,
		       size_t count)
{
	bool whole = wide_type(l) == QRT_INT64;

	for (size_t i = 0; i < count; i++) {
		bool wins;

		if (l->reduction <= QRT_REDUCE_MEAN) {
			add_to(&t->value, x[i], whole);
			continue;
		}
		wins = l->reduction == QRT_REDUCE_LAST_MAX ?
			       !is_less(x[i], t->value, l->in_type, whole) :
			       is_less(t->value, x[i], l->in_type, whole);
		if (l->reduction == QRT_REDUCE_LOG_SUM_EXP && x[i].real != -INFINITY) {
			double ratio = exp(-fabs(x[i].real - t->value.real));

			t->exponentials = wins ? (t->exponentials + 1) * ratio :
						 t->exponentials + ratio;
		}
		if (wins) {
			t->value = x[i];
			t->position = at + i;
		}
	}
}

/* The maximum of no elements. */
static union number lowest(enum qrt_dtype dtype)
{
	const struct qrt_type *type = qrt_type(dtype);

	if (qrt_dtype_is_int(dtype))
		return (union number){ .integer = qrt_type_is_signed(type) ?
							  ~qrt_type_max_code(type) :
							  0 };
	return (union number){ .real = dtype == QRT_BOOL ? 0 : -INFINITY };
}

static void reduce_line(const struct lines *l, size_t index)
{
	char *out = l->out + qrt_values_size(l->out_type, index);
	struct total t = { 0 };
	union number piece[PIECE];

	if (l->reduction > QRT_REDUCE_MEAN)
		t.value = lowest(l->in_type);
	for (size_t at = 0, count; at < l->line.count; at += count) {
		count = read_piece(l, index, at, piece);
		take_piece(l, &t, piece, at, count);
	}

	if (l->reduction == QRT_REDUCE_MEAN && wide_type(l) == QRT_FLOAT64)
		t.value.real /= l->line.count;
	else if (l->reduction == QRT_REDUCE_MEAN && l->in_type == QRT_UINT64)
		t.value.integer = (uint64_t)t.value.integer / MAX(l->line.count, 1);
	else if (l->reduction == QRT_REDUCE_MEAN)
		t.value.integer /= (int64_t)MAX(l->line.count, 1);
	else if (l->reduction == QRT_REDUCE_LOG_SUM_EXP)
		t.value.real += log1p(t.exponentials);

	if (l->reduction >= QRT_REDUCE_FIRST_MAX)
		*(int64_t *)out = t.position;
	else
		qrt_convert(out, l->out_type, &t.value, wide_type(l), 1);
}

static void reduce_task(void *arg, size_t task, void *scratch)
{
	const struct lines *l = arg;

	(void)scratch;
	for (size_t i = task * l->per_task; i < MIN((task + 1) * l->per_task, l->kept.count); i++)
		reduce_line(l, i);
}

static void find_lines(struct lines *l, const struct qrt_tensor *out, const struct qrt_tensor *in,
		       uint32_t mask)
{
	*l = (struct lines){
		.in = in->data, .in_type = in->dtype, .out = out->data, .out_type = out->dtype
	};
	qrt_axes_init(&l->kept);
	qrt_axes_init(&l->line);
	for (size_t axis = 0; axis < in->rank; axis++)
		qrt_axes_append(mask >> axis & 1 ? &l->line : &l->kept, in->shape[axis],
				in->strides[axis]);
	l->per_task = howmany(TASK_ELEMENTS, l->line.count + 64);
}

/* Makes at most two @axes into axes @first and @first + 1 of an image. */
static void place_axes(struct qrt_tensor *image, size_t first, const struct qrt_axes *axes)
{
	for (size_t i = 0; i < axes->rank; i++) {
		image->shape[first + 2 - axes->rank + i] = axes->extent[i];
		image->strides[first + 2 - axes->rank + i] = axes->stride[i];
	}
}

/* A mean is a pooling with one window, if the axes can be seen as those of an image. */
static bool mean_on_device(struct qrt_site *site, const struct lines *l)
{
	struct qrt_tensor in = qrt_tensor_dense_at(l->in, l->in_type, 4, (int64_t[]){ 1, 1, 1, 1 });
	struct qrt_net_window window = { .stride = { 1, 1 }, .dilation = { 1, 1 } };
	struct qrt_tensor out;

	if (!(QRT_TYPE(l->in_type) & QRT_DEVICE_FLOATS) || !l->line.count || l->kept.rank > 2 ||
	    l->line.rank > 2)
		return false;
	place_axes(&in, 0, &l->kept);
	place_axes(&in, 2, &l->line);
	memcpy(window.kernel, in.shape + 2, sizeof(window.kernel));
	out = qrt_tensor_dense_at(l->out, l->out_type, 4,
				  (int64_t[]){ in.shape[0], in.shape[1], 1, 1 });
	qrt_net_pool(site->rec, QRT_NET_MEAN, &window, &out, &in);
	return true;
}

void qrt_site_reduce(struct qrt_site *site, enum qrt_reduction reduction, uint32_t mask,
		     const struct qrt_tensor *out, const struct qrt_tensor *in)
{
	struct lines l;

	find_lines(&l, out, in, mask);
	l.reduction = reduction;
	if (!l.kept.count || (reduction == QRT_REDUCE_MEAN && mean_on_device(site, &l)))
		return;
	qrt_record_tasks(site->rec, howmany(l.kept.count, l.per_task), reduce_task, &l, sizeof(l));
}

struct qrt_shape qrt_reduced_shape(const struct qrt_tensor *in, uint32_t mask, bool keep)
{
	struct qrt_shape shape = { 0 };

	for (size_t axis = 0; axis < in->rank; axis++)
		if (keep || !(mask >> axis & 1))
			shape.extent[shape.rank++] = mask >> axis & 1 ? 1 : in->shape[axis];
	return shape;
}

static enum qrt_status reduce(struct qrt_site *site, enum qrt_reduction reduction, uint32_t mask)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct qrt_shape shape =
		qrt_reduced_shape(x, mask, qrt_node_int(site->node, "keepdims", 1));
	enum qrt_dtype dtype = reduction >= QRT_REDUCE_FIRST_MAX ? QRT_INT64 :
								   qrt_site_result_type(site, x);
	enum qrt_status status = qrt_site_expect(
		site, 0, QRT_NUMBERS | (reduction == QRT_REDUCE_MAX ? QRT_TYPE(QRT_BOOL) : 0));

	if (!status)
		status = qrt_site_output(site, 0, dtype, shape.rank, shape.extent, NULL, &out);
	if (!status)
		qrt_site_reduce(site, reduction, mask, out, x);
	return status;
}

enum qrt_status qrt_lower_reduce(struct qrt_site *site)
{
	struct qrt_list axes;
	enum qrt_status status =
		qrt_site_axes(site, 1, "axes", qrt_site_input(site, 0)->rank, &axes);
	uint32_t mask = qrt_node_int(site->node, "noop_with_empty_axes", 0) ? 0 : UINT32_MAX;

	if (status)
		return status;
	return reduce(site, site->node->op->variant,
		      axes.given && axes.count ? qrt_axes_mask(&axes) : mask);
}

enum qrt_status qrt_lower_global_average_pool(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);

	if (x->rank < 2)
		return qrt_bad_shape("an input of shape %s has no channels", qrt_tensor_text(x));
	return reduce(site, QRT_REDUCE_MEAN, UINT32_MAX << 2);
}

enum qrt_status qrt_lower_arg_max(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0);
	bool last = qrt_node_int(site->node, "select_last_index", 0);
	size_t axis;
	enum qrt_status status = qrt_site_axis(site, 0, x->rank, &axis);

	if (status)
		return status;
	if (!x->shape[axis])
		return qrt_bad_shape("axis %zu of %s is empty", axis, qrt_tensor_text(x));
	return reduce(site, last ? QRT_REDUCE_LAST_MAX : QRT_REDUCE_FIRST_MAX, 1u << axis);
}

static void running_sum_task(void *arg, size_t task, void *scratch)
{
	const struct running_sum *r = arg;
	const struct lines *l = &r->lines;
	ptrdiff_t size = qrt_dtype_get_size(l->out_type);
	bool whole = wide_type(l) == QRT_INT64;
	union number piece[PIECE];

	for (size_t i = task * l->per_task; i < MIN((task + 1) * l->per_task, l->kept.count); i++) {
		struct qrt_plane out = { l->out + qrt_axes_offset(&r->out_kept, i) * size,
					 { 0, r->out_step } };
		union number sum = { 0 };

		for (size_t at = 0, count; at < l->line.count; at += count) {
			count = read_piece(l, i, at, piece);
			for (size_t k = 0; k < count; k++) {
				union number before = sum;

				add_to(&sum, piece[k], whole);
				piece[k] = r->exclusive ? before : sum;
			}
			qrt_convert(scratch, l->out_type, piece, wide_type(l), count);
			qrt_plane_copy(qrt_plane_at(out, 0, at, size),
				       qrt_plane_dense(scratch, count), 1, count, size);
		}
	}
}

enum qrt_status qrt_lower_cum_sum(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct running_sum r = { .exclusive = qrt_node_int(site->node, "exclusive", 0) };
	int64_t step = qrt_node_int(site->node, "reverse", 0) ? -1 : 1, start;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_NUMBERS);
	struct qrt_tensor to, from;
	struct qrt_list axes;
	size_t axis;

	if (!status)
		status = qrt_site_expect_scalar(site, 1);
	if (!status)
		status = qrt_site_axes(site, 1, NULL, x->rank, &axes);
	if (!status)
		status = qrt_site_output_like(site, 0, x->dtype, x, &out);
	if (status || !qrt_tensor_get_count(out))
		return status;

	axis = axes.at[0];
	start = step < 0 ? x->shape[axis] - 1 : 0;
	to = qrt_sliced(out, axis, start, x->shape[axis], step);
	from = qrt_sliced(x, axis, start, x->shape[axis], step);
	find_lines(&r.lines, &to, &from, 1u << axis);
	r.out_step = to.strides[axis];
	to.shape[axis] = 1;
	qrt_axes_of(&r.out_kept, &to, 0, to.rank);
	qrt_record_tasks(site->rec, howmany(r.lines.kept.count, r.lines.per_task), running_sum_task,
			 &r, sizeof(r));
	return QRT_OK;
}
