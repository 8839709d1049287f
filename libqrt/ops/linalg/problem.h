/* SPDX-License-Identifier: MIT */
/* What is to be computed, as labelled axes. It depends on shapes, but on no stride or element. */
#ifndef QRT_OPS_LINALG_PROBLEM_H
#define QRT_OPS_LINALG_PROBLEM_H

#include <qrt/linalg.h>

#include "core/tensor.h"

/* The letters, and the axes that an ellipsis stands for. */
#define QRT_MAX_LABELS (52 + QRT_MAX_RANK)

/* The first labels of a matrix product. Those of its batch follow. */
enum {
	QRT_LABEL_ROW,
	QRT_LABEL_COL,
	QRT_LABEL_DEPTH,
	QRT_LABEL_BATCH
};

/* The label of each axis of a tensor. */
struct qrt_term {
	size_t rank;
	uint8_t label[QRT_MAX_RANK];
};

#define QRT_IN_INPUT(i) (1u << (i))
#define QRT_IN_RESULT QRT_IN_INPUT(QRT_LINALG_INPUTS)

struct qrt_problem {
	size_t inputs, labels;
	int64_t extent[QRT_MAX_LABELS];
	uint8_t users[QRT_MAX_LABELS]; /* QRT_IN_* for each tensor in which its extent is not 1 */
	struct qrt_term input[QRT_LINALG_INPUTS], result;
	bool structured; /* a matrix product in which some operand is not general */
};

/* As messages call operand @index; the addend comes after the inputs. */
static inline const char *qrt_operand_name(size_t index)
{
	return &"a\0b\0c\0d"[2 * index];
}

/* Reads only the ranks and shapes of @inputs. */
enum qrt_status qrt_problem_parse(struct qrt_problem *problem, const char *expr,
				  const struct qrt_tensor *const inputs[], size_t count);

enum qrt_status qrt_problem_matmul(struct qrt_problem *problem, const struct qrt_operands *operands,
				   const struct qrt_linalg_options *options);

/* Gives axis @axis of input @input a label. Returns false if their extents do not broadcast. */
static inline bool qrt_problem_bind(struct qrt_problem *problem, size_t input, size_t axis,
				    size_t label, int64_t extent)
{
	problem->input[input].label[axis] = label;
	if (extent == 1)
		return true;
	if (problem->users[label] && problem->extent[label] != extent)
		return false;
	problem->extent[label] = extent;
	problem->users[label] |= QRT_IN_INPUT(input);
	return true;
}

static inline size_t qrt_problem_add_label(struct qrt_problem *problem)
{
	problem->extent[problem->labels] = 1;
	problem->users[problem->labels] = 0;
	return problem->labels++;
}

/* Adds an axis to the result, once the inputs are bound. */
static inline void qrt_problem_keep(struct qrt_problem *problem, size_t label)
{
	problem->result.label[problem->result.rank++] = label;
	if (problem->users[label])
		problem->users[label] |= QRT_IN_RESULT;
}

#endif /* QRT_OPS_LINALG_PROBLEM_H */
