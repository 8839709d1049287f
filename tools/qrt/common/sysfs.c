// SPDX-License-Identifier: MIT
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int read_text(char *text, size_t size, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), error = fd < 0 ? errno : 0;
	size_t length = 0;

	while (!error && length < size - 1) {
		ssize_t count = read(fd, text + length, size - 1 - length);

		if (count <= 0) {
			error = count ? errno : 0;
			break;
		}
		length += count;
	}
	if (fd >= 0)
		close(fd);
	if (length && text[length - 1] == '\n')
		length--;
	text[error ? 0 : length] = '\0';
	return error;
}

int sysfs_read(char *text, size_t size, const char *path, ...)
{
	char whole[PATH_MAX];

	FORMAT_INTO(whole, path);
	return read_text(text, size, whole);
}

int sysfs_number(int64_t *value, const char *path, ...)
{
	char whole[PATH_MAX], text[32], *end;
	int error;

	FORMAT_INTO(whole, path);
	error = read_text(text, sizeof(text), whole);
	*value = strtoll(text, &end, 10);
	return error || end != text ? error : EINVAL;
}

int sysfs_write(const char *text, const char *path, ...)
{
	char whole[PATH_MAX];
	int fd, error = 0;

	FORMAT_INTO(whole, path);
	fd = open(whole, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;
	if (write(fd, text, strlen(text)) < 0)
		error = errno;
	close(fd);
	return error;
}

int sysfs_link(char name[NAME_MAX + 1], const char *path, ...)
{
	char whole[PATH_MAX], target[PATH_MAX] = "";
	int error;

	FORMAT_INTO(whole, path);
	error = readlink(whole, target, sizeof(target) - 1) < 0 ? errno : 0;
	snprintf(name, NAME_MAX + 1, "%.*s", NAME_MAX, basename(target));
	return error;
}

int sysfs_find(char found[PATH_MAX], const char *pattern, ...)
{
	char whole[PATH_MAX];
	glob_t matches;

	FORMAT_INTO(whole, pattern);
	*found = '\0';
	if (glob(whole, 0, NULL, &matches))
		return ENOENT;
	snprintf(found, PATH_MAX, "%s", matches.gl_pathv[0]);
	globfree(&matches);
	return 0;
}

const char *sysfs_field(const char *text, const char *key)
{
	size_t length = strlen(key);

	while (strncmp(text, key, length)) {
		text = strchr(text, '\n');
		if (!text++)
			return NULL;
	}
	return text + length + strspn(text + length, " \t");
}
