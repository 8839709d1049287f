/* SPDX-License-Identifier: MIT */
/*
 * All that this tree's own programs may use of libqrt's insides. It is not installed.
 *
 * The qrt command and libqrt/qant link the shared library, so they get only what needs nothing from
 * there. The Python extension holds its own copy of the library, and defines QRT_LINKED_STATICALLY.
 */
#ifndef QRT_PRIVATE_H
#define QRT_PRIVATE_H

#include "core/util.h"
#include "device/qant_abi.h"
#include "device/rounded.h"
#include "io/posix_file.h"
#include "kernels/bf16.h"

#ifdef QRT_LINKED_STATICALLY
#include "core/config.h" /* the default rounding */
#include "core/dlpack.h" /* the layout of a capsule */
#include "core/error.h" /* to fail as the library does */
#include "core/hash.h" /* to notice writes to PyTorch's weights */
#include "core/tensor.h"
#include "device/context.h" /* to share one context among threads */
#include "gpu/gpu.h"
#include "graph/graph.h" /* to give a model its weights apart from its file */
#include "ops/fixed/array.h"
#include "ops/linalg/blas.h" /* to load it under the GIL */
#include "ops/linalg/plan.h"
#include "ops/nn/layer.h"
#endif

#endif /* QRT_PRIVATE_H */
