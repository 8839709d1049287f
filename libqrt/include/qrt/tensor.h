/* SPDX-License-Identifier: MIT */
/*
 * Tensors: a data type, a shape and strides over some memory.
 *
 * A call that computes a tensor takes `struct qrt_tensor **out`. If *out is NULL it receives a new
 * tensor, dense, row-major and page-aligned, which the caller releases. Otherwise the result is
 * written into *out, which must have the result's type and shape; it may have any strides, and
 * may overlap the inputs.
 */
#ifndef QRT_TENSOR_H
#define QRT_TENSOR_H

#include <qrt/dtype.h>
#include <stdbool.h>
#include <stdint.h>

#define QRT_MAX_RANK 32

struct qrt_tensor;

/*
 * Creates a dense, row-major tensor in pooled host memory. Its elements are not initialised. @rank
 * is at most QRT_MAX_RANK.
 */
QRT_API enum qrt_status qrt_tensor_create(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
					  struct qrt_tensor **tensor);

#define QRT_TENSOR_READ_ONLY (1u << 0)

struct qrt_wrap_options {
	size_t size;
	/* In elements; any may be negative or zero. Default: dense and row-major. */
	const int64_t *strides;
	uint64_t flags; /* QRT_TENSOR_* */
	/* Called once, on any thread, when the memory is no longer used; never if wrapping fails. */
	void (*release)(void *owner);
	void *owner;
};

/*
 * Creates a tensor over the caller's memory, with no copy. @data must be aligned for @dtype.
 * @options may be NULL.
 */
QRT_API enum qrt_status qrt_tensor_wrap(void *data, enum qrt_dtype dtype, size_t rank,
					const int64_t *shape,
					const struct qrt_wrap_options *options,
					struct qrt_tensor **tensor);

/*
 * Creates a slice, a transpose or a reshape of a tensor, with no copy. The view keeps @base's
 * memory alive. @offset and @strides (NULL for dense) count elements, and the view must lie between
 * the lowest and the highest element of @base.
 */
QRT_API enum qrt_status qrt_tensor_view(const struct qrt_tensor *base, int64_t offset, size_t rank,
					const int64_t *shape, const int64_t *strides,
					struct qrt_tensor **view);

/* Copies a tensor's elements into *@out, or into a new tensor if that is NULL. */
QRT_API enum qrt_status qrt_tensor_copy(const struct qrt_tensor *src, struct qrt_tensor **out);

/* Adds a reference to a tensor, and returns it. Each reference needs a qrt_tensor_release(). */
QRT_API struct qrt_tensor *qrt_tensor_retain(const struct qrt_tensor *tensor);

/* Drops a reference to a tensor. The last one frees it. */
QRT_API void qrt_tensor_release(struct qrt_tensor *tensor);

/* Returns the type of the tensor's elements. */
QRT_API enum qrt_dtype qrt_tensor_get_dtype(const struct qrt_tensor *tensor);

/* Returns the tensor's number of axes. */
QRT_API size_t qrt_tensor_get_rank(const struct qrt_tensor *tensor);

/* Returns the length of each axis. The array belongs to the tensor. */
QRT_API const int64_t *qrt_tensor_get_shape(const struct qrt_tensor *tensor);

/* Returns the stride of each axis, in elements. The array belongs to the tensor. */
QRT_API const int64_t *qrt_tensor_get_strides(const struct qrt_tensor *tensor);

/* Returns the tensor's number of elements. */
QRT_API size_t qrt_tensor_get_count(const struct qrt_tensor *tensor);

/* Returns the address of the element whose indices are all 0. */
QRT_API void *qrt_tensor_get_data(const struct qrt_tensor *tensor);

/* Tells whether the tensor's elements must not be written. */
QRT_API bool qrt_tensor_is_read_only(const struct qrt_tensor *tensor);

/*
 * Returns the host pool's idle memory to the system. Without this call, a pool keeps up to 1 GiB
 * for reuse, or an eighth of the machine's memory if that is less.
 */
QRT_API void qrt_pool_trim(void);

#endif /* QRT_TENSOR_H */
