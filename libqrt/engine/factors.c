// SPDX-License-Identifier: MIT
#include "engine/factors.h"

#include "core/threads.h"

#define TASK_ELEMENTS 32768

struct writing {
	const struct qrt_command *command;
	size_t channel, rows, per_task;
	uint16_t *matrix;
};

struct qrt_narrow qrt_factor_narrow(const struct qrt_command *command, size_t matrix, size_t col,
				    size_t k)
{
	const struct qnpu_narrow *param = &command->cmd->param.layer.narrow;
	struct qrt_narrow w = {
		.dtype = command->cmd->operand[QNPU_IN1].dtype,
		.scale_dtype = param->in4.dtype,
		.codes = qrt_command_plane(command, QNPU_IN1, matrix),
		.scales = qrt_command_plane(command, QNPU_IN4, matrix),
		.block = param->block ?: command->cmd->depth,
		.first = k,
	};

	w.codes = qrt_plane_at(w.codes, col, k / qnpu_dtype_lanes(w.dtype), 1);
	if (w.scales.data)
		w.scales = qrt_plane_at(w.scales, col, 0, command->size[QNPU_IN4]);
	return w;
}

static void write_weights(const struct writing *w, size_t row, uint16_t *out, void *scratch)
{
	size_t depth = w->command->cmd->depth;

	for (size_t k = 0; k < depth; k += TASK_ELEMENTS) {
		struct qrt_narrow narrow = qrt_factor_narrow(w->command, 0, row, k);
		size_t count = MIN(TASK_ELEMENTS, depth - k);

		qrt_plane_copy(qrt_plane_dense(scratch, 0), narrow.codes, 1,
			       howmany(count, qnpu_dtype_lanes(narrow.dtype)), 1);
		narrow.codes = qrt_plane_dense(scratch, 0);
		qrt_narrow_kernels()->widen(qrt_plane_dense(out + k, 0), &narrow, 1, count);
	}
}

static void write_patch(const struct writing *w, size_t row, uint16_t *out)
{
	struct qrt_image image = qrt_command_image(w->command, 0);
	struct qrt_run run = qrt_image_run(&image, row, 1);
	const uint32_t *kernel = image.sweep->kernel;
	size_t channels = w->command->cmd->depth / kernel[0] / kernel[1];

	for (uint32_t ky = 0; ky < kernel[0]; ky++) {
		for (uint32_t kx = 0; kx < kernel[1]; kx++, out += channels) {
			const char *pixel = qrt_image_pixel(&image, &run, ky, kx);

			if (pixel)
				memcpy(out, pixel + 2 * w->channel, 2 * channels);
			else
				memset(out, 0, 2 * channels);
		}
	}
}

static void writing_task(void *arg, size_t task, void *scratch)
{
	const struct writing *w = arg;
	const struct qnpu_cmd *cmd = w->command->cmd;

	for (size_t row = task * w->per_task; row < MIN((task + 1) * w->per_task, w->rows); row++) {
		if (cmd->opcode == QNPU_OP_LINEAR)
			write_weights(w, row, w->matrix + row * cmd->depth, scratch);
		else
			write_patch(w, row, w->matrix + row * cmd->depth);
	}
}

enum qrt_status qrt_factor_write_out(const struct qrt_command *command, size_t channel,
				     uint16_t *matrix)
{
	const struct qnpu_cmd *cmd = command->cmd;
	struct writing w = {
		.command = command,
		.channel = channel,
		.rows = cmd->opcode == QNPU_OP_LINEAR ? cmd->cols : cmd->rows,
		.per_task = howmany(TASK_ELEMENTS, (size_t)cmd->depth),
		.matrix = matrix,
	};

	return qrt_parallel(howmany(w.rows, w.per_task), writing_task, &w);
}
