// SPDX-License-Identifier: MIT
/*
 * A lane holds eight codes, so four lanes share a scale. Taking one code from every lane needs no
 * shuffling, once x is in that order: vector n of a step has the terms 4m + n.
 */
#include "kernels/nibbles.h"

#include "kernels/simd_bf16.h"

#define STEP ((size_t)8 * VLEN)
#define ROWS 4
/* In bytes. The weights come from memory, so they are prefetched far ahead. */
#define AHEAD 8192

/* Returns whether it found a tiny value. */
static bool reorder(vu32 (*ordered)[4], const uint16_t *x, size_t depth)
{
	vu16 least = NONE_SEEN;

	for (size_t k = 0; k < depth; k += STEP, ordered++) {
		vu32 v[4], next[4];

		UNROLL
		for (size_t n = 0, at = k; n < 4; n++, at += VLEN_BF16) {
			v[n] = at < depth ? vload_some(x + at, 2 * (depth - at)) : (vu32){ 0 };
			least = track_least(least, v[n]);
		}
		UNROLL
		for (int round = 0; round < 2; round++) {
			UNROLL
			for (int n = 0; n < 4; n += 2) {
				next[n / 2] = vnarrow_u16(v[n] & 0xffff, v[n + 1] & 0xffff);
				next[2 + n / 2] = vnarrow_u16(v[n] >> 16, v[n + 1] >> 16);
			}
			memcpy(v, next, sizeof(v));
		}
		memcpy(ordered, v, sizeof(v));
	}
	return any_tiny(least);
}

/* Code @n of each lane. */
static ALWAYS_INLINE vf32 decode(vu32 codes, int n)
{
#if HAS_NATIVE
	const vf32 values = { 0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1 };

	return _mm512_permutexvar_ps((__m512i)(codes >> 4 * n), values);
#else
	return __builtin_convertvector((vi32)(codes << (28 - 4 * n)) >> 28, vf32);
#endif
}

/* Adds the products of codes @n and @n + 4. */
static ALWAYS_INLINE vf32 add_products(bool native, vf32 sum, vu32 codes, int n, vu32 x)
{
#if HAS_NATIVE
	/* The bfloat16 values of the codes, twice, since the look-up takes a fifth bit. */
	const vu32 values = { 0x3f800000, 0x40404000, 0x40a04080, 0x40e040c0,
			      0xc0e0c100, 0xc0a0c0c0, 0xc040c080, 0xbf80c000,
			      0x3f800000, 0x40404000, 0x40a04080, 0x40e040c0,
			      0xc0e0c100, 0xc0a0c0c0, 0xc040c080, 0xbf80c000 };

	if (native)
		return vdot_bf16((vu32)_mm512_permutexvar_epi16((__m512i)(codes >> 4 * n),
								(__m512i)values),
				 x, sum);
#endif
	(void)native;
	sum = vfma(decode(codes, n + 4), vbf16_odd(x), sum);
	return vfma(decode(codes, n), vbf16_even(x), sum);
}

/* Adds @count products for each row. The codes after them meet zeros. */
static ALWAYS_INLINE void step(bool native, vf32 total[ROWS], const vu32 x[4],
			       const uint8_t *const row[], const float *const scales[], size_t k,
			       size_t count)
{
	vf32 sum[ROWS] = { 0 };
	vu32 codes[ROWS];

	UNROLL
	for (int j = 0; j < ROWS; j++) {
		codes[j] = vload_some(row[j] + k / 2, howmany(count, 2));
		__builtin_prefetch((const void *)((uintptr_t)row[j] + k / 2 + AHEAD));
	}
	UNROLL
	for (int n = 0; n < 4 * ROWS; n++)
		sum[n % ROWS] =
			add_products(native, sum[n % ROWS], codes[n % ROWS], n / ROWS, x[n / ROWS]);
	UNROLL
	for (int j = 0; j < ROWS; j++) {
		const float *scale = scales[j] + k / QRT_NIBBLE_BLOCK;
		vu32 some = vload_part(scale, sizeof(*scale) * howmany(count, QRT_NIBBLE_BLOCK));

		__builtin_prefetch((const void *)((uintptr_t)scale + AHEAD / 4));
		total[j] = vfma(sum[j], vspread4((vf32)some), total[j]);
	}
}

static ALWAYS_INLINE void dot_rows(bool native, float *sums, vu32 (*x)[4],
				   const struct qrt_narrow w, size_t rows, size_t depth)
{
	for (size_t i = 0; i < rows; i += ROWS) {
		const uint8_t *row[ROWS];
		const float *scales[ROWS];
		vf32 total[ROWS] = { 0 };
		size_t k = 0;

		UNROLL
		for (size_t j = 0; j < ROWS; j++) {
			size_t index = MIN(i + j, rows - 1);

			row[j] = qrt_plane_at(w.codes, index, 0, 1).data;
			scales[j] =
				qrt_plane_at(w.scales, index, w.first / QRT_NIBBLE_BLOCK, 4).data;
		}
		for (; k + STEP <= depth; k += STEP)
			step(native, total, x[k / STEP], row, scales, k, STEP);
		if (k < depth)
			step(native, total, x[k / STEP], row, scales, k, depth % STEP);
		UNROLL
		for (size_t j = 0; j < ROWS; j++)
			if (i + j < rows)
				sums[i + j] += vsum(total[j]);
	}
}

void ISA_NAME(qrt_dot_nibbles)(float *sums, const uint16_t *x, const struct qrt_narrow *w,
			       size_t rows, size_t depth)
{
	vu32 ordered[QRT_DOT_DEPTH / STEP][4];

	if (!reorder(ordered, x, depth) && HAS_NATIVE && qrt_has_bf16_instructions())
		dot_rows(true, sums, ordered, *w, rows, depth);
	else
		dot_rows(false, sums, ordered, *w, rows, depth);
}
