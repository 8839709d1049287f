// SPDX-License-Identifier: MIT
#include "rig.h"

#include <stdlib.h>

static int64_t size_of(const struct qnpu_operand *operand)
{
	return operand->dtype == QNPU_DTYPE_F32 ? 4 : 2;
}

static enum qrt_dtype dtype_of(const struct qnpu_operand *operand)
{
	return operand->dtype == QNPU_DTYPE_F32 ? QRT_FLOAT32 : QRT_BFLOAT16;
}

/* Every card that qnpu-sim makes has a serial number that begins so. */
#define SIMULATED_SERIAL "514e5055"

static struct qrt_device_info info_of(struct qrt_context *context)
{
	struct qrt_device_info info = { .size = sizeof(info) };

	expect_ok(qrt_context_get_info(context, &info));
	return info;
}

struct rig rig_open(int backend, uint32_t caps)
{
	struct rig rig = { .context = backend_open(backend) };

	if (!rig_has(&rig, caps)) {
		qrt_context_close(rig.context);
		runner_skip("the device lacks a capability that this test needs");
	}
	return rig;
}

bool rig_has(const struct rig *rig, uint32_t caps)
{
	return !(caps & ~info_of(rig->context).caps);
}

void rig_expect_events(const struct rig *rig, enum qrt_event event, uint64_t count)
{
	ck_assert_uint_eq(rig->result.events[event], rig_has(rig, QRT_CAP_EVENTS) ? count : 0);
}

void rig_add(struct rig *rig, int index, enum qnpu_dtype dtype, int64_t rows, int64_t cols,
	     int layout)
{
	const int64_t strides[][2] = {
		[LAYOUT_DENSE] = { cols, 1 },	   [LAYOUT_OFFSET] = { cols + 3, 1 },
		[LAYOUT_TRANSPOSED] = { 1, rows }, [LAYOUT_SPARSE] = { 3 * cols + 1, 3 },
		[LAYOUT_REVERSED] = { -cols, -1 }, [LAYOUT_SAME_ROWS] = { 0, 1 },
		[LAYOUT_SAME_COLS] = { 1, 0 },
	};
	struct qnpu_operand *operand = &rig->cmd.operand[index];
	int64_t reach = (rows - 1) * strides[layout][0] + (cols - 1) * strides[layout][1];
	int64_t first = MAX(-reach, 0) + (layout == LAYOUT_OFFSET);
	size_t bytes;

	*operand = (struct qnpu_operand){
		.slot = index,
		.dtype = dtype,
		.stride = { strides[layout][0], strides[layout][1] },
	};
	operand->offset = first * size_of(operand);
	bytes = (first + MAX(reach, 0) + 1) * size_of(operand);
	expect_ok(qrt_buffer_create(rig->context, bytes, &rig->buffers[index]));
	memset(qrt_buffer_get_data(rig->buffers[index]), 0xff, bytes);
}

void rig_add_random(struct rig *rig, int index, enum qnpu_dtype dtype, int64_t rows, int64_t cols,
		    int layout)
{
	rig_add(rig, index, dtype, rows, cols, layout);
	for (int64_t r = 0; r < rows; r++)
		for (int64_t c = 0; c < cols; c++)
			rig_set(rig, index, r, c, random_uniform(-1, 1));
}

void *rig_at(const struct rig *rig, int index, int64_t row, int64_t col)
{
	const struct qnpu_operand *operand = &rig->cmd.operand[index];

	return (char *)qrt_buffer_get_data(rig->buffers[index]) + operand->offset +
	       (row * operand->stride[0] + col * operand->stride[1]) * size_of(operand);
}

double rig_get(const struct rig *rig, int index, int64_t row, int64_t col)
{
	return element_get(rig_at(rig, index, row, col), dtype_of(&rig->cmd.operand[index]));
}

void rig_set(const struct rig *rig, int index, int64_t row, int64_t col, double value)
{
	element_set(rig_at(rig, index, row, col), dtype_of(&rig->cmd.operand[index]), value);
}

struct qrt_cmdlist *rig_list(const struct rig *rig)
{
	struct qrt_cmdlist *list = NULL;
	uint16_t slot;

	expect_ok(qrt_cmdlist_create(rig->context, &list));
	for (int i = 0; i < QNPU_MAX_OPERANDS && rig->buffers[i]; i++)
		expect_ok(qrt_cmdlist_bind(list, rig->buffers[i], &slot));
	return list;
}

void rig_run(struct rig *rig)
{
	struct qrt_cmdlist *list = rig_list(rig);
	struct qrt_job *job = NULL;

	rig->result.size = sizeof(rig->result);
	expect_ok(qrt_cmdlist_append(list, &rig->cmd));
	expect_ok(qrt_cmdlist_submit(list, &job));
	expect_ok(qrt_job_wait(job, QRT_WAIT_FOREVER, &rig->result));
	qrt_job_release(job);
	qrt_cmdlist_release(list);
}

/* The copies come from malloc(), so that AddressSanitizer sees any access past an operand. */
static void compare_with_emulator(const struct rig *rig, uint32_t threads)
{
	struct rig twin = { .context = device_open("emu"), .cmd = rig->cmd };
	size_t bytes = qrt_buffer_get_size(rig->buffers[QNPU_OUT]);
	char *copies[QNPU_MAX_OPERANDS] = { malloc(bytes) };

	memset(copies[QNPU_OUT], 0xff, bytes);
	for (int i = 0; i < QNPU_MAX_OPERANDS && rig->buffers[i]; i++) {
		size_t size = qrt_buffer_get_size(rig->buffers[i]);

		if (i != QNPU_OUT)
			copies[i] =
				memcpy(malloc(size), qrt_buffer_get_data(rig->buffers[i]), size);
		expect_ok(qrt_buffer_register(twin.context, copies[i], size, 0, &twin.buffers[i]));
	}
	set_threads(threads);
	rig_run(&twin);
	set_threads(0);

	expect(!memcmp(copies[QNPU_OUT], qrt_buffer_get_data(rig->buffers[QNPU_OUT]), bytes),
	       "the emulator on %u threads gives other bits", threads);
	for (int event = 0; event < QRT_MAX_EVENTS; event++)
		rig_expect_events(rig, event, twin.result.events[event]);

	rig_release(&twin);
	qrt_context_close(twin.context);
	for (int i = 0; i < QNPU_MAX_OPERANDS; i++)
		free(copies[i]);
}

static void check_gaps(const struct rig *rig)
{
	const char *data = qrt_buffer_get_data(rig->buffers[QNPU_OUT]);
	size_t bytes = qrt_buffer_get_size(rig->buffers[QNPU_OUT]);
	char *gaps = memcpy(malloc(bytes), data, bytes);

	for (int64_t r = 0; r < rig->cmd.rows; r++)
		for (int64_t c = 0; c < rig->cmd.cols; c++)
			memset(gaps + ((char *)rig_at(rig, QNPU_OUT, r, c) - data), 0xff,
			       size_of(rig->cmd.operand));
	for (size_t i = 0; i < bytes; i++)
		expect(gaps[i] == (char)0xff, "byte %zu, in a gap, was written", i);
	free(gaps);
}

bool rig_runs_engine(const struct rig *rig)
{
	return !strncmp(qrt_context_get_name(rig->context), "emu", 3) ||
	       !strncmp(info_of(rig->context).serial, SIMULATED_SERIAL, strlen(SIMULATED_SERIAL));
}

void rig_run_and_compare(struct rig *rig)
{
	rig_run(rig);
	check_gaps(rig);
	if (!rig_runs_engine(rig))
		return;
	compare_with_emulator(rig, 1);
	compare_with_emulator(rig, 3);
}

void rig_release(struct rig *rig)
{
	for (int i = 0; i < QNPU_MAX_OPERANDS; i++) {
		qrt_buffer_release(rig->buffers[i]);
		rig->buffers[i] = NULL;
	}
}
