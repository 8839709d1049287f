// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* How the card reaches a buffer: its DMA mapping, and page tables in the card's page size. */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_managed.h>

#include "qnpu_bo.h"

/* Each job syncs for itself. At unmap, a stale bounce buffer would undo what the CPU wrote. */
#define QNPU_DMA_ATTRS (DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)

static struct qnpu_device *qnpu_bo_device(struct qnpu_bo *bo)
{
	return to_qnpu_device(qnpu_bo_gem(bo)->dev);
}

/* Not drm_prime_pages_to_sg(), whose list is not charged to the caller's memory cgroup. */
static int qnpu_map_pages(struct qnpu_bo *bo, struct page **pages)
{
	struct sg_table *sgt __free(kfree) = kmalloc(sizeof(*sgt), GFP_KERNEL_ACCOUNT);
	struct device *dev = qnpu_bo_device(bo)->drm.dev;
	size_t size = qnpu_bo_gem(bo)->size;

	if (!sgt || sg_alloc_table_from_pages_segment(
			    sgt, pages, size >> PAGE_SHIFT, 0, size,
			    min_t(size_t, dma_max_mapping_size(dev), UINT_MAX), GFP_KERNEL_ACCOUNT))
		return -ENOMEM;
	if (dma_map_sgtable(dev, sgt, bo->direction, QNPU_DMA_ATTRS)) {
		sg_free_table(sgt);
		return -ENOMEM;
	}
	bo->sgt = no_free_ptr(sgt);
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

		/* A power of two is aligned to its size, whatever the host's page size is. */
		table->entries = kzalloc(QNPU_PAGE_SIZE, GFP_KERNEL_ACCOUNT);
		table->dma = DMA_MAPPING_ERROR;
		if (!table->entries)
			return -ENOMEM;
	}
	return 0;
}

/* The card only reads a table, and the host writes it only before this. */
static int qnpu_map_table(struct device *dev, struct qnpu_table *table)
{
	table->dma = dma_map_single_attrs(dev, table->entries, QNPU_PAGE_SIZE, DMA_TO_DEVICE,
					  DMA_ATTR_NO_WARN);
	return dma_mapping_error(dev, table->dma);
}

/* The tables lie in one array, level by level from the leaves. */
static int qnpu_build_tables(struct qnpu_bo *bo)
{
	unsigned long pages = qnpu_bo_gem(bo)->size >> QNPU_PAGE_SHIFT, count = 0, first = 0;
	struct device *dev = qnpu_bo_device(bo)->drm.dev;
	int err = qnpu_alloc_tables(bo, pages);
	struct scatterlist *sg;
	unsigned int i;

	if (err)
		return err;

	/* Another driver's list need not be in whole pages, nor as long as it should be. */
	for_each_sgtable_dma_sg(bo->sgt, sg, i) {
		if (!IS_ALIGNED(sg_dma_address(sg) | sg_dma_len(sg), QNPU_PAGE_SIZE))
			return -EINVAL;
		bo->needs_sync |= dma_need_sync(dev, sg_dma_address(sg));
		for (u32 at = 0; at < sg_dma_len(sg) && count < pages; at += QNPU_PAGE_SIZE)
			qnpu_set_entry(bo, 0, count++, sg_dma_address(sg) + at);
	}
	if (count < pages)
		return -EINVAL;

	for (u32 level = 0; level < bo->levels; level++, first += count) {
		count = DIV_ROUND_UP(count, QNPU_PT_ENTRIES);
		for (unsigned long t = 0; t < count; t++) {
			if (qnpu_map_table(dev, &bo->tables[first + t]))
				return -ENOMEM;
			qnpu_set_entry(bo, first + count, t, bo->tables[first + t].dma);
		}
	}
	return 0;
}

/* The bus address of a byte of a mapped buffer. */
dma_addr_t qnpu_mmu_address(const struct qnpu_bo *bo, u64 offset)
{
	unsigned long page = offset >> QNPU_PAGE_SHIFT;
	u64 entry = bo->root;

	if (bo->levels)
		entry = bo->tables[page / QNPU_PT_ENTRIES].entries[page % QNPU_PT_ENTRIES];
	return (entry & QNPU_PTE_ADDRESS) | (offset & ~QNPU_PTE_ADDRESS);
}

static void qnpu_unmap(struct qnpu_bo *bo)
{
	struct qnpu_device *qdev = qnpu_bo_device(bo);

	for (unsigned long i = 0; i < bo->table_count; i++) {
		if (bo->tables[i].dma != DMA_MAPPING_ERROR)
			dma_unmap_single(qdev->drm.dev, bo->tables[i].dma, QNPU_PAGE_SIZE,
					 DMA_TO_DEVICE);
		kfree(bo->tables[i].entries);
	}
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
	return drmm_mutex_init(&qdev->drm, &qdev->mapped_lock);
}

/* No DMA mapping may outlive the binding. The device is unplugged, and the card halted. */
void qnpu_mmu_fini(struct qnpu_device *qdev)
{
	guard(mutex)(&qdev->mapped_lock);
	while (!list_empty(&qdev->mapped))
		qnpu_unmap(list_first_entry(&qdev->mapped, struct qnpu_bo, link));
}
