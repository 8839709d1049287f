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

/* Multiplies two tensors of one shape, element by element. Runs on the device. */
QRT_API enum qrt_status qrt_nn_mul(struct qrt_context *context, const struct qrt_tensor *us,
				   const struct qrt_tensor *vs, struct qrt_tensor **out);

/* Multiplies two float32 tensors, as qrt_nn_mul() does. The values pass through bfloat16. */
QRT_API enum qrt_status qrt_nn_mul_f32(struct qrt_context *context, const struct qrt_tensor *us,
				       const struct qrt_tensor *vs, struct qrt_tensor **out);

/*
 * Multiplies two int16 tensors, as qrt_nn_mul() does. In them 1000 stands for 1.0. The values pass
 * through bfloat16, and each product is truncated and clamped.
 */
QRT_API enum qrt_status qrt_nn_mul_i16(struct qrt_context *context, const struct qrt_tensor *us,
				       const struct qrt_tensor *vs, struct qrt_tensor **out);

/*
 * Computes tcos(features) * weights, for tensors of one shape. Runs on the device. tcos is the
 * device's periodic function. It has the period 2 pi, and is the cosine where the device has
 * QRT_CAP_EXACT_COS.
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
 * Computes a fully connected layer:
 *
 *	activation(features @ weights.T + bias)
 *
 * @features (..., n_in) and @weights (n_out, n_in) give (..., n_out). Runs on the device. Weights
 * may also be float8, float4 or packed, and are widened exactly. @options may be NULL.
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

/* The limit of each option of a convolution, and of an image's rows and columns. */
#define QRT_NN_MAX_EXTENT (1 << 30)

/*
 * Computes a 2-D convolution, as PyTorch's conv2d does. @features are (C_in, H, W) or (N, C_in, H,
 * W), and @kernels are (C_out, C_in / groups, kh, kw). Runs on the device.
 */
QRT_API enum qrt_status qrt_nn_conv(struct qrt_context *context, const struct qrt_tensor *features,
				    const struct qrt_tensor *kernels,
				    const struct qrt_conv_options *options,
				    struct qrt_tensor **out);

/*
 * Computes a transposed 2-D convolution, as PyTorch's conv_transpose2d does. @features are (C_in,
 * H, W) or (N, C_in, H, W), and @kernels are (C_in, C_out / groups, kh, kw). Runs on the device.
 */
QRT_API enum qrt_status qrt_nn_conv_transpose(struct qrt_context *context,
					      const struct qrt_tensor *features,
					      const struct qrt_tensor *kernels,
					      const struct qrt_conv_options *options,
					      struct qrt_tensor **out);

/*
 * Computes batch normalisation:
 *
 *	(features - means) / sqrt(variances + eps) * weights + bias
 *
 * @features are (C, H, W) or (N, C, H, W), and the other four tensors are vectors (C). The host
 * normalises, and the device multiplies.
 */
QRT_API enum qrt_status qrt_nn_batchnorm(struct qrt_context *context,
					 const struct qrt_tensor *features,
					 const struct qrt_tensor *means,
					 const struct qrt_tensor *variances,
					 const struct qrt_tensor *weights,
					 const struct qrt_tensor *bias, double eps,
					 struct qrt_tensor **out);

/*
 * Computes a Fourier KAN layer. out[j] is the sum over i and l of
 *
 *	tcos(ks[l] * features[i] + phis[j][i][l]) * ampls[j][i][l]
 *
 * for @features (..., n_in), @phis and @ampls (n_out, n_in, n_k), and @ks (n_k). Runs on the
 * device. qrt_nn_periodic() describes tcos.
 */
QRT_API enum qrt_status qrt_nn_kan(struct qrt_context *context, const struct qrt_tensor *features,
				   const struct qrt_tensor *phis, const struct qrt_tensor *ampls,
				   const struct qrt_tensor *ks, struct qrt_tensor **out);

enum qrt_layout {
	QRT_LAYOUT_DENSE = 0,
	QRT_LAYOUT_CONV_TRANSPOSE = 1, /* for the kernels of qrt_nn_conv_transpose() */
};

/*
 * Prepares weights once, for use in many calls. *@uploaded is a bfloat16 copy of @data that the
 * context's layers read with no pinning, copying or rearranging. @data has a type that
 * qrt_nn_linear() takes as weights. The copy is an ordinary tensor, which the caller releases.
 *
 * A card with room in its own memory gets the weights at their first use, and again after a reset.
 * It goes back to reading host memory once they could change: after qrt_tensor_get_data(), an
 * export, or their use as an output.
 */
QRT_API enum qrt_status qrt_nn_upload(struct qrt_context *context, const struct qrt_tensor *data,
				      enum qrt_layout layout, struct qrt_tensor **uploaded);

/*
 * Additions, activations and pools run on the host, and set no sticky status. Their results lie in
 * the context's memory pool.
 */

/*
 * Adds a bias to each channel. @bias is (C), and @features are (C), (N, C), (C, H, W) or (N, C, H,
 * W).
 */
QRT_API enum qrt_status qrt_nn_add_bias(struct qrt_context *context,
					const struct qrt_tensor *features,
					const struct qrt_tensor *bias, struct qrt_tensor **out);

/* Adds two tensors of one shape, as in a residual connection. */
QRT_API enum qrt_status qrt_nn_add(struct qrt_context *context, const struct qrt_tensor *features,
				   const struct qrt_tensor *others, struct qrt_tensor **out);

/* Computes max(x, 0) for each element x. */
QRT_API enum qrt_status qrt_nn_relu(struct qrt_context *context, const struct qrt_tensor *features,
				    struct qrt_tensor **out);

/* Computes 1 / (1 + exp(-x)) for each element x. */
QRT_API enum qrt_status qrt_nn_sigmoid(struct qrt_context *context,
				       const struct qrt_tensor *features, struct qrt_tensor **out);

/* Computes the softmax over the last axis. */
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

/*
 * Takes the maximum or the average of each window, as PyTorch's max_pool2d and avg_pool2d do.
 * @features are (C, H, W) or (N, C, H, W). In each pair, the height comes first.
 */
QRT_API enum qrt_status qrt_nn_pool2d(struct qrt_context *context,
				      const struct qrt_tensor *features, enum qrt_pooling pooling,
				      const int64_t kernel_size[2],
				      const struct qrt_pool2d_options *options,
				      struct qrt_tensor **out);

/*
 * Pools each image to a given size, as PyTorch's adaptive pools do. @features are (C, H, W) or
 * (N, C, H, W), and @output_size is a height and a width.
 */
QRT_API enum qrt_status qrt_nn_adaptive_pool2d(struct qrt_context *context,
					       const struct qrt_tensor *features,
					       enum qrt_pooling pooling,
					       const int64_t output_size[2],
					       struct qrt_tensor **out);

#endif /* QRT_NN_H */
