/* SPDX-License-Identifier: MIT */
/*
 * The cast kernels that C's own conversions can express. Each version of the family includes them,
 * and the compiler vectorises them for its instruction set.
 */
#ifndef QRT_KERNELS_CAST_LOOPS_H
#define QRT_KERNELS_CAST_LOOPS_H

#include <float.h>

#include "kernels/bf16.h"
#include "kernels/cast.h"

/* NOLINTBEGIN(bugprone-branch-clone): the check cannot see into OpenMP loops. */

#define SIMD _Pragma("omp simd")
#define SIMD_COUNTING _Pragma("omp simd reduction(+ : overflow, nan)")

/* dst[i] = @result for each @x of @type in src. */
#define MAP(type, result)                                \
	do {                                             \
		SIMD                                     \
		for (size_t i = 0; i < count; i++) {     \
			type x = ((const type *)src)[i]; \
                                                         \
			dst[i] = (result);               \
		}                                        \
	} while (0)

/* Rounds to odd at bit 11 if @large, so that a double holds the value. */
static ALWAYS_INLINE uint64_t shorten(uint64_t x, bool large)
{
	return large ? (x | ((x & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff) : x;
}

static void to_double(const struct qrt_cast *cast, double *dst, const void *src, size_t count)
{
	const uint64_t exact = UINT64_C(1) << 53, large = cast->to == QRT_FLOAT64 ? 0 : -exact;

	switch (cast->from) {
	case QRT_INT32:
		MAP(int32_t, x);
		break;
	case QRT_UINT32:
		MAP(uint32_t, x);
		break;
	case QRT_INT64:
		MAP(int64_t, (double)(int64_t)shorten(x, (x < 0 ? ~x : x) & large));
		break;
	case QRT_UINT64:
		MAP(uint64_t, (double)shorten(x, x & large));
		break;
	default:
		MAP(float, x);
	}
}

/* @end is the first whole number above the range; @max itself may be no double. */
#define ROUND_TO_INTEGERS(type, min, max, end)                                   \
	do {                                                                     \
		SIMD_COUNTING                                                    \
		for (size_t i = 0; i < count; i++) {                             \
			double x = rint(src[i]);                                 \
			bool low = x < (min), high = x >= (end), bad = isnan(x); \
			type whole = (type)((low | high | bad) ? 0 : x);         \
                                                                                 \
			((type *)dst)[i] = low ? (min) : high ? (max) : whole;   \
			overflow += low | high;                                  \
			nan += bad;                                              \
		}                                                                \
	} while (0)

/* @end is the least magnitude that rounds beyond @max. */
#define ROUND_TO_FLOATS(type, max, end)                                                   \
	do {                                                                              \
		const double limit = cast->saturate ? (max) : INFINITY;                   \
		const double kept = cast->saturate ? 0 : INFINITY;                        \
                                                                                          \
		SIMD_COUNTING                                                             \
		for (size_t i = 0; i < count; i++) {                                      \
			double x = src[i], size = fabs(x);                                \
                                                                                          \
			((type *)dst)[i] = (type)(size > limit ? copysign(limit, x) : x); \
			overflow += (size >= (end)) & (size != kept);                     \
			nan += !!isnan(x);                                                \
		}                                                                         \
	} while (0)

static void from_double(struct qrt_cast *cast, void *dst, const double *src, size_t count)
{
	uint64_t overflow = 0, nan = 0;

	switch (cast->to) {
	case QRT_INT32:
		ROUND_TO_INTEGERS(int32_t, INT32_MIN, INT32_MAX, 0x1p31);
		break;
	case QRT_UINT32:
		ROUND_TO_INTEGERS(uint32_t, 0, UINT32_MAX, 0x1p32);
		break;
	case QRT_INT64:
		ROUND_TO_INTEGERS(int64_t, INT64_MIN, INT64_MAX, 0x1p63);
		break;
	case QRT_UINT64:
		ROUND_TO_INTEGERS(uint64_t, 0, UINT64_MAX, 0x1p64);
		break;
	case QRT_FLOAT32:
		ROUND_TO_FLOATS(float, FLT_MAX, 0x1.ffffffp127);
		break;
	default:
		ROUND_TO_FLOATS(double, DBL_MAX, INFINITY);
	}
	cast->overflow += overflow;
	cast->nan += nan;
}

static void round_to_odd(float *dst, const double *src, size_t count)
{
	SIMD
	for (size_t i = 0; i < count; i++) {
		union {
			float value;
			uint32_t bits;
		} nearest = { (float)src[i] };
		double size = fabs(src[i]), rounded = fabs((double)nearest.value);

		nearest.bits = (nearest.bits - (rounded > size)) | (rounded != size);
		dst[i] = nearest.value;
	}
}

/* A uint64 keeps its bits. */
static void load_integers(enum qrt_dtype from, int64_t *dst, const void *src, size_t count)
{
	switch (from) {
	case QRT_INT8:
		MAP(int8_t, (int64_t)x);
		break;
	case QRT_UINT8:
		MAP(uint8_t, x);
		break;
	case QRT_INT16:
		MAP(int16_t, x);
		break;
	case QRT_UINT16:
		MAP(uint16_t, x);
		break;
	case QRT_INT32:
		MAP(int32_t, x);
		break;
	case QRT_UINT32:
		MAP(uint32_t, x);
		break;
	default:
		MAP(int64_t, x);
	}
}

static void store_integers(size_t size, void *out, const int64_t *src, size_t count)
{
	if (size == 1) {
		uint8_t *dst = out;

		MAP(int64_t, x);
	} else if (size == 2) {
		uint16_t *dst = out;

		MAP(int64_t, x);
	} else if (size == 4) {
		uint32_t *dst = out;

		MAP(int64_t, x);
	} else {
		memcpy(out, src, count * size);
	}
}

static void integers(struct qrt_cast *cast, void *dst, const void *src, size_t count,
		     int64_t *buffer)
{
	const struct qrt_type *from = qrt_type(cast->from), *to = qrt_type(cast->to);
	/* The range that both types hold. Flipping the top bit orders unsigned values as signed. */
	const uint64_t flip = qrt_type_is_signed(from) ? 0 : UINT64_C(1) << 63;
	const uint64_t max = MIN(qrt_type_max_code(from), qrt_type_max_code(to));
	const uint64_t min = qrt_type_is_signed(from) && qrt_type_is_signed(to) ? ~max : 0;
	const int64_t low = (int64_t)(min ^ flip), high = (int64_t)(max ^ flip);
	const int64_t saturate = -(int64_t)cast->saturate;
	uint64_t overflow = 0;

	load_integers(cast->from, buffer, src, count);
#pragma omp simd reduction(+ : overflow)
	for (size_t i = 0; i < count; i++) {
		int64_t x = (int64_t)(buffer[i] ^ flip), raised = MAX(x, low);
		int64_t clamped = MIN(raised, high);

		overflow += clamped != x;
		buffer[i] ^= (clamped ^ x) & saturate;
	}
	store_integers(to->size, dst, buffer, count);
	cast->overflow += overflow;
}

static void pack_nibbles(uint8_t *dst, const uint8_t *src, size_t count)
{
	SIMD
	for (size_t i = 0; i < count / 2; i++)
		dst[i] = src[2 * i] | src[2 * i + 1] << 4;
}

static void unpack_nibbles(uint8_t *dst, const uint8_t *src, size_t count)
{
	SIMD
	for (size_t i = 0; i < count / 2; i++) {
		dst[2 * i] = src[i] & 0xf;
		dst[2 * i + 1] = src[i] >> 4;
	}
}

/* NOLINTEND(bugprone-branch-clone) */

#define CAST_LOOPS                                                                        \
	.to_double = to_double, .from_double = from_double, .round_to_odd = round_to_odd, \
	.integers = integers, .pack_nibbles = pack_nibbles, .unpack_nibbles = unpack_nibbles

#endif /* QRT_KERNELS_CAST_LOOPS_H */
