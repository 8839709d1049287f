// SPDX-License-Identifier: MIT
#include "core/pool.h"

#include <qrt/tensor.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "core/config.h"
#include "core/error.h"

/* A pool would otherwise hide overruns and uses after release from AddressSanitizer. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(data, size) ((void)0)
#endif

#define HUGE_PAGE_SIZE ((size_t)2 << 20)
#define MAX_IDLE_BYTES ((size_t)1 << 30)

static pthread_once_t host_once = PTHREAD_ONCE_INIT;
static struct qrt_pool host_pool;
static atomic_uint forks;

static uint64_t machine_memory(void)
{
	struct sysinfo info;

	if (sysinfo(&info))
		return UINT64_MAX;
	return ((uint64_t)info.totalram + info.totalswap) * info.mem_unit;
}

/* Four classes to each doubling, so at most a fifth of a block goes unused. */
static unsigned int size_class(size_t *size)
{
	size_t pages = MAX(howmany(*size, QRT_PAGE_SIZE), 1);
	unsigned int shift = 0;

	while (pages > 8) {
		pages = howmany(pages, 2);
		shift++;
	}
	*size = (pages << shift) * QRT_PAGE_SIZE;
	return 4 * shift + pages;
}

static enum qrt_status host_create(struct qrt_block *block)
{
	size_t lead;
	char *map;

	if (block->size < HUGE_PAGE_SIZE) {
		block->data = aligned_alloc(QRT_PAGE_SIZE, block->size);
		return block->data ? QRT_OK : qrt_fail_memory(block->size);
	}

	map = mmap(NULL, block->size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (map == MAP_FAILED)
		return qrt_fail_memory(block->size);
	lead = -(uintptr_t)map % HUGE_PAGE_SIZE;
	if (lead)
		munmap(map, lead);
	block->data = map + lead;
	munmap(map + lead + block->size, HUGE_PAGE_SIZE - lead);
	madvise(block->data, block->size, MADV_HUGEPAGE);
	return QRT_OK;
}

static void host_destroy(struct qrt_block *block)
{
	if (block->size < HUGE_PAGE_SIZE)
		free(block->data);
	else
		munmap(block->data, block->size);
}

static void before_fork(void)
{
	forks++;
	pthread_mutex_lock(&host_pool.lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&host_pool.lock);
}

static void host_init(void)
{
	static const struct qrt_allocator allocator = { host_create, host_destroy, NULL };

	qrt_pool_init(&host_pool, &allocator);
	host_pool.generation = 0;
	pthread_atfork(before_fork, after_fork, after_fork);
}

struct qrt_pool *qrt_host_pool(void)
{
	pthread_once(&host_once, host_init);
	return &host_pool;
}

void qrt_pool_init(struct qrt_pool *pool, const struct qrt_allocator *allocator)
{
	*pool = (struct qrt_pool){
		.allocator = allocator,
		.generation = qrt_process_generation(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.max_idle_bytes = MIN(MAX_IDLE_BYTES, machine_memory() / 8),
	};
	TAILQ_INIT(&pool->oldest_first);
}

static void take_idle(struct qrt_pool *pool, struct qrt_block *block)
{
	LIST_REMOVE(block, by_class);
	TAILQ_REMOVE(&pool->oldest_first, block, by_age);
	pool->idle_bytes -= block->size;
}

static void destroy(struct qrt_block *block)
{
	ASAN_UNPOISON_MEMORY_REGION(block->data, block->size);
	block->pool->allocator->destroy(block);
	free(block);
}

/* Destroys the oldest idle blocks down to @keep bytes. Called with the lock, which it drops. */
static void shrink_and_unlock(struct qrt_pool *pool, size_t keep)
{
	struct qrt_block_queue doomed = TAILQ_HEAD_INITIALIZER(doomed);
	struct qrt_block *block, *next;

	while (pool->idle_bytes > keep) {
		block = TAILQ_FIRST(&pool->oldest_first);
		take_idle(pool, block);
		TAILQ_INSERT_TAIL(&doomed, block, by_age);
	}
	pthread_mutex_unlock(&pool->lock);

	for (block = TAILQ_FIRST(&doomed); block; block = next) {
		next = TAILQ_NEXT(block, by_age);
		destroy(block);
	}
}

void qrt_pool_shrink(struct qrt_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	shrink_and_unlock(pool, 0);
}

void qrt_pool_trim(void)
{
	qrt_pool_shrink(qrt_host_pool());
}

void qrt_pool_close(struct qrt_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->max_idle_bytes = 0;
	shrink_and_unlock(pool, 0);
}

static enum qrt_status create(struct qrt_pool *pool, size_t size, struct qrt_block **created)
{
	struct qrt_block *block = calloc(1, sizeof(*block));
	enum qrt_status status;

	if (!block)
		return qrt_fail_memory(sizeof(*block));
	block->pool = pool;
	block->size = size;

	status = pool->allocator->create(block);
	if (status == QRT_ERR_MEMORY) {
		qrt_pool_shrink(pool);
		status = pool->allocator->create(block);
	}
	if (status) {
		free(block);
		return status;
	}
	ASAN_POISON_MEMORY_REGION(block->data, block->size);
	*created = block;
	return QRT_OK;
}

enum qrt_status qrt_pool_get(struct qrt_pool *pool, size_t size, struct qrt_block **block)
{
	size_t rounded = size;
	struct qrt_block *found;
	unsigned int class;

	/* With overcommit the mapping could succeed, and filling it would kill the process. */
	if (pool->place != QRT_PLACE_GPU && size > MAX_IDLE_BYTES &&
	    (size > machine_memory() || size > SIZE_MAX / 2))
		return qrt_fail(QRT_ERR_MEMORY,
				"out of memory: %zu bytes are needed, and this machine has %llu",
				size, (unsigned long long)machine_memory());
	class = size_class(&rounded);

	pthread_mutex_lock(&pool->lock);
	found = LIST_FIRST(&pool->idle[class]);
	if (found)
		take_idle(pool, found);
	pthread_mutex_unlock(&pool->lock);

	if (!found) {
		enum qrt_status status = create(pool, rounded, &found);

		if (status)
			return status;
	}
	ASAN_UNPOISON_MEMORY_REGION(found->data, size);
	found->forks = forks;
	*block = found;
	return QRT_OK;
}

void qrt_pool_put(struct qrt_block *block)
{
	struct qrt_pool *pool;
	size_t size;

	if (!block)
		return;
	pool = block->pool;
	size = block->size;
	/* A child shares its parent's open card, so it must leave the parent's buffers alone. */
	if (pool->generation && pool->generation != qrt_process_generation())
		return;

	if (block->card_copy.handle)
		pool->allocator->drop_copy(block);
	block->card_copy.refused = false;
	atomic_store_explicit(&block->constant_size, 0, memory_order_relaxed);
	ASAN_POISON_MEMORY_REGION(block->data, size);
	pthread_mutex_lock(&pool->lock);
	/* A card's memory is shared with children, one of which may still be reading this block. */
	if (size > pool->max_idle_bytes || (pool->generation && block->forks != forks)) {
		pthread_mutex_unlock(&pool->lock);
		destroy(block);
		return;
	}
	LIST_INSERT_HEAD(&pool->idle[size_class(&size)], block, by_class);
	TAILQ_INSERT_TAIL(&pool->oldest_first, block, by_age);
	pool->idle_bytes += size;
	shrink_and_unlock(pool, pool->max_idle_bytes);
}
