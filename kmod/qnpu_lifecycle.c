// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The card's life: starting, sleeping, being reset from outside, and going away. */
#include <linux/dma-fence.h>
#include <linux/interrupt.h>

#include <drm/drm_managed.h>

#include "qnpu_job.h"

/* The PCI core itself waits up to a minute for a device to come back from a bus reset. */
#define QNPU_LINK_RECOVERY_MS 90000

bool qnpu_lock(struct qnpu_device *qdev)
{
	bool cookie = dma_fence_begin_signalling();

	mutex_lock(&qdev->lock);
	return cookie;
}

/* Whatever changed under the lock, the jobs that are waiting get what the change has for them. */
void qnpu_unlock(struct qnpu_device *qdev, bool cookie)
{
	qnpu_sched_run(qdev);
	mutex_unlock(&qdev->lock);
	dma_fence_end_signalling(cookie);
}

/* Servicing first keeps a crash from being blamed on a job that had not yet started. */
static void qnpu_run(struct qnpu_device *qdev)
{
	bool cookie = qnpu_lock(qdev);

	qnpu_service(qdev);
	qnpu_unlock(qdev, cookie);
}

static void qnpu_run_work(struct work_struct *work)
{
	qnpu_run(container_of(work, struct qnpu_device, run_work));
}

/* For a submit, which starts its job sooner than a worker would, but must not wait for a reset. */
void qnpu_run_soon(struct qnpu_device *qdev)
{
	bool cookie = dma_fence_begin_signalling(), done = false;

	if (mutex_trylock(&qdev->lock)) {
		done = qdev->phase == QNPU_PHASE_RUNNING && !qnpu_card_crashed(qdev);
		if (done)
			qnpu_sched_run(qdev);
		mutex_unlock(&qdev->lock);
	}
	dma_fence_end_signalling(cookie);
	if (!done)
		queue_work(qdev->wq, &qdev->run_work);
}

/* Having a handler of our own spares the vector from being masked, which would cost two writes. */
static irqreturn_t qnpu_irq(int irq, void *data)
{
	return IRQ_WAKE_THREAD;
}

static irqreturn_t qnpu_irq_thread(int irq, void *data)
{
	qnpu_run(data);
	return IRQ_HANDLED;
}

/* Halts the card now. The running job will end with @result when the ring is cleared. */
static void qnpu_stop(struct qnpu_device *qdev, enum qnpu_phase phase, enum qnpu_job_result result)
{
	if (qdev->phase == QNPU_PHASE_RUNNING) {
		qnpu_ring_seal(qdev, result);
		qnpu_card_halt(qdev);
	}
	WRITE_ONCE(qdev->phase, phase);
}

/* The card is idle: jobs keep it awake, and system sleep has waited for them. */
void qnpu_fall_asleep(struct qnpu_device *qdev, bool keep_memory)
{
	bool cookie = qnpu_lock(qdev);

	if (qdev->phase == QNPU_PHASE_RUNNING && keep_memory && qdev->caps & QNPU_CAP_MEMORY)
		qnpu_card_park(qdev);
	if (qdev->phase == QNPU_PHASE_RUNNING)
		qnpu_stop(qdev, QNPU_PHASE_STOPPED, QNPU_JOB_RESET);
	qnpu_unlock(qdev, cookie);
}

/*
 * Stops the card for a reset by the PCI core, which gives a failed card another chance too. The
 * running job keeps its buffers until qnpu_restart(), since a broken link may hide the halt.
 */
void qnpu_abort(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	bool cookie = qnpu_lock(qdev);

	/* A stopped card is already in a reset that has been counted. */
	if (qdev->phase == QNPU_PHASE_RUNNING || qdev->phase == QNPU_PHASE_FAILED) {
		qnpu_count_reset(qdev, reason);
		qnpu_stop(qdev, QNPU_PHASE_STOPPED, QNPU_JOB_RESET);
	}
	if (qdev->phase == QNPU_PHASE_STOPPED && reason == QNPU_RESET_LINK) {
		qdev->link_deadline = ktime_add_ms(ktime_get(), QNPU_LINK_RECOVERY_MS);
		qnpu_watch(qdev);
	}
	qnpu_unlock(qdev, cookie);
}

void qnpu_restart(struct qnpu_device *qdev)
{
	bool cookie = qnpu_lock(qdev);

	if (qdev->phase == QNPU_PHASE_STOPPED) {
		qdev->idle_crashes = 0;
		qnpu_boot(qdev);
	}
	qnpu_unlock(qdev, cookie);
}

/* For a caller that keeps the card awake: whether it may touch the registers. */
static int qnpu_check_access(struct qnpu_device *qdev)
{
	if (qdev->phase == QNPU_PHASE_GONE)
		return -ENODEV;
	return qdev->phase == QNPU_PHASE_STOPPED ? -EBUSY : 0;
}

/* An administrator's reset, which also lifts the bans. */
int qnpu_reset(struct qnpu_device *qdev)
{
	int err = qnpu_pm_get(qdev);
	bool cookie;

	if (err)
		return err;
	cookie = qnpu_lock(qdev);
	err = qnpu_check_access(qdev);
	if (!err) {
		qnpu_user_forgive_all(qdev);
		qnpu_recover(qdev, QNPU_RESET_REQUEST);
	}
	qnpu_unlock(qdev, cookie);

	flush_work(&qdev->flr_work);
	if (!err && READ_ONCE(qdev->phase) != QNPU_PHASE_RUNNING)
		err = -EIO;
	qnpu_pm_put(qdev);
	return err;
}

/* Wakes the card, and reads a sensor or a counter. */
int qnpu_read_sensor(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value)
{
	int err = qnpu_pm_get(qdev);

	if (err)
		return err;
	scoped_guard(mutex, &qdev->lock)
		err = qnpu_check_access(qdev) ?: qnpu_card_read(qdev, reg, value);
	qnpu_pm_put(qdev);
	return err;
}

/* The same for any word of the BAR, with no check of what it holds. */
int qnpu_access_register(struct qnpu_device *qdev, unsigned int offset, u32 *value, bool write)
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

static void qnpu_lifecycle_release(struct drm_device *drm, void *unused)
{
	struct qnpu_device *qdev = to_qnpu_device(drm);

	destroy_workqueue(qdev->wq);
	qnpu_user_forgive_all(qdev);
}

/* All of this outlives the card, to end the jobs that still wait for other devices. */
int qnpu_lifecycle_init(struct qnpu_device *qdev)
{
	int err = drmm_mutex_init(&qdev->drm, &qdev->lock);

	if (!err)
		err = drmm_mutex_init(&qdev->drm, &qdev->queue_lock);
	if (err)
		return err;

	INIT_LIST_HEAD(&qdev->active);
	INIT_WORK(&qdev->run_work, qnpu_run_work);
	qnpu_job_device_init(qdev);
	qnpu_recovery_init(qdev);
	qdev->wq = alloc_ordered_workqueue("qnpu", WQ_MEM_RECLAIM);
	if (!qdev->wq)
		return -ENOMEM;
	return drmm_add_action_or_reset(&qdev->drm, qnpu_lifecycle_release, NULL);
}

/* Even if this fails, qnpu_lifecycle_fini() must follow. */
int qnpu_lifecycle_start(struct qnpu_device *qdev)
{
	struct pci_dev *pdev = qdev->pdev;
	bool cookie;
	int err;

	err = pci_alloc_irq_vectors(pdev, QNPU_MSIX_VECTORS, QNPU_MSIX_VECTORS, PCI_IRQ_MSIX);
	if (err >= 0)
		err = devm_request_threaded_irq(&pdev->dev, pci_irq_vector(pdev, 0), qnpu_irq,
						qnpu_irq_thread, 0, QNPU_DRIVER_NAME, qdev);
	if (err)
		return qnpu_fail(qdev, err, "pci: cannot get an MSI-X interrupt (error %d)", err);

	cookie = qnpu_lock(qdev);
	err = qnpu_card_boot(qdev);
	WRITE_ONCE(qdev->phase, err ? QNPU_PHASE_GONE : QNPU_PHASE_RUNNING);
	qnpu_unlock(qdev, cookie);
	return err;
}

void qnpu_lifecycle_fini(struct qnpu_device *qdev)
{
	bool cookie = qnpu_lock(qdev);

	qnpu_stop(qdev, QNPU_PHASE_GONE, QNPU_JOB_NO_DEVICE);
	qnpu_ring_clear(qdev);
	qnpu_unlock(qdev, cookie);
	cancel_delayed_work_sync(&qdev->watchdog);
	cancel_work_sync(&qdev->flr_work);
	flush_work(&qdev->uevent_work);
	flush_work(&qdev->dump_work);
}
