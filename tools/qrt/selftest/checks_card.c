// SPDX-License-Identifier: MIT
/* The stages that hold a card to qnpu_hw.h: registers, firmware, the interrupt and the rings. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "common/firmware.h"

#define TEST_INTERRUPTS 4
#define INTERRUPT_WAIT_MS 1000
/* Twice round the ring. */
#define RING_JOBS (2 * QNPU_RING_ENTRIES + 1)
#define RING_BITS 0x5aa5
/* How far a job's own time may exceed the host's measure of it. */
#define CLOCK_SLACK_NS (INT64_C(1000) * NSEC_PER_MSEC)

static bool read_is(struct check_run *run, uint32_t offset, uint32_t mask, uint32_t want)
{
	const struct register_info *info = register_at(offset);
	uint32_t got = bar_read(run->bar, offset);

	if ((got & mask) == (want & mask))
		return true;
	if (run->bar->error)
		return check_fail(run, "the driver refused an access: %s",
				  strerror(run->bar->error));
	if (got == UINT32_MAX && bar_read(run->bar, QNPU_REG_ID) == UINT32_MAX)
		return check_fail(run, "the card does not answer: its registers read as all ones");
	return check_fail(run, "%s (0x%03x) reads 0x%08x, not 0x%08x",
			  info ? info->name : "an unused offset", offset, got, want);
}

/* Each data line alone is set, and then clear. */
static bool scratch_holds(struct check_run *run)
{
	for (int i = 0; i < 64; i++) {
		uint32_t pattern = i < 32 ? 1u << i : ~(1u << (i - 32));

		bar_write(run->bar, QNPU_REG_SCRATCH, pattern);
		/* In between, so that a floating bus cannot just give the write back. */
		if (!read_is(run, QNPU_REG_ID, ~0u, QNPU_ID) ||
		    !read_is(run, QNPU_REG_SCRATCH, ~0u, pattern))
			return false;
	}
	return true;
}

/* With SCRATCH set, this also finds an address line that is stuck. */
static bool holes_read_zero(struct check_run *run, uint32_t version)
{
	bool all_known = QNPU_VERSION_MINOR(version) <= QNPU_HW_MINOR;

	for (uint32_t offset = 0; offset < QNPU_REGISTERS_END; offset += 4) {
		const struct register_info *info = register_at(offset);

		if ((info ? info->access == QNPU_ACCESS_WO : all_known) &&
		    !read_is(run, offset, ~0u, 0))
			return false;
	}
	return true;
}

static uint32_t read_clock(struct bar *bar)
{
	return bar_read(bar, QNPU_REG_BUSY_LO) + bar_read(bar, QNPU_REG_IDLE_LO);
}

static bool check_registers(struct check_run *run)
{
	uint32_t version, state, clock;

	if (!run->bar)
		return check_skip(run, run->no_bar);
	if (!read_is(run, QNPU_REG_ID, ~0u, QNPU_ID) ||
	    !read_is(run, QNPU_REG_HW_VERSION, QNPU_VERSION(0xffff, 0),
		     QNPU_VERSION(QNPU_HW_MAJOR, 0)))
		return false;
	version = bar_read(run->bar, QNPU_REG_HW_VERSION);
	clock = read_clock(run->bar);
	if (!scratch_holds(run) || !holes_read_zero(run, version))
		return false;

	state = bar_read(run->bar, QNPU_REG_STATE);
	if (state < QNPU_STATE_RESETTING || state > QNPU_STATE_CRASHED)
		return check_fail(run, "STATE reads 0x%08x, which is no state", state);
	if (read_clock(run->bar) == clock)
		return check_fail(run, "neither BUSY nor IDLE counts");
	return check_pass(run, "hardware %u.%u", QNPU_VERSION_MAJOR(version),
			  QNPU_VERSION_MINOR(version));
}

static bool reboots(struct check_run *run)
{
	int error = sysfs_write("1", "%s/reset_card", run->card->path);
	char failure[FAILURE_SIZE];

	card_failure(run->card, failure);
	if (*failure)
		return check_fail(run, "after a reset: %s", failure);
	return !error || check_fail(run, "cannot reset the card: %s", access_problem(error));
}

int64_t count_boot_failures(const struct card *card)
{
	int64_t count;

	sysfs_number(&count, "%s/boot_failures", card->path);
	return count;
}

bool check_boots(struct check_run *run)
{
	int64_t before = run->boot_failures;
	char failure[FAILURE_SIZE];

	run->boot_failures = run->card ? count_boot_failures(run->card) : 0;
	if (run->boot_failures <= before)
		return true;
	sysfs_read(failure, sizeof(failure), "%s/last_boot_failure", run->card->path);
	return check_fail(run, "it started only when the driver tried again: %s", failure);
}

static bool check_firmware(struct check_run *run)
{
	char running[QRT_NAME_SIZE];
	uint32_t version;

	if ((run->reset && card_is_bound(run->card) && !reboots(run)) || !check_open(run) ||
	    !check_boots(run))
		return false;

	if (run->bar) {
		version = bar_read(run->bar, QNPU_REG_FW_VERSION);
		snprintf(running, sizeof(running), FW_VERSION_FORMAT, FW_VERSION_PARTS(version));
		if (!read_is(run, QNPU_REG_STATE, ~0u, QNPU_STATE_RUNNING) ||
		    !read_is(run, QNPU_REG_CRASH_CAUSE, ~0u, QNPU_CRASH_NONE))
			return false;
		if (strcmp(running, run->info.firmware_version))
			return check_fail(run, "FW_VERSION reads %s, but the image is %s", running,
					  run->info.firmware_version);
	}
	return check_pass(run, "version %s%s", run->info.firmware_version,
			  run->reset ? ", booted afresh" : "");
}

/* How often the kernel has taken the card's interrupt, or -1 if it does not say. */
static int64_t count_interrupts(const struct card *card)
{
	static char counts[1 << 16];
	char vector[PATH_MAX];
	int64_t total = 0;

	if (sysfs_find(vector, "%s/msi_irqs/*", card->path) ||
	    sysfs_read(counts, sizeof(counts), "/sys/kernel/irq/%s/per_cpu_count",
		       basename(vector)))
		return -1;
	for (char *rest = counts; rest;)
		total += strtoll(strsep(&rest, ","), NULL, 10);
	return total;
}

static bool interrupt_comes(const struct card *card, int64_t before)
{
	int64_t deadline = qrt_now_ns() + (int64_t)INTERRUPT_WAIT_MS * NSEC_PER_MSEC;

	while (count_interrupts(card) == before) {
		if (qrt_now_ns() > deadline)
			return count_interrupts(card) != before;
		usleep(1000);
	}
	return true;
}

static bool check_interrupt(struct check_run *run)
{
	if (!run->bar)
		return check_skip(run, run->no_bar);
	for (int i = 1; i <= TEST_INTERRUPTS; i++) {
		int64_t before = count_interrupts(run->card);

		if (before < 0)
			return check_skip(run, "the kernel shows no count of interrupts");
		bar_write(run->bar, QNPU_REG_IRQ_TEST, 1);
		if (!interrupt_comes(run->card, before))
			return check_fail(run, "write %d of %d to IRQ_TEST brought no interrupt", i,
					  TEST_INTERRUPTS);
	}
	return check_pass(run, "%d of %d arrived", TEST_INTERRUPTS, TEST_INTERRUPTS);
}

/* The driver ignores a completion that is out of place, so only a look at the ring shows it. */
static bool completions_are_sound(struct check_run *run, int64_t elapsed_ns)
{
	static const struct qnpu_completion blank;
	struct qnpu_shared shared;
	uint32_t last;

	if (!run->bar || card_read_shared(run->card, &shared))
		return true;
	last = bar_read(run->bar, QNPU_REG_DOORBELL);
	for (uint32_t i = 0; i < QNPU_RING_ENTRIES; i++) {
		const struct qnpu_completion *entry = &shared.completions[i];

		if (!entry->sequence)
			continue;
		if (entry->sequence % QNPU_RING_ENTRIES != i)
			return check_fail(run, "entry %u holds the completion of job %u", i,
					  entry->sequence);
		if ((int32_t)(entry->sequence - last) > 0)
			return check_fail(run, "job %u has a completion, but was never submitted",
					  entry->sequence);
		/* Only the latest, since another client's job may be filling in any other. */
		if (entry->sequence != last || entry->fault)
			continue;
		if (entry->engine_ns > (uint64_t)(elapsed_ns + CLOCK_SLACK_NS))
			return check_fail(run, "job %u claims %llu ns, which is more than it took",
					  entry->sequence, (unsigned long long)entry->engine_ns);
		if (entry->command != QNPU_NO_COMMAND || entry->error || entry->operand != -1 ||
		    memcmp(entry->reserved, blank.reserved, sizeof(blank.reserved)))
			return check_fail(run,
					  "job %u succeeded, but its completion has stray bits",
					  entry->sequence);
	}
	return true;
}

static uint32_t count_resets(const struct check_run *run)
{
	struct qrt_device_info info = { .size = sizeof(info) };

	return qrt_context_get_info(run->context, &info) ? 0 : info.reset_count;
}

bool check_job(struct check_run *run, struct job *job)
{
	uint32_t resets = count_resets(run);
	int64_t before = run->card ? count_interrupts(run->card) : -1, start_ns = qrt_now_ns();

	if (!check_call(run, job_run(job)))
		return false;
	if (before >= 0 && !interrupt_comes(run->card, before))
		return check_fail(run, "it completed, but sent no interrupt");
	if (!completions_are_sound(run, qrt_now_ns() - start_ns))
		return false;
	return count_resets(run) == resets ||
	       check_fail(run, "it completed, but the card crashed or was reset; see 'qrt dump'");
}

bool check_events(struct check_run *run, const struct job *job, const uint64_t *want)
{
	uint64_t counts[QNPU_MAX_EVENTS] = { 0 };

	if (want && run->info.caps & QRT_CAP_EVENTS)
		memcpy(counts, want, sizeof(counts));
	/* Noise decides which products leave the converter's range. */
	if (run->analog && qnpu_cmd_unit(&job->cmd) == QNPU_CAP_BF16)
		counts[QNPU_EVENT_CLIPPED] = job->result.events[QNPU_EVENT_CLIPPED];
	return events_are_right(counts, job->result.events, run->seen);
}

static bool ring_job_passes(struct check_run *run, struct job *job, uint16_t *result)
{
	*result = 0;
	if (!check_job(run, job))
		return false;
	if (*result != RING_BITS)
		return check_fail(run, "it stored 0x%04x, not 0x%04x", *result, RING_BITS);
	return check_events(run, job, NULL);
}

static bool check_ring(struct check_run *run)
{
	struct job job;
	uint16_t *result = job_begin_tiny(&job, run->context, RING_BITS);
	bool passed = check_call(run, job.status);
	char which[32];

	for (int i = 1; i <= RING_JOBS && passed; i++) {
		snprintf(which, sizeof(which), "job %d of %d", i, RING_JOBS);
		passed = ring_job_passes(run, &job, result) || check_blame(run, which);
	}
	job_end(&job);
	return passed && check_pass(run, "%d jobs", RING_JOBS);
}

const struct check card_checks[] = {
	{ .name = "registers", .passes = check_registers, .needs_card = true, .early = true },
	{ .name = "firmware", .passes = check_firmware, .needs_card = true, .early = true },
	{ .name = "interrupt", .passes = check_interrupt, .needs_card = true },
	{ .name = "ring", .caps = QRT_CAP_DMA, .passes = check_ring, .needs_card = true },
	{ 0 },
};
