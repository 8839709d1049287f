/* SPDX-License-Identifier: MIT */
/* The instruction sets that kernels are written for. Each includes those before it. */
#ifndef QRT_CORE_ISA_H
#define QRT_CORE_ISA_H

#include <qrt/error.h>

enum qrt_isa {
	QRT_ISA_REF,
#ifdef __x86_64__
	QRT_ISA_AVX2, /* with FMA and F16C */
	QRT_ISA_AVX512, /* F, BW, DQ and VL */
	QRT_ISA_AVX512_BF16,
#elif defined(__AARCH64EL__)
	QRT_ISA_NEON,
#endif
	QRT_ISA_COUNT
};

enum qrt_isa qrt_isa_best(void);
const char *qrt_isa_name(enum qrt_isa isa);

/* @source names where @name came from, for the message. */
enum qrt_status qrt_isa_parse(const char *name, const char *source, enum qrt_isa *isa);

#endif /* QRT_CORE_ISA_H */
