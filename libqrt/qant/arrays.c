// SPDX-License-Identifier: MIT
/* The caller's matrices, and those that are kept on a device. */
#include <string.h>

#include "devices.h"

enum qrt_status qant_wrap(const uint16_t *data, size_t rows, size_t cols,
			  struct qrt_tensor **tensor)
{
	return qrt_tensor_wrap((void *)data, QRT_BFLOAT16, 2,
			       (int64_t[]){ (int64_t)rows, (int64_t)cols }, NULL, tensor);
}

int qant_block_create(struct qant_block *block, uint32_t id, size_t rows, size_t cols, int role)
{
	const int64_t shape[] = { (int64_t)rows, (int64_t)cols };
	struct qant_call call;

	if (role != QANT_WEIGHTS && role != QANT_FEATURES)
		return qant_fail("the role is %d, which is neither Weights nor Features", role);
	*block = (struct qant_block){ .id = id, .role = (enum qant_role)role };
	if (qant_expect_id(id, 0) || qant_begin(&call, id) ||
	    qant_end(&call, qrt_context_create_tensor(call.context, QRT_BFLOAT16, 2, shape,
						      &block->tensor)))
		return -1;
	if (rows && cols)
		memset(qrt_tensor_get_data(block->tensor), 0, rows * cols * sizeof(uint16_t));
	return 0;
}

int qant_block_multiply(const struct qant_block *m, const struct qant_block *x,
			const struct qant_block *out)
{
	struct qrt_tensor *result = out->tensor;
	struct qant_call call;

	if (m->role != QANT_WEIGHTS || x->role != QANT_FEATURES || out->role != QANT_FEATURES)
		return qant_fail("the matrix needs the role Weights, and the other two Features");
	if (x->id != m->id || out->id != m->id)
		return qant_fail("the blocks are on devices %u, %u and %u, but must be on one",
				 m->id, x->id, out->id);
	if (qant_begin(&call, m->id))
		return -1;
	return qant_end(&call, qrt_nn_linear(call.context, x->tensor, m->tensor, NULL, &result));
}
