// SPDX-License-Identifier: MIT
/*
 * The Fourier transform in sf16. Each factor of the length is a stage, and each stage is a batch of
 * matrix products whose weights hold the twiddle factors and the scale. So a stage rounds only once.
 *
 * With `rest` for what remains of the length after a stage, the device turns pairs of codes in the
 * order [rest][rows][copies][radix] into [rest][rows][radix]. The host then makes that last axis
 * part of the rows, which at the end are in the order [frequency][batch].
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/error.h"
#include "ops/fft/roots.h"
#include "ops/fixed/call.h"

/* A larger radix has smaller weights, which keep fewer bits. */
#define IDEAL_RADIX 8
#define ALL_FLAGS (QRT_FIXED_FFT_INVERSE | QRT_FIXED_FFT_UNSCALED)
/* Beside the flags: the second input only repeats the first, and stands for zeros. */
#define REAL_INPUT (INT64_C(1) << 32)

struct transform {
	struct qrt_recording *rec;
	struct qrt_roots roots;
	bool inverse;
	/* No code stands for 1, so with no scale each term comes twice, with half of its weight. */
	size_t copies;
	size_t length, rows, radix, rest;
	struct qrt_matrix terms, sums;
};

static size_t length_of(const struct qrt_fixed_call *call)
{
	return call->shape[call->rank - 1];
}

/* Takes the next radix, and copies the sums of the last stage to where this one reads them. */
static void regroup(struct transform *t)
{
	int64_t radix = (int64_t)t->radix, rows = (int64_t)t->rows;
	int64_t next = (int64_t)qrt_choose_radix(t->rest, IDEAL_RADIX);
	int64_t rest = (int64_t)t->rest / next;
	int64_t shape[] = { rest, radix, rows, next > 1 ? (int64_t)t->copies : 1, next };
	int64_t strides[] = { rows * radix, 1, radix, 0, rest * rows * radix };
	/* A pair of codes moves as one element. */
	struct qrt_tensor dst = qrt_tensor_dense_at(t->terms.plane.data, QRT_INT32, 5, shape);
	struct qrt_tensor src = qrt_tensor_dense_at(t->sums.plane.data, QRT_INT32, 5, shape);

	memcpy(src.strides, strides, sizeof(strides));
	if (!qrt_recording_flush(t->rec))
		t->rec->status = qrt_copy_elements(&dst, &src);
	t->rows *= radix;
	t->radix = next;
	t->rest = rest;
}

/* The two rows of weights that give frequency @k, for the matrix at @place in the batch. */
static void fill_weights(const struct transform *t, size_t place, size_t k, int16_t *weights)
{
	size_t span = t->radix * t->rest, depth = 2 * t->copies * t->radix;
	double one = (double)SF16_ONE / (double)(t->copies == 1 ? t->radix : 1);

	for (size_t j = 0; j < t->radix; j++) {
		size_t power = k * (j * t->rest + place) % span * (t->length / span);
		struct qrt_complex root = qrt_root(&t->roots, power);
		long re = lround(root.re * one), im = lround(root.im * (t->inverse ? -one : one));

		for (size_t copy = 0; copy < t->copies; copy++) {
			int16_t *pair = weights + 2 * (copy * t->radix + j);
			long left = (long)(t->copies - copy), c = re / left, s = im / left;

			pair[0] = (int16_t)c;
			pair[1] = (int16_t)-s;
			pair[depth] = (int16_t)s;
			pair[depth + 1] = (int16_t)c;
			re -= c;
			im -= s;
		}
	}
}

static void multiply(struct transform *t)
{
	ptrdiff_t rows = (ptrdiff_t)t->rows, cols = 2 * (ptrdiff_t)t->radix;
	ptrdiff_t depth = (ptrdiff_t)t->copies * cols;
	struct qrt_matrix weights =
		qrt_record_scratch(t->rec, QNPU_DTYPE_SF16, t->rest * cols, depth);
	struct qrt_batch_axis batch = { t->rest, { rows * cols, rows * depth, cols * depth } };
	struct qrt_work work = {
		.opcode = QNPU_OP_SF_MATVEC,
		.rows = rows,
		.cols = cols,
		.depth = depth,
		.operand = { qrt_matrix_at(t->sums, 0, cols, 1),
			     qrt_matrix_at(t->terms, 0, depth, 1), weights },
		.batch_rank = 1,
		.batch = &batch,
	};

	for (size_t i = 0; i < t->rest * t->radix && !t->rec->status; i++)
		fill_weights(t, i / t->radix, i % t->radix,
			     (int16_t *)weights.plane.data + i * 2 * depth);
	qrt_record_work(t->rec, &work);
}

/* Pairs in the order [length][batch], as a tensor of the result's shape. */
static struct qrt_tensor as_result(const struct qrt_fixed_call *call,
				   const struct qrt_matrix *pairs)
{
	struct qrt_tensor t =
		qrt_tensor_dense_at(pairs->plane.data, QRT_SF16, call->rank, call->shape);

	t.strides[t.rank - 1] = t.strides[0] / (int64_t)length_of(call) * 2;
	t.strides[0] = 1;
	for (size_t axis = 1; axis < t.rank - 1; axis++)
		t.strides[axis] = t.strides[axis] / (int64_t)length_of(call) * 2;
	return t;
}

static enum qrt_status load(const struct qrt_fixed_call *call, const struct qrt_matrix *pairs)
{
	int16_t zero = 0;
	struct qrt_tensor none = qrt_tensor_dense_at(&zero, QRT_SF16, 0, call->shape);
	struct qrt_tensor part = as_result(call, pairs);
	enum qrt_status status;

	part.shape[0] = 1;
	status = qrt_copy_elements(&part, &call->first[0]);
	part.data = (int16_t *)part.data + 1;
	return status ?:
			qrt_copy_elements(&part,
					  call->option & REAL_INPUT ? &none : &call->first[1]);
}

static void record(struct qrt_recording *rec, const struct qrt_fixed_call *call,
		   const struct qrt_tensor *out)
{
	size_t length = length_of(call), codes = qrt_tensor_get_count(out);
	struct transform t = {
		.rec = rec,
		.inverse = call->option & QRT_FIXED_FFT_INVERSE,
		.copies = call->option & QRT_FIXED_FFT_UNSCALED ? 2 : 1,
		.length = length,
		.rows = codes / 2 / length,
		.radix = 1,
		.rest = length,
	};
	struct qrt_tensor result;

	t.terms = qrt_record_scratch(rec, QNPU_DTYPE_SF16, t.copies, codes);
	t.sums = qrt_record_scratch(rec, QNPU_DTYPE_SF16, 1, codes);
	if (!rec->status)
		rec->status = qrt_roots_init(&t.roots, length) ?: load(call, &t.sums);
	if (rec->status) {
		qrt_roots_release(&t.roots);
		return;
	}
	for (regroup(&t); t.radix > 1 && !rec->status; regroup(&t))
		multiply(&t);
	result = as_result(call, &t.terms);
	if (!rec->status)
		rec->status = qrt_copy_elements(out, &result);
	qrt_roots_release(&t.roots);
}

static double magnitude(struct qrt_range range)
{
	return (double)MAX(-range.min, range.max);
}

/* It holds for every stage. One of radix r is off by r + 1/2 codes in each part at most. */
static struct qrt_range bound(const struct qrt_fixed_call *call, const struct qrt_range in[])
{
	double reach = hypot(magnitude(in[0]), call->option & REAL_INPUT ? 0 : magnitude(in[1]));

	for (size_t rest = length_of(call), radix; rest > 1; rest /= radix) {
		radix = qrt_choose_radix(rest, IDEAL_RADIX);
		if (call->option & QRT_FIXED_FFT_UNSCALED)
			reach *= (double)radix;
		reach += M_SQRT2 * ((double)radix + 0.5);
	}
	return (struct qrt_range){ -(int64_t)ceil(reach), (int64_t)ceil(reach) };
}

/* The result has a first axis for its two parts. */
static enum qrt_status plan(struct qrt_fixed_call *call, uint32_t flags)
{
	const struct qrt_tensor *real = &call->first[0], *imag = &call->first[1];
	int64_t length = real->rank ? real->shape[real->rank - 1] : 0;

	if (flags & ~ALL_FLAGS)
		return qrt_fail(QRT_ERR_ARGUMENT, "flags has unknown bits: %#x", flags);
	if (!qrt_tensor_has_shape(imag, real->rank, real->shape))
		return qrt_fail(QRT_ERR_SHAPE, "fft: the parts have shapes %s and %s, which differ",
				qrt_tensor_text(real), qrt_tensor_text(imag));
	if (!length || real->rank == QRT_MAX_RANK)
		return qrt_fail(
			QRT_ERR_SHAPE,
			"fft: the shape is %s, but it needs 1 to %d axes, and values along the last",
			qrt_tensor_text(real), QRT_MAX_RANK - 1);
	if (length > QRT_FIXED_FFT_MAX_LENGTH || !qrt_has_radices(length))
		return qrt_fail(QRT_ERR_LIMIT,
				"fft: the length is %" PRId64
				", but sf16 takes up to %d, with no prime factor above %d",
				length, QRT_FIXED_FFT_MAX_LENGTH, QRT_MAX_RADIX);
	call->rank = real->rank + 1;
	call->shape[0] = 2;
	memcpy(call->shape + 1, real->shape, real->rank * sizeof(*real->shape));
	return QRT_OK;
}

static enum qrt_status take_parts(const struct qrt_fixed *both, struct qrt_fixed *result[2])
{
	const struct qrt_tensor *t = both->codes;
	int64_t half = (int64_t)qrt_tensor_get_count(t) / 2;
	struct qrt_fixed *real = NULL;
	enum qrt_status status = qrt_fixed_view(both, 0, t->rank - 1, t->shape + 1, NULL, &real);

	if (!status)
		status = qrt_fixed_view(both, half, t->rank - 1, t->shape + 1, NULL, &result[1]);
	return qrt_fixed_deliver(real, status, &result[0]);
}

enum qrt_status qrt_fixed_fft(struct qrt_context *context, const struct qrt_fixed *real,
			      const struct qrt_fixed *imag, uint32_t flags,
			      struct qrt_fixed *result[2], struct qrt_fixed_status *report)
{
	static const struct qrt_fixed_op op = { "fft", QNPU_OP_SF_MATVEC, 2, record, bound };
	QRT_TRACE_FIXED(real, imag);
	struct qrt_fixed_call call = { &op, { real, imag ?: real }, .option = flags };
	enum qrt_status status = qrt_call_begin(&call, context, report);
	struct qrt_fixed *both = NULL;

	call.option |= imag ? 0 : REAL_INPUT;
	status = qrt_call_end(&call, status ?: plan(&call, flags), result ? &both : NULL);
	if (!status && result)
		status = take_parts(both, result);
	qrt_fixed_release(both);
	return status;
}
