// SPDX-License-Identifier: MIT
/* The golden-vector probe: a device must give the reference kernels' values and counts. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "device/recording.h"
#include "ops/fixed/call.h"

#define SIDE 12
#define DEPTH 3

/*
 * The first SIDE codes meet each other in every pair: limits, zeros and ties. A sum's factors are
 * the runs of DEPTH codes that start there, and the addend of [r][c] is code r + c.
 */
static const int16_t golden[2 * SIDE] = {
	-32768, -32768, 0,	1,   -1,   3,	  16384,  -16384, 10923, -7001, 19661, 32767,
	32767,	2,	-32767, 255, -256, 21845, -21846, 4096,	  -3,	 12345, 0,     -30000,
};

static int16_t expect(const struct qrt_fixed_op *op, size_t row, size_t col, uint64_t events[])
{
	const struct qrt_sf16_kernels *ref = &qrt_sf16_kernels_ref;
	const int16_t *in[QRT_FIXED_INPUTS] = { &golden[row], &golden[col], &golden[row + col] };
	int64_t wide = op->inputs > 2 ? *in[2] * SF16_ONE : 0;
	int16_t code;
	void *data[QNPU_MAX_OPERANDS] = { &code };

	if (op->opcode != QNPU_OP_SF_MATVEC) {
		memcpy(&data[QNPU_IN0], in, op->inputs * sizeof(*in));
		ref->apply(op->opcode, data, 1, events);
		return code;
	}
	for (size_t k = 0; k < DEPTH; k++)
		wide += in[0][k] * (op->inputs > 1 ? in[1][k] : SF16_ONE);
	events[QNPU_EVENT_SATURATED] += ref->narrow(&code, (uint64_t *)&wide, 1);
	return code;
}

static enum qrt_status compare(const struct qrt_recording *rec, const struct qrt_fixed_op *op,
			       const int16_t *results)
{
	static const char *const names[QRT_FIXED_EVENTS] = { "saturated", "div0", "invalid" };
	bool counts = rec->context->info.caps & QNPU_CAP_EVENTS;
	uint64_t events[QNPU_MAX_EVENTS] = { 0 };

	for (size_t i = 0; i < SIDE * SIDE; i++) {
		int16_t code = expect(op, i / SIDE, i % SIDE, events);

		if (results[i] != code)
			return qrt_fail(
				QRT_ERR_DEVICE,
				"the device computes wrongly: result %zu has the code %d, not %d",
				i, results[i], code);
	}
	for (size_t i = 0; counts && i < QRT_FIXED_EVENTS; i++)
		if (rec->events[i] != events[i])
			return qrt_fail(QRT_ERR_DEVICE,
					"the device counts wrongly: %s is %" PRIu64
					", not %" PRIu64,
					names[i], rec->events[i], events[i]);
	return QRT_OK;
}

static enum qrt_status run_vectors(struct qrt_context *context, const struct qrt_fixed_op *op)
{
	bool sums = op->opcode == QNPU_OP_SF_MATVEC;
	struct qrt_work probe = { op->opcode, .rows = SIDE, .cols = SIDE,
				  .depth = sums ? DEPTH : 0 };
	struct qrt_matrix codes, *operand = probe.operand;
	struct qrt_recording rec;

	qrt_recording_begin(&rec, context);
	codes = qrt_record_scratch(&rec, QNPU_DTYPE_SF16, 1, ARRAY_SIZE(golden));
	operand[QNPU_OUT] = qrt_record_scratch(&rec, QNPU_DTYPE_SF16, SIDE, SIDE);
	if (rec.status)
		return qrt_recording_end(&rec);

	memcpy(codes.plane.data, golden, sizeof(golden));
	operand[QNPU_IN0] = qrt_matrix_at(codes, 0, 1, sums);
	if (op->inputs > 1)
		operand[QNPU_IN1] = qrt_matrix_at(codes, 0, sums, 1);
	if (op->inputs > 2)
		operand[QNPU_IN2] = qrt_matrix_at(codes, 0, 1, 1);
	qrt_record_work(&rec, &probe);
	if (!qrt_recording_flush(&rec))
		rec.status = compare(&rec, op, operand[QNPU_OUT].plane.data);
	return qrt_recording_end(&rec);
}

/* The vectors saturate on purpose, so they run in a context of their own. */
static enum qrt_status run_in_twin(const struct qrt_context *context, const struct qrt_fixed_op *op)
{
	struct qrt_context *twin = NULL;
	enum qrt_status status = context->kind->open_twin(context, &twin);

	if (!status)
		status = run_vectors(twin, op);
	qrt_context_close(twin);
	if (status)
		qrt_error_set("%s on %s: the golden-vector probe failed: %s", op->name,
			      context->name, qrt_error_message());
	return status;
}

enum qrt_status qrt_fixed_probe(struct qrt_context *context, const struct qrt_fixed_op *op)
{
	uint64_t bit = UINT64_C(1)
		       << ((op->opcode - QNPU_OP_SF_ADD) * QRT_FIXED_INPUTS + op->inputs - 1);
	struct qrt_device_info info = { .size = sizeof(info) };
	enum qrt_status status = qrt_context_get_info(context, &info);
	uint64_t passed = context->probed;

	if (passed >> 32 != info.reset_count)
		passed = (uint64_t)info.reset_count << 32;
	if (status || passed & bit)
		return status;
	status = run_in_twin(context, op);
	/* Threads may overwrite each other's record, which only costs another probe. */
	if (!status)
		context->probed = passed | bit;
	return status;
}
