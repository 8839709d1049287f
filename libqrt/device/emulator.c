// SPDX-License-Identifier: MIT
/*
 * The kind of device that runs commands on the engine, in the caller's own memory. A job that is
 * waited for at once runs on the calling thread; the others run in order on a thread that the first
 * of them starts.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <qnpu_validate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"
#include "core/threads.h"
#include "device/context.h"
#include "device/job_trace.h"
#include "engine/engine.h"

static const struct {
	const char *name;
	uint32_t caps;
} devices[] = {
	{ "emu", QRT_ENGINE_CAPS },
	{ "emu-noflags", QRT_ENGINE_CAPS & ~QNPU_CAP_EVENTS },
	{ "host", 0 },
};

struct emulator {
	struct qrt_context context;
	int64_t opened_ns;
	_Atomic uint64_t busy_ns;
	pthread_mutex_t lock; /* guards all below, and each queued job's done and event_fd */
	pthread_cond_t changed;
	struct qrt_submission_queue queue; /* the running job is first */
	uint64_t submitted, finished;
	uint64_t sticky[QRT_MAX_EVENTS];
	pthread_t thread;
	bool started, stopping;
};

static struct emulator *to_emulator(struct qrt_context *context)
{
	return container_of(context, struct emulator, context);
}

/*
 * An imported buffer's handle is a descriptor of its dma-buf, and any other's is 0. The exporter may
 * refuse an end that had no beginning, and a plain file knows no such call, so errors are let pass.
 */
static void tell_exporter(const struct qrt_memory *memory, uint64_t when)
{
	struct dma_buf_sync sync = { when |
				     (memory->writable ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ) };

	if (memory->handle)
		TEMP_FAILURE_RETRY(ioctl((int)memory->handle, DMA_BUF_IOCTL_SYNC, &sync));
}

static void execute(struct emulator *emu, struct qrt_submission *job)
{
	void *slots[QNPU_REF_MAX_SLOTS];
	int64_t start = qrt_now_ns();

	for (uint32_t i = 0; i < job->slot_count; i++)
		slots[i] = job->slots[i].span.start;
	for (uint32_t i = 0; i < job->cmd_count && !job->status; i++) {
		int64_t traced = qrt_trace_begin(), began = job->command_ns ? qrt_now_ns() : 0;

		job->status = qrt_engine_run(&job->cmds[i], slots, job->result.events);
		if (job->command_ns)
			job->command_ns[i] = MAX(qrt_now_ns() - began, 1);
		qrt_trace_end_command(traced, job, i);
	}
	/* These writes are the CPU's, which the exporter's next sync would otherwise undo. */
	for (uint32_t i = 0; i < job->cmd_count; i++)
		tell_exporter(&job->slots[job->cmds[i].operand[QNPU_OUT].slot], DMA_BUF_SYNC_END);
	job->result.engine_ns = qrt_now_ns() - start;
	emu->busy_ns += job->result.engine_ns;

	if (!(emu->context.info.caps & QNPU_CAP_EVENTS))
		memset(job->result.events, 0, sizeof(job->result.events));
}

/* With the lock. */
static void finish(struct emulator *emu, struct qrt_submission *job)
{
	for (int i = 0; i < QRT_MAX_EVENTS; i++)
		emu->sticky[i] += job->result.events[i];
	job->done = true;
}

static void *queue_main(void *arg)
{
	struct emulator *emu = arg;

	pthread_setname_np(pthread_self(), "qrt-emu");
	pthread_mutex_lock(&emu->lock);
	while (!emu->stopping) {
		struct qrt_submission *job = TAILQ_FIRST(&emu->queue);

		if (!job) {
			pthread_cond_wait(&emu->changed, &emu->lock);
			continue;
		}
		pthread_mutex_unlock(&emu->lock);
		qrt_settings_adopt(&job->settings);
		execute(emu, job);
		qrt_analog_release(job->settings.config.analog);
		pthread_mutex_lock(&emu->lock);

		TAILQ_REMOVE(&emu->queue, job, link);
		finish(emu, job);
		emu->finished++;
		if (job->event_fd >= 0) {
			eventfd_write(job->event_fd, 1);
			close(job->event_fd);
		}
		pthread_cond_broadcast(&emu->changed);
	}
	pthread_mutex_unlock(&emu->lock);
	return NULL;
}

/* Waits for the jobs that are queued now, but not for later ones. */
static void drain(struct emulator *emu)
{
	int64_t start;

	pthread_mutex_lock(&emu->lock);
	start = emu->finished == emu->submitted ? 0 : qrt_trace_begin();
	for (uint64_t last = emu->submitted; emu->finished < last;)
		pthread_cond_wait(&emu->changed, &emu->lock);
	pthread_mutex_unlock(&emu->lock);
	qrt_trace_end(start, "wait", "queue", "\"device\":\"%s\"", emu->context.name);
}

static enum qrt_status emu_run(struct qrt_context *context, struct qrt_submission *job)
{
	struct emulator *emu = to_emulator(context);

	drain(emu);
	execute(emu, job);
	pthread_mutex_lock(&emu->lock);
	finish(emu, job);
	pthread_mutex_unlock(&emu->lock);
	return job->status;
}

static enum qrt_status emu_submit(struct qrt_context *context, struct qrt_submission *job)
{
	struct emulator *emu = to_emulator(context);
	int error = 0;

	job->settings = *qrt_settings();
	job->event_fd = -1;

	pthread_mutex_lock(&emu->lock);
	if (!emu->started)
		error = qrt_thread_start(&emu->thread, queue_main, emu);
	if (!error) {
		qrt_analog_hold(job->settings.config.analog);
		emu->started = true;
		emu->submitted++;
		TAILQ_INSERT_TAIL(&emu->queue, job, link);
		pthread_cond_broadcast(&emu->changed);
	}
	pthread_mutex_unlock(&emu->lock);
	if (error)
		return qrt_fail(QRT_ERR_MEMORY, "cannot start the emulator's thread: %s",
				strerror(error));
	return QRT_OK;
}

static enum qrt_status emu_wait(struct qrt_context *context, struct qrt_submission *job,
				int64_t deadline_ns)
{
	struct timespec deadline = { deadline_ns / 1000000000, deadline_ns % 1000000000 };
	struct emulator *emu = to_emulator(context);
	int64_t start;
	int error = 0;
	bool done;

	pthread_mutex_lock(&emu->lock);
	start = job->done ? 0 : qrt_trace_begin();
	while (!job->done && !error)
		error = deadline_ns == QRT_NO_DEADLINE ?
				pthread_cond_wait(&emu->changed, &emu->lock) :
				pthread_cond_timedwait(&emu->changed, &emu->lock, &deadline);
	done = job->done;
	pthread_mutex_unlock(&emu->lock);
	qrt_trace_end_wait(start, context, job, done);

	if (!done)
		return QRT_ERR_TIMEOUT;
	/* Nothing interrupts the queue's thread, so its only failure is a lack of memory. */
	return job->status ? qrt_fail(job->status, "the emulator ran out of memory") : QRT_OK;
}

static enum qrt_status emu_get_fd(struct qrt_context *context, struct qrt_submission *job, int *fd)
{
	struct emulator *emu = to_emulator(context);

	pthread_mutex_lock(&emu->lock);
	if (!job->done && job->event_fd < 0)
		job->event_fd = eventfd(0, EFD_CLOEXEC);
	if (job->done)
		*fd = eventfd(1, EFD_CLOEXEC);
	else
		*fd = job->event_fd < 0 ? -1 : fcntl(job->event_fd, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_unlock(&emu->lock);
	return *fd < 0 ? qrt_fail(QRT_ERR_MEMORY, "cannot make a descriptor: %m") : QRT_OK;
}

static enum qrt_status emu_read_status(struct qrt_context *context, uint32_t clear_events,
				       uint32_t clear_faults, struct qrt_sticky_status *status)
{
	struct emulator *emu = to_emulator(context);

	(void)clear_faults;
	pthread_mutex_lock(&emu->lock);
	for (int i = 0; i < QRT_MAX_EVENTS; i++) {
		status->counts[i] = emu->sticky[i];
		if (emu->sticky[i])
			status->events |= 1u << i;
		if (clear_events & 1u << i)
			emu->sticky[i] = 0;
	}
	pthread_mutex_unlock(&emu->lock);
	return QRT_OK;
}

static enum qrt_status emu_create(struct qrt_context *context, struct qrt_memory *memory)
{
	(void)context;
	memory->span.start = mmap(NULL, memory->span.size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory->span.start == MAP_FAILED)
		return qrt_fail_memory(memory->span.size);
	madvise(memory->span.start, memory->span.size, MADV_HUGEPAGE);
	return QRT_OK;
}

static enum qrt_status emu_import(struct qrt_context *context, int fd, struct qrt_memory *memory)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	(void)context;
	if (copy < 0)
		return qrt_fail(QRT_ERR_MEMORY, "cannot keep fd %d: %m", fd);
	memory->handle = copy;
	return QRT_OK;
}

static void emu_forget(struct qrt_context *context, const struct qrt_memory *memory)
{
	(void)context;
	if (memory->handle)
		close((int)memory->handle);
}

static enum qrt_status emu_access(struct qrt_context *context, const struct qrt_memory *memory,
				  enum qrt_access access)
{
	if (access != QRT_ACCESS_END)
		drain(to_emulator(context));
	tell_exporter(memory, access == QRT_ACCESS_END ? DMA_BUF_SYNC_END : DMA_BUF_SYNC_START);
	return QRT_OK;
}

static void emu_destroy(struct qrt_context *context)
{
	struct emulator *emu = to_emulator(context);

	if (emu->started) {
		pthread_mutex_lock(&emu->lock);
		emu->stopping = true;
		pthread_cond_broadcast(&emu->changed);
		pthread_mutex_unlock(&emu->lock);
		pthread_join(emu->thread, NULL);
	}
	pthread_cond_destroy(&emu->changed);
	free(emu);
}

static enum qrt_status emu_read_sensors(struct qrt_context *context, struct qrt_sensors *sensors)
{
	struct emulator *emu = to_emulator(context);
	int64_t open_us = (qrt_now_ns() - emu->opened_ns) / 1000;

	/* Jobs from several threads run at once, so their times can add up to more. */
	sensors->busy_us = MIN((int64_t)(emu->busy_ns / 1000), open_us);
	sensors->idle_us = open_us - sensors->busy_us;
	return QRT_OK;
}

/* The emulator reaches all of the process's memory, as it is. */
static bool emu_reach(struct qrt_context *context, struct qrt_memory *memory)
{
	(void)context;
	(void)memory;
	return true;
}

static enum qrt_status open_with(const char *name, uint32_t caps, struct qrt_context **context)
{
	struct emulator *emu = calloc(1, sizeof(*emu));
	pthread_condattr_t monotonic;

	if (!emu)
		return qrt_fail_memory(sizeof(*emu));
	qrt_context_init(&emu->context, &qrt_emulator_kind, name);
	emu->context.info = (struct qrt_device_info){
		.caps = caps,
		.max_commands = QNPU_REF_MAX_COMMANDS,
		.max_slots = QNPU_REF_MAX_SLOTS,
		.max_work = QNPU_REF_MAX_WORK,
	};
	emu->opened_ns = qrt_now_ns();
	pthread_mutex_init(&emu->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&emu->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	TAILQ_INIT(&emu->queue);
	*context = &emu->context;
	return QRT_OK;
}

static enum qrt_status emu_list(size_t index, char name[QRT_NAME_SIZE], size_t *count)
{
	*count = ARRAY_SIZE(devices);
	if (index < *count)
		snprintf(name, QRT_NAME_SIZE, "%s", devices[index].name);
	return QRT_OK;
}

static enum qrt_status emu_open(const char *name, const struct qrt_context_options *options,
				struct qrt_context **context)
{
	(void)options;
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		if (!strcmp(name, devices[i].name) || !strcmp(name, "auto"))
			return open_with(devices[i].name, devices[i].caps, context);
	return QRT_OK;
}

static enum qrt_status emu_open_twin(const struct qrt_context *context, struct qrt_context **twin)
{
	return open_with(context->name, context->info.caps, twin);
}

enum qrt_status qrt_emulator_open_for_host(struct qrt_context **context)
{
	return open_with("host", QRT_ENGINE_CAPS, context);
}

const struct qrt_device_kind qrt_emulator_kind = {
	.choices = "emu, emu-noflags, host",
	.takes_arranged = true,
	.follows_analog = true,
	.list = emu_list,
	.open = emu_open,
	.open_twin = emu_open_twin,
	.destroy = emu_destroy,
	.read_sensors = emu_read_sensors,
	.read_status = emu_read_status,
	.find = emu_reach,
	.create = emu_create,
	.pin = emu_reach,
	.import = emu_import,
	.forget = emu_forget,
	.access = emu_access,
	.run = emu_run,
	.submit = emu_submit,
	.wait = emu_wait,
	.get_fd = emu_get_fd,
};
