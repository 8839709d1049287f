// SPDX-License-Identifier: MIT
/* Steps that several layers record. */
#include "ops/cast.h"
#include "ops/nn/parts.h"

#define ROW_TASK_ELEMENTS 32768

struct conversion {
	struct qrt_tensor to, from;
};

struct application {
	enum qrt_elementwise_fn fn;
	struct qrt_walk walk;
};

struct rows {
	struct qrt_row_function fn;
	uint16_t *out;
	const uint16_t *in;
	size_t count, per_task;
};

static enum qrt_status convert(void *arg)
{
	struct conversion *c = arg;
	struct qrt_tensor *to = &c->to;

	if (to->dtype == c->from.dtype)
		return qrt_copy_elements(to, &c->from);
	return qrt_cast_into_pool(qrt_host_pool(), &c->from, to->dtype, NULL, NULL, &to);
}

void qrt_record_convert(struct qrt_recording *rec, const struct qrt_tensor *to,
			const struct qrt_tensor *from)
{
	struct conversion c = { qrt_tensor_borrow(to), qrt_tensor_borrow(from) };

	qrt_record_host(rec, convert, &c, sizeof(c));
}

struct qrt_tensor qrt_record_dense(struct qrt_recording *rec, const struct qrt_tensor *tensor)
{
	struct qrt_tensor dense;

	if (qrt_tensor_is_dense(tensor))
		return qrt_tensor_dense_at(tensor->data, tensor->dtype, tensor->rank,
					   tensor->shape);
	dense = qrt_record_temporary(rec, tensor->dtype, tensor->rank, tensor->shape);
	qrt_record_convert(rec, &dense, tensor);
	return dense;
}

static void apply_run(void *fn, void *const data[], size_t count)
{
	qrt_elementwise_kernels()->apply(*(enum qrt_elementwise_fn *)fn, data[0], data[1], data[2],
					 count);
}

static enum qrt_status apply(void *arg)
{
	struct application *a = arg;

	return qrt_walk_map(&a->walk, apply_run, &a->fn);
}

void qrt_record_apply(struct qrt_recording *rec, enum qrt_elementwise_fn fn,
		      const struct qrt_tensor *out, const struct qrt_tensor *a,
		      const struct qrt_tensor *b)
{
	struct application step;

	step.fn = fn == QRT_EW_SIGMOID && qrt_is_stepwise() ? QRT_EW_SIGMOID_STEPWISE : fn;
	qrt_walk_init(&step.walk, out->rank, out->shape, (const struct qrt_tensor *[]){ out, a, b },
		      3);
	qrt_record_host(rec, apply, &step, sizeof(step));
}

void qrt_record_binary(struct qrt_recording *rec, enum qnpu_opcode opcode,
		       const struct qrt_tensor *out, const struct qrt_tensor *a,
		       const struct qrt_tensor *b)
{
	struct qrt_work work = { .opcode = opcode, .flags = qrt_rounding_flag() };

	work.operand[QNPU_OUT] = qrt_record_write(rec, out);
	work.operand[QNPU_IN0] = qrt_record_read(rec, a);
	work.operand[QNPU_IN1] = a == b ? work.operand[QNPU_IN0] : qrt_record_read(rec, b);
	qrt_record_each(rec, &work, (const struct qrt_tensor *[]){ out, a, b }, 3);
}

static void rows_task(void *arg, size_t task, void *scratch)
{
	const struct rows *r = arg;
	size_t end = MIN((task + 1) * r->per_task, r->count);

	(void)scratch;
	for (size_t row = task * r->per_task; row < end; row++)
		r->fn.call(&r->fn, row, r->out + row * r->fn.cols, r->in + row * r->fn.cols);
}

void qrt_record_rows(struct qrt_recording *rec, struct qrt_row_function fn,
		     const struct qrt_tensor *out, const struct qrt_tensor *in)
{
	struct rows r = { fn, out->data, in->data, qrt_tensor_get_count(out) / fn.cols,
			  howmany(ROW_TASK_ELEMENTS, fn.cols) };

	if (!qrt_tensor_is_dense(in)) {
		qrt_record_convert(rec, out, in);
		r.in = r.out;
	}
	qrt_record_tasks(rec, howmany(r.count, r.per_task), rows_task, &r, sizeof(r));
}

struct qrt_work qrt_epilogue_matvec(struct qrt_recording *rec, const struct qrt_layer *layer)
{
	struct qrt_work work = {
		.opcode = QNPU_OP_MATVEC,
		.flags = qrt_rounding_flag(),
		.param.matvec.scale = QNPU_SCALE_ONE,
	};

	if (!qrt_is_stepwise()) {
		work.operand[QNPU_IN2] = qrt_record_read(rec, layer->in[QRT_BIAS]);
		work.param.matvec.activation = layer->activation;
	}
	return work;
}

void qrt_epilogue_finish(struct qrt_recording *rec, const struct qrt_tensor *bias,
			 uint64_t activation, const struct qrt_tensor *out, size_t after)
{
	if (!qrt_is_stepwise())
		return;
	if (bias) {
		struct qrt_tensor spread = qrt_layer_spread(bias, after);

		qrt_record_apply(rec, QRT_EW_ADD, out, out, &spread);
	}
	if (activation)
		qrt_record_apply(rec,
				 activation == QRT_ACTIVATION_RELU ? QRT_EW_RELU : QRT_EW_SIGMOID,
				 out, out, NULL);
}
