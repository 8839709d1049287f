// SPDX-License-Identifier: MIT
/* The layers against float64, and in both roundings against the emulator's bits. */
#include <math.h>

#include "device/context.h"
#include "support.h"

#define HALF_ULP 0x1p-8

struct call {
	enum qrt_status (*layer)(struct qrt_context *context, const struct call *call,
				 struct qrt_tensor **out);
	struct qrt_tensor *in[5];
	struct qrt_conv_options conv;
	int64_t window[2];
	enum qrt_pooling pooling;
	bool on_device;
};

#define LAYER(name, ...)                                                               \
	static enum qrt_status name(struct qrt_context *context, const struct call *c, \
				    struct qrt_tensor **out)                           \
	{                                                                              \
		return qrt_nn_##name(context, c->in[0], ##__VA_ARGS__, out);           \
	}

LAYER(mul, c->in[1])
LAYER(periodic, c->in[1])
LAYER(linear, c->in[1],
      &(struct qrt_linear_options){ sizeof(struct qrt_linear_options), c->in[2],
				    c->conv.activation })
LAYER(conv, c->in[1], &c->conv)
LAYER(conv_transpose, c->in[1], &c->conv)
LAYER(batchnorm, c->in[1], c->in[2], c->in[3], c->in[4], 1.5)
LAYER(kan, c->in[1], c->in[2], c->in[3])
LAYER(add, c->in[1])
LAYER(add_bias, c->in[1])
LAYER(relu)
LAYER(sigmoid)
LAYER(softmax)
LAYER(pool2d, c->pooling, c->window,
      &(struct qrt_pool2d_options){ sizeof(struct qrt_pool2d_options),
				    { c->conv.stride[0], c->conv.stride[1] },
				    { c->conv.padding[0], c->conv.padding[1] } })
LAYER(adaptive_pool2d, c->pooling, c->window)

static int case_count(void)
{
	return testing_card() ? 6 : 30;
}

/* What a device that rounds each step adds to an error, for each step and each unit of magnitude. */
static double step_error;

static struct qrt_tensor *any(size_t rank, const int64_t *shape)
{
	return tensor_random(QRT_BFLOAT16, rank, shape, random_between(0, LAYOUT_COUNT - 1));
}

static int64_t extent(const struct qrt_tensor *tensor, int axis)
{
	return qrt_tensor_get_shape(tensor)[axis];
}

/* The element at (a, b, c, d) of a tensor with four axes. */
static double get4(const struct qrt_tensor *t, int64_t a, int64_t b, int64_t c, int64_t d)
{
	return tensor_get(t, ((a * extent(t, 1) + b) * extent(t, 2) + c) * extent(t, 3) + d);
}

/* The reverse: the four indices of element number @i. */
static void locate4(const struct qrt_tensor *t, size_t i, int64_t at[4])
{
	for (int axis = 4; axis--; i /= extent(t, axis))
		at[axis] = i % extent(t, axis);
}

static void expect_near(const struct qrt_tensor *y, size_t i, double want, double slack)
{
	expect(fabs(tensor_get(y, i) - want) <= HALF_ULP * fabs(want) + slack,
	       "element %zu is %g, not %g", i, tensor_get(y, i), want);
}

/*
 * Returns the precise result. In each rounding, the device must do the work that is its own, and
 * the emulator must write the same bits into a tensor of the caller's.
 */
static struct qrt_tensor *run(struct qrt_context *context, const struct call *call)
{
	struct qrt_context *emu = device_open("emu");
	struct qrt_tensor *y = NULL, *twin;

	emu->info.caps = context->info.caps;
	step_error = context->info.caps & QRT_CAP_BF16_ROUNDED ? HALF_ULP : 0;
	for (int rounding = QRT_ROUNDING_STEPWISE; rounding; rounding--) {
		uint64_t jobs = counters_of(context).jobs;

		qrt_tensor_release(y);
		y = NULL;
		set_rounding(rounding);
		expect_ok(call->layer(context, call, &y));
		ck_assert_int_eq(counters_of(context).jobs > jobs, call->on_device);

		twin = tensor_new(QRT_BFLOAT16, qrt_tensor_get_rank(y), qrt_tensor_get_shape(y),
				  random_between(0, LAYOUT_COUNT - 1));
		expect_ok(call->layer(emu, call, &twin));
		expect_same_bits(y, twin);
		qrt_tensor_release(twin);
	}
	qrt_context_close(emu);
	return y;
}

static void finish(struct call *call, struct qrt_tensor *y)
{
	release_tensors(call->in, ARRAY_SIZE(call->in));
	qrt_tensor_release(y);
}

static double activate(uint64_t activation, double x)
{
	if (activation == QRT_ACTIVATION_SIGMOID)
		return 1 / (1 + exp(-x));
	return activation == QRT_ACTIVATION_RELU ? fmax(x, 0) : x;
}

START_TEST(elementwise_layers)
{
	struct qrt_context *context = backend_open(_i);
	struct call calls[] = {
		{ .layer = mul, .on_device = true },
		{ .layer = periodic, .on_device = true },
		{ .layer = add },
		{ .layer = add_bias },
		{ .layer = relu },
		{ .layer = sigmoid },
		{ .layer = softmax },
	};

	for (size_t n = 0; n < ARRAY_SIZE(calls); n++) {
		struct call *c = &calls[n];
		struct qrt_tensor *y;

		c->in[0] = any(SHAPE(35, 2, 35));
		c->in[1] = c->layer == add_bias ? any(SHAPE(35)) : any(SHAPE(35, 2, 35));
		y = run(context, c);
		expect_shape(y, SHAPE(35, 2, 35));
		for (size_t i = 0; i < qrt_tensor_get_count(y); i++) {
			double u = tensor_get(c->in[0], i), sum = 0;
			double v = tensor_get(c->in[1], c->layer == add_bias ? i / 70 : i);

			for (size_t k = 0; k < 35 && c->layer == softmax; k++)
				sum += exp(tensor_get(c->in[0], i - i % 35 + k));
			expect_near(y, i,
				    (double[]){ u * v, cos(u) * v, u + v, u + v, fmax(u, 0),
						1 / (1 + exp(-u)), exp(u) / sum }[n],
				    1e-7 + (c->layer == periodic) * step_error * fabs(v));
		}
		finish(c, y);
	}
	qrt_context_close(context);
}
END_TEST

START_TEST(linear_takes_any_shape)
{
	struct qrt_context *context = backend_open(_i);

	for (int n = 0; n < case_count(); n++) {
		int64_t rows = random_between(1, 7), n_in = random_between(0, 150);
		int64_t n_out = random_between(1, 40);
		struct call c = { .layer = linear, .on_device = true, .conv.activation = n % 3 };
		struct qrt_tensor *y;

		c.in[0] = any(SHAPE(2, rows, n_in));
		c.in[1] = any(SHAPE(n_out, n_in));
		c.in[2] = any(SHAPE(n_out));
		y = run(context, &c);
		expect_shape(y, SHAPE(2, rows, n_out));
		for (int64_t i = 0; i < 2 * rows * n_out; i++) {
			double sum = tensor_get(c.in[2], i % n_out), magnitude = 1;

			for (int64_t k = 0; k < n_in; k++) {
				double term = tensor_get(c.in[0], i / n_out * n_in + k) *
					      tensor_get(c.in[1], i % n_out * n_in + k);

				sum += term;
				magnitude += fabs(term);
			}
			expect_near(y, i, activate(n % 3, sum),
				    ((n_in + 1) * 0x1p-24 + 2 * step_error) * magnitude);
		}
		finish(&c, y);
	}
	qrt_context_close(context);
}
END_TEST

/* The pixel that tap @k takes to position @at of the result, or -1. */
static int64_t pixel_of(const struct call *c, int axis, int64_t at, int64_t k)
{
	int64_t shift = k * c->conv.dilation[axis] - c->conv.padding[axis];
	int64_t stride = c->conv.stride[axis], pixel = at * stride + shift;

	if (c->layer == conv_transpose)
		pixel = (at - shift) % stride ? -1 : (at - shift) / stride;
	return pixel < extent(c->in[0], 2 + axis) ? pixel : -1;
}

static void check_conv_element(const struct call *c, const struct qrt_tensor *y, size_t i)
{
	const struct qrt_tensor *x = c->in[0], *w = c->in[1];
	int64_t c_in = extent(x, 1) / c->conv.groups, c_out = extent(y, 1) / c->conv.groups;
	int64_t kh = extent(w, 2), kw = extent(w, 3), terms = c_in * kh * kw, at[4];
	double sum, magnitude = 1;

	locate4(y, i, at);
	sum = tensor_get(c->in[2], at[1]);
	for (int64_t t = 0; t < terms; t++) {
		int64_t channel = at[1] / c_out * c_in + t / kw / kh, ky = t / kw % kh, kx = t % kw;
		int64_t row = pixel_of(c, 0, at[2], ky), col = pixel_of(c, 1, at[3], kx);
		double term;

		if (row < 0 || col < 0)
			continue;
		term = c->layer == conv ? get4(w, at[1], channel % c_in, ky, kx) :
					  get4(w, channel, at[1] % c_out, ky, kx);
		term *= get4(x, at[0], channel, row, col);
		sum += term;
		magnitude += fabs(term);
	}
	expect_near(y, i, activate(c->conv.activation, sum),
		    ((terms + 1) * 0x1p-24 + 2 * step_error) * magnitude);
}

/* Also gives the shape that the result must have. */
static struct call random_conv(bool transposed, int64_t shape[4])
{
	struct call c = { .layer = transposed ? conv_transpose : conv, .on_device = true };
	int64_t c_in = random_between(1, 3), c_out = random_between(1, 3), size[2], kernel[2];
	struct qrt_conv_options *o = &c.conv;

	o->size = sizeof(*o);
	o->groups = random_between(1, 2);
	o->activation = random_between(0, 2);
	shape[0] = random_between(1, 2);
	shape[1] = o->groups * c_out;
	for (int i = 0; i < 2; i++) {
		int64_t reach;

		kernel[i] = random_between(1, 3);
		o->stride[i] = random_between(1, 3);
		o->dilation[i] = random_between(1, 2);
		o->padding[i] = random_between(0, 2);
		o->output_padding[i] = transposed ? random_between(0, o->stride[i] - 1) : 0;
		size[i] = random_between(5, transposed ? 8 : 20);
		reach = (kernel[i] - 1) * o->dilation[i] + 1 - 2 * o->padding[i];
		shape[2 + i] = transposed ?
				       (size[i] - 1) * o->stride[i] + reach + o->output_padding[i] :
				       (size[i] - reach) / o->stride[i] + 1;
	}
	c.in[0] = any(SHAPE(shape[0], o->groups * c_in, size[0], size[1]));
	c.in[1] = transposed ? any(SHAPE(o->groups * c_in, c_out, kernel[0], kernel[1])) :
			       any(SHAPE(o->groups * c_out, c_in, kernel[0], kernel[1]));
	c.in[2] = any(SHAPE(shape[1]));
	o->bias = c.in[2];
	return c;
}

static void check_convs(struct qrt_context *context, int count)
{
	for (int n = 0; n < count; n++) {
		int64_t shape[4];
		struct call c = random_conv(n % 2, shape);
		struct qrt_tensor *y = run(context, &c);

		expect_shape(y, 4, shape);
		for (size_t i = 0; i < qrt_tensor_get_count(y); i++)
			check_conv_element(&c, y, i);
		finish(&c, y);
	}
}

START_TEST(convolutions_take_any_window)
{
	struct qrt_context *context = backend_open(_i);

	check_convs(context, 3 * case_count());
	qrt_context_close(context);
}
END_TEST

static void check_batchnorm(struct qrt_context *context, int64_t channels, int64_t width)
{
	struct call c = { .layer = batchnorm, .on_device = true };
	struct qrt_tensor *y;

	c.in[0] = any(SHAPE(2, channels, 3, width));
	for (int i = 1; i < 5; i++)
		c.in[i] = any(SHAPE(channels));
	y = run(context, &c);
	expect_shape(y, SHAPE(2, channels, 3, width));
	for (size_t i = 0; i < qrt_tensor_get_count(y); i++) {
		size_t k = i / width / 3 % channels;
		double want = (tensor_get(c.in[0], i) - tensor_get(c.in[1], k)) /
				      sqrt(tensor_get(c.in[2], k) + 1.5) * tensor_get(c.in[3], k) +
			      tensor_get(c.in[4], k);

		/* The host rounds, and then the device. */
		expect_near(y, i, want, HALF_ULP * fabs(want) + 1e-6);
	}
	finish(&c, y);
}

static void check_kan(struct qrt_context *context, int64_t rows, int64_t n_in, int64_t n_k)
{
	struct call c = { .layer = kan, .on_device = true };
	int64_t n_out = howmany(1000, rows), terms = n_in * n_k;
	double error = 0, norm = 0;
	struct qrt_tensor *y;

	c.in[0] = any(SHAPE(rows, n_in));
	c.in[1] = any(SHAPE(n_out, n_in, n_k));
	c.in[2] = any(SHAPE(n_out, n_in, n_k));
	c.in[3] = any(SHAPE(n_k));
	for (int64_t l = 0; l < n_k; l++)
		element_set(tensor_at(c.in[3], l), QRT_BFLOAT16, 30.0 * (l + 1));
	y = run(context, &c);
	expect_shape(y, SHAPE(rows, n_out));
	for (int64_t i = 0; i < rows * n_out; i++) {
		double want = 0;

		for (int64_t t = 0, at = i % n_out * terms; t < terms; t++, at++)
			want += cos(tensor_get(c.in[3], t % n_k) *
					    tensor_get(c.in[0], i / n_out * n_in + t / n_k) +
				    tensor_get(c.in[1], at)) *
				tensor_get(c.in[2], at);
		error += pow(tensor_get(y, i) - want, 2);
		norm += want * want;
	}
	ck_assert_double_lt(sqrt(error / norm), 0.008);
	finish(&c, y);
}

START_TEST(batchnorm_and_kan)
{
	struct qrt_context *context = backend_open(_i);

	check_batchnorm(context, 1, 1);
	check_batchnorm(context, 19, 23);
	check_kan(context, 1, 1, 1);
	check_kan(context, 37, 7, 3);
	qrt_context_close(context);
}
END_TEST

/* The device's cosine is exact here too, but the layer must not rely on that. */
START_TEST(kan_without_the_angle_sum_identity)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *x = tensor_of(QRT_BFLOAT16, SHAPE(1), (double[]){ 201 }), *y = NULL;
	struct qrt_tensor *one = tensor_of(QRT_BFLOAT16, SHAPE(1, 1, 1), (double[]){ 1 });

	context->info.caps &= ~QRT_CAP_EXACT_COS;
	expect_ok(qrt_nn_kan(context, x, one, one, x, &y));
	/* The angle is reduced first, and then rounded. */
	ck_assert_double_eq(tensor_get(y, 0),
			    nearest_bf16(cos(nearest_bf16(remainder(201 * 201 + 1, 2 * M_PI)))));
	release_all(x, one, y);
	check_kan(context, 37, 7, 3);
	qrt_context_close(context);
}
END_TEST

START_TEST(work_past_the_limits_of_a_job_is_split)
{
	struct qrt_context *context = backend_open(_i);

	context->info.max_work = 50000;
	context->info.max_commands = 7;
	check_convs(context, 4);
	check_batchnorm(context, 19, 23);
	check_kan(context, 37, 2, 2);
	ck_assert_uint_gt(counters_of(context).jobs, 50);
	qrt_context_close(context);
}
END_TEST

static double pool_element(const struct call *c, const struct qrt_tensor *y, size_t i)
{
	int64_t at[4], first[2], end[2], cells = 0;
	double sum = 0, largest = -INFINITY;

	locate4(y, i, at);
	for (int k = 0; k < 2; k++) {
		int64_t size = extent(c->in[0], 2 + k);

		if (c->layer == pool2d) {
			first[k] = at[2 + k] * c->conv.stride[k] - c->conv.padding[k];
			end[k] = MIN(first[k] + c->window[k], size);
		} else {
			first[k] = at[2 + k] * size / c->window[k];
			end[k] = howmany((at[2 + k] + 1) * size, c->window[k]);
		}
	}
	for (int64_t row = MAX(first[0], 0); row < end[0]; row++) {
		for (int64_t col = MAX(first[1], 0); col < end[1]; col++, cells++) {
			sum += get4(c->in[0], at[0], at[1], row, col);
			largest = fmax(largest, get4(c->in[0], at[0], at[1], row, col));
		}
	}
	if (c->layer == pool2d && c->pooling == QRT_POOLING_AVERAGE)
		cells = c->window[0] * c->window[1];
	return c->pooling == QRT_POOLING_MAX ? largest : sum / (double)cells;
}

START_TEST(pools_take_any_window)
{
	struct qrt_context *context = backend_open(_i);

	for (int n = 0; n < case_count(); n++) {
		struct call c = { .layer = n % 2 ? pool2d : adaptive_pool2d, .pooling = n % 3 };
		int64_t shape[] = { 2, random_between(1, 35), random_between(4, 9),
				    random_between(4, 9) };
		struct qrt_tensor *y;

		c.in[0] = any(4, shape);
		for (int k = 0; k < 2; k++) {
			c.window[k] = random_between(1, 4);
			c.conv.stride[k] = random_between(1, 3);
			c.conv.padding[k] = random_between(0, c.window[k] / 2);
			shape[2 + k] += 2 * c.conv.padding[k] - c.window[k];
			shape[2 + k] = n % 2 ? shape[2 + k] / c.conv.stride[k] + 1 : c.window[k];
		}
		y = run(context, &c);
		expect_shape(y, 4, shape);
		for (size_t i = 0; i < qrt_tensor_get_count(y); i++)
			expect_near(y, i, pool_element(&c, y, i), 1e-6);
		finish(&c, y);
	}
	qrt_context_close(context);
}
END_TEST

SUITE(layers)
{
	add_backend_test(elementwise_layers);
	add_backend_test(linear_takes_any_shape);
	add_backend_test(convolutions_take_any_window);
	add_backend_test(batchnorm_and_kan);
	add_backend_test(kan_without_the_angle_sum_identity);
	add_backend_test(work_past_the_limits_of_a_job_is_split);
	add_backend_test(pools_take_any_window);
}
