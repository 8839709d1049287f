// SPDX-License-Identifier: MIT
#include "file.h"

#include <stdlib.h>

#include "cli.h"

int file_load(struct qrt_input *input, const char *path)
{
	const char *failed = qrt_file_load(input, path);

	return failed ? cli_fail(EXIT_FAILURE, "cannot %s %s: %m", failed, path) : EXIT_SUCCESS;
}

int file_save(const char *path, const void *data, size_t size)
{
	struct qrt_output output;

	if (!qrt_file_create(&output, path) ||
	    !qrt_file_finish(&output, qrt_file_write(&output, data, size)))
		return cli_fail(EXIT_FAILURE, "cannot write %s: %m", path);
	return EXIT_SUCCESS;
}

int file_check_npy_name(const char *path)
{
	const char *ending = qrt_file_foreign_ending(path);

	return ending ? cli_fail(EXIT_FAILURE, QRT_FOREIGN_ENDING, path, ending) : EXIT_SUCCESS;
}

int file_save_npy(const char *path, const struct qrt_tensor *tensor)
{
	return file_check_npy_name(path) ?: cli_check(qrt_npy_save(path, tensor));
}
