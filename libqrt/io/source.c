// SPDX-License-Identifier: MIT
#include "io/source.h"

#include <stdlib.h>

#include "core/dtype.h"
#include "core/error.h"

enum qrt_status qrt_source_new(size_t size, const struct qrt_source_kind *ops,
			       const struct qrt_encoder *encoder, struct qrt_source **source)
{
	*source = calloc(1, size);
	if (!*source)
		return qrt_fail_memory(size);
	**source = (struct qrt_source){ ops, *encoder, .rows = QRT_ROWS_UNKNOWN };
	return QRT_OK;
}

void qrt_source_close(struct qrt_source *source)
{
	if (source && source->ops->close)
		source->ops->close(source);
	free(source);
}

enum qrt_status qrt_source_set_shape(struct qrt_source *source, enum qrt_dtype dtype, size_t rank,
				     const int64_t *shape)
{
	enum qrt_status status = qrt_dtype_expect_real(dtype, "the array");
	size_t rows = 0;

	if (!status)
		status = qrt_encoder_find_rows(&source->encoder, "the array", rank, shape, &rows,
					       &source->width);
	if (status)
		return status;
	if (!rows)
		return qrt_fail(QRT_ERR_FORMAT, "it is empty: the array has shape %s",
				qrt_shape_text(rank, shape));
	source->rows = rows;
	return qrt_encoder_check_width(&source->encoder, 0, source->width);
}

enum qrt_status qrt_source_view_rows(const struct qrt_tensor *base, int64_t offset, size_t count,
				     size_t rank, const int64_t *shape, const int64_t *strides,
				     struct qrt_tensor **rows)
{
	int64_t sizes[QRT_MAX_RANK] = { count };
	struct qrt_tensor *samples;
	enum qrt_status status;

	for (size_t i = 1; i < rank; i++)
		sizes[i] = shape[i];
	status = qrt_tensor_view(base, offset, rank, sizes, strides, &samples);
	if (status)
		return status;
	status = qrt_flatten_samples(samples, rows);
	qrt_tensor_release(samples);
	return status;
}
