// SPDX-License-Identifier: MIT
/* Each synthetic row is the one before it moved by one place, so a batch is a view of one ramp. */
#include <math.h>

#include "core/error.h"
#include "io/source.h"

struct synthetic_source {
	struct qrt_source source;
	uint64_t seed;
	enum qrt_dtype dtype;
};

static void fill_ramp(const struct synthetic_source *s, uint64_t first_row, struct qrt_tensor *ramp)
{
	enum qrt_encoding encoding = s->source.encoder.encoding;
	bool basis = encoding == QRT_ENCODING_BASIS;
	int64_t period = basis ? INT64_C(1) << s->source.encoder.qubits : (int64_t)s->source.width;
	int64_t step = (s->seed % period + first_row % period) % period;
	double unit = basis ? 1 : (encoding == QRT_ENCODING_AMPLITUDE ? 1 : 2 * M_PI) / period;

	for (int64_t i = 0; i < ramp->shape[0]; i++) {
		if (s->dtype == QRT_FLOAT32)
			((float *)ramp->data)[i] = (float)(step * unit);
		else
			((double *)ramp->data)[i] = step * unit;
		if (++step == period)
			step = 0;
	}
}

static enum qrt_status synthetic_next(struct qrt_source *source, size_t count,
				      struct qrt_tensor **rows)
{
	const struct synthetic_source *s = (struct synthetic_source *)source;
	struct qrt_tensor *ramp;
	enum qrt_status status;

	source->position += count;
	if (!rows)
		return QRT_OK;
	status = qrt_tensor_create(s->dtype, 1, (int64_t[]){ source->width + count - 1 }, &ramp);
	if (status)
		return status;
	fill_ramp(s, source->position - count, ramp);
	status = qrt_tensor_view(ramp, 0, 2, (int64_t[]){ count, source->width },
				 (int64_t[]){ 1, 1 }, rows);
	qrt_tensor_release(ramp);
	return status;
}

enum qrt_status qrt_source_open_synthetic(const struct qrt_encoder *encoder,
					  const struct qrt_loader_options *options,
					  struct qrt_source **source)
{
	static const struct qrt_source_kind ops = { .next = synthetic_next };
	enum qrt_dtype dtype = options->synthetic_dtype ?: QRT_FLOAT64;
	struct synthetic_source *s;
	enum qrt_status status;

	if (dtype != QRT_FLOAT32 && dtype != QRT_FLOAT64)
		return qrt_fail(QRT_ERR_DTYPE, "synthetic_dtype must be float32 or float64");
	status = qrt_source_new(sizeof(*s), &ops, encoder, source);
	if (status)
		return status;

	s = (struct synthetic_source *)*source;
	s->source.rows = INT64_C(1) << 62; /* as good as endless */
	s->source.width = qrt_encoder_width(encoder);
	s->seed = options->seed;
	/* float32 does not hold every index. */
	s->dtype = encoder->encoding == QRT_ENCODING_BASIS ? QRT_FLOAT64 : dtype;
	return QRT_OK;
}
