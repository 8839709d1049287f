// SPDX-License-Identifier: MIT
/* Bias and activations, which cost less on the host than a trip to the device would. */
#include <qrt/nn.h>

#include "core/error.h"
#include "core/result.h"
#include "core/threads.h"
#include "core/walk.h"
#include "device/context.h"
#include "kernels/elementwise.h"

#define SOFTMAX_TASK_ELEMENTS 16384

struct softmax {
	uint16_t *out;
	const uint16_t *in;
	size_t rows, cols, task_rows;
};

/* Checks the arguments that all of these take, and begins a result shaped like @features. */
static enum qrt_status begin(struct qrt_context *context, const struct qrt_tensor *features,
			     struct qrt_result *result)
{
	enum qrt_status status = qrt_context_check(context);

	if (!status)
		status = qrt_tensor_expect(features, "features", QRT_BFLOAT16);
	if (status)
		return status;
	result->pool = context->pool;
	result->inputs[0] = features;
	return qrt_result_begin(result, QRT_BFLOAT16, features->rank, features->shape);
}

static void apply_run(void *op, void *const data[], size_t count)
{
	qrt_elementwise_kernels()->apply(*(enum qrt_elementwise_op *)op, data[0], data[1], data[2],
					 count);
}

static enum qrt_status apply(enum qrt_elementwise_op op, const struct qrt_tensor *out,
			     const struct qrt_tensor *a, const struct qrt_tensor *b)
{
	struct qrt_walk walk;

	qrt_walk_init(&walk, out->rank, out->shape, (const struct qrt_tensor *[]){ out, a, b }, 3);
	return qrt_walk_map(&walk, apply_run, &op);
}

static enum qrt_status add_bias(const struct qrt_tensor *out, const struct qrt_tensor *features,
				const struct qrt_tensor *bias)
{
	/* Images have two axes after the channel. */
	size_t rank = features->rank > 2 ? 3 : 1;
	struct qrt_tensor spread;

	if (features->rank < 1 || features->rank > 4 ||
	    !qrt_tensor_has_shape(bias, 1, &features->shape[features->rank - rank]))
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s and bias %s, but they must be (C,), (N, C), (C, H, W) or (N, C, H, W), and (C,)",
			qrt_tensor_text(features), qrt_tensor_text(bias));

	spread = (struct qrt_tensor){
		.data = bias->data,
		.dtype = bias->dtype,
		.rank = rank,
		.shape = { bias->shape[0], 1, 1 },
		.strides = { bias->strides[0] },
	};
	return apply(QRT_EW_ADD, out, features, &spread);
}

enum qrt_status qrt_nn_add_bias(struct qrt_context *context, const struct qrt_tensor *features,
				const struct qrt_tensor *bias, struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out, .inputs[1] = bias };
	enum qrt_status status = qrt_tensor_expect(bias, "bias", QRT_BFLOAT16);

	if (!status)
		status = begin(context, features, &result);
	return status ? status : qrt_result_end(&result, add_bias(result.tensor, features, bias));
}

enum qrt_status qrt_nn_relu(struct qrt_context *context, const struct qrt_tensor *features,
			    struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out };
	enum qrt_status status = begin(context, features, &result);

	if (status)
		return status;
	return qrt_result_end(&result, apply(QRT_EW_RELU, result.tensor, features, NULL));
}

static void softmax_task(void *arg, size_t task, void *scratch)
{
	const struct softmax *s = arg;
	size_t end = MIN((task + 1) * s->task_rows, s->rows);

	(void)scratch;
	for (size_t row = task * s->task_rows; row < end; row++)
		qrt_elementwise_kernels()->softmax(s->out + row * s->cols, s->in + row * s->cols,
						   s->cols);
}

static enum qrt_status softmax(const struct qrt_tensor *out, const struct qrt_tensor *features)
{
	struct softmax s = {
		.out = out->data,
		.in = features->data,
		.cols = out->rank ? MAX(out->shape[out->rank - 1], 1) : 1,
	};

	s.rows = qrt_tensor_get_count(out) / s.cols;
	s.task_rows = howmany(SOFTMAX_TASK_ELEMENTS, s.cols);
	if (!qrt_tensor_is_dense(features)) {
		enum qrt_status status = qrt_copy_elements(out, features);

		if (status)
			return status;
		s.in = s.out;
	}
	return qrt_parallel(howmany(s.rows, s.task_rows), softmax_task, &s);
}

enum qrt_status qrt_nn_softmax(struct qrt_context *context, const struct qrt_tensor *features,
			       struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out };
	enum qrt_status status = begin(context, features, &result);

	return status ? status : qrt_result_end(&result, softmax(result.tensor, features));
}
