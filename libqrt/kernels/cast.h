/* SPDX-License-Identifier: MIT */
/*
 * Conversions of dense runs between real types.
 *
 * Types of up to 16 bits convert to and from float32, which holds them exactly, and wider ones to
 * and from float64. A step that is inexact but not the last rounds to odd, which keeps all that
 * the last step needs to round as if it had seen the source.
 */
#ifndef QRT_KERNELS_CAST_H
#define QRT_KERNELS_CAST_H

#include "core/dtype.h"
#include "kernels/dispatch.h"

/* How to convert, and the counts of struct qrt_cast_report, to which each call adds. */
struct qrt_cast {
	enum qrt_dtype from, to;
	bool saturate;
	bool stream; /* the output is too large for the cache, so may be written past it */
	uint64_t overflow, nan;
};

/*
 * Converts @count values, on the calling thread, which is in a task of qrt_parallel(). For a packed
 * type that is a multiple of 4. The types are real, and the runs do not overlap.
 */
void qrt_cast_run(struct qrt_cast *cast, void *dst, const void *src, size_t count);

/* The same, without saturation or counts. */
static inline void qrt_convert(void *dst, enum qrt_dtype to, const void *src, enum qrt_dtype from,
			       size_t count)
{
	qrt_cast_run(&(struct qrt_cast){ .from = from, .to = to }, dst, src, count);
}

/* The bytes that @count values take. */
static inline size_t qrt_values_size(enum qrt_dtype dtype, size_t count)
{
	const struct qrt_type *t = qrt_type(dtype);

	return (t->lane ? count / QRT_PACKED_LANES : count) * t->size;
}

/* The steps of qrt_cast_run(). Types are not packed, and @count is below 2^31. */
struct qrt_cast_kernels {
	/* From a type of up to 16 bits. */
	void (*widen)(struct qrt_cast *cast, float *dst, const void *src, size_t count);
	/* To a type of up to 16 bits, or to a float of 32. */
	void (*narrow)(struct qrt_cast *cast, void *dst, const float *src, size_t count);
	/* From a type of 32 or 64 bits; rounds to odd unless cast->to is float64. Counts nothing. */
	void (*to_double)(const struct qrt_cast *cast, double *dst, const void *src, size_t count);
	/* To float32, float64, or an integer of 32 or 64 bits. */
	void (*from_double)(struct qrt_cast *cast, void *dst, const double *src, size_t count);
	void (*round_to_odd)(float *dst, const double *src, size_t count);
	/* Between integers, with room for @count values in @buffer. */
	void (*integers)(struct qrt_cast *cast, void *dst, const void *src, size_t count,
			 int64_t *buffer);
	/* Between float4 codes in a byte each and in half a byte each. @count is even. */
	void (*pack_nibbles)(uint8_t *dst, const uint8_t *src, size_t count);
	void (*unpack_nibbles)(uint8_t *dst, const uint8_t *src, size_t count);
	/* Makes streamed output visible to other threads. NULL if nothing is ever streamed. */
	void (*end_stream)(void);
};

QRT_KERNEL_FAMILY(qrt_cast_kernels);

#endif /* QRT_KERNELS_CAST_H */
