// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "device/buffer.h"
#include "device/draft.h"

struct qrt_cmdlist {
	struct qrt_draft draft;
	struct qrt_buffer *buffers[QNPU_REF_MAX_SLOTS];
};

/* A job has its own copy of the list, which may then change or go. */
struct qrt_job {
	struct qrt_context *context;
	struct qrt_submission submission;
	struct qrt_buffer *buffers[QNPU_REF_MAX_SLOTS];
	struct qrt_memory slots[QNPU_REF_MAX_SLOTS];
	struct qnpu_cmd cmds[];
};

enum qrt_status qrt_cmdlist_create(struct qrt_context *context, struct qrt_cmdlist **list)
{
	enum qrt_status status = qrt_context_check(context);
	struct qrt_cmdlist *made;

	if (status)
		return status;
	if (!list)
		return qrt_fail_null("list");
	made = malloc(sizeof(*made));
	if (!made)
		return qrt_fail_memory(sizeof(*made));
	qrt_draft_init(&made->draft, qrt_context_hold(context));
	*list = made;
	return QRT_OK;
}

void qrt_cmdlist_release(struct qrt_cmdlist *list)
{
	if (!list || qrt_context_is_inherited(list->draft.context))
		return;
	for (uint32_t i = 0; i < list->draft.validator.slot_count; i++)
		qrt_buffer_release(list->buffers[i]);
	qrt_draft_destroy(&list->draft);
	qrt_context_drop(list->draft.context);
	free(list);
}

static enum qrt_status check_list(const struct qrt_cmdlist *list)
{
	return list ? qrt_context_check(list->draft.context) : qrt_fail_null("list");
}

enum qrt_status qrt_cmdlist_bind(struct qrt_cmdlist *list, struct qrt_buffer *buffer,
				 uint16_t *slot)
{
	enum qrt_status status = check_list(list);
	uint32_t index = 0;

	if (status)
		return status;
	if (!buffer || !slot)
		return qrt_fail_null(buffer ? "slot" : "buffer");
	if (buffer->context != list->draft.context)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"buffer belongs to another context (on %s) than the list (on %s)",
				buffer->context->name, list->draft.context->name);

	while (index < list->draft.validator.slot_count && list->buffers[index] != buffer)
		index++;
	if (index == list->draft.validator.slot_count) {
		status = qrt_draft_add_slot(&list->draft, &buffer->memory);
		if (status)
			return status;
		list->buffers[index] = qrt_buffer_hold(buffer);
	}
	*slot = index;
	return QRT_OK;
}

enum qrt_status qrt_cmdlist_append(struct qrt_cmdlist *list, const struct qnpu_cmd *cmd)
{
	enum qrt_status status = check_list(list);

	if (status)
		return status;
	return cmd ? qrt_draft_append(&list->draft, cmd) : qrt_fail_null("cmd");
}

static bool writes_slot(const struct qrt_submission *job, uint32_t slot)
{
	for (uint32_t i = 0; i < job->cmd_count; i++)
		if (job->cmds[i].operand[QNPU_OUT].slot == slot)
			return true;
	return false;
}

static enum qrt_status copy_in(struct qrt_job *job, uint32_t slot, struct qrt_block **stand_in)
{
	struct qrt_span span = job->slots[slot].span;
	enum qrt_status status = qrt_pool_get(job->context->pool, span.size, stand_in);

	if (status)
		return status;
	qrt_stand_in_count(job->context, span.size);
	qrt_stand_in_copy("copy in", (*stand_in)->data, span.start, span.size);
	job->slots[slot] = qrt_block_memory(*stand_in, span.size);
	return QRT_OK;
}

/* A job that needs copies is waited for here, so that the next one finds its results in place. */
static enum qrt_status start(struct qrt_job *job)
{
	struct qrt_submission *submission = &job->submission;
	struct qrt_block *stand_ins[QNPU_REF_MAX_SLOTS] = { 0 };
	enum qrt_status status = QRT_OK;

	for (uint32_t i = 0; i < submission->slot_count && !status; i++)
		if (job->buffers[i]->kind == QRT_BUFFER_UNREACHABLE)
			status = copy_in(job, i, &stand_ins[i]);
	if (!status)
		status = qrt_submission_start(job->context, submission, false);

	for (uint32_t i = 0; i < submission->slot_count; i++) {
		struct qrt_span span = job->buffers[i]->memory.span;

		if (stand_ins[i] && !status) {
			job->context->kind->wait(job->context, submission, QRT_NO_DEADLINE);
			if (writes_slot(submission, i))
				qrt_stand_in_copy("copy out", span.start, stand_ins[i]->data,
						  span.size);
		}
		qrt_pool_put(stand_ins[i]);
	}
	return status;
}

static void free_job(struct qrt_job *job)
{
	for (uint32_t i = 0; i < job->submission.slot_count; i++)
		qrt_buffer_release(job->buffers[i]);
	qrt_context_drop(job->context);
	free(job);
}

enum qrt_status qrt_cmdlist_submit(const struct qrt_cmdlist *list, struct qrt_job **job)
{
	enum qrt_status status = check_list(list);
	struct qrt_job *made;
	size_t cmd_bytes;

	if (status)
		return status;
	if (!job)
		return qrt_fail_null("job");
	if (!list->draft.cmd_count)
		return qrt_fail(QRT_ERR_ARGUMENT, "list holds no command");
	cmd_bytes = list->draft.cmd_count * sizeof(*made->cmds);
	made = malloc(sizeof(*made) + cmd_bytes);
	if (!made)
		return qrt_fail_memory(sizeof(*made) + cmd_bytes);

	made->context = qrt_context_hold(list->draft.context);
	made->submission = qrt_draft_job(&list->draft);
	made->submission.cmds = memcpy(made->cmds, made->submission.cmds, cmd_bytes);
	made->submission.slots = made->slots;
	for (uint32_t i = 0; i < made->submission.slot_count; i++) {
		made->buffers[i] = qrt_buffer_hold(list->buffers[i]);
		made->slots[i] = list->draft.slots[i];
	}

	status = start(made);
	if (status)
		free_job(made);
	else
		*job = made;
	return status;
}

static enum qrt_status check_job(const struct qrt_job *job)
{
	return job ? qrt_context_check(job->context) : qrt_fail_null("job");
}

enum qrt_status qrt_job_wait(struct qrt_job *job, int64_t timeout_ns, struct qrt_job_result *result)
{
	enum qrt_status status = check_job(job);
	int64_t deadline;

	if (status)
		return status;
	if (timeout_ns < 0 || __builtin_add_overflow(qrt_now_ns(), timeout_ns, &deadline))
		deadline = QRT_NO_DEADLINE;

	status = job->context->kind->wait(job->context, &job->submission, deadline);
	if (status == QRT_ERR_TIMEOUT)
		return qrt_fail(status, "the job on %s has not ended after %lld ns",
				job->context->name, (long long)timeout_ns);
	if (!status && result)
		status = qrt_struct_write(result, &job->submission.result, sizeof(*result),
					  "result");
	return status ? status : qrt_submission_check(job->context, &job->submission);
}

enum qrt_status qrt_job_get_fd(struct qrt_job *job, int *fd)
{
	enum qrt_status status = check_job(job);

	if (status)
		return status;
	if (!fd)
		return qrt_fail_null("fd");
	return job->context->kind->get_fd(job->context, &job->submission, fd);
}

void qrt_job_release(struct qrt_job *job)
{
	if (!job || qrt_context_is_inherited(job->context))
		return;
	job->context->kind->wait(job->context, &job->submission, QRT_NO_DEADLINE);
	free_job(job);
}
