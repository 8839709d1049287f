// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"
#include "kernels/simd.h"

const struct qrt_analog_kernels ISA_NAME(qrt_analog_kernels) = { convert, accumulate };
