// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Which job goes to the card next. DRM's scheduler would not do: it knows nothing of users, and
 * cannot take back a job that it has handed over.
 */
#include "qnpu_job.h"

enum qnpu_verdict {
	QNPU_RUN,
	QNPU_CANCEL, /* its file is closed */
	QNPU_NO_CARD,
	QNPU_BANNED,
	QNPU_LOST, /* one of its buffers is */
};

static enum qnpu_verdict qnpu_judge(const struct qnpu_job *job)
{
	const struct qnpu_context *context = job->context;
	enum qnpu_phase phase = context->qdev->phase;

	if (context->closed)
		return QNPU_CANCEL;
	if (phase == QNPU_PHASE_FAILED || phase == QNPU_PHASE_GONE)
		return QNPU_NO_CARD;
	if (qnpu_user_is_banned(context->user))
		return QNPU_BANNED;
	for (u32 i = 0; i < job->slot_count; i++)
		if (qnpu_memory_is_lost(job->slots[i].bo))
			return QNPU_LOST;
	return QNPU_RUN;
}

static void qnpu_kick(struct qnpu_device *qdev)
{
	queue_work(qdev->wq, &qdev->run_work);
}

static void qnpu_dependency_signalled(struct dma_fence *fence, struct dma_fence_cb *callback)
{
	qnpu_kick(container_of(callback, struct qnpu_job, callback)->context->qdev);
}

/* Whether all the job's dependencies have signalled. If not, the first that has not is watched. */
static bool qnpu_is_ready(struct qnpu_job *job)
{
	struct dma_fence *fence;
	unsigned long index;

	xa_for_each(&job->dependencies, index, fence) {
		if (!job->watching)
			dma_fence_add_callback(fence, &job->callback, qnpu_dependency_signalled);
		job->watching = !dma_fence_is_signaled(fence);
		if (job->watching)
			return false;
		/* This also waits for a callback that is still running. */
		dma_fence_remove_callback(fence, &job->callback);
		dma_fence_put(xa_erase(&job->dependencies, index));
	}
	return true;
}

/* A context's jobs go to the card in order, so only this one can be next. */
static struct qnpu_job *qnpu_first_waiting(struct qnpu_context *context)
{
	struct qnpu_job *job;

	list_for_each_entry(job, &context->jobs, link)
		if (!job->on_card)
			return job;
	return NULL;
}

static int qnpu_rank(const struct qnpu_job *job)
{
	return job->priority == QNPU_PRIORITY_LOW ? -1 : job->priority == QNPU_PRIORITY_HIGH;
}

/* What @job competes for against @rival: its user's share, or within one user its context's. */
static const struct qnpu_share *qnpu_share(const struct qnpu_job *job, const struct qnpu_job *rival)
{
	struct qnpu_user *user = job->context->user;

	return user == rival->context->user ? &job->context->share : &user->shares[job->priority];
}

static bool qnpu_goes_before(const struct qnpu_job *a, const struct qnpu_job *b)
{
	const struct qnpu_share *ours = qnpu_share(a, b), *theirs = qnpu_share(b, a);

	if (qnpu_rank(a) != qnpu_rank(b))
		return qnpu_rank(a) > qnpu_rank(b);
	if (ours->on_card != theirs->on_card)
		return ours->on_card < theirs->on_card;
	return ours->turn < theirs->turn;
}

/* Whether @job, which waits in the ring, would have lost its place had @newcomer been there. */
static bool qnpu_displaces(const struct qnpu_job *newcomer, const struct qnpu_job *job)
{
	if (newcomer->context == job->context)
		return false;
	if (qnpu_rank(newcomer) != qnpu_rank(job))
		return qnpu_rank(newcomer) > qnpu_rank(job);
	return !qnpu_share(newcomer, job)->on_card && qnpu_share(job, newcomer)->on_card > 1;
}

/* Whether a job that waits in the ring should no longer run, or should make way for @next. */
static bool qnpu_must_withdraw(struct qnpu_ring *ring, const struct qnpu_job *next)
{
	for (u32 i = 1; i < qnpu_ring_count(ring); i++) {
		const struct qnpu_entry *entry = qnpu_ring_entry(ring, i);

		if (!entry->withdrawn && (qnpu_judge(entry->job) != QNPU_RUN ||
					  (next && qnpu_displaces(next, entry->job))))
			return true;
	}
	return false;
}

/*
 * Finds a job that can end without running, or else the best one to run. Even the first kind waits
 * for its dependencies and its elders, since those who wait for its fence rely on that.
 */
static struct qnpu_job *qnpu_choose(struct qnpu_device *qdev, enum qnpu_verdict *verdict)
{
	struct qnpu_context *context;
	struct qnpu_job *best = NULL;

	list_for_each_entry(context, &qdev->active, link) {
		struct qnpu_job *job = qnpu_first_waiting(context);

		if (!job || !qnpu_is_ready(job))
			continue;
		*verdict = qnpu_judge(job);
		if (*verdict != QNPU_RUN && !context->share.on_card)
			return job;
		if (*verdict == QNPU_RUN && (!best || qnpu_goes_before(job, best)))
			best = job;
	}
	*verdict = QNPU_RUN;
	return best;
}

static void qnpu_set_on_card(struct qnpu_job *job, bool on_card)
{
	int change = on_card - job->on_card;

	job->on_card = on_card;
	job->context->share.on_card += change;
	job->context->user->shares[job->priority].on_card += change;
}

static void qnpu_drop(struct qnpu_job *job, enum qnpu_verdict verdict)
{
	static const enum qnpu_job_result results[] = {
		[QNPU_NO_CARD] = QNPU_JOB_NO_DEVICE,
		[QNPU_BANNED] = QNPU_JOB_REJECTED,
		[QNPU_LOST] = QNPU_JOB_MEMORY_LOST,
	};
	struct qnpu_outcome outcome = { .result = results[verdict] };

	if (verdict == QNPU_CANCEL)
		qnpu_job_cancel(job);
	else
		qnpu_job_finish(job, &outcome);
}

/* Does one thing that the queues call for, and returns false if there is none. */
static bool qnpu_step(struct qnpu_device *qdev)
{
	bool running = qdev->phase == QNPU_PHASE_RUNNING, withdraw, push;
	enum qnpu_verdict verdict;
	struct qnpu_job *job;

	mutex_lock(&qdev->queue_lock);
	job = qnpu_choose(qdev, &verdict);
	running = running && verdict == QNPU_RUN;
	withdraw = running && qnpu_must_withdraw(&qdev->ring, job);
	push = running && !withdraw && job && qnpu_ring_has_room(qdev, job);
	if (push)
		qnpu_set_on_card(job, true);
	mutex_unlock(&qdev->queue_lock);

	if (withdraw)
		qnpu_ring_withdraw(qdev);
	else if (push)
		qnpu_ring_push(qdev, job);
	else if (verdict != QNPU_RUN)
		qnpu_drop(job, verdict);
	else
		return false;
	return true;
}

/* This and the next two need the device's lock. */
void qnpu_sched_run(struct qnpu_device *qdev)
{
	while (qnpu_step(qdev))
		cond_resched();
}

/* For a job that went to the card, but will not run there. It has kept its place in its queue. */
void qnpu_sched_requeue(struct qnpu_job *job)
{
	guard(mutex)(&job->context->qdev->queue_lock);
	qnpu_set_on_card(job, false);
}

/* Takes a context's oldest job off its queue. The context and its user have had their turn. */
void qnpu_sched_remove(struct qnpu_job *job)
{
	struct qnpu_context *context = job->context;
	struct qnpu_device *qdev = context->qdev;

	guard(mutex)(&qdev->queue_lock);
	if (job->on_card) {
		context->share.turn = ++qdev->turn;
		context->user->shares[job->priority].turn = qdev->turn;
	}
	qnpu_set_on_card(job, false);
	list_del(&job->link);
	if (list_empty(&context->jobs))
		list_del(&context->link);
}

/* Takes over an accepted job. */
void qnpu_sched_add(struct qnpu_job *job)
{
	struct qnpu_context *context = job->context;
	struct qnpu_share *share = &context->user->shares[job->priority];
	struct qnpu_device *qdev = context->qdev;

	scoped_guard(mutex, &qdev->queue_lock) {
		/* Newcomers join the back of the line, or reopening a file would jump it. */
		if (!share->turn)
			share->turn = ++qdev->turn;
		if (list_empty(&context->jobs)) {
			context->share.turn = ++qdev->turn;
			list_add_tail(&context->link, &qdev->active);
		}
		list_add_tail(&job->link, &context->jobs);
	}
	qnpu_run_soon(qdev);
}

/* Takes one buffer from a closed context's jobs that will never run. */
static struct qnpu_bo *qnpu_take_buffer(struct qnpu_context *context)
{
	struct qnpu_job *job;

	guard(mutex)(&context->qdev->queue_lock);
	list_for_each_entry(job, &context->jobs, link)
		if (!job->on_card && job->slot_count)
			return job->slots[--job->slot_count].bo;
	return NULL;
}

/* Cancels the jobs that have not started. Their fences may have to wait, but their memory not. */
void qnpu_sched_close(struct qnpu_context *context)
{
	struct qnpu_device *qdev = context->qdev;
	struct qnpu_bo *bo;
	bool in_ring;

	scoped_guard(mutex, &qdev->queue_lock) {
		context->closed = true;
		if (list_empty(&context->jobs))
			return;
		in_ring = context->share.on_card;
	}
	qnpu_kick(qdev);
	/* The work takes back those that wait in the ring. */
	if (in_ring)
		flush_work(&qdev->run_work);
	while ((bo = qnpu_take_buffer(context)))
		drm_gem_object_put(qnpu_bo_gem(bo));
}
