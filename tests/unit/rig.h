/* SPDX-License-Identifier: MIT */
/* Runs one command, with each operand in a buffer of its own that is as small as can be. */
#ifndef TESTS_UNIT_RIG_H
#define TESTS_UNIT_RIG_H

#include <qnpu_cmd.h>

#include "support.h"

struct rig {
	struct qrt_context *context;
	struct qnpu_cmd cmd;
	struct qrt_buffer *buffers[QNPU_MAX_OPERANDS];
	struct qrt_job_result result;
};

/* Besides enum layout, for inputs. */
#define LAYOUT_SAME_ROWS LAYOUT_COUNT
#define LAYOUT_SAME_COLS (LAYOUT_COUNT + 1)

/* Skips the test unless the backend has all of @caps. */
struct rig rig_open(int backend, uint32_t caps);
bool rig_has(const struct rig *rig, uint32_t caps);

/* Whether the device is the emulator or the simulated card, which share libqrt's engine. */
bool rig_runs_engine(const struct rig *rig);

/* The last job counted @count of @event, or 0 if the device counts none. */
void rig_expect_events(const struct rig *rig, enum qrt_event event, uint64_t count);

/* Operands are added in order. Their memory starts as all ones. */
void rig_add(struct rig *rig, int index, enum qnpu_dtype dtype, int64_t rows, int64_t cols,
	     int layout);
/* The same, filled with values between -1 and 1. */
void rig_add_random(struct rig *rig, int index, enum qnpu_dtype dtype, int64_t rows, int64_t cols,
		    int layout);

void *rig_at(const struct rig *rig, int index, int64_t row, int64_t col);
double rig_get(const struct rig *rig, int index, int64_t row, int64_t col);
void rig_set(const struct rig *rig, int index, int64_t row, int64_t col, double value);

/* A list with the buffers bound and no command. */
struct qrt_cmdlist *rig_list(const struct rig *rig);

void rig_run(struct rig *rig);

/*
 * The same, and checks that the gaps in the output stay as they were. A device that runs the
 * engine must also give the bits and counts of the emulator, on one thread and on three.
 */
void rig_run_and_compare(struct rig *rig);

void rig_release(struct rig *rig);

#endif /* TESTS_UNIT_RIG_H */
