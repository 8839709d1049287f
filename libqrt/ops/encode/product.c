// SPDX-License-Identifier: MIT
/* States without entanglement, each of which is the outer product of two small halves. */
#include <math.h>

#include "ops/encode/call.h"

/* A low half of this many qubits fills any vector. */
#define MIN_LOW_BITS 3

struct qrt_complex qrt_unit_complex(double angle)
{
	struct qrt_complex unit;

	sincos(angle, &unit.im, &unit.re);
	return unit;
}

static struct qrt_qubit make_qubit(enum qrt_encoding encoding, double x)
{
	struct qrt_complex e = qrt_unit_complex(x);

	if (encoding == QRT_ENCODING_ANGLE)
		return (struct qrt_qubit){ { e.re, 0 }, { e.im, 0 } };
	if (encoding == QRT_ENCODING_PHASE)
		return (struct qrt_qubit){ { M_SQRT1_2, 0 },
					   { e.re * M_SQRT1_2, e.im * M_SQRT1_2 } };
	return (struct qrt_qubit){ { (1 + e.re) / 2, e.im / 2 }, { (1 - e.re) / 2, -e.im / 2 } };
}

/* Fills @table with the 2^@count amplitudes of @qubits, times @factor. */
static void expand(struct qrt_complex *table, const struct qrt_qubit *qubits, unsigned int count,
		   struct qrt_complex factor)
{
	table[0] = factor;
	for (size_t k = 0, done = 1; k < count; k++, done *= 2) {
		struct qrt_qubit qubit = qubits[k];

		for (size_t i = 0; i < done; i++) {
			table[done + i] = qrt_complex_mul(table[i], qubit.one);
			table[i] = qrt_complex_mul(table[i], qubit.zero);
		}
	}
}

void qrt_product_halves(struct qrt_halves *halves, const struct qrt_qubit *qubits,
			unsigned int count, struct qrt_complex factor)
{
	halves->low_bits = MAX((count + 1) / 2, MIN(count, MIN_LOW_BITS));
	halves->high_bits = count - halves->low_bits;
	expand(halves->low, qubits, halves->low_bits, (struct qrt_complex){ 1, 0 });
	expand(halves->high, qubits + halves->low_bits, halves->high_bits, factor);
}

void qrt_product_split(const struct qrt_encode_call *call, const struct qrt_chunk *chunk,
		       struct qrt_halves *halves)
{
	const double *x = qrt_encode_row(call, chunk->row);
	struct qrt_qubit qubits[CHUNK_BITS];
	struct qrt_complex factor = { 1, 0 };

	for (unsigned int k = 0; k < chunk->bits; k++)
		qubits[k] = make_qubit(call->encoder.encoding, x[k]);
	for (unsigned int k = chunk->bits; k < call->encoder.qubits; k++) {
		struct qrt_qubit fixed = make_qubit(call->encoder.encoding, x[k]);

		factor = qrt_complex_mul(factor, chunk->first >> k & 1 ? fixed.one : fixed.zero);
	}
	qrt_product_halves(halves, qubits, chunk->bits, factor);
}

static void write_product(struct qrt_encode_call *call, const struct qrt_chunk *chunk)
{
	qrt_product_split(call, chunk, chunk->scratch);
	call->kernels->outer(chunk->dst, chunk->scratch, NULL);
}

enum qrt_status qrt_encode_product(struct qrt_encode_call *call)
{
	return qrt_each_chunk(call, write_product);
}
