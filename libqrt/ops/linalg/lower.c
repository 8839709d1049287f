// SPDX-License-Identifier: MIT
/* Turns a plan and the strides of its operands into steps. */
#include <string.h>

#include "device/context.h"
#include "gpu/gpu.h"
#include "ops/linalg/plan.h"
#include "ops/linalg/step.h"

/* The bits of the tensors that steps make, after those of struct qrt_problem's users. */
#define IN_SUM(input) (QRT_IN_RESULT << 1 << (input))
#define IN_INTERMEDIATE IN_SUM(QRT_LINALG_INPUTS)

/* A side this long makes a good matrix alone, so axes that would not merge with it can be a batch. */
#define LONG_SIDE 64

enum role {
	BATCH,
	ROWS,
	COLS,
	DEPTH,
	ROLES
};
enum {
	X,
	Y,
	OUT,
	ADDEND,
	NODES
};

/* A tensor, by the labels along which it varies. */
struct node {
	const struct qrt_tensor *tensor;
	struct qrt_form form;
	unsigned int bit; /* in users */
	bool is_ours;
	int64_t stride[QRT_MAX_LABELS];
};

struct labels {
	size_t count;
	uint8_t label[QRT_MAX_LABELS];
};

struct lowering {
	const struct qrt_plan *plan;
	const int64_t *extent;
	size_t labels;
	uint8_t users[QRT_MAX_LABELS];
	bool structured;
	enum qrt_status status; /* the first failure */

	bool measuring; /* nothing is allocated or run */
	uint64_t held, borrowed; /* bytes in the tensors made, and the most that a step takes */
	struct qrt_tensor *made[QRT_LINALG_INPUTS + 1];
	size_t made_count;
};

/* @node gets the last of @term's labels, so that an addend broadcasts. */
static void describe(const struct lowering *l, struct node *node, const struct qrt_tensor *t,
		     const struct qrt_term *term, unsigned int bit)
{
	node->tensor = t;
	node->form = (struct qrt_form){ 0 };
	node->bit = bit;
	node->is_ours = false;
	memset(node->stride, 0, l->labels * sizeof(*node->stride));
	for (size_t axis = 0; t && term && axis < t->rank; axis++)
		if (t->shape[axis] > 1)
			node->stride[term->label[term->rank - t->rank + axis]] += t->strides[axis];
}

static void describe_ones(const struct lowering *l, struct node *node, enum qrt_dtype dtype,
			  unsigned int bit)
{
	describe(l, node, qrt_one(dtype), NULL, bit);
	node->is_ours = true;
}

static void add(struct labels *list, size_t label)
{
	list->label[list->count++] = label;
}

static double volume(const struct lowering *l, const struct labels *list)
{
	double count = 1;

	for (size_t i = 0; i < list->count; i++)
		count *= l->extent[list->label[i]];
	return count;
}

/* Puts the labels from number @first on in the order of @node's memory. */
static void sort(struct labels *list, size_t first, const struct node *node)
{
	for (size_t i = first + 1; i < list->count; i++) {
		uint8_t label = list->label[i];
		size_t j = i;

		for (; j > first &&
		       llabs(node->stride[list->label[j - 1]]) < llabs(node->stride[label]);
		     j--)
			list->label[j] = list->label[j - 1];
		list->label[j] = label;
	}
}

static void make_axes(const struct lowering *l, struct qrt_axes *axes, const struct labels *list,
		      const struct node *node)
{
	qrt_axes_init(axes);
	for (size_t i = 0; i < list->count; i++)
		qrt_axes_append(axes, l->extent[list->label[i]], node->stride[list->label[i]]);
}

static void assign_roles(const struct lowering *l, const struct node *const node[NODES],
			 struct labels role[ROLES])
{
	for (int i = 0; i < ROLES; i++)
		role[i].count = 0;
	for (size_t label = 0; label < l->labels; label++) {
		bool in_x = l->users[label] & node[X]->bit, in_y = l->users[label] & node[Y]->bit;

		if (!in_x && !in_y)
			continue;
		if (!(l->users[label] & node[OUT]->bit))
			add(&role[DEPTH], label);
		else if ((in_x && in_y) || (l->structured && label >= QRT_LABEL_BATCH))
			add(&role[BATCH], label);
		else
			add(&role[in_x ? ROWS : COLS], label);
	}
}

/* Moves the first @count of @side's labels to the batch. */
static void demote(struct labels *side, size_t count, struct labels *batch)
{
	for (size_t i = 0; i < count; i++)
		add(batch, side->label[i]);
	side->count -= count;
	memmove(side->label, side->label + count, side->count);
}

/* Keeps only the last labels of @side, if they alone are a long, even side of both tensors. */
static void trim_side(const struct lowering *l, struct labels *side, struct labels *batch,
		      const struct node *factor, const struct node *out)
{
	int64_t shape[QRT_MAX_RANK], strides[2][QRT_MAX_RANK];
	size_t first = side->count, rank;

	for (size_t i = 0; i < side->count; i++) {
		shape[i] = l->extent[side->label[i]];
		strides[0][i] = factor->stride[side->label[i]];
		strides[1][i] = out->stride[side->label[i]];
	}
	rank = qrt_merge_axes(side->count, shape, (int64_t *[]){ strides[0], strides[1] }, 2);
	if (!rank || shape[rank - 1] < LONG_SIDE)
		return;
	for (int64_t length = 1; length < shape[rank - 1];)
		length *= l->extent[side->label[--first]];
	demote(side, first, batch);
}

/* Two tensors share each role's order, and the larger one has its way. */
static void arrange(const struct lowering *l, const struct node *const node[NODES],
		    struct labels role[ROLES], bool can_be_elementwise)
{
	double rows = volume(l, &role[ROWS]), cols = volume(l, &role[COLS]);
	double depth = volume(l, &role[DEPTH]);

	if (can_be_elementwise && depth == 1 && (rows == 1 || cols == 1)) {
		demote(&role[ROWS], role[ROWS].count, &role[BATCH]);
		demote(&role[COLS], role[COLS].count, &role[BATCH]);
	}
	sort(&role[ROWS], 0, node[depth > cols ? X : OUT]);
	sort(&role[COLS], 0, node[depth > rows ? Y : OUT]);
	sort(&role[DEPTH], 0, node[rows >= cols ? X : Y]);
	trim_side(l, &role[ROWS], &role[BATCH], node[X], node[OUT]);
	trim_side(l, &role[COLS], &role[BATCH], node[Y], node[OUT]);
	sort(&role[BATCH], 0, node[OUT]);
}

static struct qrt_view view_of(const struct node *node, const struct qrt_axes axes[3])
{
	return (struct qrt_view){
		.tensor = node->tensor,
		.data = node->tensor ? node->tensor->data : NULL,
		.dtype = node->tensor ? node->tensor->dtype : 0,
		.form = node->form,
		.is_ours = node->is_ours,
		.batch = &axes[0],
		.rows = &axes[1],
		.cols = &axes[2],
	};
}

/* Exchanging the factors transposes the product. */
static void orient(struct qrt_step *step)
{
	if (qrt_view_runs_down(&step->end.out)) {
		struct qrt_view first = step->factor[0];

		step->factor[0] = step->factor[1];
		step->factor[1] = first;
		step->end.out = qrt_view_transpose(step->end.out);
		step->end.addend = qrt_view_transpose(step->end.addend);
	}
	step->batch = step->end.out.batch->count;
	step->rows = step->end.out.rows->count;
	step->cols = step->end.out.cols->count;
	step->depth = step->factor[0].cols->count;
}

static size_t workspace_of(const struct qrt_step *step)
{
	if (step->gpu)
		return qrt_gpu_workspace(step);
	return step->context ? qrt_npu_workspace(step) : qrt_host_workspace(step);
}

static enum qrt_status run_in_space(const struct qrt_step *step)
{
	if (step->gpu)
		return qrt_gpu_run(step);
	return step->context ? qrt_npu_run(step) : qrt_host_run(step);
}

static void run_step(struct lowering *l, const struct node *const node[NODES],
		     struct qrt_scalar alpha, struct qrt_scalar beta)
{
	static const enum role roles[NODES][3] = {
		[X] = { BATCH, ROWS, DEPTH },
		[Y] = { BATCH, COLS, DEPTH },
		[OUT] = { BATCH, ROWS, COLS },
		[ADDEND] = { BATCH, ROWS, COLS },
	};
	struct qrt_axes axes[NODES][3] = { 0 };
	struct labels role[ROLES];
	struct qrt_step step = {
		/* The second factor is seen by its columns. */
		.factor = { view_of(node[X], axes[X]), view_of(node[Y], axes[Y]) },
		.end = { view_of(node[OUT], axes[OUT]), view_of(node[ADDEND], axes[ADDEND]), alpha,
			 beta },
		.context = l->plan->context,
		.gpu = l->plan->gpu,
		.compute_type = l->plan->compute_type,
	};

	if (l->status)
		return;
	step.factor[1].form.upper ^= true;
	assign_roles(l, node, role);
	arrange(l, node, role, !l->structured && (!step.context || qrt_npu_can_mul(&step)));
	for (int i = 0; i < NODES; i++)
		for (int j = 0; j < 3; j++)
			make_axes(l, &axes[i][j], &role[roles[i][j]], node[i]);
	orient(&step);

	if (l->measuring) {
		size_t size = workspace_of(&step);

		l->borrowed = MAX(l->borrowed, size);
	} else {
		l->status = run_in_space(&step);
	}
}

/* Wide enough to lose nothing that the next step would keep. */
static enum qrt_dtype intermediate_type(const struct qrt_plan *plan)
{
	if (!plan->context)
		return qrt_host_type(plan->dtype);
	if (plan->dtype == QRT_BFLOAT16 && plan->compute_type == QRT_COMPUTE_BF16)
		return QRT_BFLOAT16;
	return qrt_parts(plan->dtype) == 2 ? QRT_COMPLEX64 : QRT_FLOAT32;
}

/* Makes @out the product of @x and @y, as a dense tensor with the labels in @kept. */
static void multiply(struct lowering *l, const struct node *x, const struct node *y,
		     const struct labels *kept, struct node *out, unsigned int bit)
{
	const struct qrt_plan *plan = l->plan;
	enum qrt_dtype dtype = intermediate_type(plan);
	struct node none;
	int64_t count = 1;

	describe(l, &none, NULL, NULL, 0);
	describe_ones(l, out, dtype, bit);
	for (size_t i = kept->count; i--; count *= l->extent[kept->label[i]]) {
		out->stride[kept->label[i]] = count;
		l->users[kept->label[i]] |= bit;
	}
	l->held += count * qrt_size_of(dtype);
	if (!l->measuring && !l->status) {
		struct qrt_tensor **made = &l->made[l->made_count++];

		l->status = plan->gpu ? qrt_gpu_alloc(plan->gpu, dtype, 1, &count, made) :
					qrt_tensor_alloc(qrt_pool_of(plan->context), dtype, 1,
							 &count, made);
		out->tensor = *made;
	}
	run_step(l, (const struct node *[]){ x, y, out, &none }, (struct qrt_scalar){ 1, 0 },
		 (struct qrt_scalar){ 0, 0 });
}

/* Sums input @index along the labels that nothing else has, as a product with ones. */
static void sum_alone(struct lowering *l, struct node *input, size_t index)
{
	struct labels kept = { 0 };
	struct node whole, ones;
	bool any = false;

	for (size_t label = 0; label < l->labels; label++) {
		if (l->users[label] == input->bit)
			any = true;
		else if (l->users[label] & input->bit)
			add(&kept, label);
	}
	if (!any)
		return;
	whole = *input;
	sort(&kept, 0, &whole);
	describe_ones(l, &ones, l->plan->dtype, 0);
	multiply(l, &whole, &ones, &kept, input, IN_SUM(index));
}

/* Lays the product of @x and @y out as the matrices that its product with @z will want. */
static void multiply_first(struct lowering *l, const struct node *x, const struct node *y,
			   const struct node *z, const struct node *result, struct node *out)
{
	const unsigned int later = z->bit | result->bit, groups[] = { later, result->bit, z->bit };
	struct labels kept = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		size_t first = kept.count;

		for (size_t label = 0; label < l->labels; label++)
			if ((l->users[label] & (x->bit | y->bit)) &&
			    (l->users[label] & later) == groups[i])
				add(&kept, label);
		sort(&kept, first, groups[i] == z->bit ? z : result);
	}
	multiply(l, x, y, &kept, out, IN_INTERMEDIATE);
}

/* If one sum is empty, all is zero: what remains is one product of no depth, that reads nothing. */
static void empty_factors(struct lowering *l, struct node input[2])
{
	bool found = false;

	for (size_t label = 0; label < l->labels; label++) {
		if (l->users[label] & QRT_IN_RESULT)
			continue;
		if (found || l->extent[label])
			l->users[label] = 0;
		found |= !l->extent[label];
	}
	describe_ones(l, &input[0], l->plan->dtype, QRT_IN_INPUT(0));
	describe_ones(l, &input[1], l->plan->dtype, QRT_IN_INPUT(1) | QRT_IN_INPUT(2));
}

/* A diagonal only scales the rows or the columns of a general matrix: an elementwise product. */
static void absorb_diagonal(struct lowering *l, struct node input[2])
{
	size_t diagonal = input[1].form.structure == QRT_STRUCTURE_DIAGONAL;
	size_t label = diagonal ? QRT_LABEL_COL : QRT_LABEL_ROW;
	struct node *other = &input[!diagonal];

	if (input[diagonal].form.structure != QRT_STRUCTURE_DIAGONAL || other->form.structure)
		return;
	input[diagonal].form.structure = QRT_STRUCTURE_GENERAL;
	other->stride[label] = other->stride[QRT_LABEL_DEPTH];
	l->users[label] |= l->users[QRT_LABEL_DEPTH];
	l->users[QRT_LABEL_DEPTH] = 0;
	l->structured = false;
}

static void lower(struct lowering *l, const struct qrt_operands *operands,
		  const struct qrt_tensor *out)
{
	const struct qrt_plan *plan = l->plan;
	const struct qrt_problem *problem = &plan->problem;
	const uint32_t *order = plan->info.order;
	struct qrt_scalar alpha = { 1, 0 }, beta = { !!operands->addend, 0 };
	struct node input[QRT_LINALG_INPUTS], product, result, addend;
	const struct node *last[NODES] = { &input[0], &input[1], &result, &addend };

	l->extent = problem->extent;
	l->labels = problem->labels;
	l->structured = problem->structured;
	memcpy(l->users, problem->users, sizeof(l->users));
	alpha = operands->alpha ? *operands->alpha : alpha;
	beta = operands->beta ? *operands->beta : beta;
	describe(l, &result, out, &problem->result, QRT_IN_RESULT);
	describe(l, &addend, beta.real || beta.imag ? operands->addend : NULL, &problem->result, 0);
	if (addend.tensor)
		addend.form = plan->form[problem->inputs];

	if (qrt_problem_is_empty(problem)) {
		empty_factors(l, input);
		run_step(l, last, alpha, beta);
		return;
	}
	for (size_t i = 0; i < QRT_LINALG_INPUTS; i++) {
		describe(l, &input[i], operands->inputs[i], &problem->input[i], QRT_IN_INPUT(i));
		if (!input[i].tensor)
			continue;
		input[i].form = plan->form[i];
		sum_alone(l, &input[i], i);
	}
	if (!plan->context && !addend.form.structure)
		absorb_diagonal(l, input);
	if (problem->inputs == 3) {
		multiply_first(l, &input[order[0]], &input[order[1]], &input[order[2]], &result,
			       &product);
		last[X] = &product;
		last[Y] = &input[order[2]];
	}
	run_step(l, last, alpha, beta);
}

enum qrt_status qrt_plan_lower(const struct qrt_plan *plan, const struct qrt_operands *operands,
			       const struct qrt_tensor *out)
{
	struct lowering l = { .plan = plan };

	lower(&l, operands, out);
	for (size_t i = 0; i < l.made_count; i++)
		qrt_tensor_release(l.made[i]);
	return l.status;
}

uint64_t qrt_plan_workspace(const struct qrt_plan *plan, const struct qrt_operands *operands)
{
	struct lowering l = { .plan = plan, .measuring = true };
	struct qrt_tensor out = qrt_tensor_dense_at(qrt_one(plan->dtype)->data, plan->dtype,
						    plan->result.rank, plan->result.extent);

	if (qrt_tensor_get_count(&out))
		lower(&l, operands, &out);
	return l.held + l.borrowed;
}
