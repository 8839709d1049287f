/* SPDX-License-Identifier: MIT */
/* Quantum encodings: each row of real features becomes the state vector of some qubits. */
#ifndef QRT_ENCODE_H
#define QRT_ENCODE_H

#include <qrt/context.h>

#define QRT_MAX_QUBITS 30

/*
 * The amplitude at index b, for n qubits and N = 2^n. Bit k of b is b_k, so qubit 0 is the least
 * significant. The iqp state is H, P(x_k), CP(w_ij), H; the w follow the x in a row, in the order
 * (0,1), (0,2), ..., (1,2), ...
 */
enum qrt_encoding {
	QRT_ENCODING_AMPLITUDE = 0, /* 1 to N values: x_b / |x|, padded with zeros */
	QRT_ENCODING_ANGLE = 1, /* n values: the product of (b_k ? sin x_k : cos x_k) */
	QRT_ENCODING_BASIS = 2, /* one integer: 1 at that index */
	QRT_ENCODING_PHASE = 3, /* n values: exp(i * sum(x_k * b_k)) / sqrt(N) */
	QRT_ENCODING_IQP_Z = 4, /* n values: iqp with every w zero */
	QRT_ENCODING_IQP = 5, /* n + n * (n - 1) / 2 values */
};

/* Returns an encoding's name, such as "iqp-z". Past the last encoding it returns NULL. */
QRT_API const char *qrt_encoding_get_name(enum qrt_encoding encoding);

/*
 * Finds the encoding that has this name, in any letter case. For any other text, the error message
 * lists the names.
 */
QRT_API enum qrt_status qrt_encoding_parse(const char *name, enum qrt_encoding *encoding);

struct qrt_encode_options {
	size_t size;
	uint32_t encoding; /* enum qrt_encoding */
	uint32_t dtype; /* QRT_COMPLEX64, the default, or on "host" or a GPU QRT_COMPLEX128 */
};

/*
 * Encodes rows of features as quantum state vectors. (batch, width) @features of any real type give
 * (batch, 2^@qubits) states, for up to QRT_MAX_QUBITS qubits. A vector is one sample, except for
 * the basis encoding, where it holds one index for each sample. With more than two axes, as in
 * (batch, height, width) images, each sample is flattened in row-major order.
 *
 * On "host" or a GPU each state is within a Euclidean distance of 1e-6 of its formula, or 1e-13 in
 * complex128. Other devices run commands, and come within 1e-5 if their arithmetic is exact. A GPU
 * takes features from anywhere, and a new result is in its own memory.
 *
 * A row cannot be encoded if it is not finite, if its norm is zero (amplitude), or if it is not a
 * valid index (basis). The status is then QRT_ERR_ARGUMENT, the message has the number of the first
 * such row, and the caller's *@out is untouched.
 */
QRT_API enum qrt_status qrt_encode(struct qrt_context *context, const struct qrt_tensor *features,
				   uint32_t qubits, const struct qrt_encode_options *options,
				   struct qrt_tensor **out);

/*
 * Computes the fidelity |<a_i|b_j>|^2 of each row of @a with each row of @b, or of @a again if @b
 * is NULL. Complex64 states give a float32 matrix, and complex128 states a float64 one. They are
 * not normalised first. The product runs on @context as in qrt_linalg_matmul(). The
 * matrix is in host memory.
 */
QRT_API enum qrt_status qrt_fidelity_kernel(struct qrt_context *context, const struct qrt_tensor *a,
					    const struct qrt_tensor *b, struct qrt_tensor **out);

#endif /* QRT_ENCODE_H */
