// SPDX-License-Identifier: MIT
/*
 * The iqp encoding: phases, and then a Hadamard transform.
 *
 * Setting bit k of y adds x_k + sum(w_ik y_i) to t(y). As a factor that is a product state of the
 * bits below k, so the phases double in number with one outer product and no trigonometry. Angles
 * are never added, only their unit numbers multiplied, which keeps large ones accurate.
 */
#include <math.h>

#include "core/threads.h"
#include "ops/encode/call.h"

/* Columns that one task transforms across chunks. */
#define STRIP (CHUNK >> QRT_BUTTERFLY_BITS)
/* With this many rows, whole states are tasks enough to keep the threads busy. */
#define ROWS_TO_SHARE 8

/* exp(i w_ik), for i below k. */
static struct qrt_complex coupling(const double *x, size_t qubits, size_t i, size_t k)
{
	return qrt_unit_complex(x[qubits + i * (2 * qubits - i - 1) / 2 + (k - i - 1)]);
}

/* What setting bit @k multiplies the phase of @y by, where @y has only higher bits. */
static struct qrt_complex step(const double *x, size_t qubits, size_t k, size_t y)
{
	struct qrt_complex factor = qrt_unit_complex(x[k]);

	for (size_t j = k + 1; j < qubits; j++)
		if (y >> j & 1)
			factor = qrt_complex_mul(factor, coupling(x, qubits, k, j));
	return factor;
}

void qrt_iqp_phases(struct qrt_encode_call *call, const struct qrt_chunk *chunk)
{
	const double *x = qrt_encode_row(call, chunk->row);
	unsigned int qubits = call->encoder.qubits;
	struct qrt_complex first = { ldexp(1, -(int)qubits), 0 };
	struct qrt_amplitudes dst = { .data = chunk->dst.data, .wide = chunk->dst.wide };
	struct qrt_qubit below[CHUNK_BITS];

	for (unsigned int k = chunk->bits; k < qubits; k++)
		if (chunk->first >> k & 1)
			first = qrt_complex_mul(first, step(x, qubits, k, chunk->first));
	qrt_amplitude_set(dst, 0, first);

	for (unsigned int k = 0; k < chunk->bits; k++) {
		for (unsigned int i = 0; i < k; i++)
			below[i] = (struct qrt_qubit){ { 1, 0 }, coupling(x, qubits, i, k) };
		qrt_product_halves(chunk->scratch, below, k, step(x, qubits, k, chunk->first));
		call->kernels->outer(qrt_amplitudes_at(dst, (size_t)1 << k), chunk->scratch,
				     dst.data);
	}
}

static void write_chunk(struct qrt_encode_call *call, const struct qrt_chunk *chunk)
{
	qrt_iqp_phases(call, chunk);
	call->kernels->hadamard(chunk->dst, chunk->bits);
}

/* The transform along @bits bits of the index, from bit @done up. */
struct pass {
	struct qrt_amplitudes states;
	unsigned int done, bits;
};

static void transform_strip(void *arg, size_t task, void *scratch __attribute__((unused)))
{
	const struct pass *pass = arg;
	size_t stride = (size_t)1 << pass->done, column = task * STRIP;
	size_t first = (column / stride * stride << pass->bits) + column % stride;

	qrt_encode_kernels()->butterflies(qrt_amplitudes_at(pass->states, first), pass->bits,
					  stride, STRIP);
}

static enum qrt_status write_in_passes(struct qrt_encode_call *call)
{
	enum qrt_status status = qrt_each_chunk(call, write_chunk);
	struct pass pass = { .states = call->states, .done = CHUNK_BITS };
	unsigned int qubits = call->encoder.qubits;

	for (; pass.done < qubits && !status; pass.done += pass.bits) {
		pass.bits = MIN(qubits - pass.done, QRT_BUTTERFLY_BITS);
		status = qrt_parallel((call->rows << (qubits - pass.bits)) / STRIP, transform_strip,
				      &pass);
	}
	return status;
}

/* The same steps for one state of a few chunks, which then stays in the cache between them. */
static void write_state(void *arg, size_t row, void *scratch)
{
	struct qrt_encode_call *call = arg;
	unsigned int qubits = call->encoder.qubits;
	struct qrt_amplitudes state = qrt_amplitudes_at(call->states, row << qubits);
	struct qrt_chunk chunk = { .row = row, .bits = CHUNK_BITS, .scratch = scratch };

	for (; !(chunk.first >> qubits); chunk.first += CHUNK) {
		chunk.dst = qrt_amplitudes_at(state, chunk.first);
		write_chunk(call, &chunk);
	}
	call->kernels->butterflies(state, qubits - CHUNK_BITS, CHUNK, CHUNK);
}

enum qrt_status qrt_encode_iqp(struct qrt_encode_call *call)
{
	unsigned int qubits = call->encoder.qubits;

	if (qubits > CHUNK_BITS && qubits <= CHUNK_BITS + QRT_BUTTERFLY_BITS &&
	    call->rows >= ROWS_TO_SHARE)
		return qrt_parallel(call->rows, write_state, call);
	return write_in_passes(call);
}
