// SPDX-License-Identifier: MIT
/* A thread keeps running totals of its events. A monitor is only a copy of them at its start. */
#include <stdlib.h>

#include "core/error.h"
#include "core/tensor.h"
#include "ops/fixed/policy.h"

struct qrt_fixed_monitor {
	uint64_t thread; /* from 1 up, once the thread has had a monitor */
	uint64_t counts[QRT_FIXED_EVENTS];
	/* Numbers of calls. */
	uint64_t unknown[QRT_FIXED_EVENTS], warned[QRT_FIXED_EVENTS], inexact;
};

static _Thread_local struct qrt_fixed_monitor totals;

void qrt_monitors_add(const struct qrt_outcome *outcome)
{
	for (int event = 0; event < QRT_FIXED_EVENTS; event++) {
		if (outcome->counts[event] == QRT_FIXED_UNKNOWN)
			totals.unknown[event]++;
		else
			totals.counts[event] += outcome->counts[event];
		totals.warned[event] += outcome->warnings >> event & 1;
	}
	totals.inexact += !outcome->exact;
}

enum qrt_status qrt_fixed_monitor_create(struct qrt_fixed_monitor **monitor)
{
	static _Atomic uint64_t threads;
	struct qrt_fixed_monitor *start;

	if (!monitor)
		return qrt_fail_null("monitor");
	start = malloc(sizeof(*start));
	if (!start)
		return qrt_fail_memory(sizeof(*start));
	if (!totals.thread)
		totals.thread = ++threads;
	*start = totals;
	*monitor = start;
	return QRT_OK;
}

enum qrt_status qrt_fixed_monitor_read(const struct qrt_fixed_monitor *monitor,
				       struct qrt_fixed_status *status)
{
	struct qrt_outcome since = { .report = status };

	if (!monitor || !status)
		return qrt_fail_null(monitor ? "status" : "monitor");
	if (monitor->thread != totals.thread)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"only the thread that made a monitor can read it");
	for (int event = 0; event < QRT_FIXED_EVENTS; event++) {
		since.counts[event] = totals.unknown[event] == monitor->unknown[event] ?
					      totals.counts[event] - monitor->counts[event] :
					      QRT_FIXED_UNKNOWN;
		since.warnings |= (uint32_t)(totals.warned[event] != monitor->warned[event])
				  << event;
	}
	since.exact = totals.inexact == monitor->inexact;
	return qrt_outcome_report(&since);
}

void qrt_fixed_monitor_release(struct qrt_fixed_monitor *monitor)
{
	free(monitor);
}
