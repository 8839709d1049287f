// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An open file: its queue of jobs, their results, and its sticky status. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>

#include "qnpu_job.h"

static_assert(QNPU_RESULT_HISTORY >= QNPU_QUEUE_DEPTH);

static struct qnpu_outcome *qnpu_history(struct qnpu_context *context, u64 seqno)
{
	return &context->history[(u32)seqno % QNPU_RESULT_HISTORY];
}

struct qnpu_context *qnpu_context_create(struct qnpu_device *qdev, kuid_t uid)
{
	struct qnpu_context *context = kvzalloc(sizeof(*context), GFP_KERNEL_ACCOUNT);
	u64 limit = (u64)qnpu_param(client_memory_mb) << 20;

	if (!context)
		return NULL;
	context->user = qnpu_user_open(qdev, uid);
	if (!context->user) {
		kvfree(context);
		return NULL;
	}

	kref_init(&context->ref);
	drm_dev_get(&qdev->drm);
	context->qdev = qdev;
	context->fence_context = dma_fence_context_alloc(1);
	context->max_memory[QNPU_IN_HOST] = limit ?: (u64)(totalram_pages() / 2) << PAGE_SHIFT;
	context->max_memory[QNPU_ON_CARD] = min(limit ?: U64_MAX, qdev->memory_size);
	init_waitqueue_head(&context->progress);
	mutex_init(&context->submit_lock);
	spin_lock_init(&context->lock);
	INIT_LIST_HEAD(&context->jobs);
	return context;
}

int qnpu_context_open(struct drm_device *drm, struct drm_file *file)
{
	struct qnpu_context *context = qnpu_context_create(to_qnpu_device(drm), current_euid());

	if (!context)
		return -ENOMEM;
	context->client_id = file->client_id;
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
void qnpu_context_destroy(struct qnpu_context *context)
{
	qnpu_sched_close(context);
	qnpu_user_close(context->user);
	qnpu_job_settle(context->qdev);
	qnpu_context_put(context);
}

void qnpu_context_close(struct drm_device *drm, struct drm_file *file)
{
	qnpu_context_destroy(file->driver_priv);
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

/* For system sleep: accepts a job of a context of its own, and waits for it. The card is awake. */
enum qnpu_job_result qnpu_context_run(struct qnpu_job *job)
{
	struct qnpu_context *context = job->context;
	struct qnpu_wait args = { .seqno = context->submitted + 1 };

	qnpu_job_accept(job, args.seqno);
	qnpu_context_queue(job);
	while (!wait_event_timeout(context->progress, !qnpu_get_result(context, &args),
				   QNPU_SLEEP_POLL))
		qnpu_reset_function_if_due(context->qdev);
	return args.result;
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

/* drm_show_memory_stats() knows only one place. */
static void qnpu_show_memory(struct drm_printer *printer, struct drm_file *file)
{
	struct drm_memory_stats stats[QNPU_PLACES] = {};
	struct drm_gem_object *gem;
	int id;

	spin_lock(&file->table_lock);
	idr_for_each_entry(&file->object_idr, gem, id) {
		struct drm_memory_stats *place = &stats[to_qnpu_bo(gem)->place];

		if (drm_gem_object_is_shared_for_memory_stats(gem))
			place->shared += gem->size;
		else
			place->private += gem->size;
		place->resident += gem->size;
		if (!dma_resv_test_signaled(gem->resv, DMA_RESV_USAGE_READ))
			place->active += gem->size;
	}
	spin_unlock(&file->table_lock);

	/* Which counts there are to choose from depends on the kernel, so all are chosen. */
	drm_print_memory_stats(printer, &stats[QNPU_IN_HOST], ~0, "memory");
	drm_print_memory_stats(printer, &stats[QNPU_ON_CARD], ~0, "card");
}

void qnpu_context_show_fdinfo(struct drm_printer *printer, struct drm_file *file)
{
	struct qnpu_context *context = file->driver_priv;
	u64 engine_ns;

	spin_lock(&context->lock);
	engine_ns = context->engine_ns;
	spin_unlock(&context->lock);
	drm_printf(printer, "drm-engine-npu:\t%llu ns\n", engine_ns);
	qnpu_show_memory(printer, file);
}
