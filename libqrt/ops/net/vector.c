// SPDX-License-Identifier: MIT
/* Functions of elements and of rows. */
#include "ops/net/parts.h"

_Static_assert((int)QRT_FN_GELU_TANH == (int)QNPU_FN_GELU_TANH &&
		       QRT_FN_DIV - QRT_FN_ADD == QNPU_FN_DIV - QNPU_FN_ADD,
	       "the functions are in the card's order");

struct qnpu_function qrt_net_function(struct qrt_function f)
{
	uint32_t kind = f.fn < QRT_FN_ADD ? f.fn : QNPU_FN_ADD + (f.fn - QRT_FN_ADD);
	uint32_t params = qnpu_function_params(kind);

	return (struct qnpu_function){ kind, params > 0 ? f32_to_bits(f.alpha) : 0,
				       params > 1 ? f32_to_bits(f.beta) : 0, 0 };
}

/* @tensors are the output and the inputs, which broadcast to it. */
static void describe(struct qrt_recording *rec, struct qrt_work *work, struct qrt_net_axes *axes,
		     const struct qrt_tensor *const tensors[QNPU_ALL_OPERANDS])
{
	axes->rank = tensors[QNPU_OUT]->rank;
	memcpy(axes->shape, tensors[QNPU_OUT]->shape, axes->rank * sizeof(*axes->shape));
	for (int i = 0; i < QNPU_ALL_OPERANDS; i++) {
		const struct qrt_tensor *t = tensors[i];

		work->operand[i] = i == QNPU_OUT ? qrt_record_write(rec, t) :
						   qrt_record_read(rec, t);
		work->operand[i] = qrt_matrix_at(work->operand[i], 0, 0, 0);
		qrt_net_axes_set(axes, i, t, t ? t->rank : 0);
	}
}

/* The rows of a command are the longest axis that is left, so that there are few commands. */
static void record_rows(struct qrt_recording *rec, struct qrt_work *work, struct qrt_net_axes *axes)
{
	size_t longest = 0;

	for (size_t axis = 1; axis < axes->rank; axis++)
		if (axes->shape[axis] >= axes->shape[longest])
			longest = axis;
	work->rows = qrt_net_axes_take(axes, longest, work, 0);
	qrt_net_axes_record(rec, axes, *work);
}

void qrt_net_each(struct qrt_recording *rec, struct qrt_function f, const struct qrt_tensor *out,
		  const struct qrt_tensor *a, const struct qrt_tensor *b)
{
	struct qrt_work work = { .opcode = QNPU_OP_MAP, .param.function = qrt_net_function(f) };
	struct qrt_net_axes axes;

	if (rec->status || !qrt_tensor_get_count(out))
		return;
	if (f.fn == QRT_FN_COPY && out->dtype == a->dtype && rec->context->info.caps & QNPU_CAP_DMA)
		work.opcode = QNPU_OP_COPY;
	describe(rec, &work, &axes,
		 (const struct qrt_tensor *[QNPU_ALL_OPERANDS]){ out, a,
								 f.fn < QRT_FN_ADD ? NULL : b });
	qrt_net_axes_simplify(&axes);
	work.cols = qrt_net_axes_take(&axes, axes.rank - 1, &work, 1);
	record_rows(rec, &work, &axes);
}

void qrt_net_rows(struct qrt_recording *rec, enum qrt_row_fn fn, float eps,
		  const struct qrt_tensor *out, const struct qrt_tensor *in,
		  const struct qrt_tensor *scale, const struct qrt_tensor *bias)
{
	static const uint16_t opcodes[] = {
		[QRT_ROW_SOFTMAX] = QNPU_OP_SOFTMAX,
		[QRT_ROW_LAYER_NORM] = QNPU_OP_LAYER_NORM,
		[QRT_ROW_RMS_NORM] = QNPU_OP_RMS_NORM,
	};
	struct qrt_work work = { .opcode = opcodes[fn] };
	struct qrt_net_axes axes;

	if (rec->status || !qrt_tensor_get_count(out))
		return;
	if (fn != QRT_ROW_SOFTMAX)
		work.param.norm.epsilon = f32_to_bits(eps);
	describe(rec, &work, &axes,
		 (const struct qrt_tensor *[QNPU_ALL_OPERANDS]){ out, in, scale, bias });
	work.cols = qrt_net_axes_take(&axes, axes.rank - 1, &work, 1);
	qrt_net_axes_simplify(&axes);
	record_rows(rec, &work, &axes);
}
