// SPDX-License-Identifier: MIT
#include "device/draft.h"

#include <string.h>

#include "core/error.h"
#include "device/job_trace.h"
#include "device/rounded.h"

void qrt_draft_init(struct qrt_draft *draft, struct qrt_context *context)
{
	draft->context = context;
	draft->block = NULL;
	draft->validator = (struct qnpu_validator){
		.slots = draft->slot_info,
		.caps = qrt_caps_units(context->info.caps),
	};
	qrt_draft_clear(draft);
}

void qrt_draft_destroy(struct qrt_draft *draft)
{
	qrt_pool_put(draft->block);
}

void qrt_draft_clear(struct qrt_draft *draft)
{
	draft->cmd_count = 0;
	draft->validator.slot_count = 0;
	draft->validator.work_left = draft->context->info.max_work;
}

enum qrt_status qrt_draft_add_slot(struct qrt_draft *draft, const struct qrt_memory *memory)
{
	uint32_t slot = draft->validator.slot_count;

	if (slot == draft->context->info.max_slots)
		return qrt_fail(QRT_ERR_LIMIT, "a job on %s can use at most %u buffers",
				draft->context->name, slot);
	draft->slots[slot] = *memory;
	draft->slot_info[slot] = (struct qnpu_slot_info){
		.size = memory->span.size,
		.flags = memory->writable ? QNPU_SLOT_WRITE : 0,
	};
	draft->validator.slot_count++;
	return QRT_OK;
}

bool qrt_draft_has_room(const struct qrt_draft *draft, uint64_t work)
{
	return draft->cmd_count < draft->context->info.max_commands &&
	       work <= draft->validator.work_left;
}

static enum qrt_status refuse(const struct qrt_draft *draft, const struct qnpu_cmd *cmd,
			      enum qnpu_cmd_error error)
{
	static const char *const names[] = { "out", "in0", "in1", "in2", "in3", "in4" };
	const struct qnpu_validator *v = &draft->validator;
	const struct qnpu_operand *operand;

	qrt_error_set("command %u (%s, opcode %#x, %u rows, %u cols, depth %u): %s",
		      draft->cmd_count, qnpu_cmd_name(cmd), cmd->opcode, cmd->rows, cmd->cols,
		      cmd->depth, qnpu_cmd_error_text(error));
	if (v->operand < 0)
		return error == QNPU_CMD_TOO_MUCH_WORK ? QRT_ERR_LIMIT : QRT_ERR_COMMAND;

	operand = qnpu_cmd_operand(cmd, v->operand);
	qrt_error_set("%s; %s has dtype %u, offset %llu and strides (%lld, %lld) in slot %u",
		      qrt_error_message(), names[v->operand], operand->dtype, operand->offset,
		      operand->stride[0], operand->stride[1], operand->slot);
	if (operand->slot < v->slot_count)
		qrt_error_set("%s, which holds %llu bytes", qrt_error_message(),
			      v->slots[operand->slot].size);
	return QRT_ERR_COMMAND;
}

enum qrt_status qrt_draft_append(struct qrt_draft *draft, const struct qnpu_cmd *cmd)
{
	size_t room = draft->context->info.max_commands * sizeof(*cmd);
	enum qnpu_cmd_error error;
	enum qrt_status status;
	struct qnpu_cmd *copy;

	if (!qrt_draft_has_room(draft, 0))
		return qrt_fail(QRT_ERR_LIMIT, "a job on %s can hold at most %u commands",
				draft->context->name, draft->cmd_count);
	if (qrt_cmd_needs_wide_sum(draft->context->info.caps, cmd))
		return qrt_fail(
			QRT_ERR_UNSUPPORTED,
			"%s rounds each sum to bfloat16, so its MATVEC has no float32 result, scale, addend or activation",
			draft->context->name);
	status = draft->block ? QRT_OK : qrt_pool_get(qrt_host_pool(), room, &draft->block);
	if (status)
		return status;
	copy = (struct qnpu_cmd *)draft->block->data + draft->cmd_count;
	*copy = *cmd;
	error = qnpu_cmd_validate(&draft->validator, copy);
	if (error)
		return refuse(draft, copy, error);
	draft->cmd_count++;
	return QRT_OK;
}

struct qrt_submission qrt_draft_job(const struct qrt_draft *draft)
{
	return (struct qrt_submission){
		.cmds = draft->block->data,
		.cmd_count = draft->cmd_count,
		.slots = draft->slots,
		.slot_count = draft->validator.slot_count,
	};
}

enum qrt_status qrt_submission_start(struct qrt_context *context, struct qrt_submission *job,
				     bool and_wait)
{
	const struct qrt_device_kind *kind = context->kind;
	enum qrt_status status = qrt_context_check_analog(context);
	int64_t start;

	if (status)
		return status;
	start = qrt_trace_begin_job(job);
	status = (and_wait ? kind->run : kind->submit)(context, job);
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
		[QRT_FAULT_MEMORY_LOST] = "a reset has lost what the card's memory held",
	};
	uint64_t fault = job->result.fault;
	const char *reason = NULL;

	if (!fault)
		return QRT_OK;
	if (fault == QRT_FAULT_HANG && context->kind->explain_timeout)
		reason = context->kind->explain_timeout(context);
	if (!reason)
		reason = fault < ARRAY_SIZE(reasons) ? reasons[fault] : "an unknown fault";
	return qrt_fail(fault == QRT_FAULT_NO_DEVICE ? QRT_ERR_NO_DEVICE : QRT_ERR_DEVICE,
			"a job failed on %s: %s", context->name, reason);
}

void qrt_stand_in_copy(const char *direction, void *to, const void *from, size_t size)
{
	int64_t start = qrt_trace_begin();

	memcpy(to, from, size);
	qrt_trace_end_copy(start, direction, size);
}

void qrt_stand_in_count(struct qrt_context *context, size_t size)
{
	context->copies++;
	context->copied_bytes += size;
}
