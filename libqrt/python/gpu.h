/* SPDX-License-Identifier: MIT */
/* For the functions that take and give tensors on a GPU. */
#ifndef QRT_PYTHON_GPU_H
#define QRT_PYTHON_GPU_H

#include "python/qpy.h"

/* qpy_tensor() or qpy_output(), but it also takes what qrt.gpu._native() gives. */
int qpy_operand(PyObject *object, const char *name, bool is_output, struct qrt_tensor **tensor);

/* A numpy array or a qrt.gpu.GpuArray, by where @tensor is. */
PyObject *qpy_result(const struct qrt_tensor *tensor);

/* dlpack.c: the tensor in a _qrt.Tensor, or NULL for any other object. */
const struct qrt_tensor *qpy_held(PyObject *object);
int qpy_consume_any(PyObject *capsule, const char *name, bool takes_cuda,
		    struct qrt_tensor **tensor);

#endif /* QRT_PYTHON_GPU_H */
