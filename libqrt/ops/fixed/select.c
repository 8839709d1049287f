// SPDX-License-Identifier: MIT
/* The operations that only compare, pick and join codes. They run on the host. */
#include <string.h>

#include "core/error.h"
#include "core/result.h"
#include "core/walk.h"
#include "ops/fixed/array.h"

#define ALL_RELATIONS (QRT_FIXED_LESS | QRT_FIXED_EQUAL | QRT_FIXED_GREATER)

static void maximum_run(void *arg, void *const data[], size_t count)
{
	const int16_t *a = data[1], *b = data[2];
	int16_t *out = data[0];
	/* Inverting the bits reverses the order, which turns a maximum into a minimum. */
	int16_t flip = *(const int16_t *)arg;

#pragma omp simd
	for (size_t i = 0; i < count; i++)
		out[i] = (int16_t)(MAX((int16_t)(a[i] ^ flip), (int16_t)(b[i] ^ flip)) ^ flip);
}

static void where_run(void *arg, void *const data[], size_t count)
{
	const int16_t *a = data[1], *b = data[2];
	const uint8_t *condition = data[3];
	int16_t *out = data[0];

	(void)arg;
#pragma omp simd
	for (size_t i = 0; i < count; i++) {
		int16_t yes = a[i], no = b[i];

		out[i] = condition[i] ? yes : no;
	}
}

static void compare_run(void *arg, void *const data[], size_t count)
{
	uint32_t relations = *(const uint32_t *)arg;
	uint8_t less = !!(relations & QRT_FIXED_LESS), equal = !!(relations & QRT_FIXED_EQUAL);
	uint8_t greater = !!(relations & QRT_FIXED_GREATER), *out = data[0];
	const int16_t *a = data[1], *b = data[2];

#pragma omp simd
	for (size_t i = 0; i < count; i++)
		out[i] = (less & (a[i] < b[i])) | (equal & (a[i] == b[i])) |
			 (greater & (a[i] > b[i]));
}

/* Makes an array whose codes come from the two in @in. @condition may be NULL. */
static enum qrt_status pick(struct qrt_context *context, const char *what,
			    const struct qrt_fixed *const in[2], const struct qrt_tensor *condition,
			    qrt_map_fn *fn, int16_t flip, struct qrt_fixed **result)
{
	const struct qrt_tensor *tensors[] = { NULL, NULL, NULL, condition };
	enum qrt_status status = qrt_fixed_check(what, in, 2);
	size_t rank, count = condition ? 4 : 3;
	int64_t shape[QRT_MAX_RANK];
	struct qrt_fixed *out;
	struct qrt_walk walk;

	if (status)
		return status;
	tensors[1] = in[0]->codes;
	tensors[2] = in[1]->codes;
	status = qrt_fixed_home(context, what, in[0], &context);
	if (!status)
		status = qrt_fixed_broadcast(what, tensors + 1, count - 1, &rank, shape);
	if (!status)
		status = qrt_fixed_alloc(context, rank, shape, &out);
	if (status)
		return status;

	tensors[0] = out->codes;
	out->bounds = qrt_range_union(qrt_fixed_range(in[0]), qrt_fixed_range(in[1]));
	qrt_walk_init(&walk, rank, shape, tensors, count);
	return qrt_fixed_deliver(out, qrt_walk_map(&walk, fn, &flip), result);
}

enum qrt_status qrt_fixed_maximum(struct qrt_context *context, const struct qrt_fixed *a,
				  const struct qrt_fixed *b, struct qrt_fixed **result)
{
	QRT_TRACE_FIXED(a, b);
	const struct qrt_fixed *in[] = { a, b };

	return pick(context, "maximum", in, NULL, maximum_run, 0, result);
}

enum qrt_status qrt_fixed_minimum(struct qrt_context *context, const struct qrt_fixed *a,
				  const struct qrt_fixed *b, struct qrt_fixed **result)
{
	QRT_TRACE_FIXED(a, b);
	const struct qrt_fixed *in[] = { a, b };

	return pick(context, "minimum", in, NULL, maximum_run, ~0, result);
}

enum qrt_status qrt_fixed_where(struct qrt_context *context, const struct qrt_tensor *condition,
				const struct qrt_fixed *a, const struct qrt_fixed *b,
				struct qrt_fixed **result)
{
	QRT_TRACE_FIXED(a, b);
	enum qrt_status status = qrt_tensor_expect(condition, "condition", QRT_BOOL);
	const struct qrt_fixed *in[] = { a, b };

	return status ? status : pick(context, "where", in, condition, where_run, 0, result);
}

/* Works out the shape that @arrays have when they are joined. */
static enum qrt_status join_shapes(const struct qrt_fixed *const *arrays, size_t count, size_t axis,
				   int64_t shape[QRT_MAX_RANK])
{
	const struct qrt_tensor *first = arrays[0]->codes;
	int64_t total = 0;

	if (axis >= first->rank)
		return qrt_fail(QRT_ERR_SHAPE, "concatenate: an array of shape %s has no axis %zu",
				qrt_tensor_text(first), axis);
	memcpy(shape, first->shape, sizeof(first->shape));
	for (size_t i = 0; i < count; i++) {
		const struct qrt_tensor *t = arrays[i]->codes;

		shape[axis] = axis < t->rank ? t->shape[axis] : 0;
		if (!qrt_tensor_has_shape(t, first->rank, shape))
			return qrt_fail(
				QRT_ERR_SHAPE,
				"concatenate: shapes %s and %s must be equal but for axis %zu",
				qrt_tensor_text(first), qrt_tensor_text(t), axis);
		if (__builtin_add_overflow(total, shape[axis], &total))
			return qrt_fail(QRT_ERR_LIMIT, "concatenate: the result would be too long");
	}
	shape[axis] = total;
	return QRT_OK;
}

enum qrt_status qrt_fixed_concatenate(struct qrt_context *context,
				      const struct qrt_fixed *const *arrays, size_t count,
				      size_t axis, struct qrt_fixed **result)
{
	QRT_TRACE_OP(NULL);
	int64_t shape[QRT_MAX_RANK];
	struct qrt_tensor part;
	enum qrt_status status;
	struct qrt_fixed *out;

	if (!arrays || !count)
		return qrt_fail(QRT_ERR_ARGUMENT, "concatenate needs at least one array");
	status = qrt_fixed_check("concatenate", arrays, count);
	if (!status)
		status = qrt_fixed_home(context, "concatenate", arrays[0], &context);
	if (!status)
		status = join_shapes(arrays, count, axis, shape);
	if (!status)
		status = qrt_fixed_alloc(context, arrays[0]->codes->rank, shape, &out);
	if (status)
		return status;

	part = qrt_tensor_borrow(out->codes);
	out->bounds = qrt_fixed_range(arrays[0]);
	for (size_t i = 0; i < count && !status && qrt_tensor_get_count(out->codes); i++) {
		part.shape[axis] = arrays[i]->codes->shape[axis];
		status = qrt_copy_elements(&part, arrays[i]->codes);
		part.data = (int16_t *)part.data + part.shape[axis] * part.strides[axis];
		out->bounds = qrt_range_union(out->bounds, qrt_fixed_range(arrays[i]));
	}
	return qrt_fixed_deliver(out, status, result);
}

enum qrt_status qrt_fixed_compare(const struct qrt_fixed *a, const struct qrt_fixed *b,
				  uint32_t relations, struct qrt_tensor **out)
{
	QRT_TRACE_FIXED(a, b);
	enum qrt_status status =
		qrt_fixed_check("compare", (const struct qrt_fixed *[]){ a, b }, 2);
	int64_t shape[QRT_MAX_RANK];
	struct qrt_result result;
	struct qrt_walk walk;
	size_t rank;

	if (status)
		return status;
	if (relations & ~ALL_RELATIONS)
		return qrt_fail(QRT_ERR_ARGUMENT, "relations has unknown bits: %#x", relations);
	result = (struct qrt_result){ out, qrt_host_pool(), { a->codes, b->codes }, NULL };
	status = qrt_fixed_broadcast("compare", result.inputs, 2, &rank, shape);
	if (!status)
		status = qrt_result_begin(&result, QRT_BOOL, rank, shape);
	if (status)
		return status;

	qrt_walk_init(&walk, rank, shape,
		      (const struct qrt_tensor *[]){ result.tensor, a->codes, b->codes }, 3);
	return qrt_result_end(&result, qrt_walk_map(&walk, compare_run, &relations));
}
