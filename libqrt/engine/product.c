// SPDX-License-Identifier: MIT
/* How MATVEC, LINEAR and CONV are cut into blocks, and the blocks that have a single vector. */
#include "engine/product.h"

#include "core/threads.h"
#include "engine/factors.h"

/* A single vector is not worth arranging a matrix for, unless its sums are very short. */
#define MIN_DOT_DEPTH 32
#define GATHERED_ROWS 32

/* Costs, in multiply-adds: arranging an element, moving a strided element, and a worthwhile task. */
#define ARRANGE_COST 8
#define SCATTER_COST 32
#define MIN_TASK_COST ((uint64_t)1 << 20)
/* A longer task would keep the caller from seeing an interrupt. */
#define MAX_TASK_COST ((uint64_t)1 << 28)

#define MAX_BLOCK_ROWS 1056
#define TASKS_PER_THREAD 4
/* Once the threads have equal shares, another cut may add one part in this many to the work. */
#define MAX_REARRANGING 64

struct dot_workspace {
	float sums[QRT_SUM_STRIDE];
	uint16_t x[QRT_DOT_DEPTH];
	uint16_t gathered[GATHERED_ROWS * QRT_DOT_DEPTH];
	struct qrt_spare spare;
};

_Static_assert(sizeof(struct dot_workspace) <= QRT_SCRATCH_SIZE, "it must fit in scratch");

void qrt_matvec_finish(const struct qrt_matvec *m, const struct qrt_part *part, float *sums,
		       struct qrt_spare *spare)
{
	struct qrt_part corner = *part;
	struct qrt_map map;

	if (m->swapped) {
		corner.row = part->col;
		corner.col = part->row;
	}
	map = qrt_command_epilogue(m->grid.command, &corner);
	if (m->swapped) {
		map.out.plane = qrt_plane_transpose(map.out.plane);
		for (int i = 1; i < QRT_MAP_INPUTS; i++)
			map.in[i].plane = qrt_plane_transpose(map.in[i].plane);
	}
	map.in[0] = (struct qrt_reals){ qrt_plane_dense(sums, QRT_SUM_STRIDE), sizeof(float) };
	qrt_command_store(m->grid.command, &map, part->rows, part->cols, spare);
}

static void dot_block(struct qrt_grid *grid, const struct qrt_part *part, void *scratch)
{
	const struct qrt_matvec *m = container_of(grid, struct qrt_matvec, grid);
	struct qrt_plane all = qrt_matvec_b(m, part->matrix);
	size_t group = all.stride[1] == 1 ? part->cols : GATHERED_ROWS;
	struct dot_workspace *ws = scratch;

	memset(ws->sums, 0, roundup(part->cols, QRT_MAX_NR) * sizeof(float));
	for (size_t k = 0; k < m->depth; k += QRT_DOT_DEPTH) {
		size_t depth = MIN(QRT_DOT_DEPTH, m->depth - k);
		struct qrt_plane x = qrt_plane_at(qrt_matvec_a(m, part->matrix), 0, k, 2);

		x = qrt_gather_unless(x.stride[1] == 1, x, 1, depth, 2, ws->x);
		if (m->b_size == 1) {
			struct qrt_narrow w =
				qrt_factor_narrow(grid->command, part->matrix, part->col, k);

			qrt_narrow_kernels()->dots(ws->sums, x.data, &w, part->cols, depth);
			continue;
		}
		for (size_t j = 0; j < part->cols; j += group) {
			struct qrt_plane b = qrt_plane_at(all, part->col + j, k, 2);
			size_t count = MIN(group, part->cols - j);

			b = qrt_gather_unless(b.stride[1] == 1, b, count, depth, 2, ws->gathered);
			m->kernels->dots(ws->sums + j, x.data, b, count, depth);
		}
	}
	qrt_matvec_finish(m, part, ws->sums, &ws->spare);
}

static bool is_single(const struct qrt_matvec *m)
{
	const struct qrt_command *command = m->grid.command;
	const struct qnpu_cmd *cmd = command->cmd;

	if (cmd->flags & QNPU_CMD_STEPWISE || m->depth < MIN_DOT_DEPTH || m->channels)
		return false;
	if (cmd->opcode == QNPU_OP_MATVEC)
		return cmd->rows == 1 || cmd->cols == 1;
	/*
	 * An in1 that no batch steps through may be a model's weights. A card has those in plain rows,
	 * and must sum them in the order in which the emulator sums arranged ones.
	 */
	if (m->arranged || (m->b_size == 2 && !command->batch_stride[QNPU_IN1]))
		return false;
	return cmd->rows == 1 ? command->operand[QNPU_IN1].stride[1] == 1 :
				cmd->cols == 1 && m->b_size == 2 &&
					command->operand[QNPU_IN0].stride[1] == 1;
}

/* The cost with @rows rows in a and @cols in b, if a must be gathered or the output scattered. */
static uint64_t layout_cost(const struct qrt_matvec *m, bool gathers, uint64_t rows, uint64_t cols,
			    bool scatters)
{
	uint64_t moved = (scatters ? rows * cols : 0) + (gathers ? rows * m->depth : 0);

	return (rows + ARRANGE_COST) * roundup(cols, QRT_PANEL) * m->depth + moved * SCATTER_COST;
}

/* The factors can trade places, which transposes the output and changes no bit of it. */
static void orient(struct qrt_matvec *m, bool single)
{
	const struct qrt_plane *operand = m->grid.command->operand;
	const ptrdiff_t *stride = operand[QNPU_OUT].stride;
	size_t rows = m->grid.rows, cols = m->grid.cols;

	if (single ? rows == 1 :
		     layout_cost(m, operand[QNPU_IN0].stride[1] != 1, rows, cols, stride[1] != 1) <=
			     layout_cost(m, operand[QNPU_IN1].stride[1] != 1, cols, rows,
					 stride[0] != 1))
		return;
	m->swapped = true;
	m->grid.rows = cols;
	m->grid.cols = rows;
}

/* Shrinks the grid's blocks until they are even, and each thread has several. */
static void share_blocks(struct qrt_matvec *m, bool gathers)
{
	struct qrt_grid *g = &m->grid;
	size_t mr = m->kernels->mr, threads = qrt_settings()->config.threads;
	size_t down = howmany(g->rows, g->part_rows), across = howmany(g->cols, g->part_cols);
	size_t cost = layout_cost(m, gathers, g->rows, g->cols, true);
	size_t matrices = g->command->matrices,
	       tasks = threads > 1 ? threads * TASKS_PER_THREAD : 1;
	size_t wanted = MIN(howmany(tasks, matrices), cost / MIN_TASK_COST);

	while (down * across < wanted || (wanted >= threads && down * across % threads)) {
		/* Cutting across rearranges a, and cutting down rearranges b unless it is arranged. */
		bool cuts_across = m->arranged ? g->cols / across > g->rows / down :
						 g->cols / (across + 1) >= 2 * QRT_MAX_NR ||
							 g->rows / (down + 1) < 2 * mr;
		size_t rearranging = cuts_across && gathers ? SCATTER_COST : ARRANGE_COST;

		if (down * across % threads == 0 && (cuts_across || !m->arranged) &&
		    rearranging * MAX_REARRANGING > (cuts_across ? g->cols : g->rows))
			break;
		if (cuts_across && across >= howmany(g->cols, QRT_MAX_NR))
			break;
		across += cuts_across;
		down += !cuts_across;
	}
	/* NOLINTBEGIN(clang-analyzer-core.DivideZero): a valid command has rows and columns */
	g->part_rows = roundup(howmany(g->rows, down), mr);
	g->part_cols = roundup(howmany(g->cols, across), QRT_MAX_NR);
	cost = MAX(cost / (down * across), 1);
	/* NOLINTEND(clang-analyzer-core.DivideZero) */
	/* Long tasks are best, since a block prefetches for the next one. */
	g->per_task = MIN(qrt_grid_count(g) / tasks, MAX_TASK_COST / cost);
	g->per_task = MAX(g->per_task, MAX(MIN_TASK_COST / cost, 1));
}

static void plan_blocks(struct qrt_matvec *m, bool single)
{
	struct qrt_grid *g = &m->grid;
	bool gathers = !m->channels && qrt_matvec_a(m, 0).stride[1] != 1;
	size_t slabs = howmany(m->depth, QRT_BLOCK_DEPTH);

	m->slab = slabs == 1 ? m->depth : roundup(howmany(m->depth, slabs), 2 * QRT_PANEL);
	m->scatters = g->command->operand[QNPU_OUT].stride[!m->swapped] != 1;
	m->keeps_sums = slabs > 1 || m->scatters;
	g->run = single ? dot_block : qrt_matvec_block;
	g->part_rows = m->keeps_sums || gathers ? QRT_BLOCK_ROWS : MAX_BLOCK_ROWS;
	g->part_cols = QRT_BLOCK_COLS;
	if (!single && m->slab * QRT_BLOCK_COLS > QRT_SLAB_ELEMENTS)
		g->part_cols = QRT_SLAB_ELEMENTS / m->slab / QRT_MAX_NR * QRT_MAX_NR;
	share_blocks(m, gathers);
}

enum qrt_status qrt_engine_product(struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;
	struct qrt_matvec m = {
		.grid = qrt_grid_of(command),
		.kernels = qrt_matvec_kernels(),
		.depth = cmd->depth,
		.b_size = command->size[QNPU_IN1],
		.arranged = cmd->flags & QRT_CMD_ARRANGED,
	};
	bool stepwise = cmd->flags & QNPU_CMD_STEPWISE, single, done;

	if (cmd->flags & QRT_CMD_WINOGRAD && !stepwise) {
		enum qrt_status status = qrt_engine_winograd(command, &done);

		if (status || done)
			return status;
	}
	m.product = stepwise ? &m.kernels->stepwise : qrt_fastest_product(m.kernels);
	if (cmd->opcode == QNPU_OP_CONV)
		m.channels = qnpu_operand_box(cmd, QNPU_IN0).extent[0];
	single = is_single(&m);
	if (m.b_size == 2 && !m.channels && !m.arranged)
		orient(&m, single);
	plan_blocks(&m, single);
	return qrt_grid_run(&m.grid);
}
