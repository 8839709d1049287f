/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef QNPU_JOB_H
#define QNPU_JOB_H

#include <drm/drm_file.h>

#include "qnpu_bo.h"

#define QNPU_PRIORITIES (QNPU_PRIORITY_HIGH + 1)

/* One open file. Its jobs and buffers keep it, and it keeps the device. */
struct qnpu_context {
	struct kref ref;
	struct qnpu_device *qdev;
	u64 client_id;
	u64 fence_context;
	u64 max_memory;
	atomic64_t memory;
	enum qnpu_priority priority; /* of the next job; READ_ONCE */
	bool closed; /* READ_ONCE */
	struct drm_sched_entity entities[QNPU_PRIORITIES];
	wait_queue_head_t progress; /* a job has finished */

	/* Held from finding room in the queue until the job is in it. Taken before buffers' locks. */
	struct mutex submit_lock;

	/* Guards the fields below. Taken after the device's lock. */
	spinlock_t lock;
	struct list_head jobs; /* unfinished, oldest first */
	u64 submitted;
	u64 finished;
	u64 engine_ns;
	u32 faults;
	u64 events[QNPU_MAX_EVENTS];
	struct qnpu_outcome history[QNPU_RESULT_HISTORY];
};

struct qnpu_job_slot {
	struct qnpu_bo *bo;
	u32 flags;
};

struct qnpu_job {
	struct drm_sched_job base;
	struct kref ref;
	struct work_struct destroy_work;
	struct list_head link; /* in qnpu_context.jobs */
	struct qnpu_context *context;
	struct dma_fence *fence;
	u64 seqno; /* zero until the job is accepted */
	u64 work;
	struct qnpu_cmd *commands;
	u32 command_count;
	u32 slot_count;
	struct qnpu_job_slot slots[];
};

/* qnpu_context.c */
int qnpu_context_open(struct drm_device *drm, struct drm_file *file);
void qnpu_context_close(struct drm_device *drm, struct drm_file *file);
struct qnpu_context *qnpu_context_get(struct qnpu_context *context);
void qnpu_context_put(struct qnpu_context *context);
int qnpu_context_lock_room(struct qnpu_context *context, bool block);
void qnpu_context_queue(struct qnpu_job *job);
void qnpu_context_retire(struct qnpu_job *job, const struct qnpu_outcome *outcome);
void qnpu_context_show_fdinfo(struct drm_printer *printer, struct drm_file *file);
int qnpu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int qnpu_status_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int qnpu_set_priority_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* qnpu_job.c */
int qnpu_job_module_init(void);
void qnpu_job_module_exit(void);
int qnpu_scheduler_init(struct qnpu_device *qdev);
struct qnpu_job *qnpu_job_create(struct drm_file *file, u32 slot_count);
void qnpu_job_destroy(struct qnpu_job *job);
void qnpu_job_accept(struct qnpu_job *job, u64 seqno);
void qnpu_job_finish(struct qnpu_job *job, const struct qnpu_outcome *outcome);
void qnpu_job_settle(struct qnpu_device *qdev);

/* qnpu_submit.c */
int qnpu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* The time left until an absolute deadline from user space. */
static inline ktime_t qnpu_time_left(s64 deadline_ns)
{
	ktime_t now = ktime_get();

	if (deadline_ns == QNPU_NO_DEADLINE)
		return KTIME_MAX;
	return deadline_ns > now ? deadline_ns - now : 0;
}

#endif /* QNPU_JOB_H */
