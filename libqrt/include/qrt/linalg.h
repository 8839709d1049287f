/* SPDX-License-Identifier: MIT */
/*
 * Matrix products and tensor contractions: alpha * product + beta * addend. See docs/linalg.md.
 *
 * The operands share one type: bfloat16, float32, float64, complex64 or complex128. They may have
 * any strides and may be empty. <qrt/tensor.h> describes `out`. Messages call the inputs a, b and
 * c, and the addend by the letter after the last input's.
 */
#ifndef QRT_LINALG_H
#define QRT_LINALG_H

#include <qrt/context.h>

#define QRT_LINALG_INPUTS 3

struct qrt_scalar {
	double real, imag;
};

struct qrt_operands {
	size_t size;
	/* Two, or for a contraction two or three. */
	const struct qrt_tensor *inputs[QRT_LINALG_INPUTS];
	const struct qrt_tensor *addend; /* optional; broadcasts to the result */
	const struct qrt_scalar *alpha; /* default 1 */
	const struct qrt_scalar *beta; /* needed with an addend, which is not read if this is 0 */
};

/* The matrix that an operand stands for. Elements that do not define it are never used. */
enum qrt_structure {
	QRT_STRUCTURE_GENERAL = 0,
	QRT_STRUCTURE_SYMMETRIC = 1, /* one triangle, mirrored */
	QRT_STRUCTURE_HERMITIAN = 2, /* mirrored and conjugated, with a real diagonal */
	QRT_STRUCTURE_TRIANGULAR = 3, /* zeros in the other triangle */
	QRT_STRUCTURE_DIAGONAL = 4, /* the operand is the diagonal, as a vector */
};

#define QRT_QUALIFIER_CONJUGATE (1u << 0)
#define QRT_QUALIFIER_UPPER (1u << 1) /* the upper triangle is stored, not the lower */
#define QRT_QUALIFIER_UNIT (1u << 2) /* a triangular matrix has ones on its diagonal */

struct qrt_qualifier {
	uint32_t structure; /* enum qrt_structure; general in a contraction */
	uint32_t flags; /* QRT_QUALIFIER_* */
};

/* How a device multiplies. Either way it sums in float32. */
enum qrt_compute_type {
	/* bf16 for bfloat16 and bf16x3 for float32 and complex64. Wider types have no default. */
	QRT_COMPUTE_DEFAULT = 0,
	QRT_COMPUTE_BF16 = 1, /* each factor is rounded to bfloat16 */
	QRT_COMPUTE_BF16X3 = 2, /* each is split into three, for nearly float32's precision */
};

struct qrt_linalg_options {
	size_t size;
	/*
	 * The device to run on; "host" is the CPU, through CBLAS. Default: the GPU of the first
	 * operand that is on one, or else the CPU. Operands are copied to where they are needed,
	 * and a new result is on that same operand's GPU, or else in host memory.
	 */
	struct qrt_context *context;
	uint64_t compute_type; /* enum qrt_compute_type; for an NPU only */
	struct qrt_qualifier qualifiers[QRT_LINALG_INPUTS];
	struct qrt_qualifier addend_qualifier;
};

/*
 * Computes the matrix product of two inputs. Vectors and batches follow the rules of
 * numpy.matmul(). @options may be NULL.
 */
QRT_API enum qrt_status qrt_linalg_matmul(const struct qrt_operands *operands,
					  const struct qrt_linalg_options *options,
					  struct qrt_tensor **out);

/*
 * Computes a tensor contraction of two or three inputs. @expr means what it means to
 * numpy.einsum(). @options may be NULL.
 */
QRT_API enum qrt_status qrt_linalg_contract(const char *expr, const struct qrt_operands *operands,
					    const struct qrt_linalg_options *options,
					    struct qrt_tensor **out);

/*
 * A plan is a product or a contraction that has been checked and ordered for operands of given
 * shapes and type. It keeps its context alive, holds no operand or workspace, and may be executed
 * by several threads at once.
 */
struct qrt_plan;

/*
 * Plans qrt_linalg_matmul() once, for qrt_plan_execute() to run often. No element of the operands
 * is read, and beta may be left out. @options may be NULL.
 */
QRT_API enum qrt_status qrt_plan_create_matmul(const struct qrt_operands *operands,
					       const struct qrt_linalg_options *options,
					       struct qrt_plan **plan);

/*
 * Plans qrt_linalg_contract() once, for qrt_plan_execute() to run often. No element of the operands
 * is read, and beta may be left out. @options may be NULL.
 */
QRT_API enum qrt_status qrt_plan_create_contraction(const char *expr,
						    const struct qrt_operands *operands,
						    const struct qrt_linalg_options *options,
						    struct qrt_plan **plan);

/*
 * Runs a plan on some operands. The tensors must have the planned shapes and type. Their strides,
 * alpha and beta may be new.
 */
QRT_API enum qrt_status qrt_plan_execute(const struct qrt_plan *plan,
					 const struct qrt_operands *operands,
					 struct qrt_tensor **out);

struct qrt_plan_info {
	size_t size;
	/* Real operations: 2 for a multiply-add, 8 for a complex one, none for a structural zero. */
	uint64_t flops;
	/* Temporary bytes for a run with the planned strides, besides each thread's scratch. */
	uint64_t workspace;
	uint32_t input_count;
	/* Inputs order[0] and order[1] are multiplied first, and their product by any third. */
	uint32_t order[QRT_LINALG_INPUTS];
};

/* Fills in @info with a plan's cost and its order of multiplication. */
QRT_API enum qrt_status qrt_plan_get_info(const struct qrt_plan *plan, struct qrt_plan_info *info);

/* Releases a plan. */
QRT_API void qrt_plan_release(struct qrt_plan *plan);

#endif /* QRT_LINALG_H */
