/* SPDX-License-Identifier: MIT */
/* The layout of DLPack 1.1's structs; the header that distributions carry is older. */
#ifndef QRT_CORE_DLPACK_H
#define QRT_CORE_DLPACK_H

#include <qrt/dlpack.h>

#define DL_VERSION_MAJOR 1
#define DL_VERSION_MINOR 1

#define DL_DEVICE_CPU 1
#define DL_DEVICE_CUDA 2
#define DL_DEVICE_CUDA_HOST 3
#define DL_DEVICE_ROCM_HOST 11
#define DL_DEVICE_CUDA_MANAGED 13

#define DL_FLAG_READ_ONLY (1u << 0)
#define DL_FLAG_COPIED (1u << 1)
#define DL_FLAG_PADDED (1u << 2) /* a value of fewer than 8 bits takes a byte */

struct dl_dtype {
	uint8_t code;
	uint8_t bits;
	uint16_t lanes;
};

struct dl_tensor {
	void *data;
	int32_t device_type, device_id;
	int32_t ndim;
	struct dl_dtype dtype;
	int64_t *shape;
	int64_t *strides; /* in elements; NULL for dense */
	uint64_t byte_offset;
};

struct DLManagedTensor {
	struct dl_tensor tensor;
	void *manager_ctx;
	void (*deleter)(struct DLManagedTensor *self);
};

/* Under another major version, only the fields up to the deleter mean anything. */
struct DLManagedTensorVersioned {
	uint32_t major, minor;
	void *manager_ctx;
	void (*deleter)(struct DLManagedTensorVersioned *self);
	uint64_t flags;
	struct dl_tensor tensor;
};

static inline bool dl_is_cuda(const struct dl_tensor *dl)
{
	return dl->device_type == DL_DEVICE_CUDA || dl->device_type == DL_DEVICE_CUDA_MANAGED;
}

/* The public imports. With @any_device, the caller must then give the tensor its place. */
enum qrt_status qrt_dlpack_import(struct DLManagedTensorVersioned *managed, bool any_device,
				  struct qrt_tensor **tensor);
enum qrt_status qrt_dlpack_import_unversioned(struct DLManagedTensor *managed, bool any_device,
					      struct qrt_tensor **tensor);

#endif /* QRT_CORE_DLPACK_H */
