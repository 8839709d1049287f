/* SPDX-License-Identifier: MIT */
/* sf16 arrays: where they are, and what is known of their values. */
#ifndef QRT_OPS_FIXED_ARRAY_H
#define QRT_OPS_FIXED_ARRAY_H

#include <qrt/fixed.h>

#include "core/trace.h"
#include "device/context.h"
#include "kernels/sf16.h"

#define QRT_FIXED_HOST "host"

/* Codes from @min to @max. They may lie beyond the limits until they are clamped. */
struct qrt_range {
	int64_t min, max;
};

#define QRT_ANY_CODE ((struct qrt_range){ INT16_MIN, INT16_MAX })

static inline struct qrt_range qrt_range_union(struct qrt_range a, struct qrt_range b)
{
	return (struct qrt_range){ MIN(a.min, b.min), MAX(a.max, b.max) };
}

struct qrt_fixed {
	struct qrt_tensor *codes; /* read-only, though whoever makes the array writes it */
	char device[QRT_NAME_SIZE];
	unsigned int generation; /* of the only process that may use it; 0 for any */
	struct qrt_range bounds; /* of every code in the span, gaps included; they may be loose */
	struct qrt_sf16_census *_Atomic census; /* NULL until the first survey */
};

static inline const struct qrt_tensor *qrt_fixed_codes_or_null(const struct qrt_fixed *array)
{
	return array ? array->codes : NULL;
}

/* QRT_TRACE_OP() for up to three arrays. */
#define QRT_TRACE_FIXED(...) \
	QRT_TRACE_OP_AS(#__VA_ARGS__, QRT_FIXED_CODES(__VA_ARGS__, NULL, NULL, NULL))
#define QRT_FIXED_CODES(a, b, c, ...) \
	qrt_fixed_codes_or_null(a), qrt_fixed_codes_or_null(b), qrt_fixed_codes_or_null(c)

/* An array on @context's device, or with NULL on the host, whose codes are still to be written. */
enum qrt_status qrt_fixed_alloc(struct qrt_context *context, size_t rank, const int64_t *shape,
				struct qrt_fixed **array);

/* Hands @array over if @status is QRT_OK, or else releases it. */
enum qrt_status qrt_fixed_deliver(struct qrt_fixed *array, enum qrt_status status,
				  struct qrt_fixed **result);

/* Fails unless the @count operands of @what exist and are on one device. */
enum qrt_status qrt_fixed_check(const char *what, const struct qrt_fixed *const arrays[],
				size_t count);

/* The context for work on @array: NULL if it is on the host, or else @given if that will do. */
enum qrt_status qrt_fixed_home(struct qrt_context *given, const char *what,
			       const struct qrt_fixed *array, struct qrt_context **home);

/* Whether one of the operands is large enough to send host work to a device. */
bool qrt_fixed_wants_offload(const struct qrt_fixed *const arrays[], size_t count);

/*
 * The operation "add", "sub", "mul", "div" or "fma". Each of @numbers that is not 0 stands in for
 * its entry of @in, and may lie beyond the range of sf16. The host computes the result.
 */
enum qrt_status qrt_fixed_with_numbers(struct qrt_context *context, const char *name,
				       const struct qrt_fixed *const in[3], const double numbers[3],
				       struct qrt_fixed **result, struct qrt_fixed_status *status);

/* The shape to which @tensors broadcast. */
enum qrt_status qrt_fixed_broadcast(const char *what, const struct qrt_tensor *const tensors[],
				    size_t count, size_t *rank, int64_t shape[QRT_MAX_RANK]);

/* The tightest range that is known without reading the codes. */
struct qrt_range qrt_fixed_range(const struct qrt_fixed *array);

/* Makes sure that array->census is there. Only the first call reads the codes. */
enum qrt_status qrt_fixed_survey(const struct qrt_fixed *array);

#endif /* QRT_OPS_FIXED_ARRAY_H */
