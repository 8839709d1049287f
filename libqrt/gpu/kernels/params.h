/* SPDX-License-Identifier: MIT */
/*
 * The kernels' arguments. This file is compiled as C, CUDA and OpenCL C, so each field is a 64-bit
 * number, which all three lay out alike.
 */
#ifndef QRT_GPU_KERNELS_PARAMS_H
#define QRT_GPU_KERNELS_PARAMS_H

#ifdef __OPENCL_VERSION__
typedef long gpu_int;
#else
typedef long long gpu_int;
#endif

#define GPU_GROUP_BITS 8
#define GPU_GROUP (1 << GPU_GROUP_BITS) /* threads that share local memory */
#define GPU_BUFFERS 4

/* Bytes to skip in each buffer, since an OpenCL argument cannot point into one. */
struct gpu_offsets {
	gpu_int at[GPU_BUFFERS];
};

/* The values of enum qrt_encoding and enum qrt_structure that kernels tell apart. */
#define GPU_ANGLE 1
#define GPU_BASIS 2
#define GPU_PHASE 3
#define GPU_IQP 5
#define GPU_SYMMETRIC 1
#define GPU_HERMITIAN 2
#define GPU_DIAGONAL 4

#define GPU_PIECE 16384 /* values that one group sums */
#define GPU_SCALED 4 /* amplitudes that one thread scales */
#define GPU_HELD_BITS 4
#define GPU_HELD (1 << GPU_HELD_BITS) /* amplitudes that one thread holds in registers */
#define GPU_TILE_BITS (GPU_GROUP_BITS + GPU_HELD_BITS)

struct gpu_rows {
	gpu_int encoding, qubits;
	gpu_int rows, width;
	gpu_int row_stride, col_stride, is_double; /* of the features */
	gpu_int pieces, lane_bits, reads_sums; /* of a pass that sums squares */
	gpu_int first_bit, bits; /* the qubits that a thread expands, or that a pass transforms */
};

#define GPU_AXES 16

/* Buffer 0 is the result. A bit of @absent, @narrow or @conjugate speaks of that buffer. */
struct gpu_walk {
	gpu_int count, rank;
	gpu_int extent[GPU_AXES], stride[GPU_BUFFERS][GPU_AXES]; /* the fastest axis first */
	gpu_int absent, narrow, conjugate; /* narrow elements are bfloat16 */
	gpu_int size; /* of an element that is only moved */
	gpu_int structure, upper, unit; /* of a matrix whose columns and rows are axes 0 and 1 */
	gpu_int depth, step[2], parts; /* of a sum; axis 0 counts its parts, if it has several */
	gpu_int scales; /* alpha is not 1 */
	gpu_int alpha[2], beta[2]; /* the bits of floats or of doubles */
};

#endif /* QRT_GPU_KERNELS_PARAMS_H */
