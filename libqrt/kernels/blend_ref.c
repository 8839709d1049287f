// SPDX-License-Identifier: MIT
#include "kernels/blend_loops.h"

const struct qrt_blend_kernels qrt_blend_kernels_ref = BLEND_KERNELS;
