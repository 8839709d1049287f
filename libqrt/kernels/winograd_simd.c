// SPDX-License-Identifier: MIT
#include "kernels/simd_bf16.h"

typedef vf32 real;
#include "kernels/winograd_sums.h"

#define STEP ((size_t)VLEN_BF16)

static void filter(uint16_t *terms, const uint16_t *taps, size_t channels)
{
	size_t padded = roundup(channels, 2);

	for (size_t c = 0; c < channels; c += STEP) {
		vf32 even[QRT_WINOGRAD_TERMS], odd[QRT_WINOGRAD_TERMS];

		for (size_t n = 0; n < QRT_WINOGRAD_TAPS; n++) {
			vu32 pairs = vload_some(taps + n * channels + c, 2 * (channels - c));

			even[n + n / 3] = vbf16_even(pairs);
			odd[n + n / 3] = vbf16_odd(pairs);
		}
		transform_filter(even);
		transform_filter(odd);
		for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
			vstore_some(terms + n * padded + c, vbf16_join(even[n], odd[n]),
				    2 * (padded - c));
	}
}

/* Takes STEP channels from number @c on. A @size of 2 arises only with bfloat16 instructions. */
static ALWAYS_INLINE void pixels_step(char *terms, const size_t *offsets, size_t size,
				      const uint16_t *const pixel[], size_t c)
{
	UNROLL
	for (size_t at = c; at < c + STEP; at += VLEN) {
		vf32 v[QRT_WINOGRAD_TERMS];

		UNROLL
		for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
			v[n] = (vf32)(vload_small(pixel[n] + at, 2) << 16);
		transform_pixels(v);
		UNROLL
		for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++) {
#ifdef __AVX512F__
			if (size == 2) {
				vstore_bf16(terms + offsets[n] + at * size, v[n]);
				continue;
			}
#endif
			vstore(terms + offsets[n] + at * size, (vu32)v[n]);
		}
	}
}

static ALWAYS_INLINE void pixels_as(char *terms, const size_t *offsets, size_t size,
				    const uint16_t *const pixel[], size_t channels)
{
	size_t whole = channels / STEP * STEP;
	const uint16_t *last[QRT_WINOGRAD_TERMS];
	vu32 padded[QRT_WINOGRAD_TERMS];

	for (size_t c = 0; c < whole; c += STEP)
		pixels_step(terms, offsets, size, pixel, c);
	if (whole == channels)
		return;
	for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++) {
		padded[n] = vload_part(pixel[n] + whole, 2 * (channels - whole));
		last[n] = (const uint16_t *)&padded[n];
	}
	__asm__ volatile("" ::: "memory"); /* the vectors are read back as another type */
	pixels_step(terms + whole * size, offsets, size, last, 0);
}

static void pixels(char *terms, const size_t offsets[QRT_WINOGRAD_TERMS], size_t size,
		   const uint16_t *const pixel[QRT_WINOGRAD_TERMS], size_t channels)
{
	if (HAS_MASKS && size == 2)
		pixels_as(terms, offsets, 2, pixel, channels);
	else
		pixels_as(terms, offsets, 4, pixel, channels);
}

static bool results(float *upper, float *lower, const float *sums, size_t tiles, size_t cols)
{
	vf32 probe = { 0 }; /* NaN once any result is not finite */

	for (size_t i = 0; i < tiles; i++, sums += QRT_SUM_STRIDE) {
		for (size_t j = 0; j < cols; j += VLEN) {
			vf32 v[QRT_WINOGRAD_TERMS];

			UNROLL
			for (size_t n = 0; n < QRT_WINOGRAD_TERMS; n++)
				v[n] = (vf32)vload(sums + n * QRT_WINOGRAD_COLS + j);
			transform_results(v);
			UNROLL
			for (size_t x = 0; x < 2; x++) {
				vstore(upper + (2 * i + x) * QRT_WINOGRAD_COLS + j, (vu32)v[x]);
				vstore(lower + (2 * i + x) * QRT_WINOGRAD_COLS + j, (vu32)v[4 + x]);
			}
			probe = vfma((v[0] + v[1]) + (v[4] + v[5]), vsplat(0), probe);
		}
	}
	return isnan(vsum(probe));
}

const struct qrt_winograd_kernels ISA_NAME(qrt_winograd_kernels) = { filter, pixels, results };
