/* SPDX-License-Identifier: MIT */
/* The parts of qrt_qnpu_kind, which drives a card through qnpu.ko. */
#ifndef QRT_DEVICE_DRM_BACKEND_H
#define QRT_DEVICE_DRM_BACKEND_H

#include <qnpu_accel.h>
#include <xf86drm.h>

#include "device/context.h"

struct qrt_drm {
	struct qrt_context context;
	int fd;
	struct qnpu_limits limits;
	struct qrt_pool pool;

	/* Importing a dma-buf that is already here gives its handle again, so handles are counted. */
	pthread_mutex_t handle_lock; /* guards the next two, and is held to import and to close */
	uint32_t *handle_refs; /* by handle */
	size_t handle_count;

	pthread_mutex_t lookup_lock; /* guards reachable */
	void *reachable; /* a tsearch() tree of struct qrt_memory, by address */

	pthread_mutex_t submit_lock; /* guards the next four, and keeps submits in order */
	uint32_t losses; /* how often a job has found card memory lost */
	uint32_t timeline; /* a syncobj that asynchronous jobs signal */
	uint64_t last_point, last_seqno;

	pthread_mutex_t pending_lock; /* guards pending, and the results of the jobs in it */
	struct qrt_submission_queue pending; /* results not fetched yet, oldest first */
};

static inline struct qrt_drm *to_drm(struct qrt_context *context)
{
	return container_of(context, struct qrt_drm, context);
}

static inline struct qrt_drm *drm_of_block(const struct qrt_block *block)
{
	return container_of(block->pool, struct qrt_drm, pool);
}

/* Turns errno into a status and a message. @action is what could not be done. */
enum qrt_status qrt_drm_fail(const struct qrt_drm *drm, const char *action);

extern const struct qrt_allocator qrt_drm_allocator;

enum qrt_status qrt_drm_read_sensors(struct qrt_context *context, struct qrt_sensors *s);

bool qrt_drm_find(struct qrt_context *context, struct qrt_memory *memory);
void qrt_drm_remember(struct qrt_context *context, const struct qrt_memory *memory);
void qrt_drm_unlist(struct qrt_drm *drm, const struct qrt_memory *memory);

enum qrt_status qrt_drm_create(struct qrt_context *context, struct qrt_memory *memory);
bool qrt_drm_create_on_card(struct qrt_context *context, struct qrt_memory *memory);
bool qrt_drm_pin(struct qrt_context *context, struct qrt_memory *memory);
enum qrt_status qrt_drm_import(struct qrt_context *context, int fd, struct qrt_memory *memory);
enum qrt_status qrt_drm_export(struct qrt_context *context, const struct qrt_memory *memory,
			       int *fd);
void qrt_drm_forget(struct qrt_context *context, const struct qrt_memory *memory);
enum qrt_status qrt_drm_access(struct qrt_context *context, const struct qrt_memory *memory,
			       enum qrt_access access);

/* With submit_lock: gives each constant among @slots the handle of its copy on the card, if any. */
enum qrt_status qrt_drm_use_copies(struct qrt_drm *drm, const struct qrt_submission *job,
				   struct qrt_memory *slots);
void qrt_drm_drop_copy(struct qrt_block *block);

/* With submit_lock: submits, waits, and fails if the job met a fault. */
enum qrt_status qrt_drm_run_locked(struct qrt_drm *drm, struct qrt_submission *job);
enum qrt_status qrt_drm_run(struct qrt_context *context, struct qrt_submission *job);
enum qrt_status qrt_drm_submit(struct qrt_context *context, struct qrt_submission *job);
enum qrt_status qrt_drm_wait(struct qrt_context *context, struct qrt_submission *job,
			     int64_t deadline_ns);
enum qrt_status qrt_drm_get_fd(struct qrt_context *context, struct qrt_submission *job, int *fd);

#endif /* QRT_DEVICE_DRM_BACKEND_H */
