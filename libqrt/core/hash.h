/* SPDX-License-Identifier: MIT */
/* Hashes by which to notice that memory has changed. */
#ifndef QRT_CORE_HASH_H
#define QRT_CORE_HASH_H

#include "core/tensor.h"

uint64_t qrt_hash(uint64_t hash, const void *data, size_t size);

/* Reads all of each small piece, and words from all over each large one. */
enum qrt_status qrt_hash_sample(const struct qrt_span *pieces, size_t count, uint64_t *hash);

#endif /* QRT_CORE_HASH_H */
