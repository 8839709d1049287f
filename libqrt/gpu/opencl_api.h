/* SPDX-License-Identifier: MIT */
/*
 * What we use of OpenCL 1.2 and CLBlast, so that building needs none of their headers.
 * tests/gpu/declarations.c compares it with them.
 */
#ifndef QRT_GPU_OPENCL_API_H
#define QRT_GPU_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_kernel;
struct _cl_mem;
struct _cl_platform_id;
struct _cl_program;

/* Complex scalars are passed by value. */
#ifndef CL_VERSION_1_2
typedef union {
	_Alignas(8) float s[2];
} cl_float2;

typedef union {
	_Alignas(16) double s[2];
} cl_double2;
#endif

/* The last arguments of a call that queues work. */
#define CL_EVENTS uint32_t, struct _cl_event *const *, struct _cl_event **

/* clang-format off */
#define OPENCL_FUNCTIONS(F)                                                                       \
	F(int, clGetPlatformIDs, uint32_t, struct _cl_platform_id **, uint32_t *)                 \
	F(int, clGetDeviceIDs, struct _cl_platform_id *, uint64_t, uint32_t,                      \
	  struct _cl_device_id **, uint32_t *)                                                    \
	F(int, clGetDeviceInfo, struct _cl_device_id *, uint32_t, size_t, void *, size_t *)       \
	F(struct _cl_context *, clCreateContext, const intptr_t *, uint32_t,                      \
	  struct _cl_device_id *const *, void (*)(const char *, const void *, size_t, void *),    \
	  void *, int *)                                                                          \
	F(struct _cl_command_queue *, clCreateCommandQueue, struct _cl_context *,                 \
	  struct _cl_device_id *, uint64_t, int *)                                                \
	F(struct _cl_mem *, clCreateBuffer, struct _cl_context *, uint64_t, size_t, void *,       \
	  int *)                                                                                  \
	F(int, clReleaseMemObject, struct _cl_mem *)                                              \
	F(void *, clEnqueueMapBuffer, struct _cl_command_queue *, struct _cl_mem *, uint32_t,     \
	  uint64_t, size_t, size_t, CL_EVENTS, int *)                                             \
	F(int, clEnqueueUnmapMemObject, struct _cl_command_queue *, struct _cl_mem *, void *,     \
	  CL_EVENTS)                                                                              \
	F(int, clEnqueueWriteBuffer, struct _cl_command_queue *, struct _cl_mem *, uint32_t,      \
	  size_t, size_t, const void *, CL_EVENTS)                                                \
	F(int, clEnqueueReadBuffer, struct _cl_command_queue *, struct _cl_mem *, uint32_t,       \
	  size_t, size_t, void *, CL_EVENTS)                                                      \
	F(int, clEnqueueFillBuffer, struct _cl_command_queue *, struct _cl_mem *, const void *,   \
	  size_t, size_t, size_t, CL_EVENTS)                                                      \
	F(int, clFinish, struct _cl_command_queue *)                                              \
	F(struct _cl_program *, clCreateProgramWithSource, struct _cl_context *, uint32_t,        \
	  const char **, const size_t *, int *)                                                   \
	F(int, clBuildProgram, struct _cl_program *, uint32_t, struct _cl_device_id *const *,     \
	  const char *, void (*)(struct _cl_program *, void *), void *)                           \
	F(int, clGetProgramBuildInfo, struct _cl_program *, struct _cl_device_id *, uint32_t,     \
	  size_t, void *, size_t *)                                                               \
	F(int, clReleaseProgram, struct _cl_program *)                                            \
	F(struct _cl_kernel *, clCreateKernel, struct _cl_program *, const char *, int *)         \
	F(int, clSetKernelArg, struct _cl_kernel *, uint32_t, size_t, const void *)               \
	F(int, clEnqueueNDRangeKernel, struct _cl_command_queue *, struct _cl_kernel *, uint32_t, \
	  const size_t *, const size_t *, const size_t *, CL_EVENTS)

#define CLBLAST_MATRICES struct _cl_mem *, size_t, size_t, size_t
#define CLBLAST_GEMM(F, name, scalar)                                                             \
	F(int, name, unsigned int, unsigned int, unsigned int, size_t, size_t, size_t, scalar,    \
	  CLBLAST_MATRICES, CLBLAST_MATRICES, scalar, CLBLAST_MATRICES, size_t,                   \
	  struct _cl_command_queue **, struct _cl_event **)
#define CLBLAST_FUNCTIONS(F)                                  \
	CLBLAST_GEMM(F, CLBlastSgemmStridedBatched, float)     \
	CLBLAST_GEMM(F, CLBlastDgemmStridedBatched, double)    \
	CLBLAST_GEMM(F, CLBlastCgemmStridedBatched, cl_float2) \
	CLBLAST_GEMM(F, CLBlastZgemmStridedBatched, cl_double2)

/* Each becomes a constant of ours, with MY_ before its name. */
#define OPENCL_CONSTANTS(C)                     \
	C(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
	C(CL_OUT_OF_HOST_MEMORY, -6)            \
	C(CL_DEVICE_TYPE_CPU, 2)                \
	C(CL_DEVICE_TYPE_GPU, 4)                \
	C(CL_DEVICE_VENDOR_ID, 0x1001)          \
	C(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
	C(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f)    \
	C(CL_DEVICE_NAME, 0x102b)               \
	C(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)   \
	C(CL_MEM_READ_WRITE, 1)                 \
	C(CL_MEM_ALLOC_HOST_PTR, 16)            \
	C(CL_MAP_READ, 1)                       \
	C(CL_MAP_WRITE, 2)                      \
	C(CL_PROGRAM_BUILD_LOG, 0x1183)         \
	C(CLBlastLayoutRowMajor, 101)           \
	C(CLBlastTransposeNo, 111)              \
	C(CLBlastTransposeYes, 112)             \
	C(CLBlastTransposeConjugate, 113)
/* clang-format on */

#define OPENCL_CONSTANT(name, value) MY_##name = (value),
enum {
	OPENCL_CONSTANTS(OPENCL_CONSTANT)
};

#endif /* QRT_GPU_OPENCL_API_H */
