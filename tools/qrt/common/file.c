// SPDX-License-Identifier: MIT
#include "file.h"

#include <core/error.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

static char message[QRT_MESSAGE_SIZE];

void qrt_error_set(const char *format, ...)
{
	FORMAT_INTO(message, format);
}

const char *file_error(void)
{
	return message;
}

int file_load(struct qrt_input *input, const char *path)
{
	return qrt_input_open(input, path) ? cli_fail(EXIT_FAILURE, "%s", message) : EXIT_SUCCESS;
}

int file_save(const char *path, const void *data, size_t size)
{
	struct qrt_output output;

	if (qrt_output_open(&output, path) ||
	    qrt_output_close(&output, qrt_output_write(&output, data, size)))
		return cli_fail(EXIT_FAILURE, "%s", message);
	return EXIT_SUCCESS;
}
