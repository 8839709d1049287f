// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Why a card is unusable, as "cause: explanation". A card whose probe failed has no attributes of
 * its own, so the driver's probe_failures file lists it.
 */
#include <linux/slab.h>

#include "qnpu_device.h"

struct qnpu_probe_failure {
	struct list_head link;
	char address[32];
	char text[QNPU_FAILURE_SIZE];
};

static LIST_HEAD(qnpu_failures);
static DEFINE_MUTEX(qnpu_failures_lock);

/* Logs and keeps the reason, and returns @err. Once probe is over, needs the device's lock. */
int qnpu_fail(struct qnpu_device *qdev, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(qdev->failure, sizeof(qdev->failure), format, args);
	va_end(args);
	pci_err(qdev->pdev, "%s\n", qdev->failure);
	return err;
}

static void qnpu_failure_forget(const char *address)
{
	struct qnpu_probe_failure *entry, *next;

	list_for_each_entry_safe(entry, next, &qnpu_failures, link) {
		if (!address || !strcmp(entry->address, address)) {
			list_del(&entry->link);
			kfree(entry);
		}
	}
}

/* Notes how the latest probe of @pdev ended; @failure is NULL if it went well. */
void qnpu_failure_record(struct pci_dev *pdev, const char *failure)
{
	struct qnpu_probe_failure *entry = failure ? kzalloc(sizeof(*entry), GFP_KERNEL) : NULL;

	guard(mutex)(&qnpu_failures_lock);
	qnpu_failure_forget(pci_name(pdev));
	if (!entry)
		return;
	strscpy(entry->address, pci_name(pdev));
	strscpy(entry->text, failure);
	list_add_tail(&entry->link, &qnpu_failures);
}

void qnpu_failure_exit(void)
{
	qnpu_failure_forget(NULL);
}

static ssize_t probe_failures_show(struct device_driver *driver, char *buf)
{
	struct qnpu_probe_failure *entry;
	int length = 0;

	guard(mutex)(&qnpu_failures_lock);
	list_for_each_entry(entry, &qnpu_failures, link)
		length += sysfs_emit_at(buf, length, "%s %s\n", entry->address, entry->text);
	return length;
}
static DRIVER_ATTR_RO(probe_failures);

static struct attribute *qnpu_driver_attrs[] = { &driver_attr_probe_failures.attr, NULL };
static const struct attribute_group qnpu_driver_group = { .attrs = qnpu_driver_attrs };
const struct attribute_group *qnpu_driver_groups[] = { &qnpu_driver_group, NULL };
