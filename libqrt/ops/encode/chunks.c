// SPDX-License-Identifier: MIT
/* Shares a batch of states out among threads. */
#include "core/threads.h"
#include "ops/encode/job.h"

/* A row's sines and cosines cost about as much as writing this many amplitudes. */
#define ROW_COST 256

struct sweep {
	struct qrt_encode_job *job;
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
	unsigned int qubits = s->job->encoder.qubits;
	struct qrt_chunk chunk = {
		.row = task / s->chunks_per_row * s->rows_per_task,
		.first = task % s->chunks_per_row * CHUNK,
		.bits = MIN(qubits, CHUNK_BITS),
		.scratch = scratch,
	};
	size_t end = MIN(chunk.row + s->rows_per_task, s->job->rows);

	for (; chunk.row < end; chunk.row++) {
		chunk.dst = qrt_amplitudes_at(s->job->states, (chunk.row << qubits) + chunk.first);
		s->fn(s->job, &chunk);
	}
	s->job->kernels->finish();
}

enum qrt_status qrt_each_chunk(struct qrt_encode_job *job, qrt_chunk_fn *fn)
{
	size_t length = (size_t)1 << job->encoder.qubits;
	struct sweep s = { job, fn, qrt_rows_per_task(length), howmany(length, CHUNK) };

	return qrt_parallel(howmany(job->rows, s.rows_per_task) * s.chunks_per_row, sweep_task, &s);
}
