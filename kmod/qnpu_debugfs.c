// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The firmware's log, the card as it is, and counts for finding leaks. Unplug removes the files. */
#include <linux/ctype.h>
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include <drm/drm_debugfs.h>

#include "qnpu_bo.h"

static struct qnpu_device *qnpu_debugfs_device(struct seq_file *m)
{
	struct drm_debugfs_entry *entry = m->private;

	return to_qnpu_device(entry->dev);
}

static int qnpu_show_log(struct seq_file *m, void *unused)
{
	struct qnpu_device *qdev = qnpu_debugfs_device(m);
	const struct qnpu_shared *shared = qdev->shared.cpu;
	u32 head;

	guard(mutex)(&qdev->lock);
	/* After a failed probe, these files outlive the shared area. */
	if (qdev->phase == QNPU_PHASE_GONE)
		return -ENODEV;
	head = READ_ONCE(shared->log_head);
	dma_rmb();
	for (u32 i = head - min_t(u32, head, QNPU_LOG_SIZE); i != head; i++) {
		u8 c = READ_ONCE(shared->log[i % QNPU_LOG_SIZE]);

		/* The card does not get to write to a terminal. */
		seq_putc(m, c == '\n' || (isascii(c) && isprint(c)) ? c : '?');
	}
	return 0;
}

static int qnpu_show_buffers(struct seq_file *m, void *unused)
{
	struct qnpu_device *qdev = qnpu_debugfs_device(m);
	u64 count = 0, bytes = 0;
	struct qnpu_bo *bo;

	guard(mutex)(&qdev->mapped_lock);
	list_for_each_entry(bo, &qdev->mapped, link) {
		count++;
		bytes += qnpu_bo_gem(bo)->size;
	}
	seq_printf(m, "%llu buffers, %llu bytes\n", count, bytes);
	return 0;
}

static int qnpu_show_shared(struct seq_file *m, void *unused)
{
	struct qnpu_device *qdev = qnpu_debugfs_device(m);

	guard(mutex)(&qdev->lock);
	if (qdev->phase == QNPU_PHASE_GONE)
		return -ENODEV;
	seq_write(m, qdev->shared.cpu, qdev->shared.size);
	return 0;
}

/* One word a call, at its offset. A strict kernel lets nobody map a BAR that a driver holds. */
static int qnpu_access_bar(struct file *file, size_t size, loff_t at, u32 *value, bool write)
{
	if (size != sizeof(*value) || at < 0 || at >= QNPU_BAR_SIZE || !IS_ALIGNED(at, 4))
		return -EINVAL;
	/* The MSI-X table is the PCI core's, and says where in the host the card writes. */
	if (write && at >= QNPU_MSIX_TABLE)
		return -EPERM;
	return qnpu_access_register(file->private_data, at, value, write);
}

static ssize_t qnpu_read_register(struct file *file, char __user *buf, size_t size, loff_t *at)
{
	u32 value = 0;
	int err = qnpu_access_bar(file, size, *at, &value, false);

	if (!err)
		err = put_user(value, (u32 __user *)buf);
	return err ?: (ssize_t)size;
}

static ssize_t qnpu_write_register(struct file *file, const char __user *buf, size_t size,
				   loff_t *at)
{
	u32 value;

	if (get_user(value, (const u32 __user *)buf))
		return -EFAULT;
	return qnpu_access_bar(file, size, *at, &value, true) ?: (ssize_t)size;
}

static const struct file_operations qnpu_register_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.read = qnpu_read_register,
	.write = qnpu_write_register,
	.llseek = default_llseek,
};

void qnpu_debugfs_init(struct qnpu_device *qdev)
{
	drm_debugfs_add_file(&qdev->drm, "firmware_log", qnpu_show_log, NULL);
	drm_debugfs_add_file(&qdev->drm, "buffers", qnpu_show_buffers, NULL);
	drm_debugfs_add_file(&qdev->drm, "shared", qnpu_show_shared, NULL);
	debugfs_create_file("registers", 0600, qdev->drm.debugfs_root, qdev, &qnpu_register_fops);
}
