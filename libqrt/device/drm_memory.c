// SPDX-License-Identifier: MIT
/* A card's buffers: created, pinned, shared and pooled. */
#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"
#include "core/trace.h"
#include "device/drm_backend.h"

/* The high bits of a handle's count. */
#define HANDLE_SHARED (1u << 31) /* it is a dma-buf, whose exporter must hear of CPU access */
#define HANDLE_WRITING (1u << 30) /* an access for writing has begun */
#define HANDLE_FLAGS (HANDLE_SHARED | HANDLE_WRITING)

/* With handle_lock. On failure the handle, which must then be new, is closed. */
static bool count_handle(struct qrt_drm *drm, uint32_t handle)
{
	if (handle >= drm->handle_count) {
		size_t count = 2 * (size_t)handle + 1;
		uint32_t *refs = reallocarray(drm->handle_refs, count, sizeof(*refs));

		if (!refs) {
			drmCloseBufferHandle(drm->fd, handle);
			errno = ENOMEM;
			return false;
		}
		memset(refs + drm->handle_count, 0, (count - drm->handle_count) * sizeof(*refs));
		drm->handle_refs = refs;
		drm->handle_count = count;
	}
	drm->handle_refs[handle]++;
	return true;
}

static bool keep_handle(struct qrt_drm *drm, uint32_t handle, struct qrt_memory *memory)
{
	bool kept;

	pthread_mutex_lock(&drm->handle_lock);
	kept = count_handle(drm, handle);
	pthread_mutex_unlock(&drm->handle_lock);
	memory->handle = handle;
	return kept;
}

void qrt_drm_forget(struct qrt_context *context, const struct qrt_memory *memory)
{
	struct qrt_drm *drm = to_drm(context);

	qrt_drm_unlist(drm, memory);
	pthread_mutex_lock(&drm->handle_lock);
	if (!(--drm->handle_refs[memory->handle] & ~HANDLE_FLAGS)) {
		drm->handle_refs[memory->handle] = 0;
		drmCloseBufferHandle(drm->fd, memory->handle);
	}
	pthread_mutex_unlock(&drm->handle_lock);
}

enum qrt_status qrt_drm_create(struct qrt_context *context, struct qrt_memory *memory)
{
	struct qnpu_bo_create create = { .size = memory->span.size };
	struct qnpu_bo_mmap_offset where = { 0 };
	struct qrt_drm *drm = to_drm(context);
	enum qrt_status status;

	if (drmIoctl(drm->fd, DRM_IOCTL_QNPU_BO_CREATE, &create) ||
	    !keep_handle(drm, create.handle, memory)) {
		status = qrt_drm_fail(drm, "create a buffer");
		return qrt_fail(status, "%s (%zu bytes)", qrt_error_message(), memory->span.size);
	}

	where.handle = create.handle;
	if (!drmIoctl(drm->fd, DRM_IOCTL_QNPU_BO_MMAP_OFFSET, &where)) {
		memory->span.start = mmap64(NULL, memory->span.size, PROT_READ | PROT_WRITE,
					    MAP_SHARED, drm->fd, where.offset);
		if (memory->span.start != MAP_FAILED)
			return QRT_OK;
	}
	status = qrt_drm_fail(drm, "map a buffer");
	qrt_drm_forget(context, memory);
	return status;
}

bool qrt_drm_create_on_card(struct qrt_context *context, struct qrt_memory *memory)
{
	struct qnpu_bo_create create = { .size = memory->span.size, .flags = QNPU_BO_ON_CARD };

	if (!drmIoctl(to_drm(context)->fd, DRM_IOCTL_QNPU_BO_CREATE, &create))
		return keep_handle(to_drm(context), create.handle, memory);
	qrt_log(QRT_LOG_DEBUG, "%s cannot hold %zu more bytes, so they stay in host memory: %s",
		context->name, memory->span.size, strerror(errno));
	return false;
}

bool qrt_drm_pin(struct qrt_context *context, struct qrt_memory *memory)
{
	size_t page = sysconf(_SC_PAGESIZE);
	struct qnpu_bo_pin args = {
		.address = (uintptr_t)memory->span.start,
		.size = roundup(memory->span.size, page),
		.flags = memory->writable ? QNPU_PIN_WRITE : 0,
	};
	int64_t start;
	int failed;

	/* A bounce buffer is written back whole, over whatever else shares the last page. */
	if (args.address % page || (memory->writable && args.size != memory->span.size))
		return false;
	start = qrt_trace_begin();
	failed = drmIoctl(to_drm(context)->fd, DRM_IOCTL_QNPU_BO_PIN, &args);
	qrt_trace_end_copy(start, "pin", memory->span.size);
	if (failed) {
		qrt_log(QRT_LOG_DEBUG, "cannot pin %zu bytes, so they will be copied: %s",
			memory->span.size, strerror(errno));
		return false;
	}
	return keep_handle(to_drm(context), args.handle, memory);
}

/* Returns the flags that the handle had. */
static uint32_t change_flags(struct qrt_drm *drm, uint32_t handle, uint32_t set, uint32_t clear)
{
	uint32_t before;

	pthread_mutex_lock(&drm->handle_lock);
	before = drm->handle_refs[handle];
	drm->handle_refs[handle] = (before | set) & ~clear;
	pthread_mutex_unlock(&drm->handle_lock);
	return before & HANDLE_FLAGS;
}

/* A driver of version 1.0 does not tell an exporter of the card's writes, so a sync can undo them. */
static void mark_shared(struct qrt_drm *drm, uint32_t handle)
{
	struct qnpu_device_info info = { 0 };
	struct qnpu_query query = { QNPU_QUERY_DEVICE, sizeof(info), (uintptr_t)&info };

	if (!drmIoctl(drm->fd, DRM_IOCTL_QNPU_QUERY, &query) && info.uapi_minor >= 1)
		change_flags(drm, handle, HANDLE_SHARED, 0);
}

enum qrt_status qrt_drm_import(struct qrt_context *context, int fd, struct qrt_memory *memory)
{
	struct qrt_drm *drm = to_drm(context);
	enum qrt_status status = QRT_OK;

	pthread_mutex_lock(&drm->handle_lock);
	if (drmPrimeFDToHandle(drm->fd, fd, &memory->handle) || !count_handle(drm, memory->handle))
		status = errno == EINVAL ? qrt_fail(QRT_ERR_ARGUMENT, "fd %d is no dma-buf", fd) :
					   qrt_drm_fail(drm, "import a dma-buf");
	pthread_mutex_unlock(&drm->handle_lock);
	if (!status)
		mark_shared(drm, memory->handle);
	return status;
}

enum qrt_status qrt_drm_export(struct qrt_context *context, const struct qrt_memory *memory,
			       int *fd)
{
	if (drmPrimeHandleToFD(to_drm(context)->fd, memory->handle, DRM_CLOEXEC | DRM_RDWR, fd))
		return qrt_drm_fail(to_drm(context), "export a buffer");
	mark_shared(to_drm(context), memory->handle);
	return QRT_OK;
}

/* The handle gives its dma-buf again, so no descriptor is kept. Returns false, with errno set. */
static bool tell_exporter(struct qrt_drm *drm, uint32_t handle, enum qrt_access access)
{
	bool writes = access == QRT_ACCESS_WRITE, ends = access == QRT_ACCESS_END;
	uint32_t flags =
		change_flags(drm, handle, writes ? HANDLE_WRITING : 0, ends ? HANDLE_WRITING : 0);
	struct dma_buf_sync sync = { DMA_BUF_SYNC_READ | (ends ? DMA_BUF_SYNC_END : 0) };
	int fd, error;

	if (!(flags & HANDLE_SHARED))
		return true;
	if (writes || (flags & HANDLE_WRITING))
		sync.flags |= DMA_BUF_SYNC_WRITE;
	if (drmPrimeHandleToFD(drm->fd, handle, DRM_CLOEXEC, &fd))
		return false;
	/* An exporter may refuse an end that had no beginning, which libqrt allows. */
	error = drmIoctl(fd, DMA_BUF_IOCTL_SYNC, &sync) && !(ends && errno == EINVAL) ? errno : 0;
	close(fd);
	errno = error;
	return !error;
}

enum qrt_status qrt_drm_access(struct qrt_context *context, const struct qrt_memory *memory,
			       enum qrt_access access)
{
	static const uint32_t ops[] = {
		[QRT_ACCESS_READ] = QNPU_ACCESS_BEGIN_READ,
		[QRT_ACCESS_WRITE] = QNPU_ACCESS_BEGIN_WRITE,
		[QRT_ACCESS_END] = QNPU_ACCESS_END,
	};
	struct qnpu_bo_access args = {
		.handle = memory->handle,
		.op = ops[access],
		.deadline_ns = access == QRT_ACCESS_END ? 0 : QNPU_NO_DEADLINE,
	};

	if (drmIoctl(to_drm(context)->fd, DRM_IOCTL_QNPU_BO_ACCESS, &args) ||
	    !tell_exporter(to_drm(context), memory->handle, access))
		return qrt_drm_fail(to_drm(context), "access a buffer");
	return QRT_OK;
}

static struct qrt_context *pool_context(const struct qrt_block *block)
{
	return &drm_of_block(block)->context;
}

/* Each block holds the context, so that results outlive qrt_context_close(). */
static enum qrt_status create_block(struct qrt_block *block)
{
	struct qrt_memory memory = { .span.size = block->size, .writable = true, .block = block };
	enum qrt_status status = qrt_drm_create(pool_context(block), &memory);

	if (status)
		return status;
	qrt_drm_remember(qrt_context_hold(pool_context(block)), &memory);
	block->data = memory.span.start;
	block->handle = memory.handle;
	return QRT_OK;
}

static void destroy_block(struct qrt_block *block)
{
	struct qrt_memory memory = { { block->data, block->size }, block->handle, true, block };

	qrt_drm_forget(pool_context(block), &memory);
	munmap(block->data, block->size);
	qrt_context_drop(pool_context(block));
}

const struct qrt_allocator qrt_drm_allocator = { create_block, destroy_block, qrt_drm_drop_copy };
