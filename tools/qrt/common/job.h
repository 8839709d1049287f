/* SPDX-License-Identifier: MIT */
/* A job of one command, with a buffer for each operand. After a failure, each call does nothing. */
#ifndef QRT_TOOL_JOB_H
#define QRT_TOOL_JOB_H

#include <qnpu_cmd.h>
#include <qnpu_validate.h>
#include <qrt/qrt.h>

struct job {
	enum qrt_status status;
	struct qrt_context *context;
	struct qnpu_cmd cmd; /* may be changed until the first run */
	struct qrt_buffer *buffers[QNPU_ALL_OPERANDS];
	struct qrt_cmdlist *list;
	bool recorded;
	struct qrt_job_result result; /* of the last run */
};

void job_begin(struct job *job, struct qrt_context *context, enum qnpu_opcode opcode, uint32_t rows,
	       uint32_t cols);
void job_end(struct job *job);

/* Makes operand @index a dense matrix of zeros. Returns its memory, or NULL. */
void *job_add(struct job *job, int index, enum qnpu_dtype dtype, size_t rows, size_t cols);
/* The same over the caller's memory. */
void job_add_memory(struct job *job, int index, enum qnpu_dtype dtype, void *data, size_t rows,
		    size_t cols);

/* Submits the job and waits for it. It may be repeated. */
enum qrt_status job_run(struct job *job);

/* Begins the smallest job there is, a FILL of one element with @bits, and returns that element. */
uint16_t *job_begin_tiny(struct job *job, struct qrt_context *context, uint16_t bits);

#endif /* QRT_TOOL_JOB_H */
