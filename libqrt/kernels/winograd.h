/* SPDX-License-Identifier: MIT */
/*
 * Winograd's F(2x2, 3x3). A tile of 2x2 results comes from 4x4 pixels with 16 products for each
 * channel, where the plain sums have 36. Each transform applies the same sums along both axes:
 *
 *	pixels		d0 - d2, d1 + d2, d2 - d1, d1 - d3
 *	filters		g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2
 *	results		m0 + m1 + m2, m1 - m2 - m3
 */
#ifndef QRT_KERNELS_WINOGRAD_H
#define QRT_KERNELS_WINOGRAD_H

#include "kernels/matvec.h"

#define QRT_WINOGRAD_TAPS 9
#define QRT_WINOGRAD_TERMS 16
/* The columns of a tile whose 16 sums fill a row of QRT_BLOCK_COLS. */
#define QRT_WINOGRAD_COLS ((size_t)QRT_BLOCK_COLS / QRT_WINOGRAD_TERMS)

struct qrt_winograd_kernels {
	/* From [tap][channel] to [term][channel], which has a zero after an odd number of channels. */
	void (*filter)(uint16_t *terms, const uint16_t *taps, size_t channels);
	/*
	 * Writes each term at its offset from @terms, as arrange_a() does for elements of @size
	 * bytes. A term has room for a multiple of QRT_MAX_NR.
	 */
	void (*pixels)(char *terms, const size_t offsets[QRT_WINOGRAD_TERMS], size_t size,
		       const uint16_t *const pixels[QRT_WINOGRAD_TERMS], size_t channels);
	/*
	 * Takes a row of sums [term][column] for each of @tiles neighbouring tiles. Writes their upper
	 * and their lower results, as [position][column]. Returns true if any is infinite or NaN.
	 */
	bool (*results)(float *upper, float *lower, const float *sums, size_t tiles, size_t cols);
};

QRT_KERNEL_FAMILY(qrt_winograd_kernels);

#endif /* QRT_KERNELS_WINOGRAD_H */
