// SPDX-License-Identifier: MIT
/* What LINEAR, the convolutions and the vector unit must give, within docs/card.md's bounds. */
#include <math.h>

#include "oracle.h"

#define ROW_ERROR 0x1p-18
/* Of the activations that the recipes use. */
#define STEEPEST 1.5

static double single(uint64_t bits)
{
	return element_value(bits, QNPU_DTYPE_F32);
}

static double clamp(double x, double low, double high)
{
	x = x < low ? low : x;
	return x > high ? high : x;
}

static double apply(const struct qnpu_function *f, double x, double y)
{
	double alpha = single(f->alpha), beta = single(f->beta);

	switch (f->kind) {
	case QNPU_FN_CLAMP:
		return clamp(x, alpha, beta);
	case QNPU_FN_LEAKY_RELU:
		return x < 0 ? alpha * x : x;
	case QNPU_FN_SIGMOID:
		return 1 / (1 + exp(-x));
	case QNPU_FN_HARD_SIGMOID:
		return clamp(alpha * x + beta, 0, 1);
	case QNPU_FN_HARD_SWISH:
		return x * clamp(x / 6 + 0.5, 0, 1);
	case QNPU_FN_SILU:
		return x / (1 + exp(-x));
	case QNPU_FN_TANH:
		return tanh(x);
	case QNPU_FN_GELU:
		return x * (1 + erf(x / sqrt(2))) / 2;
	case QNPU_FN_GELU_TANH:
		return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
	case QNPU_FN_ADD:
		return x + y;
	case QNPU_FN_SUB:
		return x - y;
	case QNPU_FN_MUL:
		return x * y;
	case QNPU_FN_DIV:
		return x / y;
	default:
		return x;
	}
}

/* Stores f(x, y), for an x that may be off by @slack. */
static uint64_t store_function(const struct element *e, const struct qnpu_function *f, double x,
			       double y, double slack)
{
	double want = apply(f, x, y);

	if (f->kind > QNPU_FN_LEAKY_RELU && f->kind < QNPU_FN_ADD)
		slack = STEEPEST * slack + FUNCTION_ERROR * fmax(1, fabs(x));
	return store_float(e, want, want - slack, want + slack);
}

uint64_t solve_map(const struct element *e)
{
	return store_function(e, &e->v->cmd.param.function, real_at(e, QNPU_IN0, e->row, e->col),
			      real_at(e, QNPU_IN1, e->row, e->col), 0);
}

/* Gives one channel of the pixel under tap number @tap, and returns whether that exists. */
static bool pixel(const struct element *e, int64_t tap, int64_t channel, double *value)
{
	const struct qnpu_sweep *s = qnpu_cmd_sweep(&e->v->cmd);
	int64_t position = s->first_position + e->row;
	int64_t y = s->origin[0] + position / s->positions_per_row * s->step[0] +
		    tap / s->kernel[1] * s->dilation[0];
	int64_t x = s->origin[1] + position % s->positions_per_row * s->step[1] +
		    tap % s->kernel[1] * s->dilation[1];
	uint32_t dtype = dtype_of(e, QNPU_IN0);
	uint64_t address;

	*value = 0;
	if (y < 0 || x < 0 || y >= s->size[0] || x >= s->size[1])
		return false;
	address =
		vector_address(e->v, QNPU_IN0, e->matrix, y, x) + channel * qnpu_dtype_size(dtype);
	*value = element_value(element_bits(e->v->before, address, dtype), dtype);
	return true;
}

static double feature(const struct element *e, int64_t k)
{
	const struct qnpu_cmd *cmd = &e->v->cmd;
	const uint32_t *kernel = cmd->param.layer.sweep.kernel;
	int64_t channels;
	double value;

	if (cmd->opcode == QNPU_OP_LINEAR)
		return real_at(e, QNPU_IN0, e->row, k);
	channels = cmd->depth / kernel[0] / kernel[1];
	pixel(e, k / channels, cmd->opcode == QNPU_OP_CONV ? k % channels : e->col, &value);
	return value;
}

static double small_float(int code, int exponent_bits, int fraction_bits)
{
	int exponent = code >> fraction_bits & ((1 << exponent_bits) - 1);
	double fraction = ldexp(code & ((1 << fraction_bits) - 1), -fraction_bits);
	int bias = (1 << (exponent_bits - 1)) - 1;

	return (code >> (exponent_bits + fraction_bits) ? -1 : 1) *
	       (exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias));
}

static double unscaled_weight(const struct element *e, int64_t k)
{
	uint32_t dtype = dtype_of(e, QNPU_IN1);
	int code = (int)bits_at(e, QNPU_IN1, e->col, k / qnpu_dtype_lanes(dtype));
	int nibble = code >> k % 2 * 4 & 15;

	switch (dtype) {
	case QNPU_DTYPE_E4M3FN:
		return code % 128 == 127 ? NAN : small_float(code, 4, 3);
	case QNPU_DTYPE_E5M2:
		if (code % 128 >= 0x7c)
			return small_float(code, 5, 2) * (code % 4 ? NAN : INFINITY);
		return small_float(code, 5, 2);
	case QNPU_DTYPE_INT8:
		return (int8_t)code;
	case QNPU_DTYPE_E2M1_X2:
		return small_float(nibble, 2, 1);
	case QNPU_DTYPE_INT4_X2:
		return nibble < 8 ? nibble : nibble - 16;
	default:
		return element_value(code, dtype);
	}
}

static double weight(const struct element *e, int64_t k)
{
	uint64_t bits;

	if (!dtype_of(e, QNPU_IN4))
		return unscaled_weight(e, k);
	bits = bits_at(e, QNPU_IN4, e->col, k / e->v->cmd.param.layer.narrow.block);
	if (dtype_of(e, QNPU_IN4) == QNPU_DTYPE_E8M0)
		return bits == 255 ? NAN : ldexp(unscaled_weight(e, k), (int)bits - 127);
	return (float)(unscaled_weight(e, k) - single(bits >> 32)) * (float)single(bits);
}

uint64_t solve_layer(const struct element *e)
{
	const struct qnpu_cmd *cmd = &e->v->cmd;
	const struct qnpu_epilogue *epilogue = &cmd->param.layer.epilogue;
	struct qnpu_function activation = qnpu_epilogue_function(epilogue);
	double first = real_at(e, QNPU_IN2, e->row, e->col), scale = single(epilogue->scale);
	double second = real_at(e, QNPU_IN3, e->row, e->col), sum = 0, size = 0, error = 0;
	bool stepwise = cmd->flags & QNPU_CMD_STEPWISE;

	for (uint32_t k = 0; k < cmd->depth; k++) {
		double term = feature(e, k) * (stepwise ? to_bf16(weight(e, k)) : weight(e, k));

		sum = stepwise ? (float)sum + (float)to_bf16(term) : sum + term;
		size += fabs(term);
	}
	sum = stepwise ? (float)sum * (float)scale + (float)first + (float)second :
			 sum * scale + first + second;
	if (!stepwise || e->analog)
		error = (cmd->depth + 4) * 0x1p-24 *
			(fabs(scale) * size + fabs(first) + fabs(second));
	/* A device may round a scaled weight, which changes none that has a power of two for a scale. */
	if (!stepwise && dtype_of(e, QNPU_IN4) && dtype_of(e, QNPU_IN4) != QNPU_DTYPE_E8M0)
		error += 0x1p-8 * fabs(scale) * size;
	return store_function(e, &activation, sum, 0,
			      error + fabs(scale) * analog_error(e, cmd->depth));
}

uint64_t solve_row(const struct element *e)
{
	const struct qnpu_cmd *cmd = &e->v->cmd;
	double factor = dtype_of(e, QNPU_IN1) ? real_at(e, QNPU_IN1, e->row, e->col) : 1;
	double mean = 0, largest = 0, sum = 0, y, slack, want;
	bool softmax = cmd->opcode == QNPU_OP_SOFTMAX;

	for (uint32_t c = 0; c < cmd->cols && cmd->opcode == QNPU_OP_LAYER_NORM; c++) {
		mean += real_at(e, QNPU_IN0, e->row, c) / cmd->cols;
		largest = fmax(largest, fabs(real_at(e, QNPU_IN0, e->row, c)));
	}
	for (uint32_t c = 0; c < cmd->cols; c++) {
		double x = real_at(e, QNPU_IN0, e->row, c) - mean;

		sum += softmax ? exp(x) : x * x;
	}
	if (!softmax)
		sum = sqrt(sum / cmd->cols + single(cmd->param.norm.epsilon));
	y = real_at(e, QNPU_IN0, e->row, e->col) - mean;
	y = (softmax ? exp(y) : y) / sum;
	want = y * factor + real_at(e, QNPU_IN2, e->row, e->col);
	slack = ROW_ERROR * (fabs(y) + largest / sum) * fabs(factor) + 0x1p-24 * fabs(want);
	return store_float(e, want, want - slack, want + slack);
}

uint64_t solve_pool(const struct element *e)
{
	const struct qnpu_cmd *cmd = &e->v->cmd;
	double top = -INFINITY, sum = 0, size = 0, count = 0, value;

	for (uint32_t k = 0; k < cmd->depth; k++) {
		if (!pixel(e, k, e->col, &value))
			continue;
		top = value > top || isnan(value) ? value : top;
		sum += value;
		size += fabs(value);
		count++;
	}
	/* Of two zeros, either is the largest. */
	if (cmd->param.pool.kind == QNPU_POOL_MAX)
		return store_float(e, top, top == 0 ? -0x1p-149 : top, top);
	if (cmd->param.pool.kind == QNPU_POOL_MEAN_PADDED)
		count = cmd->depth;
	size *= (cmd->depth + 1) * 0x1p-24;
	return store_float(e, sum / count, (sum - size) / count, (sum + size) / count);
}
