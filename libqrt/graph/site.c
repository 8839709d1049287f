// SPDX-License-Identifier: MIT
/* What an operator may ask of the planner. */
#include <stdlib.h>

#include "graph/plan.h"
#include "ops/cast.h"

struct copy {
	struct qrt_tensor to, from;
};

static int output_of(const struct qrt_site *site, size_t index)
{
	return index < site->node->output_count ? site->node->outputs[index] : QRT_NO_VALUE;
}

static bool is_float(const struct qrt_tensor *tensor)
{
	return tensor->dtype == QRT_FLOAT32 || tensor->dtype == QRT_BFLOAT16;
}

const struct qrt_tensor *qrt_site_input(const struct qrt_site *site, size_t index)
{
	const struct qrt_planner *plan = site->planner;
	int value = qrt_node_input(site->node, index);

	if (value == QRT_NO_VALUE || !plan->values)
		return qrt_graph_constant(plan->graph, value);
	return plan->widened[index].dtype ? &plan->widened[index] : &plan->values[value].tensor;
}

bool qrt_site_knows(const struct qrt_site *site, size_t index)
{
	const struct qrt_planner *plan = site->planner;
	int value = qrt_node_input(site->node, index);

	return value != QRT_NO_VALUE &&
	       (plan->folding || (plan->values[value].known && !plan->widened[index].dtype));
}

bool qrt_site_wants(const struct qrt_site *site, size_t index)
{
	int value = output_of(site, index);

	return value != QRT_NO_VALUE && site->planner->graph->values[value].users;
}

enum qrt_dtype qrt_site_float_type(const struct qrt_site *site, size_t index)
{
	const struct qrt_planner *plan = site->planner;
	int value = output_of(site, index);

	if (value == QRT_NO_VALUE || !plan->values || !plan->graph->values[value].narrow)
		return QRT_FLOAT32;
	return plan->graph->values[value].state < 0 || plan->state ? QRT_BFLOAT16 : QRT_FLOAT32;
}

/* Orders the strides of the dense @tensor as @like's are. An axis that is broadcast keeps its turn. */
static void follow_order(struct qrt_tensor *tensor, const struct qrt_tensor *like)
{
	size_t order[QRT_MAX_RANK], moving[QRT_MAX_RANK], count = 0;
	int64_t stride = 1;

	for (size_t axis = 0; axis < like->rank; axis++) {
		size_t at = count;

		order[axis] = axis;
		if (like->shape[axis] < 2 || !like->strides[axis])
			continue;
		moving[count++] = axis;
		for (;
		     at && llabs(like->strides[order[moving[at - 1]]]) < llabs(like->strides[axis]);
		     at--)
			order[moving[at]] = order[moving[at - 1]];
		order[moving[at]] = axis;
	}
	for (size_t i = tensor->rank; i--; stride *= MAX(tensor->shape[order[i]], 1))
		tensor->strides[order[i]] = stride;
}

/* Gives memory to an output that the node leaves out, for an operator that writes it anyway. */
static enum qrt_status discarded_output(struct qrt_site *site, struct qrt_tensor *described,
					const struct qrt_tensor **out)
{
	struct qrt_planner *plan = site->planner;
	struct qrt_tensor *kept =
		&plan->discarded[plan->discarded_count++ % ARRAY_SIZE(plan->discarded)];

	*kept = qrt_site_temporary(site, described->dtype, described->rank, described->shape);
	*out = kept;
	return site->rec->status;
}

enum qrt_status qrt_site_output(struct qrt_site *site, size_t index, enum qrt_dtype dtype,
				size_t rank, const int64_t *shape, const struct qrt_tensor *like,
				const struct qrt_tensor **out)
{
	struct qrt_planner *plan = site->planner;
	int value = output_of(site, index);
	struct qrt_planned_value *v;
	struct qrt_tensor described;
	enum qrt_status status = qrt_tensor_describe(&described, dtype, rank, shape);

	if (status || value == QRT_NO_VALUE)
		return status ? status : discarded_output(site, &described, out);
	if (like && like->rank == rank)
		follow_order(&described, like);
	if (!plan->values) {
		status = qrt_fold_output(plan, value, &described);
		*out = plan->graph->values[value].constant;
		return status;
	}

	v = &plan->values[value];
	v->tensor = described;
	v->known = plan->folding;
	v->made = true;
	*out = &v->tensor;
	status = qrt_planner_allocate(plan, value);
	if (!status && v->lease && v->lease->transient)
		plan->nodes[plan->at].transient = true;
	return status;
}

enum qrt_status qrt_site_view(struct qrt_site *site, size_t index, size_t input,
			      const struct qrt_tensor *view)
{
	int value = output_of(site, index), base = site->node->inputs[input];
	struct qrt_planner *plan = site->planner;
	struct qrt_planned_value *v, *b;
	const struct qrt_tensor *copy;
	struct qrt_tensor checked;
	enum qrt_status status =
		qrt_tensor_describe(&checked, view->dtype, view->rank, view->shape);

	if (status || value == QRT_NO_VALUE)
		return status;
	if (!plan->values)
		return qrt_fold_view(plan, value, base, view);
	v = &plan->values[value];
	b = &plan->values[base];
	if (plan->fresh && !plan->widened[input].dtype)
		v->base = base;

	/* Lifetimes were settled by the first lowering, so only what was a view then can be one now. */
	if (v->base != base || plan->widened[input].dtype) {
		status = qrt_site_output(site, index, view->dtype, view->rank, view->shape, NULL,
					 &copy);
		if (!status)
			qrt_site_copy(site, copy, view);
		return status;
	}
	v->tensor = qrt_tensor_borrow(view);
	v->known = plan->folding;
	v->made = true;
	v->viewing = true;
	v->lease = b->lease;
	return QRT_OK;
}

enum qrt_status qrt_convert_tensor(const struct qrt_tensor *to, const struct qrt_tensor *from,
				   bool checked)
{
	struct qrt_cast_report report = { .size = sizeof(report) };
	struct qrt_tensor *out = (struct qrt_tensor *)to;
	enum qrt_status status;

	if (to->dtype == from->dtype)
		return qrt_copy_elements(to, from);
	status = qrt_cast_into_pool(qrt_host_pool(), from, to->dtype, NULL, &report, &out);
	if (!status && checked && report.overflow)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s cannot hold %llu of its values",
				qrt_dtype_get_name(to->dtype), (unsigned long long)report.overflow);
	return status;
}

static enum qrt_status copy_on_host(void *arg)
{
	const struct copy *c = arg;

	return qrt_convert_tensor(&c->to, &c->from, false);
}

void qrt_site_copy(struct qrt_site *site, const struct qrt_tensor *to,
		   const struct qrt_tensor *from)
{
	struct copy c;

	if (site->rec->status || !qrt_tensor_get_count(to))
		return;
	if (is_float(to) && is_float(from)) {
		qrt_net_each(site->rec, (struct qrt_function){ QRT_FN_COPY, 0, 0 }, to, from, NULL);
		return;
	}
	c = (struct copy){ qrt_tensor_borrow(to), qrt_tensor_borrow(from) };
	/* A cast neither broadcasts nor writes with gaps. */
	if (to->dtype != from->dtype &&
	    !(qrt_tensor_is_dense(to) && qrt_tensor_has_shape(to, from->rank, from->shape))) {
		c.from = qrt_site_temporary(site, to->dtype, from->rank, from->shape);
		qrt_site_copy(site, &c.from, from);
	}
	qrt_record_host(site->rec, copy_on_host, &c, sizeof(c));
}

struct qrt_tensor qrt_site_lasting(struct qrt_site *site, size_t rank, const int64_t *shape)
{
	struct qrt_tensor t = qrt_tensor_dense_at(NULL, QRT_FLOAT32, rank, shape);
	size_t size = qrt_tensor_get_count(&t) * sizeof(float);
	struct qrt_planned_node *node;

	if (site->planner->folding || site->rec->status)
		return qrt_site_temporary(site, QRT_FLOAT32, rank, shape);
	node = &site->planner->nodes[site->planner->at];
	if (!node->lasting || node->lasting_used + size > node->lasting->size)
		site->rec->status = qrt_planner_add_lease(site->planner, node->lasting_used + size,
							  &node->lasting);
	if (!site->rec->status)
		t.data = (char *)node->lasting->data + node->lasting_used;
	node->lasting_used += size;
	return t;
}

struct qrt_tensor qrt_site_as(struct qrt_site *site, const struct qrt_tensor *tensor,
			      enum qrt_dtype dtype, bool dense)
{
	struct qrt_tensor copy;

	if (tensor->dtype == dtype && !dense)
		return qrt_tensor_borrow(tensor);
	if (tensor->dtype == dtype && qrt_tensor_is_dense(tensor))
		return qrt_tensor_dense_at(tensor->data, dtype, tensor->rank, tensor->shape);
	copy = qrt_site_temporary(site, dtype, tensor->rank, tensor->shape);
	if (!dense && is_float(tensor) && is_float(&copy))
		follow_order(&copy, tensor);
	qrt_site_copy(site, &copy, tensor);
	return copy;
}

enum qrt_status qrt_site_join(struct qrt_site *site, size_t index, size_t axis, size_t count,
			      const struct qrt_tensor *const parts[], const struct qrt_tensor **out)
{
	struct qrt_tensor whole = qrt_tensor_borrow(parts[count - 1]), part;
	struct qrt_planner *plan = site->planner;
	int value = output_of(site, index);
	enum qrt_status status = QRT_OK;
	bool in_place = false;

	if (is_float(&whole))
		whole.dtype = qrt_site_float_type(site, index);
	for (size_t i = 0; i + 1 < count; i++)
		if (__builtin_add_overflow(whole.shape[axis], parts[i]->shape[axis],
					   &whole.shape[axis]))
			return qrt_fail(QRT_ERR_LIMIT, "the result is too large for any memory");
	if (plan->state && value != QRT_NO_VALUE && !plan->folding) {
		status = qrt_state_extend(plan, value, parts[0], axis, &whole);
		in_place = plan->values[value].made;
		*out = &plan->values[value].tensor;
	}
	if (!status && !in_place)
		status = qrt_site_output(site, index, whole.dtype, whole.rank, whole.shape,
					 parts[count - 1], out);
	if (status)
		return status;

	part = qrt_tensor_borrow(*out);
	for (size_t i = 0; i < count; i++) {
		part.shape[axis] = parts[i]->shape[axis];
		if (i || !in_place)
			qrt_site_copy(site, &part, parts[i]);
		part.data = (char *)part.data +
			    part.shape[axis] * part.strides[axis] * qrt_dtype_get_size(part.dtype);
	}
	return QRT_OK;
}
