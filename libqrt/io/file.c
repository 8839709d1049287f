// SPDX-License-Identifier: MIT
#include "io/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/result.h"

#define fail_io(action, path) qrt_fail(QRT_ERR_IO, "cannot %s %s: %m", action, path)

enum qrt_status qrt_input_open(struct qrt_input *input, const char *path)
{
	const char *failed;

	if (!path)
		return qrt_fail_null("path");
	failed = qrt_file_open(input, path);
	return failed ? fail_io(failed, path) : QRT_OK;
}

enum qrt_status qrt_input_load(struct qrt_input *input, const char *path)
{
	const char *failed = qrt_file_load(input, path);

	return failed ? fail_io(failed, path) : QRT_OK;
}

enum qrt_status qrt_input_read(const struct qrt_input *input, size_t offset, void *data,
			       size_t size)
{
	if (!input->on_disk && size)
		memcpy(data, (const char *)input->data + offset, size);
	for (size_t done = 0; input->on_disk && done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(
			pread(input->fd, (char *)data + done, size - done, (off_t)(offset + done)));

		if (count < 0)
			return fail_io("read", "it");
		if (!count)
			return qrt_fail(QRT_ERR_IO, "it shrank from %zu bytes while it was read",
					input->size);
		done += count;
	}
	return QRT_OK;
}

enum qrt_status qrt_output_open(struct qrt_output *output, const char *path)
{
	if (!path)
		return qrt_fail_null("path");
	return qrt_file_create(output, path) ? QRT_OK : fail_io("write", path);
}

enum qrt_status qrt_output_open_npy(struct qrt_output *output, const char *path)
{
	const char *ending = path ? qrt_file_foreign_ending(path) : NULL;

	return ending ? qrt_fail(QRT_ERR_ARGUMENT, QRT_FOREIGN_ENDING, path, ending) :
			qrt_output_open(output, path);
}

enum qrt_status qrt_output_write(struct qrt_output *output, const void *data, size_t size)
{
	return qrt_file_write(output, data, size) ? QRT_OK : fail_io("write", output->path);
}

enum qrt_status qrt_output_close(struct qrt_output *output, enum qrt_status status)
{
	return qrt_file_finish(output, !status) || status ? status : fail_io("write", output->path);
}

enum qrt_status qrt_output_write_tensor(struct qrt_output *output, const struct qrt_tensor *tensor)
{
	struct qrt_tensor *dense;
	enum qrt_status status = qrt_tensor_densify(qrt_host_pool(), tensor, &dense);

	if (status)
		return status;
	status = qrt_output_write(output, dense->data, qrt_tensor_span(dense).size);
	qrt_tensor_release(dense);
	return status;
}
