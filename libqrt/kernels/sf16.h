/* SPDX-License-Identifier: MIT */
/* Kernels for saturating fixed point. All results are exact, so every version gives the same. */
#ifndef QRT_KERNELS_SF16_H
#define QRT_KERNELS_SF16_H

#include <qnpu_cmd.h>

#include "core/plane.h"
#include "kernels/dispatch.h"

/* Fraction bits, and the code that 1 would have. A wide value has twice as many bits. */
#define SF16_BITS 15
#define SF16_ONE (INT64_C(1) << SF16_BITS)

/* The longest run that a kernel takes; its counts then fit in 16-bit lanes. */
#define QRT_SF16_RUN 65536

/* The largest slab of a matrix product. Its depth is what 32-bit sums of split factors allow. */
#define QRT_SF16_ROWS 96
#define QRT_SF16_COLS 256
#define QRT_SF16_DEPTH 256

/* Rows of sums lie this far apart, which spreads them over the cache's sets. */
#define QRT_SF16_SUM_STRIDE (QRT_SF16_COLS + 8)

/* What some codes hold. */
struct qrt_sf16_census {
	int32_t min, max;
	uint64_t zeros, negatives, at_limits;
};

#define QRT_SF16_NO_CODES ((struct qrt_sf16_census){ .min = INT16_MAX, .max = INT16_MIN })

/* sums[i][j] += sum(a[i][k] * b[j][k]) << shift, modulo 2^64. The factors may have any strides. */
struct qrt_sf16_slab {
	uint64_t *sums;
	struct qrt_plane a, b;
	size_t rows, cols, depth;
	unsigned int shift;
};

struct qrt_sf16_kernels {
	/*
	 * An elementwise command over dense runs: @data has its operands, NULL if absent, and an
	 * input may be the very same array as the output. Adds to @events.
	 */
	void (*apply)(enum qnpu_opcode opcode, void *const data[], size_t count, uint64_t events[]);
	/* Adds a dense run to @census. */
	void (*survey)(struct qrt_sf16_census *census, const int16_t *codes, size_t count);
	int64_t (*dot)(const int16_t *a, const int16_t *b, size_t count);
	/* May overwrite the sums past the slab's last column. */
	void (*product)(const struct qrt_sf16_slab *slab, void *scratch);
	/* Rounds and clamps wide values. Returns how many saturated. */
	size_t (*narrow)(int16_t *out, const uint64_t *wide, size_t count);
};

/* The scratch memory of a product, in bytes. */
#define QRT_SF16_SCRATCH ((size_t)128 << 10)

QRT_KERNEL_FAMILY(qrt_sf16_kernels);

/* The code nearest to a wide value, with ties upwards, before clamping. */
static inline int64_t sf16_round(int64_t wide)
{
	return ((wide >> (SF16_BITS - 1)) + 1) >> 1;
}

/* The same for the quotient of two codes. @b is not 0. */
static inline int64_t sf16_quotient(int64_t a, int64_t b)
{
	int64_t above = 2 * a * SF16_ONE + b, below = 2 * b;

	return above / below - (above % below && (above < 0) != (below < 0));
}

static inline int16_t sf16_clamp(int64_t code)
{
	return (int16_t)MIN(MAX(code, INT16_MIN), INT16_MAX);
}

#endif /* QRT_KERNELS_SF16_H */
