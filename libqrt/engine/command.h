/* SPDX-License-Identifier: MIT */
/* What the engine's units share. */
#ifndef QRT_ENGINE_COMMAND_H
#define QRT_ENGINE_COMMAND_H

#include <qnpu_validate.h>
#include <stdatomic.h>

#include "core/walk.h"
#include "kernels/finish.h"
#include "kernels/vector.h"

/* A command with its operands resolved. An absent operand has no data. */
struct qrt_command {
	const struct qnpu_cmd *cmd;
	struct qrt_plane operand[QNPU_ALL_OPERANDS]; /* of the first matrix */
	size_t size[QNPU_ALL_OPERANDS]; /* of an element */
	size_t matrices;
	ptrdiff_t batch_stride[QNPU_ALL_OPERANDS];
	_Atomic uint64_t events[QNPU_MAX_EVENTS];
};

/* A block of a command's output. */
struct qrt_part {
	size_t row, col, rows, cols;
	size_t matrix;
};

static inline struct qrt_plane qrt_command_plane(const struct qrt_command *command, int operand,
						 size_t matrix)
{
	struct qrt_plane plane = command->operand[operand];

	if (plane.data)
		plane.data = (char *)plane.data + (ptrdiff_t)(matrix * command->size[operand]) *
							  command->batch_stride[operand];
	return plane;
}

/* An operand that has the output's shape, from the start of @part on. */
static inline struct qrt_reals qrt_command_reals(const struct qrt_command *command, int operand,
						 const struct qrt_part *part)
{
	struct qrt_reals r = { qrt_command_plane(command, operand, part->matrix),
			       command->size[operand] };

	return qrt_reals_at(r, part->row, part->col);
}

/* Whether a product may take subnormals as zero. Those that a single op records never do. */
static inline bool qrt_command_may_flush(const struct qrt_command *command)
{
	return command->cmd->opcode != QNPU_OP_MATVEC && command->size[QNPU_IN1] == 2 &&
	       !(command->cmd->flags & QNPU_CMD_STEPWISE);
}

typedef enum qrt_status qrt_unit_fn(struct qrt_command *command);

qrt_unit_fn qrt_engine_copy, qrt_engine_fill, qrt_engine_elementwise, qrt_engine_sf16_each;
qrt_unit_fn qrt_engine_product, qrt_engine_taps, qrt_engine_map, qrt_engine_rows;
/* These take only the first matrix of a batch. So do all products under an analog model. */
qrt_unit_fn qrt_engine_window, qrt_engine_sf16_matvec;

/* A walk over the first @count operands, all of which have the output's shape. */
void qrt_command_walk(const struct qrt_command *command, size_t count, struct qrt_walk *walk);

/* Counts the infinities and NaNs in a dense run of results, and gives each NaN the same bits. */
void qrt_command_settle(struct qrt_command *command, void *results, size_t count);

#define QRT_SPARE_ELEMENTS 4096

/* Where strided operands are gathered. */
struct qrt_spare {
	float values[1 + QRT_MAP_INPUTS][QRT_SPARE_ELEMENTS];
};

/* Writes and settles results, on the calling thread. @map may have any strides. */
void qrt_command_store(struct qrt_command *command, const struct qrt_map *map, size_t rows,
		       size_t cols, struct qrt_spare *spare);

/* What turns a product's sums into @part of its output. The caller gives in[0] the sums. */
struct qrt_map qrt_command_epilogue(const struct qrt_command *command, const struct qrt_part *part);

/* Whether a kernel can apply that epilogue itself. If so, @finish describes it. */
bool qrt_command_finish(const struct qrt_command *command, const struct qrt_part *part,
			struct qrt_finish *finish);

/* Settles the results in @part, after a kernel has found that some may need it. */
void qrt_command_settle_part(struct qrt_command *command, const struct qrt_part *part);

#endif /* QRT_ENGINE_COMMAND_H */
