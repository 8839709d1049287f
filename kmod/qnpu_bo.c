// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What all buffers share, and those that the driver allocates. */
#include <linux/mm.h>
#include <linux/slab.h>

#include "qnpu_compat.h"
#include "qnpu_job.h"

int qnpu_bo_charge(struct qnpu_bo *bo, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;
	size_t size = qnpu_bo_gem(bo)->size;

	if (!qnpu_user_charge(context, bo->place, size)) {
		qnpu_job_settle(context->qdev);
		if (!qnpu_user_charge(context, bo->place, size))
			return -ENOSPC;
	}
	bo->owner = qnpu_context_get(context);
	return 0;
}

/* This comes last in freeing a buffer, since it may free the device. */
static void qnpu_uncharge(struct qnpu_context *owner, enum qnpu_place place, size_t size)
{
	if (owner) {
		qnpu_user_uncharge(owner, place, size);
		qnpu_context_put(owner);
	}
}

static struct qnpu_bo *qnpu_bo_alloc(const struct drm_gem_object_funcs *funcs)
{
	struct qnpu_bo *bo = kzalloc(sizeof(*bo), GFP_KERNEL_ACCOUNT);

	if (bo) {
		qnpu_bo_gem(bo)->funcs = funcs;
		bo->direction = DMA_BIDIRECTIONAL;
		INIT_LIST_HEAD(&bo->link);
		mutex_init(&bo->importers_lock);
		INIT_LIST_HEAD(&bo->importers);
	}
	return bo;
}

/* Makes a buffer whose memory is someone else's. */
struct qnpu_bo *qnpu_bo_create_private(struct drm_device *drm, size_t size,
				       const struct drm_gem_object_funcs *funcs)
{
	struct qnpu_bo *bo = qnpu_bo_alloc(funcs);

	if (bo)
		drm_gem_private_object_init(drm, qnpu_bo_gem(bo), size);
	return bo;
}

void qnpu_bo_free_private(struct qnpu_bo *bo)
{
	drm_gem_object_release(qnpu_bo_gem(bo));
	qnpu_uncharge(bo->owner, bo->place, qnpu_bo_gem(bo)->size);
	kfree(bo);
}

struct dma_buf *qnpu_bo_no_export(struct drm_gem_object *gem, int flags)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static void qnpu_bo_free(struct drm_gem_object *gem)
{
	struct qnpu_bo *bo = to_qnpu_bo(gem);
	struct qnpu_context *owner = bo->owner;
	size_t size = gem->size;

	qnpu_mmu_unmap(bo);
	if (bo->shmem.pages)
		drm_gem_shmem_unpin(&bo->shmem);
	drm_gem_shmem_free(&bo->shmem);
	qnpu_uncharge(owner, QNPU_IN_HOST, size);
}

/*
 * Maps the buffer's shmem file itself. Such a mapping owes nothing to the driver: it keeps neither
 * the context nor the module, and when the buffer is freed it goes on as ordinary shared memory.
 */
static int qnpu_bo_mmap(struct drm_gem_object *gem, struct vm_area_struct *vma)
{
	int err;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	err = qnpu_file_mmap(gem->filp, vma);
	if (err)
		return err;

	vma_set_file(vma, gem->filp);
	vma->vm_pgoff -= drm_vma_node_start(&gem->vma_node);
	vma->vm_private_data = NULL;
	vm_flags_set(vma, VM_DONTEXPAND);
	/* The caller took this reference for the mapping. */
	drm_gem_object_put(gem);
	return 0;
}

static const struct drm_gem_object_funcs qnpu_bo_funcs = {
	.free = qnpu_bo_free,
	.export = qnpu_bo_export,
	.mmap = qnpu_bo_mmap,
	.pin = drm_gem_shmem_object_pin,
	.unpin = drm_gem_shmem_object_unpin,
	.get_sg_table = drm_gem_shmem_object_get_sg_table,
	.vmap = drm_gem_shmem_object_vmap,
	.vunmap = drm_gem_shmem_object_vunmap,
};

struct drm_gem_object *qnpu_bo_create_object(struct drm_device *drm, size_t size)
{
	struct qnpu_bo *bo = qnpu_bo_alloc(&qnpu_bo_funcs);

	if (!bo)
		return ERR_PTR(-ENOMEM);
	/* What the card wrote must survive for a mapping that outlives the buffer. */
	bo->shmem.pages_mark_dirty_on_put = true;
	return qnpu_bo_gem(bo);
}

/* Makes a buffer that the card can reach, and charges it to @file unless that is NULL. */
struct qnpu_bo *qnpu_bo_create_shmem(struct drm_device *drm, size_t size, struct drm_file *file)
{
	struct drm_gem_shmem_object *shmem = drm_gem_shmem_create(drm, size);
	struct qnpu_bo *bo;
	int err;

	/* Here and below, shmem says ENOSPC when it lacks memory, and that is not our meaning. */
	if (IS_ERR(shmem))
		return ERR_PTR(-ENOMEM);
	bo = to_qnpu_bo(&shmem->base);
	/* This refuses MADV_REMOVE, after which a mapping and the card would have different pages. */
	inode_set_flags(file_inode(shmem->base.filp), S_APPEND, S_APPEND);

	err = file ? qnpu_bo_charge(bo, file) : 0;
	if (!err) {
		err = drm_gem_shmem_pin(shmem);
		if (err == -ENOSPC)
			err = -ENOMEM;
	}
	if (!err)
		err = qnpu_mmu_map(bo, shmem->pages);
	if (!err)
		return bo;
	drm_gem_object_put(&shmem->base);
	return ERR_PTR(err);
}

int qnpu_bo_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_bo_create *args = data;
	struct qnpu_bo *bo;
	int err;

	if (args->flags & ~QNPU_BO_ON_CARD || !args->size)
		return -EINVAL;
	if (args->size > QNPU_MAX_BUFFER_SIZE)
		return -E2BIG;

	if (args->flags & QNPU_BO_ON_CARD)
		bo = qnpu_memory_create(drm, PAGE_ALIGN(args->size), file);
	else
		bo = qnpu_bo_create_shmem(drm, args->size, file);
	if (IS_ERR(bo))
		return PTR_ERR(bo);

	err = drm_gem_handle_create(file, qnpu_bo_gem(bo), &args->handle);
	if (!err)
		args->size = qnpu_bo_gem(bo)->size;
	drm_gem_object_put(qnpu_bo_gem(bo));
	return err;
}

int qnpu_bo_mmap_offset_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_bo_mmap_offset *args = data;
	struct drm_gem_object *gem;
	int err = 0;

	if (args->pad)
		return -EINVAL;
	gem = drm_gem_object_lookup(file, args->handle);
	if (!gem)
		return -ENOENT;

	if (gem->funcs == &qnpu_bo_funcs)
		args->offset = drm_vma_node_offset_addr(&gem->vma_node);
	else
		err = -EOPNOTSUPP;
	drm_gem_object_put(gem);
	return err;
}

static int qnpu_bo_wait(struct drm_gem_object *gem, bool write, s64 deadline_ns)
{
	enum dma_resv_usage usage = dma_resv_usage_rw(write);

	/* In slices, since the wait counts in jiffies and must not end before the deadline. */
	while (!dma_resv_test_signaled(gem->resv, usage)) {
		ktime_t left = min_t(ktime_t, qnpu_time_left(deadline_ns), NSEC_PER_SEC);
		long ret;

		if (!left)
			return -ETIMEDOUT;
		ret = dma_resv_wait_timeout(gem->resv, usage, true, nsecs_to_jiffies(left) + 1);
		if (ret)
			return min(ret, 0L);
	}
	return 0;
}

/* Between jobs a buffer is always the CPU's, so there is little to do but wait. */
int qnpu_bo_access_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_bo_access *args = data;
	bool begin = args->op == QNPU_ACCESS_BEGIN_READ || args->op == QNPU_ACCESS_BEGIN_WRITE;
	struct drm_gem_object *gem;
	int err = 0;

	if (!begin && (args->op != QNPU_ACCESS_END || args->deadline_ns))
		return -EINVAL;
	gem = drm_gem_object_lookup(file, args->handle);
	if (!gem)
		return -ENOENT;

	if (begin)
		err = qnpu_bo_wait(gem, args->op == QNPU_ACCESS_BEGIN_WRITE, args->deadline_ns);
	if (begin && !err)
		qnpu_import_tell_exporter(to_qnpu_bo(gem));
	drm_gem_object_put(gem);
	return err;
}
