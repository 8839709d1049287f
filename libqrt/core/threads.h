/* SPDX-License-Identifier: MIT */
/* The process's one pool of worker threads. */
#ifndef QRT_CORE_THREADS_H
#define QRT_CORE_THREADS_H

#include <pthread.h>
#include <qrt/error.h>
#include <stddef.h>

/* Page-aligned memory that a task may use as it likes while it runs. */
#define QRT_SCRATCH_SIZE ((size_t)2 << 20)

typedef void qrt_task_fn(void *arg, size_t task, void *scratch);

/*
 * Calls @fn for each task below @count, on as many threads as the caller's settings allow. Every
 * task sees those settings, and the default floating-point environment. A thread mostly gets
 * neighbouring tasks.
 *
 * The caller takes tasks too, and waits only for tasks that a worker has begun, so a busy machine
 * costs little. A single task, a nested call, and a call made while another has the workers all
 * stay on the calling thread. Make a task worth 10 microseconds to a few milliseconds.
 */
enum qrt_status qrt_parallel(size_t count, qrt_task_fn *fn, void *arg);

/* pthread_create(), for a thread that takes none of the application's signals. */
int qrt_thread_start(pthread_t *thread, void *(*fn)(void *), void *arg);

#endif /* QRT_CORE_THREADS_H */
