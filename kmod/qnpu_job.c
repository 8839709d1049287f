// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A job from its creation to its end, and the scheduler that picks the next one. */
#include <linux/module.h>
#include <linux/slab.h>

#include <drm/drm_managed.h>

#include "qnpu_compat.h"
#include "qnpu_job.h"
#include "qnpu_trace.h"

/*
 * What other drivers and user space see of a job. The scheduler's own fence will not do: it points
 * into the device, and a sync file or a dma-buf can keep a fence for longer than that lives.
 */
struct qnpu_fence {
	struct dma_fence base;
	spinlock_t lock; /* for @base */
};

/*
 * Jobs are destroyed here. That takes buffers' locks, so it cannot share a queue with work that
 * fences wait for, and it may free the device, so the queue cannot be the device's.
 */
static struct workqueue_struct *qnpu_destroy_wq;

static const char *qnpu_fence_name(struct dma_fence *fence)
{
	return QNPU_DRIVER_NAME;
}

static void qnpu_fence_release(struct dma_fence *fence)
{
	dma_fence_free(fence);
	module_put(THIS_MODULE);
}

static const struct dma_fence_ops qnpu_fence_ops = {
	QNPU_FENCE_64BIT,
	.get_driver_name = qnpu_fence_name,
	.get_timeline_name = qnpu_fence_name,
	.release = qnpu_fence_release,
};

static struct qnpu_job *to_qnpu_job(struct drm_sched_job *base)
{
	return container_of(base, struct qnpu_job, base);
}

static void qnpu_job_release_buffers(struct qnpu_job *job)
{
	while (job->slot_count)
		drm_gem_object_put(qnpu_bo_gem(job->slots[--job->slot_count].bo));
}

/* A job that was never accepted is destroyed by its creator. */
void qnpu_job_destroy(struct qnpu_job *job)
{
	struct qnpu_context *context = job->context;

	qnpu_job_release_buffers(job);
	drm_sched_job_cleanup(&job->base);
	if (job->seqno) {
		dma_fence_put(job->fence);
		atomic64_inc(&context->qdev->jobs_destroyed);
		wake_up_all(&context->qdev->progress);
	} else {
		kfree(job->fence);
	}
	kvfree(job->commands);
	kfree(job);
	qnpu_context_put(context);
}

static void qnpu_job_destroy_work(struct work_struct *work)
{
	qnpu_job_destroy(container_of(work, struct qnpu_job, destroy_work));
}

static void qnpu_job_release(struct kref *ref)
{
	queue_work(qnpu_destroy_wq, &container_of(ref, struct qnpu_job, ref)->destroy_work);
}

/* Waits until the jobs that have finished so far have let go of their buffers. */
void qnpu_job_settle(struct qnpu_device *qdev)
{
	s64 finished = atomic64_read(&qdev->jobs_finished);

	wait_event_killable(qdev->progress, atomic64_read(&qdev->jobs_destroyed) >= finished);
}

/* Makes a job with room for @slot_count slots, and none filled. */
struct qnpu_job *qnpu_job_create(struct drm_file *file, u32 slot_count)
{
	struct qnpu_context *context = file->driver_priv;
	struct drm_sched_entity *entity = &context->entities[READ_ONCE(context->priority)];
	struct qnpu_job *job = kzalloc(struct_size(job, slots, slot_count), GFP_KERNEL_ACCOUNT);
	struct qnpu_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL_ACCOUNT);

	if (!job || !fence || qnpu_sched_job_init(&job->base, entity, file)) {
		kfree(fence);
		kfree(job);
		return NULL;
	}
	kref_init(&job->ref);
	INIT_WORK(&job->destroy_work, qnpu_job_destroy_work);
	job->context = qnpu_context_get(context);
	job->fence = &fence->base;
	return job;
}

/* From here on the job has a fence, and must be queued. */
void qnpu_job_accept(struct qnpu_job *job, u64 seqno)
{
	struct qnpu_fence *fence = container_of(job->fence, struct qnpu_fence, base);

	__module_get(THIS_MODULE);
	spin_lock_init(&fence->lock);
	qnpu_fence_init(job->fence, &qnpu_fence_ops, &fence->lock, job->context->fence_context,
			seqno);
	job->seqno = seqno;
	trace_qnpu_job_submit(job);
}

static void qnpu_job_end(struct qnpu_job *job, const struct qnpu_outcome *outcome, int error)
{
	struct qnpu_device *qdev = job->context->qdev;

	/* The scheduler may drop its reference as soon as the fence signals. */
	kref_get(&job->ref);
	atomic64_inc(&qdev->jobs_finished);
	qnpu_pm_put(qdev);
	if (error)
		dma_fence_set_error(job->fence, error);
	qnpu_context_retire(job, outcome);
	kref_put(&job->ref, qnpu_job_release);
}

void qnpu_job_finish(struct qnpu_job *job, const struct qnpu_outcome *outcome)
{
	static const int errors[QNPU_JOB_RESULTS] = {
		[QNPU_JOB_HANG] = -ETIMEDOUT,	[QNPU_JOB_DMA_ERROR] = -EFAULT,
		[QNPU_JOB_RESET] = -EIO,	[QNPU_JOB_REJECTED] = -EINVAL,
		[QNPU_JOB_NO_DEVICE] = -ENODEV,
	};

	trace_qnpu_job_finish(job, outcome);
	qnpu_job_end(job, outcome, errors[outcome->result]);
}

static struct dma_fence *qnpu_sched_run(struct drm_sched_job *base)
{
	static const struct qnpu_outcome unseen;
	struct qnpu_job *job = to_qnpu_job(base);

	/* A closed file's jobs still pass through here, so that their fences signal in order. */
	if (READ_ONCE(job->context->closed))
		qnpu_job_end(job, &unseen, -ECANCELED);
	else
		qnpu_engine_run(job->context->qdev, job);
	return dma_fence_get(job->fence);
}

static void qnpu_sched_free(struct drm_sched_job *base)
{
	kref_put(&to_qnpu_job(base)->ref, qnpu_job_release);
}

static const struct drm_sched_backend_ops qnpu_sched_ops = {
	.run_job = qnpu_sched_run,
	.free_job = qnpu_sched_free,
};

static void qnpu_scheduler_fini(struct drm_device *drm, void *unused)
{
	struct qnpu_device *qdev = to_qnpu_device(drm);

	drm_sched_fini(&qdev->sched);
	destroy_workqueue(qdev->wq);
}

/* The scheduler outlives the card, to end the jobs that still wait for other devices. */
int qnpu_scheduler_init(struct qnpu_device *qdev)
{
	int err;

	init_waitqueue_head(&qdev->progress);
	qdev->wq = alloc_ordered_workqueue("qnpu", WQ_MEM_RECLAIM);
	if (!qdev->wq)
		return -ENOMEM;
	err = qnpu_sched_init(&qdev->sched, &qnpu_sched_ops, qdev->wq, qdev->drm.dev);
	if (err) {
		destroy_workqueue(qdev->wq);
		return err;
	}
	return drmm_add_action_or_reset(&qdev->drm, qnpu_scheduler_fini, NULL);
}

int qnpu_job_module_init(void)
{
	qnpu_destroy_wq = alloc_ordered_workqueue("qnpu-destroy", 0);
	return qnpu_destroy_wq ? 0 : -ENOMEM;
}

void qnpu_job_module_exit(void)
{
	destroy_workqueue(qnpu_destroy_wq);
}
