// SPDX-License-Identifier: MIT
#include "core/slabs.h"

#include <stdlib.h>

#include "core/error.h"

#define ALIGNMENT 64
/* A new slab is as large as all before it, within these bounds. */
#define MIN_SLAB ((size_t)64 << 10)
#define MAX_SLAB ((size_t)16 << 20)

enum qrt_status qrt_slabs_take(struct qrt_slabs *slabs, size_t size, void **data)
{
	struct qrt_slab **link = &slabs->first, *slab;
	size_t total = 0;

	size = roundup(MAX(size, 1), ALIGNMENT);
	for (; (slab = *link) && slab->size - slab->used < size; link = &slab->next)
		total += slab->size;
	if (!slab) {
		enum qrt_status status;

		slab = calloc(1, sizeof(*slab));
		if (!slab)
			return qrt_fail_memory(sizeof(*slab));
		slab->size = MAX(size, MIN(MAX(total, MIN_SLAB), MAX_SLAB));
		status = qrt_pool_get(slabs->pool, slab->size, &slab->block);
		if (status) {
			free(slab);
			return status;
		}
		*link = slab;
	}
	*data = (char *)slab->block->data + slab->used;
	slab->used += size;
	return QRT_OK;
}

enum qrt_status qrt_slabs_tensor(struct qrt_slabs *slabs, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape, struct qrt_tensor *tensor)
{
	enum qrt_status status = qrt_tensor_describe(tensor, dtype, rank, shape);

	if (status)
		return status;
	return qrt_slabs_take(slabs, qrt_tensor_get_count(tensor) * qrt_dtype_get_size(dtype),
			      &tensor->data);
}

void qrt_slabs_mark_constant(struct qrt_slabs *slabs)
{
	for (struct qrt_slab *slab = slabs->first; slab; slab = slab->next)
		slab->block->constant_size = slab->used;
}

void qrt_slabs_reset(struct qrt_slabs *slabs)
{
	for (struct qrt_slab *slab = slabs->first; slab; slab = slab->next)
		slab->used = 0;
}

void qrt_slabs_release(struct qrt_slabs *slabs)
{
	for (struct qrt_slab *slab; (slab = slabs->first); free(slab)) {
		slabs->first = slab->next;
		qrt_pool_put(slab->block);
	}
}
