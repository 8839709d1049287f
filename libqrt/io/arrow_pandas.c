// SPDX-License-Identifier: MIT
/*
 * pandas describes a table in JSON, under the metadata key "pandas". Its "index_columns" lists the
 * index: the names of stored columns, and objects for ranges, which are not stored.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "io/arrow.h"

static int32_t take_int32(const char **at)
{
	int32_t value;

	memcpy(&value, *at, sizeof(value));
	*at += sizeof(value);
	return value;
}

static struct qrt_arrow_text take_counted(const char **at)
{
	int32_t size = take_int32(at);

	*at += size;
	return (struct qrt_arrow_text){ *at - size, *at };
}

struct qrt_arrow_text qrt_arrow_find_value(const char *metadata, const char *key)
{
	for (int32_t pairs = metadata ? take_int32(&metadata) : 0; pairs > 0; pairs--) {
		struct qrt_arrow_text name = take_counted(&metadata);
		struct qrt_arrow_text value = take_counted(&metadata);

		if ((size_t)(name.end - name.at) == strlen(key) &&
		    !memcmp(name.at, key, strlen(key)))
			return value;
	}
	return (struct qrt_arrow_text){ key, key };
}

struct qrt_arrow_text qrt_arrow_text_after(struct qrt_arrow_text text, const char *word)
{
	const char *found = memmem(text.at, text.end - text.at, word, strlen(word));

	return (struct qrt_arrow_text){ found ? found + strlen(word) : text.end, text.end };
}

struct qrt_arrow_text qrt_arrow_find_indexes(const char *metadata)
{
	return qrt_arrow_text_after(qrt_arrow_find_value(metadata, "pandas"), "\"index_columns\"");
}

static bool accept(struct qrt_arrow_text *json, const char *bytes, size_t size)
{
	if ((size_t)(json->end - json->at) < size || memcmp(json->at, bytes, size))
		return false;
	json->at += size;
	return true;
}

/* Accepts the character at *@name as Python's json module escapes it, and steps past it. */
static bool accept_escaped(struct qrt_arrow_text *json, const unsigned char **name)
{
	static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	unsigned int code = *(*name)++, more = (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
	const char *special = strchr(plain, (int)code);
	char escape[32];

	if (special)
		return accept(json, (char[]){ '\\', letters[special - plain] }, 2);
	for (code &= more ? 0x3f >> more : 0xff; more && **name; more--)
		code = code << 6 | (*(*name)++ & 0x3f);
	if (code < 0x10000)
		return accept(json, escape, sprintf(escape, "\\u%04x", code));
	return accept(json, escape,
		      sprintf(escape, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10),
			      0xdc00 + code % 1024));
}

/* Whether the string that @json has just opened is @name. */
static bool string_is(struct qrt_arrow_text json, const char *name)
{
	for (const unsigned char *c = (const unsigned char *)name; *c;) {
		if (*c != '"' && *c != '\\' && accept(&json, (const char *)c, 1))
			c++;
		else if (!accept_escaped(&json, &c))
			return false;
	}
	return accept(&json, "\"", 1);
}

bool qrt_arrow_is_index(struct qrt_arrow_text indexes, const char *name)
{
	struct qrt_arrow_text json = indexes;
	int depth = 0;

	/* An index with no name is stored under this one, which outlasts the metadata. */
	if (!fnmatch("__index_level_[0-9]*__", name, 0))
		return true;

	while (json.at < json.end) {
		char c = *json.at++;

		if (c == '[' || c == '{')
			depth++;
		if ((c == ']' || c == '}') && --depth <= 0)
			break;
		if (c != '"')
			continue;
		if (depth == 1 && string_is(json, name))
			return true;
		while (json.at < json.end && !accept(&json, "\"", 1))
			json.at += *json.at == '\\' && json.end - json.at > 1 ? 2 : 1;
	}
	return false;
}
