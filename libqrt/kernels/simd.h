/* SPDX-License-Identifier: MIT */
/*
 * Vectors for the *_simd.c files, which are written once and compiled for each instruction set.
 *
 * C's operators work on these types lane by lane, a cast between them keeps the bits, and a
 * comparison gives a vi32 of 0 or -1. simd_<isa>.h supplies what needs an instruction of its own.
 * No access reaches past the bytes that it is asked for.
 */
#ifndef QRT_KERNELS_SIMD_H
#define QRT_KERNELS_SIMD_H

#include <string.h>

#include "core/util.h"

#if defined(__AVX512F__)
#define VBYTES 64
#define ISA_NAME(name) name##_avx512
#elif defined(__AVX2__)
#define VBYTES 32
#define ISA_NAME(name) name##_avx2
#elif defined(__aarch64__)
#define VBYTES 16
#define ISA_NAME(name) name##_neon
#else
#error "no vectors are defined for this instruction set"
#endif

/* 32-bit lanes in a vector. */
#define VLEN (VBYTES / 4)

typedef float vf32 __attribute__((vector_size(VBYTES)));
typedef double vf64 __attribute__((vector_size(VBYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VBYTES)));
typedef int32_t vi32 __attribute__((vector_size(VBYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VBYTES)));
typedef int16_t vi16 __attribute__((vector_size(VBYTES)));
typedef uint64_t vu64 __attribute__((vector_size(VBYTES)));

/* Adding this rounds a small value to an integer, which the low bits of the sum then hold. */
#define ROUNDER 0x1.8p23f

/* With a sanitizer, unrolled loops take several times as long to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

static ALWAYS_INLINE vu32 vload(const void *src)
{
	vu32 v;

	memcpy(&v, src, VBYTES);
	return v;
}

static ALWAYS_INLINE void vstore(void *dst, vu32 v)
{
	memcpy(dst, &v, VBYTES);
}

#if defined(__AVX512F__)
#include "kernels/simd_avx512.h"
#elif defined(__AVX2__)
#include "kernels/simd_avx2.h"
#else
#include "kernels/simd_neon.h"
#endif

#ifdef __AVX512F__
#define HAS_MASKS true
#else
#define HAS_MASKS false

/* Fewer than eight bytes, as two loads that may overlap. Vectors are little-endian. */
static ALWAYS_INLINE uint64_t load_few(const char *src, size_t bytes)
{
	UNROLL
	for (size_t size = 4; size; size /= 2) {
		uint32_t first = 0, last = 0;

		if (bytes < size)
			continue;
		memcpy(&first, src, size);
		memcpy(&last, src + bytes - size, size);
		return first | (uint64_t)last << 8 * (bytes - size);
	}
	return 0;
}

/*
 * Fewer than VBYTES bytes, where there are no masks of bytes. It is built in registers, since a
 * wide load stalls after the narrow stores of a memcpy().
 */
static ALWAYS_INLINE vu32 vload_part(const void *src, size_t bytes)
{
	uint64_t tail = load_few((const char *)src + bytes / 8 * 8, bytes % 8);
	vu64 v = { 0 };

	UNROLL
	for (size_t i = 0; i < VBYTES / 8; i++) {
		uint64_t word = i == bytes / 8 ? tail : 0;

		if (i < bytes / 8)
			memcpy(&word, (const char *)src + 8 * i, 8);
		v[i] = word;
	}
	return (vu32)v;
}

/* The piece of @size bytes, if the binary digits of @bytes call for one. */
static ALWAYS_INLINE void store_piece(char *dst, const vu32 *v, size_t bytes, size_t size)
{
	size_t at = bytes % VBYTES & -2 * size;

	if (bytes % VBYTES & size)
		memcpy(dst + at, (const char *)v + at, size);
}

static ALWAYS_INLINE void vstore_part(void *dst, vu32 v, size_t bytes)
{
	store_piece(dst, &v, bytes, 16);
	store_piece(dst, &v, bytes, 8);
	store_piece(dst, &v, bytes, 4);
	store_piece(dst, &v, bytes, 2);
	store_piece(dst, &v, bytes, 1);
}
#endif

/* Up to VBYTES bytes, with zeros after them. As fast as vload() if @bytes is that constant. */
static ALWAYS_INLINE vu32 vload_some(const void *src, size_t bytes)
{
	return bytes >= VBYTES ? vload(src) : vload_part(src, bytes);
}

static ALWAYS_INLINE void vstore_some(void *dst, vu32 v, size_t bytes)
{
	if (bytes >= VBYTES)
		vstore(dst, v);
	else
		vstore_part(dst, v, bytes);
}

static ALWAYS_INLINE void vput(void *dst, vu32 v, bool stream)
{
	if (stream)
		vstream(dst, v);
	else
		vstore(dst, v);
}

/* For a loop that reads @bytes at a time. The CPU's own prefetcher stays too close behind. */
static ALWAYS_INLINE void vprefetch(const void *src, size_t bytes)
{
	const size_t ahead = 4096, line = 64;

	UNROLL
	for (size_t at = 0; at < bytes; at += line)
		__builtin_prefetch((const void *)((uintptr_t)src + ahead + at));
}

static ALWAYS_INLINE vf32 vsplat(float value)
{
	/* Subtracting +0 changes no value, not even -0. */
	return value - (vf32){ 0 };
}

static ALWAYS_INLINE vf32 vselect(vi32 mask, vf32 yes, vf32 no)
{
	return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no));
}

static ALWAYS_INLINE vf32 vabs(vf32 v)
{
	return (vf32)((vu32)v & 0x7fffffff);
}

#endif /* QRT_KERNELS_SIMD_H */
