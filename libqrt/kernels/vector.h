/* SPDX-License-Identifier: MIT */
/* The vector unit's arithmetic, which also finishes the sums of a product. */
#ifndef QRT_KERNELS_VECTOR_H
#define QRT_KERNELS_VECTOR_H

#include <qnpu_cmd.h>

#include "core/plane.h"
#include "kernels/bf16.h"
#include "kernels/dispatch.h"

/* A buffer of floats has room for a multiple of this many, which a kernel may all use. */
#define QRT_VECTOR_PADDING 32

/* A matrix of bfloat16 (size 2) or float32 (size 4) values. It has no data if it is absent. */
struct qrt_reals {
	struct qrt_plane plane;
	size_t size;
};

static inline struct qrt_reals qrt_reals_at(struct qrt_reals r, size_t row, size_t col)
{
	if (r.plane.data)
		r.plane = qrt_plane_at(r.plane, row, col, r.size);
	return r;
}

static inline float qrt_real_get(const void *data, size_t size)
{
	return size == 2 ? bf16_to_f32(*(const uint16_t *)data) : *(const float *)data;
}

#define QRT_MAP_INPUTS 3

/*
 * out = f(scale * in[0] + in[1] + in[2]), where the last two are optional. QNPU_FN_SUB, _MUL and _DIV
 * instead replace the first addition, and QNPU_FN_ADD is the identity.
 */
struct qrt_map {
	struct qrt_reals out, in[QRT_MAP_INPUTS];
	float scale;
	struct qnpu_function f;
	bool may_flush; /* subnormal results, with an instruction that only QRT_ISA_AVX512_BF16 has */
};

struct qrt_vector_kernels {
	/*
	 * Column strides are 1, or 0 in an input. An input is apart from the output, or the very same.
	 * Returns true if any result may be infinite or NaN.
	 */
	bool (*map)(const struct qrt_map *map, size_t rows, size_t cols);
	/* These two work in place, on a buffer. Without @centre, the mean is taken as zero. */
	void (*softmax)(float *row, size_t count);
	void (*normalize)(float *row, size_t count, bool centre, float epsilon);
};

QRT_KERNEL_FAMILY(qrt_vector_kernels);

#endif /* QRT_KERNELS_VECTOR_H */
