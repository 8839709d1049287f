/* SPDX-License-Identifier: MIT */
/* Weights of 8 and 4 bits, as LINEAR reads them. */
#ifndef QRT_KERNELS_NARROW_H
#define QRT_KERNELS_NARROW_H

#include <qnpu_validate.h>

#include "core/plane.h"
#include "kernels/bf16.h"
#include "kernels/dispatch.h"

/* Weights [row][k], for k from `first` on. */
struct qrt_narrow {
	enum qnpu_dtype dtype, scale_dtype; /* the second may be QNPU_DTYPE_NONE */
	struct qrt_plane codes; /* bytes, from that of `first` on; each row is dense */
	struct qrt_plane scales; /* from that of k = 0 on */
	size_t block; /* with no scales, at least the whole depth */
	size_t first; /* even */
};

/* A vector's sums are made in pieces of this many terms, which bounds the memory for its copies. */
#define QRT_DOT_DEPTH 8192

struct qrt_scale {
	float factor, zero;
};

static ALWAYS_INLINE struct qrt_scale qrt_narrow_scale(const struct qrt_narrow *w,
						       enum qnpu_dtype dtype, size_t row,
						       size_t block)
{
	uint32_t code;

	switch (dtype) {
	case QNPU_DTYPE_F32:
		return (struct qrt_scale){ *(float *)qrt_plane_at(w->scales, row, block, 4).data,
					   0 };
	case QNPU_DTYPE_F32_X2:
		return *(struct qrt_scale *)qrt_plane_at(w->scales, row, block, 8).data;
	case QNPU_DTYPE_E8M0:
		/* The top bit of the fraction makes 2^-127 of code 0, and a NaN of 255. */
		code = *(uint8_t *)qrt_plane_at(w->scales, row, block, 1).data;
		return (struct qrt_scale){ f32_from_bits(code << 23 | (code % 255 ? 0 : 1 << 22)),
					   0 };
	default:
		return (struct qrt_scale){ 1, 0 };
	}
}

struct qrt_narrow_kernels {
	/* Rounds the weights to bfloat16, in dense rows of @out. */
	void (*widen)(struct qrt_plane out, const struct qrt_narrow *w, size_t rows, size_t depth);
	/* Adds to each of @rows sums one piece's products of @x with a row of unrounded weights. */
	void (*dots)(float *sums, const uint16_t *x, const struct qrt_narrow *w, size_t rows,
		     size_t depth);
};

QRT_KERNEL_FAMILY(qrt_narrow_kernels);

#endif /* QRT_KERNELS_NARROW_H */
