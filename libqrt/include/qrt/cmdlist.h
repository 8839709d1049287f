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

/* Several threads may submit a list at once, but none may change it meanwhile. */
QRT_API enum qrt_status qrt_cmdlist_create(struct qrt_context *context, struct qrt_cmdlist **list);
QRT_API void qrt_cmdlist_release(struct qrt_cmdlist *list);

/* Gives the slot by which commands name @buffer; the same one each time. */
QRT_API enum qrt_status qrt_cmdlist_bind(struct qrt_cmdlist *list, struct qrt_buffer *buffer,
					 uint16_t *slot);

/* Checks @cmd and records a copy. If it is refused, the list is unchanged. */
QRT_API enum qrt_status qrt_cmdlist_append(struct qrt_cmdlist *list, const struct qnpu_cmd *cmd);

/*
 * Queues the list as it is now. A context's jobs and operations run in the order of their
 * submission. Until the job has ended, leave alone what it writes, and do not change what it reads.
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
 * Waits up to @timeout_ns, and gives QRT_ERR_TIMEOUT if the job has not ended by then. Otherwise
 * it fills in @result, unless that is NULL, and fails if the job did. It may be repeated.
 */
QRT_API enum qrt_status qrt_job_wait(struct qrt_job *job, int64_t timeout_ns,
				     struct qrt_job_result *result);

/* A new descriptor, close-on-exec, that poll() reports readable once the job has ended. */
QRT_API enum qrt_status qrt_job_get_fd(struct qrt_job *job, int *fd);

/* Waits for the job first, if it has not ended. */
QRT_API void qrt_job_release(struct qrt_job *job);

#endif /* QRT_CMDLIST_H */
