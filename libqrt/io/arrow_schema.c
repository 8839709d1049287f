// SPDX-License-Identifier: MIT
/* Which columns of an Arrow schema are the features. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "io/arrow.h"

#define LISTING_SIZE 400

static const struct {
	const char *format;
	enum qrt_dtype dtype;
} numbers[] = {
	{ "n", 0 },	      { "b", QRT_BOOL },   { "c", QRT_INT8 },	 { "C", QRT_UINT8 },
	{ "s", QRT_INT16 },   { "S", QRT_UINT16 }, { "i", QRT_INT32 },	 { "I", QRT_UINT32 },
	{ "l", QRT_INT64 },   { "L", QRT_UINT64 }, { "e", QRT_FLOAT16 }, { "f", QRT_FLOAT32 },
	{ "g", QRT_FLOAT64 },
};

static const char *name_of(const struct ArrowSchema *field)
{
	return field->name ? field->name : "";
}

/* Whether a tensor's metadata puts its axes in another order than they are stored in. */
static bool is_permuted(const struct ArrowSchema *field)
{
	struct qrt_arrow_text order = qrt_arrow_text_after(
		qrt_arrow_find_value(field->metadata, "ARROW:extension:metadata"),
		"\"permutation\"");
	char next = '0';

	for (; order.at < order.end && !strchr("]n", *order.at); order.at++)
		if (*order.at >= '0' && *order.at <= '9' && *order.at != next++)
			return true;
	return false;
}

/* Names an extension type whose stored numbers are not its values. Gives NULL for any other. */
static const char *disguise_of(const struct ArrowSchema *field)
{
	static const char *const types[] = { "arrow.bool8", "arrow.opaque", "pandas.period" };
	struct qrt_arrow_text name = qrt_arrow_find_value(field->metadata, "ARROW:extension:name");

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if ((size_t)(name.end - name.at) == strlen(types[i]) &&
		    !memcmp(name.at, types[i], strlen(types[i])))
			return types[i];
	return is_permuted(field) ? "tensors with permuted axes" : NULL;
}

/* For a field that holds no numbers. */
static const char *contents_of(const struct ArrowSchema *field)
{
	if (disguise_of(field))
		return disguise_of(field);
	if (field->dictionary)
		return "categories";
	if (!strncmp(field->format, "+v", 2))
		return "list views";
	if (!strcmp(field->format, "+r"))
		return "run-end encoded values";
	if (strchr("uUzZvw", field->format[0]))
		return "strings";
	if (field->format[0] == 'd')
		return "decimals";
	return field->format[0] == 't' ? "dates or times" : "nested values";
}

/* Fills in @column. Gives the field that ought to hold numbers and does not, if there is one. */
static const struct ArrowSchema *classify(const struct ArrowSchema *field,
					  struct qrt_column *column)
{
	column->name = name_of(field);
	column->kind = QRT_COLUMN_NUMBER;
	if (!strcmp(field->format, "+l")) {
		column->kind = QRT_COLUMN_LIST;
	} else if (!strcmp(field->format, "+L")) {
		column->kind = QRT_COLUMN_LARGE_LIST;
	} else if (!strncmp(field->format, "+w:", 3)) {
		column->kind = QRT_COLUMN_FIXED_LIST;
		column->list_size = strtol(field->format + 3, NULL, 10);
	}
	if (column->kind != QRT_COLUMN_NUMBER && field->n_children == 1 && !disguise_of(field))
		field = field->children[0];
	if (disguise_of(field))
		return field;

	for (size_t i = 0; i < ARRAY_SIZE(numbers) && !field->dictionary; i++) {
		if (!strcmp(field->format, numbers[i].format)) {
			column->dtype = numbers[i].dtype;
			return NULL;
		}
	}
	return field;
}

static const char *list_names(char text[LISTING_SIZE], const struct ArrowSchema *table)
{
	size_t at = 0;

	for (int64_t i = 0; i < table->n_children; i++) {
		const char *name = name_of(table->children[i]);

		if (at + strlen(name) + 48 > LISTING_SIZE) {
			sprintf(text + at, " and %lld more", (long long)(table->n_children - i));
			break;
		}
		at += sprintf(text + at, "%s'%s'", i ? ", " : "", name);
	}
	return text;
}

/* Adds the table's columns, and how to choose among them, to the last message. */
static enum qrt_status fail_choice(const struct ArrowSchema *table)
{
	char text[LISTING_SIZE] = "none";

	return qrt_fail(QRT_ERR_FORMAT,
			"%s. The columns are %s; choose one list, or any numbers, with .columns",
			qrt_error_message(), list_names(text, table));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct qrt_column *)a)->name, ((const struct qrt_column *)b)->name);
}

/* A table may have very many columns, so they are sorted once and then searched. */
static enum qrt_status find_named(const struct ArrowSchema *table, const char *const *names,
				  struct qrt_column *columns, size_t *count)
{
	size_t all = table->n_children;
	struct qrt_column *sorted = calloc(all + 1, sizeof(*sorted));
	const char *fault = NULL;

	if (!sorted)
		return qrt_fail_memory((all + 1) * sizeof(*sorted));
	for (size_t i = 0; i < all; i++)
		sorted[i] = (struct qrt_column){ name_of(table->children[i]), .child = (int64_t)i };
	qsort(sorted, all, sizeof(*sorted), compare_names);

	while (!fault && names[*count]) {
		struct qrt_column key = { .name = names[*count] };
		struct qrt_column *found = bsearch(&key, sorted, all, sizeof(key), compare_names);

		if (!found)
			fault = "no";
		else if ((found > sorted && !compare_names(found - 1, &key)) ||
			 (found + 1 < sorted + all && !compare_names(found + 1, &key)))
			fault = "more than one";
		else
			columns[(*count)++] = *found;
	}
	free(sorted);
	return fault ? qrt_fail(QRT_ERR_FORMAT, "%s column is called '%s'", fault, names[*count]) :
		       QRT_OK;
}

static enum qrt_status describe(const struct ArrowSchema *field, size_t count,
				struct qrt_column *column)
{
	const struct ArrowSchema *wrong = classify(field, column);

	if (wrong)
		return qrt_fail(QRT_ERR_FORMAT, "column '%s' holds %s%s, not numbers", column->name,
				wrong == field ? "" : "lists of ", contents_of(wrong));
	if (count > 1 && column->kind != QRT_COLUMN_NUMBER)
		return qrt_fail(
			QRT_ERR_FORMAT,
			"the features are ambiguous: column '%s' is a list, but not the only column",
			column->name);
	return QRT_OK;
}

static enum qrt_status choose_in_table(const struct ArrowSchema *table, const char *const *names,
				       struct qrt_column *columns, size_t *count)
{
	struct qrt_arrow_text indexes = qrt_arrow_find_indexes(table->metadata);

	if (names && find_named(table, names, columns, count))
		return QRT_ERR_FORMAT;
	for (int64_t i = 0; !names && i < table->n_children; i++)
		if (!qrt_arrow_is_index(indexes, name_of(table->children[i])))
			columns[(*count)++].child = i;
	if (!*count)
		return qrt_fail(QRT_ERR_FORMAT, "no column holds features");

	for (size_t i = 0; i < *count; i++)
		if (describe(table->children[columns[i].child], *count, &columns[i]))
			return QRT_ERR_FORMAT;
	return QRT_OK;
}

enum qrt_status qrt_arrow_choose(const struct ArrowSchema *schema, const char *const *names,
				 struct qrt_column **columns, size_t *count)
{
	size_t room = schema->n_children + 1;

	for (size_t i = 0; names && names[i]; i++)
		room++;
	*count = 0;
	*columns = calloc(room, sizeof(**columns));
	if (!*columns)
		return qrt_fail_memory(room * sizeof(**columns));
	if (!strcmp(schema->format, "+s"))
		return choose_in_table(schema, names, *columns, count) ? fail_choice(schema) :
									 QRT_OK;
	if (names)
		return qrt_fail(QRT_ERR_ARGUMENT, "it is no table, so has no columns to choose");
	*count = 1;
	(*columns)->child = -1;
	return describe(schema, 1, *columns);
}
