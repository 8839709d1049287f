// SPDX-License-Identifier: MIT
/*
 * Weights in a card's own memory. A constant block is copied there before the first job that reads
 * it. The block itself stays, so that it can be copied again after a reset.
 */
#include <qnpu_validate.h>

#include "device/drm_backend.h"

void qrt_drm_drop_copy(struct qrt_block *block)
{
	struct qrt_memory copy = { .handle = block->card_copy.handle };

	qrt_drm_forget(&drm_of_block(block)->context, &copy);
	block->card_copy.handle = 0;
}

/* Leaves the block with no copy if the card has no room, or is reset between two parts. */
static enum qrt_status upload(struct qrt_drm *drm, struct qrt_block *block, size_t size)
{
	struct qrt_memory slots[] = { { .span.size = size }, { .handle = block->handle } };
	enum qrt_status status = QRT_OK;

	block->card_copy.refused = !qrt_drm_create_on_card(&drm->context, &slots[0]);
	block->card_copy.handle = block->card_copy.refused ? 0 : slots[0].handle;
	block->card_copy.losses = drm->losses;
	for (size_t at = 0; at < size && block->card_copy.handle;) {
		struct qnpu_cmd cmd = qnpu_cmd_transfer(at, size - at, drm->limits.max_work);
		struct qrt_submission job = { &cmd, slots, .cmd_count = 1, .slot_count = 2 };

		status = qrt_drm_run_locked(drm, &job);
		if (status)
			qrt_drm_drop_copy(block);
		if (job.result.fault == QRT_FAULT_MEMORY_LOST)
			status = QRT_OK;
		at += cmd.cols * sizeof(uint32_t);
	}
	return status;
}

enum qrt_status qrt_drm_use_copies(struct qrt_drm *drm, const struct qrt_submission *job,
				   struct qrt_memory *slots)
{
	enum qrt_status status = QRT_OK;

	for (uint32_t i = 0; i < job->cmd_count; i++) {
		struct qrt_block *written = slots[job->cmds[i].operand[QNPU_OUT].slot].block;

		if (written && written->constant_size)
			written->constant_size = 0;
	}
	for (struct qrt_memory *slot = slots; slot < slots + job->slot_count && !status; slot++) {
		struct qrt_block *block = slot->block;
		size_t size = block ? block->constant_size : 0;

		if (!block)
			continue;
		if (block->card_copy.handle && (!size || block->card_copy.losses != drm->losses))
			qrt_drm_drop_copy(block);
		if (size && !block->card_copy.handle && !block->card_copy.refused)
			status = upload(drm, block, roundup(size, sizeof(uint32_t)));
		if (block->card_copy.handle)
			slot->handle = block->card_copy.handle;
	}
	return status;
}
