/* SPDX-License-Identifier: MIT */
/* The checked commands of one job, as command lists and operations both collect them. */
#ifndef QRT_DEVICE_BATCH_H
#define QRT_DEVICE_BATCH_H

#include <qnpu_validate.h>

#include "device/context.h"

struct qrt_batch {
	struct qrt_context *context;
	struct qrt_block *block; /* holds the commands */
	uint32_t cmd_count;
	struct qnpu_validator validator;
	struct qnpu_slot_info slot_info[QNPU_REF_MAX_SLOTS];
	struct qrt_memory slots[QNPU_REF_MAX_SLOTS];
};

/* @batch must not move afterwards. It can be destroyed even if this fails. */
enum qrt_status qrt_batch_init(struct qrt_batch *batch, struct qrt_context *context);
void qrt_batch_destroy(struct qrt_batch *batch);

/* Gives @memory the next slot, which is validator.slot_count. */
enum qrt_status qrt_batch_add_slot(struct qrt_batch *batch, const struct qrt_memory *memory);
enum qrt_status qrt_batch_append(struct qrt_batch *batch, const struct qnpu_cmd *cmd);
bool qrt_batch_has_room(const struct qrt_batch *batch, uint64_t work);

/* Forgets the commands, and keeps the slots. */
void qrt_batch_clear(struct qrt_batch *batch);

/* A job that borrows the batch's commands and slots. */
struct qrt_submission qrt_batch_job(const struct qrt_batch *batch);

/* Starts @job and counts it. With @and_wait, returns once it has ended. */
enum qrt_status qrt_submission_start(struct qrt_context *context, struct qrt_submission *job,
				     bool and_wait);

/* For a job that has ended: fails if it met a fault. */
enum qrt_status qrt_submission_check(const struct qrt_context *context,
				     const struct qrt_submission *job);

/* Copies to or from a stand-in. @direction is "copy in" or "copy out", for the trace. */
void qrt_stand_in_copy(const char *direction, void *to, const void *from, size_t size);

/* Memory that the device can reach, to stand in for @size bytes that it cannot. */
enum qrt_status qrt_stand_in_get(struct qrt_context *context, size_t size,
				 struct qrt_block **block);

static inline struct qrt_memory qrt_block_memory(const struct qrt_block *block, size_t size)
{
	return (struct qrt_memory){ { block->data, size }, block->handle, true };
}

#endif /* QRT_DEVICE_BATCH_H */
