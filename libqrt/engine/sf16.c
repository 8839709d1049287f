// SPDX-License-Identifier: MIT
/* The sf16 unit. As in matvec.c, one task makes a whole block of sums in its own scratch memory. */
#include "kernels/sf16.h"

#include <string.h>

#include "core/threads.h"
#include "engine/command.h"

/* A single vector is not worth arranging a matrix for, unless its sums are very short. */
#define MIN_DOT_DEPTH 32
#define DOT_DEPTH 4096
/* One row of short sums is so little work that a task takes this many blocks of it. */
#define ROW_BLOCKS 32

struct workspace {
	char arranged[QRT_SF16_SCRATCH];
	uint64_t sums[QRT_SF16_ROWS * QRT_SF16_SUM_STRIDE];
	int16_t codes[QRT_SF16_ROWS * QRT_SF16_COLS];
	int16_t x[DOT_DEPTH];
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

/* out[i][j] from a[i][k] and b[j][k], with vector lanes along j. */
struct matvec {
	struct qrt_command *command;
	struct qrt_plane out, a, b, addend;
	size_t rows, cols, depth;
	size_t task_cols;
	unsigned int shift;
};

static void apply_run(void *arg, void *const data[], size_t count)
{
	uint64_t events[QNPU_MAX_EVENTS] = { 0 };
	struct qrt_command *command = arg;

	qrt_sf16_kernels()->apply(command->cmd->opcode, data, count, events);
	for (size_t i = 0; i < QNPU_MAX_EVENTS; i++)
		if (events[i])
			command->events[i] += events[i];
}

_Static_assert(QRT_WALK_RUN <= QRT_SF16_RUN, "the kernels must take a whole run");

enum qrt_status qrt_engine_sf16_each(struct qrt_command *command)
{
	struct qrt_walk walk;

	qrt_command_walk(command, QNPU_MAX_OPERANDS, &walk);
	return qrt_walk_map(&walk, apply_run, command);
}

static struct qrt_plane sums_plane(struct workspace *ws)
{
	return qrt_plane_dense(ws->sums, QRT_SF16_SUM_STRIDE);
}

static void start_sums(const struct matvec *blk, struct workspace *ws)
{
	size_t size = blk->command->size[QNPU_IN2];

	if (size == sizeof(uint64_t)) {
		qrt_plane_copy(sums_plane(ws), blk->addend, blk->rows, blk->cols, size);
		return;
	}
	if (size)
		qrt_plane_copy(qrt_plane_dense(ws->codes, blk->cols), blk->addend, blk->rows,
			       blk->cols, size);
	for (size_t i = 0; i < blk->rows; i++) {
		uint64_t *sums = ws->sums + i * QRT_SF16_SUM_STRIDE;

		if (!size)
			memset(sums, 0, blk->cols * sizeof(*sums));
		for (size_t j = 0; size && j < blk->cols; j++)
			sums[j] = ws->codes[i * blk->cols + j] * SF16_ONE;
	}
}

/* @count codes from [@row][@k] on: where they are if they are dense, or else copied to @spare. */
static const int16_t *dense_run(struct qrt_plane plane, size_t row, size_t k, size_t count,
				int16_t *spare)
{
	plane = qrt_plane_at(plane, row, k, 2);
	if (plane.stride[1] == 1)
		return plane.data;
	qrt_plane_copy(qrt_plane_dense(spare, count), plane, 1, count, 2);
	return spare;
}

static void add_dots(const struct matvec *blk, struct workspace *ws)
{
	for (size_t k = 0; k < blk->depth; k += DOT_DEPTH) {
		size_t count = MIN(DOT_DEPTH, blk->depth - k);
		const int16_t *x = dense_run(blk->a, 0, k, count, ws->x);

		for (size_t j = 0; j < blk->cols; j++) {
			const int16_t *y = dense_run(blk->b, j, k, count, ws->codes);

			ws->sums[j] += (uint64_t)qrt_sf16_kernels()->dot(x, y, count) << blk->shift;
		}
	}
}

static void add_slabs(const struct matvec *blk, struct workspace *ws)
{
	for (size_t k = 0; k < blk->depth; k += QRT_SF16_DEPTH) {
		struct qrt_sf16_slab slab = {
			.sums = ws->sums,
			.a = qrt_plane_at(blk->a, 0, k, 2),
			.b = qrt_plane_at(blk->b, 0, k, 2),
			.rows = blk->rows,
			.cols = blk->cols,
			.depth = MIN(QRT_SF16_DEPTH, blk->depth - k),
			.shift = blk->shift,
		};

		qrt_sf16_kernels()->product(&slab, ws->arranged);
	}
}

static void store_sums(const struct matvec *blk, struct workspace *ws)
{
	size_t size = blk->command->size[QNPU_OUT], saturated = 0;
	struct qrt_plane results = sums_plane(ws);

	if (size == sizeof(int16_t)) {
		results = blk->out.stride[1] == 1 ? blk->out :
						    qrt_plane_dense(ws->codes, blk->cols);
		for (size_t i = 0; i < blk->rows; i++)
			saturated += qrt_sf16_kernels()->narrow(qrt_plane_at(results, i, 0, 2).data,
								ws->sums + i * QRT_SF16_SUM_STRIDE,
								blk->cols);
	}
	if (results.data != blk->out.data)
		qrt_plane_copy(blk->out, results, blk->rows, blk->cols, size);
	if (saturated)
		blk->command->events[QNPU_EVENT_SATURATED] += saturated;
}

static void run_block(struct matvec blk, size_t row, size_t col, void *scratch)
{
	const size_t *size = blk.command->size;

	blk.rows = MIN(QRT_SF16_ROWS, blk.rows - row);
	blk.cols = MIN(QRT_SF16_COLS, blk.cols - col);
	blk.a = qrt_plane_at(blk.a, row, 0, 2);
	blk.b = qrt_plane_at(blk.b, col, 0, 2);
	blk.out = qrt_plane_at(blk.out, row, col, size[QNPU_OUT]);
	if (blk.addend.data)
		blk.addend = qrt_plane_at(blk.addend, row, col, size[QNPU_IN2]);

	start_sums(&blk, scratch);
	if (blk.rows == 1 && blk.depth >= MIN_DOT_DEPTH && (blk.b.stride[1] == 1 || blk.cols == 1))
		add_dots(&blk, scratch);
	else
		add_slabs(&blk, scratch);
	store_sums(&blk, scratch);
}

static void matvec_task(void *arg, size_t task, void *scratch)
{
	const struct matvec *m = arg;
	size_t across = howmany(m->cols, m->task_cols), first = task % across * m->task_cols;

	for (size_t col = first; col < MIN(first + m->task_cols, m->cols); col += QRT_SF16_COLS)
		run_block(*m, task / across * QRT_SF16_ROWS, col, scratch);
}

enum qrt_status qrt_engine_sf16_matvec(struct qrt_command *command)
{
	static const int16_t unit = 1;
	const struct qrt_plane *operand = command->operand;
	const struct qnpu_cmd *cmd = command->cmd;
	/* The factors trade places if that fills the vectors better. */
	bool swap = cmd->cols < MIN(cmd->rows, QRT_SF16_ROWS);
	struct qrt_plane second = operand[QNPU_IN1];
	struct matvec m = {
		.command = command,
		.out = swap ? qrt_plane_transpose(operand[QNPU_OUT]) : operand[QNPU_OUT],
		.addend = swap ? qrt_plane_transpose(operand[QNPU_IN2]) : operand[QNPU_IN2],
		.rows = swap ? cmd->cols : cmd->rows,
		.cols = swap ? cmd->rows : cmd->cols,
		.depth = cmd->depth,
	};

	/* No code stands for 1, so a plain sum multiplies by the code 1 and shifts. */
	if (!second.data) {
		second = (struct qrt_plane){ (void *)&unit, { 0, 0 } };
		m.shift = SF16_BITS;
	}
	m.a = swap ? second : operand[QNPU_IN0];
	m.b = swap ? operand[QNPU_IN0] : second;
	m.task_cols = QRT_SF16_COLS;
	if (m.rows == 1 && m.depth < MIN_DOT_DEPTH)
		m.task_cols *= ROW_BLOCKS;
	return qrt_parallel(howmany(m.rows, QRT_SF16_ROWS) * howmany(m.cols, m.task_cols),
			    matvec_task, &m);
}
