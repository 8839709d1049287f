/* SPDX-License-Identifier: MIT */
/* The `out` convention of <qrt/tensor.h>, in one place. */
#ifndef QRT_CORE_RESULT_H
#define QRT_CORE_RESULT_H

#include "core/tensor.h"

#define QRT_MAX_INPUTS 6

struct qrt_result {
	struct qrt_tensor **out; /* the caller's argument */
	struct qrt_pool *pool; /* where new memory comes from */
	const struct qrt_tensor *inputs[QRT_MAX_INPUTS]; /* any may be NULL */
	struct qrt_tensor *tensor; /* set by begin: what the op writes */
};

/*
 * Gives the op a tensor that is dense and overlaps no input: the caller's own if that qualifies,
 * and otherwise a new one.
 */
enum qrt_status qrt_result_begin(struct qrt_result *result, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape);

/* Only the checks of @out that begin makes, for an op whose result may also go to a GPU. */
enum qrt_status qrt_result_check(struct qrt_tensor *const *out, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape);

/* After a begin that succeeded: hands the result over if @status is QRT_OK, or else drops it. */
enum qrt_status qrt_result_end(struct qrt_result *result, enum qrt_status status);

/* A reference to @tensor if it is dense, or else a dense copy from @pool. */
enum qrt_status qrt_tensor_densify(struct qrt_pool *pool, const struct qrt_tensor *tensor,
				   struct qrt_tensor **dense);

#endif /* QRT_CORE_RESULT_H */
