/* SPDX-License-Identifier: MIT */
/* Many allocations that end together, in few blocks, so that a job needs few slots for them. */
#ifndef QRT_CORE_SLABS_H
#define QRT_CORE_SLABS_H

#include "core/tensor.h"

struct qrt_slab {
	struct qrt_slab *next;
	struct qrt_block *block;
	size_t size, used;
};

/* Set the pool, and zero the rest. */
struct qrt_slabs {
	struct qrt_pool *pool;
	struct qrt_slab *first;
};

/* @size bytes on a cache line of their own, with whatever they last held. */
enum qrt_status qrt_slabs_take(struct qrt_slabs *slabs, size_t size, void **data);

/* The same, as a dense borrowed tensor. */
enum qrt_status qrt_slabs_tensor(struct qrt_slabs *slabs, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape, struct qrt_tensor *tensor);

/* Promises that nothing more is taken or written, so that a card may keep copies. */
void qrt_slabs_mark_constant(struct qrt_slabs *slabs);

/* Makes all the memory free for the next allocations. */
void qrt_slabs_reset(struct qrt_slabs *slabs);
void qrt_slabs_release(struct qrt_slabs *slabs);

#endif /* QRT_CORE_SLABS_H */
