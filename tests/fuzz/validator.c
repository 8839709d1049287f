// SPDX-License-Identifier: MIT
/* The validator against the oracle. What it accepts runs on the engine, in buffers that just fit. */
#include <core/util.h>
#include <engine/engine.h>
#include <qrt/config.h>
#include <string.h>

#include "fuzz.h"

#define SLOTS 3
#define MAX_REAL_SIZE (1 << 18)
#define MAX_REAL_WORK (1 << 20)

/* Shrinks slot @index for as long as the command is accepted, so that ASan guards its very end. */
static void tighten(struct qnpu_slot_info *slots, unsigned int index, const struct qnpu_cmd *cmd)
{
	for (uint64_t step = MAX_REAL_SIZE; step; step /= 2) {
		struct qnpu_validator v = { slots, SLOTS, QRT_ENGINE_CAPS, MAX_REAL_WORK, 0 };

		if (step > slots[index].size)
			continue;
		slots[index].size -= step;
		if (qnpu_cmd_validate(&v, cmd))
			slots[index].size += step;
	}
}

/* Takes the output's elements from @buffer, so that the rest can be compared. */
static void copy_output(uint8_t *copy, const uint8_t *buffer, const struct qnpu_cmd *cmd)
{
	const struct qnpu_operand *out = &cmd->operand[QNPU_OUT];
	uint64_t size = qnpu_dtype_size(out->dtype);

	for (uint64_t row = 0; row < (uint64_t)cmd->rows * MAX(cmd->batch, 1); row++)
		for (uint64_t col = 0; col < cmd->cols; col++) {
			uint64_t index = row / cmd->rows * (int32_t)out->pad +
					 row % cmd->rows * out->stride[0] + col * out->stride[1];

			memcpy(copy + (out->offset + index * size),
			       buffer + (out->offset + index * size), size);
		}
}

static void execute(struct source *source, const struct qnpu_slot_info *slots,
		    const struct qnpu_cmd *cmd)
{
	struct qrt_config config = { .size = sizeof(config), .threads = 1 };
	uint64_t events[QNPU_MAX_EVENTS] = { 0 };
	uint8_t fill = draw_byte(source);
	void *buffers[SLOTS], *before[SLOTS];

	config.isa = qrt_config_get_isa(draw_byte(source) % 4);
	require(!qrt_config_set(&config));
	for (int i = 0; i < SLOTS; i++) {
		buffers[i] = malloc(slots[i].size);
		before[i] = malloc(slots[i].size);
		require(buffers[i] && before[i]);
		memset(buffers[i], fill + i, slots[i].size);
		memset(before[i], fill + i, slots[i].size);
	}

	require(!qrt_engine_run(cmd, buffers, events));

	for (int i = 0; i < SLOTS; i++) {
		if (i == cmd->operand[QNPU_OUT].slot)
			copy_output(before[i], buffers[i], cmd);
		require(!memcmp(before[i], buffers[i], slots[i].size));
		free(buffers[i]);
		free(before[i]);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source source = { data, size, 0 };
	struct qnpu_slot_info slots[SLOTS];
	struct qnpu_validator v = { slots, SLOTS, QRT_ENGINE_CAPS, 0, 0 };
	struct qnpu_cmd cmd;

	v.work_left = draw_byte(&source) % 2 ? UINT64_MAX : QNPU_REF_MAX_WORK;
	for (int i = 0; i < SLOTS; i++) {
		slots[i].size = MAX_REAL_SIZE - draw_number(&source, MAX_REAL_SIZE);
		slots[i].flags = draw_byte(&source) < 224 ? QNPU_SLOT_WRITE : 0;
	}
	if (!draw_command(&source, &v, oracle_validate, &cmd) ||
	    qnpu_cmd_work(&cmd) > MAX_REAL_WORK)
		return 0;

	for (int i = 0; i < SLOTS; i++) {
		slots[i].size = MIN(slots[i].size, MAX_REAL_SIZE);
		tighten(slots, i, &cmd);
	}
	if (!oracle_validate(&v, &cmd))
		execute(&source, slots, &cmd);
	return 0;
}
