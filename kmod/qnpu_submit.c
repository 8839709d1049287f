// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* DRM_IOCTL_QNPU_SUBMIT. All that can fail comes first; then the job is accepted in one step. */
#include <linux/dma-fence-chain.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <drm/drm_exec.h>
#include <drm/drm_syncobj.h>

#include "qnpu_job.h"
#include "qnpu_validate.h"

#define QNPU_MAX_STRIDE 4096

struct qnpu_signal {
	struct drm_syncobj *syncobj;
	struct dma_fence_chain *chain; /* for a timeline */
	u64 point;
};

struct qnpu_submission {
	struct qnpu_device *qdev;
	struct drm_file *file;
	struct qnpu_submit *args;
	struct qnpu_job *job;
	struct qnpu_signal *signals;
};

static int qnpu_check_array(const struct qnpu_array *array, size_t size, u32 least, u32 most)
{
	if (array->count > most)
		return -E2BIG;
	if (array->count < least)
		return -EINVAL;
	if (array->count && (array->stride < size || array->stride > QNPU_MAX_STRIDE))
		return -EINVAL;
	return 0;
}

static int qnpu_check_args(struct qnpu_device *qdev, const struct qnpu_submit *args)
{
	const size_t sync_size = sizeof(struct qnpu_submit_sync);
	int err = args->flags & ~QNPU_SUBMIT_NONBLOCK ? -EINVAL : 0;

	if (!err)
		err = qnpu_check_array(&args->commands, sizeof(struct qnpu_cmd), 1,
				       qdev->max_commands);
	if (!err)
		err = qnpu_check_array(&args->slots, sizeof(struct qnpu_submit_slot), 1,
				       qdev->max_slots);
	if (!err)
		err = qnpu_check_array(&args->waits, sync_size, 0, QNPU_MAX_SYNCS);
	if (!err)
		err = qnpu_check_array(&args->signals, sync_size, 0, QNPU_MAX_SYNCS);
	return err;
}

static int qnpu_copy_element(void *element, size_t size, const struct qnpu_array *array, u32 index)
{
	const void __user *source = u64_to_user_ptr(array->data) + index * array->stride;
	int err = copy_struct_from_user(element, size, source, array->stride);

	return err == -E2BIG ? -EINVAL : err;
}

static int qnpu_take_slots(struct qnpu_submission *s)
{
	for (u32 i = 0; i < s->args->slots.count; i++) {
		struct qnpu_submit_slot slot;
		struct drm_gem_object *gem;
		int err = qnpu_copy_element(&slot, sizeof(slot), &s->args->slots, i);

		if (err)
			return err;
		if (slot.flags & ~QNPU_SLOT_WRITE)
			return -EINVAL;
		gem = drm_gem_object_lookup(s->file, slot.handle);
		if (!gem)
			return -ENOENT;
		s->job->slots[s->job->slot_count++] =
			(struct qnpu_job_slot){ .bo = to_qnpu_bo(gem), .flags = slot.flags };
		if ((slot.flags & QNPU_SLOT_WRITE) && to_qnpu_bo(gem)->direction == DMA_TO_DEVICE)
			return -EACCES;
	}
	return 0;
}

static int qnpu_copy_commands(struct qnpu_submission *s)
{
	const struct qnpu_array *array = &s->args->commands;
	struct qnpu_job *job = s->job;
	int err = 0;

	job->commands = kvmalloc_array(array->count, sizeof(*job->commands), GFP_KERNEL_ACCOUNT);
	if (!job->commands)
		return -ENOMEM;
	job->command_count = array->count;
	for (u32 i = 0; i < array->count && !err; i++)
		err = qnpu_copy_element(&job->commands[i], sizeof(*job->commands), array, i);
	return err;
}

static int qnpu_validate_commands(struct qnpu_submission *s)
{
	struct qnpu_job *job = s->job;
	struct qnpu_slot_info *slots __free(kfree) =
		kcalloc(job->slot_count, sizeof(*slots), GFP_KERNEL);
	struct qnpu_validator validator = {
		.slots = slots,
		.slot_count = job->slot_count,
		.caps = READ_ONCE(s->qdev->caps),
		.work_left = s->qdev->max_work,
	};

	if (!slots)
		return -ENOMEM;
	for (u32 i = 0; i < job->slot_count; i++) {
		slots[i].size = qnpu_bo_gem(job->slots[i].bo)->size;
		slots[i].flags = job->slots[i].flags;
	}

	for (u32 i = 0; i < job->command_count; i++) {
		s->args->error = qnpu_cmd_validate(&validator, &job->commands[i]);
		if (s->args->error) {
			s->args->error_command = i;
			s->args->error_operand = validator.operand;
			return -EINVAL;
		}
	}
	job->work = s->qdev->max_work - validator.work_left;
	qnpu_measure_footprint(job);
	return 0;
}

static int qnpu_copy_sync(struct qnpu_submit_sync *sync, const struct qnpu_array *array, u32 index)
{
	int err = qnpu_copy_element(sync, sizeof(*sync), array, index);

	return !err && sync->pad ? -EINVAL : err;
}

static int qnpu_take_waits(struct qnpu_submission *s)
{
	int err = 0;

	for (u32 i = 0; i < s->args->waits.count && !err; i++) {
		struct qnpu_submit_sync sync;
		struct dma_fence *fence;

		err = qnpu_copy_sync(&sync, &s->args->waits, i);
		if (!err)
			err = drm_syncobj_find_fence(s->file, sync.handle, sync.point, 0, &fence);
		if (!err) {
			err = qnpu_job_depend(s->job, fence);
			dma_fence_put(fence);
		}
	}
	return err;
}

static int qnpu_take_signals(struct qnpu_submission *s)
{
	s->signals = kcalloc(s->args->signals.count, sizeof(*s->signals), GFP_KERNEL);
	s->job->points =
		kcalloc(s->args->signals.count, sizeof(*s->job->points), GFP_KERNEL_ACCOUNT);
	if (!s->signals || !s->job->points)
		return -ENOMEM;

	for (u32 i = 0; i < s->args->signals.count; i++) {
		struct qnpu_signal *signal = &s->signals[i];
		struct qnpu_submit_sync sync;
		int err = qnpu_copy_sync(&sync, &s->args->signals, i);

		if (err)
			return err;
		signal->syncobj = drm_syncobj_find(s->file, sync.handle);
		if (!signal->syncobj)
			return -ENOENT;
		signal->point = sync.point;
		if (sync.point) {
			signal->chain = dma_fence_chain_alloc();
			if (!signal->chain)
				return -ENOMEM;
		}
	}
	return 0;
}

static int qnpu_prepare(struct qnpu_submission *s)
{
	int err = qnpu_take_slots(s);

	if (!err)
		err = qnpu_copy_commands(s);
	if (!err)
		err = qnpu_validate_commands(s);
	if (!err)
		err = qnpu_take_waits(s);
	if (!err)
		err = qnpu_take_signals(s);
	return err;
}

static void qnpu_put_signals(struct qnpu_submission *s)
{
	for (u32 i = 0; s->signals && i < s->args->signals.count; i++) {
		if (s->signals[i].syncobj)
			drm_syncobj_put(s->signals[i].syncobj);
		dma_fence_chain_free(s->signals[i].chain);
	}
	kfree(s->signals);
}

/* A reader waits for the buffer's writers, and a writer for all its users. */
static int qnpu_depend_on_buffer(struct qnpu_job *job, const struct qnpu_job_slot *slot)
{
	enum dma_resv_usage usage = dma_resv_usage_rw(slot->flags & QNPU_SLOT_WRITE);
	struct dma_resv_iter cursor;
	struct dma_fence *fence;

	dma_resv_for_each_fence(&cursor, qnpu_bo_gem(slot->bo)->resv, usage, fence) {
		int err = qnpu_job_depend(job, fence);

		if (err)
			return err;
	}
	return 0;
}

static int qnpu_lock_buffers(struct qnpu_job *job, struct drm_exec *exec)
{
	int err = 0;

	drm_exec_until_all_locked(exec) {
		for (u32 i = 0; i < job->slot_count; i++) {
			/* A buffer in several slots may get the fence as a writer and as a reader. */
			err = drm_exec_prepare_obj(exec, qnpu_bo_gem(job->slots[i].bo), 2);
			drm_exec_retry_on_contention(exec);
			if (err)
				return err;
		}
	}

	for (u32 i = 0; i < job->slot_count && !err; i++)
		err = qnpu_depend_on_buffer(job, &job->slots[i]);
	return err;
}

/* The syncobj takes over the point, and another thread may drop it at once; RCU keeps its memory. */
static void qnpu_add_point(struct qnpu_job *job, const struct qnpu_signal *signal)
{
	guard(rcu)();
	drm_syncobj_add_point(signal->syncobj, signal->chain, job->fence, signal->point);
	if (dma_fence_get_rcu(&signal->chain->base))
		job->points[job->point_count++] = &signal->chain->base;
}

static void qnpu_commit(struct qnpu_submission *s)
{
	struct qnpu_job *job = s->job;

	/* Only the holder of submit_lock changes this count. */
	s->args->seqno = job->context->submitted + 1;
	qnpu_job_accept(job, s->args->seqno);

	for (u32 i = 0; i < job->slot_count; i++) {
		bool write = job->slots[i].flags & QNPU_SLOT_WRITE;

		dma_resv_add_fence(qnpu_bo_gem(job->slots[i].bo)->resv, job->fence,
				   write ? DMA_RESV_USAGE_WRITE : DMA_RESV_USAGE_READ);
	}

	for (u32 i = 0; i < s->args->signals.count; i++) {
		struct qnpu_signal *signal = &s->signals[i];

		if (signal->chain)
			qnpu_add_point(job, signal);
		else
			drm_syncobj_replace_fence(signal->syncobj, job->fence);
		signal->chain = NULL;
	}
}

static int qnpu_lock_and_commit(struct qnpu_submission *s)
{
	struct drm_exec exec;
	int err;

	if (READ_ONCE(s->qdev->phase) == QNPU_PHASE_FAILED)
		return -EIO;
	if (qnpu_user_is_banned(s->job->context->user))
		return -EPERM;
	err = qnpu_check_temperature(s->qdev);
	if (err)
		return err;

	drm_exec_init(&exec, DRM_EXEC_INTERRUPTIBLE_WAIT | DRM_EXEC_IGNORE_DUPLICATES,
		      s->job->slot_count);
	err = qnpu_lock_buffers(s->job, &exec);
	if (!err)
		qnpu_commit(s);
	drm_exec_fini(&exec);
	if (err)
		return err;

	/* Only now may the job end. Else the locks could hold the last reference to a buffer. */
	qnpu_context_queue(s->job);
	s->job = NULL;
	return 0;
}

static int qnpu_enqueue(struct qnpu_submission *s)
{
	struct qnpu_context *context = s->job->context;
	int err;

	err = qnpu_context_lock_room(context, !(s->args->flags & QNPU_SUBMIT_NONBLOCK));
	if (err)
		return err;
	err = qnpu_pm_get(s->qdev);
	if (!err) {
		err = qnpu_lock_and_commit(s);
		if (err)
			qnpu_pm_put(s->qdev);
	}
	mutex_unlock(&context->submit_lock);
	return err;
}

int qnpu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_submission s = { .qdev = to_qnpu_device(drm), .file = file, .args = data };
	int err;

	s.args->error = QNPU_CMD_OK;
	s.args->error_command = 0;
	s.args->error_operand = -1;
	err = qnpu_check_args(s.qdev, s.args);
	if (err)
		return err;

	s.job = qnpu_job_create(file->driver_priv, s.args->slots.count);
	if (!s.job)
		return -ENOMEM;
	err = qnpu_prepare(&s) ?: qnpu_enqueue(&s);

	qnpu_put_signals(&s);
	if (s.job)
		qnpu_job_destroy(s.job);
	return err;
}
