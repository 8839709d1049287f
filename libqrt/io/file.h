/* SPDX-License-Identifier: MIT */
/* Reading and writing whole files. Every message names the file. */
#ifndef QRT_IO_FILE_H
#define QRT_IO_FILE_H

#include <qrt/error.h>
#include <stdbool.h>
#include <stddef.h>

struct qrt_input {
	void *data;
	size_t size;
	bool mapped;
};

/* Maps a regular file, and reads any other (a pipe, say) into memory. */
enum qrt_status qrt_input_open(struct qrt_input *input, const char *path);
void qrt_input_close(struct qrt_input *input);

/* A file that takes its name only once it is complete. */
struct qrt_output {
	const char *path;
	char *target, *temporary; /* NULL when writing straight to a pipe or a device */
	int fd;
	bool named; /* whether the temporary name exists */
};

enum qrt_status qrt_output_open(struct qrt_output *output, const char *path);
enum qrt_status qrt_output_write(struct qrt_output *output, const void *data, size_t size);

/* Puts the file in place if @status is QRT_OK, and otherwise leaves no trace of it. */
enum qrt_status qrt_output_close(struct qrt_output *output, enum qrt_status status);

#endif /* QRT_IO_FILE_H */
