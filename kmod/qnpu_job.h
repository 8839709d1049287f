/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef QNPU_JOB_H
#define QNPU_JOB_H

#include <linux/dma-fence.h>
#include <linux/sched.h>
#include <linux/time_namespace.h>
#include <linux/xarray.h>

#include <drm/drm_file.h>

#include "qnpu_bo.h"

#define QNPU_PRIORITIES (QNPU_PRIORITY_HIGH + 1)

/* A user's or a context's claim to the next turn. Under the device's queue_lock. */
struct qnpu_share {
	unsigned int on_card; /* its jobs in the ring */
	u64 turn; /* when it was last served; the earliest goes first */
};

/* One user of one card. But for @shares, qnpu_user.c has the lock for what changes. */
struct qnpu_user {
	struct list_head link;
	struct qnpu_device *qdev;
	kuid_t uid; /* INVALID_UID for the driver itself */
	unsigned int contexts;
	unsigned int files; /* of those, the ones that are still open */
	unsigned int hangs;
	u64 memory[QNPU_PLACES];
	struct qnpu_share shares[QNPU_PRIORITIES];
};

/* One open file. Its jobs and buffers keep it, and it keeps its user and the device. */
struct qnpu_context {
	struct kref ref;
	struct qnpu_device *qdev;
	struct qnpu_user *user;
	u64 client_id;
	u64 fence_context;
	u64 max_memory[QNPU_PLACES];
	u64 memory[QNPU_PLACES]; /* under the users' lock */
	enum qnpu_priority priority; /* of the next job; READ_ONCE */
	wait_queue_head_t progress; /* a job has finished */

	/* Under the device's queue_lock. */
	struct list_head link; /* in qnpu_device.active, while it has jobs */
	struct list_head jobs; /* unfinished, oldest first */
	struct qnpu_share share;
	bool closed;

	/* Held from finding room in the queue until the job is in it. Taken before buffers' locks. */
	struct mutex submit_lock;

	/* Guards the fields below. Taken after the device's lock. */
	spinlock_t lock;
	u64 submitted;
	u64 finished;
	u64 engine_ns;
	u32 faults;
	u64 events[QNPU_MAX_EVENTS];
	struct qnpu_outcome history[QNPU_RESULT_HISTORY];
};

/* Bytes from @start up to, but not including, @end. */
struct qnpu_range {
	u64 start;
	u64 end;
};

struct qnpu_job_slot {
	struct qnpu_bo *bo;
	u32 flags;
	struct qnpu_range touched;
	struct qnpu_range written; /* lies within @touched */
};

struct qnpu_job {
	struct qnpu_context *context;
	struct dma_fence *fence;
	struct dma_fence **points; /* the fences that stand for it in timelines */
	u32 point_count;
	u64 seqno; /* zero until the job is accepted */
	enum qnpu_priority priority;
	pid_t pid;
	char comm[TASK_COMM_LEN];

	/* Once the job is accepted, these are under the device's queue_lock. */
	struct list_head link; /* in qnpu_context.jobs */
	struct xarray dependencies; /* fences that have not been seen to signal */
	struct dma_fence_cb callback;
	bool watching; /* @callback is on the first of them */
	bool on_card;

	struct llist_node finished; /* in qnpu_device.finished */
	u64 work;
	u32 slowness; /* what its time limit is multiplied by */
	bool needs_sync; /* one of its buffers does */
	struct qnpu_cmd *commands;
	u32 command_count;
	u32 slot_count;
	struct qnpu_job_slot slots[];
};

/* qnpu_context.c */
struct qnpu_context *qnpu_context_create(struct qnpu_device *qdev, kuid_t uid);
void qnpu_context_destroy(struct qnpu_context *context);
int qnpu_context_open(struct drm_device *drm, struct drm_file *file);
void qnpu_context_close(struct drm_device *drm, struct drm_file *file);
struct qnpu_context *qnpu_context_get(struct qnpu_context *context);
void qnpu_context_put(struct qnpu_context *context);
int qnpu_context_lock_room(struct qnpu_context *context, bool block);
void qnpu_context_queue(struct qnpu_job *job);
enum qnpu_job_result qnpu_context_run(struct qnpu_job *job);
void qnpu_context_retire(struct qnpu_job *job, const struct qnpu_outcome *outcome);
void qnpu_context_show_fdinfo(struct drm_printer *printer, struct drm_file *file);
int qnpu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int qnpu_status_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int qnpu_set_priority_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* qnpu_job.c */
int qnpu_job_module_init(void);
void qnpu_job_module_exit(void);
void qnpu_job_device_init(struct qnpu_device *qdev);
struct qnpu_job *qnpu_job_create(struct qnpu_context *context, u32 slot_count);
void qnpu_job_destroy(struct qnpu_job *job);
int qnpu_job_depend(struct qnpu_job *job, struct dma_fence *fence);
void qnpu_job_accept(struct qnpu_job *job, u64 seqno);
void qnpu_job_finish(struct qnpu_job *job, const struct qnpu_outcome *outcome);
void qnpu_job_cancel(struct qnpu_job *job);
void qnpu_job_settle(struct qnpu_device *qdev);

/* qnpu_footprint.c */
void qnpu_measure_footprint(struct qnpu_job *job);
void qnpu_sync_for_card(const struct qnpu_job *job);
void qnpu_sync_for_cpu(const struct qnpu_job *job);

/* qnpu_sched.c */
void qnpu_sched_add(struct qnpu_job *job);
void qnpu_sched_run(struct qnpu_device *qdev);
void qnpu_sched_requeue(struct qnpu_job *job);
void qnpu_sched_remove(struct qnpu_job *job);
void qnpu_sched_close(struct qnpu_context *context);

/* qnpu_user.c */
enum qnpu_usage {
	QNPU_USAGE_MEMORY,
	QNPU_USAGE_CARD_MEMORY,
	QNPU_USAGE_CONTEXTS,
	QNPU_USAGE_USERS,
};

struct qnpu_user *qnpu_user_open(struct qnpu_device *qdev, kuid_t uid);
void qnpu_user_close(struct qnpu_user *user);
void qnpu_user_put(struct qnpu_user *user);
u32 qnpu_user_id(const struct qnpu_user *user);
bool qnpu_user_charge(struct qnpu_context *context, enum qnpu_place place, size_t size);
void qnpu_user_uncharge(struct qnpu_context *context, enum qnpu_place place, size_t size);
bool qnpu_user_is_banned(const struct qnpu_user *user);
void qnpu_user_count_hang(struct qnpu_user *user);
void qnpu_user_forgive_all(struct qnpu_device *qdev);
u64 qnpu_usage(struct qnpu_device *qdev, enum qnpu_usage what);

/* qnpu_submit.c */
int qnpu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* The time left until an absolute deadline, which is on the clock of the caller's time namespace. */
static inline ktime_t qnpu_time_left(s64 deadline_ns)
{
	struct timespec64 clock;
	ktime_t now;

	if (deadline_ns == QNPU_NO_DEADLINE)
		return KTIME_MAX;
	ktime_get_ts64(&clock);
	timens_add_monotonic(&clock);
	now = timespec64_to_ktime(clock);
	return deadline_ns > now ? deadline_ns - now : 0;
}

#endif /* QNPU_JOB_H */
