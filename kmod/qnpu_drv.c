// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The module, and the binding of one card. */
#include <linux/module.h>

#include <drm/drm_accel.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_managed.h>

#include "qnpu_compat.h"
#include "qnpu_fw.h"
#include "qnpu_job.h"

#define CREATE_TRACE_POINTS
#include "qnpu_trace.h"

static const struct drm_ioctl_desc qnpu_ioctls[] = {
	DRM_IOCTL_DEF_DRV(QNPU_QUERY, qnpu_query_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_BO_CREATE, qnpu_bo_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_BO_PIN, qnpu_bo_pin_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_BO_MMAP_OFFSET, qnpu_bo_mmap_offset_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_BO_ACCESS, qnpu_bo_access_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_SUBMIT, qnpu_submit_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_WAIT, qnpu_wait_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_STATUS, qnpu_status_ioctl, 0),
	DRM_IOCTL_DEF_DRV(QNPU_SET_PRIORITY, qnpu_set_priority_ioctl, 0),
};

static const struct file_operations qnpu_fops = {
	.owner = THIS_MODULE,
	DRM_ACCEL_FOPS,
	.show_fdinfo = drm_show_fdinfo,
};

static const struct drm_driver qnpu_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM | DRIVER_SYNCOBJ |
			   DRIVER_SYNCOBJ_TIMELINE,
	.open = qnpu_context_open,
	.postclose = qnpu_context_close,
	.show_fdinfo = qnpu_context_show_fdinfo,
	.gem_create_object = qnpu_bo_create_object,
	.gem_prime_import = qnpu_bo_import,
	.ioctls = qnpu_ioctls,
	.num_ioctls = ARRAY_SIZE(qnpu_ioctls),
	.fops = &qnpu_fops,
	.name = QNPU_DRIVER_NAME,
	.desc = "qnpu inference accelerator",
	.major = QNPU_UAPI_MAJOR,
	.minor = QNPU_UAPI_MINOR,
	QNPU_DRIVER_DATE,
};

static int qnpu_bind(struct qnpu_device *qdev)
{
	int err = qnpu_lifecycle_init(qdev);

	if (!err)
		err = qnpu_coredump_init(qdev);
	if (!err)
		err = qnpu_card_init(qdev);
	if (!err)
		err = qnpu_mmu_init(qdev);
	if (err)
		return err;

	/* All but the running card is undone with the device's managed resources. */
	err = qnpu_lifecycle_start(qdev);
	if (!err) {
		qnpu_debugfs_init(qdev);
		err = qnpu_memory_init(qdev) ?: qnpu_hwmon_init(qdev);
	}
	if (!err)
		err = drm_dev_register(&qdev->drm, 0);
	if (err)
		qnpu_lifecycle_fini(qdev);
	return err;
}

static int qnpu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct qnpu_device *qdev;
	int err;

	qdev = devm_drm_dev_alloc(&pdev->dev, &qnpu_drm_driver, struct qnpu_device, drm);
	if (IS_ERR(qdev))
		return PTR_ERR(qdev);
	qdev->pdev = pdev;
	pci_set_drvdata(pdev, qdev);

	err = qnpu_bind(qdev);
	if (err && !qdev->failure[0])
		qnpu_fail(qdev, err, "host: cannot set up the driver (error %d)", err);
	qnpu_failure_record(pdev, err ? qdev->failure : NULL);
	if (err)
		return err;

	qnpu_pm_enable(qdev);
	return 0;
}

/* Waits for no client: files, buffers and queued jobs stay, cut off from the hardware. */
static void qnpu_remove(struct pci_dev *pdev)
{
	struct qnpu_device *qdev = pci_get_drvdata(pdev);

	/* The card stops first, since a client that is told ENODEV will reuse its memory. */
	qnpu_lifecycle_fini(qdev);
	drm_dev_unplug(&qdev->drm);
	/* For a card that goes while the system sleeps, this only frees the copies. */
	qnpu_restore_memory(qdev);
	qnpu_mmu_fini(qdev);
	qnpu_pm_disable(qdev);
}

static void qnpu_shutdown(struct pci_dev *pdev)
{
	qnpu_lifecycle_fini(pci_get_drvdata(pdev));
}

static const struct pci_device_id qnpu_ids[] = {
	{ PCI_DEVICE(QNPU_PCI_VENDOR, QNPU_PCI_DEVICE) },
	{},
};
MODULE_DEVICE_TABLE(pci, qnpu_ids);

static struct pci_driver qnpu_pci_driver = {
	.name = QNPU_DRIVER_NAME,
	.id_table = qnpu_ids,
	.probe = qnpu_probe,
	.remove = qnpu_remove,
	.shutdown = qnpu_shutdown,
	.err_handler = &qnpu_error_handlers,
	.groups = qnpu_driver_groups,
	.dev_groups = qnpu_device_groups,
	.driver.pm = pm_ptr(&qnpu_pm_ops),
};

static int __init qnpu_init(void)
{
	int err = qnpu_job_module_init();

	if (err)
		return err;
	err = pci_register_driver(&qnpu_pci_driver);
	if (err) {
		qnpu_job_module_exit();
		qnpu_failure_exit();
	}
	return err;
}
module_init(qnpu_init);

static void __exit qnpu_exit(void)
{
	pci_unregister_driver(&qnpu_pci_driver);
	qnpu_job_module_exit();
	qnpu_failure_exit();
}
module_exit(qnpu_exit);

MODULE_DESCRIPTION("qnpu inference accelerator");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_FIRMWARE(QNPU_FW_NAME);
/* MODULE_IMPORT_NS(), in the one spelling that every kernel takes. */
MODULE_INFO(import_ns, "DMA_BUF");
