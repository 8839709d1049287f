// SPDX-License-Identifier: MIT
/* The operations that run on a device: the shape of each, and how its terms lie. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/axes.h"
#include "core/error.h"
#include "ops/fixed/call.h"

static const struct qrt_fixed_op op_add = { "add", QNPU_OP_SF_ADD, .inputs = 2 };
static const struct qrt_fixed_op op_sub = { "sub", QNPU_OP_SF_SUB, .inputs = 2 };
static const struct qrt_fixed_op op_mul = { "mul", QNPU_OP_SF_MUL, .inputs = 2 };
static const struct qrt_fixed_op op_div = { "div", QNPU_OP_SF_DIV, .inputs = 2 };
static const struct qrt_fixed_op op_fma = { "fma", QNPU_OP_SF_MUL, .inputs = 3 };
static const struct qrt_fixed_op op_sqrt = { "sqrt", QNPU_OP_SF_SQRT, .inputs = 1 };
static const struct qrt_fixed_op op_sum = { "sum", QNPU_OP_SF_MATVEC, .inputs = 1 };
static const struct qrt_fixed_op op_dot = { "dot", QNPU_OP_SF_MATVEC, .inputs = 2 };
static const struct qrt_fixed_op op_matmul = { "matmul", QNPU_OP_SF_MATVEC, .inputs = 2 };
static const struct qrt_fixed_op op_addmm = { "addmm", QNPU_OP_SF_MATVEC, .inputs = 3 };

static void drop_axis(struct qrt_tensor *t, size_t axis)
{
	for (t->rank--; axis < t->rank; axis++) {
		t->shape[axis] = t->shape[axis + 1];
		t->strides[axis] = t->strides[axis + 1];
	}
}

/* Adds an axis of size 1. */
static void insert_axis(struct qrt_tensor *t, size_t axis)
{
	for (size_t at = t->rank++; at > axis; at--) {
		t->shape[at] = t->shape[at - 1];
		t->strides[at] = t->strides[at - 1];
	}
	t->shape[axis] = 1;
	t->strides[axis] = 0;
}

/* The result has the shape to which the first @count inputs broadcast. */
static enum qrt_status broadcast(struct qrt_fixed_call *call, size_t count)
{
	const struct qrt_tensor *tensors[] = { &call->first[0], &call->first[1], &call->first[2] };

	return qrt_fixed_broadcast(call->op->name, tensors, count, &call->rank, call->shape);
}

static enum qrt_status plan_elementwise(struct qrt_fixed_call *call)
{
	return broadcast(call, call->op->inputs);
}

static uint64_t all_axes(const struct qrt_tensor *t)
{
	return (UINT64_C(1) << t->rank) - 1;
}

/* Of @axes, which are not none, the one with the longest stride. */
static size_t outermost(const struct qrt_tensor *t, uint64_t axes)
{
	size_t best = __builtin_ctzll(axes);

	for (size_t axis = best; axis < t->rank; axis++)
		if (axes >> axis & 1 && llabs(t->strides[axis]) > llabs(t->strides[best]))
			best = axis;
	return best;
}

/* Whether the summed axes, in some order, step evenly as one; they are then dropped. */
static bool take_terms(struct qrt_fixed_call *call, uint64_t axes)
{
	struct qrt_tensor *t = &call->first[0];
	struct qrt_axes terms;

	qrt_axes_init(&terms);
	for (uint64_t left = axes & all_axes(t); left;) {
		size_t axis = outermost(t, left);

		left &= ~(UINT64_C(1) << axis);
		qrt_axes_append(&terms, t->shape[axis], t->strides[axis]);
	}
	if (terms.count && terms.rank > 1)
		return false;
	for (size_t axis = t->rank; axis--;)
		if (axes >> axis & 1)
			drop_axis(t, axis);
	call->depth = terms.count;
	call->step[0] = qrt_axes_step(&terms);
	return true;
}

/* Makes the device read a copy of the input in which the summed axes come last. */
static enum qrt_status gather_terms(struct qrt_fixed_call *call, uint64_t axes)
{
	const struct qrt_tensor *codes = call->in[0]->codes;
	struct qrt_tensor *t = &call->first[0];
	size_t kept = codes->rank - __builtin_popcountll(axes), next[2] = { 0, kept };
	enum qrt_status status;

	for (size_t axis = 0; axis < codes->rank; axis++) {
		size_t to = next[axes >> axis & 1]++;

		t->shape[to] = codes->shape[axis];
		t->strides[to] = codes->strides[axis];
	}
	status = qrt_tensor_alloc(qrt_pool_of(call->context), QRT_SF16, t->rank, t->shape,
				  &call->copy);
	if (!status)
		status = qrt_copy_elements(call->copy, t);
	if (status)
		return status;
	*t = *call->copy;
	take_terms(call, UINT64_MAX << kept);
	return QRT_OK;
}

static enum qrt_status plan_sum(struct qrt_fixed_call *call, uint64_t axes)
{
	uint64_t all = all_axes(&call->first[0]);
	enum qrt_status status = QRT_OK;

	if (axes != QRT_FIXED_ALL_AXES && axes & ~all)
		return qrt_fail(QRT_ERR_SHAPE, "sum: an array of shape %s has no axis %d",
				qrt_tensor_text(&call->first[0]), __builtin_ctzll(axes & ~all));
	if (!take_terms(call, axes))
		status = gather_terms(call, axes & all);
	return status ? status : broadcast(call, 1);
}

static enum qrt_status refuse_factors(const struct qrt_fixed_call *call, const char *reason)
{
	return qrt_fail(QRT_ERR_SHAPE, "%s: the factors have shapes %s and %s, but %s",
			call->op->name, qrt_tensor_text(call->in[0]->codes),
			qrt_tensor_text(call->in[1]->codes), reason);
}

/* Drops the axis that a product sums over from both factors. */
static enum qrt_status take_inner_axes(struct qrt_fixed_call *call)
{
	struct qrt_tensor *a = &call->first[0], *b = &call->first[1];
	size_t inner = b->rank > 1 ? b->rank - 2 : 0;

	if (!a->rank || !b->rank)
		return refuse_factors(call, "each needs an axis; to scale an array, multiply it");
	if (a->shape[a->rank - 1] != b->shape[inner])
		return refuse_factors(call, "they must be (..., k) and either (k,) or (..., k, n)");
	call->depth = b->shape[inner];
	call->step[0] = a->strides[a->rank - 1];
	call->step[1] = b->strides[inner];
	drop_axis(a, a->rank - 1);
	drop_axis(b, inner);
	return QRT_OK;
}

static enum qrt_status plan_dot(struct qrt_fixed_call *call)
{
	struct qrt_tensor *a = &call->first[0], *b = &call->first[1];
	enum qrt_status status = take_inner_axes(call);

	if (status)
		return status;
	if (a->rank + b->rank > QRT_MAX_RANK)
		return refuse_factors(call, "the result would have too many axes");
	for (size_t axis = 0; axis < b->rank; axis++)
		insert_axis(a, a->rank);
	return broadcast(call, 2);
}

static enum qrt_status plan_matmul(struct qrt_fixed_call *call)
{
	struct qrt_tensor *a = &call->first[0], *b = &call->first[1];
	bool has_rows = a->rank > 1, has_cols = b->rank > 1;
	enum qrt_status status = take_inner_axes(call);

	if (status)
		return status;
	if (has_rows && has_cols) {
		insert_axis(a, a->rank);
		insert_axis(b, b->rank - 1);
	}
	if (broadcast(call, 2))
		return refuse_factors(call, "the axes before the last two must broadcast");
	return QRT_OK;
}

static enum qrt_status plan_addmm(struct qrt_fixed_call *call)
{
	const struct qrt_tensor *c = &call->first[2];
	enum qrt_status status = plan_matmul(call);

	if (!status && !qrt_broadcasts_to(c, call->rank, call->shape))
		return qrt_fail(
			QRT_ERR_SHAPE,
			"addmm: the addend has shape %s, but it must broadcast to the product's, %s",
			qrt_tensor_text(c), qrt_shape_text(call->rank, call->shape));
	return status;
}

static enum qrt_status run(struct qrt_context *context, struct qrt_fixed_call *call,
			   enum qrt_status (*plan)(struct qrt_fixed_call *call),
			   struct qrt_fixed **result, struct qrt_fixed_status *report)
{
	enum qrt_status status = qrt_call_begin(call, context, report);

	return qrt_call_end(call, status ? status : plan(call), result);
}

#define CALL(which, ...) (&(struct qrt_fixed_call){ .op = &(which), .in = { __VA_ARGS__ } })

enum qrt_status qrt_fixed_add(struct qrt_context *context, const struct qrt_fixed *a,
			      const struct qrt_fixed *b, struct qrt_fixed **result,
			      struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b);

	return run(context, CALL(op_add, a, b), plan_elementwise, result, status);
}

enum qrt_status qrt_fixed_sub(struct qrt_context *context, const struct qrt_fixed *a,
			      const struct qrt_fixed *b, struct qrt_fixed **result,
			      struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b);

	return run(context, CALL(op_sub, a, b), plan_elementwise, result, status);
}

enum qrt_status qrt_fixed_mul(struct qrt_context *context, const struct qrt_fixed *a,
			      const struct qrt_fixed *b, struct qrt_fixed **result,
			      struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b);

	return run(context, CALL(op_mul, a, b), plan_elementwise, result, status);
}

enum qrt_status qrt_fixed_div(struct qrt_context *context, const struct qrt_fixed *a,
			      const struct qrt_fixed *b, struct qrt_fixed **result,
			      struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b);

	return run(context, CALL(op_div, a, b), plan_elementwise, result, status);
}

enum qrt_status qrt_fixed_fma(struct qrt_context *context, const struct qrt_fixed *a,
			      const struct qrt_fixed *b, const struct qrt_fixed *c,
			      struct qrt_fixed **result, struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b, c);

	return run(context, CALL(op_fma, a, b, c), plan_elementwise, result, status);
}

enum qrt_status qrt_fixed_with_numbers(struct qrt_context *context, const char *name,
				       const struct qrt_fixed *const in[3], const double numbers[3],
				       struct qrt_fixed **result, struct qrt_fixed_status *status)
{
	static const struct qrt_fixed_op *const ops[] = { &op_add, &op_sub, &op_mul, &op_div,
							  &op_fma };
	QRT_TRACE_FIXED(in[0], in[1], in[2]);

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		struct qrt_fixed_call *call = CALL(*ops[i], in[0], in[1], in[2]);

		call->numbers = numbers;
		call->on_host = qrt_call_apply_numbers;
		if (!strcmp(name, ops[i]->name))
			return run(context, call, plan_elementwise, result, status);
	}
	return qrt_fail(QRT_ERR_ARGUMENT, "%s takes no number beyond the range of sf16", name);
}

enum qrt_status qrt_fixed_sqrt(struct qrt_context *context, const struct qrt_fixed *a,
			       struct qrt_fixed **result, struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a);

	return run(context, CALL(op_sqrt, a), plan_elementwise, result, status);
}

enum qrt_status qrt_fixed_sum(struct qrt_context *context, const struct qrt_fixed *a, uint64_t axes,
			      struct qrt_fixed **result, struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a);
	struct qrt_fixed_call *call = CALL(op_sum, a);
	enum qrt_status begun = qrt_call_begin(call, context, status);

	return qrt_call_end(call, begun ? begun : plan_sum(call, axes), result);
}

enum qrt_status qrt_fixed_dot(struct qrt_context *context, const struct qrt_fixed *a,
			      const struct qrt_fixed *b, struct qrt_fixed **result,
			      struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b);

	return run(context, CALL(op_dot, a, b), plan_dot, result, status);
}

enum qrt_status qrt_fixed_matmul(struct qrt_context *context, const struct qrt_fixed *a,
				 const struct qrt_fixed *b, struct qrt_fixed **result,
				 struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(a, b);

	return run(context, CALL(op_matmul, a, b), plan_matmul, result, status);
}

enum qrt_status qrt_fixed_addmm(struct qrt_context *context, const struct qrt_fixed *c,
				const struct qrt_fixed *a, const struct qrt_fixed *b,
				struct qrt_fixed **result, struct qrt_fixed_status *status)
{
	QRT_TRACE_FIXED(c, a, b);

	return run(context, CALL(op_addmm, a, b, c), plan_addmm, result, status);
}
