// SPDX-License-Identifier: MIT
#include "engine/analog.h"

#include "core/threads.h"
#include "engine/factors.h"

/* Products that share a key. Part of the noise's definition, so it never changes. */
#define RUN 256
#define RUNS_PER_TASK 16

static uint64_t derive(uint64_t key, uint64_t index)
{
	uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

static uint16_t *element(const struct qrt_command *command, int operand, size_t row, size_t col)
{
	return qrt_plane_at(command->operand[operand], row, col, 2).data;
}

static float levels(uint32_t bits)
{
	return bits ? (float)((1u << (bits - 1)) - 1) : 0;
}

static float full_scale(const struct qrt_analog_run *run, int operand)
{
	const struct qnpu_cmd *cmd = run->command->cmd;
	size_t rows = cmd->depth && operand == QNPU_IN1 ? cmd->cols : cmd->rows;
	size_t cols = cmd->depth ?: cmd->cols;
	uint16_t top = 0;

	if (cmd->opcode == QNPU_OP_PERIODIC && operand == QNPU_IN0)
		return run->model->tcos_peak;
	if (run->model->params.full_scale != 0)
		return (float)run->model->params.full_scale;
	for (size_t i = 0; i < rows; i++) {
		for (size_t j = 0; j < cols; j++) {
			uint16_t magnitude = *element(run->command, operand, i, j) & BF16_MAGNITUDE;

			if (magnitude > top && magnitude < BF16_INFINITY)
				top = magnitude;
		}
	}
	return bf16_to_f32(top);
}

/* Numbers the command, and finds the scales of its factors. */
static void begin(struct qrt_analog_run *run, struct qrt_command *command)
{
	struct qrt_analog *model = qrt_settings()->config.analog;

	*run = (struct qrt_analog_run){
		.command = command,
		.model = model,
		.multiplier = {
			.noise = (float)model->params.noise,
			.levels = levels(model->params.adc_bits),
			.stepwise = command->cmd->flags & QNPU_CMD_STEPWISE,
		},
		.dac_levels = levels(model->params.dac_bits),
		.key = derive(derive(model->params.seed, 0), model->commands++),
	};
	run->multiplier.scale[0] = full_scale(run, QNPU_IN0);
	run->multiplier.scale[1] = full_scale(run, QNPU_IN1);
}

/* A factor of zeros has a scale of 0, which also silences the noise. */
static uint32_t convert(const struct qrt_analog_run *run, int factor, float *values, size_t count)
{
	float scale = run->multiplier.scale[factor];

	return qrt_analog_kernels()->convert(values, count, scale != 0 ? scale : 1,
					     run->dac_levels);
}

/* Adds term @k to the sums in @part, whose columns lie in one run. Returns the clips. */
static uint64_t add_terms(const struct qrt_analog_run *run, const struct qrt_part *part, size_t k,
			  float *sums)
{
	uint64_t key = derive(derive(run->key, k), part->col / RUN), clipped = 0;
	uint32_t skipped = part->col % RUN, count;
	float x[QRT_BLOCK_ROWS], u[RUN], v[RUN];

	for (size_t i = 0; i < part->rows; i++)
		x[i] = bf16_to_f32(*element(run->command, QNPU_IN0, part->row + i, k));
	for (size_t j = 0; j < part->cols; j++)
		v[j] = bf16_to_f32(*element(run->command, QNPU_IN1, part->col + j, k));
	/* Many blocks convert each factor, and the first of them counts it. */
	count = convert(run, 0, x, part->rows);
	clipped += part->col ? 0 : count;
	count = convert(run, 1, v, part->cols);
	clipped += part->row ? 0 : count;

	for (size_t i = 0; i < part->rows; i++) {
		uint64_t row_key = derive(key, part->row + i);

		for (size_t j = 0; j < part->cols; j++)
			u[j] = x[i];
		/* The kernel adds its index to the key's low half, which must not carry. */
		row_key = (row_key & ~(uint64_t)(RUN - 1)) + skipped;
		clipped += qrt_analog_kernels()->accumulate(sums + i * QRT_SUM_STRIDE, u, v,
							    part->cols, &run->multiplier, row_key);
	}
	return clipped;
}

void qrt_analog_sum(const struct qrt_analog_run *run, const struct qrt_part *part, float *sums)
{
	struct qrt_part strip = *part;
	uint64_t clipped = 0;

	for (size_t i = 0; i < part->rows; i++)
		memset(sums + i * QRT_SUM_STRIDE, 0, part->cols * sizeof(float));
	for (size_t j = 0; j < part->cols; j += strip.cols) {
		strip.col = part->col + j;
		strip.cols = MIN(RUN - strip.col % RUN, part->cols - j);
		for (size_t k = 0; k < run->command->cmd->depth; k++)
			clipped += add_terms(run, &strip, k, sums + j);
	}
	run->command->events[QNPU_EVENT_CLIPPED] += clipped;
}

static float tcos(const struct qrt_analog *model, double angle)
{
	size_t count = model->params.tcos_count, i;
	double at, low;

	if (!count || !isfinite(angle))
		return (float)cos(angle);
	/* atan2() of the sine and cosine reduces even a huge angle exactly. */
	at = (fabs(angle) <= M_PI ? angle : atan2(sin(angle), cos(angle))) / (2 * M_PI);
	at = (at + 1) * (double)count;
	i = (size_t)at;
	low = model->tcos[i % count];
	return (float)(low + (at - (double)i) * (model->tcos[(i + 1) % count] - low));
}

static void multiply_run(const struct qrt_analog_run *run, size_t first, size_t count)
{
	struct qrt_command *command = run->command;
	size_t cols = command->cmd->cols;
	float u[RUN], v[RUN], products[RUN];
	uint16_t results[RUN];
	uint64_t clipped;

	for (size_t n = 0; n < count; n++) {
		size_t i = (first + n) / cols, j = (first + n) % cols;

		u[n] = bf16_to_f32(*element(command, QNPU_IN0, i, j));
		v[n] = bf16_to_f32(*element(command, QNPU_IN1, i, j));
		if (command->cmd->opcode == QNPU_OP_PERIODIC)
			u[n] = tcos(run->model, u[n]);
		if (run->multiplier.stepwise)
			u[n] = bf16_round(u[n]);
		products[n] = -0.0f;
	}
	clipped = convert(run, 0, u, count) + convert(run, 1, v, count);
	clipped += qrt_analog_kernels()->accumulate(products, u, v, count, &run->multiplier,
						    derive(run->key, first / RUN));
	command->events[QNPU_EVENT_CLIPPED] += clipped;

	for (size_t n = 0; n < count; n++)
		results[n] = bf16_from_f32(products[n]);
	qrt_command_settle(command, results, count);
	for (size_t n = 0; n < count; n++)
		*element(command, QNPU_OUT, (first + n) / cols, (first + n) % cols) = results[n];
}

static size_t elements(const struct qrt_command *command)
{
	return (size_t)command->cmd->rows * command->cmd->cols;
}

static void multiply_task(void *arg, size_t task, void *scratch)
{
	const struct qrt_analog_run *run = arg;
	size_t end = MIN((task + 1) * RUNS_PER_TASK * RUN, elements(run->command));

	(void)scratch;
	for (size_t first = task * RUNS_PER_TASK * RUN; first < end; first += RUN)
		multiply_run(run, first, MIN(RUN, end - first));
}

/* The model needs all of a factor to find its scale, so patches and narrow weights are written out. */
static enum qrt_status multiply_matrices(struct qrt_command *command, size_t channel)
{
	const struct qnpu_cmd *cmd = command->cmd;
	bool patches = cmd->opcode == QNPU_OP_CONV || cmd->opcode == QNPU_OP_DEPTHWISE;
	int which = patches ? QNPU_IN0 : QNPU_IN1;
	struct qrt_plane given = command->operand[which];
	size_t rows = patches ? cmd->rows : cmd->cols;
	struct qrt_block *block = NULL;
	enum qrt_status status = QRT_OK;
	struct qrt_analog_run run;

	if (patches || command->size[QNPU_IN1] != 2)
		status = qrt_pool_get(qrt_host_pool(), rows * cmd->depth * 2, &block);
	if (block && !status) {
		status = qrt_factor_write_out(command, channel, block->data);
		command->operand[which] = qrt_plane_dense(block->data, cmd->depth);
	}
	if (!status) {
		begin(&run, command);
		status = qrt_engine_analog_product(&run);
	}
	command->operand[which] = given;
	qrt_pool_put(block);
	return status;
}

/* Each channel is a product of its own, as it is on a device without DEPTHWISE. */
static enum qrt_status multiply_channels(struct qrt_command *command)
{
	struct qnpu_cmd column = *command->cmd;
	struct qrt_command one = *command;
	enum qrt_status status = QRT_OK;

	column.cols = 1;
	one.cmd = &column;
	for (size_t c = 0; c < command->cmd->cols && !status; c++) {
		for (int i = 0; i < QNPU_ALL_OPERANDS; i++)
			if (qnpu_operand_axes(&column, i) == QNPU_AXES_ROWS_COLS)
				one.operand[i] =
					qrt_plane_at(command->operand[i], 0, c, one.size[i]);
		one.operand[QNPU_IN1] = qrt_plane_at(command->operand[QNPU_IN1], c, 0, 2);
		status = multiply_matrices(&one, c);
	}
	for (int i = 0; i < QNPU_MAX_EVENTS; i++)
		command->events[i] = one.events[i];
	return status;
}

enum qrt_status qrt_engine_analog(struct qrt_command *command)
{
	struct qrt_analog_run run;

	if (command->cmd->opcode == QNPU_OP_DEPTHWISE)
		return multiply_channels(command);
	if (command->cmd->depth)
		return multiply_matrices(command, 0);
	begin(&run, command);
	return qrt_parallel(howmany(elements(command), (size_t)RUNS_PER_TASK * RUN), multiply_task,
			    &run);
}
