// SPDX-License-Identifier: MIT
#include "report.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COLUMNS 16

void print_text(FILE *file, const char *text)
{
	for (; *text; text++)
		fputc(iscntrl((unsigned char)*text) ? '?' : *text, file);
}

void report_text(struct json_object *object, const char *key, const char *text)
{
	char *clean = text && *text ? strdup(text) : NULL;

	for (char *c = clean; c && *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	json_object_object_add(object, key, clean ? json_object_new_string(clean) : NULL);
	free(clean);
}

void report_number(struct json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void report_flag(struct json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

static struct json_object *add_member(struct json_object *object, const char *key,
				      struct json_object *member)
{
	json_object_object_add(object, key, member);
	return member;
}

struct json_object *report_array(struct json_object *object, const char *key)
{
	return add_member(object, key, json_object_new_array());
}

struct json_object *report_object(struct json_object *object, const char *key)
{
	return add_member(object, key, json_object_new_object());
}

struct json_object *report_row(struct json_object *array)
{
	struct json_object *row = json_object_new_object();

	json_object_array_add(array, row);
	return row;
}

static int print_value(FILE *file, struct json_object *value)
{
	int width = 0;

	if (json_object_is_type(value, json_type_boolean))
		return fprintf(file, "%s", json_object_get_boolean(value) ? "yes" : "no");
	if (!json_object_is_type(value, json_type_array))
		return fprintf(file, "%s", value ? json_object_get_string(value) : "-");
	for (size_t i = 0; i < json_object_array_length(value); i++)
		width += fprintf(file, "%s", i ? " " : "") +
			 print_value(file, json_object_array_get_idx(value, i));
	return width ? width : fprintf(file, "-");
}

static int print_key(FILE *file, const char *key, bool capitals)
{
	for (const char *c = key; *c; c++)
		fputc(*c == '_' ? ' ' : capitals ? toupper(*c) : *c, file);
	return strlen(key);
}

/* Prints a row, or with @heading its keys, and widens @widths to fit. */
static void print_row(FILE *file, struct json_object *row, bool heading, int widths[])
{
	struct json_object_iter cell;
	int column = 0, gap = 0;

	json_object_object_foreachC(row, cell) {
		int width;

		if (column == MAX_COLUMNS)
			break;
		fprintf(file, "%*s", gap, "");
		width = heading ? print_key(file, cell.key, true) : print_value(file, cell.val);
		if (width > widths[column])
			widths[column] = width;
		gap = widths[column++] - width + 2;
	}
	fputc('\n', file);
}

static void print_rows(FILE *file, struct json_object *rows, int widths[])
{
	print_row(file, json_object_array_get_idx(rows, 0), true, widths);
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		print_row(file, json_object_array_get_idx(rows, i), false, widths);
}

/* A first pass, into nothing, finds the widths. */
static void print_table(struct json_object *rows)
{
	FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 });
	int widths[MAX_COLUMNS] = { 0 };

	if (nowhere) {
		print_rows(nowhere, rows, widths);
		fclose(nowhere);
	}
	print_rows(stdout, rows, widths);
}

static bool is_table(struct json_object *value)
{
	return json_object_is_type(value, json_type_array) &&
	       json_object_is_type(json_object_array_get_idx(value, 0), json_type_object);
}

static void print_object(struct json_object *object, int indent)
{
	struct json_object_iter member;

	json_object_object_foreachC(object, member) {
		int width;

		if (is_table(member.val)) {
			print_table(member.val);
			continue;
		}
		width = printf("%*s", indent, "") + print_key(stdout, member.key, false);
		if (json_object_is_type(member.val, json_type_object)) {
			printf("\n");
			print_object(member.val, indent + 2);
			continue;
		}
		printf("%*s  ", width < 20 ? 20 - width : 0, "");
		print_value(stdout, member.val);
		printf("\n");
	}
}

void report_print(const struct cli_args *args, struct json_object *report)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;

	if (cli_get(args, "json"))
		puts(json_object_to_json_string_ext(report, flags));
	else
		print_object(report, 0);
	json_object_put(report);
}
