/* SPDX-License-Identifier: MIT */
/* The factors of a product that are no plain bfloat16 matrices. */
#ifndef QRT_ENGINE_FACTORS_H
#define QRT_ENGINE_FACTORS_H

#include "engine/sweep.h"
#include "kernels/narrow.h"

/* LINEAR's narrow weights from [@col][@k] on, with any strides. @k is even. */
struct qrt_narrow qrt_factor_narrow(const struct qrt_command *command, size_t matrix, size_t col,
				    size_t k);

/*
 * Writes the first matrix's patches, or else its narrow weights, as a dense bfloat16 matrix. The
 * patches start at @channel of the image.
 */
enum qrt_status qrt_factor_write_out(const struct qrt_command *command, size_t channel,
				     uint16_t *matrix);

#endif /* QRT_ENGINE_FACTORS_H */
