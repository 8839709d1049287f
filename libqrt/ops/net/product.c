// SPDX-License-Identifier: MIT
/* Matrix products, and the epilogue that they share with convolutions. */
#include "engine/arranged.h"
#include "ops/net/parts.h"

/* An upper bound on one sum's work: for each term a product and three elements, and three more. */
#define WORK_PER_TERM (1 + 3 * QNPU_WORK_PER_ELEMENT)

bool qrt_net_can_fuse(const struct qrt_context *context, uint32_t cap, size_t depth)
{
	const struct qrt_device_info *info = &context->info;

	return info->caps & cap && depth && depth < info->max_work / WORK_PER_TERM;
}

/* MATVEC's number for @f, or -1. */
static int matvec_activation(struct qrt_function f)
{
	if (f.fn == QRT_FN_CLAMP && !f32_to_bits(f.alpha) && f.beta == INFINITY)
		return QNPU_ACTIVATION_RELU;
	if (f.fn == QRT_FN_SIGMOID)
		return QNPU_ACTIVATION_SIGMOID;
	return f.fn == QRT_FN_COPY ? QNPU_ACTIVATION_NONE : -1;
}

bool qrt_net_suits_matvec(const struct qrt_net_product *p)
{
	return !p->residual && matvec_activation(p->activation) >= 0;
}

struct qrt_work qrt_net_product_work(struct qrt_recording *rec, uint16_t opcode,
				     const struct qrt_net_product *p)
{
	struct qrt_work work = { .opcode = opcode, .flags = qrt_rounding_flag() };

	if (p->weights)
		work.flags |= p->weights->flags;
	/* After an infinity Winograd's results are made again, so they must not overwrite the addend. */
	if (p->residual && p->residual->data == p->out->data)
		work.flags &= ~QRT_CMD_WINOGRAD;
	work.operand[QNPU_OUT] = qrt_record_write(rec, p->out);
	work.operand[QNPU_IN2] = qrt_record_read(rec, p->bias);
	work.operand[QNPU_IN3] = qrt_record_read(rec, p->residual);
	if (opcode == QNPU_OP_MATVEC) {
		work.param.matvec.scale = f32_to_bits(p->scale);
		work.param.matvec.activation = matvec_activation(p->activation);
	} else {
		work.param.layer.epilogue.scale = f32_to_bits(p->scale);
		qnpu_epilogue_set_function(&work.param.layer.epilogue,
					   qrt_net_function(p->activation));
	}
	return work;
}

struct qrt_net_product qrt_net_split(struct qrt_recording *rec, const struct qrt_net_product *whole,
				     struct qrt_tensor *sums, bool images)
{
	struct qrt_net_product first = *whole;

	*sums = qrt_net_temporary(rec, QRT_FLOAT32, whole->out, images);
	first.out = sums;
	first.residual = NULL;
	first.activation = (struct qrt_function){ 0 };
	return first;
}

void qrt_net_finish(struct qrt_recording *rec, const struct qrt_net_product *whole,
		    const struct qrt_tensor *sums)
{
	bool activates = whole->activation.fn != QRT_FN_COPY;

	if (whole->residual)
		qrt_net_each(rec, (struct qrt_function){ .fn = QRT_FN_ADD },
			     activates ? sums : whole->out, sums, whole->residual);
	if (activates || !whole->residual)
		qrt_net_each(rec, whole->activation, whole->out, sums, NULL);
}

/* Of the last axis; 0 if that broadcasts. */
static ptrdiff_t last_stride(const struct qrt_tensor *t)
{
	return t && t->rank && t->shape[t->rank - 1] > 1 ? t->strides[t->rank - 1] : 0;
}

static void read_second_factor(struct qrt_recording *rec, const struct qrt_net_product *p,
			       struct qrt_work *work)
{
	const struct qrt_weights *w = p->weights;

	if (!w) {
		work->operand[QNPU_IN1] = qrt_record_read(rec, p->b);
		return;
	}
	/* A filter of one pixel is a row like any other. */
	work->operand[QNPU_IN1] = qrt_matrix_at(qrt_record_slab(rec, &w->values, w->dtype), 0,
						w->strides[0], w->strides[1]);
	if (!w->scales.data)
		return;
	work->operand[QNPU_IN4] =
		qrt_matrix_at(qrt_record_slab(rec, &w->scales, w->scale_dtype), 0, w->blocks, 1);
	work->param.layer.narrow.block = w->block;
}

/* The rows are the longest axis along which the second factor stays, merged with all that can be. */
static size_t take_rows(struct qrt_net_axes *axes, struct qrt_work *work)
{
	size_t best;

	qrt_net_axes_simplify(axes);
	best = axes->rank;
	for (size_t axis = 0; axis < axes->rank; axis++)
		if (!axes->strides[QNPU_IN1][axis] &&
		    (best == axes->rank || axes->shape[axis] >= axes->shape[best]))
			best = axis;
	return qrt_net_axes_take(axes, best, work, 0);
}

static void record_product(struct qrt_recording *rec, uint16_t opcode,
			   const struct qrt_net_product *p)
{
	const struct qrt_tensor *by_rows[QNPU_ALL_OPERANDS] = { [QNPU_OUT] = p->out,
								[QNPU_IN0] = p->a,
								[QNPU_IN2] = p->bias,
								[QNPU_IN3] = p->residual };
	struct qrt_work work = qrt_net_product_work(rec, opcode, p);
	struct qrt_net_axes axes;

	work.cols = p->out->shape[p->out->rank - 1];
	work.depth = p->a->shape[p->a->rank - 1];
	work.operand[QNPU_IN0] = qrt_record_read(rec, p->a);
	axes.rank = p->out->rank - 1;
	memcpy(axes.shape, p->out->shape, axes.rank * sizeof(*axes.shape));
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		const struct qrt_tensor *t = by_rows[i];

		qrt_net_axes_set(&axes, i, t, t && t->rank ? t->rank - 1 : 0);
		work.operand[i] = qrt_matrix_at(work.operand[i], 0, 0, last_stride(t));
	}
	if (!p->weights) {
		/* Its own rows are the output's columns. */
		qrt_net_axes_set(&axes, QNPU_IN1, p->b, p->b->rank - 1);
		axes.strides[QNPU_IN1][axes.rank - 1] = 0;
	}
	work.rows = take_rows(&axes, &work);
	read_second_factor(rec, p, &work);
	qrt_net_axes_record(rec, &axes, work);
}

void qrt_net_multiply(struct qrt_recording *rec, const struct qrt_net_product *product)
{
	struct qrt_net_product first;
	struct qrt_tensor sums;

	if (rec->status || !qrt_tensor_get_count(product->out))
		return;
	if (qrt_net_can_fuse(rec->context, QNPU_CAP_NARROW,
			     product->a->shape[product->a->rank - 1]) ||
	    (product->weights && product->weights->dtype != QNPU_DTYPE_BF16)) {
		record_product(rec, QNPU_OP_LINEAR, product);
	} else if (qrt_net_suits_matvec(product)) {
		record_product(rec, QNPU_OP_MATVEC, product);
	} else {
		first = qrt_net_split(rec, product, &sums, false);
		record_product(rec, QNPU_OP_MATVEC, &first);
		qrt_net_finish(rec, product, &sums);
	}
}
