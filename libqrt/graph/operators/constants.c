// SPDX-License-Identifier: MIT
/* Operators whose results are known before the model runs. */
#include <math.h>

#include "graph/operators/table.h"

struct sizes {
	int64_t *out;
	size_t count;
	int64_t values[QRT_MAX_RANK];
};

struct range {
	void *out;
	enum qrt_dtype dtype;
	int64_t count;
	union {
		int64_t integer;
		double real;
	} start, step;
};

enum qrt_status qrt_lower_constant_of_shape(struct qrt_site *site)
{
	const struct qrt_attribute *a =
		qrt_node_attribute(site->node, "value", QRT_ATTRIBUTE_TENSOR);
	const struct qrt_tensor *value = a ? qrt_graph_constant(site->graph, a->tensor) : NULL,
				*out;
	struct qrt_tensor scalar;
	struct qrt_list shape;
	enum qrt_status status = qrt_site_list(site, 0, NULL, &shape);

	if (a && (!value || qrt_tensor_get_count(value) != 1))
		return qrt_bad_shape("value must have one element");
	if (a && site->graph->values[a->tensor].four_bits)
		return qrt_unsupported("a value of a 4-bit type is not supported");
	if (!status)
		status = qrt_site_output(site, 0, a ? qrt_meant_type(value) : QRT_FLOAT32,
					 shape.count, shape.at, NULL, &out);
	if (status)
		return status;
	scalar = a ? qrt_expanded(value, 0, NULL) : qrt_site_scalar(site, 0);
	qrt_site_copy(site, out, &scalar);
	return QRT_OK;
}

static enum qrt_status write_sizes(void *arg)
{
	const struct sizes *s = arg;

	memcpy(s->out, s->values, s->count * sizeof(*s->out));
	return QRT_OK;
}

static int64_t clamped_axis(int64_t number, int64_t rank)
{
	return number < 0 ? MAX(number + rank, 0) : MIN(number, rank);
}

enum qrt_status qrt_lower_shape(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	int64_t start = clamped_axis(qrt_node_int(site->node, "start", 0), x->rank);
	int64_t end = clamped_axis(qrt_node_int(site->node, "end", x->rank), x->rank);
	int64_t count = MAX(end - start, 0);
	enum qrt_status status = qrt_site_output(site, 0, QRT_INT64, 1, &count, NULL, &out);
	struct sizes s = { .count = count };

	if (status || !count)
		return status;
	s.out = out->data;
	memcpy(s.values, x->shape + start, count * sizeof(*s.values));
	qrt_record_host(site->rec, write_sizes, &s, sizeof(s));
	return QRT_OK;
}

static enum qrt_status write_range(void *arg)
{
	const struct range *r = arg;

	for (int64_t i = 0; i < r->count; i++) {
		uint64_t integer = r->start.integer + (uint64_t)i * r->step.integer;

		if (r->dtype == QRT_INT16)
			((int16_t *)r->out)[i] = integer;
		else if (r->dtype == QRT_INT32)
			((int32_t *)r->out)[i] = integer;
		else if (r->dtype == QRT_INT64)
			((int64_t *)r->out)[i] = integer;
		else if (r->dtype == QRT_FLOAT32)
			((float *)r->out)[i] = r->start.real + i * r->step.real;
		else
			((double *)r->out)[i] = r->start.real + i * r->step.real;
	}
	return QRT_OK;
}

/* Fills in @r's numbers. Returns false if the range has no end. */
static bool measure_range(struct range *r, const struct qrt_tensor *start,
			  const struct qrt_tensor *limit, const struct qrt_tensor *step)
{
	int64_t end;
	uint64_t span;

	if (!qrt_dtype_is_int(r->dtype)) {
		double count;

		r->start.real = qrt_real_at(start, 0);
		r->step.real = qrt_real_at(step, 0);
		count = ceil((qrt_real_at(limit, 0) - r->start.real) / r->step.real);
		r->count = fmin(fmax(count, 0), 0x1p62);
		return isfinite(count);
	}
	r->start.integer = qrt_integer_at(start, 0);
	r->step.integer = qrt_integer_at(step, 0);
	end = qrt_integer_at(limit, 0);
	span = (uint64_t)end - r->start.integer;
	if (r->step.integer > 0 && end > r->start.integer)
		r->count = MIN((span - 1) / r->step.integer, INT64_MAX - 1) + 1;
	if (r->step.integer < 0 && end < r->start.integer)
		r->count = MIN(~span / -(uint64_t)r->step.integer, INT64_MAX - 1) + 1;
	return r->step.integer;
}

enum qrt_status qrt_lower_range(struct qrt_site *site)
{
	const struct qrt_tensor *start = qrt_site_input(site, 0), *out;
	enum qrt_status status =
		qrt_site_expect(site, 0, QRT_FLOATS | QRT_INDICES | QRT_TYPE(QRT_INT16));
	struct range r = { .dtype = start->dtype };

	for (size_t i = 0; !status && i < 3; i++) {
		status = qrt_site_expect_like(site, i, 0);
		if (!status)
			status = qrt_site_expect_scalar(site, i);
	}
	if (status)
		return status;
	if (!measure_range(&r, start, qrt_site_input(site, 1), qrt_site_input(site, 2)))
		return qrt_bad_shape("the range has no end");
	status = qrt_site_output(site, 0, r.dtype, 1, &r.count, NULL, &out);
	if (status)
		return status;
	r.out = out->data;
	qrt_record_host(site->rec, write_range, &r, sizeof(r));
	return QRT_OK;
}
