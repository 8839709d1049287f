/* SPDX-License-Identifier: MIT */
#ifndef QRT_CORE_ERROR_H
#define QRT_CORE_ERROR_H

#include <qrt/error.h>

#include "core/util.h"

#define QRT_MESSAGE_SIZE 1024

/* The arguments may include qrt_error_message(), to put context before an earlier failure. */
void qrt_error_set(const char *format, ...) PRINTF_LIKE(1, 2);

/* Sets the thread's message and gives @status. A macro, so that static analysis sees the value. */
#define qrt_fail(status, ...) (qrt_error_set(__VA_ARGS__), (status))
#define qrt_fail_null(name) qrt_fail(QRT_ERR_ARGUMENT, "%s is NULL", name)
#define qrt_fail_memory(size) \
	qrt_fail(QRT_ERR_MEMORY, "out of memory: cannot allocate %zu bytes", (size_t)(size))

/*
 * Copy a struct that begins with its size from and to the caller, whose version of it may be
 * shorter or longer than ours. Reading takes NULL for all defaults, and refuses a nonzero field
 * that this version does not know. Writing zeroes such fields.
 */
enum qrt_status qrt_struct_read(void *ours, size_t size, const void *theirs, const char *name);
enum qrt_status qrt_struct_write(void *theirs, const void *ours, size_t size, const char *name);

#endif /* QRT_CORE_ERROR_H */
