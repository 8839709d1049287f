/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. */
#ifndef QRT_NPY_H
#define QRT_NPY_H

#include <qrt/tensor.h>

/*
 * Reads a .npy file into a new tensor. The file holds booleans, integers, floats or complex
 * numbers, in format version 1 to 3 and in either byte order. A file in Fortran order gives a
 * tensor with such strides.
 */
QRT_API enum qrt_status qrt_npy_load(const char *path, struct qrt_tensor **tensor);

/*
 * Writes a tensor to a .npy file. Its type must be one that qrt_npy_load() reads. If the call
 * fails, any older file of that name stays as it was. A name that ends like another format, such as
 * .csv or .parquet, is refused.
 */
QRT_API enum qrt_status qrt_npy_save(const char *path, const struct qrt_tensor *tensor);

struct qrt_npy_writer;

/*
 * Starts a .npy file that is written some rows at a time. It will hold a matrix of @dtype with
 * @columns columns, which need not fit in memory. @path is as for qrt_npy_save(), but cannot be a
 * pipe. Add rows with qrt_npy_writer_append(), and then call qrt_npy_writer_finish() and
 * qrt_npy_writer_close().
 */
QRT_API enum qrt_status qrt_npy_writer_open(const char *path, enum qrt_dtype dtype, int64_t columns,
					    struct qrt_npy_writer **writer);

/* Adds rows to the file. @rows is a matrix with the writer's type and number of columns. */
QRT_API enum qrt_status qrt_npy_writer_append(struct qrt_npy_writer *writer,
					      const struct qrt_tensor *rows);

/*
 * Completes the file, and gives it its name. After this, or after a failed write, the writer can
 * only be closed.
 */
QRT_API enum qrt_status qrt_npy_writer_finish(struct qrt_npy_writer *writer);

/* Frees a writer. If qrt_npy_writer_finish() has not succeeded, no file is left behind. */
QRT_API void qrt_npy_writer_close(struct qrt_npy_writer *writer);

#endif /* QRT_NPY_H */
