// SPDX-License-Identifier: MIT
/* Runs one command on a Q.ANT card, whose driver takes only dense arrays. */
#include <qnpu_validate.h>

#include "core/error.h"
#include "core/plane.h"
#include "device/qant.h"

struct operand {
	struct qrt_plane given;
	struct qrt_qant_matrix dense;
	struct qrt_block *copy; /* unless the given memory serves */
};

/* The output always gets memory of its own: it is not known whether the driver allows aliases. */
static enum qrt_status prepare(struct operand *o, const struct qnpu_cmd *cmd, int index,
			       const struct qrt_memory *slots)
{
	const struct qnpu_operand *where = &cmd->operand[index];
	struct qnpu_box box = qnpu_operand_box(cmd, index);
	size_t rows = box.extent[1], cols = box.extent[2];
	enum qrt_status status;

	/* The validator ignores a stride that is never used. */
	o->given = (struct qrt_plane){
		slots[where->slot].span.start + where->offset,
		{ rows > 1 ? box.stride[1] : (ptrdiff_t)cols, cols > 1 ? box.stride[2] : 1 },
	};
	o->dense = (struct qrt_qant_matrix){ o->given.data, rows, cols, o->given.data };
	if (index != QNPU_OUT && o->given.stride[0] == (ptrdiff_t)cols && o->given.stride[1] == 1)
		return QRT_OK;
	status = qrt_pool_get(qrt_host_pool(), rows * cols * sizeof(uint16_t), &o->copy);
	if (status)
		return status;
	o->dense.data = o->copy->data;
	if (index != QNPU_OUT)
		qrt_plane_copy(qrt_plane_dense(o->dense.data, cols), o->given, rows, cols,
			       sizeof(uint16_t));
	return QRT_OK;
}

static enum qrt_status compute(struct qrt_qant *card, uint16_t opcode, const struct operand *o)
{
	const struct qrt_qant_matrix *out = &o[QNPU_OUT].dense;
	const struct qrt_qant_matrix *a = &o[QNPU_IN0].dense, *b = &o[QNPU_IN1].dense;
	size_t count = out->rows * out->cols;
	bool transposed = false;
	enum qrt_status status;

	if (opcode == QNPU_OP_MATVEC)
		status = qrt_qant_multiply(card, a, b, out->data, &transposed);
	else if (opcode == QNPU_OP_MUL)
		status = qrt_qant_call(card->library, mul_npu, card->id, a->data, b->data,
				       out->data, count);
	else if (card->has_periodic)
		status = qrt_qant_call(card->library, scaled_periodic_nl_npu, card->id, a->data,
				       b->data, out->data, count);
	else
		status = qrt_fail(QRT_ERR_UNSUPPORTED, "the card has no periodic function");
	if (!status)
		qrt_plane_copy(o[QNPU_OUT].given,
			       transposed ?
				       qrt_plane_transpose(qrt_plane_dense(out->data, out->rows)) :
				       qrt_plane_dense(out->data, out->cols),
			       out->rows, out->cols, sizeof(uint16_t));
	return status;
}

enum qrt_status qrt_qant_execute(struct qrt_qant *card, const struct qnpu_cmd *cmd,
				 const struct qrt_memory *slots)
{
	struct operand operands[QNPU_IN1 + 1] = { 0 };
	enum qrt_status status = QRT_OK;

	for (int i = 0; i <= QNPU_IN1 && !status; i++)
		status = prepare(&operands[i], cmd, i, slots);
	if (!status)
		status = compute(card, cmd->opcode, operands);
	for (int i = 0; i <= QNPU_IN1; i++)
		qrt_pool_put(operands[i].copy);
	return status;
}
