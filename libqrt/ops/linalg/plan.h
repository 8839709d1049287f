/* SPDX-License-Identifier: MIT */
#ifndef QRT_OPS_LINALG_PLAN_H
#define QRT_OPS_LINALG_PLAN_H

#include "ops/linalg/problem.h"
#include "ops/linalg/view.h"

#define QRT_PLAN_OPERANDS (QRT_LINALG_INPUTS + 1)

/* Its arrays list the inputs, and directly after them the addend. */
struct qrt_plan {
	struct qrt_problem problem;
	bool is_matmul;
	size_t operands;
	enum qrt_dtype dtype;
	enum qrt_dtype result_dtype; /* the same; for bfloat16 it may be changed to float32 */
	struct qrt_shape shape[QRT_PLAN_OPERANDS], result;
	struct qrt_form form[QRT_PLAN_OPERANDS];
	struct qrt_context *context; /* NULL unless it runs commands */
	struct qrt_gpu *gpu; /* NULL unless it runs on one */
	enum qrt_compute_type compute_type;
	struct qrt_plan_info info;
};

/* Fails unless the tensors are like those that the plan was made for. */
enum qrt_status qrt_plan_check(const struct qrt_plan *plan, const struct qrt_operands *operands);

/* Sets the order and the operation count in @plan->info. */
enum qrt_status qrt_plan_order(struct qrt_plan *plan);

/* Runs the plan's steps, into a dense @out that is not empty. */
enum qrt_status qrt_plan_lower(const struct qrt_plan *plan, const struct qrt_operands *operands,
			       const struct qrt_tensor *out);

/* The bytes that this would borrow. */
uint64_t qrt_plan_workspace(const struct qrt_plan *plan, const struct qrt_operands *operands);

/* Whether some sum has no terms, or else the result no elements. */
bool qrt_problem_is_empty(const struct qrt_problem *problem);

#endif /* QRT_OPS_LINALG_PLAN_H */
