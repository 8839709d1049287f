// SPDX-License-Identifier: MIT
/* The cast rules for one value, written without branches so that any compiler can vectorise them. */
#include "kernels/cast_loops.h"
#include "kernels/f32.h"

/* A type's constants, as codes unless they say otherwise. */
struct rule {
	int32_t min, max;
	uint32_t sign; /* the bit */
	int drop; /* fraction bits that float32 has and this type lacks */
	int pad; /* clear bits below a code */
	int32_t rebias; /* float32's bias less ours, placed as an exponent */
	int32_t infinity; /* -1 if there is none */
	int32_t nan, overflow;
	float scale; /* a code's value over that of the integer or float32 with its bits */
};

struct events {
	uint32_t overflow, nan;
};

typedef float decode_fn(const struct rule *r, int32_t code);
typedef uint32_t encode_fn(const struct rule *r, float value, struct events *events);

static struct rule make_rule(const struct qrt_type *t, bool saturate)
{
	int32_t max = (int32_t)qrt_type_max_code(t),
		shortfall = F32_BIAS - (int32_t)qrt_type_bias(t);
	bool ieee = t->specials == QRT_SPECIALS_IEEE, finite = t->specials == QRT_SPECIALS_NONE;
	int drop = F32_FRACTION_BITS - t->fraction_bits;

	if (!t->exponent_bits)
		return (struct rule){ .min = qrt_type_is_signed(t) ? -max - 1 : 0,
				      .max = max,
				      .scale = ldexpf(1, -t->fraction_bits) };
	return (struct rule){
		.max = max,
		.sign = 1u << (t->exponent_bits + t->fraction_bits),
		.drop = drop,
		.pad = t->size == 4 ? drop : 0,
		.rebias = shortfall << F32_FRACTION_BITS,
		.infinity = ieee ? max + 1 : -1,
		.nan = finite ? 0 : max + 1 + (ieee ? (1 << t->fraction_bits) / 2 : 0),
		.overflow = max + !(saturate || finite),
		.scale = ldexpf(1, shortfall),
	};
}

static ALWAYS_INLINE float decode_bool(const struct rule *r, int32_t code)
{
	return (float)MIN(code, r->max);
}

static ALWAYS_INLINE float decode_fixed(const struct rule *r, int32_t code)
{
	int32_t wrapped = code + 2 * r->min;

	return (float)(code > r->max ? wrapped : code) * r->scale;
}

static ALWAYS_INLINE float decode_bfloat16(const struct rule *r, int32_t code)
{
	return f32_from_bits((uint32_t)code << r->drop);
}

static ALWAYS_INLINE float decode_scale(const struct rule *r, int32_t code)
{
	uint32_t bits = code ? (uint32_t)code << F32_FRACTION_BITS : f32_to_bits(0x1p-127f);

	return f32_from_bits(code > r->max ? F32_NAN : bits);
}

static ALWAYS_INLINE float decode_float(const struct rule *r, int32_t code)
{
	int32_t size = code & (int32_t)(r->sign - 1);
	uint32_t bits = f32_to_bits(f32_from_bits(size << r->drop) * r->scale);

	bits = size > r->max ? F32_NAN : bits;
	bits = size == r->infinity ? F32_INFINITY : bits;
	return f32_from_bits(bits | (code & r->sign ? F32_SIGN : 0));
}

static ALWAYS_INLINE uint32_t decode_all(decode_fn *decode, struct rule r, size_t size, float *dst,
					 const void *src, size_t count)
{
	uint32_t nan = 0;

#pragma omp simd reduction(+ : nan)
	for (size_t i = 0; i < count; i++) {
		dst[i] = decode(&r,
				size == 1 ? ((const uint8_t *)src)[i] : ((const uint16_t *)src)[i]);
		nan += !!isnan(dst[i]);
	}
	return nan;
}

static void widen(struct qrt_cast *cast, float *dst, const void *src, size_t count)
{
	const struct qrt_type *t = qrt_type(cast->from);
	struct rule r = make_rule(t, false);

	if (cast->from == QRT_BOOL)
		cast->nan += decode_all(decode_bool, r, 1, dst, src, count);
	else if (cast->from == QRT_BFLOAT16)
		cast->nan += decode_all(decode_bfloat16, r, 2, dst, src, count);
	else if (cast->from == QRT_FLOAT8_E8M0FNU)
		cast->nan += decode_all(decode_scale, r, 1, dst, src, count);
	else if (t->exponent_bits)
		cast->nan += t->size == 1 ? decode_all(decode_float, r, 1, dst, src, count) :
					    decode_all(decode_float, r, 2, dst, src, count);
	else
		cast->nan += t->size == 1 ? decode_all(decode_fixed, r, 1, dst, src, count) :
					    decode_all(decode_fixed, r, 2, dst, src, count);
}

/* rint() for a magnitude below 2^22: the sum has no room for a fraction. */
static ALWAYS_INLINE int32_t nearest_integer(float value)
{
	return (int32_t)(f32_to_bits(value + 0x1.8p23f) - f32_to_bits(0x1.8p23f));
}

static ALWAYS_INLINE uint32_t encode_bool(const struct rule *r, float value, struct events *events)
{
	events->nan = !!isnan(value);
	return r->max & -(value != 0);
}

static ALWAYS_INLINE uint32_t encode_fixed(const struct rule *r, float value, struct events *events)
{
	float scaled = isnan(value) ? 0 : value / r->scale;
	float raised = MAX(scaled, -0x1p20f);
	int32_t whole = nearest_integer(MIN(raised, 0x1p20f)), code = MAX(whole, r->min);

	code = MIN(code, r->max);
	*events = (struct events){ code != whole, !!isnan(value) };
	return code;
}

/* A tie lies at one and a half times a power of two, and rounds up. */
static ALWAYS_INLINE uint32_t encode_scale(const struct rule *r, float value, struct events *events)
{
	uint32_t halves = f32_to_bits(value) >> (F32_FRACTION_BITS - 1);
	int32_t code = value < 0x1.8p-127f ? 0 : (int32_t)(halves + 1) / 2;

	*events = (struct events){ (value > 0) & (code > r->max), !(value > 0) };
	code = events->overflow ? r->overflow : code;
	return events->nan ? r->nan : code;
}

static ALWAYS_INLINE uint32_t encode_float(const struct rule *r, float value, struct events *events)
{
	int32_t size = (int32_t)(f32_to_bits(value) & F32_MAGNITUDE), sign = (int32_t)r->sign;
	uint32_t normal = size - r->rebias, below_half = ((1u << r->drop) - 1) / 2;
	uint32_t odd = normal >> r->drop & (r->drop != 0);
	int32_t code = (int32_t)((normal + below_half + odd) >> r->drop);
	/* Below our smallest normal value, a code counts steps of one size. */
	int32_t steps = nearest_integer(fabsf(value) * (0x1p126f / r->scale) *
					(float)(1 << (F32_FRACTION_BITS - r->drop)));
	int32_t nan = size > F32_INFINITY,
		kept = (size == F32_INFINITY) & (r->overflow == r->infinity);
	int32_t over;

	code = size < r->rebias + (r->rebias ? 1 << F32_FRACTION_BITS : 0) ? steps : code;
	over = (code > r->max) & (nan ^ 1);
	code = over ? r->overflow : code;
	code = nan ? r->nan : code;
	sign &= -(int32_t)(f32_to_bits(value) >> 31) & ((nan & (r->nan == 0)) - 1);
	*events = (struct events){ over & (kept ^ 1), nan };
	return (uint32_t)(code | sign) << r->pad;
}

static ALWAYS_INLINE void encode_one(encode_fn *encode, const struct rule *r, size_t size,
				     void *dst, float value, uint32_t *overflow, uint32_t *nan)
{
	struct events events = { 0 };
	uint32_t code = encode(r, value, &events);

	if (size == 1)
		*(uint8_t *)dst = code;
	else if (size == 2)
		*(uint16_t *)dst = code;
	else
		*(float *)dst = f32_from_bits(code);
	*overflow += events.overflow;
	*nan += events.nan;
}

static ALWAYS_INLINE void encode_all(encode_fn *encode, struct qrt_cast *cast, size_t size,
				     char *dst, const float *src, size_t count)
{
	const struct rule r = make_rule(qrt_type(cast->to), cast->saturate);
	uint32_t overflow = 0, nan = 0;

	SIMD_COUNTING
	for (size_t i = 0; i < count; i++)
		encode_one(encode, &r, size, dst + i * size, src[i], &overflow, &nan);
	cast->overflow += overflow;
	cast->nan += nan;
}

static void narrow(struct qrt_cast *cast, void *dst, const float *src, size_t count)
{
	const struct qrt_type *t = qrt_type(cast->to);

	if (cast->to == QRT_BOOL)
		encode_all(encode_bool, cast, 1, dst, src, count);
	else if (cast->to == QRT_FLOAT8_E8M0FNU)
		encode_all(encode_scale, cast, 1, dst, src, count);
	else if (!t->exponent_bits && t->size == 1)
		encode_all(encode_fixed, cast, 1, dst, src, count);
	else if (!t->exponent_bits)
		encode_all(encode_fixed, cast, 2, dst, src, count);
	else if (t->size == 1)
		encode_all(encode_float, cast, 1, dst, src, count);
	else if (t->size == 2)
		encode_all(encode_float, cast, 2, dst, src, count);
	else
		encode_all(encode_float, cast, 4, dst, src, count);
}

const struct qrt_cast_kernels qrt_cast_kernels_ref = {
	.widen = widen,
	.narrow = narrow,
	CAST_LOOPS,
};
