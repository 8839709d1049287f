// SPDX-License-Identifier: MIT
#include "kernels/analog_loops.h"

const struct qrt_analog_kernels qrt_analog_kernels_ref = { convert, accumulate };
