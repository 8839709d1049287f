// SPDX-License-Identifier: MIT
/* The header is written last, when the rows have been counted. Its length does not depend on them. */
#include <inttypes.h>
#include <qrt/npy.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/tensor.h"
#include "io/file.h"
#include "io/npy_header.h"

struct qrt_npy_writer {
	struct qrt_output output;
	bool open;
	enum qrt_dtype dtype;
	int64_t shape[2];
	char path[];
};

static enum qrt_status write_header(struct qrt_npy_writer *w)
{
	char header[QRT_NPY_HEADER_SIZE];
	size_t length;
	enum qrt_status status = qrt_npy_format(header, w->dtype, 2, w->shape, &length);

	if (status)
		return status;
	if (lseek(w->output.fd, 0, SEEK_SET) < 0)
		return qrt_fail(QRT_ERR_IO, "cannot write %s: it must be a file, not a pipe",
				w->path);
	return qrt_output_write(&w->output, header, length);
}

static enum qrt_status end(struct qrt_npy_writer *w, enum qrt_status status)
{
	w->open = false;
	return qrt_output_close(&w->output, status);
}

static enum qrt_status check_open(const struct qrt_npy_writer *w)
{
	if (!w)
		return qrt_fail_null("writer");
	return w->open ? QRT_OK : qrt_fail(QRT_ERR_ARGUMENT, "writing %s has ended", w->path);
}

enum qrt_status qrt_npy_writer_open(const char *path, enum qrt_dtype dtype, int64_t columns,
				    struct qrt_npy_writer **writer)
{
	struct qrt_npy_writer *w;
	enum qrt_status status;
	size_t path_size;

	if (!path || !writer)
		return qrt_fail_null(path ? "writer" : "path");
	if (!qrt_dtype_get_size(dtype))
		return qrt_fail(QRT_ERR_DTYPE, "dtype is %d, which is no enum qrt_dtype", dtype);
	if (columns < 0)
		return qrt_fail(QRT_ERR_SHAPE, "columns is %" PRId64 ", which is negative",
				columns);
	path_size = strlen(path) + 1;
	w = malloc(sizeof(*w) + path_size);
	if (!w)
		return qrt_fail_memory(sizeof(*w) + path_size);
	*w = (struct qrt_npy_writer){ .dtype = dtype, .shape = { 0, columns } };
	memcpy(w->path, path, path_size);

	status = qrt_output_open_npy(&w->output, w->path);
	w->open = !status;
	if (!status)
		status = write_header(w);
	if (status)
		qrt_npy_writer_close(w);
	else
		*writer = w;
	return status;
}

enum qrt_status qrt_npy_writer_append(struct qrt_npy_writer *writer, const struct qrt_tensor *rows)
{
	enum qrt_status status = check_open(writer);

	if (!status)
		status = qrt_tensor_expect(rows, "rows", writer->dtype);
	if (status)
		return status;
	if (rows->rank != 2 || rows->shape[1] != writer->shape[1])
		return qrt_fail(QRT_ERR_SHAPE, "rows has shape %s, but %s has %" PRId64 " columns",
				qrt_tensor_text(rows), writer->path, writer->shape[1]);

	status = qrt_output_write_tensor(&writer->output, rows);
	writer->shape[0] += rows->shape[0];
	return status ? end(writer, status) : QRT_OK;
}

enum qrt_status qrt_npy_writer_finish(struct qrt_npy_writer *writer)
{
	enum qrt_status status = check_open(writer);

	return status ? status : end(writer, write_header(writer));
}

void qrt_npy_writer_close(struct qrt_npy_writer *writer)
{
	if (writer && writer->open)
		end(writer, QRT_ERR_IO);
	free(writer);
}
