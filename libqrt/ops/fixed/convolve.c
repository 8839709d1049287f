// SPDX-License-Identifier: MIT
/*
 * A convolution as one matrix product. Each row is a stretch of the signal, and overlaps the next.
 * Each column is the reversed filter among zeros, one place later than in the column before. Both
 * matrices are only strides over the codes.
 */
#include <string.h>

#include "core/error.h"
#include "ops/fixed/call.h"

/* Results in a row. Each sum has that many terms that are zero, but fewer would not fill a tile. */
#define ROW_RESULTS 96
/* A filter shorter than this would be nearly all zeros so, and is the product's only row instead. */
#define SHORT_FILTER 32
/* A signal this long is read where it lies, and only its two ends are copied. */
#define LONG_SIGNAL 16384

/* @size codes: the elements of @vector from number @first on, and zeros where it has none. */
static struct qrt_matrix pad(struct qrt_recording *rec, struct qrt_tensor vector, int64_t first,
			     int64_t size)
{
	struct qrt_matrix padded = qrt_record_scratch(rec, QNPU_DTYPE_SF16, 1, size);
	int64_t from = MAX(first, 0);
	struct qrt_tensor place;

	if (rec->status)
		return padded;
	memset(padded.plane.data, 0, size * sizeof(int16_t));
	vector.data = (int16_t *)vector.data + from * vector.strides[0];
	vector.shape[0] = MIN(vector.shape[0], first + size) - from;
	place = qrt_tensor_dense_at((int16_t *)padded.plane.data + (from - first), QRT_SF16, 1,
				    vector.shape);
	rec->status = qrt_copy_elements(&place, &vector);
	return padded;
}

struct filter {
	struct qrt_recording *rec;
	struct qrt_matrix reversed; /* with ROW_RESULTS zeros on each side */
	struct qrt_matrix results; /* the next to be made */
	int64_t taps;
};

/* Makes the next @count results, the first of which begins at the start of the dense @signal. */
static void slide(struct filter *f, struct qrt_matrix signal, size_t count)
{
	struct qrt_work work = { .opcode = QNPU_OP_SF_MATVEC };
	bool is_short = f->taps < SHORT_FILTER;

	/* The whole rows, and then a shorter one. */
	for (size_t done = 0; done < count; done += work.rows * work.cols) {
		work.cols = MIN(is_short ? count : ROW_RESULTS, count - done);
		work.rows = (count - done) / work.cols;
		work.depth = f->taps + (is_short ? 0 : work.cols - 1);
		work.operand[QNPU_OUT] = qrt_matrix_at(f->results, done, work.cols, 1);
		work.operand[is_short ? QNPU_IN1 : QNPU_IN0] =
			qrt_matrix_at(signal, done, is_short ? 1 : work.cols, 1);
		work.operand[is_short ? QNPU_IN0 : QNPU_IN1] =
			qrt_matrix_at(f->reversed, ROW_RESULTS, -1, 1);
		qrt_record_work(f->rec, &work);
	}
	f->results = qrt_matrix_at(f->results, count, 0, 1);
}

/* The same for results that begin at element @first of @signal, and may reach past its ends. */
static void slide_padded(struct filter *f, const struct qrt_tensor *signal, int64_t first,
			 int64_t count)
{
	if (count)
		slide(f, pad(f->rec, *signal, first, count + f->taps - 1), count);
}

static void record(struct qrt_recording *rec, const struct qrt_fixed_call *call,
		   const struct qrt_tensor *out)
{
	bool swap = call->first[1].shape[0] > call->first[0].shape[0];
	const struct qrt_tensor *signal = &call->first[swap];
	struct qrt_tensor taps = call->first[!swap];
	struct filter f = { rec, .results = qrt_record_write(rec, out), .taps = taps.shape[0] };
	int64_t inner = signal->shape[0] - f.taps + 1, outer = out->shape[0] - inner;
	/* Every mode has as many results before the inner ones as after them, or one more. */
	int64_t before = (outer + 1) / 2;

	taps.data = (int16_t *)taps.data + (f.taps - 1) * taps.strides[0];
	taps.strides[0] = -taps.strides[0];
	f.reversed = pad(rec, taps, -ROW_RESULTS, f.taps + 2 * ROW_RESULTS);
	if (inner < LONG_SIGNAL || signal->strides[0] != 1) {
		slide_padded(&f, signal, -before, out->shape[0]);
		return;
	}
	slide_padded(&f, signal, -before, before);
	slide(&f, qrt_record_read(rec, call->in[swap]->codes), inner);
	slide_padded(&f, signal, inner, outer - before);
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
