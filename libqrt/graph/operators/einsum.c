// SPDX-License-Identifier: MIT
/* Einsum, as products of two operands at a time, from left to right. */
#include <ctype.h>
#include <string.h>

#include "graph/operators/products.h"

/* A label is a letter's code; or, for an axis of the ellipsis, how many axes of that follow it. */
#define LABELS 128
#define IS_LETTER(label) ((label) >= 'A')

struct term {
	size_t rank;
	uint8_t label[QRT_MAX_RANK];
};

/* A tensor by its labels. A repeated label adds its strides, which takes the diagonal. */
struct operand {
	void *data;
	enum qrt_dtype dtype;
	bool has[LABELS];
	int64_t stride[LABELS];
};

struct einsum {
	struct qrt_site *site;
	const char *equation;
	int64_t size[LABELS];
	int uses[LABELS]; /* by the result, and by the axes of the inputs that are still to come */
	size_t ellipsis; /* the most axes that it stands for */
	struct term result;
};

static enum qrt_status refuse(const struct einsum *e)
{
	return qrt_bad_shape("the equation '%.200s' does not suit the inputs", e->equation);
}

/* Reads a term up to the next comma or arrow. With a @tensor, the ellipsis fills that one's rank. */
static bool parse(const struct einsum *e, const char **text, const struct qrt_tensor *tensor,
		  struct term *term)
{
	const char *end = *text + strcspn(*text, ",-");
	size_t letters = 0, dots = e->ellipsis;

	for (const char *c = *text; c < end; c++)
		letters += isascii(*c) && isalpha(*c);
	if (tensor)
		dots = tensor->rank - MIN(letters, tensor->rank);
	for (term->rank = 0; *text < end; ++*text) {
		bool is_dots = !strncmp(*text, "...", 3);

		if (**text == ' ')
			continue;
		if ((!is_dots && !(isascii(**text) && isalpha(**text))) ||
		    term->rank + (is_dots ? dots : 1) > QRT_MAX_RANK)
			return false;
		if (!is_dots)
			term->label[term->rank++] = **text;
		for (*text += 2 * is_dots; is_dots && dots;)
			term->label[term->rank++] = --dots;
	}
	*text += **text == ',';
	return !tensor || term->rank == tensor->rank;
}

static enum qrt_status survey(struct einsum *e)
{
	const char *text = e->equation;
	bool taken[LABELS] = { false };
	struct term term;

	for (size_t i = 0; i < e->site->node->input_count; i++) {
		const struct qrt_tensor *input = qrt_site_input(e->site, i);

		if (!(QRT_TYPE(input->dtype) & QRT_FLOATS))
			return qrt_unsupported("a product cannot take the type %s",
					       qrt_dtype_get_name(input->dtype));
		if (!parse(e, &text, input, &term))
			return refuse(e);
		for (size_t axis = 0; axis < term.rank; axis++) {
			int64_t *size = &e->size[term.label[axis]];

			if (!e->uses[term.label[axis]]++ || *size == 1)
				*size = input->shape[axis];
			if (input->shape[axis] != 1 && input->shape[axis] != *size)
				return refuse(e);
			if (!IS_LETTER(term.label[axis]))
				e->ellipsis = MAX(e->ellipsis, term.label[axis] + 1u);
		}
	}
	if (!strncmp(text, "->", 2)) {
		text += 2;
		if (!parse(e, &text, NULL, &e->result))
			return refuse(e);
	} else {
		/* With no arrow, the result has the ellipsis, and then the letters that appear once. */
		for (int i = 0; i < LABELS; i++) {
			int label = i < (int)e->ellipsis ? (int)e->ellipsis - 1 - i : i;

			if (!e->uses[label] || (IS_LETTER(label) && e->uses[label] > 1))
				continue;
			if (e->result.rank == QRT_MAX_RANK)
				return refuse(e);
			e->result.label[e->result.rank++] = label;
		}
	}
	for (size_t axis = 0; axis < e->result.rank; axis++) {
		if (!e->uses[e->result.label[axis]]++ || taken[e->result.label[axis]])
			return refuse(e);
		taken[e->result.label[axis]] = true;
	}
	return *text ? refuse(e) : QRT_OK;
}

static void take_input(struct einsum *e, const char **text, size_t index, struct operand *operand)
{
	const struct qrt_tensor *input = qrt_site_input(e->site, index);
	struct term term;

	parse(e, text, input, &term);
	*operand = (struct operand){ .data = input->data, .dtype = input->dtype };
	for (size_t axis = 0; axis < term.rank; axis++) {
		operand->has[term.label[axis]] = true;
		operand->stride[term.label[axis]] += input->shape[axis] > 1 ? input->strides[axis] :
									      0;
		e->uses[term.label[axis]]--;
	}
}

/* @operand along the labels of @count @terms, one after another. */
static enum qrt_status view(const struct einsum *e, const struct operand *operand,
			    const struct term *const terms[], size_t count, struct qrt_tensor *t)
{
	struct qrt_tensor checked;

	*t = (struct qrt_tensor){ .data = operand->data, .dtype = operand->dtype };
	for (size_t i = 0; i < count; i++) {
		for (size_t axis = 0; axis < terms[i]->rank; axis++) {
			t->shape[t->rank] = e->size[terms[i]->label[axis]];
			t->strides[t->rank++] = operand->stride[terms[i]->label[axis]];
		}
	}
	return qrt_tensor_describe(&checked, t->dtype, t->rank, t->shape);
}

static int64_t volume(const struct einsum *e, const struct term *term)
{
	int64_t count = 1;

	for (size_t axis = 0; axis < term->rank; axis++)
		count *= e->size[term->label[axis]];
	return count;
}

/* Dense memory of @dtype for @terms, as three axes. With @filled, it holds the operand's values. */
static enum qrt_status matrices(const struct einsum *e, const struct operand *operand,
				const struct term *const terms[3], enum qrt_dtype dtype,
				bool filled, struct qrt_tensor *t)
{
	enum qrt_status status = view(e, operand, terms, 3, t);

	if (status)
		return status;
	*t = filled ? qrt_site_as(e->site, t, dtype, true) :
		      qrt_site_temporary(e->site, dtype, t->rank, t->shape);
	*t = qrt_tensor_dense_at(t->data, dtype, 3,
				 (int64_t[]){ volume(e, terms[0]), volume(e, terms[1]),
					      volume(e, terms[2]) });
	return e->site->rec->status;
}

/* Makes @x its product with @y, summed along the labels that nothing else uses. */
static enum qrt_status multiply(struct einsum *e, struct operand *x, const struct operand *y)
{
	struct term batch = { 0 }, rows = { 0 }, cols = { 0 }, depth = { 0 };
	const struct term *kept[] = { &batch, &rows, &cols };
	struct qrt_tensor a, b, out;
	enum qrt_dtype factors = QRT_FLOAT32;
	enum qrt_status status;
	int64_t stride = 1;

	for (int label = 0, count = 0; label < LABELS; label++) {
		struct term *role = !e->uses[label] ? &depth :
				    !y->has[label]  ? &rows :
				    x->has[label]   ? &batch :
						      &cols;

		if (!x->has[label] && !y->has[label])
			continue;
		if (++count > QRT_MAX_RANK)
			return qrt_unsupported("two operands may have %d labels between them",
					       QRT_MAX_RANK);
		role->label[role->rank++] = label;
	}
	/* As in MatMul, a product of one term keeps float32. Rotary angles need that. */
	for (size_t axis = 0; axis < depth.rank; axis++)
		factors = e->size[depth.label[axis]] == 1 ? factors : QRT_BFLOAT16;
	status =
		matrices(e, x, (const struct term *[]){ &batch, &rows, &depth }, factors, true, &a);
	if (!status)
		status = matrices(e, y, (const struct term *[]){ &batch, &cols, &depth }, factors,
				  true, &b);
	if (!status)
		status = matrices(e, x, kept, QRT_FLOAT32, false, &out);
	if (status)
		return status;
	if (factors == QRT_FLOAT32) {
		b = qrt_swapped(&b, 1, 2);
		qrt_net_each(e->site->rec, QRT_FUNCTION(MUL), &out, &a, &b);
	} else {
		qrt_net_multiply(e->site->rec,
				 &(struct qrt_net_product){ &out, &a, &b, .scale = 1 });
	}
	e->site->multiply_adds += qrt_tensor_get_count(&out) * a.shape[2];

	*x = (struct operand){ .data = out.data, .dtype = QRT_FLOAT32 };
	for (size_t i = ARRAY_SIZE(kept); i--;) {
		for (size_t axis = kept[i]->rank; axis--; stride *= e->size[kept[i]->label[axis]]) {
			x->has[kept[i]->label[axis]] = true;
			x->stride[kept[i]->label[axis]] = stride;
		}
	}
	return QRT_OK;
}

enum qrt_status qrt_lower_einsum(struct qrt_site *site)
{
	struct einsum e = { site, .equation = qrt_node_text(site->node, "equation", "") };
	bool wide = qrt_site_input(site, 0)->dtype == QRT_FLOAT64;
	enum qrt_status status = survey(&e);
	const char *text = e.equation;
	const struct qrt_tensor *out;
	struct term summed = { 0 };
	struct qrt_tensor result;
	struct operand x, y;

	if (status)
		return status;
	take_input(&e, &text, 0, &x);
	for (size_t i = 1; i < site->node->input_count && !status; i++) {
		take_input(&e, &text, i, &y);
		status = multiply(&e, &x, &y);
	}
	/* Only a lone operand has labels left that the result lacks. They come last, and are summed. */
	for (int label = 0; label < LABELS && !status; label++)
		if (x.has[label] && !e.uses[label])
			summed.label[summed.rank++] = label;
	if (!status)
		status = view(&e, &x, (const struct term *[]){ &e.result, &summed }, 2, &result);
	if (!status)
		status = qrt_site_output(site, 0, wide ? QRT_FLOAT64 : qrt_site_float_type(site, 0),
					 e.result.rank, result.shape, NULL, &out);
	if (!status && summed.rank)
		qrt_site_reduce(site, QRT_REDUCE_SUM,
				UINT32_MAX >> (32 - summed.rank) << e.result.rank, out, &result);
	else if (!status)
		qrt_site_copy(site, out, &result);
	return status;
}
