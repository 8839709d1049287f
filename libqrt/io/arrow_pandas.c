// SPDX-License-Identifier: MIT
/*
 * pandas describes a table in JSON, under the metadata key "pandas". Its "index_columns" lists the
 * index: the names of stored columns, and objects for ranges, which are not stored.
 */
#include <stdio.h>
#include <string.h>

#include "io/arrow.h"

#define INDEX_KEY "\"index_columns\""

struct text {
	const char *at, *end;
};

static int32_t take_int32(const char **at)
{
	int32_t value;

	memcpy(&value, *at, sizeof(value));
	*at += sizeof(value);
	return value;
}

static struct text take_counted(const char **at)
{
	int32_t size = take_int32(at);

	*at += size;
	return (struct text){ *at - size, *at };
}

static bool find_json(const char *metadata, struct text *json)
{
	for (int32_t pairs = metadata ? take_int32(&metadata) : 0; pairs > 0; pairs--) {
		struct text key = take_counted(&metadata);

		*json = take_counted(&metadata);
		if (key.end - key.at == 6 && !memcmp(key.at, "pandas", 6))
			return true;
	}
	return false;
}

static bool accept(struct text *json, const char *bytes, size_t size)
{
	if ((size_t)(json->end - json->at) < size || memcmp(json->at, bytes, size))
		return false;
	json->at += size;
	return true;
}

/* Accepts the character at *@name as Python's json module escapes it, and steps past it. */
static bool accept_escaped(struct text *json, const unsigned char **name)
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
static bool string_is(struct text json, const char *name)
{
	for (const unsigned char *c = (const unsigned char *)name; *c;) {
		if (*c != '"' && *c != '\\' && accept(&json, (const char *)c, 1))
			c++;
		else if (!accept_escaped(&json, &c))
			return false;
	}
	return accept(&json, "\"", 1);
}

bool qrt_arrow_is_index(const char *metadata, const char *name)
{
	struct text json;
	int depth = 0;

	if (!find_json(metadata, &json))
		return false;
	json.at = memmem(json.at, json.end - json.at, INDEX_KEY, strlen(INDEX_KEY));
	if (!json.at)
		return false;

	for (json.at += strlen(INDEX_KEY); json.at < json.end;) {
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
