// SPDX-License-Identifier: MIT
/* Tensors in a GPU's memory, and copies to and from it. */
#include <inttypes.h>

#include "core/error.h"
#include "core/result.h"
#include "core/walk.h"
#include "gpu/launcher.h"

/* Of the GPU's memory, at most this share is kept for reuse. */
#define IDLE_SHARE 8

static struct qrt_gpu *gpu_of(const struct qrt_block *block)
{
	if (block->pool->place == QRT_PLACE_GPU)
		return container_of(block->pool, struct qrt_gpu, pool);
	return container_of(block->pool, struct qrt_gpu, pinned_pool);
}

static enum qrt_status create(struct qrt_block *block)
{
	bool pinned = block->pool->place == QRT_PLACE_HOST;
	struct qrt_gpu *gpu = gpu_of(block);

	/* The pool rounds sizes up, but no tensor is larger than this. */
	return qrt_gpu_call(gpu, alloc, MIN(block->size, gpu->info.largest_tensor), pinned,
			    &block->data);
}

static void destroy(struct qrt_block *block)
{
	struct qrt_gpu *gpu = gpu_of(block);

	if (qrt_gpu_enter(gpu))
		return;
	gpu->launcher->free(gpu, block->data, block->pool->place == QRT_PLACE_HOST);
	qrt_gpu_leave(gpu, QRT_OK);
}

void qrt_gpu_init_pools(struct qrt_gpu *gpu)
{
	static const struct qrt_allocator allocator = { .create = create, .destroy = destroy };

	qrt_pool_init(&gpu->pinned_pool, &allocator);
	qrt_pool_init(&gpu->pool, &allocator);
	gpu->pool.place = QRT_PLACE_GPU;
	gpu->pool.max_idle_bytes = gpu->info.memory / IDLE_SHARE;
}

void qrt_gpu_trim(struct qrt_gpu *gpu)
{
	qrt_pool_shrink(&gpu->pool);
	qrt_pool_shrink(&gpu->pinned_pool);
}

enum qrt_status qrt_gpu_check_size(const struct qrt_gpu *gpu, enum qrt_dtype dtype, size_t rank,
				   const int64_t *shape)
{
	struct qrt_tensor t;
	enum qrt_status status = qrt_tensor_describe(&t, dtype, rank, shape);

	if (status || qrt_tensor_span(&t).size <= gpu->info.largest_tensor)
		return status;
	return qrt_fail(
		QRT_ERR_MEMORY,
		"out of memory: %zu bytes are needed for the shape %s, and a tensor on %s has at most %" PRIu64,
		qrt_tensor_span(&t).size, qrt_tensor_text(&t), gpu->info.name,
		gpu->info.largest_tensor);
}

enum qrt_status qrt_gpu_alloc(struct qrt_gpu *gpu, enum qrt_dtype dtype, size_t rank,
			      const int64_t *shape, struct qrt_tensor **tensor)
{
	enum qrt_status status;

	if (!gpu)
		return qrt_tensor_create(dtype, rank, shape, tensor);
	/* In the child of a fork, the pool's lock may never be free. */
	status = qrt_gpu_enter(gpu) ?:
				      qrt_gpu_leave(gpu, qrt_gpu_check_size(gpu, dtype, rank, shape));
	if (!status)
		status = qrt_tensor_alloc(&gpu->pool, dtype, rank, shape, tensor);
	if (!status)
		qrt_tensor_set_gpu(*tensor, gpu, &gpu->memory);
	return status;
}

/* Both are on one GPU, and have one shape and type. */
static enum qrt_status move_elements(const struct qrt_tensor *dst, const struct qrt_tensor *src)
{
	int64_t size = qrt_dtype_get_size(src->dtype);
	struct qrt_gpu_walk walk = { QRT_KERNEL_MOVE, QRT_FLOAT32, .params.size = size,
				     .data = { dst->data, src->data }, .size = { size, size } };
	struct qrt_axes to, from;

	if (!qrt_tensor_get_count(src))
		return QRT_OK;
	qrt_axes_init(&to);
	qrt_axes_init(&from);
	for (size_t axis = 0; axis < src->rank; axis++) {
		qrt_axes_append(&to, dst->shape[axis], dst->strides[axis]);
		qrt_axes_append(&from, src->shape[axis], src->strides[axis]);
	}
	qrt_gpu_walk_add(&walk, (const struct qrt_axes *[GPU_BUFFERS]){ &to, &from });
	return qrt_gpu_finish(src->gpu, qrt_gpu_walk_run(src->gpu, &walk));
}

/* Hands @made over if @status is QRT_OK, and otherwise drops it. */
static enum qrt_status keep(enum qrt_status status, struct qrt_tensor *made,
			    struct qrt_tensor **result)
{
	if (status)
		qrt_tensor_release(made);
	else
		*result = made;
	return status;
}

enum qrt_status qrt_gpu_copy(const struct qrt_tensor *tensor, struct qrt_tensor **dense)
{
	struct qrt_tensor *copy = NULL;
	enum qrt_status status =
		qrt_gpu_alloc(tensor->gpu, tensor->dtype, tensor->rank, tensor->shape, &copy);

	return keep(status ?: move_elements(copy, tensor), copy, dense);
}

enum qrt_status qrt_gpu_densify(const struct qrt_tensor *tensor, struct qrt_tensor **dense)
{
	if (!tensor->gpu)
		return qrt_tensor_densify(qrt_host_pool(), tensor, dense);
	if (qrt_tensor_is_dense(tensor))
		return keep(QRT_OK, qrt_tensor_retain(tensor), dense);
	return qrt_gpu_copy(tensor, dense);
}

size_t qrt_gpu_copy_size(const struct qrt_tensor *tensor)
{
	return MIN(qrt_tensor_span(tensor).size,
		   qrt_tensor_get_count(tensor) * qrt_dtype_get_size(tensor->dtype));
}

static enum qrt_status copy_bytes(const struct qrt_tensor *dst, struct qrt_gpu *from,
				  struct qrt_span span)
{
	struct qrt_tensor src = qrt_tensor_dense_at(span.start, dst->dtype, 1, dst->shape);

	if (!span.size)
		return QRT_OK;
	if (dst->gpu)
		return qrt_gpu_call(dst->gpu, send, dst->data, span.start, span.size);
	if (from)
		return qrt_gpu_call(from, receive, dst->data, span.start, span.size);
	return qrt_copy_elements(dst, &src);
}

/*
 * Copies between the host and a GPU, or into @gpu's pinned memory. A tensor with no gaps goes as it
 * lies, so a transpose costs nothing and a broadcast is not written out.
 */
static enum qrt_status transfer(struct qrt_gpu *gpu, bool pins, const struct qrt_tensor *tensor,
				struct qrt_tensor **copy)
{
	int64_t size = qrt_dtype_get_size(tensor->dtype), count = qrt_gpu_copy_size(tensor) / size;
	struct qrt_tensor *flat = NULL, *src = NULL;
	enum qrt_status status = gpu ? qrt_gpu_check_size(gpu, tensor->dtype, 1, &count) : QRT_OK;
	struct qrt_span span;

	if (status)
		return status;
	if (qrt_tensor_span(tensor).size == qrt_gpu_copy_size(tensor))
		src = qrt_tensor_retain(tensor);
	else
		status = qrt_gpu_densify(tensor, &src);
	if (status)
		return status;

	span = qrt_tensor_span(src);
	status = pins ? qrt_tensor_alloc(&gpu->pinned_pool, src->dtype, 1, &count, &flat) :
			qrt_gpu_alloc(gpu, src->dtype, 1, &count, &flat);
	if (!status)
		status = copy_bytes(flat, src->gpu, span);
	if (!status)
		status = qrt_tensor_view(flat, ((char *)src->data - span.start) / size, src->rank,
					 src->shape, src->strides, copy);
	qrt_tensor_release(flat);
	qrt_tensor_release(src);
	return status;
}

enum qrt_status qrt_gpu_pin(struct qrt_gpu *gpu, const struct qrt_tensor *tensor,
			    struct qrt_tensor **pinned)
{
	return transfer(gpu, true, tensor, pinned);
}

enum qrt_status qrt_gpu_bring(struct qrt_gpu *gpu, const struct qrt_tensor *tensor,
			      struct qrt_tensor **brought)
{
	struct qrt_tensor *on_host = NULL;
	enum qrt_status status;

	if (tensor->gpu == gpu)
		return keep(QRT_OK, qrt_tensor_retain(tensor), brought);
	if (!tensor->gpu)
		return qrt_tensor_expect_host(tensor, "an input") ?:
			       transfer(gpu, false, tensor, brought);
	status = transfer(NULL, false, tensor, &on_host);
	if (!status)
		status = qrt_gpu_bring(gpu, on_host, brought);
	qrt_tensor_release(on_host);
	return status;
}

enum qrt_status qrt_gpu_deliver(const struct qrt_tensor *result, struct qrt_gpu *home,
				struct qrt_tensor **out)
{
	struct qrt_tensor *near = NULL;
	enum qrt_status status;

	if (!*out)
		return qrt_gpu_bring(home, result, out);
	qrt_tensor_note_writer(*out);
	status = qrt_gpu_bring((*out)->gpu, result, &near);
	if (!status)
		status = (*out)->gpu ? move_elements(*out, near) : qrt_copy_elements(*out, near);
	qrt_tensor_release(near);
	return status;
}
