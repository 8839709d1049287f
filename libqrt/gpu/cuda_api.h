/* SPDX-License-Identifier: MIT */
/*
 * What we use of CUDA's driver, NVRTC and cuBLAS, so that building needs none of their headers.
 * tests/gpu/declarations.c compares it with them. An enum is an unsigned int here.
 */
#ifndef QRT_GPU_CUDA_API_H
#define QRT_GPU_CUDA_API_H

#include <stddef.h>

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;
struct _nvrtcProgram;
struct cublasContext;

/* clang-format off */
#define CUDA_FUNCTIONS(F)                                                                         \
	F(unsigned int, cuInit, unsigned int)                                                     \
	F(unsigned int, cuDriverGetVersion, int *)                                                \
	F(unsigned int, cuGetErrorString, unsigned int, const char **)                            \
	F(unsigned int, cuDeviceGetCount, int *)                                                  \
	F(unsigned int, cuDeviceGet, int *, int)                                                  \
	F(unsigned int, cuDeviceGetName, char *, int, int)                                        \
	F(unsigned int, cuDeviceGetAttribute, int *, unsigned int, int)                           \
	F(unsigned int, cuDeviceTotalMem_v2, size_t *, int)                                       \
	F(unsigned int, cuDevicePrimaryCtxRetain, struct CUctx_st **, int)                        \
	F(unsigned int, cuCtxPushCurrent_v2, struct CUctx_st *)                                   \
	F(unsigned int, cuCtxPopCurrent_v2, struct CUctx_st **)                                   \
	F(unsigned int, cuCtxSynchronize, void)                                                   \
	F(unsigned int, cuStreamCreate, struct CUstream_st **, unsigned int)                      \
	F(unsigned int, cuStreamSynchronize, struct CUstream_st *)                                \
	F(unsigned int, cuMemAlloc_v2, unsigned long long *, size_t)                              \
	F(unsigned int, cuMemFree_v2, unsigned long long)                                         \
	F(unsigned int, cuMemAllocHost_v2, void **, size_t)                                       \
	F(unsigned int, cuMemFreeHost, void *)                                                    \
	F(unsigned int, cuMemcpyHtoDAsync_v2, unsigned long long, const void *, size_t,           \
	  struct CUstream_st *)                                                                   \
	F(unsigned int, cuMemcpyDtoH_v2, void *, unsigned long long, size_t)                      \
	F(unsigned int, cuMemsetD8Async, unsigned long long, unsigned char, size_t,               \
	  struct CUstream_st *)                                                                   \
	F(unsigned int, cuModuleLoadData, struct CUmod_st **, const void *)                       \
	F(unsigned int, cuModuleGetFunction, struct CUfunc_st **, struct CUmod_st *,              \
	  const char *)                                                                           \
	F(unsigned int, cuLaunchKernel, struct CUfunc_st *, unsigned int, unsigned int,           \
	  unsigned int, unsigned int, unsigned int, unsigned int, unsigned int,                   \
	  struct CUstream_st *, void **, void **)

#define NVRTC_FUNCTIONS(F)                                                                        \
	F(unsigned int, nvrtcVersion, int *, int *)                                               \
	F(const char *, nvrtcGetErrorString, unsigned int)                                        \
	F(unsigned int, nvrtcCreateProgram, struct _nvrtcProgram **, const char *, const char *,  \
	  int, const char *const *, const char *const *)                                          \
	F(unsigned int, nvrtcDestroyProgram, struct _nvrtcProgram **)                             \
	F(unsigned int, nvrtcCompileProgram, struct _nvrtcProgram *, int, const char *const *)    \
	F(unsigned int, nvrtcGetProgramLogSize, struct _nvrtcProgram *, size_t *)                 \
	F(unsigned int, nvrtcGetProgramLog, struct _nvrtcProgram *, char *)                       \
	F(unsigned int, nvrtcGetCUBINSize, struct _nvrtcProgram *, size_t *)                      \
	F(unsigned int, nvrtcGetCUBIN, struct _nvrtcProgram *, char *)                            \
	F(unsigned int, nvrtcGetPTXSize, struct _nvrtcProgram *, size_t *)                        \
	F(unsigned int, nvrtcGetPTX, struct _nvrtcProgram *, char *)

#define CUBLAS_FUNCTIONS(F)                                                                       \
	F(const char *, cublasGetStatusString, unsigned int)                                      \
	F(unsigned int, cublasCreate_v2, struct cublasContext **)                                 \
	F(unsigned int, cublasGemmStridedBatchedEx, struct cublasContext *, unsigned int,         \
	  unsigned int, int, int, int, const void *, const void *, unsigned int, int, long long,  \
	  const void *, unsigned int, int, long long, const void *, void *, unsigned int, int,    \
	  long long, int, unsigned int, int)

/* Each becomes a constant of ours, with MY_ before its name. */
#define CUDA_CONSTANTS(C)                                   \
	C(CUDA_ERROR_OUT_OF_MEMORY, 2)                      \
	C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
	C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
	C(CU_STREAM_NON_BLOCKING, 1)                        \
	C(NVRTC_ERROR_INVALID_OPTION, 5)                    \
	C(CUDA_R_32F, 0)                                    \
	C(CUDA_R_64F, 1)                                    \
	C(CUDA_C_32F, 4)                                    \
	C(CUDA_C_64F, 5)                                    \
	C(CUDA_R_16BF, 14)                                  \
	C(CUBLAS_STATUS_ALLOC_FAILED, 3)                    \
	C(CUBLAS_OP_N, 0)                                   \
	C(CUBLAS_OP_T, 1)                                   \
	C(CUBLAS_OP_C, 2)                                   \
	C(CUBLAS_COMPUTE_32F, 68)                           \
	C(CUBLAS_COMPUTE_64F, 70)                           \
	C(CUBLAS_GEMM_DEFAULT, -1)
/* clang-format on */

#define CUDA_CONSTANT(name, value) MY_##name = (value),
enum {
	CUDA_CONSTANTS(CUDA_CONSTANT)
};

#endif /* QRT_GPU_CUDA_API_H */
