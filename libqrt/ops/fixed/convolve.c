// SPDX-License-Identifier: MIT
/*
 * A convolution as one matrix product. Each row is a stretch of the signal, and overlaps the next.
 * Each column is the reversed filter among zeros, one place later than in the column before. Both
 * matrices are only strides over a padded copy.
 */
#include <string.h>

#include "core/error.h"
#include "ops/fixed/call.h"

/* Results in a row. Each sum has that many terms that are zero, but fewer would not fill a tile. */
#define ROW_RESULTS 96
/* A filter shorter than this would be nearly all zeros so, and is the product's only row instead. */
#define SHORT_FILTER 32

/* A copy of @vector among zeros, in which element i lies at @first + i * @step. */
static struct qrt_matrix pad(struct qrt_recording *rec, const struct qrt_tensor *vector,
			     size_t size, size_t first, ptrdiff_t step)
{
	struct qrt_matrix padded = qrt_record_scratch(rec, QNPU_DTYPE_SF16, 1, size);
	size_t count = vector->shape[0], lowest = step > 0 ? first : first + 1 - count;
	int16_t *codes = padded.plane.data;
	struct qrt_tensor place;

	if (rec->status)
		return padded;
	memset(codes, 0, lowest * sizeof(*codes));
	memset(codes + lowest + count, 0, (size - lowest - count) * sizeof(*codes));
	place = qrt_tensor_dense_at(codes + first, QRT_SF16, 1, vector->shape);
	place.strides[0] = step;
	rec->status = qrt_copy_elements(&place, vector);
	return padded;
}

static void record(struct qrt_recording *rec, const struct qrt_fixed_call *call,
		   const struct qrt_tensor *out)
{
	bool swap = call->first[1].shape[0] > call->first[0].shape[0];
	size_t taps = call->depth, count = out->shape[0], width = MIN(ROW_RESULTS, count);
	/* The zeros before the signal: all modes leave out as much at each end, or one more last. */
	size_t lead = (count + taps - call->first[swap].shape[0]) / 2;
	struct qrt_matrix signal = pad(rec, &call->first[swap], count + taps - 1, lead, 1);
	struct qrt_matrix filter =
		pad(rec, &call->first[!swap], taps + 2 * (width - 1), width + taps - 2, -1);
	struct qrt_matrix results = qrt_record_write(rec, out);
	struct qrt_work work = { .opcode = QNPU_OP_SF_MATVEC };

	if (taps < SHORT_FILTER) {
		work.rows = 1;
		work.cols = count;
		work.depth = taps;
		work.operand[QNPU_OUT] = results;
		work.operand[QNPU_IN0] = qrt_matrix_at(filter, width - 1, 0, 1);
		work.operand[QNPU_IN1] = qrt_matrix_at(signal, 0, 1, 1);
		qrt_record_work(rec, &work);
		return;
	}
	/* The whole rows, and then a shorter one. */
	for (size_t done = 0; done < count; done += work.rows * work.cols) {
		work.cols = MIN(width, count - done);
		work.rows = (count - done) / work.cols;
		work.depth = taps + work.cols - 1;
		work.operand[QNPU_OUT] = qrt_matrix_at(results, done, width, 1);
		work.operand[QNPU_IN0] = qrt_matrix_at(signal, done, width, 1);
		work.operand[QNPU_IN1] = qrt_matrix_at(filter, width - 1, -1, 1);
		qrt_record_work(rec, &work);
	}
}

static struct qrt_range bound(const struct qrt_fixed_call *call, const struct qrt_range in[])
{
	struct qrt_range term = qrt_range_product(in[0], in[1]);
	int64_t most = (int64_t)call->depth, fewest = call->option == QRT_CONVOLVE_VALID ? most : 1;

	return (struct qrt_range){ sf16_round(MIN(term.min * most, term.min * fewest)),
				   sf16_round(MAX(term.max * most, term.max * fewest)) };
}

static enum qrt_status plan(struct qrt_fixed_call *call)
{
	const struct qrt_tensor *a = &call->first[0], *b = &call->first[1];
	int64_t shorter, longer;

	if (a->rank != 1 || b->rank != 1 || !a->shape[0] || !b->shape[0])
		return qrt_fail(
			QRT_ERR_SHAPE,
			"convolve: the operands have shapes %s and %s, but each must have one axis and some values",
			qrt_tensor_text(a), qrt_tensor_text(b));
	if (call->option < QRT_CONVOLVE_FULL || call->option > QRT_CONVOLVE_VALID)
		return qrt_fail(QRT_ERR_ARGUMENT, "mode is %d, which is no enum qrt_convolve_mode",
				(int)call->option);
	shorter = MIN(a->shape[0], b->shape[0]);
	longer = MAX(a->shape[0], b->shape[0]);
	call->depth = shorter;
	call->rank = 1;
	call->shape[0] = longer + (QRT_CONVOLVE_SAME - call->option) * (shorter - 1);
	return QRT_OK;
}

enum qrt_status qrt_fixed_convolve(struct qrt_context *context, const struct qrt_fixed *a,
				   const struct qrt_fixed *b, enum qrt_convolve_mode mode,
				   struct qrt_fixed **result, struct qrt_fixed_status *status)
{
	static const struct qrt_fixed_op op = { "convolve", QNPU_OP_SF_MATVEC, 2, record, bound };
	QRT_TRACE_FIXED(a, b);
	struct qrt_fixed_call call = { &op, { a, b }, .option = mode };
	enum qrt_status begun = qrt_call_begin(&call, context, status);

	return qrt_call_end(&call, begun ?: plan(&call), result);
}
