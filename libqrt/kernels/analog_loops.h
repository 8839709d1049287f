/* SPDX-License-Identifier: MIT */
/* The analog kernels, in exactly rounded operations that the compiler vectorises. */
#ifndef QRT_KERNELS_ANALOG_LOOPS_H
#define QRT_KERNELS_ANALOG_LOOPS_H

#include <string.h>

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

/* 2^-y for y >= 0, as a power of two times a series. */
static ALWAYS_INLINE float decay(float y)
{
	float bounded = y < 126 ? y : 126, whole = (bounded + 0x1p23f) - 0x1p23f;
	float x = (whole - bounded) * (float)M_LN2;
	float tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720));

	return f32_from_bits((uint32_t)(127 - (int32_t)whole) << 23) *
	       (1 + x * (1 + x * (0.5f + x * (1.0f / 6 + x * tail))));
}

/* sin(angle) / angle, up to a right angle. */
static ALWAYS_INLINE float sine_ratio(float angle)
{
	float z = angle * angle, tail = -1.0f / 5040 + z * (1.0f / 362880);

	return 1 + z * (-1.0f / 6 + z * (1.0f / 120 + z * tail));
}

/*
 * A standard normal value for each index, or else for @first and those after it, by Box and
 * Muller's method. They reach 5.9. As one loop, its chain of steps would be too long to overlap.
 */
static ALWAYS_INLINE void draw(float *out, uint64_t key, const uint32_t *indices, uint32_t first,
			       size_t count)
{
	float angles[QRT_ANALOG_RUN];

#pragma omp simd
	for (size_t i = 0; i < count; i++) {
		uint32_t index = indices ? indices[i] : first + (uint32_t)i;
		uint32_t bits = scramble(scramble(index + (uint32_t)key) ^ (uint32_t)(key >> 32));

		out[i] = (float)(int32_t)(bits >> 7 | 1) * 0x1p-25f;
		angles[i] = (float)(int32_t)scramble(bits + 0x9e3779b9) * (float)(M_PI * 0x1p-32);
	}
#pragma omp simd
	for (size_t i = 0; i < count; i++)
		out[i] = -2 * logarithm(out[i]);
#pragma omp simd
	for (size_t i = 0; i < count; i++)
		out[i] = sqrtf(out[i]) * angles[i] * sine_ratio(angles[i]);
}

/* A NaN passes. Adding 2^23 rounds a magnitude to an integer, ties to even. */
static ALWAYS_INLINE float quantize(float x, float levels)
{
	float magnitude = fabsf(x) > 1 ? 1 : fabsf(x);
	float rounded = ((magnitude * levels + 0x1p23f) - 0x1p23f) / levels;

	return copysignf(levels != 0 ? rounded : magnitude, x);
}

static uint16_t strided_peak(const uint16_t *values, ptrdiff_t step, size_t count)
{
	uint16_t top = 0;

	for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
		uint16_t magnitude = values[i * step] & BF16_MAGNITUDE;

		if (magnitude > top && magnitude < BF16_INFINITY)
			top = magnitude;
	}
	return top;
}

static ALWAYS_INLINE uint32_t find_digest(const uint16_t *values, ptrdiff_t step, ptrdiff_t count)
{
	uint32_t sum = 0;

#pragma omp simd reduction(+ : sum)
	for (ptrdiff_t i = 0; i < count; i++)
		sum += scramble((uint32_t)i * 0x9e3779b9 + values[i * step]);
	return sum;
}

static uint32_t digest(const uint16_t *values, ptrdiff_t step, size_t count)
{
	return step == 1 ? find_digest(values, 1, count) : find_digest(values, step, count);
}

/* A factor of zeros has a scale of 0, which also silences the noise. */
static ALWAYS_INLINE float normalize(float x, float scale)
{
	return x / (scale != 0 ? scale : 1);
}

static uint32_t convert(float *values, size_t count, float scale, float levels)
{
	uint32_t clipped = 0;

#pragma omp simd reduction(+ : clipped)
	for (size_t i = 0; i < count; i++) {
		float x = normalize(values[i], scale);

		clipped += fabsf(x) > 1;
		values[i] = quantize(x, levels);
	}
	return clipped;
}

static uint32_t convert_row(float *values, const uint16_t *row, size_t count, float scale,
			    float levels)
{
#pragma omp simd
	for (size_t i = 0; i < count; i++)
		values[i] = bf16_to_f32(row[i]);
	return convert(values, count, scale, levels);
}

static void disturb(float *weights, const uint32_t *digests, size_t count,
		    const struct qrt_weight_errors *errors, const uint64_t keys[2])
{
	struct qrt_weight_errors e = *errors;
	float factor = decay(e.drift * e.octaves), g[QRT_ANALOG_RUN];

	if (e.noise != 0) {
		draw(g, keys[0], digests, 0, count);
#pragma omp simd
		for (size_t i = 0; i < count; i++)
			weights[i] += e.noise * g[i];
	}
	if (e.spread != 0 && e.octaves != 0) {
		draw(g, keys[1], digests, 0, count);
#pragma omp simd
		for (size_t i = 0; i < count; i++) {
			float exponent = e.drift + e.spread * g[i];

			weights[i] *= decay((exponent > 0 ? exponent : 0) * e.octaves);
		}
	} else if (factor != 1) {
#pragma omp simd
		for (size_t i = 0; i < count; i++)
			weights[i] *= factor;
	}
}

static ALWAYS_INLINE uint32_t add_products(bool noisy, float *sums, const float *u, const float *v,
					   uint32_t count, struct qrt_multiplier m, uint64_t key)
{
	uint32_t clipped = 0, round = m.stepwise ? UINT32_MAX : 0;
	float g[QRT_ANALOG_RUN];

	if (noisy)
		draw(g, key, NULL, 0, count);
#pragma omp simd reduction(+ : clipped)
	for (size_t i = 0; i < count; i++) {
		float x = noisy ? u[i] * v[i] + m.noise * g[i] : u[i] * v[i];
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

/* @g holds the noise, or zeros. */
static ALWAYS_INLINE uint32_t read_sums(float *sums, const float *g, size_t count,
					struct qrt_sum_converter c, float levels)
{
	float widening = c.widens ? 2 : 0, share = 1 / c.range;
	uint32_t clipped = 0;

#pragma omp simd reduction(+ : clipped)
	for (size_t i = 0; i < count; i++) {
		float x = sums[i] * share, reach = fabsf(x) * widening;
		/* A power of two, whose reciprocal is therefore a matter of bits. */
		uint32_t gain = f32_to_bits(reach > 1 ? reach : 1) & 0x7f800000;

		x = x * f32_from_bits(0x7f000000 - gain) + c.noise * g[i];
		clipped += fabsf(x) > 1;
		sums[i] = quantize(x, levels) * (f32_from_bits(gain) * c.range);
	}
	return clipped;
}

static uint32_t collect(float *totals, float *sums, size_t count, float scale, const float *scales,
			const struct qrt_sum_converter *converter, uint64_t key, uint32_t first)
{
	float g[QRT_ANALOG_RUN];
	uint32_t clipped = 0;

	if (converter->noise != 0)
		draw(g, key, NULL, first, count);
	else
		memset(g, 0, count * sizeof(*g));
	if (converter->levels != 0)
		clipped = read_sums(sums, g, count, *converter, converter->levels);
	else if (converter->noise != 0 || !converter->widens)
		clipped = read_sums(sums, g, count, *converter, 0);
#pragma omp simd
	for (size_t i = 0; i < count; i++) {
		totals[i] += sums[i] * scale * scales[i];
		sums[i] = 0;
	}
	return clipped;
}

/* Each version brings its own convert_slab(), multiply() and multiply_once(). */
#define ANALOG_KERNELS                                                                            \
	digest, convert, convert_row, convert_slab, disturb, accumulate, multiply, multiply_once, \
		collect

#endif /* QRT_KERNELS_ANALOG_LOOPS_H */
