// SPDX-License-Identifier: MIT
#include "device/batch.h"

#include <string.h>

#include "core/error.h"
#include "device/job_trace.h"

enum qrt_status qrt_batch_init(struct qrt_batch *batch, struct qrt_context *context)
{
	batch->context = context;
	batch->block = NULL;
	batch->validator = (struct qnpu_validator){
		.slots = batch->slot_info,
		.caps = context->info.caps,
	};
	qrt_batch_clear(batch);
	return qrt_pool_get(qrt_host_pool(), context->info.max_commands * sizeof(struct qnpu_cmd),
			    &batch->block);
}

void qrt_batch_destroy(struct qrt_batch *batch)
{
	qrt_pool_put(batch->block);
}

void qrt_batch_clear(struct qrt_batch *batch)
{
	batch->cmd_count = 0;
	batch->validator.work_left = batch->context->info.max_work;
}

enum qrt_status qrt_batch_add_slot(struct qrt_batch *batch, const struct qrt_memory *memory)
{
	uint32_t slot = batch->validator.slot_count;

	if (slot == batch->context->info.max_slots)
		return qrt_fail(QRT_ERR_LIMIT, "a job on %s can use at most %u buffers",
				batch->context->name, slot);
	batch->slots[slot] = *memory;
	batch->slot_info[slot] = (struct qnpu_slot_info){
		.size = memory->span.size,
		.flags = memory->writable ? QNPU_SLOT_WRITE : 0,
	};
	batch->validator.slot_count++;
	return QRT_OK;
}

bool qrt_batch_has_room(const struct qrt_batch *batch, uint64_t work)
{
	return batch->cmd_count < batch->context->info.max_commands &&
	       work <= batch->validator.work_left;
}

static enum qrt_status refuse(const struct qrt_batch *batch, const struct qnpu_cmd *cmd,
			      enum qnpu_cmd_error error)
{
	static const char *const names[QNPU_MAX_OPERANDS] = { "out", "in0", "in1", "in2" };
	const struct qnpu_validator *v = &batch->validator;
	const struct qnpu_operand *operand;

	qrt_error_set("command %u (%s, opcode %#x, %u rows, %u cols, depth %u): %s",
		      batch->cmd_count, qnpu_cmd_name(cmd), cmd->opcode, cmd->rows, cmd->cols,
		      cmd->depth, qnpu_cmd_error_text(error));
	if (v->operand < 0)
		return error == QNPU_CMD_TOO_MUCH_WORK ? QRT_ERR_LIMIT : QRT_ERR_COMMAND;

	operand = &cmd->operand[v->operand];
	qrt_error_set("%s; %s has dtype %u, offset %llu and strides (%lld, %lld) in slot %u",
		      qrt_error_message(), names[v->operand], operand->dtype, operand->offset,
		      operand->stride[0], operand->stride[1], operand->slot);
	if (operand->slot < v->slot_count)
		qrt_error_set("%s, which holds %llu bytes", qrt_error_message(),
			      v->slots[operand->slot].size);
	return QRT_ERR_COMMAND;
}

enum qrt_status qrt_batch_append(struct qrt_batch *batch, const struct qnpu_cmd *cmd)
{
	struct qnpu_cmd *copy = (struct qnpu_cmd *)batch->block->data + batch->cmd_count;
	enum qnpu_cmd_error error;

	if (!qrt_batch_has_room(batch, 0))
		return qrt_fail(QRT_ERR_LIMIT, "a job on %s can hold at most %u commands",
				batch->context->name, batch->cmd_count);
	*copy = *cmd;
	error = qnpu_cmd_validate(&batch->validator, copy);
	if (error)
		return refuse(batch, copy, error);
	batch->cmd_count++;
	return QRT_OK;
}

struct qrt_submission qrt_batch_job(const struct qrt_batch *batch)
{
	return (struct qrt_submission){
		.cmds = batch->block->data,
		.cmd_count = batch->cmd_count,
		.slots = batch->slots,
		.slot_count = batch->validator.slot_count,
	};
}

enum qrt_status qrt_submission_start(struct qrt_context *context, struct qrt_submission *job,
				     bool and_wait)
{
	const struct qrt_backend *backend = context->backend;
	enum qrt_status status = qrt_context_check_analog(context);
	int64_t start;

	if (status)
		return status;
	start = qrt_trace_begin_job(context, job);
	status = (and_wait ? backend->run : backend->submit)(context, job);
	qrt_trace_end_job(start, and_wait ? "run" : "submit", context, job);
	if (status)
		return status;
	context->jobs++;
	context->commands += job->cmd_count;
	qrt_log(QRT_LOG_TRACE, "%s: a job of %u commands on %u buffers", context->name,
		job->cmd_count, job->slot_count);
	return QRT_OK;
}

enum qrt_status qrt_submission_check(const struct qrt_context *context,
				     const struct qrt_submission *job)
{
	static const char *const reasons[] = {
		[QRT_FAULT_HANG] = "it hung, and the card was reset",
		[QRT_FAULT_DMA] = "the card could not reach one of its buffers",
		[QRT_FAULT_RESET] = "the card crashed or was reset while it ran",
		[QRT_FAULT_REJECTED] = "the card refused it",
		[QRT_FAULT_NO_DEVICE] = "the card has failed or is gone",
	};
	uint64_t fault = job->result.fault;

	if (!fault)
		return QRT_OK;
	return qrt_fail(fault == QRT_FAULT_NO_DEVICE ? QRT_ERR_NO_DEVICE : QRT_ERR_DEVICE,
			"a job failed on %s: %s", context->name,
			fault < ARRAY_SIZE(reasons) ? reasons[fault] : "an unknown fault");
}

void qrt_stand_in_copy(const char *direction, void *to, const void *from, size_t size)
{
	int64_t start = qrt_trace_begin();

	memcpy(to, from, size);
	qrt_trace_end_copy(start, direction, size);
}

enum qrt_status qrt_stand_in_get(struct qrt_context *context, size_t size, struct qrt_block **block)
{
	enum qrt_status status = qrt_pool_get(context->pool, size, block);

	if (!status) {
		context->copies++;
		context->copied_bytes += size;
	}
	return status;
}
