/* SPDX-License-Identifier: MIT */
/* What the files behind net.h share. */
#ifndef QRT_OPS_NET_PARTS_H
#define QRT_OPS_NET_PARTS_H

#include "kernels/bf16.h"
#include "ops/net/net.h"

/* All of the slab that holds some data, which as one region takes one slot for all its contents. */
struct qrt_slab_data {
	void *data;
	struct qrt_span slab;
};

struct qrt_weights {
	size_t rank;
	int64_t shape[4], strides[4]; /* the strides count elements of dtype */
	enum qnpu_dtype dtype, scale_dtype;
	struct qrt_slab_data values, scales;
	size_t block, blocks;
	uint16_t flags; /* for the commands that read them */
};

/* A matrix that starts at @data, with no strides yet. It is absent if there is no data. */
struct qrt_matrix qrt_record_slab(struct qrt_recording *rec, const struct qrt_slab_data *data,
				  enum qnpu_dtype dtype);

/* The order in memory of a convolution's filters (outputs, C / groups, kh, kw): slowest axis first. */
const size_t *qrt_filter_order(const int64_t shape[4], int64_t groups);

/* Gives @tensor the strides of dense memory in which its axes lie in @order. */
void qrt_net_lay_out(struct qrt_tensor *tensor, const size_t *order);

/* The type in which LINEAR reads values of @dtype, once they are packed; or QNPU_DTYPE_NONE. */
enum qnpu_dtype qrt_net_narrow_dtype(enum qrt_dtype dtype);

struct qnpu_function qrt_net_function(struct qrt_function f);

/* The axes of some work, and each operand's strides along them. */
struct qrt_net_axes {
	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	int64_t strides[QNPU_ALL_OPERANDS][QRT_MAX_RANK];
};

/* Takes @operand's strides from the first @rank axes of @tensor, which broadcast. It may be NULL. */
void qrt_net_axes_set(struct qrt_net_axes *axes, int operand, const struct qrt_tensor *tensor,
		      size_t rank);

/* Sorts the axes as they lie in the output, the fastest last, and merges those that allow it. */
void qrt_net_axes_simplify(struct qrt_net_axes *axes);

/* Makes @axis the rows (@which 0) or columns of @work. Returns its size, or 1 if there is none. */
size_t qrt_net_axes_take(struct qrt_net_axes *axes, size_t axis, struct qrt_work *work, int which);

/* Records @work with @axes as its batch. */
void qrt_net_axes_record(struct qrt_recording *rec, const struct qrt_net_axes *axes,
			 struct qrt_work work);

/* A temporary of @like's shape. Images get their channels innermost. */
struct qrt_tensor qrt_net_temporary(struct qrt_recording *rec, enum qrt_dtype dtype,
				    const struct qrt_tensor *like, bool images);

/* qrt_net_pool() into a nonempty @out, with each window as one sum of a POOL command. */
void qrt_net_pool_at_once(struct qrt_recording *rec, enum qrt_net_pooling pooling,
			  const struct qrt_net_window *window, const struct qrt_tensor *out,
			  const struct qrt_tensor *in);

/* Whether the device has @cap, and a job has room for one sum of @depth terms. */
bool qrt_net_can_fuse(const struct qrt_context *context, uint32_t cap, size_t depth);

/* The work of @opcode with @product's epilogue, and its output and addends but for their strides. */
struct qrt_work qrt_net_product_work(struct qrt_recording *rec, uint16_t opcode,
				     const struct qrt_net_product *product);

/* Whether MATVEC can apply all of the epilogue. */
bool qrt_net_suits_matvec(const struct qrt_net_product *product);

/*
 * For a device with only MATVEC. The first gives the product up to its bias, into a float32
 * temporary @sums, and the second records the rest.
 */
struct qrt_net_product qrt_net_split(struct qrt_recording *rec, const struct qrt_net_product *whole,
				     struct qrt_tensor *sums, bool images);
void qrt_net_finish(struct qrt_recording *rec, const struct qrt_net_product *whole,
		    const struct qrt_tensor *sums);

#endif /* QRT_OPS_NET_PARTS_H */
