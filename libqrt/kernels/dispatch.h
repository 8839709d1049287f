/* SPDX-License-Identifier: MIT */
/*
 * Kernels come in families. A family is a struct of functions, with a reference version in
 * <family>_ref.c, and one for each instruction set from <family>_simd.c.
 */
#ifndef QRT_KERNELS_DISPATCH_H
#define QRT_KERNELS_DISPATCH_H

#include "core/config.h"

/* From this many bytes read and written, a result would not stay in cache, so it goes past it. */
#define QRT_STREAM_BYTES ((size_t)40 << 20)

#ifdef __x86_64__
#define QRT_KERNEL_VERSIONS(family) family##_ref, family##_avx2, family##_avx512
#define QRT_KERNEL_TABLE(family) &family##_ref, &family##_avx2, &family##_avx512, &family##_avx512
#elif defined(__AARCH64EL__)
#define QRT_KERNEL_VERSIONS(family) family##_ref, family##_neon
#define QRT_KERNEL_TABLE(family) &family##_ref, &family##_neon
#else
#define QRT_KERNEL_VERSIONS(family) family##_ref
#define QRT_KERNEL_TABLE(family) &family##_ref
#endif

/* Whether the calling thread's kernels may use x86's bfloat16 instructions. */
static inline bool qrt_has_bf16_instructions(void)
{
#ifdef __x86_64__
	return qrt_settings()->isa == QRT_ISA_AVX512_BF16;
#else
	return false;
#endif
}

/* Declares the versions of `struct family`, and family(), which picks the calling thread's. */
#define QRT_KERNEL_FAMILY(family)                                                            \
	extern const struct family QRT_KERNEL_VERSIONS(family);                              \
	static inline const struct family *family(void)                                      \
	{                                                                                    \
		static const struct family *const versions[] = { QRT_KERNEL_TABLE(family) }; \
                                                                                             \
		return versions[qrt_settings()->isa];                                        \
	}                                                                                    \
	_Static_assert(sizeof((const void *[]){ QRT_KERNEL_TABLE(family) }) ==               \
			       QRT_ISA_COUNT * sizeof(void *),                               \
		       "one version for each instruction set")

#endif /* QRT_KERNELS_DISPATCH_H */
