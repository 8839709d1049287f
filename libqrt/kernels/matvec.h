/* SPDX-License-Identifier: MIT */
/*
 * The pieces of a bfloat16 matrix product, sums[i][j] = sum of a[i][k] * b[j][k], which
 * engine/product_block.c puts together.
 *
 * Rows of a are arranged QRT_A_STRIDE elements apart. Rows of b are arranged in panels: for each
 * pair of k, one 32-bit word for each row, with the even k in the low half. Both are padded with
 * zeros to an even depth, and b also to a whole panel.
 */
#ifndef QRT_KERNELS_MATVEC_H
#define QRT_KERNELS_MATVEC_H

#include "core/plane.h"
#include "kernels/dispatch.h"
#include "kernels/finish.h"

/* The most that one call takes. */
#define QRT_BLOCK_COLS 512
#define QRT_BLOCK_DEPTH 640
/* The most rows of b that a tile takes, on any instruction set. */
#define QRT_MAX_NR 32
/* The rows in a product's panel. It is the same everywhere, so that weights are arranged only once. */
#define QRT_PANEL ((size_t)16)

/* Odd numbers of cache lines, so that rows fall into different cache sets. */
#define QRT_A_STRIDE ((size_t)QRT_BLOCK_DEPTH + 32)
#define QRT_SUM_STRIDE ((size_t)QRT_BLOCK_COLS + 16)

struct qrt_panels {
	uint32_t *words;
	size_t width; /* rows in each */
	size_t apart; /* words from one to the next */
};

/* The word of row @j for the first pair. */
static inline uint32_t *qrt_panels_at(struct qrt_panels b, size_t j)
{
	return b.words + j / b.width * b.apart + j % b.width;
}

/* A few rows of a, which stay in the nearest cache while all of b streams past. */
struct qrt_strip {
	float *sums; /* rows are QRT_SUM_STRIDE apart, and are written to the end of a panel */
	const void *a;
	const uint32_t *b; /* in panels of QRT_PANEL */
	size_t apart;
	size_t rows, cols, pairs;
	bool first; /* start from zero, instead of going on from the sums */
	struct qrt_finish *finish; /* if set, it takes the sums instead; not for `stepwise` */
	size_t row, col; /* where the strip begins in the finish's output */
	/* Memory to prefetch, in panels like b's. Each tile moves it on by @pace bytes for each pair. */
	uintptr_t ahead;
	size_t pace;
};

struct qrt_product {
	size_t a_size; /* of an arranged element */
	/*
	 * Whether it flushes subnormals. They arise only from tiny factors, below 2^-56, which the
	 * arranging functions report. Without those it gives `precise`'s bits.
	 */
	bool flushes;
	/* Takes rows that are dense in k. Returns whether it found a tiny value. */
	bool (*arrange_a)(void *arranged, struct qrt_plane a, size_t rows, size_t depth);
	void (*multiply)(struct qrt_strip *strip);
};

struct qrt_matvec_kernels {
	size_t mr; /* rows of a tile */
	size_t finish_cols; /* a strip can have a finish if its columns are a multiple of this; or 0 */
	/* Sums pair after pair, the odd k first, as x86's bfloat16 instruction does. */
	struct qrt_product precise;
	/* Rounds each product to bfloat16, and sums in rising k. */
	struct qrt_product stepwise;
	/* A faster `precise`, for qrt_has_bf16_instructions(). */
	struct qrt_product native;
	/*
	 * Takes rows that are dense in k or in j. A panel needs room for a multiple of QRT_PANEL pairs,
	 * and @to for a multiple of QRT_MAX_NR rows. Returns whether it found a tiny value.
	 */
	bool (*arrange_b)(struct qrt_panels to, struct qrt_plane b, size_t rows, size_t depth);
	/* Adds to each of @rows sums the product of @x with a row of @b, which is dense in k. */
	void (*dots)(float *sums, const uint16_t *x, struct qrt_plane b, size_t rows, size_t depth);
};

QRT_KERNEL_FAMILY(qrt_matvec_kernels);

/* The calling thread's fastest product, among those that sum in `precise`'s order. */
static inline const struct qrt_product *qrt_fastest_product(const struct qrt_matvec_kernels *k)
{
	return qrt_has_bf16_instructions() ? &k->native : &k->precise;
}

#endif /* QRT_KERNELS_MATVEC_H */
