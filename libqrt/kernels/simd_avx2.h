/* SPDX-License-Identifier: MIT */
/* AVX2's part of simd.h. Its comments stand for every instruction set. */
#ifndef QRT_KERNELS_SIMD_AVX2_H
#define QRT_KERNELS_SIMD_AVX2_H

#include <immintrin.h>

#define VREGISTERS 16

/* a * b + c, rounded once. */
static ALWAYS_INLINE vf32 vfma(vf32 a, vf32 b, vf32 c)
{
	return _mm256_fmadd_ps(a, b, c);
}

/* vfma() for long loops. Left alone, the compiler reorders these and then spills the sums. */
static ALWAYS_INLINE vf32 vaccumulate(vf32 a, vf32 b, vf32 sum)
{
	__asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
	return sum;
}

/* Both give @b where either is NaN. */
static ALWAYS_INLINE vf32 vmax(vf32 a, vf32 b)
{
	return _mm256_max_ps(a, b);
}

static ALWAYS_INLINE vf32 vmin(vf32 a, vf32 b)
{
	return _mm256_min_ps(a, b);
}

static ALWAYS_INLINE vu16 vmax_u16(vu16 a, vu16 b)
{
	return (vu16)_mm256_max_epu16((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE vu16 vmin_u16(vu16 a, vu16 b)
{
	return (vu16)_mm256_min_epu16((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE vi16 vmax_i16(vi16 a, vi16 b)
{
	return (vi16)_mm256_max_epi16((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE vi16 vmin_i16(vi16 a, vi16 b)
{
	return (vi16)_mm256_min_epi16((__m256i)a, (__m256i)b);
}

/* These two clamp their results to 16 bits. */
static ALWAYS_INLINE vi16 vadd_clamped(vi16 a, vi16 b)
{
	return (vi16)_mm256_adds_epi16((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE vi16 vsub_clamped(vi16 a, vi16 b)
{
	return (vi16)_mm256_subs_epi16((__m256i)a, (__m256i)b);
}

/* The low 16 bits of (a * b + 2^14) >> 15, so -32768 squared gives -32768. */
static ALWAYS_INLINE vi16 vmul_rounded(vi16 a, vi16 b)
{
	return (vi16)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
}

/* In each 32-bit lane, the sum of the products of its two halves; it must fit. */
static ALWAYS_INLINE vi32 vdot_i16(vi16 a, vi16 b)
{
	return (vi32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

/* Sign-extends the first (@half 0) or the second half of the lanes. */
static ALWAYS_INLINE vu64 vwiden_i32(vi32 v, int half)
{
	return (vu64)_mm256_cvtepi32_epi64(half ? _mm256_extracti128_si256((__m256i)v, 1) :
						  _mm256_castsi256_si128((__m256i)v));
}

/* Correctly rounded. */
static ALWAYS_INLINE vf32 vsqrt(vf32 v)
{
	return _mm256_sqrt_ps(v);
}

static ALWAYS_INLINE vi32 vmax_i32(vi32 a, vi32 b)
{
	return (vi32)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE vi32 vmin_i32(vi32 a, vi32 b)
{
	return (vi32)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

/* The largest lane. */
static ALWAYS_INLINE int32_t vlargest_i32(vi32 v)
{
	__m128i half = _mm_max_epi32(_mm256_castsi256_si128((__m256i)v),
				     _mm256_extracti128_si256((__m256i)v, 1));

	half = _mm_max_epi32(half, _mm_shuffle_epi32(half, 0x4e));
	return _mm_cvtsi128_si32(_mm_max_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

/* Loads VLEN unsigned integers of @size bytes, 1 or 2, into a lane each. */
static ALWAYS_INLINE vu32 vload_small(const void *src, size_t size)
{
	return (vu32)(size == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(src)) :
				  _mm256_cvtepu16_epi32(_mm_loadu_si128(src)));
}

/* Loads VBYTES / 2 bytes into a 16-bit lane each. */
static ALWAYS_INLINE vu16 vload_bytes_u16(const void *src)
{
	return (vu16)_mm256_cvtepu8_epi16(_mm_loadu_si128(src));
}

/* The first (@half 0) or the second half of the 16-bit lanes, read as float16. */
static ALWAYS_INLINE vf32 vwiden_f16(vu16 v, int half)
{
	return _mm256_cvtph_ps(half ? _mm256_extracti128_si256((__m256i)v, 1) :
				      _mm256_castsi256_si128((__m256i)v));
}

/* The lanes of four vectors, which are below 256, as bytes in the same order. */
static ALWAYS_INLINE vu32 vnarrow_u8(const vu32 v[4])
{
	__m256i bytes = _mm256_packus_epi16(_mm256_packus_epi32((__m256i)v[0], (__m256i)v[1]),
					    _mm256_packus_epi32((__m256i)v[2], (__m256i)v[3]));

	return (vu32)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* Stores past the cache, at a multiple of VBYTES. Call vstream_end() after the last one. */
static ALWAYS_INLINE void vstream(void *dst, vu32 v)
{
	_mm256_stream_si256(dst, (__m256i)v);
}

static ALWAYS_INLINE void vstream_end(void)
{
	_mm_sfence();
}

/* Whether any bit is set. */
static ALWAYS_INLINE bool vany(vi32 mask)
{
	return !_mm256_testz_si256((__m256i)mask, (__m256i)mask);
}

/* The sum of the lanes, in a fixed order. */
static ALWAYS_INLINE float vsum(vf32 v)
{
	__m128 sum = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);

	sum += _mm_movehl_ps(sum, sum);
	return sum[0] + sum[1];
}

/* Zero-extends the first (@half 0) or the second half of the 16-bit lanes. */
static ALWAYS_INLINE vu32 vwiden_u16(vu32 v, int half)
{
	return (vu32)_mm256_cvtepu16_epi32(half ? _mm256_extracti128_si256((__m256i)v, 1) :
						  _mm256_castsi256_si128((__m256i)v));
}

/* The reverse, for lanes that are below 65536. */
static ALWAYS_INLINE vu32 vnarrow_u16(vu32 first, vu32 second)
{
	return (vu32)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)first, (__m256i)second),
					      0xd8);
}

/* Interleaves the 16-bit lanes of @a and @b; out[0] comes from their first halves. */
static ALWAYS_INLINE void vzip_u16(vu32 out[2], vu32 a, vu32 b)
{
	__m256i low = _mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
	__m256i high = _mm256_unpackhi_epi16((__m256i)a, (__m256i)b);

	out[0] = (vu32)_mm256_permute2x128_si256(low, high, 0x20);
	out[1] = (vu32)_mm256_permute2x128_si256(low, high, 0x31);
}

/* The same for 32-bit lanes. */
static ALWAYS_INLINE void vzip_f32(vf32 out[2], vf32 a, vf32 b)
{
	__m256 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);

	out[0] = _mm256_permute2f128_ps(low, high, 0x20);
	out[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

/* The even lanes of @a and then of @b, and the odd ones. */
static ALWAYS_INLINE void vunzip(vu32 *even, vu32 *odd, vu32 a, vu32 b)
{
	*even = (vu32)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps((__m256)a, (__m256)b, 0x88),
					    0xd8);
	*odd = (vu32)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd),
					   0xd8);
}

/* Each of the first VLEN / 4 lanes, four times over. */
static ALWAYS_INLINE vf32 vspread4(vf32 v)
{
	return _mm256_permutevar8x32_ps(v, _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1));
}

/* Loads VLEN / 2 floats as doubles. */
static ALWAYS_INLINE vf64 vload_widened(const float *src)
{
	return _mm256_cvtps_pd(_mm_loadu_ps(src));
}

/* Each double as a complex64 number. */
static ALWAYS_INLINE vu32 vto_complex64(vf64 v)
{
	return (vu32)_mm256_cvtepu32_epi64((__m128i)_mm256_cvtpd_ps(v));
}

/* The first (@half 0) or the second half of the doubles as complex128 numbers. */
static ALWAYS_INLINE vu32 vto_complex128(vf64 v, int half)
{
	__m256d twice = half ? _mm256_permute4x64_pd(v, 0xfa) : _mm256_permute4x64_pd(v, 0x50);

	return (vu32)_mm256_blend_pd(twice, _mm256_setzero_pd(), 0xa);
}

/* Swaps neighbouring groups of @bytes bytes: a power of two, from 4 to half a vector. */
static ALWAYS_INLINE vu32 vswap(vu32 v, size_t bytes)
{
	if (bytes == 4)
		return (vu32)_mm256_permute_ps((__m256)v, 0xb1);
	if (bytes == 8)
		return (vu32)_mm256_permute_ps((__m256)v, 0x4e);
	return (vu32)_mm256_permute2f128_ps((__m256)v, (__m256)v, 1);
}

/* Transposes a square of 32-bit lanes. */
static ALWAYS_INLINE void vtranspose(vu32 v[VLEN])
{
	__m256i t[8], u[8];

	UNROLL
	for (int i = 0; i < 8; i += 2) {
		t[i] = _mm256_unpacklo_epi32((__m256i)v[i], (__m256i)v[i + 1]);
		t[i + 1] = _mm256_unpackhi_epi32((__m256i)v[i], (__m256i)v[i + 1]);
	}
	UNROLL
	for (int i = 0; i < 8; i += 2) {
		int from = (i & 4) + (i >> 1 & 1);

		u[i] = _mm256_unpacklo_epi64(t[from], t[from + 2]);
		u[i + 1] = _mm256_unpackhi_epi64(t[from], t[from + 2]);
	}
	UNROLL
	for (int i = 0; i < 4; i++) {
		v[i] = (vu32)_mm256_permute2x128_si256(u[i], u[i + 4], 0x20);
		v[i + 4] = (vu32)_mm256_permute2x128_si256(u[i], u[i + 4], 0x31);
	}
}

#endif /* QRT_KERNELS_SIMD_AVX2_H */
