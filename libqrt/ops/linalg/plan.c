// SPDX-License-Identifier: MIT
/* The public calls, and their checks. A call without a plan makes one on its stack. */
#include "ops/linalg/plan.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/result.h"
#include "core/trace.h"
#include "core/walk.h"
#include "device/context.h"
#include "gpu/gpu.h"
#include "ops/linalg/blas.h"

#define KNOWN_FLAGS (QRT_QUALIFIER_CONJUGATE | QRT_QUALIFIER_UPPER | QRT_QUALIFIER_UNIT)
/* Elements in a result, beyond which its size in bytes could overflow. */
#define MAX_RESULT 0x1p54

#define TRACE_OPERANDS(operands)                                                        \
	const struct qrt_tensor *a = (operands).inputs[0], *b = (operands).inputs[1];   \
	const struct qrt_tensor *c = (operands).inputs[2], *addend = (operands).addend; \
	QRT_TRACE_OP(a, b, c, addend)

static size_t input_count(const struct qrt_operands *operands)
{
	return operands->inputs[2] ? 3 : 2;
}

/* The addend follows the inputs. */
static const struct qrt_tensor *operand(const struct qrt_operands *operands, size_t index)
{
	return index < input_count(operands) ? operands->inputs[index] : operands->addend;
}

static enum qrt_status read_operands(struct qrt_operands *ours, const struct qrt_operands *theirs)
{
	enum qrt_status status = qrt_struct_read(ours, sizeof(*ours), theirs, "operands");

	if (status)
		return status;
	if (!theirs)
		return qrt_fail_null("operands");
	if (!ours->inputs[0] || !ours->inputs[1])
		return qrt_fail_null(ours->inputs[0] ? "b" : "a");
	return QRT_OK;
}

static enum qrt_status take_tensors(struct qrt_plan *plan, const struct qrt_operands *operands)
{
	plan->operands = input_count(operands) + !!operands->addend;
	plan->dtype = operands->inputs[0]->dtype;
	plan->result_dtype = plan->dtype;
	if (!qrt_one(plan->dtype))
		return qrt_fail(
			QRT_ERR_DTYPE,
			"a is %s, but must be bfloat16, float32, float64, complex64 or complex128",
			qrt_dtype_get_name(plan->dtype));
	for (size_t i = 0; i < plan->operands; i++) {
		const struct qrt_tensor *t = operand(operands, i);

		if (t->dtype != plan->dtype)
			return qrt_fail(QRT_ERR_DTYPE,
					"a is %s but %s is %s; the operands must share one dtype",
					qrt_dtype_get_name(plan->dtype), qrt_operand_name(i),
					qrt_dtype_get_name(t->dtype));
		plan->shape[i].rank = t->rank;
		memcpy(plan->shape[i].extent, t->shape, t->rank * sizeof(*t->shape));
	}
	return QRT_OK;
}

static enum qrt_status take_qualifier(struct qrt_plan *plan, size_t index, struct qrt_qualifier q)
{
	const char *name = qrt_operand_name(index);
	bool is_complex = qrt_parts(plan->dtype) == 2;

	if (q.structure > QRT_STRUCTURE_DIAGONAL || (q.flags & ~KNOWN_FLAGS))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"%s's qualifier is unknown: structure %u, flags %#x", name,
				q.structure, q.flags);
	if (q.structure && !plan->is_matmul)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s must be general, in a contraction", name);
	if ((q.flags & QRT_QUALIFIER_UNIT) && q.structure != QRT_STRUCTURE_TRIANGULAR)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s has a unit diagonal, so must be triangular",
				name);
	plan->form[index] = (struct qrt_form){
		.structure = q.structure == QRT_STRUCTURE_HERMITIAN && !is_complex ?
				     QRT_STRUCTURE_SYMMETRIC :
				     q.structure,
		.conjugate = is_complex && (q.flags & QRT_QUALIFIER_CONJUGATE),
		.upper = q.flags & QRT_QUALIFIER_UPPER,
		.unit = q.flags & QRT_QUALIFIER_UNIT,
	};
	return QRT_OK;
}

static enum qrt_status take_result(struct qrt_plan *plan, const struct qrt_tensor *addend)
{
	const struct qrt_problem *problem = &plan->problem;
	struct qrt_shape *result = &plan->result;
	double count = 1;

	result->rank = problem->result.rank;
	for (size_t axis = 0; axis < result->rank; axis++) {
		result->extent[axis] = problem->extent[problem->result.label[axis]];
		count *= MAX(result->extent[axis], 1);
	}
	if (count > MAX_RESULT)
		return qrt_fail(QRT_ERR_LIMIT, "the result's shape %s is too large for any memory",
				qrt_shape_text(result->rank, result->extent));
	if (addend && !qrt_broadcasts_to(addend, result->rank, result->extent))
		return qrt_fail(QRT_ERR_SHAPE,
				"%s has shape %s, which does not broadcast to the result's %s",
				qrt_operand_name(problem->inputs), qrt_tensor_text(addend),
				qrt_shape_text(result->rank, result->extent));
	return QRT_OK;
}

/* The GPU of the first operand that is on one, or NULL. */
static struct qrt_gpu *home_of(const struct qrt_plan *plan, const struct qrt_operands *operands)
{
	for (size_t i = 0; i < plan->operands; i++)
		if (operand(operands, i)->gpu)
			return operand(operands, i)->gpu;
	return NULL;
}

static enum qrt_status take_space(struct qrt_plan *plan, const struct qrt_operands *operands,
				  const struct qrt_linalg_options *options)
{
	bool is_wide = plan->dtype == QRT_FLOAT64 || plan->dtype == QRT_COMPLEX128;

	if (options->compute_type > QRT_COMPUTE_BF16X3)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"compute_type is %" PRIu64 ", which is no enum qrt_compute_type",
				options->compute_type);
	plan->compute_type = options->compute_type;
	plan->context = options->context && options->context->info.caps ? options->context : NULL;
	plan->gpu = options->context ? options->context->gpu : home_of(plan, operands);
	if (!plan->context && plan->compute_type)
		return qrt_fail(QRT_ERR_ARGUMENT, "a compute type is for a device, not %s",
				plan->gpu ? "a GPU" : "the host");
	if (plan->gpu)
		return is_wide ?
			       qrt_gpu_require_doubles(plan->gpu, qrt_dtype_get_name(plan->dtype)) :
			       QRT_OK;
	if (!plan->context)
		return qrt_blas_load();

	if (!plan->compute_type && is_wide)
		return qrt_fail(
			QRT_ERR_DTYPE,
			"%s would lose precision on %s; run on the host, or name a compute type (bf16 or bf16x3)",
			qrt_dtype_get_name(plan->dtype), plan->context->name);
	if (!plan->compute_type)
		plan->compute_type = plan->dtype == QRT_BFLOAT16 ? QRT_COMPUTE_BF16 :
								   QRT_COMPUTE_BF16X3;
	return qrt_context_require(plan->context, QRT_CAP_BF16, "a matrix product");
}

/* With no @expr it is a matrix product. */
static enum qrt_status prepare(struct qrt_plan *plan, const char *expr,
			       const struct qrt_operands *ours,
			       const struct qrt_linalg_options *options)
{
	struct qrt_linalg_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");

	plan->is_matmul = !expr;
	if (!status)
		status = take_tensors(plan, ours);
	for (size_t i = 0; !status && i < plan->operands; i++)
		status = take_qualifier(
			plan, i, i < input_count(ours) ? opt.qualifiers[i] : opt.addend_qualifier);
	if (status)
		return status;

	status = expr ? qrt_problem_parse(&plan->problem, expr, ours->inputs, input_count(ours)) :
			qrt_problem_matmul(&plan->problem, ours, &opt);
	if (!status)
		status = take_result(plan, ours->addend);
	if (!status)
		status = qrt_plan_order(plan);
	return status ?: take_space(plan, ours, &opt);
}

static enum qrt_status check_scalars(const struct qrt_plan *plan,
				     const struct qrt_operands *operands)
{
	const struct qrt_scalar *alpha = operands->alpha, *beta = operands->beta;
	const char *addend = qrt_operand_name(plan->problem.inputs);

	if (operands->addend && !beta)
		return qrt_fail(QRT_ERR_ARGUMENT, "the addend %s needs beta", addend);
	if (beta && !operands->addend && (!plan->is_matmul || beta->real || beta->imag))
		return qrt_fail(QRT_ERR_ARGUMENT, "beta needs the addend %s", addend);
	if (qrt_parts(plan->dtype) == 1 && ((alpha && alpha->imag) || (beta && beta->imag)))
		return qrt_fail(QRT_ERR_ARGUMENT, "%s is complex, but the operands are %s",
				alpha && alpha->imag ? "alpha" : "beta",
				qrt_dtype_get_name(plan->dtype));
	return QRT_OK;
}

static enum qrt_status run_in_host_memory(const struct qrt_plan *plan,
					  const struct qrt_operands *operands,
					  struct qrt_tensor **out)
{
	struct qrt_result result = {
		.out = out,
		.pool = qrt_pool_of(plan->context),
		.inputs = { operands->inputs[0], operands->inputs[1], operands->inputs[2],
			    operands->addend },
	};
	enum qrt_status status = qrt_result_begin(&result, plan->result_dtype, plan->result.rank,
						  plan->result.extent);

	if (status)
		return status;
	if (qrt_tensor_get_count(result.tensor))
		status = qrt_plan_lower(plan, operands, result.tensor);
	return qrt_result_end(&result, status);
}

/* For a run that involves a GPU. @result is where the plan runs, or is NULL if that is not a GPU. */
static enum qrt_status run_on_copies(const struct qrt_plan *plan,
				     const struct qrt_operands *operands,
				     struct qrt_tensor **result)
{
	struct qrt_tensor *copies[QRT_PLAN_OPERANDS] = { 0 };
	struct qrt_operands near = *operands;
	enum qrt_status status = QRT_OK;

	for (size_t i = 0; i < plan->operands && !status; i++) {
		status = qrt_gpu_bring(plan->gpu, operand(operands, i), &copies[i]);
		*(i < input_count(operands) ? &near.inputs[i] : &near.addend) = copies[i];
	}
	if (!status && !plan->gpu)
		status = run_in_host_memory(plan, &near, result);
	else if (!status && qrt_tensor_get_count(*result))
		status = qrt_plan_lower(plan, &near, *result);
	for (size_t i = 0; i < plan->operands; i++)
		qrt_tensor_release(copies[i]);
	return status;
}

static enum qrt_status run(const struct qrt_plan *plan, const struct qrt_operands *operands,
			   struct qrt_tensor **out)
{
	const struct qrt_shape *shape = &plan->result;
	enum qrt_status status = check_scalars(plan, operands);
	struct qrt_gpu *home = home_of(plan, operands);
	struct qrt_tensor *result = NULL;

	if (!plan->gpu && !home && !(out && *out && (*out)->gpu))
		return status ?: run_in_host_memory(plan, operands, out);
	if (!status)
		status = qrt_result_check(out, plan->result_dtype, shape->rank, shape->extent);
	if (!status && plan->gpu)
		status = qrt_gpu_alloc(plan->gpu, plan->result_dtype, shape->rank, shape->extent,
				       &result);
	if (!status)
		status = run_on_copies(plan, operands, &result);
	if (!status)
		status = qrt_gpu_deliver(result, home, out);
	qrt_tensor_release(result);
	return status;
}

static enum qrt_status run_once(const char *expr, const struct qrt_operands *operands,
				const struct qrt_linalg_options *options, struct qrt_tensor **out)
{
	struct qrt_plan plan;

	return prepare(&plan, expr, operands, options) ?: run(&plan, operands, out);
}

enum qrt_status qrt_linalg_matmul(const struct qrt_operands *operands,
				  const struct qrt_linalg_options *options, struct qrt_tensor **out)
{
	struct qrt_operands ours;
	enum qrt_status status = read_operands(&ours, operands);
	TRACE_OPERANDS(ours);

	return status ?: run_once(NULL, &ours, options, out);
}

enum qrt_status qrt_linalg_contract(const char *expr, const struct qrt_operands *operands,
				    const struct qrt_linalg_options *options,
				    struct qrt_tensor **out)
{
	struct qrt_operands ours;
	enum qrt_status status = read_operands(&ours, operands);
	TRACE_OPERANDS(ours);

	if (!expr)
		return qrt_fail_null("expr");
	return status ?: run_once(expr, &ours, options, out);
}

static enum qrt_status create(const char *expr, const struct qrt_operands *operands,
			      const struct qrt_linalg_options *options, struct qrt_plan **created)
{
	struct qrt_operands ours;
	enum qrt_status status = read_operands(&ours, operands);
	struct qrt_plan *plan;

	if (status)
		return status;
	if (!created)
		return qrt_fail_null("plan");
	plan = malloc(sizeof(*plan));
	if (!plan)
		return qrt_fail_memory(sizeof(*plan));
	status = prepare(plan, expr, &ours, options);
	if (status) {
		free(plan);
		return status;
	}
	plan->info.workspace = qrt_plan_workspace(plan, &ours);
	for (size_t i = 0; i < plan->operands; i++)
		if (operand(&ours, i)->gpu != plan->gpu)
			plan->info.workspace += qrt_gpu_copy_size(operand(&ours, i));
	if (plan->context)
		qrt_context_hold(plan->context);
	*created = plan;
	return QRT_OK;
}

enum qrt_status qrt_plan_create_matmul(const struct qrt_operands *operands,
				       const struct qrt_linalg_options *options,
				       struct qrt_plan **plan)
{
	return create(NULL, operands, options, plan);
}

enum qrt_status qrt_plan_create_contraction(const char *expr, const struct qrt_operands *operands,
					    const struct qrt_linalg_options *options,
					    struct qrt_plan **plan)
{
	return expr ? create(expr, operands, options, plan) : qrt_fail_null("expr");
}

enum qrt_status qrt_plan_check(const struct qrt_plan *plan, const struct qrt_operands *operands)
{
	size_t inputs = plan->problem.inputs;

	if (input_count(operands) != inputs)
		return qrt_fail(QRT_ERR_ARGUMENT, "the plan is for %zu inputs, not %zu", inputs,
				input_count(operands));
	if (inputs + !!operands->addend != plan->operands)
		return qrt_fail(QRT_ERR_ARGUMENT, "the plan was made %s the addend %s",
				operands->addend ? "without" : "with", qrt_operand_name(inputs));
	for (size_t i = 0; i < plan->operands; i++) {
		const struct qrt_tensor *t = operand(operands, i);
		const struct qrt_shape *shape = &plan->shape[i];

		if (t->dtype != plan->dtype &&
		    qrt_tensor_expect(t, qrt_operand_name(i), plan->dtype))
			return QRT_ERR_DTYPE;
		if (!qrt_tensor_has_shape(t, shape->rank, shape->extent))
			return qrt_fail(QRT_ERR_SHAPE, "%s has shape %s, but the plan is for %s",
					qrt_operand_name(i), qrt_tensor_text(t),
					qrt_shape_text(shape->rank, shape->extent));
	}
	return QRT_OK;
}

enum qrt_status qrt_plan_execute(const struct qrt_plan *plan, const struct qrt_operands *operands,
				 struct qrt_tensor **out)
{
	struct qrt_operands ours;
	enum qrt_status status = read_operands(&ours, operands);
	TRACE_OPERANDS(ours);

	if (!plan)
		return qrt_fail_null("plan");
	if (!status)
		status = qrt_plan_check(plan, &ours);
	if (!status && plan->context)
		status = qrt_context_check(plan->context);
	return status ?: run(plan, &ours, out);
}

enum qrt_status qrt_plan_get_info(const struct qrt_plan *plan, struct qrt_plan_info *info)
{
	return plan ? qrt_struct_write(info, &plan->info, sizeof(plan->info), "info") :
		      qrt_fail_null("plan");
}

void qrt_plan_release(struct qrt_plan *plan)
{
	if (plan && plan->context && !qrt_context_is_inherited(plan->context))
		qrt_context_drop(plan->context);
	free(plan);
}
