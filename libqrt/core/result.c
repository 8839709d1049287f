// SPDX-License-Identifier: MIT
#include "core/result.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/trace.h"
#include "core/walk.h"

/* Whether each axis steps over all that the axes with shorter strides reach. */
static bool has_distinct_elements(const struct qrt_tensor *t)
{
	for (size_t i = 0; i < t->rank; i++) {
		int64_t stride = llabs(t->strides[i]), reach = 0;

		for (size_t j = 0; j < t->rank; j++)
			if (j != i && llabs(t->strides[j]) <= stride)
				reach += llabs(t->strides[j]) * (t->shape[j] - 1);
		if (t->shape[i] > 1 && stride <= reach)
			return false;
	}
	return true;
}

static enum qrt_status check_out(const struct qrt_tensor *out, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape)
{
	enum qrt_status status =
		out->gpu && out->dtype == dtype ? QRT_OK : qrt_tensor_expect(out, "out", dtype);

	if (status)
		return status;
	if (!qrt_tensor_has_shape(out, rank, shape))
		return qrt_fail(QRT_ERR_SHAPE, "out has shape %s, but the result has shape %s",
				qrt_tensor_text(out), qrt_shape_text(rank, shape));
	if (out->read_only)
		return qrt_fail(QRT_ERR_ARGUMENT, "out is read-only");
	if (!qrt_tensor_is_dense(out) && !has_distinct_elements(out))
		return qrt_fail(QRT_ERR_ARGUMENT, "out's strides %s make its elements overlap",
				qrt_shape_text(rank, out->strides));
	return QRT_OK;
}

enum qrt_status qrt_result_check(struct qrt_tensor *const *out, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape)
{
	if (!out)
		return qrt_fail_null("out");
	return *out ? check_out(*out, dtype, rank, shape) : QRT_OK;
}

static bool overlaps_input(const struct qrt_result *result, const struct qrt_tensor *out)
{
	struct qrt_span span = qrt_tensor_span(out);

	for (size_t i = 0; i < QRT_MAX_INPUTS; i++)
		if (result->inputs[i] &&
		    qrt_spans_overlap(span, qrt_tensor_span(result->inputs[i])))
			return true;
	return false;
}

enum qrt_status qrt_result_begin(struct qrt_result *result, enum qrt_dtype dtype, size_t rank,
				 const int64_t *shape)
{
	struct qrt_tensor *out;

	if (!result->out)
		return qrt_fail_null("out");
	for (size_t i = 0; i < QRT_MAX_INPUTS; i++)
		if (result->inputs[i] && qrt_tensor_expect_host(result->inputs[i], "an input"))
			return QRT_ERR_UNSUPPORTED;
	out = *result->out;
	if (out) {
		enum qrt_status status = check_out(out, dtype, rank, shape) ?:
						 qrt_tensor_expect_host(out, "out");

		if (status)
			return status;
		qrt_tensor_note_writer(out);
		if (qrt_tensor_is_dense(out) && !overlaps_input(result, out)) {
			result->tensor = out;
			return QRT_OK;
		}
	}
	return qrt_tensor_alloc(result->pool, dtype, rank, shape, &result->tensor);
}

enum qrt_status qrt_result_end(struct qrt_result *result, enum qrt_status status)
{
	struct qrt_tensor *out = *result->out;

	if (out == result->tensor)
		return status;
	if (!status && !out) {
		*result->out = result->tensor;
		return QRT_OK;
	}
	if (!status)
		status = qrt_copy_elements(out, result->tensor);
	qrt_tensor_release(result->tensor);
	return status;
}

static enum qrt_status copy_from_pool(struct qrt_pool *pool, const struct qrt_tensor *src,
				      struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out, .pool = pool, .inputs = { src } };
	enum qrt_status status = qrt_result_begin(&result, src->dtype, src->rank, src->shape);

	if (status)
		return status;
	return qrt_result_end(&result, qrt_copy_elements(result.tensor, src));
}

enum qrt_status qrt_tensor_copy(const struct qrt_tensor *src, struct qrt_tensor **out)
{
	QRT_TRACE_OP(src);

	return src ? copy_from_pool(qrt_host_pool(), src, out) : qrt_fail_null("src");
}

enum qrt_status qrt_tensor_densify(struct qrt_pool *pool, const struct qrt_tensor *tensor,
				   struct qrt_tensor **dense)
{
	if (qrt_tensor_expect_host(tensor, "an input"))
		return QRT_ERR_UNSUPPORTED;
	*dense = qrt_tensor_is_dense(tensor) ? qrt_tensor_retain(tensor) : NULL;
	return *dense ? QRT_OK : copy_from_pool(pool, tensor, dense);
}
