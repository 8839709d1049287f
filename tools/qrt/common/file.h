/* SPDX-License-Identifier: MIT */
/* Whole files. */
#ifndef QRT_TOOL_FILE_H
#define QRT_TOOL_FILE_H

#include <private.h>
#include <qrt/tensor.h>

/* Each returns an exit status. A file is saved whole or not at all. */
int file_load(struct qrt_input *input, const char *path);
int file_save(const char *path, const void *data, size_t size);
int file_check_npy_name(const char *path);
int file_save_npy(const char *path, const struct qrt_tensor *tensor);

#endif /* QRT_TOOL_FILE_H */
