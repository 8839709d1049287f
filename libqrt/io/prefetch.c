// SPDX-License-Identifier: MIT
#include "io/prefetch.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/config.h"
#include "core/error.h"
#include "core/threads.h"

#define NSEC_PER_SEC 1000000000

struct qrt_prefetch {
	struct qrt_producer producer;
	struct qrt_config config;
	pthread_t thread;
	atomic_bool stopping;
	bool orphaned; /* stopped from its own thread, which must then clean up */

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t changed;
	bool ended;
	enum qrt_status status; /* with which it ended */
	char message[QRT_MESSAGE_SIZE];
	size_t depth, taken, made;
	struct qrt_tensor *ring[];
};

static void destroy(struct qrt_prefetch *p)
{
	while (p->taken < p->made)
		qrt_tensor_release(p->ring[p->taken++ % p->depth]);
	p->producer.close(p->producer.arg);
	pthread_cond_destroy(&p->changed);
	free(p);
}

static int is_stopping(void *arg)
{
	return ((struct qrt_prefetch *)arg)->stopping;
}

/* Hands over what the producer gave, and waits for room. Gives whether to go on. */
static bool deliver(struct qrt_prefetch *p, enum qrt_status status, struct qrt_tensor *batch)
{
	pthread_mutex_lock(&p->lock);
	if (batch) {
		p->ring[p->made++ % p->depth] = batch;
	} else {
		p->ended = true;
		p->status = status;
		snprintf(p->message, sizeof(p->message), "%s", qrt_error_message());
	}
	pthread_cond_broadcast(&p->changed);
	while (batch && !p->stopping && p->made - p->taken == p->depth)
		pthread_cond_wait(&p->changed, &p->lock);
	pthread_mutex_unlock(&p->lock);
	return batch && !p->stopping;
}

static void *produce(void *arg)
{
	struct qrt_prefetch *p = arg;
	enum qrt_status status = qrt_config_set(&p->config);
	struct qrt_tensor *batch;

	pthread_setname_np(pthread_self(), "qrt-loader");
	do {
		batch = NULL;
		if (!status)
			status = p->producer.next(p->producer.arg, &batch);
	} while (deliver(p, status, batch));
	if (p->orphaned)
		destroy(p);
	return NULL;
}

enum qrt_status qrt_prefetch_start(const struct qrt_producer *producer, size_t depth,
				   struct qrt_prefetch **prefetch)
{
	size_t size = sizeof(**prefetch) + depth * sizeof(struct qrt_tensor *);
	struct qrt_prefetch *p = calloc(1, size);
	int error;

	if (!p)
		return qrt_fail_memory(size);
	p->producer = *producer;
	p->config = qrt_settings()->config;
	p->config.interrupted = is_stopping;
	p->config.interrupted_arg = p;
	p->depth = depth;
	pthread_mutex_init(&p->lock, NULL);
	pthread_cond_init(&p->changed, NULL);

	error = qrt_thread_start(&p->thread, produce, p);
	if (error) {
		free(p);
		return qrt_fail(QRT_ERR_MEMORY, "cannot start a thread: %s", strerror(error));
	}
	*prefetch = p;
	return QRT_OK;
}

/* Called with the lock, which the caller's interrupt callback runs without. */
static enum qrt_status wait_a_while(struct qrt_prefetch *p)
{
	int64_t until = qrt_now_ns() + QRT_INTERRUPT_PERIOD_NS;
	enum qrt_status status;

	pthread_cond_clockwait(&p->changed, &p->lock, CLOCK_MONOTONIC,
			       &(struct timespec){ until / NSEC_PER_SEC, until % NSEC_PER_SEC });
	pthread_mutex_unlock(&p->lock);
	status = qrt_poll_interrupt();
	pthread_mutex_lock(&p->lock);
	return status;
}

enum qrt_status qrt_prefetch_next(struct qrt_prefetch *prefetch, struct qrt_tensor **batch)
{
	struct qrt_prefetch *p = prefetch;
	enum qrt_status status = QRT_OK;

	pthread_mutex_lock(&p->lock);
	while (!status && !p->ended && p->taken == p->made)
		status = wait_a_while(p);
	if (!status && p->taken < p->made) {
		*batch = p->ring[p->taken++ % p->depth];
		pthread_cond_broadcast(&p->changed);
	} else if (!status && p->status) {
		status = qrt_fail(p->status, "%s", p->message);
	}
	pthread_mutex_unlock(&p->lock);
	return status;
}

void qrt_prefetch_stop(struct qrt_prefetch *prefetch)
{
	struct qrt_prefetch *p = prefetch;

	pthread_mutex_lock(&p->lock);
	p->stopping = true;
	pthread_cond_broadcast(&p->changed);
	pthread_mutex_unlock(&p->lock);

	/* A garbage collector can do this, from within a stream's callback. */
	if (pthread_equal(p->thread, pthread_self())) {
		p->orphaned = true;
		pthread_detach(p->thread);
		return;
	}
	pthread_join(p->thread, NULL);
	destroy(p);
}
