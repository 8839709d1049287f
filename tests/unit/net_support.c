// SPDX-License-Identifier: MIT
#include "net_support.h"

#include "engine/engine.h"

void variant_apply(struct qrt_context *context, enum variant variant)
{
	if (variant == VARIANT_1_0)
		context->info.caps &= ~QRT_CAPS_OF_1_1;
	if (variant == VARIANT_SMALL)
		context->info.max_work = 60000;
}

struct qrt_context *variant_open(int backend, enum variant variant)
{
	struct qrt_context *context = backend_open(backend);

	variant_apply(context, variant);
	return context;
}

struct qrt_tensor *net_tensor(struct qrt_context *context, enum qrt_dtype dtype, size_t rank,
			      const int64_t *shape, int layout, double range)
{
	bool last = layout == LAYOUT_CHANNELS_LAST;
	struct qrt_tensor *model = tensor_new(dtype, rank, shape, last ? LAYOUT_DENSE : layout);
	struct qrt_span span = qrt_tensor_span(model);
	int64_t size = qrt_dtype_get_size(dtype), count = span.size / size + 1;
	struct qrt_tensor *base = NULL, *view = NULL;

	if (last)
		memcpy(model->strides + 1, (int64_t[]){ 1, shape[3] * shape[1], shape[1] },
		       3 * sizeof(int64_t));
	expect_ok(qrt_context_create_tensor(context, dtype, 1, &count, &base));
	memset(base->data, 0xff, count * size);
	expect_ok(qrt_tensor_view(base, span.size ? ((char *)model->data - span.start) / size : 0,
				  rank, shape, model->strides, &view));
	for (size_t i = 0; range != 0 && i < qrt_tensor_get_count(view); i++)
		element_set(tensor_at(view, i), dtype, random_uniform(-range, range));
	release_all(model, base);
	return view;
}

enum qrt_dtype random_real_dtype(void)
{
	return random_bits() % 2 ? QRT_FLOAT32 : QRT_BFLOAT16;
}

int random_layout(void)
{
	return random_bits() % 2 ? LAYOUT_DENSE : (int)random_between(0, LAYOUT_COUNT - 1);
}

double broadcast_get(const struct qrt_tensor *tensor, const struct qrt_tensor *out, size_t index)
{
	size_t at = 0, step = 1;

	if (!tensor)
		return 0;
	for (size_t i = 1; i <= tensor->rank; i++) {
		size_t size = tensor->shape[tensor->rank - i];

		at += index % out->shape[out->rank - i] % size * step;
		index /= out->shape[out->rank - i];
		step *= size;
	}
	return tensor_get(tensor, at);
}

struct qrt_function random_activation(void)
{
	if (random_bits() % 4 == 0)
		return (struct qrt_function){ QRT_FN_CLAMP, 0, INFINITY };
	return (struct qrt_function){ random_between(QRT_FN_COPY, QRT_FN_GELU_TANH), 0.2f, 0.6f };
}

static double clamp(double x, double low, double high)
{
	return isnan(x) ? x : fmin(fmax(x, low), high);
}

double apply_function(struct qrt_function f, double x, double y)
{
	switch (f.fn) {
	case QRT_FN_COPY:
		break;
	case QRT_FN_CLAMP:
		return clamp(x, f.alpha, f.beta);
	case QRT_FN_LEAKY_RELU:
		return x < 0 ? f.alpha * x : x;
	case QRT_FN_SIGMOID:
		return 1 / (1 + exp(-x));
	case QRT_FN_HARD_SIGMOID:
		return clamp(f.alpha * x + f.beta, 0, 1);
	case QRT_FN_HARD_SWISH:
		return x * clamp(x / 6 + 0.5, 0, 1);
	case QRT_FN_SILU:
		return x / (1 + exp(-x));
	case QRT_FN_TANH:
		return tanh(x);
	case QRT_FN_GELU:
		return x * (1 + erf(x / sqrt(2))) / 2;
	case QRT_FN_GELU_TANH:
		return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
	case QRT_FN_ADD:
		return x + y;
	case QRT_FN_SUB:
		return x - y;
	case QRT_FN_MUL:
		return x * y;
	case QRT_FN_DIV:
		return x / y;
	}
	return x;
}

void expect_close(const struct qrt_tensor *out, size_t index, double want, double slack, int trial)
{
	double got = tensor_get(out, index);
	double rounding = (fabs(want) + slack) * (out->dtype == QRT_BFLOAT16 ? 0x1p-8 : 0x1p-24);

	expect(isfinite(want) ? fabs(got - want) <= slack + rounding :
				got == want || (isnan(got) && isnan(want)),
	       "trial %d: element %zu of %s is %.9g, not %.9g", trial, index, qrt_tensor_text(out),
	       got, want);
}
