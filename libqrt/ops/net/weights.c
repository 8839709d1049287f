// SPDX-License-Identifier: MIT
/* Constant factors. Narrow ones stay narrow if the device can read them so. */
#include <stdlib.h>

#include "core/error.h"
#include "engine/arranged.h"
#include "kernels/cast.h"
#include "ops/cast.h"
#include "ops/net/parts.h"

#define TASK_ELEMENTS 65536

/* Turns the rows of a source into narrow codes, or into the bfloat16 values that they stand for. */
struct packing {
	const struct qrt_weights_source *source;
	const struct qrt_weights *weights;
	size_t per_task;
	int offset; /* taken from unsigned codes and their zero points, to make them signed */
};

const size_t *qrt_filter_order(const int64_t shape[4], int64_t groups)
{
	static const size_t by_filter[] = { 0, 2, 3, 1 }, depthwise[] = { 2, 3, 1, 0 };

	return shape[1] == 1 && shape[0] == groups ? depthwise : by_filter;
}

struct qrt_matrix qrt_record_slab(struct qrt_recording *rec, const struct qrt_slab_data *data,
				  enum qnpu_dtype dtype)
{
	struct qrt_tensor slab = qrt_tensor_dense_at(data->slab.start, QRT_UINT8, 1,
						     &(int64_t){ (int64_t)data->slab.size });
	struct qrt_matrix matrix = qrt_record_read(rec, &slab);

	if (matrix.plane.data)
		matrix = (struct qrt_matrix){ { data->data, { 0 } }, dtype, matrix.region };
	return matrix;
}

static enum qrt_status take(struct qrt_slabs *slabs, size_t size, struct qrt_slab_data *data)
{
	enum qrt_status status = qrt_slabs_take(slabs, size, &data->data);

	for (const struct qrt_slab *slab = slabs->first; slab && !status; slab = slab->next) {
		struct qrt_span span = { slab->block->data, slab->size };

		if (qrt_span_holds(span, (struct qrt_span){ data->data, MAX(size, 1) }))
			data->slab = span;
	}
	return status;
}

/* Element [@row][@col] of a float32 tensor whose axes of size 1 broadcast, or @fallback. */
static float entry(const struct qrt_tensor *t, size_t row, size_t col, float fallback)
{
	if (!t)
		return fallback;
	return ((const float *)t->data)[(t->shape[0] > 1 ? (int64_t)row * t->strides[0] : 0) +
					(t->shape[1] > 1 ? (int64_t)col * t->strides[1] : 0)];
}

static bool is_integer(enum qrt_dtype dtype)
{
	return dtype == QRT_INT8 || dtype == QRT_UINT8;
}

static void widen_row(const struct packing *p, size_t row, const uint8_t *from, uint16_t *to)
{
	const struct qrt_weights_source *s = p->source;
	size_t depth = p->weights->shape[1], block = p->weights->block;
	ptrdiff_t step = s->values->strides[1];

	for (size_t b = 0, k = 0; k < depth; b++) {
		float scale = entry(s->scales, row, b, 1), zero = entry(s->zeros, row, b, 0);

		for (; k < MIN(depth, (b + 1) * block); k++) {
			uint8_t code = from[(ptrdiff_t)k * step];
			float value = (float)(s->values->dtype == QRT_INT8 ? (int8_t)code : code);

			to[k] = bf16_from_f32((value - zero) * scale);
		}
	}
}

static void pack_row(const struct packing *p, size_t row, const uint8_t *from, uint8_t *to)
{
	const struct qrt_weights *w = p->weights;
	ptrdiff_t depth = w->shape[1], step = p->source->values->strides[1];
	size_t floats = qnpu_dtype_size(w->scale_dtype) / sizeof(float);
	int offset = p->offset;

	if (qnpu_dtype_lanes(w->dtype) == 1) {
		for (ptrdiff_t k = 0; k < depth; k++)
			to[k] = from[k * step] - offset;
	} else if (offset == 8 && step == 1 && !(depth % 2)) {
		qrt_cast_kernels()->pack_nibbles(to, from, depth);
		/* Taking 8 from four bits flips the top one. */
#pragma omp simd
		for (ptrdiff_t k = 0; k < depth / 2; k++)
			to[k] ^= 0x88;
	} else {
		for (ptrdiff_t k = 0; k + 1 < depth; k += 2)
			to[k / 2] = ((from[k * step] - offset) & 15) |
				    (unsigned int)(from[(k + 1) * step] - offset) << 4;
		if (depth % 2)
			to[depth / 2] = (from[(depth - 1) * step] - offset) & 15;
	}
	for (size_t b = 0; floats && b < w->blocks; b++) {
		float *scale = (float *)w->scales.data + (row * w->blocks + b) * floats;

		scale[0] = entry(p->source->scales, row, b, 1);
		if (floats > 1)
			scale[1] = entry(p->source->zeros, row, b, 0) - (float)offset;
	}
}

static void packing_task(void *arg, size_t task, void *scratch)
{
	const struct packing *p = arg;
	const struct qrt_tensor *values = p->source->values;
	const struct qrt_weights *w = p->weights;
	size_t end = MIN((task + 1) * p->per_task, (size_t)w->shape[0]);

	(void)scratch;
	for (size_t row = task * p->per_task; row < end; row++) {
		const uint8_t *from = (uint8_t *)values->data + (int64_t)row * values->strides[0];

		if (w->dtype == QNPU_DTYPE_BF16)
			widen_row(p, row, from, (uint16_t *)w->values.data + row * w->strides[0]);
		else
			pack_row(p, row, from, (uint8_t *)w->values.data + row * w->strides[0]);
	}
}

static enum qnpu_dtype choose_scales(const struct packing *p)
{
	const struct qrt_weights *w = p->weights;

	for (int64_t row = 0; row < w->shape[0]; row++)
		for (size_t b = 0; b < w->blocks; b++)
			if (entry(p->source->zeros, row, b, 0) != (float)p->offset)
				return QNPU_DTYPE_F32_X2;
	return p->source->scales ? QNPU_DTYPE_F32 : QNPU_DTYPE_NONE;
}

/* The weights are a matrix of bytes, and have their type already. */
static enum qrt_status pack(struct qrt_slabs *slabs, const struct qrt_weights_source *source,
			    struct qrt_weights *w)
{
	size_t rows = w->shape[0], depth = MAX(w->shape[1], 1);
	struct packing p = { source, w, .per_task = howmany(TASK_ELEMENTS, depth) };
	enum qrt_status status;

	w->block = source->block > 0 && (size_t)source->block < depth ? (size_t)source->block :
									roundup(depth, 2);
	w->blocks = howmany(depth, w->block);
	if (w->dtype == QNPU_DTYPE_INT8 && source->four_bits && !(w->block % 2))
		w->dtype = QNPU_DTYPE_INT4_X2;
	if (w->dtype == QNPU_DTYPE_INT4_X2 || source->values->dtype == QRT_UINT8)
		p.offset = source->four_bits ? 8 : 128;
	if (w->dtype == QNPU_DTYPE_INT8 || w->dtype == QNPU_DTYPE_INT4_X2)
		w->scale_dtype = choose_scales(&p);
	w->strides[0] = howmany(w->shape[1], qnpu_dtype_lanes(w->dtype));
	w->strides[1] = 1;

	status = take(slabs, rows * w->strides[0] * qnpu_dtype_size(w->dtype), &w->values);
	if (!status && w->scale_dtype)
		status =
			take(slabs, rows * w->blocks * qnpu_dtype_size(w->scale_dtype), &w->scales);
	return status ? status : qrt_parallel(howmany(rows, p.per_task), packing_task, &p);
}

static enum qrt_status round_floats(struct qrt_slabs *slabs,
				    const struct qrt_weights_source *source, struct qrt_weights *w)
{
	struct qrt_tensor wide = qrt_tensor_dense_at(NULL, QRT_BFLOAT16, w->rank, w->shape);
	struct qrt_tensor *to = &wide;
	enum qrt_status status = take(slabs, 2 * qrt_tensor_get_count(&wide), &w->values);

	if (status)
		return status;
	wide.data = w->values.data;
	if (w->rank == 4)
		qrt_net_lay_out(&wide, qrt_filter_order(w->shape, MAX(source->groups, 1)));
	memcpy(w->strides, wide.strides, sizeof(w->strides));
	if (source->values->dtype == QRT_BFLOAT16)
		return qrt_copy_elements(to, source->values);
	return qrt_cast_into_pool(qrt_host_pool(), source->values, QRT_BFLOAT16, NULL, NULL, &to);
}

static struct qrt_arrangement plan_arrangement(const struct qrt_context *context,
					       const struct qrt_weights_source *source)
{
	const struct qrt_tensor *values = source->values;
	int64_t groups = MAX(source->groups, 1), rows = values->shape[0];
	size_t panel = rows ? qrt_tensor_get_count(values) / rows * QRT_PANEL : 0;

	/* A panel cannot be cut, so each group must begin one, and a job must have room for one. */
	if (!context || !context->kind->takes_arranged ||
	    (groups > 1 && rows / groups % QRT_PANEL) ||
	    !qrt_net_can_fuse(context, QNPU_CAP_NARROW, panel) ||
	    (values->rank == 4 && (!qrt_net_can_fuse(context, QNPU_CAP_CONV, panel) ||
				   (values->shape[1] == 1 && rows == groups))))
		return (struct qrt_arrangement){ 0 };
	return qrt_plan_arrangement(values, source->winograd);
}

static enum qrt_status arrange(struct qrt_slabs *slabs, const struct qrt_tensor *values,
			       struct qrt_arrangement how, struct qrt_weights *w)
{
	enum qrt_status status = take(slabs, how.size, &w->values);

	w->flags = how.flags;
	w->strides[0] = (int64_t)how.stride;
	w->strides[1] = 1;
	return status ? status : qrt_arrange_weights(w->values.data, values, how);
}

enum qnpu_dtype qrt_net_narrow_dtype(enum qrt_dtype dtype)
{
	switch (qrt_dtype_get_unpacked(dtype)) {
	case QRT_FLOAT8_E4M3FN:
		return QNPU_DTYPE_E4M3FN;
	case QRT_FLOAT8_E5M2:
		return QNPU_DTYPE_E5M2;
	case QRT_FLOAT4_E2M1FN:
		return QNPU_DTYPE_E2M1_X2;
	default:
		return is_integer(dtype) ? QNPU_DTYPE_INT8 : QNPU_DTYPE_NONE;
	}
}

enum qrt_status qrt_weights_create(struct qrt_context *context, struct qrt_slabs *slabs,
				   const struct qrt_weights_source *source,
				   struct qrt_weights **weights)
{
	const struct qrt_tensor *values = source->values;
	enum qnpu_dtype narrow = qrt_net_narrow_dtype(values->dtype);
	struct qrt_arrangement how = plan_arrangement(context, source);
	struct qrt_weights *w = calloc(1, sizeof(*w));
	enum qrt_status status;

	if (!w)
		return qrt_fail_memory(sizeof(*w));
	w->rank = values->rank;
	memcpy(w->shape, values->shape, w->rank * sizeof(*w->shape));
	w->dtype = QNPU_DTYPE_BF16;
	if (narrow && w->rank == 2 && context &&
	    qrt_net_can_fuse(context, QNPU_CAP_NARROW, w->shape[1]))
		w->dtype = narrow;
	if (w->dtype != QNPU_DTYPE_BF16 || (w->rank == 2 && is_integer(values->dtype)))
		status = pack(slabs, source, w);
	else if (how.flags)
		status = arrange(slabs, values, how, w);
	else
		status = round_floats(slabs, source, w);
	if (status)
		free(w);
	else
		*weights = w;
	return status;
}

void qrt_weights_release(struct qrt_weights *weights)
{
	free(weights);
}
