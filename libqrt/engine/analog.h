/* SPDX-License-Identifier: MIT */
/* The bfloat16 unit under the calling thread's analog model. */
#ifndef QRT_ENGINE_ANALOG_H
#define QRT_ENGINE_ANALOG_H

#include "core/analog.h"
#include "engine/command.h"
#include "kernels/analog.h"

struct qrt_analog_run {
	struct qrt_command *command;
	const struct qrt_analog *model;
	struct qrt_multiplier multiplier;
	float dac_levels;
	uint64_t key; /* from the seed and the command's number */
};

/* Takes one matrix, which the model counts as a command of its own. */
qrt_unit_fn qrt_engine_analog;

/* The sums of one block of a product, in rows that are QRT_SUM_STRIDE apart. */
void qrt_analog_sum(const struct qrt_analog_run *run, const struct qrt_part *part, float *sums);

/* A product whose factors are plain bfloat16 matrices, whatever its opcode. */
enum qrt_status qrt_engine_analog_product(const struct qrt_analog_run *run);

#endif /* QRT_ENGINE_ANALOG_H */
