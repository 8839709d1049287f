// SPDX-License-Identifier: MIT
#include "kernels/small.h"

const struct qrt_small_kernels qrt_small_kernels_ref = { NULL };
