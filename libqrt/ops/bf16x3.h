/* SPDX-License-Identifier: MIT */
/*
 * Products of float32 and complex64 matrices, to nearly their own precision, on a bfloat16 device.
 *
 * The host splits each factor into three bfloat16 parts and lays them side by side along the
 * depth, so that one MATVEC sums the six largest of the nine partial products. A complex product
 * is a real one with twice the depth and twice the columns.
 *
 *	qrt_recording_begin(&rec, context);
 *	product.out = qrt_record_write(&rec, result);
 *	qrt_bf16x3_begin(&x3, &rec);
 *	qrt_bf16x3_multiply(&x3, &product);	(any number of times)
 *	return qrt_recording_end(&rec);
 *
 * Products share a job until their parts fill QRT_BF16X3_SCRATCH bytes. A sum's error is a few
 * times 1e-7 of the sum of its terms' magnitudes, over the whole range of float32. Terms that are
 * all alike are the worst case, and stay within 1e-5 for up to 65536 real ones. A result that
 * depends on an infinity or a NaN is not finite, but may be NaN where float32 gives infinity.
 * The thread's rounding setting does not apply.
 */
#ifndef QRT_OPS_BF16X3_H
#define QRT_OPS_BF16X3_H

#include "device/recording.h"

#define QRT_BF16X3_SCRATCH ((size_t)8 << 20)

struct qrt_factor {
	struct qrt_plane plane; /* any host memory; strides count float32 or complex64 elements */
	bool is_complex;
	bool conjugate;
	/* Rounds each value to one bfloat16, which halves the work. Exact for such values as +-1. */
	bool rounded;
};

/* out[r][c] = scale * sum(a[r][k] * b[c][k]), with k below depth. */
struct qrt_bf16x3_product {
	size_t rows, cols, depth;
	struct qrt_factor a, b;
	float scale;
	/*
	 * Float32. A complex one is given as its real parts, as qrt_record_write() gives it, and is
	 * fastest when its rows are dense: with a column stride of 2.
	 */
	struct qrt_matrix out;
	bool complex_out; /* must be set if a factor is complex */
	bool accumulate; /* adds to what an earlier product of the recording left in out */
};

struct qrt_bf16x3 {
	struct qrt_recording *rec;
	struct qrt_matrix scratch;
	size_t used; /* elements of it that commands may still have to read */
};

/* The scaling depends on the factors' values, so this fails if @rec keeps its steps. */
void qrt_bf16x3_begin(struct qrt_bf16x3 *x3, struct qrt_recording *rec);

/*
 * Emits a product of any size, and may flush the recording. A failure sticks to the recording.
 *
 * The host reads the factors during the call, and they may be reused after it. They must not
 * overlap the output. If the device computed one, let it write to the recording's scratch memory,
 * and flush before this call.
 */
void qrt_bf16x3_multiply(struct qrt_bf16x3 *x3, const struct qrt_bf16x3_product *product);

#endif /* QRT_OPS_BF16X3_H */
