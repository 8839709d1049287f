// SPDX-License-Identifier: MIT
#include "report.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_COLUMNS 16

/* The user data of a number is its text. That of an array is this, for one item below another. */
static char stacked;

void print_text(FILE *file, const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		/* U+0080 to U+009F are controls too. */
		bool high_control = c[0] == 0xc2 && (c[1] & 0xe0) == 0x80;

		fputc(high_control || iscntrl(*c) ? '?' : *c, file);
		c += high_control;
	}
}

int print_result(FILE *file, const char *result)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	int colour = !strcmp(result, "passed") ? 32 : !strcmp(result, "failed") ? 31 : 33;

	if (isatty(fileno(file)) && !(no_colour && *no_colour) &&
	    !(terminal && !strcmp(terminal, "dumb")))
		fprintf(file, "\033[%dm%s\033[m", colour, result);
	else
		fputs(result, file);
	return (int)strlen(result);
}

static struct json_object *new_text(const char *text, size_t length)
{
	char *clean = malloc(length + 1);
	struct json_object *string;

	if (!clean)
		return NULL;
	for (size_t i = 0; i < length; i++)
		clean[i] = (char)(text[i] < ' ' || text[i] > '~' ? '?' : text[i]);
	string = json_object_new_string_len(clean, (int)length);
	free(clean);
	return string;
}

void report_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text && *text ? new_text(text, strlen(text)) : NULL);
}

void report_format(struct json_object *object, const char *key, const char *format, ...)
{
	char text[256];

	FORMAT_INTO(text, format);
	report_text(object, key, text);
}

void report_lines(struct json_object *object, const char *key, const char *text, size_t size)
{
	struct json_object *lines = report_blocks(object, key);

	for (size_t start = 0, end; start < size; start = end + 1) {
		for (end = start; end < size && text[end] != '\n';)
			end++;
		json_object_array_add(lines, new_text(text + start, end - start));
	}
}

void report_bits(struct json_object *object, const char *key, uint32_t bits,
		 const char *const names[32])
{
	struct json_object *array = report_array(object, key);

	for (int bit = 0; bit < 32; bit++)
		if (bits >> bit & 1 && names[bit])
			json_object_array_add(array, json_object_new_string(names[bit]));
}

void report_hex(struct json_object *object, const char *key, uint64_t value, int digits)
{
	struct json_object *number = json_object_new_uint64(value);
	char *text;

	if (number && asprintf(&text, "0x%0*" PRIx64, digits, value) > 0)
		json_object_set_userdata(number, text, json_object_free_userdata);
	json_object_object_add(object, key, number);
}

void report_real(struct json_object *object, const char *key, double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%.6g", value);
	json_object_object_add(object, key,
			       isfinite(value) ? json_object_new_double_s(value, text) : NULL);
}

void report_number(struct json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void report_time(struct json_object *object, const char *key, time_t seconds)
{
	char text[32] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(text, sizeof(text), "%FT%TZ", &parts);
	report_text(object, key, text);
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

struct json_object *report_blocks(struct json_object *object, const char *key)
{
	struct json_object *array = report_array(object, key);

	json_object_set_userdata(array, &stacked, NULL);
	return array;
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
	if (json_object_is_type(value, json_type_int) && json_object_get_userdata(value))
		return fprintf(file, "%s", (const char *)json_object_get_userdata(value));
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
		fputc(*c == '_' && islower(*key) ? ' ' : capitals ? toupper(*c) : *c, file);
	return strlen(key);
}

/* Prints a row, or with @heading its keys, and widens @widths to fit. */
static void print_row(FILE *file, struct json_object *row, bool heading, int gap, int widths[])
{
	struct json_object_iter cell;
	int column = 0;

	json_object_object_foreachC(row, cell) {
		int width;

		if (column == MAX_COLUMNS)
			break;
		fprintf(file, "%*s", gap, "");
		if (heading)
			width = print_key(file, cell.key, true);
		else if (!strcmp(cell.key, "result") && cell.val)
			width = print_result(file, json_object_get_string(cell.val));
		else
			width = print_value(file, cell.val);
		if (width > widths[column])
			widths[column] = width;
		gap = widths[column++] - width + 2;
	}
	fputc('\n', file);
}

static void print_rows(FILE *file, struct json_object *rows, int indent, int widths[])
{
	print_row(file, json_object_array_get_idx(rows, 0), true, indent, widths);
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		print_row(file, json_object_array_get_idx(rows, i), false, indent, widths);
}

/* A first pass, into nothing, finds the widths. */
static void print_table(struct json_object *rows, int indent)
{
	FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 });
	int widths[MAX_COLUMNS] = { 0 };

	if (nowhere) {
		print_rows(nowhere, rows, indent, widths);
		fclose(nowhere);
	}
	print_rows(stdout, rows, indent, widths);
}

static struct json_object *first_item(struct json_object *value)
{
	return json_object_is_type(value, json_type_array) ? json_object_array_get_idx(value, 0) :
							     NULL;
}

static void print_object(struct json_object *object, int indent);

static void print_stack(struct json_object *items, int indent)
{
	for (size_t i = 0; i < json_object_array_length(items); i++) {
		struct json_object *item = json_object_array_get_idx(items, i);

		if (json_object_is_type(item, json_type_object)) {
			printf("%s", i ? "\n" : "");
			print_object(item, indent);
		} else {
			printf("%*s%s\n", indent, "", item ? json_object_get_string(item) : "");
		}
	}
}

static bool is_stack(struct json_object *value)
{
	return first_item(value) && json_object_get_userdata(value) == &stacked;
}

static bool is_table(struct json_object *value)
{
	return !is_stack(value) && json_object_is_type(first_item(value), json_type_object);
}

static void print_member(const char *key, struct json_object *value, int indent)
{
	int width = printf("%*s", indent, "") + print_key(stdout, key, false);

	if (is_table(value)) {
		printf("\n");
		print_table(value, indent + 2);
	} else if (is_stack(value)) {
		printf("\n");
		print_stack(value, indent + 2);
	} else if (json_object_is_type(value, json_type_object)) {
		printf("\n");
		print_object(value, indent + 2);
	} else {
		printf("%*s  ", width < 20 ? 20 - width : 0, "");
		print_value(stdout, value);
		printf("\n");
	}
}

static void print_object(struct json_object *object, int indent)
{
	struct json_object_iter member;

	json_object_object_foreachC(object, member)
		print_member(member.key, member.val, indent);
}

/* At the top, a table or the only member needs no label. Blank lines set a table apart. */
static void print_report(struct json_object *report)
{
	bool started = false, after_table = false;
	struct json_object_iter member;

	json_object_object_foreachC(report, member) {
		if (started && (after_table || is_table(member.val)))
			printf("\n");
		started = true;
		after_table = is_table(member.val);
		if (after_table)
			print_table(member.val, 0);
		else if (is_stack(member.val) && json_object_object_length(report) == 1)
			print_stack(member.val, 0);
		else
			print_member(member.key, member.val, 0);
	}
}

void report_print_line(FILE *file, struct json_object *report)
{
	fprintf(file, "%s\n",
		json_object_to_json_string_ext(report, JSON_C_TO_STRING_NOSLASHESCAPE));
}

void report_print(const struct cli_args *args, struct json_object *report)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;

	if (cli_get(args, "json"))
		puts(json_object_to_json_string_ext(report, flags));
	else
		print_report(report);
	json_object_put(report);
}
