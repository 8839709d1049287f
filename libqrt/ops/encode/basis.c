// SPDX-License-Identifier: MIT
/* The basis encoding: zeros, written without regard to where states end, and then the ones. */
#include "core/threads.h"
#include "ops/encode/job.h"

static void write_span(void *arg, size_t task, void *scratch __attribute__((unused)))
{
	const struct qrt_encode_job *job = arg;
	unsigned int qubits = job->encoder.qubits;
	size_t first = task * CHUNK, end = MIN(first + CHUNK, job->rows << qubits);

	job->kernels->zero(qrt_amplitudes_at(job->states, first), end - first);
	job->kernels->finish();
	for (size_t row = first >> qubits; row << qubits < end; row++) {
		size_t index = (row << qubits) + (size_t)*qrt_job_row(job, row);

		if (index >= first && index < end)
			qrt_amplitude_set(job->states, index, (struct qrt_complex){ 1, 0 });
	}
}

enum qrt_status qrt_encode_basis(struct qrt_encode_job *job)
{
	return qrt_parallel(howmany(job->rows << job->encoder.qubits, CHUNK), write_span, job);
}
