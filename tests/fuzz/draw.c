// SPDX-License-Identifier: MIT
#include "draw.h"

#include <string.h>

#define ATTEMPTS 200

uint8_t draw_byte(struct source *source)
{
	if (source->size) {
		source->size--;
		return *source->data++;
	}
	if (source->seed)
		source->seed = source->seed * 6364136223846793005 + 1442695040888963407;
	return source->seed >> 56;
}

uint64_t draw_bytes(struct source *source, unsigned int count)
{
	uint64_t value = 0;

	while (count--)
		value = value << 8 | draw_byte(source);
	return value;
}

uint64_t draw_number(struct source *source, uint64_t typical)
{
	uint8_t kind = draw_byte(source);
	uint64_t value;

	if (kind < 240)
		return (typical < 240 ? kind : draw_bytes(source, 3)) % (typical + 1);
	if (kind >= 252)
		return draw_bytes(source, kind % 2 ? 8 : 4);
	value = (1ull << draw_byte(source) % 64) + kind % 3 - 1;
	return kind % 2 ? -value : value;
}

void draw_damage(struct source *source, void *data, size_t size)
{
	while (draw_byte(source) >= 248) {
		size_t at = draw_bytes(source, 2) % size;

		((uint8_t *)data)[at] = draw_byte(source);
	}
}

/* Dense rows and columns, small steps of either sign, and steps that skip pages. */
static int64_t draw_stride(struct source *source, const struct qnpu_cmd *cmd)
{
	uint8_t kind = draw_byte(source);
	uint64_t choices[] = { 1, cmd->cols, cmd->rows, cmd->depth };
	uint64_t stride;

	if (kind % 8 < 4)
		stride = choices[kind % 8];
	else
		stride = draw_number(source, kind % 8 < 6 ? 4 : kind % 8 == 6 ? 200 : 6000);
	return kind >= 192 ? -stride : stride;
}

static void draw_operand(struct source *source, const struct qnpu_validator *v,
			 struct qnpu_cmd *cmd, unsigned int index)
{
	struct qnpu_operand *operand = (struct qnpu_operand *)qnpu_cmd_operand(cmd, index);
	uint8_t kind = draw_byte(source);

	*operand = kind >= 224 ? cmd->operand[QNPU_OUT] : (struct qnpu_operand){ 0 };
	if (kind % 4 && kind < 224) {
		operand->slot = draw_number(source, v->slot_count ? v->slot_count - 1 : 0);
		operand->dtype = 1 + draw_number(source, kind % 4 == 1 ? QNPU_DTYPE_F32_X2 - 1 :
									 QNPU_DTYPE_SF16 - 1);
		operand->offset = 2 * draw_number(source, kind < 96 ? 8 : 100000);
		operand->stride[0] = draw_stride(source, cmd);
		operand->stride[1] = draw_stride(source, cmd);
		if (cmd->flags & QNPU_CMD_BATCH)
			operand->pad = (uint64_t)draw_stride(source, cmd) * (kind & 4 ? 1 : 64);
	}
	draw_damage(source, operand, sizeof(*operand));
}

static void draw_window(struct source *source, struct qnpu_cmd *cmd)
{
	struct qnpu_window *window = &cmd->param.window;

	window->channel_stride = draw_stride(source, cmd);
	window->channels = 1 + draw_number(source, 7);
	for (int i = 0; i < 2; i++) {
		window->size[i] = 1 + draw_number(source, 20);
		window->kernel[i] = 1 + draw_number(source, 4);
		window->step[i] = 1 + draw_number(source, 2);
		window->dilation[i] = draw_number(source, 4) - 2;
		window->origin[i] = draw_number(source, 6) - 3;
		window->spacing[i] = 1 + draw_number(source, 1);
	}
	window->positions_per_row = 1 + draw_number(source, 10);
	window->first_tap = draw_number(source, 3);
	window->first_position = draw_number(source, 10);
}

static void draw_sweep(struct source *source, struct qnpu_cmd *cmd, struct qnpu_sweep *sweep)
{
	for (int i = 0; i < 2; i++) {
		sweep->size[i] = 1 + draw_number(source, 20);
		sweep->kernel[i] = 1 + draw_number(source, 3);
		sweep->step[i] = 1 + draw_number(source, 2);
		sweep->dilation[i] = 1 + draw_number(source, 1);
		sweep->origin[i] = draw_number(source, 6) - 3;
	}
	sweep->positions_per_row = 1 + draw_number(source, 10);
	sweep->first_position = draw_number(source, 10);
	cmd->depth = sweep->kernel[0] * sweep->kernel[1];
	if (cmd->opcode == QNPU_OP_CONV)
		cmd->depth *= 1 + draw_number(source, 40);
}

static struct qnpu_function draw_function(struct source *source, bool binary)
{
	uint32_t kind = binary ? QNPU_FN_ADD + draw_number(source, 3) :
				 draw_number(source, QNPU_FN_GELU_TANH);

	return (struct qnpu_function){ kind, qnpu_function_params(kind) ? QNPU_SCALE_ONE : 0, 0,
				       0 };
}

/* Returns false for an opcode whose parameters it does not know. */
static bool draw_layer(struct source *source, const struct qnpu_validator *v, struct qnpu_cmd *cmd)
{
	struct qnpu_layer *layer = &cmd->param.layer;

	switch (cmd->opcode) {
	case QNPU_OP_MAP:
		cmd->param.function = draw_function(source, cmd->operand[QNPU_IN1].dtype);
		return true;
	case QNPU_OP_POOL:
		draw_sweep(source, cmd, &cmd->param.pool.sweep);
		cmd->param.pool.kind = draw_number(source, QNPU_POOL_MEAN_PADDED);
		return true;
	case QNPU_OP_LINEAR:
		draw_operand(source, v, cmd, QNPU_IN4);
		layer->narrow.block = layer->narrow.in4.dtype ? 1 + draw_number(source, 40) : 0;
		break;
	case QNPU_OP_CONV:
	case QNPU_OP_DEPTHWISE:
		draw_sweep(source, cmd, &layer->sweep);
		break;
	default:
		return false;
	}
	draw_operand(source, v, cmd, QNPU_IN3);
	layer->epilogue.scale = QNPU_SCALE_ONE;
	qnpu_epilogue_set_function(&layer->epilogue, draw_function(source, false));
	return true;
}

static void draw_header(struct source *source, const struct qnpu_validator *v, struct qnpu_cmd *cmd)
{
	uint8_t kind = draw_byte(source);

	cmd->flags = kind & 1 ? 1 << draw_number(source, 3) % 16 : 0;
	cmd->rows = 1 + draw_number(source, kind & 2 ? 40 : 2);
	cmd->cols = 1 + draw_number(source, kind & 4 ? 70 : 2);
	cmd->depth = kind & 8 ? 1 + draw_number(source, 70) : 0;
	memset(cmd->pad, 0, sizeof(cmd->pad));
	memset(&cmd->param, 0, sizeof(cmd->param));
	if (kind >= 192) {
		cmd->flags |= QNPU_CMD_BATCH;
		cmd->batch = 1 + draw_number(source, 3);
	}

	if (draw_layer(source, v, cmd)) {
		cmd->flags &= ~QNPU_CMD_WINDOW;
	} else if (cmd->flags & QNPU_CMD_WINDOW) {
		draw_window(source, cmd);
	} else if (kind & 16) {
		cmd->param.matvec.scale = QNPU_SCALE_ONE;
		cmd->param.matvec.activation = draw_number(source, 2);
	} else if (kind & 32) {
		cmd->param.fill.bits = draw_number(source, 0xffff);
	}
	draw_damage(source, cmd, sizeof(*cmd));
}

/* An opcode that exists; or, rarely, any. */
static void draw_opcode(struct source *source, struct qnpu_cmd *cmd)
{
	static unsigned int tried, count;
	static uint16_t known[256];
	unsigned int choice = draw_byte(source);

	for (; tried < 256; tried++) {
		cmd->opcode = tried;
		if (strcmp(qnpu_cmd_name(cmd), "unknown") != 0)
			known[count++] = tried;
	}
	cmd->opcode = choice == 255 || !count ? draw_bytes(source, 2) : known[choice % count];
}

bool draw_command(struct source *source, const struct qnpu_validator *v, validate_fn validate,
		  struct qnpu_cmd *cmd)
{
	*cmd = (struct qnpu_cmd){ 0 };
	draw_opcode(source, cmd);
	draw_header(source, v, cmd);
	for (unsigned int i = 0; i < QNPU_MAX_OPERANDS; i++)
		draw_operand(source, v, cmd, i);

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct qnpu_validator trial = *v;

		if (!validate(&trial, cmd))
			return true;
		if (!source->size && !source->seed)
			break;
		if (trial.operand >= 0)
			draw_operand(source, v, cmd, trial.operand);
		else
			draw_header(source, v, cmd);
	}
	return false;
}
