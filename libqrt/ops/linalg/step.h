/* SPDX-License-Identifier: MIT */
/* One batch of matrix products, which is all that an execution space is asked for. */
#ifndef QRT_OPS_LINALG_STEP_H
#define QRT_OPS_LINALG_STEP_H

#include "ops/linalg/view.h"

/* The last part of a step: out = alpha * sums + beta * addend. */
struct qrt_ending {
	struct qrt_view out, addend;
	struct qrt_scalar alpha, beta;
};

/*
 * sums[r][c] = sum of factor[0][r][k] * factor[1][c][k]. Only the depth may be empty. The output
 * is a whole dense tensor, overlaps nothing, and does not run down its columns.
 */
struct qrt_step {
	struct qrt_view factor[2];
	struct qrt_ending end;
	size_t batch, rows, cols, depth;
	struct qrt_context *context;
	struct qrt_gpu *gpu;
	enum qrt_compute_type compute_type;
};

/* Each space says how many bytes a step will borrow, and runs it. */
size_t qrt_host_workspace(const struct qrt_step *step);
enum qrt_status qrt_host_run(const struct qrt_step *step);
size_t qrt_npu_workspace(const struct qrt_step *step);
enum qrt_status qrt_npu_run(const struct qrt_step *step);
size_t qrt_gpu_workspace(const struct qrt_step *step);
enum qrt_status qrt_gpu_run(const struct qrt_step *step);

/* Whether the device could run the step as an elementwise product. Its axes need not be set. */
bool qrt_npu_can_mul(const struct qrt_step *step);

/* The host's way with many tiny matrices, which would cost more to hand to BLAS than to multiply. */
bool qrt_lanes_suit(const struct qrt_step *step);
enum qrt_status qrt_lanes_run(const struct qrt_step *step);
/* A faster one, for somewhat larger matrices too, if they are real and lie in plain rows. */
bool qrt_small_suits(const struct qrt_step *step);
enum qrt_status qrt_small_run(const struct qrt_step *step);

/* The type in which the host works on values of @dtype. */
static inline enum qrt_dtype qrt_host_type(enum qrt_dtype dtype)
{
	return dtype == QRT_BFLOAT16 ? QRT_FLOAT32 : dtype;
}

/* The terms of a tile's sums that are not structural zeros. */
struct qrt_interval qrt_step_terms(const struct qrt_step *step, struct qrt_rect tile);

/* The same ending, for one matrix of the batch. */
struct qrt_ending qrt_ending_at(const struct qrt_ending *end, size_t batch);

#define QRT_ENDING_COLS 4096
#define QRT_ENDING_SPARE (QRT_ENDING_COLS * 2 * sizeof(double))

/*
 * Ends a tile of at most QRT_ENDING_COLS columns. @sums has dense rows of the output's host type.
 * It is overwritten, and if @in_place is the output itself.
 */
void qrt_ending_apply(const struct qrt_ending *end, struct qrt_rect tile, struct qrt_plane sums,
		      bool in_place, void *spare);

/* A batch of matrices, cut into tiles of one size but for those at the edges. */
struct qrt_tiling {
	size_t batch, rows, cols;
	size_t tile_rows, tile_cols;
	size_t per_task; /* tiles; 0 suits work that is about as cheap as a copy */
	void (*fn)(const void *arg, size_t batch, struct qrt_rect tile, void *scratch);
	const void *arg;
};

/* Calls @tiling->fn for each tile, on several threads. */
enum qrt_status qrt_tiling_run(const struct qrt_tiling *tiling);

/* A dense copy of a factor, with its structure written out wherever a panel has nonzeros. */
struct qrt_gathered {
	struct qrt_tensor *tensor;
	struct qrt_axes batch, rows, cols;
};

size_t qrt_gathered_size(const struct qrt_view *view, enum qrt_dtype dtype);

/* Makes @view one of the copy. The caller releases @gathered->tensor, even after a failure. */
enum qrt_status qrt_gather(struct qrt_view *view, enum qrt_dtype dtype, struct qrt_pool *pool,
			   struct qrt_gathered *gathered);

#endif /* QRT_OPS_LINALG_STEP_H */
