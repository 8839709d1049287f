// SPDX-License-Identifier: MIT
/* The cast rules, one value at a time. */
#include "kernels/cast_loops.h"
#include "kernels/f32.h"

/* 2^@exponent, within a double's normal range. */
static double power_of_two(int exponent)
{
	uint64_t bits = (uint64_t)(exponent + 1023) << 52;
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static float decode_fixed(const struct qrt_type *t, uint32_t code)
{
	int64_t value = code;

	if (t->kind == QRT_KIND_BOOL)
		return code != 0;
	if (code > qrt_type_max_code(t))
		value -= INT64_C(1) << t->bits;
	return (float)((double)value * power_of_two(-t->fraction_bits));
}

static float decode_float(const struct qrt_type *t, uint32_t code)
{
	uint32_t sign = 1u << (t->exponent_bits + t->fraction_bits), one = 1u << t->fraction_bits;
	uint32_t magnitude = code & (sign - 1), fraction = magnitude & (one - 1);
	int exponent = (int)(magnitude >> t->fraction_bits);
	int scale = -(int)qrt_type_bias(t) - t->fraction_bits;
	float value;

	if (magnitude > qrt_type_max_code(t))
		value = t->specials == QRT_SPECIALS_IEEE && !fraction ? INFINITY : NAN;
	else if (!exponent && qrt_type_is_signed(t))
		value = (float)(fraction * power_of_two(1 + scale));
	else
		value = (float)((one + fraction) * power_of_two(exponent + scale));
	return code & sign ? -value : value;
}

static void widen(struct qrt_cast *cast, float *dst, const void *src, size_t count)
{
	const struct qrt_type *t = qrt_type(cast->from);

	for (size_t i = 0; i < count; i++) {
		uint32_t code = t->size == 1 ? ((const uint8_t *)src)[i] :
					       ((const uint16_t *)src)[i];

		if (cast->from == QRT_BFLOAT16)
			dst[i] = bf16_to_f32(code);
		else
			dst[i] = t->exponent_bits ? decode_float(t, code) : decode_fixed(t, code);
		cast->nan += !!isnan(dst[i]);
	}
}

static uint32_t encode_fixed(struct qrt_cast *cast, const struct qrt_type *t, float value)
{
	double max = (double)qrt_type_max_code(t), min = qrt_type_is_signed(t) ? -max - 1 : 0;
	double whole = rint(value * power_of_two(t->fraction_bits));

	cast->nan += !!isnan(value);
	if (t->kind == QRT_KIND_BOOL)
		return value != 0;
	if (isnan(value))
		return 0;
	cast->overflow += whole < min || whole > max;
	return (int32_t)MIN(MAX(whole, min), max);
}

/* The code of a finite magnitude, as if the exponent had no upper limit. */
static uint32_t round_magnitude(const struct qrt_type *t, double magnitude)
{
	int lowest = qrt_type_is_signed(t) - (int)qrt_type_bias(t);
	int exponent =
		MAX((int)(f32_to_bits((float)magnitude) >> F32_FRACTION_BITS) - F32_BIAS, lowest);
	double steps = magnitude * power_of_two(t->fraction_bits - exponent);

	if (!qrt_type_is_signed(t))
		return exponent - lowest + (steps >= 1.5);
	return ((uint32_t)(exponent - lowest) << t->fraction_bits) + (uint32_t)rint(steps);
}

static uint32_t encode_float(struct qrt_cast *cast, const struct qrt_type *t, float value)
{
	uint32_t sign = (uint32_t) !!signbit(value) << (t->exponent_bits + t->fraction_bits);
	bool ieee = t->specials == QRT_SPECIALS_IEEE, finite = t->specials == QRT_SPECIALS_NONE;
	uint32_t max = qrt_type_max_code(t), code;

	if (isnan(value) || (!qrt_type_is_signed(t) && value <= 0)) {
		cast->nan++;
		if (finite)
			return 0;
		if (!qrt_type_is_signed(t))
			return max + 1;
		return sign | (max + 1) | (ieee ? (1u << t->fraction_bits) / 2 : 0);
	}
	if (isinf(value) && ieee && !cast->saturate)
		return sign | (max + 1);

	code = isinf(value) ? max + 1 : round_magnitude(t, fabsf(value));
	if (code <= max)
		return sign | code;
	cast->overflow++;
	return sign | (cast->saturate || finite ? max : max + 1);
}

static void narrow(struct qrt_cast *cast, void *dst, const float *src, size_t count)
{
	const struct qrt_type type = *qrt_type(cast->to), *t = &type;

	for (size_t i = 0; i < count; i++) {
		uint32_t code = t->exponent_bits ? encode_float(cast, t, src[i]) :
						   encode_fixed(cast, t, src[i]);

		if (t->size == 1)
			((uint8_t *)dst)[i] = code;
		else if (t->size == 2)
			((uint16_t *)dst)[i] = code;
		else
			((float *)dst)[i] =
				f32_from_bits(code << (F32_FRACTION_BITS - t->fraction_bits));
	}
}

const struct qrt_cast_kernels qrt_cast_kernels_ref = {
	.widen = widen,
	.narrow = narrow,
	CAST_LOOPS,
};
