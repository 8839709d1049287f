// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The attributes of the PCI device; kmod/sysfs-driver-qnpu describes them. */
#include "qnpu_job.h"

/* An attribute that shows one of several like things. */
struct qnpu_attribute {
	struct device_attribute base;
	unsigned int index;
};

/* clang-format off */
#define QNPU_ATTR(name, show, index) \
	(&((struct qnpu_attribute){ __ATTR(name, 0444, show, NULL), index }).base.attr)
/* clang-format on */

static unsigned int qnpu_attr_index(struct device_attribute *attr)
{
	return container_of(attr, struct qnpu_attribute, base)->index;
}

static ssize_t serial_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%016llx\n", qdev->serial);
}
static DEVICE_ATTR_RO(serial);

static ssize_t firmware_version_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);
	u32 version = qdev->fw_version;

	return sysfs_emit(buf, "%u.%u.%u\n", version >> 16, (u8)(version >> 8), (u8)version);
}
static DEVICE_ATTR_RO(firmware_version);

static ssize_t card_memory_size_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%llu\n", qdev->memory_size);
}
static DEVICE_ATTR_RO(card_memory_size);

static ssize_t state_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	static const char *const names[] = {
		[QNPU_PHASE_STOPPED] = "stopped",
		[QNPU_PHASE_RUNNING] = "running",
		[QNPU_PHASE_FAILED] = "failed",
		[QNPU_PHASE_GONE] = "gone",
	};
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%s\n", names[READ_ONCE(qdev->phase)]);
}
static DEVICE_ATTR_RO(state);

static ssize_t failure_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	guard(mutex)(&qdev->lock);
	return sysfs_emit(buf, "%s\n", qdev->phase == QNPU_PHASE_FAILED ? qdev->failure : "");
}
static DEVICE_ATTR_RO(failure);

static ssize_t reset_count_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%u\n", READ_ONCE(qdev->reset_count));
}
static DEVICE_ATTR_RO(reset_count);

static ssize_t last_reset_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	static const char *const names[] = {
		[0] = "none",
		[QNPU_RESET_HANG] = "hang",
		[QNPU_RESET_CRASH] = "crash",
		[QNPU_RESET_FAULT] = "fault",
		[QNPU_RESET_REQUEST] = "request",
		[QNPU_RESET_LOST_COMPLETION] = "lost_completion",
		[QNPU_RESET_WRONG_TAG] = "wrong_tag",
		[QNPU_RESET_LINK] = "link",
	};
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%s\n", names[READ_ONCE(qdev->last_reset)]);
}
static DEVICE_ATTR_RO(last_reset);

static ssize_t boot_failures_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%u\n", READ_ONCE(qdev->boot_failures));
}
static DEVICE_ATTR_RO(boot_failures);

static ssize_t last_boot_failure_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	guard(mutex)(&qdev->lock);
	return sysfs_emit(buf, "%s\n", qdev->boot_failures ? qdev->failure : "");
}
static DEVICE_ATTR_RO(last_boot_failure);

static ssize_t reset_card_store(struct device *dev, struct device_attribute *attr, const char *buf,
				size_t size)
{
	if (!sysfs_streq(buf, "1"))
		return -EINVAL;
	return qnpu_reset(dev_get_drvdata(dev)) ?: size;
}
static DEVICE_ATTR_WO(reset_card);

static ssize_t qnpu_time_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	u64 value;
	int err = qnpu_read_sensor(dev_get_drvdata(dev), qnpu_attr_index(attr), &value);

	return err ?: sysfs_emit(buf, "%llu\n", value);
}

static ssize_t qnpu_result_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%llu\n",
			  atomic64_read(&qdev->result_totals[qnpu_attr_index(attr)]));
}

static ssize_t qnpu_event_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%llu\n", atomic64_read(&qdev->event_totals[qnpu_attr_index(attr)]));
}

static ssize_t qnpu_usage_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n", qnpu_usage(dev_get_drvdata(dev), qnpu_attr_index(attr)));
}

static ssize_t queued_jobs_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct qnpu_device *qdev = dev_get_drvdata(dev);
	s64 finished = atomic64_read_acquire(&qdev->jobs_finished);

	return sysfs_emit(buf, "%lld\n", atomic64_read(&qdev->jobs_accepted) - finished);
}
static DEVICE_ATTR_RO(queued_jobs);

static struct attribute *qnpu_card_attrs[] = {
	&dev_attr_serial.attr,
	&dev_attr_firmware_version.attr,
	&dev_attr_card_memory_size.attr,
	&dev_attr_state.attr,
	&dev_attr_failure.attr,
	&dev_attr_reset_count.attr,
	&dev_attr_last_reset.attr,
	&dev_attr_boot_failures.attr,
	&dev_attr_last_boot_failure.attr,
	&dev_attr_reset_card.attr,
	QNPU_ATTR(busy_time_us, qnpu_time_show, QNPU_REG_BUSY_LO),
	QNPU_ATTR(idle_time_us, qnpu_time_show, QNPU_REG_IDLE_LO),
	NULL,
};

static struct attribute *qnpu_result_attrs[] = {
	QNPU_ATTR(ok, qnpu_result_show, QNPU_JOB_OK),
	QNPU_ATTR(hang, qnpu_result_show, QNPU_JOB_HANG),
	QNPU_ATTR(dma_error, qnpu_result_show, QNPU_JOB_DMA_ERROR),
	QNPU_ATTR(reset, qnpu_result_show, QNPU_JOB_RESET),
	QNPU_ATTR(rejected, qnpu_result_show, QNPU_JOB_REJECTED),
	QNPU_ATTR(no_device, qnpu_result_show, QNPU_JOB_NO_DEVICE),
	QNPU_ATTR(memory_lost, qnpu_result_show, QNPU_JOB_MEMORY_LOST),
	NULL,
};

static struct attribute *qnpu_event_attrs[] = {
	QNPU_ATTR(saturated, qnpu_event_show, QNPU_EVENT_SATURATED),
	QNPU_ATTR(div0, qnpu_event_show, QNPU_EVENT_DIV0),
	QNPU_ATTR(invalid, qnpu_event_show, QNPU_EVENT_INVALID),
	QNPU_ATTR(overflow, qnpu_event_show, QNPU_EVENT_OVERFLOW),
	QNPU_ATTR(clipped, qnpu_event_show, QNPU_EVENT_CLIPPED),
	NULL,
};

static struct attribute *qnpu_usage_attrs[] = {
	QNPU_ATTR(memory_bytes, qnpu_usage_show, QNPU_USAGE_MEMORY),
	QNPU_ATTR(card_memory_bytes, qnpu_usage_show, QNPU_USAGE_CARD_MEMORY),
	QNPU_ATTR(contexts, qnpu_usage_show, QNPU_USAGE_CONTEXTS),
	QNPU_ATTR(users, qnpu_usage_show, QNPU_USAGE_USERS),
	&dev_attr_queued_jobs.attr,
	NULL,
};

const struct attribute_group *qnpu_device_groups[] = {
	&(const struct attribute_group){ .attrs = qnpu_card_attrs },
	&(const struct attribute_group){ .name = "jobs", .attrs = qnpu_result_attrs },
	&(const struct attribute_group){ .name = "events", .attrs = qnpu_event_attrs },
	&(const struct attribute_group){ .name = "usage", .attrs = qnpu_usage_attrs },
	NULL,
};
