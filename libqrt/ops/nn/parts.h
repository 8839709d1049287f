/* SPDX-License-Identifier: MIT */
/* What the layers are built from: checks (layer.c) and steps (steps.c). */
#ifndef QRT_OPS_NN_PARTS_H
#define QRT_OPS_NN_PARTS_H

#include <inttypes.h>

#include "core/error.h"
#include "core/trace.h"
#include "kernels/elementwise.h"
#include "ops/nn/layer.h"

#define QRT_LAYER_CAPS (QNPU_CAP_BF16 | QNPU_CAP_DMA)

/* Where linear layers and convolutions have their tensors. */
enum {
	QRT_FEATURES,
	QRT_WEIGHTS,
	QRT_BIAS
};

/* Fails unless each of @count tensors is bfloat16. */
enum qrt_status qrt_layer_expect(const struct qrt_tensor *const tensors[],
				 const char *const names[], size_t count);

/* Fails unless two tensors have @dtype and one shape. */
enum qrt_status qrt_layer_expect_twins(const struct qrt_tensor *const tensors[2],
				       const char *const names[2], enum qrt_dtype dtype);

enum qrt_status qrt_layer_expect_widenable(const struct qrt_tensor *tensor, const char *name);

/* Fails unless both of @pair are from @least to QRT_NN_MAX_EXTENT. */
enum qrt_status qrt_layer_expect_pair(const int64_t pair[2], const char *name, int64_t least);

/* Checks the bias and the activation of a product with @channels outputs. */
enum qrt_status qrt_layer_expect_epilogue(const struct qrt_layer *layer, int64_t channels);

/* Checks that @features are bfloat16 (C, H, W) or (N, C, H, W), and gives a view of four axes. */
enum qrt_status qrt_layer_images(const struct qrt_tensor *features, struct qrt_tensor *images);

/* Gives the shape of in[0], with its last @count axes replaced. */
enum qrt_status qrt_layer_shape_like(const struct qrt_layer *layer, size_t count,
				     const int64_t *last, struct qrt_shape *shape);

/* A view of @vector that broadcasts along the axis that has @after axes after it, at most 2. */
struct qrt_tensor qrt_layer_spread(const struct qrt_tensor *vector, size_t after);

/* Gives the dense @to the values of @from, in its own type. */
void qrt_record_convert(struct qrt_recording *rec, const struct qrt_tensor *to,
			const struct qrt_tensor *from);

/* A view of @tensor if that is dense, or else of a copy in scratch memory. */
struct qrt_tensor qrt_record_dense(struct qrt_recording *rec, const struct qrt_tensor *tensor);

/* On the host. @a and @b broadcast to @out, and may be @out itself. */
void qrt_record_apply(struct qrt_recording *rec, enum qrt_elementwise_fn fn,
		      const struct qrt_tensor *out, const struct qrt_tensor *a,
		      const struct qrt_tensor *b);

/* The same on the device, for MUL or PERIODIC. @out is dense, and apart from @a and @b. */
void qrt_record_binary(struct qrt_recording *rec, enum qnpu_opcode opcode,
		       const struct qrt_tensor *out, const struct qrt_tensor *a,
		       const struct qrt_tensor *b);

/* A function for the host to call on each run of @cols elements. */
struct qrt_row_function {
	void (*call)(const struct qrt_row_function *self, size_t row, uint16_t *out,
		     const uint16_t *in);
	size_t cols;
	const struct qrt_normal *normals; /* for batchnorm: one for each of its channels */
	size_t channels;
};

void qrt_record_rows(struct qrt_recording *rec, struct qrt_row_function fn,
		     const struct qrt_tensor *out, const struct qrt_tensor *in);

/*
 * The epilogue is the bias and activation that follow a product. The device applies them before
 * its one rounding. Stepwise rounds between them, so there the host does, as separate layers would.
 *
 * The first gives a MATVEC with the device's part filled in: any bias is its addend, as one row.
 * The second records the host's part, in place. The channel axis of @out has @after axes after it.
 */
struct qrt_work qrt_epilogue_matvec(struct qrt_recording *rec, const struct qrt_layer *layer);
void qrt_epilogue_finish(struct qrt_recording *rec, const struct qrt_tensor *bias,
			 uint64_t activation, const struct qrt_tensor *out, size_t after);

#endif /* QRT_OPS_NN_PARTS_H */
