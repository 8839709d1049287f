// SPDX-License-Identifier: MIT
/* What the inputs show before a launch: the events that are certain, and a bound on the results. */
#include <inttypes.h>
#include <stdio.h>

#include "core/error.h"
#include "ops/fixed/call.h"

/* This many codes of an operand are usually enough to show that some result does not saturate. */
#define SAMPLE_CODES 64

enum verdict {
	UNDECIDED,
	SAFE,
	ALL_SATURATE
};

struct zero_divisors {
	_Atomic uint64_t all, under_zero;
};

static void count_run(void *arg, void *const data[], size_t count)
{
	const int16_t *a = data[1], *b = data[2];
	struct zero_divisors *zeros = arg;
	uint32_t all = 0, under_zero = 0;

#pragma omp simd reduction(+ : all, under_zero)
	for (size_t i = 0; i < count; i++) {
		all += !b[i];
		under_zero += !(a[i] | b[i]);
	}
	zeros->all += all;
	zeros->under_zero += under_zero;
}

static void walk_inputs(const struct qrt_fixed_call *call, struct qrt_walk *walk)
{
	const struct qrt_tensor *tensors[] = { NULL, &call->first[0],
					       &call->first[call->op->inputs - 1] };

	qrt_walk_init(walk, call->rank, call->shape, tensors, ARRAY_SIZE(tensors));
}

static bool holds_zero(struct qrt_range range)
{
	return range.min <= 0 && range.max >= 0;
}

static enum qrt_status count_zero_divisors(struct qrt_fixed_call *call)
{
	const struct qrt_fixed *divisor = call->in[1];
	struct zero_divisors zeros = { 0 };
	enum qrt_status status;
	struct qrt_walk walk;

	if (!holds_zero(qrt_fixed_range(divisor)))
		return QRT_OK;
	status = qrt_fixed_survey(divisor);
	if (status || !divisor->census->zeros)
		return status;

	walk_inputs(call, &walk);
	status = qrt_walk_map(&walk, count_run, &zeros);
	call->outcome.counts[QRT_EVENT_DIV0] = zeros.all - zeros.under_zero;
	call->outcome.counts[QRT_EVENT_INVALID] = zeros.under_zero;
	return status;
}

static enum qrt_status count_negatives(struct qrt_fixed_call *call)
{
	const struct qrt_fixed *a = call->in[0];
	enum qrt_status status;

	if (qrt_fixed_range(a).min >= 0)
		return QRT_OK;
	status = qrt_fixed_survey(a);
	if (!status)
		call->outcome.counts[QRT_EVENT_INVALID] = a->census->negatives;
	return status;
}

/* The number, in row-major order, of the first result that meets @event. There is one. */
static uint64_t find_first(const struct qrt_fixed_call *call, enum qrt_event event)
{
	struct qrt_walk walk;
	uint64_t number = 0;

	walk_inputs(call, &walk);
	for (size_t plane = 0; plane < qrt_walk_planes(&walk); plane++) {
		struct qrt_plane as = qrt_walk_plane(&walk, 1, plane),
				 bs = qrt_walk_plane(&walk, 2, plane);

		for (int64_t row = 0; row < walk.shape[walk.rank - 2]; row++) {
			for (int64_t col = 0; col < walk.shape[walk.rank - 1]; col++, number++) {
				int a = *(int16_t *)qrt_plane_at(as, row, col, 2).data;
				int b = *(int16_t *)qrt_plane_at(bs, row, col, 2).data;

				if (call->op->opcode == QNPU_OP_SF_SQRT ?
					    a < 0 :
					    !b && !a == (event == QRT_EVENT_INVALID))
					return number;
			}
		}
	}
	return 0;
}

static enum qrt_status report_known(struct qrt_fixed_call *call, enum qrt_event event)
{
	char where[QRT_SHAPE_TEXT_SIZE + 64];
	int64_t index[QRT_MAX_RANK];
	const char *cause = "";
	uint64_t number;

	if (!call->outcome.counts[event] || qrt_policy_for(event) == QRT_POLICY_IGNORE)
		return QRT_OK;
	number = find_first(call, event);
	for (size_t axis = call->rank; axis--; number /= call->shape[axis])
		index[axis] = (int64_t)(number % call->shape[axis]);
	if (event == QRT_EVENT_INVALID)
		cause = call->op->opcode == QNPU_OP_SF_SQRT ? " (a negative's root)" : " (0 / 0)";
	snprintf(where, sizeof(where), "%s, the first at index %s", cause,
		 qrt_shape_text(call->rank, index));
	return qrt_outcome_foresee(&call->outcome, event, where);
}

/* The second stage. */
static enum qrt_status check_known_answers(struct qrt_fixed_call *call)
{
	enum qrt_status status = QRT_OK;

	call->outcome.counts[QRT_EVENT_DIV0] = 0;
	call->outcome.counts[QRT_EVENT_INVALID] = 0;
	if (call->op->opcode == QNPU_OP_SF_DIV)
		status = count_zero_divisors(call);
	else if (call->op->opcode == QNPU_OP_SF_SQRT)
		status = count_negatives(call);
	if (!status)
		status = report_known(call, QRT_EVENT_INVALID);
	return status ? status : report_known(call, QRT_EVENT_DIV0);
}

static int64_t times(int64_t a, int64_t b)
{
	return a * b;
}

/* The range of a function that is monotonic in each argument. */
static struct qrt_range corners(int64_t (*fn)(int64_t, int64_t), struct qrt_range a,
				struct qrt_range b)
{
	int64_t p = fn(a.min, b.min), q = fn(a.min, b.max), r = fn(a.max, b.min),
		s = fn(a.max, b.max);

	return (struct qrt_range){ MIN(MIN(p, q), MIN(r, s)), MAX(MAX(p, q), MAX(r, s)) };
}

struct qrt_range qrt_range_product(struct qrt_range a, struct qrt_range b)
{
	return corners(times, a, b);
}

/* A zero divisor gives a code that does not count as saturated, so it widens the range to them. */
static struct qrt_range quotients(struct qrt_range a, struct qrt_range b)
{
	struct qrt_range range = QRT_ANY_CODE;

	if (!holds_zero(b))
		return corners(sf16_quotient, a, b);
	if (b.min < 0)
		range = qrt_range_union(range,
					corners(sf16_quotient, a, (struct qrt_range){ b.min, -1 }));
	if (b.max > 0)
		range = qrt_range_union(range,
					corners(sf16_quotient, a, (struct qrt_range){ 1, b.max }));
	return range;
}

/* Of @depth products and an addend. */
static struct qrt_range sums(const struct qrt_range in[], int64_t depth)
{
	struct qrt_range term = qrt_range_product(in[0], in[1]);

	return (struct qrt_range){ sf16_round(term.min * depth) + in[2].min,
				   sf16_round(term.max * depth) + in[2].max };
}

/* The results before they are clamped, for inputs within what @range_of says of each. */
static struct qrt_range bound(const struct qrt_fixed_call *call,
			      struct qrt_range (*range_of)(const struct qrt_fixed *array))
{
	/* A second factor that is absent is 1, and an addend 0. */
	struct qrt_range in[QRT_FIXED_INPUTS] = { { 0, 0 }, { SF16_ONE, SF16_ONE }, { 0, 0 } };

	for (size_t i = 0; i < call->op->inputs; i++)
		in[i] = range_of(call->in[i]);
	if (call->op->bound)
		return call->op->bound(call, in);
	switch (call->op->opcode) {
	case QNPU_OP_SF_ADD:
		return (struct qrt_range){ in[0].min + in[1].min, in[0].max + in[1].max };
	case QNPU_OP_SF_SUB:
		return (struct qrt_range){ in[0].min - in[1].max, in[0].max - in[1].min };
	case QNPU_OP_SF_DIV:
		return quotients(in[0], in[1]);
	case QNPU_OP_SF_SQRT:
		return (struct qrt_range){ 0, INT16_MAX };
	default:
		return sums(in, (int64_t)call->depth);
	}
}

static enum verdict verdict_on(struct qrt_range results)
{
	if (results.min > INT16_MAX || results.max < INT16_MIN)
		return ALL_SATURATE;
	return results.min >= INT16_MIN && results.max <= INT16_MAX ? SAFE : UNDECIDED;
}

/* A range that lies within the array's own. */
static struct qrt_range sample(const struct qrt_fixed *array)
{
	const struct qrt_tensor *t = array->codes;
	const int16_t *codes = t->data;
	struct qrt_range range = { codes[0], codes[0] };

	for (size_t axis = 0; axis < t->rank; axis++) {
		for (int64_t i = 1; i < MIN(t->shape[axis], SAMPLE_CODES); i++) {
			int16_t code = codes[i * t->strides[axis]];

			range = qrt_range_union(range, (struct qrt_range){ code, code });
		}
	}
	return range;
}

/*
 * Whether the inputs' true ranges could matter where the kept ones decide nothing. A device that
 * counts needs no proof of safety, and the verdict on any part of the inputs can rule out the other.
 */
static bool worth_surveying(const struct qrt_fixed_call *call)
{
	return !qrt_call_counts_events(call) ||
	       (qrt_policy_for(QRT_EVENT_SATURATED) != QRT_POLICY_IGNORE &&
		verdict_on(bound(call, sample)) == ALL_SATURATE);
}

/* The third stage. Empty inputs make sums of no terms, which are safe. */
static enum qrt_status check_range(struct qrt_fixed_call *call)
{
	struct qrt_range results = bound(call, qrt_fixed_range);

	if (verdict_on(results) == UNDECIDED && worth_surveying(call)) {
		for (size_t i = 0; i < call->op->inputs; i++) {
			enum qrt_status status = qrt_fixed_survey(call->in[i]);

			if (status)
				return status;
		}
		results = bound(call, qrt_fixed_range);
	}

	call->bounds = (struct qrt_range){ sf16_clamp(results.min), sf16_clamp(results.max) };
	call->safe = verdict_on(results) == SAFE;
	if (verdict_on(results) != ALL_SATURATE)
		return QRT_OK;
	call->outcome.counts[QRT_EVENT_SATURATED] = call->outcome.elements;
	call->outcome.exact = true;
	return qrt_outcome_foresee(&call->outcome, QRT_EVENT_SATURATED, "");
}

enum qrt_status qrt_call_foresee(struct qrt_fixed_call *call)
{
	enum qrt_status status = check_known_answers(call);

	return status ? status : check_range(call);
}
