// SPDX-License-Identifier: MIT
/* Rows of a .npy file. */
#include <string.h>

#include "io/npy_header.h"
#include "io/source.h"

/* In Fortran order each column needs a read of its own, so this many bytes of rows are read ahead. */
#define BAND_SIZE ((size_t)16 << 20)
/* Columns so short that several fit in this are read together. */
#define PIECE_SIZE 16384

struct npy_source {
	struct qrt_source source;
	struct qrt_input file;
	struct qrt_npy_header header;
	struct qrt_tensor *band; /* (width, rows), from row @band_start on */
	uint64_t band_start;
};

/* @first and @count are in elements. */
static enum qrt_status read_values(const struct npy_source *s, size_t first, void *dst,
				   size_t count)
{
	const struct qrt_npy_header *h = &s->header;
	size_t size = qrt_dtype_get_size(h->dtype);
	enum qrt_status status =
		qrt_input_read(&s->file, h->data_offset + first * size, dst, count * size);

	if (!status && h->swapped)
		qrt_npy_swap(dst, count * size, h->dtype);
	return status;
}

/* Reads at least the next @count rows. */
static enum qrt_status read_band(struct npy_source *s, size_t count)
{
	size_t size = qrt_dtype_get_size(s->header.dtype), width = s->source.width;
	size_t all = s->source.rows, start = s->source.position;
	size_t rows = MIN(MAX(BAND_SIZE / size / width / count, 1) * count, all - start);
	size_t step = MAX(PIECE_SIZE / size / all, 1);
	char piece[PIECE_SIZE];
	enum qrt_status status;

	qrt_tensor_release(s->band);
	s->band = NULL;
	s->band_start = start;
	status = qrt_tensor_create(s->header.dtype, 2, (int64_t[]){ width, rows }, &s->band);
	for (size_t i = 0; !status && i < width; i += step) {
		char *dst = (char *)s->band->data + i * rows * size;
		size_t columns = MIN(step, width - i);

		status = read_values(s, i * all + start, columns > 1 ? piece : dst,
				     (columns - 1) * all + rows);
		for (size_t j = 0; !status && columns > 1 && j < columns; j++)
			memcpy(dst + j * rows * size, piece + j * all * size, rows * size);
	}
	return status;
}

static enum qrt_status take_from_band(struct npy_source *s, size_t count, struct qrt_tensor **rows)
{
	const struct qrt_npy_header *h = &s->header;
	int64_t strides[QRT_MAX_RANK] = { 1 };

	if (!s->band || s->source.position + count > s->band_start + s->band->shape[1]) {
		enum qrt_status status = read_band(s, count);

		if (status)
			return status;
	}
	for (size_t i = 1; i < h->rank; i++)
		strides[i] = strides[i - 1] * (i > 1 ? h->shape[i - 1] : s->band->shape[1]);
	return qrt_source_view_rows(s->band, s->source.position - s->band_start, count, h->rank,
				    h->shape, strides, rows);
}

static enum qrt_status read_rows(struct npy_source *s, size_t count, struct qrt_tensor **rows)
{
	size_t width = s->source.width;
	enum qrt_status status;

	if (s->header.fortran_order && s->header.rank > 1)
		return take_from_band(s, count, rows);
	status = qrt_tensor_create(s->header.dtype, 2, (int64_t[]){ count, width }, rows);
	return status ? status :
			read_values(s, s->source.position * width, (*rows)->data, count * width);
}

static enum qrt_status npy_next(struct qrt_source *source, size_t count, struct qrt_tensor **rows)
{
	enum qrt_status status = rows ? read_rows((struct npy_source *)source, count, rows) :
					QRT_OK;

	source->position += count;
	return status;
}

static void npy_close(struct qrt_source *source)
{
	struct npy_source *s = (struct npy_source *)source;

	qrt_tensor_release(s->band);
	qrt_input_close(&s->file);
}

enum qrt_status qrt_source_open_npy(const struct qrt_encoder *encoder, struct qrt_input *file,
				    struct qrt_source **source)
{
	static const struct qrt_source_kind ops = { npy_next, npy_close };
	enum qrt_status status = qrt_source_new(sizeof(struct npy_source), &ops, encoder, source);
	struct npy_source *s = (struct npy_source *)*source;

	if (status) {
		qrt_input_close(file);
		return status;
	}
	s->file = *file;
	status = qrt_npy_read_header(file, &s->header);
	if (status)
		return status;
	return qrt_source_set_shape(*source, s->header.dtype, s->header.rank, s->header.shape);
}
