// SPDX-License-Identifier: MIT
/* Shifts. No command rounds down or multiplies by more than 1, so the host does them. */
#include <string.h>

#include "ops/fixed/call.h"

/* A longer shift changes nothing more, and this one still fits in 32 bits. */
#define MAX_BITS 16

struct shift {
	int left, right;
	_Atomic uint64_t saturated;
};

static void shift_run(void *arg, void *const data[], size_t count)
{
	struct shift *shift = arg;
	int32_t factor = 1 << shift->left, right = shift->right;
	const int16_t *in = data[1];
	int16_t *out = data[0];
	uint32_t saturated = 0;

#pragma omp simd reduction(+ : saturated)
	for (size_t i = 0; i < count; i++) {
		int32_t code = in[i] * factor >> right;
		int32_t clamped = MIN(MAX(code, INT16_MIN), INT16_MAX);

		out[i] = (int16_t)clamped;
		saturated += clamped != code;
	}
	shift->saturated += saturated;
}

static enum qrt_status shift_codes(struct qrt_fixed_call *call, const struct qrt_tensor *out)
{
	int bits = (int)MIN(MAX(call->option, -MAX_BITS), MAX_BITS);
	struct shift shift = { .left = MAX(bits, 0), .right = MAX(-bits, 0) };
	enum qrt_status status;
	struct qrt_walk walk;

	qrt_walk_init(&walk, call->rank, call->shape,
		      (const struct qrt_tensor *[]){ out, &call->first[0] }, 2);
	status = qrt_walk_map(&walk, shift_run, &shift);
	if (status)
		return status;
	memset(call->outcome.counts, 0, sizeof(call->outcome.counts));
	call->outcome.counts[QRT_EVENT_SATURATED] = shift.saturated;
	call->outcome.exact = true;
	return QRT_OK;
}

enum qrt_status qrt_fixed_shift(struct qrt_context *context, const struct qrt_fixed *a,
				int64_t bits, struct qrt_fixed **result,
				struct qrt_fixed_status *status)
{
	static const struct qrt_fixed_op op = { "shift", .inputs = 1 };
	QRT_TRACE_FIXED(a);
	struct qrt_fixed_call call = { &op, { a }, .on_host = shift_codes, .option = bits };
	enum qrt_status begun = qrt_call_begin(&call, context, status);

	if (!begun) {
		call.rank = a->codes->rank;
		memcpy(call.shape, a->codes->shape, sizeof(call.shape));
	}
	return qrt_call_end(&call, begun, result);
}
