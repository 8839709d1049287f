/* SPDX-License-Identifier: MIT */
/* A report is built once as JSON, and printed either as that or as text. */
#ifndef QRT_TOOL_REPORT_H
#define QRT_TOOL_REPORT_H

#include <json.h>
#include <stdio.h>

#include "cli.h"

/* Text from a card or a file is made printable ASCII. NULL and "" become null. */
void report_text(struct json_object *object, const char *key, const char *text);
void report_number(struct json_object *object, const char *key, uint64_t value);
void report_flag(struct json_object *object, const char *key, bool value);

/* Each returns the new, empty member. */
struct json_object *report_array(struct json_object *object, const char *key);
struct json_object *report_object(struct json_object *object, const char *key);
struct json_object *report_row(struct json_object *array);

/*
 * Prints @report, as JSON if --json was given, and frees it. As text, an object is a line for each
 * key, and an array of objects is a table.
 */
void report_print(const struct cli_args *args, struct json_object *report);

/* fputs(), with each control character replaced. */
void print_text(FILE *file, const char *text);

#endif /* QRT_TOOL_REPORT_H */
