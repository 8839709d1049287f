// SPDX-License-Identifier: MIT
#include "device/job_trace.h"

#include <inttypes.h>
#include <qnpu_validate.h>
#include <stdio.h>

#define JOB "\"device\":\"%s\",\"job\":%" PRIu64
#define COMMAND_TEXT_SIZE 128

static const char *describe(char text[COMMAND_TEXT_SIZE], const struct qrt_submission *job,
			    uint32_t index)
{
	const struct qnpu_cmd *cmd = &job->cmds[index];

	snprintf(text, COMMAND_TEXT_SIZE,
		 "\"job\":%" PRIu64 ",\"rows\":%u,\"cols\":%u,\"depth\":%u", job->trace_id,
		 cmd->rows, cmd->cols, cmd->depth);
	return text;
}

int64_t qrt_trace_begin_job(struct qrt_submission *job)
{
	static _Atomic uint64_t last_id;
	int64_t start = qrt_trace_begin();

	job->trace_id = start ? ++last_id : 0;
	return start;
}

void qrt_trace_mark_commands(const struct qrt_submission *job)
{
	char text[COMMAND_TEXT_SIZE];

	for (uint32_t i = 0; job->trace_id && i < job->cmd_count; i++)
		qrt_trace_mark("command", qnpu_cmd_name(&job->cmds[i]), describe(text, job, i));
}

void qrt_trace_end_job(int64_t start, const char *name, const struct qrt_context *context,
		       const struct qrt_submission *job)
{
	qrt_trace_end(start, "job", name, JOB ",\"commands\":%u", context->name, job->trace_id,
		      job->cmd_count);
}

void qrt_trace_end_command(int64_t start, const struct qrt_submission *job, uint32_t index)
{
	char text[COMMAND_TEXT_SIZE];

	qrt_trace_end(start, "command", qnpu_cmd_name(&job->cmds[index]), "%s",
		      describe(text, job, index));
}

void qrt_trace_end_wait(int64_t start, const struct qrt_context *context,
			const struct qrt_submission *job, bool ended)
{
	if (ended)
		qrt_trace_end(start, "wait", "wait", JOB ",\"engine_ns\":%" PRIu64, context->name,
			      job->trace_id, job->result.engine_ns);
	else
		qrt_trace_end(start, "wait", "wait", JOB, context->name, job->trace_id);
}
