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
	.status = qnpu_bo_status,
	.export = qnpu_bo_no_export,
};

static bool qnpu_is_own(struct drm_device *drm, struct dma_buf *dmabuf)
{
	return dmabuf->ops->release == drm_gem_dmabuf_release &&
	       ((struct drm_gem_object *)dmabuf->priv)->dev == drm;
}

struct drm_gem_object *qnpu_bo_import(struct drm_device *drm, struct dma_buf *dmabuf)
{
	struct qnpu_bo *bo;
	int err;

	if (qnpu_is_own(drm, dmabuf)) {
		drm_gem_object_get(dmabuf->priv);
		return dmabuf->priv;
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
