/* SPDX-License-Identifier: MIT */
/*
 * How an operation runs on a device. It names the tensors that the device will read and write,
 * emits work of any size on matrices within them, and ends the launch:
 *
 *	qrt_launch_begin(&launch, context);
 *	op.operand[QNPU_IN0] = qrt_launch_read(&launch, x);
 *	op.operand[QNPU_OUT] = qrt_launch_write(&launch, y);
 *	qrt_launch_emit(&launch, &op);
 *	return qrt_launch_end(&launch);
 *
 * The launch makes the memory reachable, and cuts the work into commands and jobs that the device
 * accepts. Its first failure sticks: later calls do nothing, and the end reports it.
 */
#ifndef QRT_DEVICE_LAUNCH_H
#define QRT_DEVICE_LAUNCH_H

#include "core/plane.h"
#include "device/batch.h"

#define QRT_LAUNCH_REGIONS 16

struct qrt_matrix {
	struct qrt_plane plane; /* by its address in this process; no data if absent */
	enum qnpu_dtype dtype;
	unsigned int region;
};

/* Another matrix in the same memory as @base, @offset elements on from it. */
static inline struct qrt_matrix qrt_matrix_at(struct qrt_matrix base, ptrdiff_t offset,
					      ptrdiff_t row_stride, ptrdiff_t col_stride)
{
	if (base.plane.data)
		base.plane = (struct qrt_plane){
			(char *)base.plane.data + offset * (ptrdiff_t)qnpu_dtype_size(base.dtype),
			{ row_stride, col_stride },
		};
	return base;
}

/* A command without limits. No rows or columns is no work; a sum of no depth is 0. */
struct qrt_op {
	uint16_t opcode, flags;
	size_t rows, cols, depth;
	struct qrt_matrix operand[QNPU_MAX_OPERANDS];
	union qnpu_param param;
};

/* Memory that the operation named. Its index is its slot. */
struct qrt_region {
	struct qrt_span span;
	size_t offset; /* of the span within the slot */
	struct qrt_block *block; /* scratch memory, or a stand-in for the span */
	bool written, pinned;
};

struct qrt_launch {
	struct qrt_batch batch;
	enum qrt_status status;
	uint64_t events[QRT_MAX_EVENTS]; /* of the jobs that have run; valid after the end too */
	struct qrt_region regions[QRT_LAUNCH_REGIONS];
	struct qrt_matrix zero, partial; /* scratch for emit.c, made on first use */
};

/* @context has passed qrt_context_require(). */
void qrt_launch_begin(struct qrt_launch *launch, struct qrt_context *context);

/*
 * These two give the matrix of the tensor's last two axes, taking a vector as one row. A tensor
 * must stay alive, and the host must leave it alone, until the end. A NULL one gives an absent
 * matrix. A written one is dense, and the device must write all of it before it reads any.
 */
struct qrt_matrix qrt_launch_read(struct qrt_launch *launch, const struct qrt_tensor *tensor);
struct qrt_matrix qrt_launch_write(struct qrt_launch *launch, const struct qrt_tensor *tensor);

/*
 * A dense matrix that lasts until the end, and that the host may use whenever nothing is waiting
 * for a flush. It has no data if the launch has failed.
 */
struct qrt_matrix qrt_launch_scratch(struct qrt_launch *launch, enum qnpu_dtype dtype, size_t rows,
				     size_t cols);

void qrt_launch_emit(struct qrt_launch *launch, const struct qrt_op *op);

/*
 * Emits an elementwise @op over @tensors, the output first; the others broadcast to it. Each of
 * the op's operands only says which memory its tensor lies in.
 */
void qrt_launch_each(struct qrt_launch *launch, const struct qrt_op *op,
		     const struct qrt_tensor *const tensors[], size_t count);

/* Runs what was emitted, and waits for it. Returns the launch's status. */
enum qrt_status qrt_launch_flush(struct qrt_launch *launch);

enum qrt_status qrt_launch_end(struct qrt_launch *launch);

/* The flag that gives a bfloat16 command the calling thread's rounding. */
static inline uint16_t qrt_rounding_flag(void)
{
	return qrt_is_stepwise() ? QNPU_CMD_STEPWISE : 0;
}

#endif /* QRT_DEVICE_LAUNCH_H */
