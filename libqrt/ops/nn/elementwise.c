// SPDX-License-Identifier: MIT
/* The two elementwise primitives, which run on the device. */
#include <qrt/nn.h>

#include "core/error.h"
#include "core/result.h"
#include "device/launch.h"

static enum qrt_status check(const struct qrt_context *context, const char *const names[2],
			     const struct qrt_tensor *a, const struct qrt_tensor *b)
{
	enum qrt_status status = qrt_context_require(context, QNPU_CAP_BF16, "bfloat16 products");

	if (!status)
		status = qrt_tensor_expect(a, names[0], QRT_BFLOAT16);
	if (!status)
		status = qrt_tensor_expect(b, names[1], QRT_BFLOAT16);
	if (!status && !qrt_tensor_has_shape(a, b->rank, b->shape))
		return qrt_fail(QRT_ERR_SHAPE, "%s has shape %s, but %s has shape %s", names[0],
				qrt_tensor_text(a), names[1], qrt_tensor_text(b));
	return status;
}

static enum qrt_status run(struct qrt_context *context, enum qnpu_opcode opcode,
			   const char *const names[2], const struct qrt_tensor *a,
			   const struct qrt_tensor *b, struct qrt_tensor **out)
{
	struct qrt_op op = { .opcode = opcode, .flags = qrt_rounding_flag() };
	struct qrt_result result = { .out = out, .inputs = { a, b } };
	enum qrt_status status = check(context, names, a, b);
	struct qrt_launch launch;

	if (status)
		return status;
	result.pool = context->pool;
	status = qrt_result_begin(&result, QRT_BFLOAT16, a->rank, a->shape);
	if (status)
		return status;

	qrt_launch_begin(&launch, context);
	op.operand[QNPU_OUT] = qrt_launch_write(&launch, result.tensor);
	op.operand[QNPU_IN0] = qrt_launch_read(&launch, a);
	op.operand[QNPU_IN1] = a == b ? op.operand[QNPU_IN0] : qrt_launch_read(&launch, b);
	qrt_launch_each(&launch, &op, (const struct qrt_tensor *[]){ result.tensor, a, b }, 3);
	return qrt_result_end(&result, qrt_launch_end(&launch));
}

enum qrt_status qrt_nn_mul(struct qrt_context *context, const struct qrt_tensor *us,
			   const struct qrt_tensor *vs, struct qrt_tensor **out)
{
	static const char *const names[] = { "us", "vs" };

	return run(context, QNPU_OP_MUL, names, us, vs, out);
}

enum qrt_status qrt_nn_periodic(struct qrt_context *context, const struct qrt_tensor *features,
				const struct qrt_tensor *weights, struct qrt_tensor **out)
{
	static const char *const names[] = { "features", "weights" };

	return run(context, QNPU_OP_PERIODIC, names, features, weights, out);
}
