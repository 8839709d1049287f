// SPDX-License-Identifier: MIT
#include "ops/cast.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/result.h"
#include "core/trace.h"
#include "core/walk.h"
#include "kernels/cast.h"

struct call {
	struct qrt_cast cast;
	char *dst;
	size_t lanes; /* values in an element of the source */
	_Atomic uint64_t overflow, nan;
};

enum qrt_status qrt_cast_shape(const struct qrt_tensor *src, const char *name, enum qrt_dtype to,
			       int64_t shape[QRT_MAX_RANK])
{
	bool packs = qrt_dtype_is_packed(to), unpacks = qrt_dtype_is_packed(src->dtype);

	memcpy(shape, src->shape, src->rank * sizeof(*shape));
	if (packs == unpacks)
		return QRT_OK;
	if (!src->rank)
		return qrt_fail(QRT_ERR_SHAPE, "%s lies along the last axis, but %s has no axes",
				qrt_dtype_get_name(packs ? to : src->dtype), name);
	if (packs && shape[src->rank - 1] % QRT_PACKED_LANES)
		return qrt_fail(
			QRT_ERR_SHAPE,
			"%s needs a last axis that is a multiple of %d, but %s has shape %s",
			qrt_dtype_get_name(to), QRT_PACKED_LANES, name, qrt_tensor_text(src));
	if (packs)
		shape[src->rank - 1] /= QRT_PACKED_LANES;
	else
		shape[src->rank - 1] *= QRT_PACKED_LANES;
	return QRT_OK;
}

static void cast_run(void *arg, void *const data[], size_t count)
{
	struct call *call = arg;
	struct qrt_cast cast = call->cast;
	size_t at = ((uintptr_t)data[0] - (uintptr_t)call->dst) * call->lanes;

	qrt_cast_run(&cast, call->dst + qrt_values_size(cast.to, at), data[1], count * call->lanes);
	if (cast.overflow)
		call->overflow += cast.overflow;
	if (cast.nan)
		call->nan += cast.nan;
}

/*
 * Walks the source's elements. Those of the result may be packed differently, so the walk is told
 * of a dense output with a byte for each, and cast_run() takes only a position from it. Runs begin
 * at multiples of 4 whenever the last axis is one.
 */
static enum qrt_status cast_elements(struct call *call, const struct qrt_tensor *dst,
				     const struct qrt_tensor *src)
{
	struct qrt_tensor positions =
		qrt_tensor_dense_at(dst->data, QRT_UINT8, src->rank, src->shape);
	const struct qrt_tensor *tensors[] = { &positions, src };
	size_t bytes = qrt_tensor_get_count(src) * qrt_dtype_get_size(src->dtype);
	struct qrt_walk walk;

	call->dst = dst->data;
	call->lanes = qrt_dtype_is_packed(src->dtype) ? QRT_PACKED_LANES : 1;
	call->cast.stream = bytes + qrt_tensor_span(dst).size >= QRT_STREAM_BYTES;

	qrt_walk_init(&walk, src->rank, src->shape, tensors, 2);
	return qrt_walk_map(&walk, cast_run, call);
}

static enum qrt_status write_report(struct qrt_cast_report *report, const struct call *call)
{
	struct qrt_cast_report ours = { .overflow = call->overflow, .nan = call->nan };

	return report ? qrt_struct_write(report, &ours, sizeof(ours), "report") : QRT_OK;
}

static enum qrt_status read_options(const struct qrt_cast_options *options, struct qrt_cast *cast)
{
	struct qrt_cast_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");

	if (status)
		return status;
	if (opt.flags & ~(uint64_t)QRT_CAST_SATURATE)
		return qrt_fail(QRT_ERR_ARGUMENT, "options->flags has unknown bits: %#" PRIx64,
				opt.flags);
	cast->saturate = opt.flags & QRT_CAST_SATURATE;
	return QRT_OK;
}

enum qrt_status qrt_cast_into_pool(struct qrt_pool *pool, const struct qrt_tensor *src,
				   enum qrt_dtype to, const struct qrt_cast_options *options,
				   struct qrt_cast_report *report, struct qrt_tensor **out)
{
	struct qrt_result result = { .out = out, .pool = pool, .inputs = { src } };
	int64_t shape[QRT_MAX_RANK];
	enum qrt_status status;
	struct call call = { 0 };

	if (!src)
		return qrt_fail_null("src");
	call.cast = (struct qrt_cast){ .from = src->dtype, .to = to };
	status = qrt_dtype_expect_real(src->dtype, "the source");
	if (!status)
		status = qrt_dtype_expect_real(to, "the result");
	if (!status)
		status = read_options(options, &call.cast);
	if (!status)
		status = write_report(report, &call);
	if (!status)
		status = qrt_cast_shape(src, "the source", to, shape);
	if (!status)
		status = qrt_result_begin(&result, to, src->rank, shape);
	if (status)
		return status;

	status = cast_elements(&call, result.tensor, src);
	if (!status)
		status = write_report(report, &call);
	return qrt_result_end(&result, status);
}

enum qrt_status qrt_tensor_cast(const struct qrt_tensor *src, enum qrt_dtype to,
				const struct qrt_cast_options *options,
				struct qrt_cast_report *report, struct qrt_tensor **out)
{
	QRT_TRACE_OP(src);

	return qrt_cast_into_pool(qrt_host_pool(), src, to, options, report, out);
}
