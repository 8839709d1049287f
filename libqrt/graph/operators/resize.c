// SPDX-License-Identifier: MIT
/* Resize, on the host, one axis after another. */
#include <math.h>

#include "graph/operators/table.h"

/* A task makes this many positions along the axis, and about this many elements at each. */
#define TASK_POSITIONS 16
#define TASK_ELEMENTS 2048

enum mode {
	NEAREST,
	LINEAR,
	CUBIC
};
enum rounding {
	PREFER_FLOOR,
	PREFER_CEIL,
	FLOOR,
	CEIL
};
enum mapping {
	HALF_PIXEL,
	SYMMETRIC,
	PYTORCH,
	ALIGN_CORNERS,
	ASYMMETRIC,
	CROP
};
enum policy {
	STRETCH,
	NOT_LARGER,
	NOT_SMALLER
};

struct method {
	int mode, rounding, mapping;
	bool antialias, exclude_outside;
	float cubic_a, outside_value;
};

struct axis {
	int64_t from, to; /* sizes */
	double up, down; /* the scale is their quotient, which need not be a double */
	double start, end; /* of the part that CROP takes, from 0 to 1 */
};

/* From a dense (outer, from, inner) to a dense (outer, to, inner). */
struct pass {
	struct method method;
	struct axis axis;
	const float *in;
	float *out;
	int64_t outer, inner, per_task;
};

/* Where output position @x lies in the input. */
static double source_of(enum mapping mapping, const struct axis *a, double x)
{
	double last = a->from - 1, centred = (x + 0.5) * a->down / a->up - 0.5;

	switch (mapping) {
	case SYMMETRIC:
		return centred + (a->from - a->to * a->down / a->up) / 2;
	case PYTORCH:
		return a->to > 1 ? centred : 0;
	case ALIGN_CORNERS:
		return a->to > 1 ? x * last / (a->to - 1) : 0;
	case ASYMMETRIC:
		return x * a->down / a->up;
	case CROP:
		return a->start * last + (a->to > 1 ? x * (a->end - a->start) * last / (a->to - 1) :
						      (a->end - a->start) * last / 2);
	default:
		return centred;
	}
}

static double nearest(enum rounding rounding, double x)
{
	if (rounding == PREFER_FLOOR || rounding == CEIL)
		return ceil(rounding == CEIL ? x : x - 0.5);
	return floor(rounding == FLOOR ? x : x + 0.5);
}

/* The weight of input position @i, for a filter that is centred on @x and widened by @spread. */
static double weight_of(const struct pass *p, int64_t i, double x, double spread)
{
	double d = fabs(i - x) / spread, a = p->method.cubic_a;

	if (p->method.exclude_outside && (i < 0 || i >= p->axis.from))
		return 0;
	if (p->method.mode != CUBIC)
		return fmax(1 - d, 0);
	if (d <= 1)
		return ((a + 2) * d - (a + 3)) * d * d + 1;
	return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static void resize_position(const struct pass *p, int64_t at, int64_t first, int64_t end)
{
	const struct method *m = &p->method;
	const struct axis *a = &p->axis;
	double x = source_of(m->mapping, a, at), total = 0, reach;
	double spread = m->antialias && m->mode != NEAREST ? fmax(a->down / a->up, 1) : 1;
	bool outside = m->mapping == CROP && !(x >= 0 && x <= a->from - 1);
	int64_t low, high;

	/* Adding to -0 changes no value. */
	for (int64_t o = first; o < end; o++)
		for (int64_t k = 0; k < p->inner; k++)
			p->out[(o * a->to + at) * p->inner + k] = outside ? m->outside_value :
									    -0.0f;
	if (outside)
		return;

	if (m->mode == NEAREST)
		x = fmin(fmax(nearest(m->rounding, x), 0), a->from - 1);
	reach = (m->mode == CUBIC ? 2 : 1) * spread;
	low = floor(x - reach) + 1;
	high = ceil(x + reach);
	for (int64_t i = low; i < high; i++)
		total += weight_of(p, i, x, spread);
	for (int64_t i = low; i < high; i++) {
		float weight = weight_of(p, i, x, spread) / total;

		for (int64_t o = first; weight != 0 && o < end; o++) {
			const float *in =
				p->in + (o * a->from + MIN(MAX(i, 0), a->from - 1)) * p->inner;
			float *out = p->out + (o * a->to + at) * p->inner;

			for (int64_t k = 0; k < p->inner; k++)
				out[k] += weight * in[k];
		}
	}
}

static void resize_task(void *arg, size_t task, void *scratch)
{
	const struct pass *p = arg;
	int64_t across = howmany(p->axis.to, TASK_POSITIONS);
	int64_t first = task / across * p->per_task, start = task % across * TASK_POSITIONS;

	(void)scratch;
	for (int64_t at = start; at < MIN(start + TASK_POSITIONS, p->axis.to); at++)
		resize_position(p, at, first, MIN(first + p->per_task, p->outer));
}

static enum qrt_status read_method(const struct qrt_node *node, struct method *m)
{
	static const char *const modes[] = { "nearest", "linear", "cubic", NULL };
	static const char *const roundings[] = {
		"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL,
	};
	static const char *const mappings[] = {
		"half_pixel",
		"half_pixel_symmetric",
		"pytorch_half_pixel",
		"align_corners",
		"asymmetric",
		"tf_crop_and_resize",
		NULL,
	};
	enum qrt_status status = qrt_node_choice(node, "mode", modes, &m->mode);

	if (!status)
		status = qrt_node_choice(node, "nearest_mode", roundings, &m->rounding);
	if (!status)
		status = qrt_node_choice(node, "coordinate_transformation_mode", mappings,
					 &m->mapping);
	m->antialias = qrt_node_int(node, "antialias", 0);
	m->exclude_outside = qrt_node_int(node, "exclude_outside", 0);
	m->cubic_a = qrt_node_float(node, "cubic_coeff_a", -0.75f);
	m->outside_value = qrt_node_float(node, "extrapolation_value", 0);
	return status;
}

/* Exporters write an empty tensor for an input that they leave out. */
static size_t count_of(const struct qrt_tensor *t)
{
	return t ? qrt_tensor_get_count(t) : 0;
}

/* Gives all the @listed axes the smallest or the largest of their scales. */
static void keep_aspect(struct axis *axes, const struct qrt_list *listed, enum policy policy)
{
	const struct axis *best = &axes[listed->at[0]];

	for (size_t i = 1; i < listed->count; i++) {
		const struct axis *a = &axes[listed->at[i]];

		if ((a->up / a->down < best->up / best->down) == (policy == NOT_LARGER))
			best = a;
	}
	for (size_t i = 0; i < listed->count; i++) {
		axes[listed->at[i]].up = best->up;
		axes[listed->at[i]].down = best->down;
	}
}

static enum qrt_status read_axes(const struct qrt_site *site, bool crops, struct axis *axes)
{
	static const char *const policies[] = { "stretch", "not_larger", "not_smaller", NULL };
	const struct qrt_tensor *x = qrt_site_input(site, 0), *roi = qrt_site_input(site, 1);
	bool sized = count_of(qrt_site_input(site, 3));
	const struct qrt_tensor *given = qrt_site_input(site, sized ? 3 : 2);
	struct qrt_list listed;
	int policy;
	enum qrt_status status =
		qrt_node_choice(site->node, "keep_aspect_ratio_policy", policies, &policy);

	if (!status)
		status = qrt_site_axes(site, QRT_NO_INPUT, "axes", x->rank, &listed);
	if (status)
		return status;
	if (count_of(given) != listed.count || (sized && count_of(qrt_site_input(site, 2))))
		return qrt_bad_shape("either scales or sizes must have %zu entries", listed.count);
	if (crops && count_of(roi) != 2 * listed.count)
		return qrt_bad_shape("roi must have %zu entries", 2 * listed.count);

	for (size_t i = 0; i < x->rank; i++)
		axes[i] = (struct axis){ x->shape[i], x->shape[i], 1, 1, 0, 1 };
	for (size_t i = 0; i < listed.count; i++) {
		struct axis *a = &axes[listed.at[i]];

		a->up = qrt_real_at(given, i);
		a->down = sized && (a->from || a->up) ? a->from : 1;
		a->start = crops ? qrt_real_at(roi, i) : 0;
		a->end = crops ? qrt_real_at(roi, listed.count + i) : 1;
	}
	if (sized && policy != STRETCH)
		keep_aspect(axes, &listed, policy);
	for (size_t i = 0; i < listed.count; i++) {
		struct axis *a = &axes[listed.at[i]];
		/* A scale of 0.7 makes 7 of 10 only if the product is rounded to float32. */
		double size = sized ? a->from * a->up / a->down + 0.5 : (float)(a->from * a->up);

		if (!(a->up >= 0 && size < 0x1p62))
			return qrt_bad_shape("cannot resize axis %" PRId64 " of %s by %g",
					     listed.at[i], qrt_tensor_text(x), a->up / a->down);
		a->to = a->up == a->down ? a->from : (int64_t)size;
	}
	return QRT_OK;
}

static bool changes(const struct axis *a)
{
	return a->up != a->down || a->start != 0 || a->end != 1;
}

/* The passes take the axes in the output's memory order, in which it is dense. */
static void record_passes(struct qrt_site *site, const struct method *method,
			  const struct axis *axes, const struct qrt_tensor *out)
{
	int64_t order[QRT_MAX_RANK];
	struct qrt_tensor t;
	size_t left = 0;

	qrt_memory_order(out, order);
	for (size_t i = 0; i < out->rank; i++)
		left += changes(&axes[i]);
	if (!left) {
		qrt_site_copy(site, out, qrt_site_input(site, 0));
		return;
	}
	t = qrt_permuted(qrt_site_input(site, 0), order);
	t = qrt_site_as(site, &t, QRT_FLOAT32, true);

	for (size_t i = out->rank; !site->rec->status && i--;) {
		struct pass p = { *method, axes[order[i]], t.data, out->data, 1, 1, 0 };

		if (!changes(&p.axis))
			continue;
		for (size_t k = 0; k < t.rank; k++)
			*(k < i ? &p.outer : &p.inner) *= k == i ? 1 : t.shape[k];
		t.shape[i] = p.axis.to;
		if (--left) {
			t = qrt_site_temporary(site, QRT_FLOAT32, t.rank, t.shape);
			p.out = t.data;
		}
		p.per_task = howmany(TASK_ELEMENTS, p.inner);
		qrt_record_tasks(site->rec,
				 howmany(p.outer, p.per_task) * howmany(p.axis.to, TASK_POSITIONS),
				 resize_task, &p, sizeof(p));
	}
}

enum qrt_status qrt_lower_resize(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_DEVICE_FLOATS);
	struct axis axes[QRT_MAX_RANK] = { 0 };
	int64_t shape[QRT_MAX_RANK];
	struct method method;

	for (size_t i = 1; !status && i <= 3; i++)
		status = qrt_site_expect(site, i, i < 3 ? QRT_FLOATS : QRT_INDICES);
	if (!status)
		status = read_method(site->node, &method);
	if (!status)
		status = read_axes(site, method.mapping == CROP, axes);
	if (status)
		return status;
	for (size_t i = 0; i < x->rank; i++)
		shape[i] = axes[i].to;
	status = qrt_site_output(site, 0, QRT_FLOAT32, x->rank, shape, x, &out);
	if (!status && qrt_tensor_get_count(out))
		record_passes(site, &method, axes, out);
	return status;
}
