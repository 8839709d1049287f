/* SPDX-License-Identifier: MIT */
/*
 * Tensors in and out through DLPack 1.1, with no copy. The structs are those of DLPack's own
 * header, which may be included before or after this one.
 */
#ifndef QRT_DLPACK_H
#define QRT_DLPACK_H

#include <qrt/tensor.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/*
 * Creates a tensor over a DLPack tensor's memory, which must be the host's. On success the tensor
 * owns @managed, and calls its deleter once, on any thread, when the memory is no longer used. On
 * failure the caller still owns it.
 */
QRT_API enum qrt_status qrt_tensor_from_dlpack(struct DLManagedTensorVersioned *managed,
					       struct qrt_tensor **tensor);

/*
 * Describes a tensor as a DLPack tensor. *@managed keeps the memory alive until its deleter is
 * called. DLPack has no name for sf16, which goes out as its int16 codes, nor for tfloat32 and
 * float32r, which go out as float32. Of tensors on a GPU, only CUDA's can go out.
 */
QRT_API enum qrt_status qrt_tensor_to_dlpack(const struct qrt_tensor *tensor,
					     struct DLManagedTensorVersioned **managed);

/* Creates a tensor over a DLPack 0.x tensor's memory, as qrt_tensor_from_dlpack() does. */
QRT_API enum qrt_status qrt_tensor_from_dlpack_unversioned(struct DLManagedTensor *managed,
							   struct qrt_tensor **tensor);

/*
 * Describes a tensor as a DLPack 0.x tensor, as qrt_tensor_to_dlpack() does. That version has no
 * flags, so a read-only tensor and an unpacked float4 tensor are refused.
 */
QRT_API enum qrt_status qrt_tensor_to_dlpack_unversioned(const struct qrt_tensor *tensor,
							 struct DLManagedTensor **managed);

#endif /* QRT_DLPACK_H */
