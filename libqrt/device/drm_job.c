// SPDX-License-Identifier: MIT
/* A card's jobs. In steady state each costs one ioctl to submit and one to wait. */
#include <errno.h>
#include <qnpu_validate.h>
#include <string.h>

#include "core/error.h"
#include "device/draft.h"
#include "device/drm_backend.h"
#include "device/job_trace.h"

/* Fetches the result of the job numbered @seqno, if that is still pending. */
static enum qrt_status fetch(struct qrt_drm *drm, uint64_t seqno, int64_t deadline_ns)
{
	struct qnpu_wait args = { .seqno = seqno, .deadline_ns = deadline_ns };
	struct qrt_submission *job;

	if (drmIoctl(drm->fd, DRM_IOCTL_QNPU_WAIT, &args)) {
		if (errno == ETIMEDOUT)
			return QRT_ERR_TIMEOUT;
		/* Any other failure ends the job too, so that its owner is free to go. */
		args.result = QNPU_JOB_NO_DEVICE;
	}

	pthread_mutex_lock(&drm->pending_lock);
	for (job = TAILQ_FIRST(&drm->pending); job && job->seqno != seqno;)
		job = TAILQ_NEXT(job, link);
	if (job) {
		job->result.fault = args.result;
		job->result.engine_ns = args.engine_ns;
		memcpy(job->result.events, args.events, sizeof(args.events));
		job->done = true;
		TAILQ_REMOVE(&drm->pending, job, link);
	}
	pthread_mutex_unlock(&drm->pending_lock);
	return QRT_OK;
}

/* The driver forgets old results, so fetch the one that the next submit would push out. */
static void make_room(struct qrt_drm *drm)
{
	uint64_t oldest;

	pthread_mutex_lock(&drm->pending_lock);
	oldest = TAILQ_EMPTY(&drm->pending) ? 0 : TAILQ_FIRST(&drm->pending)->seqno;
	pthread_mutex_unlock(&drm->pending_lock);
	if (oldest && drm->last_seqno + 1 - oldest >= drm->limits.result_history)
		fetch(drm, oldest, QNPU_NO_DEADLINE);
}

/* With submit_lock. */
static enum qrt_status submit(struct qrt_drm *drm, struct qrt_submission *job,
			      const struct qrt_memory *memory, bool signal)
{
	struct qnpu_submit_sync sync = { .handle = drm->timeline, .point = drm->last_point + 1 };
	struct qnpu_submit_slot slots[QNPU_REF_MAX_SLOTS];
	struct qnpu_submit args = {
		.commands = { (uintptr_t)job->cmds, job->cmd_count, sizeof(*job->cmds) },
		.slots = { (uintptr_t)slots, job->slot_count, sizeof(*slots) },
		.signals = { (uintptr_t)&sync, signal, sizeof(sync) },
	};

	/* Only what is really written is marked so, since a writer waits for all other users. */
	for (uint32_t i = 0; i < job->slot_count; i++)
		slots[i] = (struct qnpu_submit_slot){ .handle = memory[i].handle };
	for (uint32_t i = 0; i < job->cmd_count; i++)
		slots[job->cmds[i].operand[QNPU_OUT].slot].flags = QNPU_SLOT_WRITE;

	qrt_trace_mark_commands(job);
	make_room(drm);
	if (drmIoctl(drm->fd, DRM_IOCTL_QNPU_SUBMIT, &args)) {
		if (args.error)
			return qrt_fail(QRT_ERR_COMMAND, "the driver refused command %u: %s",
					args.error_command, qnpu_cmd_error_text(args.error));
		return qrt_drm_fail(drm, "queue a job");
	}
	job->seqno = args.seqno;
	drm->last_seqno = args.seqno;
	if (signal)
		job->point = ++drm->last_point;

	pthread_mutex_lock(&drm->pending_lock);
	TAILQ_INSERT_TAIL(&drm->pending, job, link);
	pthread_mutex_unlock(&drm->pending_lock);
	return QRT_OK;
}

enum qrt_status qrt_drm_submit(struct qrt_context *context, struct qrt_submission *job)
{
	struct qrt_drm *drm = to_drm(context);
	enum qrt_status status;

	pthread_mutex_lock(&drm->submit_lock);
	if (!drm->timeline && drmSyncobjCreate(drm->fd, 0, &drm->timeline))
		status = qrt_drm_fail(drm, "create a syncobj");
	else
		status = submit(drm, job, job->slots, true);
	pthread_mutex_unlock(&drm->submit_lock);
	return status;
}

enum qrt_status qrt_drm_wait(struct qrt_context *context, struct qrt_submission *job,
			     int64_t deadline_ns)
{
	struct qrt_drm *drm = to_drm(context);
	enum qrt_status status;
	int64_t start;
	bool done;

	pthread_mutex_lock(&drm->pending_lock);
	done = job->done;
	pthread_mutex_unlock(&drm->pending_lock);
	if (done)
		return QRT_OK;

	start = qrt_trace_begin();
	status = fetch(drm, job->seqno, deadline_ns);
	qrt_trace_end_wait(start, context, job, !status);
	return status;
}

enum qrt_status qrt_drm_run_locked(struct qrt_drm *drm, struct qrt_submission *job)
{
	enum qrt_status status = submit(drm, job, job->slots, false);

	if (!status)
		status = fetch(drm, job->seqno, QNPU_NO_DEADLINE);
	return status ? status : qrt_submission_check(&drm->context, job);
}

/* Another thread may replace a copy as soon as the lock is dropped, but the job holds its own. */
static enum qrt_status run(struct qrt_drm *drm, struct qrt_submission *job, bool after_loss)
{
	struct qrt_memory slots[QNPU_REF_MAX_SLOTS];
	enum qrt_status status = QRT_OK;

	memcpy(slots, job->slots, job->slot_count * sizeof(*slots));
	pthread_mutex_lock(&drm->submit_lock);
	drm->losses += after_loss;
	if (!after_loss && drm->context.info.caps & QNPU_CAP_MEMORY)
		status = qrt_drm_use_copies(drm, job, slots);
	if (!status)
		status = submit(drm, job, slots, false);
	pthread_mutex_unlock(&drm->submit_lock);
	return status ? status : qrt_drm_wait(&drm->context, job, QRT_NO_DEADLINE);
}

/* A job that finds its weights lost has not run. It reads host memory, and the next uploads them. */
enum qrt_status qrt_drm_run(struct qrt_context *context, struct qrt_submission *job)
{
	enum qrt_status status = run(to_drm(context), job, false);

	if (status || job->result.fault != QRT_FAULT_MEMORY_LOST)
		return status;
	job->done = false;
	job->result.fault = QRT_FAULT_NONE;
	return run(to_drm(context), job, true);
}

/* Only a binary syncobj exports a sync file, so the job's point passes through one. */
enum qrt_status qrt_drm_get_fd(struct qrt_context *context, struct qrt_submission *job, int *fd)
{
	struct qrt_drm *drm = to_drm(context);
	enum qrt_status status = QRT_OK;
	uint32_t binary;

	if (drmSyncobjCreate(drm->fd, 0, &binary))
		return qrt_drm_fail(drm, "create a syncobj");
	if (drmSyncobjTransfer(drm->fd, binary, 0, drm->timeline, job->point, 0) ||
	    drmSyncobjExportSyncFile(drm->fd, binary, fd))
		status = qrt_drm_fail(drm, "export a job's fence");
	drmSyncobjDestroy(drm->fd, binary);
	return status;
}
