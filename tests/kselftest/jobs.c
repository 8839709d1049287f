// SPDX-License-Identifier: MIT
/* Submitting and waiting, sticky status, and syncobjs. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "fixture.h"

#define INVALID (1u << QNPU_EVENT_INVALID)
#define OVERFLOW (1u << QNPU_EVENT_OVERFLOW)

CARD_FIXTURE(jobs);

TEST_F(jobs, the_card_describes_itself)
{
	struct qnpu_device_info info = query_device(self->fd);
	struct qnpu_limits limits = query_limits(self->fd);
	char name[8] = {};
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };

	ASSERT_EQ(0, call(self->fd, DRM_IOCTL_VERSION, &version));
	EXPECT_STREQ(QNPU_DRIVER_NAME, name);
	EXPECT_EQ(QNPU_UAPI_MAJOR, info.uapi_major);
	EXPECT_EQ(0, info.flags);
	EXPECT_EQ(0, ~info.caps & (QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_EVENTS));
	EXPECT_EQ(card_get(0, SIM_SERIAL), strtoull(info.serial, NULL, 16));
	EXPECT_GE(limits.result_history, limits.queue_depth);
	EXPECT_GE(limits.max_commands, JOB_COMMANDS);
}

TEST_F(jobs, a_job_may_use_all_that_the_limits_allow)
{
	struct qnpu_limits limits = query_limits(self->fd);
	struct qnpu_cmd commands[256];
	struct qnpu_submit_slot slots[64];
	struct buffer buffers[64];
	struct job job;

	ASSERT_EQ(ARRAY_SIZE(commands), limits.max_commands);
	ASSERT_EQ(ARRAY_SIZE(slots), limits.max_slots);
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		buffers[i] = buffer_create(self->fd, PAGE);
		slots[i] = (struct qnpu_submit_slot){ buffers[i].handle, QNPU_SLOT_WRITE };
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		job_init(&job);
		commands[i] = *job_fill(&job, buffers, i);
		commands[i].operand[QNPU_OUT].slot = i % 64;
	}
	job.args.commands = (struct qnpu_array){ (uintptr_t)commands, 256, sizeof(*commands) };
	job.args.slots = (struct qnpu_array){ (uintptr_t)slots, 64, sizeof(*slots) };

	ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit(self->fd, &job)));
	for (int i = 0; i < 64; i++)
		ASSERT_TRUE(buffer_is(&buffers[i], 192 + i));
}

TEST_F(jobs, results_are_numbered_and_kept_for_a_while)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t history = query_limits(self->fd).result_history;

	buffer_set(&buffer, BF16_NAN);
	ASSERT_EQ(1, submit_square(self->fd, &buffer, &buffer));
	for (uint32_t i = 2; i <= history; i++)
		ASSERT_EQ(i, submit_fill(self->fd, &buffer, i));
	EXPECT_EQ(0, wait_job(self->fd, history).events[QNPU_EVENT_INVALID]);
	EXPECT_TRUE(buffer_is(&buffer, history));
	EXPECT_EQ(PAGE / 2, wait_job(self->fd, 1).events[QNPU_EVENT_INVALID]);

	wait_job(self->fd, submit_fill(self->fd, &buffer, 0));
	EXPECT_EQ(ESTALE, poll_job(self->fd, 1));
	EXPECT_EQ(0, poll_job(self->fd, 2));
}

TEST_F(jobs, a_deadline_is_absolute)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct qnpu_wait wait = { .seqno = hold_fill(0, self->fd, &buffer, 1) };
	const int64_t deadlines[] = { 0, INT64_MIN, 1, now_ns() + 100000000 };

	for (size_t i = 0; i < ARRAY_SIZE(deadlines); i++) {
		wait.deadline_ns = deadlines[i];
		EXPECT_EQ(ETIMEDOUT, call(self->fd, DRM_IOCTL_QNPU_WAIT, &wait));
		EXPECT_EQ(deadlines[i], wait.deadline_ns);
		EXPECT_GE(now_ns(), deadlines[i]);
	}
	release(0);
	wait.deadline_ns = QNPU_NO_DEADLINE - 1;
	EXPECT_EQ(0, call(self->fd, DRM_IOCTL_QNPU_WAIT, &wait));
}

/* By the host's clock this deadline has long passed. */
TEST_F(jobs, a_deadline_is_on_the_clock_of_the_callers_time_namespace)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	pid_t child;

	if (unshare(CLONE_NEWTIME))
		SKIP(return, "this kernel has no time namespaces");
	ASSERT_EQ(0, write_text("/proc/self/timens_offsets", "monotonic -2 0"));
	hold_fill(0, self->fd, &buffer, 1);
	child = spawn();
	if (!child) {
		struct qnpu_wait wait = { .seqno = 1, .deadline_ns = now_ns() + 50000000 };

		require(call(self->fd, DRM_IOCTL_QNPU_WAIT, &wait) == ETIMEDOUT);
		_exit(now_ns() < wait.deadline_ns);
	}
	EXPECT_TRUE(succeeded(child));
}

TEST_F(jobs, a_full_queue_blocks_or_says_so_and_signals_interrupt_every_wait)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t depth = query_limits(self->fd).queue_depth;
	struct qnpu_wait wait = { .seqno = 1, .deadline_ns = QNPU_NO_DEADLINE };
	struct qnpu_bo_access access = { buffer.handle, QNPU_ACCESS_BEGIN_READ, QNPU_NO_DEADLINE };
	struct job job;
	pid_t child;

	job_init(&job);
	job_fill(&job, &buffer, 1);
	job.args.flags = QNPU_SUBMIT_NONBLOCK;
	hold(0, self->fd, &job);
	while (job.args.seqno < depth)
		submit(self->fd, &job);
	EXPECT_EQ(EBUSY, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));

	job.args.flags = 0;
	child = spawn();
	if (!child)
		_exit(submit(self->fd, &job) != depth + 1);
	await(is_asleep(child));

	start_signal_storm();
	EXPECT_EQ(EINTR, ioctl(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args) ? errno : 0);
	EXPECT_EQ(EINTR, ioctl(self->fd, DRM_IOCTL_QNPU_WAIT, &wait) ? errno : 0);
	EXPECT_EQ(EINTR, ioctl(self->fd, DRM_IOCTL_QNPU_BO_ACCESS, &access) ? errno : 0);
	EXPECT_EQ(ENOENT, poll_job(self->fd, depth + 1));

	release(0);
	EXPECT_TRUE(succeeded(child));
	EXPECT_EQ(depth + 2, submit(self->fd, &job));
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, depth + 2));
}

TEST_F(jobs, status_is_sticky_and_belongs_to_one_context)
{
	struct buffer in = buffer_create(self->fd, PAGE), out = buffer_create(self->fd, PAGE);
	int other = card_open(0);
	struct qnpu_status status;
	struct qnpu_wait wait;

	in.data[0] = in.data[1] = in.data[2] = BF16_NAN;
	in.data[3] = 0x7f00;
	submit_square(self->fd, &out, &in);
	wait = wait_job(self->fd, submit_square(self->fd, &out, &in));
	EXPECT_EQ(QNPU_JOB_OK, wait.result);
	EXPECT_EQ(3, wait.events[QNPU_EVENT_INVALID]);
	EXPECT_EQ(1, wait.events[QNPU_EVENT_OVERFLOW]);
	EXPECT_EQ(BF16_INFINITY, out.data[3]);

	EXPECT_TRUE(works(other) && works(self->fd));
	EXPECT_EQ(0, read_status(other, ~0u, ~0u).events);
	EXPECT_EQ(INVALID | OVERFLOW, read_status(self->fd, 0, ~0u).events);

	status = read_status(self->fd, OVERFLOW, 0);
	EXPECT_EQ(0, status.faults);
	EXPECT_EQ(2, status.counts[QNPU_EVENT_OVERFLOW]);
	status = read_status(self->fd, ~0u, 0);
	EXPECT_EQ(INVALID, status.events);
	EXPECT_EQ(6, status.counts[QNPU_EVENT_INVALID]);
	EXPECT_EQ(0, read_status(self->fd, 0, 0).events);
}

TEST_F(jobs, read_and_clear_loses_no_event)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint64_t seen = 0;
	pid_t child;

	buffer.data[0] = BF16_NAN;
	child = spawn();
	if (!child) {
		for (int i = 0; i < 200; i++)
			submit_square(self->fd, &buffer, &buffer);
		_exit(0);
	}
	while (poll_job(self->fd, 200))
		seen += read_status(self->fd, INVALID, 0).counts[QNPU_EVENT_INVALID];
	EXPECT_EQ(200, seen + read_status(self->fd, INVALID, 0).counts[QNPU_EVENT_INVALID]);
	EXPECT_TRUE(succeeded(child));
}

TEST_F(jobs, completion_can_be_polled)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct job job;
	int fence;

	job_init(&job);
	job_fill(&job, &buffer, 2);
	card_set(0, SIM_HOLD, 1);
	fence = submit_fenced(self->fd, &job);
	EXPECT_EQ(FD_CLOEXEC, fcntl(fence, F_GETFD));
	EXPECT_FALSE(is_readable(fence, 0));
	EXPECT_EQ(0, fence_status(fence));

	release(0);
	EXPECT_EQ(1, await_fence(fence));
	EXPECT_EQ(0, poll_job(self->fd, 1));
	EXPECT_TRUE(buffer_is(&buffer, 2));
}

TEST_F(jobs, a_job_waits_for_another_card_and_holds_up_only_its_own_context)
{
	int second = card_open(1), fence;
	struct buffer first = buffer_create(second, PAGE), out = buffer_create(self->fd, PAGE);
	struct buffer later = buffer_create(self->fd, PAGE);
	struct job job;

	job_init(&job);
	job_fill(&job, &first, 1);
	card_set(1, SIM_HOLD, 1);
	fence = submit_fenced(second, &job);

	job_init(&job);
	job_fill(&job, &out, 2);
	job_wait_for(&job, syncobj_of(self->fd, fence), 0);
	submit(self->fd, &job);
	submit_fill(self->fd, &later, 3);
	EXPECT_TRUE(card_works(0));
	EXPECT_TRUE(buffer_is(&out, 0) && buffer_is(&later, 0));

	release(1);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, 2));
	EXPECT_TRUE(buffer_is(&out, 2) && buffer_is(&later, 3));
}

static int sync_file_at(int fd, uint32_t timeline, uint64_t point)
{
	struct drm_syncobj_transfer args = { timeline, syncobj_create(fd, 0), .src_point = point };

	require(!call(fd, DRM_IOCTL_SYNCOBJ_TRANSFER, &args));
	return sync_file_of(fd, args.dst_handle);
}

TEST_F(jobs, a_point_of_a_timeline_carries_its_own_jobs_error)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t timeline = syncobj_create(self->fd, 0);
	struct job job;
	int fences[2];

	card_set(0, SIM_HOLD, 1);
	card_set(0, SIM_BUS_ERROR, 1);
	for (int i = 0; i < 2; i++) {
		job_init(&job);
		job_fill(&job, &buffer, 1);
		job_signal(&job, timeline, 1 + i);
		submit(self->fd, &job);
		fences[i] = sync_file_at(self->fd, timeline, 1 + i);
	}
	release(0);
	EXPECT_EQ(1, await_fence(fences[1]));
	EXPECT_EQ(-EFAULT, await_fence(fences[0]));
}

/* The job may then hold the last reference, which must not be dropped under a buffer's lock. */
static void *close_handles(void *fd)
{
	for (uint32_t handle = 1; handle <= JOB_SLOTS; handle++)
		buffer_close(*(int *)fd, &(struct buffer){ .handle = handle });
	return NULL;
}

TEST_F(jobs, handles_may_be_closed_during_a_submit)
{
	for (int round = 0; round < 10; round++) {
		struct buffer buffers[JOB_SLOTS];
		pthread_t closer;
		struct job job;
		int error;

		job_init(&job);
		for (int i = 0; i < JOB_SLOTS; i++) {
			buffers[i] = buffer_create(self->fd, PAGE);
			job_fill(&job, &buffers[i], 1);
		}
		ASSERT_EQ(0, pthread_create(&closer, NULL, close_handles, &self->fd));
		error = call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args);
		pthread_join(closer, NULL);
		ASSERT_TRUE(error == ENOENT || (!error && !result_of(self->fd, job.args.seqno)));
		ASSERT_TRUE(buffer_is(&buffers[JOB_SLOTS - 1], !error));
	}
}

struct late_submit {
	int fd;
	struct job job;
	_Atomic pid_t thread;
};

/* At this priority, the worker that destroys the job runs before the submit can return. */
static void *submit_idly(void *arg)
{
	struct late_submit *late = arg;
	sigset_t all;

	/* A signal would restart the submit, which would then find its handles closed. */
	sigfillset(&all);
	require(!pthread_sigmask(SIG_BLOCK, &all, NULL));
	require(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }));
	late->thread = gettid();
	submit(late->fd, &late->job);
	return NULL;
}

/*
 * A job with a lost buffer ends within its submit, which a full queue holds up until the handles
 * are closed. Lockdep reports it if a buffer is then freed under the lock of another.
 */
TEST_F(jobs, a_job_may_end_within_its_submit_and_hold_the_last_references)
{
	struct buffer lost = buffer_on_card(self->fd, PAGE), buffers[2], gate;
	struct late_submit late = { .fd = self->fd };
	int other = card_open(0);
	pthread_t submitter;

	wait_job(self->fd, submit_fill(self->fd, &lost, 1));
	ASSERT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	gate = buffer_create(other, PAGE);
	hold_fill(0, other, &gate, 1);
	gate = buffer_import(self->fd, buffer_export(other, &gate), PAGE, gate.data);
	for (uint32_t i = 0; i < query_limits(self->fd).queue_depth; i++)
		submit_copy(self->fd, &lost, &gate);

	job_init(&late.job);
	for (int i = 0; i < 2; i++) {
		buffers[i] = buffer_create(self->fd, PAGE);
		job_copy(&late.job, &buffers[i], &lost);
	}
	ASSERT_EQ(0, pthread_create(&submitter, NULL, submit_idly, &late));
	await(late.thread && is_asleep(late.thread));
	for (int i = 0; i < 2; i++)
		buffer_close(self->fd, &buffers[i]);
	release(0);
	pthread_join(submitter, NULL);
	EXPECT_EQ(QNPU_JOB_MEMORY_LOST, result_of(self->fd, late.job.args.seqno));
}

static uint64_t timeline_point(int fd, uint32_t syncobj)
{
	uint64_t point = 0;
	struct drm_syncobj_timeline_array args = { (uintptr_t)&syncobj, (uintptr_t)&point, 1, 0 };

	require(!call(fd, DRM_IOCTL_SYNCOBJ_QUERY, &args));
	return point;
}

TEST_F(jobs, two_cards_take_turns_on_a_timeline)
{
	const uint64_t base = 1ull << 40;
	const int fds[] = { self->fd, card_open(1) };
	struct drm_syncobj_handle share = { .handle = syncobj_create(self->fd, 0) };
	uint32_t timelines[] = { share.handle, 0 };
	uint16_t *data = map_anonymous(PAGE, MAP_PRIVATE);
	struct buffer views[2];
	struct job job;

	ASSERT_EQ(0, call(fds[0], DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &share));
	ASSERT_EQ(0, call(fds[1], DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &share));
	timelines[1] = share.handle;
	/* Two pins of one page: nothing but the timeline orders the jobs. */
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, buffer_pin(fds[i], data, PAGE, QNPU_PIN_WRITE, &views[i]));

	data[0] = 77;
	card_set(0, SIM_HOLD, 1);
	for (int step = 0; step < 10; step++) {
		struct qnpu_cmd *cmd;

		job_init(&job);
		cmd = job_copy(&job, &views[step % 2], &views[step % 2]);
		cmd->cols = 1;
		cmd->operand[QNPU_IN0].offset = 2 * step;
		cmd->operand[QNPU_OUT].offset = 2 * step + 2;
		if (step)
			job_wait_for(&job, timelines[step % 2], base + step - 1);
		job_signal(&job, timelines[step % 2], base + step);
		submit(fds[step % 2], &job);
	}
	EXPECT_EQ(0, timeline_point(fds[0], timelines[0]));
	release(0);
	await(timeline_point(fds[0], timelines[0]) == base + 9);
	EXPECT_EQ(77, data[10]);
}

static void *work_hard(void *fd)
{
	for (int i = 0; i < 25; i++)
		require(works(*(int *)fd));
	return NULL;
}

TEST_F(jobs, threads_share_contexts_on_two_cards_at_once)
{
	int fds[] = { self->fd, card_open(1) };
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, work_hard, &fds[i % 2]));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(0, poll_job(fds[i], 50));
		EXPECT_EQ(ENOENT, poll_job(fds[i], 51));
	}
}

/* Two things do read: the watchdog, once a second of a job, and a submit, for the temperature. */
TEST_F(jobs, a_job_costs_one_write_no_read_and_one_interrupt)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	const int jobs = 20;
	struct job job;

	for (int commands = 1; commands <= 64; commands *= 64) {
		int64_t start = now_ns(), reads;

		job_init(&job);
		for (int i = 0; i < commands; i++)
			job_fill(&job, &buffer, i);
		/* This reading puts off the next for five seconds. */
		read_number(card_sensor(0, "temp1_input"));
		for (int counter = SIM_READS; counter <= SIM_COMMANDS; counter++)
			card_set(0, counter, 0);
		for (int i = 0; i < jobs; i++)
			ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, submit(self->fd, &job)));

		reads = card_get(0, SIM_READS);
		EXPECT_LE(reads, 2 * ((now_ns() - start) / 1000000000));
		EXPECT_EQ(jobs, card_get(0, SIM_WRITES));
		EXPECT_GE(jobs, card_get(0, SIM_INTERRUPTS));
		EXPECT_EQ(jobs * commands, card_get(0, SIM_COMMANDS));
	}
}

TEST_HARNESS_MAIN
