// SPDX-License-Identifier: MIT
/* The two elementwise primitives, which run on the device. */
#include "kernels/bf16.h"
#include "ops/nn/parts.h"

/* The int16 that stands for 1.0. */
#define I16_ONE 1000.0f

static enum qrt_status factors_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	static const char *const names[][2] = { { "us", "vs" }, { "features", "weights" } };
	const struct qrt_layer_type *type = layer->type;
	enum qrt_dtype dtype = type == &qrt_layer_mul_f32 ? QRT_FLOAT32 :
			       type == &qrt_layer_mul_i16 ? QRT_INT16 :
							    QRT_BFLOAT16;
	enum qrt_status status =
		qrt_layer_expect_twins(layer->in, names[type == &qrt_layer_periodic], dtype);

	return status ? status : qrt_layer_shape_like(layer, 0, NULL, shape);
}

static void record_direct(struct qrt_recording *rec, const struct qrt_layer *layer,
			  const struct qrt_tensor *out)
{
	qrt_record_binary(rec, layer->type == &qrt_layer_mul ? QNPU_OP_MUL : QNPU_OP_PERIODIC, out,
			  layer->in[0], layer->in[1]);
}

static void from_i16(void *arg, void *const data[], size_t count)
{
	const int16_t *in = data[1];
	uint16_t *out = data[0];

	(void)arg;
	for (size_t i = 0; i < count; i++)
		out[i] = bf16_from_f32((float)in[i] / I16_ONE);
}

static void to_i16(void *arg, void *const data[], size_t count)
{
	const uint16_t *in = data[1];
	int16_t *out = data[0];

	(void)arg;
	for (size_t i = 0; i < count; i++) {
		float value = bf16_to_f32(in[i]) * I16_ONE;

		out[i] = (int16_t)MIN(MAX(value, INT16_MIN), INT16_MAX);
	}
}

struct scaling {
	qrt_map_fn *fn;
	struct qrt_walk walk;
};

static enum qrt_status scale(void *arg)
{
	struct scaling *s = arg;

	return qrt_walk_map(&s->walk, s->fn, NULL);
}

/* Between bfloat16 and either float32 or the scaled int16. */
static void convert(struct qrt_recording *rec, const struct qrt_tensor *to,
		    const struct qrt_tensor *from)
{
	struct scaling s;

	if (to->dtype != QRT_INT16 && from->dtype != QRT_INT16) {
		qrt_record_convert(rec, to, from);
		return;
	}
	s.fn = to->dtype == QRT_INT16 ? to_i16 : from_i16;
	qrt_walk_init(&s.walk, to->rank, to->shape, (const struct qrt_tensor *[]){ to, from }, 2);
	qrt_record_host(rec, scale, &s, sizeof(s));
}

static void record_converted(struct qrt_recording *rec, const struct qrt_layer *layer,
			     const struct qrt_tensor *out)
{
	struct qrt_tensor narrow[3];

	for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
		narrow[i] = qrt_record_temporary(rec, QRT_BFLOAT16, out->rank, out->shape);
	convert(rec, &narrow[0], layer->in[0]);
	convert(rec, &narrow[1], layer->in[1]);
	qrt_record_binary(rec, QNPU_OP_MUL, &narrow[2], &narrow[0], &narrow[1]);
	convert(rec, out, &narrow[2]);
}

const struct qrt_layer_type qrt_layer_mul = { QRT_LAYER_CAPS, factors_shape, record_direct };
const struct qrt_layer_type qrt_layer_periodic = { QRT_LAYER_CAPS, factors_shape, record_direct };
const struct qrt_layer_type qrt_layer_mul_f32 = { QRT_LAYER_CAPS, factors_shape, record_converted };
const struct qrt_layer_type qrt_layer_mul_i16 = { QRT_LAYER_CAPS, factors_shape, record_converted };

enum qrt_status qrt_nn_mul(struct qrt_context *context, const struct qrt_tensor *us,
			   const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	QRT_TRACE_OP(us, vs);

	return qrt_layer_run(context, QRT_LAYER(mul, us, vs), out);
}

enum qrt_status qrt_nn_periodic(struct qrt_context *context, const struct qrt_tensor *features,
				const struct qrt_tensor *weights, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, weights);

	return qrt_layer_run(context, QRT_LAYER(periodic, features, weights), out);
}

enum qrt_status qrt_nn_mul_f32(struct qrt_context *context, const struct qrt_tensor *us,
			       const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	QRT_TRACE_OP(us, vs);

	return qrt_layer_run(context, QRT_LAYER(mul_f32, us, vs), out);
}

enum qrt_status qrt_nn_mul_i16(struct qrt_context *context, const struct qrt_tensor *us,
			       const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	QRT_TRACE_OP(us, vs);

	return qrt_layer_run(context, QRT_LAYER(mul_i16, us, vs), out);
}
