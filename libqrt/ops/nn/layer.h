/* SPDX-License-Identifier: MIT */
/* What the layers share. */
#ifndef QRT_OPS_NN_LAYER_H
#define QRT_OPS_NN_LAYER_H

#include <inttypes.h>
#include <qrt/nn.h>

#include "core/error.h"
#include "core/result.h"
#include "device/launch.h"
#include "kernels/elementwise.h"

/* Fails unless the device can run the layers' commands. */
static inline enum qrt_status qrt_layer_require(const struct qrt_context *context)
{
	return qrt_context_require(context, QNPU_CAP_BF16 | QNPU_CAP_DMA, "bfloat16 products");
}

/* Fails unless each of @count tensors is bfloat16. */
enum qrt_status qrt_layer_expect(const struct qrt_tensor *const tensors[],
				 const char *const names[], size_t count);

/* Fails unless two tensors have @dtype and one shape. */
enum qrt_status qrt_layer_expect_twins(const struct qrt_tensor *a, const struct qrt_tensor *b,
				       const char *const names[2], enum qrt_dtype dtype);

/* Whether @dtype is bfloat16, or a narrower float, all of whose values bfloat16 holds. */
bool qrt_layer_widens(enum qrt_dtype dtype);
enum qrt_status qrt_layer_expect_widenable(const struct qrt_tensor *tensor, const char *name);

/* Fails unless both of @pair are from @least to QRT_NN_MAX_EXTENT. */
enum qrt_status qrt_layer_expect_pair(const int64_t pair[2], const char *name, int64_t least);

/* Checks that @features are bfloat16 (C, H, W) or (N, C, H, W), and gives a view of four axes. */
enum qrt_status qrt_layer_images(const struct qrt_tensor *features, struct qrt_tensor *images);

/* Begins a result of @shape (N, C, H, W), without N if the features, inputs[0], have none. */
enum qrt_status qrt_layer_begin_images(struct qrt_result *result, const int64_t shape[4]);

/* A view of @vector that broadcasts along the axis that has @after axes after it, at most 2. */
struct qrt_tensor qrt_layer_spread(const struct qrt_tensor *vector, size_t after);

/* On the host. @a and @b broadcast to @out, and may be @out itself. */
enum qrt_status qrt_layer_apply(enum qrt_elementwise_fn op, const struct qrt_tensor *out,
				const struct qrt_tensor *a, const struct qrt_tensor *b);

/* The same on the device, for MUL or PERIODIC. @out is dense, and apart from @a and @b. */
enum qrt_status qrt_layer_launch(struct qrt_context *context, enum qnpu_opcode opcode,
				 const struct qrt_tensor *out, const struct qrt_tensor *a,
				 const struct qrt_tensor *b);

typedef void qrt_row_fn(const void *arg, size_t row, uint16_t *out, const uint16_t *in,
			size_t count);

/* Calls @fn, on several threads, for each run of @cols elements of @in and of the dense @out. */
enum qrt_status qrt_layer_each_row(const struct qrt_tensor *out, const struct qrt_tensor *in,
				   size_t cols, qrt_row_fn *fn, const void *arg);

/*
 * The bias and activation that follow a product. The device applies them before its one rounding.
 * Stepwise rounds between them, so there the host applies them, as the separate layers would.
 */
struct qrt_epilogue_args {
	const struct qrt_tensor *bias;
	uint64_t activation;
};

enum qrt_status qrt_epilogue_check(const struct qrt_epilogue_args *e, int64_t channels);

/* A MATVEC with the device's part filled in. Any bias is its addend, as one row. */
struct qrt_op qrt_epilogue_matvec(struct qrt_launch *launch, const struct qrt_epilogue_args *e);

/* The host's part, in place. The channel axis of @out has @after axes after it. */
enum qrt_status qrt_epilogue_finish(const struct qrt_epilogue_args *e, const struct qrt_tensor *out,
				    size_t after);

#endif /* QRT_OPS_NN_LAYER_H */
