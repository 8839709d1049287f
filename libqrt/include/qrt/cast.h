/* SPDX-License-Identifier: MIT */
/* Conversions between element types, on the host. docs/dtypes.md gives the rules in full. */
#ifndef QRT_CAST_H
#define QRT_CAST_H

#include <qrt/tensor.h>

/* Overflow and infinity give the largest value of their sign. */
#define QRT_CAST_SATURATE (1u << 0)

struct qrt_cast_options {
	size_t size;
	uint64_t flags; /* QRT_CAST_* */
};

struct qrt_cast_report {
	size_t size;
	/* Values beyond the new type's range once rounded, except infinities that it can hold. */
	uint64_t overflow;
	/* Values that were NaN; for float8_e8m0fnu, also those that were zero or negative. */
	uint64_t nan;
};

/*
 * Converts between any two real types, rounding once, to nearest, with ties to even. Packing
 * divides the last axis by 4, and unpacking multiplies it. @options and @report may be NULL.
 *
 * Without QRT_CAST_SATURATE, a float that overflows becomes an infinity, or NaN in a type that has
 * none, and an integer converted to another wraps around. Every other overflow is always clamped.
 * NaN gives 0 in an integer, in sf16 and in float4.
 */
QRT_API enum qrt_status qrt_tensor_cast(const struct qrt_tensor *src, enum qrt_dtype to,
					const struct qrt_cast_options *options,
					struct qrt_cast_report *report, struct qrt_tensor **out);

/* How many neighbours along the last axis share a scale. A row's last block may be shorter. */
#define QRT_MX_BLOCK 32

/*
 * Quantises a real tensor in MX blocks, each of which has one scale. @to is float8_e4m3fn,
 * float8_e5m2 or float4_e2m1fn, packed or not. @scales is float8_e8m0fnu, with one value for each
 * QRT_MX_BLOCK elements along the last axis. Both results follow the rules for `out` in
 * <qrt/tensor.h>, and must not overlap each other.
 */
QRT_API enum qrt_status qrt_mx_quantize(const struct qrt_tensor *src, enum qrt_dtype to,
					struct qrt_tensor **elements, struct qrt_tensor **scales);

/*
 * Multiplies each element by its block's scale, and gives float32. @elements and @scales are as
 * qrt_mx_quantize() makes them.
 */
QRT_API enum qrt_status qrt_mx_dequantize(const struct qrt_tensor *elements,
					  const struct qrt_tensor *scales, struct qrt_tensor **out);

#endif /* QRT_CAST_H */
