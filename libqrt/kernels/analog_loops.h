/* SPDX-License-Identifier: MIT */
/* The analog kernels, in exactly rounded operations that the compiler vectorises. */
#ifndef QRT_KERNELS_ANALOG_LOOPS_H
#define QRT_KERNELS_ANALOG_LOOPS_H

#include "kernels/analog.h"
#include "kernels/bf16.h"

static ALWAYS_INLINE uint32_t scramble(uint32_t x)
{
	x = (x ^ x >> 16) * 0x85ebca6b;
	x = (x ^ x >> 13) * 0xc2b2ae35;
	return x ^ x >> 16;
}

/* With x = 2^e m and m near 1, the series of 2 atanh((m - 1) / (m + 1)). */
static ALWAYS_INLINE float logarithm(float x)
{
	int32_t e = (int32_t)(f32_to_bits(x) - f32_to_bits((float)M_SQRT1_2)) >> 23;
	float m = f32_from_bits(f32_to_bits(x) - ((uint32_t)e << 23));
	float s = (m - 1) / (m + 1), z = s * s;

	return (float)e * (float)M_LN2 + s * (2 + z * (2.0f / 3 + z * (0.4f + z * (2.0f / 7))));
}

/* Box and Muller's method, whose values reach 5.9 here. */
static ALWAYS_INLINE float normal(uint64_t key, uint32_t index)
{
	uint32_t first = scramble(scramble(index + (uint32_t)key) ^ (uint32_t)(key >> 32));
	uint32_t second = scramble(first + 0x9e3779b9);
	float radius = sqrtf(-2 * logarithm((float)(int32_t)(first >> 7 | 1) * 0x1p-25f));
	float angle = (float)(int32_t)second * (float)(M_PI * 0x1p-32), z = angle * angle;
	float sine = -1.0f / 5040 + z * (1.0f / 362880);

	return radius * angle * (1 + z * (-1.0f / 6 + z * (1.0f / 120 + z * sine)));
}

/* A NaN passes. Adding 2^23 rounds a magnitude to an integer, ties to even. */
static ALWAYS_INLINE float quantize(float x, float levels)
{
	float magnitude = fabsf(x) > 1 ? 1 : fabsf(x);
	float rounded = ((magnitude * levels + 0x1p23f) - 0x1p23f) / levels;

	return copysignf(levels != 0 ? rounded : magnitude, x);
}

static uint32_t convert(float *values, size_t count, float scale, float levels)
{
	uint32_t clipped = 0;

#pragma omp simd reduction(+ : clipped)
	for (size_t i = 0; i < count; i++) {
		float x = values[i] / scale;

		clipped += fabsf(x) > 1;
		values[i] = quantize(x, levels);
	}
	return clipped;
}

static ALWAYS_INLINE uint32_t add_products(bool noisy, float *sums, const float *u, const float *v,
					   uint32_t count, struct qrt_multiplier m, uint64_t key)
{
	uint32_t clipped = 0, round = m.stepwise ? UINT32_MAX : 0;

#pragma omp simd reduction(+ : clipped)
	for (size_t i = 0; i < count; i++) {
		float x = noisy ? u[i] * v[i] + m.noise * normal(key, i) : u[i] * v[i];
		uint32_t bits = f32_to_bits(quantize(x, m.levels) * m.scale[0] * m.scale[1]);

		clipped += fabsf(x) > 1;
		bits += (0x7fff + (bits >> 16 & 1)) & round;
		sums[i] += f32_from_bits(bits & ~(0xffff & round));
	}
	return clipped;
}

static uint32_t accumulate(float *sums, const float *u, const float *v, size_t count,
			   const struct qrt_multiplier *multiplier, uint64_t key)
{
	return multiplier->noise != 0 ? add_products(true, sums, u, v, count, *multiplier, key) :
					add_products(false, sums, u, v, count, *multiplier, key);
}

#endif /* QRT_KERNELS_ANALOG_LOOPS_H */
