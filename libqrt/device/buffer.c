// SPDX-License-Identifier: MIT
#include "device/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"
#include "core/trace.h"

/* Checks what all ways of making a buffer have in common, and makes one with no memory yet. */
static enum qrt_status begin(struct qrt_context *context, size_t size, uint32_t flags,
			     struct qrt_buffer *const *out, struct qrt_buffer **buffer)
{
	enum qrt_status status = qrt_context_check(context);

	if (status)
		return status;
	if (!out)
		return qrt_fail_null("buffer");
	if (!size || size > PTRDIFF_MAX)
		return qrt_fail(QRT_ERR_ARGUMENT, "a buffer cannot have %zu bytes", size);
	if (flags & ~QRT_BUFFER_READ_ONLY)
		return qrt_fail(QRT_ERR_ARGUMENT, "flags has unknown bits: %#x", flags);

	*buffer = malloc(sizeof(**buffer));
	if (!*buffer)
		return qrt_fail_memory(sizeof(**buffer));
	**buffer = (struct qrt_buffer){
		.context = context,
		.memory = { .span.size = size, .writable = !(flags & QRT_BUFFER_READ_ONLY) },
		.refs = 1,
	};
	return QRT_OK;
}

static enum qrt_status end(struct qrt_buffer *buffer, enum qrt_buffer_kind kind,
			   enum qrt_status status, struct qrt_buffer **out)
{
	if (status) {
		free(buffer);
		return status;
	}
	buffer->kind = kind;
	qrt_context_hold(buffer->context);
	if (buffer->context->kind->remember && kind != QRT_BUFFER_UNREACHABLE)
		buffer->context->kind->remember(buffer->context, &buffer->memory);
	*out = buffer;
	return QRT_OK;
}

enum qrt_status qrt_buffer_create(struct qrt_context *context, size_t size,
				  struct qrt_buffer **buffer)
{
	struct qrt_buffer *b;
	enum qrt_status status = begin(context, size, 0, buffer, &b);

	if (status)
		return status;
	return end(b, QRT_BUFFER_CREATED, context->kind->create(context, &b->memory), buffer);
}

enum qrt_status qrt_buffer_register(struct qrt_context *context, void *data, size_t size,
				    uint32_t flags, struct qrt_buffer **buffer)
{
	enum qrt_status status;
	struct qrt_buffer *b;
	bool reachable;

	if (!data)
		return qrt_fail_null("data");
	/* Commands align their operands within a buffer, for elements of up to this size. */
	if ((uintptr_t)data % 8)
		return qrt_fail(QRT_ERR_ARGUMENT, "data is at %p; a buffer needs 8-byte alignment",
				data);
	status = begin(context, size, flags, buffer, &b);
	if (status)
		return status;
	b->memory.span.start = data;
	reachable = context->kind->pin(context, &b->memory);
	return end(b, reachable ? QRT_BUFFER_REGISTERED : QRT_BUFFER_UNREACHABLE, QRT_OK, buffer);
}

static enum qrt_status map_dma_buf(struct qrt_context *context, int fd, struct qrt_memory *memory)
{
	int protection = PROT_READ | (memory->writable ? PROT_WRITE : 0);
	enum qrt_status status;

	memory->span.start = mmap(NULL, memory->span.size, protection, MAP_SHARED, fd, 0);
	if (memory->span.start == MAP_FAILED)
		return qrt_fail(QRT_ERR_ARGUMENT, "cannot map fd %d: %m", fd);
	status = context->kind->import ? context->kind->import(context, fd, memory) : QRT_OK;
	if (status)
		munmap(memory->span.start, memory->span.size);
	return status;
}

enum qrt_status qrt_buffer_import(struct qrt_context *context, int fd, uint32_t flags,
				  struct qrt_buffer **buffer)
{
	off_t size = lseek(fd, 0, SEEK_END);
	enum qrt_status status;
	struct qrt_buffer *b;

	if (size < 0)
		return qrt_fail(QRT_ERR_ARGUMENT, "fd %d is no dma-buf: %m", fd);
	status = begin(context, size, flags, buffer, &b);
	if (status)
		return status;
	return end(b, QRT_BUFFER_IMPORTED, map_dma_buf(context, fd, &b->memory), buffer);
}

static enum qrt_status check(const struct qrt_buffer *buffer)
{
	return buffer ? qrt_context_check(buffer->context) : qrt_fail_null("buffer");
}

enum qrt_status qrt_buffer_export(struct qrt_buffer *buffer, int *fd)
{
	enum qrt_status status = check(buffer);

	if (status)
		return status;
	if (!fd)
		return qrt_fail_null("fd");
	if (!buffer->context->kind->export || buffer->kind != QRT_BUFFER_CREATED)
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"only a buffer that was created on a card can be exported");
	return buffer->context->kind->export(buffer->context, &buffer->memory, fd);
}

static enum qrt_status announce(struct qrt_buffer *buffer, enum qrt_access access)
{
	enum qrt_status status = check(buffer);
	int64_t start;

	if (status || buffer->kind == QRT_BUFFER_UNREACHABLE)
		return status;
	start = qrt_trace_begin();
	status = buffer->context->kind->access(buffer->context, &buffer->memory, access);
	qrt_trace_end(start, "wait", access == QRT_ACCESS_END ? "end access" : "begin access",
		      "\"device\":\"%s\"", buffer->context->name);
	return status;
}

enum qrt_status qrt_buffer_begin_access(struct qrt_buffer *buffer, bool writing)
{
	return announce(buffer, writing ? QRT_ACCESS_WRITE : QRT_ACCESS_READ);
}

enum qrt_status qrt_buffer_end_access(struct qrt_buffer *buffer)
{
	return announce(buffer, QRT_ACCESS_END);
}

void *qrt_buffer_get_data(const struct qrt_buffer *buffer)
{
	return buffer->memory.span.start;
}

size_t qrt_buffer_get_size(const struct qrt_buffer *buffer)
{
	return buffer->memory.span.size;
}

struct qrt_buffer *qrt_buffer_hold(struct qrt_buffer *buffer)
{
	buffer->refs++;
	return buffer;
}

void qrt_buffer_release(struct qrt_buffer *buffer)
{
	struct qrt_context *context = buffer ? buffer->context : NULL;

	if (!context || qrt_context_is_inherited(context) || --buffer->refs)
		return;
	if (context->kind->forget && buffer->kind != QRT_BUFFER_UNREACHABLE)
		context->kind->forget(context, &buffer->memory);
	if (buffer->kind == QRT_BUFFER_CREATED || buffer->kind == QRT_BUFFER_IMPORTED)
		munmap(buffer->memory.span.start, buffer->memory.span.size);
	free(buffer);
	qrt_context_drop(context);
}
