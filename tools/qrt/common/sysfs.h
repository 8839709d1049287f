/* SPDX-License-Identifier: MIT */
/* The kernel's small text files. Each path is a printf() format; each int is 0 or an errno. */
#ifndef QRT_TOOL_SYSFS_H
#define QRT_TOOL_SYSFS_H

#include <limits.h>

#include "cli.h"

/* Without the last newline. After a failure @text is empty. */
int sysfs_read(char *text, size_t size, const char *path, ...) PRINTF_LIKE(3, 4);
/* After a failure @value is 0. */
int sysfs_number(int64_t *value, const char *path, ...) PRINTF_LIKE(2, 3);
int sysfs_write(const char *text, const char *path, ...) PRINTF_LIKE(2, 3);

/* The last part of a link's target, or "". */
int sysfs_link(char name[NAME_MAX + 1], const char *path, ...) PRINTF_LIKE(2, 3);
/* The first path that matches a pattern, or "". */
int sysfs_find(char found[PATH_MAX], const char *pattern, ...) PRINTF_LIKE(2, 3);

/* What follows @key on the line of @text that starts with it, less any blanks; or NULL. */
const char *sysfs_field(const char *text, const char *key);

#endif /* QRT_TOOL_SYSFS_H */
