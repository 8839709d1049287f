// SPDX-License-Identifier: MIT
/*
 * MATVEC, LINEAR and CONV. The output is cut into blocks, and one task arranges, multiplies and
 * finishes a whole block in its own scratch memory. Tasks therefore never wait for each other, and
 * each sum is made by one thread in one order.
 *
 * A block's sums are made a slab of terms at a time. The slab of b stays in L2, while strips of a's
 * rows, and their sums, pass through L1.
 */
#include "core/threads.h"
#include "engine/factors.h"
#include "engine/product.h"

#define STRIP_BYTES 20480
#define MAX_STRIP_ROWS 96
#define MAX_MR 12
#define CACHE_LINE 64

struct workspace {
	float sums[QRT_BLOCK_ROWS * QRT_SUM_STRIDE];
	float a[(MAX_STRIP_ROWS + MAX_MR) * QRT_A_STRIDE];
	/* With room for each panel's padding. */
	uint32_t b[QRT_SLAB_ELEMENTS / 2 + QRT_PANEL * 2 * QRT_BLOCK_COLS];
	uint8_t codes[QRT_MAX_NR * QRT_BLOCK_DEPTH];
	uint16_t gathered[QRT_BLOCK_ROWS * QRT_BLOCK_DEPTH];
	struct qrt_spare spare;
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

/* Some of the terms of a block. There are none if the depth is 0. */
struct slab {
	struct qrt_part part;
	size_t k, depth;
};

/* Rows of b, each dense, that are fetched a few at a time while the tiles keep the CPU busy. */
struct prefetch {
	struct qrt_plane runs;
	size_t size, count, bytes, per_call;
};

struct block {
	const struct qrt_matvec *m;
	struct workspace *ws;
	const struct qrt_product *product;
	struct slab now, next;
	struct qrt_strip strip;
	struct qrt_finish finish;
	struct prefetch prefetch;
};

static struct slab slab_at(const struct qrt_matvec *m, struct qrt_part part, size_t k)
{
	if (k >= m->depth && !qrt_grid_advance(&m->grid, &part))
		return (struct slab){ 0 };
	k = k < m->depth ? k : 0;
	return (struct slab){ part, k, MIN(m->slab, m->depth - k) };
}

static struct prefetch plan_prefetch(const struct qrt_matvec *m, const struct slab *s, size_t calls)
{
	size_t lanes = qnpu_dtype_lanes(m->grid.command->cmd->operand[QNPU_IN1].dtype);
	struct qrt_plane b = qrt_matvec_b(m, s->part.matrix);
	struct prefetch p = { .size = m->b_size };
	size_t depth = howmany(s->depth, lanes);
	bool dense_in_k = b.stride[1] == 1;

	if (!depth || (!dense_in_k && b.stride[0] != 1))
		return p;
	p.runs = qrt_plane_at(b, s->part.col, s->k / lanes, p.size);
	if (!dense_in_k)
		p.runs = qrt_plane_transpose(p.runs);
	p.count = dense_in_k ? s->part.cols : depth;
	p.bytes = p.size * (dense_in_k ? depth : s->part.cols);
	p.per_call = howmany(p.count, calls);
	return p;
}

static void prefetch_some(struct prefetch *p)
{
	for (size_t n = 0; n < p->per_call && p->count; n++, p->count--) {
		for (size_t at = 0; at < p->bytes; at += CACHE_LINE)
			__builtin_prefetch((const char *)p->runs.data + at, 0, 2);
		p->runs = qrt_plane_at(p->runs, p->count > 1, 0, p->size);
	}
}

/* This and the next two return whether they found a tiny value; see struct qrt_product. */
static bool arrange_a(const struct block *blk, const struct qrt_part *rows)
{
	const struct qrt_matvec *m = blk->m;
	const struct slab *s = &blk->now;
	struct qrt_plane a;

	if (m->channels) {
		struct qrt_image image = qrt_command_image(m->grid.command, rows->matrix);

		return qrt_image_arrange(&image, m->channels, blk->product, blk->ws->a, rows, s->k,
					 s->depth);
	}
	a = qrt_plane_at(qrt_matvec_a(m, rows->matrix), rows->row, s->k, 2);
	if (a.stride[1] == 1)
		return blk->product->arrange_a(blk->ws->a, a, rows->rows, s->depth);
	/* A transposed a is gathered for the whole block, so as to use whole cache lines. */
	if (rows->row == s->part.row)
		qrt_plane_copy(qrt_plane_dense(blk->ws->gathered, s->depth), a, s->part.rows,
			       s->depth, 2);
	a = qrt_plane_dense(blk->ws->gathered + (rows->row - s->part.row) * s->depth, s->depth);
	return blk->product->arrange_a(blk->ws->a, a, rows->rows, s->depth);
}

static bool arrange_b(const struct block *blk, struct qrt_panels to, size_t col, size_t cols)
{
	const struct qrt_matvec *m = blk->m;
	const struct slab *s = &blk->now;
	struct qrt_plane b = qrt_plane_dense(blk->ws->gathered, QRT_A_STRIDE);

	if (m->b_size == 1) {
		struct qrt_narrow w = qrt_factor_narrow(m->grid.command, s->part.matrix, col, s->k);

		w.codes = qrt_gather_unless(w.codes.stride[1] == 1, w.codes, cols,
					    howmany(s->depth, qnpu_dtype_lanes(w.dtype)), 1,
					    blk->ws->codes);
		qrt_narrow_kernels()->widen(b, &w, cols, s->depth);
	} else {
		b = qrt_plane_at(qrt_matvec_b(m, s->part.matrix), col, s->k, 2);
		b = qrt_gather_unless(b.stride[0] == 1 || b.stride[1] == 1, b, cols, s->depth, 2,
				      blk->ws->gathered);
	}
	return m->kernels->arrange_b(to, b, cols, s->depth);
}

static bool take_plain_b(struct block *blk, size_t strips)
{
	const struct qrt_part *part = &blk->now.part;
	struct qrt_panels to = { blk->ws->b, QRT_PANEL,
				 roundup(blk->strip.pairs, QRT_PANEL) * QRT_PANEL };
	bool tiny = false;

	blk->strip.b = to.words;
	blk->strip.apart = to.apart;
	blk->strip.ahead = (uintptr_t)to.words;
	blk->prefetch = plan_prefetch(blk->m, &blk->next, strips * howmany(part->cols, QRT_MAX_NR));
	for (size_t j = 0; j < part->cols; j += QRT_MAX_NR) {
		tiny |= arrange_b(blk, to, part->col + j, MIN(QRT_MAX_NR, part->cols - j));
		to.words += QRT_MAX_NR / QRT_PANEL * to.apart;
	}
	return tiny;
}

static void take_arranged_b(struct block *blk)
{
	const struct slab *now = &blk->now, *next = &blk->next;
	const struct qrt_command *command = blk->m->grid.command;
	struct qrt_panels b = qrt_command_panels(command, now->part.matrix);
	struct qrt_strip *s = &blk->strip;

	s->b = qrt_panels_at(b, now->part.col) + now->k / 2 * QRT_PANEL;
	s->apart = b.apart;
	s->pace = qrt_prefetch_pace(now->part.rows, blk->m->kernels->mr);
	/* After the last slab, the next layer's weights are likely to follow. */
	s->ahead = (uintptr_t)b.words + howmany(blk->m->grid.cols, QRT_PANEL) * b.apart * 4;
	if (next->depth)
		s->ahead = (uintptr_t)(qrt_panels_at(qrt_command_panels(command, next->part.matrix),
						     next->part.col) +
				       next->k / 2 * QRT_PANEL);
}

static void multiply_strip(struct block *blk)
{
	struct qrt_strip some = blk->strip;

	if (!blk->prefetch.count) {
		blk->product->multiply(&blk->strip);
		return;
	}
	for (size_t j = 0; j < blk->strip.cols; j += QRT_MAX_NR) {
		some.cols = MIN(QRT_MAX_NR, blk->strip.cols - j);
		prefetch_some(&blk->prefetch);
		blk->product->multiply(&some);
		some.sums += QRT_MAX_NR;
		some.col += QRT_MAX_NR;
		some.b += QRT_MAX_NR / QRT_PANEL * some.apart;
	}
}

/* Changes to the product that keeps subnormals, if they may arise and matter. Returns whether it did. */
static bool becomes_precise(struct block *blk, bool tiny)
{
	if (!tiny || !blk->product->flushes || qrt_command_may_flush(blk->m->grid.command))
		return false;
	blk->product = &blk->m->kernels->precise;
	return true;
}

static bool kernel_finishes(struct block *blk)
{
	const struct qrt_matvec *m = blk->m;

	return !m->swapped && m->kernels->finish_cols &&
	       !(blk->now.part.cols % m->kernels->finish_cols) &&
	       qrt_command_finish(m->grid.command, &blk->now.part, &blk->finish);
}

static void sum_slab(struct block *blk)
{
	const struct qrt_matvec *m = blk->m;
	const struct qrt_part *part = &blk->now.part;
	size_t mr = m->kernels->mr, row_bytes = m->slab * m->product->a_size + part->cols * 4;
	size_t height = MIN(MAX(STRIP_BYTES / row_bytes / mr, 1) * mr, MAX_STRIP_ROWS);
	bool last = blk->now.k + blk->now.depth == m->depth;
	struct qrt_part rows = *part;

	blk->strip = (struct qrt_strip){ .sums = blk->ws->sums,
					 .a = blk->ws->a,
					 .cols = part->cols,
					 .pairs = howmany(blk->now.depth, 2),
					 .first = !blk->now.k };
	if (last && kernel_finishes(blk))
		blk->strip.finish = &blk->finish;
	if (m->arranged)
		take_arranged_b(blk);
	else
		becomes_precise(blk, take_plain_b(blk, MAX(part->rows / height, 1)));
	for (size_t left = part->rows; left; left -= rows.rows, rows.row += rows.rows) {
		rows.rows = left < height + mr ? left : height;
		blk->strip.rows = rows.rows;
		blk->strip.row = rows.row - part->row;
		if (becomes_precise(blk, arrange_a(blk, &rows)))
			arrange_a(blk, &rows);
		multiply_strip(blk);
		if (last && !m->scatters && !blk->strip.finish)
			qrt_matvec_finish(m, &rows, blk->strip.sums, &blk->ws->spare);
		if (m->keeps_sums)
			blk->strip.sums += rows.rows * QRT_SUM_STRIDE;
	}
	if (last && m->scatters)
		qrt_matvec_finish(m, part, blk->ws->sums, &blk->ws->spare);
	if (blk->strip.finish && blk->finish.nonfinite)
		qrt_command_settle_part(m->grid.command, part);
}

void qrt_matvec_block(struct qrt_grid *grid, const struct qrt_part *part, void *scratch)
{
	const struct qrt_matvec *m = container_of(grid, struct qrt_matvec, grid);
	struct block blk = { m, scratch, m->product, .next = slab_at(m, *part, 0) };

	do {
		blk.now = blk.next;
		blk.next = slab_at(m, *part, blk.now.k + blk.now.depth);
		sum_slab(&blk);
	} while (blk.next.k);
}
