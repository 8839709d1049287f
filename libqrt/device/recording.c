// SPDX-License-Identifier: MIT
/* A recording's steps: running them, keeping them and replaying them. */
#include "device/recording.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "engine/arranged.h"

/* A command; or else a host step, which is a call, tasks for qrt_parallel(), or nothing. */
struct item {
	struct qrt_region *regions[QNPU_ALL_OPERANDS]; /* a command has at least the first */
	bool settles; /* all before it must be complete */
	qrt_step_fn *call;
	qrt_task_fn *task;
	size_t tasks;
	size_t size; /* of the command, or of the step's argument, which follows a kept item */
} __attribute__((aligned(16)));

void qrt_recording_begin(struct qrt_recording *rec, struct qrt_context *context)
{
	memset(rec, 0, offsetof(struct qrt_recording, draft));
	rec->draft.block = NULL;
	if (!context)
		rec->status = qrt_emulator_open_for_host(&rec->host);
	rec->context = context ? context : rec->host;
	if (!rec->status)
		qrt_draft_init(&rec->draft, rec->context);
}

static void add_time(struct qrt_timing *timing, int64_t start, int64_t duration)
{
	if (!timing)
		return;
	timing->start_ns = timing->start_ns ? timing->start_ns : start;
	timing->end_ns = start + duration;
	timing->busy_ns += duration;
}

/* Shares a job's time by @weights, which the device has set to its commands' times if it can. */
static void share_time(struct qrt_recording *rec, const struct qrt_submission *job,
		       uint64_t *weights, int64_t start)
{
	double total = 0, duration = (double)(qrt_now_ns() - start);

	for (uint32_t i = 0; i < job->cmd_count; i++) {
		weights[i] = weights[i] ? weights[i] : qnpu_cmd_work(&job->cmds[i]);
		total += (double)weights[i];
	}
	for (uint32_t i = 0; i < job->cmd_count; i++) {
		int64_t share = (int64_t)(duration * (double)weights[i] / total);

		add_time(rec->timings[i], start, share);
		start += share;
	}
}

static enum qrt_status run_job(struct qrt_recording *rec)
{
	struct qrt_submission job = qrt_draft_job(&rec->draft);
	uint64_t times[QNPU_REF_MAX_COMMANDS];
	enum qrt_status status;
	int64_t start = 0;

	if (rec->timings[0]) {
		job.command_ns = memset(times, 0, sizeof(times));
		start = qrt_now_ns();
	}
	status = qrt_submission_start(rec->context, &job, true);
	if (!status)
		status = qrt_submission_check(rec->context, &job);
	rec->memory_lost = job.result.fault == QRT_FAULT_MEMORY_LOST;
	if (start)
		share_time(rec, &job, times, start);
	rec->jobs++;
	for (int i = 0; i < QRT_MAX_EVENTS; i++)
		rec->events[i] += job.result.events[i];
	return status ? status : qrt_poll_interrupt();
}

enum qrt_status qrt_recording_flush(struct qrt_recording *rec)
{
	struct qrt_region *region;

	if (rec->status || !rec->draft.cmd_count)
		return rec->status;
	rec->status = run_job(rec);
	qrt_draft_clear(&rec->draft);
	SLIST_FOREACH(region, &rec->regions, link) {
		region->slot = -1;
		if (region->on_card)
			region->on_card->slot = -1;
	}
	return rec->status;
}

static void append(struct qrt_recording *rec, struct qnpu_cmd cmd,
		   struct qrt_region *const recorded[])
{
	uint32_t *used = &rec->draft.validator.slot_count, slots = *used;
	struct qrt_region *regions[QNPU_ALL_OPERANDS];
	uint16_t flags = cmd.flags;

	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		regions[i] = recorded[i];
		if (regions[i] && rec->placement)
			regions[i] = qrt_region_place(rec, regions[i], qnpu_cmd_operand(&cmd, i));
		slots += regions[i] && regions[i]->slot < 0;
	}
	if (slots > rec->context->info.max_slots ||
	    !qrt_draft_has_room(&rec->draft, qnpu_cmd_work(&cmd)))
		qrt_recording_flush(rec);

	for (int i = 0; i < QNPU_ALL_OPERANDS && !rec->status; i++) {
		if (!regions[i])
			continue;
		if (regions[i]->slot < 0) {
			regions[i]->slot = (int)*used;
			rec->status = qrt_draft_add_slot(&rec->draft, &regions[i]->memory);
		}
		qrt_cmd_operand(&cmd, i)->slot = regions[i]->slot;
	}
	if (rec->status)
		return;
	rec->timings[rec->draft.cmd_count] = rec->timing;
	cmd.flags &= ~QRT_CMD_PRIVATE;
	rec->status = qrt_draft_append(&rec->draft, &cmd);
	if (!rec->status)
		((struct qnpu_cmd *)rec->draft.block->data)[rec->draft.cmd_count - 1].flags = flags;
	regions[QNPU_OUT]->dirty = regions[QNPU_OUT]->kind == QRT_REGION_STAND_IN;
}

static void perform(struct qrt_recording *rec, const struct item *item, void *data)
{
	int64_t start;

	if (item->regions[QNPU_OUT]) {
		append(rec, *(struct qnpu_cmd *)data, item->regions);
		return;
	}
	if (item->settles && !qrt_recording_flush(rec))
		qrt_regions_copy_out(rec);
	if (rec->status || (!item->call && !item->task))
		return;
	start = rec->timing ? qrt_now_ns() : 0;
	rec->status = item->call ? item->call(data) : qrt_parallel(item->tasks, item->task, data);
	if (start)
		add_time(rec->timing, start, qrt_now_ns() - start);
}

static size_t kept_size(const struct item *item)
{
	return sizeof(*item) + roundup(item->size, _Alignof(struct item));
}

static enum qrt_status keep(struct qrt_steps *steps, const struct item *item, const void *data)
{
	size_t size = steps->size + kept_size(item);

	if (size > steps->capacity) {
		char *items = realloc(steps->items, size + steps->size);

		if (!items)
			return qrt_fail_memory(size + steps->size);
		steps->items = items;
		steps->capacity = size + steps->size;
	}
	memcpy(steps->items + steps->size, item, sizeof(*item));
	if (item->size)
		memcpy(steps->items + steps->size + sizeof(*item), data, item->size);
	steps->size = size;
	steps->commands += !!item->regions[QNPU_OUT];
	steps->host_steps += item->call || item->task;
	return QRT_OK;
}

static void add(struct qrt_recording *rec, const struct item *item, void *data)
{
	struct qrt_region *region;

	if (rec->status)
		return;
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
		if (item->regions[i])
			item->regions[i]->busy = true;
	for (region = SLIST_FIRST(&rec->regions); region && item->settles;
	     region = SLIST_NEXT(region, link))
		region->busy = false;
	if (rec->keep)
		rec->status = keep(rec->keep, item, data);
	else
		perform(rec, item, data);
}

void qrt_recording_replay(struct qrt_recording *rec, const struct qrt_steps *steps)
{
	for (size_t at = 0; at < steps->size && !rec->status;) {
		struct item *item = (struct item *)(steps->items + at);

		perform(rec, item, item + 1);
		at += kept_size(item);
	}
}

void qrt_steps_release(struct qrt_steps *steps)
{
	free(steps->items);
}

void qrt_recording_add_command(struct qrt_recording *rec, const struct qnpu_cmd *cmd,
			       struct qrt_region *const regions[QNPU_ALL_OPERANDS])
{
	struct item item = { .size = sizeof(*cmd) };

	memcpy(item.regions, regions, sizeof(item.regions));
	add(rec, &item, (void *)cmd);
}

void qrt_recording_add_step(struct qrt_recording *rec, qrt_step_fn *fn, void *arg, size_t size)
{
	add(rec, &(struct item){ .call = fn, .size = size }, arg);
}

void qrt_record_host(struct qrt_recording *rec, qrt_step_fn *fn, void *arg, size_t size)
{
	add(rec, &(struct item){ .settles = true, .call = fn, .size = size }, arg);
}

void qrt_record_tasks(struct qrt_recording *rec, size_t count, qrt_task_fn *fn, void *arg,
		      size_t size)
{
	add(rec, &(struct item){ .settles = true, .task = fn, .tasks = count, .size = size }, arg);
}

enum qrt_status qrt_recording_settle(struct qrt_recording *rec)
{
	qrt_record_host(rec, NULL, NULL, 0);
	return rec->status;
}

enum qrt_status qrt_recording_end(struct qrt_recording *rec)
{
	rec->keep = NULL;
	qrt_recording_settle(rec);
	qrt_recording_forget(rec, (struct qrt_span){ NULL, SIZE_MAX });
	qrt_draft_destroy(&rec->draft);
	qrt_context_close(rec->host);
	return rec->status;
}
