/* SPDX-License-Identifier: MIT */
/* A draft is a job that is being put together, by a command list or by a recording. */
#ifndef QRT_DEVICE_DRAFT_H
#define QRT_DEVICE_DRAFT_H

#include <qnpu_validate.h>

#include "device/context.h"

/* For one that the opcode has room for. */
static inline struct qnpu_operand *qrt_cmd_operand(struct qnpu_cmd *cmd, int index)
{
	return (struct qnpu_operand *)qnpu_cmd_operand(cmd, index);
}

struct qrt_draft {
	struct qrt_context *context;
	struct qrt_block *block; /* holds the commands; NULL until there is one */
	uint32_t cmd_count;
	struct qnpu_validator validator;
	struct qnpu_slot_info slot_info[QNPU_REF_MAX_SLOTS];
	struct qrt_memory slots[QNPU_REF_MAX_SLOTS];
};

/* @draft must not move afterwards. */
void qrt_draft_init(struct qrt_draft *draft, struct qrt_context *context);
void qrt_draft_destroy(struct qrt_draft *draft);

/* Gives @memory the next slot, which is validator.slot_count. */
enum qrt_status qrt_draft_add_slot(struct qrt_draft *draft, const struct qrt_memory *memory);
enum qrt_status qrt_draft_append(struct qrt_draft *draft, const struct qnpu_cmd *cmd);
bool qrt_draft_has_room(const struct qrt_draft *draft, uint64_t work);

/* Forgets the commands and the slots. */
void qrt_draft_clear(struct qrt_draft *draft);

/* A job that borrows the draft's commands and slots. */
struct qrt_submission qrt_draft_job(const struct qrt_draft *draft);

/* Starts @job and counts it. With @and_wait, returns once it has ended. */
enum qrt_status qrt_submission_start(struct qrt_context *context, struct qrt_submission *job,
				     bool and_wait);

/* For a job that has ended: fails if it met a fault. */
enum qrt_status qrt_submission_check(const struct qrt_context *context,
				     const struct qrt_submission *job);

/*
 * A stand-in is memory that the device can reach, in place of some that it cannot. @direction is
 * "copy in" or "copy out", for the trace. Each use of a stand-in is counted once.
 */
void qrt_stand_in_copy(const char *direction, void *to, const void *from, size_t size);
void qrt_stand_in_count(struct qrt_context *context, size_t size);

static inline struct qrt_memory qrt_block_memory(const struct qrt_block *block, size_t size)
{
	return (struct qrt_memory){ { block->data, size }, block->handle, true, NULL };
}

#endif /* QRT_DEVICE_DRAFT_H */
