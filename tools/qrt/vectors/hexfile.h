/* SPDX-License-Identifier: MIT */
/* Files as Verilog's $readmemh takes them and $writememh makes them. */
#ifndef QRT_TOOL_HEXFILE_H
#define QRT_TOOL_HEXFILE_H

#include "vector.h"

struct hexfile {
	const char *name; /* within the folder, after the vector's number and before ".hex" */
	void *data;
	size_t count;
	int width; /* bytes in a word: 1 or 8 */
	int columns; /* words on a line */
};

/* Returns an exit status. */
int hexfile_save(const char *path, const struct hexfile *file, const char *comment);

/* Needs every one of the words, and ignores any after them. If not, says what is wrong. */
bool hexfile_load(const char *path, const struct hexfile *file, char problem[VERDICT_SIZE]);

#endif /* QRT_TOOL_HEXFILE_H */
