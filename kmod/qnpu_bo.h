/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef QNPU_BO_H
#define QNPU_BO_H

#include <linux/dma-direction.h>

#include <drm/drm_gem_shmem_helper.h>

#include "qnpu_device.h"

struct qnpu_context;

struct qnpu_table {
	u64 *entries;
	dma_addr_t dma; /* DMA_MAPPING_ERROR until the table is filled and mapped */
};

/* Each has limits and counts of its own. */
enum qnpu_place {
	QNPU_IN_HOST,
	QNPU_ON_CARD,
	QNPU_PLACES,
};

/* A buffer: created, pinned, imported or on the card, which can reach it until it is freed. */
struct qnpu_bo {
	struct drm_gem_shmem_object shmem; /* only a created buffer uses more than its base */
	struct qnpu_context *owner; /* the context that it is charged to */
	enum dma_data_direction direction;
	enum qnpu_place place;

	/* The mapping, which ends early if the card goes. */
	struct list_head link; /* in qnpu_device.mapped, or empty */
	struct sg_table *sgt;
	struct qnpu_table *tables;
	unsigned long table_count;
	dma_addr_t root;
	u32 levels;
	bool needs_sync; /* it goes through bounce buffers, or past the CPU's caches */

	/* Exported. The lock is taken as a job ends, so it has the rules of the device's. */
	struct mutex importers_lock;
	struct list_head importers;

	/* On the card. The last two are under the device's lock. */
	struct drm_mm_node node;
	u64 epoch; /* the device's, when the card was first given it; or zero */
	bool stale; /* it may still hold another client's data */

	/* Pinned. */
	struct page **pages;
	struct mm_struct *mm;

	/* Imported. */
	struct dma_buf *dmabuf;
	struct dma_buf_attachment *attachment;
	atomic_t written; /* by a job, since the exporter was last told */
};

static inline struct qnpu_bo *to_qnpu_bo(struct drm_gem_object *gem)
{
	return container_of(gem, struct qnpu_bo, shmem.base);
}

static inline struct drm_gem_object *qnpu_bo_gem(struct qnpu_bo *bo)
{
	return &bo->shmem.base;
}

/* qnpu_bo.c */
struct drm_gem_object *qnpu_bo_create_object(struct drm_device *drm, size_t size);
struct qnpu_bo *qnpu_bo_create_private(struct drm_device *drm, size_t size,
				       const struct drm_gem_object_funcs *funcs);
void qnpu_bo_free_private(struct qnpu_bo *bo);
struct qnpu_bo *qnpu_bo_create_shmem(struct drm_device *drm, size_t size, struct drm_file *file);
int qnpu_bo_charge(struct qnpu_bo *bo, struct drm_file *file);
struct dma_buf *qnpu_bo_no_export(struct drm_gem_object *gem, int flags);
int qnpu_bo_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int qnpu_bo_mmap_offset_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int qnpu_bo_access_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* qnpu_pin.c, qnpu_import.c, qnpu_export.c */
int qnpu_bo_pin_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
struct drm_gem_object *qnpu_bo_import(struct drm_device *drm, struct dma_buf *dmabuf);
void qnpu_import_note_write(struct qnpu_bo *bo);
void qnpu_import_tell_exporter(struct qnpu_bo *bo);
struct dma_buf *qnpu_bo_export(struct drm_gem_object *gem, int flags);
struct drm_gem_object *qnpu_exported_by(struct drm_device *drm, struct dma_buf *dmabuf);
void qnpu_export_sync(struct qnpu_bo *bo, bool for_cpu);

/* qnpu_memory.c */
int qnpu_memory_init(struct qnpu_device *qdev);
struct qnpu_bo *qnpu_memory_create(struct drm_device *drm, size_t size, struct drm_file *file);
bool qnpu_memory_is_lost(struct qnpu_bo *bo);

/* qnpu_mmu.c */
int qnpu_mmu_init(struct qnpu_device *qdev);
void qnpu_mmu_fini(struct qnpu_device *qdev);
int qnpu_mmu_map(struct qnpu_bo *bo, struct page **pages);
void qnpu_mmu_unmap(struct qnpu_bo *bo);
dma_addr_t qnpu_mmu_address(const struct qnpu_bo *bo, u64 offset);

#endif /* QNPU_BO_H */
