// SPDX-License-Identifier: MIT
/* Rows of a tensor in memory. */
#include "core/error.h"
#include "io/source.h"

struct tensor_source {
	struct qrt_source source;
	struct qrt_tensor *features;
	int64_t strides[2];
};

static enum qrt_status tensor_next(struct qrt_source *source, size_t count,
				   struct qrt_tensor **rows)
{
	struct tensor_source *s = (struct tensor_source *)source;
	const struct qrt_tensor *t = s->features;
	int64_t offset = (int64_t)source->position * s->strides[0];

	source->position += count;
	if (!rows)
		return QRT_OK;
	if (t->rank > 2)
		return qrt_source_view_rows(t, offset, count, t->rank, t->shape, t->strides, rows);
	return qrt_tensor_view(t, offset, 2, (int64_t[]){ count, source->width }, s->strides, rows);
}

static void tensor_close(struct qrt_source *source)
{
	qrt_tensor_release(((struct tensor_source *)source)->features);
}

enum qrt_status qrt_source_open_tensor(const struct qrt_encoder *encoder,
				       const struct qrt_tensor *features,
				       struct qrt_source **source)
{
	static const struct qrt_source_kind ops = { tensor_next, tensor_close };
	struct tensor_source *s;
	enum qrt_status status;

	if (!features)
		return qrt_fail_null("features");
	if (qrt_dtype_is_packed(features->dtype))
		return qrt_fail(QRT_ERR_DTYPE, "features is %s; unpack it first",
				qrt_dtype_get_name(features->dtype));
	status = qrt_source_new(sizeof(*s), &ops, encoder, source);
	if (!status)
		status = qrt_source_set_shape(*source, features->dtype, features->rank,
					      features->shape);
	if (status)
		return status;

	/* A vector is one row or one column, and then the other stride is never used. */
	s = (struct tensor_source *)*source;
	s->features = qrt_tensor_retain(features);
	if (features->rank) {
		s->strides[0] = features->strides[0];
		s->strides[1] = features->strides[features->rank - 1];
	}
	return QRT_OK;
}
