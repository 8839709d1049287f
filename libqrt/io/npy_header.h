/* SPDX-License-Identifier: MIT */
/* The header of a .npy file. */
#ifndef QRT_IO_NPY_HEADER_H
#define QRT_IO_NPY_HEADER_H

#include "io/file.h"

/* Enough for any header that is written here. */
#define QRT_NPY_HEADER_SIZE 1024

struct qrt_npy_header {
	enum qrt_dtype dtype;
	bool swapped; /* the byte order is not this machine's */
	bool fortran_order;
	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	size_t data_offset, data_size; /* in bytes */
};

/* Reads a file's header, and checks that the file holds the data that the header promises. */
enum qrt_status qrt_npy_read_header(const struct qrt_input *file, struct qrt_npy_header *header);

/* Writes the header for a row-major array in this machine's byte order, and gives its length. */
enum qrt_status qrt_npy_format(char text[QRT_NPY_HEADER_SIZE], enum qrt_dtype dtype, size_t rank,
			       const int64_t *shape, size_t *length);

/* Reverses the bytes of each number in @size bytes of @dtype. */
void qrt_npy_swap(void *data, size_t size, enum qrt_dtype dtype);

#endif /* QRT_IO_NPY_HEADER_H */
