// SPDX-License-Identifier: MIT
/* Gather, GatherND and ScatterND. Their indices are checked each time that they run. */
#include "graph/operators/table.h"
#include "kernels/cast.h"

#define TASK_ELEMENTS 65536
#define PIECE 1024

/*
 * A table's axes fall into three groups: outer ones, those that a tuple of indices addresses, and
 * inner ones. Each outer position and tuple pick a block of the inner axes. The blocks follow each
 * other in a dense array.
 */
struct picks {
	char *table, *dense;
	const void *indices;
	enum qrt_dtype table_type, dense_type, index_type;
	struct qrt_axes outer, inner, tuples;
	size_t length; /* of a tuple */
	ptrdiff_t index_step; /* within a tuple */
	int64_t extent[QRT_MAX_RANK], stride[QRT_MAX_RANK]; /* of the axes that are addressed */
	size_t per_outer; /* tuples; all of them, unless each outer position has its own */
	size_t per_task; /* blocks */
	int reduction; /* of a scatter: an enum qrt_formula, or -1 */
};

static int64_t index_at(const struct picks *p, size_t tuple, size_t i)
{
	ptrdiff_t at = qrt_axes_offset(&p->tuples, tuple) + (ptrdiff_t)i * p->index_step;

	return p->index_type == QRT_INT64 ? ((const int64_t *)p->indices)[at] :
					    ((const int32_t *)p->indices)[at];
}

static enum qrt_status check_index(int64_t index, int64_t size)
{
	if (index >= -size && index < size)
		return QRT_OK;
	return qrt_fail(QRT_ERR_ARGUMENT, "index %" PRId64 " is outside an axis of size %" PRId64,
			index, size);
}

static enum qrt_status check_indices(const struct picks *p)
{
	enum qrt_status status = QRT_OK;

	for (size_t tuple = 0; !status && p->length && tuple < p->tuples.count; tuple++)
		for (size_t i = 0; !status && i < p->length; i++)
			status = check_index(index_at(p, tuple, i), p->extent[i]);
	return status;
}

static size_t block_count(const struct picks *p)
{
	return p->inner.count ? p->outer.count * p->per_outer : 0;
}

static char *block_in_table(const struct picks *p, size_t block)
{
	ptrdiff_t offset = qrt_axes_offset(&p->outer, block / p->per_outer);

	for (size_t i = 0; i < p->length; i++) {
		int64_t index = index_at(p, block % p->tuples.count, i);

		offset += (index < 0 ? index + p->extent[i] : index) * p->stride[i];
	}
	return p->table + offset * (ptrdiff_t)qrt_dtype_get_size(p->table_type);
}

static void gather_task(void *arg, size_t task, void *scratch)
{
	const struct picks *p = arg;
	ptrdiff_t size = qrt_dtype_get_size(p->table_type);
	size_t run = qrt_axes_run(&p->inner), end = MIN((task + 1) * p->per_task, block_count(p));
	bool widens = p->table_type != p->dense_type;

	for (size_t block = task * p->per_task; block < end; block++) {
		char *from = block_in_table(p, block);

		for (size_t at = 0, n; at < p->inner.count; at += n) {
			char *to = p->dense +
				   qrt_values_size(p->dense_type, block * p->inner.count + at);
			struct qrt_plane part = { from + qrt_axes_offset(&p->inner, at) * size,
						  { 0, qrt_axes_step(&p->inner) } };

			n = MIN(run - at % run, PIECE);
			qrt_plane_copy(qrt_plane_dense(widens ? scratch : to, n), part, 1, n, size);
			if (widens)
				qrt_convert(to, p->dense_type, scratch, p->table_type, n);
		}
	}
}

static enum qrt_status gather_step(void *arg)
{
	const struct picks *p = arg;
	enum qrt_status status = check_indices(p);

	return status ? status :
			qrt_parallel(howmany(block_count(p), p->per_task), gather_task, arg);
}

/* A single task, since blocks may repeat. The table is dense. */
static void scatter_task(void *arg, size_t task, void *scratch)
{
	const struct picks *p = arg;
	const enum qrt_dtype dtypes[] = { p->table_type, p->table_type, p->table_type, 0 };
	size_t size = qrt_values_size(p->table_type, p->inner.count);

	(void)task;
	(void)scratch;
	for (size_t block = 0; block < block_count(p); block++) {
		char *to = block_in_table(p, block), *from = p->dense + block * size;

		if (p->reduction < 0)
			memcpy(to, from, size);
		else
			qrt_formula_run(p->reduction, dtypes, (void *[]){ to, to, from, NULL },
					p->inner.count);
	}
}

static enum qrt_status scatter_step(void *arg)
{
	enum qrt_status status = check_indices(arg);

	return status ? status : qrt_parallel(1, scatter_task, arg);
}

/*
 * Describes the picks from axis @axis on, and the @shape of the dense array. With @tuples, the last
 * axis of @indices holds a tuple, and its first @axis axes are the table's outer ones.
 */
static enum qrt_status describe(struct picks *p, struct qrt_shape *shape,
				const struct qrt_tensor *table, size_t axis,
				const struct qrt_tensor *indices, bool tuples)
{
	size_t index_rank = indices->rank - tuples, shared = tuples ? axis : 0;
	struct qrt_tensor checked;
	struct qrt_axes own;

	if (!(QRT_TYPE(indices->dtype) & QRT_INDICES))
		return qrt_fail(QRT_ERR_DTYPE, "the indices must be int32 or int64, but are %s",
				qrt_dtype_get_name(qrt_meant_type(indices)));
	if (tuples && (axis >= indices->rank || axis >= table->rank ||
		       (size_t)indices->shape[index_rank] > table->rank - axis ||
		       memcmp(table->shape, indices->shape, axis * sizeof(*table->shape))))
		return qrt_bad_shape("indices of shape %s do not fit data of shape %s",
				     qrt_tensor_text(indices), qrt_tensor_text(table));
	*p = (struct picks){
		.table = table->data,
		.table_type = table->dtype,
		.indices = indices->data,
		.index_type = indices->dtype,
		.length = tuples ? indices->shape[index_rank] : 1,
		.index_step = tuples ? indices->strides[index_rank] : 0,
	};
	memcpy(p->extent, table->shape + axis, p->length * sizeof(*p->extent));
	memcpy(p->stride, table->strides + axis, p->length * sizeof(*p->stride));
	qrt_axes_of(&p->outer, table, 0, axis);
	qrt_axes_of(&p->inner, table, axis + p->length, table->rank);
	qrt_axes_of(&p->tuples, indices, 0, index_rank);
	qrt_axes_of(&own, indices, shared, index_rank);
	p->per_outer = own.count;
	p->per_task = howmany(TASK_ELEMENTS, p->inner.count + 16);

	if (table->rank - p->length + index_rank - shared > QRT_MAX_RANK)
		return qrt_fail(QRT_ERR_LIMIT, "the result has more than %d axes", QRT_MAX_RANK);
	for (shape->rank = 0; shape->rank < axis; shape->rank++)
		shape->extent[shape->rank] = table->shape[shape->rank];
	for (size_t i = shared; i < index_rank; i++)
		shape->extent[shape->rank++] = indices->shape[i];
	for (size_t i = axis + p->length; i < table->rank; i++)
		shape->extent[shape->rank++] = table->shape[i];
	return qrt_tensor_describe(&checked, table->dtype, shape->rank, shape->extent);
}

static void record_gather(struct qrt_site *site, struct picks *p, const struct qrt_tensor *out)
{
	p->dense = out->data;
	p->dense_type = out->dtype;
	qrt_record_host(site->rec, gather_step, p, sizeof(*p));
}

enum qrt_status qrt_site_gathered(struct qrt_site *site, const struct qrt_tensor *table,
				  size_t axis, const struct qrt_tensor *indices,
				  struct qrt_tensor *out)
{
	struct qrt_shape shape;
	struct picks p;
	enum qrt_status status = describe(&p, &shape, table, axis, indices, false);

	if (status)
		return status;
	*out = qrt_site_temporary(site, table->dtype, shape.rank, shape.extent);
	record_gather(site, &p, out);
	return QRT_OK;
}

enum qrt_status qrt_site_fetch_rows(struct qrt_site *site, const struct qrt_tensor *table,
				    const struct qrt_tensor *positions, struct qrt_tensor *rows)
{
	struct qrt_shape shape;
	struct picks p;
	enum qrt_status status = describe(&p, &shape, table, 0, positions, false);

	if (status)
		return status;
	/* A temporary would not do: the job may use its memory for an earlier node. */
	*rows = qrt_site_lasting(site, shape.rank, shape.extent);
	p.dense = rows->data;
	p.dense_type = rows->dtype;
	qrt_recording_add_step(site->rec, gather_step, &p, sizeof(p));
	return QRT_OK;
}

/* One known index picks a slice, such as the queries from a joint projection. */
static enum qrt_status gather_slice(struct qrt_site *site, size_t axis, int64_t index,
				    const struct qrt_shape *shape)
{
	const struct qrt_tensor *table = qrt_site_input(site, 0), *out;
	enum qrt_status status = check_index(index, table->shape[axis]);
	struct qrt_tensor slice, view;

	if (status)
		return status;
	slice = qrt_sliced(table, axis, index < 0 ? index + table->shape[axis] : index, 1, 1);
	qrt_reshape_view(&slice, shape->rank, shape->extent, &view);
	if (table->dtype != QRT_BFLOAT16 || qrt_site_float_type(site, 0) == QRT_BFLOAT16)
		return qrt_site_view(site, 0, 0, &view);
	status = qrt_site_output_like(site, 0, QRT_FLOAT32, &view, &out);
	if (!status)
		qrt_site_copy(site, out, &view);
	return status;
}

static enum qrt_status gather(struct qrt_site *site, size_t axis, bool tuples)
{
	const struct qrt_tensor *table = qrt_site_input(site, 0), *out;
	struct qrt_shape shape;
	struct picks p;
	enum qrt_status status = describe(&p, &shape, table, axis, qrt_site_input(site, 1), tuples);

	if (status)
		return status;
	if (!tuples && p.tuples.count == 1 && qrt_site_knows(site, 1))
		return gather_slice(site, axis, index_at(&p, 0, 0), &shape);
	status = qrt_site_output(site, 0, qrt_meant_type(table), shape.rank, shape.extent, NULL,
				 &out);
	if (!status)
		record_gather(site, &p, out);
	return status;
}

enum qrt_status qrt_lower_gather(struct qrt_site *site)
{
	size_t axis;
	enum qrt_status status = qrt_site_axis(site, 0, qrt_site_input(site, 0)->rank, &axis);

	return status ? status : gather(site, axis, false);
}

enum qrt_status qrt_lower_gather_nd(struct qrt_site *site)
{
	return gather(site, qrt_node_int(site->node, "batch_dims", 0), true);
}

enum qrt_status qrt_lower_scatter_nd(struct qrt_site *site)
{
	static const char *const names[] = { "none", "add", "mul", "max", "min", NULL };
	static const int formulas[] = { -1, QRT_ADD, QRT_MUL, QRT_MAX, QRT_MIN };
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	const struct qrt_tensor *updates = qrt_site_input(site, 2);
	struct qrt_shape shape;
	struct picks p;
	int choice;
	enum qrt_status status = qrt_node_choice(site->node, "reduction", names, &choice);

	if (!status && choice)
		status = qrt_site_expect(site, 0, QRT_NUMBERS);
	if (!status)
		status = qrt_site_expect_like(site, 2, 0);
	if (!status)
		status = qrt_site_output(site, 0, x->dtype, x->rank, x->shape, NULL, &out);
	if (!status)
		status = describe(&p, &shape, out, 0, qrt_site_input(site, 1), true);
	if (status)
		return status;
	if (!qrt_tensor_has_shape(updates, shape.rank, shape.extent))
		return qrt_bad_shape("the updates must have shape %s, but have %s",
				     qrt_shape_text(shape.rank, shape.extent),
				     qrt_tensor_text(updates));

	qrt_site_copy(site, out, x);
	p.dense = qrt_site_as(site, updates, x->dtype, true).data;
	p.reduction = formulas[choice];
	qrt_record_host(site->rec, scatter_step, &p, sizeof(p));
	return QRT_OK;
}
