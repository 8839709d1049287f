// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The dump of qnpu_dump.h. Recovery may not allocate, so it fills a buffer that a worker copies. */
#include <linux/devcoredump.h>
#include <linux/vmalloc.h>

#include <drm/drm_managed.h>

#include "qnpu_job.h"

#define QNPU_DUMP_START (sizeof(struct qnpu_dump_header) + sizeof(struct qnpu_dump_job))
#define QNPU_DUMP_MAX                                                        \
	(QNPU_DUMP_START + QNPU_REGISTERS_END + sizeof(struct qnpu_shared) + \
	 sizeof(struct qnpu_staging))

static void qnpu_dump_append(struct qnpu_device *qdev, struct qnpu_dump_part *part,
			     const void *data, size_t size)
{
	part->offset = qdev->dump_size;
	part->size = size;
	memcpy((void *)qdev->dump + part->offset, data, size);
	qdev->dump_size += size;
}

static void qnpu_describe_job(struct qnpu_device *qdev, const struct qnpu_entry *entry,
			      struct qnpu_dump_job *record)
{
	const struct qnpu_shared *shared = qdev->shared.cpu;

	record->tag = entry->tag;
	record->sequence = qdev->ring.done + 1;
	record->pid = entry->job->pid;
	record->uid = qnpu_user_id(entry->job->context->user);
	strscpy_pad((char *)record->comm, entry->job->comm, sizeof(record->comm));
	record->completion = shared->completions[record->sequence % QNPU_RING_ENTRIES];
}

/* Needs the device's lock. Like devcoredump itself, it keeps the first of a series. */
void qnpu_coredump_take(struct qnpu_device *qdev, enum qnpu_reset_reason reason)
{
	const struct qnpu_entry *entry = qnpu_ring_entry(&qdev->ring, 0);
	const struct qnpu_job *job = reason == QNPU_RESET_BOOT ? NULL : entry->job;
	const struct qnpu_staging *staging = entry->staging.cpu;
	struct qnpu_dump_header *header = qdev->dump;
	struct qnpu_dump_job *record = (void *)(header + 1);
	u32 registers[QNPU_REGISTERS_END / 4];

	if (qdev->dump_size)
		return;

	*header = (struct qnpu_dump_header){
		.version = QNPU_DUMP_VERSION,
		.reason = reason,
		.time_ns = ktime_get_real_ns(),
		.client = job ? job->context->client_id : 0,
		.seqno = job ? job->seqno : 0,
	};
	memcpy(header->magic, QNPU_DUMP_MAGIC, sizeof(header->magic));
	memset(record, 0, sizeof(*record));
	if (job)
		qnpu_describe_job(qdev, entry, record);
	for (unsigned int i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = readl(qdev->regs + 4 * i);

	qdev->dump_size = QNPU_DUMP_START;
	qnpu_dump_append(qdev, &header->registers, registers, sizeof(registers));
	qnpu_dump_append(qdev, &header->shared, qdev->shared.cpu, qdev->shared.size);
	qnpu_dump_append(qdev, &header->slots, staging->slots,
			 job ? job->slot_count * sizeof(struct qnpu_slot) : 0);
	qnpu_dump_append(qdev, &header->commands, staging->commands,
			 job ? job->command_count * sizeof(struct qnpu_cmd) : 0);
	schedule_work(&qdev->dump_work);
}

static void qnpu_coredump_publish(struct work_struct *work)
{
	struct qnpu_device *qdev = container_of(work, struct qnpu_device, dump_work);
	size_t size = qdev->dump_size;
	void *copy = vmalloc(size);

	if (copy)
		memcpy(copy, qdev->dump, size);
	scoped_guard(mutex, &qdev->lock)
		qdev->dump_size = 0;
	if (copy)
		dev_coredumpv(qdev->drm.dev, copy, size, GFP_KERNEL);
}

static void qnpu_coredump_free(struct drm_device *drm, void *dump)
{
	kvfree(dump);
}

int qnpu_coredump_init(struct qnpu_device *qdev)
{
	INIT_WORK(&qdev->dump_work, qnpu_coredump_publish);
	qdev->dump = kvmalloc(QNPU_DUMP_MAX, GFP_KERNEL);
	if (!qdev->dump)
		return -ENOMEM;
	return drmm_add_action_or_reset(&qdev->drm, qnpu_coredump_free, qdev->dump);
}
