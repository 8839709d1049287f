// SPDX-License-Identifier: MIT
/* Clients and users on one card: their turns, their limits, and what a dead one leaves. */
#include "fixture.h"

#define CLIENTS 5
#define ALICE 1000
#define BOB 1001

CARD_FIXTURE(sharing);

static const uid_t one_user[CLIENTS];

/*
 * Client 'a' + i is users[i]'s, and has priorities[i]. While a job holds the card, they queue jobs
 * as @script says. Returns the order in which those finished.
 */
static const char *run_order(const char *script, const uint32_t *priorities, const uid_t *users)
{
	static char order[32];
	int fds[CLIENTS], fences[32], blocker = card_open(0), count = strlen(script);
	struct buffer held = buffer_create(blocker, PAGE), buffers[CLIENTS];
	int64_t times[32];
	struct job job;

	for (int i = 0; i < CLIENTS; i++) {
		fds[i] = card_open_as(0, users[i]);
		buffers[i] = buffer_create(fds[i], PAGE);
		require(!set_priority(fds[i], priorities[i]));
	}
	hold_fill(0, blocker, &held, 0);
	for (int i = 0; i < count; i++) {
		job_init(&job);
		job_fill(&job, &buffers[script[i] - 'a'], 1);
		fences[i] = submit_fenced(fds[script[i] - 'a'], &job);
	}
	release(0);

	for (int i = 0; i < count; i++)
		times[i] = fence_time(fences[i]);
	for (int i = 0; i < count; i++) {
		int rank = 0;

		for (int j = 0; j < count; j++)
			rank += times[j] < times[i];
		order[rank] = script[i];
	}
	return order;
}

TEST_F(sharing, equal_clients_take_turns_however_deep_their_queues)
{
	const uint32_t priorities[CLIENTS] = {};
	const char *order = run_order("aaaaaaaabbbcc", priorities, one_user);

	EXPECT_STREQ("abcabcabaaaaa", order);
}

TEST_F(sharing, a_higher_priority_goes_first)
{
	const uint32_t priorities[CLIENTS] = { QNPU_PRIORITY_LOW, QNPU_PRIORITY_NORMAL,
					       QNPU_PRIORITY_HIGH };
	const char *order = run_order("aaabbbccc", priorities, one_user);

	EXPECT_STREQ("cccbbbaaa", order);
}

TEST_F(sharing, a_change_of_priority_does_not_reorder_a_context)
{
	struct buffer first = buffer_create(self->fd, PAGE), second = buffer_create(self->fd, PAGE);

	ASSERT_EQ(0, set_priority(self->fd, QNPU_PRIORITY_LOW));
	hold_fill(0, self->fd, &first, 1);
	submit_fill(self->fd, &first, 2);
	ASSERT_EQ(0, set_priority(self->fd, QNPU_PRIORITY_HIGH));
	submit_fill(self->fd, &second, 3);
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, 3));
	EXPECT_TRUE(buffer_is(&first, 2));
}

TEST_F(sharing, closing_the_file_drops_what_has_not_started)
{
	struct buffer running = buffer_create(self->fd, PAGE),
		      queued = buffer_create(self->fd, PAGE);
	struct job job;
	int fence;

	hold_fill(0, self->fd, &running, 1);
	job_init(&job);
	job_fill(&job, &queued, 2);
	fence = submit_fenced(self->fd, &job);
	close(self->fd);
	EXPECT_EQ(0, fence_status(fence));

	release(0);
	EXPECT_EQ(-ECANCELED, await_fence(fence));
	EXPECT_TRUE(buffer_is(&running, 1) && buffer_is(&queued, 0));
}

TEST_F(sharing, users_take_turns_however_many_files_they_open)
{
	const uid_t users[CLIENTS] = { ALICE, ALICE, ALICE, ALICE, BOB };
	const uint32_t priorities[CLIENTS] = {};
	const char *order = run_order("abcdabcdeee", priorities, users);

	EXPECT_STREQ("aebecedabcd", order);
}

static long long pinned_pages(void)
{
	const char *counts;

	require(!write_text("/proc/sys/vm/stat_refresh", "1"));
	counts = read_text("/proc/vmstat");
	return number_after(counts, "nr_foll_pin_acquired") -
	       number_after(counts, "nr_foll_pin_released");
}

/* Its first jobs wait in the card's ring, and the rest in its queue. */
TEST_F(sharing, a_killed_client_lets_go_of_its_pins_while_the_card_is_busy)
{
	struct buffer held = buffer_create(self->fd, PAGE);
	struct buffer victim = { 0, 16 * PAGE, map_anonymous(16 * PAGE, MAP_SHARED) };
	bool *queued = map_anonymous(PAGE, MAP_SHARED);
	long long pins = pinned_pages();
	pid_t child;

	hold_fill(0, self->fd, &held, 1);
	child = spawn();
	if (!child) {
		int fd = card_open(0);

		require(!set_priority(fd, QNPU_PRIORITY_LOW));
		require(!buffer_pin(fd, victim.data, victim.size, QNPU_PIN_WRITE, &victim));
		for (int i = 0; i < 8; i++)
			submit_fill(fd, &victim, 2);
		*queued = true;
		for (;;)
			pause();
	}
	await(*queued);
	EXPECT_EQ(pins + 16, pinned_pages());
	end_child(child);
	EXPECT_EQ(pins, pinned_pages());
	EXPECT_EQ(1, card_buffers(0));

	release(0);
	EXPECT_TRUE(works(self->fd));
	EXPECT_TRUE(buffer_is(&victim, 0));
}

TEST_F(sharing, a_cancelled_job_frees_its_buffers_at_once_but_its_fence_waits)
{
	int second = card_open(1), fence;
	struct buffer ours = buffer_create(self->fd, PAGE), theirs = buffer_create(second, PAGE);
	struct job job;

	job_init(&job);
	job_fill(&job, &theirs, 1);
	card_set(1, SIM_HOLD, 1);
	fence = submit_fenced(second, &job);
	job_init(&job);
	job_fill(&job, &ours, 2);
	job_wait_for(&job, syncobj_of(self->fd, fence), 0);
	fence = submit_fenced(self->fd, &job);

	close(self->fd);
	EXPECT_EQ(0, card_buffers(0));
	EXPECT_EQ(0, fence_status(fence));
	release(1);
	EXPECT_EQ(-ECANCELED, await_fence(fence));
}

TEST_F(sharing, a_users_memory_limit_spans_files_and_cards)
{
	int first = card_open_as(0, ALICE), second = card_open_as(1, ALICE);
	int third = card_open_as(0, ALICE);
	struct qnpu_bo_create page = { .size = PAGE };
	struct buffer half;

	set_parameter("user_memory_mb", 1);
	half = buffer_create(first, MIB / 2);
	buffer_create(second, MIB / 2);
	EXPECT_EQ(ENOSPC, call(third, DRM_IOCTL_QNPU_BO_CREATE, &page));
	EXPECT_TRUE(works(card_open_as(0, BOB)));
	buffer_close(first, &half);
	EXPECT_EQ(0, call(third, DRM_IOCTL_QNPU_BO_CREATE, &page));
}

TEST_F(sharing, a_user_who_keeps_hanging_the_card_is_banned_until_a_reset)
{
	int fd = card_open_as(0, ALICE);
	struct buffer buffer = buffer_create(fd, PAGE);
	uint64_t seqno;
	struct job job;

	set_parameter("hang_limit", 2);
	EXPECT_EQ(QNPU_JOB_HANG, result_of(fd, hang_fill(0, fd, &buffer)));
	job_init(&job);
	job_fill(&job, &buffer, 1);
	EXPECT_EQ(QNPU_JOB_OK, result_of(fd, submit(fd, &job)));

	/* The job behind the second hang is refused, in the queue or at the door. */
	seqno = hang_fill(0, fd, &buffer);
	job_fill(&job, &buffer, 2);
	if (call(fd, DRM_IOCTL_QNPU_SUBMIT, &job.args) != EPERM)
		EXPECT_EQ(QNPU_JOB_REJECTED, result_of(fd, seqno + 1));
	EXPECT_EQ(QNPU_JOB_HANG, result_of(fd, seqno));
	EXPECT_TRUE(buffer_is(&buffer, 1));

	close(fd);
	fd = card_open_as(0, ALICE);
	buffer_create(fd, PAGE);
	EXPECT_EQ(EPERM, call(fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_TRUE(works(card_open_as(0, BOB)) && works(card_open_as(1, ALICE)));
	EXPECT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_TRUE(works(fd));
}

TEST_F(sharing, sysfs_totals_memory_jobs_contexts_and_users)
{
	int fds[] = { card_open_as(0, ALICE), card_open_as(0, ALICE), card_open_as(1, BOB) };
	struct buffer buffer = buffer_create(fds[0], 3 * PAGE);

	buffer_create(self->fd, PAGE);
	buffer_create(fds[2], PAGE);
	hold_fill(0, fds[0], &buffer, 1);
	for (int i = 0; i < 6; i++)
		submit_fill(fds[0], &buffer, 1);
	EXPECT_EQ(4 * PAGE, read_number(card_file(0, "usage/memory_bytes")));
	EXPECT_EQ(7, read_number(card_file(0, "usage/queued_jobs")));
	EXPECT_EQ(3, read_number(card_file(0, "usage/contexts")));
	EXPECT_EQ(2, read_number(card_file(0, "usage/users")));

	release(0);
	wait_job(fds[0], 7);
	close(fds[0]);
	close(fds[1]);
	EXPECT_EQ(PAGE, read_number(card_file(0, "usage/memory_bytes")));
	EXPECT_EQ(0, read_number(card_file(0, "usage/queued_jobs")));
	EXPECT_EQ(1, read_number(card_file(0, "usage/users")));
}

TEST_HARNESS_MAIN
