/* SPDX-License-Identifier: MIT */
/* How jobs, their commands and the waits for them appear in $QRT_TRACE. */
#ifndef QRT_DEVICE_JOB_TRACE_H
#define QRT_DEVICE_JOB_TRACE_H

#include "core/trace.h"
#include "device/context.h"

/* qrt_trace_begin(), which also numbers @job. */
int64_t qrt_trace_begin_job(struct qrt_submission *job);

/* For a device that times only whole jobs: marks each command as it is handed over. */
void qrt_trace_mark_commands(const struct qrt_submission *job);

/* Each of these ends the span that began at @start, unless that is 0. */
void qrt_trace_end_job(int64_t start, const char *name, const struct qrt_context *context,
		       const struct qrt_submission *job);
void qrt_trace_end_command(int64_t start, const struct qrt_submission *job, uint32_t index);
void qrt_trace_end_wait(int64_t start, const struct qrt_context *context,
			const struct qrt_submission *job, bool ended);

#endif /* QRT_DEVICE_JOB_TRACE_H */
