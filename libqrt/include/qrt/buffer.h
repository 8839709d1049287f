/* SPDX-License-Identifier: MIT */
/*
 * Buffers: memory that both the program and one context's device can reach.
 *
 * Command lists name buffers. Operations find them by address, so a tensor that wraps part of a
 * buffer goes to the card as it is.
 */
#ifndef QRT_BUFFER_H
#define QRT_BUFFER_H

#include <qrt/context.h>

struct qrt_buffer;

/* @size bytes of zeros, page-aligned. */
QRT_API enum qrt_status qrt_buffer_create(struct qrt_context *context, size_t size,
					  struct qrt_buffer **buffer);

#define QRT_BUFFER_READ_ONLY (1u << 0)

/*
 * A buffer over the caller's memory, which must stay mapped until the buffer is released. Whole
 * pages are pinned once, and count against RLIMIT_MEMLOCK. Memory that cannot be pinned is copied
 * for each use instead, and a command list that names it is finished when its submit returns.
 */
QRT_API enum qrt_status qrt_buffer_register(struct qrt_context *context, void *data, size_t size,
					    uint32_t flags, struct qrt_buffer **buffer);

/* A buffer over a dma-buf that can be mapped. The caller keeps @fd, and may close it. */
QRT_API enum qrt_status qrt_buffer_import(struct qrt_context *context, int fd, uint32_t flags,
					  struct qrt_buffer **buffer);

/* A new dma-buf descriptor, close-on-exec, for a buffer that was created on a card. */
QRT_API enum qrt_status qrt_buffer_export(struct qrt_buffer *buffer, int *fd);

/*
 * Bracket the program's own access to a buffer that jobs it cannot wait for may be using, such as
 * those of another process. After qrt_job_wait() neither is needed.
 */
QRT_API enum qrt_status qrt_buffer_begin_access(struct qrt_buffer *buffer, bool writing);
QRT_API enum qrt_status qrt_buffer_end_access(struct qrt_buffer *buffer);

QRT_API void *qrt_buffer_get_data(const struct qrt_buffer *buffer);
QRT_API size_t qrt_buffer_get_size(const struct qrt_buffer *buffer);

/* Command lists and jobs that name the buffer keep it alive. */
QRT_API void qrt_buffer_release(struct qrt_buffer *buffer);

#endif /* QRT_BUFFER_H */
