// SPDX-License-Identifier: MIT
/* The fidelity of every pair of states: a complex product, and then its squared magnitudes. */
#include <qrt/encode.h>
#include <qrt/linalg.h>

#include "core/error.h"
#include "core/result.h"
#include "core/trace.h"
#include "gpu/gpu.h"

static enum qrt_status check(const struct qrt_tensor *a, const struct qrt_tensor *b)
{
	if (a->dtype != QRT_COMPLEX64 && a->dtype != QRT_COMPLEX128)
		return qrt_fail(QRT_ERR_DTYPE, "a is %s, but states are complex64 or complex128",
				qrt_dtype_get_name(a->dtype));
	if (a->rank != 2 || b->rank != 2 || a->shape[1] != b->shape[1])
		return qrt_fail(
			QRT_ERR_SHAPE,
			"a has shape %s and b has %s, but both must be rows of states of one length",
			qrt_tensor_text(a), qrt_tensor_text(b));
	return b->dtype == a->dtype ? QRT_OK : qrt_tensor_expect(b, "b", a->dtype);
}

static enum qrt_status find_overlaps(struct qrt_context *context, const struct qrt_tensor *a,
				     const struct qrt_tensor *b, struct qrt_tensor **overlaps)
{
	struct qrt_linalg_options options = { .size = sizeof(options), .context = context };
	struct qrt_operands operands = { .size = sizeof(operands) };
	struct qrt_tensor *columns, *product = NULL;
	enum qrt_status status = qrt_tensor_view(b, 0, 2, (int64_t[]){ b->shape[1], b->shape[0] },
						 (int64_t[]){ b->strides[1], b->strides[0] },
						 &columns);

	if (status)
		return status;
	operands.inputs[0] = a;
	operands.inputs[1] = columns;
	options.qualifiers[1].flags = QRT_QUALIFIER_CONJUGATE;
	status = qrt_linalg_matmul(&operands, &options, &product);
	if (!status)
		status = qrt_gpu_bring(NULL, product, overlaps);
	qrt_tensor_release(product);
	qrt_tensor_release(columns);
	return status;
}

static void square(struct qrt_tensor *kernel, const struct qrt_tensor *overlaps)
{
	size_t count = kernel->shape[0] * kernel->shape[1];
	const double *wide = overlaps->data;
	const float *narrow = overlaps->data;

	for (size_t i = 0; i < count; i++) {
		if (kernel->dtype == QRT_FLOAT64)
			((double *)kernel->data)[i] =
				wide[2 * i] * wide[2 * i] + wide[2 * i + 1] * wide[2 * i + 1];
		else
			((float *)kernel->data)[i] = narrow[2 * i] * narrow[2 * i] +
						     narrow[2 * i + 1] * narrow[2 * i + 1];
	}
}

enum qrt_status qrt_fidelity_kernel(struct qrt_context *context, const struct qrt_tensor *a,
				    const struct qrt_tensor *b, struct qrt_tensor **out)
{
	QRT_TRACE_OP(a);
	struct qrt_result result = { out, qrt_host_pool(), { NULL }, NULL };
	struct qrt_tensor *overlaps = NULL;
	enum qrt_status status;

	if (!a)
		return qrt_fail_null("a");
	b = b ?: a;
	result.inputs[0] = a->gpu ? NULL : a;
	result.inputs[1] = b->gpu ? NULL : b;
	status = check(a, b);
	if (!status)
		status = qrt_result_begin(&result,
					  a->dtype == QRT_COMPLEX64 ? QRT_FLOAT32 : QRT_FLOAT64, 2,
					  (int64_t[]){ a->shape[0], b->shape[0] });
	if (status)
		return status;
	status = find_overlaps(context, a, b, &overlaps);
	if (!status)
		square(result.tensor, overlaps);
	qrt_tensor_release(overlaps);
	return qrt_result_end(&result, status);
}
