// SPDX-License-Identifier: MIT
#include "net_trial.h"

void release_trial(struct trial *t)
{
	release_all(t->out, t->a, t->b, t->bias, t->residual, t->scales, t->zeros, t->factor);
	qrt_context_close(t->context);
}

void draw_wide(struct trial *t, bool constant, size_t rank, const int64_t *shape)
{
	t->b = net_tensor(t->context, QRT_BFLOAT16, rank, shape, random_layout(), 1);
	expect_ok(qrt_tensor_cast(t->b, QRT_FLOAT64, NULL, NULL, &t->factor));
	if (constant)
		t->source = (struct qrt_weights_source){ t->b, .groups = t->groups };
}

struct qrt_tensor *run_trial(const struct trial *t, enum variant variant)
{
	struct qrt_net_product p = { t->out,   t->a,	t->b,	     NULL,
				     t->scale, t->bias, t->residual, t->activation };
	struct qrt_device_info info = t->context->info;
	struct qrt_slabs slabs = { t->context->pool, NULL };
	struct qrt_weights *weights = NULL;
	struct qrt_tensor *copy = NULL;
	struct qrt_recording rec;

	variant_apply(t->context, variant);
	for (size_t i = 0; i < qrt_tensor_get_count(t->out); i++)
		element_set(tensor_at(t->out, i), t->out->dtype,
			    t->in_place ? tensor_get(t->residual, i) : NAN);
	if (t->in_place)
		p.residual = t->out;
	if (t->source.values) {
		expect_ok(qrt_weights_create(t->context, &slabs, &t->source, &weights));
		p.weights = weights;
		p.b = NULL;
	}
	qrt_recording_begin(&rec, t->context);
	if (t->groups)
		qrt_net_convolve(&rec, &p, &t->window, t->groups);
	else
		qrt_net_multiply(&rec, &p);
	expect(!qrt_recording_end(&rec), "trial %d: %s", t->number, qrt_error_message());
	expect(rec.jobs, "trial %d: the device did nothing", t->number);
	expect(!rec.host_reason || !(t->context->info.caps & QRT_CAP_VECTOR), "trial %d: %s",
	       t->number, rec.host_reason);
	if (t->events)
		memcpy(t->events, rec.events, sizeof(rec.events));
	qrt_weights_release(weights);
	qrt_slabs_release(&slabs);
	t->context->info = info;
	expect_ok(qrt_tensor_copy(t->out, &copy));
	return copy;
}

/* Term @k of result number @index. */
static double term(const struct trial *t, int64_t index, int64_t k, int64_t depth)
{
	const int64_t *out = t->out->shape, *in = t->a->shape;
	const struct qrt_net_window *w = &t->window;
	const double *factor = t->factor->data;
	int64_t filter, channel, y, x;

	if (!t->groups) {
		int64_t row = index / out[3], inner = row / out[2] % out[1];
		int64_t matrix = row / out[2] / out[1] * in[1] + inner % in[1];

		return tensor_get(t->a, (matrix * out[2] + row % out[2]) * depth + k) *
		       factor[((t->b->rank > 2 ? inner % t->b->shape[0] : 0) * out[3] +
			       index % out[3]) *
				      depth +
			      k];
	}
	filter = index / out[3] / out[2] % out[1];
	channel = filter / (out[1] / t->groups) * t->b->shape[1] + k / w->kernel[1] / w->kernel[0];
	y = index / out[3] % out[2] * w->stride[0] - w->padding[0] +
	    k / w->kernel[1] % w->kernel[0] * w->dilation[0];
	x = index % out[3] * w->stride[1] - w->padding[1] + k % w->kernel[1] * w->dilation[1];
	if (y < 0 || x < 0 || y >= in[2] || x >= in[3])
		return 0;
	channel += index / out[3] / out[2] / out[1] * in[1];
	return tensor_get(t->a, (channel * in[2] + y) * in[3] + x) * factor[filter * depth + k];
}

void check_values(const struct trial *t, struct qrt_tensor *const results[], size_t count,
		  bool stepwise)
{
	const int64_t *out = t->out->shape;
	int64_t depth = t->groups ? (int64_t)qrt_tensor_get_count(t->b) / out[1] : t->a->shape[3];
	/* Of each term: a float32 sum, a scaled weight's rounding, and a stepwise product's. */
	double error = (double)(depth + 4) * 0x1p-24 + (!!t->scales + stepwise) * 0x1.01p-8;

	for (int64_t i = 0; i < (int64_t)qrt_tensor_get_count(t->out); i++) {
		int64_t output = t->groups ? i / out[3] / out[2] % out[1] : i % out[3];
		double sum = 0, size = 0;

		for (int64_t k = 0; k < depth; k++) {
			double product = term(t, i, k, depth);

			sum += product;
			size += fabs(product);
		}
		sum = sum * t->scale + (t->bias ? tensor_get(t->bias, output) : 0) +
		      broadcast_get(t->residual, t->out, i);
		/* No activation is steeper than 1.5. */
		for (size_t n = 0; n < count; n++)
			expect_close(results[n], i, apply_function(t->activation, sum, 0),
				     1.5 * error * size + 0x1p-20 * (2 + fabs(sum)), t->number);
	}
}
