// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A job from its creation to its end. */
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>

#include "qnpu_compat.h"
#include "qnpu_job.h"
#include "qnpu_trace.h"

/* What others see of a job. A sync file or a dma-buf can keep it for longer than the device lives. */
struct qnpu_fence {
	struct dma_fence base;
	spinlock_t lock; /* for @base */
};

/*
 * Jobs are destroyed here. That takes buffers' locks, so it cannot share a queue with work that
 * fences wait for, and it may free the device, so the queue cannot be the device's. Each
 * device has a work item of its own, so that none waits for another.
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

/* A job that was never accepted is destroyed by its creator. */
void qnpu_job_destroy(struct qnpu_job *job)
{
	struct qnpu_context *context = job->context;
	struct dma_fence *fence;
	unsigned long index;

	while (job->slot_count)
		drm_gem_object_put(qnpu_bo_gem(job->slots[--job->slot_count].bo));
	while (job->point_count)
		dma_fence_put(job->points[--job->point_count]);
	kfree(job->points);
	xa_for_each(&job->dependencies, index, fence)
		dma_fence_put(fence);
	xa_destroy(&job->dependencies);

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

/* Oldest first, which qnpu_job_settle() relies on. The last may take the device with it. */
static void qnpu_destroy_finished(struct work_struct *work)
{
	struct qnpu_device *qdev = container_of(work, struct qnpu_device, destroy_work);
	struct llist_node *first = llist_reverse_order(llist_del_all(&qdev->finished));
	struct qnpu_job *job, *next;

	llist_for_each_entry_safe(job, next, first, finished)
		qnpu_job_destroy(job);
}

/* Waits until the jobs that have finished so far have let go of their buffers. */
void qnpu_job_settle(struct qnpu_device *qdev)
{
	s64 finished = atomic64_read(&qdev->jobs_finished);

	wait_event_killable(qdev->progress, atomic64_read(&qdev->jobs_destroyed) >= finished);
}

/* Makes a job with room for @slot_count slots, and none filled. */
struct qnpu_job *qnpu_job_create(struct qnpu_context *context, u32 slot_count)
{
	struct qnpu_job *job = kzalloc(struct_size(job, slots, slot_count), GFP_KERNEL_ACCOUNT);
	struct qnpu_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL_ACCOUNT);

	if (!job || !fence) {
		kfree(fence);
		kfree(job);
		return NULL;
	}
	job->context = qnpu_context_get(context);
	job->fence = &fence->base;
	job->priority = READ_ONCE(context->priority);
	job->pid = task_tgid_nr(current);
	get_task_comm(job->comm, current->group_leader);
	xa_init_flags(&job->dependencies, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	return job;
}

/* Makes the job wait for @fence, unless the order of its own context already sees to that. */
int qnpu_job_depend(struct qnpu_job *job, struct dma_fence *fence)
{
	u32 index;
	int err;

	if (fence->context == job->context->fence_context || dma_fence_is_signaled(fence))
		return 0;
	err = xa_alloc(&job->dependencies, &index, fence, xa_limit_32b, GFP_KERNEL);
	if (!err)
		dma_fence_get(fence);
	return err;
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
	atomic64_inc(&job->context->qdev->jobs_accepted);
	trace_qnpu_job_submit(job);
}

static void qnpu_job_end(struct qnpu_job *job, const struct qnpu_outcome *outcome, int error)
{
	struct qnpu_device *qdev = job->context->qdev;

	qnpu_sched_remove(job);
	atomic64_inc(&qdev->jobs_finished);
	qnpu_pm_put(qdev);
	if (error) {
		dma_fence_set_error(job->fence, error);
		/* A point cannot signal before the job's fence, but would not take over its error. */
		for (u32 i = 0; i < job->point_count; i++)
			dma_fence_set_error(job->points[i], error);
	}
	qnpu_context_retire(job, outcome);

	/* Queued only for a list that was empty, the work always has a job that keeps the device. */
	if (llist_add(&job->finished, &qdev->finished))
		queue_work(qnpu_destroy_wq, &qdev->destroy_work);
}

/* This and the next need the device's lock, and the oldest unfinished job of a context. */
void qnpu_job_finish(struct qnpu_job *job, const struct qnpu_outcome *outcome)
{
	static const int errors[QNPU_JOB_RESULTS] = {
		[QNPU_JOB_HANG] = -ETIMEDOUT,	[QNPU_JOB_DMA_ERROR] = -EFAULT,
		[QNPU_JOB_RESET] = -EIO,	[QNPU_JOB_REJECTED] = -EINVAL,
		[QNPU_JOB_NO_DEVICE] = -ENODEV, [QNPU_JOB_MEMORY_LOST] = -ENODATA,
	};
	struct qnpu_device *qdev = job->context->qdev;

	atomic64_inc(&qdev->result_totals[outcome->result]);
	for (int i = 0; i < QNPU_MAX_EVENTS; i++)
		atomic64_add(outcome->events[i], &qdev->event_totals[i]);
	trace_qnpu_job_finish(job, outcome);
	qnpu_job_end(job, outcome, errors[outcome->result]);
}

/* For a job of a closed file, of which only the fence can still be seen. */
void qnpu_job_cancel(struct qnpu_job *job)
{
	static const struct qnpu_outcome unseen;

	qnpu_job_end(job, &unseen, -ECANCELED);
}

void qnpu_job_device_init(struct qnpu_device *qdev)
{
	init_waitqueue_head(&qdev->progress);
	init_llist_head(&qdev->finished);
	INIT_WORK(&qdev->destroy_work, qnpu_destroy_finished);
}

int qnpu_job_module_init(void)
{
	qnpu_destroy_wq = alloc_workqueue("qnpu-destroy", WQ_UNBOUND, 0);
	return qnpu_destroy_wq ? 0 : -ENOMEM;
}

void qnpu_job_module_exit(void)
{
	destroy_workqueue(qnpu_destroy_wq);
	/* A task may have let go of the module in qnpu_fence_release(), and not yet returned. */
	synchronize_rcu_tasks();
}
