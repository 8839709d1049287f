/* SPDX-License-Identifier: MIT */
/*
 * Whole files, through libqrt's own helpers: qrt_input_open() and so on. The library does not
 * export them, so the tool links a copy, whose messages it keeps apart from the library's.
 */
#ifndef QRT_TOOL_FILE_H
#define QRT_TOOL_FILE_H

#include <io/file.h>

/* Why the last of those calls failed. */
const char *file_error(void);

/* Each returns an exit status. A file is saved whole or not at all. */
int file_load(struct qrt_input *input, const char *path);
int file_save(const char *path, const void *data, size_t size);

#endif /* QRT_TOOL_FILE_H */
