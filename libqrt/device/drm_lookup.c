// SPDX-License-Identifier: MIT
/* Finds a card's buffer by the address at which the process sees it. */
#include <search.h>
#include <stdlib.h>

#include "device/drm_backend.h"

/* Ranges that overlap compare as equal, so the tree never holds two such. */
static int compare_memory(const void *left, const void *right)
{
	const struct qrt_memory *a = left, *b = right;

	if (qrt_spans_overlap(a->span, b->span))
		return 0;
	return (uintptr_t)a->span.start < (uintptr_t)b->span.start ? -1 : 1;
}

/* Memory that cannot be listed is pinned or copied instead, so this need not report a failure. */
void qrt_drm_remember(struct qrt_context *context, const struct qrt_memory *memory)
{
	struct qrt_memory *entry = malloc(sizeof(*entry)), **node;
	struct qrt_drm *drm = to_drm(context);

	if (!entry)
		return;
	*entry = *memory;
	pthread_mutex_lock(&drm->lookup_lock);
	node = tsearch(entry, &drm->reachable, compare_memory);
	if (!node || *node != entry)
		free(entry);
	pthread_mutex_unlock(&drm->lookup_lock);
}

void qrt_drm_unlist(struct qrt_drm *drm, const struct qrt_memory *memory)
{
	struct qrt_memory **node;

	pthread_mutex_lock(&drm->lookup_lock);
	node = tfind(memory, &drm->reachable, compare_memory);
	if (node && (*node)->handle == memory->handle) {
		struct qrt_memory *entry = *node;

		tdelete(entry, &drm->reachable, compare_memory);
		free(entry);
	}
	pthread_mutex_unlock(&drm->lookup_lock);
}

bool qrt_drm_find(struct qrt_context *context, struct qrt_memory *memory)
{
	struct qrt_drm *drm = to_drm(context);
	struct qrt_memory **node;
	bool found;

	pthread_mutex_lock(&drm->lookup_lock);
	node = tfind(memory, &drm->reachable, compare_memory);
	found = node && qrt_memory_serves(*node, memory);
	if (found)
		*memory = **node;
	pthread_mutex_unlock(&drm->lookup_lock);
	return found;
}
