// SPDX-License-Identifier: MIT
/* The metadata in which pandas lists a table's index columns. json-c writes the sound cases. */
#include <json.h>
#include <string.h>

#include "core/util.h"
#include "fuzz.h"
#include "io/arrow.h"

/* With no byte to spare after it, so that a read past its end is seen. */
static bool is_index(const void *json, size_t size, const char *name)
{
	static const char key[] = "pandas";
	int32_t counts[] = { 1, sizeof(key) - 1, (int32_t)size };
	char *metadata = malloc(sizeof(counts) + counts[1] + size), *at = metadata;
	bool found;

	require(metadata);
	at = mempcpy(at, counts, 2 * sizeof(*counts));
	at = mempcpy(at, key, counts[1]);
	memcpy(mempcpy(at, &counts[2], sizeof(*counts)), json, size);
	found = qrt_arrow_is_index(qrt_arrow_find_indexes(metadata), name);
	free(metadata);
	return found;
}

/* A column called @name is an index only if it is @index, though a range and a column say so too. */
static void check_sound(const char *index, const char *name)
{
	struct json_object *strings[] = { json_object_new_string(index),
					  json_object_new_string(name) };
	const char *quoted[2];
	char *json;

	for (int i = 0; i < 2; i++)
		quoted[i] =
			json_object_to_json_string_ext(strings[i], JSON_C_TO_STRING_NOSLASHESCAPE);
	require(asprintf(&json,
			 "{\"index_columns\": [{\"name\": %s}, %s], \"columns\": [{\"name\": %s}]}",
			 quoted[1], quoted[0], quoted[1]) > 0);
	require(is_index(json, strlen(json), index));
	require(is_index(json, strlen(json), name) ==
		(!strcmp(index, name) || is_index("", 0, name)));
	free(json);
	json_object_put(strings[0]);
	json_object_put(strings[1]);
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

/* The input is a name, a NUL, and then JSON or a second name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *name = strndup((const char *)data, size), *other, *json;
	size_t used = MIN(strlen(name) + 1, size);

	other = strndup((const char *)data + used, size - used);
	is_index(data + used, size - used, name);
	require(asprintf(&json, "{\"index_columns\": [%s", other) > 0);
	is_index(json, strlen(json), name);
	if (is_ascii(name) && is_ascii(other))
		check_sound(other, name);
	free(json);
	free(other);
	free(name);
	return 0;
}
