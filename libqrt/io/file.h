/* SPDX-License-Identifier: MIT */
/* Reading and writing whole files. A message about a path names it. */
#ifndef QRT_IO_FILE_H
#define QRT_IO_FILE_H

#include <qrt/tensor.h>

struct qrt_input {
	void *data;
	size_t size;
	bool mapped;
	int fd; /* if mapped */
	size_t touched; /* bytes read since the mapping's pages were last let go */
};

/* Maps a regular file, and reads any other (a pipe, say) into memory. */
enum qrt_status qrt_input_open(struct qrt_input *input, const char *path);
void qrt_input_close(struct qrt_input *input);

/* Fails if the file has been cut short since it was mapped, when to read it would be a crash. */
enum qrt_status qrt_input_check(const struct qrt_input *input);

/* Call it before reading @size more bytes, and a mapping of any size holds little memory. */
void qrt_input_touch(struct qrt_input *input, size_t size);

/* A file that takes its name only once it is complete. */
struct qrt_output {
	const char *path;
	char *target, *temporary; /* NULL when writing straight to a pipe or a device */
	int fd;
	bool named; /* whether the temporary name exists */
};

enum qrt_status qrt_output_open(struct qrt_output *output, const char *path);
enum qrt_status qrt_output_write(struct qrt_output *output, const void *data, size_t size);
/* The same for all of a tensor's elements, in row-major order. */
enum qrt_status qrt_output_write_tensor(struct qrt_output *output, const struct qrt_tensor *tensor);

/* Puts the file in place if @status is QRT_OK, and otherwise leaves no trace of it. */
enum qrt_status qrt_output_close(struct qrt_output *output, enum qrt_status status);

#endif /* QRT_IO_FILE_H */
