// SPDX-License-Identifier: MIT
/* The operations that only compare and pick codes. They run on the host. */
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
