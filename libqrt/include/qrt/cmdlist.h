/* SPDX-License-Identifier: MIT */
/*
 * Command lists: work that is recorded once, and submitted any number of times without waiting.
 * <qnpu_cmd.h> defines the commands.
 */
#ifndef QRT_CMDLIST_H
#define QRT_CMDLIST_H

#include <qrt/buffer.h>

struct qnpu_cmd;
struct qrt_cmdlist;
struct qrt_job;

/*
 * Creates an empty command list for @context's device. Several threads may submit a list at once,
 * but none may change it meanwhile.
 */
QRT_API enum qrt_status qrt_cmdlist_create(struct qrt_context *context, struct qrt_cmdlist **list);

/* Releases a command list, and its hold on the buffers that are bound to it. */
QRT_API void qrt_cmdlist_release(struct qrt_cmdlist *list);

/*
 * Gives the slot number by which the list's commands name @buffer. Binding the same buffer again
 * gives the same slot.
 */
QRT_API enum qrt_status qrt_cmdlist_bind(struct qrt_cmdlist *list, struct qrt_buffer *buffer,
					 uint16_t *slot);

/* Checks @cmd, and adds a copy of it to the list. If it is refused, the list is unchanged. */
QRT_API enum qrt_status qrt_cmdlist_append(struct qrt_cmdlist *list, const struct qnpu_cmd *cmd);

/*
 * Queues the list's present commands as one job, and returns without waiting. The caller waits for
 * *@job with qrt_job_wait(), and releases it.
 *
 * A context's jobs and operations run in the order of their submission. Until the job has ended, do
 * not touch what it writes, and do not change what it reads.
 */
QRT_API enum qrt_status qrt_cmdlist_submit(const struct qrt_cmdlist *list, struct qrt_job **job);

struct qrt_job_result {
	size_t size;
	uint64_t fault; /* enum qrt_fault */
	uint64_t engine_ns; /* how long the device worked on it */
	uint64_t events[QRT_MAX_EVENTS]; /* this job's own counts */
};

#define QRT_WAIT_FOREVER (-1)

/*
 * Waits for a job to end. If it has not ended after @timeout_ns, the status is QRT_ERR_TIMEOUT; 0
 * only polls, and QRT_WAIT_FOREVER sets no limit. Otherwise the call fills in @result, unless that
 * is NULL, and fails if the job did. It may be repeated.
 */
QRT_API enum qrt_status qrt_job_wait(struct qrt_job *job, int64_t timeout_ns,
				     struct qrt_job_result *result);

/*
 * Gives a descriptor that poll() reports readable once the job has ended. It is new and
 * close-on-exec, and the caller closes it.
 */
QRT_API enum qrt_status qrt_job_get_fd(struct qrt_job *job, int *fd);

/* Releases a job, after waiting for it to end. */
QRT_API void qrt_job_release(struct qrt_job *job);

#endif /* QRT_CMDLIST_H */
