// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Runtime power management, system sleep and function-level reset. The card keeps no state. */
#include <linux/pm_runtime.h>

#include <drm/drm_drv.h>

#include "qnpu_device.h"

#define QNPU_AUTOSUSPEND_MS 5000

static int qnpu_suspend(struct device *dev)
{
	qnpu_engine_suspend(dev_get_drvdata(dev));
	return 0;
}

/* A card that does not wake up has failed, which clients learn; it is no error of the system's. */
static int qnpu_resume(struct device *dev)
{
	qnpu_engine_resume(dev_get_drvdata(dev));
	return 0;
}

const struct dev_pm_ops qnpu_pm_ops = {
	/* clang-format off */
	SYSTEM_SLEEP_PM_OPS(qnpu_suspend, qnpu_resume)
	RUNTIME_PM_OPS(qnpu_suspend, qnpu_resume, NULL)
	/* clang-format on */
};

static void qnpu_reset_prepare(struct pci_dev *pdev)
{
	pm_runtime_get_sync(&pdev->dev);
	qnpu_engine_abort(pci_get_drvdata(pdev));
}

static void qnpu_reset_done(struct pci_dev *pdev)
{
	qnpu_engine_resume(pci_get_drvdata(pdev));
	qnpu_pm_put(pci_get_drvdata(pdev));
}

const struct pci_error_handlers qnpu_error_handlers = {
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
}
