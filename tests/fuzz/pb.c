// SPDX-License-Identifier: MIT
/* The TensorProto reader. */
#include "fuzz.h"
#include "rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source in = { data, size, 0 };
	uint8_t dtype = draw_byte(&in) % 2 + 1, rows = draw_byte(&in) % 8,
		width = draw_byte(&in) % 4;
	/* A data type and a shape, after which only the values are left to find. */
	const uint8_t start[] = { 0x08, dtype, 0x12, 8, 0x12, 2, 0x08, rows, 0x12, 2, 0x08, width };

	fuzz_rows(qrt_source_open_pb, "", 0, data, size);
	fuzz_rows(qrt_source_open_pb, start, sizeof(start), in.data, in.size);
	return 0;
}
