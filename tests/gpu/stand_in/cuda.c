// SPDX-License-Identifier: MIT
/*
 * Stands in for CUDA's driver, NVRTC and cuBLAS, so that the launcher and the DLPack exchange are
 * exercised with no GPU. Kernels run as OpenCL on PoCL. It shows that we keep the rules that are
 * written down here, and nothing about how NVIDIA's libraries behave.
 */
#define CL_TARGET_OPENCL_VERSION 200

#include <CL/cl.h>
#include <complex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/cuda_api.h"
#include "gpu/kernels/params.h"
#include "kernels/bf16.h"

#define INVALID_VALUE 1
#define INVALID_CONTEXT 201
#define NEEDS_CONTEXT(status) (pushed ? (unsigned int)(status) : INVALID_CONTEXT)
#define DECLARE(result, name, ...) result name(__VA_ARGS__);

CUDA_FUNCTIONS(DECLARE)
NVRTC_FUNCTIONS(DECLARE)
CUBLAS_FUNCTIONS(DECLARE)

/* Tests read this. */
atomic_int context_synchronisations;

static _Thread_local int pushed;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

unsigned int cuInit(unsigned int flags)
{
	cl_platform_id platforms[16];
	cl_uint count = 0;

	clGetPlatformIDs(16, platforms, &count);
	for (cl_uint i = 0; i < count && i < 16 && !device; i++)
		clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
	return !queue;
}

/* Functions that only store an answer. */
#define ANSWERS(result, name, answer, ...) \
	result name(__VA_ARGS__)           \
	{                                  \
		answer;                    \
		return 0;                  \
	}

ANSWERS(unsigned int, cuDriverGetVersion, *version = 12000, int *version)
ANSWERS(unsigned int, cuGetErrorString, *text = "refused", unsigned int error, const char **text)
ANSWERS(unsigned int, cuDeviceGetCount, *count = 1, int *count)
ANSWERS(unsigned int, cuDeviceGet, *handle = index, int *handle, int index)
ANSWERS(unsigned int, cuDeviceGetName, snprintf(name, size, "a stand-in"), char *name, int size,
	int handle)
ANSWERS(unsigned int, cuDeviceGetAttribute, *value = 9, int *value, unsigned int what, int handle)
ANSWERS(unsigned int, cuDeviceTotalMem_v2, *size = 1 << 30, size_t *size, int handle)
ANSWERS(unsigned int, cuDevicePrimaryCtxRetain, *made = (void *)context, struct CUctx_st **made,
	int handle)
ANSWERS(unsigned int, cuCtxPushCurrent_v2, pushed += given == (void *)context,
	struct CUctx_st *given)
ANSWERS(unsigned int, cuCtxPopCurrent_v2, pushed--, struct CUctx_st **popped)
ANSWERS(unsigned int, cuStreamCreate, *stream = (void *)&queue, struct CUstream_st **stream,
	unsigned int flags)
ANSWERS(unsigned int, cuMemAllocHost_v2, *data = malloc(size), void **data, size_t size)
ANSWERS(unsigned int, cuMemFreeHost, free(data), void *data)
ANSWERS(unsigned int, cuMemFree_v2, clSVMFree(context, (void *)data), unsigned long long data)
ANSWERS(unsigned int, cublasCreate_v2, *blas = (void *)context, struct cublasContext **blas)
ANSWERS(const char *, cublasGetStatusString, return "refused", unsigned int error)

ANSWERS(unsigned int, nvrtcVersion, (*major = 12, *minor = 0), int *major, int *minor)

/* A program and its code are both just the source. */
ANSWERS(unsigned int, nvrtcCreateProgram, *program = (void *)source, struct _nvrtcProgram **program,
	const char *source, const char *name, int count, const char *const *headers,
	const char *const *names)
ANSWERS(unsigned int, nvrtcDestroyProgram, *program = NULL, struct _nvrtcProgram **program)
ANSWERS(unsigned int, nvrtcCompileProgram, (void)0, struct _nvrtcProgram *program, int count,
	const char *const *options)
ANSWERS(unsigned int, nvrtcGetCUBINSize, *size = strlen((char *)program) + 1,
	struct _nvrtcProgram *program, size_t *size)
ANSWERS(unsigned int, nvrtcGetCUBIN, memcpy(code, program, strlen((char *)program) + 1),
	struct _nvrtcProgram *program, char *code)
ANSWERS(const char *, nvrtcGetErrorString, return "refused", unsigned int error)

#define SAME_AS(other) __attribute__((alias(#other)))
SAME_AS(nvrtcGetCUBINSize) __typeof__(nvrtcGetPTXSize) nvrtcGetPTXSize, nvrtcGetProgramLogSize;
SAME_AS(nvrtcGetCUBIN) __typeof__(nvrtcGetPTX) nvrtcGetPTX, nvrtcGetProgramLog;

unsigned int cuCtxSynchronize(void)
{
	context_synchronisations++;
	return NEEDS_CONTEXT(clFinish(queue));
}

unsigned int cuStreamSynchronize(struct CUstream_st *stream)
{
	return NEEDS_CONTEXT(stream ? 0 : clFinish(queue));
}

unsigned int cuMemAlloc_v2(unsigned long long *data, size_t size)
{
	*data = (uintptr_t)clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
	return NEEDS_CONTEXT(*data ? 0 : MY_CUDA_ERROR_OUT_OF_MEMORY);
}

unsigned int cuMemcpyHtoDAsync_v2(unsigned long long dst, const void *src, size_t size,
				  struct CUstream_st *stream)
{
	memcpy((void *)dst, src, size);
	return NEEDS_CONTEXT(0);
}

unsigned int cuMemcpyDtoH_v2(void *dst, unsigned long long src, size_t size)
{
	clFinish(queue);
	memcpy(dst, (void *)src, size);
	return NEEDS_CONTEXT(0);
}

unsigned int cuMemsetD8Async(unsigned long long dst, unsigned char byte, size_t size,
			     struct CUstream_st *stream)
{
	clFinish(queue);
	memset((void *)dst, byte, size);
	return NEEDS_CONTEXT(0);
}

unsigned int cuModuleLoadData(struct CUmod_st **module, const void *source)
{
	cl_program program =
		clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);

	*module = (void *)program;
	return NEEDS_CONTEXT(clBuildProgram(program, 1, &device, "-w", NULL, NULL));
}

unsigned int cuModuleGetFunction(struct CUfunc_st **function, struct CUmod_st *module,
				 const char *name)
{
	*function = (void *)clCreateKernel((cl_program)module, name, NULL);
	return NEEDS_CONTEXT(!*function);
}

unsigned int cuLaunchKernel(struct CUfunc_st *function, unsigned int groups, unsigned int groups_y,
			    unsigned int groups_z, unsigned int lanes, unsigned int lanes_y,
			    unsigned int lanes_z, unsigned int shared, struct CUstream_st *stream,
			    void **args, void **extra)
{
	size_t group = lanes, threads = group * groups;
	cl_kernel kernel = (cl_kernel)function;
	int error = !groups || groups_y * groups_z * lanes_y * lanes_z != 1;
	char name[32] = "";

	clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof(name), name, NULL);
	for (int n = 0; n < GPU_BUFFERS; n++)
		error |= clSetKernelArgSVMPointer(kernel, n, *(void **)args[n]);
	error |= clSetKernelArg(kernel, GPU_BUFFERS, sizeof(struct gpu_offsets), args[GPU_BUFFERS]);
	error |= clSetKernelArg(kernel, GPU_BUFFERS + 1,
				strstr("move gather combine", name) ? sizeof(struct gpu_walk) :
								      sizeof(struct gpu_rows),
				args[GPU_BUFFERS + 1]);
	return NEEDS_CONTEXT(error ?:
				     clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &threads,
							    &group, 0, NULL, NULL));
}

static double complex get(const void *data, unsigned int type, long long at)
{
	switch (type) {
	case MY_CUDA_R_16BF:
		return bf16_to_f32(((const uint16_t *)data)[at]);
	case MY_CUDA_R_32F:
		return ((const float *)data)[at];
	case MY_CUDA_R_64F:
		return ((const double *)data)[at];
	case MY_CUDA_C_32F:
		return ((const float complex *)data)[at];
	default:
		return ((const double complex *)data)[at];
	}
}

static void set(void *data, unsigned int type, long long at, double complex value)
{
	if (type == MY_CUDA_R_32F)
		((float *)data)[at] = (float)creal(value);
	else if (type == MY_CUDA_R_64F)
		((double *)data)[at] = creal(value);
	else if (type == MY_CUDA_C_32F)
		((float complex *)data)[at] = (float complex)value;
	else
		((double complex *)data)[at] = value;
}

/* Element [@row][@col] of a column-major matrix, after the operation @op. */
static double complex entry(const void *data, unsigned int type, unsigned int op, long long first,
			    long long stride, int row, int col)
{
	double complex value =
		get(data, type,
		    first + (op == MY_CUBLAS_OP_N ? row + col * stride : col + row * stride));

	return op == MY_CUBLAS_OP_C ? conj(value) : value;
}

unsigned int cublasGemmStridedBatchedEx(struct cublasContext *blas, unsigned int op_a,
					unsigned int op_b, int m, int n, int k, const void *alpha,
					const void *a, unsigned int type_a, int lda,
					long long next_a, const void *b, unsigned int type_b,
					int ldb, long long next_b, const void *beta, void *c,
					unsigned int type_c, int ldc, long long next_c, int count,
					unsigned int compute, int algorithm)
{
	bool wide = type_c == MY_CUDA_R_64F || type_c == MY_CUDA_C_64F;

	if (lda < (op_a == MY_CUBLAS_OP_N ? m : k) || ldb < (op_b == MY_CUBLAS_OP_N ? k : n) ||
	    ldc < m || type_a != type_b ||
	    type_c != (type_a == MY_CUDA_R_16BF ? MY_CUDA_R_32F : type_a) ||
	    compute != (wide ? MY_CUBLAS_COMPUTE_64F : MY_CUBLAS_COMPUTE_32F) ||
	    get(beta, type_c, 0) != 0)
		return INVALID_VALUE;
	clFinish(queue);
	for (long long i = 0; i < (long long)count * m * n; i++) {
		long long batch = i / m / n;
		int row = (int)(i % m), col = (int)(i / m % n);
		double complex sum = 0;

		for (int j = 0; j < k; j++)
			sum += entry(a, type_a, op_a, batch * next_a, lda, row, j) *
			       entry(b, type_b, op_b, batch * next_b, ldb, j, col);
		set(c, type_c, batch * next_c + row + (long long)col * ldc,
		    get(alpha, type_c, 0) * sum);
	}
	return NEEDS_CONTEXT(0);
}
