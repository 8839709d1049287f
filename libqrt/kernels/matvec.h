/* SPDX-License-Identifier: MIT */
/*
 * The pieces of a bfloat16 matrix product, sums[i][j] = sum of a[i][k] * b[j][k], which
 * engine/matvec.c puts together.
 *
 * Rows of a are arranged QRT_A_STRIDE elements apart. Rows of b are arranged in panels of `nr`: for
 * each pair of k, one 32-bit word for each row, with the even k in the low half. Both are padded
 * with zeros to an even depth, and b also to a whole panel.
 */
#ifndef QRT_KERNELS_MATVEC_H
#define QRT_KERNELS_MATVEC_H

#include "core/plane.h"
#include "kernels/dispatch.h"

/* The largest block: the arranged part of a stays in L2, and a panel of b in L1. */
#define QRT_BLOCK_ROWS 192
#define QRT_BLOCK_COLS 512
#define QRT_BLOCK_DEPTH 512
#define QRT_MAX_NR 32

/* Not powers of two, so that rows fall into different cache sets. */
#define QRT_A_STRIDE (QRT_BLOCK_DEPTH + 32)
#define QRT_SUM_STRIDE (QRT_BLOCK_COLS + 16)

#define QRT_DOT_ROWS 4

struct qrt_product {
	size_t a_size; /* of an arranged element */
	/*
	 * Whether it flushes subnormals. It may then be used only on operands in which no arranging
	 * function found a tiny value; there no subnormal can arise, and it gives `precise`'s bits.
	 */
	bool flushes;
	/* Takes rows that are dense in k. Returns whether it found a tiny value. */
	bool (*arrange_a)(void *arranged, struct qrt_plane a, size_t rows, size_t depth);
	/* Adds to up to `mr` rows of `nr` sums, QRT_SUM_STRIDE apart; if @first, from zero. */
	void (*tile)(float *sums, const void *a, const uint32_t *b, size_t rows, size_t pairs,
		     bool first);
};

struct qrt_matvec_kernels {
	size_t mr, nr;
	/* Sums pair after pair, the odd k first, as x86's bfloat16 instruction does. */
	struct qrt_product precise;
	/* Rounds each product to bfloat16, and sums in rising k. */
	struct qrt_product stepwise;
	/* A faster `precise`, from the instruction set `native_isa` on; may be absent. */
	struct qrt_product native;
	enum qrt_isa native_isa;
	/* Takes up to `nr` rows, dense in k or in j. Returns whether it found a tiny value. */
	bool (*arrange_b)(uint32_t *arranged, struct qrt_plane b, size_t rows, size_t depth);
	/* Adds to each of @rows sums the product of @x with a row of @b, which is dense in k. */
	void (*dots)(float *sums, const uint16_t *x, struct qrt_plane b, size_t rows, size_t depth);
};

QRT_KERNEL_FAMILY(qrt_matvec_kernels);

#endif /* QRT_KERNELS_MATVEC_H */
