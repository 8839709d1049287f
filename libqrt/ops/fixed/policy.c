// SPDX-License-Identifier: MIT
#include "ops/fixed/policy.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/error.h"
#include "ops/fixed/array.h"

#define TEXT_SIZE 384

static const struct {
	enum qrt_status error;
	const char *setting, *would, *did;
} events[QRT_FIXED_EVENTS] = {
	[QRT_EVENT_SATURATED] = { QRT_ERR_SATURATED, "over", "would saturate", "saturated" },
	[QRT_EVENT_DIV0] = { QRT_ERR_DIV0, "divide", "would divide by zero", "divided by zero" },
	[QRT_EVENT_INVALID] = { QRT_ERR_INVALID, "invalid", "would be invalid",
				"came out invalid" },
};

static _Thread_local char warning_texts[QRT_FIXED_EVENTS][TEXT_SIZE];

const char *qrt_fixed_warning_message(enum qrt_event event)
{
	return (unsigned int)event < QRT_FIXED_EVENTS ? warning_texts[event] : "";
}

enum qrt_status qrt_outcome_report(const struct qrt_outcome *outcome)
{
	struct qrt_fixed_status ours = {
		.saturated = outcome->counts[QRT_EVENT_SATURATED],
		.div0 = outcome->counts[QRT_EVENT_DIV0],
		.invalid = outcome->counts[QRT_EVENT_INVALID],
		.exact = outcome->exact,
		.warnings = outcome->warnings,
	};

	return outcome->report ? qrt_struct_write(outcome->report, &ours, sizeof(ours), "status") :
				 QRT_OK;
}

enum qrt_status qrt_outcome_begin(struct qrt_outcome *outcome, const char *what,
				  struct qrt_fixed_status *report)
{
	*outcome = (struct qrt_outcome){ .what = what, .device = QRT_FIXED_HOST, .report = report };
	for (int event = 0; event < QRT_FIXED_EVENTS; event++) {
		outcome->counts[event] = QRT_FIXED_UNKNOWN;
		warning_texts[event][0] = '\0';
	}
	return qrt_outcome_report(outcome);
}

enum qrt_status qrt_outcome_end(const struct qrt_outcome *outcome, enum qrt_status status)
{
	qrt_outcome_report(outcome);
	if (!status)
		qrt_monitors_add(outcome);
	return status;
}

enum qrt_policy qrt_policy_for(enum qrt_event event)
{
	const struct qrt_config *config = &qrt_settings()->config;

	if (event == QRT_EVENT_SATURATED)
		return config->over;
	return event == QRT_EVENT_DIV0 ? config->divide : config->invalid;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Makes @text an error, with @aftermath added, or a warning. */
static enum qrt_status act(struct qrt_outcome *outcome, enum qrt_event event,
			   enum qrt_policy policy, const char *text, const char *aftermath)
{
	if (policy == QRT_POLICY_RAISE)
		return qrt_fail(
			events[event].error,
			"%s on %s: %s%s (%sto allow it, set the policy '%s' to warn or ignore)",
			outcome->what, outcome->device, text, aftermath,
			event == QRT_EVENT_SATURATED ? "sf16 holds -1 to 32767/32768; " : "",
			events[event].setting);
	snprintf(warning_texts[event], TEXT_SIZE, "%s on %s: %s", outcome->what, outcome->device,
		 text);
	outcome->warnings |= 1u << event;
	return QRT_OK;
}

enum qrt_status qrt_outcome_foresee(struct qrt_outcome *outcome, enum qrt_event event,
				    const char *where)
{
	enum qrt_policy policy = MAX(qrt_policy_for(event), qrt_settings()->config.preflight);
	uint64_t count = outcome->counts[event];
	char text[TEXT_SIZE / 2];

	if (!count || policy == QRT_POLICY_IGNORE)
		return QRT_OK;
	if (event == QRT_EVENT_SATURATED)
		snprintf(text, sizeof(text), "every element would saturate, %" PRIu64 " in all",
			 count);
	else
		snprintf(text, sizeof(text), "%" PRIu64 " element%s of %" PRIu64 " %s%s", count,
			 plural(count), outcome->elements, events[event].would, where);
	return act(outcome, event, policy, text, "; nothing was launched");
}

static enum qrt_status judge(struct qrt_outcome *outcome, enum qrt_event event)
{
	bool bound = event == QRT_EVENT_SATURATED && !outcome->exact;
	enum qrt_policy policy = qrt_policy_for(event);
	uint64_t count = outcome->counts[event];
	char text[TEXT_SIZE / 2];

	if (!count || count == QRT_FIXED_UNKNOWN || policy == QRT_POLICY_IGNORE ||
	    outcome->warnings & 1u << event)
		return QRT_OK;
	snprintf(text, sizeof(text), "%s%" PRIu64 " element%s of %" PRIu64 " %s",
		 bound ? "up to " : "", count, plural(count), outcome->elements,
		 bound ? "may have saturated; the device counts no events" : events[event].did);
	return act(outcome, event, bound ? QRT_POLICY_WARN : policy, text, "");
}

enum qrt_status qrt_outcome_judge(struct qrt_outcome *outcome)
{
	enum qrt_status status = judge(outcome, QRT_EVENT_INVALID);

	if (!status)
		status = judge(outcome, QRT_EVENT_DIV0);
	return status ? status : judge(outcome, QRT_EVENT_SATURATED);
}
