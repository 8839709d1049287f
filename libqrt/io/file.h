/* SPDX-License-Identifier: MIT */
/* posix_file.h with libqrt's errors. Each message names the path. */
#ifndef QRT_IO_FILE_H
#define QRT_IO_FILE_H

#include <qrt/tensor.h>

#include "io/posix_file.h"

enum qrt_status qrt_input_open(struct qrt_input *input, const char *path);
/* The same for a small file, which is read whole. */
enum qrt_status qrt_input_load(struct qrt_input *input, const char *path);

/* Copies @size bytes that the file held when it was opened. Messages leave out the path. */
enum qrt_status qrt_input_read(const struct qrt_input *input, size_t offset, void *data,
			       size_t size);

enum qrt_status qrt_output_open(struct qrt_output *output, const char *path);
/* The same for a .npy file, whose name must not promise another format. */
enum qrt_status qrt_output_open_npy(struct qrt_output *output, const char *path);
enum qrt_status qrt_output_write(struct qrt_output *output, const void *data, size_t size);
/* The same for all of a tensor's elements, in row-major order. */
enum qrt_status qrt_output_write_tensor(struct qrt_output *output, const struct qrt_tensor *tensor);

/* Puts the file in place if @status is QRT_OK, and otherwise leaves no trace of it. */
enum qrt_status qrt_output_close(struct qrt_output *output, enum qrt_status status);

#endif /* QRT_IO_FILE_H */
