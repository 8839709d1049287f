// SPDX-License-Identifier: MIT
/* The .npy reader. */
#include <string.h>

#include "fuzz.h"
#include "rows.h"

#define PREAMBLE 10

static const char *const types[] = {
	"|b1", "|u1", "<i2", ">i4", ">u8", "<f2", "<f4", ">f8", "<c8"
};

/* A header that is nearly right for the rest of @in, which a fuzzer would hardly find. */
static size_t draw_header(struct source *in, char *header)
{
	const char *type = types[draw_byte(in) % ARRAY_SIZE(types)];
	unsigned int style = draw_byte(in), padding = draw_byte(in) % 16;
	unsigned long long width = draw_number(in, 16) ?: 1;
	unsigned long long count = in->size / (type[2] - '0'), rows = count / width;
	int length = sprintf(header + PREAMBLE,
			     "{'descr': '%s', 'fortran_order': %s, 'shape': ", type,
			     style & 1 ? "True" : "False");

	if (style & 2)
		length += sprintf(header + PREAMBLE + length, "(%llu,)}%*s", count, padding, "");
	else
		length += sprintf(header + PREAMBLE + length, "(%llu, %llu)}%*s",
				  style & 4 ? count : rows, width, padding, "");
	memcpy(header, (char[PREAMBLE]){ '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)length },
	       PREAMBLE);
	return PREAMBLE + length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source in = { data, size, 0 };
	uint8_t place = draw_byte(&in), byte = draw_byte(&in);
	char header[256];
	size_t length = draw_header(&in, header);

	if (place < length)
		header[place] = (char)byte;
	fuzz_rows(qrt_source_open_npy, "", 0, data, size);
	fuzz_rows(qrt_source_open_npy, header, length, in.data, in.size);
	return 0;
}
