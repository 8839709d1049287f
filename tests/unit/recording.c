// SPDX-License-Identifier: MIT
/* Recordings: work that is more than one job may hold, and layers that are run again. */
#include <math.h>
#include <string.h>

#include "allocations.h"
#include "ops/bf16x3.h"
#include "ops/nn/layer.h"
#include "support.h"

static struct qrt_context *open_small(int backend)
{
	struct qrt_context *context = backend_open(backend);

	context->info.max_work = 20000;
	context->info.max_commands = 3;
	return context;
}

START_TEST(products_are_cut_along_every_axis)
{
	static const int64_t shapes[][3] = { { 45, 31, 20 }, { 1, 700, 3 }, { 2, 3, 1500 } };
	struct qrt_context *context = open_small(_i);

	for (size_t n = 0; n < ARRAY_SIZE(shapes); n++) {
		int64_t rows = shapes[n][0], cols = shapes[n][1], depth = shapes[n][2];
		struct qrt_tensor *x =
			tensor_random(QRT_BFLOAT16, SHAPE(rows, depth), LAYOUT_SPARSE);
		struct qrt_tensor *w =
			tensor_random(QRT_BFLOAT16, SHAPE(cols, depth), LAYOUT_REVERSED);
		struct qrt_tensor *b = tensor_random(QRT_BFLOAT16, SHAPE(cols), LAYOUT_OFFSET);
		struct qrt_linear_options options = { sizeof(options), b, QRT_ACTIVATION_RELU };
		uint64_t jobs = counters_of(context).jobs;
		struct qrt_tensor *y = NULL;

		expect_ok(qrt_nn_linear(context, x, w, &options, &y));
		ck_assert_uint_gt(counters_of(context).jobs, jobs + 4);
		for (int64_t i = 0; i < rows * cols; i++) {
			double want = tensor_get(b, i % cols);

			for (int64_t k = 0; k < depth; k++)
				want += tensor_get(x, i / cols * depth + k) *
					tensor_get(w, i % cols * depth + k);
			want = fmax(want, 0);
			expect(fabs(tensor_get(y, i) - want) <= want * 0x1p-8 + 1e-4,
			       "shape %zu: element %d is %g, not %g", n, (int)i, tensor_get(y, i),
			       want);
		}
		release_all(x, w, b, y);
	}
	qrt_context_close(context);
}
END_TEST

static struct qrt_tensor *gather_patches(struct qrt_context *context,
					 const struct qrt_tensor *image)
{
	struct qrt_tensor *patches = tensor_new(QRT_BFLOAT16, SHAPE(27, 100), LAYOUT_DENSE);
	struct qrt_work work = {
		.opcode = QNPU_OP_COPY,
		.flags = QNPU_CMD_WINDOW,
		.rows = 27,
		.cols = 100,
		.param.window = { 100,
				  3,
				  { 10, 10 },
				  { 3, 3 },
				  { 1, 1 },
				  { 1, 1 },
				  { -1, -1 },
				  { 1, 1 },
				  10,
				  0,
				  0 },
	};
	struct qrt_recording rec;

	qrt_recording_begin(&rec, context);
	work.operand[QNPU_OUT] = qrt_record_write(&rec, patches);
	work.operand[QNPU_IN0] = qrt_record_read(&rec, image);
	qrt_record_work(&rec, &work);
	expect_ok(qrt_recording_end(&rec));
	return patches;
}

START_TEST(a_window_is_cut_without_a_seam)
{
	struct qrt_context *whole = backend_open(_i), *small = open_small(_i);
	struct qrt_tensor *image = tensor_random(QRT_BFLOAT16, SHAPE(3, 10, 10), LAYOUT_DENSE);
	struct qrt_tensor *want = gather_patches(whole, image), *got = gather_patches(small, image);

	ck_assert_uint_eq(counters_of(whole).commands, 1);
	ck_assert_uint_gt(counters_of(small).commands, 8);
	expect_same_bits(got, want);
	release_all(image, want, got);
	qrt_context_close(whole);
	qrt_context_close(small);
}
END_TEST

/* Copies of interleaved views hold only their own elements, and must not be mixed up. */
START_TEST(interleaved_operands_stay_apart)
{
	struct qrt_context *context = open_small(_i);
	struct qrt_tensor *both = tensor_random(QRT_BFLOAT16, SHAPE(2001), LAYOUT_OFFSET);
	struct qrt_tensor *even = NULL, *odd = NULL, *y = NULL;

	expect_ok(qrt_tensor_view(both, 0, SHAPE(1000), (int64_t[]){ 2 }, &even));
	expect_ok(qrt_tensor_view(both, 1, SHAPE(1000), (int64_t[]){ 2 }, &odd));
	expect_ok(qrt_nn_mul(context, even, odd, &y));
	for (size_t i = 0; i < 1000; i++)
		expect(tensor_get(y, i) == nearest_bf16(tensor_get(even, i) * tensor_get(odd, i)),
		       "element %zu is wrong", i);
	release_all(both, even, odd, y);
	qrt_context_close(context);
}
END_TEST

static void randomize(const struct qrt_tensor *tensor)
{
	for (size_t i = 0; i < qrt_tensor_get_count(tensor); i++)
		element_set(tensor_at(tensor, i), tensor->dtype, random_uniform(0.01, 1));
}

static void begin_keeping(struct qrt_recording *rec, struct qrt_context *context,
			  struct qrt_steps *steps)
{
	*steps = (struct qrt_steps){ 0 };
	qrt_recording_begin(rec, context);
	rec->keep = steps;
}

static void replay(struct qrt_recording *rec, const struct qrt_steps *steps)
{
	rec->keep = NULL;
	qrt_recording_replay(rec, steps);
	expect_ok(qrt_recording_settle(rec));
}

/* Records @layer. With @layout LAYOUT_COUNT, its result lies in the context's pool. */
static struct qrt_tensor *record(struct qrt_recording *rec, const struct qrt_layer *layer,
				 enum layout layout)
{
	struct qrt_tensor *out = NULL;
	struct qrt_shape shape;

	expect_ok(qrt_layer_shape(rec->context, layer, &shape));
	if (layout == LAYOUT_COUNT)
		expect_ok(qrt_context_create_tensor(rec->context, layer->in[0]->dtype, shape.rank,
						    shape.extent, &out));
	else
		out = tensor_new(layer->in[0]->dtype, shape.rank, shape.extent, layout);
	qrt_layer_record(rec, layer, out);
	return out;
}

START_TEST(three_layers_run_twice_as_one_job)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(2, 3, 9, 7), LAYOUT_OFFSET);
	struct qrt_tensor *k = tensor_random(QRT_BFLOAT16, SHAPE(5, 3, 3, 3), LAYOUT_DENSE);
	struct qrt_tensor *w = tensor_random(QRT_BFLOAT16, SHAPE(11, 5), LAYOUT_SPARSE), *y[3];
	struct qrt_layer conv = { &qrt_layer_conv,	{ x, k },
				  QRT_ACTIVATION_RELU,	.stride = { 1, 1 },
				  .dilation = { 1, 1 }, .groups = 1 };
	struct qrt_conv_options relu = { sizeof(relu), .activation = QRT_ACTIVATION_RELU };
	struct qrt_recording rec;
	struct qrt_steps steps;

	begin_keeping(&rec, context, &steps);
	y[0] = record(&rec, &conv, LAYOUT_COUNT);
	y[1] = record(&rec, QRT_LAYER(linear, y[0], w), LAYOUT_COUNT);
	y[2] = record(&rec, QRT_LAYER(mul, y[1], y[1]), LAYOUT_COUNT);
	ck_assert_uint_eq(counters_of(context).jobs, 0);

	for (int run = 0; run < 2; run++) {
		struct qrt_tensor *want[3] = { NULL };
		uint64_t jobs, allocated;

		randomize(x);
		expect_ok(qrt_nn_conv(context, x, k, &relu, &want[0]));
		expect_ok(qrt_nn_linear(context, want[0], w, NULL, &want[1]));
		expect_ok(qrt_nn_mul(context, want[1], want[1], &want[2]));
		jobs = counters_of(context).jobs;
		allocated = allocations();
		replay(&rec, &steps);
		expect(allocated && allocations() == allocated, "run %d allocated memory", run);
		ck_assert_uint_eq(counters_of(context).jobs, jobs + 1);
		expect_same_bits(y[2], want[2]);
		release_all(want[0], want[1], want[2]);
	}
	expect_ok(qrt_recording_end(&rec));
	qrt_steps_release(&steps);
	release_all(x, k, w, y[0], y[1], y[2]);
	qrt_context_close(context);
}
END_TEST

/* Each layer reads the one before, so host steps, pins and stand-ins must all come in order. */
static void check_chain(struct qrt_context *context, enum layout layout)
{
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(4, 32, 16), LAYOUT_SPARSE);
	struct qrt_tensor *k = tensor_random(QRT_BFLOAT16, SHAPE(4, 4, 1, 1), LAYOUT_REVERSED);
	struct qrt_tensor *w = tensor_random(QRT_BFLOAT16, SHAPE(16, 16), LAYOUT_DENSE),
			  *fp8 = NULL;
	struct qrt_tensor *phis = tensor_random(QRT_BFLOAT16, SHAPE(3, 16, 4), LAYOUT_SPARSE);
	struct qrt_tensor *v = tensor_random(QRT_BFLOAT16, SHAPE(4), LAYOUT_SPARSE), *want = NULL;
	struct qrt_tensor *f32 = tensor_random(QRT_FLOAT32, SHAPE(9), LAYOUT_SPARSE);
	struct qrt_tensor *i16 = tensor_new(QRT_INT16, SHAPE(3), LAYOUT_DENSE);
	enum qrt_status cast = qrt_tensor_cast(w, QRT_FLOAT8_E4M3FN, NULL, NULL, &fp8);
	struct qrt_layer layers[] = {
		{ &qrt_layer_conv, { x, k, v }, QRT_ACTIVATION_SIGMOID, .groups = 1 },
		{ &qrt_layer_conv_transpose, { NULL, k }, .groups = 1 },
		*QRT_LAYER(mul, NULL, x),
		*QRT_LAYER(periodic, NULL, x),
		*QRT_LAYER(linear, NULL, fp8),
		*QRT_LAYER(batchnorm, NULL, v, v, v, v),
		*QRT_LAYER(add_bias, NULL, v),
		*QRT_LAYER(add, NULL, x),
		*QRT_LAYER(relu, NULL),
		*QRT_LAYER(kan, NULL, phis, phis, v),
		*QRT_LAYER(softmax, NULL),
		{ &qrt_layer_pool, .size = { 2, 2 } },
		{ &qrt_layer_adaptive_pool, .size = { 5, 2 } },
		*QRT_LAYER(sigmoid, NULL),
		*QRT_LAYER(mul_f32, f32, f32),
		*QRT_LAYER(mul_i16, i16, i16),
	};
	struct qrt_tensor *y[ARRAY_SIZE(layers)];
	struct qrt_recording rec;
	struct qrt_steps steps;

	expect_ok(cast);
	memcpy(i16->data, (int16_t[]){ 500, -1200, 7 }, 3 * sizeof(int16_t));
	begin_keeping(&rec, context, &steps);
	for (size_t i = 0; i < ARRAY_SIZE(layers); i++) {
		for (int axis = 0; axis < 2; axis++) {
			layers[i].stride[axis] = 1;
			layers[i].dilation[axis] = 1;
		}
		if (i && !layers[i].in[0])
			layers[i].in[0] = y[i - 1];
		y[i] = record(&rec, &layers[i], layout);
	}
	for (int run = 0; run < 2; run++) {
		uint64_t allocated = allocations();

		randomize(x);
		randomize(v);
		randomize(f32);
		replay(&rec, &steps);
		/* The first run may have to start the threads. */
		expect(!run || allocations() == allocated, "a later run allocated memory");
		for (size_t i = 0; i < ARRAY_SIZE(layers); i++, want = NULL) {
			expect_ok(qrt_layer_run(context, &layers[i], &want));
			expect_same_bits(y[i], want);
			qrt_tensor_release(want);
		}
	}
	expect_ok(qrt_recording_end(&rec));
	qrt_steps_release(&steps);
	release_tensors(y, ARRAY_SIZE(y));
	release_all(x, k, w, fp8, phis, v, f32, i16);
}

START_TEST(every_layer_can_be_kept)
{
	struct qrt_context *context = backend_open(_i);

	check_chain(context, LAYOUT_DENSE);
	check_chain(context, LAYOUT_OFFSET);
	set_rounding(QRT_ROUNDING_STEPWISE);
	check_chain(context, LAYOUT_OFFSET);
	check_chain(context, LAYOUT_COUNT);
	qrt_context_close(context);
}
END_TEST

static bool only_if_read(struct qrt_context *context, struct qrt_memory *memory)
{
	(void)context;
	return !memory->writable;
}

/* As on a card, in a buffer that was registered read-only: only a write needs a stand-in. */
START_TEST(a_read_sees_what_a_stand_in_was_given)
{
	struct qrt_tensor *x = tensor_of(QRT_BFLOAT16, SHAPE(1), (double[]){ 3 }), *y[2];
	struct qrt_context *context = device_open("emu");
	struct qrt_device_kind kind = *context->kind;
	struct qrt_recording rec;

	kind.find = only_if_read;
	kind.pin = only_if_read;
	context->kind = &kind;
	qrt_recording_begin(&rec, context);
	y[0] = record(&rec, QRT_LAYER(mul, x, x), LAYOUT_DENSE);
	qrt_layer_record(&rec, QRT_LAYER(mul, y[0], y[0]), x);
	y[1] = record(&rec, QRT_LAYER(mul, x, x), LAYOUT_DENSE);
	expect_ok(qrt_recording_end(&rec));
	ck_assert_double_eq(tensor_get(y[1], 0), nearest_bf16(81 * 81));
	release_all(x, y[0], y[1]);
	qrt_context_close(context);
}
END_TEST

START_TEST(bf16x3_refuses_a_kept_recording)
{
	struct qrt_recording rec;
	struct qrt_steps steps;
	struct qrt_bf16x3 x3;

	begin_keeping(&rec, NULL, &steps);
	qrt_bf16x3_begin(&x3, &rec);
	expect_error(qrt_recording_end(&rec), QRT_ERR_UNSUPPORTED, "cannot be run again");
}
END_TEST

START_TEST(more_buffers_than_slots_take_more_jobs)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *two = tensor_of(QRT_BFLOAT16, SHAPE(1), (double[]){ 2 }), *y[100];
	struct qrt_recording rec;
	struct qrt_steps steps;

	begin_keeping(&rec, context, &steps);
	for (size_t i = 0; i < ARRAY_SIZE(y); i++)
		y[i] = record(&rec, QRT_LAYER(mul, i ? y[i - 1] : two, two), LAYOUT_COUNT);
	replay(&rec, &steps);
	ck_assert_double_eq(tensor_get(y[99], 0), 0x1p101);
	ck_assert_uint_gt(counters_of(context).jobs, 1);
	ck_assert_uint_le(counters_of(context).jobs, 5);
	expect_ok(qrt_recording_end(&rec));
	qrt_steps_release(&steps);
	release_tensors(y, ARRAY_SIZE(y));
	qrt_tensor_release(two);
	qrt_context_close(context);
}
END_TEST

START_TEST(an_op_names_a_place_that_it_cannot_reach)
{
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(4), LAYOUT_DENSE);
	struct qrt_context *context = device_open("emu");
	struct qrt_tensor *view = NULL, *y = NULL;
	struct DLManagedTensorVersioned *exported;

	x->place = QRT_PLACE_GPU;
	expect_ok(qrt_tensor_view(x, 1, SHAPE(2), NULL, &view));
	expect_error(qrt_nn_relu(context, view, &y), QRT_ERR_UNSUPPORTED, "features is in a GPU's");
	expect_error(qrt_tensor_copy(view, &y), QRT_ERR_UNSUPPORTED, "a GPU's memory");
	expect_error(qrt_tensor_to_dlpack(view, &exported), QRT_ERR_UNSUPPORTED, "a GPU's memory");
	release_all(x, view);
	qrt_context_close(context);
}
END_TEST

SUITE(recording)
{
	add_backend_test(three_layers_run_twice_as_one_job);
	add_backend_test(every_layer_can_be_kept);
	add_backend_test(more_buffers_than_slots_take_more_jobs);
	tcase_add_test(tc, a_read_sees_what_a_stand_in_was_given);
	tcase_add_test(tc, bf16x3_refuses_a_kept_recording);
	tcase_add_test(tc, an_op_names_a_place_that_it_cannot_reach);
	add_backend_test(products_are_cut_along_every_axis);
	add_backend_test(a_window_is_cut_without_a_seam);
	add_backend_test(interleaved_operands_stay_apart);
}
