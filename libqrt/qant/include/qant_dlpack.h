/* SPDX-License-Identifier: MIT */
/*
 * DLPack's own header where there is one, and what the toolkit needs of DLPack 1 where that header
 * is absent or older.
 */
#ifndef QANT_DLPACK_H
#define QANT_DLPACK_H

#include <stdint.h>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
typedef enum {
	kDLCPU = 1
} DLDeviceType;

typedef enum {
	kDLInt = 0,
	kDLUInt = 1,
	kDLFloat = 2,
	kDLBfloat = 4,
	kDLComplex = 5,
	kDLBcomplex = 18,
} DLDataTypeCode;

typedef struct {
	DLDeviceType device_type;
	int32_t device_id;
} DLDevice;

typedef struct {
	uint8_t code, bits;
	uint16_t lanes;
} DLDataType;

typedef struct {
	void *data;
	DLDevice device;
	int32_t ndim;
	DLDataType dtype;
	int64_t *shape, *strides; /* strides count elements, and NULL stands for dense ones */
	uint64_t byte_offset;
} DLTensor;
#endif

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 4

typedef struct {
	uint32_t major, minor;
} DLPackVersion;

typedef struct DLManagedTensorVersioned {
	DLPackVersion version;
	void *manager_ctx;
	void (*deleter)(struct DLManagedTensorVersioned *self);
	uint64_t flags;
	DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

#endif /* QANT_DLPACK_H */
