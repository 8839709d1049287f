/* SPDX-License-Identifier: MIT */
/* Keeps released blocks of memory for the next call, since fresh pages cost more than most ops. */
#ifndef QRT_CORE_POOL_H
#define QRT_CORE_POOL_H

#include <pthread.h>
#include <qrt/error.h>
#include <sys/queue.h>

#include "core/util.h"

/* The card's page. Every block starts on one and fills a whole number of them. */
#define QRT_PAGE_SIZE 4096
#define QRT_POOL_CLASSES 256

/* Where memory is. A DMA buffer is host memory: the CPU reads it like any other. */
enum qrt_place {
	QRT_PLACE_HOST,
	QRT_PLACE_CARD,
	QRT_PLACE_GPU,
};

struct qrt_pool;

/* A constant block's copy in a card's own memory. It belongs to the pool's allocator. */
struct qrt_card_copy {
	uint32_t handle; /* or zero */
	uint32_t losses; /* how many the context had seen when the copy was made */
	bool refused; /* the card had no room */
};

struct qrt_block {
	void *data;
	size_t size;
	uint32_t handle; /* a card's name for it */
	unsigned int forks; /* how many the process had made when the block was handed out */
	/* While this is not zero, so many of its first bytes stay as they are. */
	_Atomic size_t constant_size;
	struct qrt_card_copy card_copy;
	struct qrt_pool *pool;
	LIST_ENTRY(qrt_block) by_class;
	TAILQ_ENTRY(qrt_block) by_age;
};

struct qrt_allocator {
	/* Gives block->size bytes of memory to @block. */
	enum qrt_status (*create)(struct qrt_block *block);
	/* May free the pool itself, if that is closed and this was its last block. */
	void (*destroy)(struct qrt_block *block);
	/* For a block that is put back with a copy. */
	void (*drop_copy)(struct qrt_block *block);
};

struct qrt_pool {
	const struct qrt_allocator *allocator;
	enum qrt_place place; /* of its blocks */
	unsigned int generation; /* of the only process that may use it; 0 for any */
	pthread_mutex_t lock; /* guards all below */
	LIST_HEAD(, qrt_block) idle[QRT_POOL_CLASSES];
	TAILQ_HEAD(qrt_block_queue, qrt_block) oldest_first;
	size_t idle_bytes;
	size_t max_idle_bytes;
};

struct qrt_pool *qrt_host_pool(void);

void qrt_pool_init(struct qrt_pool *pool, const struct qrt_allocator *allocator);

/* Destroys the idle blocks. */
void qrt_pool_shrink(struct qrt_pool *pool);

/* Destroys the idle blocks, and from now on each block as it is put back. */
void qrt_pool_close(struct qrt_pool *pool);

/* A block of at least @size bytes, with whatever it last held. */
enum qrt_status qrt_pool_get(struct qrt_pool *pool, size_t size, struct qrt_block **block);
void qrt_pool_put(struct qrt_block *block);

#endif /* QRT_CORE_POOL_H */
