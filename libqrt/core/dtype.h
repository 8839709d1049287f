/* SPDX-License-Identifier: MIT */
/* The one table of element types. */
#ifndef QRT_CORE_DTYPE_H
#define QRT_CORE_DTYPE_H

#include <qrt/dtype.h>

#include "core/util.h"

#define QRT_PACKED_LANES 4

enum qrt_kind {
	QRT_KIND_BOOL,
	QRT_KIND_INT,
	QRT_KIND_UINT,
	QRT_KIND_FIXED,
	QRT_KIND_FLOAT,
	QRT_KIND_COMPLEX,
};

/* What a float does with its highest codes. */
enum qrt_specials {
	QRT_SPECIALS_NONE,
	QRT_SPECIALS_NAN, /* the very highest is NaN */
	QRT_SPECIALS_IEEE, /* the highest exponent holds infinity and the NaNs */
};

struct qrt_type {
	const char *name;
	enum qrt_kind kind;
	uint8_t size; /* of an element */
	uint8_t bits; /* that one value is stored in */
	uint8_t dlpack_code;
	uint8_t exponent_bits;
	uint8_t fraction_bits;
	enum qrt_specials specials;
	const char *alias;
	enum qrt_dtype lane; /* nonzero if the type is packed */
};

/* NULL for an unknown type. */
const struct qrt_type *qrt_type(enum qrt_dtype dtype);

/* Fails unless the argument called @name is of a known type that is not complex. */
enum qrt_status qrt_dtype_expect_real(enum qrt_dtype dtype, const char *name);

static inline bool qrt_type_is_signed(const struct qrt_type *t)
{
	/* A float with no fraction is a scale: a power of two, with no sign and no zero. */
	return t->kind == QRT_KIND_INT || t->fraction_bits;
}

static inline uint32_t qrt_type_bias(const struct qrt_type *t)
{
	return t->exponent_bits ? (1u << (t->exponent_bits - 1)) - 1 : 0;
}

/* The code of the largest finite value, without the clear bits that pad a float to 32. */
static inline uint64_t qrt_type_max_code(const struct qrt_type *t)
{
	uint64_t highest = (UINT64_C(1) << (t->exponent_bits + t->fraction_bits)) - 1;

	if (!t->exponent_bits)
		return t->kind == QRT_KIND_BOOL ?
			       1 :
			       UINT64_MAX >> (64 - t->bits + qrt_type_is_signed(t));
	if (t->specials == QRT_SPECIALS_IEEE)
		return highest - (UINT64_C(1) << t->fraction_bits);
	return highest - (t->specials == QRT_SPECIALS_NAN);
}

#endif /* QRT_CORE_DTYPE_H */
