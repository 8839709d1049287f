// SPDX-License-Identifier: MIT
/* Each bfloat16 and DMA command against float64, as far as the device claims to have it. */
#include <math.h>
#include <stdlib.h>

#include "rig.h"

#define BF16 QNPU_DTYPE_BF16
#define F32 QNPU_DTYPE_F32

static int any_output_layout(void)
{
	return random_between(0, LAYOUT_COUNT - 1);
}

static int any_input_layout(void)
{
	return random_between(0, LAYOUT_SAME_COLS);
}

static bool same_value(double got, double want)
{
	return isnan(want) ? isnan(got) : got == want && !signbit(got) == !signbit(want);
}

static const uint32_t plane_shapes[][2] = {
	{ 1, 1 },   { 1, 31 },	{ 33, 1 },   { 3, 5 },	  { 16, 32 },
	{ 40, 72 }, { 7, 257 }, { 2, 4099 }, { 1301, 3 }, { 259, 263 },
};

/* A float32 product of bfloat16 values is exact unless it is subnormal, and then rounds first. */
static double product(double a, double b)
{
	return nearest_bf16((float)(a * b));
}

static void check_elementwise(struct rig *rig)
{
	const struct qnpu_cmd *cmd = &rig->cmd;
	uint64_t nans = 0, infinities = 0;
	bool has_oracle = cmd->opcode == QNPU_OP_MUL || rig_has(rig, QRT_CAP_EXACT_COS);

	rig_run_and_compare(rig);
	for (int64_t i = 0; i < (int64_t)cmd->rows * cmd->cols; i++) {
		int64_t r = i / cmd->cols, c = i % cmd->cols;
		double u = rig_get(rig, QNPU_IN0, r, c), v = rig_get(rig, QNPU_IN1, r, c);
		double got = rig_get(rig, QNPU_OUT, r, c), want = product(u, v), slack = 0;

		if (cmd->opcode == QNPU_OP_PERIODIC && cmd->flags) {
			want = product(nearest_bf16((float)cos(u)), v);
		} else if (cmd->opcode == QNPU_OP_PERIODIC) {
			want = cos(u) * v;
			slack = fabs(want) * (0x1p-8 + 0x1p-20) + 0x1p-134;
		}
		expect(!has_oracle || same_value(got, want) || (slack && fabs(got - want) <= slack),
		       "opcode %#x of %a and %a gives %a, not %a", cmd->opcode, u, v, got, want);
		expect(!isnan(got) || *(uint16_t *)rig_at(rig, QNPU_OUT, r, c) == 0x7fc0,
		       "a NaN is not the canonical one");
		nans += !!isnan(got);
		infinities += !!isinf(got);
	}
	rig_expect_events(rig, QRT_EVENT_INVALID, nans);
	rig_expect_events(rig, QRT_EVENT_OVERFLOW, infinities);
	rig_release(rig);
}

static struct qnpu_cmd elementwise_cmd(int variant, uint32_t rows, uint32_t cols)
{
	return (struct qnpu_cmd){
		.opcode = variant & 1 ? QNPU_OP_PERIODIC : QNPU_OP_MUL,
		.flags = variant & 2 ? QNPU_CMD_STEPWISE : 0,
		.rows = rows,
		.cols = cols,
	};
}

START_TEST(elementwise_takes_any_layout)
{
	struct rig rig = rig_open(_i, QRT_CAP_BF16);

	for (size_t n = 0; n < 3 * ARRAY_SIZE(plane_shapes); n++) {
		uint32_t rows = plane_shapes[n / 3][0], cols = plane_shapes[n / 3][1];

		rig.cmd = elementwise_cmd(n, rows, cols);
		rig_add(&rig, QNPU_OUT, BF16, rows, cols, n % 3 ? any_output_layout() : 0);
		rig_add_random(&rig, QNPU_IN0, BF16, rows, cols, n % 3 ? any_input_layout() : 0);
		rig_add_random(&rig, QNPU_IN1, BF16, rows, cols, n % 3 ? any_input_layout() : 0);
		check_elementwise(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

/* Every bfloat16 value, against 1 and against random bits. */
START_TEST(elementwise_takes_every_value)
{
	struct rig rig = rig_open(_i, QRT_CAP_BF16);

	for (int variant = 1; variant < 4; variant++) {
		rig.cmd = elementwise_cmd(variant, 2, 65536);
		rig_add(&rig, QNPU_OUT, BF16, 2, 65536, LAYOUT_DENSE);
		rig_add(&rig, QNPU_IN0, BF16, 2, 65536, LAYOUT_SAME_ROWS);
		rig_add(&rig, QNPU_IN1, BF16, 2, 65536, LAYOUT_DENSE);
		for (int bits = 0; bits < 65536; bits++) {
			*(uint16_t *)rig_at(&rig, QNPU_IN0, 0, bits) = bits;
			*(uint16_t *)rig_at(&rig, QNPU_IN1, 0, bits) = random_bits();
			rig_set(&rig, QNPU_IN1, 1, bits, 1);
		}
		check_elementwise(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

START_TEST(a_device_that_counts_nothing_conforms)
{
	struct rig rig = { device_open("emu-noflags"), .cmd = elementwise_cmd(0, 1, 3) };

	rig_add(&rig, QNPU_OUT, BF16, 1, 3, LAYOUT_SPARSE);
	rig_add_random(&rig, QNPU_IN0, BF16, 1, 3, LAYOUT_DENSE);
	rig_add(&rig, QNPU_IN1, BF16, 1, 3, LAYOUT_DENSE); /* all NaN */
	check_elementwise(&rig);
	qrt_context_close(rig.context);
}
END_TEST

static double activate(uint32_t activation, double x)
{
	if (activation == QNPU_ACTIVATION_SIGMOID)
		return 1 / (1 + exp(-x));
	return activation == QNPU_ACTIVATION_RELU && x < 0 ? 0 : x;
}

static double *load_dense(const struct rig *rig, int index, int64_t rows)
{
	int64_t depth = rig->cmd.depth;
	double *values = calloc(rows * depth, sizeof(*values));

	for (int64_t i = 0; i < rows * depth; i++)
		values[i] = rig_get(rig, index, i / depth, i % depth);
	return values;
}

static void check_sum(const struct rig *rig, const double *x, const double *w, int64_t r, int64_t c)
{
	const struct qnpu_cmd *cmd = &rig->cmd;
	double addend = rig->buffers[QNPU_IN2] ? rig_get(rig, QNPU_IN2, r, c) : 0;
	double scale = element_get(&cmd->param.matvec.scale, QRT_FLOAT32), sum = 0, size = 0;
	double got = rig_get(rig, QNPU_OUT, r, c), want, slack;
	bool narrow = cmd->operand[QNPU_OUT].dtype == BF16;
	uint32_t activation = cmd->param.matvec.activation;

	for (size_t k = 0; k < cmd->depth; k++) {
		sum = cmd->flags ? (float)(sum + product(x[k], w[k])) : sum + x[k] * w[k];
		size += fabs(x[k] * w[k]);
	}
	want = activate(activation, scale * sum + addend);
	slack = (cmd->depth + 2) * 0x1p-24 * (fabs(scale) * size + fabs(addend)) +
		fabs(want) * (narrow ? 0x1p-8 : 0x1p-21);
	if (cmd->flags && activation != QNPU_ACTIVATION_SIGMOID) {
		want = activate(activation, (float)((float)(scale * sum) + addend));
		want = narrow ? nearest_bf16(want) : want;
		slack = 0;
	}
	expect(same_value(got, want) || (isfinite(want) && fabs(got - want) <= slack),
	       "%ux%ux%u with flags %u: [%d][%d] is %a, not %a", cmd->rows, cmd->cols, cmd->depth,
	       cmd->flags, (int)r, (int)c, got, want);
}

static void check_matvec(struct rig *rig)
{
	const struct qnpu_cmd *cmd = &rig->cmd;
	double *x = load_dense(rig, QNPU_IN0, cmd->rows), *w = load_dense(rig, QNPU_IN1, cmd->cols);

	rig_run_and_compare(rig);
	for (int64_t r = 0; r < cmd->rows; r++)
		for (int64_t c = 0; c < cmd->cols; c++)
			check_sum(rig, x + r * cmd->depth, w + c * cmd->depth, r, c);
	free(x);
	free(w);
}

static void add_factors(struct rig *rig, const uint32_t shape[3], enum qnpu_dtype dtype, bool dense)
{
	rig->cmd = (struct qnpu_cmd){
		.opcode = QNPU_OP_MATVEC,
		.rows = shape[0],
		.cols = shape[1],
		.depth = shape[2],
		.param.matvec.scale = QNPU_SCALE_ONE,
	};
	rig_add(rig, QNPU_OUT, dtype, shape[0], shape[1], dense ? 0 : any_output_layout());
	rig_add_random(rig, QNPU_IN0, BF16, shape[0], shape[2], dense ? 0 : any_input_layout());
	rig_add_random(rig, QNPU_IN1, BF16, shape[1], shape[2], dense ? 0 : any_input_layout());
}

static void check_random_matvec(struct rig *rig, const uint32_t shape[3], bool stepwise)
{
	add_factors(rig, shape, random_between(BF16, F32), false);
	rig->cmd.flags = stepwise ? QNPU_CMD_STEPWISE : 0;
	rig->cmd.param.matvec.activation = random_between(0, QNPU_ACTIVATION_SIGMOID);
	if (random_between(0, 1))
		element_set(&rig->cmd.param.matvec.scale, QRT_FLOAT32, random_uniform(-2, 2));
	if (random_between(0, 2))
		rig_add_random(rig, QNPU_IN2, random_between(BF16, F32), shape[0], shape[1],
			       any_input_layout());
	check_matvec(rig);
	rig_release(rig);
}

START_TEST(matvec_takes_any_small_shape)
{
	struct rig rig = rig_open(_i, QRT_CAP_BF16);

	for (int n = 0; n < (testing_card() ? 60 : 300); n++) {
		uint32_t shape[] = { n % 7 ? random_between(1, 27) : 1,
				     n % 5 ? random_between(1, 70) : 1, random_between(1, 70) };

		check_random_matvec(&rig, shape, n % 3 == 0);
	}
	qrt_context_close(rig.context);
}
END_TEST

/* Just past the engine's block in each direction, and large enough for several threads. */
START_TEST(matvec_spans_blocks)
{
	static const uint32_t shapes[][3] = {
		{ 1, 5, 8227 }, { 37, 1, 8193 }, { 1, 1031, 257 }, { 3, 35, 1027 },
		{ 197, 33, 9 }, { 5, 515, 33 },	 { 211, 530, 1 },  { 25, 67, 1500 },
	};
	struct rig rig = rig_open(_i, QRT_CAP_BF16);

	for (size_t n = 0; n < (testing_card() ? 1 : 4) * ARRAY_SIZE(shapes); n++) {
		const uint32_t *shape = shapes[n % ARRAY_SIZE(shapes)];

		check_random_matvec(&rig, shape, n / ARRAY_SIZE(shapes) == 1 || n == 3);
		add_factors(&rig, shape, F32, n < ARRAY_SIZE(shapes));
		check_matvec(&rig);
		rig_release(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

START_TEST(matvec_bits_ignore_strides)
{
	static const uint32_t shapes[][3] = { { 1, 45, 300 }, { 45, 1, 300 }, { 13, 37, 600 } };
	struct rig dense = rig_open(_i, QRT_CAP_BF16), other = dense;

	if (!rig_runs_engine(&dense))
		runner_skip("another device may order its sums by the layout");
	for (size_t n = 0; n < 6 * ARRAY_SIZE(shapes); n++) {
		const uint32_t *shape = shapes[n % ARRAY_SIZE(shapes)];

		add_factors(&dense, shape, F32, true);
		add_factors(&other, shape, F32, false);
		for (int in = QNPU_IN0; in <= QNPU_IN1; in++)
			for (uint32_t i = 0; i < shape[in - 1] * shape[2]; i++)
				rig_set(&dense, in, i / shape[2], i % shape[2],
					rig_get(&other, in, i / shape[2], i % shape[2]));
		rig_run(&dense);
		rig_run(&other);
		for (uint32_t r = 0; r < shape[0]; r++)
			for (uint32_t c = 0; c < shape[1]; c++)
				expect(rig_get(&dense, QNPU_OUT, r, c) ==
					       rig_get(&other, QNPU_OUT, r, c),
				       "[%u][%u] depends on the layout", r, c);
		rig_release(&dense);
		rig_release(&other);
	}
	qrt_context_close(dense.context);
}
END_TEST

/* Some bfloat16 instructions flush subnormals. The row and column of zeros isolate one here. */
START_TEST(matvec_keeps_subnormals)
{
	static const double cases[][2] = { { 0x1p-130, 0x1p100 }, { 0x1p-70, 0x1p-70 } };
	struct rig rig = rig_open(_i, QRT_CAP_BF16);
	const uint32_t shape[] = { 14, 40, 1100 };

	for (int n = 0; n < 8; n++) {
		int first = QNPU_IN0 + n % 2, second = QNPU_IN1 - n % 2, at = n & 2 ? 3 : 700;

		add_factors(&rig, shape, F32, true);
		for (uint32_t k = 0; k < shape[2]; k++) {
			rig_set(&rig, first, 13, k, (int)k == at ? cases[n / 4][0] : 0);
			rig_set(&rig, second, 13, k, (int)k == at ? cases[n / 4][1] : 0);
		}
		rig_run_and_compare(&rig);
		expect(rig_get(&rig, QNPU_OUT, 13, 13) == cases[n / 4][0] * cases[n / 4][1],
		       "case %d gives %a", n, rig_get(&rig, QNPU_OUT, 13, 13));
		rig_release(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

START_TEST(matvec_counts_what_it_stores)
{
	struct rig rig = rig_open(_i, QRT_CAP_BF16);
	const uint32_t shape[] = { 5, 37, 3 };

	for (int dtype = BF16; dtype <= F32; dtype++) {
		add_factors(&rig, shape, dtype, true);
		rig_add_random(&rig, QNPU_IN2, F32, 5, 37, LAYOUT_DENSE);
		rig_set(&rig, QNPU_IN0, 0, 1, NAN);
		*(uint32_t *)rig_at(&rig, QNPU_IN2, 2, 36) = 0x7fffffff;
		rig_set(&rig, QNPU_IN2, 3, 0, -INFINITY);
		/* The largest float32 is finite, but rounds to bfloat16's infinity. */
		rig_set(&rig, QNPU_IN2, 4, 17, 0x1.fffffep127);
		rig_run_and_compare(&rig);

		rig_expect_events(&rig, QRT_EVENT_INVALID, 37 + 1);
		rig_expect_events(&rig, QRT_EVENT_OVERFLOW, dtype == BF16 ? 2 : 1);
		ck_assert(isnan(rig_get(&rig, QNPU_OUT, 2, 36)));
		rig_release(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

START_TEST(copy_and_fill_take_any_layout)
{
	struct rig rig = rig_open(_i, QRT_CAP_DMA);

	for (size_t n = 0; n < 6 * ARRAY_SIZE(plane_shapes); n++) {
		uint32_t rows = plane_shapes[n / 6][0], cols = plane_shapes[n / 6][1];
		enum qnpu_dtype dtype = n % 2 ? F32 : BF16;
		bool fill = n % 6 >= 4;

		rig.cmd = (struct qnpu_cmd){ .opcode = QNPU_OP_COPY, .rows = rows, .cols = cols };
		rig_add(&rig, QNPU_OUT, dtype, rows, cols, n % 6 ? any_output_layout() : 0);
		if (fill) {
			rig.cmd.opcode = QNPU_OP_FILL;
			rig.cmd.param.fill.bits = dtype == F32 ? 0xc0200000 : 0xc020;
		} else {
			rig_add_random(&rig, QNPU_IN0, dtype, rows, cols,
				       n % 6 ? any_input_layout() : LAYOUT_TRANSPOSED);
		}
		rig_run_and_compare(&rig);
		for (uint32_t r = 0; r < rows; r++)
			for (uint32_t c = 0; c < cols; c++)
				expect(rig_get(&rig, QNPU_OUT, r, c) ==
					       (fill ? -2.5 : rig_get(&rig, QNPU_IN0, r, c)),
				       "case %zu: [%u][%u] is wrong", n, r, c);
		rig_release(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

/* The definition in qnpu_cmd.h, word for word. The channels lie one below the other. */
static double window_element(const struct rig *rig, int64_t r, int64_t c)
{
	const struct qnpu_window *w = &rig->cmd.param.window;
	int64_t tap = w->first_tap + r, position = w->first_position + c, pixel[2];
	int64_t k[] = { tap / w->kernel[1] % w->kernel[0], tap % w->kernel[1] };
	int64_t p[] = { position / w->positions_per_row, position % w->positions_per_row };

	for (int axis = 0; axis < 2; axis++) {
		int64_t at =
			w->origin[axis] + p[axis] * w->step[axis] + k[axis] * w->dilation[axis];

		pixel[axis] = at / w->spacing[axis];
		if (at < 0 || at % w->spacing[axis] || pixel[axis] >= w->size[axis])
			return 0;
	}
	return rig_get(rig, QNPU_IN0, tap / w->kernel[0] / w->kernel[1] * w->size[0] + pixel[0],
		       pixel[1]);
}

static void add_random_window(struct rig *rig, int64_t extent)
{
	struct qnpu_window *w = &rig->cmd.param.window;
	enum qnpu_dtype dtype = random_between(BF16, F32);
	uint32_t taps;

	rig->cmd = (struct qnpu_cmd){ .opcode = QNPU_OP_COPY, .flags = QNPU_CMD_WINDOW };
	w->channels = random_between(1, 3);
	w->positions_per_row = random_between(extent / 8 + 1, extent);
	for (int axis = 0; axis < 2; axis++) {
		w->size[axis] = random_between(extent / 8 + 1, extent);
		w->kernel[axis] = random_between(1, 3);
		w->step[axis] = random_between(0, 1) ? 1 : random_between(1, 4);
		w->spacing[axis] = random_between(0, 1) ? 1 : random_between(1, 4);
		w->dilation[axis] = random_between(-2, 3);
		w->origin[axis] = random_between(-4, 2);
	}
	taps = w->channels * w->kernel[0] * w->kernel[1];
	w->first_tap = random_between(0, taps / 2);
	w->first_position = random_between(0, extent);
	rig->cmd.rows = random_between(1, taps - w->first_tap);
	rig->cmd.cols = random_between(extent * extent / 2, extent * extent);

	rig_add(rig, QNPU_OUT, dtype, rig->cmd.rows, rig->cmd.cols, any_output_layout());
	rig_add_random(rig, QNPU_IN0, dtype, (int64_t)w->channels * w->size[0], w->size[1],
		       any_input_layout());
	w->channel_stride = w->size[0] * rig->cmd.operand[QNPU_IN0].stride[0];
}

START_TEST(window_gathers_patches)
{
	struct rig rig = rig_open(_i, QRT_CAP_DMA);

	for (int n = 0; n < (testing_card() ? 50 : 400); n++) {
		add_random_window(&rig, n < 2 ? 190 : random_between(2, 11));
		rig_run_and_compare(&rig);
		for (uint32_t r = 0; r < rig.cmd.rows; r++)
			for (uint32_t c = 0; c < rig.cmd.cols; c++)
				expect(rig_get(&rig, QNPU_OUT, r, c) == window_element(&rig, r, c),
				       "case %d: [%u][%u] is wrong", n, r, c);
		rig_release(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

/* Each matrix takes the next rows of every operand that has the output's rows. */
START_TEST(a_batch_gives_the_bits_of_one_tall_command)
{
	static const uint16_t opcodes[] = { QNPU_OP_COPY, QNPU_OP_MUL, QNPU_OP_MATVEC };
	struct rig rig = rig_open(_i, QRT_CAP_DMA | QRT_CAP_BF16 | QRT_CAP_BATCH);

	for (int n = 0; n < 12; n++) {
		uint32_t batch = n < 9 ? 3 : 150, rows = 5, cols = 19, depth = n % 3 == 2 ? 33 : 0;
		size_t size;
		void *tall;

		rig.cmd = (struct qnpu_cmd){ opcodes[n % 3], .rows = batch * rows, .cols = cols,
					     .depth = depth };
		rig.cmd.param.matvec.scale = depth ? QNPU_SCALE_ONE : 0;
		rig_add(&rig, QNPU_OUT, BF16, rig.cmd.rows, cols, any_output_layout());
		rig_add_random(&rig, QNPU_IN0, BF16, rig.cmd.rows, depth ?: cols,
			       any_input_layout());
		if (n % 3)
			rig_add_random(&rig, QNPU_IN1, BF16, depth ? cols : rig.cmd.rows,
				       depth ?: cols, any_input_layout());
		rig_run(&rig);
		size = qrt_buffer_get_size(rig.buffers[QNPU_OUT]);
		tall = memcpy(malloc(size), qrt_buffer_get_data(rig.buffers[QNPU_OUT]), size);
		memset(qrt_buffer_get_data(rig.buffers[QNPU_OUT]), 0xff, size);

		rig.cmd.flags = QNPU_CMD_BATCH;
		rig.cmd.batch = batch;
		rig.cmd.rows = rows;
		for (int i = 0; i < (depth ? QNPU_IN1 : QNPU_IN2); i++)
			rig.cmd.operand[i].pad = rows * rig.cmd.operand[i].stride[0];
		rig_run(&rig);
		expect(!memcmp(tall, qrt_buffer_get_data(rig.buffers[QNPU_OUT]), size),
		       "case %d differs", n);
		free(tall);
		rig_release(&rig);
	}
	qrt_context_close(rig.context);
}
END_TEST

SUITE(conformance)
{
	add_backend_test(elementwise_takes_any_layout);
	add_backend_test(elementwise_takes_every_value);
	tcase_add_test(tc, a_device_that_counts_nothing_conforms);
	add_backend_test(matvec_takes_any_small_shape);
	add_backend_test(matvec_spans_blocks);
	add_backend_test(matvec_bits_ignore_strides);
	add_backend_test(matvec_keeps_subnormals);
	add_backend_test(matvec_counts_what_it_stores);
	add_backend_test(copy_and_fill_take_any_layout);
	add_backend_test(window_gathers_patches);
	add_backend_test(a_batch_gives_the_bits_of_one_tall_command);
}
