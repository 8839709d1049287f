/* SPDX-License-Identifier: MIT */
/*
 * A layer has three parts: its shapes, its recording, and a public function that describes it to
 * qrt_layer_run(). Code that puts several layers in one recording calls the first two.
 */
#ifndef QRT_OPS_NN_LAYER_H
#define QRT_OPS_NN_LAYER_H

#include <qrt/nn.h>

#include "core/result.h"
#include "device/recording.h"

struct qrt_layer;

struct qrt_layer_type {
	uint32_t caps; /* that the device needs */
	/* Checks all the arguments. The result has the type of in[0]. */
	enum qrt_status (*shape)(const struct qrt_layer *layer, struct qrt_shape *shape);
	/* Follows shape(). @out is dense, not empty, and apart from the inputs. */
	void (*record)(struct qrt_recording *rec, const struct qrt_layer *layer,
		       const struct qrt_tensor *out);
};

/* The arguments of a function in <qrt/nn.h>, with the defaults filled in. */
struct qrt_layer {
	const struct qrt_layer_type *type;
	const struct qrt_tensor *in[QRT_MAX_INPUTS]; /* in the function's order; a bias is last */
	uint64_t activation;
	int64_t size[2]; /* of a pool's kernel, or of an adaptive pool's result */
	int64_t stride[2], padding[2], dilation[2], output_padding[2], groups;
	double eps;
	enum qrt_pooling pooling;
	/* 0, or float32 for a convolution with no bias or activation, whose sums are then kept */
	enum qrt_dtype result_dtype;
};

extern const struct qrt_layer_type qrt_layer_mul, qrt_layer_mul_f32, qrt_layer_mul_i16,
	qrt_layer_periodic, qrt_layer_linear, qrt_layer_conv, qrt_layer_conv_transpose,
	qrt_layer_batchnorm, qrt_layer_kan, qrt_layer_add_bias, qrt_layer_add, qrt_layer_relu,
	qrt_layer_sigmoid, qrt_layer_softmax, qrt_layer_pool, qrt_layer_adaptive_pool;

/* A layer that has no arguments but tensors. */
#define QRT_LAYER(name, ...) \
	(&(struct qrt_layer){ .type = &qrt_layer_##name, .in = { __VA_ARGS__ } })

/* Fails unless @context can run @layer and its arguments fit together. */
enum qrt_status qrt_layer_shape(const struct qrt_context *context, const struct qrt_layer *layer,
				struct qrt_shape *shape);

/* The tensors' memory must last as long as the recording; @layer and the structs need not. */
void qrt_layer_record(struct qrt_recording *rec, const struct qrt_layer *layer,
		      const struct qrt_tensor *out);

enum qrt_status qrt_layer_run(struct qrt_context *context, const struct qrt_layer *layer,
			      struct qrt_tensor **out);

/* Whether @dtype is bfloat16, or a narrower float, all of whose values bfloat16 holds. */
bool qrt_layer_widens(enum qrt_dtype dtype);

#endif /* QRT_OPS_NN_LAYER_H */
