/* SPDX-License-Identifier: MIT */
/* What the encodings' files share. */
#ifndef QRT_OPS_ENCODE_CALL_H
#define QRT_OPS_ENCODE_CALL_H

#include "core/plane.h"
#include "core/tensor.h"
#include "kernels/encode.h"
#include "ops/encode/encode.h"

/* A task writes about one chunk of amplitudes: several small states, or a part of a large one. */
#define CHUNK_BITS (2 * QRT_HALF_BITS)
#define CHUNK ((size_t)1 << CHUNK_BITS)

/* x / |x| is x * prescale * factor, which no double can make overflow. */
struct qrt_norm {
	double prescale, factor;
};

struct qrt_encode_call {
	struct qrt_encoder encoder;
	uint64_t first_row;
	size_t rows, width;
	struct qrt_plane features;
	enum qrt_dtype feature_type; /* dense float64, except for the amplitude encoding */
	size_t feature_size;
	const struct qrt_encode_kernels *kernels;
	struct qrt_norm *norms; /* if NULL, each row is measured as it is written */
	atomic_size_t bad_row; /* the first found to have no norm, or SIZE_MAX */
	struct qrt_amplitudes states;
};

/* The part of a state that starts at amplitude @first, and has 2^@bits of them. */
struct qrt_chunk {
	size_t row, first;
	unsigned int bits;
	struct qrt_amplitudes dst;
	void *scratch;
};

typedef void qrt_chunk_fn(struct qrt_encode_call *call, const struct qrt_chunk *chunk);

static inline const double *qrt_encode_row(const struct qrt_encode_call *call, size_t row)
{
	return (const double *)call->features.data + row * call->width;
}

/* encode.c: the host's checks of the values, and so its message about a bad row. */
enum qrt_status qrt_encode_diagnose(struct qrt_encode_call *call,
				    const struct qrt_tensor *features);

/* gpu.c: all of a call whose shape has been found. */
enum qrt_status qrt_encode_on_gpu(struct qrt_encode_call *call, const struct qrt_tensor *features,
				  struct qrt_tensor **out);

/* chunks.c: calls @fn, on several threads, for every chunk of every state. */
enum qrt_status qrt_each_chunk(struct qrt_encode_call *call, qrt_chunk_fn *fn);
size_t qrt_rows_per_task(size_t row_length);

/* rows.c */
enum qrt_status qrt_fail_not_finite(const struct qrt_encode_call *call, size_t row, size_t column,
				    double value);
enum qrt_status qrt_check_rows(const struct qrt_encode_call *call);

/* amplitude.c: its tasks need this much scratch memory. */
#define AMPLITUDE_SCRATCH ((size_t)32 << 10)
enum qrt_status qrt_measure_norms(struct qrt_encode_call *call);
/* Writes the chunk's values times @norm, and gives how many there are; the rest is padding. */
size_t qrt_scale_chunk(const struct qrt_encode_call *call, const struct qrt_chunk *chunk,
		       struct qrt_norm norm);
enum qrt_status qrt_encode_amplitude(struct qrt_encode_call *call);

/* product.c */
struct qrt_qubit {
	struct qrt_complex zero, one;
};

/* The state of up to CHUNK_BITS @qubits, times @factor. */
void qrt_product_halves(struct qrt_halves *halves, const struct qrt_qubit *qubits,
			unsigned int count, struct qrt_complex factor);
/* The same for a chunk of the angle, phase or iqp-z encoding. */
void qrt_product_split(const struct qrt_encode_call *call, const struct qrt_chunk *chunk,
		       struct qrt_halves *halves);
struct qrt_complex qrt_unit_complex(double angle);
enum qrt_status qrt_encode_product(struct qrt_encode_call *call);

/* basis.c */
enum qrt_status qrt_encode_basis(struct qrt_encode_call *call);

/* iqp.c: the first writes exp(i t(y)) / N, of which the state is the Hadamard transform. */
void qrt_iqp_phases(struct qrt_encode_call *call, const struct qrt_chunk *chunk);
enum qrt_status qrt_encode_iqp(struct qrt_encode_call *call);

/* lower.c: the same four as card commands, each of which qrt_encode_lowered() can run. */
struct qrt_lowering;

void qrt_lower_amplitude(struct qrt_lowering *l);
void qrt_lower_product(struct qrt_lowering *l);
void qrt_lower_basis(struct qrt_lowering *l);
void qrt_lower_iqp(struct qrt_lowering *l);
enum qrt_status qrt_encode_lowered(struct qrt_encode_call *call, const struct qrt_tensor *states,
				   void (*lower)(struct qrt_lowering *l));

#endif /* QRT_OPS_ENCODE_CALL_H */
