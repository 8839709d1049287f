/* SPDX-License-Identifier: MIT */
/* What the files behind MATVEC, LINEAR and CONV share. */
#ifndef QRT_ENGINE_PRODUCT_H
#define QRT_ENGINE_PRODUCT_H

#include "engine/arranged.h"
#include "engine/grid.h"

/* The most rows of a block that keeps all its sums. */
#define QRT_BLOCK_ROWS 264
/* A slab of b, and the next one, leave half of a small L2 free. */
#define QRT_SLAB_ELEMENTS 131072

/* out[i][j] from a[i][k] and b[j][k], with vector lanes along j. The grid has those rows and columns. */
struct qrt_matvec {
	struct qrt_grid grid;
	const struct qrt_matvec_kernels *kernels;
	const struct qrt_product *product;
	size_t depth, slab;
	size_t b_size; /* 1 for narrow weights */
	uint32_t channels; /* if a is an image */
	bool swapped; /* a is in1 and b is in0, so the output is transposed */
	bool arranged; /* b lies in panels already */
	bool scatters; /* the output is not dense in j, so it is stored a block at a time */
	bool keeps_sums; /* of a whole block, instead of one strip's */
};

static inline struct qrt_plane qrt_matvec_a(const struct qrt_matvec *m, size_t matrix)
{
	return qrt_command_plane(m->grid.command, m->swapped ? QNPU_IN1 : QNPU_IN0, matrix);
}

static inline struct qrt_plane qrt_matvec_b(const struct qrt_matvec *m, size_t matrix)
{
	return qrt_command_plane(m->grid.command, m->swapped ? QNPU_IN0 : QNPU_IN1, matrix);
}

/* @plane itself if @usable, or else a dense copy at @spare. */
static inline struct qrt_plane qrt_gather_unless(bool usable, struct qrt_plane plane, size_t rows,
						 size_t cols, size_t size, void *spare)
{
	if (usable)
		return plane;
	qrt_plane_copy(qrt_plane_dense(spare, cols), plane, rows, cols, size);
	return qrt_plane_dense(spare, cols);
}

/* A strip's pace, at which the tiles of @rows rows together prefetch as much as each one reads. */
static inline size_t qrt_prefetch_pace(size_t rows, size_t mr)
{
	return howmany(QRT_PANEL * sizeof(uint32_t), howmany(rows, mr));
}

void qrt_matvec_block(struct qrt_grid *grid, const struct qrt_part *part, void *scratch);

/* Turns the @sums of @part, in rows that are QRT_SUM_STRIDE apart, into results. */
void qrt_matvec_finish(const struct qrt_matvec *m, const struct qrt_part *part, float *sums,
		       struct qrt_spare *spare);

/* A CONV with QRT_CMD_WINOGRAD. If a result is not finite, it clears @done and counts no event. */
enum qrt_status qrt_engine_winograd(struct qrt_command *command, bool *done);

#endif /* QRT_ENGINE_PRODUCT_H */
