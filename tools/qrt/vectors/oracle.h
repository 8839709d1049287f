/* SPDX-License-Identifier: MIT */
/* What oracle.c shares with layers.c, which has the commands of interface 1.1. */
#ifndef QRT_TOOL_ORACLE_H
#define QRT_TOOL_ORACLE_H

#include "vector.h"

/* How far a device's cosine may be from the true one, and its sigmoid as a share of itself. */
#define FUNCTION_ERROR 0x1p-20

struct element {
	struct vector *v;
	const struct qrt_analog_params *analog;
	int64_t matrix, row, col;
};

uint32_t dtype_of(const struct element *e, int operand);

/* An absent operand reads as zero. */
uint64_t bits_at(const struct element *e, int operand, int64_t row, int64_t col);
double real_at(const struct element *e, int operand, int64_t row, int64_t col);

double to_bf16(double value);
uint64_t store_float(const struct element *e, double want, double low, double high);
double analog_error(const struct element *e, double terms);

uint64_t solve_layer(const struct element *e);
uint64_t solve_map(const struct element *e);
uint64_t solve_row(const struct element *e);
uint64_t solve_pool(const struct element *e);

#endif /* QRT_TOOL_ORACLE_H */
