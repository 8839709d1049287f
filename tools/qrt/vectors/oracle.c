// SPDX-License-Identifier: MIT
/* What each command must give, one element at a time, in float64 and 64-bit integers. */
#include <math.h>
#include <string.h>

#include "oracle.h"

/* Standard deviations of noise. One right result in 500 million lies further out. */
#define SIGMAS 6

uint64_t vector_address(const struct vector *v, int operand, int64_t matrix, int64_t row,
			int64_t col)
{
	const struct qnpu_operand *o = qnpu_cmd_operand(&v->cmd, operand);

	/* Unsigned, since the stride of an axis of one element may be anything. */
	return v->slots[o->slot].address + o->offset +
	       ((uint64_t)matrix * (int32_t)o->pad + (uint64_t)row * o->stride[0] +
		(uint64_t)col * o->stride[1]) *
		       qnpu_dtype_size(o->dtype);
}

uint64_t element_bits(const uint8_t *memory, uint64_t address, uint32_t dtype)
{
	uint64_t bits = 0;

	for (int i = qnpu_dtype_size(dtype); i--;)
		bits = bits << 8 | memory[address + i];
	return bits;
}

double element_value(uint64_t bits, uint32_t dtype)
{
	uint32_t word = dtype == QNPU_DTYPE_BF16 ? bits << 16 : bits;
	float number;

	if (dtype == QNPU_DTYPE_SF16)
		return (int16_t)bits * 0x1p-15;
	if (dtype == QNPU_DTYPE_SF64)
		return (double)(int64_t)bits * 0x1p-30;
	memcpy(&number, &word, sizeof(number));
	return number;
}

uint32_t dtype_of(const struct element *e, int operand)
{
	return qnpu_cmd_operand(&e->v->cmd, operand)->dtype;
}

uint64_t bits_at(const struct element *e, int operand, int64_t row, int64_t col)
{
	return element_bits(e->v->before, vector_address(e->v, operand, e->matrix, row, col),
			    dtype_of(e, operand));
}

double real_at(const struct element *e, int operand, int64_t row, int64_t col)
{
	return element_value(bits_at(e, operand, row, col), dtype_of(e, operand));
}

static int64_t code_at(const struct element *e, int operand, int64_t row, int64_t col)
{
	return (int16_t)bits_at(e, operand, row, col);
}

static uint64_t fill(const struct element *e)
{
	return e->v->cmd.param.fill.bits;
}

static uint64_t copy(const struct element *e)
{
	const struct qnpu_window *w = &e->v->cmd.param.window;
	int64_t tap = w->first_tap + e->row, position = w->first_position + e->col, pixel[2];

	if (!(e->v->cmd.flags & QNPU_CMD_WINDOW))
		return bits_at(e, QNPU_IN0, e->row, e->col);

	for (int axis = 0; axis < 2; axis++) {
		int64_t k = axis ? tap % w->kernel[1] : tap / w->kernel[1] % w->kernel[0];
		int64_t p = axis ? position % w->positions_per_row :
				   position / w->positions_per_row;
		int64_t at = w->origin[axis] + p * w->step[axis] + k * w->dilation[axis];

		pixel[axis] = at / w->spacing[axis];
		if (at < 0 || at % w->spacing[axis] || pixel[axis] >= w->size[axis])
			return 0;
	}
	return element_bits(e->v->before,
			    vector_address(e->v, QNPU_IN0, e->matrix, pixel[0], pixel[1]) +
				    tap / w->kernel[1] / w->kernel[0] * w->channel_stride *
					    qnpu_dtype_size(dtype_of(e, QNPU_IN0)),
			    dtype_of(e, QNPU_IN0));
}

static uint64_t round_float(double value, uint32_t dtype)
{
	float single = isnan(value) ? NAN : (float)value;
	uint32_t bits;

	memcpy(&bits, &single, sizeof(bits));
	return dtype == QNPU_DTYPE_F32 ? bits : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

double to_bf16(double value)
{
	return element_value(round_float(value, QNPU_DTYPE_BF16), QNPU_DTYPE_BF16);
}

/* Rounding never reverses an order, so the two ends of an interval are rounded like the result. */
uint64_t store_float(const struct element *e, double want, double low, double high)
{
	struct vector *v = e->v;
	uint32_t dtype = dtype_of(e, QNPU_OUT);
	uint64_t bits = round_float(want, dtype);

	v->events[QNPU_EVENT_INVALID] += !!isnan(want);
	v->events[QNPU_EVENT_OVERFLOW] += !!isinf(element_value(bits, dtype));
	if (low < high && round_float(low, dtype) != round_float(high, dtype))
		v->tolerances[v->tolerance_count++] =
			(struct tolerance){ vector_address(v, QNPU_OUT, e->matrix, e->row, e->col),
					    dtype, round_float(low, dtype),
					    round_float(high, dtype) };
	return bits;
}

static double half_step(uint32_t bits)
{
	return bits ? 0.5 / ((1u << (bits - 1)) - 1) : 0;
}

/* What the errors of weights and partial sums add, in units of the factors' scales. */
static double tile_error(const struct qrt_analog_params *a, double terms)
{
	double tile = a->tile ? fmin((double)a->tile, terms) : terms, tiles = ceil(terms / tile);
	double lost = 1 - pow(fmax(a->drift_time, 1), -a->drift - SIGMAS * a->drift_spread);

	/* The converter's range can widen to twice the largest sum. */
	return 2 * tile *
		       (tiles * half_step(a->sum_adc_bits) + sqrt(tiles) * SIGMAS * a->sum_noise) +
	       sqrt(terms) * SIGMAS * a->weight_noise + terms * lost;
}

/* The most by which the model of docs/analog.md moves a sum of products. */
double analog_error(const struct element *e, double terms)
{
	const struct qrt_analog_params *a = e->analog;
	double range, dac;

	if (!a)
		return 0;
	/* With no fixed range, it follows the inputs, which stay below 4. A cosine's is 1. */
	range = a->full_scale ? a->full_scale : 4;
	range *= e->v->cmd.opcode == QNPU_OP_PERIODIC ? 1 : range;
	dac = half_step(a->dac_bits);
	return range *
	       (terms * (2 * dac + half_step(a->adc_bits) + FUNCTION_ERROR) +
		sqrt(terms) * SIGMAS * a->noise + (e->v->cmd.depth ? tile_error(a, terms) : 0) +
		(e->v->cmd.flags & QNPU_CMD_STEPWISE ? terms * 0x1p-7 : 0));
}

/* A profile's curve. It was measured, so @slack grows by the step between the nearest samples. */
static double read_curve(const struct qrt_analog_params *a, double angle, double weight,
			 double *slack)
{
	double turns = angle / (2 * M_PI), at = (turns - floor(turns)) * (double)a->tcos_count;
	size_t i = (size_t)at;
	double left = a->tcos[i % a->tcos_count], right = a->tcos[(i + 1) % a->tcos_count];
	double peak = 1;

	for (size_t n = 0; n < a->tcos_count; n++)
		peak = fmax(peak, fabsf(a->tcos[n]));
	*slack = *slack * peak + fabs((right - left) * weight);
	return left + (at - floor(at)) * (right - left);
}

static uint64_t product(const struct element *e)
{
	double u = real_at(e, QNPU_IN0, e->row, e->col), v = real_at(e, QNPU_IN1, e->row, e->col);
	bool periodic = e->v->cmd.opcode == QNPU_OP_PERIODIC;
	double slack = analog_error(e, 1);

	if (periodic && e->analog && e->analog->tcos_count) {
		u = read_curve(e->analog, u, v, &slack);
	} else if (periodic && e->v->cmd.flags & QNPU_CMD_STEPWISE) {
		u = to_bf16(cos(u));
	} else if (periodic) {
		u = cos(u);
		slack += fabs(v) * FUNCTION_ERROR;
	}
	return store_float(e, u * v, u * v - slack, u * v + slack);
}

/* Every activation rises, so it maps an interval by its ends. @side is -1, 0 or 1. */
static double activate(const struct element *e, double x, int side)
{
	switch (e->v->cmd.param.matvec.activation) {
	case QNPU_ACTIVATION_RELU:
		return x < 0 ? 0 : x;
	case QNPU_ACTIVATION_SIGMOID:
		return (1 + side * FUNCTION_ERROR) / (1 + exp(-x));
	default:
		return x;
	}
}

static uint64_t matvec(const struct element *e)
{
	const struct qnpu_cmd *cmd = &e->v->cmd;
	double scale = element_value(cmd->param.matvec.scale, QNPU_DTYPE_F32);
	double addend = real_at(e, QNPU_IN2, e->row, e->col), sum = 0, size = 0;
	double slack = fabs(scale) * analog_error(e, cmd->depth);
	bool stepwise = cmd->flags & QNPU_CMD_STEPWISE;

	for (uint32_t k = 0; k < cmd->depth; k++) {
		double term = real_at(e, QNPU_IN0, e->row, k) * real_at(e, QNPU_IN1, e->col, k);

		sum = stepwise ? (float)sum + (float)to_bf16(term) : sum + term;
		size += fabs(term);
	}
	sum = stepwise ? (float)sum * (float)scale + (float)addend : sum * scale + addend;
	/* The usual bound for a float32 sum in any order, with a step for the scale and the addend. */
	if (!stepwise || e->analog)
		slack += (cmd->depth + 2) * 0x1p-24 * (fabs(scale) * size + fabs(addend));
	return store_float(e, activate(e, sum, 0), activate(e, sum - slack, -1),
			   activate(e, sum + slack, 1));
}

/* A double holds each exact result, or for a quotient or a root enough of it to round rightly. */
static uint64_t store_fixed(const struct element *e, double exact)
{
	double rounded = floor(exact + 0.5), clamped = fmin(fmax(rounded, INT16_MIN), INT16_MAX);

	e->v->events[QNPU_EVENT_SATURATED] += clamped != rounded;
	return (uint16_t)(int16_t)clamped;
}

static uint64_t fixed_each(const struct element *e)
{
	double a = (double)code_at(e, QNPU_IN0, e->row, e->col);
	double b = (double)code_at(e, QNPU_IN1, e->row, e->col);

	switch (e->v->cmd.opcode) {
	case QNPU_OP_SF_ADD:
		return store_fixed(e, a + b);
	case QNPU_OP_SF_SUB:
		return store_fixed(e, a - b);
	case QNPU_OP_SF_MUL:
		return store_fixed(e,
				   a * b * 0x1p-15 + (double)code_at(e, QNPU_IN2, e->row, e->col));
	case QNPU_OP_SF_DIV:
		if (b != 0)
			return store_fixed(e, a * 0x1p15 / b);
		e->v->events[a != 0 ? QNPU_EVENT_DIV0 : QNPU_EVENT_INVALID]++;
		return store_fixed(e, a > 0 ? INT16_MAX : a < 0 ? INT16_MIN : 0);
	default:
		e->v->events[QNPU_EVENT_INVALID] += a < 0;
		return store_fixed(e, sqrt(fmax(a, 0) * 0x1p15));
	}
}

static uint64_t fixed_matvec(const struct element *e)
{
	uint64_t sum = dtype_of(e, QNPU_IN2) == QNPU_DTYPE_SF64 ?
			       bits_at(e, QNPU_IN2, e->row, e->col) :
			       (uint64_t)code_at(e, QNPU_IN2, e->row, e->col) << 15;

	for (uint32_t k = 0; k < e->v->cmd.depth; k++)
		sum += code_at(e, QNPU_IN0, e->row, k) *
		       (dtype_of(e, QNPU_IN1) ? code_at(e, QNPU_IN1, e->col, k) : 1 << 15);
	if (dtype_of(e, QNPU_OUT) == QNPU_DTYPE_SF64)
		return sum;
	return store_fixed(e, (double)(int64_t)sum * 0x1p-15);
}

/* Each gives an element's bits, counts its events, and adds its tolerance if it has one. */
static uint64_t (*const oracles[])(const struct element *e) = {
	[QNPU_OP_COPY] = copy,
	[QNPU_OP_FILL] = fill,
	[QNPU_OP_MUL] = product,
	[QNPU_OP_PERIODIC] = product,
	[QNPU_OP_MATVEC] = matvec,
	[QNPU_OP_LINEAR] = solve_layer,
	[QNPU_OP_CONV] = solve_layer,
	[QNPU_OP_DEPTHWISE] = solve_layer,
	[QNPU_OP_SF_ADD] = fixed_each,
	[QNPU_OP_SF_SUB] = fixed_each,
	[QNPU_OP_SF_MUL] = fixed_each,
	[QNPU_OP_SF_DIV] = fixed_each,
	[QNPU_OP_SF_SQRT] = fixed_each,
	[QNPU_OP_SF_MATVEC] = fixed_matvec,
	[QNPU_OP_MAP] = solve_map,
	[QNPU_OP_SOFTMAX] = solve_row,
	[QNPU_OP_LAYER_NORM] = solve_row,
	[QNPU_OP_RMS_NORM] = solve_row,
	[QNPU_OP_POOL] = solve_pool,
};

void vector_solve(struct vector *v, const struct qrt_analog_params *analog)
{
	struct element e = { .v = v, .analog = analog };

	memcpy(v->after, v->before, v->size);
	for (uint64_t n = 0; n < vector_results(v); n++) {
		uint64_t bits;

		e.matrix = (int64_t)(n / v->cmd.cols / v->cmd.rows);
		e.row = (int64_t)(n / v->cmd.cols % v->cmd.rows);
		e.col = (int64_t)(n % v->cmd.cols);
		bits = oracles[v->cmd.opcode](&e);
		memcpy(v->after + vector_address(v, QNPU_OUT, e.matrix, e.row, e.col), &bits,
		       qnpu_dtype_size(dtype_of(&e, QNPU_OUT)));
	}
}
