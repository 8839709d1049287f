// SPDX-License-Identifier: MIT
/* The stages that run the conformance vectors, and then those for the sticky status. */
#include "checks.h"

#include <stdlib.h>
#include <string.h>

/*
 * An analog multiplier clips infinities, and rounds where the edge cases need it not to. Narrow
 * weights cannot be drawn to fit its range.
 */
static bool applies(const struct check_run *run, const struct recipe *recipe)
{
	bool unbounded = recipe->values == EDGES || recipe->cmd.opcode == QNPU_OP_LINEAR;

	return !run->analog || !unbounded || !(recipe_caps(recipe) & QRT_CAP_BF16);
}

/* A card that rounds every step is held to the cosine too, or else to the curve of its profile. */
bool check_has(const struct check_run *run, uint32_t caps)
{
	uint32_t units = qrt_caps_units(run->info.caps);

	return !(caps & ~(units & QRT_CAP_BF16_ROUNDED ? units | QRT_CAP_EXACT_COS : units));
}

static bool can_run(const struct check_run *run, const struct recipe *recipe)
{
	struct qnpu_cmd cmd = recipe->cmd;

	for (int i = 0; i < QNPU_MAX_OPERANDS; i++)
		cmd.operand[i].dtype = recipe->operand[i].dtype;
	return check_has(run, recipe_caps(recipe)) && !qrt_cmd_needs_wide_sum(run->info.caps, &cmd);
}

/* The recipe's vector, with the results that this device promises. */
static bool make_vector(const struct check_run *run, struct recipe recipe, struct vector *v)
{
	struct qrt_analog_params analog;

	if (run->info.caps & QRT_CAP_BF16_ROUNDED)
		recipe.cmd.flags |= QNPU_CMD_STEPWISE;
	if (!run->analog)
		return vector_make(v, &recipe, VECTOR_SEED, NULL);
	analog = *run->analog;
	if (run->info.caps & QRT_CAP_EXACT_COS)
		analog.tcos_count = 0;
	return vector_make(v, &recipe, VECTOR_SEED, &analog);
}

static bool run_vector(struct check_run *run, const struct vector *v, struct job *job, uint8_t *got)
{
	uint8_t *buffers[QNPU_ALL_OPERANDS];

	for (size_t i = 0; i < v->slot_count; i++) {
		buffers[i] = job_add(job, (int)i, QNPU_DTYPE_BF16, 1, howmany(v->slots[i].size, 2));
		if (!buffers[i])
			return check_call(run, job->status);
		memcpy(buffers[i], v->before + v->slots[i].address, v->slots[i].size);
	}
	job->cmd = v->cmd;
	if (!check_job(run, job))
		return false;
	for (size_t i = 0; i < v->slot_count; i++)
		memcpy(got + v->slots[i].address, buffers[i], v->slots[i].size);
	return memory_is_right(v, got, run->seen) && check_events(run, job, v->events);
}

/* Leaves the job's counts in @events. */
static bool follow(struct check_run *run, const struct recipe *recipe, uint64_t *events)
{
	struct vector v;
	uint8_t *got = make_vector(run, *recipe, &v) ? calloc(v.size, 1) : NULL;
	struct job job;
	bool passed;

	job_begin(&job, run->context, v.cmd.opcode, v.cmd.rows, v.cmd.cols);
	passed = got ? run_vector(run, &v, &job, got) : check_fail(run, "out of memory");
	/* Only the refusal tells that one of Q.ANT's cards has no periodic function. */
	if (job.status == QRT_ERR_UNSUPPORTED && v.cmd.opcode == QNPU_OP_PERIODIC)
		passed = check_skip(run, qrt_error_message());
	memcpy(events, job.result.events, sizeof(job.result.events));
	job_end(&job);
	free(got);
	vector_free(&v);
	return passed || check_blame(run, recipe->name);
}

bool check_vectors(struct check_run *run)
{
	uint64_t events[QNPU_MAX_EVENTS];
	int count = 0;

	for (const struct recipe *recipe = recipes; recipe->name; recipe++) {
		if (strcmp(recipe->stage, run->stage) || !applies(run, recipe) ||
		    !can_run(run, recipe))
			continue;
		if (!follow(run, recipe, events))
			return false;
		if (run->skipped)
			return true;
		count++;
	}
	if (!count)
		return check_skip(run, "its vectors do not suit an analog multiplier");
	return check_pass(run, "%d vector%s", count, count == 1 ? "" : "s");
}

static bool take_status(struct check_run *run, struct qrt_sticky_status *sticky)
{
	*sticky = (struct qrt_sticky_status){ .size = sizeof(*sticky) };
	return check_call(run, qrt_context_read_status(run->context, QRT_CLEAR_ALL, 0, sticky));
}

static bool status_is(struct check_run *run, const char *whose, const uint64_t *want)
{
	struct qrt_sticky_status sticky;

	return take_status(run, &sticky) &&
	       (events_are_right(want, sticky.counts, run->seen) || check_blame(run, whose));
}

static bool check_sticky(struct check_run *run, const char *name)
{
	uint64_t events[QNPU_MAX_EVENTS], none[QNPU_MAX_EVENTS] = { 0 };
	const struct recipe *recipe = recipes;
	struct qrt_sticky_status earlier;

	while (strcmp(recipe->name, name))
		recipe++;
	if (!applies(run, recipe))
		return check_skip(run, "an analog multiplier makes no infinities to count");
	return take_status(run, &earlier) && follow(run, recipe, events) &&
	       status_is(run, "the sticky status", events) &&
	       status_is(run, "the cleared status", none);
}

static bool check_bf16_sticky(struct check_run *run)
{
	return check_sticky(run, "mul-edges");
}

static bool check_sf16_sticky(struct check_run *run)
{
	return check_sticky(run, "sf16-div-edges");
}

/* The driver recovers from a crash between two jobs, and only its count of resets tells. */
static bool check_faults(struct check_run *run)
{
	struct qrt_device_info now = { .size = sizeof(now) };
	struct qrt_sticky_status sticky;

	if (!take_status(run, &sticky) ||
	    !check_call(run, qrt_context_get_info(run->context, &now)))
		return false;
	if (now.reset_count != run->info.reset_count)
		return check_fail(run, "the card was reset during the test; see 'qrt dump'");
	if (sticky.faults)
		return check_fail(run, "a job of an earlier stage failed (sticky faults %#x)",
				  sticky.faults);
	return check_boots(run);
}

const struct check last_checks[] = {
	{ .name = "events", .caps = QRT_CAP_BF16 | QRT_CAP_EVENTS, .passes = check_bf16_sticky },
	{ .name = "sf16-events",
	  .caps = QRT_CAP_SF16 | QRT_CAP_EVENTS,
	  .passes = check_sf16_sticky },
	{ .name = "faults", .passes = check_faults },
	{ 0 },
};
