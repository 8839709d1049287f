/* SPDX-License-Identifier: MIT */
/* Whole files, with failures in errno. It needs nothing else of libqrt, so the tools link it too. */
#ifndef QRT_IO_POSIX_FILE_H
#define QRT_IO_POSIX_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* No file is ever mapped: one that another process cut short would raise SIGBUS. */
struct qrt_input {
	void *data; /* all of it, unless it is on disk */
	size_t size;
	bool on_disk;
	int fd; /* if on disk */
};

/* Reads a whole file into memory. Gives NULL, or the verb that failed. */
const char *qrt_file_load(struct qrt_input *input, const char *path);
/* The same, but a regular file stays on disk, for qrt_input_read(). */
const char *qrt_file_open(struct qrt_input *input, const char *path);
void qrt_input_close(struct qrt_input *input);

/* A file that takes its name only once it is complete. */
struct qrt_output {
	const char *path;
	char *target, *temporary; /* NULL when writing straight to a pipe or a device */
	int fd;
	bool named; /* whether the temporary name exists */
};

bool qrt_file_create(struct qrt_output *output, const char *path);
bool qrt_file_write(struct qrt_output *output, const void *data, size_t size);

/* With @keep, puts the file in place; otherwise leaves no trace of it. Says whether it is there. */
bool qrt_file_finish(struct qrt_output *output, bool keep);

/* The ending of @path if it promises another format than .npy, or else NULL; and what to say then. */
const char *qrt_file_foreign_ending(const char *path);
#define QRT_FOREIGN_ENDING "cannot write %s: the format is .npy, not %s; end the name with .npy"

#endif /* QRT_IO_POSIX_FILE_H */
