/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM qnpu

#if !defined(QNPU_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define QNPU_TRACE_H

#include <linux/tracepoint.h>

#include "qnpu_job.h"

/* clang-format off */
DECLARE_EVENT_CLASS(qnpu_job,
	TP_PROTO(const struct qnpu_job *job),
	TP_ARGS(job),
	TP_STRUCT__entry(__field(int, minor)
			 __field(u32, commands)
			 __field(u64, client)
			 __field(u64, seqno)),
	TP_fast_assign(__entry->minor = job->context->qdev->drm.accel->index;
		       __entry->commands = job->command_count;
		       __entry->client = job->context->client_id;
		       __entry->seqno = job->seqno;),
	TP_printk("accel=%d client=%llu seqno=%llu commands=%u",
		  __entry->minor, __entry->client, __entry->seqno, __entry->commands)
);

DEFINE_EVENT(qnpu_job, qnpu_job_submit, TP_PROTO(const struct qnpu_job *job), TP_ARGS(job));
DEFINE_EVENT(qnpu_job, qnpu_job_start, TP_PROTO(const struct qnpu_job *job), TP_ARGS(job));

TRACE_EVENT(qnpu_job_finish,
	TP_PROTO(const struct qnpu_job *job, const struct qnpu_outcome *outcome),
	TP_ARGS(job, outcome),
	TP_STRUCT__entry(__field(int, minor)
			 __field(u32, result)
			 __field(u64, client)
			 __field(u64, seqno)
			 __field(u64, engine_ns)),
	TP_fast_assign(__entry->minor = job->context->qdev->drm.accel->index;
		       __entry->result = outcome->result;
		       __entry->client = job->context->client_id;
		       __entry->seqno = job->seqno;
		       __entry->engine_ns = outcome->engine_ns;),
	TP_printk("accel=%d client=%llu seqno=%llu result=%u engine_ns=%llu",
		  __entry->minor, __entry->client, __entry->seqno, __entry->result,
		  __entry->engine_ns)
);

TRACE_EVENT(qnpu_reset,
	TP_PROTO(const struct qnpu_device *qdev, u32 reason),
	TP_ARGS(qdev, reason),
	TP_STRUCT__entry(__field(int, minor)
			 __field(u32, reason)),
	TP_fast_assign(__entry->minor = qdev->drm.accel->index;
		       __entry->reason = reason;),
	TP_printk("accel=%d reason=%u", __entry->minor, __entry->reason)
);

/* clang-format on */

#endif /* QNPU_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE qnpu_trace
#include <trace/define_trace.h>
