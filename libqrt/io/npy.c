// SPDX-License-Identifier: MIT
#include <qrt/npy.h>

#include "core/error.h"
#include "core/tensor.h"
#include "core/trace.h"
#include "io/file.h"
#include "io/npy_header.h"

static enum qrt_status decode(const struct qrt_input *input, struct qrt_tensor **tensor)
{
	struct qrt_npy_header header;
	enum qrt_status status = qrt_npy_read_header(input, &header);
	struct qrt_tensor *t;

	if (!status)
		status = qrt_tensor_create(header.dtype, header.rank, header.shape, &t);
	if (status)
		return status;

	status = qrt_input_read(input, header.data_offset, t->data, header.data_size);
	if (status) {
		qrt_tensor_release(t);
		return status;
	}
	if (header.swapped)
		qrt_npy_swap(t->data, header.data_size, header.dtype);
	for (size_t i = 0; header.fortran_order && header.data_size && i < t->rank; i++)
		t->strides[i] = i ? t->strides[i - 1] * t->shape[i - 1] : 1;
	*tensor = t;
	return QRT_OK;
}

enum qrt_status qrt_npy_load(const char *path, struct qrt_tensor **tensor)
{
	QRT_TRACE_OP(NULL);
	struct qrt_input input;
	enum qrt_status status;

	if (!tensor)
		return qrt_fail_null("tensor");
	status = qrt_input_open(&input, path);
	if (status)
		return status;
	status = decode(&input, tensor);
	qrt_input_close(&input);
	return status ? qrt_fail(status, "%s: %s", path, qrt_error_message()) : QRT_OK;
}

enum qrt_status qrt_npy_save(const char *path, const struct qrt_tensor *tensor)
{
	QRT_TRACE_OP(tensor);
	char header[QRT_NPY_HEADER_SIZE];
	struct qrt_output output;
	enum qrt_status status;
	size_t length;

	if (!tensor)
		return qrt_fail_null("tensor");
	status = qrt_npy_format(header, tensor->dtype, tensor->rank, tensor->shape, &length);
	if (!status)
		status = qrt_output_open_npy(&output, path);
	if (status)
		return status;

	status = qrt_output_write(&output, header, length);
	if (!status)
		status = qrt_output_write_tensor(&output, tensor);
	return qrt_output_close(&output, status);
}
