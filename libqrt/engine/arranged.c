// SPDX-License-Identifier: MIT
#include "engine/arranged.h"

#include "core/threads.h"
#include "core/walk.h"
#include "kernels/cast.h"
#include "kernels/winograd.h"

/* The longest row that fits in scratch memory. */
#define MAX_STRIDE ((size_t)(QRT_WINOGRAD_TAPS + QRT_WINOGRAD_TERMS) * QRT_BLOCK_DEPTH)
/* With fewer channels or filters, the transforms cost most of what Winograd's form saves. */
#define MIN_WINOGRAD_WIDTH 33

struct workspace {
	union {
		float gathered[QRT_PANEL * MAX_STRIDE];
		uint32_t panels[2][QRT_PANEL * MAX_STRIDE / 2];
	};
	uint16_t rounded[QRT_PANEL * MAX_STRIDE];
	uint16_t rows[QRT_PANEL * MAX_STRIDE];
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");
_Static_assert(MAX_STRIDE % (2 * QRT_PANEL) == 0, "arrange_b() writes whole squares");

struct arranging {
	struct qrt_tensor values; /* with four axes, or else a matrix (depth, outputs) */
	struct qrt_arrangement how;
	size_t count, depth;
	uint16_t *to;
};

struct qrt_arrangement qrt_plan_arrangement(const struct qrt_tensor *values, bool unit_steps)
{
	size_t rows = values->shape[0], depth = rows ? qrt_tensor_get_count(values) / rows : 0;
	struct qrt_arrangement how = { .flags = QRT_CMD_ARRANGED, .stride = roundup(depth, 2) };
	size_t channels = values->shape[1];

	if (!depth || depth > MAX_STRIDE ||
	    (values->dtype != QRT_FLOAT32 && values->dtype != QRT_BFLOAT16))
		return (struct qrt_arrangement){ 0 };
	if (unit_steps && values->rank == 4 && values->shape[2] == 3 && values->shape[3] == 3 &&
	    MIN(rows, channels) >= MIN_WINOGRAD_WIDTH && channels <= QRT_BLOCK_DEPTH) {
		how.flags |= QRT_CMD_WINOGRAD;
		how.stride += QRT_WINOGRAD_TERMS * roundup(channels, 2);
	}
	how.size = roundup(rows, QRT_PANEL) * how.stride * sizeof(uint16_t);
	return how;
}

/* Turns filters from [channel][tap] to [tap][channel], and appends Winograd's form if wanted. */
static struct qrt_plane order_filters(const struct arranging *a, size_t count, struct workspace *ws)
{
	size_t channels = a->values.shape[1], taps = a->depth / channels;

	for (size_t j = 0; j < count; j++) {
		struct qrt_plane filter = { ws->rounded + j * a->depth, { 1, (ptrdiff_t)taps } };
		uint16_t *row = ws->rows + j * a->how.stride;

		row[roundup(a->depth, 2) - 1] = 0;
		qrt_plane_copy(qrt_plane_dense(row, channels), filter, taps, channels, 2);
		if (a->how.flags & QRT_CMD_WINOGRAD)
			qrt_winograd_kernels()->filter(row + roundup(a->depth, 2), row, channels);
	}
	return qrt_plane_dense(ws->rows, a->how.stride);
}

/* qrt_copy_elements() for a task, which must leave interrupts to the loop that runs it. */
static void gather(const struct qrt_tensor *to, const struct qrt_tensor *from)
{
	struct qrt_walk walk;

	qrt_walk_init(&walk, to->rank, to->shape, (const struct qrt_tensor *[]){ to, from }, 2);
	for (size_t n = 0; n < qrt_walk_planes(&walk); n++)
		qrt_plane_copy(qrt_walk_plane(&walk, 0, n), qrt_walk_plane(&walk, 1, n),
			       walk.shape[walk.rank - 2], walk.shape[walk.rank - 1],
			       qrt_dtype_get_size(to->dtype));
}

static void arrange_panel(void *arg, size_t panel, void *scratch)
{
	const struct arranging *a = arg;
	struct workspace *ws = scratch;
	struct qrt_tensor from = a->values, dense;
	size_t first = panel * QRT_PANEL, count = MIN(QRT_PANEL, a->count - first),
	       depth = a->depth;
	struct qrt_plane rows = qrt_plane_dense(ws->rounded, depth);
	bool transposed = from.rank == 2;

	from.shape[transposed] = (int64_t)count;
	from.data = (char *)from.data +
		    (ptrdiff_t)(first * qrt_dtype_get_size(from.dtype)) * from.strides[transposed];
	dense = qrt_tensor_dense_at(ws->gathered, from.dtype, from.rank, from.shape);
	gather(&dense, &from);
	qrt_convert(ws->rounded, QRT_BFLOAT16, dense.data, dense.dtype, count * depth);
	if (transposed) {
		rows = (struct qrt_plane){ ws->rounded, { 1, (ptrdiff_t)count } };
	} else if (depth > (size_t)from.shape[1]) {
		rows = order_filters(a, count, ws);
		depth = a->how.stride;
	}
	qrt_matvec_kernels()->arrange_b((struct qrt_panels){ ws->panels[0], QRT_PANEL,
							     ARRAY_SIZE(ws->panels[0]) },
					rows, count, depth);
	memcpy(a->to + first * a->how.stride, ws->panels[0],
	       QRT_PANEL * a->how.stride * sizeof(*a->to));
}

enum qrt_status qrt_arrange_weights(void *to, const struct qrt_tensor *values,
				    struct qrt_arrangement how)
{
	struct arranging a = { qrt_tensor_borrow(values), how, values->shape[0], .to = to };

	a.depth = qrt_tensor_get_count(values) / a.count;
	if (values->rank == 2 && values->strides[0] == 1) {
		for (int i = 0; i < 2; i++) {
			a.values.shape[i] = values->shape[!i];
			a.values.strides[i] = values->strides[!i];
		}
	} else {
		for (; a.values.rank < 4; a.values.rank++)
			a.values.shape[a.values.rank] = 1;
	}
	return qrt_parallel(howmany(a.count, QRT_PANEL), arrange_panel, &a);
}

enum qrt_status qrt_run_with_plain_weights(qrt_unit_fn *unit, struct qrt_command *command)
{
	const struct qnpu_cmd *cmd = command->cmd;
	struct qrt_panels panels = qrt_command_panels(command, 0);
	struct qrt_plane given = command->operand[QNPU_IN1];
	size_t pairs = howmany((size_t)cmd->depth, 2);
	struct qrt_block *block;
	enum qrt_status status = qrt_pool_get(qrt_host_pool(), cmd->cols * pairs * 4, &block);

	if (status)
		return status;
	for (size_t j = 0; j < cmd->cols; j += QRT_PANEL)
		qrt_plane_copy(qrt_plane_dense((uint32_t *)block->data + j * pairs, pairs),
			       (struct qrt_plane){ qrt_panels_at(panels, j), { 1, QRT_PANEL } },
			       MIN(QRT_PANEL, cmd->cols - j), pairs, 4);
	command->operand[QNPU_IN1] = qrt_plane_dense(block->data, 2 * pairs);
	status = unit(command);
	command->operand[QNPU_IN1] = given;
	qrt_pool_put(block);
	return status;
}
