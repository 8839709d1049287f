/* SPDX-License-Identifier: MIT */
/*
 * GPUs, as the operations see them. Work is queued in order, and an operation calls
 * qrt_gpu_finish() before it releases any tensor that the work uses.
 */
#ifndef QRT_GPU_GPU_H
#define QRT_GPU_GPU_H

#include <qrt/gpu.h>

#include "core/axes.h"
#include "core/tensor.h"
#include "gpu/kernels/params.h"

struct qrt_gpu;

/* gpu.c. Leaves *@gpu NULL if @name is not of the form that GPUs' names have. */
enum qrt_status qrt_gpu_open(const char *name, struct qrt_gpu **gpu);
bool qrt_is_gpu_name(const char *name);
const char *qrt_gpu_name(const struct qrt_gpu *gpu);
enum qrt_status qrt_gpu_require_doubles(const struct qrt_gpu *gpu, const char *what);

/* Waits for the work that is queued. Gives @status if that is a failure already. */
enum qrt_status qrt_gpu_finish(struct qrt_gpu *gpu, enum qrt_status status);

enum qrt_kernel {
	QRT_KERNEL_MEASURE,
	QRT_KERNEL_SCALE,
	QRT_KERNEL_PREPARE,
	QRT_KERNEL_EXPAND,
	QRT_KERNEL_ENTANGLE,
	QRT_KERNEL_TRANSFORM,
	QRT_KERNEL_MOVE,
	QRT_KERNEL_GATHER,
	QRT_KERNEL_COMBINE,
	QRT_KERNELS
};

struct qrt_launch {
	enum qrt_kernel kernel;
	enum qrt_dtype dtype; /* that it computes in: float32, float64, complex64 or complex128 */
	size_t threads;
	void *buffers[GPU_BUFFERS];
	const void *params;
	size_t params_size;
};

enum qrt_status qrt_gpu_launch(struct qrt_gpu *gpu, const struct qrt_launch *launch);
enum qrt_status qrt_gpu_zero(struct qrt_gpu *gpu, const struct qrt_tensor *dense);

/* A batch of row-major matrices, or of their transposes. Only a transpose may be conjugated. */
struct qrt_gpu_matrices {
	void *data;
	int stride;
	int64_t batch_stride;
	bool transposed, conjugate;
};

/* out = a @ b. With factors of bfloat16, out is float32. */
struct qrt_gemm {
	enum qrt_dtype dtype;
	int batch, rows, cols, depth;
	struct qrt_gpu_matrices a, b, out;
};

enum qrt_status qrt_gpu_gemm(struct qrt_gpu *gpu, const struct qrt_gemm *gemm);
/* Whether its BLAS takes @m, whose @count matrices are stored as @rows by @cols. */
bool qrt_gpu_gemm_takes(const struct qrt_gpu *gpu, const struct qrt_gpu_matrices *m, size_t count,
			size_t rows, size_t cols);
bool qrt_gpu_multiplies_bf16(const struct qrt_gpu *gpu);

/* memory.c. In these, a NULL @gpu is the host. */
enum qrt_status qrt_gpu_check_size(const struct qrt_gpu *gpu, enum qrt_dtype dtype, size_t rank,
				   const int64_t *shape);
enum qrt_status qrt_gpu_alloc(struct qrt_gpu *gpu, enum qrt_dtype dtype, size_t rank,
			      const int64_t *shape, struct qrt_tensor **tensor);
/* A reference to @tensor if it is there already, or else a copy, which need not be dense. */
enum qrt_status qrt_gpu_bring(struct qrt_gpu *gpu, const struct qrt_tensor *tensor,
			      struct qrt_tensor **brought);
/* The bytes of that copy. */
size_t qrt_gpu_copy_size(const struct qrt_tensor *tensor);
/* A copy of a host tensor in pinned host memory, which the GPU reads while the CPU goes on. */
enum qrt_status qrt_gpu_pin(struct qrt_gpu *gpu, const struct qrt_tensor *tensor,
			    struct qrt_tensor **pinned);
/* A dense copy of a tensor that is on a GPU. */
enum qrt_status qrt_gpu_copy(const struct qrt_tensor *tensor, struct qrt_tensor **dense);
/* A reference to @tensor if it is dense, or else a dense copy on its GPU or on the host. */
enum qrt_status qrt_gpu_densify(const struct qrt_tensor *tensor, struct qrt_tensor **dense);
/*
 * The `out` convention, for a @result that may be anywhere: it is copied into *@out, or else
 * becomes *@out in @home's memory. *@out must have passed qrt_result_check().
 */
enum qrt_status qrt_gpu_deliver(const struct qrt_tensor *result, struct qrt_gpu *home,
				struct qrt_tensor **out);
/* Frees the memory that is kept for reuse. */
void qrt_gpu_trim(struct qrt_gpu *gpu);

/* import.c. DLPack 0.x, as qrt_gpu_from_dlpack() takes the later versions. */
enum qrt_status qrt_gpu_from_dlpack_unversioned(struct DLManagedTensor *managed,
						struct qrt_tensor **tensor);

/* walk.c: the launch of a kernel that takes struct gpu_walk, over any number of axes. */
#define QRT_GPU_WALK_AXES (2 * QRT_MAX_RANK)

struct qrt_gpu_walk {
	enum qrt_kernel kernel;
	enum qrt_dtype dtype;
	struct gpu_walk params; /* but for its axes */
	char *data[GPU_BUFFERS];
	int64_t size[GPU_BUFFERS]; /* of an element */
	size_t rank;
	int64_t extent[QRT_GPU_WALK_AXES], stride[GPU_BUFFERS][QRT_GPU_WALK_AXES];
};

/*
 * Adds an index that is slower than those before, as each buffer runs through it. A buffer with
 * NULL stays in place. It always adds at least one axis, even of extent 1.
 */
void qrt_gpu_walk_add(struct qrt_gpu_walk *walk, const struct qrt_axes *const axes[GPU_BUFFERS]);
enum qrt_status qrt_gpu_walk_run(struct qrt_gpu *gpu, const struct qrt_gpu_walk *walk);

#endif /* QRT_GPU_GPU_H */
