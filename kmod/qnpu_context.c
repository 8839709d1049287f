// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An open file: its queue of jobs, their results, and its sticky status. */
#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>

#include "qnpu_job.h"

static_assert(QNPU_RESULT_HISTORY >= QNPU_QUEUE_DEPTH);

static struct qnpu_outcome *qnpu_history(struct qnpu_context *context, u64 seqno)
{
	return &context->history[(u32)seqno % QNPU_RESULT_HISTORY];
}

int qnpu_context_open(struct drm_device *drm, struct drm_file *file)
{
	struct qnpu_context *context = kvzalloc(sizeof(*context), GFP_KERNEL_ACCOUNT);

	if (!context)
		return -ENOMEM;
	context->user = qnpu_user_open(to_qnpu_device(drm));
	if (!context->user) {
		kvfree(context);
		return -ENOMEM;
	}

	kref_init(&context->ref);
	drm_dev_get(drm);
	context->qdev = to_qnpu_device(drm);
	context->client_id = file->client_id;
	context->fence_context = dma_fence_context_alloc(1);
	context->max_memory = (u64)qnpu_param(client_memory_mb) << 20;
	if (!context->max_memory)
		context->max_memory = (u64)(totalram_pages() / 2) << PAGE_SHIFT;
	init_waitqueue_head(&context->progress);
	mutex_init(&context->submit_lock);
	spin_lock_init(&context->lock);
	INIT_LIST_HEAD(&context->jobs);
	file->driver_priv = context;
	return 0;
}

static void qnpu_context_release(struct kref *ref)
{
	struct qnpu_context *context = container_of(ref, struct qnpu_context, ref);

	qnpu_user_put(context->user);
	mutex_destroy(&context->submit_lock);
	drm_dev_put(&context->qdev->drm);
	kvfree(context);
}

struct qnpu_context *qnpu_context_get(struct qnpu_context *context)
{
	kref_get(&context->ref);
	return context;
}

void qnpu_context_put(struct qnpu_context *context)
{
	kref_put(&context->ref, qnpu_context_release);
}

/* Does not wait for a running job, which keeps what it needs. */
void qnpu_context_close(struct drm_device *drm, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;

	qnpu_sched_close(context);
	qnpu_user_close(context->user);
	qnpu_job_settle(context->qdev);
	qnpu_context_put(context);
}

static bool qnpu_has_room(struct qnpu_context *context)
{
	u64 unfinished;

	spin_lock(&context->lock);
	unfinished = context->submitted - context->finished;
	spin_unlock(&context->lock);
	return unfinished < QNPU_QUEUE_DEPTH;
}

/* On success the caller holds submit_lock, and the queue has room for a job. */
int qnpu_context_lock_room(struct qnpu_context *context, bool block)
{
	for (;;) {
		if (mutex_lock_interruptible(&context->submit_lock))
			return -ERESTARTSYS;
		if (qnpu_has_room(context))
			return 0;
		mutex_unlock(&context->submit_lock);

		if (!block)
			return -EBUSY;
		if (wait_event_interruptible(context->progress, qnpu_has_room(context)))
			return -ERESTARTSYS;
	}
}

/* Takes over an accepted job, which may be gone by the time that this returns. */
void qnpu_context_queue(struct qnpu_job *job)
{
	struct qnpu_context *context = job->context;

	spin_lock(&context->lock);
	context->submitted = job->seqno;
	spin_unlock(&context->lock);
	qnpu_sched_add(job);
}

/* One critical section, so that the fence, WAIT and STATUS never disagree about a job. */
void qnpu_context_retire(struct qnpu_job *job, const struct qnpu_outcome *outcome)
{
	struct qnpu_context *context = job->context;

	spin_lock(&context->lock);
	*qnpu_history(context, job->seqno) = *outcome;
	context->finished = job->seqno;
	context->engine_ns += outcome->engine_ns;
	if (outcome->result != QNPU_JOB_OK)
		context->faults |= QNPU_FAULT(outcome->result);
	for (int i = 0; i < QNPU_MAX_EVENTS; i++)
		context->events[i] += min(outcome->events[i], U64_MAX - context->events[i]);
	dma_fence_signal(job->fence);
	spin_unlock(&context->lock);

	wake_up_all(&context->progress);
}

/* Gives -ETIMEDOUT while the job is unfinished. */
static int qnpu_get_result(struct qnpu_context *context, struct qnpu_wait *args)
{
	const struct qnpu_outcome *outcome = qnpu_history(context, args->seqno);
	int err = 0;

	spin_lock(&context->lock);
	if (!args->seqno || args->seqno > context->submitted) {
		err = -ENOENT;
	} else if (args->seqno > context->finished) {
		err = -ETIMEDOUT;
	} else if (context->submitted - args->seqno >= QNPU_RESULT_HISTORY) {
		err = -ESTALE;
	} else {
		args->result = outcome->result;
		args->engine_ns = outcome->engine_ns;
		memcpy(args->events, outcome->events, sizeof(args->events));
	}
	spin_unlock(&context->lock);
	return err;
}

int qnpu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;
	struct qnpu_wait *args = data;
	ktime_t left = qnpu_time_left(args->deadline_ns);

	if (args->flags)
		return -EINVAL;
	if (left && wait_event_interruptible_hrtimeout(context->progress,
						       qnpu_get_result(context, args) != -ETIMEDOUT,
						       left) == -ERESTARTSYS)
		return -ERESTARTSYS;
	return qnpu_get_result(context, args);
}

int qnpu_status_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;
	struct qnpu_status *args = data;

	spin_lock(&context->lock);
	args->faults = context->faults;
	context->faults &= ~args->clear_faults;
	args->events = 0;
	for (int i = 0; i < QNPU_MAX_EVENTS; i++) {
		args->counts[i] = context->events[i];
		if (context->events[i])
			args->events |= BIT(i);
		if (args->clear_events & BIT(i))
			context->events[i] = 0;
	}
	spin_unlock(&context->lock);
	return 0;
}

int qnpu_set_priority_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;
	struct qnpu_set_priority *args = data;

	if (args->pad || args->priority >= QNPU_PRIORITIES)
		return -EINVAL;
	if (args->priority == QNPU_PRIORITY_HIGH && !capable(CAP_SYS_NICE))
		return -EACCES;
	WRITE_ONCE(context->priority, args->priority);
	return 0;
}

void qnpu_context_show_fdinfo(struct drm_printer *printer, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;
	u64 engine_ns;

	spin_lock(&context->lock);
	engine_ns = context->engine_ns;
	spin_unlock(&context->lock);
	drm_printf(printer, "drm-engine-npu:\t%llu ns\n", engine_ns);
	drm_show_memory_stats(printer, file);
}
