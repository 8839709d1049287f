// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The jobs that the card has: one that runs, and a few behind it, so that the card never waits for
 * the host. A job goes back to its queue only on proof that the card has not started it and never
 * will, so none runs twice.
 */
#include "qnpu_job.h"
#include "qnpu_trace.h"

/* The index of the entry's descriptor and completion in the shared area. */
static u32 qnpu_position(const struct qnpu_ring *ring, u32 index)
{
	return (ring->done + 1 + index) % QNPU_RING_ENTRIES;
}

static u64 qnpu_ns_since(ktime_t time)
{
	return ktime_to_ns(ktime_sub(ktime_get(), time));
}

bool qnpu_ring_has_room(struct qnpu_device *qdev, const struct qnpu_job *job)
{
	const struct qnpu_ring *ring = &qdev->ring;
	u32 count = qnpu_ring_count(ring);

	return !count || (count < ring->depth && !ring->closed && !job->needs_sync);
}

/* The card zeroes slot by slot. A large buffer in many slots would make the job look like a hang. */
static bool qnpu_is_first_slot(const struct qnpu_job *job, u32 index)
{
	for (u32 i = 0; i < index; i++)
		if (job->slots[i].bo == job->slots[index].bo)
			return false;
	return true;
}

/* Returns whether the card is to zero one of the job's buffers. */
static bool qnpu_stage(struct qnpu_staging *staging, const struct qnpu_job *job)
{
	bool zeroes = false;

	for (u32 i = 0; i < job->slot_count; i++) {
		struct qnpu_bo *bo = job->slots[i].bo;

		staging->slots[i] = (struct qnpu_slot){
			.root = bo->root,
			.size = qnpu_bo_gem(bo)->size,
			.levels = bo->levels,
			.flags = job->slots[i].flags,
		};
		if (bo->place == QNPU_ON_CARD) {
			staging->slots[i].flags |= QNPU_SLOT_LOCAL;
			WRITE_ONCE(bo->epoch, job->context->qdev->epoch);
		}
		if (bo->stale && qnpu_is_first_slot(job, i)) {
			staging->slots[i].flags |= QNPU_SLOT_ZERO;
			zeroes = true;
		}
	}
	memcpy(staging->commands, job->commands, job->command_count * sizeof(*job->commands));
	return zeroes;
}

/* The oldest entry has just become the running one, so its time starts. */
static void qnpu_start_clock(struct qnpu_device *qdev)
{
	struct qnpu_job *job = qnpu_ring_entry(&qdev->ring, 0)->job;

	if (job)
		trace_qnpu_job_start(job);
	qdev->ring.start_time = ktime_get();
	qnpu_watch(qdev);
}

void qnpu_ring_push(struct qnpu_device *qdev, struct qnpu_job *job)
{
	struct qnpu_shared *shared = qdev->shared.cpu;
	struct qnpu_ring *ring = &qdev->ring;
	u32 index = qnpu_ring_count(ring);
	struct qnpu_entry *entry = qnpu_ring_entry(ring, index);

	qnpu_sync_for_card(job);
	/*
	 * A job must be alone if the CPU syncs its memory before and after it. One that zeroes a
	 * buffer must be the last, since only its result tells whether the next has to do so again.
	 */
	ring->closed = qnpu_stage(entry->staging.cpu, job) || job->needs_sync;
	entry->job = job;
	entry->tag = ++ring->tag;
	entry->pushed = ktime_get();
	entry->limit_ms = (u64)qnpu_param(job_timeout_ms) * job->slowness;
	entry->withdrawn = false;
	shared->jobs[qnpu_position(ring, index)] = (struct qnpu_descriptor){
		.tag = entry->tag,
		.slots = entry->staging.dma + offsetof(struct qnpu_staging, slots),
		.commands = entry->staging.dma + offsetof(struct qnpu_staging, commands),
		.slot_count = job->slot_count,
		.command_count = job->command_count,
	};

	ring->last++;
	qdev->idle_crashes = 0;
	if (!index)
		qnpu_start_clock(qdev);
	writel(ring->last, qdev->regs + QNPU_REG_DOORBELL);
}

/* Returns the jobs from entry @index on to their queues. The entries stay, and complete empty. */
static void qnpu_take_back(struct qnpu_ring *ring, u32 index)
{
	for (; index < qnpu_ring_count(ring); index++) {
		struct qnpu_entry *entry = qnpu_ring_entry(ring, index);

		if (entry->job)
			qnpu_sched_requeue(entry->job);
		entry->job = NULL;
	}
}

/* How many entries the firmware has started, or -1 if its answer is not possible. */
static int qnpu_count_started(struct qnpu_device *qdev)
{
	u64 number;

	if (qnpu_card_read(qdev, QNPU_REG_FW_JOB, &number) ||
	    (u32)number - qdev->ring.done > qnpu_ring_count(&qdev->ring))
		return -1;
	return (u32)number - qdev->ring.done;
}

/* Takes back the jobs that wait behind the running one, but for any that the card is starting. */
void qnpu_ring_withdraw(struct qnpu_device *qdev)
{
	struct qnpu_shared *shared = qdev->shared.cpu;
	struct qnpu_ring *ring = &qdev->ring;
	int started;

	if (qnpu_ring_count(ring) < 2)
		return;
	ring->closed = true;
	for (u32 i = qnpu_ring_count(ring) - 1; i; i--) {
		qnpu_ring_entry(ring, i)->withdrawn = true;
		WRITE_ONCE(shared->jobs[qnpu_position(ring, i)].flags, QNPU_DESCRIPTOR_WITHDRAWN);
		/* A card that sees this flag sees the later jobs' too; and all precede the read. */
		mb();
	}
	started = qnpu_count_started(qdev);
	if (started >= 0)
		qnpu_take_back(ring, max(started, 1));
}

/* Copies out an entry's completion, if one has come with its number. */
static bool qnpu_read_completion(struct qnpu_device *qdev, u32 index, struct qnpu_completion *copy)
{
	struct qnpu_shared *shared = qdev->shared.cpu;
	struct qnpu_completion *source = &shared->completions[qnpu_position(&qdev->ring, index)];

	if (READ_ONCE(source->sequence) != qdev->ring.done + 1 + index)
		return false;
	dma_rmb();
	memcpy(copy, source, sizeof(*copy));
	/* The caller must check and use the copy, not what the card may write next. */
	barrier();
	return true;
}

/*
 * Finds how an entry ended. Gives -EINPROGRESS if it has no completion of its own, and -EIO if the
 * card reports a fault that needs a reset, or one that makes no sense.
 */
static int qnpu_read_outcome(struct qnpu_device *qdev, u32 index, struct qnpu_outcome *outcome)
{
	static const enum qnpu_job_result results[] = {
		[QNPU_FAULT_NONE] = QNPU_JOB_OK,
		[QNPU_FAULT_BAD_DESCRIPTOR] = QNPU_JOB_REJECTED,
		[QNPU_FAULT_BAD_COMMAND] = QNPU_JOB_REJECTED,
		[QNPU_FAULT_PAGE] = QNPU_JOB_DMA_ERROR,
		[QNPU_FAULT_BUS] = QNPU_JOB_DMA_ERROR,
	};
	struct qnpu_entry *entry = qnpu_ring_entry(&qdev->ring, index);
	struct qnpu_completion completion;

	if (!qnpu_read_completion(qdev, index, &completion) || completion.tag != entry->tag)
		return -EINPROGRESS;
	if (completion.fault == QNPU_FAULT_WITHDRAWN && entry->withdrawn) {
		qnpu_take_back(&qdev->ring, index);
		return 0;
	}
	if (completion.fault >= ARRAY_SIZE(results) || !entry->job)
		return -EIO;

	/* The card's figures cannot be checked, but they can be kept to what is possible. */
	*outcome = (struct qnpu_outcome){
		.result = results[completion.fault],
		.engine_ns = min(completion.engine_ns, qnpu_ns_since(entry->pushed)),
	};
	for (int i = 0; i < QNPU_MAX_EVENTS && (qdev->caps & QNPU_CAP_EVENTS); i++)
		outcome->events[i] = min(completion.events[i], entry->job->work);
	return 0;
}

/* The card must be done with the oldest entry: it has completed it, or has been halted. */
static void qnpu_pop(struct qnpu_ring *ring)
{
	struct qnpu_entry *entry = qnpu_ring_entry(ring, 0);

	ring->done++;
	if (entry->job) {
		for (u32 i = 0; i < entry->job->slot_count; i++)
			entry->job->slots[i].bo->stale &= entry->outcome.result != QNPU_JOB_OK;
		qnpu_sync_for_cpu(entry->job);
		qnpu_job_finish(entry->job, &entry->outcome);
	}
	entry->job = NULL;
}

/* Finishes the jobs that the card has completed. Returns false if the card needs a reset. */
bool qnpu_ring_collect(struct qnpu_device *qdev)
{
	struct qnpu_ring *ring = &qdev->ring;

	while (qnpu_ring_count(ring)) {
		int err = qnpu_read_outcome(qdev, 0, &qnpu_ring_entry(ring, 0)->outcome);

		if (err)
			return err == -EINPROGRESS;
		qnpu_pop(ring);
		if (qnpu_ring_count(ring))
			qnpu_start_clock(qdev);
		else
			cancel_delayed_work(&qdev->watchdog);
	}
	return true;
}

/* Why the running entry is overdue. */
enum qnpu_reset_reason qnpu_ring_diagnose(struct qnpu_device *qdev)
{
	int started = qnpu_count_started(qdev);
	struct qnpu_completion completion;
	u64 command;

	if (qnpu_card_read(qdev, QNPU_REG_FW_COMMAND, &command))
		return QNPU_RESET_CRASH;
	if (started < 1 || (started == 1 && command != QNPU_FW_JOB_ENDED))
		return QNPU_RESET_HANG;
	if (qnpu_read_completion(qdev, 0, &completion) &&
	    completion.tag != qnpu_ring_entry(&qdev->ring, 0)->tag)
		return QNPU_RESET_WRONG_TAG;
	return QNPU_RESET_LOST_COMPLETION;
}

/*
 * Decides each job's fate before the card is halted, which wipes the evidence. The running job gets
 * @result. A later one that may have started and has not completed falls to the reset.
 */
void qnpu_ring_seal(struct qnpu_device *qdev, enum qnpu_job_result result)
{
	struct qnpu_ring *ring = &qdev->ring;

	qnpu_ring_withdraw(qdev);
	for (u32 i = 0; i < qnpu_ring_count(ring); i++) {
		struct qnpu_outcome *outcome = &qnpu_ring_entry(ring, i)->outcome;

		if (qnpu_read_outcome(qdev, i, outcome))
			*outcome = (struct qnpu_outcome){
				.result = i ? QNPU_JOB_RESET : result,
				.engine_ns = i ? 0 : qnpu_ns_since(ring->start_time),
			};
	}
}

/* Finishes the jobs of a sealed ring, once the card is in its new phase. */
void qnpu_ring_clear(struct qnpu_device *qdev)
{
	struct qnpu_ring *ring = &qdev->ring;

	for (u32 i = 1; i < qnpu_ring_count(ring) && qdev->phase != QNPU_PHASE_RUNNING; i++) {
		struct qnpu_outcome *outcome = &qnpu_ring_entry(ring, i)->outcome;

		if (outcome->result == QNPU_JOB_RESET)
			outcome->result = QNPU_JOB_NO_DEVICE;
	}
	while (qnpu_ring_count(ring))
		qnpu_pop(ring);
	ring->done = 0;
	ring->last = 0;
}
