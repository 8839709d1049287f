// SPDX-License-Identifier: MIT
#include "job.h"

#include <qnpu_validate.h>

void job_begin(struct job *job, struct qrt_context *context, enum qnpu_opcode opcode, uint32_t rows,
	       uint32_t cols)
{
	*job = (struct job){
		.context = context,
		.cmd = { .opcode = opcode, .rows = rows, .cols = cols },
	};
	if (opcode == QNPU_OP_MATVEC)
		job->cmd.param.matvec.scale = QNPU_SCALE_ONE;
	job->status = qrt_cmdlist_create(context, &job->list);
}

void job_end(struct job *job)
{
	qrt_cmdlist_release(job->list);
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		qrt_buffer_release(job->buffers[i]);
}

static void bind_operand(struct job *job, int index, enum qnpu_dtype dtype, size_t cols)
{
	/* A buffer past the fourth only gets its slot. */
	struct qnpu_operand unused;
	struct qnpu_operand *operand = index < QNPU_MAX_OPERANDS ? &job->cmd.operand[index] :
								   &unused;

	*operand = (struct qnpu_operand){ .dtype = dtype, .stride = { (int64_t)cols, 1 } };
	if (!job->status)
		job->status = qrt_cmdlist_bind(job->list, job->buffers[index], &operand->slot);
}

void *job_add(struct job *job, int index, enum qnpu_dtype dtype, size_t rows, size_t cols)
{
	if (!job->status)
		job->status = qrt_buffer_create(job->context, rows * cols * qnpu_dtype_size(dtype),
						&job->buffers[index]);
	bind_operand(job, index, dtype, cols);
	return job->status ? NULL : qrt_buffer_get_data(job->buffers[index]);
}

void job_add_memory(struct job *job, int index, enum qnpu_dtype dtype, void *data, size_t rows,
		    size_t cols)
{
	if (!job->status)
		job->status = qrt_buffer_register(job->context, data,
						  rows * cols * qnpu_dtype_size(dtype), 0,
						  &job->buffers[index]);
	bind_operand(job, index, dtype, cols);
}

enum qrt_status job_run(struct job *job)
{
	struct qrt_job *running = NULL;

	job->result = (struct qrt_job_result){ .size = sizeof(job->result) };
	if (!job->status && !job->recorded)
		job->status = qrt_cmdlist_append(job->list, &job->cmd);
	job->recorded = true;
	if (!job->status)
		job->status = qrt_cmdlist_submit(job->list, &running);
	if (!job->status)
		job->status = qrt_job_wait(running, QRT_WAIT_FOREVER, &job->result);
	qrt_job_release(running);
	return job->status;
}

uint16_t *job_begin_tiny(struct job *job, struct qrt_context *context, uint16_t bits)
{
	job_begin(job, context, QNPU_OP_FILL, 1, 1);
	job->cmd.param.fill.bits = bits;
	return job_add(job, QNPU_OUT, QNPU_DTYPE_BF16, 1, 1);
}
