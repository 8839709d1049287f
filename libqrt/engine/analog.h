/* SPDX-License-Identifier: MIT */
/* MUL, PERIODIC and MATVEC's sums, under the calling thread's analog model. */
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

/* Numbers the command, and finds the scales of its factors. */
void qrt_analog_begin(struct qrt_analog_run *run, struct qrt_command *command);

/* The sums of one block of a MATVEC, in rows that are QRT_SUM_STRIDE apart. */
void qrt_analog_sum(const struct qrt_analog_run *run, const struct qrt_part *part, float *sums);

enum qrt_status qrt_analog_elementwise(struct qrt_command *command);

#endif /* QRT_ENGINE_ANALOG_H */
