/* SPDX-License-Identifier: MIT */
/* The bfloat16 unit under the calling thread's analog model. */
#ifndef QRT_ENGINE_ANALOG_H
#define QRT_ENGINE_ANALOG_H

#include "core/analog.h"
#include "engine/command.h"
#include "kernels/analog.h"

/* The keys that a seed gives rise to. */
enum {
	QRT_KEY_COMMANDS,
	QRT_KEY_WEIGHT_NOISE,
	QRT_KEY_DRIFT,
};

struct qrt_analog_run {
	struct qrt_command *command;
	const struct qrt_analog *model;
	struct qrt_multiplier multiplier;
	bool by_rows[2]; /* whether a factor's rows have scales of their own */
	float dac_levels;
	uint64_t key; /* from the seed and the command's number */
};

/* A key that has nothing in common with @key, nor with that of another index. */
static inline uint64_t qrt_derive(uint64_t key, uint64_t index)
{
	uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* Takes one matrix, which the model counts as a command of its own. */
qrt_unit_fn qrt_engine_analog;

/* A product whose factors are plain bfloat16 matrices, whatever its opcode. */
enum qrt_status qrt_analog_multiply(const struct qrt_analog_run *run);

#endif /* QRT_ENGINE_ANALOG_H */
