/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Every difference between the kernels that the driver builds on. Distributions backport, so no
 * version number is trusted. Each #if below lists the forms of one interface; kmod/probe compiles
 * them in turn, and defines in qnpu_probed.h the first that this kernel accepts. An
 * initialiser that a kernel does not need becomes one that does nothing.
 */
#ifndef QNPU_COMPAT_H
#define QNPU_COMPAT_H

#include <linux/fs.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/gpu_scheduler.h>

#ifndef QNPU_PROBING
#include "qnpu_probed.h"
#endif

/* A scheduler that hands out one job at a time, and leaves timeouts to the driver. */
#if defined(QNPU_SCHED_INIT_STRUCT)
static inline int qnpu_sched_init(struct drm_gpu_scheduler *sched,
				  const struct drm_sched_backend_ops *ops,
				  struct workqueue_struct *wq, struct device *dev)
{
	const struct drm_sched_init_args args = {
		.ops = ops,
		.submit_wq = wq,
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
		.credit_limit = 1,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = "qnpu",
		.dev = dev,
	};

	return drm_sched_init(sched, &args);
}
#elif defined(QNPU_SCHED_INIT_LIST)
static inline int qnpu_sched_init(struct drm_gpu_scheduler *sched,
				  const struct drm_sched_backend_ops *ops,
				  struct workqueue_struct *wq, struct device *dev)
{
	return drm_sched_init(sched, ops, wq, DRM_SCHED_PRIORITY_COUNT, 1, 0, MAX_SCHEDULE_TIMEOUT,
			      NULL, NULL, "qnpu", dev);
}
#endif

#if defined(QNPU_JOB_INIT_CLIENT)
static inline int qnpu_sched_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
				      struct drm_file *file)
{
	return drm_sched_job_init(job, entity, 1, NULL, file->client_id);
}
#elif defined(QNPU_JOB_INIT_PLAIN)
static inline int qnpu_sched_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
				      struct drm_file *file)
{
	return drm_sched_job_init(job, entity, 1, NULL);
}
#endif

/* Where the field exists, DRM_IOCTL_VERSION warns if it is NULL. */
#if defined(QNPU_DATE_NEEDED)
static_assert(sizeof_field(struct drm_driver, date));
#define QNPU_DRIVER_DATE .date = "0"
#elif defined(QNPU_DATE_GONE)
#define QNPU_DRIVER_DATE .patchlevel = 0
#endif

/* A fence whose sequence number has 64 bits. */
#if defined(QNPU_SEQNO_INIT)
#define QNPU_FENCE_64BIT .wait = NULL
static inline void qnpu_fence_init(struct dma_fence *fence, const struct dma_fence_ops *ops,
				   spinlock_t *lock, u64 context, u64 seqno)
{
	dma_fence_init64(fence, ops, lock, context, seqno);
}
#elif defined(QNPU_SEQNO_OPS)
#define QNPU_FENCE_64BIT .use_64bit_seqno = true
#define qnpu_fence_init dma_fence_init
#endif

#if defined(QNPU_MMAP_VFS)
static inline int qnpu_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	return vfs_mmap(file, vma);
}
#elif defined(QNPU_MMAP_CALL)
static inline int qnpu_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	return call_mmap(file, vma);
}
#endif

#endif /* QNPU_COMPAT_H */
