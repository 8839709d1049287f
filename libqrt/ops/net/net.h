/* SPDX-License-Identifier: MIT */
/*
 * The pieces of a whole network, for the graph to record. Each becomes commands if the device has
 * the capability for it, and otherwise older commands or host steps that give the same values.
 *
 * Unless it says otherwise, a tensor here is float32 or bfloat16 and has any strides. An output has
 * distinct elements, need not be dense, and may be empty. All tensors lie in memory that the device
 * reaches as it is, and the caller has checked that their shapes fit. Arithmetic is float32, and a
 * result is rounded once, to the output's type.
 */
#ifndef QRT_OPS_NET_NET_H
#define QRT_OPS_NET_NET_H

#include "core/slabs.h"
#include "device/recording.h"

enum qrt_fn {
	QRT_FN_COPY, /* also converts between the two types */
	QRT_FN_CLAMP, /* to [alpha, beta]; NaN stays NaN */
	QRT_FN_LEAKY_RELU, /* alpha x below 0 */
	QRT_FN_SIGMOID,
	QRT_FN_HARD_SIGMOID, /* alpha x + beta, clamped to [0, 1] */
	QRT_FN_HARD_SWISH,
	QRT_FN_SILU,
	QRT_FN_TANH,
	QRT_FN_GELU,
	QRT_FN_GELU_TANH,
	/* These take a second input. */
	QRT_FN_ADD,
	QRT_FN_SUB,
	QRT_FN_MUL,
	QRT_FN_DIV,
};

/* All zeros is a plain copy, which as an activation means none. */
struct qrt_function {
	enum qrt_fn fn;
	float alpha, beta;
};

/* out = f(a) or f(a, b). The inputs broadcast to @out; either may be the very same array. */
void qrt_net_each(struct qrt_recording *rec, struct qrt_function f, const struct qrt_tensor *out,
		  const struct qrt_tensor *a, const struct qrt_tensor *b);

enum qrt_row_fn {
	QRT_ROW_SOFTMAX, /* a row that is all minus infinity gives NaN */
	QRT_ROW_LAYER_NORM, /* (x - mean) / sqrt(variance + eps) * scale + bias */
	QRT_ROW_RMS_NORM, /* x / sqrt(mean of squares + eps) * scale + bias */
};

/* Along the last axis. @scale and @bias are optional, and broadcast to @out. */
void qrt_net_rows(struct qrt_recording *rec, enum qrt_row_fn fn, float eps,
		  const struct qrt_tensor *out, const struct qrt_tensor *in,
		  const struct qrt_tensor *scale, const struct qrt_tensor *bias);

/* Where a window lies on an image, height first. The output's shape says how far it goes. */
struct qrt_net_window {
	int64_t kernel[2], stride[2], dilation[2];
	int64_t padding[2]; /* before the image; after it, whatever the windows reach */
};

enum qrt_net_pooling {
	QRT_NET_MAX,
	QRT_NET_MEAN, /* of the pixels that exist */
	QRT_NET_MEAN_PADDED, /* the sum, over the kernel's whole area */
};

/* Images are (N, C, H, W) by their axes, and fastest when the channels' stride is 1. */
void qrt_net_pool(struct qrt_recording *rec, enum qrt_net_pooling pooling,
		  const struct qrt_net_window *window, const struct qrt_tensor *out,
		  const struct qrt_tensor *in);

/* A constant factor, in the form in which the device reads it. */
struct qrt_weights;

/*
 * @values is (outputs, depth) for a product, or (outputs, channels / groups, kh, kw) for a
 * convolution. It is of any float type, which is rounded to bfloat16 unless it is narrower. For a
 * product it may also be int8 or uint8, and weight [n][k] is then
 *
 *	(values[n][k] - zeros[n][k / block]) * scales[n][k / block]
 */
struct qrt_weights_source {
	const struct qrt_tensor *values;
	const struct qrt_tensor *scales, *zeros; /* float32 (outputs, blocks); each is optional */
	int64_t block;
	bool four_bits; /* each of the values is from 0 to 15 */
	int64_t groups; /* of a convolution */
	bool winograd; /* its steps and dilations are 1, and it may give up some accuracy for speed */
};

/* The weights need nothing of @source afterwards. Their data lies in @slabs. */
enum qrt_status qrt_weights_create(struct qrt_context *context, struct qrt_slabs *slabs,
				   const struct qrt_weights_source *source,
				   struct qrt_weights **weights);
void qrt_weights_release(struct qrt_weights *weights);

/*
 * out = activation(scale * sums + bias + residual). The sums follow the thread's rounding and analog
 * model. The second factor is either @weights or, if that is NULL, @b. @a and @b are bfloat16.
 */
struct qrt_net_product {
	const struct qrt_tensor *out, *a, *b;
	const struct qrt_weights *weights;
	float scale;
	const struct qrt_tensor *bias; /* optional: float32, one for each output */
	const struct qrt_tensor *residual; /* optional; broadcasts to out, or is out itself */
	struct qrt_function activation;
};

/* out (..., M, N) from a (..., M, K) and b (..., N, K), whose leading axes broadcast. */
void qrt_net_multiply(struct qrt_recording *rec, const struct qrt_net_product *product);

/* out (N, outputs, H', W') from a (N, C, H, W) and b (outputs, C / groups, kh, kw). */
void qrt_net_convolve(struct qrt_recording *rec, const struct qrt_net_product *product,
		      const struct qrt_net_window *window, int64_t groups);

#endif /* QRT_OPS_NET_NET_H */
