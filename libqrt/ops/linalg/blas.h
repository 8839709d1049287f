/* SPDX-License-Identifier: MIT */
/* The system's CBLAS, loaded on first use, and called on one thread at a time for each product. */
#ifndef QRT_OPS_LINALG_BLAS_H
#define QRT_OPS_LINALG_BLAS_H

#include <qrt/linalg.h>

/*
 * Each call between these two stays on its caller's thread. Pairs may overlap, on any threads.
 * *@threads is how many will call at once, and is lowered if there is memory only for fewer.
 */
enum qrt_status qrt_blas_begin(unsigned int *threads);
void qrt_blas_end(unsigned int threads);

enum qrt_status qrt_blas_load(void);

/* A row-major matrix, or the transpose of one. */
struct qrt_blas_matrix {
	void *data;
	int stride;
	bool transposed, conjugate;
};

/* Once loaded. Conjugating without transposing is OpenBLAS's extension. */
bool qrt_blas_takes(const struct qrt_blas_matrix *matrix);

/* out is @rows by @cols, and neither transposed nor conjugated. */
struct qrt_blas_call {
	enum qrt_dtype dtype;
	int rows, cols;
	struct qrt_scalar alpha;
	struct qrt_blas_matrix out;
};

/* out = alpha * a @ b, or with @add out += that. */
void qrt_blas_gemm(const struct qrt_blas_call *call, const struct qrt_blas_matrix *a,
		   const struct qrt_blas_matrix *b, int depth, bool add);

/* For one row: out += alpha * b @ x, where the elements of @x are @step apart. */
void qrt_blas_gemv(const struct qrt_blas_call *call, const struct qrt_blas_matrix *b, const void *x,
		   int step, int depth);

/* A square factor, on the left or the right. */
struct qrt_blas_square {
	struct qrt_blas_matrix matrix;
	bool left, upper, unit, hermitian; /* upper speaks of the factor, after any transposing */
	bool vector; /* out is one row, and the factor multiplies that as a column, from the left */
};

/* Multiplies out by alpha and a triangular matrix, in place. For a vector, alpha must be 1. */
void qrt_blas_trmm(const struct qrt_blas_call *call, const struct qrt_blas_square *square);

/*
 * out = alpha times the product of @other, which is as plain as out, and a symmetric or Hermitian
 * matrix. The first cannot be conjugated, and the second is exactly if it is transposed.
 * A vector out must hold zeros.
 */
void qrt_blas_symm(const struct qrt_blas_call *call, const struct qrt_blas_square *square,
		   const struct qrt_blas_matrix *other);

#endif /* QRT_OPS_LINALG_BLAS_H */
