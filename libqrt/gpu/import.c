// SPDX-License-Identifier: MIT
/* Takes other libraries' CUDA tensors through DLPack. */
#include <stdio.h>

#include "core/dlpack.h"
#include "core/error.h"
#include "gpu/launcher.h"

/* Leaves *@gpu NULL for any device but CUDA's. */
static enum qrt_status find_gpu(const struct dl_tensor *dl, struct qrt_gpu **gpu)
{
	size_t size = dl->dtype.bits * dl->dtype.lanes / 8;
	char name[QRT_NAME_SIZE];

	*gpu = NULL;
	if (!dl_is_cuda(dl) || dl->device_id < 0)
		return QRT_OK;
	/* A kernel loads a complex number in one piece. */
	if (size && ((uintptr_t)dl->data + dl->byte_offset) % size)
		return qrt_fail(QRT_ERR_ARGUMENT, "the CUDA tensor is not aligned to %zu bytes",
				size);
	snprintf(name, sizeof(name), "cuda%d", dl->device_id);
	return qrt_gpu_open(name, gpu);
}

enum qrt_status qrt_gpu_from_dlpack(struct DLManagedTensorVersioned *managed,
				    struct qrt_tensor **tensor)
{
	struct qrt_gpu *gpu = NULL;
	enum qrt_status status = QRT_OK;

	if (managed && managed->major == DL_VERSION_MAJOR)
		status = find_gpu(&managed->tensor, &gpu);
	if (!status)
		status = qrt_dlpack_import(managed, gpu, tensor);
	if (!status && gpu)
		qrt_tensor_set_gpu(*tensor, gpu, &gpu->memory);
	return status;
}

enum qrt_status qrt_gpu_from_dlpack_unversioned(struct DLManagedTensor *managed,
						struct qrt_tensor **tensor)
{
	struct qrt_gpu *gpu;
	enum qrt_status status = find_gpu(&managed->tensor, &gpu);

	if (!status)
		status = qrt_dlpack_import_unversioned(managed, gpu, tensor);
	if (!status && gpu)
		qrt_tensor_set_gpu(*tensor, gpu, &gpu->memory);
	return status;
}
