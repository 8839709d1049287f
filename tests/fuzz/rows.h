/* SPDX-License-Identifier: MIT */
#ifndef TESTS_ROWS_H
#define TESTS_ROWS_H

#include "io/source.h"

typedef enum qrt_status open_fn(const struct qrt_encoder *encoder, struct qrt_input *file,
				struct qrt_source **source);

/* Reads and encodes the file that is @prefix and then @data; aborts if the reader misbehaves. */
void fuzz_rows(open_fn *open_source, const void *prefix, size_t prefix_size, const uint8_t *data,
	       size_t size);

#endif /* TESTS_ROWS_H */
