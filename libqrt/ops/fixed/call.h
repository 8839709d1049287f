/* SPDX-License-Identifier: MIT */
/*
 * One sf16 operation on a device. ops.c works out its shape (the gate's first stage), gate.c and
 * probe.c hold the other stages, and call.c takes it through them and runs it.
 */
#ifndef QRT_OPS_FIXED_CALL_H
#define QRT_OPS_FIXED_CALL_H

#include "core/walk.h"
#include "device/recording.h"
#include "ops/fixed/array.h"
#include "ops/fixed/policy.h"

#define QRT_FIXED_INPUTS 3

struct qrt_fixed_call;

struct qrt_fixed_op {
	const char *name;
	enum qnpu_opcode opcode;
	size_t inputs; /* the first this many of the command's */

	/* The rest is for an operation that is more than one piece of work on its inputs. */
	void (*record)(struct qrt_recording *rec, const struct qrt_fixed_call *call,
		       const struct qrt_tensor *out);
	/* Its results before they are clamped, for inputs within @in. */
	struct qrt_range (*bound)(const struct qrt_fixed_call *call, const struct qrt_range in[]);
};

struct qrt_fixed_call {
	const struct qrt_fixed_op *op;
	const struct qrt_fixed *in[QRT_FIXED_INPUTS];
	const double *numbers; /* NULL, or as for qrt_fixed_with_numbers() */
	/* If set, it computes the result and counts the events, with no device and no gate. */
	enum qrt_status (*on_host)(struct qrt_fixed_call *call, const struct qrt_tensor *out);
	int64_t option; /* a shift's bits, a convolution's mode, or a transform's flags */
	struct qrt_context *context; /* NULL for the host */
	struct qrt_outcome outcome;

	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	/* Each input's first terms, as a view that broadcasts to the result. */
	struct qrt_tensor first[QRT_FIXED_INPUTS];
	uint64_t depth; /* terms in each result; 1 for an elementwise op */
	int64_t step[QRT_FIXED_INPUTS]; /* from one term to the next */
	struct qrt_tensor *copy; /* if set, what the device reads instead of in[0]; owned */

	struct qrt_range bounds; /* of the result, as far as the gate found out */
	bool safe; /* the gate proved that nothing saturates */
};

static inline bool qrt_call_counts_events(const struct qrt_fixed_call *call)
{
	return !call->context || call->context->info.caps & QNPU_CAP_EVENTS;
}

/* Checks the operands, chooses the device, and describes an elementwise op but for its shape. */
enum qrt_status qrt_call_begin(struct qrt_fixed_call *call, struct qrt_context *context,
			       struct qrt_fixed_status *report);

/* Runs the call unless @status is a failure. In either case it must follow qrt_call_begin(). */
enum qrt_status qrt_call_end(struct qrt_fixed_call *call, enum qrt_status status,
			     struct qrt_fixed **result);

/* Computes a call that has numbers, on the host, and counts its events. */
enum qrt_status qrt_call_apply_numbers(struct qrt_fixed_call *call, const struct qrt_tensor *out);

/* The range of the products of two codes. */
struct qrt_range qrt_range_product(struct qrt_range a, struct qrt_range b);

/* The gate's second and third stages, for a result that is not empty. */
enum qrt_status qrt_call_foresee(struct qrt_fixed_call *call);

/* Its fourth. */
enum qrt_status qrt_fixed_probe(struct qrt_context *context, const struct qrt_fixed_op *op);

#endif /* QRT_OPS_FIXED_CALL_H */
