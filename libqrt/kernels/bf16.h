/* SPDX-License-Identifier: MIT */
/* One bfloat16 value, held as its bits. */
#ifndef QRT_KERNELS_BF16_H
#define QRT_KERNELS_BF16_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define BF16_ONE 0x3f80
#define BF16_INFINITY 0x7f80
#define BF16_NAN 0x7fc0
#define BF16_MAGNITUDE 0x7fff

static inline float f32_from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static inline uint32_t f32_to_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static inline float bf16_to_f32(uint16_t bits)
{
	return f32_from_bits((uint32_t)bits << 16);
}

/* To nearest, ties to even. Every NaN becomes BF16_NAN. */
static inline uint16_t bf16_from_f32(float value)
{
	uint32_t bits = f32_to_bits(value);

	return isnan(value) ? BF16_NAN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline float bf16_round(float value)
{
	return bf16_to_f32(bf16_from_f32(value));
}

#endif /* QRT_KERNELS_BF16_H */
