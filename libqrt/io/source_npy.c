// SPDX-License-Identifier: MIT
/* Rows of a mapped .npy file. */
#include <string.h>

#include "io/npy_header.h"
#include "io/source.h"

/* To read one byte of a mapping brings in this many around it. */
#define FAULT_SIZE ((size_t)64 << 10)
/* In Fortran order each column is read at its own place. This many places may stay in memory. */
#define RESIDENT_COLUMNS 1024

struct npy_source {
	struct qrt_source source;
	struct qrt_input file;
	struct qrt_npy_header header;
};

static void copy_columns(struct npy_source *s, const char *first, struct qrt_tensor *rows)
{
	size_t size = qrt_dtype_get_size(rows->dtype), run = rows->shape[0] * size;

	for (size_t i = 0; i < s->source.width; i++) {
		size_t around = i < RESIDENT_COLUMNS ? 0 : MIN(FAULT_SIZE, s->source.rows * size);

		qrt_input_touch(&s->file, MAX(run, around));
		memcpy((char *)rows->data + i * run, first + i * s->source.rows * size, run);
	}
	rows->strides[0] = 1;
	rows->strides[1] = rows->shape[0];
}

static enum qrt_status read_rows(struct npy_source *s, size_t count, struct qrt_tensor **rows)
{
	const struct qrt_npy_header *h = &s->header;
	size_t size = qrt_dtype_get_size(h->dtype), width = s->source.width;
	bool by_column = h->fortran_order && s->source.rows > 1;
	char *first = (char *)s->file.data + h->data_offset +
		      s->source.position * (by_column ? 1 : width) * size;
	int64_t shape[] = { count, width };
	enum qrt_status status;

	if (!by_column) {
		qrt_input_touch(&s->file, count * width * size);
		if (!h->swapped && !((uintptr_t)first % size))
			return qrt_tensor_wrap(first, h->dtype, 2, shape, NULL, rows);
	}
	status = qrt_tensor_create(h->dtype, 2, shape, rows);
	if (status)
		return status;
	if (by_column)
		copy_columns(s, first, *rows);
	else
		memcpy((*rows)->data, first, count * width * size);
	if (h->swapped)
		qrt_npy_swap((*rows)->data, count * width * size, h->dtype);
	return QRT_OK;
}

static enum qrt_status npy_next(struct qrt_source *source, size_t count, struct qrt_tensor **rows)
{
	struct npy_source *s = (struct npy_source *)source;
	enum qrt_status status = QRT_OK;

	if (rows) {
		status = qrt_input_check(&s->file);
		if (!status)
			status = read_rows(s, count, rows);
	} else {
		/* Short batches share their pages with those that are read. */
		qrt_input_touch(&s->file, count * (s->header.data_size / source->rows));
	}
	source->position += count;
	return status;
}

static void npy_close(struct qrt_source *source)
{
	qrt_input_close(&((struct npy_source *)source)->file);
}

enum qrt_status qrt_source_open_npy(const struct qrt_encoder *encoder, struct qrt_input *file,
				    struct qrt_source **source)
{
	static const struct qrt_source_ops ops = { npy_next, npy_close };
	enum qrt_status status = qrt_source_new(sizeof(struct npy_source), &ops, encoder, source);
	struct npy_source *s = (struct npy_source *)*source;

	if (status) {
		qrt_input_close(file);
		return status;
	}
	s->file = *file;
	status = qrt_npy_parse(file->data, file->size, &s->header);
	if (status)
		return status;
	return qrt_source_set_shape(*source, s->header.dtype, s->header.rank, s->header.shape);
}
