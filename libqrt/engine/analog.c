// SPDX-License-Identifier: MIT
#include "engine/analog.h"

#include <float.h>

#include "core/threads.h"
#include "engine/factors.h"

#define RUN QRT_ANALOG_RUN
#define RUNS_PER_TASK 16
#define SCAN_ELEMENTS ((size_t)1 << 17)

/* The search for an operand's largest magnitude. */
struct scan {
	struct qrt_plane plane;
	size_t cols, elements;
	atomic_uint top;
};

static uint16_t *element(const struct qrt_command *command, int operand, size_t row, size_t col)
{
	return qrt_plane_at(command->operand[operand], row, col, 2).data;
}

static void scan_task(void *arg, size_t task, void *scratch)
{
	struct scan *s = arg;
	size_t end = MIN((task + 1) * SCAN_ELEMENTS, s->elements), count;
	unsigned int top = 0, known = s->top;

	(void)scratch;
	for (size_t n = task * SCAN_ELEMENTS; n < end; n += count) {
		const uint16_t *values = qrt_plane_at(s->plane, n / s->cols, n % s->cols, 2).data;
		unsigned int found;

		count = MIN(s->cols - n % s->cols, end - n);
		found = qrt_analog_kernels()->peak(values, s->plane.stride[1], count);
		top = MAX(top, found);
	}
	while (top > known && !atomic_compare_exchange_weak(&s->top, &known, top))
		continue;
}

static enum qrt_status find_peak(const struct qrt_command *command, int operand, float *peak)
{
	const struct qnpu_cmd *cmd = command->cmd;
	size_t rows = cmd->depth && operand == QNPU_IN1 ? cmd->cols : cmd->rows;
	struct scan s = { command->operand[operand], .cols = cmd->depth ?: cmd->cols };
	enum qrt_status status;

	s.elements = rows * s.cols;
	if (s.plane.stride[0] == 1 && rows > 1) {
		s.plane = qrt_plane_transpose(s.plane);
		s.cols = rows;
	}
	if (s.plane.stride[0] == (ptrdiff_t)s.cols * s.plane.stride[1])
		s.cols = s.elements;
	status = qrt_parallel(howmany(s.elements, SCAN_ELEMENTS), scan_task, &s);
	*peak = bf16_to_f32(s.top);
	return status;
}

static enum qrt_status find_scale(struct qrt_analog_run *run, int factor)
{
	const struct qrt_analog_params *p = &run->model->params;
	const struct qnpu_cmd *cmd = run->command->cmd;
	float *scale = &run->multiplier.scale[factor];

	if (!factor && cmd->opcode == QNPU_OP_PERIODIC) {
		*scale = run->model->tcos_peak;
	} else if (!factor && cmd->depth && p->input_range != 0) {
		*scale = (float)p->input_range;
	} else if (p->full_scale != 0) {
		*scale = (float)p->full_scale;
	} else if (p->scaling == QRT_SCALING_ROW) {
		*scale = 1;
		run->by_rows[factor] = true;
	} else {
		return find_peak(run->command, QNPU_IN0 + factor, scale);
	}
	return QRT_OK;
}

/* Numbers the command, and finds the scales of its factors. */
static enum qrt_status begin(struct qrt_analog_run *run, struct qrt_command *command)
{
	struct qrt_analog *model = qrt_settings()->config.analog;
	enum qrt_status status;

	*run = (struct qrt_analog_run){
		.command = command,
		.model = model,
		.multiplier = {
			.noise = (float)model->params.noise,
			.levels = qrt_analog_levels(model->params.adc_bits),
			.stepwise = command->cmd->flags & QNPU_CMD_STEPWISE,
		},
		.dac_levels = qrt_analog_levels(model->params.dac_bits),
		.key = qrt_derive(qrt_derive(model->params.seed, QRT_KEY_COMMANDS),
				  model->commands++),
	};
	status = find_scale(run, 0);
	return status ? status : find_scale(run, 1);
}

/*
 * MUL and PERIODIC do not know where the caller's rows begin. So under scaling by rows each value
 * has its own scale, the power of two above it, by which this multiplies @gains.
 */
static void take_exponents(float *values, double *gains, size_t count)
{
	for (size_t n = 0; n < count; n++) {
		int exponent = FLT_MAX_EXP;

		if (isfinite(values[n]))
			values[n] = frexpf(values[n], &exponent);
		gains[n] = values[n] != 0 ? ldexp(gains[n], exponent) : 0;
	}
}

static uint32_t convert(const struct qrt_analog_run *run, int factor, float *values, double *gains,
			size_t count)
{
	if (run->by_rows[factor])
		take_exponents(values, gains, count);
	return qrt_analog_kernels()->convert(values, count, run->multiplier.scale[factor],
					     run->dac_levels);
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
	double gains[RUN];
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
		gains[n] = 1;
	}
	clipped = convert(run, 0, u, gains, count) + convert(run, 1, v, gains, count);
	clipped += qrt_analog_kernels()->accumulate(products, u, v, count, &run->multiplier,
						    qrt_derive(run->key, first / RUN));
	command->events[QNPU_EVENT_CLIPPED] += clipped;

	for (size_t n = 0; n < count; n++)
		results[n] = bf16_from_f32((float)(products[n] * gains[n]));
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
	if (!status)
		status = begin(&run, command);
	if (!status)
		status = qrt_analog_multiply(&run);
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
	enum qrt_status status;

	if (command->cmd->opcode == QNPU_OP_DEPTHWISE)
		return multiply_channels(command);
	if (command->cmd->depth)
		return multiply_matrices(command, 0);
	status = begin(&run, command);
	if (status)
		return status;
	return qrt_parallel(howmany(elements(command), (size_t)RUNS_PER_TASK * RUN), multiply_task,
			    &run);
}
