/* SPDX-License-Identifier: MIT */
/* AVX-512's part of simd.h. simd_avx2.h says what each function does. */
#ifndef QRT_KERNELS_SIMD_AVX512_H
#define QRT_KERNELS_SIMD_AVX512_H

#include <immintrin.h>

#define VREGISTERS 32

static ALWAYS_INLINE vu32 vload_part(const void *src, size_t bytes)
{
	return (vu32)_mm512_maskz_loadu_epi8((UINT64_C(1) << bytes) - 1, src);
}

static ALWAYS_INLINE void vstore_part(void *dst, vu32 v, size_t bytes)
{
	_mm512_mask_storeu_epi8(dst, (UINT64_C(1) << bytes) - 1, (__m512i)v);
}

static ALWAYS_INLINE vf32 vfma(vf32 a, vf32 b, vf32 c)
{
	return _mm512_fmadd_ps(a, b, c);
}

static ALWAYS_INLINE vf32 vaccumulate(vf32 a, vf32 b, vf32 sum)
{
	__asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

static ALWAYS_INLINE vf32 vmax(vf32 a, vf32 b)
{
	return _mm512_max_ps(a, b);
}

static ALWAYS_INLINE vf32 vmin(vf32 a, vf32 b)
{
	return _mm512_min_ps(a, b);
}

static ALWAYS_INLINE vu16 vmax_u16(vu16 a, vu16 b)
{
	return (vu16)_mm512_max_epu16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vu16 vmin_u16(vu16 a, vu16 b)
{
	return (vu16)_mm512_min_epu16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi16 vmax_i16(vi16 a, vi16 b)
{
	return (vi16)_mm512_max_epi16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi16 vmin_i16(vi16 a, vi16 b)
{
	return (vi16)_mm512_min_epi16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi16 vadd_clamped(vi16 a, vi16 b)
{
	return (vi16)_mm512_adds_epi16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi16 vsub_clamped(vi16 a, vi16 b)
{
	return (vi16)_mm512_subs_epi16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi16 vmul_rounded(vi16 a, vi16 b)
{
	return (vi16)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi32 vdot_i16(vi16 a, vi16 b)
{
	return (vi32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vu64 vwiden_i32(vi32 v, int half)
{
	return (vu64)_mm512_cvtepi32_epi64(half ? _mm512_extracti64x4_epi64((__m512i)v, 1) :
						  _mm512_castsi512_si256((__m512i)v));
}

static ALWAYS_INLINE vf32 vsqrt(vf32 v)
{
	return _mm512_sqrt_ps(v);
}

static ALWAYS_INLINE vi32 vmax_i32(vi32 a, vi32 b)
{
	return (vi32)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE vi32 vmin_i32(vi32 a, vi32 b)
{
	return (vi32)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE int32_t vlargest_i32(vi32 v)
{
	return _mm512_reduce_max_epi32((__m512i)v);
}

static ALWAYS_INLINE vu32 vload_small(const void *src, size_t size)
{
	return (vu32)(size == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(src)) :
				  _mm512_cvtepu16_epi32(_mm256_loadu_si256(src)));
}

static ALWAYS_INLINE vu16 vload_bytes_u16(const void *src)
{
	return (vu16)_mm512_cvtepu8_epi16(_mm256_loadu_si256(src));
}

static ALWAYS_INLINE vf32 vwiden_f16(vu16 v, int half)
{
	return _mm512_cvtph_ps(half ? _mm512_extracti64x4_epi64((__m512i)v, 1) :
				      _mm512_castsi512_si256((__m512i)v));
}

static ALWAYS_INLINE vu32 vnarrow_u8(const vu32 v[4])
{
	const vu32 index = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };
	__m512i bytes = _mm512_packus_epi16(_mm512_packus_epi32((__m512i)v[0], (__m512i)v[1]),
					    _mm512_packus_epi32((__m512i)v[2], (__m512i)v[3]));

	return (vu32)_mm512_permutexvar_epi32((__m512i)index, bytes);
}

static ALWAYS_INLINE void vstream(void *dst, vu32 v)
{
	_mm512_stream_si512(dst, (__m512i)v);
}

static ALWAYS_INLINE void vstream_end(void)
{
	_mm_sfence();
}

static ALWAYS_INLINE bool vany(vi32 mask)
{
	return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
}

static ALWAYS_INLINE float vsum(vf32 v)
{
	__m256 half = _mm512_castps512_ps256(v) + _mm512_extractf32x8_ps(v, 1);
	__m128 sum = _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);

	sum += _mm_movehl_ps(sum, sum);
	return sum[0] + sum[1];
}

static ALWAYS_INLINE vu32 vwiden_u16(vu32 v, int half)
{
	return (vu32)_mm512_cvtepu16_epi32(half ? _mm512_extracti64x4_epi64((__m512i)v, 1) :
						  _mm512_castsi512_si256((__m512i)v));
}

static ALWAYS_INLINE vu32 vnarrow_u16(vu32 first, vu32 second)
{
	return (vu32)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
					      _mm512_packus_epi32((__m512i)first, (__m512i)second));
}

static ALWAYS_INLINE void vzip_u16(vu32 out[2], vu32 a, vu32 b)
{
	const vu32 lane = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	const vu32 index = lane | (lane + 32) << 16;

	out[0] = (vu32)_mm512_permutex2var_epi16((__m512i)a, (__m512i)index, (__m512i)b);
	out[1] = (vu32)_mm512_permutex2var_epi16((__m512i)a, (__m512i)(index + 0x100010),
						 (__m512i)b);
}

static ALWAYS_INLINE void vzip_f32(vf32 out[2], vf32 a, vf32 b)
{
	const vu32 index = { 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23 };

	out[0] = _mm512_permutex2var_ps(a, (__m512i)index, b);
	out[1] = _mm512_permutex2var_ps(a, (__m512i)(index + 8), b);
}

static ALWAYS_INLINE void vunzip(vu32 *even, vu32 *odd, vu32 a, vu32 b)
{
	const vu32 index = { 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30 };

	*even = (vu32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)index, (__m512i)b);
	*odd = (vu32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(index + 1), (__m512i)b);
}

/*
 * Adds to each lane of @sum the products of a bfloat16 pair, the odd one first, with subnormals
 * taken as zero. Only QRT_ISA_AVX512_BF16 may call it. It is assembly so that the compiler is never
 * allowed that extension, and cannot use it elsewhere.
 */
static ALWAYS_INLINE vf32 vdot_bf16(vu32 a, vu32 b, vf32 sum)
{
	__asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

/*
 * Two vectors as bfloat16 values in order, with subnormals as zero. Only QRT_ISA_AVX512_BF16 may call
 * it. Without `volatile`, the compiler would be free to run it before the test for that.
 */
static ALWAYS_INLINE vu32 vround_bf16(vf32 first, vf32 second)
{
	vu32 pairs;

	__asm__ volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(first), "v"(second));
	return pairs;
}

/* The same for one vector, which it stores. */
static ALWAYS_INLINE void vstore_bf16(void *dst, vf32 v)
{
	__m256i narrow;

	__asm__("vcvtneps2bf16 %1, %0" : "=v"(narrow) : "v"(v));
	_mm256_storeu_si256(dst, narrow);
}

static ALWAYS_INLINE vf32 vspread4(vf32 v)
{
	return _mm512_permutexvar_ps(
		(__m512i)(vu32){ 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3 }, v);
}

static ALWAYS_INLINE vf64 vload_widened(const float *src)
{
	return _mm512_cvtps_pd(_mm256_loadu_ps(src));
}

static ALWAYS_INLINE vu32 vto_complex64(vf64 v)
{
	return (vu32)_mm512_cvtepu32_epi64((__m256i)_mm512_cvtpd_ps(v));
}

static ALWAYS_INLINE vu32 vto_complex128(vf64 v, int half)
{
	__m512i index = _mm512_setr_epi64(0, 0, 1, 1, 2, 2, 3, 3) + 4 * half;

	return (vu32)_mm512_maskz_permutexvar_pd(0x55, index, v);
}

static ALWAYS_INLINE vu32 vswap(vu32 v, size_t bytes)
{
	if (bytes == 4)
		return (vu32)_mm512_permute_ps((__m512)v, 0xb1);
	if (bytes == 8)
		return (vu32)_mm512_permute_ps((__m512)v, 0x4e);
	if (bytes == 16)
		return (vu32)_mm512_shuffle_f32x4((__m512)v, (__m512)v, 0xb1);
	return (vu32)_mm512_shuffle_f32x4((__m512)v, (__m512)v, 0x4e);
}

static ALWAYS_INLINE void vtranspose(vu32 v[VLEN])
{
	__m512i a[VLEN], b[VLEN];

	/* Two rounds within each quarter of a vector, which are quicker, and two between quarters. */
	UNROLL
	for (int i = 0; i < VLEN; i += 2) {
		a[i] = _mm512_unpacklo_epi32((__m512i)v[i], (__m512i)v[i + 1]);
		a[i + 1] = _mm512_unpackhi_epi32((__m512i)v[i], (__m512i)v[i + 1]);
	}
	UNROLL
	for (int i = 0; i < VLEN; i += 2) {
		int from = i - i / 2 % 2;

		b[i] = _mm512_unpacklo_epi64(a[from], a[from + 2]);
		b[i + 1] = _mm512_unpackhi_epi64(a[from], a[from + 2]);
	}
	UNROLL
	for (int i = 0; i < 8; i++) {
		int at = i / 4 * 8 + i % 4;

		a[at] = _mm512_shuffle_i32x4(b[at], b[at + 4], 0x88);
		a[at + 4] = _mm512_shuffle_i32x4(b[at], b[at + 4], 0xdd);
	}
	UNROLL
	for (int i = 0; i < 8; i++) {
		v[i] = (vu32)_mm512_shuffle_i32x4(a[i], a[i + 8], 0x88);
		v[i + 8] = (vu32)_mm512_shuffle_i32x4(a[i], a[i + 8], 0xdd);
	}
}

#endif /* QRT_KERNELS_SIMD_AVX512_H */
