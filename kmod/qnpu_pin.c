// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Buffers made of a process's own pages. */
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "qnpu_job.h"

static unsigned long qnpu_page_count(struct qnpu_bo *bo)
{
	return qnpu_bo_gem(bo)->size >> PAGE_SHIFT;
}

static bool qnpu_try_lock_pages(unsigned long count)
{
	u64 pinned = atomic64_add_return(count, &current->mm->pinned_vm);

	if (pinned <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT || capable(CAP_IPC_LOCK))
		return true;
	atomic64_sub(count, &current->mm->pinned_vm);
	return false;
}

static int qnpu_charge_memlock(struct qnpu_bo *bo)
{
	if (!qnpu_try_lock_pages(qnpu_page_count(bo))) {
		qnpu_job_settle(bo->owner->qdev);
		if (!qnpu_try_lock_pages(qnpu_page_count(bo)))
			return -ENOMEM;
	}
	bo->mm = current->mm;
	mmgrab(bo->mm);
	return 0;
}

static int qnpu_pin_pages(struct qnpu_bo *bo, unsigned long address)
{
	unsigned int flags = FOLL_LONGTERM | (bo->direction == DMA_TO_DEVICE ? 0 : FOLL_WRITE);
	unsigned long count = qnpu_page_count(bo), done = 0;
	struct page **pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL_ACCOUNT);

	if (!pages)
		return -ENOMEM;
	while (done < count) {
		int ret = pin_user_pages_fast(address + done * PAGE_SIZE, count - done, flags,
					      pages + done);

		if (ret <= 0) {
			unpin_user_pages(pages, done);
			kvfree(pages);
			return ret == -ENOMEM || ret == -EINTR ? ret : -EFAULT;
		}
		done += ret;
	}
	bo->pages = pages;
	return 0;
}

static void qnpu_pin_free(struct drm_gem_object *gem)
{
	struct qnpu_bo *bo = to_qnpu_bo(gem);

	qnpu_mmu_unmap(bo);
	if (bo->pages) {
		unpin_user_pages_dirty_lock(bo->pages, qnpu_page_count(bo),
					    bo->direction != DMA_TO_DEVICE);
		kvfree(bo->pages);
	}
	if (bo->mm) {
		atomic64_sub(qnpu_page_count(bo), &bo->mm->pinned_vm);
		mmdrop(bo->mm);
	}
	qnpu_bo_free_private(bo);
}

static const struct drm_gem_object_funcs qnpu_pin_funcs = {
	.free = qnpu_pin_free,
	.export = qnpu_bo_no_export,
};

int qnpu_bo_pin_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_bo_pin *args = data;
	struct qnpu_bo *bo;
	int err;

	if (args->flags & ~QNPU_PIN_WRITE || !args->size ||
	    offset_in_page(args->address | args->size))
		return -EINVAL;
	if (args->size > QNPU_MAX_BUFFER_SIZE)
		return -E2BIG;
	if (args->address > ULONG_MAX - args->size)
		return -EFAULT;

	bo = qnpu_bo_create_private(drm, args->size, &qnpu_pin_funcs);
	if (!bo)
		return -ENOMEM;
	if (!(args->flags & QNPU_PIN_WRITE))
		bo->direction = DMA_TO_DEVICE;

	err = qnpu_bo_charge(bo, file);
	if (!err)
		err = qnpu_charge_memlock(bo);
	if (!err)
		err = qnpu_pin_pages(bo, args->address);
	if (!err)
		err = qnpu_mmu_map(bo, bo->pages);
	if (!err)
		err = drm_gem_handle_create(file, qnpu_bo_gem(bo), &args->handle);
	drm_gem_object_put(qnpu_bo_gem(bo));
	return err;
}
