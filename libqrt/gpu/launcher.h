/* SPDX-License-Identifier: MIT */
/* All that differs between CUDA and OpenCL. */
#ifndef QRT_GPU_LAUNCHER_H
#define QRT_GPU_LAUNCHER_H

#include "gpu/gpu.h"
#include "gpu/programs.h"

#define QRT_MAX_GPUS 32 /* for each launcher */
#define QRT_VENDOR_AMD 0x1002

/* A GPU lasts as long as the process. */
struct qrt_gpu {
	const struct qrt_launcher *launcher;
	struct qrt_gpu_info info;
	bool has_doubles, multiplies_bf16;
	void *state; /* the launcher's */
	unsigned int generation; /* of the process that started it, or 0 */

	struct qrt_foreign_memory memory;
	_Atomic uint64_t settled; /* the value of memory.returns when all work last ended */
	struct qrt_pool pool, pinned_pool;

	pthread_mutex_t lock; /* guards those below, and a launcher's calls that queue work */
	void *programs[QRT_PROGRAMS][QRT_VARIANTS];
	void *kernels[QRT_KERNELS][QRT_VARIANTS];
};

struct qrt_launcher {
	const char *name;

	/* Loads the driver, and describes its devices. Fails if there are none. */
	enum qrt_status (*list)(struct qrt_gpu gpus[QRT_MAX_GPUS], size_t *count);
	enum qrt_status (*start)(struct qrt_gpu *gpu);
	/* If these are set, each call below is made between them. */
	enum qrt_status (*enter)(struct qrt_gpu *gpu);
	void (*leave)(struct qrt_gpu *gpu);

	/* Pinned memory is the host's. The addresses of the GPU's own are used by nothing else. */
	enum qrt_status (*alloc)(struct qrt_gpu *gpu, size_t size, bool pinned, void **data);
	void (*free)(struct qrt_gpu *gpu, void *data, bool pinned);
	/* Both end when the bytes have arrived. Sending does not wait for queued work. */
	enum qrt_status (*send)(struct qrt_gpu *gpu, void *dst, const void *src, size_t size);
	enum qrt_status (*receive)(struct qrt_gpu *gpu, void *dst, const void *src, size_t size);
	/* Waits for our work, or also for that of the process's other libraries. */
	enum qrt_status (*wait)(struct qrt_gpu *gpu, bool for_all);

	enum qrt_status (*compile)(struct qrt_gpu *gpu, const char *source, void **program);
	enum qrt_status (*find)(void *program, const char *name, void **kernel);
	/* These three only queue their work. */
	enum qrt_status (*zero)(struct qrt_gpu *gpu, void *data, size_t size);
	enum qrt_status (*launch)(struct qrt_gpu *gpu, void *kernel,
				  const struct qrt_launch *launch);
	enum qrt_status (*gemm)(struct qrt_gpu *gpu, const struct qrt_gemm *gemm);
	/* Optional. Dense matrices that start a new tensor must always be taken. */
	bool (*gemm_takes)(const struct qrt_gpu_matrices *m, size_t count, size_t rows,
			   size_t cols);
};

extern const struct qrt_launcher qrt_cuda_launcher, qrt_opencl_launcher;

enum qrt_status qrt_gpu_enter(struct qrt_gpu *gpu);
enum qrt_status qrt_gpu_leave(struct qrt_gpu *gpu, enum qrt_status status);

/* Gives the status of one of the launcher's functions. */
#define qrt_gpu_call(gpu, function, ...) \
	(qrt_gpu_enter(gpu) ?: qrt_gpu_leave(gpu, (gpu)->launcher->function(gpu, __VA_ARGS__)))

/* memory.c */
void qrt_gpu_init_pools(struct qrt_gpu *gpu);

/* nvrtc.c. Gives code for a GPU such as sm_90, which the caller frees. */
enum qrt_status qrt_nvrtc_compile(const char *source, int driver_major, int sm, char **code);

/* library.c: a library's functions, as a struct of pointers and a list of their names. */
#define QRT_FUNCTION_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
#define QRT_FUNCTION_NAME(result, name, ...) #name,

/* Fills in @pointers from the library @file. @names ends with NULL. */
enum qrt_status qrt_library_load(const char *file, const char *const names[], void *pointers);

/* The same for a library of the CUDA toolkit, in the newest version that the driver can serve. */
enum qrt_status qrt_toolkit_load(const char *stem, int driver_major, const char *const names[],
				 void *pointers);

#endif /* QRT_GPU_LAUNCHER_H */
