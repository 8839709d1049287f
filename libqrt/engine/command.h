/* SPDX-License-Identifier: MIT */
/* What the engine's units share. */
#ifndef QRT_ENGINE_COMMAND_H
#define QRT_ENGINE_COMMAND_H

#include <qnpu_cmd.h>
#include <stdatomic.h>

#include "core/walk.h"

/* A command with its operands resolved. An absent operand has no data. */
struct qrt_command {
	const struct qnpu_cmd *cmd;
	struct qrt_plane operand[QNPU_MAX_OPERANDS];
	size_t size[QNPU_MAX_OPERANDS]; /* of an element */
	_Atomic uint64_t events[QNPU_MAX_EVENTS];
};

/* A block of a command's output. */
struct qrt_part {
	size_t row, col, rows, cols;
};

enum qrt_status qrt_engine_copy(struct qrt_command *command);
enum qrt_status qrt_engine_fill(struct qrt_command *command);
enum qrt_status qrt_engine_window(struct qrt_command *command);
enum qrt_status qrt_engine_elementwise(struct qrt_command *command);
enum qrt_status qrt_engine_matvec(struct qrt_command *command);
enum qrt_status qrt_engine_sf16_each(struct qrt_command *command);
enum qrt_status qrt_engine_sf16_matvec(struct qrt_command *command);

/* A walk over the first @count operands, all of which have the output's shape. */
void qrt_command_walk(const struct qrt_command *command, size_t count, struct qrt_walk *walk);

/* Counts the infinities and NaNs in a dense run of results, and gives each NaN the same bits. */
void qrt_command_settle(struct qrt_command *command, void *results, size_t count);

#endif /* QRT_ENGINE_COMMAND_H */
