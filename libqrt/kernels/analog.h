/* SPDX-License-Identifier: MIT */
/* The analog model's converters and multiplier. Every instruction set gives the same bits. */
#ifndef QRT_KERNELS_ANALOG_H
#define QRT_KERNELS_ANALOG_H

#include "core/plane.h"
#include "kernels/dispatch.h"

/*
 * Products that share a key, and the most floats that a kernel takes in one line. Part of the noise's
 * definition, so it never changes.
 */
#define QRT_ANALOG_RUN 256

struct qrt_multiplier {
	float noise;
	float levels; /* of the output converter on each side of zero; 0 if it does not round */
	float scale[2]; /* of the two factors */
	bool stepwise;
};

/* What reads a partial sum. */
struct qrt_sum_converter {
	float range, noise, levels;
	bool widens; /* the range doubles until it holds the sum */
};

struct qrt_weight_errors {
	float noise, drift, spread;
	float octaves; /* the binary logarithm of the weights' age */
};

/*
 * A slab holds some terms of a factor: a line for each term, and in it a lane for each of the
 * factor's rows. Lines of slabs and of sums are this far apart, which is no power of two.
 */
#define QRT_ANALOG_STRIDE (QRT_ANALOG_RUN + 16)
/* A kernel may use a multiple of this many lanes. */
#define QRT_ANALOG_PADDING 64
/*
 * So many terms are summed apart, with one rounding for each, before they join their partial sum.
 * A vector can then hold neighbouring terms of one sum, or one term of many, for the same bits.
 */
#define QRT_ANALOG_GROUP 8

/* Those that take levels, a multiplier or a converter return how many values were clipped. */
struct qrt_analog_kernels {
	/* The largest finite magnitude among bfloat16 values that are @step apart. */
	uint16_t (*peak)(const uint16_t *values, ptrdiff_t step, size_t count);
	/* A hash of such values. */
	uint32_t (*digest)(const uint16_t *values, ptrdiff_t step, size_t count);
	/* Divides by @scale unless that is 0, clips and rounds, in place. */
	uint32_t (*convert)(float *values, size_t count, float scale, float levels);
	/* The same from a dense row of bfloat16 values. */
	uint32_t (*convert_row)(float *values, const uint16_t *row, size_t count, float scale,
				float levels);
	/* The same into a slab, from such a row and a scale for each lane. */
	uint32_t (*convert_slab)(float *slab, struct qrt_plane rows, size_t lanes, size_t lines,
				 const float *scales, float levels);
	/* Adds noise to converted weights and lets them drift, as their digests and a key for each say. */
	void (*disturb)(float *weights, const uint32_t *digests, size_t count,
			const struct qrt_weight_errors *errors, const uint64_t keys[2]);
	/* Adds the product of converted factors to each sum, with noise drawn from @key and i. */
	uint32_t (*accumulate)(float *sums, const float *u, const float *v, size_t count,
			       const struct qrt_multiplier *multiplier, uint64_t key);
	/* Adds u[k][i] * v[k][j] to sums[i][j] by groups, in rising k. */
	void (*multiply)(float *sums, const float *u, const float *v, size_t rows, size_t cols,
			 size_t lines);
	/* convert_slab() and multiply() with no slab, for a @u from convert_row(). */
	uint32_t (*multiply_once)(float *sums, const float *u, struct qrt_plane rows, size_t lanes,
				  size_t lines, const float *scales, float levels);
	/* Adds partial sum i, converted and times @scale and @scales[i], to total i. Zeroes it. */
	uint32_t (*collect)(float *totals, float *sums, size_t count, float scale,
			    const float *scales, const struct qrt_sum_converter *converter,
			    uint64_t key, uint32_t first);
};

QRT_KERNEL_FAMILY(qrt_analog_kernels);

#endif /* QRT_KERNELS_ANALOG_H */
