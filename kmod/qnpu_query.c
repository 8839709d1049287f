// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* DRM_IOCTL_QNPU_QUERY. It never touches the card, nor waits for it. */
#include <linux/uaccess.h>

#include "qnpu_job.h"

#define QNPU_MAX_QUERY_SIZE 4096

static int qnpu_answer(struct qnpu_query *args, const void *answer, u32 size)
{
	void __user *data = u64_to_user_ptr(args->data);
	u32 common = min(args->size, size);

	if (copy_to_user(data, answer, common) || clear_user(data + common, args->size - common))
		return -EFAULT;
	args->size = size;
	return 0;
}

static int qnpu_query_device(struct qnpu_device *qdev, struct qnpu_query *args)
{
	struct qnpu_device_info info = {
		.uapi_major = QNPU_UAPI_MAJOR,
		.uapi_minor = QNPU_UAPI_MINOR,
		.caps = READ_ONCE(qdev->caps),
		.flags = READ_ONCE(qdev->phase) == QNPU_PHASE_FAILED ? QNPU_DEVICE_FAILED : 0,
		.fw_major = qdev->fw_version >> 16,
		.fw_minor = (u8)(qdev->fw_version >> 8),
		.fw_patch = (u8)qdev->fw_version,
		.reset_count = READ_ONCE(qdev->reset_count),
	};

	if (qnpu_too_hot(qdev))
		info.flags |= QNPU_DEVICE_TOO_HOT;
	snprintf(info.serial, sizeof(info.serial), "%016llx", qdev->serial);
	return qnpu_answer(args, &info, sizeof(info));
}

static int qnpu_query_limits(struct qnpu_context *context, struct qnpu_query *args)
{
	struct qnpu_limits limits = {
		.max_commands = context->qdev->max_commands,
		.max_slots = context->qdev->max_slots,
		.max_syncs = QNPU_MAX_SYNCS,
		.queue_depth = QNPU_QUEUE_DEPTH,
		.result_history = QNPU_RESULT_HISTORY,
		.max_work = context->qdev->max_work,
		.max_buffer_size = QNPU_MAX_BUFFER_SIZE,
		.max_memory = context->max_memory[QNPU_IN_HOST],
		.max_card_memory = context->max_memory[QNPU_ON_CARD],
	};

	return qnpu_answer(args, &limits, sizeof(limits));
}

int qnpu_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct qnpu_query *args = data;

	if (args->size > QNPU_MAX_QUERY_SIZE)
		return -EINVAL;

	switch (args->type) {
	case QNPU_QUERY_DEVICE:
		return qnpu_query_device(to_qnpu_device(drm), args);
	case QNPU_QUERY_LIMITS:
		return qnpu_query_limits(file->driver_priv, args);
	default:
		return -EINVAL;
	}
}
