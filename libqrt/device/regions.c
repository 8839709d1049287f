// SPDX-License-Identifier: MIT
/* A recording's memory: how the device reaches each tensor, and scratch memory. */
#include <stdlib.h>

#include "core/error.h"
#include "core/trace.h"
#include "core/walk.h"
#include "device/recording.h"

/* A step that copies a tensor to its stand-in. */
struct transfer {
	struct qrt_context *context;
	const struct qrt_region *region;
	struct qrt_tensor tensor;
};

static struct qrt_region *add_region(struct qrt_recording *rec, struct qrt_memory memory)
{
	struct qrt_region *region = malloc(sizeof(*region));

	if (!region) {
		rec->status = qrt_fail_memory(sizeof(*region));
		return NULL;
	}
	*region = (struct qrt_region){ .span = memory.span, .memory = memory, .slot = -1 };
	SLIST_INSERT_HEAD(&rec->regions, region, link);
	return region;
}

static void free_region(struct qrt_recording *rec, struct qrt_region *region, bool has_handle)
{
	/* After a fork, the handle is the parent's. */
	if (has_handle && !qrt_context_is_inherited(rec->context))
		rec->context->kind->forget(rec->context, &region->memory);
	qrt_pool_put(region->block);
	free(region);
}

void qrt_recording_forget(struct qrt_recording *rec, struct qrt_span span)
{
	for (struct qrt_region **link = &SLIST_FIRST(&rec->regions), *region; (region = *link);) {
		if (!qrt_span_holds(span, region->span)) {
			link = &SLIST_NEXT(region, link);
			continue;
		}
		*link = SLIST_NEXT(region, link);
		if (region->on_card && region->on_card != region)
			free_region(rec, region->on_card, true);
		free_region(rec, region, region->kind == QRT_REGION_PINNED);
	}
}

/* A pin or a stand-in agrees with the memory behind it only between jobs. */
static bool is_indirect(const struct qrt_region *region)
{
	return region->kind == QRT_REGION_PINNED || region->kind == QRT_REGION_STAND_IN;
}

/* A refusal is final, so that what was written in one place is never looked for in the other. */
static struct qrt_region *move_to_card(struct qrt_recording *rec, struct qrt_region *region)
{
	struct qrt_memory memory = { .span.size = region->span.size, .writable = true };
	struct qrt_region *moved = malloc(sizeof(*moved));

	if (!moved || !rec->context->kind->create_on_card(rec->context, &memory)) {
		free(moved);
		return region;
	}
	*moved = (struct qrt_region){ .memory = memory, .slot = -1 };
	return moved;
}

struct qrt_region *qrt_region_place(struct qrt_recording *rec, struct qrt_region *region,
				    const struct qnpu_operand *operand)
{
	/* Each use of such memory has a region of its own, and would get its own place on the card. */
	if (is_indirect(region))
		return region;
	if (region->kind != QRT_REGION_SCRATCH && region->kind != QRT_REGION_SPARE &&
	    !rec->placement->holds(rec->placement->arg, region->span.start + operand->offset))
		return region;
	if (!region->on_card)
		region->on_card = move_to_card(rec, region);
	return region->on_card;
}

/* Copies the elements of the tensor, and none of the gaps, to the same places in the stand-in. */
static enum qrt_status copy_in(void *arg)
{
	const struct transfer *t = arg;
	struct qrt_tensor from = { .data = t->tensor.data, .dtype = t->tensor.dtype }, to;
	struct qrt_span span = t->region->span;
	int64_t start = qrt_trace_begin();
	enum qrt_status status;

	for (size_t i = 0; i < t->tensor.rank; i++) {
		if (!t->tensor.strides[i])
			continue;
		from.shape[from.rank] = t->tensor.shape[i];
		from.strides[from.rank++] = t->tensor.strides[i];
	}
	to = from;
	to.data = t->region->memory.span.start + ((char *)from.data - span.start);
	status = qrt_copy_elements(&to, &from);
	qrt_stand_in_count(t->context, span.size);
	qrt_trace_end_copy(start, "copy in", span.size);
	return status;
}

void qrt_regions_copy_out(struct qrt_recording *rec)
{
	struct qrt_region *region;

	SLIST_FOREACH(region, &rec->regions, link) {
		if (!region->dirty)
			continue;
		qrt_stand_in_count(rec->context, region->span.size);
		qrt_stand_in_copy("copy out", region->span.start, region->memory.span.start,
				  region->span.size);
		region->dirty = false;
	}
}

/* Finishes the work of any other region that @wanted, reached through @later, would conflict with. */
static void finish_users(struct qrt_recording *rec, const struct qrt_region *later,
			 const struct qrt_memory *wanted)
{
	const struct qrt_region *region;

	rec->has_indirect |= is_indirect(later);
	if (!rec->has_indirect)
		return;
	SLIST_FOREACH(region, &rec->regions, link)
		if (region->busy && (is_indirect(region) || is_indirect(later)) &&
		    (region->memory.writable || wanted->writable) &&
		    qrt_spans_overlap(region->span, wanted->span))
			qrt_recording_settle(rec);
}

/* In order of preference: the device reaches the memory already, it is pinned, or it is copied. */
static struct qrt_region *reach(struct qrt_recording *rec, struct qrt_memory wanted)
{
	struct qrt_context *context = rec->context;
	struct qrt_region *region = add_region(rec, wanted);

	if (!region)
		return NULL;
	if (context->kind->find(context, &region->memory)) {
		region->span = region->memory.span;
	} else if (context->kind->pin(context, &region->memory)) {
		region->kind = QRT_REGION_PINNED;
		context->pins++;
	} else {
		region->kind = QRT_REGION_STAND_IN;
		rec->status = qrt_pool_get(context->pool, wanted.span.size, &region->block);
		if (rec->status)
			return NULL;
		region->memory = qrt_block_memory(region->block, wanted.span.size);
		region->memory.writable = wanted.writable;
	}
	return region;
}

/* An earlier region that holds @wanted at a whole number of elements from its start. */
static struct qrt_region *find_region(struct qrt_recording *rec, const struct qrt_memory *wanted,
				      size_t element_size)
{
	struct qrt_region **at = &SLIST_FIRST(&rec->regions), *region;

	for (; (region = *at); at = &SLIST_NEXT(region, link)) {
		if (is_indirect(region) || !qrt_memory_serves(&region->memory, wanted) ||
		    (size_t)(wanted->span.start - region->span.start) % element_size)
			continue;
		/* A model has hundreds of regions, and asks for the same few again and again. */
		*at = SLIST_NEXT(region, link);
		SLIST_INSERT_HEAD(&rec->regions, region, link);
		break;
	}
	return region;
}

/* A complex tensor is seen as its real parts, each with its imaginary part next to it. */
static struct qrt_matrix tensor_matrix(const struct qrt_tensor *t, struct qrt_region *region)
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

static struct qrt_matrix add_tensor(struct qrt_recording *rec, const struct qrt_tensor *tensor,
				    bool written)
{
	struct qrt_memory wanted = { .writable = written };
	struct qrt_region *region;

	if (tensor)
		wanted.span = qrt_tensor_span(tensor);
	if (rec->status || !tensor || !wanted.span.size)
		return (struct qrt_matrix){ 0 };
	region = find_region(rec, &wanted, qrt_dtype_get_size(tensor->dtype));
	if (!region)
		region = reach(rec, wanted);
	if (!region)
		return (struct qrt_matrix){ 0 };

	finish_users(rec, region, &wanted);
	if (region->kind == QRT_REGION_STAND_IN && !written) {
		struct transfer in = { rec->context, region, qrt_tensor_borrow(tensor) };

		qrt_recording_add_step(rec, copy_in, &in, sizeof(in));
	}
	return tensor_matrix(tensor, region);
}

struct qrt_matrix qrt_record_read(struct qrt_recording *rec, const struct qrt_tensor *tensor)
{
	return add_tensor(rec, tensor, false);
}

struct qrt_matrix qrt_record_write(struct qrt_recording *rec, const struct qrt_tensor *tensor)
{
	return add_tensor(rec, tensor, true);
}

static struct qrt_region *allocate(struct qrt_recording *rec, size_t size)
{
	struct qrt_region *region = rec->status ? NULL : add_region(rec, (struct qrt_memory){ 0 });

	if (region)
		rec->status = qrt_pool_get(rec->context->pool, size, &region->block);
	if (!region || rec->status)
		return NULL;
	region->memory = qrt_block_memory(region->block, MAX(size, 1));
	region->span = region->memory.span;
	return region;
}

static struct qrt_matrix dense_matrix(struct qrt_region *region, enum qnpu_dtype dtype, size_t cols)
{
	if (!region)
		return (struct qrt_matrix){ 0 };
	return (struct qrt_matrix){ qrt_plane_dense(region->span.start, cols), dtype, region };
}

struct qrt_matrix qrt_record_lasting(struct qrt_recording *rec, enum qnpu_dtype dtype, size_t count)
{
	return dense_matrix(allocate(rec, count * qnpu_dtype_size(dtype)), dtype, count);
}

/* The smallest spare region that is large enough, or else a new one. */
static struct qrt_region *take_scratch(struct qrt_recording *rec, size_t count, size_t element_size)
{
	struct qrt_region *region, *best = NULL;
	size_t size;

	if (__builtin_mul_overflow(count, element_size, &size))
		size = SIZE_MAX;
	SLIST_FOREACH(region, &rec->regions, link)
		if (region->kind == QRT_REGION_SPARE && region->span.size >= size &&
		    (!best || region->span.size < best->span.size))
			best = region;
	/* Steps that are kept again and again, a little larger each time, must not pile up regions. */
	if (!best && rec->keep && size > 1 && size < SIZE_MAX / 2)
		size = (size_t)2 << (63 - __builtin_clzll(size - 1));
	if (!best || rec->status)
		best = allocate(rec, size);
	if (best)
		best->kind = QRT_REGION_SCRATCH;
	rec->has_scratch = true;
	return best;
}

struct qrt_matrix qrt_record_scratch(struct qrt_recording *rec, enum qnpu_dtype dtype, size_t rows,
				     size_t cols)
{
	size_t count;

	if (__builtin_mul_overflow(rows, cols, &count))
		count = SIZE_MAX;
	return dense_matrix(take_scratch(rec, count, qnpu_dtype_size(dtype)), dtype, cols);
}

struct qrt_tensor qrt_record_temporary(struct qrt_recording *rec, enum qrt_dtype dtype, size_t rank,
				       const int64_t *shape)
{
	struct qrt_tensor tensor = qrt_tensor_dense_at(NULL, dtype, rank, shape);
	struct qrt_region *region =
		take_scratch(rec, qrt_tensor_get_count(&tensor), qrt_dtype_get_size(dtype));

	tensor.data = region ? region->span.start : NULL;
	return tensor;
}

void qrt_record_free_scratch(struct qrt_recording *rec)
{
	struct qrt_region *region;

	if (!rec->has_scratch)
		return;
	rec->has_scratch = false;
	SLIST_FOREACH(region, &rec->regions, link)
		if (region->kind == QRT_REGION_SCRATCH)
			region->kind = QRT_REGION_SPARE;
}
