// SPDX-License-Identifier: MIT
/* Rows of an Arrow C stream, gathered into batches whatever the length of its own arrays. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/plane.h"
#include "io/arrow.h"
#include "io/source.h"
#include "kernels/cast.h"

#define PIECE 512

struct arrow_source {
	struct qrt_source source;
	struct ArrowArrayStream stream;
	struct ArrowSchema schema;
	struct qrt_column *columns;
	size_t column_count;
	enum qrt_dtype dtype; /* of the batches */
	bool reject_nulls, ended;
	struct ArrowArray array;
	int64_t used; /* rows of it */
};

/* Indices into an array's buffers count from their start: they include the array's offset. */
static bool bit_at(const void *bits, int64_t index)
{
	return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

static bool has_nulls(const struct ArrowArray *array)
{
	return array->null_count && array->n_buffers && array->buffers[0];
}

static bool is_null(const struct ArrowArray *array, int64_t index)
{
	return has_nulls(array) && !bit_at(array->buffers[0], index);
}

static enum qrt_status fail_stream(struct arrow_source *s, int error)
{
	const char *text = s->stream.get_last_error(&s->stream);

	if (!text)
		text = strerror(error);
	return qrt_fail(QRT_ERR_IO, "cannot read row %" PRIu64 ": %.*s", s->source.position,
			(int)strcspn(text, "\n"), text);
}

static enum qrt_status fail_null(const struct qrt_column *column, uint64_t row)
{
	return qrt_fail(QRT_ERR_FORMAT,
			"row %" PRIu64 " has a null in column '%s', and nulls are rejected", row,
			column->name);
}

static enum qrt_status fail_damaged(const struct qrt_column *column, uint64_t row)
{
	return qrt_fail(QRT_ERR_FORMAT, "row %" PRIu64 " lies outside the data of column '%s'", row,
			column->name);
}

/* The array that holds @column, and the index in it of the next row. */
static const struct ArrowArray *locate(const struct arrow_source *s,
				       const struct qrt_column *column, int64_t *index)
{
	const struct ArrowArray *array = &s->array;

	*index = s->used + array->offset;
	if (column->child >= 0) {
		array = array->children[column->child];
		*index += array->offset;
	}
	return array;
}

/* Copies @count numbers, with nulls as zeros. Gives how many come before the first null. */
static size_t copy_numbers(const struct arrow_source *s, char *dst, const struct qrt_column *column,
			   const struct ArrowArray *array, int64_t first, size_t count)
{
	size_t size = qrt_dtype_get_size(s->dtype), valid = count;
	const char *values;

	if (!column->dtype) {
		memset(dst, 0, count * size);
		return 0;
	}
	values = array->buffers[1];
	if (column->dtype == s->dtype)
		memcpy(dst, values + first * size, count * size);
	else if (column->dtype != QRT_BOOL)
		qrt_convert(dst, s->dtype, values + first * qrt_dtype_get_size(column->dtype),
			    column->dtype, count);
	for (size_t i = 0; column->dtype == QRT_BOOL && i < count; i++) {
		if (s->dtype == QRT_FLOAT32)
			((float *)dst)[i] = bit_at(values, first + i);
		else
			((double *)dst)[i] = bit_at(values, first + i);
	}

	for (size_t i = has_nulls(array) ? count : 0; i--;) {
		if (is_null(array, first + i)) {
			memset(dst + i * size, 0, size);
			valid = i;
		}
	}
	return valid;
}

/* Gives the list's length, and where it starts among the values. */
static int64_t find_list(const struct qrt_column *column, const struct ArrowArray *array,
			 int64_t index, int64_t *start)
{
	if (column->kind == QRT_COLUMN_FIXED_LIST) {
		*start = index * column->list_size;
		return column->list_size;
	}
	if (column->kind == QRT_COLUMN_LIST) {
		*start = ((const int32_t *)array->buffers[1])[index];
		return ((const int32_t *)array->buffers[1])[index + 1] - *start;
	}
	*start = ((const int64_t *)array->buffers[1])[index];
	return (int64_t)(((const uint64_t *)array->buffers[1])[index + 1] - *start);
}

/* @at counts from the next row. */
static enum qrt_status copy_list(const struct arrow_source *s, char *dst, size_t at)
{
	const struct qrt_column *column = s->columns;
	uint64_t row = s->source.position + at;
	size_t width = s->source.width;
	int64_t index, start, length;
	const struct ArrowArray *array = locate(s, column, &index), *values = array->children[0];

	if (is_null(array, index + at)) {
		memset(dst, 0, width * qrt_dtype_get_size(s->dtype));
		return s->reject_nulls ? fail_null(column, row) : QRT_OK;
	}
	length = find_list(column, array, index + at, &start);
	if (start < 0 || length < 0 || length > values->length - start)
		return fail_damaged(column, row);
	if (qrt_encoder_check_width(&s->source.encoder, row, length))
		return QRT_ERR_SHAPE;
	if ((size_t)length != width)
		return qrt_fail(QRT_ERR_SHAPE,
				"row %" PRIu64 " has %" PRId64
				" values in column '%s', but the rows before it have %zu",
				row, length, column->name, width);
	if (copy_numbers(s, dst, column, values, values->offset + start, width) < width &&
	    s->reject_nulls)
		return fail_null(column, row);
	return QRT_OK;
}

/* Up to a piece of rows, from @at rows after the next. */
static enum qrt_status copy_columns(const struct arrow_source *s, char *dst, size_t at,
				    size_t count)
{
	size_t size = qrt_dtype_get_size(s->dtype), first_null = count;
	const struct qrt_column *culprit = NULL;
	double piece[PIECE];

	for (size_t i = 0; i < s->column_count; i++) {
		int64_t index;
		const struct ArrowArray *array = locate(s, &s->columns[i], &index);
		size_t valid =
			copy_numbers(s, (char *)piece, &s->columns[i], array, index + at, count);

		qrt_plane_copy(qrt_plane_dense(dst + i * size, s->source.width),
			       qrt_plane_dense(piece, 1), count, 1, size);
		if (valid < first_null) {
			first_null = valid;
			culprit = &s->columns[i];
		}
	}
	if (culprit && s->reject_nulls)
		return fail_null(culprit, s->source.position + at + first_null);
	return QRT_OK;
}

/* Copies the next @count rows, which the array holds. */
static enum qrt_status copy_rows(const struct arrow_source *s, char *dst, size_t count)
{
	size_t row_size = s->source.width * qrt_dtype_get_size(s->dtype);
	bool is_list = s->columns->kind != QRT_COLUMN_NUMBER;
	enum qrt_status status = QRT_OK;

	for (size_t at = 0; at < count && !status; at += is_list ? 1 : PIECE)
		status = is_list ? copy_list(s, dst + at * row_size, at) :
				   copy_columns(s, dst + at * row_size, at, MIN(PIECE, count - at));

	/* A stream of structs, unlike one of record batches, can have nulls above its columns. */
	for (size_t at = 0; at < count && !status && has_nulls(&s->array); at++) {
		if (!is_null(&s->array, s->array.offset + s->used + at))
			continue;
		if (s->reject_nulls)
			return fail_null(s->columns, s->source.position + at);
		memset(dst + at * row_size, 0, row_size);
	}
	return status;
}

/* Lists of amplitudes are as long as the first. */
static enum qrt_status learn_width(struct arrow_source *s)
{
	int64_t index, start;
	const struct ArrowArray *array = locate(s, s->columns, &index);

	if (is_null(array, index) && s->reject_nulls)
		return fail_null(s->columns, 0);
	if (is_null(array, index))
		return qrt_fail(
			QRT_ERR_ARGUMENT,
			"row 0 is null and so has zero norm, so it has no amplitude encoding");
	s->source.width = find_list(s->columns, array, index, &start);
	return qrt_encoder_check_width(&s->source.encoder, 0, s->source.width);
}

static enum qrt_status check_array(struct arrow_source *s)
{
	for (size_t i = 0; i < s->column_count; i++) {
		const struct qrt_column *column = &s->columns[i];

		if (column->child >= s->array.n_children ||
		    (column->child >= 0 &&
		     s->array.children[column->child]->length < s->array.offset + s->array.length))
			return fail_damaged(column, s->source.position);
	}
	return s->source.width || !s->array.length ? QRT_OK : learn_width(s);
}

static void drop_array(struct arrow_source *s)
{
	if (s->array.release)
		s->array.release(&s->array);
	s->array = (struct ArrowArray){ 0 };
	s->used = 0;
}

/* Makes sure that the array has a row left, unless the stream has ended. */
static enum qrt_status refill(struct arrow_source *s)
{
	enum qrt_status status = QRT_OK;

	while (!status && !s->ended && s->used >= s->array.length) {
		int error;

		drop_array(s);
		error = s->stream.get_next(&s->stream, &s->array);
		if (error) {
			s->array.release = NULL;
			return fail_stream(s, error);
		}
		s->ended = !s->array.release;
		if (!s->ended)
			status = check_array(s);
	}
	return status;
}

/* The stream may be much shorter than a batch, so *@rows grows as they come, up to @limit. */
static enum qrt_status make_room(const struct arrow_source *s, struct qrt_tensor **rows,
				 size_t filled, size_t more, size_t limit)
{
	int64_t shape[] = { MIN(MAX(2 * filled, filled + more), limit), s->source.width };
	struct qrt_tensor *larger;
	enum qrt_status status;

	if (*rows && filled + more <= (size_t)(*rows)->shape[0])
		return QRT_OK;
	status = qrt_tensor_create(s->dtype, 2, shape, &larger);
	if (status)
		return status;
	if (*rows)
		memcpy(larger->data, (*rows)->data,
		       filled * shape[1] * qrt_dtype_get_size(s->dtype));
	qrt_tensor_release(*rows);
	*rows = larger;
	return QRT_OK;
}

static enum qrt_status arrow_next(struct qrt_source *source, size_t count, struct qrt_tensor **rows)
{
	struct arrow_source *s = (struct arrow_source *)source;
	size_t size = qrt_dtype_get_size(s->dtype), filled = 0;

	while (filled < count) {
		enum qrt_status status = refill(s);
		size_t more = MIN(count - filled, (size_t)(s->array.length - s->used));

		if (!status && s->ended)
			break;
		if (!status && rows)
			status = make_room(s, rows, filled, more, count);
		if (!status && rows)
			status = copy_rows(s, (char *)(*rows)->data + filled * source->width * size,
					   more);
		if (!status)
			status = qrt_poll_interrupt();
		if (status)
			return status;
		filled += more;
		s->used += more;
		source->position += more;
	}
	if (rows && *rows)
		(*rows)->shape[0] = filled;
	return source->position ? QRT_OK : qrt_fail(QRT_ERR_FORMAT, "it is empty: it has no rows");
}

static void arrow_close(struct qrt_source *source)
{
	struct arrow_source *s = (struct arrow_source *)source;

	drop_array(s);
	free(s->columns);
	if (s->schema.release)
		s->schema.release(&s->schema);
	s->stream.release(&s->stream);
}

static enum qrt_status read_schema(struct arrow_source *s, const char *const *names)
{
	const struct qrt_encoder *encoder = &s->source.encoder;
	int error = s->stream.get_schema(&s->stream, &s->schema);
	enum qrt_status status;

	if (error) {
		s->schema.release = NULL;
		return fail_stream(s, error);
	}
	status = qrt_arrow_choose(&s->schema, names, &s->columns, &s->column_count);
	if (status)
		return status;

	s->dtype = QRT_FLOAT32;
	for (size_t i = 0; i < s->column_count; i++)
		if (qrt_dtype_get_size(s->columns[i].dtype) > 2 &&
		    s->columns[i].dtype != QRT_FLOAT32)
			s->dtype = QRT_FLOAT64;

	if (s->columns->kind == QRT_COLUMN_NUMBER)
		s->source.width = s->column_count;
	else if (s->columns->kind == QRT_COLUMN_FIXED_LIST)
		s->source.width = s->columns->list_size;
	else if (encoder->encoding != QRT_ENCODING_AMPLITUDE)
		s->source.width = qrt_encoder_width(encoder);
	else
		return QRT_OK;
	status = qrt_encoder_check_width(encoder, 0, s->source.width);
	if (status && s->column_count > 1)
		qrt_error_set("%s; each column is a value, unless .columns chooses some",
			      qrt_error_message());
	return status;
}

enum qrt_status qrt_source_open_arrow(const struct qrt_encoder *encoder,
				      struct ArrowArrayStream *stream,
				      const struct qrt_loader_options *options,
				      struct qrt_source **source)
{
	static const struct qrt_source_kind ops = { arrow_next, arrow_close };
	enum qrt_status status = qrt_source_new(sizeof(struct arrow_source), &ops, encoder, source);
	struct arrow_source *s = (struct arrow_source *)*source;

	if (status)
		return status;
	s->stream = *stream;
	stream->release = NULL;
	s->reject_nulls = options->flags & QRT_LOADER_REJECT_NULLS;
	return read_schema(s, options->columns);
}
