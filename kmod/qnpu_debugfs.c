// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The firmware's log, and counts for finding leaks. DRM removes the files at unplug. */
#include <linux/ctype.h>
#include <linux/seq_file.h>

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
	/* After a failed probe, this file outlives the shared area. */
	if (qdev->state == QNPU_ENGINE_GONE)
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

void qnpu_debugfs_init(struct qnpu_device *qdev)
{
	drm_debugfs_add_file(&qdev->drm, "firmware_log", qnpu_show_log, NULL);
	drm_debugfs_add_file(&qdev->drm, "buffers", qnpu_show_buffers, NULL);
}
