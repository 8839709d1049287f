// SPDX-License-Identifier: MIT
/* Rows of a TensorFlow TensorProto. */
#include <inttypes.h>

#include "core/error.h"
#include "io/npy_header.h"
#include "io/protobuf.h"
#include "io/source.h"

enum {
	TENSOR_DTYPE = 1,
	TENSOR_SHAPE = 2,
	TENSOR_CONTENT = 4,
	TENSOR_FLOATS,
	TENSOR_DOUBLES
};
enum {
	SHAPE_DIM = 2,
	DIM_SIZE = 1
};
enum {
	DT_FLOAT = 1,
	DT_DOUBLE = 2
};

struct pb_source {
	struct qrt_source source;
	struct qrt_input input;
	struct qrt_mirror file;
	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	enum qrt_dtype dtype;
	/* The values that are not yet read: a run of them, and then those in the rest of the file. */
	struct qrt_pb_bytes run, rest;
};

static enum qrt_status damaged(const struct pb_source *s, const uint8_t *at)
{
	return qrt_fail(QRT_ERR_FORMAT, "it is truncated or no TensorProto: bad field at byte %td",
			at - s->file.start);
}

static bool find(struct pb_source *s, struct qrt_pb_bytes *rest, uint64_t number,
		 struct qrt_pb_field *f)
{
	while (qrt_pb_fetch_field(&s->file, rest, f))
		if (f->number == number)
			return true;
	return false;
}

static enum qrt_status read_shape(struct pb_source *s, struct qrt_pb_bytes rest)
{
	static const enum qrt_pb_form dim_schema[QRT_PB_MAX_FIELDS] = { [DIM_SIZE] =
										QRT_PB_NUMBER };
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = { [SHAPE_DIM] = QRT_PB_ITEMS };
	struct qrt_pb_message message;
	const uint8_t *bad = qrt_pb_scan(&s->file, rest, schema, &message);
	struct qrt_pb_field f;

	while (!bad && find(s, &rest, SHAPE_DIM, &f)) {
		if (s->rank == QRT_MAX_RANK)
			return damaged(s, f.payload.at);
		bad = qrt_pb_scan(&s->file, f.payload, dim_schema, &message);
		s->shape[s->rank++] = (int64_t)message.last[DIM_SIZE].value;
	}
	return bad ? damaged(s, bad) : QRT_OK;
}

static enum qrt_status check_size(const struct pb_source *s, size_t present)
{
	size_t needed = qrt_dtype_get_size(s->dtype);

	for (size_t i = 0; i < s->rank; i++)
		if (s->shape[i] < 0 || __builtin_mul_overflow(needed, s->shape[i], &needed))
			return qrt_fail(QRT_ERR_FORMAT, "its shape %s fits no file",
					qrt_shape_text(s->rank, s->shape));
	if (needed != present)
		return qrt_fail(QRT_ERR_FORMAT, "%s %s takes %zu bytes, but it holds %zu",
				qrt_dtype_get_name(s->dtype), qrt_shape_text(s->rank, s->shape),
				needed, present);
	return QRT_OK;
}

/* Copies the next @size bytes of values to @dst, unless that is NULL. */
static enum qrt_status take_values(struct pb_source *s, char *dst, size_t size)
{
	uint64_t wanted = s->dtype == QRT_FLOAT64 ? TENSOR_DOUBLES : TENSOR_FLOATS;
	enum qrt_status status = QRT_OK;

	for (size_t done = 0; done < size && !status;) {
		size_t count = MIN(size - done, qrt_pb_length(s->run));
		struct qrt_pb_field f;

		if (!count) {
			if (!find(s, &s->rest, wanted, &f))
				return damaged(s, s->rest.at);
			s->run = f.payload;
			continue;
		}
		if (dst)
			status = qrt_mirror_copy(&s->file, s->run.at, dst + done, count);
		s->run.at += count;
		done += count;
	}
	if (dst && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		qrt_npy_swap(dst, size, s->dtype);
	return status;
}

static enum qrt_status pb_next(struct qrt_source *source, size_t count, struct qrt_tensor **rows)
{
	struct pb_source *s = (struct pb_source *)source;
	enum qrt_status status = QRT_OK;

	source->position += count;
	if (rows)
		status = qrt_tensor_create(s->dtype, 2, (int64_t[]){ count, source->width }, rows);
	if (status)
		return status;
	status = take_values(s, rows ? (*rows)->data : NULL,
			     count * source->width * qrt_dtype_get_size(s->dtype));
	return qrt_mirror_check(&s->file, status);
}

static void pb_close(struct qrt_source *source)
{
	struct pb_source *s = (struct pb_source *)source;

	qrt_mirror_close(&s->file);
	qrt_input_close(&s->input);
}

static enum qrt_status describe(struct pb_source *s)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[TENSOR_DTYPE] = QRT_PB_NUMBER,	   [TENSOR_SHAPE] = QRT_PB_ITEMS,
		[TENSOR_CONTENT] = QRT_PB_ITEMS,   [TENSOR_FLOATS] = QRT_PB_FLOATS,
		[TENSOR_DOUBLES] = QRT_PB_DOUBLES,
	};
	struct qrt_pb_bytes all = { s->file.start, s->file.end };
	struct qrt_pb_message m;
	const uint8_t *bad = qrt_pb_scan(&s->file, all, schema, &m);
	uint64_t dtype = m.last[TENSOR_DTYPE].value;
	enum qrt_status status = QRT_OK;
	size_t repeated;
	struct qrt_pb_field f;

	if (bad)
		return damaged(s, bad);
	/* Protobuf merges the parts of a message that is given more than once. */
	for (size_t i = 0; i < m.count[TENSOR_SHAPE] && find(s, &all, TENSOR_SHAPE, &f); i++) {
		status = read_shape(s, f.payload);
		if (status)
			return status;
	}
	if (dtype != DT_FLOAT && dtype != DT_DOUBLE)
		return qrt_fail(QRT_ERR_FORMAT,
				"its TensorProto has dtype %" PRIu64
				"; only 1 (float) and 2 (double) are read",
				dtype);
	s->dtype = dtype == DT_FLOAT ? QRT_FLOAT32 : QRT_FLOAT64;
	repeated = dtype == DT_FLOAT ? m.count[TENSOR_FLOATS] * 4 : m.count[TENSOR_DOUBLES] * 8;
	s->run = m.last[TENSOR_CONTENT].payload;
	s->rest = m.all;
	status = check_size(s, qrt_pb_length(s->run) ?: repeated);
	return status ? status : qrt_source_set_shape(&s->source, s->dtype, s->rank, s->shape);
}

enum qrt_status qrt_source_open_pb(const struct qrt_encoder *encoder, struct qrt_input *file,
				   struct qrt_source **source)
{
	static const struct qrt_source_kind ops = { pb_next, pb_close };
	enum qrt_status status = qrt_source_new(sizeof(struct pb_source), &ops, encoder, source);
	struct pb_source *s = (struct pb_source *)*source;

	if (status) {
		qrt_input_close(file);
		return status;
	}
	s->input = *file;
	if (!file->size)
		return qrt_fail(QRT_ERR_FORMAT, "the file is empty");
	status = qrt_mirror_open(&s->file, &s->input);
	s->file.forgets = true;
	return status ?: qrt_mirror_check(&s->file, describe(s));
}
