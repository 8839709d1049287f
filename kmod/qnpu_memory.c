// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Buffers in the card's own memory. Each is contiguous, so the card needs no page tables for it.
 * The host cannot reach that memory, so the first job that uses a buffer has the card zero it.
 */
#include <drm/drm_managed.h>

#include "qnpu_job.h"

static void qnpu_memory_free(struct drm_gem_object *gem)
{
	struct qnpu_bo *bo = to_qnpu_bo(gem);

	scoped_guard(mutex, &to_qnpu_device(gem->dev)->memory_lock)
		if (drm_mm_node_allocated(&bo->node))
			drm_mm_remove_node(&bo->node);
	qnpu_bo_free_private(bo);
}

static const struct drm_gem_object_funcs qnpu_memory_funcs = {
	.free = qnpu_memory_free,
	.export = qnpu_bo_no_export,
};

static int qnpu_find_room(struct qnpu_device *qdev, struct qnpu_bo *bo)
{
	guard(mutex)(&qdev->memory_lock);
	return drm_mm_insert_node_generic(&qdev->memory, &bo->node, qnpu_bo_gem(bo)->size, 0, 0,
					  DRM_MM_INSERT_BEST);
}

struct qnpu_bo *qnpu_memory_create(struct drm_device *drm, size_t size, struct drm_file *file)
{
	struct qnpu_device *qdev = to_qnpu_device(drm);
	struct qnpu_bo *bo;
	int err;

	if (!(READ_ONCE(qdev->caps) & QNPU_CAP_MEMORY))
		return ERR_PTR(-EOPNOTSUPP);
	bo = qnpu_bo_create_private(drm, size, &qnpu_memory_funcs);
	if (!bo)
		return ERR_PTR(-ENOMEM);
	bo->place = QNPU_ON_CARD;
	bo->stale = true;

	err = qnpu_bo_charge(bo, file);
	if (!err && qnpu_find_room(qdev, bo)) {
		qnpu_job_settle(qdev);
		err = qnpu_find_room(qdev, bo);
	}
	if (err) {
		drm_gem_object_put(qnpu_bo_gem(bo));
		return ERR_PTR(err);
	}
	bo->root = bo->node.start;
	return bo;
}

/* Takes any buffer, and needs the device's lock. */
bool qnpu_memory_is_lost(struct qnpu_bo *bo)
{
	return bo->epoch && bo->epoch != to_qnpu_device(qnpu_bo_gem(bo)->dev)->epoch;
}

static void qnpu_memory_release(struct drm_device *drm, void *unused)
{
	drm_mm_takedown(&to_qnpu_device(drm)->memory);
}

/* The card has booted, and so has told its size. */
int qnpu_memory_init(struct qnpu_device *qdev)
{
	int err = drmm_mutex_init(&qdev->drm, &qdev->memory_lock);

	INIT_LIST_HEAD(&qdev->saved);
	if (err || !qdev->memory_size)
		return err;
	drm_mm_init(&qdev->memory, 0, qdev->memory_size);
	return drmm_add_action_or_reset(&qdev->drm, qnpu_memory_release, NULL);
}
