/* SPDX-License-Identifier: MIT */
/* A quick way to notice that a framework's weights were overwritten. */
#ifndef QRT_CORE_SAMPLE_H
#define QRT_CORE_SAMPLE_H

#include "core/tensor.h"

/* Hashes all of each small piece, and words from all over each large one. */
enum qrt_status qrt_sample_memory(const struct qrt_span *pieces, size_t count, uint64_t *hash);

#endif /* QRT_CORE_SAMPLE_H */
