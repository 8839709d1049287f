// SPDX-License-Identifier: MIT
#include "engine/grid.h"

#include "core/threads.h"

static bool settle(const struct qrt_grid *grid, struct qrt_part *part)
{
	part->rows = MIN(grid->part_rows, grid->rows - part->row);
	part->cols = MIN(grid->part_cols, grid->cols - part->col);
	return part->matrix < grid->command->matrices;
}

bool qrt_grid_advance(const struct qrt_grid *grid, struct qrt_part *part)
{
	part->col += part->cols;
	if (part->col == grid->cols) {
		part->col = 0;
		part->row += part->rows;
	}
	if (part->row == grid->rows) {
		part->row = 0;
		part->matrix++;
	}
	return settle(grid, part);
}

static void grid_task(void *arg, size_t task, void *scratch)
{
	struct qrt_grid *grid = arg;
	size_t left = grid->per_task, first = task * left;
	struct qrt_part part = { 0 };

	if (first) {
		size_t down = howmany(grid->rows, grid->part_rows);
		size_t across = howmany(grid->cols, grid->part_cols);

		part.row = first / across % down * grid->part_rows;
		part.col = first % across * grid->part_cols;
		part.matrix = first / across / down;
	}
	settle(grid, &part);
	do
		grid->run(grid, &part, scratch);
	while (--left && qrt_grid_advance(grid, &part));
}

enum qrt_status qrt_grid_run(struct qrt_grid *grid)
{
	return qrt_parallel(howmany(qrt_grid_count(grid), grid->per_task), grid_task, grid);
}
