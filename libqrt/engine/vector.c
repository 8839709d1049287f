// SPDX-License-Identifier: MIT
/* MAP, SOFTMAX and the norms, and the last step of each command that stores floats. */
#include "core/error.h"
#include "core/threads.h"
#include "engine/grid.h"

#define TASK_ELEMENTS 32768
/* Rows shorter than this are joined, so that they fill whole vectors. */
#define SHORT_ROW 16
/* A transposed operand is gathered from this many rows at once, to use whole cache lines. */
#define GATHERED_ROWS 16

struct rows {
	struct qrt_grid grid;
	atomic_bool out_of_memory;
};

struct workspace {
	struct qrt_spare spare;
	float rows[];
};

#define MAX_SCRATCH_ROW ((QRT_SCRATCH_SIZE - sizeof(struct workspace)) / sizeof(float))

static bool is_usable(struct qrt_plane plane, bool input, bool joined, size_t cols)
{
	if (!plane.data || (input && !plane.stride[1] && (!joined || !plane.stride[0])))
		return true;
	return plane.stride[1] == 1 && (!joined || plane.stride[0] == (ptrdiff_t)cols);
}

/* Takes at most QRT_SPARE_ELEMENTS elements, unless every operand is usable as it is. */
static void store_tile(struct qrt_command *command, struct qrt_map m, size_t rows, size_t cols,
		       bool joined, struct qrt_spare *spare)
{
	struct qrt_plane out = m.out.plane;

	for (int i = 0; i < QRT_MAP_INPUTS; i++) {
		struct qrt_plane dense = qrt_plane_dense(spare->values[1 + i], cols);

		if (is_usable(m.in[i].plane, true, joined, cols))
			continue;
		qrt_plane_copy(dense, m.in[i].plane, rows, cols, m.in[i].size);
		m.in[i].plane = dense;
	}
	if (!is_usable(out, false, joined, cols))
		m.out.plane = qrt_plane_dense(spare->values[0], cols);

	if (qrt_vector_kernels()->map(&m, joined ? 1 : rows, joined ? rows * cols : cols))
		for (size_t i = 0; i < rows; i++)
			qrt_command_settle(command,
					   qrt_plane_at(m.out.plane, i, 0, m.out.size).data, cols);
	if (m.out.plane.data != out.data)
		qrt_plane_copy(out, m.out.plane, rows, cols, m.out.size);
}

void qrt_command_store(struct qrt_command *command, const struct qrt_map *map, size_t rows,
		       size_t cols, struct qrt_spare *spare)
{
	bool joined = rows > 1 && cols < SHORT_ROW;
	bool usable = is_usable(map->out.plane, false, joined, cols);
	size_t height = rows, width = cols;

	for (int i = 0; i < QRT_MAP_INPUTS; i++)
		usable &= is_usable(map->in[i].plane, true, joined, cols);
	if (!usable) {
		width = MIN(cols, QRT_SPARE_ELEMENTS / MIN(rows, GATHERED_ROWS));
		height = QRT_SPARE_ELEMENTS / width;
	}
	for (size_t row = 0; row < rows; row += height) {
		for (size_t col = 0; col < cols; col += width) {
			struct qrt_map tile = *map;

			tile.out = qrt_reals_at(tile.out, row, col);
			for (int i = 0; i < QRT_MAP_INPUTS; i++)
				tile.in[i] = qrt_reals_at(tile.in[i], row, col);
			store_tile(command, tile, MIN(height, rows - row), MIN(width, cols - col),
				   joined, spare);
		}
	}
}

struct qrt_map qrt_command_epilogue(const struct qrt_command *command, const struct qrt_part *part)
{
	const union qnpu_param *param = &command->cmd->param;
	bool matvec = command->cmd->opcode == QNPU_OP_MATVEC;

	return (struct qrt_map){
		.out = qrt_command_reals(command, QNPU_OUT, part),
		.in[1] = qrt_command_reals(command, QNPU_IN2, part),
		.in[2] = qrt_command_reals(command, QNPU_IN3, part),
		.scale = f32_from_bits(matvec ? param->matvec.scale : param->layer.epilogue.scale),
		.f = matvec ? qnpu_activation_function(param->matvec.activation) :
			      qnpu_epilogue_function(&param->layer.epilogue),
		.may_flush = qrt_command_may_flush(command) && qrt_has_bf16_instructions(),
	};
}

static bool has_narrow_rows(struct qrt_reals r)
{
	return r.size == 2 && r.plane.stride[1] == 1;
}

bool qrt_command_finish(const struct qrt_command *command, const struct qrt_part *part,
			struct qrt_finish *finish)
{
	struct qrt_map m;
	bool clamps;

	if (command->cmd->flags & QNPU_CMD_STEPWISE)
		return false;
	m = qrt_command_epilogue(command, part);
	clamps = m.f.kind == QNPU_FN_CLAMP;
	*finish = (struct qrt_finish){
		.out = m.out.plane.data,
		.residual = m.in[2].plane.data,
		.out_stride = m.out.plane.stride[0],
		.residual_stride = m.in[2].plane.stride[0],
		.bias = m.in[1].plane.data,
		.bias_size = m.in[1].size,
		.low = clamps ? f32_from_bits(m.f.alpha) : -INFINITY,
		.high = clamps ? f32_from_bits(m.f.beta) : INFINITY,
		.may_flush = m.may_flush,
	};
	return m.scale == 1 && (clamps || m.f.kind == QNPU_FN_IDENTITY) && has_narrow_rows(m.out) &&
	       (!finish->bias || (!m.in[1].plane.stride[0] && m.in[1].plane.stride[1] == 1 &&
				  m.in[1].plane.data != finish->out)) &&
	       (!finish->residual || (has_narrow_rows(m.in[2]) && finish->residual != finish->out));
}

void qrt_command_settle_part(struct qrt_command *command, const struct qrt_part *part)
{
	struct qrt_reals out = qrt_command_reals(command, QNPU_OUT, part);

	for (size_t i = 0; i < part->rows; i++)
		qrt_command_settle(command, qrt_reals_at(out, i, 0).plane.data, part->cols);
}

/* In parts of @cols columns. */
static enum qrt_status run_parts(struct qrt_grid *grid, size_t cols)
{
	grid->part_cols = cols;
	grid->part_rows = MIN(grid->rows, howmany(TASK_ELEMENTS, cols));
	grid->per_task = howmany(TASK_ELEMENTS, grid->part_rows * cols);
	return qrt_grid_run(grid);
}

static void map_part(struct qrt_grid *grid, const struct qrt_part *part, void *scratch)
{
	struct qrt_map map = {
		.out = qrt_command_reals(grid->command, QNPU_OUT, part),
		.in = { qrt_command_reals(grid->command, QNPU_IN0, part),
			qrt_command_reals(grid->command, QNPU_IN1, part) },
		.scale = 1,
		.f = grid->command->cmd->param.function,
	};

	qrt_command_store(grid->command, &map, part->rows, part->cols, scratch);
}

enum qrt_status qrt_engine_map(struct qrt_command *command)
{
	struct qrt_grid grid = qrt_grid_of(command);

	grid.run = map_part;
	return run_parts(&grid, MIN(grid.cols, TASK_ELEMENTS / MIN(grid.rows, GATHERED_ROWS)));
}

/* Copies rows of in0 to the float32 rows of @buffer. */
static void load_rows(struct qrt_reals buffer, struct qrt_reals in, size_t rows, size_t cols,
		      struct qrt_spare *spare)
{
	struct qrt_command uncounted = { .size[QNPU_OUT] = sizeof(float) };

	if (in.size == sizeof(float))
		qrt_plane_copy(buffer.plane, in.plane, rows, cols, in.size);
	else
		qrt_command_store(&uncounted, &(struct qrt_map){ buffer, { in }, .scale = 1 }, rows,
				  cols, spare);
}

/* @buffer holds the rows of @part. */
static void transform_rows(struct qrt_command *command, const struct qrt_part *part,
			   struct qrt_reals buffer, struct qrt_spare *spare)
{
	const struct qrt_vector_kernels *kernels = qrt_vector_kernels();
	const struct qnpu_cmd *cmd = command->cmd;
	struct qrt_map map = {
		.out = qrt_command_reals(command, QNPU_OUT, part),
		.in = { buffer, qrt_command_reals(command, QNPU_IN1, part),
			qrt_command_reals(command, QNPU_IN2, part) },
		.scale = 1,
		.f.kind = QNPU_FN_MUL,
	};

	load_rows(buffer, qrt_command_reals(command, QNPU_IN0, part), part->rows, part->cols,
		  spare);
	for (size_t i = 0; i < part->rows; i++) {
		float *row = qrt_plane_at(buffer.plane, i, 0, sizeof(float)).data;

		if (cmd->opcode == QNPU_OP_SOFTMAX)
			kernels->softmax(row, part->cols);
		else
			kernels->normalize(row, part->cols, cmd->opcode == QNPU_OP_LAYER_NORM,
					   f32_from_bits(cmd->param.norm.epsilon));
	}
	qrt_command_store(command, &map, part->rows, part->cols, spare);
}

static void rows_part(struct qrt_grid *grid, const struct qrt_part *part, void *scratch)
{
	size_t stride = roundup(part->cols, QRT_VECTOR_PADDING);
	struct qrt_part few = *part;
	struct qrt_block *block = NULL;
	struct workspace *ws = scratch;

	if (stride > MAX_SCRATCH_ROW &&
	    qrt_pool_get(qrt_host_pool(), stride * sizeof(float), &block)) {
		container_of(grid, struct rows, grid)->out_of_memory = true;
		return;
	}
	/* So few rows at a time that they stay in the nearest cache. */
	for (; few.row < part->row + part->rows; few.row += few.rows) {
		struct qrt_plane buffer = qrt_plane_dense(block ? block->data : ws->rows, stride);

		few.rows =
			MIN(howmany(QRT_SPARE_ELEMENTS, stride), part->row + part->rows - few.row);
		transform_rows(grid->command, &few, (struct qrt_reals){ buffer, sizeof(float) },
			       &ws->spare);
	}
	qrt_pool_put(block);
}

enum qrt_status qrt_engine_rows(struct qrt_command *command)
{
	struct rows r = { qrt_grid_of(command), false };
	enum qrt_status status;

	r.grid.run = rows_part;
	status = run_parts(&r.grid, r.grid.cols);
	return r.out_of_memory ? qrt_fail_memory(r.grid.cols * sizeof(float)) : status;
}
