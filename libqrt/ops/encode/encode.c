// SPDX-License-Identifier: MIT
/* The table of encodings, and what is checked and prepared for all of them. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/result.h"
#include "core/trace.h"
#include "device/context.h"
#include "gpu/gpu.h"
#include "ops/cast.h"
#include "ops/encode/call.h"

/* Shorter states are never written past the cache. */
#define STREAM_QUBITS 9

static const struct method {
	const char *name;
	enum qrt_status (*compute)(struct qrt_encode_call *call);
	void (*lower)(struct qrt_lowering *l);
} methods[] = {
	[QRT_ENCODING_AMPLITUDE] = { "amplitude", qrt_encode_amplitude, qrt_lower_amplitude },
	[QRT_ENCODING_ANGLE] = { "angle", qrt_encode_product, qrt_lower_product },
	[QRT_ENCODING_BASIS] = { "basis", qrt_encode_basis, qrt_lower_basis },
	[QRT_ENCODING_PHASE] = { "phase", qrt_encode_product, qrt_lower_product },
	[QRT_ENCODING_IQP_Z] = { "iqp-z", qrt_encode_product, qrt_lower_product },
	[QRT_ENCODING_IQP] = { "iqp", qrt_encode_iqp, qrt_lower_iqp },
};

const char *qrt_encoding_get_name(enum qrt_encoding encoding)
{
	return (size_t)encoding < ARRAY_SIZE(methods) ? methods[encoding].name : NULL;
}

enum qrt_status qrt_encoding_parse(const char *name, enum qrt_encoding *encoding)
{
	if (!name || !encoding)
		return qrt_fail_null(name ? "encoding" : "name");
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (!strcasecmp(name, methods[i].name)) {
			*encoding = (enum qrt_encoding)i;
			return QRT_OK;
		}
	}
	return qrt_fail(
		QRT_ERR_ARGUMENT,
		"unknown encoding '%s'; choose amplitude, angle, basis, phase, iqp-z or iqp", name);
}

static bool runs_commands(const struct qrt_context *context)
{
	return context->info.caps;
}

enum qrt_status qrt_encoder_init(struct qrt_encoder *encoder, struct qrt_context *context,
				 uint32_t qubits, uint32_t encoding, uint32_t dtype)
{
	enum qrt_status status = qrt_context_check_any(context);

	if (!status && context->gpu)
		status = qrt_gpu_require_doubles(context->gpu, "the encodings");
	if (!status && runs_commands(context))
		status = qrt_context_require(context, QNPU_CAP_BF16 | QNPU_CAP_DMA, "encodings");
	if (status)
		return status;
	if (qubits < 1 || qubits > QRT_MAX_QUBITS)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"the number of qubits is %u; it must be from 1 to %d", qubits,
				QRT_MAX_QUBITS);
	if (encoding >= ARRAY_SIZE(methods))
		return qrt_fail(QRT_ERR_ARGUMENT, "encoding is %u, which is no enum qrt_encoding",
				encoding);
	if (dtype && dtype != QRT_COMPLEX64 && dtype != QRT_COMPLEX128)
		return qrt_fail(QRT_ERR_DTYPE, "dtype must be complex64 or complex128");
	if (dtype == QRT_COMPLEX128 && runs_commands(context))
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"%s encodes only to complex64; use the host for complex128",
				context->name);

	*encoder = (struct qrt_encoder){ context, encoding, qubits, dtype ? dtype : QRT_COMPLEX64 };
	return QRT_OK;
}

size_t qrt_encoder_width(const struct qrt_encoder *encoder)
{
	size_t qubits = encoder->qubits;

	switch (encoder->encoding) {
	case QRT_ENCODING_AMPLITUDE:
		return (size_t)1 << qubits;
	case QRT_ENCODING_BASIS:
		return 1;
	case QRT_ENCODING_IQP:
		return qubits * (qubits + 1) / 2;
	default:
		return qubits;
	}
}

enum qrt_status qrt_encoder_check_width(const struct qrt_encoder *encoder, uint64_t first_row,
					size_t width)
{
	bool pads = encoder->encoding == QRT_ENCODING_AMPLITUDE;
	size_t most = qrt_encoder_width(encoder);

	if (width == most || (pads && width && width < most))
		return QRT_OK;
	return qrt_fail(QRT_ERR_SHAPE,
			"row %" PRIu64
			" has %zu value%s, but the %s encoding of %u qubit%s takes %s%zu",
			first_row, width, width == 1 ? "" : "s", methods[encoder->encoding].name,
			encoder->qubits, encoder->qubits == 1 ? "" : "s", pads ? "1 to " : "",
			most);
}

enum qrt_status qrt_encoder_find_rows(const struct qrt_encoder *encoder, const char *name,
				      size_t rank, const int64_t *shape, size_t *rows,
				      size_t *width)
{
	bool basis = encoder->encoding == QRT_ENCODING_BASIS;

	if (!rank && !basis)
		return qrt_fail(QRT_ERR_SHAPE, "%s has shape (), but must have an axis", name);
	*rows = rank > 1 ? shape[0] : 1;
	*width = 1;
	for (size_t i = rank > 1; i < rank; i++)
		if (__builtin_mul_overflow(*width, shape[i], width))
			*width = SIZE_MAX;
	if (!*width)
		return qrt_fail(QRT_ERR_SHAPE, "%s is empty: it has shape %s", name,
				qrt_shape_text(rank, shape));
	if (basis && rank == 1) {
		*rows = *width;
		*width = 1;
	}
	return QRT_OK;
}

enum qrt_status qrt_flatten_samples(const struct qrt_tensor *samples, struct qrt_tensor **rows)
{
	int64_t shape[] = { samples->shape[0], 1 };
	struct qrt_tensor *dense;
	enum qrt_status status;

	if (samples->rank <= 2) {
		*rows = qrt_tensor_retain(samples);
		return QRT_OK;
	}
	for (size_t i = 1; i < samples->rank; i++)
		shape[1] *= samples->shape[i];
	status = qrt_gpu_densify(samples, &dense);
	if (status)
		return status;
	status = qrt_tensor_view(dense, 0, 2, shape, NULL, rows);
	qrt_tensor_release(dense);
	return status;
}

static enum qrt_status find_shape(struct qrt_encode_call *call, const struct qrt_tensor *features)
{
	enum qrt_status status = qrt_dtype_expect_real(features->dtype, "features");
	int64_t shape[QRT_MAX_RANK];

	if (!status)
		status = qrt_cast_shape(features, "features", QRT_FLOAT64, shape);
	if (!status)
		status = qrt_encoder_find_rows(&call->encoder, "features", features->rank, shape,
					       &call->rows, &call->width);
	return status ? status :
			qrt_encoder_check_width(&call->encoder, call->first_row, call->width);
}

/* Amplitudes may be many, so are read where they lie. Other rows are short, and become doubles. */
static enum qrt_status take_features(struct qrt_encode_call *call,
				     const struct qrt_tensor *features,
				     struct qrt_tensor **converted)
{
	bool as_they_are = call->encoder.encoding == QRT_ENCODING_AMPLITUDE ?
				   !qrt_dtype_is_packed(features->dtype) :
				   features->dtype == QRT_FLOAT64 && qrt_tensor_is_dense(features);

	if (!as_they_are) {
		enum qrt_status status = qrt_cast_into_pool(qrt_host_pool(), features, QRT_FLOAT64,
							    NULL, NULL, converted);

		if (status)
			return status;
		features = *converted;
	}
	call->feature_type = features->dtype;
	call->feature_size = qrt_dtype_get_size(features->dtype);
	call->features.data = features->data;
	for (size_t i = 1; i <= features->rank; i++)
		call->features.stride[2 - i] = features->strides[features->rank - i];
	return QRT_OK;
}

static enum qrt_status check_values(struct qrt_encode_call *call, bool callers_memory)
{
	if (call->encoder.encoding != QRT_ENCODING_AMPLITUDE)
		return qrt_check_rows(call);
	/* It is faster to measure each row as it is written, while it is in the cache. */
	if (!callers_memory && call->encoder.qubits <= CHUNK_BITS &&
	    !runs_commands(call->encoder.context))
		return QRT_OK;
	return qrt_measure_norms(call);
}

enum qrt_status qrt_encode_diagnose(struct qrt_encode_call *call, const struct qrt_tensor *features)
{
	struct qrt_tensor *on_host = NULL, *rows = NULL, *converted = NULL;
	enum qrt_status status = qrt_gpu_bring(NULL, features, &on_host);

	if (!status)
		status = qrt_flatten_samples(on_host, &rows);
	if (!status)
		status = take_features(call, rows, &converted);
	if (!status)
		status = check_values(call, true);
	free(call->norms);
	qrt_tensor_release(converted);
	qrt_tensor_release(rows);
	qrt_tensor_release(on_host);
	return status;
}

static enum qrt_status encode(struct qrt_encode_call *call, const struct qrt_tensor *features,
			      const struct qrt_result *result)
{
	const struct method *method = &methods[call->encoder.encoding];
	struct qrt_tensor *rows = NULL, *converted = NULL;
	enum qrt_status status = qrt_flatten_samples(features, &rows);

	if (!status)
		status = take_features(call, rows, &converted);
	call->states = (struct qrt_amplitudes){
		.data = result->tensor->data,
		.wide = call->encoder.dtype == QRT_COMPLEX128,
		.stream = call->encoder.qubits >= STREAM_QUBITS &&
			  qrt_tensor_span(result->tensor).size + qrt_tensor_span(features).size >=
				  QRT_STREAM_BYTES,
	};
	if (!status)
		status = check_values(call, result->tensor == *result->out);
	if (!status)
		status = runs_commands(call->encoder.context) ?
				 qrt_encode_lowered(call, result->tensor, method->lower) :
				 method->compute(call);
	free(call->norms);
	qrt_tensor_release(converted);
	qrt_tensor_release(rows);
	return status;
}

enum qrt_status qrt_encoder_run(const struct qrt_encoder *encoder,
				const struct qrt_tensor *features, uint64_t first_row,
				struct qrt_tensor **out)
{
	struct qrt_encode_call call = { *encoder, first_row, .kernels = qrt_encode_kernels(),
					.bad_row = SIZE_MAX };
	struct qrt_result result = { out, encoder->context->pool, { features }, NULL };
	enum qrt_status status = features ? find_shape(&call, features) : qrt_fail_null("features");

	if (!status && encoder->context->gpu)
		return qrt_encode_on_gpu(&call, features, out);
	if (!status)
		status = qrt_result_begin(&result, encoder->dtype, 2,
					  (int64_t[]){ call.rows, INT64_C(1) << encoder->qubits });
	if (status)
		return status;
	return qrt_result_end(&result, call.rows ? encode(&call, features, &result) : QRT_OK);
}

enum qrt_status qrt_encode(struct qrt_context *context, const struct qrt_tensor *features,
			   uint32_t qubits, const struct qrt_encode_options *options,
			   struct qrt_tensor **out)
{
	QRT_TRACE_OP(features);
	struct qrt_encode_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");
	struct qrt_encoder encoder;

	if (!status)
		status = qrt_encoder_init(&encoder, context, qubits, opt.encoding, opt.dtype);
	return status ? status : qrt_encoder_run(&encoder, features, 0, out);
}
