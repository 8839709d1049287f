/* SPDX-License-Identifier: MIT */
/* A report is built once as JSON, and printed either as that or as text. */
#ifndef QRT_TOOL_REPORT_H
#define QRT_TOOL_REPORT_H

#include <json.h>
#include <stdio.h>

#include "cli.h"

/* Text from a card or a file is made printable ASCII. NULL and "" become null. */
void report_text(struct json_object *object, const char *key, const char *text);
void report_format(struct json_object *object, const char *key, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* An array of the lines in @size bytes of such text. */
void report_lines(struct json_object *object, const char *key, const char *text, size_t size);
/* An array of the names of the bits that are set; a bit with no name is left out. */
void report_bits(struct json_object *object, const char *key, uint32_t bits,
		 const char *const names[32]);
/* A number that text shows in hexadecimal. */
void report_hex(struct json_object *object, const char *key, uint64_t value, int digits);
/* To six digits. One that is not finite becomes null. */
void report_real(struct json_object *object, const char *key, double value);
void report_number(struct json_object *object, const char *key, uint64_t value);
/* In UTC, as RFC 3339 writes it. */
void report_time(struct json_object *object, const char *key, time_t seconds);
void report_flag(struct json_object *object, const char *key, bool value);

/* Each returns the new, empty member. */
struct json_object *report_array(struct json_object *object, const char *key);
/* An array of objects that text shows one below another, and not as a table. */
struct json_object *report_blocks(struct json_object *object, const char *key);
struct json_object *report_object(struct json_object *object, const char *key);
struct json_object *report_row(struct json_object *array);

/*
 * Prints @report, as JSON if --json was given, and frees it. As text, an object is a line for each
 * key, and an array of objects is a table.
 */
void report_print(const struct cli_args *args, struct json_object *report);

/* Prints it as one line of JSON, and keeps it. */
void report_print_line(FILE *file, struct json_object *report);

/* fputs(), with each control character replaced. */
void print_text(FILE *file, const char *text);

/* Prints "passed", "failed" or the like, in colour on a terminal. Returns its width. */
int print_result(FILE *file, const char *result);

#endif /* QRT_TOOL_REPORT_H */
