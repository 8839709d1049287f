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
 * qrt_nn_mul() for float32, or for int16 in which 1000 stands for 1.0. The values pass through
 * bfloat16, and an int16 product is truncated and clamped.
 */
QRT_API enum qrt_status qrt_nn_mul_f32(struct qrt_context *context, const struct qrt_tensor *us,
				       const struct qrt_tensor *vs, struct qrt_tensor **out);
QRT_API enum qrt_status qrt_nn_mul_i16(struct qrt_context *context, const struct qrt_tensor *us,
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
 * (..., n_out). Runs on the device. Weights may also be float8, float4 or packed, and are widened
 * exactly.
 */
QRT_API enum qrt_status qrt_nn_linear(struct qrt_context *context,
				      const struct qrt_tensor *features,
				      const struct qrt_tensor *weights,
				      const struct qrt_linear_options *options,
				      struct qrt_tensor **out);

/* In each pair, the height comes first. None may exceed QRT_NN_MAX_EXTENT. */
struct qrt_conv_options {
	size_t size;
	const struct qrt_tensor *bias; /* (C_out) */
	uint64_t activation; /* enum qrt_activation */
	int64_t padding[2];
	int64_t stride[2]; /* default 1 */
	int64_t dilation[2]; /* default 1 */
	int64_t groups; /* default 1 */
	int64_t output_padding[2]; /* for a transposed convolution only */
};

/* Also the most rows or columns in an image. */
#define QRT_NN_MAX_EXTENT (1 << 30)

/*
 * PyTorch's conv2d and conv_transpose2d, for features (C_in, H, W) or (N, C_in, H, W). Kernels are
 * (C_out, C_in / groups, kh, kw), or for the transpose (C_in, C_out / groups, kh, kw). Both run on
 * the device.
 */
QRT_API enum qrt_status qrt_nn_conv(struct qrt_context *context, const struct qrt_tensor *features,
				    const struct qrt_tensor *kernels,
				    const struct qrt_conv_options *options,
				    struct qrt_tensor **out);
QRT_API enum qrt_status qrt_nn_conv_transpose(struct qrt_context *context,
					      const struct qrt_tensor *features,
					      const struct qrt_tensor *kernels,
					      const struct qrt_conv_options *options,
					      struct qrt_tensor **out);

/*
 * (features - means) / sqrt(variances + eps) * weights + bias, for features (C, H, W) or
 * (N, C, H, W) and four vectors (C). The host normalises, and the device multiplies.
 */
QRT_API enum qrt_status qrt_nn_batchnorm(struct qrt_context *context,
					 const struct qrt_tensor *features,
					 const struct qrt_tensor *means,
					 const struct qrt_tensor *variances,
					 const struct qrt_tensor *weights,
					 const struct qrt_tensor *bias, double eps,
					 struct qrt_tensor **out);

/*
 * A Fourier KAN layer: out[j] is the sum over i and l of
 *
 *	tcos(ks[l] * features[i] + phis[j][i][l]) * ampls[j][i][l]
 *
 * for features (..., n_in), phis and ampls (n_out, n_in, n_k), and ks (n_k). Runs on the device.
 */
QRT_API enum qrt_status qrt_nn_kan(struct qrt_context *context, const struct qrt_tensor *features,
				   const struct qrt_tensor *phis, const struct qrt_tensor *ampls,
				   const struct qrt_tensor *ks, struct qrt_tensor **out);

enum qrt_layout {
	QRT_LAYOUT_DENSE = 0,
	QRT_LAYOUT_CONV_TRANSPOSE = 1, /* for the kernels of qrt_nn_conv_transpose() */
};

/*
 * A bfloat16 copy of @data that the context's layers read as it is, with no pinning, copying or
 * rearranging. @data has a type that qrt_nn_linear() takes as weights. The copy is an ordinary
 * tensor, which the caller releases.
 */
QRT_API enum qrt_status qrt_nn_upload(struct qrt_context *context, const struct qrt_tensor *data,
				      enum qrt_layout layout, struct qrt_tensor **uploaded);

/* The rest run on the host and set no sticky status. Their results lie in the context's pool. */

/* Adds bias (C) along the C axis of features (C), (N, C), (C, H, W) or (N, C, H, W). */
QRT_API enum qrt_status qrt_nn_add_bias(struct qrt_context *context,
					const struct qrt_tensor *features,
					const struct qrt_tensor *bias, struct qrt_tensor **out);

/* features + others, for tensors of one shape: a residual connection. */
QRT_API enum qrt_status qrt_nn_add(struct qrt_context *context, const struct qrt_tensor *features,
				   const struct qrt_tensor *others, struct qrt_tensor **out);

QRT_API enum qrt_status qrt_nn_relu(struct qrt_context *context, const struct qrt_tensor *features,
				    struct qrt_tensor **out);

QRT_API enum qrt_status qrt_nn_sigmoid(struct qrt_context *context,
				       const struct qrt_tensor *features, struct qrt_tensor **out);

/* Over the last axis. */
QRT_API enum qrt_status qrt_nn_softmax(struct qrt_context *context,
				       const struct qrt_tensor *features, struct qrt_tensor **out);

enum qrt_pooling {
	QRT_POOLING_MAX = 0, /* of the cells that are not padding; NaN wins */
	QRT_POOLING_AVERAGE = 1, /* counting padding as zeros */
	QRT_POOLING_AVERAGE_UNPADDED = 2, /* of the cells that are not padding */
};

struct qrt_pool2d_options {
	size_t size;
	int64_t stride[2]; /* default: the kernel's size */
	int64_t padding[2]; /* at most half the kernel's size */
};

/* PyTorch's pools, for features (C, H, W) or (N, C, H, W). */
QRT_API enum qrt_status qrt_nn_pool2d(struct qrt_context *context,
				      const struct qrt_tensor *features, enum qrt_pooling pooling,
				      const int64_t kernel_size[2],
				      const struct qrt_pool2d_options *options,
				      struct qrt_tensor **out);
QRT_API enum qrt_status qrt_nn_adaptive_pool2d(struct qrt_context *context,
					       const struct qrt_tensor *features,
					       enum qrt_pooling pooling,
					       const int64_t output_size[2],
					       struct qrt_tensor **out);

#endif /* QRT_NN_H */
