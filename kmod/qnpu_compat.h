/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Every difference between the kernels that the driver builds on. Distributions backport, so no
 * version number is trusted. Each #if below lists the forms of one interface; kmod/probe compiles
 * them in turn, and defines in qnpu_probed.h the first that this kernel accepts. An
 * initialiser that a kernel does not need becomes one that does nothing.
 */
#ifndef QNPU_COMPAT_H
#define QNPU_COMPAT_H

#include <linux/dma-fence.h>
#include <linux/fs.h>

#include <drm/drm_drv.h>

#ifndef QNPU_PROBING
#include "qnpu_probed.h"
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
