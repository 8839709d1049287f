// SPDX-License-Identifier: MIT
/* Shares a batch of states out among threads. */
#include "core/threads.h"
#include "ops/encode/call.h"

/* A row's sines and cosines cost about as much as writing this many amplitudes. */
#define ROW_COST 256

struct sweep {
	struct qrt_encode_call *call;
	qrt_chunk_fn *fn;
	size_t rows_per_task, chunks_per_row;
};

size_t qrt_rows_per_task(size_t row_length)
{
	return MAX(CHUNK / MAX(row_length, ROW_COST), 1);
}

static void sweep_task(void *arg, size_t task, void *scratch)
{
	const struct sweep *s = arg;
	unsigned int qubits = s->call->encoder.qubits;
	struct qrt_chunk chunk = {
		.row = task / s->chunks_per_row * s->rows_per_task,
		.first = task % s->chunks_per_row * CHUNK,
		.bits = MIN(qubits, CHUNK_BITS),
		.scratch = scratch,
	};
	size_t end = MIN(chunk.row + s->rows_per_task, s->call->rows);

	for (; chunk.row < end; chunk.row++) {
		chunk.dst = qrt_amplitudes_at(s->call->states, (chunk.row << qubits) + chunk.first);
		s->fn(s->call, &chunk);
	}
	s->call->kernels->finish();
}

enum qrt_status qrt_each_chunk(struct qrt_encode_call *call, qrt_chunk_fn *fn)
{
	size_t length = (size_t)1 << call->encoder.qubits;
	struct sweep s = { call, fn, qrt_rows_per_task(length), howmany(length, CHUNK) };

	return qrt_parallel(howmany(call->rows, s.rows_per_task) * s.chunks_per_row, sweep_task,
			    &s);
}
