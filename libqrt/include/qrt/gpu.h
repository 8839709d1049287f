/* SPDX-License-Identifier: MIT */
/*
 * GPUs, which run the encodings, the loader, products and contractions. See docs/gpu.md.
 *
 * qrt_context_open() takes their names: "cuda0" and so on through NVIDIA's driver, and "opencl0"
 * and so on through OpenCL. "amd0" is another name for the first of AMD's GPUs in OpenCL. The
 * drivers are loaded on first use, and cannot be used after that in the child of a fork.
 *
 * A tensor may be in a GPU's memory. Its address is then not one that the CPU can read, and
 * operations other than those above refuse it. Every call ends only when its results are complete.
 */
#ifndef QRT_GPU_H
#define QRT_GPU_H

#include <qrt/context.h>
#include <qrt/dlpack.h>

struct qrt_gpu_info {
	size_t size;
	uint64_t vendor; /* the maker's PCI ID, or 0 for a CPU that OpenCL offers */
	uint64_t memory; /* in bytes */
	uint64_t largest_tensor; /* the same */
	char name[QRT_NAME_SIZE]; /* such as "cuda0" */
	char model[QRT_NAME_SIZE];
};

/*
 * Fills in @info for the GPU at @index. CUDA's come first. Past the last, and so on a machine with
 * no driver, the status is QRT_ERR_NO_DEVICE.
 */
QRT_API enum qrt_status qrt_gpu_get_info(size_t index, struct qrt_gpu_info *info);

/* Returns the name of the GPU whose memory a tensor is in. For any other tensor it returns NULL. */
QRT_API const char *qrt_tensor_get_gpu(const struct qrt_tensor *tensor);

/*
 * Gives a tensor's elements in the memory of @context's GPU. If @context is NULL or no GPU, that is
 * host memory. *@moved is a copy, or another reference to @tensor if that is there already.
 */
QRT_API enum qrt_status qrt_tensor_move(struct qrt_context *context,
					const struct qrt_tensor *tensor, struct qrt_tensor **moved);

/*
 * Creates a tensor as qrt_tensor_from_dlpack() does, but also over CUDA memory. Work that writes it
 * must have ended, or be ordered before CUDA's legacy default stream. qrt_tensor_to_dlpack() gives
 * CUDA tensors back, ready for any stream.
 */
QRT_API enum qrt_status qrt_gpu_from_dlpack(struct DLManagedTensorVersioned *managed,
					    struct qrt_tensor **tensor);

#endif /* QRT_GPU_H */
