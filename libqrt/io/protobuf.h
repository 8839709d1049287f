/* SPDX-License-Identifier: MIT */
/*
 * The wire format of Protocol Buffers, read where it lies. A protobuf library would copy every
 * tensor, and follow nested messages as deep as a file goes; here the caller opens each one.
 */
#ifndef QRT_IO_PROTOBUF_H
#define QRT_IO_PROTOBUF_H

#include "io/mirror.h"

#include <stdint.h>

enum qrt_pb_wire {
	QRT_PB_VARINT = 0,
	QRT_PB_64 = 1,
	QRT_PB_BYTES = 2,
	QRT_PB_32 = 5
};

struct qrt_pb_bytes {
	const uint8_t *at, *end;
};

struct qrt_pb_field {
	uint64_t number;
	enum qrt_pb_wire wire;
	uint64_t value; /* of a varint */
	struct qrt_pb_bytes payload; /* what follows the tag, and the length if there is one */
};

static inline size_t qrt_pb_length(struct qrt_pb_bytes b)
{
	return b.end - b.at;
}

/* Each takes one item off the front of @b, or gives false if that is cut short or malformed. */
bool qrt_pb_take_varint(struct qrt_pb_bytes *b, uint64_t *value);
bool qrt_pb_take_field(struct qrt_pb_bytes *b, struct qrt_pb_field *f);

/* qrt_pb_take_field(), for bytes that may not have been fetched. It leaves the payload alone. */
bool qrt_pb_fetch_field(struct qrt_mirror *file, struct qrt_pb_bytes *b, struct qrt_pb_field *f);

/* Takes fields until it has taken one with this @number. */
bool qrt_pb_find(struct qrt_pb_bytes *b, uint64_t number, struct qrt_pb_field *f);

#define QRT_PB_MAX_FIELDS 21

/* What a schema says of a field. */
enum qrt_pb_form {
	QRT_PB_UNUSED,
	QRT_PB_NUMBER,
	QRT_PB_ITEM, /* one string or message */
	QRT_PB_ITEMS,
	QRT_PB_NUMBERS, /* this and the next two may be packed or not */
	QRT_PB_FLOATS,
	QRT_PB_DOUBLES,
};

/* The arrays are indexed by field number. An absent field reads as zero, or as empty. */
struct qrt_pb_message {
	struct qrt_pb_bytes all;
	struct qrt_pb_field last[QRT_PB_MAX_FIELDS];
	size_t count[QRT_PB_MAX_FIELDS]; /* of values, however they are packed */
};

/*
 * Checks the fields of a message in @file against @schema, and counts them. It does not look into
 * nested messages. Gives NULL, or the first field that is wrong. It fetches each field's head, and
 * all varints, so the functions that take no file can go over the message afterwards.
 */
const uint8_t *qrt_pb_scan(struct qrt_mirror *file, struct qrt_pb_bytes bytes,
			   const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS],
			   struct qrt_pb_message *message);

/* Copies the first @count values of a field of numbers, each cut to @size bytes. */
void qrt_pb_get_numbers(const struct qrt_pb_message *message, uint64_t number, void *values,
			size_t size, size_t count);

#endif /* QRT_IO_PROTOBUF_H */
