// SPDX-License-Identifier: MIT
/* The shapes of a matrix product: numpy's rules, and what each structure asks of its operand. */
#include <inttypes.h>

#include "core/error.h"
#include "ops/linalg/problem.h"

static const char *const structure_names[] = {
	[QRT_STRUCTURE_SYMMETRIC] = "symmetric",
	[QRT_STRUCTURE_HERMITIAN] = "Hermitian",
	[QRT_STRUCTURE_TRIANGULAR] = "triangular",
};

static enum qrt_status check_structure(const struct qrt_tensor *t, size_t index, uint32_t structure)
{
	const char *name = qrt_operand_name(index);

	if (structure == QRT_STRUCTURE_GENERAL)
		return QRT_OK;
	if (structure == QRT_STRUCTURE_DIAGONAL)
		return t->rank == 1 ?
			       QRT_OK :
			       qrt_fail(QRT_ERR_SHAPE,
					"%s is diagonal, so must be a vector, but has shape %s",
					name, qrt_tensor_text(t));
	if (t->rank < 2 || t->shape[t->rank - 1] != t->shape[t->rank - 2])
		return qrt_fail(QRT_ERR_SHAPE, "%s is %s, so must be square, but has shape %s",
				name, structure_names[structure], qrt_tensor_text(t));
	return QRT_OK;
}

/* Returns false if the operand's batch does not broadcast with the other's. */
static bool bind_factor(struct qrt_problem *problem, const struct qrt_tensor *t, size_t input,
			bool diagonal)
{
	size_t outer = input ? QRT_LABEL_COL : QRT_LABEL_ROW, batch = t->rank - MIN(t->rank, 2);
	size_t depth_axis = input ? batch : t->rank - 1, outer_axis = input ? t->rank - 1 : batch;

	problem->input[input].rank = t->rank;
	qrt_problem_bind(problem, input, depth_axis, QRT_LABEL_DEPTH, t->shape[depth_axis]);
	/* A diagonal's one axis gets both labels, and keeps the second. */
	if (t->rank > 1 || diagonal)
		qrt_problem_bind(problem, input, outer_axis, outer, t->shape[outer_axis]);
	for (size_t axis = 0; axis < batch; axis++)
		if (!qrt_problem_bind(problem, input, axis, problem->labels - batch + axis,
				      t->shape[axis]))
			return false;
	return true;
}

/* Broadcasting must not stretch a structure. */
static enum qrt_status check_addend(const struct qrt_problem *problem, const struct qrt_tensor *c,
				    uint32_t structure, bool gives_matrices)
{
	enum qrt_status status = check_structure(c, 2, structure);
	const int64_t *extent = problem->extent;

	if (status)
		return status;
	if (!gives_matrices)
		return qrt_fail(QRT_ERR_SHAPE, "c must be general, since a or b is a vector");
	if (c->shape[c->rank - 1] != extent[QRT_LABEL_ROW] ||
	    c->shape[c->rank - 1] != extent[QRT_LABEL_COL])
		return qrt_fail(QRT_ERR_SHAPE,
				"c has shape %s, but the product's matrices have shape %s",
				qrt_tensor_text(c), qrt_shape_text(2, extent));
	return QRT_OK;
}

enum qrt_status qrt_problem_matmul(struct qrt_problem *problem, const struct qrt_operands *operands,
				   const struct qrt_linalg_options *options)
{
	const struct qrt_tensor *a = operands->inputs[0], *b = operands->inputs[1];
	int64_t a_depth, b_depth;
	bool is_matrix[2];

	*problem = (struct qrt_problem){ .inputs = 2 };
	if (operands->inputs[2])
		return qrt_fail(QRT_ERR_ARGUMENT, "a matrix product has two inputs, not three");
	for (size_t i = 0; i < 2; i++) {
		uint32_t structure = options->qualifiers[i].structure;

		if (!operands->inputs[i]->rank)
			return qrt_fail(QRT_ERR_SHAPE, "%s has no axes", qrt_operand_name(i));
		if (check_structure(operands->inputs[i], i, structure))
			return QRT_ERR_SHAPE;
		is_matrix[i] = operands->inputs[i]->rank > 1 || structure;
		problem->structured |= structure;
	}
	a_depth = a->shape[a->rank - 1];
	b_depth = b->shape[b->rank - MIN(b->rank, 2)];
	if (a_depth != b_depth)
		return qrt_fail(QRT_ERR_SHAPE,
				"a %s has %" PRId64 " columns, but b %s has %" PRId64 " rows",
				qrt_tensor_text(a), a_depth, qrt_tensor_text(b), b_depth);

	while (problem->labels < QRT_LABEL_BATCH + MAX(MAX(a->rank, b->rank), 2) - 2)
		qrt_problem_add_label(problem);
	if (!bind_factor(problem, a, 0, is_matrix[0]) || !bind_factor(problem, b, 1, is_matrix[1]))
		return qrt_fail(QRT_ERR_SHAPE, "the batches of a %s and b %s do not broadcast",
				qrt_tensor_text(a), qrt_tensor_text(b));
	for (size_t label = QRT_LABEL_BATCH; label < problem->labels; label++)
		qrt_problem_keep(problem, label);
	if (is_matrix[0])
		qrt_problem_keep(problem, QRT_LABEL_ROW);
	if (is_matrix[1])
		qrt_problem_keep(problem, QRT_LABEL_COL);

	if (!operands->addend || !options->addend_qualifier.structure)
		return QRT_OK;
	problem->structured = true;
	return check_addend(problem, operands->addend, options->addend_qualifier.structure,
			    is_matrix[0] && is_matrix[1]);
}
