// SPDX-License-Identifier: MIT
/*
 * Rows of a TensorFlow TensorProto. A protobuf library would copy the whole tensor into memory;
 * this reads the few fields that matter where they lie in the mapped file.
 */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "io/npy_header.h"
#include "io/source.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64 = 1,
	WIRE_BYTES = 2,
	WIRE_32 = 5
};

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

struct bytes {
	const uint8_t *at, *end;
};

struct field {
	uint64_t number;
	enum wire_type wire;
	uint64_t value; /* of a varint */
	struct bytes payload; /* of any other */
};

struct pb_source {
	struct qrt_source source;
	struct qrt_input file;
	uint64_t tf_dtype;
	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	struct bytes content; /* the last raw field */
	size_t repeated[2]; /* bytes of floats, and of doubles */
	enum qrt_dtype dtype;
	/* The values that are not yet read: a run of them, and then those in the rest of the file. */
	struct bytes run, rest;
};

static size_t length(struct bytes b)
{
	return b.end - b.at;
}

static bool take_varint(struct bytes *b, uint64_t *value)
{
	*value = 0;
	for (unsigned int shift = 0; shift < 64 && length(*b); shift += 7) {
		uint8_t byte = *b->at++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static enum qrt_status damaged(const struct pb_source *s, const uint8_t *at)
{
	return qrt_fail(QRT_ERR_FORMAT, "it is truncated or no TensorProto: bad field at byte %td",
			at - (const uint8_t *)s->file.data);
}

static enum qrt_status take_field(const struct pb_source *s, struct bytes *b, struct field *f)
{
	const uint8_t *start = b->at;
	uint64_t tag, size;

	if (!take_varint(b, &tag) || tag < 8)
		return damaged(s, start);
	*f = (struct field){ .number = tag >> 3, .wire = tag & 7 };
	if (f->wire == WIRE_VARINT)
		return take_varint(b, &f->value) ? QRT_OK : damaged(s, start);
	if (f->wire == WIRE_32 || f->wire == WIRE_64)
		size = f->wire == WIRE_32 ? 4 : 8;
	else if (f->wire != WIRE_BYTES || !take_varint(b, &size))
		return damaged(s, start);
	if (size > length(*b))
		return damaged(s, start);
	f->payload = (struct bytes){ b->at, b->at + size };
	b->at += size;
	return QRT_OK;
}

/* Gives each field of @message to @visit, which says whether it has the right form. */
static enum qrt_status parse(struct pb_source *s, struct bytes message,
			     bool (*visit)(struct pb_source *s, const struct field *f))
{
	while (length(message)) {
		const uint8_t *start = message.at;
		struct field f;

		if (take_field(s, &message, &f))
			return QRT_ERR_FORMAT;
		qrt_input_touch(&s->file, message.at - start);
		if (!visit(s, &f))
			return damaged(s, start);
	}
	return QRT_OK;
}

static bool visit_dim(struct pb_source *s, const struct field *f)
{
	if (f->number != DIM_SIZE)
		return true;
	s->shape[s->rank - 1] = (int64_t)f->value;
	return f->wire == WIRE_VARINT;
}

static bool visit_shape(struct pb_source *s, const struct field *f)
{
	if (f->number != SHAPE_DIM)
		return true;
	if (f->wire != WIRE_BYTES || s->rank == QRT_MAX_RANK)
		return false;
	s->rank++;
	return !parse(s, f->payload, visit_dim);
}

static bool visit_tensor(struct pb_source *s, const struct field *f)
{
	switch (f->number) {
	case TENSOR_DTYPE:
		s->tf_dtype = f->value;
		return f->wire == WIRE_VARINT;
	case TENSOR_SHAPE:
		return f->wire == WIRE_BYTES && !parse(s, f->payload, visit_shape);
	case TENSOR_CONTENT:
		s->content = f->payload;
		return f->wire == WIRE_BYTES;
	case TENSOR_FLOATS:
		s->repeated[0] += length(f->payload);
		return f->wire == WIRE_32 || (f->wire == WIRE_BYTES && !(length(f->payload) % 4));
	case TENSOR_DOUBLES:
		s->repeated[1] += length(f->payload);
		return f->wire == WIRE_64 || (f->wire == WIRE_BYTES && !(length(f->payload) % 8));
	default:
		return true;
	}
}

static enum qrt_status check_size(const struct pb_source *s)
{
	size_t present = length(s->content) ?: s->repeated[s->dtype == QRT_FLOAT64];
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

	qrt_input_touch(&s->file, size);
	for (size_t done = 0; done < size;) {
		size_t count = MIN(size - done, length(s->run));
		struct field f;

		if (!count) {
			if (take_field(s, &s->rest, &f))
				return QRT_ERR_FORMAT;
			if (f.number == wanted)
				s->run = f.payload;
			continue;
		}
		if (dst)
			memcpy(dst + done, s->run.at, count);
		s->run.at += count;
		done += count;
	}
	if (dst && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		qrt_npy_swap(dst, size, s->dtype);
	return QRT_OK;
}

static enum qrt_status pb_next(struct qrt_source *source, size_t count, struct qrt_tensor **rows)
{
	struct pb_source *s = (struct pb_source *)source;
	enum qrt_status status = qrt_input_check(&s->file);

	source->position += count;
	if (!status && rows)
		status = qrt_tensor_create(s->dtype, 2, (int64_t[]){ count, source->width }, rows);
	if (status)
		return status;
	return take_values(s, rows ? (*rows)->data : NULL,
			   count * source->width * qrt_dtype_get_size(s->dtype));
}

static void pb_close(struct qrt_source *source)
{
	qrt_input_close(&((struct pb_source *)source)->file);
}

static enum qrt_status describe(struct pb_source *s)
{
	struct bytes all = { s->file.data, (const uint8_t *)s->file.data + s->file.size };
	enum qrt_status status = parse(s, all, visit_tensor);

	if (status)
		return status;
	if (s->tf_dtype != DT_FLOAT && s->tf_dtype != DT_DOUBLE)
		return qrt_fail(QRT_ERR_FORMAT,
				"its TensorProto has dtype %" PRIu64
				"; only 1 (float) and 2 (double) are read",
				s->tf_dtype);
	s->dtype = s->tf_dtype == DT_FLOAT ? QRT_FLOAT32 : QRT_FLOAT64;
	if (length(s->content))
		s->run = s->content;
	else
		s->rest = all;
	status = check_size(s);
	return status ? status : qrt_source_set_shape(&s->source, s->dtype, s->rank, s->shape);
}

enum qrt_status qrt_source_open_pb(const struct qrt_encoder *encoder, struct qrt_input *file,
				   struct qrt_source **source)
{
	static const struct qrt_source_ops ops = { pb_next, pb_close };
	enum qrt_status status = qrt_source_new(sizeof(struct pb_source), &ops, encoder, source);
	struct pb_source *s = (struct pb_source *)*source;

	if (status) {
		qrt_input_close(file);
		return status;
	}
	s->file = *file;
	return file->size ? describe(s) : qrt_fail(QRT_ERR_FORMAT, "the file is empty");
}
