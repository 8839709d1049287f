// SPDX-License-Identifier: MIT
/*
 * MATVEC. The output is cut into blocks, and one task arranges, multiplies and finishes a whole block
 * in its own scratch memory. Tasks therefore never wait for each other, and each sum is made by
 * one thread in one order.
 */
#include "kernels/matvec.h"

#include <stdlib.h>

#include "core/threads.h"
#include "engine/analog.h"
#include "kernels/bf16.h"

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
	union {
		uint16_t gathered[GATHERED_ROWS * DOT_DEPTH];
		struct {
			float out[GATHERED_ROWS * QRT_BLOCK_COLS];
			float addend[GATHERED_ROWS * QRT_BLOCK_COLS];
		};
	};
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

/* out[i][j] from a[i][k] and b[j][k], with vector lanes along j. */
struct matvec {
	struct qrt_command *command;
	const struct qrt_matvec_kernels *kernels;
	const struct qrt_product *product;
	struct qrt_plane a, b;
	struct qrt_epilogue epilogue; /* with any strides */
	size_t rows, cols, depth;
	size_t block_rows, block_cols, blocks_across;
	bool single;
	const struct qrt_analog_run *analog;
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
	size_t count, bytes, per_tile;
};

static struct prefetch plan_prefetch(const struct matvec *m, size_t col, size_t k, size_t depth,
				     size_t tiles)
{
	bool dense_in_k = m->b.stride[1] == 1;
	struct prefetch p = { 0 };
	size_t cols;

	if (col >= m->cols || (!dense_in_k && m->b.stride[0] != 1))
		return p;
	cols = MIN(m->kernels->nr, m->cols - col);
	p.runs = qrt_plane_at(m->b, col, k, 2);
	if (!dense_in_k)
		p.runs = qrt_plane_transpose(p.runs);
	p.count = dense_in_k ? cols : depth;
	p.bytes = 2 * (dense_in_k ? depth : cols);
	p.per_tile = howmany(p.count, tiles);
	return p;
}

static void prefetch_slice(struct prefetch *p)
{
	for (size_t n = 0; n < p->per_tile && p->count; n++) {
		const char *run = qrt_plane_at(p->runs, --p->count, 0, 2).data;

		for (size_t at = 0; at < p->bytes; at += CACHE_LINE)
			__builtin_prefetch(run + at, 0, 2);
	}
}

/* Adds up to QRT_BLOCK_DEPTH terms to each sum. Returns the product to go on with. */
static const struct qrt_product *sum_slab(const struct matvec *m, const struct qrt_part *blk,
					  const struct qrt_product *product, size_t k,
					  struct workspace *ws)
{
	const struct qrt_matvec_kernels *kernels = m->kernels;
	size_t depth = MIN(QRT_BLOCK_DEPTH, m->depth - k), mr = kernels->mr, nr = kernels->nr;
	struct qrt_plane a = qrt_plane_at(m->a, blk->row, k, 2);
	bool tiny;

	a = gather_unless(a.stride[1] == 1, a, blk->rows, depth, 2, ws->gathered);
	tiny = product->arrange_a(ws->a, a, blk->rows, depth);

	for (size_t j = 0; j < blk->cols; j += nr) {
		struct prefetch next =
			plan_prefetch(m, blk->col + j + nr, k, depth, howmany(blk->rows, mr));
		struct qrt_plane b = qrt_plane_at(m->b, blk->col + j, k, 2);
		size_t cols = MIN(nr, blk->cols - j);

		b = gather_unless(b.stride[0] == 1 || b.stride[1] == 1, b, cols, depth, 2,
				  ws->gathered + QRT_BLOCK_ROWS * QRT_BLOCK_DEPTH);
		tiny |= kernels->arrange_b(ws->b, b, cols, depth);
		if (tiny && product->flushes) {
			product = &kernels->precise;
			product->arrange_a(ws->a, a, blk->rows, depth);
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

/* Takes at most GATHERED_ROWS rows. */
static void finish_rows(const struct matvec *m, const struct qrt_part *blk, const float *sums,
			struct workspace *ws)
{
	struct qrt_epilogue e = m->epilogue;
	struct qrt_plane out = qrt_plane_at(e.out, blk->row, blk->col, e.out_size);

	e.out = out.stride[1] == 1 ? out : qrt_plane_dense(ws->out, blk->cols);
	if (e.addend.data)
		e.addend = gather_unless(e.addend.stride[1] == 0 || e.addend.stride[1] == 1,
					 qrt_plane_at(e.addend, blk->row, blk->col, e.addend_size),
					 blk->rows, blk->cols, e.addend_size, ws->addend);

	if (m->kernels->finish(&e, sums, blk->rows, blk->cols))
		for (size_t i = 0; i < blk->rows; i++)
			qrt_command_settle(m->command, qrt_plane_at(e.out, i, 0, e.out_size).data,
					   blk->cols);
	if (e.out.data != out.data)
		qrt_plane_copy(out, e.out, blk->rows, blk->cols, e.out_size);
}

static void matvec_task(void *arg, size_t task, void *scratch)
{
	const struct matvec *m = arg;
	const struct qrt_product *product = m->product;
	struct workspace *ws = scratch;
	struct qrt_part blk = {
		.row = task / m->blocks_across * m->block_rows,
		.col = task % m->blocks_across * m->block_cols,
	};

	blk.rows = MIN(m->block_rows, m->rows - blk.row);
	blk.cols = MIN(m->block_cols, m->cols - blk.col);
	if (m->analog)
		qrt_analog_sum(m->analog, &blk, ws->sums);
	else if (m->single)
		sum_single(m, &blk, ws);
	else
		for (size_t k = 0; k < m->depth; k += QRT_BLOCK_DEPTH)
			product = sum_slab(m, &blk, product, k, ws);

	for (size_t i = 0; i < blk.rows; i += GATHERED_ROWS) {
		struct qrt_part part = { blk.row + i, blk.col, MIN(GATHERED_ROWS, blk.rows - i),
					 blk.cols };

		finish_rows(m, &part, ws->sums + i * QRT_SUM_STRIDE, ws);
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
	const ptrdiff_t *stride = m->epilogue.out.stride;
	struct matvec was = *m;

	if (m->single ? m->rows == 1 :
			layout_cost(m, m->a, m->rows, m->cols, stride[1] != 1) <=
				layout_cost(m, m->b, m->cols, m->rows, stride[0] != 1))
		return;
	m->a = was.b;
	m->b = was.a;
	m->rows = was.cols;
	m->cols = was.rows;
	m->epilogue.out = qrt_plane_transpose(was.epilogue.out);
	m->epilogue.addend = qrt_plane_transpose(was.epilogue.addend);
}

/* Makes even blocks, as large as the caches allow while leaving each thread several. */
static size_t plan_blocks(struct matvec *m)
{
	size_t mr = m->kernels->mr, nr = m->kernels->nr, threads = qrt_settings()->config.threads;
	size_t down = howmany(m->rows, QRT_BLOCK_ROWS), across = howmany(m->cols, QRT_BLOCK_COLS);
	size_t worthwhile = layout_cost(m, m->a, m->rows, m->cols, true) / MIN_TASK_COST;
	size_t wanted = threads > 1 ? MIN(threads * TASKS_PER_THREAD, worthwhile) : 1;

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
	return howmany(m->rows, m->block_rows) * m->blocks_across;
}

enum qrt_status qrt_engine_matvec(struct qrt_command *command)
{
	const struct qrt_matvec_kernels *kernels = qrt_matvec_kernels();
	const struct qnpu_cmd *cmd = command->cmd;
	bool native = kernels->native.tile && qrt_settings()->isa >= kernels->native_isa;
	struct qrt_analog_run analog;
	struct matvec m = {
		.command = command,
		.kernels = kernels,
		.product = native ? &kernels->native : &kernels->precise,
		.a = command->operand[QNPU_IN0],
		.b = command->operand[QNPU_IN1],
		.epilogue = {
			.out = command->operand[QNPU_OUT],
			.addend = command->operand[QNPU_IN2],
			.out_size = command->size[QNPU_OUT],
			.addend_size = command->size[QNPU_IN2],
			.scale = f32_from_bits(cmd->param.matvec.scale),
			.activation = cmd->param.matvec.activation,
		},
		.rows = cmd->rows,
		.cols = cmd->cols,
		.depth = cmd->depth,
	};

	if (cmd->flags & QNPU_CMD_STEPWISE)
		m.product = &kernels->stepwise;
	else
		m.single = (m.rows == 1 || m.cols == 1) && m.depth >= MIN_DOT_DEPTH;
	if (qrt_settings()->config.analog) {
		qrt_analog_begin(&analog, command);
		m.analog = &analog;
	} else {
		orient(&m);
	}
	return qrt_parallel(plan_blocks(&m), matvec_task, &m);
}
