// SPDX-License-Identifier: MIT
/* The header is a Python dict, such as {'descr': '<f4', 'fortran_order': False, 'shape': (3,), }. */
#include "io/npy_header.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/tensor.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE 6
#define DATA_ALIGNMENT 64
#define NATIVE_ORDER (le16toh(1) == 1 ? '<' : '>')

/* numpy writes the code. Other writers use one of its letters, or the type's name. */
static const struct {
	const char *code, *letters;
	enum qrt_dtype dtype;
} codes[] = {
	{ "b1", "?", QRT_BOOL },      { "i1", "b", QRT_INT8 },	      { "i2", "h", QRT_INT16 },
	{ "i4", "i", QRT_INT32 },     { "i8", "lq", QRT_INT64 },      { "u1", "B", QRT_UINT8 },
	{ "u2", "H", QRT_UINT16 },    { "u4", "I", QRT_UINT32 },      { "u8", "LQ", QRT_UINT64 },
	{ "f2", "e", QRT_FLOAT16 },   { "f4", "f", QRT_FLOAT32 },     { "f8", "d", QRT_FLOAT64 },
	{ "c8", "F", QRT_COMPLEX64 }, { "c16", "D", QRT_COMPLEX128 },
};

struct cursor {
	const char *file, *at, *end;
};

static enum qrt_status lacks(const struct cursor *c, const char *what)
{
	return qrt_fail(QRT_ERR_FORMAT, "damaged .npy header: expected %s at byte %td", what,
			c->at - c->file);
}

/* Skips white space, and then @word if it comes next. */
static bool accept(struct cursor *c, const char *word)
{
	size_t length = strlen(word);

	while (c->at < c->end && *c->at && strchr(" \t\r\n", *c->at))
		c->at++;
	if ((size_t)(c->end - c->at) < length || memcmp(c->at, word, length))
		return false;
	c->at += length;
	return true;
}

static bool accept_string(struct cursor *c, char *text, size_t size)
{
	const char *close;

	if (!accept(c, "'") && !accept(c, "\""))
		return false;
	close = memchr(c->at, c->at[-1], c->end - c->at);
	if (!close || (size_t)(close - c->at) >= size || memchr(c->at, 0, close - c->at))
		return false;
	memcpy(text, c->at, close - c->at);
	text[close - c->at] = 0;
	c->at = close + 1;
	return true;
}

static enum qrt_status parse_descr(struct cursor *c, struct qrt_npy_header *h)
{
	const char *code;
	char text[32];

	if (accept(c, "["))
		return qrt_fail(QRT_ERR_FORMAT,
				"it holds records; save one field as a plain array");
	if (!accept_string(c, text, sizeof(text)))
		return lacks(c, "a data type");

	code = text + (text[0] && strchr("<>|=", text[0]));
	h->swapped = (text[0] == '<' || text[0] == '>') && text[0] != NATIVE_ORDER;
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		if (!strcmp(code, codes[i].code) ||
		    !strcmp(text, qrt_dtype_get_name(codes[i].dtype)) ||
		    (strlen(code) == 1 && strchr(codes[i].letters, code[0]))) {
			h->dtype = codes[i].dtype;
			return QRT_OK;
		}
	}
	if (code[0] == 'V' || !strcmp(code, "f1"))
		return qrt_fail(
			QRT_ERR_FORMAT,
			"its data type '%s' does not say what the bytes mean, which happens to bfloat16 and float8; save it as float32",
			text);
	return qrt_fail(
		QRT_ERR_FORMAT,
		"its data type is '%s'; only booleans and numbers of up to 64 bits are read", text);
}

static enum qrt_status parse_order(struct cursor *c, struct qrt_npy_header *h)
{
	h->fortran_order = accept(c, "True");
	return h->fortran_order || accept(c, "False") ? QRT_OK : lacks(c, "True or False");
}

static bool accept_size(struct cursor *c, int64_t *size)
{
	const char *start = c->at;

	for (*size = 0; c->at < c->end && *c->at >= '0' && *c->at <= '9'; c->at++)
		if (__builtin_mul_overflow(*size, 10, size) ||
		    __builtin_add_overflow(*size, *c->at - '0', size))
			return false;
	if (c->at == start)
		return false;
	accept(c, "L"); /* Python 2's long */
	return true;
}

static enum qrt_status parse_shape(struct cursor *c, struct qrt_npy_header *h)
{
	if (!accept(c, "("))
		return lacks(c, "a shape");
	for (h->rank = 0; !accept(c, ")");) {
		if (h->rank == QRT_MAX_RANK)
			return qrt_fail(QRT_ERR_LIMIT, "it has more than %d axes", QRT_MAX_RANK);
		if (!accept_size(c, &h->shape[h->rank++]))
			return lacks(c, "a size");
		if (!accept(c, ","))
			return accept(c, ")") ? QRT_OK : lacks(c, "',' or ')'");
	}
	return QRT_OK;
}

static enum qrt_status parse_dict(struct cursor *c, struct qrt_npy_header *h)
{
	static const struct {
		const char *name;
		enum qrt_status (*parse)(struct cursor *c, struct qrt_npy_header *h);
	} keys[] = {
		{ "descr", parse_descr },
		{ "fortran_order", parse_order },
		{ "shape", parse_shape },
	};
	unsigned int seen = 0;

	if (!accept(c, "{"))
		return lacks(c, "'{'");
	for (size_t entry = 0; entry < ARRAY_SIZE(keys); entry++) {
		enum qrt_status status;
		char name[16] = "";
		size_t i = 0;

		if (!entry || accept(c, ","))
			accept_string(c, name, sizeof(name));
		while (i < ARRAY_SIZE(keys) && strcmp(name, keys[i].name))
			i++;
		if (i == ARRAY_SIZE(keys) || (seen & 1u << i) || !accept(c, ":"))
			return lacks(c, "descr, fortran_order and shape, once each,");
		seen |= 1u << i;
		status = keys[i].parse(c, h);
		if (status)
			return status;
	}
	accept(c, ",");
	if (!accept(c, "}") || !accept(c, "") || c->at != c->end)
		return lacks(c, "the end");
	return QRT_OK;
}

static enum qrt_status check_data(struct qrt_npy_header *h, size_t present)
{
	bool overflow = false;

	h->data_size = qrt_dtype_get_size(h->dtype);
	for (size_t i = 0; i < h->rank; i++)
		overflow |= __builtin_mul_overflow(h->data_size, h->shape[i], &h->data_size);
	if (overflow)
		return qrt_fail(QRT_ERR_FORMAT, "its shape %s is too large for any file",
				qrt_shape_text(h->rank, h->shape));
	if (h->data_size != present)
		return qrt_fail(QRT_ERR_FORMAT, "%s: %s %s takes %zu bytes, but it holds %zu",
				h->data_size > present ? "truncated" : "more than one array",
				qrt_dtype_get_name(h->dtype), qrt_shape_text(h->rank, h->shape),
				h->data_size, present);
	return QRT_OK;
}

static enum qrt_status read_dict(const struct qrt_input *file, size_t start,
				 struct qrt_npy_header *h)
{
	char *text = malloc(h->data_offset);
	enum qrt_status status;

	if (!text)
		return qrt_fail_memory(h->data_offset);
	status = qrt_input_read(file, 0, text, h->data_offset);
	if (!status)
		status = parse_dict(&(struct cursor){ text, text + start, text + h->data_offset },
				    h);
	free(text);
	return status;
}

enum qrt_status qrt_npy_read_header(const struct qrt_input *file, struct qrt_npy_header *header)
{
	unsigned char bytes[MAGIC_SIZE + 6];
	size_t size = file->size, start, length = 0;
	enum qrt_status status = qrt_input_read(file, 0, bytes, MIN(size, sizeof(bytes)));

	if (status)
		return status;
	if (!size)
		return qrt_fail(QRT_ERR_FORMAT, "the file is empty");
	if (size >= 2 && !memcmp(bytes, "PK", 2))
		return qrt_fail(QRT_ERR_FORMAT, "it is a zip archive, such as .npz, and not .npy");
	if (memcmp(bytes, MAGIC, MIN(size, MAGIC_SIZE)))
		return qrt_fail(QRT_ERR_FORMAT, "it is not a .npy file");
	if (size > MAGIC_SIZE && (bytes[MAGIC_SIZE] < 1 || bytes[MAGIC_SIZE] > 3))
		return qrt_fail(QRT_ERR_FORMAT, "it is .npy version %u; only 1 to 3 are read",
				bytes[MAGIC_SIZE]);

	/* The version's two bytes, and then the dict's length in two or four. */
	start = MAGIC_SIZE + 2 + (size > MAGIC_SIZE && bytes[MAGIC_SIZE] > 1 ? 4 : 2);
	for (size_t i = MIN(start, size); i > MAGIC_SIZE + 2; i--)
		length = length << 8 | bytes[i - 1];
	if (size < start || length > size - start)
		return qrt_fail(QRT_ERR_FORMAT, "truncated: it ends in its header, at byte %zu",
				size);

	header->data_offset = start + length;
	status = read_dict(file, start, header);
	return status ? status : check_data(header, size - header->data_offset);
}

enum qrt_status qrt_npy_format(char text[QRT_NPY_HEADER_SIZE], enum qrt_dtype dtype, size_t rank,
			       const int64_t *shape, size_t *length)
{
	const size_t start = MAGIC_SIZE + 4;
	size_t at = start, i = 0;

	while (i < ARRAY_SIZE(codes) && codes[i].dtype != dtype)
		i++;
	if (i == ARRAY_SIZE(codes))
		return qrt_fail(QRT_ERR_DTYPE, ".npy cannot name %s; cast it to float32 first",
				qrt_dtype_get_name(dtype));

	at += sprintf(text + at, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
		      qrt_dtype_get_size(dtype) > 1 ? NATIVE_ORDER : '|', codes[i].code);
	for (i = 0; i < rank; i++)
		at += sprintf(text + at, "%s%" PRId64, i ? ", " : "", shape[i]);
	at += sprintf(text + at, "%s), }", rank == 1 ? "," : "");

	*length = roundup(at + 1, DATA_ALIGNMENT);
	memset(text + at, ' ', *length - at);
	text[*length - 1] = '\n';
	memcpy(text, MAGIC "\1\0", MAGIC_SIZE + 2);
	text[start - 2] = (char)(*length - start);
	text[start - 1] = (char)((*length - start) >> 8);
	return QRT_OK;
}

void qrt_npy_swap(void *data, size_t size, enum qrt_dtype dtype)
{
	bool is_complex = dtype == QRT_COMPLEX64 || dtype == QRT_COMPLEX128;
	size_t width = qrt_dtype_get_size(dtype) / (is_complex ? 2 : 1);

	for (char *number = data; number < (char *)data + size; number += width) {
		for (size_t i = 0; i < width / 2; i++) {
			char byte = number[i];

			number[i] = number[width - 1 - i];
			number[width - 1 - i] = byte;
		}
	}
}
