/* SPDX-License-Identifier: MIT */
/* NEON's part of simd.h, for little-endian AArch64. simd_avx2.h says what each function does. */
#ifndef QRT_KERNELS_SIMD_NEON_H
#define QRT_KERNELS_SIMD_NEON_H

#include <arm_neon.h>

#define VREGISTERS 32

/* arm_neon.h has these names too, for half a vector. */
#define vmax_u16(a, b) ((vu16)vmaxq_u16(a, b))
#define vmin_u16(a, b) ((vu16)vminq_u16(a, b))
#define vzip_u16 vzip_whole_u16
#define vzip_f32 vzip_whole_f32

static ALWAYS_INLINE vf32 vfma(vf32 a, vf32 b, vf32 c)
{
	return vfmaq_f32(c, a, b);
}

static ALWAYS_INLINE vf32 vaccumulate(vf32 a, vf32 b, vf32 sum)
{
	__asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
	return sum;
}

/* Not FMAX and FMIN, which treat a NaN and the zeros differently. */
static ALWAYS_INLINE vf32 vmax(vf32 a, vf32 b)
{
	return vbslq_f32(vcgtq_f32(a, b), a, b);
}

static ALWAYS_INLINE vf32 vmin(vf32 a, vf32 b)
{
	return vbslq_f32(vcltq_f32(a, b), a, b);
}

#define vmax_i16(a, b) ((vi16)vmaxq_s16(a, b))
#define vmin_i16(a, b) ((vi16)vminq_s16(a, b))
#define vmax_i32(a, b) ((vi32)vmaxq_s32(a, b))
#define vmin_i32(a, b) ((vi32)vminq_s32(a, b))
#define vadd_clamped(a, b) ((vi16)vqaddq_s16(a, b))
#define vsub_clamped(a, b) ((vi16)vqsubq_s16(a, b))
#define vlargest_i32(v) vmaxvq_s32(v)
#define vsqrt(v) ((vf32)vsqrtq_f32(v))

/* The instruction clamps the square of -32768, which must wrap. */
static ALWAYS_INLINE vi16 vmul_rounded(vi16 a, vi16 b)
{
	return vsubq_s16(vqrdmulhq_s16(a, b), vmax_i16(a, b) == INT16_MIN);
}

static ALWAYS_INLINE vi32 vdot_i16(vi16 a, vi16 b)
{
	return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

static ALWAYS_INLINE vu64 vwiden_i32(vi32 v, int half)
{
	return (vu64)(half ? vmovl_high_s32(v) : vmovl_s32(vget_low_s32(v)));
}

static ALWAYS_INLINE vu16 vload_bytes_u16(const void *src)
{
	return vmovl_u8(vld1_u8(src));
}

static ALWAYS_INLINE vu32 vload_small(const void *src, size_t size)
{
	uint32_t bytes;

	if (size == 2)
		return vmovl_u16(vreinterpret_u16_u8(vld1_u8(src)));
	memcpy(&bytes, src, sizeof(bytes));
	return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

static ALWAYS_INLINE vf32 vwiden_f16(vu16 v, int half)
{
	float16x8_t values = vreinterpretq_f16_u16(v);

	return half ? vcvt_high_f32_f16(values) : vcvt_f32_f16(vget_low_f16(values));
}

static ALWAYS_INLINE vu32 vwiden_u16(vu32 v, int half)
{
	return half ? vmovl_high_u16((uint16x8_t)v) : vmovl_u16(vget_low_u16((uint16x8_t)v));
}

static ALWAYS_INLINE vu32 vnarrow_u16(vu32 first, vu32 second)
{
	return (vu32)vuzp1q_u16((uint16x8_t)first, (uint16x8_t)second);
}

static ALWAYS_INLINE vu32 vnarrow_u8(const vu32 v[4])
{
	return (vu32)vuzp1q_u8((uint8x16_t)vnarrow_u16(v[0], v[1]),
			       (uint8x16_t)vnarrow_u16(v[2], v[3]));
}

/* Arm's cores detect a stream of stores by themselves. */
static ALWAYS_INLINE void vstream(void *dst, vu32 v)
{
	vstore(dst, v);
}

static ALWAYS_INLINE void vstream_end(void)
{
}

static ALWAYS_INLINE bool vany(vi32 mask)
{
	return vmaxvq_u32((uint32x4_t)mask);
}

static ALWAYS_INLINE float vsum(vf32 v)
{
	return vaddvq_f32(v);
}

static ALWAYS_INLINE void vzip_u16(vu32 out[2], vu32 a, vu32 b)
{
	out[0] = (vu32)vzip1q_u16((uint16x8_t)a, (uint16x8_t)b);
	out[1] = (vu32)vzip2q_u16((uint16x8_t)a, (uint16x8_t)b);
}

static ALWAYS_INLINE void vzip_f32(vf32 out[2], vf32 a, vf32 b)
{
	out[0] = vzip1q_f32(a, b);
	out[1] = vzip2q_f32(a, b);
}

static ALWAYS_INLINE void vunzip(vu32 *even, vu32 *odd, vu32 a, vu32 b)
{
	*even = (vu32)vuzp1q_u32((uint32x4_t)a, (uint32x4_t)b);
	*odd = (vu32)vuzp2q_u32((uint32x4_t)a, (uint32x4_t)b);
}

static ALWAYS_INLINE void vtranspose(vu32 v[VLEN])
{
	uint32x4x2_t even = vzipq_u32(v[0], v[2]), odd = vzipq_u32(v[1], v[3]);

	UNROLL
	for (int half = 0; half < 2; half++) {
		v[2 * half] = vzip1q_u32(even.val[half], odd.val[half]);
		v[2 * half + 1] = vzip2q_u32(even.val[half], odd.val[half]);
	}
}

static ALWAYS_INLINE vf32 vspread4(vf32 v)
{
	return vdupq_laneq_f32(v, 0);
}

static ALWAYS_INLINE vf64 vload_widened(const float *src)
{
	return vcvt_f64_f32(vld1_f32(src));
}

static ALWAYS_INLINE vu32 vto_complex64(vf64 v)
{
	return (vu32)vmovl_u32(vreinterpret_u32_f32(vcvt_f32_f64(v)));
}

static ALWAYS_INLINE vu32 vto_complex128(vf64 v, int half)
{
	return (vu32)(vf64){ v[half], 0 };
}

static ALWAYS_INLINE vu32 vswap(vu32 v, size_t bytes)
{
	return bytes == 4 ? vrev64q_u32(v) : vextq_u32(v, v, 2);
}

#endif /* QRT_KERNELS_SIMD_NEON_H */
