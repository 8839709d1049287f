// SPDX-License-Identifier: MIT
/* What a plan costs, and which order of three inputs costs least. Doubles cannot overflow here. */
#include "core/error.h"
#include "ops/linalg/plan.h"

/* Elements in an intermediate, beyond which its size in bytes could overflow. */
#define MAX_INTERMEDIATE 0x1p54

struct cost {
	double terms; /* multiply-adds */
	double intermediate; /* elements */
	size_t rank;
};

/* A count that changes evenly along the depth. */
struct slope {
	double first, step;
};

bool qrt_problem_is_empty(const struct qrt_problem *problem)
{
	for (size_t label = 0; label < problem->labels; label++)
		if (!problem->extent[label])
			return true;
	return false;
}

static bool is_shared(unsigned int users)
{
	return users & (users - 1);
}

/* A label that only one input has is summed there first, and so is in none of the products. */
static double cost_of_sums(const struct qrt_problem *p)
{
	double total = 0;

	for (size_t i = 0; i < p->inputs; i++) {
		double elements = 1;
		bool sums = false;

		for (size_t label = 0; label < p->labels; label++) {
			if (p->users[label] & QRT_IN_INPUT(i))
				elements *= p->extent[label];
			sums |= p->users[label] == QRT_IN_INPUT(i);
		}
		total += sums ? elements : 0;
	}
	return total;
}

static struct cost cost_of_order(const struct qrt_problem *p, const uint32_t order[3])
{
	unsigned int pair = QRT_IN_INPUT(order[0]) | QRT_IN_INPUT(order[1]);
	struct cost cost = { .terms = 1, .intermediate = 1 };
	double second = p->inputs == 3;

	for (size_t label = 0; label < p->labels; label++) {
		unsigned int users = p->users[label];

		if (!is_shared(users))
			continue;
		if (users & pair)
			cost.terms *= p->extent[label];
		if (users & ~pair)
			second *= p->extent[label];
		if (p->inputs == 3 && (users & pair) && (users & ~pair)) {
			cost.intermediate *= p->extent[label];
			cost.rank++;
		}
	}
	cost.terms += second;
	return cost;
}

/* How many of a factor's elements at each depth are not structural zeros. */
static struct slope nonzeros(const struct qrt_plan *plan, int input)
{
	double extent = plan->problem.extent[input ? QRT_LABEL_COL : QRT_LABEL_ROW];
	const struct qrt_form *form = &plan->form[input];

	if (form->structure == QRT_STRUCTURE_DIAGONAL)
		return (struct slope){ 1, 0 };
	if (form->structure != QRT_STRUCTURE_TRIANGULAR)
		return (struct slope){ extent, 0 };
	return form->upper != input ? (struct slope){ 1, 1 } : (struct slope){ extent, -1 };
}

static double structured_terms(const struct qrt_plan *plan)
{
	struct slope a = nonzeros(plan, 0), b = nonzeros(plan, 1);
	double n = plan->problem.extent[QRT_LABEL_DEPTH];
	double terms = a.first * b.first * n +
		       (a.first * b.step + a.step * b.first) * n * (n - 1) / 2 +
		       a.step * b.step * (n - 1) * n * (2 * n - 1) / 6;

	for (size_t label = QRT_LABEL_BATCH; label < plan->problem.labels; label++)
		terms *= plan->problem.extent[label];
	return terms;
}

enum qrt_status qrt_plan_order(struct qrt_plan *plan)
{
	static const uint32_t orders[][3] = { { 0, 1, 2 }, { 1, 2, 0 }, { 0, 2, 1 } };
	const struct qrt_problem *p = &plan->problem;
	struct cost least = cost_of_order(p, orders[0]);
	size_t best = 0;
	double flops;

	for (size_t i = 1; p->inputs == 3 && i < ARRAY_SIZE(orders); i++) {
		struct cost cost = cost_of_order(p, orders[i]);

		if (cost.terms < least.terms ||
		    (cost.terms == least.terms && cost.intermediate < least.intermediate)) {
			least = cost;
			best = i;
		}
	}
	plan->info = (struct qrt_plan_info){ .input_count = p->inputs };
	for (size_t i = 0; i < p->inputs; i++)
		plan->info.order[i] = orders[best][i];
	if (qrt_problem_is_empty(p))
		return QRT_OK;
	if (least.intermediate > MAX_INTERMEDIATE || least.rank > QRT_MAX_RANK)
		return qrt_fail(
			QRT_ERR_LIMIT,
			"the cheapest order needs an intermediate of %zu axes and %.3g elements",
			least.rank, least.intermediate);

	flops = p->structured ? structured_terms(plan) : least.terms + cost_of_sums(p);
	flops *= qrt_parts(plan->dtype) == 2 ? 8 : 2;
	plan->info.flops = flops < 0x1p64 ? (uint64_t)flops : UINT64_MAX;
	return QRT_OK;
}
