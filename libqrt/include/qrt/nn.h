/* SPDX-License-Identifier: MIT */
/*
 * Neural-network layers: forward passes, with bfloat16 tensors in and out.
 *
 * Inputs may have any strides and may be empty. <qrt/tensor.h> describes `out`. Each call returns
 * when its result is ready, and follows the calling thread's rounding.
 */
#ifndef QRT_NN_H
#define QRT_NN_H

#include <qrt/context.h>

/* us * vs, for tensors of one shape. Runs on the device. */
QRT_API enum qrt_status qrt_nn_mul(struct qrt_context *context, const struct qrt_tensor *us,
				   const struct qrt_tensor *vs, struct qrt_tensor **out);

/*
 * tcos(features) * weights, for tensors of one shape. Runs on the device. tcos has the period 2 pi,
 * and is the cosine where the device has QRT_CAP_EXACT_COS.
 */
QRT_API enum qrt_status qrt_nn_periodic(struct qrt_context *context,
					const struct qrt_tensor *features,
					const struct qrt_tensor *weights, struct qrt_tensor **out);

enum qrt_activation {
	QRT_ACTIVATION_NONE = 0,
	QRT_ACTIVATION_RELU = 1,
	QRT_ACTIVATION_SIGMOID = 2,
};

struct qrt_linear_options {
	size_t size;
	const struct qrt_tensor *bias; /* (n_out) */
	uint64_t activation; /* enum qrt_activation */
};

/*
 * activation(features @ weights.T + bias): features (..., n_in) and weights (n_out, n_in) give
 * (..., n_out). Runs on the device.
 */
QRT_API enum qrt_status qrt_nn_linear(struct qrt_context *context,
				      const struct qrt_tensor *features,
				      const struct qrt_tensor *weights,
				      const struct qrt_linear_options *options,
				      struct qrt_tensor **out);

/* The rest run on the host and set no sticky status. Their results lie in the context's pool. */

/* Adds bias (C) along the C axis of features (C), (N, C), (C, H, W) or (N, C, H, W). */
QRT_API enum qrt_status qrt_nn_add_bias(struct qrt_context *context,
					const struct qrt_tensor *features,
					const struct qrt_tensor *bias, struct qrt_tensor **out);

QRT_API enum qrt_status qrt_nn_relu(struct qrt_context *context, const struct qrt_tensor *features,
				    struct qrt_tensor **out);

/* Over the last axis. */
QRT_API enum qrt_status qrt_nn_softmax(struct qrt_context *context,
				       const struct qrt_tensor *features, struct qrt_tensor **out);

#endif /* QRT_NN_H */
