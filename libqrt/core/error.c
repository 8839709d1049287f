// SPDX-License-Identifier: MIT
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* No struct will grow this large, so a larger size was never set. */
#define MAX_STRUCT_SIZE 4096

static _Thread_local char message[QRT_MESSAGE_SIZE];

const char *qrt_error_message(void)
{
	return message;
}

void qrt_error_set(const char *format, ...)
{
	char text[sizeof(message)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	/* Names from files and cards must not break the line or steer a terminal. */
	for (char *c = text; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '\x7f')
			*c = '?';
	memcpy(message, text, strlen(text) + 1);
}

static enum qrt_status get_size(const void *theirs, const char *name, size_t *size)
{
	memcpy(size, theirs, sizeof(*size));
	if (*size < sizeof(*size) || *size > MAX_STRUCT_SIZE)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s->size is %zu; set it to the struct's size",
				name, *size);
	return QRT_OK;
}

enum qrt_status qrt_struct_read(void *ours, size_t size, const void *theirs, const char *name)
{
	size_t their_size;

	memset(ours, 0, size);
	if (!theirs)
		return QRT_OK;
	if (get_size(theirs, name, &their_size))
		return QRT_ERR_ARGUMENT;

	for (size_t i = size; i < their_size; i++)
		if (((const char *)theirs)[i])
			return qrt_fail(QRT_ERR_UNSUPPORTED,
					"%s sets a field at byte %zu, unknown to libqrt %s", name,
					i, QRT_VERSION);
	memcpy(ours, theirs, MIN(size, their_size));
	return QRT_OK;
}

enum qrt_status qrt_struct_write(void *theirs, const void *ours, size_t size, const char *name)
{
	size_t their_size;

	if (!theirs)
		return qrt_fail_null(name);
	if (get_size(theirs, name, &their_size))
		return QRT_ERR_ARGUMENT;

	memset(theirs, 0, their_size);
	memcpy(theirs, ours, MIN(size, their_size));
	memcpy(theirs, &their_size, sizeof(their_size));
	return QRT_OK;
}
