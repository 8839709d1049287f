// SPDX-License-Identifier: MIT
/* A plan's memory, which values share by their lifetimes. */
#include "graph/plan.h"

/* A value may take a lease that is up to twice its size, plus this. */
#define SLACK ((size_t)64 << 10)

void qrt_planner_declare(struct qrt_planner *plan, void *data, size_t size, bool written)
{
	struct qrt_tensor bytes = qrt_tensor_dense_at(data, QRT_UINT8, 1, (int64_t[]){ size });

	(written ? qrt_record_write : qrt_record_read)(&plan->rec, &bytes);
}

enum qrt_status qrt_planner_add_lease(struct qrt_planner *plan, size_t size,
				      struct qrt_lease **lease)
{
	void *data, *about;
	/* After the first lowering a value is growing, so it gets room to go on. */
	enum qrt_status status = qrt_slabs_take(&plan->slabs, plan->fresh ? size : 2 * size, &data);

	if (!status)
		status = qrt_slabs_take(&plan->ledger, sizeof(**lease), &about);
	if (status)
		return status;
	*lease = about;
	**lease = (struct qrt_lease){ .data = data, .size = plan->fresh ? size : 2 * size };
	for (const struct qrt_slab *slab = plan->slabs.first; slab; slab = slab->next)
		if (qrt_span_holds((struct qrt_span){ slab->block->data, slab->size },
				   (struct qrt_span){ data, 1 }))
			qrt_planner_declare(plan, slab->block->data, slab->size, true);
	return plan->rec.status;
}

/* The smallest free lease that suits @size, or else a new one. */
static enum qrt_status take_lease(struct qrt_planner *plan, size_t size, struct qrt_lease **taken)
{
	struct qrt_lease *best = NULL;

	for (struct qrt_lease *lease = plan->leases; lease; lease = lease->next)
		if (lease->transient != plan->fresh && lease->busy_until < plan->at &&
		    lease->size >= size && lease->size <= 2 * size + SLACK &&
		    (!best || lease->size < best->size))
			best = lease;
	if (!best) {
		enum qrt_status status = qrt_planner_add_lease(plan, size, &best);

		if (status)
			return status;
		best->transient = !plan->fresh;
		best->next = plan->leases;
		plan->leases = best;
	}
	*taken = best;
	return QRT_OK;
}

enum qrt_status qrt_planner_allocate(struct qrt_planner *plan, int value)
{
	struct qrt_planned_value *v = &plan->values[value];
	size_t size = qrt_tensor_span(&v->tensor).size;
	enum qrt_status status = QRT_OK;

	v->lease = v->home;
	if (!v->home || v->home->size < size) {
		status = (v->known ? qrt_planner_add_lease : take_lease)(plan, size, &v->lease);
		if (status)
			return status;
		if (v->known || plan->fresh)
			v->home = v->lease;
	}
	v->tensor.data = v->lease->data;
	v->lease->busy_until = plan->graph->values[value].last_user;
	if (v->known)
		v->lease = NULL;
	return QRT_OK;
}
