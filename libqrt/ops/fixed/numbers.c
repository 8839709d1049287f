// SPDX-License-Identifier: MIT
/* Elementwise operations with a number beyond the range of sf16, which no device can be given. */
#include <math.h>
#include <stdatomic.h>

#include "ops/fixed/call.h"

struct job {
	const struct qrt_fixed_call *call;
	_Atomic uint64_t counts[QRT_FIXED_EVENTS];
};

/* Rounds ties upwards. The exact value differs from @value, if at all, by the sign of @error. */
static double nearest(double value, double error)
{
	double below = floor(value);

	return below + (value - below > 0.5 || (value - below == 0.5 && error >= 0));
}

static double product(double a, double b)
{
	return nearest(a * b / SF16_ONE, fma(a, b, -(a * b)));
}

static double quotient(double a, double b)
{
	double value = a * SF16_ONE / b;

	return nearest(value, fma(-value, b, a * SF16_ONE) * b);
}

/* The operands and the result are codes of any size. */
static double unclamped(enum qnpu_opcode opcode, const double x[QRT_FIXED_INPUTS])
{
	switch (opcode) {
	case QNPU_OP_SF_ADD:
		return rint(x[0]) + rint(x[1]);
	case QNPU_OP_SF_SUB:
		return rint(x[0]) - rint(x[1]);
	case QNPU_OP_SF_MUL:
		return product(x[0], x[1]) + rint(x[2]);
	default:
		return quotient(x[0], x[1]);
	}
}

static void compute_run(void *arg, void *const data[], size_t count)
{
	uint64_t counts[QRT_FIXED_EVENTS] = { 0 };
	struct job *job = arg;
	const struct qrt_fixed_op *op = job->call->op;
	const double *numbers = job->call->numbers;
	int16_t *out = data[0];

	for (size_t n = 0; n < count; n++) {
		double x[QRT_FIXED_INPUTS] = { 0 }, code;

		for (size_t i = 0; i < op->inputs; i++)
			x[i] = numbers[i] != 0 ? numbers[i] * SF16_ONE :
						 ((const int16_t *)data[1 + i])[n];
		code = unclamped(op->opcode, x);
		if (isnan(code)) {
			counts[QRT_EVENT_INVALID]++;
			code = 0;
		} else if (code < INT16_MIN || code > INT16_MAX) {
			bool by_zero = op->opcode == QNPU_OP_SF_DIV && x[1] == 0;

			counts[by_zero ? QRT_EVENT_DIV0 : QRT_EVENT_SATURATED]++;
			code = code < 0 ? INT16_MIN : INT16_MAX;
		}
		out[n] = (int16_t)code;
	}
	for (int event = 0; event < QRT_FIXED_EVENTS; event++)
		job->counts[event] += counts[event];
}

enum qrt_status qrt_call_apply_numbers(struct qrt_fixed_call *call, const struct qrt_tensor *out)
{
	const struct qrt_tensor *tensors[] = { out, &call->first[0], &call->first[1],
					       &call->first[2] };
	struct job job = { .call = call };
	enum qrt_status status;
	struct qrt_walk walk;

	qrt_walk_init(&walk, call->rank, call->shape, tensors, 1 + call->op->inputs);
	status = qrt_walk_map(&walk, compute_run, &job);
	if (status)
		return status;
	for (int event = 0; event < QRT_FIXED_EVENTS; event++)
		call->outcome.counts[event] = job.counts[event];
	call->outcome.exact = true;
	return QRT_OK;
}
