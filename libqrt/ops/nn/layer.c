// SPDX-License-Identifier: MIT
#include "ops/nn/layer.h"

#include "core/dtype.h"
#include "core/threads.h"
#include "core/walk.h"

#define ROW_TASK_ELEMENTS 32768

_Static_assert((int)QRT_ACTIVATION_RELU == (int)QNPU_ACTIVATION_RELU &&
		       (int)QRT_ACTIVATION_SIGMOID == (int)QNPU_ACTIVATION_SIGMOID,
	       "passed on as they are");
/* NOLINTNEXTLINE(misc-redundant-expression): today the two are equal */
_Static_assert(QRT_NN_MAX_EXTENT <= QNPU_WINDOW_MAX, "every extent fits in a window");

struct rows {
	uint16_t *out;
	const uint16_t *in;
	size_t rows, cols, task_rows;
	qrt_row_fn *fn;
	const void *arg;
};

enum qrt_status qrt_layer_expect(const struct qrt_tensor *const tensors[],
				 const char *const names[], size_t count)
{
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; i < count && !status; i++)
		status = qrt_tensor_expect(tensors[i], names[i], QRT_BFLOAT16);
	return status;
}

enum qrt_status qrt_layer_expect_twins(const struct qrt_tensor *a, const struct qrt_tensor *b,
				       const char *const names[2], enum qrt_dtype dtype)
{
	enum qrt_status status = qrt_tensor_expect(a, names[0], dtype);

	if (!status)
		status = qrt_tensor_expect(b, names[1], dtype);
	if (!status && !qrt_tensor_has_shape(a, b->rank, b->shape))
		return qrt_fail(QRT_ERR_SHAPE, "%s has shape %s, but %s has shape %s", names[0],
				qrt_tensor_text(a), names[1], qrt_tensor_text(b));
	return status;
}

bool qrt_layer_widens(enum qrt_dtype dtype)
{
	return dtype == QRT_BFLOAT16 ||
	       (qrt_dtype_is_float(dtype) && qrt_type(qrt_dtype_get_unpacked(dtype))->bits <= 8);
}

enum qrt_status qrt_layer_expect_widenable(const struct qrt_tensor *tensor, const char *name)
{
	if (tensor && qrt_layer_widens(tensor->dtype))
		return QRT_OK;
	return qrt_tensor_expect(tensor, name, QRT_BFLOAT16);
}

enum qrt_status qrt_layer_expect_pair(const int64_t pair[2], const char *name, int64_t least)
{
	if (!pair)
		return qrt_fail_null(name);
	if (MIN(pair[0], pair[1]) < least)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s is %s, but must be at least %" PRId64, name,
				qrt_shape_text(2, pair), least);
	if (MAX(pair[0], pair[1]) > QRT_NN_MAX_EXTENT)
		return qrt_fail(QRT_ERR_LIMIT, "%s is %s, but must be at most %d", name,
				qrt_shape_text(2, pair), QRT_NN_MAX_EXTENT);
	return QRT_OK;
}

enum qrt_status qrt_layer_images(const struct qrt_tensor *features, struct qrt_tensor *images)
{
	enum qrt_status status = qrt_tensor_expect(features, "features", QRT_BFLOAT16);

	if (status)
		return status;
	if (features->rank != 3 && features->rank != 4)
		return qrt_fail(QRT_ERR_SHAPE,
				"features has shape %s, but must be (C, H, W) or (N, C, H, W)",
				qrt_tensor_text(features));

	*images = (struct qrt_tensor){
		.data = features->data,
		.dtype = QRT_BFLOAT16,
		.rank = 4,
		.shape = { 1 },
	};
	for (size_t i = 1; i <= features->rank; i++) {
		images->shape[4 - i] = features->shape[features->rank - i];
		images->strides[4 - i] = features->strides[features->rank - i];
	}
	return qrt_layer_expect_pair(images->shape + 2, "the size of the image", 0);
}

enum qrt_status qrt_layer_begin_images(struct qrt_result *result, const int64_t shape[4])
{
	size_t rank = result->inputs[0]->rank;

	return qrt_result_begin(result, QRT_BFLOAT16, rank, shape + 4 - rank);
}

struct qrt_tensor qrt_layer_spread(const struct qrt_tensor *vector, size_t after)
{
	return (struct qrt_tensor){
		.data = vector->data,
		.dtype = vector->dtype,
		.rank = 1 + after,
		.shape = { vector->shape[0], 1, 1 },
		.strides = { vector->strides[0] },
	};
}

static void apply_run(void *op, void *const data[], size_t count)
{
	qrt_elementwise_kernels()->apply(*(enum qrt_elementwise_fn *)op, data[0], data[1], data[2],
					 count);
}

enum qrt_status qrt_layer_apply(enum qrt_elementwise_fn op, const struct qrt_tensor *out,
				const struct qrt_tensor *a, const struct qrt_tensor *b)
{
	struct qrt_walk walk;

	if (op == QRT_EW_SIGMOID && qrt_is_stepwise())
		op = QRT_EW_SIGMOID_STEPWISE;
	qrt_walk_init(&walk, out->rank, out->shape, (const struct qrt_tensor *[]){ out, a, b }, 3);
	return qrt_walk_map(&walk, apply_run, &op);
}

enum qrt_status qrt_layer_launch(struct qrt_context *context, enum qnpu_opcode opcode,
				 const struct qrt_tensor *out, const struct qrt_tensor *a,
				 const struct qrt_tensor *b)
{
	struct qrt_op op = { .opcode = opcode, .flags = qrt_rounding_flag() };
	struct qrt_launch launch;

	qrt_launch_begin(&launch, context);
	op.operand[QNPU_OUT] = qrt_launch_write(&launch, out);
	op.operand[QNPU_IN0] = qrt_launch_read(&launch, a);
	op.operand[QNPU_IN1] = a == b ? op.operand[QNPU_IN0] : qrt_launch_read(&launch, b);
	qrt_launch_each(&launch, &op, (const struct qrt_tensor *[]){ out, a, b }, 3);
	return qrt_launch_end(&launch);
}

static void rows_task(void *arg, size_t task, void *scratch)
{
	const struct rows *r = arg;
	size_t end = MIN((task + 1) * r->task_rows, r->rows);

	(void)scratch;
	for (size_t row = task * r->task_rows; row < end; row++)
		r->fn(r->arg, row, r->out + row * r->cols, r->in + row * r->cols, r->cols);
}

enum qrt_status qrt_layer_each_row(const struct qrt_tensor *out, const struct qrt_tensor *in,
				   size_t cols, qrt_row_fn *fn, const void *arg)
{
	struct rows r = { .out = out->data, .in = in->data, .cols = cols, .fn = fn, .arg = arg };

	if (!cols)
		return QRT_OK;
	r.rows = qrt_tensor_get_count(out) / cols;
	r.task_rows = howmany(ROW_TASK_ELEMENTS, cols);
	if (!qrt_tensor_is_dense(in)) {
		enum qrt_status status = qrt_copy_elements(out, in);

		if (status)
			return status;
		r.in = r.out;
	}
	return qrt_parallel(howmany(r.rows, r.task_rows), rows_task, &r);
}

enum qrt_status qrt_epilogue_check(const struct qrt_epilogue_args *e, int64_t channels)
{
	enum qrt_status status = e->bias ? qrt_tensor_expect(e->bias, "bias", QRT_BFLOAT16) :
					   QRT_OK;

	if (status)
		return status;
	if (e->bias && !qrt_tensor_has_shape(e->bias, 1, &channels))
		return qrt_fail(QRT_ERR_SHAPE,
				"bias has shape %s, but the layer has %" PRId64 " outputs",
				qrt_tensor_text(e->bias), channels);
	if (e->activation > QRT_ACTIVATION_SIGMOID)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"activation is %" PRIu64 ", which is no enum qrt_activation",
				e->activation);
	return QRT_OK;
}

struct qrt_op qrt_epilogue_matvec(struct qrt_launch *launch, const struct qrt_epilogue_args *e)
{
	struct qrt_op op = {
		.opcode = QNPU_OP_MATVEC,
		.flags = qrt_rounding_flag(),
		.param.matvec.scale = QNPU_SCALE_ONE,
	};

	if (!qrt_is_stepwise()) {
		op.operand[QNPU_IN2] = qrt_launch_read(launch, e->bias);
		op.param.matvec.activation = e->activation;
	}
	return op;
}

enum qrt_status qrt_epilogue_finish(const struct qrt_epilogue_args *e, const struct qrt_tensor *out,
				    size_t after)
{
	enum qrt_status status = QRT_OK;

	if (!qrt_is_stepwise())
		return QRT_OK;
	if (e->bias) {
		struct qrt_tensor bias = qrt_layer_spread(e->bias, after);

		status = qrt_layer_apply(QRT_EW_ADD, out, out, &bias);
	}
	if (status || !e->activation)
		return status;
	return qrt_layer_apply(e->activation == QRT_ACTIVATION_RELU ? QRT_EW_RELU : QRT_EW_SIGMOID,
			       out, out, NULL);
}
