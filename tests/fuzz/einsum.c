// SPDX-License-Identifier: MIT
/* einsum expressions: the parser, and then the lowering of whatever it accepts. */
#include <qrt/qrt.h>
#include <string.h>

#include "fuzz.h"
#include "ops/linalg/problem.h"

/* With ones for operands, every result is the number of terms, which float32 holds exactly. */
#define MAX_TERMS 4096

/* One byte for the rank, and two bits for each extent. */
static struct qrt_tensor *draw_ones(struct source *source)
{
	static const int64_t extents[] = { 1, 2, 3, 0 }, strides[QRT_MAX_RANK];
	static float one = 1;
	struct qrt_wrap_options options = { .size = sizeof(options), .strides = strides };
	uint8_t byte = draw_byte(source);
	size_t rank = byte < 224 ? byte % 5 : byte - 223;
	uint64_t bits = draw_bytes(source, rank > 4 ? 8 : 1);
	int64_t shape[QRT_MAX_RANK];
	struct qrt_tensor *tensor;

	for (size_t axis = 0; axis < rank; axis++)
		shape[axis] = extents[bits >> 2 * axis & 3];
	require(!qrt_tensor_wrap(&one, QRT_FLOAT32, rank, shape, &options, &tensor));
	return tensor;
}

static void check_labels(const struct qrt_problem *p, const struct qrt_operands *operands)
{
	require(p->labels <= QRT_MAX_LABELS && p->result.rank <= QRT_MAX_RANK);
	for (size_t i = 0; i < p->inputs; i++) {
		const struct qrt_tensor *t = operands->inputs[i];

		require(p->input[i].rank == t->rank);
		for (size_t axis = 0; axis < t->rank; axis++) {
			size_t label = p->input[i].label[axis];

			require(label < p->labels);
			require(t->shape[axis] == 1 || t->shape[axis] == p->extent[label]);
		}
	}
	for (size_t axis = 0; axis < p->result.rank; axis++)
		require(p->result.label[axis] < p->labels &&
			!memchr(p->result.label, p->result.label[axis], axis));
}

static void check_result(const struct qrt_problem *p, const char *expr,
			 const struct qrt_operands *operands)
{
	static struct qrt_linalg_options options = { .size = sizeof(options) };
	struct qrt_tensor *out = NULL;
	double terms = 1, work = 1;

	for (size_t label = 0; label < p->labels; label++) {
		work *= MAX(p->extent[label], 1);
		if (!memchr(p->result.label, (int)label, p->result.rank))
			terms *= p->extent[label];
	}
	if (work > MAX_TERMS)
		return;
	require(options.context || !qrt_context_open("emu", NULL, &options.context));
	require(!qrt_linalg_contract(expr, operands, &options, &out));
	for (size_t i = 0; i < qrt_tensor_get_count(out); i++)
		require(((float *)out->data)[i] == terms);
	qrt_tensor_release(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct qrt_operands operands = { .size = sizeof(operands) };
	struct qrt_tensor *inputs[QRT_LINALG_INPUTS] = { 0 };
	struct source source = { .data = data, .size = size };
	size_t count = 2 + draw_byte(&source) % 2;
	struct qrt_problem problem;
	char *expr;

	for (size_t i = 0; i < count; i++)
		operands.inputs[i] = inputs[i] = draw_ones(&source);
	expr = strndup(source.size ? (const char *)source.data : "", source.size);
	require(expr);

	if (qrt_problem_parse(&problem, expr, operands.inputs, count)) {
		require(*qrt_error_message());
		for (const char *c = qrt_error_message(); *c; c++)
			require(*c >= ' ' && *c <= '~');
	} else {
		check_labels(&problem, &operands);
		check_result(&problem, expr, &operands);
	}
	free(expr);
	for (size_t i = 0; i < count; i++)
		qrt_tensor_release(inputs[i]);
	return 0;
}
