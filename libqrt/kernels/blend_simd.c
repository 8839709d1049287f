// SPDX-License-Identifier: MIT
#include "kernels/blend_loops.h"
#include "kernels/simd.h"

const struct qrt_blend_kernels ISA_NAME(qrt_blend_kernels) = BLEND_KERNELS;
