// SPDX-License-Identifier: MIT
#include "hexfile.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"

int hexfile_save(const char *path, const struct hexfile *file, const char *comment)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	int status;

	if (!stream)
		return cli_fail(EXIT_FAILURE, "out of memory");
	fprintf(stream, "// %s\n", comment);
	for (size_t i = 0; i < file->count; i++) {
		uint64_t word = 0;

		memcpy(&word, (char *)file->data + i * file->width, file->width);
		fprintf(stream, "%0*" PRIx64 "%c", 2 * file->width, word,
			(i + 1) % file->columns && i + 1 < file->count ? ' ' : '\n');
	}
	status = fclose(stream) ? cli_fail(EXIT_FAILURE, "out of memory") :
				  file_save(path, text, size);
	free(text);
	return status;
}

struct reader {
	const char *at, *end;
	size_t line;
};

static bool starts(const struct reader *r, const char *text)
{
	return (size_t)(r->end - r->at) >= strlen(text) && !memcmp(r->at, text, strlen(text));
}

/* Passes blanks and comments. Returns whether anything follows. */
static bool find_word(struct reader *r)
{
	const char *closer = NULL;

	for (; r->at < r->end; r->at++) {
		r->line += *r->at == '\n';
		if (closer && starts(r, closer)) {
			r->at += strlen(closer) - 1;
			closer = NULL;
		} else if (!closer && (starts(r, "//") || starts(r, "/*"))) {
			closer = *++r->at == '/' ? "\n" : "*/";
		} else if (!closer && !isspace((unsigned char)*r->at)) {
			return true;
		}
	}
	return false;
}

/* Returns NULL, or what is wrong with the word. */
static const char *read_word(struct reader *r, int width, uint64_t *word)
{
	const char *start = r->at, *fault = NULL;

	for (*word = 0; r->at < r->end && !isspace((unsigned char)*r->at); r->at++) {
		int c = tolower((unsigned char)*r->at);

		if (starts(r, "//") || starts(r, "/*"))
			break;
		if (c == '_' && r->at != start)
			continue;
		if (c == 'x' || c == 'z')
			fault = "has unknown bits (x or z)";
		else if (!isxdigit(c))
			return "is not a hexadecimal number";
		else if (*word >> (8 * width - 4))
			fault = width == 1 ? "is wider than a byte" : "is wider than 64 bits";
		*word = *word << 4 | (isdigit(c) ? c - '0' : (c - 'a' + 10) & 15);
	}
	return r->at == start ? "is not a hexadecimal number" : fault;
}

static bool parse(struct reader *r, const char *path, const struct hexfile *file, char *problem)
{
	size_t next = 0;

	while (next < file->count && find_word(r)) {
		bool is_address = *r->at == '@';
		const char *fault;
		uint64_t word;

		r->at += is_address;
		fault = read_word(r, is_address ? 8 : file->width, &word);
		if (!fault && is_address && word != next)
			fault = "does not come next; write the words in order from 0";
		if (fault) {
			snprintf(problem, VERDICT_SIZE, "%s, line %zu: word 0x%zx %s", path,
				 r->line, next, fault);
			return false;
		}
		if (!is_address)
			memcpy((char *)file->data + next++ * file->width, &word, file->width);
	}
	if (next < file->count)
		snprintf(problem, VERDICT_SIZE, "%s has %zu words, not %zu", path, next,
			 file->count);
	return next == file->count;
}

bool hexfile_load(const char *path, const struct hexfile *file, char problem[VERDICT_SIZE])
{
	struct qrt_input input;
	const char *failed = qrt_file_load(&input, path);
	bool good;

	if (failed) {
		snprintf(problem, VERDICT_SIZE, "cannot %s %s: %m", failed, path);
		return false;
	}
	good = parse(&(struct reader){ input.data, (char *)input.data + input.size, 1 }, path, file,
		     problem);
	qrt_input_close(&input);
	return good;
}
