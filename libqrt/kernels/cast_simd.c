// SPDX-License-Identifier: MIT
/*
 * Vector casts between float32 and the small types.
 *
 * Overflow and NaN are rare, so the loops only watch for them, and a step that holds one is
 * done again with care.
 */
#include "kernels/cast_loops.h"
#include "kernels/f32.h"
#include "kernels/simd.h"

/* float8_e8m0fnu's smallest value, a float32 subnormal. */
#define F32_SMALLEST_SCALE 0x00400000
#define F16_DROP 13

/* Vectors of float32 in one step: what fills a vector with bytes. */
#define GROUP 4
#define STEP ((size_t)GROUP * VLEN)

enum code_style {
	STYLE_BOOL,
	STYLE_FIXED, /* integers and sf16 */
	STYLE_SHORTENED, /* float32 with a shorter fraction */
	STYLE_MINI, /* floats with a shorter exponent too */
	STYLE_SCALE, /* float8_e8m0fnu */
};

/* A type's constants. Those that end in _bits are float32 magnitudes. */
struct format {
	int drop; /* fraction bits that float32 has and this type lacks */
	int pad; /* clear bits below a code */
	int sign_shift; /* from float32's sign down to ours */
	int32_t max_code, min_code, mask;
	int32_t overflow_code, nan_code, nan_sign;
	int32_t infinity_code; /* -1 if there is none */
	int32_t normal_bits; /* the smallest normal value */
	int32_t last_bits; /* the largest that does not overflow */
	int32_t uncounted_bits; /* an infinity that stays one, or 0 */
	float unit; /* the smallest positive value */
};

/* Lanes count down from 0, since a true comparison is -1. */
struct counts {
	vi32 overflow, nan;
};

static enum code_style style_of(const struct qrt_type *t)
{
	if (!t->exponent_bits)
		return t->kind == QRT_KIND_BOOL ? STYLE_BOOL : STYLE_FIXED;
	if (!qrt_type_is_signed(t))
		return STYLE_SCALE;
	return qrt_type_bias(t) == F32_BIAS ? STYLE_SHORTENED : STYLE_MINI;
}

static struct format describe_fixed(const struct qrt_type *t)
{
	int32_t max = (int32_t)qrt_type_max_code(t);

	return (struct format){
		.max_code = max,
		.min_code = qrt_type_is_signed(t) ? -max - 1 : 0,
		.mask = (1 << t->bits) - 1,
		.unit = 1.0f / (float)(1 << t->fraction_bits),
	};
}

static struct format describe_float(const struct qrt_type *t, bool saturate)
{
	bool ieee = t->specials == QRT_SPECIALS_IEEE, finite = t->specials == QRT_SPECIALS_NONE;
	int32_t rebias = (F32_BIAS - (int32_t)qrt_type_bias(t)) << F32_FRACTION_BITS;
	int drop = F32_FRACTION_BITS - t->fraction_bits, pad = t->size == 4 ? drop : 0;
	int32_t max = (int32_t)qrt_type_max_code(t), half = (1 << drop) / 2;
	/* The tie above the largest value rounds down to an even code. A scale's ties round up. */
	bool tie_overflows = drop && (max & 1 || !qrt_type_is_signed(t));
	struct format f = {
		.drop = drop,
		.pad = pad,
		.sign_shift = 31 - t->exponent_bits - t->fraction_bits - pad,
		.max_code = max,
		.mask = (int32_t)((1u << (t->exponent_bits + t->fraction_bits)) - 1),
		.overflow_code = saturate || finite ? max : max + 1,
		.nan_code = finite ? 0 : (max + 1) | (ieee ? (1 << t->fraction_bits) / 2 : 0),
		.nan_sign = finite ? 0 : -1,
		.infinity_code = ieee ? max + 1 : -1,
		.normal_bits = rebias + (1 << F32_FRACTION_BITS),
		.last_bits = rebias + (max << drop) + half - tie_overflows,
		.uncounted_bits = ieee && !saturate ? F32_INFINITY : 0,
	};

	if (rebias)
		f.unit = f32_from_bits(f.normal_bits - (t->fraction_bits << F32_FRACTION_BITS));
	return f;
}

static struct format describe(const struct qrt_type *t, bool saturate)
{
	return t->exponent_bits ? describe_float(t, saturate) : describe_fixed(t);
}

static ALWAYS_INLINE vi32 splat(int32_t value)
{
	return value + (vi32){ 0 };
}

static ALWAYS_INLINE vi32 pick(vi32 mask, vi32 yes, vi32 no)
{
	return (vi32)vselect(mask, (vf32)yes, (vf32)no);
}

static ALWAYS_INLINE uint64_t total(vi32 count)
{
	uint64_t sum = 0;

	for (int i = 0; i < VLEN; i++)
		sum += (uint32_t)-count[i];
	return sum;
}

static ALWAYS_INLINE vi32 decode_mini(const struct format *f, vi32 code)
{
	vi32 size = code & f->mask, shifted = size << f->drop;
	vi32 normal = shifted + (f->normal_bits - (1 << F32_FRACTION_BITS));
	/* Not a product with a float32 subnormal, which is slow on some CPUs. */
	vi32 tiny = (vi32)(__builtin_convertvector(size, vf32) * f->unit);
	vi32 special = pick(size == f->infinity_code, splat(F32_INFINITY), splat(F32_NAN));
	vi32 bits = pick(shifted < (1 << F32_FRACTION_BITS), tiny, normal);

	return pick(size > f->max_code, special, bits) |
	       (vi32)((vu32)code << f->sign_shift & F32_SIGN);
}

static ALWAYS_INLINE vi32 decode(const struct format *f, enum code_style style, vi32 code)
{
	switch (style) {
	case STYLE_BOOL:
		return (code != 0) & (vi32)vsplat(1);
	case STYLE_FIXED:
		/* Extends the sign, where there is one. */
		return (vi32)(__builtin_convertvector((code ^ -f->min_code) + f->min_code, vf32) *
			      f->unit);
	case STYLE_SHORTENED:
		return (vi32)((vu32)code << 16);
	case STYLE_MINI:
		return decode_mini(f, code);
	default:
		return pick(code > f->max_code, splat(F32_NAN),
			    vmax_i32(code << F32_FRACTION_BITS, splat(F32_SMALLEST_SCALE)));
	}
}

/*
 * Fails if a value is infinite or NaN. The others are float16 values times a power of two, once
 * their fields are moved into place.
 */
static ALWAYS_INLINE bool decode_ordinary(const struct format *f, size_t size, vi32 bits[GROUP],
					  const char *src)
{
	/* The lowest bit of a code, moved into place, is a float16 of 2^(drop - F16_DROP - 24). */
	const float scale = f->unit * (0x1p24f * (1 << F16_DROP)) / (float)(1 << f->drop);
	vu16 largest = { 0 };

	UNROLL
	for (int i = 0; i < GROUP; i += 2) {
		const char *in = src + i * VLEN * size;
		vu16 code = size == 1 ? vload_bytes_u16(in) : (vu16)vload(in);
		vu16 magnitude = code & (uint16_t)f->mask, half = code;

		if (size == 1)
			half = (vu16)((vu32)magnitude << (f->drop - F16_DROP) |
				      ((vu32)code << f->sign_shift % 16 & 0x80008000));
		largest = vmax_u16(largest, magnitude);
		bits[i] = (vi32)(vwiden_f16(half, 0) * scale);
		bits[i + 1] = (vi32)(vwiden_f16(half, 1) * scale);
	}
	return !vany((vi32)(largest > (uint16_t)f->max_code));
}

static ALWAYS_INLINE void widen_step(const struct format *f, enum code_style style, size_t size,
				     char *dst, const char *src, bool stream, struct counts *counts)
{
	vi32 bits[GROUP];

	if (style != STYLE_MINI || !decode_ordinary(f, size, bits, src)) {
		UNROLL
		for (int i = 0; i < GROUP; i++) {
			bits[i] = decode(f, style, (vi32)vload_small(src + i * VLEN * size, size));
			counts->nan += (bits[i] & F32_MAGNITUDE) > F32_INFINITY;
		}
	}
	UNROLL
	for (int i = 0; i < GROUP; i++)
		vput(dst + i * VBYTES, (vu32)bits[i], stream);
}

/* The code of a magnitude that does not overflow. */
static ALWAYS_INLINE vi32 round_magnitude(const struct format *f, enum code_style style, vi32 size)
{
	vi32 exponent, rounder;

	if (style == STYLE_SCALE)
		return (size >= F32_SMALLEST_SCALE / 2 * 3) &
		       (vi32)(((vu32)size + F32_SMALLEST_SCALE) >> F32_FRACTION_BITS);
	if (style == STYLE_SHORTENED) {
		uint32_t below_half = ((1u << f->drop) - 1) / 2, odd = f->drop != 0;

		return (vi32)(((vu32)size + below_half + ((vu32)size >> f->drop & odd)) >> f->drop);
	}
	/* Adding a power of two whose last place is ours rounds, and leaves the significand. */
	exponent = vmax_i32(size & F32_INFINITY, splat(f->normal_bits));
	rounder = (vi32)((vu32)exponent + (f->drop << F32_FRACTION_BITS));
	return (vi32)((vu32)((vf32)size + (vf32)rounder) - (vu32)rounder +
		      ((vu32)(exponent - f->normal_bits) >> f->drop));
}

static ALWAYS_INLINE vi32 sign_of(const struct format *f, vi32 bits)
{
	return (vi32)(((vu32)bits & F32_SIGN) >> f->sign_shift);
}

static ALWAYS_INLINE vi32 encode_float(const struct format *f, enum code_style style, vi32 bits,
				       struct counts *counts)
{
	vi32 size = bits & F32_MAGNITUDE, nan = size > F32_INFINITY, over, code;

	if (style == STYLE_SCALE)
		nan |= bits <= 0;
	over = (size > f->last_bits) & ~nan;
	counts->nan += nan;
	counts->overflow += over & (size != f->uncounted_bits);
	code = pick(over, splat(f->overflow_code), round_magnitude(f, style, size));
	code = pick(nan, splat(f->nan_code), code) << f->pad;
	return style == STYLE_SCALE ? code : code | (sign_of(f, bits) & (~nan | f->nan_sign));
}

static ALWAYS_INLINE vi32 encode_fixed(const struct format *f, vi32 bits, struct counts *counts)
{
	vi32 nan = (bits & F32_MAGNITUDE) > F32_INFINITY, whole, clamped;
	vf32 scaled = (vf32)(bits & ~nan) * (1 / f->unit);

	scaled = vmin(vmax(scaled, vsplat(-0x1p20f)), vsplat(0x1p20f));
	whole = (vi32)(scaled + ROUNDER) - (vi32)vsplat(ROUNDER);
	clamped = vmin_i32(vmax_i32(whole, splat(f->min_code)), splat(f->max_code));
	counts->nan += nan;
	counts->overflow += clamped != whole;
	return clamped & f->mask;
}

static ALWAYS_INLINE vi32 encode(const struct format *f, enum code_style style, vi32 bits,
				 struct counts *counts)
{
	if (style == STYLE_BOOL) {
		counts->nan += (bits & F32_MAGNITUDE) > F32_INFINITY;
		return vmin_i32(bits & F32_MAGNITUDE, splat(1));
	}
	return style == STYLE_FIXED ? encode_fixed(f, bits, counts) :
				      encode_float(f, style, bits, counts);
}

/* Fails if a value overflows or is NaN. */
static ALWAYS_INLINE bool encode_ordinary(const struct format *f, enum code_style style,
					  size_t size, vu32 codes[GROUP], const char *src)
{
	vi32 largest = { 0 };

	UNROLL
	for (int i = 0; i < GROUP; i++) {
		vi32 bits = (vi32)vload(src + i * VBYTES), magnitude = bits & F32_MAGNITUDE;
		vu32 code = (vu32)round_magnitude(f, style, magnitude);

		largest = vmax_i32(largest, magnitude);
		codes[i] = (size == 4 ? code << f->pad : code) | (vu32)sign_of(f, bits);
	}
	return !vany(largest > f->last_bits);
}

static ALWAYS_INLINE void narrow_step(const struct format *f, enum code_style style, size_t size,
				      char *dst, const char *src, bool stream,
				      struct counts *counts)
{
	bool hopeful = style == STYLE_SHORTENED || style == STYLE_MINI;
	vu32 codes[GROUP];

	if (!hopeful || !encode_ordinary(f, style, size, codes, src)) {
		UNROLL
		for (int i = 0; i < GROUP; i++)
			codes[i] = (vu32)encode(f, style, (vi32)vload(src + i * VBYTES), counts);
	}
	UNROLL
	for (size_t i = 0; i < size; i++) {
		vu32 v = size == 1 ? vnarrow_u8(codes) :
			 size == 2 ? vnarrow_u16(codes[2 * i], codes[2 * i + 1]) :
				     codes[i];

		vput(dst + i * VBYTES, v, stream);
	}
}

/* @size is that of the type other than float32. */
static ALWAYS_INLINE void convert_as(struct qrt_cast *cast, char *dst, const char *src,
				     size_t count, bool widens, enum code_style style, size_t size)
{
	const struct format f = describe(qrt_type(widens ? cast->from : cast->to), cast->saturate);
	const size_t in_size = widens ? size : sizeof(float),
		     out_size = widens ? sizeof(float) : size;
	const bool stream = cast->stream && !((uintptr_t)dst % VBYTES);
	struct counts counts = { 0 };
	size_t i;

	for (i = 0; i + STEP <= count; i += STEP) {
		vprefetch(src + i * in_size, STEP * in_size);
		(widens ? widen_step : narrow_step)(&f, style, size, dst + i * out_size,
						    src + i * in_size, stream, &counts);
	}
	if (i < count) {
		char in[STEP * sizeof(float)], out[STEP * sizeof(float)];

		/* In every type these bytes are a small positive value, and so raise no event. */
		memset(in, 0x31, STEP * in_size);
		memcpy(in, src + i * in_size, (count - i) * in_size);
		(widens ? widen_step : narrow_step)(&f, style, size, out, in, false, &counts);
		memcpy(dst + i * out_size, out, (count - i) * out_size);
	}
	cast->overflow += total(counts.overflow);
	cast->nan += total(counts.nan);
}

/* Picks a copy of the loop in which the style and the size are constants. */
static ALWAYS_INLINE void convert(struct qrt_cast *cast, void *dst, const void *src, size_t count,
				  bool widens)
{
	const struct qrt_type *t = qrt_type(widens ? cast->from : cast->to);
	enum code_style style = style_of(t);

	if (style == STYLE_BOOL)
		convert_as(cast, dst, src, count, widens, STYLE_BOOL, 1);
	else if (style == STYLE_SCALE)
		convert_as(cast, dst, src, count, widens, STYLE_SCALE, 1);
	else if (style == STYLE_SHORTENED && t->size == 4 && !widens)
		convert_as(cast, dst, src, count, widens, STYLE_SHORTENED, 4);
	else if (style == STYLE_SHORTENED)
		convert_as(cast, dst, src, count, widens, STYLE_SHORTENED, 2);
	else if (style == STYLE_FIXED && t->size == 1)
		convert_as(cast, dst, src, count, widens, STYLE_FIXED, 1);
	else if (style == STYLE_FIXED)
		convert_as(cast, dst, src, count, widens, STYLE_FIXED, 2);
	else if (t->size == 1)
		convert_as(cast, dst, src, count, widens, STYLE_MINI, 1);
	else
		convert_as(cast, dst, src, count, widens, STYLE_MINI, 2);
}

static void widen(struct qrt_cast *cast, float *dst, const void *src, size_t count)
{
	convert(cast, dst, src, count, true);
}

static void narrow(struct qrt_cast *cast, void *dst, const float *src, size_t count)
{
	convert(cast, dst, src, count, false);
}

static void end_stream(void)
{
	vstream_end();
}

const struct qrt_cast_kernels ISA_NAME(qrt_cast_kernels) = {
	.widen = widen,
	.narrow = narrow,
	.end_stream = end_stream,
	CAST_LOOPS,
};
