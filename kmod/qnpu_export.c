// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Created buffers as dma-bufs. DRM's helper has no hooks for CPU access, which an importer needs
 * if it is not cache-coherent or goes through bounce buffers.
 */
#include <linux/dma-buf.h>
#include <linux/slab.h>

#include <drm/drm_prime.h>

#include "qnpu_bo.h"

/* Another driver's mapping of the buffer. */
struct qnpu_importer {
	struct list_head link; /* in qnpu_bo.importers */
	struct device *dev;
	struct sg_table *sgt;
	enum dma_data_direction direction;
};

static struct sg_table *qnpu_export_map(struct dma_buf_attachment *attachment,
					enum dma_data_direction direction)
{
	struct qnpu_bo *bo = to_qnpu_bo(attachment->dmabuf->priv);
	struct qnpu_importer *importer __free(kfree) = kzalloc(sizeof(*importer), GFP_KERNEL);
	struct sg_table *sgt;

	if (!importer)
		return ERR_PTR(-ENOMEM);
	sgt = drm_gem_map_dma_buf(attachment, direction);
	/* Our own cards sync for each job. Between jobs their bounce buffers are out of date. */
	if (IS_ERR(sgt) || !strcmp(dev_driver_string(attachment->dev), QNPU_DRIVER_NAME))
		return sgt;

	importer->dev = attachment->dev;
	importer->sgt = sgt;
	importer->direction = direction;
	dma_sync_sgtable_for_device(importer->dev, sgt, direction);
	guard(mutex)(&bo->importers_lock);
	list_add(&no_free_ptr(importer)->link, &bo->importers);
	return sgt;
}

static void qnpu_export_unmap(struct dma_buf_attachment *attachment, struct sg_table *sgt,
			      enum dma_data_direction direction)
{
	struct qnpu_bo *bo = to_qnpu_bo(attachment->dmabuf->priv);
	struct qnpu_importer *importer, *next;

	scoped_guard(mutex, &bo->importers_lock) {
		list_for_each_entry_safe(importer, next, &bo->importers, link) {
			if (importer->sgt == sgt) {
				list_del(&importer->link);
				kfree(importer);
			}
		}
	}
	drm_gem_unmap_dma_buf(attachment, sgt, direction);
}

/* Brings the other drivers' writes to the buffer's pages, or what the pages hold to them. */
void qnpu_export_sync(struct qnpu_bo *bo, bool for_cpu)
{
	struct qnpu_importer *importer;

	guard(mutex)(&bo->importers_lock);
	list_for_each_entry(importer, &bo->importers, link) {
		if (for_cpu)
			dma_sync_sgtable_for_cpu(importer->dev, importer->sgt, importer->direction);
		else
			dma_sync_sgtable_for_device(importer->dev, importer->sgt,
						    importer->direction);
	}
}

/* The dma-buf core waits for the writers only after this hook, which is too late for a sync. */
static int qnpu_export_begin_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	long ret = dma_resv_wait_timeout(dmabuf->resv, DMA_RESV_USAGE_WRITE, true,
					 MAX_SCHEDULE_TIMEOUT);

	if (ret < 0)
		return ret;
	qnpu_export_sync(to_qnpu_bo(dmabuf->priv), true);
	return 0;
}

static int qnpu_export_end_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	if (direction != DMA_FROM_DEVICE)
		qnpu_export_sync(to_qnpu_bo(dmabuf->priv), false);
	return 0;
}

static const struct dma_buf_ops qnpu_dmabuf_ops = {
	.attach = drm_gem_map_attach,
	.detach = drm_gem_map_detach,
	.map_dma_buf = qnpu_export_map,
	.unmap_dma_buf = qnpu_export_unmap,
	.begin_cpu_access = qnpu_export_begin_access,
	.end_cpu_access = qnpu_export_end_access,
	.release = drm_gem_dmabuf_release,
	.mmap = drm_gem_dmabuf_mmap,
	.vmap = drm_gem_dmabuf_vmap,
	.vunmap = drm_gem_dmabuf_vunmap,
};

struct dma_buf *qnpu_bo_export(struct drm_gem_object *gem, int flags)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);

	info.ops = &qnpu_dmabuf_ops;
	info.size = gem->size;
	info.flags = flags;
	info.priv = gem;
	info.resv = gem->resv;
	return drm_gem_dmabuf_export(gem->dev, &info);
}

/* The buffer behind @dmabuf if this card exported it, or else NULL. */
struct drm_gem_object *qnpu_exported_by(struct drm_device *drm, struct dma_buf *dmabuf)
{
	struct drm_gem_object *gem = dmabuf->priv;

	return dmabuf->ops == &qnpu_dmabuf_ops && gem->dev == drm ? gem : NULL;
}
