// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The memory that a job's commands touch. Only that much is synced on a host that needs it, and a
 * job whose elements lie scattered gets more time.
 */
#include <linux/dma-mapping.h>
#include <linux/math64.h>

#include "qnpu_job.h"
#include "qnpu_validate.h"

/*
 * A job's work counts elements as if they came in bursts. Each separate run of them costs a round
 * trip on the bus instead: about a microsecond, which is this much at QNPU_REF_MAX_WORK's pace.
 */
#define QNPU_WORK_PER_RUN 512

static void qnpu_widen(struct qnpu_range *range, struct qnpu_range by)
{
	range->start = range->end ? min(range->start, by.start) : by.start;
	range->end = max(range->end, by.end);
}

/* The validator has shown that this lies within the buffer, so nothing wraps. */
static struct qnpu_range qnpu_operand_range(const struct qnpu_cmd *cmd, unsigned int index)
{
	const struct qnpu_operand *operand = qnpu_cmd_operand(cmd, index);
	struct qnpu_box box = qnpu_operand_box(cmd, index);
	u32 size = qnpu_dtype_size(operand->dtype);
	struct qnpu_range range = { operand->offset, operand->offset + size };

	for (int i = 0; i < ARRAY_SIZE(box.extent); i++) {
		u64 reach = (u64)(box.extent[i] - 1) * box.stride[i] * size;

		if (box.stride[i] < 0)
			range.start += reach;
		else
			range.end += reach;
	}
	return range;
}

/* How many separate runs of neighbouring elements an operand has. A window takes each pixel alone. */
static u64 qnpu_operand_runs(const struct qnpu_cmd *cmd, unsigned int index)
{
	struct qnpu_box box = qnpu_operand_box(cmd, index);
	const struct qnpu_sweep *sweep = qnpu_cmd_sweep(cmd);
	enum qnpu_axes axes = qnpu_operand_axes(cmd, index);
	u64 elements = 1;
	u32 run = 1;

	if (axes == QNPU_AXES_IMAGE)
		return (u64)cmd->rows * cmd->cols * max(cmd->batch, 1u);
	if (axes == QNPU_AXES_PATCHES || axes == QNPU_AXES_CHANNELS)
		return (u64)cmd->rows * sweep->kernel[0] * sweep->kernel[1] * max(cmd->batch, 1u);
	for (int i = 0; i < ARRAY_SIZE(box.extent); i++) {
		if (box.stride[i])
			elements *= box.extent[i];
		if (box.stride[i] == 1 || box.stride[i] == -1)
			run = max(run, box.extent[i]);
	}
	return div_u64(elements, run);
}

/* Takes a job whose commands are valid. */
void qnpu_measure_footprint(struct qnpu_job *job)
{
	u64 runs = 0;

	for (const struct qnpu_cmd *cmd = job->commands; cmd < job->commands + job->command_count;
	     cmd++) {
		for (unsigned int i = 0; i < QNPU_ALL_OPERANDS; i++) {
			struct qnpu_job_slot *slot = &job->slots[qnpu_cmd_operand(cmd, i)->slot];
			struct qnpu_range range;

			if (qnpu_operand_axes(cmd, i) == QNPU_AXES_ABSENT)
				continue;
			range = qnpu_operand_range(cmd, i);
			qnpu_widen(&slot->touched, range);
			if (i == QNPU_OUT)
				qnpu_widen(&slot->written, range);
			job->needs_sync |= slot->bo->needs_sync;
			runs += qnpu_operand_runs(cmd, i);
		}
	}

	/* There are no more runs than elements, so this is at most 17. */
	job->slowness = 1 + div64_u64(runs, DIV_ROUND_UP_ULL(job->context->qdev->max_work,
							     QNPU_WORK_PER_RUN));
}

/* Page by page, since a scatterlist can only be synced whole, and only a page is contiguous. */
static void qnpu_sync(struct qnpu_bo *bo, struct qnpu_range range, bool for_card)
{
	struct device *dev = qnpu_bo_gem(bo)->dev->dev;

	for (u64 at = range.start, end; bo->needs_sync && at < range.end; at = end) {
		dma_addr_t address = qnpu_mmu_address(bo, at);

		end = min(range.end, ALIGN(at + 1, QNPU_PAGE_SIZE));
		if (for_card)
			dma_sync_single_for_device(dev, address, end - at, bo->direction);
		else
			dma_sync_single_for_cpu(dev, address, end - at, bo->direction);
	}
}

void qnpu_sync_for_card(const struct qnpu_job *job)
{
	for (u32 i = 0; i < job->slot_count; i++)
		qnpu_sync(job->slots[i].bo, job->slots[i].touched, true);
}

void qnpu_sync_for_cpu(const struct qnpu_job *job)
{
	for (u32 i = 0; i < job->slot_count; i++) {
		const struct qnpu_job_slot *slot = &job->slots[i];

		if (!slot->written.end)
			continue;
		qnpu_sync(slot->bo, slot->written, false);
		if (slot->bo->dmabuf)
			qnpu_import_note_write(slot->bo);
		else
			qnpu_export_sync(slot->bo, false);
	}
}
