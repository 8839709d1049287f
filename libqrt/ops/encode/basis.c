// SPDX-License-Identifier: MIT
/* The basis encoding: zeros, written without regard to where states end, and then the ones. */
#include "core/threads.h"
#include "ops/encode/call.h"

static void write_span(void *arg, size_t task, void *scratch __attribute__((unused)))
{
	const struct qrt_encode_call *call = arg;
	unsigned int qubits = call->encoder.qubits;
	size_t first = task * CHUNK, end = MIN(first + CHUNK, call->rows << qubits);

	call->kernels->zero(qrt_amplitudes_at(call->states, first), end - first);
	call->kernels->finish();
	for (size_t row = first >> qubits; row << qubits < end; row++) {
		size_t index = (row << qubits) + (size_t)*qrt_encode_row(call, row);

		if (index >= first && index < end)
			qrt_amplitude_set(call->states, index, (struct qrt_complex){ 1, 0 });
	}
}

enum qrt_status qrt_encode_basis(struct qrt_encode_call *call)
{
	return qrt_parallel(howmany(call->rows << call->encoder.qubits, CHUNK), write_span, call);
}
