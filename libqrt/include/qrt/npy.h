/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. */
#ifndef QRT_NPY_H
#define QRT_NPY_H

#include <qrt/tensor.h>

/*
 * Reads an array of booleans, integers, floats or complex numbers: format versions 1 to 3, in
 * either byte order. A file in Fortran order gives a tensor with such strides.
 */
QRT_API enum qrt_status qrt_npy_load(const char *path, struct qrt_tensor **tensor);

/*
 * Writes a tensor of one of those types. The file appears whole, or else whatever had its name
 * stays as it was.
 */
QRT_API enum qrt_status qrt_npy_save(const char *path, const struct qrt_tensor *tensor);

/* Writes a matrix that need not fit in memory, some rows at a time. @path cannot be a pipe. */
struct qrt_npy_writer;

QRT_API enum qrt_status qrt_npy_writer_open(const char *path, enum qrt_dtype dtype, int64_t columns,
					    struct qrt_npy_writer **writer);
QRT_API enum qrt_status qrt_npy_writer_append(struct qrt_npy_writer *writer,
					      const struct qrt_tensor *rows);

/* Puts the file in place. After this, or after a failed write, the writer can only be closed. */
QRT_API enum qrt_status qrt_npy_writer_finish(struct qrt_npy_writer *writer);

/* A file that was not finished leaves no trace. */
QRT_API void qrt_npy_writer_close(struct qrt_npy_writer *writer);

#endif /* QRT_NPY_H */
