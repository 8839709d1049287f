// SPDX-License-Identifier: MIT
#include "core/threads.h"

#include <fenv.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/config.h"
#include "core/pool.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* Long enough to bridge the gap between two commands, which is cheaper than a wake-up. */
#define SPIN_NS 50000

#define TICKET_TASKS UINT32_MAX

/* The tasks of one call of qrt_parallel(). */
struct round {
	qrt_task_fn *fn;
	void *arg;
	unsigned int threads;
	struct qrt_settings settings;
};

/* A word that threads wait on until it changes. */
struct signal {
	atomic_uint value;
	atomic_uint sleepers;
};

struct worker {
	unsigned int index;
	struct qrt_block *scratch;
};

static struct {
	atomic_bool taken; /* by the caller that may write round and started */
	struct round round; /* read only while holding one of its tasks */
	unsigned int started;
	/* Tasks not yet claimed in the low half; how many workers may claim them in the high. */
	_Atomic uint64_t tickets;
	struct signal posted; /* counts rounds */
	struct signal unfinished; /* counts tasks */
} team;

/*
 * Each thread begins with its own stretch of the tasks, so that from one round to the next the same
 * part of a tensor stays in the same core's cache. The low half is the first task that is left, and
 * the high half is the end.
 */
static struct {
	_Alignas(64) _Atomic uint64_t tasks;
} shares[QRT_MAX_THREADS];

static struct worker workers[QRT_MAX_THREADS];
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

/* The application may flush subnormals or round another way; results must not depend on that. */
#ifdef __x86_64__
#define MXCSR_DEFAULT 0x1f80
#define MXCSR_FLAGS 0x3f

struct float_state {
	unsigned int mxcsr;
};

static void float_enter(struct float_state *saved)
{
	saved->mxcsr = _mm_getcsr();
	if ((saved->mxcsr & ~MXCSR_FLAGS) != MXCSR_DEFAULT)
		_mm_setcsr(MXCSR_DEFAULT);
}

static void float_leave(const struct float_state *saved)
{
	if ((saved->mxcsr & ~MXCSR_FLAGS) != MXCSR_DEFAULT)
		_mm_setcsr(saved->mxcsr);
}

static void relax(void)
{
	_mm_pause();
}
#else
struct float_state {
	fenv_t env;
};

static void float_enter(struct float_state *saved)
{
	fegetenv(&saved->env);
	fesetenv(FE_DFL_ENV);
}

static void float_leave(const struct float_state *saved)
{
	fesetenv(&saved->env);
}

static void relax(void)
{
}
#endif

static void await_change(struct signal *signal, unsigned int seen)
{
	int64_t give_up = qrt_now_ns() + SPIN_NS;

	do {
		for (int i = 0; i < 16; i++) {
			if (signal->value != seen)
				return;
			relax();
		}
	} while (qrt_now_ns() < give_up);

	signal->sleepers++;
	syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
	signal->sleepers--;
}

static void wake(struct signal *signal)
{
	if (signal->sleepers)
		syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Whether thread @index has won the right to one task. */
static bool claim(unsigned int index)
{
	uint64_t tickets = team.tickets;

	do {
		if (!(tickets & TICKET_TASKS) || index > tickets >> 32)
			return false;
	} while (!atomic_compare_exchange_weak(&team.tickets, &tickets, tickets - 1));
	return true;
}

/* After a claim, some share has a task. It is the first of the thread's own, or another's last. */
static uint32_t choose_task(unsigned int index)
{
	for (unsigned int at = index;; at = (at + 1) % team.round.threads) {
		uint64_t share = shares[at].tasks;

		while ((uint32_t)share < share >> 32) {
			uint64_t rest = at == index ? share + 1 : share - ((uint64_t)1 << 32);

			if (atomic_compare_exchange_weak(&shares[at].tasks, &share, rest))
				return at == index ? (uint32_t)share : rest >> 32;
		}
	}
}

static void *worker_main(void *arg)
{
	const struct worker *self = arg;
	struct float_state state;

	pthread_setname_np(pthread_self(), "qrt-worker");
	float_enter(&state);
	for (;;) {
		unsigned int seen = team.posted.value;

		while (claim(self->index)) {
			qrt_settings_adopt(&team.round.settings);
			team.round.fn(team.round.arg, choose_task(self->index),
				      self->scratch->data);
			if (!--team.unfinished.value)
				wake(&team.unfinished);
		}
		await_change(&team.posted, seen);
	}
	return NULL;
}

int qrt_thread_start(pthread_t *thread, void *(*fn)(void *), void *arg)
{
	sigset_t all, old;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(thread, NULL, fn, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

/* The workers did not survive the fork, but their scratch memory did, and is used again. */
static void forget_workers(void)
{
	team.started = 0;
	team.tickets = 0;
	team.posted.sleepers = 0;
	team.unfinished.sleepers = 0;
	team.taken = false;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_workers);
}

/* A worker that cannot be started is no error: the others do its share. */
static void start_workers(unsigned int count)
{
	while (team.started < count) {
		struct worker *worker = &workers[team.started];
		pthread_t thread;

		worker->index = team.started + 1;
		if (!worker->scratch &&
		    qrt_pool_get(qrt_host_pool(), QRT_SCRATCH_SIZE, &worker->scratch))
			return;
		if (qrt_thread_start(&thread, worker_main, worker))
			return;
		pthread_detach(thread);
		team.started++;
	}
}

static enum qrt_status run_shared(size_t count, qrt_task_fn *fn, void *arg, void *scratch)
{
	const struct qrt_settings *settings = qrt_settings();
	unsigned int helpers = MIN(settings->config.threads, count) - 1;
	enum qrt_status status = QRT_OK;
	uint32_t left;

	start_workers(helpers);
	team.round = (struct round){ fn, arg, helpers + 1, *settings };
	for (uint64_t i = 0; i <= helpers; i++)
		shares[i].tasks = count * i / (helpers + 1) | count * (i + 1) / (helpers + 1) << 32;
	team.unfinished.value = count;
	team.tickets = (uint64_t)helpers << 32 | count;
	team.posted.value++;
	wake(&team.posted);

	while (!status && claim(0)) {
		fn(arg, choose_task(0), scratch);
		team.unfinished.value--;
		status = qrt_poll_interrupt();
	}
	if (status)
		team.unfinished.value -= atomic_exchange(&team.tickets, 0) & TICKET_TASKS;

	while ((left = team.unfinished.value))
		await_change(&team.unfinished, left);
	return status;
}

static bool take_team(size_t count)
{
	if (count < 2 || count > TICKET_TASKS || qrt_settings()->config.threads < 2)
		return false;
	pthread_once(&fork_once, watch_forks);
	return !atomic_exchange(&team.taken, true);
}

enum qrt_status qrt_parallel(size_t count, qrt_task_fn *fn, void *arg)
{
	enum qrt_status status = qrt_settings_check();
	struct float_state state;
	struct qrt_block *scratch;

	if (!status)
		status = qrt_pool_get(qrt_host_pool(), QRT_SCRATCH_SIZE, &scratch);
	if (status)
		return status;

	float_enter(&state);
	if (take_team(count)) {
		status = run_shared(count, fn, arg, scratch->data);
		team.taken = false;
	} else {
		for (size_t task = 0; task < count && !status; task++) {
			fn(arg, task, scratch->data);
			status = qrt_poll_interrupt();
		}
	}
	float_leave(&state);
	qrt_pool_put(scratch);
	return status;
}
