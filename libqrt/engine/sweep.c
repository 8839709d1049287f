// SPDX-License-Identifier: MIT
/* Finding the pixels under a window, and the commands that keep the channels apart. */
#include "engine/sweep.h"

#include "core/threads.h"
#include "engine/grid.h"
#include "kernels/taps.h"

/* A block of results stays in the nearest cache until it is stored. */
#define BLOCK_RESULTS 4096
#define BLOCK_CHANNELS 256
#define BLOCK_TAPS 64
#define MAX_BLOCK_POSITIONS (BLOCK_RESULTS / QRT_VECTOR_PADDING)
/* A whole number of vectors on each instruction set that has no cheap load of a part of one. */
#define WHOLE_VECTORS 16
#define TASK_TERMS ((size_t)1 << 18)

struct workspace {
	float results[BLOCK_RESULTS];
	float padding[BLOCK_CHANNELS]; /* the pixel outside the image, in the image's type */
	uint16_t weights[BLOCK_TAPS * BLOCK_CHANNELS];
	const char *pixels[MAX_BLOCK_POSITIONS * BLOCK_TAPS];
	uint32_t inside[MAX_BLOCK_POSITIONS]; /* how many of a position's pixels exist */
	struct qrt_spare spare;
};

struct plan {
	struct qrt_grid grid;
	enum qrt_tap_op op;
	qrt_slide_fn *slide; /* if one suits */
};

struct qrt_run qrt_image_run(const struct qrt_image *image, size_t row, size_t most)
{
	const struct qnpu_sweep *s = image->sweep;
	uint32_t position = s->first_position + row, px = position % s->positions_per_row;
	struct qrt_run run = {
		.y = s->origin[0] + (int64_t)(position / s->positions_per_row) * s->step[0],
		.x = s->origin[1] + (int64_t)px * s->step[1],
		.positions = 1,
	};
	int64_t room = s->size[1] - 1 - (run.x + (int64_t)(s->kernel[1] - 1) * s->dilation[1]);

	if (run.x >= 0 && room >= s->step[1]) {
		run.positions =
			MIN(MIN(most, s->positions_per_row - px), (uint32_t)room / s->step[1] + 1);
		run.step = s->step[1] * image->pixels.stride[1];
	}
	return run;
}

bool qrt_image_arrange(const struct qrt_image *image, uint32_t channels,
		       const struct qrt_product *product, void *arranged,
		       const struct qrt_part *part, size_t k, size_t depth)
{
	static const uint16_t zeros[QRT_BLOCK_DEPTH];
	const struct qrt_plane padding = { (void *)zeros, { 0, 1 } };
	const struct qnpu_sweep *s = image->sweep;
	/* Whether a row of taps is one stretch of memory. */
	bool joined = s->dilation[1] == 1 && image->pixels.stride[1] == channels;
	/* Whether the whole image is, so that a read may run on into the next row of pixels. */
	bool dense = joined && image->pixels.stride[0] == (ptrdiff_t)s->size[1] * channels &&
		     image->pixels.stride[0] >= WHOLE_VECTORS;
	uint32_t first_tap = k / channels;
	struct qrt_run run;
	bool tiny = false;

	for (size_t i = 0; i < part->rows; i += run.positions) {
		char *to = (char *)arranged + i * QRT_A_STRIDE * product->a_size;
		size_t ky = first_tap / s->kernel[1], kx = first_tap % s->kernel[1];

		run = qrt_image_run(image, part->row + i, part->rows - i);
		for (size_t at = 0, channel = k % channels, count; at < depth; at += count) {
			const char *pixel = qrt_image_pixel(image, &run, ky, kx);
			struct qrt_plane from = padding;
			bool spills = dense &&
				      run.y + (int64_t)ky * s->dilation[0] + 1 < s->size[0];
			size_t taps = 1;

			if (pixel)
				from = (struct qrt_plane){ (uint16_t *)pixel + channel,
							   { run.step, 1 } };
			if (pixel && joined)
				taps = MIN(s->kernel[1], (size_t)(s->size[1] - run.x)) - kx;
			count = MIN(taps * channels - channel, depth - at);
			/* What is arranged beyond the count is overwritten, or never read. */
			tiny |= product->arrange_a(
				to + at * product->a_size, from, run.positions,
				spills || !pixel ? roundup(count, WHOLE_VECTORS) : count);
			channel = 0;
			kx += taps;
			if (kx == s->kernel[1]) {
				kx = 0;
				ky++;
			}
		}
	}
	if (depth % 2)
		product->arrange_a((char *)arranged + depth * product->a_size, padding, part->rows,
				   1);
	return tiny;
}

/* Lists the pixels under @taps taps from number @first on, for each position of @part. */
static void find_pixels(const struct qrt_image *image, const struct qrt_part *part, uint32_t first,
			size_t taps, struct workspace *ws)
{
	uint32_t width = image->sweep->kernel[1];
	struct qrt_run run;

	for (size_t i = 0; i < part->rows; i += run.positions) {
		uint32_t ky = first / width, kx = first % width, inside = 0;

		run = qrt_image_run(image, part->row + i, part->rows - i);
		for (size_t k = 0; k < taps; k++) {
			const char *pixel = qrt_image_pixel(image, &run, ky, kx);
			ptrdiff_t step = pixel ? run.step * (ptrdiff_t)image->size : 0;

			inside += !!pixel;
			pixel = pixel ? pixel + part->col * image->size : (char *)ws->padding;
			for (size_t n = 0; n < run.positions; n++)
				ws->pixels[(i + n) * taps + k] = pixel + (ptrdiff_t)n * step;
			if (++kx == width) {
				kx = 0;
				ky++;
			}
		}
		for (size_t n = 0; n < run.positions; n++)
			ws->inside[i + n] = (first ? ws->inside[i + n] : 0) + inside;
	}
}

/* As [tap][channel], with dense rows. */
static struct qrt_plane find_weights(const struct qrt_command *command, const struct qrt_part *part,
				     size_t first, size_t taps, struct workspace *ws)
{
	struct qrt_plane weights = qrt_plane_transpose(qrt_plane_at(
		qrt_command_plane(command, QNPU_IN1, part->matrix), part->col, first, 2));
	struct qrt_plane dense = qrt_plane_dense(ws->weights, part->cols);

	if (weights.stride[1] == 1)
		return weights;
	qrt_plane_copy(dense, weights, taps, part->cols, 2);
	return dense;
}

static void store_pooled(struct qrt_command *command, const struct qrt_part *part,
			 struct qrt_reals results, struct workspace *ws)
{
	uint32_t kind = command->cmd->param.pool.kind;
	struct qrt_map map = { qrt_command_reals(command, QNPU_OUT, part),
			       { results },
			       .scale = 1 };
	float areas[MAX_BLOCK_POSITIONS];

	if (kind != QNPU_POOL_MAX) {
		for (size_t i = 0; i < part->rows; i++)
			areas[i] = (float)(kind == QNPU_POOL_MEAN ? ws->inside[i] :
								    command->cmd->depth);
		map.in[1] = (struct qrt_reals){ { areas, { 1, 0 } }, sizeof(float) };
		map.f.kind = QNPU_FN_DIV;
	}
	qrt_command_store(command, &map, part->rows, part->cols, &ws->spare);
}

static void reduce_taps(const struct plan *p, const struct qrt_part *part, struct qrt_plane results,
			struct workspace *ws)
{
	struct qrt_command *command = p->grid.command;
	struct qrt_image image = qrt_command_image(command, part->matrix);
	float padding = p->op == QRT_TAP_MAX ? -INFINITY : 0;
	struct qrt_taps t = {
		.op = p->op,
		.positions = part->rows,
		.channels = part->cols,
		.pixels = ws->pixels,
		.size = image.size,
		.results = results,
	};

	/* A bfloat16 is the high half of a float32. */
	qrt_plane_copy(qrt_plane_dense(ws->padding, 0),
		       (struct qrt_plane){ (char *)&padding + sizeof(padding) - t.size, { 0 } }, 1,
		       part->cols, t.size);
	for (size_t k = 0; k < command->cmd->depth; k += t.taps) {
		t.taps = MIN(BLOCK_TAPS, command->cmd->depth - k);
		t.first = !k;
		find_pixels(&image, part, k, t.taps, ws);
		if (command->cmd->opcode == QNPU_OP_DEPTHWISE)
			t.weights = find_weights(command, part, k, t.taps, ws);
		qrt_taps_kernels()->reduce(&t);
	}
}

static void slide_windows(const struct plan *p, const struct qrt_part *part,
			  struct qrt_plane results, struct qrt_finish *finish, struct workspace *ws)
{
	const struct qrt_command *command = p->grid.command;
	const struct qnpu_sweep *sweep = qnpu_cmd_sweep(command->cmd);
	uint32_t position = sweep->first_position + part->row;
	size_t px = position % sweep->positions_per_row;
	struct qrt_slide s = {
		.image = qrt_command_plane(command, QNPU_IN0, part->matrix),
		.height = sweep->size[0],
		.width = sweep->size[1],
		.y = sweep->origin[0] +
		     (int64_t)(position / sweep->positions_per_row) * sweep->step[0],
		.kernel_rows = sweep->kernel[0],
		.channels = part->cols,
		.weights = find_weights(command, part, 0, command->cmd->depth, ws),
		.finish = finish,
	};

	s.image.data = (uint16_t *)s.image.data + part->col;
	for (size_t i = 0; i < part->rows; i += s.positions, s.y += sweep->step[0], px = 0) {
		s.x = sweep->origin[1] + (int64_t)px * sweep->step[1];
		s.positions = MIN(part->rows - i, sweep->positions_per_row - px);
		s.results = qrt_plane_at(results, i, 0, sizeof(float));
		s.row = i;
		p->slide(&s);
	}
}

static void run_block(struct qrt_grid *grid, const struct qrt_part *part, void *scratch)
{
	const struct plan *p = container_of(grid, struct plan, grid);
	struct workspace *ws = scratch;
	struct qrt_reals results = { qrt_plane_dense(ws->results, grid->part_cols), sizeof(float) };
	bool slides = p->slide && part->cols >= QRT_VECTOR_PADDING;
	struct qrt_finish finish;
	struct qrt_map map;

	if (slides && qrt_command_finish(grid->command, part, &finish)) {
		slide_windows(p, part, results.plane, &finish, ws);
		if (finish.nonfinite)
			qrt_command_settle_part(grid->command, part);
		return;
	}
	if (slides)
		slide_windows(p, part, results.plane, NULL, ws);
	else
		reduce_taps(p, part, results.plane, ws);
	if (grid->command->cmd->opcode == QNPU_OP_POOL) {
		store_pooled(grid->command, part, results, ws);
		return;
	}
	map = qrt_command_epilogue(grid->command, part);
	map.in[0] = results;
	qrt_command_store(grid->command, &map, part->rows, part->cols, &ws->spare);
}

enum qrt_status qrt_engine_taps(struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;
	const struct qnpu_sweep *sweep = qnpu_cmd_sweep(cmd);
	struct plan p = { .grid = qrt_grid_of(command) };
	struct qrt_grid *g = &p.grid;

	if (cmd->opcode == QNPU_OP_POOL)
		p.op = cmd->param.pool.kind == QNPU_POOL_MAX ? QRT_TAP_MAX : QRT_TAP_SUM;
	else
		p.op = cmd->flags & QNPU_CMD_STEPWISE ? QRT_TAP_STEPWISE : QRT_TAP_PRODUCT;
	if (p.op == QRT_TAP_PRODUCT && cmd->depth <= BLOCK_TAPS && sweep->dilation[0] == 1 &&
	    sweep->dilation[1] == 1)
		p.slide = qrt_taps_kernels()->find_slide(sweep->kernel[1], sweep->step[1]);
	g->run = run_block;
	g->part_cols =
		roundup(howmany(g->cols, howmany(g->cols, BLOCK_CHANNELS)), QRT_VECTOR_PADDING);
	g->part_rows = BLOCK_RESULTS / g->part_cols;
	/* Whole rows of positions, or else whole tiles: a tile has 4 positions, or 7 on a slide. */
	if (!p.slide)
		g->part_rows = g->part_rows / 4 * 4;
	else if (g->part_rows >= sweep->positions_per_row)
		g->part_rows -= g->part_rows % sweep->positions_per_row;
	else
		g->part_rows -= g->part_rows % (g->part_rows < 28 ? 7 : 28);
	g->per_task = howmany(TASK_TERMS, MIN(g->rows, g->part_rows) * g->part_cols * cmd->depth);
	return qrt_grid_run(g);
}
