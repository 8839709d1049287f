// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Power management, and resets by the PCI core. The card keeps no state but its buffers. */
#include <linux/pm_runtime.h>

#include <drm/drm_drv.h>

#include "qnpu_device.h"

#define QNPU_AUTOSUSPEND_MS 5000
/* System sleep waits for the queues for this many times a job's time limit. */
#define QNPU_DRAIN_LIMITS 6

/*
 * Another driver may wait for one of our fences as it suspends, so all must have signalled before
 * any device does. User space is frozen, and adds no more.
 */
static int qnpu_prepare(struct device *dev)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);
	u64 accepted = atomic64_read(&qdev->jobs_accepted);
	u64 limit_ms = (u64)QNPU_DRAIN_LIMITS * qnpu_param(job_timeout_ms);
	ktime_t deadline = ktime_add_ms(ktime_get(), limit_ms);

	while (!wait_event_timeout(qdev->progress, atomic64_read(&qdev->jobs_finished) >= accepted,
				   QNPU_SLEEP_POLL)) {
		if (ktime_after(ktime_get(), deadline)) {
			pci_warn(qdev->pdev, "cannot sleep: jobs are still queued after %llu ms\n",
				 limit_ms);
			return -EBUSY;
		}
		qnpu_reset_function_if_due(qdev);
	}
	return qnpu_save_memory(qdev);
}

static void qnpu_complete(struct device *dev)
{
	qnpu_restore_memory(dev_get_drvdata(dev));
}

static int qnpu_suspend(struct device *dev)
{
	qnpu_fall_asleep(dev_get_drvdata(dev), false);
	return 0;
}

/* An idle card still has power, so it can keep its own memory. */
static int qnpu_runtime_suspend(struct device *dev)
{
	qnpu_fall_asleep(dev_get_drvdata(dev), true);
	return 0;
}

/* A card that does not wake up has failed, which clients learn; it is no error of the system's. */
static int qnpu_resume(struct device *dev)
{
	qnpu_restart(dev_get_drvdata(dev));
	return 0;
}

const struct dev_pm_ops qnpu_pm_ops = {
	.prepare = pm_sleep_ptr(qnpu_prepare),
	.complete = pm_sleep_ptr(qnpu_complete),
	/* clang-format off */
	SYSTEM_SLEEP_PM_OPS(qnpu_suspend, qnpu_resume)
	RUNTIME_PM_OPS(qnpu_runtime_suspend, qnpu_resume, NULL)
	/* clang-format on */
};

static void qnpu_reset_prepare(struct pci_dev *pdev)
{
	pm_runtime_get_sync(&pdev->dev);
	qnpu_abort(pci_get_drvdata(pdev), QNPU_RESET_REQUEST);
}

static void qnpu_reset_done(struct pci_dev *pdev)
{
	qnpu_restart(pci_get_drvdata(pdev));
	qnpu_pm_put(pci_get_drvdata(pdev));
}

/* Even after an error that is not fatal a transfer has been lost, so the running job fails. */
static pci_ers_result_t qnpu_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	struct qnpu_device *qdev = pci_get_drvdata(pdev);
	bool cookie;

	pci_warn(pdev, "an error on the link; resetting the card\n");
	qnpu_abort(qdev, QNPU_RESET_LINK);
	if (state != pci_channel_io_perm_failure)
		return PCI_ERS_RESULT_NEED_RESET;

	cookie = qnpu_lock(qdev);
	if (qdev->phase == QNPU_PHASE_STOPPED) {
		qnpu_fail(qdev, -EIO, "pci: the link has failed for good");
		qnpu_give_up(qdev);
	}
	qnpu_unlock(qdev, cookie);
	return PCI_ERS_RESULT_DISCONNECT;
}

static pci_ers_result_t qnpu_slot_reset(struct pci_dev *pdev)
{
	struct qnpu_device *qdev = pci_get_drvdata(pdev);

	/* The PCI core marks a saved state as used once it has restored it, but it still holds. */
	pdev->state_saved = true;
	pci_restore_state(pdev);
	qnpu_restart(qdev);
	return READ_ONCE(qdev->phase) == QNPU_PHASE_FAILED ? PCI_ERS_RESULT_DISCONNECT :
							     PCI_ERS_RESULT_RECOVERED;
}

const struct pci_error_handlers qnpu_error_handlers = {
	.error_detected = qnpu_error_detected,
	.slot_reset = qnpu_slot_reset,
	.reset_prepare = qnpu_reset_prepare,
	.reset_done = qnpu_reset_done,
};

/* Wakes the card and keeps it awake. Each job holds this from submission until it finishes. */
int qnpu_pm_get(struct qnpu_device *qdev)
{
	int index, err;

	if (!drm_dev_enter(&qdev->drm, &index))
		return -ENODEV;
	err = pm_runtime_resume_and_get(qdev->drm.dev);
	drm_dev_exit(index);
	return err ? -EIO : 0;
}

void qnpu_pm_put(struct qnpu_device *qdev)
{
	pm_runtime_mark_last_busy(qdev->drm.dev);
	pm_runtime_put_autosuspend(qdev->drm.dev);
}

void qnpu_pm_enable(struct qnpu_device *qdev)
{
	/* For qnpu_slot_reset(), which gets no warning. */
	pci_save_state(qdev->pdev);
	if (qdev->memory_size)
		pci_d3cold_disable(qdev->pdev);
	pm_runtime_set_autosuspend_delay(qdev->drm.dev, QNPU_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(qdev->drm.dev);
	pm_runtime_allow(qdev->drm.dev);
	/* The PCI core took this reference for probe. */
	qnpu_pm_put(qdev);
}

void qnpu_pm_disable(struct qnpu_device *qdev)
{
	pm_runtime_get_noresume(qdev->drm.dev);
	pm_runtime_forbid(qdev->drm.dev);
	pm_runtime_dont_use_autosuspend(qdev->drm.dev);
	if (qdev->memory_size)
		pci_d3cold_enable(qdev->pdev);
}
