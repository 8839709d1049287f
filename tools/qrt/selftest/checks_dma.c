// SPDX-License-Identifier: MIT
/* The stage that copies bit patterns through the card, and checks the bytes around them too. */
#include <sys/mman.h>

#include "checks.h"

#define PAGE_WORDS (QNPU_PAGE_SIZE / 4)
#define GUARD 0xc3c3c3c3u

static uint32_t zeros_and_ones(uint32_t index)
{
	return index / 8 % 2 ? UINT32_MAX : 0;
}

static uint32_t walking_one(uint32_t index)
{
	return 1u << (index + index / 32) % 32;
}

static uint32_t walking_zero(uint32_t index)
{
	return ~walking_one(index);
}

/* No two words are alike, so a misplaced one shows. */
static uint32_t address(uint32_t index)
{
	return (index + 1) * 2654435761u;
}

/* In words. The two buffers are alike in size, and the copy leaves a margin at each end. */
static const struct transfer {
	const char *name;
	uint32_t (*pattern)(uint32_t index);
	uint32_t size, from, to, count;
	bool own_memory;
} transfers[] = {
	{ "one word", address, PAGE_WORDS, 5, 3, 1, false },
	{ "zeros and ones", zeros_and_ones, PAGE_WORDS, 0, 16, PAGE_WORDS - 32, false },
	{ "walking one", walking_one, 4 * PAGE_WORDS, 1, 7, 3 * PAGE_WORDS + 5, false },
	{ "walking zero", walking_zero, 4 * PAGE_WORDS, PAGE_WORDS - 1, 1, 2 * PAGE_WORDS, false },
	/* Past the reach of one level of page tables. */
	{ "addresses", address, 516 * PAGE_WORDS, 3, 9, 515 * PAGE_WORDS, false },
	{ "pinned memory", address, 16 * PAGE_WORDS, 9, 3, 15 * PAGE_WORDS, true },
};

static bool copy_arrives(struct check_run *run, const struct transfer *t, struct job *job)
{
	uint32_t *out = qrt_buffer_get_data(job->buffers[QNPU_OUT]);
	uint32_t *in = qrt_buffer_get_data(job->buffers[QNPU_IN0]);

	for (uint32_t i = 0; i < t->size; i++) {
		in[i] = t->pattern(i);
		out[i] = GUARD;
	}
	job->cmd.operand[QNPU_OUT].offset = t->to * sizeof(*out);
	job->cmd.operand[QNPU_IN0].offset = t->from * sizeof(*in);
	if (!check_job(run, job) || !check_events(run, job, NULL))
		return check_blame(run, t->name);

	for (uint32_t i = 0; i < t->size; i++) {
		bool inside = i - t->to < t->count;
		uint32_t want = inside ? t->pattern(i - t->to + t->from) : GUARD;

		if (out[i] != want)
			return check_fail(run, "%s: the word at 0x%zx%s is 0x%08x, not 0x%08x",
					  t->name, i * sizeof(*out),
					  inside ? "" : ", outside the copy,", out[i], want);
		if (in[i] != t->pattern(i))
			return check_fail(run, "%s: the source changed at 0x%zx", t->name,
					  i * sizeof(*in));
	}
	return true;
}

static bool check_transfer(struct check_run *run, const struct transfer *t)
{
	size_t bytes = sizeof(uint32_t) * 2 * t->size;
	uint32_t *own = NULL;
	struct job job;
	bool passed;

	if (t->own_memory)
		own = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (own == MAP_FAILED)
		return check_fail(run, "out of memory");

	job_begin(&job, run->context, QNPU_OP_COPY, 1, t->count);
	for (int i = QNPU_OUT; i <= QNPU_IN0; i++) {
		if (own)
			job_add_memory(&job, i, QNPU_DTYPE_F32, own + (size_t)i * t->size, 1,
				       t->size);
		else
			job_add(&job, i, QNPU_DTYPE_F32, 1, t->size);
	}
	passed = check_call(run, job.status) && copy_arrives(run, t, &job);
	job_end(&job);
	if (own)
		munmap(own, bytes);
	return passed;
}

static bool check_dma(struct check_run *run)
{
	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++)
		if (!check_transfer(run, &transfers[i]))
			return false;
	return check_pass(run, "%zu patterns", ARRAY_SIZE(transfers));
}

const struct check dma_checks[] = {
	{ .name = "dma", .caps = QRT_CAP_DMA, .passes = check_dma },
	{ 0 },
};
