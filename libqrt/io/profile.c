// SPDX-License-Identifier: MIT
/* Analog profiles: a line "qrt-analog-profile VERSION", lines "KEY VALUE", and a line "end". */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/analog.h"
#include "core/error.h"
#include "io/file.h"

#define MAGIC "qrt-analog-profile"
#define VERSION 2
#define MAX_LINE 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum kind {
	BITS,
	WHOLE,
	REAL,
	SCALING,
	TABLE
};

#define FIELD(name) #name, offsetof(struct qrt_analog_params, name)

static const struct key {
	const char *name;
	size_t offset;
	enum kind kind;
	unsigned int version; /* the first that has it */
} keys[] = {
	{ FIELD(dac_bits), BITS, 1 },	  { FIELD(adc_bits), BITS, 1 },
	{ FIELD(seed), WHOLE, 1 },	  { FIELD(noise), REAL, 1 },
	{ FIELD(full_scale), REAL, 1 },	  { FIELD(scaling), SCALING, 2 },
	{ FIELD(tile), WHOLE, 2 },	  { FIELD(input_range), REAL, 2 },
	{ FIELD(sum_adc_bits), BITS, 2 }, { FIELD(sum_range), REAL, 2 },
	{ FIELD(sum_noise), REAL, 2 },	  { FIELD(weight_noise), REAL, 2 },
	{ FIELD(drift), REAL, 2 },	  { FIELD(drift_spread), REAL, 2 },
	{ FIELD(drift_time), REAL, 2 },	  { FIELD(tcos), TABLE, 1 },
};

static const char *const scalings[] = { "command", "row" };

struct reader {
	const char *next, *end;
	size_t line;
	char text[MAX_LINE];
	char *key, *value; /* NULL where the line has none */
	uint64_t version;
	unsigned int seen; /* a bit for each key */
	struct qrt_analog_params params;
	float tcos[QRT_ANALOG_MAX_TCOS];
};

/* Moves to the next line that holds more than a comment. There is no key past the last. */
static enum qrt_status next_line(struct reader *r)
{
	for (r->key = NULL; !r->key && r->next < r->end;) {
		size_t length = 0;
		bool comment = false;
		char *rest;

		r->line++;
		for (; r->next < r->end && *r->next != '\n' && *r->next != '\r'; r->next++) {
			comment |= *r->next == '#';
			if (comment)
				continue;
			if (!(isprint((unsigned char)*r->next) || *r->next == '\t'))
				return qrt_fail(QRT_ERR_FORMAT, "it is not ASCII text");
			if (length == MAX_LINE - 1)
				return qrt_fail(QRT_ERR_FORMAT, "it is too long");
			r->text[length++] = *r->next;
		}
		r->next += r->end - r->next > 1 && !memcmp(r->next, "\r\n", 2);
		r->next += r->next < r->end;
		r->text[length] = '\0';
		r->key = strtok_r(r->text, " \t", &rest);
		r->value = strtok_r(NULL, " \t", &rest);
		if (strtok_r(NULL, " \t", &rest))
			return qrt_fail(QRT_ERR_FORMAT, "it holds more than a key and a value");
	}
	return QRT_OK;
}

static enum qrt_status read_whole(const struct reader *r, uint64_t most, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(r->value, &end, 10);
	if (!isdigit((unsigned char)*r->value) || *end || errno || *value > most)
		return qrt_fail(QRT_ERR_FORMAT, "%s is '%s', not a whole number up to %" PRIu64,
				r->key, r->value, most);
	return QRT_OK;
}

static enum qrt_status read_real(const struct reader *r, double *value)
{
	char *end;

	*value = strtod(r->value, &end);
	if (*end)
		return qrt_fail(QRT_ERR_FORMAT, "%s is '%s', not a number", r->key, r->value);
	return QRT_OK;
}

static enum qrt_status read_scaling(const struct reader *r, uint32_t *value)
{
	for (*value = 0; *value < ARRAY_SIZE(scalings); ++*value)
		if (!strcmp(r->value, scalings[*value]))
			return QRT_OK;
	return qrt_fail(QRT_ERR_FORMAT, "scaling is '%s', not command or row", r->value);
}

static enum qrt_status read_value(struct reader *r, const struct key *key)
{
	struct qrt_analog_params *p = &r->params;
	void *field = (char *)p + key->offset;
	enum qrt_status status;
	uint64_t whole;
	double real;

	switch (key->kind) {
	case WHOLE:
		return read_whole(r, UINT64_MAX, field);
	case REAL:
		return read_real(r, field);
	case SCALING:
		return read_scaling(r, field);
	case TABLE:
		if (p->tcos_count == QRT_ANALOG_MAX_TCOS)
			return qrt_fail(QRT_ERR_FORMAT, "tcos has over %d values",
					QRT_ANALOG_MAX_TCOS);
		status = read_real(r, &real);
		p->tcos = r->tcos;
		r->tcos[p->tcos_count++] = (float)real;
		return status;
	default:
		status = read_whole(r, QRT_ANALOG_MAX_BITS, &whole);
		*(uint32_t *)field = whole;
		return status;
	}
}

static enum qrt_status read_entry(struct reader *r)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(keys) && strcmp(r->key, keys[i].name))
		i++;
	if (i == ARRAY_SIZE(keys))
		return qrt_fail(QRT_ERR_FORMAT, "the key '%s' is unknown", r->key);
	if (keys[i].version > r->version)
		return qrt_fail(QRT_ERR_FORMAT, "%s needs a first line of '" MAGIC " %u'", r->key,
				keys[i].version);
	if (!r->value)
		return qrt_fail(QRT_ERR_FORMAT, "%s has no value", r->key);
	if (keys[i].kind != TABLE && r->seen & 1u << i)
		return qrt_fail(QRT_ERR_FORMAT, "%s is given twice", r->key);
	r->seen |= 1u << i;
	return read_value(r, &keys[i]);
}

static enum qrt_status read_lines(struct reader *r)
{
	enum qrt_status status = next_line(r);

	if (status)
		return status;
	if (!r->key || !r->value || strcmp(r->key, MAGIC))
		return qrt_fail(QRT_ERR_FORMAT, "a profile begins with '" MAGIC "' and a version");
	if (read_whole(r, VERSION, &r->version) || !r->version)
		return qrt_fail(QRT_ERR_FORMAT,
				"the version is %s; this libqrt reads versions 1 to %d", r->value,
				VERSION);

	while (!status) {
		status = next_line(r);
		if (status)
			return status;
		if (!r->key)
			return qrt_fail(QRT_ERR_FORMAT, "the file is cut short: it has no 'end'");
		if (!strcmp(r->key, "end") && !r->value)
			return next_line(r) || r->key ?
				       qrt_fail(QRT_ERR_FORMAT, "it comes after 'end'") :
				       QRT_OK;
		status = read_entry(r);
	}
	return status;
}

/* The application's locale may write numbers with a comma. glibc allocates nothing for "C". */
static locale_t enter_c_locale(void)
{
	return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_c_locale(locale_t before)
{
	locale_t ours = uselocale(before);

	if (ours != before)
		freelocale(ours);
}

static enum qrt_status parse(struct reader *r, const char *path, struct qrt_analog **model)
{
	enum qrt_status status;
	locale_t before;

	if (r->end - r->next >= 3 && !memcmp(r->next, BYTE_ORDER_MARK, 3))
		r->next += 3;
	r->params.size = sizeof(r->params);
	before = enter_c_locale();
	status = read_lines(r);
	leave_c_locale(before);
	if (status)
		return qrt_fail(status, "%s, line %zu: %s", path, MAX(r->line, 1),
				qrt_error_message());

	status = qrt_analog_create(&r->params, model);
	if (status == QRT_ERR_ARGUMENT)
		return qrt_fail(QRT_ERR_FORMAT, "%s: %s", path, qrt_error_message());
	return status;
}

enum qrt_status qrt_analog_load(const char *path, struct qrt_analog **model)
{
	struct qrt_input input;
	enum qrt_status status;
	struct reader *r;

	if (!path || !model)
		return qrt_fail_null(path ? "model" : "path");
	status = qrt_input_load(&input, path);
	if (status)
		return status;
	r = calloc(1, sizeof(*r));
	if (r) {
		r->next = input.size ? input.data : "";
		r->end = r->next + input.size;
	}
	status = r ? parse(r, path, model) : qrt_fail_memory(sizeof(*r));
	free(r);
	qrt_input_close(&input);
	return status;
}

/* The fewest digits that read back as @value. */
static void print_real(FILE *out, const struct key *key, double value)
{
	char text[32];

	for (int digits = 6; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if ((key->kind == TABLE ? (float)strtod(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	fprintf(out, "%s %s\n", key->name, text);
}

static void print_entry(FILE *out, const struct key *key, const struct qrt_analog_params *p)
{
	const void *field = (const char *)p + key->offset;

	switch (key->kind) {
	case BITS:
		fprintf(out, "%s %u\n", key->name, *(const uint32_t *)field);
		break;
	case WHOLE:
		fprintf(out, "%s %" PRIu64 "\n", key->name, *(const uint64_t *)field);
		break;
	case REAL:
		print_real(out, key, *(const double *)field);
		break;
	case SCALING:
		fprintf(out, "%s %s\n", key->name, scalings[p->scaling]);
		break;
	case TABLE:
		for (size_t i = 0; i < p->tcos_count; i++)
			print_real(out, key, p->tcos[i]);
		break;
	}
}

/* In the oldest version that can hold the model, so that older programs can read it. */
static void print(FILE *out, const struct qrt_analog *model)
{
	fprintf(out, MAGIC " %u\n", model->version);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i].version <= model->version)
			print_entry(out, &keys[i], &model->params);
	fputs("end\n", out);
}

enum qrt_status qrt_analog_save(const struct qrt_analog *model, const char *path)
{
	struct qrt_output output;
	enum qrt_status status;
	char *text = NULL;
	size_t size = 0;
	locale_t before;
	bool failed;
	FILE *out;

	if (!path || !model)
		return qrt_fail_null(path ? "model" : "path");
	out = open_memstream(&text, &size);
	if (!out)
		return qrt_fail_memory(BUFSIZ);
	before = enter_c_locale();
	print(out, model);
	leave_c_locale(before);
	failed = ferror(out);

	status = fclose(out) || failed ? qrt_fail_memory(size) : qrt_output_open(&output, path);
	if (!status)
		status = qrt_output_close(&output, qrt_output_write(&output, text, size));
	free(text);
	return status;
}
