/* SPDX-License-Identifier: MIT */
/* Cuts a batch of matrices into parts of one size, and shares them among the threads. */
#ifndef QRT_ENGINE_GRID_H
#define QRT_ENGINE_GRID_H

#include "engine/command.h"

struct qrt_grid {
	/* Parts come row by row, and a task takes neighbouring ones. */
	void (*run)(struct qrt_grid *grid, const struct qrt_part *part, void *scratch);
	struct qrt_command *command;
	size_t rows, cols; /* of a matrix */
	size_t part_rows, part_cols;
	size_t per_task;
};

static inline struct qrt_grid qrt_grid_of(struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;

	return (struct qrt_grid){ .command = command, .rows = cmd->rows, .cols = cmd->cols };
}

static inline size_t qrt_grid_count(const struct qrt_grid *grid)
{
	return grid->command->matrices * howmany(grid->rows, grid->part_rows) *
	       howmany(grid->cols, grid->part_cols);
}

/* Moves @part on to the next one. Returns false if it was the last. */
bool qrt_grid_advance(const struct qrt_grid *grid, struct qrt_part *part);

enum qrt_status qrt_grid_run(struct qrt_grid *grid);

#endif /* QRT_ENGINE_GRID_H */
