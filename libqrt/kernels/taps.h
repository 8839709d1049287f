/* SPDX-License-Identifier: MIT */
/* Windows in which each channel stays by itself: depthwise convolution and pooling. */
#ifndef QRT_KERNELS_TAPS_H
#define QRT_KERNELS_TAPS_H

#include "kernels/finish.h"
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

/* Neighbouring windows in a row, whose taps are neighbouring pixels. All values are bfloat16. */
struct qrt_slide {
	struct qrt_plane image; /* [y][x] */
	size_t height, width; /* of the image, around which lie zeros */
	int64_t y, x; /* of the first window's first tap */
	size_t kernel_rows, positions;
	size_t channels; /* at least QRT_VECTOR_PADDING */
	struct qrt_plane weights, results; /* as in qrt_taps */
	struct qrt_finish *finish; /* if set, it takes the results instead */
	size_t row; /* of the first window, in the finish's output */
};

typedef void qrt_slide_fn(const struct qrt_slide *s);

struct qrt_taps_kernels {
	/* Takes the taps in rising order. */
	void (*reduce)(const struct qrt_taps *t);
	/*
	 * The loop for windows of @width that are @step apart, or NULL. It gives the bits of
	 * QRT_TAP_PRODUCT, but loads each pixel once for several windows.
	 */
	qrt_slide_fn *(*find_slide)(size_t width, size_t step);
};

QRT_KERNEL_FAMILY(qrt_taps_kernels);

#endif /* QRT_KERNELS_TAPS_H */
