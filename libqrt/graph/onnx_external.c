// SPDX-License-Identifier: MIT
/*
 * Files of external data. A model could copy any file that it may name into its outputs, so it may
 * name only those in its own folder.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "graph/onnx.h"

static enum qrt_status fail_io(const char *location)
{
	return qrt_fail(QRT_ERR_IO, "cannot read its external data '%s': %s", location,
			strerror(errno));
}

static enum qrt_status fail_outside(const char *location)
{
	return qrt_fail(QRT_ERR_FORMAT, "its external data '%s' is outside the model's folder",
			location);
}

static bool climbs(const char *location)
{
	for (const char *at = location; (at = strstr(at, "..")); at++)
		if ((at == location || at[-1] == '/') && (!at[2] || at[2] == '/'))
			return true;
	return false;
}

static bool is_inside(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

	return !strncmp(path, folder, length) && path[length] == '/';
}

/*
 * Follows all links in @location. It may end in the folder where the model was named, or, if the
 * model is a link, in the folder where the model really is. Hugging Face's cache needs the second:
 * there a model and its data are both links into one folder of blobs.
 */
static enum qrt_status resolve(const char *model, const char *location, char resolved[PATH_MAX])
{
	char folder[PATH_MAX], path[2 * PATH_MAX];

	if (*location == '/' || climbs(location))
		return fail_outside(location);
	snprintf(path, sizeof(path), "%s", model);
	if (!realpath(dirname(path), folder))
		return fail_io(location);
	errno = ENAMETOOLONG;
	if (snprintf(path, sizeof(path), "%s/%s", folder, location) >= PATH_MAX ||
	    !realpath(path, resolved))
		return fail_io(location);
	if (is_inside(resolved, folder) ||
	    (realpath(model, folder) && is_inside(resolved, dirname(folder))))
		return QRT_OK;
	return fail_outside(location);
}

enum qrt_status qrt_onnx_open_data(struct qrt_onnx *r, const char *location)
{
	enum qrt_status status;
	char path[PATH_MAX];
	struct stat info;
	int fd;

	if (!r->path)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"its values are in the file '%s', so load the model by its path",
				location);
	if (r->data.location && !strcmp(r->data.location, location))
		return QRT_OK;
	qrt_onnx_close_data(r);
	status = resolve(r->path, location, path);
	if (status)
		return status;
	/* Without O_NONBLOCK, to open a pipe would wait for a writer. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return fail_io(location);
	r->data.location = location;
	r->data.input = (struct qrt_input){ .on_disk = true, .fd = fd };
	if (fstat(fd, &info) || !S_ISREG(info.st_mode))
		return qrt_fail(QRT_ERR_FORMAT, "its external data '%s' is not a regular file",
				location);
	r->data.input.size = info.st_size;
	return QRT_OK;
}

void qrt_onnx_close_data(struct qrt_onnx *r)
{
	if (r->data.location)
		qrt_input_close(&r->data.input);
	r->data.location = NULL;
}
