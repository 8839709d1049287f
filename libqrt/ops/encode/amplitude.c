// SPDX-License-Identifier: MIT
/* The amplitude encoding: a row divided by its norm. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/threads.h"
#include "kernels/cast.h"
#include "ops/encode/call.h"

/* Short enough to stay in the cache, and for a plain sum of its squares to be accurate. */
#define PIECE 2048

/* A sum of squares outside these has overflowed or lost bits, and is taken again with a prescale. */
#define SUM_MIN 0x1p-900
#define SUM_MAX 0x1p900
#define PRESCALE 0x1p600

#define MIN_SMALL_QUBITS 3
#define MAX_SMALL_QUBITS 6

struct piece_buffers {
	double gathered[PIECE], converted[PIECE];
};

_Static_assert(sizeof(struct piece_buffers) <= AMPLITUDE_SCRATCH, "callers provide it");

/* The values of a row from column @at, up to a piece of them or to column @end. */
static ALWAYS_INLINE struct qrt_reals read_piece(const struct qrt_encode_call *call, size_t row,
						 size_t at, size_t end, double prescale,
						 struct piece_buffers *buffers)
{
	enum qrt_dtype type = call->feature_type;
	size_t size = call->feature_size, count = MIN(PIECE, end - at);
	struct qrt_plane from = qrt_plane_at(call->features, row, at, size);
	struct qrt_reals piece = { from.data, size > 2 && type != QRT_FLOAT32, count, prescale, 0 };

	if (from.stride[1] != 1) {
		qrt_plane_copy(qrt_plane_dense(buffers->gathered, count), from, 1, count, size);
		piece.data = (const char *)buffers->gathered;
	}
	if (type != QRT_FLOAT32 && type != QRT_FLOAT64) {
		qrt_convert(buffers->converted, piece.wide ? QRT_FLOAT64 : QRT_FLOAT32, piece.data,
			    type, count);
		piece.data = (const char *)buffers->converted;
	}
	if (piece.data == from.data && !call->norms && row + 1 < call->rows)
		piece.ahead = from.stride[0] * (ptrdiff_t)size;
	return piece;
}

/* Of the chunk of a row that starts at column @first. */
static double sum_squares(const struct qrt_encode_call *call, size_t row, size_t first,
			  double prescale, void *scratch)
{
	size_t end = MIN(first + CHUNK, call->width);
	double sum = 0;

	for (size_t at = first; at < end; at += PIECE) {
		struct qrt_reals piece = read_piece(call, row, at, end, prescale, scratch);

		sum += call->kernels->sum_squares(&piece);
	}
	return sum;
}

/* Takes the sum that was found with norm->prescale. Gives false if another is needed. */
static bool settle(struct qrt_encode_call *call, size_t row, double sum, struct qrt_norm *norm)
{
	size_t bad;

	if (norm->prescale == 1 && (sum < SUM_MIN || sum > SUM_MAX)) {
		norm->prescale = sum < SUM_MIN ? PRESCALE : 1 / PRESCALE;
		return false;
	}
	norm->factor = 1 / sqrt(sum);
	if (sum > 0 && isfinite(sum))
		return true;

	bad = call->bad_row;
	while (row < bad && !atomic_compare_exchange_weak(&call->bad_row, &bad, row))
		;
	return true;
}

static struct qrt_norm measure_short_row(struct qrt_encode_call *call, size_t row, void *scratch)
{
	struct qrt_norm norm = { .prescale = 1 };

	while (!settle(call, row, sum_squares(call, row, 0, norm.prescale, scratch), &norm))
		;
	return norm;
}

static void measure_short_rows(void *arg, size_t task, void *scratch)
{
	struct qrt_encode_call *call = arg;
	size_t count = qrt_rows_per_task(call->width);

	for (size_t row = task * count; row < MIN((task + 1) * count, call->rows); row++)
		call->norms[row] = measure_short_row(call, row, scratch);
}

struct long_row {
	const struct qrt_encode_call *call;
	size_t row;
	double sums[]; /* one for each chunk */
};

static void measure_chunk(void *arg, size_t task, void *scratch)
{
	struct long_row *r = arg;

	r->sums[task] = sum_squares(r->call, r->row, task * CHUNK, r->call->norms[r->row].prescale,
				    scratch);
}

static double pairwise_sum(const double *values, size_t count)
{
	if (count == 1)
		return *values;
	return pairwise_sum(values, count / 2) +
	       pairwise_sum(values + count / 2, count - count / 2);
}

static enum qrt_status measure_long_rows(struct qrt_encode_call *call)
{
	size_t chunks = howmany(call->width, CHUNK);
	size_t size = sizeof(struct long_row) + chunks * sizeof(double);
	struct long_row *r = calloc(1, size);
	enum qrt_status status = QRT_OK;

	if (!r)
		return qrt_fail_memory(size);
	for (r->call = call; r->row < call->rows && !status; r->row++) {
		struct qrt_norm *norm = &call->norms[r->row];

		norm->prescale = 1;
		do {
			status = qrt_parallel(chunks, measure_chunk, r);
		} while (!status && !settle(call, r->row, pairwise_sum(r->sums, chunks), norm));
	}
	free(r);
	return status;
}

/* Says what is wrong with the bad row, if there is one. */
static enum qrt_status diagnose(const struct qrt_encode_call *call)
{
	struct piece_buffers buffers;
	size_t row = call->bad_row;

	if (row == SIZE_MAX)
		return QRT_OK;
	for (size_t at = 0; at < call->width; at += PIECE) {
		struct qrt_reals piece = read_piece(call, row, at, call->width, 1, &buffers);

		for (size_t i = 0; i < piece.count; i++) {
			double value = qrt_real_at(&piece, i);

			if (!isfinite(value))
				return qrt_fail_not_finite(call, row, at + i, value);
		}
	}
	return qrt_fail(QRT_ERR_ARGUMENT,
			"row %" PRIu64 " has zero norm, so it has no amplitude encoding",
			call->first_row + row);
}

enum qrt_status qrt_measure_norms(struct qrt_encode_call *call)
{
	enum qrt_status status;

	call->norms = calloc(call->rows, sizeof(*call->norms));
	if (!call->norms)
		return qrt_fail_memory(call->rows * sizeof(*call->norms));
	if (call->width > CHUNK)
		status = measure_long_rows(call);
	else
		status = qrt_parallel(howmany(call->rows, qrt_rows_per_task(call->width)),
				      measure_short_rows, call);
	return status ? status : diagnose(call);
}

size_t qrt_scale_chunk(const struct qrt_encode_call *call, const struct qrt_chunk *chunk,
		       struct qrt_norm norm)
{
	size_t end = MIN(chunk->first + CHUNK, call->width);

	for (size_t at = chunk->first; at < end; at += PIECE) {
		struct qrt_reals piece =
			read_piece(call, chunk->row, at, end, norm.prescale, chunk->scratch);

		call->kernels->scale(qrt_amplitudes_at(chunk->dst, at - chunk->first), &piece,
				     norm.factor);
	}
	return MAX(end, chunk->first) - chunk->first;
}

static void write_chunk(struct qrt_encode_call *call, const struct qrt_chunk *chunk)
{
	struct qrt_norm norm = call->norms ? call->norms[chunk->row] :
					     measure_short_row(call, chunk->row, chunk->scratch);
	size_t filled = qrt_scale_chunk(call, chunk, norm);
	size_t padding = ((size_t)1 << chunk->bits) - filled;

	if (padding)
		call->kernels->zero(qrt_amplitudes_at(chunk->dst, filled), padding);
}

/* Many small states at once. The few rows that need more care are then written again. */
static void write_small_states(void *arg, size_t task, void *scratch)
{
	struct qrt_encode_call *call = arg;
	struct qrt_chunk chunk = { .bits = call->encoder.qubits, .scratch = scratch };
	size_t per_task = CHUNK >> chunk.bits, end = MIN((task + 1) * per_task, call->rows);
	struct qrt_reals first = { NULL, call->feature_type == QRT_FLOAT64, call->width, 1,
				   call->features.stride[0] * (ptrdiff_t)call->feature_size };

	for (size_t row = task * per_task; row < end; row += QRT_SHORT_ROWS) {
		size_t count = MIN(QRT_SHORT_ROWS, end - row);
		double sums[QRT_SHORT_ROWS];

		first.data = qrt_plane_at(call->features, row, 0, call->feature_size).data;
		call->kernels->normalize(qrt_amplitudes_at(call->states, row << chunk.bits),
					 (size_t)1 << chunk.bits, &first, count, sums);
		for (size_t i = 0; i < count; i++) {
			if (sums[i] >= SUM_MIN && sums[i] <= SUM_MAX)
				continue;
			call->kernels->finish();
			chunk.row = row + i;
			chunk.dst = qrt_amplitudes_at(call->states, chunk.row << chunk.bits);
			write_chunk(call, &chunk);
		}
	}
	call->kernels->finish();
}

static bool has_small_states(const struct qrt_encode_call *call)
{
	return call->kernels->normalize && !call->norms && call->features.stride[1] == 1 &&
	       call->encoder.qubits >= MIN_SMALL_QUBITS &&
	       call->encoder.qubits <= MAX_SMALL_QUBITS &&
	       (call->feature_type == QRT_FLOAT32 || call->feature_type == QRT_FLOAT64);
}

enum qrt_status qrt_encode_amplitude(struct qrt_encode_call *call)
{
	enum qrt_status status =
		has_small_states(call) ?
			qrt_parallel(howmany(call->rows, CHUNK >> call->encoder.qubits),
				     write_small_states, call) :
			qrt_each_chunk(call, write_chunk);

	return status ? status : diagnose(call);
}
