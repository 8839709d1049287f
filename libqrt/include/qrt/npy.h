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

#endif /* QRT_NPY_H */
