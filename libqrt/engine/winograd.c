// SPDX-License-Identifier: MIT
/*
 * CONV through Winograd's transform. The grid's rows are tiles of 2x2 positions. A block transforms
 * its pixels once, and then makes 16 products for each few columns.
 */
#include "kernels/winograd.h"

#include "core/threads.h"
#include "engine/factors.h"
#include "engine/product.h"

#define TERMS QRT_WINOGRAD_TERMS
#define COLS QRT_WINOGRAD_COLS

#define MAX_TILES 60
/* Rows of a for all the tiles of a block. A row holds as many terms as fit. */
#define A_ROWS 480
/* If all filters fit in L2, rereading them is cheap, and small blocks keep their pixels cached. */
#define FEW_TILES 24
#define CACHED_FILTER_BYTES (512 << 10)

struct workspace {
	float a[A_ROWS * QRT_A_STRIDE];
	float sums[MAX_TILES * QRT_SUM_STRIDE];
	float results[2][2 * MAX_TILES * COLS];
	struct qrt_spare spare;
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

struct winograd {
	struct qrt_grid grid;
	const struct qnpu_sweep *sweep;
	const struct qrt_product *product;
	size_t channels, mr;
	size_t first_y, tiles_per_row; /* the first position's row is rounded down to an even one */
	size_t offsets[TERMS]; /* in bytes, of the first tile's terms */
	atomic_bool nonfinite;
};

static void transform_tiles(const struct winograd *w, const struct qrt_part *part, char *a)
{
	static const uint16_t zeros[QRT_BLOCK_DEPTH];
	struct qrt_image image = qrt_command_image(w->grid.command, part->matrix);
	size_t down = part->row / w->tiles_per_row, across = part->row % w->tiles_per_row;
	const struct qrt_winograd_kernels *kernels = qrt_winograd_kernels();

	for (size_t i = 0; i < part->rows; i++, a += QRT_A_STRIDE * w->product->a_size) {
		struct qrt_run run = { w->sweep->origin[0] + (int64_t)(w->first_y + 2 * down),
				       w->sweep->origin[1] + 2 * (int64_t)across, 1, 0 };
		const uint16_t *pixels[TERMS];

		for (int n = 0; n < TERMS; n++)
			pixels[n] = (const uint16_t *)qrt_image_pixel(&image, &run, n / 4, n % 4) ?:
					    zeros;
		kernels->pixels(a, w->offsets, w->product->a_size, pixels, w->channels);
		if (++across == w->tiles_per_row) {
			across = 0;
			down++;
		}
	}
}

static void multiply_terms(const struct winograd *w, const struct qrt_part *part,
			   struct workspace *ws)
{
	const struct qrt_command *command = w->grid.command;
	struct qrt_panels b = qrt_command_panels(command, part->matrix);
	struct qrt_strip s = {
		.b = qrt_panels_at(b, part->col) + howmany(command->cmd->depth, 2) * QRT_PANEL,
		.apart = b.apart,
		.rows = part->rows,
		.cols = part->cols,
		.pairs = howmany(w->channels, 2),
		.first = true,
		.pace = qrt_prefetch_pace(part->rows, w->mr),
	};
	size_t words = s.pairs * QRT_PANEL; /* of one term in a panel */

	for (size_t n = 0; n < TERMS; n++, s.b += words) {
		s.a = (char *)ws->a + w->offsets[n];
		s.sums = ws->sums + n * COLS;
		/* Prefetch two terms ahead. After the last come the next columns' first. */
		s.ahead = (uintptr_t)s.b + 2 * words * sizeof(*s.b);
		if (n + 2 >= TERMS)
			s.ahead += (COLS / QRT_PANEL * b.apart - TERMS * words) * sizeof(*s.b);
		w->product->multiply(&s);
	}
}

/* Stores the positions from (@y, @x) on that the command has, up to @count of them. */
static void store_row(const struct winograd *w, const struct qrt_part *part, size_t y, size_t x,
		      size_t count, float *results, struct qrt_spare *spare)
{
	struct qrt_command *command = w->grid.command;
	size_t width = w->sweep->positions_per_row, first = w->sweep->first_position;
	size_t start = y * width + x, begin = MAX(start, first);
	size_t end = MIN(start + MIN(count, width - x), first + command->cmd->rows);
	struct qrt_part row = { begin - first, part->col, end - begin, part->cols, part->matrix };
	struct qrt_map map;

	if (begin >= end)
		return;
	map = qrt_command_epilogue(command, &row);
	map.in[0] =
		(struct qrt_reals){ qrt_plane_dense(results + (begin - start) * COLS, COLS), 4 };
	qrt_command_store(command, &map, row.rows, row.cols, spare);
}

static void store_tiles(struct winograd *w, const struct qrt_part *part, struct workspace *ws)
{
	for (size_t i = 0, count; i < part->rows; i += count) {
		size_t down = (part->row + i) / w->tiles_per_row;
		size_t across = (part->row + i) % w->tiles_per_row;

		count = MIN(part->rows - i, w->tiles_per_row - across);
		if (qrt_winograd_kernels()->results(ws->results[0], ws->results[1],
						    ws->sums + i * QRT_SUM_STRIDE, count,
						    part->cols))
			w->nonfinite = true;
		for (size_t y = 0; y < 2; y++)
			store_row(w, part, w->first_y + 2 * down + y, 2 * across, 2 * count,
				  ws->results[y], &ws->spare);
	}
}

static void run_block(struct qrt_grid *grid, const struct qrt_part *part, void *scratch)
{
	struct winograd *w = container_of(grid, struct winograd, grid);
	struct workspace *ws = scratch;
	struct qrt_part some = *part;

	transform_tiles(w, part, (char *)ws->a);
	for (; some.col < part->col + part->cols; some.col += COLS) {
		some.cols = MIN(COLS, part->col + part->cols - some.col);
		multiply_terms(w, &some, ws);
		store_tiles(w, &some, ws);
	}
}

static void plan_blocks(struct winograd *w)
{
	struct qrt_grid *g = &w->grid;
	size_t padded = roundup(w->channels, QRT_MAX_NR), per_row = QRT_BLOCK_DEPTH / padded;
	size_t most = MIN(MAX_TILES, A_ROWS / howmany(TERMS, per_row)), down, across = 1;
	size_t threads = howmany(qrt_settings()->config.threads, g->command->matrices);
	bool cached = TERMS * padded * g->cols * 2 <= CACHED_FILTER_BYTES;

	down = howmany(g->rows, cached ? MIN(most, FEW_TILES) : most);
	if (down < 2 * threads)
		across = threads / qrt_gcd((int64_t)threads, (int64_t)down);
	g->part_rows = howmany(g->rows, down);
	g->part_cols = roundup(howmany(g->cols, across), COLS);
	g->per_task = 1;
	for (size_t n = 0; n < TERMS; n++)
		w->offsets[n] = (n / per_row * g->part_rows * QRT_A_STRIDE + n % per_row * padded) *
				w->product->a_size;
}

enum qrt_status qrt_engine_winograd(struct qrt_command *command, bool *done)
{
	const struct qnpu_cmd *cmd = command->cmd;
	const struct qnpu_sweep *sweep = qnpu_cmd_sweep(cmd);
	size_t width = sweep->positions_per_row;
	size_t last_y = ((size_t)sweep->first_position + cmd->rows - 1) / width;
	struct winograd w = {
		.grid = qrt_grid_of(command),
		.sweep = sweep,
		.product = qrt_fastest_product(qrt_matvec_kernels()),
		.channels = cmd->depth / QRT_WINOGRAD_TAPS,
		.mr = qrt_matvec_kernels()->mr,
		.first_y = sweep->first_position / width / 2 * 2,
		.tiles_per_row = howmany(width, 2),
	};
	enum qrt_status status;

	w.grid.run = run_block;
	w.grid.rows = ((last_y - w.first_y) / 2 + 1) * w.tiles_per_row;
	plan_blocks(&w);
	status = qrt_grid_run(&w.grid);
	*done = !w.nonfinite;
	for (int i = 0; i < QNPU_MAX_EVENTS && !*done; i++)
		command->events[i] = 0;
	return status;
}
