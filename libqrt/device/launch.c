// SPDX-License-Identifier: MIT
/* A launch's memory and jobs. */
#include "device/launch.h"

#include <string.h>

#include "core/error.h"
#include "core/trace.h"
#include "core/walk.h"

void qrt_launch_begin(struct qrt_launch *launch, struct qrt_context *context)
{
	memset(launch->events, 0, sizeof(launch->events));
	launch->zero = (struct qrt_matrix){ 0 };
	launch->partial = launch->zero;
	launch->status = qrt_batch_init(&launch->batch, context);
}

static size_t region_count(const struct qrt_launch *launch)
{
	return launch->batch.validator.slot_count;
}

static void release_region(struct qrt_context *context, const struct qrt_region *region,
			   const struct qrt_memory *memory)
{
	if (region->pinned)
		context->backend->forget(context, memory);
	qrt_pool_put(region->block);
}

static void add_region(struct qrt_launch *launch, const struct qrt_region *region,
		       const struct qrt_memory *memory)
{
	size_t slot = region_count(launch);

	if (!launch->status && slot == QRT_LAUNCH_REGIONS)
		launch->status = qrt_fail(QRT_ERR_LIMIT, "an operation uses too many buffers");
	if (!launch->status)
		launch->status = qrt_batch_add_slot(&launch->batch, memory);
	if (launch->status)
		release_region(launch->batch.context, region, memory);
	else
		launch->regions[slot] = *region;
}

/* Copies the elements of @tensor, and none of the gaps, to the same places in @block. */
static enum qrt_status copy_in(const struct qrt_tensor *tensor, struct qrt_span span,
			       const struct qrt_block *block)
{
	struct qrt_tensor from = { .data = tensor->data, .dtype = tensor->dtype }, to;
	int64_t start = qrt_trace_begin();
	enum qrt_status status;

	for (size_t i = 0; i < tensor->rank; i++) {
		if (!tensor->strides[i])
			continue;
		from.shape[from.rank] = tensor->shape[i];
		from.strides[from.rank++] = tensor->strides[i];
	}
	to = from;
	to.data = (char *)block->data + ((char *)tensor->data - span.start);
	status = qrt_copy_elements(&to, &from);
	qrt_trace_end_copy(start, "copy in", span.size);
	return status;
}

/* In order of preference: the memory is the card's already, it can be pinned, or it is copied. */
static enum qrt_status reach(struct qrt_context *context, const struct qrt_tensor *tensor,
			     struct qrt_region *region, struct qrt_memory *memory)
{
	struct qrt_memory found;
	enum qrt_status status;

	if (qrt_context_find_memory(context, region->span, &found) &&
	    (found.writable || !region->written)) {
		*memory = found;
		region->offset = region->span.start - found.span.start;
		return QRT_OK;
	}
	region->pinned = context->backend->pin(context, memory);
	if (region->pinned) {
		context->pins++;
		return QRT_OK;
	}

	status = qrt_stand_in_get(context, region->span.size, &region->block);
	if (status)
		return status;
	*memory = qrt_block_memory(region->block, region->span.size);
	return region->written ? QRT_OK : copy_in(tensor, region->span, region->block);
}

/* A complex tensor is seen as its real parts, each with its imaginary part next to it. */
static struct qrt_matrix tensor_matrix(const struct qrt_tensor *t, unsigned int region)
{
	struct qrt_matrix m = { { t->data, { 0 } }, QNPU_DTYPE_F32, region };
	int64_t scale = t->dtype == QRT_COMPLEX64 ? 2 : 1;

	if (t->dtype == QRT_BFLOAT16)
		m.dtype = QNPU_DTYPE_BF16;
	else if (t->dtype == QRT_SF16)
		m.dtype = QNPU_DTYPE_SF16;
	else if (t->dtype != QRT_FLOAT32 && t->dtype != QRT_COMPLEX64)
		m.dtype = QNPU_DTYPE_NONE;
	for (size_t i = 1; i <= MIN(t->rank, 2); i++)
		m.plane.stride[2 - i] = t->strides[t->rank - i] * scale;
	return m;
}

static struct qrt_matrix add_tensor(struct qrt_launch *launch, const struct qrt_tensor *tensor,
				    bool written)
{
	struct qrt_region region = { .written = written };
	struct qrt_memory memory = { .writable = written };

	if (tensor)
		region.span = qrt_tensor_span(tensor);
	if (launch->status || !tensor || !region.span.size)
		return (struct qrt_matrix){ 0 };

	memory.span = region.span;
	if (launch->batch.context->is_card)
		launch->status = reach(launch->batch.context, tensor, &region, &memory);
	add_region(launch, &region, &memory);
	return tensor_matrix(tensor, region_count(launch) - 1);
}

struct qrt_matrix qrt_launch_read(struct qrt_launch *launch, const struct qrt_tensor *tensor)
{
	return add_tensor(launch, tensor, false);
}

struct qrt_matrix qrt_launch_write(struct qrt_launch *launch, const struct qrt_tensor *tensor)
{
	return add_tensor(launch, tensor, true);
}

struct qrt_matrix qrt_launch_scratch(struct qrt_launch *launch, enum qnpu_dtype dtype, size_t rows,
				     size_t cols)
{
	struct qrt_region region = { 0 };
	struct qrt_memory memory;
	size_t size;

	if (__builtin_mul_overflow(rows, cols, &size) ||
	    __builtin_mul_overflow(size, qnpu_dtype_size(dtype), &size))
		size = SIZE_MAX;
	if (!launch->status)
		launch->status = qrt_pool_get(launch->batch.context->pool, size, &region.block);
	if (launch->status)
		return (struct qrt_matrix){ 0 };

	memory = qrt_block_memory(region.block, MAX(size, 1));
	region.span = memory.span;
	add_region(launch, &region, &memory);
	if (launch->status)
		return (struct qrt_matrix){ 0 };
	return (struct qrt_matrix){ qrt_plane_dense(region.span.start, cols), dtype,
				    region_count(launch) - 1 };
}

enum qrt_status qrt_launch_flush(struct qrt_launch *launch)
{
	struct qrt_context *context = launch->batch.context;
	struct qrt_submission job;

	if (launch->status || !launch->batch.cmd_count)
		return launch->status;

	job = qrt_batch_job(&launch->batch);
	launch->status = qrt_submission_start(context, &job, true);
	if (!launch->status)
		launch->status = qrt_submission_check(context, &job);
	if (!launch->status)
		launch->status = qrt_poll_interrupt();
	for (int i = 0; i < QRT_MAX_EVENTS; i++)
		launch->events[i] += job.result.events[i];
	qrt_batch_clear(&launch->batch);
	return launch->status;
}

enum qrt_status qrt_launch_end(struct qrt_launch *launch)
{
	qrt_launch_flush(launch);
	for (size_t i = 0; i < region_count(launch); i++) {
		const struct qrt_region *region = &launch->regions[i];

		if (!launch->status && region->written && region->block)
			qrt_stand_in_copy("copy out", region->span.start, region->block->data,
					  region->span.size);
		release_region(launch->batch.context, region, &launch->batch.slots[i]);
	}
	qrt_batch_destroy(&launch->batch);
	return launch->status;
}
