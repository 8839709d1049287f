// SPDX-License-Identifier: MIT
#include "io/posix_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util.h"

static bool read_stream(struct qrt_input *input, int fd)
{
	size_t capacity = 0;
	ssize_t count;

	do {
		if (input->size == capacity) {
			void *data;

			capacity = MAX(2 * capacity, 65536);
			data = realloc(input->data, capacity);
			if (!data)
				return false;
			input->data = data;
		}
		count = TEMP_FAILURE_RETRY(
			read(fd, (char *)input->data + input->size, capacity - input->size));
		input->size += MAX(count, 0);
	} while (count > 0);
	return !count;
}

static const char *open_input(struct qrt_input *input, const char *path, bool leave_on_disk)
{
	bool whole;
	struct stat info;
	int fd;

	*input = (struct qrt_input){ 0 };
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return "open";

	if (leave_on_disk && !fstat(fd, &info) && S_ISREG(info.st_mode) && info.st_size) {
		*input = (struct qrt_input){ .size = info.st_size, .on_disk = true, .fd = fd };
		return NULL;
	}
	whole = read_stream(input, fd);
	if (!whole)
		qrt_input_close(input);
	close(fd);
	return whole ? NULL : "read";
}

const char *qrt_file_load(struct qrt_input *input, const char *path)
{
	return open_input(input, path, false);
}

const char *qrt_file_open(struct qrt_input *input, const char *path)
{
	return open_input(input, path, true);
}

void qrt_input_close(struct qrt_input *input)
{
	if (input->on_disk)
		close(input->fd);
	free(input->data);
	*input = (struct qrt_input){ 0 };
}

/* With no name at all where the file system allows, so that not even a kill leaves a part behind. */
static void open_temporary(struct qrt_output *output)
{
	char *copy = strdup(output->target);
	const char *folder = copy ? dirname(copy) : NULL;

	if (!folder || asprintf(&output->temporary, "%s/.qrt-%x-%llx", folder, getpid(),
				(unsigned long long)qrt_now_ns()) < 0) {
		output->temporary = NULL;
	} else {
		if (!access("/proc/self/fd", X_OK))
			output->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
		if (output->fd < 0) {
			output->fd = open(output->temporary,
					  O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
			output->named = output->fd >= 0;
		}
	}
	free(copy);
}

bool qrt_file_create(struct qrt_output *output, const char *path)
{
	struct stat old;
	bool exists;

	*output = (struct qrt_output){ .path = path, .fd = -1 };
	exists = !stat(path, &old);

	if (exists && !S_ISREG(old.st_mode)) {
		output->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else if (!exists || !access(path, W_OK)) {
		/* Replace the file that a link points to, and not the link. */
		output->target = exists ? realpath(path, NULL) : strdup(path);
		if (output->target)
			open_temporary(output);
		if (exists && output->fd >= 0)
			fchmod(output->fd, old.st_mode & 0777);
	}
	return output->fd >= 0 || qrt_file_finish(output, false);
}

bool qrt_file_write(struct qrt_output *output, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(
			write(output->fd, (const char *)data + done, size - done));

		if (count < 0)
			return false;
		done += count;
	}
	return true;
}

static bool publish(struct qrt_output *output)
{
	char self[32];

	if (fsync(output->fd))
		return false;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", output->fd);
	if (!output->named)
		output->named =
			!linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW);
	return output->named && !rename(output->temporary, output->target);
}

bool qrt_file_finish(struct qrt_output *output, bool keep)
{
	bool kept = keep && (!output->temporary || publish(output));
	int error = errno;

	if (!kept && output->temporary && output->named)
		unlink(output->temporary);
	if (output->fd >= 0)
		close(output->fd);
	free(output->temporary);
	free(output->target);
	errno = error;
	return kept;
}

const char *qrt_file_foreign_ending(const char *path)
{
	static const char *const others[] = {
		".arrow", ".csv", ".feather",	  ".gz",   ".gzip",    ".h5",	".hdf5", ".ipc",
		".json",  ".mat", ".npz",	  ".parq", ".parquet", ".pb",	".pkl",	 ".pq",
		".pt",	  ".pth", ".safetensors", ".tsv",  ".txt",     ".xlsx", ".zip"
	};
	const char *ending = strrchr(path, '.');

	for (size_t i = 0; ending && i < ARRAY_SIZE(others); i++)
		if (!strcasecmp(ending, others[i]))
			return ending;
	return NULL;
}
