// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* How the card reaches a buffer: its DMA mapping, and page tables in the card's page size. */
#include <linux/dma-buf.h>
#include <linux/dmapool.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_managed.h>
#include <drm/drm_prime.h>

#include "qnpu_bo.h"

/* Each job syncs for itself. At unmap, a stale bounce buffer would undo what the CPU wrote. */
#define QNPU_DMA_ATTRS (DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)

static struct qnpu_device *qnpu_bo_device(struct qnpu_bo *bo)
{
	return to_qnpu_device(qnpu_bo_gem(bo)->dev);
}

static int qnpu_map_pages(struct qnpu_bo *bo, struct page **pages)
{
	struct drm_gem_object *gem = qnpu_bo_gem(bo);
	struct sg_table *sgt = drm_prime_pages_to_sg(gem->dev, pages, gem->size >> PAGE_SHIFT);

	if (IS_ERR(sgt))
		return PTR_ERR(sgt);
	if (dma_map_sgtable(gem->dev->dev, sgt, bo->direction, QNPU_DMA_ATTRS)) {
		sg_free_table(sgt);
		kfree(sgt);
		return -ENOMEM;
	}
	bo->sgt = sgt;
	return 0;
}

static int qnpu_map_dmabuf(struct qnpu_bo *bo)
{
	struct dma_buf_attachment *attachment;
	struct sg_table *sgt;

	attachment = dma_buf_attach(bo->dmabuf, qnpu_bo_device(bo)->drm.dev);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	sgt = dma_buf_map_attachment_unlocked(attachment, bo->direction);
	if (IS_ERR(sgt)) {
		dma_buf_detach(bo->dmabuf, attachment);
		return PTR_ERR(sgt);
	}
	bo->attachment = attachment;
	bo->sgt = sgt;
	return 0;
}

/* Sets entry @index of the level that begins at table @first; past the top, that is the root. */
static void qnpu_set_entry(struct qnpu_bo *bo, unsigned long first, unsigned long index,
			   dma_addr_t address)
{
	if (first == bo->table_count)
		bo->root = address;
	else
		bo->tables[first + index / QNPU_PT_ENTRIES].entries[index % QNPU_PT_ENTRIES] =
			address | QNPU_PTE_VALID;
}

static int qnpu_alloc_tables(struct qnpu_bo *bo, unsigned long pages)
{
	unsigned long total = 0;

	for (unsigned long count = pages; count > 1; bo->levels++) {
		count = DIV_ROUND_UP(count, QNPU_PT_ENTRIES);
		total += count;
	}

	bo->tables = kvcalloc(total, sizeof(*bo->tables), GFP_KERNEL_ACCOUNT);
	if (!bo->tables)
		return -ENOMEM;
	for (; bo->table_count < total; bo->table_count++) {
		struct qnpu_table *table = &bo->tables[bo->table_count];

		table->entries =
			dma_pool_zalloc(qnpu_bo_device(bo)->table_pool, GFP_KERNEL, &table->dma);
		if (!table->entries)
			return -ENOMEM;
	}
	return 0;
}

/* The tables lie in one array, level by level from the leaves. */
static int qnpu_build_tables(struct qnpu_bo *bo)
{
	unsigned long pages = qnpu_bo_gem(bo)->size >> QNPU_PAGE_SHIFT, count = 0, first = 0;
	int err = qnpu_alloc_tables(bo, pages);
	struct scatterlist *sg;
	unsigned int i;

	if (err)
		return err;

	/* Another driver's list need not be in whole pages, nor as long as it should be. */
	for_each_sgtable_dma_sg(bo->sgt, sg, i) {
		if (!IS_ALIGNED(sg_dma_address(sg) | sg_dma_len(sg), QNPU_PAGE_SIZE))
			return -EINVAL;
		for (u32 at = 0; at < sg_dma_len(sg) && count < pages; at += QNPU_PAGE_SIZE)
			qnpu_set_entry(bo, 0, count++, sg_dma_address(sg) + at);
	}
	if (count < pages)
		return -EINVAL;

	for (u32 level = 0; level < bo->levels; level++, first += count) {
		count = DIV_ROUND_UP(count, QNPU_PT_ENTRIES);
		for (unsigned long t = 0; t < count; t++)
			qnpu_set_entry(bo, first + count, t, bo->tables[first + t].dma);
	}
	return 0;
}

static void qnpu_unmap(struct qnpu_bo *bo)
{
	struct qnpu_device *qdev = qnpu_bo_device(bo);

	for (unsigned long i = 0; i < bo->table_count; i++)
		dma_pool_free(qdev->table_pool, bo->tables[i].entries, bo->tables[i].dma);
	kvfree(bo->tables);

	if (bo->attachment) {
		/* The exporter may copy a bounce buffer back, so bring that up to date first. */
		dma_sync_sgtable_for_device(qdev->drm.dev, bo->sgt, bo->direction);
		dma_buf_unmap_attachment_unlocked(bo->attachment, bo->sgt, bo->direction);
		dma_buf_detach(bo->dmabuf, bo->attachment);
	} else {
		dma_unmap_sgtable(qdev->drm.dev, bo->sgt, bo->direction, QNPU_DMA_ATTRS);
		sg_free_table(bo->sgt);
		kfree(bo->sgt);
	}
	list_del_init(&bo->link);
}

static int qnpu_map(struct qnpu_bo *bo, struct page **pages)
{
	struct qnpu_device *qdev = qnpu_bo_device(bo);
	int err = pages ? qnpu_map_pages(bo, pages) : qnpu_map_dmabuf(bo);

	if (err)
		return err;
	err = qnpu_build_tables(bo);
	if (err) {
		qnpu_unmap(bo);
		return err;
	}
	guard(mutex)(&qdev->mapped_lock);
	list_add(&bo->link, &qdev->mapped);
	return 0;
}

/* Maps @pages, or if that is NULL the buffer's dma-buf. */
int qnpu_mmu_map(struct qnpu_bo *bo, struct page **pages)
{
	int index, err;

	if (!drm_dev_enter(qnpu_bo_gem(bo)->dev, &index))
		return -ENODEV;
	err = qnpu_map(bo, pages);
	drm_dev_exit(index);
	return err;
}

/* Takes a buffer that no job holds, mapped or not. */
void qnpu_mmu_unmap(struct qnpu_bo *bo)
{
	guard(mutex)(&qnpu_bo_device(bo)->mapped_lock);
	if (!list_empty(&bo->link))
		qnpu_unmap(bo);
}

int qnpu_mmu_init(struct qnpu_device *qdev)
{
	INIT_LIST_HEAD(&qdev->mapped);
	qdev->table_pool =
		dmam_pool_create("qnpu-tables", qdev->drm.dev, QNPU_PAGE_SIZE, QNPU_PAGE_SIZE, 0);
	if (!qdev->table_pool)
		return -ENOMEM;
	return drmm_mutex_init(&qdev->drm, &qdev->mapped_lock);
}

/* No DMA mapping may outlive the binding. The device is unplugged, and its engine gone. */
void qnpu_mmu_fini(struct qnpu_device *qdev)
{
	guard(mutex)(&qdev->mapped_lock);
	while (!list_empty(&qdev->mapped))
		qnpu_unmap(list_first_entry(&qdev->mapped, struct qnpu_bo, link));
}
