// SPDX-License-Identifier: MIT
/* What lets one source be both CUDA and OpenCL C. IS_DOUBLE and IS_COMPLEX choose the types. */
#ifdef __OPENCL_VERSION__
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef ulong u64;
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define FUNCTION static inline __attribute__((always_inline))
#define ENTRY __kernel __attribute__((reqd_work_group_size(GPU_GROUP, 1, 1)))
#define LANE ((int)get_local_id(0))
#define GROUP ((gpu_int)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define SINCOS(x, s, c) ((s) = sin(x), (c) = cos(x))
#define SINCOSPI(x, s, c) ((s) = sinpi(x), (c) = cospi(x))
#define LOWEST_BIT(x) popcount(~(x) & ((x) - 1))
#else
typedef unsigned long long u64;
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define FUNCTION static __device__ __forceinline__
#define ENTRY extern "C" __global__ __launch_bounds__(GPU_GROUP)
#define LANE ((int)threadIdx.x)
#define GROUP ((gpu_int)blockIdx.x)
#define BARRIER() __syncthreads()
#define SINCOS(x, s, c) sincos(x, &(s), &(c))
#define SINCOSPI(x, s, c) sincospi(x, &(s), &(c))
#define LOWEST_BIT(x) (__ffs(x) - 1)
#define as_float(x) __uint_as_float(x)
#define as_double(x) __longlong_as_double(x)
#define as_uint(x) __float_as_uint(x)
#endif

#define THREAD (GROUP * GPU_GROUP + LANE)
#define BIT(n) ((gpu_int)1 << (n))
#define UNROLLED _Pragma("unroll")

/* Every kernel takes the same buffers, so that a launcher need not know one from another. */
#define KERNEL(name, params)                                                              \
	ENTRY void name(GLOBAL char *buffer0, GLOBAL char *buffer1, GLOBAL char *buffer2, \
			GLOBAL char *buffer3, const struct gpu_offsets offsets,           \
			const struct params p)
#define BUFFER(type, n) ((GLOBAL type *)(buffer##n + offsets.at[n]))

#if IS_DOUBLE
typedef double real;
typedef double2 pair;
#else
typedef float real;
typedef float2 pair;
#endif

FUNCTION pair make_pair(real re, real im)
{
	pair z;

	z.x = re;
	z.y = im;
	return z;
}

FUNCTION pair pair_mul(pair a, pair b)
{
	return make_pair(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}
