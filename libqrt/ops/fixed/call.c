// SPDX-License-Identifier: MIT
#include "ops/fixed/call.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"

#define NO_AXIS SIZE_MAX

enum qrt_status qrt_call_begin(struct qrt_fixed_call *call, struct qrt_context *context,
			       struct qrt_fixed_status *report)
{
	const char *what = call->op->name;
	enum qrt_status status = qrt_outcome_begin(&call->outcome, what, report);

	if (!status)
		status = qrt_settings_check();
	if (!status)
		status = qrt_fixed_check(what, call->in, call->op->inputs);
	if (!status)
		status = qrt_fixed_home(context, what, call->in[0], &call->context);
	if (status)
		return status;

	call->depth = 1;
	call->bounds = QRT_ANY_CODE;
	for (size_t i = 0; i < call->op->inputs; i++)
		call->first[i] = qrt_tensor_borrow(call->in[i]->codes);
	if (context && strcmp(context->name, QRT_FIXED_HOST) &&
	    qrt_fixed_wants_offload(call->in, call->op->inputs))
		call->context = context;
	if (!call->context)
		return QRT_OK;
	call->outcome.device = call->context->name;
	return qrt_context_require(call->context, QNPU_CAP_SF16, "sf16");
}

/* The longest axis, other than @taken, along which @operand stands still. */
static size_t still_axis(const struct qrt_walk *walk, size_t operand, size_t taken)
{
	size_t best = NO_AXIS;

	for (size_t axis = 0; axis < walk->rank; axis++)
		if (axis != taken && walk->shape[axis] > 1 &&
		    !walk->operand[operand].strides[axis] &&
		    (best == NO_AXIS || walk->shape[axis] > walk->shape[best]))
			best = axis;
	return best;
}

/* Takes @axis out of @walk. */
static struct qrt_batch_axis take_axis(struct qrt_walk *walk, size_t axis)
{
	struct qrt_batch_axis taken = { .count = 1 };

	if (axis != NO_AXIS) {
		taken = qrt_batch_axis_of(walk, axis);
		walk->shape[axis] = 1;
	}
	return taken;
}

/* A command's rows move only in0, and its columns only in1. The other axes are its batch. */
static void record_sums(struct qrt_recording *rec, const struct qrt_fixed_call *call,
			struct qrt_work work, const struct qrt_tensor *const tensors[])
{
	struct qrt_batch_axis down, across, batch[QRT_MAX_RANK];
	struct qrt_walk walk;
	size_t row_axis;

	qrt_walk_init(&walk, call->rank, call->shape, tensors, QNPU_MAX_OPERANDS);
	row_axis = still_axis(&walk, QNPU_IN1, NO_AXIS);
	across = take_axis(&walk, still_axis(&walk, QNPU_IN0, row_axis));
	down = take_axis(&walk, row_axis);
	work.rows = down.count;
	work.cols = across.count;
	work.depth = call->depth;
	for (work.batch = batch; work.batch_rank < walk.rank; work.batch_rank++)
		batch[work.batch_rank] = qrt_batch_axis_of(&walk, work.batch_rank);

	for (size_t i = 0; i < QNPU_MAX_OPERANDS; i++) {
		bool factor = i == QNPU_IN0 || i == QNPU_IN1;

		work.operand[i] =
			qrt_matrix_at(work.operand[i], 0, (i == QNPU_IN1 ? across : down).stride[i],
				      factor ? call->step[i - QNPU_IN0] : across.stride[i]);
	}
	qrt_record_work(rec, &work);
}

static void record_work(struct qrt_recording *rec, const struct qrt_fixed_call *call,
			const struct qrt_tensor *out)
{
	const struct qrt_tensor *tensors[QNPU_MAX_OPERANDS] = { out };
	struct qrt_work work = { .opcode = call->op->opcode };

	work.operand[QNPU_OUT] = qrt_record_write(rec, out);
	for (size_t i = 0; i < call->op->inputs; i++) {
		tensors[QNPU_IN0 + i] = &call->first[i];
		work.operand[QNPU_IN0 + i] =
			qrt_record_read(rec, !i && call->copy ? call->copy : call->in[i]->codes);
	}
	if (work.opcode == QNPU_OP_SF_MATVEC)
		record_sums(rec, call, work, tensors);
	else
		qrt_record_each(rec, &work, tensors, QNPU_IN0 + call->op->inputs);
}

static enum qrt_status compute(struct qrt_fixed_call *call, const struct qrt_tensor *out)
{
	struct qrt_recording rec;

	qrt_recording_begin(&rec, call->context);
	(call->op->record ?: record_work)(&rec, call, out);
	if (!qrt_recording_end(&rec) && qrt_call_counts_events(call)) {
		memcpy(call->outcome.counts, rec.events, sizeof(call->outcome.counts));
		call->outcome.exact = true;
	}
	return rec.status;
}

/* What can be said about saturation on a device that counts nothing. */
static enum qrt_status infer_saturation(struct qrt_fixed_call *call, const struct qrt_fixed *out)
{
	uint64_t *saturated = &call->outcome.counts[QRT_EVENT_SATURATED];
	enum qrt_status status;

	call->outcome.exact = call->safe;
	*saturated = call->safe ? 0 : QRT_FIXED_UNKNOWN;
	if (call->safe || call->op->opcode == QNPU_OP_SF_MATVEC)
		return QRT_OK;
	status = qrt_fixed_survey(out);
	if (!status)
		*saturated = out->census->at_limits;
	return status;
}

static enum qrt_status run_on_device(struct qrt_fixed_call *call, struct qrt_fixed *out)
{
	enum qrt_status status = QRT_OK;

	if (qrt_settings()->config.preflight != QRT_POLICY_IGNORE) {
		status = qrt_call_foresee(call);
		if (!status)
			status = qrt_fixed_probe(call->context, call->op);
	}
	if (!status)
		status = compute(call, out->codes);
	if (status)
		return status;
	out->bounds = call->bounds;
	return qrt_call_counts_events(call) ? QRT_OK : infer_saturation(call, out);
}

static enum qrt_status run(struct qrt_fixed_call *call, struct qrt_fixed **out)
{
	struct qrt_outcome *outcome = &call->outcome;
	enum qrt_status status;

	if (call->depth > QRT_FIXED_MAX_TERMS)
		return qrt_fail(QRT_ERR_LIMIT,
				"%s: a sum of %" PRIu64 " terms is too long; the most is 2^32",
				outcome->what, call->depth);
	status = qrt_fixed_alloc(call->context, call->rank, call->shape, out);
	if (status)
		return status;

	outcome->elements = qrt_tensor_get_count((*out)->codes);
	if (!outcome->elements) {
		memset(outcome->counts, 0, sizeof(outcome->counts));
		outcome->exact = true;
		return QRT_OK;
	}
	if (call->on_host)
		status = call->on_host(call, (*out)->codes);
	else
		status = call->context ? run_on_device(call, *out) : compute(call, (*out)->codes);
	return status ? status : qrt_outcome_judge(outcome);
}

enum qrt_status qrt_call_end(struct qrt_fixed_call *call, enum qrt_status status,
			     struct qrt_fixed **result)
{
	struct qrt_fixed *out = NULL;

	if (!status)
		status = result ? run(call, &out) : qrt_fail_null("result");
	qrt_tensor_release(call->copy);
	return qrt_fixed_deliver(out, qrt_outcome_end(&call->outcome, status), result);
}
