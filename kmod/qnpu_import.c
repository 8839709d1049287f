// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Buffers from another device's dma-buf. DRM's helper would keep the attachment until the last
 * handle is closed, but it has to end when the card goes.
 */
#include <linux/dma-buf.h>

#include <drm/drm_prime.h>

#include "qnpu_job.h"

/* Importing is not told the file, so the charge waits for the first handle. */
static int qnpu_import_open(struct drm_gem_object *gem, struct drm_file *file)
{
	struct qnpu_bo *bo = to_qnpu_bo(gem);

	return bo->owner ? 0 : qnpu_bo_charge(bo, file);
}

static void qnpu_import_free(struct drm_gem_object *gem)
{
	struct qnpu_bo *bo = to_qnpu_bo(gem);
	struct dma_buf *dmabuf = bo->dmabuf;

	qnpu_mmu_unmap(bo);
	qnpu_bo_free_private(bo);
	dma_buf_put(dmabuf);
}

/* Exporting one gives the dma-buf that it came from, which DRM remembers. */
static const struct drm_gem_object_funcs qnpu_import_funcs = {
	.free = qnpu_import_free,
	.open = qnpu_import_open,
	.export = qnpu_bo_no_export,
};

/* A job has written the buffer, and its mapping has been synced for the CPU. */
void qnpu_import_note_write(struct qnpu_bo *bo)
{
	if (bo->needs_sync)
		atomic_set(&bo->written, true);
}

/*
 * Copying from a bounce buffer is a write by the CPU that the exporter knows nothing of. Its next
 * DMA_BUF_SYNC_START would undo it, from a bounce buffer of its own or of another importer. Telling
 * it may lock the buffer, so it cannot be done as the job ends. No job may be writing.
 */
void qnpu_import_tell_exporter(struct qnpu_bo *bo)
{
	if (atomic_xchg(&bo->written, false))
		dma_buf_end_cpu_access(bo->dmabuf, DMA_BIDIRECTIONAL);
}

struct drm_gem_object *qnpu_bo_import(struct drm_device *drm, struct dma_buf *dmabuf)
{
	struct drm_gem_object *own = qnpu_exported_by(drm, dmabuf);
	struct qnpu_bo *bo;
	int err;

	if (own) {
		drm_gem_object_get(own);
		return own;
	}
	if (!dmabuf->size || offset_in_page(dmabuf->size))
		return ERR_PTR(-EINVAL);
	if (dmabuf->size > QNPU_MAX_BUFFER_SIZE)
		return ERR_PTR(-E2BIG);

	bo = qnpu_bo_create_private(drm, dmabuf->size, &qnpu_import_funcs);
	if (!bo)
		return ERR_PTR(-ENOMEM);
	get_dma_buf(dmabuf);
	bo->dmabuf = dmabuf;
	qnpu_bo_gem(bo)->resv = dmabuf->resv;

	err = qnpu_mmu_map(bo, NULL);
	if (err) {
		drm_gem_object_put(qnpu_bo_gem(bo));
		return ERR_PTR(err);
	}
	return qnpu_bo_gem(bo);
}
