// SPDX-License-Identifier: MIT
#include "io/protobuf.h"

#include <endian.h>
#include <string.h>

#include "core/util.h"

/* A tag, and a value or a length. */
#define MAX_HEAD 20

bool qrt_pb_take_varint(struct qrt_pb_bytes *b, uint64_t *value)
{
	*value = 0;
	for (unsigned int shift = 0; shift < 64 && qrt_pb_length(*b); shift += 7) {
		uint8_t byte = *b->at++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

bool qrt_pb_take_field(struct qrt_pb_bytes *b, struct qrt_pb_field *f)
{
	uint64_t tag, size;

	if (!qrt_pb_take_varint(b, &tag) || tag < 8)
		return false;
	*f = (struct qrt_pb_field){ .number = tag >> 3, .wire = tag & 7, .payload.at = b->at };
	if (f->wire == QRT_PB_VARINT) {
		bool whole = qrt_pb_take_varint(b, &f->value);

		f->payload.end = b->at;
		return whole;
	}
	if (f->wire == QRT_PB_32 || f->wire == QRT_PB_64)
		size = f->wire == QRT_PB_32 ? 4 : 8;
	else if (f->wire != QRT_PB_BYTES || !qrt_pb_take_varint(b, &size))
		return false;
	if (size > qrt_pb_length(*b))
		return false;
	f->payload = (struct qrt_pb_bytes){ b->at, b->at + size };
	b->at += size;
	return true;
}

bool qrt_pb_fetch_field(struct qrt_mirror *file, struct qrt_pb_bytes *b, struct qrt_pb_field *f)
{
	qrt_mirror_fetch(file, b->at, MIN(qrt_pb_length(*b), MAX_HEAD));
	return qrt_pb_take_field(b, f);
}

bool qrt_pb_find(struct qrt_pb_bytes *b, uint64_t number, struct qrt_pb_field *f)
{
	while (qrt_pb_take_field(b, f))
		if (f->number == number)
			return true;
	return false;
}

/* Adds the values in @f to *@count. Gives false if it does not have the @form. */
static bool count_values(const struct qrt_pb_field *f, enum qrt_pb_form form, size_t *count)
{
	size_t size = form == QRT_PB_FLOATS ? 4 : 8;
	struct qrt_pb_bytes rest = f->payload;
	bool packed = f->wire == QRT_PB_BYTES;
	uint64_t value;

	switch (form) {
	case QRT_PB_NUMBER:
		*count = 1;
		return f->wire == QRT_PB_VARINT;
	case QRT_PB_ITEM:
	case QRT_PB_ITEMS:
		++*count;
		return packed && (*count == 1 || form == QRT_PB_ITEMS);
	case QRT_PB_NUMBERS:
		for (; qrt_pb_length(rest); ++*count)
			if (!qrt_pb_take_varint(&rest, &value))
				return false;
		return packed || f->wire == QRT_PB_VARINT;
	case QRT_PB_FLOATS:
	case QRT_PB_DOUBLES:
		*count += qrt_pb_length(rest) / size;
		return packed ? !(qrt_pb_length(rest) % size) :
				f->wire == (size == 4 ? QRT_PB_32 : QRT_PB_64);
	default:
		return true;
	}
}

const uint8_t *qrt_pb_scan(struct qrt_mirror *file, struct qrt_pb_bytes bytes,
			   const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS],
			   struct qrt_pb_message *message)
{
	*message = (struct qrt_pb_message){ .all = bytes };
	while (qrt_pb_length(bytes)) {
		const uint8_t *start = bytes.at;
		struct qrt_pb_field f;

		if (!qrt_pb_fetch_field(file, &bytes, &f))
			return start;
		if (f.number >= QRT_PB_MAX_FIELDS)
			continue;
		if (schema[f.number] == QRT_PB_NUMBERS)
			qrt_mirror_fetch(file, f.payload.at, qrt_pb_length(f.payload));
		if (!count_values(&f, schema[f.number], &message->count[f.number]))
			return start;
		message->last[f.number] = f;
	}
	return NULL;
}

void qrt_pb_get_numbers(const struct qrt_pb_message *message, uint64_t number, void *values,
			size_t size, size_t count)
{
	size_t low = htole16(1) == 1 ? 0 : sizeof(uint64_t) - size;
	struct qrt_pb_bytes rest = message->all;
	struct qrt_pb_field f;
	size_t done = 0;
	uint64_t value;

	while (done < count && qrt_pb_find(&rest, number, &f))
		while (done < count && qrt_pb_take_varint(&f.payload, &value))
			memcpy((char *)values + done++ * size, (char *)&value + low, size);
}
