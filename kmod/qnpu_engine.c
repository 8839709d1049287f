// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The card's life: running, timing out, recovering, sleeping and going away.
 *
 * The card holds one job at a time. So a reset has exactly one victim, nothing is ever run twice,
 * and the scheduler's choice of the next job is made as late as it can be.
 */
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/moduleparam.h>

#include <drm/drm_managed.h>

#include "qnpu_job.h"
#include "qnpu_trace.h"

/* How often a running job is looked at, in case its interrupt or its card is lost. */
#define QNPU_WATCH_MS 1000
#define QNPU_BOOT_ATTEMPTS 2
#define QNPU_MAX_IDLE_CRASHES 8

/* Elsewhere zero often means no limit. Here it would fail every job, and a fence needs a limit. */
static int qnpu_set_timeout(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, INT_MAX);
}

static const struct kernel_param_ops qnpu_timeout_ops = {
	.set = qnpu_set_timeout,
	.get = param_get_uint,
};

static unsigned int job_timeout_ms = 2 * QNPU_JOB_MS;
module_param_cb(job_timeout_ms, &qnpu_timeout_ops, &job_timeout_ms, 0644);
MODULE_PARM_DESC(job_timeout_ms, "A job that runs for longer has hung (default 10000)");

static void qnpu_set_state(struct qnpu_device *qdev, enum qnpu_engine_state state)
{
	WRITE_ONCE(qdev->state, state);
}

static u64 qnpu_elapsed_ns(struct qnpu_device *qdev)
{
	return qdev->started ? ktime_to_ns(ktime_sub(ktime_get(), qdev->start_time)) : 0;
}

/* The card must be done with the job: it has completed it, never had it, or has been halted. */
static void qnpu_finish(struct qnpu_device *qdev, const struct qnpu_outcome *outcome)
{
	struct qnpu_job *job = qdev->job;

	for (u32 i = 0; qdev->started && i < job->slot_count; i++) {
		struct qnpu_bo *bo = job->slots[i].bo;

		if (job->slots[i].flags & QNPU_SLOT_WRITE)
			dma_sync_sgtable_for_cpu(qdev->drm.dev, bo->sgt, bo->direction);
	}

	atomic64_inc(&qdev->result_totals[outcome->result]);
	for (int i = 0; i < QNPU_MAX_EVENTS; i++)
		atomic64_add(outcome->events[i], &qdev->event_totals[i]);

	cancel_delayed_work(&qdev->watchdog);
	qdev->job = NULL;
	WRITE_ONCE(qdev->started, false);
	wake_up_all(&qdev->progress);
	qnpu_job_finish(job, outcome);
}

static void qnpu_fail_job(struct qnpu_device *qdev, enum qnpu_job_result result)
{
	struct qnpu_outcome outcome = { .result = result, .engine_ns = qnpu_elapsed_ns(qdev) };

	qnpu_finish(qdev, &outcome);
}

static void qnpu_boot(struct qnpu_device *qdev)
{
	for (int i = 0; i < QNPU_BOOT_ATTEMPTS; i++) {
		if (!qnpu_card_boot(qdev)) {
			qnpu_set_state(qdev, QNPU_ENGINE_RUNNING);
			return;
		}
	}
	qnpu_set_state(qdev, QNPU_ENGINE_FAILED);
}

static void qnpu_count_reset(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	trace_qnpu_reset(qdev, reason);
	WRITE_ONCE(qdev->reset_count, qdev->reset_count + 1);
}

/* The running job ends last, so that whoever sees it fail also sees the card's new state. */
static void qnpu_recover(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	static const char *const causes[] = {
		[QNPU_RESET_HANG] = "a job hung",
		[QNPU_RESET_CRASH] = "the firmware stopped",
		[QNPU_RESET_FAULT] = "the card reported a fault of its own",
	};

	if (reason == QNPU_RESET_REQUEST) {
		qdev->idle_crashes = 0;
	} else {
		pci_warn(qdev->pdev, "%s; resetting the card\n", causes[reason]);
		qnpu_coredump_take(qdev, reason);
		qdev->idle_crashes += !qdev->started;
	}

	qnpu_count_reset(qdev, reason);
	if (qdev->idle_crashes < QNPU_MAX_IDLE_CRASHES) {
		qnpu_boot(qdev);
	} else {
		qnpu_card_halt(qdev);
		qnpu_fail(qdev, -EIO, "boot: the firmware keeps crashing with no job to run");
		qnpu_set_state(qdev, QNPU_ENGINE_FAILED);
	}

	if (qdev->started)
		qnpu_fail_job(qdev, reason == QNPU_RESET_HANG ? QNPU_JOB_HANG : QNPU_JOB_RESET);
}

static void qnpu_complete(struct qnpu_device *qdev, const struct qnpu_completion *completion)
{
	struct qnpu_outcome outcome = {};

	switch (completion->fault) {
	case QNPU_FAULT_NONE:
		outcome.result = QNPU_JOB_OK;
		break;
	case QNPU_FAULT_BAD_DESCRIPTOR:
	case QNPU_FAULT_BAD_COMMAND:
		outcome.result = QNPU_JOB_REJECTED;
		break;
	case QNPU_FAULT_PAGE:
	case QNPU_FAULT_BUS:
		outcome.result = QNPU_JOB_DMA_ERROR;
		break;
	default:
		qnpu_recover(qdev, QNPU_RESET_FAULT);
		return;
	}

	/* The card's figures cannot be checked, but they can be kept to what is possible. */
	outcome.engine_ns = min(completion->engine_ns, qnpu_elapsed_ns(qdev));
	for (int i = 0; i < QNPU_MAX_EVENTS && (qdev->caps & QNPU_CAP_EVENTS); i++)
		outcome.events[i] = min(completion->events[i], qdev->job->work);
	qnpu_finish(qdev, &outcome);
}

/* Acts on whatever the card has written to the shared area. */
static void qnpu_service(struct qnpu_device *qdev)
{
	struct qnpu_completion completion;

	if (qdev->started && qnpu_card_completed(qdev, &completion))
		qnpu_complete(qdev, &completion);
	if (qdev->state == QNPU_ENGINE_RUNNING && qnpu_card_crashed(qdev))
		qnpu_recover(qdev, QNPU_RESET_CRASH);
}

static void qnpu_watch(struct qnpu_device *qdev)
{
	s64 left = ktime_ms_delta(qdev->deadline, ktime_get()) + 1;

	mod_delayed_work(qdev->wq, &qdev->watchdog,
			 msecs_to_jiffies(clamp_t(s64, left, 1, QNPU_WATCH_MS)));
}

static void qnpu_start(struct qnpu_device *qdev)
{
	struct qnpu_job *job = qdev->job;

	for (u32 i = 0; i < job->slot_count; i++) {
		struct qnpu_bo *bo = job->slots[i].bo;

		dma_sync_sgtable_for_device(qdev->drm.dev, bo->sgt, bo->direction);
	}

	trace_qnpu_job_start(job);
	WRITE_ONCE(qdev->started, true);
	qdev->idle_crashes = 0;
	qdev->start_time = ktime_get();
	qdev->deadline = ktime_add_ms(qdev->start_time, READ_ONCE(job_timeout_ms));
	qnpu_card_start(qdev, job);
	qnpu_watch(qdev);
}

static bool qnpu_lock(struct qnpu_device *qdev)
{
	bool cookie = dma_fence_begin_signalling();

	mutex_lock(&qdev->lock);
	return cookie;
}

/* Whatever changed under the lock, a job that is waiting gets what the new state has for it. */
static void qnpu_unlock(struct qnpu_device *qdev, bool cookie)
{
	if (qdev->job && !qdev->started) {
		if (qdev->state == QNPU_ENGINE_FAILED || qdev->state == QNPU_ENGINE_GONE)
			qnpu_fail_job(qdev, QNPU_JOB_NO_DEVICE);
		else if (qdev->state == QNPU_ENGINE_RUNNING && !qdev->draining)
			qnpu_start(qdev);
	}
	mutex_unlock(&qdev->lock);
	dma_fence_end_signalling(cookie);
}

void qnpu_engine_run(struct qnpu_device *qdev, struct qnpu_job *job)
{
	bool cookie = qnpu_lock(qdev);

	/* A crash from before the job must not be blamed on it. */
	qnpu_service(qdev);
	qdev->job = job;
	qnpu_unlock(qdev, cookie);
}

/* Having a handler of our own spares the vector from being masked, which would cost two writes. */
static irqreturn_t qnpu_irq(int irq, void *data)
{
	return IRQ_WAKE_THREAD;
}

static irqreturn_t qnpu_irq_thread(int irq, void *data)
{
	struct qnpu_device *qdev = data;
	bool cookie = qnpu_lock(qdev);

	qnpu_service(qdev);
	qnpu_unlock(qdev, cookie);
	return IRQ_HANDLED;
}

static void qnpu_watchdog(struct work_struct *work)
{
	struct qnpu_device *qdev = container_of(work, struct qnpu_device, watchdog.work);
	bool cookie = qnpu_lock(qdev);

	qnpu_service(qdev);
	if (qdev->started) {
		if (!qnpu_card_running(qdev))
			qnpu_recover(qdev, QNPU_RESET_CRASH);
		else if (ktime_after(ktime_get(), qdev->deadline))
			qnpu_recover(qdev, QNPU_RESET_HANG);
		else
			qnpu_watch(qdev);
	}
	qnpu_unlock(qdev, cookie);
}

/* Halts the card now, at the cost of the running job. */
static void qnpu_stop(struct qnpu_device *qdev, enum qnpu_engine_state state,
		      enum qnpu_job_result result)
{
	if (qdev->state == QNPU_ENGINE_RUNNING)
		qnpu_card_halt(qdev);
	qnpu_set_state(qdev, state);
	if (qdev->started)
		qnpu_fail_job(qdev, result);
}

/* Lets the running job end, which the watchdog ensures, and keeps the rest for after resume. */
void qnpu_engine_suspend(struct qnpu_device *qdev)
{
	bool cookie;

	scoped_guard(mutex, &qdev->lock)
		qdev->draining = true;
	wait_event(qdev->progress, !READ_ONCE(qdev->started));

	cookie = qnpu_lock(qdev);
	if (qdev->state == QNPU_ENGINE_RUNNING)
		qnpu_stop(qdev, QNPU_ENGINE_STOPPED, QNPU_JOB_RESET);
	qdev->draining = false;
	qnpu_unlock(qdev, cookie);
}

/* Stops the card for a reset from outside, which gives a failed card another chance too. */
void qnpu_engine_abort(struct qnpu_device *qdev)
{
	bool cookie = qnpu_lock(qdev);

	if (qdev->state != QNPU_ENGINE_GONE) {
		qnpu_count_reset(qdev, QNPU_RESET_REQUEST);
		qnpu_stop(qdev, QNPU_ENGINE_STOPPED, QNPU_JOB_RESET);
	}
	qnpu_unlock(qdev, cookie);
}

void qnpu_engine_resume(struct qnpu_device *qdev)
{
	bool cookie = qnpu_lock(qdev);

	if (qdev->state == QNPU_ENGINE_STOPPED) {
		qdev->idle_crashes = 0;
		qnpu_boot(qdev);
	}
	qnpu_unlock(qdev, cookie);
}

/* For a caller that keeps the card awake: whether it may touch the registers. */
static int qnpu_check_access(struct qnpu_device *qdev)
{
	if (qdev->state == QNPU_ENGINE_GONE)
		return -ENODEV;
	return qdev->state == QNPU_ENGINE_STOPPED ? -EBUSY : 0;
}

int qnpu_engine_reset(struct qnpu_device *qdev)
{
	int err = qnpu_pm_get(qdev);
	bool cookie;

	if (err)
		return err;
	cookie = qnpu_lock(qdev);
	err = qnpu_check_access(qdev);
	if (!err) {
		qnpu_recover(qdev, QNPU_RESET_REQUEST);
		err = qdev->state == QNPU_ENGINE_RUNNING ? 0 : -EIO;
	}
	qnpu_unlock(qdev, cookie);
	qnpu_pm_put(qdev);
	return err;
}

/* Wakes the card, and reads a sensor or a counter. */
int qnpu_engine_read(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value)
{
	int err = qnpu_pm_get(qdev);

	if (err)
		return err;
	scoped_guard(mutex, &qdev->lock)
		err = qnpu_check_access(qdev) ?: qnpu_card_read(qdev, reg, value);
	qnpu_pm_put(qdev);
	return err;
}

/* The same for any one register, as it is. */
int qnpu_engine_access(struct qnpu_device *qdev, unsigned int offset, u32 *value, bool write)
{
	int err = qnpu_pm_get(qdev);

	if (err)
		return err;
	scoped_guard(mutex, &qdev->lock) {
		err = qnpu_check_access(qdev);
		if (!err && write)
			writel(*value, qdev->regs + offset);
		else if (!err)
			*value = readl(qdev->regs + offset);
	}
	qnpu_pm_put(qdev);
	return err;
}

int qnpu_engine_init(struct qnpu_device *qdev)
{
	struct pci_dev *pdev = qdev->pdev;
	bool cookie;
	int err;

	INIT_DELAYED_WORK(&qdev->watchdog, qnpu_watchdog);
	err = drmm_mutex_init(&qdev->drm, &qdev->lock);
	if (err)
		return err;

	err = pci_alloc_irq_vectors(pdev, QNPU_MSIX_VECTORS, QNPU_MSIX_VECTORS, PCI_IRQ_MSIX);
	if (err >= 0)
		err = devm_request_threaded_irq(&pdev->dev, pci_irq_vector(pdev, 0), qnpu_irq,
						qnpu_irq_thread, 0, QNPU_DRIVER_NAME, qdev);
	if (err)
		return qnpu_fail(qdev, err, "pci: cannot get an MSI-X interrupt (error %d)", err);

	cookie = qnpu_lock(qdev);
	err = qnpu_card_boot(qdev);
	qnpu_set_state(qdev, err ? QNPU_ENGINE_GONE : QNPU_ENGINE_RUNNING);
	qnpu_unlock(qdev, cookie);
	return err;
}

void qnpu_engine_fini(struct qnpu_device *qdev)
{
	bool cookie = qnpu_lock(qdev);

	qnpu_stop(qdev, QNPU_ENGINE_GONE, QNPU_JOB_NO_DEVICE);
	qnpu_unlock(qdev, cookie);
	cancel_delayed_work_sync(&qdev->watchdog);
	flush_work(&qdev->dump_work);
}
