// SPDX-License-Identifier: MIT
/*
 * MATVEC, LINEAR and CONV. The output is cut into blocks, and one task arranges, multiplies and finishes a whole block
 * in its own scratch memory. Tasks therefore never wait for each other, and each sum is made by
 * one thread in one order.
 */
#include "kernels/matvec.h"

#include <stdlib.h>

#include "core/threads.h"
#include "engine/factors.h"
#include "engine/sweep.h"

/* A single vector is not worth arranging a matrix for, unless its sums are very short. */
#define MIN_DOT_DEPTH 32
/* Its sums are made in pieces, which bounds the memory for gathering strided operands. */
#define DOT_DEPTH 8192
#define GATHERED_ROWS 32

/* Costs, in multiply-adds: arranging an element, moving a strided element, and a worthwhile task. */
#define ARRANGE_COST 8
#define SCATTER_COST 32
#define MIN_TASK_COST ((uint64_t)1 << 20)

#define TASKS_PER_THREAD 4
/* Once the threads have equal shares, another cut may add one part in this many to the work. */
#define MAX_REARRANGING 64
#define CACHE_LINE 64

struct workspace {
	float sums[QRT_BLOCK_ROWS * QRT_SUM_STRIDE];
	float a[QRT_BLOCK_ROWS * QRT_A_STRIDE];
	uint32_t b[QRT_BLOCK_DEPTH / 2 * QRT_MAX_NR];
	uint16_t x[DOT_DEPTH];
	uint8_t codes[QRT_MAX_NR * QRT_BLOCK_DEPTH];
	union {
		uint16_t gathered[GATHERED_ROWS * DOT_DEPTH];
		struct qrt_spare spare;
	};
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

/* out[i][j] from a[i][k] and b[j][k], with vector lanes along j. */
struct matvec {
	struct qrt_command *command;
	const struct qrt_matvec_kernels *kernels;
	const struct qrt_product *product;
	struct qrt_plane a, b; /* of the matrix that a task is at */
	size_t b_size; /* 1 for narrow weights */
	uint32_t channels; /* if a is an image */
	bool swapped; /* a is in1 and b is in0, so the output is transposed */
	size_t rows, cols, depth;
	size_t block_rows, block_cols, blocks_across, blocks_down, blocks, per_task;
	bool single;
};

/* @plane itself if @usable, or else a dense copy at @spare. */
static struct qrt_plane gather_unless(bool usable, struct qrt_plane plane, size_t rows, size_t cols,
				      size_t size, void *spare)
{
	if (usable)
		return plane;
	qrt_plane_copy(qrt_plane_dense(spare, cols), plane, rows, cols, size);
	return qrt_plane_dense(spare, cols);
}

static void sum_single(const struct matvec *m, const struct qrt_part *blk, struct workspace *ws)
{
	size_t group = m->b.stride[1] == 1 ? blk->cols : GATHERED_ROWS;

	memset(ws->sums, 0, roundup(blk->cols, QRT_MAX_NR) * sizeof(float));
	for (size_t k = 0; k < m->depth; k += DOT_DEPTH) {
		size_t depth = MIN(DOT_DEPTH, m->depth - k);
		struct qrt_plane x = qrt_plane_at(m->a, 0, k, 2);

		x = gather_unless(x.stride[1] == 1, x, 1, depth, 2, ws->x);
		if (m->b_size == 1) {
			struct qrt_narrow w =
				qrt_factor_narrow(m->command, blk->matrix, blk->col, k);

			qrt_narrow_kernels()->dots(ws->sums, x.data, &w, blk->cols, depth);
			continue;
		}
		for (size_t j = 0; j < blk->cols; j += group) {
			struct qrt_plane b = qrt_plane_at(m->b, blk->col + j, k, 2);
			size_t count = MIN(group, blk->cols - j);

			b = gather_unless(b.stride[1] == 1, b, count, depth, 2, ws->gathered);
			m->kernels->dots(ws->sums + j, x.data, b, count, depth);
		}
	}
}

/* Fetches the next panel of b a slice at a time, while the tiles of this one keep the CPU busy. */
struct prefetch {
	struct qrt_plane runs; /* each row is dense */
	size_t size, count, bytes, per_tile;
};

static struct prefetch plan_prefetch(const struct matvec *m, size_t col, size_t k, size_t depth,
				     size_t tiles)
{
	bool dense_in_k = m->b.stride[1] == 1;
	struct prefetch p = { .size = m->b_size };
	size_t lanes = qnpu_dtype_lanes(m->command->cmd->operand[QNPU_IN1].dtype), cols;

	if (col >= m->cols || (!dense_in_k && m->b.stride[0] != 1))
		return p;
	cols = MIN(m->kernels->nr, m->cols - col);
	p.runs = qrt_plane_at(m->b, col, k / lanes, p.size);
	depth = howmany(depth, lanes);
	if (!dense_in_k)
		p.runs = qrt_plane_transpose(p.runs);
	p.count = dense_in_k ? cols : depth;
	p.bytes = p.size * (dense_in_k ? depth : cols);
	p.per_tile = howmany(p.count, tiles);
	return p;
}

static void prefetch_slice(struct prefetch *p)
{
	for (size_t n = 0; n < p->per_tile && p->count; n++) {
		const char *run = qrt_plane_at(p->runs, --p->count, 0, p->size).data;

		for (size_t at = 0; at < p->bytes; at += CACHE_LINE)
			__builtin_prefetch(run + at, 0, 2);
	}
}

/* These two return whether they found a tiny value. */
static bool arrange_a(const struct matvec *m, const struct qrt_part *blk,
		      const struct qrt_product *product, size_t k, size_t depth,
		      struct workspace *ws)
{
	struct qrt_plane a;

	if (m->channels) {
		struct qrt_image image = qrt_command_image(m->command, blk->matrix);

		return qrt_image_arrange(&image, m->channels, product, ws->a, blk, k, depth);
	}
	a = qrt_plane_at(m->a, blk->row, k, 2);
	a = gather_unless(a.stride[1] == 1, a, blk->rows, depth, 2, ws->gathered);
	return product->arrange_a(ws->a, a, blk->rows, depth);
}

static bool arrange_b(const struct matvec *m, const struct qrt_part *panel, size_t k, size_t depth,
		      struct workspace *ws)
{
	struct qrt_plane b = qrt_plane_dense(ws->gathered, QRT_A_STRIDE);

	if (m->b_size == 1) {
		struct qrt_narrow w = qrt_factor_narrow(m->command, panel->matrix, panel->col, k);

		w.codes = gather_unless(w.codes.stride[1] == 1, w.codes, panel->cols,
					howmany(depth, qnpu_dtype_lanes(w.dtype)), 1, ws->codes);
		qrt_narrow_kernels()->widen(b, &w, panel->cols, depth);
	} else {
		b = qrt_plane_at(m->b, panel->col, k, 2);
		b = gather_unless(b.stride[0] == 1 || b.stride[1] == 1, b, panel->cols, depth, 2,
				  ws->gathered);
	}
	return m->kernels->arrange_b(ws->b, b, panel->cols, depth);
}

/* Adds up to QRT_BLOCK_DEPTH terms to each sum. Returns the product to go on with. */
static const struct qrt_product *sum_slab(const struct matvec *m, const struct qrt_part *blk,
					  const struct qrt_product *product, size_t k,
					  struct workspace *ws)
{
	const struct qrt_matvec_kernels *kernels = m->kernels;
	size_t depth = MIN(QRT_BLOCK_DEPTH, m->depth - k), mr = kernels->mr, nr = kernels->nr;
	bool tiny = arrange_a(m, blk, product, k, depth, ws);

	for (size_t j = 0; j < blk->cols; j += nr) {
		struct prefetch next =
			plan_prefetch(m, blk->col + j + nr, k, depth, howmany(blk->rows, mr));
		struct qrt_part panel = { .col = blk->col + j,
					  .cols = MIN(nr, blk->cols - j),
					  .matrix = blk->matrix };

		tiny |= arrange_b(m, &panel, k, depth, ws);
		if (tiny && product->flushes) {
			product = &kernels->precise;
			arrange_a(m, blk, product, k, depth, ws);
		}
		for (size_t i = 0; i < blk->rows; i += mr) {
			prefetch_slice(&next);
			product->tile(ws->sums + i * QRT_SUM_STRIDE + j,
				      (char *)ws->a + i * QRT_A_STRIDE * product->a_size, ws->b,
				      MIN(mr, blk->rows - i), howmany(depth, 2), !k);
		}
	}
	return product;
}

static void finish(const struct matvec *m, const struct qrt_part *blk, struct workspace *ws)
{
	struct qrt_part part = *blk;
	struct qrt_map map;

	if (m->swapped) {
		part.row = blk->col;
		part.col = blk->row;
	}
	map = qrt_command_epilogue(m->command, &part);
	if (m->swapped) {
		map.out.plane = qrt_plane_transpose(map.out.plane);
		for (int i = 1; i < QRT_MAP_INPUTS; i++)
			map.in[i].plane = qrt_plane_transpose(map.in[i].plane);
	}
	map.in[0] = (struct qrt_reals){ qrt_plane_dense(ws->sums, QRT_SUM_STRIDE), sizeof(float) };
	qrt_command_store(m->command, &map, blk->rows, blk->cols, &ws->spare);
}

static void choose_matrix(struct matvec *m, size_t matrix)
{
	m->a = qrt_command_plane(m->command, m->swapped ? QNPU_IN1 : QNPU_IN0, matrix);
	m->b = qrt_command_plane(m->command, m->swapped ? QNPU_IN0 : QNPU_IN1, matrix);
}

static void matvec_task(void *arg, size_t task, void *scratch)
{
	struct matvec m = *(const struct matvec *)arg;
	struct workspace *ws = scratch;

	for (size_t n = task * m.per_task; n < MIN((task + 1) * m.per_task, m.blocks); n++) {
		const struct qrt_product *product = m.product;
		struct qrt_part blk = {
			.row = n / m.blocks_across % m.blocks_down * m.block_rows,
			.col = n % m.blocks_across * m.block_cols,
			.matrix = n / m.blocks_across / m.blocks_down,
		};

		blk.rows = MIN(m.block_rows, m.rows - blk.row);
		blk.cols = MIN(m.block_cols, m.cols - blk.col);
		choose_matrix(&m, blk.matrix);
		if (m.single)
			sum_single(&m, &blk, ws);
		else
			for (size_t k = 0; k < m.depth; k += QRT_BLOCK_DEPTH)
				product = sum_slab(&m, &blk, product, k, ws);
		finish(&m, &blk, ws);
	}
}

/* Of making @a the factor that is arranged by rows, which are gathered first unless they are dense. */
static uint64_t layout_cost(const struct matvec *m, struct qrt_plane a, uint64_t rows,
			    uint64_t cols, bool scatters)
{
	uint64_t moved = (scatters ? rows * cols : 0) + (a.stride[1] != 1 ? rows * m->depth : 0);

	return (rows + ARRANGE_COST) * roundup(cols, m->kernels->nr) * m->depth +
	       moved * SCATTER_COST;
}

/* The factors can trade places, which transposes the output and changes no bit of it. */
static void orient(struct matvec *m)
{
	const ptrdiff_t *stride = m->command->operand[QNPU_OUT].stride;
	size_t rows = m->rows;

	if (m->single ? m->rows == 1 :
			layout_cost(m, m->a, m->rows, m->cols, stride[1] != 1) <=
				layout_cost(m, m->b, m->cols, m->rows, stride[0] != 1))
		return;
	m->swapped = true;
	m->rows = m->cols;
	m->cols = rows;
	choose_matrix(m, 0);
}

/* Makes even blocks, as large as the caches allow while leaving each thread several. */
static size_t plan_blocks(struct matvec *m)
{
	size_t mr = m->kernels->mr, nr = m->kernels->nr, threads = qrt_settings()->config.threads;
	size_t down = howmany(m->rows, QRT_BLOCK_ROWS), across = howmany(m->cols, QRT_BLOCK_COLS);
	size_t cost = layout_cost(m, m->a, m->rows, m->cols, true), matrices = m->command->matrices;
	size_t wanted = MIN(howmany(threads * TASKS_PER_THREAD, matrices), cost / MIN_TASK_COST);

	if (threads == 1)
		wanted = 1;
	while (down * across < wanted || (wanted >= threads && down * across % threads)) {
		/* Cutting across rearranges a, which is cheaper than cutting down and rearranging b. */
		bool cuts_across = m->cols / (across + 1) >= 2 * nr ||
				   m->rows / (down + 1) < 2 * mr;
		size_t rearranging = cuts_across && m->a.stride[1] != 1 ? SCATTER_COST :
									  ARRANGE_COST;

		if (down * across % threads == 0 &&
		    rearranging * MAX_REARRANGING > (cuts_across ? m->cols : m->rows))
			break;
		if (cuts_across)
			across++;
		else
			down++;
		if (across >= howmany(m->cols, nr))
			break;
	}
	/* NOLINTBEGIN(clang-analyzer-core.DivideZero): a valid command has rows and columns */
	m->block_rows = roundup(howmany(m->rows, down), mr);
	m->block_cols = roundup(howmany(m->cols, across), nr);
	/* NOLINTEND(clang-analyzer-core.DivideZero) */
	m->blocks_across = howmany(m->cols, m->block_cols);
	m->blocks_down = howmany(m->rows, m->block_rows);
	m->blocks = matrices * m->blocks_down * m->blocks_across;
	m->per_task = MAX(MIN_TASK_COST / cost, 1);
	return howmany(m->blocks, m->per_task);
}

static struct matvec describe(struct qrt_command *command)
{
	const struct qrt_matvec_kernels *kernels = qrt_matvec_kernels();
	bool native = kernels->native.tile && qrt_settings()->isa >= kernels->native_isa;
	struct matvec m = {
		.command = command,
		.kernels = kernels,
		.product = native ? &kernels->native : &kernels->precise,
		.b_size = command->size[QNPU_IN1],
		.rows = command->cmd->rows,
		.cols = command->cmd->cols,
		.depth = command->cmd->depth,
	};

	if (command->cmd->flags & QNPU_CMD_STEPWISE)
		m.product = &kernels->stepwise;
	choose_matrix(&m, 0);
	return m;
}

static bool is_single(const struct matvec *m)
{
	const struct qnpu_cmd *cmd = m->command->cmd;

	if (cmd->flags & QNPU_CMD_STEPWISE || m->depth < MIN_DOT_DEPTH)
		return false;
	if (cmd->opcode == QNPU_OP_MATVEC)
		return m->rows == 1 || m->cols == 1;
	return m->rows == 1 ? m->b.stride[1] == 1 :
			      m->cols == 1 && m->b_size == 2 && m->a.stride[1] == 1;
}

enum qrt_status qrt_engine_product(struct qrt_command *command)
{
	struct matvec m = describe(command);

	if (command->cmd->opcode == QNPU_OP_CONV) {
		m.channels = qnpu_operand_box(command->cmd, QNPU_IN0).extent[0];
		/* To the planning of blocks, patches are dense rows. */
		m.a.stride[1] = 1;
	} else {
		m.single = is_single(&m);
		if (m.b_size == 2)
			orient(&m);
	}
	return qrt_parallel(plan_blocks(&m), matvec_task, &m);
}
