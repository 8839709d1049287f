// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * System sleep may cut the card's power, so its buffers wait it out in host memory. Ordinary jobs
 * move them, in a context that is no user's, so that no ban stops them. User space is frozen.
 */
#include <linux/slab.h>

#include "qnpu_job.h"
#include "qnpu_validate.h"

struct qnpu_saved {
	struct list_head link; /* in qnpu_device.saved */
	struct qnpu_bo *bo;
	struct qnpu_bo *copy; /* NULL unless it holds all of @bo */
};

static int qnpu_run_copy(struct qnpu_context *context, const struct qnpu_cmd *cmd,
			 struct qnpu_bo *to, struct qnpu_bo *from)
{
	struct qnpu_job *job = qnpu_job_create(context, 2);
	int err;

	if (!job)
		return -ENOMEM;
	job->commands = kmemdup(cmd, sizeof(*cmd), GFP_KERNEL);
	err = job->commands ? qnpu_pm_get(context->qdev) : -ENOMEM;
	if (err) {
		qnpu_job_destroy(job);
		return err;
	}
	drm_gem_object_get(qnpu_bo_gem(to));
	drm_gem_object_get(qnpu_bo_gem(from));
	job->slots[QNPU_OUT] = (struct qnpu_job_slot){ .bo = to, .flags = QNPU_SLOT_WRITE };
	job->slots[QNPU_IN0] = (struct qnpu_job_slot){ .bo = from };
	job->slot_count = 2;
	job->command_count = 1;
	qnpu_measure_footprint(job);
	return qnpu_context_run(job) == QNPU_JOB_OK ? 0 : -EIO;
}

static int qnpu_copy(struct qnpu_device *qdev, struct qnpu_bo *to, struct qnpu_bo *from)
{
	struct qnpu_context *context = qnpu_context_create(qdev, INVALID_UID);
	u64 size = qnpu_bo_gem(to)->size;
	int err = 0;

	if (!context)
		return -ENOMEM;
	for (u64 at = 0; at < size && !err;) {
		struct qnpu_cmd cmd = qnpu_cmd_transfer(at, size - at, qdev->max_work);

		err = qnpu_run_copy(context, &cmd, to, from);
		at += cmd.cols * sizeof(u32);
	}
	qnpu_context_destroy(context);
	return err;
}

/* Holds each buffer that the card has been given. One that it has not has nothing to lose. */
static int qnpu_list_buffers(struct qnpu_device *qdev)
{
	struct drm_mm_node *node;

	guard(mutex)(&qdev->memory_lock);
	drm_mm_for_each_node(node, &qdev->memory) {
		struct qnpu_bo *bo = container_of(node, struct qnpu_bo, node);
		struct qnpu_saved *saved __free(kfree) = kzalloc(sizeof(*saved), GFP_KERNEL);

		if (!saved)
			return -ENOMEM;
		if (!READ_ONCE(bo->epoch) || !kref_get_unless_zero(&qnpu_bo_gem(bo)->refcount))
			continue;
		saved->bo = bo;
		list_add_tail(&no_free_ptr(saved)->link, &qdev->saved);
	}
	return 0;
}

/* If the card fails the copy then the buffer is lost, which is no reason to stay awake. */
static int qnpu_save(struct qnpu_device *qdev, struct qnpu_saved *saved)
{
	struct qnpu_bo *copy;
	int err;

	scoped_guard(mutex, &qdev->lock)
		if (qnpu_memory_is_lost(saved->bo))
			return 0;
	copy = qnpu_bo_create_shmem(&qdev->drm, qnpu_bo_gem(saved->bo)->size, NULL);
	if (IS_ERR(copy))
		return PTR_ERR(copy);
	err = qnpu_copy(qdev, copy, saved->bo);
	if (err)
		drm_gem_object_put(qnpu_bo_gem(copy));
	else
		saved->copy = copy;
	return err == -EIO ? 0 : err;
}

int qnpu_save_memory(struct qnpu_device *qdev)
{
	int err = qdev->memory_size ? qnpu_list_buffers(qdev) : 0;
	struct qnpu_saved *saved;

	list_for_each_entry(saved, &qdev->saved, link)
		err = err ?: qnpu_save(qdev, saved);
	if (err) {
		pci_warn(qdev->pdev, "cannot sleep: the host has no room for the card's buffers\n");
		qnpu_restore_memory(qdev);
	}
	return err;
}

static void qnpu_restore(struct qnpu_device *qdev, struct qnpu_saved *saved)
{
	u64 lost_in = saved->bo->epoch;

	scoped_guard(mutex, &qdev->lock) {
		if (!qnpu_memory_is_lost(saved->bo))
			return;
		saved->bo->epoch = qdev->epoch;
	}
	if (qnpu_copy(qdev, saved->bo, saved->copy)) {
		guard(mutex)(&qdev->lock);
		saved->bo->epoch = lost_in;
	}
}

void qnpu_restore_memory(struct qnpu_device *qdev)
{
	struct qnpu_saved *saved, *next;

	list_for_each_entry_safe(saved, next, &qdev->saved, link) {
		if (saved->copy) {
			qnpu_restore(qdev, saved);
			drm_gem_object_put(qnpu_bo_gem(saved->copy));
		}
		drm_gem_object_put(qnpu_bo_gem(saved->bo));
		list_del(&saved->link);
		kfree(saved);
	}
}
