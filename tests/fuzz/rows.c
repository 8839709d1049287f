// SPDX-License-Identifier: MIT
/* What the targets for the loader's file formats share. */
#include "rows.h"

#include <string.h>

#include "fuzz.h"

#define QUBITS 4
#define BATCH 3

static void drain(struct qrt_source *source, size_t file_size)
{
	/* A header that is accepted has claimed no more than the file holds. */
	require(source->rows && source->width && source->rows <= file_size / source->width);

	for (size_t batch = 0; source->position < source->rows; batch++) {
		size_t count = MIN(BATCH, source->rows - source->position);
		struct qrt_tensor *rows = NULL, *states = NULL;
		enum qrt_status status;

		require(!source->ops->next(source, count, batch % 3 == 1 ? NULL : &rows));
		if (!rows)
			continue;
		require(qrt_tensor_has_shape(rows, 2, (int64_t[]){ count, source->width }));
		status = qrt_encoder_run(&source->encoder, rows, 0, &states);
		require(!status ||
			(status == QRT_ERR_ARGUMENT && !strncmp(qrt_error_message(), "row ", 4)));
		qrt_tensor_release(states);
		qrt_tensor_release(rows);
	}
}

void fuzz_rows(open_fn *open_source, const void *prefix, size_t prefix_size, const uint8_t *data,
	       size_t size)
{
	static const enum qrt_encoding encodings[] = { QRT_ENCODING_AMPLITUDE, QRT_ENCODING_BASIS };
	static struct qrt_context *host;

	require(host || !qrt_context_open("host", NULL, &host));
	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
		struct qrt_input file = { .size = prefix_size + size };
		struct qrt_source *source = NULL;
		struct qrt_encoder encoder;

		file.data = malloc(MAX(file.size, 1));
		require(file.data && !qrt_encoder_init(&encoder, host, QUBITS, encodings[i], 0));
		memcpy(mempcpy(file.data, prefix, prefix_size), data, size);
		if (!open_source(&encoder, &file, &source))
			drain(source, prefix_size + size);
		qrt_source_close(source);
	}
}
