// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Noticing that the card has hung or crashed, and bringing it back: by its own reset, then by a
 * function-level reset, and failing both by telling user space that it is lost.
 */
#include <linux/delay.h>

#include "qnpu_job.h"
#include "qnpu_trace.h"

/* How often a running job is looked at, in case its interrupt or its card is lost. */
#define QNPU_WATCH_MS 1000
#define QNPU_BOOT_ATTEMPTS 2
#define QNPU_MAX_IDLE_CRASHES 8
#define QNPU_FLR_ATTEMPTS 50
#define QNPU_FLR_PAUSE_MS 100

/* The card must be halted, and qnpu_fail() must have said why. */
void qnpu_give_up(struct qnpu_device *qdev)
{
	qdev->link_deadline = 0;
	WRITE_ONCE(qdev->phase, QNPU_PHASE_FAILED);
	qnpu_ring_clear(qdev);
	schedule_work(&qdev->uevent_work);
}

/* WEDGED is the key of later kernels' drm_dev_wedged_event(), so one udev rule serves both. */
static void qnpu_send_uevent(struct work_struct *work)
{
	struct qnpu_device *qdev = container_of(work, struct qnpu_device, uevent_work);
	char failure[sizeof("QNPU_FAILURE=") + QNPU_FAILURE_SIZE];
	char *environment[3] = { "WEDGED=rebind,bus-reset", failure };

	scoped_guard(mutex, &qdev->lock)
		snprintf(failure, sizeof(failure), "QNPU_FAILURE=%s", qdev->failure);
	kobject_uevent_env(&qdev->drm.accel->kdev->kobj, KOBJ_CHANGE, environment);
}

/* The jobs that were cut off end last, so that whoever sees one fail also sees the new phase. */
void qnpu_boot(struct qnpu_device *qdev)
{
	qdev->link_deadline = 0;
	for (int i = 0; i < QNPU_BOOT_ATTEMPTS; i++) {
		if (!qnpu_card_boot(qdev)) {
			qdev->flr_tried = false;
			WRITE_ONCE(qdev->phase, QNPU_PHASE_RUNNING);
			qnpu_ring_clear(qdev);
			return;
		}
		WRITE_ONCE(qdev->boot_failures, qdev->boot_failures + 1);
	}

	if (qdev->stuck && !qdev->flr_tried) {
		qdev->flr_tried = true;
		WRITE_ONCE(qdev->phase, QNPU_PHASE_STOPPED);
		queue_work(system_long_wq, &qdev->flr_work);
	} else {
		qnpu_give_up(qdev);
	}
}

/*
 * The PCI core calls back to boot the card again. Its reset needs the lock under which removal
 * waits for this work, so that lock may only be tried.
 */
static void qnpu_reset_function(struct work_struct *work)
{
	struct qnpu_device *qdev = container_of(work, struct qnpu_device, flr_work);
	int err = -EAGAIN;
	bool cookie;

	pci_warn(qdev->pdev, "trying a function-level reset\n");
	for (int i = 0; i < QNPU_FLR_ATTEMPTS && err == -EAGAIN; i++) {
		if (READ_ONCE(qdev->phase) != QNPU_PHASE_STOPPED)
			return;
		err = pci_try_reset_function(qdev->pdev);
		if (err == -EAGAIN)
			msleep(QNPU_FLR_PAUSE_MS);
	}

	cookie = qnpu_lock(qdev);
	if (err && qdev->phase == QNPU_PHASE_STOPPED)
		qnpu_give_up(qdev);
	qnpu_unlock(qdev, cookie);
}

/* System sleep holds the lock that the work above needs, so while it waits for jobs it calls this. */
void qnpu_reset_function_if_due(struct qnpu_device *qdev)
{
	if (work_busy(&qdev->flr_work) && READ_ONCE(qdev->phase) == QNPU_PHASE_STOPPED) {
		pci_reset_function_locked(qdev->pdev);
		flush_work(&qdev->flr_work);
	}
}

void qnpu_count_reset(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	trace_qnpu_reset(qdev, reason);
	WRITE_ONCE(qdev->last_reset, reason);
	WRITE_ONCE(qdev->reset_count, qdev->reset_count + 1);
}

static void qnpu_blame(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	static const char *const causes[] = {
		[QNPU_RESET_HANG] = "a job hung",
		[QNPU_RESET_CRASH] = "the firmware stopped",
		[QNPU_RESET_FAULT] = "the card reported a fault of its own",
		[QNPU_RESET_LOST_COMPLETION] = "a job ended, but its completion never came",
		[QNPU_RESET_WRONG_TAG] = "a job's completion came with the wrong tag",
	};
	const char *cause = qnpu_card_answers(qdev) ? causes[reason] : "the card stopped answering";
	const struct qnpu_job *job = qnpu_ring_entry(&qdev->ring, 0)->job;

	if (!job) {
		pci_warn(qdev->pdev, "%s; resetting the card\n", cause);
		return;
	}
	pci_warn(qdev->pdev, "%s; resetting the card (job %llu of process %d \"%*pE\", user %u)\n",
		 cause, job->seqno, job->pid, (int)strlen(job->comm), job->comm,
		 qnpu_user_id(job->context->user));
	if (reason == QNPU_RESET_HANG)
		qnpu_user_count_hang(job->context->user);
}

/* Resets a card that is running or has failed. */
void qnpu_recover(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	bool overdue = reason == QNPU_RESET_HANG || reason == QNPU_RESET_LOST_COMPLETION ||
		       reason == QNPU_RESET_WRONG_TAG;

	if (reason == QNPU_RESET_REQUEST) {
		qdev->idle_crashes = 0;
		qdev->flr_tried = false;
	} else {
		qnpu_coredump_take(qdev, reason);
		qnpu_blame(qdev, reason);
		qdev->idle_crashes += !qnpu_ring_count(&qdev->ring);
	}

	qnpu_ring_seal(qdev, overdue ? QNPU_JOB_HANG : QNPU_JOB_RESET);
	qnpu_count_reset(qdev, reason);
	if (qdev->idle_crashes < QNPU_MAX_IDLE_CRASHES) {
		qnpu_boot(qdev);
	} else {
		qnpu_card_halt(qdev);
		qnpu_fail(qdev, -EIO, "boot: the firmware keeps crashing with no job to run");
		qnpu_give_up(qdev);
	}
}

/* Acts on whatever the card has written to the shared area. */
void qnpu_service(struct qnpu_device *qdev)
{
	bool crashed;

	if (qdev->phase != QNPU_PHASE_RUNNING)
		return;
	/* Read first, so that no job that was completed before a crash is blamed for it. */
	crashed = qnpu_card_crashed(qdev);
	dma_rmb();
	if (!qnpu_ring_collect(qdev))
		qnpu_recover(qdev, QNPU_RESET_FAULT);
	else if (crashed)
		qnpu_recover(qdev, QNPU_RESET_CRASH);
}

/* Sets the watchdog for the running job, or for the PCI core's recovery. */
void qnpu_watch(struct qnpu_device *qdev)
{
	ktime_t deadline = qdev->link_deadline ?: qnpu_ring_deadline(&qdev->ring);
	s64 left = ktime_ms_delta(deadline, ktime_get()) + 1;

	mod_delayed_work(qdev->wq, &qdev->watchdog,
			 msecs_to_jiffies(clamp_t(s64, left, 1, QNPU_WATCH_MS)));
}

static void qnpu_check_job(struct qnpu_device *qdev)
{
	if (!qnpu_card_running(qdev))
		qnpu_recover(qdev, QNPU_RESET_CRASH);
	else if (ktime_after(ktime_get(), qnpu_ring_deadline(&qdev->ring)))
		qnpu_recover(qdev, qnpu_ring_diagnose(qdev));
	else
		qnpu_watch(qdev);
}

/* The PCI core does not tell a driver when its recovery fails, and fences cannot wait for ever. */
static void qnpu_check_link(struct qnpu_device *qdev)
{
	if (ktime_before(ktime_get(), qdev->link_deadline)) {
		qnpu_watch(qdev);
		return;
	}
	qnpu_fail(qdev, -EIO, "pci: the link did not recover from an error");
	qnpu_give_up(qdev);
}

static void qnpu_watchdog(struct work_struct *work)
{
	struct qnpu_device *qdev = container_of(work, struct qnpu_device, watchdog.work);
	bool cookie = qnpu_lock(qdev);

	qnpu_service(qdev);
	if (qdev->phase == QNPU_PHASE_RUNNING && qnpu_ring_count(&qdev->ring))
		qnpu_check_job(qdev);
	else if (qdev->phase == QNPU_PHASE_STOPPED && qdev->link_deadline)
		qnpu_check_link(qdev);
	qnpu_unlock(qdev, cookie);
}

void qnpu_recovery_init(struct qnpu_device *qdev)
{
	INIT_DELAYED_WORK(&qdev->watchdog, qnpu_watchdog);
	INIT_WORK(&qdev->flr_work, qnpu_reset_function);
	INIT_WORK(&qdev->uevent_work, qnpu_send_uevent);
}
