// SPDX-License-Identifier: MIT
#include "core/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"

/* Leaves room to add two sizes, or to widen an element, without another check. */
#define MAX_BYTES (PTRDIFF_MAX / 32)

const char *qrt_shape_format(char *text, size_t rank, const int64_t *shape)
{
	const size_t longest_entry = sizeof(", -9223372036854775808, ...)");
	size_t length = sprintf(text, "(");

	for (size_t i = 0; i < rank; i++) {
		if (length + longest_entry > QRT_SHAPE_TEXT_SIZE) {
			length += sprintf(text + length, ", ...");
			break;
		}
		length += sprintf(text + length, "%s%" PRId64, i ? ", " : "", shape[i]);
	}
	sprintf(text + length, rank == 1 ? ",)" : ")");
	return text;
}

static enum qrt_status set_shape(struct qrt_tensor *t, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape)
{
	int64_t size = qrt_dtype_get_size(dtype), stride = 1;

	if (!size)
		return qrt_fail(QRT_ERR_DTYPE, "dtype is %d, which is no enum qrt_dtype", dtype);
	if (rank > QRT_MAX_RANK)
		return qrt_fail(QRT_ERR_LIMIT, "rank is %zu; it must be at most %d", rank,
				QRT_MAX_RANK);
	if (rank && !shape)
		return qrt_fail_null("shape");

	for (size_t i = rank; i--;) {
		if (shape[i] < 0)
			return qrt_fail(QRT_ERR_SHAPE, "shape %s has a negative size",
					qrt_shape_text(rank, shape));
		t->shape[i] = shape[i];
		t->strides[i] = stride;
		if (__builtin_mul_overflow(stride, MAX(shape[i], 1), &stride) ||
		    stride > MAX_BYTES / size)
			return qrt_fail(QRT_ERR_LIMIT, "shape %s is too large for any memory",
					qrt_shape_text(rank, shape));
	}
	t->dtype = dtype;
	t->rank = rank;
	return QRT_OK;
}

enum qrt_status qrt_tensor_describe(struct qrt_tensor *view, enum qrt_dtype dtype, size_t rank,
				    const int64_t *shape)
{
	*view = (struct qrt_tensor){ 0 };
	return set_shape(view, dtype, rank, shape);
}

/* A stride that is never used keeps its dense value, so later arithmetic on it cannot overflow. */
static enum qrt_status set_strides(struct qrt_tensor *t, const int64_t *strides)
{
	int64_t room = MAX_BYTES / qrt_dtype_get_size(t->dtype);

	if (!strides || !qrt_tensor_get_count(t))
		return QRT_OK;
	for (size_t i = 0; i < t->rank; i++) {
		int64_t limit;

		if (t->shape[i] == 1)
			continue;
		limit = room / (t->shape[i] - 1);
		if (strides[i] > limit || strides[i] < -limit)
			return qrt_fail(QRT_ERR_LIMIT, "strides %s reach beyond any memory",
					qrt_shape_text(t->rank, strides));
		room -= llabs(strides[i]) * (t->shape[i] - 1);
		t->strides[i] = strides[i];
	}
	return QRT_OK;
}

/* A tensor with no memory yet. */
static enum qrt_status describe(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
				const int64_t *strides, struct qrt_tensor **described)
{
	struct qrt_tensor *t = malloc(sizeof(*t));
	enum qrt_status status;

	if (!t)
		return qrt_fail_memory(sizeof(*t));
	status = set_shape(t, dtype, rank, shape);
	if (!status)
		status = set_strides(t, strides);
	if (status) {
		free(t);
		return status;
	}
	atomic_init(&t->refs, 1);
	t->place = QRT_PLACE_HOST;
	t->gpu = NULL;
	t->foreign = NULL;
	t->read_only = false;
	*described = t;
	return QRT_OK;
}

static void put_block(void *block)
{
	qrt_pool_put(block);
}

enum qrt_status qrt_tensor_alloc(struct qrt_pool *pool, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape, struct qrt_tensor **tensor)
{
	struct qrt_block *block;
	struct qrt_tensor *t;
	enum qrt_status status = describe(dtype, rank, shape, NULL, &t);

	if (status)
		return status;
	status = qrt_pool_get(pool, qrt_tensor_get_count(t) * qrt_dtype_get_size(dtype), &block);
	if (status) {
		free(t);
		return status;
	}
	t->data = block->data;
	t->place = pool->place;
	t->release = put_block;
	t->owner = block;
	*tensor = t;
	return QRT_OK;
}

enum qrt_status qrt_tensor_create(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
				  struct qrt_tensor **tensor)
{
	if (!tensor)
		return qrt_fail_null("tensor");
	return qrt_tensor_alloc(qrt_host_pool(), dtype, rank, shape, tensor);
}

static enum qrt_status check_data(const void *data, enum qrt_dtype dtype)
{
	bool is_complex = dtype == QRT_COMPLEX64 || dtype == QRT_COMPLEX128;
	size_t alignment = qrt_dtype_get_size(dtype) / (is_complex ? 2 : 1);

	if (!data)
		return qrt_fail_null("data");
	if ((uintptr_t)data & (alignment - 1))
		return qrt_fail(QRT_ERR_ARGUMENT, "data is at %p, but %s needs %zu-byte alignment",
				data, qrt_dtype_get_name(dtype), alignment);
	return QRT_OK;
}

enum qrt_status qrt_tensor_wrap(void *data, enum qrt_dtype dtype, size_t rank, const int64_t *shape,
				const struct qrt_wrap_options *options, struct qrt_tensor **tensor)
{
	struct qrt_wrap_options opt;
	struct qrt_tensor *t;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");

	if (status)
		return status;
	if (!tensor)
		return qrt_fail_null("tensor");
	if (opt.flags & ~(uint64_t)QRT_TENSOR_READ_ONLY)
		return qrt_fail(QRT_ERR_ARGUMENT, "options->flags has unknown bits: %#" PRIx64,
				opt.flags);
	status = describe(dtype, rank, shape, opt.strides, &t);
	if (status)
		return status;
	if (qrt_tensor_get_count(t) && check_data(data, dtype)) {
		free(t);
		return QRT_ERR_ARGUMENT;
	}
	t->data = data;
	t->read_only = opt.flags & QRT_TENSOR_READ_ONLY;
	t->release = opt.release;
	t->owner = opt.owner;
	*tensor = t;
	return QRT_OK;
}

/* How many elements lie below and above element 0, in a tensor that has any. */
static void find_reach(const struct qrt_tensor *t, int64_t *below, int64_t *above)
{
	*below = 0;
	*above = 0;
	for (size_t i = 0; i < t->rank; i++)
		*(t->strides[i] < 0 ? below : above) += llabs(t->strides[i]) * (t->shape[i] - 1);
}

static bool view_fits(const struct qrt_tensor *base, const struct qrt_tensor *view, int64_t offset)
{
	int64_t base_below, base_above, below, above;

	if (!qrt_tensor_get_count(base))
		return false;
	find_reach(base, &base_below, &base_above);
	find_reach(view, &below, &above);
	return offset >= below - base_below && offset <= base_above - above;
}

static void release_base(void *base)
{
	qrt_tensor_release(base);
}

enum qrt_status qrt_tensor_view(const struct qrt_tensor *base, int64_t offset, size_t rank,
				const int64_t *shape, const int64_t *strides,
				struct qrt_tensor **view)
{
	enum qrt_status status;
	struct qrt_tensor *t;

	if (!base || !view)
		return qrt_fail_null(base ? "view" : "base");
	status = describe(base->dtype, rank, shape, strides, &t);
	if (status)
		return status;

	t->data = base->data;
	if (qrt_tensor_get_count(t)) {
		if (!view_fits(base, t, offset)) {
			qrt_error_set("a view %s with strides %s at offset %" PRId64
				      " leaves its base %s",
				      qrt_tensor_text(t), qrt_shape_text(rank, t->strides), offset,
				      qrt_tensor_text(base));
			free(t);
			return QRT_ERR_SHAPE;
		}
		t->data = (char *)base->data + offset * (int64_t)qrt_dtype_get_size(base->dtype);
	}
	t->place = base->place;
	t->gpu = base->gpu;
	t->foreign = base->foreign;
	t->read_only = base->read_only;
	t->release = release_base;
	/* Views of views would otherwise form a chain as long as the program likes. */
	t->owner = qrt_tensor_retain(base->release == release_base ? base->owner : base);
	*view = t;
	return QRT_OK;
}

struct qrt_tensor *qrt_tensor_retain(const struct qrt_tensor *tensor)
{
	struct qrt_tensor *shared = (struct qrt_tensor *)tensor;

	if (shared)
		shared->refs++;
	return shared;
}

void qrt_tensor_release(struct qrt_tensor *tensor)
{
	if (!tensor || --tensor->refs)
		return;
	if (tensor->release)
		tensor->release(tensor->owner);
	free(tensor);
}

enum qrt_dtype qrt_tensor_get_dtype(const struct qrt_tensor *tensor)
{
	return tensor->dtype;
}

size_t qrt_tensor_get_rank(const struct qrt_tensor *tensor)
{
	return tensor->rank;
}

const int64_t *qrt_tensor_get_shape(const struct qrt_tensor *tensor)
{
	return tensor->shape;
}

const int64_t *qrt_tensor_get_strides(const struct qrt_tensor *tensor)
{
	return tensor->strides;
}

size_t qrt_tensor_get_count(const struct qrt_tensor *tensor)
{
	size_t count = 1;

	for (size_t i = 0; i < tensor->rank; i++)
		count *= tensor->shape[i];
	return count;
}

void qrt_tensor_mark_constant(const struct qrt_tensor *tensor)
{
	((struct qrt_block *)tensor->owner)->constant_size = qrt_tensor_span(tensor).size;
}

void qrt_tensor_note_writer(const struct qrt_tensor *tensor)
{
	const struct qrt_tensor *base = tensor->release == release_base ? tensor->owner : tensor;
	struct qrt_block *block = base->release == put_block ? base->owner : NULL;

	if (block && !tensor->read_only && block->constant_size)
		block->constant_size = 0;
}

void *qrt_tensor_get_data(const struct qrt_tensor *tensor)
{
	qrt_tensor_note_writer(tensor);
	return tensor->data;
}

bool qrt_tensor_is_read_only(const struct qrt_tensor *tensor)
{
	return tensor->read_only;
}

struct qrt_span qrt_tensor_span(const struct qrt_tensor *tensor)
{
	int64_t size = qrt_dtype_get_size(tensor->dtype), below, above;

	if (!qrt_tensor_get_count(tensor))
		return (struct qrt_span){ tensor->data, 0 };
	find_reach(tensor, &below, &above);
	/* One that is only described has no data yet. */
	return (struct qrt_span){ below ? (char *)tensor->data - below * size : tensor->data,
				  (below + above + 1) * size };
}

bool qrt_tensor_is_dense(const struct qrt_tensor *tensor)
{
	int64_t stride = 1;

	for (size_t i = tensor->rank; i--;) {
		if (tensor->shape[i] > 1 && tensor->strides[i] != stride)
			return !qrt_tensor_get_count(tensor);
		stride *= tensor->shape[i];
	}
	return true;
}

bool qrt_tensor_has_shape(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape)
{
	return tensor->rank == rank &&
	       (!rank || !memcmp(tensor->shape, shape, rank * sizeof(*shape)));
}

enum qrt_status qrt_tensor_expect(const struct qrt_tensor *tensor, const char *name,
				  enum qrt_dtype dtype)
{
	if (!tensor)
		return qrt_fail_null(name);
	if (tensor->dtype != dtype)
		return qrt_fail(QRT_ERR_DTYPE, "%s must be of dtype %s but is %s", name,
				qrt_dtype_get_name(dtype), qrt_dtype_get_name(tensor->dtype));
	return qrt_tensor_expect_host(tensor, name);
}

enum qrt_status qrt_tensor_expect_host(const struct qrt_tensor *tensor, const char *name)
{
	if (tensor->place == QRT_PLACE_HOST)
		return QRT_OK;
	return qrt_fail(QRT_ERR_UNSUPPORTED, "%s is in %s, which this operation cannot reach", name,
			tensor->place == QRT_PLACE_CARD ? "a card's own memory" : "a GPU's memory");
}

struct qrt_tensor qrt_tensor_borrow(const struct qrt_tensor *tensor)
{
	struct qrt_tensor view = { 0 };

	/* The count of references is left out, since other threads may be changing it. */
	return *(struct qrt_tensor *)memcpy(&view, tensor, offsetof(struct qrt_tensor, refs));
}

struct qrt_tensor qrt_tensor_dense_at(void *data, enum qrt_dtype dtype, size_t rank,
				      const int64_t *shape)
{
	struct qrt_tensor view = { .data = data, .dtype = dtype, .rank = rank };
	int64_t stride = 1;

	for (size_t i = rank; i--; stride *= MAX(shape[i], 1)) {
		view.shape[i] = shape[i];
		view.strides[i] = stride;
	}
	return view;
}
