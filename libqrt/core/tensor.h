/* SPDX-License-Identifier: MIT */
#ifndef QRT_CORE_TENSOR_H
#define QRT_CORE_TENSOR_H

#include <qrt/tensor.h>
#include <stdatomic.h>

#include "core/pool.h"

struct qrt_gpu;

/* What DLPack needs to know of a GPU's memory. */
struct qrt_foreign_memory {
	int32_t device_type, device_id; /* the type is 0 if no other library can reach it */
	_Atomic uint64_t returns; /* how often another library has let go of a tensor in it */
};

/* Inside the library, one that is not on the heap is a borrowed view, and owns nothing. */
struct qrt_tensor {
	void *data;
	enum qrt_dtype dtype;
	enum qrt_place place;
	struct qrt_gpu *gpu; /* these two are set only in QRT_PLACE_GPU */
	struct qrt_foreign_memory *foreign;
	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	int64_t strides[QRT_MAX_RANK];
	bool read_only;
	atomic_uint refs;
	void (*release)(void *owner);
	void *owner;
};

static inline void qrt_tensor_set_gpu(struct qrt_tensor *tensor, struct qrt_gpu *gpu,
				      struct qrt_foreign_memory *memory)
{
	tensor->place = QRT_PLACE_GPU;
	tensor->gpu = gpu;
	tensor->foreign = memory;
}

struct qrt_shape {
	size_t rank;
	int64_t extent[QRT_MAX_RANK];
};

/* The bytes from a tensor's lowest element to the end of its highest. */
struct qrt_span {
	char *start;
	size_t size;
};

struct qrt_span qrt_tensor_span(const struct qrt_tensor *tensor);

static inline bool qrt_spans_overlap(struct qrt_span a, struct qrt_span b)
{
	return a.size && b.size && (uintptr_t)a.start < (uintptr_t)b.start + b.size &&
	       (uintptr_t)b.start < (uintptr_t)a.start + a.size;
}

static inline bool qrt_span_holds(struct qrt_span outer, struct qrt_span inner)
{
	size_t offset = (uintptr_t)inner.start - (uintptr_t)outer.start;

	return offset <= outer.size && inner.size <= outer.size - offset;
}

/* Row-major with no gaps. */
bool qrt_tensor_is_dense(const struct qrt_tensor *tensor);
bool qrt_tensor_has_shape(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape);

enum qrt_status qrt_tensor_alloc(struct qrt_pool *pool, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape, struct qrt_tensor **tensor);

/*
 * Lets a card keep a copy of a tensor from qrt_tensor_alloc(). That ends once a way to write it is
 * handed out, which the second function notes. It takes any tensor.
 */
void qrt_tensor_mark_constant(const struct qrt_tensor *tensor);
void qrt_tensor_note_writer(const struct qrt_tensor *tensor);

/* Fails unless the argument called @name is a tensor of @dtype, in host memory. */
enum qrt_status qrt_tensor_expect(const struct qrt_tensor *tensor, const char *name,
				  enum qrt_dtype dtype);
enum qrt_status qrt_tensor_expect_host(const struct qrt_tensor *tensor, const char *name);

/* Checks a shape, and makes @view a dense borrowed tensor of it, with no data yet. */
enum qrt_status qrt_tensor_describe(struct qrt_tensor *view, enum qrt_dtype dtype, size_t rank,
				    const int64_t *shape);

/* Borrowed views: of all of @tensor, and of dense elements in a shape that has been checked. */
struct qrt_tensor qrt_tensor_borrow(const struct qrt_tensor *tensor);
struct qrt_tensor qrt_tensor_dense_at(void *data, enum qrt_dtype dtype, size_t rank,
				      const int64_t *shape);

/* A shape as Python prints it, for messages; valid to the end of the enclosing block. */
#define QRT_SHAPE_TEXT_SIZE 160
#define qrt_shape_text(rank, shape) qrt_shape_format((char[QRT_SHAPE_TEXT_SIZE]){ 0 }, rank, shape)
const char *qrt_shape_format(char *text, size_t rank, const int64_t *shape);

static inline const char *qrt_tensor_format(char *text, const struct qrt_tensor *tensor)
{
	return qrt_shape_format(text, tensor->rank, tensor->shape);
}

#define qrt_tensor_text(tensor) qrt_tensor_format((char[QRT_SHAPE_TEXT_SIZE]){ 0 }, tensor)

#endif /* QRT_CORE_TENSOR_H */
