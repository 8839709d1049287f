/* SPDX-License-Identifier: MIT */
/* From the counts of one call to its error, its warnings and its status. */
#ifndef QRT_OPS_FIXED_POLICY_H
#define QRT_OPS_FIXED_POLICY_H

#include <qrt/config.h>
#include <qrt/fixed.h>

/* The events of sf16 come first in enum qrt_event. */
#define QRT_FIXED_EVENTS (QRT_EVENT_INVALID + 1)

struct qrt_outcome {
	const char *what, *device;
	struct qrt_fixed_status *report; /* the caller's */
	uint64_t elements; /* of the result */
	uint64_t counts[QRT_FIXED_EVENTS];
	bool exact;
	uint32_t warnings;
};

/* Starts on the host, with all counts unknown. Fails if @report could not be delivered. */
enum qrt_status qrt_outcome_begin(struct qrt_outcome *outcome, const char *what,
				  struct qrt_fixed_status *report);

/* Fills in the caller's report, and gives @status. */
enum qrt_status qrt_outcome_end(const struct qrt_outcome *outcome, enum qrt_status status);

/* Adds a call that has succeeded to the calling thread's monitors. */
void qrt_monitors_add(const struct qrt_outcome *outcome);

/* Fills in outcome->report, if there is one. */
enum qrt_status qrt_outcome_report(const struct qrt_outcome *outcome);

/* The calling thread's policy for @event. */
enum qrt_policy qrt_policy_for(enum qrt_event event);

/* For the gate, which has counted @event before the launch. @where may add to the message. */
enum qrt_status qrt_outcome_foresee(struct qrt_outcome *outcome, enum qrt_event event,
				    const char *where);

/* Applies the policies to the final counts, but for the events that the gate warned about. */
enum qrt_status qrt_outcome_judge(struct qrt_outcome *outcome);

#endif /* QRT_OPS_FIXED_POLICY_H */
