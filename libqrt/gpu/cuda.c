// SPDX-License-Identifier: MIT
/*
 * The CUDA launcher. It has been compiled, and has never run on a GPU.
 *
 * It works in each device's primary context and on the legacy default stream, as PyTorch and CuPy
 * do unless they are told otherwise. Uploads have a stream of their own.
 */
#include <stdlib.h>

#include "core/dlpack.h"
#include "core/error.h"
#include "gpu/cuda_api.h"
#include "gpu/launcher.h"

#define VENDOR_NVIDIA 0x10de

static struct {
	CUDA_FUNCTIONS(QRT_FUNCTION_POINTER)
} cuda;

static int driver_major;

static struct device {
	int handle, sm;
	struct CUctx_st *context;
	struct CUstream_st *uploads;
	struct cublasContext *blas;
	struct {
		CUBLAS_FUNCTIONS(QRT_FUNCTION_POINTER)
	} cublas;
} devices[QRT_MAX_GPUS];

static enum qrt_status check(unsigned int error, const char *function)
{
	const char *text = NULL;

	if (!error)
		return QRT_OK;
	cuda.cuGetErrorString(error, &text);
	return qrt_fail(error == MY_CUDA_ERROR_OUT_OF_MEMORY ? QRT_ERR_MEMORY : QRT_ERR_DEVICE,
			"CUDA's %s failed: %s (%u)", function, text ?: "unknown error", error);
}

#define CALL(function, ...) check(cuda.function(__VA_ARGS__), #function)

static enum qrt_status describe(struct qrt_gpu *gpu, int index)
{
	struct device *d = &devices[index];
	int major = 0, minor = 0;
	size_t memory = 0;

	if (CALL(cuDeviceGet, &d->handle, index) ||
	    CALL(cuDeviceGetName, gpu->info.model, QRT_NAME_SIZE - 1, d->handle) ||
	    CALL(cuDeviceTotalMem_v2, &memory, d->handle) ||
	    CALL(cuDeviceGetAttribute, &major, MY_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
		 d->handle) ||
	    CALL(cuDeviceGetAttribute, &minor, MY_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
		 d->handle))
		return QRT_ERR_DEVICE;
	d->sm = 10 * major + minor;
	gpu->state = d;
	gpu->info.vendor = VENDOR_NVIDIA;
	gpu->has_doubles = true;
	gpu->multiplies_bf16 = major >= 8;
	gpu->info.memory = memory;
	gpu->info.largest_tensor = memory;
	gpu->memory.device_type = DL_DEVICE_CUDA;
	gpu->memory.device_id = index;
	return QRT_OK;
}

static enum qrt_status cuda_list(struct qrt_gpu gpus[QRT_MAX_GPUS], size_t *count)
{
	static const char *const names[] = { CUDA_FUNCTIONS(QRT_FUNCTION_NAME) NULL };
	int found = 0, version = 0;

	if (qrt_library_load("libcuda.so.1", names, &cuda))
		return qrt_fail(QRT_ERR_NO_DEVICE, "CUDA needs NVIDIA's driver (%s)",
				qrt_error_message());
	if (CALL(cuInit, 0) || CALL(cuDriverGetVersion, &version) || CALL(cuDeviceGetCount, &found))
		return QRT_ERR_NO_DEVICE;
	driver_major = version / 1000;
	*count = MIN(found, QRT_MAX_GPUS);
	for (size_t i = 0; i < *count; i++)
		if (describe(&gpus[i], (int)i))
			return QRT_ERR_DEVICE;
	return found ? QRT_OK : qrt_fail(QRT_ERR_NO_DEVICE, "NVIDIA's driver finds no GPU");
}

static enum qrt_status cuda_enter(struct qrt_gpu *gpu)
{
	return CALL(cuCtxPushCurrent_v2, ((struct device *)gpu->state)->context);
}

static void cuda_leave(struct qrt_gpu *gpu __attribute__((unused)))
{
	struct CUctx_st *ours;

	cuda.cuCtxPopCurrent_v2(&ours);
}

static enum qrt_status cuda_start(struct qrt_gpu *gpu)
{
	struct device *d = gpu->state;
	enum qrt_status status = CALL(cuDevicePrimaryCtxRetain, &d->context, d->handle);

	if (!status)
		status = cuda_enter(gpu);
	if (status)
		return status;
	return qrt_gpu_leave(gpu, CALL(cuStreamCreate, &d->uploads, MY_CU_STREAM_NON_BLOCKING));
}

static enum qrt_status cuda_alloc(struct qrt_gpu *gpu, size_t size, bool pinned, void **data)
{
	unsigned long long address = 0;
	enum qrt_status status = pinned ? CALL(cuMemAllocHost_v2, data, size) :
					  CALL(cuMemAlloc_v2, &address, size);

	if (status)
		return qrt_fail(status, "cannot allocate %zu bytes for %s: %s", size,
				gpu->info.name, qrt_error_message());
	if (!pinned)
		*data = (void *)(uintptr_t)address;
	return QRT_OK;
}

static void cuda_free(struct qrt_gpu *gpu __attribute__((unused)), void *data, bool pinned)
{
	if (pinned)
		cuda.cuMemFreeHost(data);
	else
		cuda.cuMemFree_v2((uintptr_t)data);
}

static enum qrt_status cuda_send(struct qrt_gpu *gpu, void *dst, const void *src, size_t size)
{
	struct CUstream_st *stream = ((struct device *)gpu->state)->uploads;

	return CALL(cuMemcpyHtoDAsync_v2, (uintptr_t)dst, src, size, stream) ?:
		       CALL(cuStreamSynchronize, stream);
}

static enum qrt_status cuda_receive(struct qrt_gpu *gpu __attribute__((unused)), void *dst,
				    const void *src, size_t size)
{
	return CALL(cuMemcpyDtoH_v2, dst, (uintptr_t)src, size);
}

static enum qrt_status cuda_wait(struct qrt_gpu *gpu __attribute__((unused)), bool for_all)
{
	return for_all ? CALL(cuCtxSynchronize) : CALL(cuStreamSynchronize, NULL);
}

static enum qrt_status cuda_compile(struct qrt_gpu *gpu, const char *source, void **program)
{
	const struct device *d = gpu->state;
	struct CUmod_st *module = NULL;
	char *code;
	enum qrt_status status = qrt_nvrtc_compile(source, driver_major, d->sm, &code);

	if (!status)
		status = CALL(cuModuleLoadData, &module, code);
	free(code);
	*program = status ? NULL : module;
	return status;
}

static enum qrt_status cuda_find(void *program, const char *name, void **kernel)
{
	struct CUfunc_st *function = NULL;
	enum qrt_status status = CALL(cuModuleGetFunction, &function, program, name);

	*kernel = status ? NULL : function;
	return status;
}

static enum qrt_status cuda_zero(struct qrt_gpu *gpu __attribute__((unused)), void *data,
				 size_t size)
{
	return CALL(cuMemsetD8Async, (uintptr_t)data, 0, size, NULL);
}

static enum qrt_status cuda_launch(struct qrt_gpu *gpu __attribute__((unused)), void *kernel,
				   const struct qrt_launch *launch)
{
	struct gpu_offsets offsets = { 0 };
	void *args[GPU_BUFFERS + 2] = { [GPU_BUFFERS] = &offsets, (void *)launch->params };

	for (int n = 0; n < GPU_BUFFERS; n++)
		args[n] = (void *)&launch->buffers[n];
	return CALL(cuLaunchKernel, kernel, howmany(launch->threads, GPU_GROUP), 1, 1, GPU_GROUP, 1,
		    1, 0, NULL, args, NULL);
}

static enum qrt_status check_blas(const struct device *d, unsigned int error)
{
	if (!error)
		return QRT_OK;
	return qrt_fail(error == MY_CUBLAS_STATUS_ALLOC_FAILED ? QRT_ERR_MEMORY : QRT_ERR_DEVICE,
			"cuBLAS failed: %s", d->cublas.cublasGetStatusString(error));
}

static enum qrt_status start_blas(struct device *d)
{
	static const char *const names[] = { CUBLAS_FUNCTIONS(QRT_FUNCTION_NAME) NULL };
	enum qrt_status status = qrt_toolkit_load("cublas", driver_major, names, &d->cublas);
	struct cublasContext *blas = NULL;

	if (!status)
		status = check_blas(d, d->cublas.cublasCreate_v2(&blas));
	d->blas = status ? NULL : blas;
	return status;
}

static unsigned int operation(const struct qrt_gpu_matrices *m)
{
	return m->conjugate ? MY_CUBLAS_OP_C : m->transposed ? MY_CUBLAS_OP_T : MY_CUBLAS_OP_N;
}

/* cuBLAS is column-major, so it computes the transpose: b' @ a'. */
static enum qrt_status cuda_gemm(struct qrt_gpu *gpu, const struct qrt_gemm *g)
{
	static const _Alignas(16) double zero[2], wide_one[2] = { 1, 0 };
	static const _Alignas(16) float one[2] = { 1, 0 };
	bool wide = g->dtype == QRT_FLOAT64 || g->dtype == QRT_COMPLEX128;
	unsigned int result = qrt_dtype_is_complex(g->dtype) ?
				      (wide ? MY_CUDA_C_64F : MY_CUDA_C_32F) :
				      (wide ? MY_CUDA_R_64F : MY_CUDA_R_32F);
	unsigned int factor = g->dtype == QRT_BFLOAT16 ? MY_CUDA_R_16BF : result, error;
	struct device *d = gpu->state;
	enum qrt_status status = d->blas ? QRT_OK : start_blas(d);

	if (status)
		return status;
	error = d->cublas.cublasGemmStridedBatchedEx(
		d->blas, operation(&g->b), operation(&g->a), g->cols, g->rows, g->depth,
		wide ? (const void *)wide_one : one, g->b.data, factor, g->b.stride,
		g->b.batch_stride, g->a.data, factor, g->a.stride, g->a.batch_stride, zero,
		g->out.data, result, g->out.stride, g->out.batch_stride, g->batch,
		wide ? MY_CUBLAS_COMPUTE_64F : MY_CUBLAS_COMPUTE_32F, MY_CUBLAS_GEMM_DEFAULT);
	return check_blas(d, error);
}

const struct qrt_launcher qrt_cuda_launcher = {
	.name = "cuda",
	.list = cuda_list,
	.start = cuda_start,
	.enter = cuda_enter,
	.leave = cuda_leave,
	.alloc = cuda_alloc,
	.free = cuda_free,
	.send = cuda_send,
	.receive = cuda_receive,
	.wait = cuda_wait,
	.compile = cuda_compile,
	.find = cuda_find,
	.zero = cuda_zero,
	.launch = cuda_launch,
	.gemm = cuda_gemm,
};
