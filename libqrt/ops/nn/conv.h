/* SPDX-License-Identifier: MIT */
/* conv.c checks a convolution's arguments, and conv_record.c turns it into commands. */
#ifndef QRT_OPS_NN_CONV_H
#define QRT_OPS_NN_CONV_H

#include "ops/nn/parts.h"

/* The two kinds of convolution differ only in their window, and in where their filters lie. */
struct qrt_conv {
	struct qrt_tensor images; /* (N, C_in, H, W) */
	int64_t shape[4]; /* of the result */
	struct qnpu_window window;
	size_t groups;
	size_t filters, taps; /* of one group */
	const struct qrt_tensor *kernels; /* each filter's taps are dense */
	size_t filter_step, group_step; /* within the kernels, in whole filters */
};

/* @product is what qrt_epilogue_matvec() gives. */
void qrt_conv_record(struct qrt_recording *rec, const struct qrt_conv *conv,
		     struct qrt_work product, const struct qrt_tensor *out);

/* A view of @kernels, which have four axes, with the first two exchanged. */
static inline struct qrt_tensor qrt_conv_swap_channels(const struct qrt_tensor *kernels)
{
	const int64_t *shape = kernels->shape, *strides = kernels->strides;

	return (struct qrt_tensor){
		.data = kernels->data,
		.dtype = kernels->dtype,
		.rank = 4,
		.shape = { shape[1], shape[0], shape[2], shape[3] },
		.strides = { strides[1], strides[0], strides[2], strides[3] },
	};
}

#endif /* QRT_OPS_NN_CONV_H */
