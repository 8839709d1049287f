// SPDX-License-Identifier: MIT
/* ONNX's element types and tensors. Memory is taken only for values that the file really holds. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/config.h"
#include "graph/onnx.h"
#include "io/npy_header.h"

enum {
	TENSOR_SHAPE = 1,
	TENSOR_TYPE = 2,
	TENSOR_FLOATS = 4,
	TENSOR_INT32S = 5,
	TENSOR_INT64S = 7,
	TENSOR_NAME = 8,
	TENSOR_RAW = 9,
	TENSOR_DOUBLES = 10,
	TENSOR_UINT64S = 11,
	TENSOR_EXTERNAL = 13,
	TENSOR_IS_EXTERNAL = 14,
	ENTRY_KEY = 1,
	ENTRY_VALUE = 2,
};

static const struct type {
	const char *name; /* set if an input, an output or a cast cannot have this type */
	enum qrt_dtype dtype;
	uint8_t field; /* that holds the values, unless they are raw */
	bool four_bits; /* two values to a byte, the first in its low half */
} types[] = {
	[1] = { .dtype = QRT_FLOAT32, .field = TENSOR_FLOATS },
	[2] = { .dtype = QRT_UINT8, .field = TENSOR_INT32S },
	[3] = { .dtype = QRT_INT8, .field = TENSOR_INT32S },
	[4] = { .dtype = QRT_UINT16, .field = TENSOR_INT32S },
	[5] = { .dtype = QRT_INT16, .field = TENSOR_INT32S },
	[6] = { .dtype = QRT_INT32, .field = TENSOR_INT32S },
	[7] = { .dtype = QRT_INT64, .field = TENSOR_INT64S },
	[8] = { .name = "string" },
	[9] = { .dtype = QRT_BOOL, .field = TENSOR_INT32S },
	[10] = { .dtype = QRT_FLOAT16, .field = TENSOR_INT32S },
	[11] = { .dtype = QRT_FLOAT64, .field = TENSOR_DOUBLES },
	[12] = { .dtype = QRT_UINT32, .field = TENSOR_UINT64S },
	[13] = { .dtype = QRT_UINT64, .field = TENSOR_UINT64S },
	[14] = { .name = "complex64" },
	[15] = { .name = "complex128" },
	[16] = { .dtype = QRT_BFLOAT16, .field = TENSOR_INT32S },
	[17] = { .dtype = QRT_FLOAT8_E4M3FN, .field = TENSOR_INT32S },
	[18] = { .name = "float8e4m3fnuz" },
	[19] = { .dtype = QRT_FLOAT8_E5M2, .field = TENSOR_INT32S },
	[20] = { .name = "float8e5m2fnuz" },
	[21] = { "uint4", QRT_UINT8, TENSOR_INT32S, true },
	[22] = { "int4", QRT_INT8, TENSOR_INT32S, true },
	[23] = { NULL, QRT_FLOAT4_E2M1FN, TENSOR_INT32S, true },
	[24] = { .dtype = QRT_FLOAT8_E8M0FNU, .field = TENSOR_INT32S },
	[25] = { .name = "uint2" },
	[26] = { .name = "int2" },
};

static const struct type *find_type(uint64_t number)
{
	return &types[number < ARRAY_SIZE(types) ? number : 0];
}

enum qrt_dtype qrt_onnx_dtype(int64_t number)
{
	return find_type(number)->name ? 0 : find_type(number)->dtype;
}

enum qrt_status qrt_onnx_check_type(int64_t number)
{
	const char *name = find_type(number)->name;

	if (name)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "the type %s is not supported", name);
	if (!qrt_onnx_dtype(number))
		return qrt_fail(QRT_ERR_UNSUPPORTED, "the type number %" PRId64 " is not supported",
				number);
	return QRT_OK;
}

static void to_host_order(void *data, size_t size, enum qrt_dtype dtype)
{
	if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		qrt_npy_swap(data, size, dtype);
}

enum qrt_status qrt_onnx_copy(struct qrt_onnx *r, const struct qrt_pb_message *m, int field,
			      void *data, size_t size, enum qrt_dtype dtype)
{
	struct qrt_pb_bytes rest = m->all;
	enum qrt_status status = QRT_OK;
	struct qrt_pb_field f = { 0 };

	for (size_t done = 0, count; done < size && !status; done += count) {
		if (!qrt_pb_length(f.payload) && !qrt_pb_find(&rest, field, &f))
			break;
		count = MIN(MIN(size - done, QRT_ONNX_CHUNK), qrt_pb_length(f.payload));
		status = qrt_mirror_copy(&r->file, f.payload.at, (char *)data + done, count) ?:
				 qrt_poll_interrupt();
		f.payload.at += count;
	}
	to_host_order(data, size, dtype);
	return status;
}

enum qrt_status qrt_onnx_read_stored(struct qrt_store *store, struct qrt_stored from, void *data,
				     size_t size)
{
	struct qrt_onnx *r = container_of(store, struct qrt_onnx, store);
	enum qrt_status status = from.file ? qrt_onnx_open_data(r, from.file) : QRT_OK;

	for (size_t done = 0; done < size && !status; done += QRT_ONNX_CHUNK) {
		status = qrt_input_read(from.file ? &r->data.input : &r->input, from.offset + done,
					(char *)data + done, MIN(size - done, QRT_ONNX_CHUNK));
		if (status && from.file)
			qrt_error_set("its external data '%s': %s", from.file, qrt_error_message());
		status = status ?: qrt_poll_interrupt();
	}
	to_host_order(data, size, from.dtype);
	return status;
}

static enum qrt_status parse_size(const char *key, const char *text, uint64_t *size)
{
	char *end;

	errno = 0;
	*size = strtoull(text, &end, 10);
	if (errno || *end || *text < '0' || *text > '9')
		return qrt_fail(QRT_ERR_FORMAT, "its external data has the %s '%s'", key, text);
	return QRT_OK;
}

/* Opens the tensor's file, and gives where its values start. *@size is how many bytes they need. */
static enum qrt_status find_external(struct qrt_onnx *r, const struct qrt_pb_message *tensor,
				     uint64_t *offset, uint64_t *size)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[ENTRY_KEY] = QRT_PB_ITEM,
		[ENTRY_VALUE] = QRT_PB_ITEM,
	};
	struct qrt_pb_bytes rest = tensor->all;
	const char *location = "", *key, *text;
	enum qrt_status status = QRT_OK;
	struct qrt_pb_message m;
	struct qrt_pb_field f;

	while (!status && qrt_pb_find(&rest, TENSOR_EXTERNAL, &f)) {
		status = qrt_onnx_open(r, f.payload, schema, &m)		   ?:
				 qrt_onnx_text(r, m.last[ENTRY_KEY].payload, &key) ?:
				 qrt_onnx_text(r, m.last[ENTRY_VALUE].payload, &text);
		if (status)
			return status;
		if (!strcmp(key, "location"))
			location = text;
		else if (!strcmp(key, "offset"))
			status = parse_size(key, text, offset);
		else if (!strcmp(key, "length"))
			status = parse_size(key, text, size);
	}
	status = status ?: qrt_onnx_open_data(r, location);
	if (!status && (*offset > r->data.input.size || *size > r->data.input.size - *offset))
		return qrt_fail(QRT_ERR_FORMAT,
				"it needs %" PRIu64 " bytes from byte %" PRIu64
				" of '%s', which is cut short at %" PRIu64,
				*size, *offset, location, r->data.input.size);
	return status;
}

/* Gives each 4-bit value a byte. It works from the end, so that it needs no second buffer. */
static void unpack(uint8_t *data, size_t count, bool is_signed)
{
	while (count--) {
		int bits = data[count / 2] >> (count % 2 * 4) & 15;

		data[count] = is_signed ? (bits ^ 8) - 8 : bits;
	}
}

static enum qrt_status read_values(struct qrt_onnx *r, const struct qrt_pb_message *m, int value,
				   const struct type *type, const struct qrt_tensor *layout)
{
	size_t count = qrt_tensor_get_count(layout), width = qrt_dtype_get_size(type->dtype);
	uint64_t size = type->four_bits ? howmany(count, 2) : count * width;
	int field = m->count[TENSOR_RAW] ? TENSOR_RAW : type->field;
	bool external = m->last[TENSOR_IS_EXTERNAL].value;
	enum qrt_status status = QRT_OK;
	bool as_bytes = field == TENSOR_RAW || field == TENSOR_FLOATS || field == TENSOR_DOUBLES;
	struct qrt_stored from = { .dtype = type->dtype };
	uint64_t held = size;
	uint8_t *data;

	if (external)
		status = find_external(r, m, &from.offset, &held);
	else if (field == TENSOR_RAW)
		held = qrt_pb_length(m->last[field].payload);
	else
		held = m->count[field] * width;
	if (!status && held != size)
		return qrt_fail(QRT_ERR_FORMAT,
				"its shape %s takes %" PRIu64 " bytes, but the file holds %" PRIu64,
				qrt_tensor_text(layout), size, held);
	if (status)
		return status;

	from.file = external ? r->data.location : NULL;
	if (size >= QRT_STORE_LEAST && !type->four_bits && type->dtype != QRT_BOOL &&
	    (external || (as_bytes && qrt_pb_length(m->last[field].payload) == size))) {
		if (!external)
			from.offset = m->last[field].payload.at - r->file.start;
		return qrt_graph_defer(r->graph, value, from, layout->rank, layout->shape);
	}
	status = qrt_graph_make_constant(r->graph, value, type->dtype, layout->rank, layout->shape);
	if (status)
		return status;

	data = r->graph->values[value].constant->data;
	if (external)
		status = qrt_onnx_read_stored(&r->store, from, data, size);
	else if (as_bytes)
		status = qrt_onnx_copy(r, m, field, data, size, type->dtype);
	else
		qrt_pb_get_numbers(m, field, data, width, size / width);
	if (type->four_bits)
		unpack(data, count, type->dtype == QRT_INT8);
	r->graph->values[value].four_bits = type->four_bits && type->name;
	for (size_t i = 0; type->dtype == QRT_BOOL && i < count; i++)
		data[i] = !!data[i];
	return status;
}

static enum qrt_status read_constant(struct qrt_onnx *r, const struct qrt_pb_message *m, int value)
{
	const struct type *type = find_type(m->last[TENSOR_TYPE].value);
	size_t rank = m->count[TENSOR_SHAPE];
	int64_t shape[QRT_MAX_RANK] = { 0 };
	struct qrt_tensor layout;

	if (r->graph->values[value].constant)
		return qrt_fail(QRT_ERR_FORMAT, "the file holds it twice");
	if (!type->dtype)
		return qrt_onnx_check_type(m->last[TENSOR_TYPE].value);
	if (rank > QRT_MAX_RANK)
		return qrt_fail(QRT_ERR_LIMIT, "it has %zu axes; the limit is %d", rank,
				QRT_MAX_RANK);
	qrt_pb_get_numbers(m, TENSOR_SHAPE, shape, sizeof(*shape), rank);
	if (qrt_tensor_describe(&layout, type->dtype, rank, shape))
		return qrt_fail(QRT_ERR_FORMAT, "its shape %s fits no file",
				qrt_shape_text(rank, shape));
	return read_values(r, m, value, type, &layout);
}

enum qrt_status qrt_onnx_read_tensor(struct qrt_onnx *r, struct qrt_pb_bytes bytes, int value)
{
	static const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS] = {
		[TENSOR_SHAPE] = QRT_PB_NUMBERS,      [TENSOR_TYPE] = QRT_PB_NUMBER,
		[TENSOR_FLOATS] = QRT_PB_FLOATS,      [TENSOR_INT32S] = QRT_PB_NUMBERS,
		[TENSOR_INT64S] = QRT_PB_NUMBERS,     [TENSOR_NAME] = QRT_PB_ITEM,
		[TENSOR_RAW] = QRT_PB_ITEM,	      [TENSOR_DOUBLES] = QRT_PB_DOUBLES,
		[TENSOR_UINT64S] = QRT_PB_NUMBERS,    [TENSOR_EXTERNAL] = QRT_PB_ITEMS,
		[TENSOR_IS_EXTERNAL] = QRT_PB_NUMBER,
	};
	struct qrt_pb_message m;
	enum qrt_status status = qrt_onnx_open(r, bytes, schema, &m);

	if (!status && value == QRT_NO_VALUE)
		status = qrt_onnx_value(r, m.last[TENSOR_NAME].payload, &value);
	if (status)
		return status;
	if (value == QRT_NO_VALUE)
		return qrt_fail(QRT_ERR_FORMAT, "an initializer has no name");
	status = read_constant(r, &m, value);
	if (status)
		return qrt_fail(status, "tensor '%s': %s", r->graph->values[value].name,
				qrt_error_message());
	return QRT_OK;
}
