// SPDX-License-Identifier: MIT
/*
 * Compares our declarations of the vendors' libraries with their own headers, where those are
 * installed. A wrong type or constant stops the build.
 */
#define CL_TARGET_OPENCL_VERSION 120

#include "../unit/support.h"

#define TEXT(name) #name
#define SAME_CONSTANT(name, value) _Static_assert((long)(name) == (value), #name);
#define SAME_TYPE(result, name, ...) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
/* A header may rename a function to its newest version, which is then the one to load. */
#define SAME_NAME(result, name, ...) ck_assert_str_eq(#name, TEXT(name));

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublas_v2.h>)
#define HAS_CUDA
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include "gpu/cuda_api.h"

CUDA_CONSTANTS(SAME_CONSTANT)
CUDA_FUNCTIONS(SAME_TYPE)
NVRTC_FUNCTIONS(SAME_TYPE)
CUBLAS_FUNCTIONS(SAME_TYPE)
#endif

#if __has_include(<clblast_c.h>)
#define HAS_OPENCL
#include <clblast_c.h>

#include "gpu/opencl_api.h"

OPENCL_CONSTANTS(SAME_CONSTANT)
OPENCL_FUNCTIONS(SAME_TYPE)
CLBLAST_FUNCTIONS(SAME_TYPE)
#endif

START_TEST(cuda_is_declared_as_in_its_headers)
{
#ifdef HAS_CUDA
	CUDA_FUNCTIONS(SAME_NAME)
	NVRTC_FUNCTIONS(SAME_NAME)
	CUBLAS_FUNCTIONS(SAME_NAME)
#else
	runner_skip("CUDA's headers are not installed");
#endif
}
END_TEST

START_TEST(opencl_is_declared_as_in_its_headers)
{
#ifdef HAS_OPENCL
	OPENCL_FUNCTIONS(SAME_NAME)
	CLBLAST_FUNCTIONS(SAME_NAME)
#else
	runner_skip("CLBlast's header is not installed");
#endif
}
END_TEST

SUITE(declarations)
{
	tcase_add_test(tc, cuda_is_declared_as_in_its_headers);
	tcase_add_test(tc, opencl_is_declared_as_in_its_headers);
}
