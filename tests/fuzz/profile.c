// SPDX-License-Identifier: MIT
/* The reader of analog profiles. What it accepts must survive being written and read again. */
#include <qrt/analog.h>
#include <string.h>

#include "file.h"

/* Saves @model through a pipe, which unlike a file is not replaced, and releases it. */
static size_t save(struct qrt_analog *model, char *text, size_t room)
{
	char path[32];
	ssize_t size;
	int ends[2];

	require(!pipe(ends));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[1]);
	require(!qrt_analog_save(model, path));
	size = read(ends[0], text, room);
	require(size > 0);
	close(ends[0]);
	close(ends[1]);
	qrt_analog_release(model);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char first[1 << 16], second[1 << 16];
	struct qrt_analog *model;
	size_t length;

	if (qrt_analog_load(fuzz_file(data, size), &model)) {
		require(strstr(qrt_error_message(), "/proc/self/fd/"));
		return 0;
	}
	/* A longer one might not fit in the pipe. */
	if (size > 4096) {
		qrt_analog_release(model);
		return 0;
	}
	length = save(model, first, sizeof(first));
	require(!qrt_analog_load(fuzz_file(first, length), &model));
	require(save(model, second, sizeof(second)) == length && !memcmp(first, second, length));
	return 0;
}
