// SPDX-License-Identifier: MIT
/* MX block quantisation. */
#include "kernels/mx.h"

#include "core/error.h"
#include "core/result.h"
#include "core/threads.h"
#include "core/trace.h"
#include "kernels/cast.h"
#include "ops/cast.h"

#define PIECE 2048
#define TASK_VALUES 65536

struct scratch {
	double doubles[PIECE];
	float floats[PIECE];
	float scales[PIECE / QRT_MX_BLOCK];
};

/* Dense tensors, as rows of values that are cut into pieces. */
struct call {
	const struct qrt_tensor *values, *elements, *scales;
	void (*convert)(const struct call *call, size_t at, uint8_t *scales, size_t count,
			struct scratch *scratch);
	int emax;
	size_t cols, pieces_per_row, pieces, pieces_per_task;
};

static void *value_at(const struct qrt_tensor *t, size_t at)
{
	return (char *)t->data + qrt_values_size(t->dtype, at);
}

static void quantize_piece(const struct call *call, size_t at, uint8_t *scales, size_t count,
			   struct scratch *s)
{
	struct qrt_cast cast = { .from = QRT_FLOAT32,
				 .to = call->elements->dtype,
				 .saturate = true };
	const struct qrt_type *from = qrt_type(call->values->dtype);
	const void *src = value_at(call->values, at);

	if (from->bits == 64 || (from->bits == 32 && from->kind != QRT_KIND_FLOAT)) {
		cast.from = QRT_FLOAT64;
		if (from->kind == QRT_KIND_FLOAT)
			memcpy(s->doubles, src, count * sizeof(double));
		else
			qrt_cast_kernels()->to_double(
				&(struct qrt_cast){ .from = call->values->dtype }, s->doubles, src,
				count);
		qrt_mx_divide_doubles(s->doubles, scales, count, call->emax);
		qrt_cast_run(&cast, value_at(call->elements, at), s->doubles, count);
		return;
	}
	if (from->bits < 32) {
		qrt_convert(s->floats, QRT_FLOAT32, src, call->values->dtype, count);
		src = s->floats;
	}
	qrt_mx_kernels()->divide(s->floats, scales, src, count, call->emax);
	qrt_cast_run(&cast, value_at(call->elements, at), s->floats, count);
}

static void dequantize_piece(const struct call *call, size_t at, uint8_t *scales, size_t count,
			     struct scratch *s)
{
	qrt_convert(s->scales, QRT_FLOAT32, scales, QRT_FLOAT8_E8M0FNU,
		    howmany(count, QRT_MX_BLOCK));
	qrt_convert(s->floats, QRT_FLOAT32, value_at(call->elements, at), call->elements->dtype,
		    count);
	qrt_mx_kernels()->multiply(value_at(call->values, at), s->scales, s->floats, count);
}

static void run_task(void *arg, size_t task, void *scratch)
{
	const struct call *call = arg;
	size_t end = MIN((task + 1) * call->pieces_per_task, call->pieces);

	for (size_t piece = task * call->pieces_per_task; piece < end; piece++) {
		size_t row = piece / call->pieces_per_row,
		       col = piece % call->pieces_per_row * PIECE;
		size_t block = row * howmany(call->cols, QRT_MX_BLOCK) + col / QRT_MX_BLOCK;

		call->convert(call, row * call->cols + col, value_at(call->scales, block),
			      MIN(PIECE, call->cols - col), scratch);
	}
}

/* @cols counts the values along the last axis. */
static enum qrt_status run(struct call *call, size_t cols)
{
	size_t blocks = qrt_tensor_get_count(call->scales), rows;

	if (!blocks)
		return QRT_OK;
	/* Rows of whole blocks are as good as one long row. */
	call->cols = cols % QRT_MX_BLOCK ? cols : blocks * QRT_MX_BLOCK;
	rows = blocks / howmany(call->cols, QRT_MX_BLOCK);
	call->pieces_per_row = howmany(call->cols, PIECE);
	call->pieces = rows * call->pieces_per_row;
	call->pieces_per_task = TASK_VALUES / MIN(call->cols, PIECE);
	return qrt_parallel(howmany(call->pieces, call->pieces_per_task), run_task, call);
}

static enum qrt_status check_element_type(enum qrt_dtype dtype)
{
	enum qrt_status status = qrt_dtype_expect_real(dtype, "elements");
	enum qrt_dtype lane = qrt_dtype_get_unpacked(dtype);

	if (status || lane == QRT_FLOAT8_E4M3FN || lane == QRT_FLOAT8_E5M2 ||
	    lane == QRT_FLOAT4_E2M1FN)
		return status;
	return qrt_fail(
		QRT_ERR_DTYPE,
		"MX elements are float8_e4m3fn, float8_e5m2 or float4_e2m1fn, packed or not; %s is none of them",
		qrt_dtype_get_name(dtype));
}

/* The shapes of the values of @t, the argument called @name, and of their scales. */
static enum qrt_status find_shapes(const struct qrt_tensor *t, const char *name, int64_t *values,
				   int64_t *scales)
{
	enum qrt_status status = qrt_cast_shape(t, name, QRT_FLOAT32, values);

	if (status)
		return status;
	if (!t->rank)
		return qrt_fail(QRT_ERR_SHAPE,
				"MX blocks lie along the last axis, but %s has no axes", name);
	memcpy(scales, values, t->rank * sizeof(*values));
	scales[t->rank - 1] = howmany(values[t->rank - 1], QRT_MX_BLOCK);
	return QRT_OK;
}

static enum qrt_status quantize(const struct qrt_tensor *src, const struct qrt_tensor *elements,
				const struct qrt_tensor *scales, size_t cols)
{
	const struct qrt_type *t = qrt_type(elements->dtype);
	struct call call = {
		.elements = elements,
		.scales = scales,
		.convert = quantize_piece,
		.emax = (int)((qrt_type_max_code(t) >> t->fraction_bits) - qrt_type_bias(t)),
	};
	struct qrt_tensor *dense;
	enum qrt_status status = qrt_tensor_densify(qrt_host_pool(), src, &dense);

	if (status)
		return status;
	call.values = dense;
	status = run(&call, cols);
	qrt_tensor_release(dense);
	return status;
}

/* Hands over both results or neither. Only the copy into a caller's tensor can fail. */
static enum qrt_status end_both(struct qrt_result *a, struct qrt_result *b, enum qrt_status status)
{
	return *a->out ? qrt_result_end(b, qrt_result_end(a, status)) :
			 qrt_result_end(a, qrt_result_end(b, status));
}

enum qrt_status qrt_mx_quantize(const struct qrt_tensor *src, enum qrt_dtype to,
				struct qrt_tensor **elements, struct qrt_tensor **scales)
{
	QRT_TRACE_OP(src);
	struct qrt_result first = { .out = elements, .pool = qrt_host_pool(), .inputs = { src } };
	struct qrt_result second = { .out = scales, .pool = qrt_host_pool(), .inputs = { src } };
	int64_t values_shape[QRT_MAX_RANK], scales_shape[QRT_MAX_RANK], shape[QRT_MAX_RANK];
	enum qrt_status status;

	if (!src || !elements || !scales)
		return qrt_fail_null(!src ? "src" : !elements ? "elements" : "scales");
	if (elements == scales ||
	    (*elements && *scales &&
	     qrt_spans_overlap(qrt_tensor_span(*elements), qrt_tensor_span(*scales))))
		return qrt_fail(QRT_ERR_ARGUMENT, "elements and scales overlap");
	status = qrt_dtype_expect_real(src->dtype, "the source");
	if (!status)
		status = check_element_type(to);
	if (!status)
		status = find_shapes(src, "the source", values_shape, scales_shape);
	if (!status)
		status = qrt_cast_shape(src, "the source", to, shape);
	if (!status)
		status = qrt_result_begin(&first, to, src->rank, shape);
	if (status)
		return status;

	status = qrt_result_begin(&second, QRT_FLOAT8_E8M0FNU, src->rank, scales_shape);
	if (status)
		return qrt_result_end(&first, status);
	status = quantize(src, first.tensor, second.tensor, values_shape[src->rank - 1]);
	return end_both(&first, &second, status);
}

static enum qrt_status dequantize(const struct qrt_tensor *values,
				  const struct qrt_tensor *elements,
				  const struct qrt_tensor *scales)
{
	struct qrt_tensor *dense_elements = NULL, *dense_scales = NULL;
	enum qrt_status status = qrt_tensor_densify(qrt_host_pool(), elements, &dense_elements);

	if (!status)
		status = qrt_tensor_densify(qrt_host_pool(), scales, &dense_scales);
	if (!status)
		status = run(&(struct call){ values, dense_elements, dense_scales,
					     .convert = dequantize_piece },
			     values->shape[values->rank - 1]);
	qrt_tensor_release(dense_scales);
	qrt_tensor_release(dense_elements);
	return status;
}

enum qrt_status qrt_mx_dequantize(const struct qrt_tensor *elements,
				  const struct qrt_tensor *scales, struct qrt_tensor **out)
{
	QRT_TRACE_OP(elements, scales);
	struct qrt_result result = { out, qrt_host_pool(), .inputs = { elements, scales } };
	int64_t shape[QRT_MAX_RANK], scales_shape[QRT_MAX_RANK];
	enum qrt_status status;

	if (!elements)
		return qrt_fail_null("elements");
	status = check_element_type(elements->dtype);
	if (!status)
		status = qrt_tensor_expect(scales, "scales", QRT_FLOAT8_E8M0FNU);
	if (!status)
		status = find_shapes(elements, "elements", shape, scales_shape);
	if (status)
		return status;
	if (!qrt_tensor_has_shape(scales, elements->rank, scales_shape))
		return qrt_fail(QRT_ERR_SHAPE, "scales has shape %s, but elements %s need %s",
				qrt_tensor_text(scales), qrt_tensor_text(elements),
				qrt_shape_text(elements->rank, scales_shape));

	status = qrt_result_begin(&result, QRT_FLOAT32, elements->rank, shape);
	if (status)
		return status;
	return qrt_result_end(&result, dequantize(result.tensor, elements, scales));
}
