/* SPDX-License-Identifier: MIT */
/* Windows in which each channel stays by itself: depthwise convolution and pooling. */
#ifndef QRT_KERNELS_TAPS_H
#define QRT_KERNELS_TAPS_H

#include "kernels/vector.h"

enum qrt_tap_op {
	QRT_TAP_PRODUCT,
	QRT_TAP_STEPWISE, /* rounds each product to bfloat16 */
	QRT_TAP_SUM,
	QRT_TAP_MAX, /* a NaN wins */
};

struct qrt_taps {
	enum qrt_tap_op op;
	size_t positions, taps, channels;
	const char *const *pixels; /* [position][tap]; each has its channels next to each other */
	size_t size; /* of a channel's value: 2 for bfloat16, or without weights also 4 */
	struct qrt_plane weights; /* of a product: bfloat16 [tap][channel], with dense rows */
	struct qrt_plane results; /* [position][channel]; each row is a buffer of floats */
	bool first; /* start afresh, instead of going on from the results */
};

struct qrt_taps_kernels {
	/* Takes the taps in rising order. */
	void (*reduce)(const struct qrt_taps *t);
};

QRT_KERNEL_FAMILY(qrt_taps_kernels);

#endif /* QRT_KERNELS_TAPS_H */
