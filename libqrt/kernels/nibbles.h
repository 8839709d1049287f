/* SPDX-License-Identifier: MIT */
/* A part of narrow_simd.c's dots(): the usual 4-bit weights, with dense float32 scales. */
#ifndef QRT_KERNELS_NIBBLES_H
#define QRT_KERNELS_NIBBLES_H

#include "kernels/narrow.h"
#include "kernels/simd.h"

#define QRT_NIBBLE_BLOCK 32

void ISA_NAME(qrt_dot_nibbles)(float *sums, const uint16_t *x, const struct qrt_narrow *w,
			       size_t rows, size_t depth);

#endif /* QRT_KERNELS_NIBBLES_H */
