// SPDX-License-Identifier: MIT
/* A MATVEC on a device that gives only rounded sums: it makes those, and the host does the rest. */
#include "device/recording.h"
#include "engine/command.h"
#include "kernels/bf16.h"

#define TASK_ELEMENTS 32768

struct finish {
	struct qrt_map map;
	size_t rows, cols, rows_per_task;
};

static void finish_rows(void *arg, size_t task, void *scratch)
{
	const struct finish *f = arg;
	struct qrt_command uncounted = { .size[QNPU_OUT] = f->map.out.size };
	size_t row = task * f->rows_per_task;
	struct qrt_map map = f->map;

	map.out = qrt_reals_at(map.out, row, 0);
	for (int i = 0; i < QRT_MAP_INPUTS; i++)
		map.in[i] = qrt_reals_at(map.in[i], row, 0);
	qrt_command_store(&uncounted, &map, MIN(f->rows_per_task, f->rows - row), f->cols, scratch);
}

static struct qrt_reals reals_of(struct qrt_matrix m)
{
	return (struct qrt_reals){ m.plane, qnpu_dtype_size(m.dtype) };
}

void qrt_record_rounded_matvec(struct qrt_recording *rec, const struct qrt_work *work)
{
	struct finish f = {
		.map = { .out = reals_of(work->operand[QNPU_OUT]),
			 .in[1] = reals_of(work->operand[QNPU_IN2]),
			 .scale = f32_from_bits(work->param.matvec.scale),
			 .f = qnpu_activation_function(work->param.matvec.activation) },
		.rows = work->rows,
		.cols = work->cols,
		.rows_per_task = howmany(TASK_ELEMENTS, work->cols),
	};
	size_t count = work->rows * work->cols;
	struct qrt_work sums = *work;

	/* Room is never given back, so it at least doubles. */
	if (!rec->rounded.region || rec->rounded.region->span.size < count * sizeof(uint16_t))
		rec->rounded = qrt_record_lasting(rec, QNPU_DTYPE_BF16, 2 * count);
	sums.operand[QNPU_OUT] = qrt_matrix_at(rec->rounded, 0, work->cols, 1);
	sums.operand[QNPU_IN2] = (struct qrt_matrix){ 0 };
	sums.param.matvec = (struct qnpu_matvec){ .scale = QNPU_SCALE_ONE };
	qrt_record_work(rec, &sums);
	f.map.in[0] = reals_of(sums.operand[QNPU_OUT]);
	qrt_record_tasks(rec, howmany(f.rows, f.rows_per_task), finish_rows, &f, sizeof(f));
}
