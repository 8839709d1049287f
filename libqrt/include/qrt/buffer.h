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

/* Creates a page-aligned buffer that holds @size bytes of zeros. */
QRT_API enum qrt_status qrt_buffer_create(struct qrt_context *context, size_t size,
					  struct qrt_buffer **buffer);

#define QRT_BUFFER_READ_ONLY (1u << 0)

/*
 * Creates a buffer over the caller's memory. The memory must stay mapped until the buffer is
 * released. @flags is 0 or QRT_BUFFER_READ_ONLY.
 *
 * Whole pages are pinned once, and count against RLIMIT_MEMLOCK. Memory that cannot be pinned is
 * copied for each use instead, and a command list that names it has finished by the time that
 * qrt_cmdlist_submit() returns.
 */
QRT_API enum qrt_status qrt_buffer_register(struct qrt_context *context, void *data, size_t size,
					    uint32_t flags, struct qrt_buffer **buffer);

/*
 * Creates a buffer over a dma-buf. It must be one that can be mapped. The caller keeps @fd, and may
 * close it. @flags is 0 or QRT_BUFFER_READ_ONLY.
 */
QRT_API enum qrt_status qrt_buffer_import(struct qrt_context *context, int fd, uint32_t flags,
					  struct qrt_buffer **buffer);

/*
 * Shares a buffer as a dma-buf. *@fd receives a new descriptor, which is close-on-exec. The buffer
 * must come from qrt_buffer_create() on a card.
 */
QRT_API enum qrt_status qrt_buffer_export(struct qrt_buffer *buffer, int *fd);

/*
 * Starts the program's own access to a shared buffer. Set @writing if it will change the buffer,
 * and call qrt_buffer_end_access() afterwards.
 *
 * Use the pair when jobs that the program cannot wait for, such as another process's, may be using
 * the buffer. After qrt_job_wait() neither call is needed.
 */
QRT_API enum qrt_status qrt_buffer_begin_access(struct qrt_buffer *buffer, bool writing);

/* Ends the access that qrt_buffer_begin_access() started. */
QRT_API enum qrt_status qrt_buffer_end_access(struct qrt_buffer *buffer);

/* Returns the address of the buffer's first byte. */
QRT_API void *qrt_buffer_get_data(const struct qrt_buffer *buffer);

/* Returns the buffer's size in bytes. */
QRT_API size_t qrt_buffer_get_size(const struct qrt_buffer *buffer);

/* Releases a buffer. It lives on while a command list or a job names it. */
QRT_API void qrt_buffer_release(struct qrt_buffer *buffer);

#endif /* QRT_BUFFER_H */
