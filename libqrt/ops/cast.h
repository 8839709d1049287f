/* SPDX-License-Identifier: MIT */
/* Casts of whole tensors, for other ops. kernels/cast.h converts a dense run. */
#ifndef QRT_OPS_CAST_H
#define QRT_OPS_CAST_H

#include <qrt/cast.h>

#include "core/tensor.h"

/* qrt_tensor_cast(), with a new result taken from @pool. */
enum qrt_status qrt_cast_into_pool(struct qrt_pool *pool, const struct qrt_tensor *src,
				   enum qrt_dtype to, const struct qrt_cast_options *options,
				   struct qrt_cast_report *report, struct qrt_tensor **out);

/* The shape of @src, the argument called @name, once it is cast to @to. */
enum qrt_status qrt_cast_shape(const struct qrt_tensor *src, const char *name, enum qrt_dtype to,
			       int64_t shape[QRT_MAX_RANK]);

#endif /* QRT_OPS_CAST_H */
