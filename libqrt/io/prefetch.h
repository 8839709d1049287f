/* SPDX-License-Identifier: MIT */
/* A thread that makes batches ahead of their use. */
#ifndef QRT_IO_PREFETCH_H
#define QRT_IO_PREFETCH_H

#include <qrt/tensor.h>

struct qrt_prefetch;

struct qrt_producer {
	/* Sets *@batch, which is NULL, unless there are no more. */
	enum qrt_status (*next)(void *arg, struct qrt_tensor **batch);
	void (*close)(void *arg);
	void *arg;
};

/* Keeps up to @depth batches ready. The thread has the caller's settings. */
enum qrt_status qrt_prefetch_start(const struct qrt_producer *producer, size_t depth,
				   struct qrt_prefetch **prefetch);

/* Gives the batches, and then the end or the producer's failure. The wait can be interrupted. */
enum qrt_status qrt_prefetch_next(struct qrt_prefetch *prefetch, struct qrt_tensor **batch);

/* Ends the thread, and closes the producer. */
void qrt_prefetch_stop(struct qrt_prefetch *prefetch);

#endif /* QRT_IO_PREFETCH_H */
