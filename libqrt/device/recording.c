// SPDX-License-Identifier: MIT
/* A recording's steps: keeping them and running them. */
#include "device/recording.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

/* A job if it has commands; else a call of step, or tasks for qrt_parallel(). */
struct action {
	struct qrt_submission job;
	qrt_step_fn *step;
	qrt_task_fn *task;
	size_t tasks;
	void *arg;
};

struct qrt_kept_step {
	STAILQ_ENTRY(qrt_kept_step) link;
	struct action action;
	max_align_t copies[]; /* of what the action points to */
};

void qrt_recording_begin(struct qrt_recording *rec, struct qrt_context *context)
{
	memset(rec, 0, offsetof(struct qrt_recording, draft));
	STAILQ_INIT(&rec->steps);
	rec->host = NULL;
	rec->draft.block = NULL;
	if (!context)
		rec->status = qrt_emulator_open_for_host(&rec->host);
	rec->context = context ? context : rec->host;
	if (!rec->status)
		rec->status = qrt_draft_init(&rec->draft, rec->context);
}

void qrt_recording_begin_kept(struct qrt_recording *rec, struct qrt_context *context)
{
	qrt_recording_begin(rec, context);
	rec->kept = true;
	rec->stepwise = qrt_is_stepwise();
	rec->exact_cos = !rec->status && qrt_context_has_exact_cos(rec->context);
}

static enum qrt_status perform(struct qrt_recording *rec, const struct action *action)
{
	struct qrt_submission job = action->job;
	enum qrt_status status;

	if (action->step)
		return action->step(action->arg);
	if (action->task)
		return qrt_parallel(action->tasks, action->task, action->arg);

	status = qrt_submission_start(rec->context, &job, true);
	if (!status)
		status = qrt_submission_check(rec->context, &job);
	for (int i = 0; i < QRT_MAX_EVENTS; i++)
		rec->events[i] += job.result.events[i];
	return status ? status : qrt_poll_interrupt();
}

/* Copies @size bytes to *@room, which it moves on. */
static void *copy_to(char **room, const void *data, size_t size)
{
	*room += size;
	return size ? memcpy(*room - size, data, size) : NULL;
}

static enum qrt_status keep(struct qrt_recording *rec, const struct action *action, size_t arg_size)
{
	size_t cmds_size = action->job.cmd_count * sizeof(*action->job.cmds);
	size_t slots_size = action->job.slot_count * sizeof(*action->job.slots);
	size_t size = sizeof(struct qrt_kept_step) + arg_size + cmds_size + slots_size;
	struct qrt_kept_step *step = malloc(size);
	char *room;

	if (!step)
		return qrt_fail_memory(size);
	room = (char *)step->copies;
	step->action = *action;
	step->action.arg = copy_to(&room, action->arg, arg_size);
	step->action.job.cmds = copy_to(&room, action->job.cmds, cmds_size);
	step->action.job.slots = copy_to(&room, action->job.slots, slots_size);
	STAILQ_INSERT_TAIL(&rec->steps, step, link);
	return QRT_OK;
}

static void add(struct qrt_recording *rec, const struct action *action, size_t arg_size)
{
	if (!rec->status)
		rec->status = rec->kept ? keep(rec, action, arg_size) : perform(rec, action);
}

void qrt_recording_add_step(struct qrt_recording *rec, qrt_step_fn *fn, void *arg, size_t size)
{
	add(rec, &(struct action){ .step = fn, .arg = arg }, size);
}

enum qrt_status qrt_recording_flush(struct qrt_recording *rec)
{
	struct qrt_region *region;

	if (rec->status || !rec->draft.cmd_count)
		return rec->status;
	add(rec, &(struct action){ .job = qrt_draft_job(&rec->draft) }, 0);
	qrt_draft_clear(&rec->draft);
	SLIST_FOREACH(region, &rec->regions, link)
	region->slot = -1;
	return rec->status;
}

enum qrt_status qrt_recording_settle(struct qrt_recording *rec)
{
	qrt_recording_flush(rec);
	qrt_regions_copy_out(rec);
	return rec->status;
}

void qrt_record_host(struct qrt_recording *rec, qrt_step_fn *fn, void *arg, size_t size)
{
	qrt_recording_settle(rec);
	qrt_recording_add_step(rec, fn, arg, size);
}

void qrt_record_tasks(struct qrt_recording *rec, size_t count, qrt_task_fn *fn, void *arg,
		      size_t size)
{
	qrt_recording_settle(rec);
	add(rec, &(struct action){ .task = fn, .tasks = count, .arg = arg }, size);
}

enum qrt_status qrt_recording_run(struct qrt_recording *rec)
{
	enum qrt_status status = qrt_recording_settle(rec);

	if (!status)
		status = qrt_context_check(rec->context);
	if (!status && (rec->stepwise != qrt_is_stepwise() ||
			rec->exact_cos != qrt_context_has_exact_cos(rec->context)))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"the work was recorded for another rounding or analog model");
	for (struct qrt_kept_step *step = STAILQ_FIRST(&rec->steps); step && !status;
	     step = STAILQ_NEXT(step, link))
		status = perform(rec, &step->action);
	return status;
}

enum qrt_status qrt_recording_end(struct qrt_recording *rec)
{
	qrt_recording_settle(rec);
	for (struct qrt_kept_step *step; (step = STAILQ_FIRST(&rec->steps)); free(step))
		STAILQ_REMOVE_HEAD(&rec->steps, link);
	qrt_regions_release(rec);
	qrt_draft_destroy(&rec->draft);
	qrt_context_close(rec->host);
	return rec->status;
}
